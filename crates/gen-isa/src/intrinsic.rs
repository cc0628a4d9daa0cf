//! Typed views of GenISA calls, which know where each intrinsic keeps its operands.
//!
//! Positions of textures and samplers count from the end, as in IGC, since the number of
//! coordinates before them varies. A call with too few operands gives `None`.

use ir_core::analysis::known_zeros;
use ir_core::{BinaryOp, Inst, InstKind, Value};

use crate::opcode::PREFIX;
use crate::{BufferType, Class, Opcode, ResourceSpace};

/// A call of a GenISA intrinsic.
///
/// ```
/// use gen_isa::Intrinsic;
///
/// let module = ir_core::Module::parse("f.ll", "define void @f() {
///     call <4 x float> @llvm.genx.GenISA.ldptr.v4f32.p196610(
///         i32 0, i32 0, i32 0, i32 0, ptr addrspace(196610) null, i32 0, i32 0, i32 0)
///     ret void }
/// declare <4 x float> @llvm.genx.GenISA.ldptr.v4f32.p196610(
///     i32, i32, i32, i32, ptr addrspace(196610), i32, i32, i32)")?;
/// let load = Intrinsic::of(module.function("f").unwrap().insts()[0]).unwrap();
/// assert_eq!((load.texture_index(), load.sampler()), (Some(2), None));
/// # Ok::<(), ir_core::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Intrinsic<'m> {
    inst: Inst<'m>,
    opcode: Opcode,
}

/// The operands of a raw load or store.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct RawAccess<'m> {
    /// The buffer.
    pub buffer: Value<'m>,
    /// The offset into it, in bytes.
    pub offset: Value<'m>,
    /// What a store writes.
    pub stored: Option<Value<'m>>,
    /// The address is a multiple of this.
    pub align: u32,
    /// Whether the access is volatile.
    pub volatile: bool,
}

/// The operands of a write to a render target that decide its message's layout.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct RenderTargetWrite<'m> {
    /// The target's number.
    pub target: Value<'m>,
    /// The alpha of the first target, for alpha-to-coverage, if the write has one.
    #[doc(alias = "RTWriteHasSource0Alpha")]
    pub source0_alpha: Option<Value<'m>>,
    /// The output coverage mask, if the write has one.
    pub mask: Option<Value<'m>>,
}

impl RenderTargetWrite<'_> {
    /// Whether that alpha lies right before the colours in the payload, with no mask in between.
    #[doc(alias = "DoesRTWriteSrc0AlphaBelongToHomogeneousPart")]
    pub fn alpha_joins_colours(&self) -> bool {
        self.source0_alpha.is_some() && self.mask.is_none()
    }
}

/// An offset into the unified return buffer, as a value and a number to add to it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct UrbOffset<'m> {
    /// The part that is only known at run time, if there is one.
    pub base: Option<Value<'m>>,
    /// The rest, which fits in the message's descriptor.
    pub offset: u32,
}

impl<'m> UrbOffset<'m> {
    /// Takes from `value` the constants that are added to it, also by an `or` into zero bits.
    #[doc(alias = "GetURBBaseAndOffset")]
    pub fn of(value: Value<'m>) -> Self {
        let (mut base, mut offset) = (value, 0u32);
        // Code that never runs can add to its own result.
        for _ in 0..64 {
            if let Some(known) = base.const_u64() {
                return Self { base: None, offset: offset.wrapping_add(known as u32) };
            }
            let Some(InstKind::Binary { op, lhs, rhs }) = base.operation() else { break };
            let (rest, constant) = if lhs.is_constant() { (rhs, lhs) } else { (lhs, rhs) };
            let adds = |&bits: &u64| {
                op == BinaryOp::Add
                    || op == BinaryOp::Or && u128::from(bits) & !known_zeros(rest) == 0
            };
            let Some(constant) = constant.const_u64().filter(adds) else { break };
            (base, offset) = (rest, offset.wrapping_add(constant as u32));
        }
        Self { base: Some(base), offset }
    }
}

impl<'m> Intrinsic<'m> {
    /// The view of `inst`, if it calls a GenISA intrinsic that the table has.
    pub fn of(inst: Inst<'m>) -> Option<Self> {
        let name = Some(inst.callee()?.name()).filter(|name| name.starts_with(PREFIX))?;
        Some(Self { inst, opcode: Opcode::from_name(&name)? })
    }

