//! Calls: the kernel form's operations, LLVM's intrinsics, and SPIR-V's own instructions.

use ir_core::kernel::{Group, WorkItem};
use ir_core::{Atomic, Builder, Inst, Op as KernelOp, Ordering, Scope, Type, Value};
use kernel_lib::internal::pipeline::spirv::combination;
use rspirv::spirv::{
    self, BuiltIn, Capability, Decoration, GroupOperation, LinkageType, Op, OpenclStd100Op as Cl,
    StorageClass, Word,
};

use super::memory::ALL_MEMORY;
use super::writer::{Writer, text};
use super::{Producer, class_of};
use crate::compile::math::may_be_rough;

/// An instruction of SPIR-V that LLVM has no name for. It is a call of `spirv.KIND.NUMBER.TYPES`.
#[derive(Clone, Copy)]
pub(in crate::compile) enum Native {
    /// A function of OpenCL's library.
    Library(Cl),
    /// `i32 (i1)`: a bit for each lane that is here and passes true.
    Ballot,
    /// `T (ptr, T new, T expected)`: gives what was there.
    CompareExchange(Atomic),
}

const ORDERINGS: [Ordering; 5] =
    [Ordering::Relaxed, Ordering::Acquire, Ordering::Release, Ordering::AcqRel, Ordering::SeqCst];

impl Native {
    pub(in crate::compile) fn call<'m>(
        self,
        b: &Builder<'m>,
        result: Type<'m>,
        args: &[Value<'m>],
    ) -> Value<'m> {
        let (kind, number) = match self {
            Self::Library(instruction) => ("library", instruction as usize),
            Self::Ballot => ("ballot", 0),
            Self::CompareExchange(Atomic { ordering, scope }) => {
                let kind = if scope > Scope::WorkGroup { "device_swap" } else { "group_swap" };
                (kind, ORDERINGS.iter().position(|&it| it == ordering).unwrap_or(0))
            }
        };
        let params: Vec<_> = args.iter().map(|arg| arg.ty()).collect();
        let types: Vec<_> = params.iter().map(|ty| ty.mangled()).collect();
        let name = format!("spirv.{kind}.{number}.{}", types.join("."));
        let function = b.module().declare_function(&name, result.function(&params));
        ["nounwind", "willreturn"].iter().for_each(|name| function.attributes().add(name));
        match self {
            Self::Library(_) => function.attributes().add_int("memory", 0),
            Self::Ballot => function.attributes().add("convergent"),
            Self::CompareExchange(_) => {}
        }
        b.call(function, args)
    }

    fn of(call: Inst<'_>) -> Option<Self> {
        let name = call.callee()?.name();
        let mut words = name.strip_prefix("spirv.")?.split('.');
        let (kind, number) = (words.next()?, words.next()?.parse::<u32>().ok()?);
        let swap = |scope| {
            Some(Self::CompareExchange(Atomic {
                ordering: *ORDERINGS.get(number as usize)?,
                scope,
            }))
        };
        match kind {
            "library" => Cl::from_u32(number).map(Self::Library),
            "ballot" => Some(Self::Ballot),
            "device_swap" => swap(Scope::Device),
            _ => swap(Scope::WorkGroup),
        }
    }
}

