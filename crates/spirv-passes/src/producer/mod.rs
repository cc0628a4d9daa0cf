//! Writes a fully lowered kernel as SPIR-V, instruction by instruction.
//!
//! Control flow is already structured, so a selection's merge block is its immediate
//! post-dominator, and a loop's continue block is the one that branches back.

mod calls;
mod clspv_reflection;
mod instructions;
mod resources;
mod writer;

use ir_core::abi::LaunchDescription;
use ir_core::abi::vulkan::Reflection;
use ir_core::analysis::{Cfg, Dominators};
use ir_core::{Block, Inst, InstKind, Module, Result, Type, TypeKind, Value};
use rspirv::dr::{self, Operand};
use rspirv::spirv::{self, Capability, ExecutionMode, Op, Word};
use rustc_hash::FxHashMap;

use self::writer::{Writer, ids};
use crate::Options;
use crate::passes::expand_math::no_doubles;
use crate::split::refusal;

/// The optional capabilities, each with what it asks of a device.
const REQUIREMENTS: &[(Capability, &[&str])] = &[
    (Capability::Int64, &["shaderInt64"]),
    (Capability::Float64, &["shaderFloat64"]),
    (Capability::Int64Atomics, &["shaderBufferInt64Atomics", "shaderSharedInt64Atomics"]),
    (
        Capability::AtomicFloat32AddEXT,
        &["VK_EXT_shader_atomic_float", "shaderBufferFloat32AtomicAdd"],
    ),
    (Capability::StorageBuffer8BitAccess, &["storageBuffer8BitAccess"]),
    (Capability::StorageBuffer16BitAccess, &["storageBuffer16BitAccess"]),
    (Capability::StorageImageReadWithoutFormat, &["shaderStorageImageReadWithoutFormat"]),
    (Capability::StorageImageWriteWithoutFormat, &["shaderStorageImageWriteWithoutFormat"]),
    (Capability::SignedZeroInfNanPreserve, &["shaderSignedZeroInfNanPreserveFloat32"]),
    (Capability::RoundingModeRTE, &["shaderRoundingModeRTEFloat32"]),
    (Capability::DenormPreserve, &["shaderDenormPreserveFloat32"]),
    (Capability::GroupNonUniform, &["subgroupSupportedOperations"]),
];

/// The specialisation constants and the features that the module needs are added to `reflection`.
pub(crate) fn produce(
    module: &Module,
    options: &Options,
    description: &LaunchDescription,
    reflection: &mut Reflection,
) -> Result<dr::Module> {
    let signature = &description.signature;
    let cfg = Cfg::new(module.kernel()?);
    let mut producer = Producer {
        out: Writer::default(),
        options,
        reflection,
        values: FxHashMap::default(),
        labels: FxHashMap::default(),
        resources: resources::Resources::new(module.kernel()?, signature),
        texel: None,
    };
    let function = producer.function(&cfg)?;
    producer.entry_point(function, &description.entry);
    producer.decorate_buffers();
    let Producer { mut out, reflection, .. } = producer;
    let needed = REQUIREMENTS.iter().filter(|row| out.has(row.0)).flat_map(|row| row.1);
    reflection.requirements = needed.map(|&name| name.to_owned()).collect();
    if options.embed_reflection {
        clspv_reflection::embed(&mut out, function, description, reflection)?;
        reflection.requirements.push("VK_KHR_shader_non_semantic_info".to_owned());
    }
    Ok(out.finish())
}

struct Producer<'a, 'm> {
    out: Writer,
    options: &'a Options,
    reflection: &'a mut Reflection,
    values: FxHashMap<Value<'m>, Word>,
    labels: FxHashMap<Block<'m>, Word>,
    resources: resources::Resources<'m>,
    /// The operands and the result of the image access whose lanes are being taken.
    texel: Option<(Vec<Value<'m>>, Word)>,
}

impl<'m> Producer<'_, 'm> {
    fn function(&mut self, cfg: &Cfg<'m>) -> Result<Word> {
        let after = Dominators::post(cfg);
        let function = self.out.begin_function();
        for (number, &block) in cfg.blocks().iter().enumerate() {
            let label = self.label(block);
            self.out.begin_block(label);
            self.texel = None;
            for inst in block.insts() {
                if inst.is_terminator() {
                    self.merge(cfg, &after, number);
                }
                let has_doubles = self.out.has(Capability::Float64);
                self.instruction(inst).ok_or_else(|| refusal(inst))?;
                if !has_doubles
                    && self.out.has(Capability::Float64)
                    && !self.options.arch.features.f64
                {
                    return Err(no_doubles(inst.source_loc()));
                }
            }
        }
        Ok(function)
    }

