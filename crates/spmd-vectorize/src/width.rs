//! Chooses how many work-items run at once, and which ones.

use ir_core::analysis::{Shape, Uniformity};
use ir_core::{Block, Function, Inst, InstKind, Op, Value};
use rustc_hash::FxHashSet;

use crate::waiting::spin_wait;
use crate::{Options, Remark, RemarkKind, ids, leaves};

/// How a work-group is cut into chunks.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Width {
    pub(crate) lanes: u32,
    /// A chunk is a run of linear ids, which may go on in the next row. If not, each row starts one.
    pub(crate) spans_rows: bool,
    /// No chunk has a lane without a work-item.
    pub(crate) always_full: bool,
    pub(crate) local_size: Option<[u32; 3]>,
}

/// Rows shorter than this waste more in empty lanes than gathers cost.
const SHORTEST_ROW: u32 = 8;

pub(crate) fn choose(
    kernel: Function<'_>,
    options: &Options,
    has_sub_groups: bool,
    remarks: &mut Vec<Remark>,
) -> Width {
    let assume = &options.assume;
    let local_size = assume.local_size;
    let items =
        local_size.map(|size| size.iter().fold(1, |items: u32, &n| items.saturating_mul(n)));
    let one_row = local_size.is_some_and(|[_, y, z]| y == 1 && z == 1);
    let short_rows = !one_row && local_size.is_some_and(|[x, ..]| x < SHORTEST_ROW);
    let lanes = match options.lanes {
        _ if has_sub_groups => options.sub_group_size,
        Some(lanes) => lanes,
        None if options.vector_bits == 0 => 1,
        None => {
            let room = if short_rows { items } else { local_size.map(|[x, ..]| x) };
            let mut lanes = best_lanes(kernel, options, remarks)
                .min(room.map_or(64, |room| room.min(64).next_power_of_two()));
            // One register's worth without a mask beats two with one.
            if !short_rows
                && !assume.fills_rows(lanes)
                && lanes > 1
                && lanes * 16 >= options.vector_bits
                && assume.fills_rows(lanes / 2)
            {
                lanes /= 2;
            }
            lanes
        }
    };
    let spans_rows = (has_sub_groups || short_rows) && !one_row && !assume.fills_rows(lanes);
    let always_full = if spans_rows {
        items.is_some_and(|items| items.is_multiple_of(lanes))
    } else {
        assume.fills_rows(lanes)
    };
    Width { lanes, spans_rows, always_full, local_size }
}

fn best_lanes(kernel: Function<'_>, options: &Options, remarks: &mut Vec<Remark>) -> u32 {
    let uniformity = Uniformity::new(kernel, Uniformity::along_x);
    if let Some(wait) = spin_wait(&uniformity) {
        remarks.push(Remark::at(
            wait,
            RemarkKind::Scalar,
            "this loop may wait for another work-item, which lanes in lock step cannot",
        ));
        return 1;
    }
    let native = (options.vector_bits / 32).clamp(1, 32);
    let cost = Cost::of(&uniformity, native);
    if let Some(worst) = cost.worst.filter(|_| cost.vector > cost.scalar) {
        remarks.push(Remark::at(
            worst,
            RemarkKind::Scalar,
            "most of the work is accesses to an address for each work-item",
        ));
        return 1;
    }
    // Two registers for each value give the processor two independent chains of work.
    let registers = if options.mask_registers { 32 } else { 16 };
    if pressure(&uniformity) <= registers { 2 * native } else { native }
}

/// How often a loop is guessed to run.
pub(crate) const ITERATIONS: f64 = 16.0;

/// Roughly how many machine instructions an instruction becomes.
pub(crate) fn operations(inst: Inst<'_>) -> f64 {
    match inst.kind() {
        InstKind::Gep { .. } | InstKind::Phi { .. } => 0.0,
        InstKind::Call { .. } if matches!(inst.op(), Some(Op::Math(_))) => 25.0,
        _ => 1.0,
    }
}

/// Rough cycles for one work-item, with and without vectors.
struct Cost<'m> {
    scalar: f64,
    vector: f64,
    /// The costliest access that no vector instruction speeds up.
    worst: Option<Inst<'m>>,
}

impl<'m> Cost<'m> {
    fn of(uniformity: &Uniformity<'m>, lanes: u32) -> Self {
        const OPERATION: f64 = 0.35;
        const SCATTERED_ACCESS: f64 = 1.5;
        /// How much longer a loop runs when it waits for its slowest lane.
        const WAITING: f64 = 2.5;

        let (loops, schedule) = (uniformity.loops(), uniformity.schedule());
        let (mut cost, mut heaviest) = (Self { scalar: 0.0, vector: 0.0, worst: None }, 0.0);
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
                if let InstKind::Load { ptr, .. } | InstKind::Store { ptr, .. } = inst.kind()
                    && uniformity.shape(ptr).stride().is_none_or(|stride| stride.step.abs() > 64)
                    && !is_shared_place_in_private(ptr, uniformity)
                {
                    cost.vector += vector_runs * SCATTERED_ACCESS;
                    if vector_runs > heaviest {
                        (heaviest, cost.worst) = (vector_runs, Some(inst));
                    }
                }
            }
        }
        cost
    }
}

/// Whether all lanes name the same element of a private array, whose lanes will lie side by side.
fn is_shared_place_in_private<'m>(mut ptr: Value<'m>, uniformity: &Uniformity<'m>) -> bool {
    while let Some(InstKind::Gep { base, indices, .. }) = ptr.operation()
        && indices.into_iter().all(|index| uniformity.shape(index) == Shape::Uniform)
    {
        ptr = base;
    }
    matches!(ptr.operation(), Some(InstKind::Alloca { .. }))
}

/// Whether only an unlikely edge leads to the block, as to the report of a failed check.
fn is_cold(block: Block<'_>) -> bool {
    let [from] = block.predecessors()[..] else { return false };
    let weights = from.terminator().and_then(|branch| branch.metadata("prof")).unwrap_or_default();
    let weights: Vec<_> =
        weights.iter().filter_map(|item| item.as_constant()?.const_u64()).collect();
    let own =
        from.successors().iter().position(|&to| to == block).and_then(|edge| weights.get(edge));
    own.is_some_and(|&own| own.saturating_mul(100) < weights.iter().sum())
}

/// The most vector registers that the deepest loops need at once, at 32 bits a lane.
fn pressure<'m>(uniformity: &Uniformity<'m>) -> u32 {
    let (cfg, loops) = (uniformity.cfg(), uniformity.loops());
    let depth = |block| loops.around(block).count();
    let deepest = (0..cfg.blocks().len()).map(depth).max().unwrap_or(0);
    let registers = |value: Value<'m>| match uniformity.shape(value) {
        Shape::Varying if !value.ty().is_bool() => {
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

/// Whether the kernel can tell what a sub-group is. Ask before its barriers are dropped.
pub(crate) fn uses_sub_groups(module: &ir_core::Module) -> bool {
    module.ops().into_iter().any(|(_, op)| ids::involves_sub_groups(op))
}
