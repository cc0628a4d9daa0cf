//! Plans a second version of a region, for the chunks that lie away from every border.
//!
//! Range guards, clamps and wrap-arounds cost masks and tests in each access, although they matter
//! only at the ends of a row. Where they follow from ids and arguments alone, one scalar test at
//! the start of a chunk *settles* them all: every such stride holds, and the lanes agree on every
//! such comparison. The steady version of the region then has neither tests nor masks for them.

use ir_core::analysis::LoopId;
use ir_core::internal::{Lanes, Shape, Uniformity};
use ir_core::kernel::WorkItem;
use ir_core::{Function, Inst, InstKind, Op, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::width::Width;
use crate::{Options, cost, ids, slots};

/// A second version is made if it saves one test or mask for this many operations.
const OPERATIONS_PER_SAVING: f64 = 14.0;
/// Beyond this many instructions, it would cost too much time to compile.
const MOST_INSTRUCTIONS: usize = 3000;

pub(crate) struct Steady<'m> {
    /// The shapes in a chunk that has passed the test.
    pub(crate) uniformity: Uniformity<'m>,
    /// What the test computes, in order. Its likely strides and its comparisons are settled.
    pub(crate) foreseen: Vec<Inst<'m>>,
}

pub(crate) fn plan<'m>(
    function: Function<'m>,
    general: &Uniformity<'m>,
    width: Width,
    options: &Options,
) -> Option<Steady<'m>> {
    let insts: Vec<_> = general.cfg().blocks().iter().flat_map(|block| block.insts()).collect();
    if width.lanes == 1 || insts.len() > MOST_INSTRUCTIONS {
        return None;
    }
    let wanted = worth_settling(&insts, general, &foreseeable(&insts, general), width);
    let settled_shape = |value: Value<'m>| match general.shape(value) {
        Shape::Varying if !value.is_param() => Shape::Uniform,
        shape => shape,
    };
    let uniformity = Uniformity::new(function, |value| {
        let is_known = value.is_param() || wanted.contains(&value);
        if is_known { Some(settled_shape(value)) } else { ids::shape_in_chunk(value) }
    });

    // Both versions must leave a value at a barrier in the same form.
    let fits = |value| [uniformity.shape(value), Shape::Varying].contains(&general.shape(value));
    if !slots::yields(function).into_iter().flat_map(|(call, _)| call.args()).all(fits) {
        return None;
    }
    let before = Overhead::of(general, &FxHashSet::default(), !width.always_full, options);
    let after = Overhead::of(&uniformity, &wanted, false, options);
    let pays = (before.avoidable - after.avoidable) * OPERATIONS_PER_SAVING >= before.operations;
    let foreseen = insts.into_iter().filter(|inst| wanted.contains(inst)).collect();
    pays.then_some(Steady { uniformity, foreseen })
}

/// The instructions that can be computed on scalars when the chunk starts, each with whether it
/// depends on the group's place in the range.
fn foreseeable<'m>(insts: &[Inst<'m>], general: &Uniformity<'m>) -> FxHashMap<Value<'m>, bool> {
    let mut known: FxHashMap<Value<'m>, bool> = FxHashMap::default();
    let mut nothing_has_happened = true;
    for &inst in insts {
        let kind = inst.kind();
        let shape = general.shape(*inst);
        let is_ready = |operand: &Value<'m>| match operand.as_inst() {
            Some(_) => known.contains_key(operand),
            None => general.shape(*operand) != Shape::Varying,
        };
        let can_move = match (&kind, shape) {
            (InstKind::Phi { .. }, _) => false,
            (InstKind::ICmp { .. }, Shape::Varying) => general.is_threshold(*inst),
            (_, Shape::Varying) => false,
            (InstKind::Load { .. }, _) => nothing_has_happened,
            _ if inst.op().is_some_and(ids::involves_sub_groups) => false,
            (InstKind::Binary { .. }, Shape::Strided(_)) => true,
            _ => inst.is_speculatable(),
        };
        let operands = inst.operands();
        if can_move && operands.iter().all(is_ready) {
            let is_place =
                matches!(inst.op(), Some(Op::WorkItem(WorkItem::GlobalId | WorkItem::GroupId, _)));
            known.insert(*inst, is_place || operands.iter().any(|v| known.get(v) == Some(&true)));
        }
        nothing_has_happened &= inst.is_speculatable()
            || matches!(kind, InstKind::Load { access, .. } if access.is_plain());
    }
    known
}