    /// Declares the construct that a block heads, if it heads one.
    fn merge(&mut self, cfg: &Cfg<'m>, after: &Dominators, block: usize) {
        let latch = cfg.predecessors(block).iter().copied().find(|&from| from > block);
        let forks = cfg.successors(block).iter().filter(|&&to| to > block).count() > 1;
        let Some(merge) = after.parent(latch.unwrap_or(block)) else { return };
        let mut label = |number: usize| Operand::IdRef(self.label(cfg.blocks()[number]));
        if let Some(latch) = latch {
            let operands = vec![label(merge), label(latch), spirv::LoopControl::NONE.into()];
            self.out.statement(Op::LoopMerge, operands);
        } else if forks {
            let operands = vec![label(merge), spirv::SelectionControl::NONE.into()];
            self.out.statement(Op::SelectionMerge, operands);
        }
    }

    fn terminator(&mut self, inst: Inst<'m>) -> Option<()> {
        let (op, operands) = match inst.kind() {
            InstKind::Jump { to } => (Op::Branch, ids([self.label(to)])),
            InstKind::Branch { cond, then, otherwise } => (
                Op::BranchConditional,
                ids([self.value(cond)?, self.label(then), self.label(otherwise)]),
            ),
            InstKind::Return { .. } => (Op::Return, Vec::new()),
            _ => return None,
        };
        self.out.statement(op, operands);
        Some(())
    }

    fn entry_point(&mut self, function: Word, name: &str) {
        self.declare_group_size(function);
        let mut operands =
            vec![spirv::ExecutionModel::GLCompute.into(), Operand::IdRef(function), name.into()];
        operands.extend(ids(self.resources.interface()));
        self.out.module.entry_points.push(dr::Instruction::new(
            Op::EntryPoint,
            None,
            None,
            operands,
        ));
        let features = &self.options.arch.features;
        let controls = [
            (
                features.float_controls,
                Capability::SignedZeroInfNanPreserve,
                ExecutionMode::SignedZeroInfNanPreserve,
            ),
            (features.rounding_mode, Capability::RoundingModeRTE, ExecutionMode::RoundingModeRTE),
            (features.subnormals, Capability::DenormPreserve, ExecutionMode::DenormPreserve),
        ];
        for (_, capability, mode) in controls.into_iter().filter(|control| control.0) {
            self.out.require(capability);
            self.out.extension("SPV_KHR_float_controls");
            for width in [32].into_iter().chain(self.out.has(Capability::Float64).then_some(64)) {
                self.out.execution_mode(function, mode, &[width]);
            }
        }
    }

    fn label(&mut self, block: Block<'m>) -> Word {
        *self.labels.entry(block).or_insert_with(|| self.out.new_id())
    }

    fn ty(&mut self, ty: Type<'m>) -> Option<Word> {
        match ty.kind() {
            TypeKind::Int(1) => Some(self.out.bool()),
            TypeKind::Int(bits @ (32 | 64)) => Some(self.out.int(bits, false)),
            TypeKind::Float(bits @ (32 | 64)) => Some(self.out.float(bits)),
            TypeKind::Vector { element, .. } if matches!(ty.lanes(), 2 | 4) => {
                self.ty(element).map(|lane| self.out.vector(lane, ty.lanes()))
            }
            _ => None,
        }
    }

    /// The id of a value, which may be defined later.
    fn value(&mut self, value: Value<'m>) -> Option<Word> {
        if value.as_inst().is_some() {
            return Some(*self.values.entry(value).or_insert_with(|| self.out.new_id()));
        }
        let ty = self.ty(value.ty())?;
        if value.ty().is_vector() {
            let lanes = (0..value.ty().member_count()).map(|lane| value.const_member(lane));
            let lanes = self.operands(&lanes.collect::<Option<Vec<_>>>()?)?;
            return Some(self.out.declare(Op::ConstantComposite, Some(ty), lanes));
        }
        let bits = if value.is_undefined() { 0 } else { value.const_bits()? as u64 };
        Some(self.out.constant(ty, value.ty().scalar_bits(), bits))
    }

    fn operands(&mut self, values: &[Value<'m>]) -> Option<Vec<Operand>> {
        values.iter().map(|&value| self.value(value).map(Operand::IdRef)).collect()
    }

    /// Emits the instruction that gives `inst` its value.
    fn define(&mut self, inst: Inst<'m>, op: Op, operands: Vec<Operand>) -> Option<()> {
        let (ty, id) = (self.ty(inst.ty())?, self.value(*inst)?);
        self.out.push(dr::Instruction::new(op, Some(ty), Some(id), operands));
        Some(())
    }
}
