//! Guesses what a kernel costs, with and without vectors.

use std::collections::VecDeque;

use ir_core::internal::{Shape, Uniformity};
use ir_core::{BinaryOp, Block, Inst, InstKind, Op, Type, Value};
use rustc_hash::FxHashSet;

use crate::leaves;

/// How often a loop is guessed to run.
pub(crate) const ITERATIONS: f64 = 16.0;

/// A wide access may cover this many elements for each one that is wanted.
pub(crate) const MOST_SPREAD: i64 = 4;

/// Roughly how many machine instructions an instruction becomes.
pub(crate) fn operations(inst: Inst<'_>) -> f64 {
    match inst.kind() {
        InstKind::Gep { .. } | InstKind::Phi { .. } => 0.0,
        InstKind::Call { .. } if matches!(inst.op(), Some(Op::Math(_))) => 25.0,
        _ => 1.0,
    }
}

/// Rough cycles for one work-item, with and without vectors.
pub(crate) struct Cost<'m> {
    pub(crate) scalar: f64,
    pub(crate) vector: f64,
    /// The part of `vector` that goes to lanes walking along rows that may share cache sets.
    pub(crate) row_walks: f64,
    /// The costliest access that no vector instruction speeds up.
    pub(crate) worst: Option<Inst<'m>>,
}

impl<'m> Cost<'m> {
    pub(crate) fn of(uniformity: &Uniformity<'m>, lanes: u32, masks_stores: bool) -> Self {
        const OPERATION: f64 = 0.35;
        const SCATTERED_ACCESS: f64 = 1.5;
        /// How much longer a loop runs when it waits for its slowest lane.
        const WAITING: f64 = 2.5;
        /// What a scalar loses, on average, at a choice that hangs on its own data: to a branch
        /// that is mispredicted, or to a wait for the data.
        const UNPREDICTABLE: f64 = 6.0;

        let (loops, schedule) = (uniformity.loops(), uniformity.schedule());
        let data = from_memory(uniformity);
        let (mut cost, mut heaviest) =
            (Self { scalar: 0.0, vector: 0.0, row_walks: 0.0, worst: None }, 0.0);
        for (number, block) in
            uniformity.cfg().blocks().iter().enumerate().filter(|(_, block)| !is_cold(**block))
        {
            let runs = ITERATIONS.powi(loops.around(number).count().min(8) as i32);
            let waits = schedule
                .is_some_and(|s| loops.around(number).any(|id| s.level(Some(id)).divergent));
            let vector_runs = if waits { runs * WAITING } else { runs };
            for inst in block.insts().into_iter().filter(|inst| !inst.is_phi()) {
                let operations = operations(inst);
                cost.scalar += runs * operations * OPERATION;
                cost.vector += vector_runs * operations * OPERATION * 2.0 / f64::from(lanes);
                // A loop's exit and a failed check are rare, and so are seldom mispredicted.
                let stays = |&to: &usize| {
                    loops.around(number).all(|id| loops[id].contains(to))
                        && !is_unlikely(*block, uniformity.cfg().blocks()[to])
                };
                let is_choice = match inst.kind() {
                    InstKind::Branch { cond, .. } => {
                        data.contains(&cond)
                            && uniformity.cfg().successors(number).iter().all(stays)
                    }
                    InstKind::Load { ptr, .. } => is_chained(inst, ptr),
                    _ => false,
                };
                cost.scalar += runs * f64::from(is_choice) * UNPREDICTABLE;
                if let InstKind::Load { ptr, .. } | InstKind::Store { ptr, .. } = inst.kind()
                    && !is_shared_private_index(uniformity, ptr)
                    && is_scattered(uniformity, inst, masks_stores)
                {
                    cost.vector += vector_runs * SCATTERED_ACCESS;
                    if runs > 1.0 && may_share_cache_sets(uniformity, ptr, 0) {
                        cost.row_walks += vector_runs * SCATTERED_ACCESS;
                    }
                    if vector_runs > heaviest {
                        (heaviest, cost.worst) = (vector_runs, Some(inst));
                    }
                }
            }
        }
        cost
    }
}

/// Whether a load or a store takes an instruction for each lane.
fn is_scattered<'m>(uniformity: &Uniformity<'m>, access: Inst<'m>, masks_stores: bool) -> bool {
    let (ptr, stored) = match access.kind() {
        InstKind::Load { ptr, .. } => (ptr, None),
        InstKind::Store { ptr, value, .. } => (ptr, Some(value.ty())),
        _ => return false,
    };
    let Some(step) = uniformity.shape(ptr).stride().map(|it| it.step.unsigned_abs()) else {
        return true;
    };
    // A store with gaps needs a mask, which narrow elements lack without mask registers.
    let spread =
        |ty: Type<'m>| if masks_stores || ty.scalar_bits() >= 32 { MOST_SPREAD } else { 1 };
    step > 64 || stored.is_some_and(|ty| step > ty.size() * spread(ty) as u64)
}

