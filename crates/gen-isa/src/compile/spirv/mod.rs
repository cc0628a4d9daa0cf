//! Writes a legalized kernel as SPIR-V for OpenCL.
//!
//! Every pointer value is a pointer to bytes, and is cast where it is used. Addresses are worked
//! out here from the kernel form's layout, so nothing depends on how a driver lays a struct out.

mod calls;
mod instructions;
mod memory;
mod writer;

use ir_core::analysis::Cfg;
use ir_core::internal::split::refusal;
use ir_core::{
    AddressSpace, Block, Error, Flags, Function, Inst, InstKind, Module, Result, Type, TypeKind,
    Value,
};
use rspirv::spirv::{
    BuiltIn, Capability, Decoration, ExecutionMode, ExecutionModel, FunctionParameterAttribute, Op,
    StorageClass, Word,
};
use rustc_hash::FxHashMap;

pub(super) use self::calls::Native;
use self::writer::{Writer, text};
use super::TARGET;
use crate::Simd;

/// What the entry point declares, and how its code is written.
pub(super) struct Entry<'a> {
    pub(super) name: &'a str,
    pub(super) group_size: Option<[u32; 3]>,
    pub(super) simd: Option<Simd>,
    /// Without it, a `half` is only ever moved, as an integer.
    pub(super) f16: bool,
    /// Private memory starts as zeros, since the driver would take it for `undef`.
    pub(super) checked: bool,
}

pub(super) fn write(module: &Module, entry: &Entry<'_>) -> Result<Vec<u8>> {
    let kernel = module.kernel()?;
    let cfg = Cfg::new(kernel);
    let mut out = Writer::default();
    let labels = cfg.blocks().iter().map(|&block| (block, out.new_id())).collect();
    let mut producer =
        Producer { entry, out, labels, values: FxHashMap::default(), builtins: Vec::new() };
    let refused = || Error::unsupported("a parameter of this kernel", kernel.source_loc());
    let function = producer.begin(kernel).ok_or_else(refused)?;
    producer.declare_globals(module)?;
    let first = producer.labels[&cfg.blocks()[0]];
    producer.out.code.push(Op::Branch, &[first]);
    for block in cfg.blocks() {
        producer.out.code.push(Op::Label, &[producer.labels[block]]);
        for inst in block.insts() {
            producer.instruction(inst).ok_or_else(|| refusal(inst, TARGET))?;
        }
    }
    producer.out.code.push(Op::FunctionEnd, &[]);
    producer.declare_entry(kernel, function);
    Ok(producer.out.finish())
}

struct Producer<'a, 'm> {
    entry: &'a Entry<'a>,
    out: Writer,
    labels: FxHashMap<Block<'m>, Word>,
    /// A phi may give an instruction its id before that is written.
    values: FxHashMap<Value<'m>, Word>,
    builtins: Vec<(BuiltIn, Word)>,
}

