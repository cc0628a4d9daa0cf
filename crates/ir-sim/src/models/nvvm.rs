//! NVVM's intrinsics, as the PTX manual describes the instructions that they stand for.
//!
//! An approximate instruction gives the correctly rounded result, which is within its limits.

use ir_core::{AddressSpace, Op};

use super::{Exchange, LaneFn, Meeting, Model, Models};
use crate::code::Cell;

type Outcome = fn(&Meeting<'_>) -> Cell;

pub(super) fn register(models: &mut Models) {
    let mut add = |name: &str, model| models.insert(&format!("llvm.nvvm.{name}"), model);
    // Each of these waits for the lanes that its first argument names.
    let synchronized = |result| Model::Exchange(Exchange { members: Some(0), result });
    for &(mode, result) in SHUFFLES {
        add(&format!("shfl.sync.{mode}.i32"), synchronized(result));
        add(&format!("shfl.sync.{mode}.f32"), synchronized(result));
    }
    VOTES
        .iter()
        .for_each(|&(mode, result)| add(&format!("vote.{mode}.sync"), synchronized(result)));
    for &(name, result) in REDUCTIONS {
        // Here the mask comes second.
        add(&format!("redux.sync.{name}"), Model::Exchange(Exchange { members: Some(1), result }));
    }
    add("bar.warp.sync", synchronized(|_| Cell::new(0)));
    APPROXIMATE.iter().for_each(|&(name, function)| add(name, Model::Lanes(function)));
    let spaces = [
        ("global", AddressSpace::Global),
        ("shared", AddressSpace::Local),
        ("local", AddressSpace::Private),
    ];
    for (name, space) in spaces {
        add(&format!("isspacep.{name}"), Model::Op(Op::InSpace(space)));
    }
}

const SHUFFLES: &[(&str, Outcome)] = &[
    ("up", |it| shuffle(it, |at| Some(at.lane - at.operand).filter(|&from| from >= at.limit))),
    ("down", |it| shuffle(it, |at| at.up_to_limit(at.lane + at.operand))),
    ("bfly", |it| shuffle(it, |at| at.up_to_limit(at.lane ^ at.operand))),
    ("idx", |it| shuffle(it, |at| at.up_to_limit(at.lane & at.segment | at.operand & !at.segment))),
];

const VOTES: &[(&str, Outcome)] = &[
    ("ballot", |it| it.ballot(1)),
    ("any", |it| vote(it, |votes, _| votes != 0)),
    ("all", |it| vote(it, |votes, members| votes == members)),
    ("uni", |it| vote(it, |votes, members| votes == 0 || votes == members)),
];

const REDUCTIONS: &[(&str, Outcome)] = &[
    ("add", |it| reduce(it, u32::wrapping_add)),
    ("min", |it| reduce(it, |a, b| (a as i32).min(b as i32) as u32)),
    ("max", |it| reduce(it, |a, b| (a as i32).max(b as i32) as u32)),
    ("umin", |it| reduce(it, u32::min)),
    ("umax", |it| reduce(it, u32::max)),
    ("and", |it| reduce(it, |a, b| a & b)),
    ("or", |it| reduce(it, |a, b| a | b)),
    ("xor", |it| reduce(it, |a, b| a ^ b)),
];

const APPROXIMATE: &[(&str, LaneFn)] = &[
    ("ex2.approx", |x| x.round(x.float(0).exp2())),
    ("ex2.approx.ftz", |x| if x.float(0) < -126.0 { 0 } else { x.round(x.float(0).exp2()) }),
    ("lg2.approx.f", |x| x.round(x.float(0).log2())),
    ("sin.approx.f", |x| x.round(x.float(0).sin())),
    ("cos.approx.f", |x| x.round(x.float(0).cos())),
    ("sqrt.approx.f", |x| x.round(x.float(0).sqrt())),
    ("rsqrt.approx.f", |x| x.round(x.float(0).sqrt().recip())),
];

/// The fields of a shuffle's operands.
#[derive(Clone, Copy)]
struct Route {
    lane: i64,
    operand: i64,
    /// The bits of a lane's number that pick its segment of the warp.
    segment: i64,
    /// The furthest lane that may be read.
    limit: i64,
}

impl Route {
    fn up_to_limit(self, from: i64) -> Option<i64> {
        (from <= self.limit).then_some(from)
    }
}

/// A lane whose source is out of range keeps its own value. One whose source is not among the
/// members gets an undefined one.
fn shuffle(meeting: &Meeting<'_>, source: fn(Route) -> Option<i64>) -> Cell {
    let (operand, packed) = (meeting.own(2), meeting.own(3));
    if operand.undefined & 31 != 0 || packed.undefined != 0 {
        return Cell::derived(0, 32, &[operand, packed]);
    }
    let (lane, segment) = (meeting.lane as i64, packed.bits as i64 >> 8 & 31);
    let limit = lane & segment | packed.bits as i64 & 31 & !segment;
    let from = source(Route { lane, operand: operand.bits as i64 & 31, segment, limit });
    meeting.of(from.unwrap_or(lane) as u64, 1).unwrap_or(Cell::undefined(32, 0))
}

fn reduce(meeting: &Meeting<'_>, combine: fn(u32, u32) -> u32) -> Cell {
    let values = meeting.args.first().map_or(&[][..], Vec::as_slice);
    let bits = values.iter().map(|value| value.bits as u32).reduce(combine).unwrap_or(0);
    Cell::derived(bits.into(), 32, values)
}

fn vote(meeting: &Meeting<'_>, decide: fn(u64, u64) -> bool) -> Cell {
    let votes = meeting.ballot(1);
    let members = meeting.present.iter().fold(0, |all, lane| all | 1 << lane);
    Cell::derived(decide(votes.bits, members).into(), 1, &[votes])
}
