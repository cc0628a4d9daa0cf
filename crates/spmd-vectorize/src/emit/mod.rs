//! Emits one region's code for a whole vector of work-items.

mod access;
mod affine;
mod arithmetic;
mod atomic;
mod call;
mod control;
mod lane_loads;
mod mask;
mod per_lane;
mod sub_group;
mod sums;
mod wide;

pub(crate) use atomic::is_confined;
use ir_core::internal::{Shape, Uniformity};
use ir_core::{Builder, Inst, InstKind, Op, Value};
pub(crate) use mask::Mask;
use rustc_hash::FxHashMap;
pub(crate) use wide::Wide;

use crate::ids::{self, Context};
use crate::slots::Region;
use crate::{Options, Remark, regions};

/// A question whose answer, for lane 0, the code around the region supplies.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Query {
    Op(Op),
    Context(Context),
}

/// Saves the values, each given with its scalar original, that these lanes take to this region.
type OnYield<'a, 'm> = &'a dyn Fn(usize, Vec<(Value<'m>, Wide<'m>)>, Mask<'m>);

#[derive(Clone, Copy)]
pub(crate) struct Surroundings<'a, 'm> {
    pub(crate) options: &'a Options,
    pub(crate) answers: &'a FxHashMap<Query, Value<'m>>,
    pub(crate) on_yield: OnYield<'a, 'm>,
}

/// Emits `region` at the end of the builder's block, for the lanes of `mask`, which has some.
pub(crate) fn region<'m>(
    b: &Builder<'m>,
    region: &Region<'m>,
    args: Vec<Wide<'m>>,
    mask: Mask<'m>,
    around: Surroundings<'_, 'm>,
) -> Vec<Remark> {
    let lanes = mask.lanes.ty().lanes();
    let emitter = |uniformity, mask| Emitter {
        b,
        around,
        uniformity,
        lanes,
        mask,
        values: region.function.params().into_iter().zip(args.iter().cloned()).collect(),
        variables: control::Variables::default(),
        remarks: Vec::new(),
    };
    let mut general = emitter(&region.uniformity, mask);
    let Some(steady) = &region.steady else {
        general.function_body();
        return general.remarks;
    };
    let mut fast = emitter(&steady.uniformity, Mask::full(b, lanes));
    let is_steady = b.and(fast.settle(&steady.foreseen), b.all(mask.lanes));
    let body = |emitter: &mut Emitter<'_, 'm>| {
        emitter.function_body();
        Vec::new()
    };
    b.if_likely(is_steady, || body(&mut fast), || body(&mut general));
    general.remarks
}

struct Emitter<'a, 'm> {
    b: &'a Builder<'m>,
    around: Surroundings<'a, 'm>,
    uniformity: &'a Uniformity<'m>,
    lanes: u32,
    /// The lanes that run the current block.
    mask: Mask<'m>,
    values: FxHashMap<Value<'m>, Wide<'m>>,
    variables: control::Variables<'m>,
    remarks: Vec<Remark>,
}

impl<'m> Emitter<'_, 'm> {
    fn wide(&self, value: Value<'m>) -> Wide<'m> {
        self.values.get(&value).cloned().unwrap_or(Wide::Uniform(value))
    }

    /// A vector for each of the value's scalars.
    fn vectors(&self, value: Value<'m>) -> Vec<Value<'m>> {
        self.wide(value).vectors(self.b, self.lanes)
    }

    /// The vector of a scalar value.
    fn vector(&self, value: Value<'m>) -> Value<'m> {
        self.vectors(value)[0]
    }

    /// The scalar that all lanes hold, if they are known to.
    fn uniform(&self, value: Value<'m>) -> Option<Value<'m>> {
        if let Wide::Uniform(scalar) = self.wide(value) { Some(scalar) } else { None }
    }

    /// Emits an instruction that is neither a phi nor a terminator, unless it was foreseen.
    fn instruction(&mut self, inst: Inst<'m>) {
        if self.values.contains_key(&inst) {
            return;
        }
        self.b.set_debug_loc(inst.debug_loc());
        let (shape, op) = (self.uniformity.shape(*inst), inst.op());
        let query = op.map(Query::Op).or_else(|| Context::of(inst).map(Query::Context));
        let result = if let Some(&answer) = query.and_then(|query| self.around.answers.get(&query))
        {
            Wide::from_parts(shape, vec![answer])
        } else if let Some(next) = regions::yields_to(inst) {
            return (self.around.on_yield)(
                next,
                inst.args().into_iter().map(|arg| (arg, self.wide(arg))).collect(),
                self.mask,
            );
        } else if let Some(op) = op.filter(|&op| ids::involves_sub_groups(op)) {
            self.sub_group_op(inst, op, shape)
        } else {
            match shape {
                Shape::Uniform => {
                    let operands: Vec<_> = inst
                        .operands()
                        .into_iter()
                        .map(|operand| self.uniform(operand).unwrap_or(operand))
                        .collect();
                    Wide::Uniform(self.scalar_copy(inst, &operands))
                }
                Shape::Strided(stride) => self.strided(inst, stride),
                Shape::Varying => Wide::Varying(self.varying(inst)),
            }
        };
        self.values.insert(*inst, result);
    }

    /// The instruction on all lanes, as a vector for each scalar of its result.
    fn varying(&mut self, inst: Inst<'m>) -> Vec<Value<'m>> {
        match inst.kind() {
            InstKind::Load { ptr, access, .. } => self.load(inst, ptr, access),
            InstKind::Store { ptr, value, access } => {
                self.store(inst, ptr, value, access);
                Vec::new()
            }
            InstKind::AtomicRmw { .. } | InstKind::CmpXchg { .. } => self.atomic(inst),
            InstKind::Call { .. } if inst.intrinsic() == Some("llvm.prefetch") => {
                self.prefetch(inst)
            }
            InstKind::Call { .. } => self.call(inst),
            kind => self
                .arithmetic(inst, kind)
                .unwrap_or_else(|| self.per_lane_because(inst, "it has no vector form")),
        }
    }
}