/// The foreseeable instructions that addresses and branches depend on, and all that they need.
fn worth_settling<'m>(
    insts: &[Inst<'m>],
    general: &Uniformity<'m>,
    foreseeable: &FxHashMap<Value<'m>, bool>,
    width: Width,
) -> FxHashSet<Value<'m>> {
    let is_likely = |value| general.shape(value).stride().is_some_and(|stride| !stride.certain);
    // In a narrow group, each chunk is at the border of its own group.
    let is_narrow = width.local_size.is_none_or(|[x, ..]| x <= 2 * width.lanes);
    let mut pending: Vec<_> = insts
        .iter()
        .filter_map(|inst| match inst.kind() {
            InstKind::Load { ptr, .. } | InstKind::Store { ptr, .. } => Some(ptr),
            InstKind::Branch { cond, .. } => Some(cond),
            _ => None,
        })
        .collect();
    let (mut seen, mut needed) = (FxHashSet::default(), Vec::new());
    while let Some(value) = pending.pop() {
        let is_condition = value.ty().is_bool() && general.shape(value) == Shape::Varying;
        let Some(inst) = value.as_inst().filter(|_| is_condition || is_likely(value)) else {
            continue;
        };
        match foreseeable.get(&value) {
            _ if !seen.insert(value) => {}
            Some(&has_place) if has_place || !is_narrow => needed.push(inst),
            Some(_) => {}
            None => pending.extend(inst.operands()),
        }
    }
    let mut wanted = FxHashSet::default();
    while let Some(inst) = needed.pop() {
        if wanted.insert(*inst) {
            needed.extend(inst.operands().into_iter().filter_map(Value::as_inst));
        }
    }
    wanted
}

/// Counts for one chunk, in which loops weigh more.
#[derive(Default)]
struct Overhead {
    operations: f64,
    /// Tests of strides, masked accesses and divergent branches.
    avoidable: f64,
}

impl Overhead {
    fn of<'m>(
        uniformity: &Uniformity<'m>,
        settled: &FxHashSet<Value<'m>>,
        starts_masked: bool,
        options: &Options,
    ) -> Self {
        const STRIDE_TEST: f64 = 2.0;
        let masked_access = if options.mask_registers { 0.25 } else { 1.0 };
        let mut this = Self::default();
        let Some(schedule) = uniformity.schedule() else { return this };
        let mut levels: Vec<(Option<LoopId>, bool, f64)> = vec![(None, starts_masked, 1.0)];
        while let Some((id, is_masked, runs)) = levels.pop() {
            let level = schedule.level(id);
            for step in &level.steps {
                let is_masked = is_masked || level.divergent || step.lanes != Lanes::All;
                if step.inner.is_some() {
                    levels.push((step.inner, is_masked, runs * cost::ITERATIONS));
                    continue;
                }
                if uniformity.is_divergent(step.block) {
                    this.avoidable += runs * masked_access;
                }
                for inst in uniformity.cfg().blocks()[step.block].insts() {
                    this.operations += runs * cost::operations(inst);
                    if let InstKind::Load { ptr, .. } | InstKind::Store { ptr, .. } = inst.kind()
                        && let Shape::Strided(stride) = uniformity.shape(ptr)
                    {
                        let is_tested = !stride.certain && !settled.contains(&ptr);
                        this.avoidable += runs * f64::from(is_tested) * STRIDE_TEST;
                        this.avoidable += runs * f64::from(is_masked) * masked_access;
                    }
                }
            }
        }
        this
    }
}