impl<'m> Producer<'_, 'm> {
    /// Writes the function's header and starts a block, which makes byte pointers of parameters.
    fn begin(&mut self, kernel: Function<'m>) -> Option<Word> {
        let types = (0..kernel.params().len()).map(|index| self.param_type(kernel, index));
        let types = types.collect::<Option<Vec<_>>>()?;
        let (void, function) = (self.out.declare(Op::TypeVoid, None, &[]), self.out.new_id());
        let ty = self.out.declare(Op::TypeFunction, None, &[&[void], &types[..]].concat());
        self.out.prologue.push(Op::Function, &[void, function, 0, ty]);
        for (index, (param, ty)) in kernel.params().into_iter().zip(types).enumerate() {
            let (mut id, attributes) = (self.out.new_id(), kernel.attributes().of_param(index));
            self.out.prologue.push(Op::FunctionParameter, &[ty, id]);
            self.out.name(id, &attributes.string("ks.name").unwrap_or_else(|| param.name()));
            if param.ty().is_pointer() {
                let attribute = match attributes.ty("byval") {
                    Some(_) => Some(FunctionParameterAttribute::ByVal),
                    None => {
                        attributes.has("noalias").then_some(FunctionParameterAttribute::NoAlias)
                    }
                };
                attribute
                    .inspect(|&it| self.out.decorate(id, Decoration::FuncParamAttr, &[it as Word]));
                let bytes = self.ty(param.ty())?;
                id = self.recast(id, ty, bytes);
            }
            self.values.insert(param, id);
        }
        let label = self.out.new_id();
        self.out.prologue.push(Op::Label, &[label]);
        Some(function)
    }

    /// Drivers take a pointer's alignment from what it points to.
    fn param_type(&mut self, kernel: Function<'m>, index: usize) -> Option<Word> {
        let (ty, attributes) = (kernel.param(index).ty(), kernel.attributes().of_param(index));
        if !ty.is_pointer() {
            return self.ty(ty);
        }
        let pointee = match (attributes.ty("byval"), class_of(ty)?) {
            (Some(whole), _) => {
                let bytes = u64::from(whole.align()).min(8);
                let element = self.out.int(8 * bytes as u32);
                let array = self.out.array(element, (whole.size() / bytes).max(1));
                self.out.declare(Op::TypeStruct, None, &[array])
            }
            (None, StorageClass::Workgroup) => {
                let long = self.out.int(64);
                self.out.vector(long, 16)
            }
            _ => self.out.int(if attributes.int("align").unwrap_or(1) >= 4 { 32 } else { 8 }),
        };
        Some(self.out.pointer(class_of(ty)?, pointee))
    }

    fn declare_entry(&mut self, kernel: Function<'m>, function: Word) {
        let interface = self.builtins.iter().map(|it| it.1).collect();
        let operands =
            [vec![ExecutionModel::Kernel as Word, function], text(self.entry.name), interface];
        self.out.entry.push(Op::EntryPoint, &operands.concat());
        let mut mode = |mode: ExecutionMode, values: &[Word]| {
            self.out.entry.push(Op::ExecutionMode, &[&[function, mode as Word], values].concat());
        };
        let must_round = |inst: &Inst<'_>| {
            matches!(inst.kind(), InstKind::Binary { op, .. } if op.is_float())
                && !inst.flags().contains(Flags::CONTRACT)
        };
        if kernel.insts().iter().any(must_round) {
            mode(ExecutionMode::ContractionOff, &[]);
        }
        self.entry.group_size.inspect(|size| mode(ExecutionMode::LocalSize, size));
        if let Some(simd) = self.entry.simd {
            mode(ExecutionMode::SubgroupSize, &[simd.lanes()]);
            self.out.require(Capability::SubgroupDispatch);
        }
    }

    fn ty(&mut self, ty: Type<'m>) -> Option<Word> {
        Some(match ty.kind() {
            TypeKind::Int(bits @ (1 | 8 | 16 | 32 | 64)) => self.out.int(bits),
            TypeKind::Float(16) if !self.entry.f16 => self.out.int(16),
            TypeKind::Float(bits) => self.out.float(bits),
            TypeKind::Pointer(_) => {
                let byte = self.out.int(8);
                self.out.pointer(class_of(ty)?, byte)
            }
            TypeKind::Vector { element, lanes: lanes @ (2 | 3 | 4 | 8 | 16) } => {
                let lane = self.ty(element)?;
                self.out.vector(lane, lanes)
            }
            _ => return None,
        })
    }

    fn value(&mut self, value: Value<'m>) -> Option<Word> {
        if let Some(&id) = self.values.get(&value) {
            return Some(id);
        } else if value.as_inst().is_some() {
            let id = self.out.new_id();
            self.values.insert(value, id);
            return Some(id);
        }
        let ty = self.ty(value.ty())?;
        let bits = if value.is_undefined() || value.is_zero() { 0 } else { value.const_bits()? };
        Some(match value.ty().is_pointer() {
            true => self.out.null(ty),
            false => self.out.constant(ty, value.ty().scalar_bits(), bits as u64),
        })
    }

    fn operands(&mut self, values: &[Value<'m>]) -> Option<Vec<Word>> {
        values.iter().map(|&value| self.value(value)).collect()
    }

    /// Writes the instruction that gives `inst` its value.
    fn define(&mut self, inst: Inst<'m>, op: Op, operands: &[Word]) -> Option<()> {
        let head = [self.ty(inst.ty())?, self.value(*inst)?];
        self.out.code.push(op, &[&head, operands].concat());
        Some(())
    }

    /// Makes `inst` stand for the value `id`.
    fn alias(&mut self, inst: Inst<'m>, id: Word) -> Option<()> {
        if self.values.contains_key(&*inst) {
            return self.define(inst, Op::CopyObject, &[id]);
        }
        self.values.insert(*inst, id);
        Some(())
    }

    /// The value `id` of type `from`, as a `to`.
    fn recast(&mut self, id: Word, from: Word, to: Word) -> Word {
        if from == to { id } else { self.out.compute(Op::Bitcast, to, &[id]) }
    }
}

fn class_of(pointer: Type<'_>) -> Option<StorageClass> {
    Some(match AddressSpace::from_number(pointer.address_space()?)? {
        AddressSpace::Private => StorageClass::Function,
        AddressSpace::Global => StorageClass::CrossWorkgroup,
        AddressSpace::Constant => StorageClass::UniformConstant,
        AddressSpace::Local => StorageClass::Workgroup,
        AddressSpace::Generic => StorageClass::Generic,
    })
}
