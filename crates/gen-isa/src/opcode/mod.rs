//! The operations of LLVM and GenISA, and what Gen's instructions can do with each.

mod table;

use std::fmt;
use std::sync::LazyLock;

use ir_core::{BinaryOp, Inst, InstKind};
use rustc_hash::FxHashMap;

/// An instruction of LLVM, one of its intrinsics, or a GenISA intrinsic.
///
/// ```
/// use gen_isa::{Class, Opcode};
///
/// let sample = Opcode::from_name("llvm.genx.GenISA.sampleLptr.v4f32.f32.p196608f32.p589824i32");
/// assert_eq!(sample.map(Opcode::name), Some("GenISA.sampleLptr"));
/// assert!(sample.unwrap().class().contains(Class::SAMPLE));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[doc(alias = "EOPCODE")]
pub struct Opcode {
    name: &'static str,
    properties: Properties,
    class: Class,
}

bitflags::bitflags! {
    /// What the Gen instruction for an operation allows, and what kind of work it is.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct Properties: u16 {
        /// Its sources can be negated or made absolute for free.
        #[doc(alias = "SupportsModifier")]
        const MODIFIERS = 1;
        /// Its result can be clamped for free.
        #[doc(alias = "SupportsSaturate")]
        const SATURATION = 1 << 1;
        /// A flag register can switch its lanes off.
        #[doc(alias = "SupportsPredicate")]
        const PREDICATION = 1 << 2;
        /// It can compare its result with zero and set a flag.
        #[doc(alias = "SupportsCondModifier")]
        const CONDITION = 1 << 3;
        /// Its sources can be strided regions of registers.
        #[doc(alias = "SupportsRegioning")]
        const REGIONING = 1 << 4;
        /// It is an intrinsic that is plain arithmetic.
        #[doc(alias = "IsMathIntrinsic")]
        const MATH = 1 << 5;
        /// It runs on the extended math unit.
        #[doc(alias = "IsExtendedMathInstruction")]
        const EXTENDED_MATH = 1 << 6;
        /// It is an atomic message of the data port.
        #[doc(alias = "IsAtomicIntrinsic")]
        const ATOMIC = 1 << 7;
        /// It gives the difference between neighbouring pixels.
        #[doc(alias = "IsGradientIntrinsic")]
        const GRADIENT = 1 << 8;
        /// It needs such differences, for itself or to choose a level of detail.
        #[doc(alias = "ComputesGradient")]
        const USES_NEIGHBOURS = 1 << 9;
        /// At SIMD32 it is emitted once, and not as two halves.
        #[doc(alias = "IsSubGroupIntrinsicWithSimd32Implementation")]
        const WHOLE_AT_SIMD32 = 1 << 10;
    }

    /// The families of messages and exchanges that an operation belongs to.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct Class: u32 {
        /// It filters a texture.
        #[doc(alias = "isSampleInstruction")]
        const SAMPLE = 1;
        /// It loads a texel through the sampler unit.
        #[doc(alias = "isLdInstruction")]
        const LOAD = 1 << 1;
        /// It gathers one channel of four texels.
        #[doc(alias = "isGather4Instruction")]
        const GATHER = 1 << 2;
        /// It asks for a texture's size or sample count.
        #[doc(alias = "isInfoInstruction")]
        const INFO = 1 << 3;
        /// It moves a rectangle of an image, of any size.
        #[doc(alias = "IsMediaIOIntrinsic")]
        const MEDIA = 1 << 4;
        /// It moves a block of a buffer, for the whole sub-group.
        #[doc(alias = "IsSIMDBlockIntrinsic")]
        const BLOCK = 1 << 5;
        /// It moves data between lanes, or to and from all of them at once.
        #[doc(alias = "isSubGroupIntrinsic")]
        const SUB_GROUP = 1 << 6;
        /// It can read memory by a plain address.
        #[doc(alias = "IsStatelessMemLoadIntrinsic")]
        const STATELESS_LOAD = 1 << 7;
        /// It can write memory by a plain address.
        #[doc(alias = "IsStatelessMemStoreIntrinsic")]
        const STATELESS_STORE = 1 << 8;
        /// It updates memory atomically. Its pointer tells whether by a plain address.
        #[doc(alias = "IsStatelessMemAtomicIntrinsic")]
        const STATELESS_ATOMIC = 1 << 9;
        /// It writes a shader's output to the unified return buffer.
        #[doc(alias = "isURBWriteIntrinsic")]
        const URB_WRITE = 1 << 10;
        /// It reads the unified return buffer.
        const URB_READ = 1 << 11;
        /// It reads or writes a render target.
        const RENDER_TARGET = 1 << 12;
        /// It gives four components of a shader's input at once.
        #[doc(alias = "isVectorInputInstruction")]
        const VECTOR_INPUT = 1 << 13;
        /// It reads or writes an image's texel through the data port.
        const TYPED = 1 << 14;
        /// It reads or writes a bound buffer at an offset.
        const RAW = 1 << 15;
        /// It is a vote, a reduction or a scan over the sub-group.
        const WAVE = 1 << 16;
        /// It waits for other threads.
        const BARRIER = 1 << 17;
        /// It orders memory.
        const FENCE = 1 << 18;
    }
}