/// Whether each lane has a row of its own, whose length is unknown or a multiple of half a page.
fn may_share_cache_sets<'m>(uniformity: &Uniformity<'m>, address: Value<'m>, depth: u32) -> bool {
    const DEEPEST: u32 = 6;
    let shapes = |values: [Value<'m>; 2]| values.map(|value| uniformity.shape(value));
    let Some(inst) = address.as_inst().filter(|_| depth < DEEPEST) else { return false };
    match (uniformity.shape(address), inst.kind()) {
        (Shape::Uniform, _) => false,
        (Shape::Strided(stride), _) => depth == 0 && stride.step != 0 && stride.step % 2048 == 0,
        (_, InstKind::Binary { op: BinaryOp::Mul, lhs, rhs }) => matches!(
            shapes([lhs, rhs]),
            [Shape::Strided(_), Shape::Uniform] | [Shape::Uniform, Shape::Strided(_)]
        ),
        (
            _,
            InstKind::Gep { .. }
            | InstKind::Cast { .. }
            | InstKind::Binary { op: BinaryOp::Add, .. },
        ) => inst
            .operands()
            .into_iter()
            .any(|part| may_share_cache_sets(uniformity, part, depth + 1)),
        _ => false,
    }
}

/// The values that differ between work-items because of what they have loaded.
fn from_memory<'m>(uniformity: &Uniformity<'m>) -> FxHashSet<Value<'m>> {
    let mut data = FxHashSet::default();
    for inst in uniformity.cfg().blocks().iter().flat_map(|block| block.insts()) {
        let is_loaded = matches!(inst.kind(), InstKind::Load { .. })
            || inst.operands().iter().any(|operand| data.contains(operand));
        if is_loaded && uniformity.shape(*inst) == Shape::Varying {
            data.insert(*inst);
        }
    }
    data
}

/// Whether a load's address follows closely from its own last result, as in a search.
fn is_chained<'m>(load: Inst<'m>, ptr: Value<'m>) -> bool {
    const MOST_VISITS: usize = 32;
    let (mut seen, mut pending) = (FxHashSet::default(), VecDeque::from([ptr]));
    while let Some(value) = pending.pop_front().filter(|_| seen.len() < MOST_VISITS) {
        match value.as_inst() {
            Some(inst) if inst == load => return true,
            Some(inst) if seen.insert(inst) => pending.extend(inst.operands()),
            _ => {}
        }
    }
    false
}

/// Whether all lanes address the same element of a private array, which is one vector access.
fn is_shared_private_index<'m>(uniformity: &Uniformity<'m>, mut ptr: Value<'m>) -> bool {
    loop {
        match ptr.operation() {
            Some(InstKind::Alloca { .. }) => return true,
            Some(InstKind::Gep { base, indices, .. })
                if indices.iter().all(|&index| uniformity.shape(index) == Shape::Uniform) =>
            {
                ptr = base
            }
            _ => return false,
        }
    }
}

/// Whether only an unlikely edge leads to the block, as to the report of a failed check.
fn is_cold(block: Block<'_>) -> bool {
    matches!(block.predecessors()[..], [from] if is_unlikely(from, block))
}

fn is_unlikely<'m>(from: Block<'m>, block: Block<'m>) -> bool {
    let weights = from.terminator().and_then(|branch| branch.metadata("prof")).unwrap_or_default();
    let weights: Vec<_> =
        weights.iter().filter_map(|item| item.as_constant()?.const_u64()).collect();
    let own =
        from.successors().iter().position(|&to| to == block).and_then(|edge| weights.get(edge));
    own.is_some_and(|&own| own.saturating_mul(100) < weights.iter().sum())
}

/// Whether the value is a vector in memory that only one instruction of its block needs. It takes
/// no register then, wherever the load stands.
fn is_memory_operand<'m>(uniformity: &Uniformity<'m>, value: Value<'m>) -> bool {
    let Some(load) = value.as_inst() else { return false };
    let InstKind::Load { ptr, ty, .. } = load.kind() else { return false };
    uniformity.shape(ptr).stride().is_some_and(|stride| stride.step == ty.size() as i64)
        && !ty.is_vector()
        && matches!(load.inst_users()[..], [user] if user.block() == load.block())
}

/// The most vector registers that the deepest loops need at once, at 32 bits a lane.
pub(crate) fn pressure<'m>(uniformity: &Uniformity<'m>) -> u32 {
    let (cfg, loops) = (uniformity.cfg(), uniformity.loops());
    let depth = |block| loops.around(block).count();
    let deepest = (0..cfg.blocks().len()).map(depth).max().unwrap_or(0);
    let registers = |value: Value<'m>| match uniformity.shape(value) {
        Shape::Varying if !value.ty().is_bool() && !is_memory_operand(uniformity, value) => {
            leaves::of(value.ty()).iter().map(|(_, leaf)| leaf.scalar_bits().div_ceil(32)).sum()
        }
        _ => 0,
    };
    // Walking backwards and ignoring branches, a value is live from its last use to its definition.
    // What only passes through a loop can be spilled around it, so it is not counted.
    let (mut live, mut used, mut most) = (FxHashSet::default(), 0, 0);
    for (number, block) in cfg.blocks().iter().enumerate().rev() {
        if depth(number) < deepest {
            (live, used) = (FxHashSet::default(), 0);
            continue;
        }
        for inst in block.insts().into_iter().rev() {
            if live.remove(&*inst) {
                used -= registers(*inst);
            }
            let operands = if inst.is_phi() { Vec::new() } else { inst.operands() };
            used += operands
                .into_iter()
                .filter(|&operand| live.insert(operand))
                .map(registers)
                .sum::<u32>();
            most = most.max(
                used + if matches!(inst.op(), Some(Op::Math(_))) {
                    4 * registers(*inst)
                } else {
                    0
                },
            );
        }
    }
    most
}
