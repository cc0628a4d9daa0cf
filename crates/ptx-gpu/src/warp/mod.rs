//! Lowers sub-group operations to warp shuffles and votes.
//!
//! Each takes the mask of the lanes that reach it together, from [`masks`]. A full warp reduces in a
//! butterfly and scans by doubling distances. Any other set of lanes scans by pointer jumping: each
//! lane starts out pointing at the member before it, and takes over that one's pointer each round.

mod masks;

use ir_core::internal::collectives::{combine, identity};
use ir_core::kernel::{Combine, Group, SubGroupQuery};
use ir_core::{Builder, Error, Inst, Module, Op, Result, Value};
use kernel_lib::internal::pipeline::gpu::{from_words, to_words};

use crate::Arch;
use crate::operations::ask;

/// The threads in a warp.
pub(crate) const LANES: u32 = 32;
const DISTANCES: [u32; 5] = [1, 2, 4, 8, 16];

/// Replaces the sub-group operations of a kernel whose calls have been inlined.
pub(crate) fn lower(module: &mut Module, arch: Arch) -> Result<()> {
    if calls(module).is_empty() {
        return Ok(());
    }
    masks::structure(module)?;
    let calls = calls(module);
    let places: Vec<_> = calls.iter().map(|&(call, _)| call).collect();
    // Splitting a block rebuilds the phis after it, so masks and values are held through copies.
    let masks = places.iter().zip(masks::at(module.kernel()?, &places)?);
    let masks: Vec<_> = masks.map(|(&call, mask)| Builder::before(call).freeze(mask)).collect();
    for ((call, op), mask) in calls.into_iter().zip(masks) {
        let (b, mut args) = (&Builder::before(call), call.args());
        args[0] = b.freeze(args[0]);
        let warp = Warp { b, mask, lane: ask(b, SubGroupQuery::Lane) };
        call.replace_with(match op {
            Op::Barrier(_) => {
                b.intrinsic("llvm.nvvm.bar.warp.sync", &[], module.void(), &[mask]);
                call.erase();
                continue;
            }
            Op::Ballot => b.insert(call.ty().zero(), 0, ballot(b, mask, args[0])),
            Op::Reduce(_, how) => match redux(how, args[0], arch) {
                Some(name) => b.intrinsic(&name, &[], call.ty(), &[args[0], mask]),
                None => warp.reduce(how, args[0], LANES),
            },
            Op::ClusteredReduce(how) => {
                let Some(size) = args[1].const_u64().filter(|size| size.is_power_of_two()) else {
                    let construct = "a cluster whose size is not a constant power of two";
                    return Err(Error::unsupported(construct, call.source_loc()));
                };
                warp.reduce(how, args[0], size.min(LANES.into()) as u32)
            }
            Op::ScanInclusive(_, how) => warp.scan(how, args[0]),
            Op::ScanExclusive(_, how) => {
                let (through, before) = (warp.scan(how, args[0]), warp.previous(mask));
                b.select(
                    b.lt(before, 0),
                    identity(how, call.ty()),
                    warp.fetch_or_own(through, before),
                )
            }
            _ => warp.shuffle(args[0], args[1]),
        });
    }
    Ok(())
}

fn calls(module: &Module) -> Vec<(Inst<'_>, Op)> {
    let mut calls = module.ops();
    calls.retain(|(_, op)| match *op {
        Op::Barrier(group)
        | Op::Broadcast(group)
        | Op::Reduce(group, _)
        | Op::ScanInclusive(group, _)
        | Op::ScanExclusive(group, _) => group == Group::Sub,
        other => matches!(other, Op::Ballot | Op::Shuffle | Op::ClusteredReduce(_)),
    });
    calls
}