    /// The call.
    pub fn inst(self) -> Inst<'m> {
        self.inst
    }

    /// Its operation.
    pub fn opcode(self) -> Opcode {
        self.opcode
    }

    /// The intrinsic's name without its prefix and its types, such as `ldraw.indexed`.
    pub fn name(self) -> &'static str {
        self.opcode.name().trim_start_matches("GenISA.")
    }

    /// The argument at `index`.
    pub fn arg(self, index: usize) -> Option<Value<'m>> {
        self.inst.args().get(index).copied()
    }

    fn arg_from_end(self, count: usize) -> Option<Value<'m>> {
        self.arg(self.inst.args().len().checked_sub(count)?)
    }

    /// The argument at `index`, if it is a constant that fits.
    #[doc(alias = "getImmValueU32")]
    pub fn immediate(self, index: usize) -> Option<u32> {
        self.arg(index)?.const_u64()?.try_into().ok()
    }

    /// The argument at `index`, if it is a constant `i1`.
    #[doc(alias = "getImmValueBool")]
    pub fn flag(self, index: usize) -> Option<bool> {
        Some(self.arg(index).filter(|arg| arg.ty().is_bool())?.const_u64()? == 1)
    }

    /// The texture or the image that it samples, loads, stores or asks about.
    #[doc(alias("getTextureAndSamplerOperands", "getTextureIndexArgBasedOnOpcode"))]
    pub fn texture(self) -> Option<Value<'m>> {
        match self.opcode.class() {
            _ if self.name() == "lodptr" => self.arg_from_end(2),
            Class::SAMPLE => self.arg_from_end(5),
            Class::GATHER => self.arg_from_end(6),
            Class::LOAD => self.arg_from_end(4),
            Class::INFO | Class::TYPED => self.arg(0),
            _ => self.arg(0).filter(|_| self.name() == "readsurfaceinfoptr"),
        }
    }

    /// The sampler that it filters with.
    pub fn sampler(self) -> Option<Value<'m>> {
        match self.opcode.class() {
            _ if self.name() == "lodptr" => self.arg_from_end(1),
            Class::SAMPLE => self.arg_from_end(4),
            Class::GATHER => self.arg_from_end(5),
            _ => None,
        }
    }

    /// The number of the read-only texture that it samples, loads or gathers from, if that is fixed.
    #[doc(alias = "findSampleInstructionTextureIdx")]
    pub fn texture_index(self) -> Option<u32> {
        let reads = self.opcode.class().intersects(Class::SAMPLER_UNIT - Class::INFO);
        let texture = self.texture().filter(|_| reads)?;
        let Some(space) = texture.ty().address_space() else {
            return texture.const_u64()?.try_into().ok();
        };
        let space = ResourceSpace::decode(space)?;
        (space.direct && space.buffer_type != BufferType::Uav).then_some(space.id.into())
    }

    /// The pointer to the buffer or the image that it accesses through the data port.
    pub fn buffer(self) -> Option<Value<'m>> {
        let memory = Class::STATELESS_LOAD | Class::STATELESS_STORE | Class::STATELESS_ATOMIC;
        let buffer = self.arg(usize::from(self.name().ends_with("A64")))?;
        (self.opcode.class().intersects(memory | Class::RAW) && buffer.ty().is_pointer())
            .then_some(buffer)
    }

    /// Its operands, if it is a raw load or store.
    pub fn raw_access(self) -> Option<RawAccess<'m>> {
        let stored = match self.name() {
            "ldraw.indexed" | "ldrawvector.indexed" => None,
            "storeraw.indexed" | "storerawvector.indexed" => Some(self.arg(2)?),
            _ => return None,
        };
        let next = 2 + usize::from(stored.is_some());
        let (align, volatile) = (self.immediate(next)?, self.flag(next + 1)?);
        Some(RawAccess { buffer: self.arg(0)?, offset: self.arg(1)?, stored, align, volatile })
    }

    /// Its operands, if it writes a render target.
    pub fn render_target_write(self) -> Option<RenderTargetWrite<'m>> {
        let (alpha, mask, target, has_mask) = match self.name() {
            "RTWrite" => (self.arg(0), 1, 9, 11),
            "RTDualBlendSource" => (None, 0, 12, 13),
            _ => return None,
        };
        Some(RenderTargetWrite {
            target: self.arg(target)?,
            source0_alpha: alpha.filter(|alpha| !alpha.is_undefined()),
            mask: if self.immediate(has_mask)? != 0 { self.arg(mask) } else { None },
        })
    }

    /// Where it writes, if it writes the unified return buffer.
    pub fn urb_offset(self) -> Option<UrbOffset<'m>> {
        self.arg(0).filter(|_| self.opcode.class() == Class::URB_WRITE).map(UrbOffset::of)
    }
}

/// The pointer that a load, a store or a data-port intrinsic accesses memory through.
#[doc(alias = "GetBufferOperand")]
pub fn buffer_operand(inst: Inst<'_>) -> Option<Value<'_>> {
    match inst.kind() {
        InstKind::Load { ptr, .. }
        | InstKind::Store { ptr, .. }
        | InstKind::AtomicRmw { ptr, .. }
        | InstKind::CmpXchg { ptr, .. } => Some(ptr),
        _ => Intrinsic::of(inst)?.buffer(),
    }
}
