//! The intrinsics, kernel operations and `vk.` functions that the passes leave.

use ir_core::abi::vulkan::Descriptor;
use ir_core::kernel::Group;
use ir_core::{Inst, Op as KernelOp, Value};
use kernel_lib::internal::pipeline::spirv::combination;
use rspirv::dr::Operand;
use rspirv::spirv::{
    BuiltIn, Capability, GlslStd450Op as Glsl, GroupOperation, ImageOperands, Op, Scope, Word,
};

use super::Producer;
use super::writer::{ids, literal};
use crate::target::Vk;

impl<'m> Producer<'_, 'm> {
    pub(super) fn call(&mut self, inst: Inst<'m>, args: &[Value<'m>]) -> Option<()> {
        match (inst.intrinsic(), inst.op()) {
            (Some(name), _) => self.intrinsic(inst, name, args),
            (_, Some(op)) => self.group_operation(inst, op, args),
            _ => self.vulkan_operation(inst, Vk::of(inst)?, args),
        }
    }

    fn intrinsic(&mut self, inst: Inst<'m>, name: &str, args: &[Value<'m>]) -> Option<()> {
        let function = match name.strip_prefix("llvm.")? {
            // `simplifycfg` makes these of branches to `unreachable`.
            "assume" => return Some(()),
            "fabs" => Glsl::FAbs,
            "sqrt" => Glsl::Sqrt,
            "floor" => Glsl::Floor,
            "ceil" => Glsl::Ceil,
            "trunc" => Glsl::Trunc,
            "roundeven" => Glsl::RoundEven,
            "fmuladd" => Glsl::Fma,
            "minnum" => Glsl::NMin,
            "maxnum" => Glsl::NMax,
            "ctlz" => {
                let (uint, operands) =
                    (self.out.uint(), self.glsl(Glsl::FindUMsb as u32, &args[..1])?);
                let operands =
                    ids([self.out.number(31), self.out.compute(Op::ExtInst, uint, operands)]);
                return self.define(inst, Op::ISub, operands);
            }
            name @ ("ctpop" | "bitreverse") => {
                let operands = self.operands(args)?;
                return self.define(
                    inst,
                    if name == "ctpop" { Op::BitCount } else { Op::BitReverse },
                    operands,
                );
            }
            _ => return None,
        };
        let operands = self.glsl(function as u32, args)?;
        self.define(inst, Op::ExtInst, operands)
    }

    fn glsl(&mut self, function: u32, args: &[Value<'m>]) -> Option<Vec<Operand>> {
        let head = vec![
            Operand::IdRef(self.out.import("GLSL.std.450")),
            Operand::LiteralExtInstInteger(function),
        ];
        Some([head, self.operands(args)?].concat())
    }

    fn group_operation(&mut self, inst: Inst<'m>, op: KernelOp, args: &[Value<'m>]) -> Option<()> {
        let (how, kind) = match op {
            KernelOp::Barrier(group) => {
                let scope = if group == Group::Work {
                    self.scope(Scope::Workgroup)
                } else {
                    self.sub_group(None)
                };
                let operands = vec![
                    scope.clone(),
                    scope,
                    self.semantics(args[0].const_u64().unwrap_or(0b111)),
                ];
                self.out.statement(Op::ControlBarrier, operands);
                return Some(());
            }
            KernelOp::Shuffle => {
                let scope = self.sub_group(Some(Capability::GroupNonUniformShuffle));
                let operands = [vec![scope], self.operands(args)?].concat();
                return self.define(inst, Op::GroupNonUniformShuffle, operands);
            }
            KernelOp::Reduce(Group::Sub, how) => (how, GroupOperation::Reduce),
            KernelOp::ScanInclusive(Group::Sub, how) => (how, GroupOperation::InclusiveScan),
            KernelOp::ScanExclusive(Group::Sub, how) => (how, GroupOperation::ExclusiveScan),
            _ => return None,
        };
        let op = combination(how, inst.ty().is_float())?;
        let scope = self.sub_group(Some(Capability::GroupNonUniformArithmetic));
        let operands = vec![scope, kind.into(), Operand::IdRef(self.value(args[0])?)];
        self.define(inst, op, operands)
    }

    /// The scope of an operation that needs this capability.
    fn sub_group(&mut self, capability: Option<Capability>) -> Operand {
        capability
            .into_iter()
            .chain([Capability::GroupNonUniform])
            .for_each(|it| self.out.require(it));
        self.scope(Scope::Subgroup)
    }

    fn vulkan_operation(&mut self, inst: Inst<'m>, op: Vk, args: &[Value<'m>]) -> Option<()> {
        let number = |index: usize| Some(args.get(index)?.const_u64()? as u32);
        let lane = |vector: Word, lane: u32| {
            (Op::CompositeExtract, vec![Operand::IdRef(vector), literal(lane)])
        };
        let uint = self.out.uint();
        let (op, operands) = match op {
            Vk::GlobalId => lane(self.builtin(BuiltIn::GlobalInvocationId), number(0)?),
            Vk::LocalId => lane(self.builtin(BuiltIn::LocalInvocationId), number(0)?),
            Vk::GroupId => lane(self.builtin(BuiltIn::WorkgroupId), number(0)?),
            Vk::LocalIndex => lane(self.builtin(BuiltIn::LocalInvocationId), 0),
            Vk::LocalSize => (Op::CopyObject, ids([*self.group_size().get(number(0)? as usize)?])),
            Vk::WorkDim => (Op::CopyObject, ids([self.work_dim()])),
            Vk::PushConstant => (Op::Load, ids([self.push_constant(number(0)?)])),
            Vk::Argument => (Op::Load, ids([self.argument(number(0)?)?])),
            Vk::Glsl => (Op::ExtInst, self.glsl(number(0)?, &args[1..])?),
            Vk::JoinDouble => (Op::Bitcast, ids([self.gather(args)?])),
            Vk::SplitDouble => {
                let (pair, double) = (self.out.vector(uint, 2), self.operands(&args[..1])?);
                lane(self.out.compute(Op::Bitcast, pair, double), number(1)?)
            }
            Vk::Ballot => {
                let scope = self.sub_group(Some(Capability::GroupNonUniformBallot));
                let (mask, vote) = (self.out.vector(uint, 4), Operand::IdRef(self.value(args[0])?));
                lane(
                    self.out.compute(Op::GroupNonUniformBallot, mask, vec![scope, vote]),
                    number(1)?,
                )
            }
            Vk::CompareExchange => {
                return self.atomic(inst, Op::AtomicCompareExchange, args[0], &[args[2], args[1]]);
            }
            Vk::StoreNarrow => {
                let (bits, value) = (number(1)?, self.operands(&args[3..])?);
                if bits == 8 {
                    self.out.require(Capability::StorageBuffer8BitAccess);
                    self.out.extension("SPV_KHR_8bit_storage");
                } else {
                    self.out.require(Capability::StorageBuffer16BitAccess);
                }
                let (ty, index) = (self.out.int(bits, false), self.value(args[2])?);
                let address = self.element(args[0], (ty, bits / 8), index)?.0;
                let value = self.out.compute(Op::UConvert, ty, value);
                self.out.statement(Op::Store, ids([address, value]));
                return Some(());
            }
            Vk::AtomicFloatAdd => {
                self.out.require(Capability::AtomicFloat32AddEXT);
                self.out.extension("SPV_EXT_shader_atomic_float_add");
                return self.atomic(inst, Op::AtomicFAddEXT, args[0], &args[1..]);
            }
            Vk::ImageSize => return self.image_size(inst, number(1)?, number(0)?),
            Vk::ImageRead | Vk::ImageSample => {
                let known = self.texel.take().filter(|(operands, _)| operands[..] == args[1..]);
                let texel =
                    known.map(|known| known.1).or_else(|| self.read_image(inst, op, &args[1..]))?;
                self.texel = Some((args[1..].to_vec(), texel));
                lane(texel, number(0)?)
            }
            Vk::ImageWrite => {
                self.texel = None;
                self.out.require(Capability::StorageImageWriteWithoutFormat);
                let (image, color) = (self.handle(number(0)?)?, self.gather(&args[1..5])?);
                let stored = self.out.vector(image.lane, 4);
                let color = self.out.compute(Op::Bitcast, stored, ids([color]));
                let operands = ids([image.id, self.gather(&args[5..])?, color]);
                self.out.statement(Op::ImageWrite, operands);
                return Some(());
            }
        };
        self.define(inst, op, operands)
    }

    fn image_size(&mut self, inst: Inst<'m>, binding: u32, axis: u32) -> Option<()> {
        self.out.require(Capability::ImageQuery);
        let image = self.handle(binding)?;
        let (ty, op, operands) = match image.descriptor {
            Descriptor::SampledImage(ty, _) => {
                (ty, Op::ImageQuerySizeLod, ids([image.id, self.out.number(0)]))
            }
            Descriptor::StorageImage(ty, _) => (ty, Op::ImageQuerySize, ids([image.id])),
            _ => return None,
        };
        if ty.dim.rank() == 1 {
            return self.define(inst, op, operands);
        }
        let uint = self.out.uint();
        let sizes = self.out.vector(uint, ty.dim.rank() as u32);
        let sizes = self.out.compute(op, sizes, operands);
        self.define(inst, Op::CompositeExtract, vec![Operand::IdRef(sizes), literal(axis)])
    }

    /// The four lanes of a texel. `args` starts with the image's binding.
    fn read_image(&mut self, inst: Inst<'m>, op: Vk, args: &[Value<'m>]) -> Option<Word> {
        let image = self.handle(args[0].const_u64()? as u32)?;
        let lod = |zero| vec![ImageOperands::LOD.into(), Operand::IdRef(zero)];
        let (op, operands) = if op == Vk::ImageSample {
            let sampler = self.handle(args[1].const_u64()? as u32)?;
            let both = self.out.declare(Op::TypeSampledImage, None, ids([image.ty]));
            let (coords, zero) = (self.gather(&args[2..])?, self.value(args[2].ty().zero())?);
            let both = self.out.compute(Op::SampledImage, both, ids([image.id, sampler.id]));
            (Op::ImageSampleExplicitLod, [ids([both, coords]), lod(zero)].concat())
        } else if matches!(image.descriptor, Descriptor::SampledImage(..)) {
            (
                Op::ImageFetch,
                [ids([image.id, self.gather(&args[1..])?]), lod(self.out.number(0))].concat(),
            )
        } else {
            self.out.require(Capability::StorageImageReadWithoutFormat);
            (Op::ImageRead, ids([image.id, self.gather(&args[1..])?]))
        };
        let lane = self.ty(inst.ty())?;
        let (stored, seen) = (self.out.vector(image.lane, 4), self.out.vector(lane, 4));
        let texel = self.out.compute(op, stored, operands);
        Some(self.out.compute(Op::Bitcast, seen, ids([texel])))
    }

    /// The vector of these lanes, or the only one.
    fn gather(&mut self, lanes: &[Value<'m>]) -> Option<Word> {
        if let [only] = *lanes {
            return self.value(only);
        }
        let (lane, operands) = (self.ty(lanes.first()?.ty())?, self.operands(lanes)?);
        let ty = self.out.vector(lane, lanes.len() as u32);
        Some(self.out.compute(Op::CompositeConstruct, ty, operands))
    }
}
