//! Establishes which stencils read an array that their loop does not write.
//!
//! Where only the addresses can tell, as with two arguments or two buffers that swap roles, the
//! loop is copied, and a test of the ranges that it will touch chooses between the two.

use ir_core::analysis::{Cfg, Dominators, Loop, Loops, MemoryEffects, TripCount, may_share_object};
use ir_core::internal::{CloneMap, LinearAddress, clone_blocks};
use ir_core::{Builder, Function, Inst, InstKind, Value};

use crate::analysis::stencils::{UNWRITTEN, Window, windows};

/// A loop with more blocks, or one that needs more tests, is not worth copying.
const MOST_BLOCKS: usize = 32;
const MOST_TESTS: usize = 24;

/// Marks such loads, and says whether that took copies of loops. Loops must be in closed form.
pub(super) fn separate(function: Function<'_>) -> bool {
    let cfg = Cfg::new(function);
    let dominators = Dominators::new(&cfg);
    let loops = Loops::new(&cfg, &dominators);
    let mut plans = Vec::new();
    for id in loops.ids() {
        let cycle = &loops[id];
        if cycle.blocks.len() > MOST_BLOCKS
            || cycle.blocks.iter().any(|&b| loops.innermost(b) != Some(id))
        {
            continue;
        }
        let insts = || cycle.blocks.iter().flat_map(|&block| cfg.blocks()[block].insts());
        let mut windows = windows(&cfg, &dominators, &loops, id);
        if windows.is_empty() || insts().any(writes_unseen) {
            continue;
        }
        let stores: Vec<_> =
            insts().filter(|inst| matches!(inst.kind(), InstKind::Store { .. })).collect();
        // A store near the window is an update in place, which no test would pass.
        windows.retain(|window| {
            let read = LinearAddress::of(place(window.loads[0].0).0);
            threats(window, &stores).map(|store| LinearAddress::of(place(store).0)).all(|written| {
                written.distance_from(&read).is_none() && written.growth(&cfg, cycle).is_some()
            })
        });
        let mut tests = Vec::new();
        for window in &windows {
            let ends = [window.loads[0].0, window.loads[window.loads.len() - 1].0];
            tests.extend(threats(window, &stores).map(|store| (ends, store)));
        }
        let loads = windows.iter().flat_map(|window| &window.loads).map(|&(load, _)| load);
        if tests.is_empty() {
            loads.for_each(mark);
        } else if tests.len() <= MOST_TESTS {
            plans.extend(
                test(&cfg, cycle, &tests).map(|apart| (cycle, apart, loads.collect::<Vec<_>>())),
            );
        }
    }
    for (cycle, apart, loads) in &plans {
        let map = copy_loop(&cfg, cycle, *apart);
        loads.iter().filter_map(|load| map.value(**load).as_inst()).for_each(mark);
    }
    !plans.is_empty()
}

fn mark(load: Inst<'_>) {
    load.set_metadata(UNWRITTEN, &[]);
}

fn threats<'m>(window: &Window<'m>, stores: &[Inst<'m>]) -> impl Iterator<Item = Inst<'m>> {
    let read = place(window.loads[0].0).0;
    stores.iter().copied().filter(move |&store| may_share_object(read, place(store).0))
}

fn writes_unseen(inst: Inst<'_>) -> bool {
    match inst.kind() {
        InstKind::Call { args, .. } => {
            inst.callee().is_none_or(|callee| callee.is_defined())
                || args.iter().any(|arg| arg.ty().is_pointer())
                || MemoryEffects::beyond_arguments(inst).writes
        }
        InstKind::AtomicRmw { .. } | InstKind::CmpXchg { .. } | InstKind::Other { .. } => true,
        _ => false,
    }
}

/// The address and the size of a load or a store.
fn place(access: Inst<'_>) -> (Value<'_>, u64) {
    match access.kind() {
        InstKind::Store { ptr, value, .. } => (ptr, value.ty().store_size()),
        _ => (access.operands()[0], access.ty().store_size()),
    }
}

/// Emits, before the loop, whether each store stays clear of what two loads and those between
/// them read.
fn test<'m>(cfg: &Cfg<'m>, cycle: &Loop, tests: &[([Inst<'m>; 2], Inst<'m>)]) -> Option<Value<'m>> {
    let trips = TripCount::of(cfg, cycle)?;
    let preheader = cfg.blocks()[cfg.predecessors(cycle.header)[0]];
    let b = Builder::before(preheader.terminator()?);
    let last = trips.last_iteration(&b);
    let range = |access: Inst<'m>| {
        let (pointer, size) = place(access);
        let growth = LinearAddress::of(pointer).growth(cfg, cycle).unwrap_or(0);
        let first = b.convert_unsigned(at_start(&b, cfg, cycle, pointer), last.ty());
        let end = b.add(first, b.mul(last, growth));
        if growth < 0 { (end, b.add(first, size)) } else { (first, b.add(end, size)) }
    };
    let clear = |&([ahead, behind], store): &([Inst<'m>; 2], Inst<'m>)| {
        let ([a, c], written) = ([range(ahead), range(behind)], range(store));
        let below = b.and(b.ule(written.1, a.0), b.ule(written.1, c.0));
        b.or(below, b.and(b.uge(written.0, a.1), b.uge(written.0, c.1)))
    };
    tests.iter().map(clear).reduce(|all, next| b.and(all, next))
}

/// Emits the value that a linear address has in the first iteration.
fn at_start<'m>(b: &Builder<'m>, cfg: &Cfg<'m>, cycle: &Loop, value: Value<'m>) -> Value<'m> {
    let is_inside = |inst: &Inst<'m>| {
        inst.block().and_then(|at| cfg.number(at)).is_some_and(|at| cycle.contains(at))
    };
    let Some(inst) = value.as_inst().filter(is_inside) else { return value };
    if inst.is_phi() {
        return inst.incoming_from(b.block()).unwrap_or(value);
    }
    let mut kind = inst.kind();
    kind.operands_mut()
        .into_iter()
        .for_each(|operand| *operand = at_start(b, cfg, cycle, *operand));
    b.emit(&kind)
}

/// Makes a copy of the loop that runs in its place if `cond` holds.
fn copy_loop<'m>(cfg: &Cfg<'m>, cycle: &Loop, cond: Value<'m>) -> CloneMap<'m> {
    let blocks: Vec<_> = cycle.blocks.iter().map(|&block| cfg.blocks()[block]).collect();
    let (header, mut map) = (cfg.blocks()[cycle.header], CloneMap::default());
    clone_blocks(&blocks, header.function(), &mut map);
    let mut exits: Vec<_> = cycle.exits.iter().map(|&(_, to)| to).collect();
    exits.sort_unstable();
    exits.dedup();
    for phi in exits.into_iter().flat_map(|exit| cfg.blocks()[exit].phis()) {
        for (value, from) in phi.incoming().into_iter().filter(|(_, from)| blocks.contains(from)) {
            phi.add_incoming(map.value(value), map.block(from));
        }
    }
    if let Some(jump) = cfg.blocks()[cfg.predecessors(cycle.header)[0]].terminator() {
        Builder::before(jump).branch(cond, map.block(header), header);
        jump.erase();
    }
    map
}