impl Class {
    /// All that the sampler unit does.
    #[doc(alias = "isSampleLoadGather4InfoInstruction")]
    pub const SAMPLER_UNIT: Self =
        Self::SAMPLE.union(Self::LOAD).union(Self::GATHER).union(Self::INFO);
}

/// What the name of every GenISA function starts with.
pub(crate) const PREFIX: &str = "llvm.genx.GenISA.";

static OPCODES: LazyLock<FxHashMap<&str, Opcode>> = LazyLock::new(|| {
    let rows = table::GROUPS.iter().flat_map(|&(class, properties, names)| {
        names.iter().map(move |&name| (name, Opcode { name, properties, class }))
    });
    rows.collect()
});

impl Opcode {
    /// What `inst` does. `None` for a GenISA intrinsic that the table lacks. Any other function
    /// that it lacks is a `call`.
    #[doc(alias = "GetOpCode")]
    pub fn of(inst: Inst<'_>) -> Option<Self> {
        let name = match inst.kind() {
            InstKind::Call { .. } => {
                let name = inst.callee().map(|callee| callee.name()).unwrap_or_default();
                if name.starts_with(PREFIX) {
                    return Self::from_name(&name);
                }
                inst.intrinsic().filter(|name| OPCODES.contains_key(name)).unwrap_or("call")
            }
            InstKind::Binary { op, .. } => {
                return Self::from_name(&format!("{op:?}").to_lowercase());
            }
            InstKind::Cast { op, .. } => return Self::from_name(&format!("{op:?}").to_lowercase()),
            InstKind::FNeg { .. } => "fneg",
            InstKind::ICmp { .. } => "icmp",
            InstKind::FCmp { .. } => "fcmp",
            InstKind::Select { .. } => "select",
            InstKind::Freeze { .. } => "freeze",
            InstKind::Alloca { .. } => "alloca",
            InstKind::Load { .. } => "load",
            InstKind::Store { .. } => "store",
            InstKind::Gep { .. } => "getelementptr",
            InstKind::AtomicRmw { .. } => "atomicrmw",
            InstKind::CmpXchg { .. } => "cmpxchg",
            InstKind::Fence(_) => "fence",
            InstKind::ExtractElement { .. } => "extractelement",
            InstKind::InsertElement { .. } => "insertelement",
            InstKind::Shuffle { .. } => "shufflevector",
            InstKind::ExtractValue { .. } => "extractvalue",
            InstKind::InsertValue { .. } => "insertvalue",
            InstKind::Phi { .. } => "phi",
            InstKind::Jump { .. } | InstKind::Branch { .. } => "br",
            InstKind::Switch { .. } => "switch",
            InstKind::Return { .. } => "ret",
            InstKind::Unreachable => "unreachable",
            _ => return None,
        };
        Self::from_name(name)
    }

    /// The operation of this [`name`](Self::name), or of a function's full name.
    ///
    /// Dots part the words of a name as well as its types, so the longest known start wins.
    pub fn from_name(name: &str) -> Option<Self> {
        if name.starts_with("GenISA_") {
            // IGC's source and its emulation library spell names so.
            return Self::from_name(&name.replace('_', "."));
        }
        let name = name.strip_prefix("llvm.genx.").unwrap_or(name);
        std::iter::successors(Some(name), |name| Some(name.rsplit_once('.')?.0))
            .find_map(|stem| OPCODES.get(stem).copied())
    }

    /// Every operation, in the order of their names.
    pub fn all() -> Vec<Self> {
        let mut all: Vec<_> = OPCODES.values().copied().collect();
        all.sort_by_key(|opcode| opcode.name);
        all
    }

    /// Such as `fadd`, `llvm.sqrt` or `GenISA.ldraw.indexed`.
    pub fn name(self) -> &'static str {
        self.name
    }

    /// What holds for the operation. [`Properties::of`] also looks at one instruction's types.
    pub fn properties(self) -> Properties {
        self.properties
    }

    /// The families that it belongs to.
    pub fn class(self) -> Class {
        self.class
    }
}

impl fmt::Display for Opcode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name)
    }
}

impl Properties {
    /// What holds for `inst`. Unsigned comparisons and remainders, and 64-bit products, take no
    /// source modifiers.
    pub fn of(inst: Inst<'_>) -> Self {
        let properties = Opcode::of(inst).map(Opcode::properties).unwrap_or_default();
        let takes_none = match inst.kind() {
            InstKind::ICmp { pred, .. } => pred.is_unsigned(),
            InstKind::Binary { op: BinaryOp::Mul, .. } => inst.ty() == inst.module().i64(),
            InstKind::Binary { op, .. } => op == BinaryOp::URem,
            _ => false,
        };
        if takes_none { properties - Self::MODIFIERS } else { properties }
    }
}

impl Class {
    /// The families that `inst` belongs to.
    pub fn of(inst: Inst<'_>) -> Self {
        Opcode::of(inst).map(Opcode::class).unwrap_or_default()
    }
}
