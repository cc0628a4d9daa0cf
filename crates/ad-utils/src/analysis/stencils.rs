//! Loads that read, in successive iterations of a loop, the same elements.
//!
//! The adjoint of `a[i - 1] + a[i + 1]` adds to each element of the shadow in two iterations, which
//! keeps the reverse loop scalar. The earlier term can wait in a register for the later, so that
//! each element is updated once, as long as nothing in the loop writes the array.

use ir_core::analysis::{Cfg, Dominators, LoopId, Loops};
use ir_core::internal::LinearAddress;
use ir_core::{Inst, InstKind};

/// Marks a load of memory that its loop does not write.
pub(crate) const UNWRITTEN: &str = "ad.unwritten";
/// The most iterations that a term waits, each of which takes a register.
const LONGEST_WAIT: i64 = 8;
/// How far back a load looks for its neighbours, which keeps a long loop body cheap.
const RECENT_GROUPS: usize = 64;

/// Loads of one array at a few constant distances from each other.
pub(crate) struct Window<'m> {
    /// Each load, and how many iterations earlier the first of them read its element.
    pub(crate) loads: Vec<(Inst<'m>, usize)>,
    /// The bytes by which the addresses move in each iteration.
    pub(crate) growth: i64,
}

/// Loads, each with its distance in iterations from the one at `address`.
struct Group<'m> {
    address: LinearAddress<'m>,
    growth: i64,
    loads: Vec<(Inst<'m>, i64)>,
}

/// The windows among the loads that run once in each complete iteration of a loop.
pub(crate) fn windows<'m>(
    cfg: &Cfg<'m>,
    dominators: &Dominators,
    loops: &Loops,
    id: LoopId,
) -> Vec<Window<'m>> {
    let cycle = &loops[id];
    let &[latch] = &cycle.latches[..] else { return Vec::new() };
    let always =
        |&&block: &&usize| loops.innermost(block) == Some(id) && dominators.dominates(block, latch);
    let mut groups: Vec<Group<'m>> = Vec::new();
    for inst in cycle.blocks.iter().filter(always).flat_map(|&block| cfg.blocks()[block].insts()) {
        let InstKind::Load { ty, ptr, access } = inst.kind() else { continue };
        if !ty.is_float() || ty.is_vector() || !access.is_plain() {
            continue;
        }
        let address = LinearAddress::of(ptr);
        let join = |group: &mut Group<'m>| {
            let bytes = address.distance_from(&group.address)?;
            let gap = (bytes.checked_rem(group.growth)? == 0).then(|| bytes / group.growth)?;
            let fits = gap.abs() <= LONGEST_WAIT / 2 && group.loads[0].0.ty() == ty;
            fits.then(|| group.loads.push((inst, gap)))
        };
        if groups.iter_mut().rev().take(RECENT_GROUPS).find_map(join).is_none() {
            let growth = address.growth(cfg, cycle).filter(|g| g.unsigned_abs() >= ty.store_size());
            groups.extend(growth.map(|growth| Group { address, growth, loads: vec![(inst, 0)] }));
        }
    }
    let window = |Group { growth, mut loads, .. }: Group<'m>| {
        loads.sort_by_key(|&(_, gap)| -gap);
        let ahead = loads[0].1;
        let loads: Vec<_> =
            loads.into_iter().map(|(load, gap)| (load, (ahead - gap) as usize)).collect();
        (loads[loads.len() - 1].1 > 0).then_some(Window { loads, growth })
    };
    groups.into_iter().filter_map(window).collect()
}