impl<'m> Producer<'_, 'm> {
    pub(super) fn call(&mut self, inst: Inst<'m>, args: &[Value<'m>]) -> Option<()> {
        if let Some(op) = inst.op() {
            return self.operation(inst, op, args);
        } else if let Some(name) = inst.intrinsic() {
            return self.intrinsic(inst, name.strip_prefix("llvm.")?, args);
        }
        match Native::of(inst)? {
            Native::Library(instruction) => self.library(inst, instruction, args),
            Native::CompareExchange(atomic) => {
                self.atomic(inst, Op::AtomicCompareExchange, args[0], atomic, &args[1..])
            }
            Native::Ballot => {
                let operands =
                    [self.sub_group(Capability::GroupNonUniformBallot), self.value(args[0])?];
                let int = self.out.int(32);
                let words = self.out.vector(int, 4);
                let votes = self.out.compute(Op::GroupNonUniformBallot, words, &operands);
                self.define(inst, Op::CompositeExtract, &[votes, 0])
            }
        }
    }

    pub(super) fn library(
        &mut self,
        inst: Inst<'m>,
        instruction: Cl,
        args: &[Value<'m>],
    ) -> Option<()> {
        let operands = [vec![Writer::LIBRARY, instruction as Word], self.operands(args)?].concat();
        self.define(inst, Op::ExtInst, &operands)
    }

    fn intrinsic(&mut self, inst: Inst<'m>, name: &str, args: &[Value<'m>]) -> Option<()> {
        let is_loose = may_be_rough(inst) && inst.ty().scalar_bits() == 32;
        let instruction = match name {
            "ctlz" => return self.library(inst, Cl::clz, &args[..1]),
            "bitreverse" => return self.reverse_bits(inst, args[0]),
            "ctpop" => Cl::popcount,
            "fabs" => Cl::fabs,
            "sqrt" if is_loose => Cl::half_sqrt,
            "sqrt" => Cl::sqrt,
            "floor" => Cl::floor,
            "ceil" => Cl::ceil,
            "trunc" => Cl::trunc,
            "roundeven" => Cl::rint,
            "fma" | "fmuladd" => Cl::fma,
            "minnum" => Cl::fmin,
            "maxnum" => Cl::fmax,
            _ => return None,
        };
        self.library(inst, instruction, args)
    }

    /// `OpBitReverse` needs an extension in a kernel. Drivers know this ladder of swaps.
    fn reverse_bits(&mut self, inst: Inst<'m>, value: Value<'m>) -> Option<()> {
        let (int, mut id) = (self.out.int(32), self.value(value)?);
        for by in [1, 2, 4, 8, 16] {
            let mask = self.out.integer(32, u64::from(u32::MAX) / ((1 << by) + 1));
            let by = self.out.integer(32, by);
            let high = self.out.compute(Op::ShiftRightLogical, int, &[id, by]);
            let [high, low] =
                [high, id].map(|it| self.out.compute(Op::BitwiseAnd, int, &[it, mask]));
            let low = self.out.compute(Op::ShiftLeftLogical, int, &[low, by]);
            id = self.out.compute(Op::BitwiseOr, int, &[high, low]);
        }
        self.alias(inst, id)
    }

    fn operation(&mut self, inst: Inst<'m>, op: KernelOp, args: &[Value<'m>]) -> Option<()> {
        let (how, operation) = match op {
            KernelOp::WorkItem(query, axis) => {
                let all = self.builtin(query)?;
                return self.define(inst, Op::CompositeExtract, &[all, axis as Word]);
            }
            KernelOp::Barrier(group) => {
                let scope = if group == Group::Work {
                    spirv::Scope::Workgroup
                } else {
                    spirv::Scope::Subgroup
                };
                let scope = self.out.integer(32, scope as u64);
                let fences = args[0].const_u64().unwrap_or(ALL_MEMORY);
                let semantics = self.semantics(Ordering::AcqRel, fences);
                self.out.code.push(Op::ControlBarrier, &[scope, scope, semantics]);
                return Some(());
            }
            KernelOp::InSpace(space) => {
                let narrow = inst.module().ptr_in(space);
                let operands = [self.value(args[0])?, class_of(narrow)? as Word];
                let (ty, long) = (self.ty(narrow)?, self.out.int(64));
                let pointer = self.out.compute(Op::GenericCastToPtrExplicit, ty, &operands);
                let operands = [
                    self.out.compute(Op::ConvertPtrToU, long, &[pointer]),
                    self.out.integer(64, 0),
                ];
                return self.define(inst, Op::INotEqual, &operands);
            }
            KernelOp::Shuffle => {
                let scope = self.sub_group(Capability::GroupNonUniformShuffle);
                let operands = [vec![scope], self.operands(args)?].concat();
                return self.define(inst, Op::GroupNonUniformShuffle, &operands);
            }
            KernelOp::Reduce(Group::Sub, how) => (how, GroupOperation::Reduce),
            KernelOp::ScanInclusive(Group::Sub, how) => (how, GroupOperation::InclusiveScan),
            KernelOp::ScanExclusive(Group::Sub, how) => (how, GroupOperation::ExclusiveScan),
            KernelOp::ClusteredReduce(how) if args[1].const_u64()?.is_power_of_two() => {
                self.out.require(Capability::GroupNonUniformClustered);
                (how, GroupOperation::ClusteredReduce)
            }
            _ => return None,
        };
        let scope = self.sub_group(Capability::GroupNonUniformArithmetic);
        let operands = [vec![scope, operation as Word], self.operands(args)?].concat();
        self.define(inst, combination(how, inst.ty().is_float())?, &operands)
    }

    /// The scope of a sub-group operation that needs `capability`.
    fn sub_group(&mut self, capability: Capability) -> Word {
        self.out.require(Capability::GroupNonUniform);
        self.out.require(capability);
        self.out.integer(32, spirv::Scope::Subgroup as u64)
    }

    /// Loads the answers for all three axes.
    fn builtin(&mut self, query: WorkItem) -> Option<Word> {
        let builtin = match query {
            WorkItem::LocalId => BuiltIn::LocalInvocationId,
            WorkItem::LocalSize => BuiltIn::WorkgroupSize,
            WorkItem::GroupId => BuiltIn::WorkgroupId,
            _ => return None,
        };
        let long = self.out.int(64);
        let ty = self.out.vector(long, 3);
        let known = self.builtins.iter().find(|it| it.0 == builtin).map(|it| it.1);
        let variable = known.unwrap_or_else(|| {
            let pointer = self.out.pointer(StorageClass::Input, ty);
            let id =
                self.out.declare_new(Op::Variable, Some(pointer), &[StorageClass::Input as Word]);
            let linkage =
                [text(&format!("__spirv_BuiltIn{builtin:?}")), vec![LinkageType::Import as Word]];
            self.out.decorate(id, Decoration::BuiltIn, &[builtin as Word]);
            self.out.decorate(id, Decoration::Constant, &[]);
            self.out.decorate(id, Decoration::LinkageAttributes, &linkage.concat());
            self.builtins.push((builtin, id));
            id
        });
        Some(self.out.compute(Op::Load, ty, &[variable]))
    }
}