/// The intrinsic that does a whole reduction, if there is one.
fn redux(how: Combine, value: Value<'_>, arch: Arch) -> Option<String> {
    let name = match how {
        _ if arch.number() < 80 || value.ty() != value.module().i32() => return None,
        Combine::Mul => return None,
        Combine::Add => "add",
        Combine::Min => "min",
        Combine::Max => "max",
        Combine::UMin => "umin",
        Combine::UMax => "umax",
        Combine::And => "and",
        Combine::Or => "or",
        Combine::Xor => "xor",
    };
    Some(format!("llvm.nvvm.redux.sync.{name}"))
}

/// The lanes of `mask` whose `vote` is true. It waits for all of them.
fn ballot<'m>(b: &Builder<'m>, mask: Value<'m>, vote: Value<'m>) -> Value<'m> {
    b.intrinsic("llvm.nvvm.vote.ballot.sync", &[], mask.ty(), &[mask, b.freeze(vote)])
}

struct Warp<'b, 'm> {
    b: &'b Builder<'m>,
    mask: Value<'m>,
    lane: Value<'m>,
}

impl<'m> Warp<'_, 'm> {
    fn reduce(&self, how: Combine, value: Value<'m>, cluster: u32) -> Value<'m> {
        let b = self.b;
        let butterfly = || {
            let distances = DISTANCES.into_iter().filter(|&distance| distance < cluster);
            vec![distances.fold(value, |sum, distance| {
                combine(b, how, sum, self.shuffle(sum, b.xor(self.lane, distance)))
            })]
        };
        let sparse = || {
            let run = self.mask.ty().const_int(u32::MAX >> (LANES - cluster));
            let members = b.and(self.mask, b.shl(run, b.and(self.lane, LANES - cluster)));
            vec![self.shuffle(self.scan_among(members, how, value), self.highest(members))]
        };
        b.if_else(b.eq(self.mask, -1), butterfly, sparse)[0]
    }

    fn scan(&self, how: Combine, value: Value<'m>) -> Value<'m> {
        let b = self.b;
        let step = |sum, distance: u32| self.absorb(how, sum, b.sub(self.lane, distance));
        let doubling = || vec![DISTANCES.into_iter().fold(value, step)];
        b.if_else(b.eq(self.mask, -1), doubling, || vec![self.scan_among(self.mask, how, value)])[0]
    }

    fn scan_among(&self, members: Value<'m>, how: Combine, value: Value<'m>) -> Value<'m> {
        let round = |(sum, from), _| (self.absorb(how, sum, from), self.fetch_or_own(from, from));
        DISTANCES.into_iter().fold((value, self.previous(members)), round).0
    }

    /// Combines the `sum` of the earlier lane `from` with this one's, unless `from` is negative.
    fn absorb(&self, how: Combine, sum: Value<'m>, from: Value<'m>) -> Value<'m> {
        let b = self.b;
        b.select(b.lt(from, 0), sum, combine(b, how, self.fetch_or_own(sum, from), sum))
    }

    fn fetch_or_own(&self, value: Value<'m>, from: Value<'m>) -> Value<'m> {
        self.shuffle(value, self.b.select(self.b.lt(from, 0), self.lane, from))
    }

    /// The last of `members` before this lane, or -1.
    fn previous(&self, members: Value<'m>) -> Value<'m> {
        let b = self.b;
        self.highest(b.and(members, b.sub(b.shl(1, self.lane), 1)))
    }

    /// The last of `lanes`, or -1.
    fn highest(&self, lanes: Value<'m>) -> Value<'m> {
        let b = self.b;
        b.sub(LANES - 1, b.elementwise("llvm.ctlz", &[lanes, b.module().const_bool(false)]))
    }

    /// Moves a value of any type, 32 bits at a time.
    fn shuffle(&self, value: Value<'m>, from: Value<'m>) -> Value<'m> {
        let (b, word) = (self.b, self.mask.ty());
        let exchange = |part| {
            let args = [self.mask, part, from, word.const_int(LANES - 1)];
            b.intrinsic("llvm.nvvm.shfl.sync.idx.i32", &[], word, &args)
        };
        let words: Vec<_> = to_words(b, b.freeze(value)).into_iter().map(exchange).collect();
        from_words(b, value.ty(), &words)
    }
}
