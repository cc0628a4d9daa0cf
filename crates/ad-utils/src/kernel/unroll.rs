//! Unrolls the short loops whose counters index a small private array.
//!
//! The array then becomes registers, which checkpoints can hold. In memory, what a long loop reads
//! from it would all go on a tape.

use ir_core::analysis::LoopId;
use ir_core::internal::{CloneMap, clone_blocks};
use ir_core::{Builder, Function, Inst, InstKind, Value};

use super::flow::Flow;
use super::trips::{Trips, start_and_next};

const MAX_ARRAY_BYTES: u64 = 256;

/// Unrolls loops that lie apart from each other, and says whether there were any. Each instruction
/// that it adds is taken from `budget`.
pub(super) fn unroll(kernel: Function<'_>, budget: &mut u64) -> bool {
    let flow = Flow::new(kernel);
    let is_small = |inst: &Inst<'_>| matches!(inst.kind(), InstKind::Alloca { ty, .. } if ty.size() <= MAX_ARRAY_BYTES);
    let arrays = flow.block(0).insts().into_iter().filter(is_small);
    let mut loops: Vec<_> =
        arrays.filter_map(|array| loops_that_index(array, &flow)).flatten().collect();
    loops.sort();
    let mut chosen: Vec<(LoopId, u64)> = Vec::new();
    for id in loops.into_iter().rev() {
        let Some(Trips::Constant(rounds)) = Trips::of(id, &flow) else { continue };
        let is_apart = chosen.iter().all(|it| !flow.loops[id].contains(flow.loops[it.0].header));
        let cost = rounds * flow.insts_in(Some(id)).len() as u64;
        if let Some(left) = budget.checked_sub(cost.max(1)).filter(|_| is_apart) {
            *budget = left;
            chosen.push((id, rounds));
        }
    }
    chosen.iter().for_each(|&(id, rounds)| _ = peel(&flow, id, rounds));
    !chosen.is_empty()
}

/// The loops whose phis the array's indices are made of, if they are made of nothing else.
fn loops_that_index<'m>(array: Inst<'m>, flow: &Flow<'m>) -> Option<Vec<LoopId>> {
    let (mut addresses, mut indices) = (vec![array], Vec::new());
    while let Some(address) = addresses.pop() {
        for user in address.inst_users().into_iter().filter(|user| user.ty().is_pointer()) {
            match user.kind() {
                InstKind::Gep { indices: own, .. } => indices.extend(own),
                InstKind::Cast { .. } => {}
                _ => return None,
            }
            addresses.push(user);
        }
    }
    let (mut loops, mut seen) = (Vec::new(), rustc_hash::FxHashSet::default());
    while let Some(index) = indices.pop() {
        if index.is_constant() || !seen.insert(index) {
            continue;
        }
        let inst = index.as_inst()?;
        match inst.kind() {
            InstKind::Phi { .. } => {
                let id = flow.loops.headed_by(flow.number_of(inst))?;
                flow.body_of_while(id)?;
                // The bounds of an inner loop may become constants when an outer one is unrolled.
                indices.extend(flow.header(id).terminator()?.operands());
                loops.push(id);
            }
            InstKind::Binary { .. }
            | InstKind::Cast { .. }
            | InstKind::ICmp { .. }
            | InstKind::Select { .. } => {}
            _ => return None,
        }
        indices.extend(inst.operands());
    }
    Some(loops)
}

/// Puts a copy of each round before the loop, of which only the last test is left.
fn peel<'m>(flow: &Flow<'m>, id: LoopId, rounds: u64) -> Option<()> {
    let (header, latch) = (flow.header(id), flow.block(flow.latch(id)));
    let (body, exit) = (flow.block(flow.body_of_while(id)?), flow.block(flow.loops[id].exits[0].1));
    let blocks: Vec<_> = flow.blocks_in(Some(id)).into_iter().map(|it| flow.block(it)).collect();
    let phis = header.phis();
    let edges = phis.iter().map(|&phi| start_and_next(phi, id, flow));
    let (mut values, nexts): (Vec<Value<'m>>, Vec<_>) = edges.collect::<Option<_>>()?;
    let go_on = |block: ir_core::Block<'m>, to| {
        block.terminator().inspect(|old| old.erase());
        Builder::at_end(block).jump(to);
    };
    let mut before = flow.block(flow.way_in(id));
    for _ in 0..rounds {
        let mut map = CloneMap::default();
        clone_blocks(&blocks, header.function(), &mut map);
        for (&phi, &value) in phis.iter().zip(&values) {
            map.values.insert(*phi, value)?.as_inst()?.replace_with(value);
        }
        go_on(before, map.block(header));
        go_on(map.block(header), map.block(body));
        (before, values) = (map.block(latch), nexts.iter().map(|&next| map.value(next)).collect());
    }
    go_on(before, header);
    go_on(header, exit);
    phis.iter().zip(values).for_each(|(phi, value)| phi.replace_with(value));
    Some(())
}
