//! AMD's intrinsics, as its ISA manuals describe the instructions that they stand for.
//!
//! An approximate instruction gives the correctly rounded result, which is within its limits.

use ir_core::{AddressSpace, Inst, Op, Result};

use super::{Exchange, LaneFn, Meeting, Model, Models, Operands};
use crate::code::Cell;
use crate::decode::Decoder;

type Outcome = fn(&Meeting<'_>) -> Cell;

pub(super) fn register(models: &mut Models) {
    let mut add = |name: &str, model| models.insert(&format!("llvm.amdgcn.{name}"), model);
    WAVE.iter().for_each(|&(name, result)| add(name, lockstep(result)));
    ARITHMETIC.iter().for_each(|&(name, function)| add(name, Model::Lanes(function)));
    add("cvt.pkrtz", Model::Expand(pack_toward_zero));
    add("is.shared", Model::Op(Op::InSpace(AddressSpace::Local)));
    add("is.private", Model::Op(Op::InSpace(AddressSpace::Private)));
    add("wqm", Model::Identity);
}

impl Models {
    /// Confines `llvm.amdgcn.ds.bpermute` to runs of 32 lanes. So it is in AMD's waves of 32, and
    /// in the waves of 64 of RDNA 1 to 3.
    #[doc(hidden)]
    pub fn confine_amdgcn_permutes(&mut self) {
        self.insert("llvm.amdgcn.ds.bpermute", lockstep(|wave| permute(wave, 32)));
    }
}

/// The active lanes are those that control flow brings to an instruction together.
fn lockstep(result: Outcome) -> Model {
    Model::Exchange(Exchange { members: None, result })
}

const WAVE: &[(&str, Outcome)] = &[
    ("ballot", |wave| wave.ballot(0)),
    ("mbcnt.lo", |wave| count_before(wave, 0)),
    ("mbcnt.hi", |wave| count_before(wave, 32)),
    ("readfirstlane", |wave| wave.of(wave.present[0], 0).unwrap_or_default()),
    ("readlane", read_lane),
    ("ds.bpermute", |wave| permute(wave, 64)),
    ("update.dpp", update_dpp),
];

const ARITHMETIC: &[(&str, LaneFn)] = &[
    ("cubeid", |x| x.round(cube(x).face)),
    ("cubesc", |x| x.round(cube(x).sc)),
    ("cubetc", |x| x.round(cube(x).tc)),
    ("cubema", |x| x.round(2.0 * cube(x).major)),
    ("ubfe", |x| x.unsigned(0) >> (x.unsigned(1) & 31) & ((1 << (x.unsigned(2) & 31)) - 1)),
    ("sbfe", signed_field),
    ("sffbh", first_bit_unlike_sign),
    ("fmed3", median),
    ("exp2", |x| approximately(x, f64::exp2)),
    ("log", |x| approximately(x, f64::log2)),
    ("rcp", |x| approximately(x, f64::recip)),
    ("rsq", |x| approximately(x, |value| value.sqrt().recip())),
];

/// Adds to the second operand the bits of the first that belong to earlier lanes. Its lowest bit is
/// that of the lane `first`.
fn count_before(wave: &Meeting<'_>, first: u64) -> Cell {
    let (mask, start) = (wave.own(0), wave.own(1));
    let earlier = ((1 << wave.lane) - 1) >> first;
    Cell::derived(start.bits + u64::from((mask.bits & earlier).count_ones()), 32, &[mask, start])
}

/// The lane's number is a scalar, so the first lane's counts. An inactive lane has some old value.
fn read_lane(wave: &Meeting<'_>) -> Cell {
    let lane = wave.of(wave.present[0], 1).filter(|lane| lane.undefined == 0);
    lane.and_then(|lane| wave.of(lane.bits & 63, 0)).unwrap_or(Cell::undefined(64, 0))
}

/// The first operand is the source lane's number times four. An inactive lane gives zero.
fn permute(wave: &Meeting<'_>, width: u64) -> Cell {
    let address = wave.own(0);
    if address.undefined >> 2 & (width - 1) != 0 {
        return Cell::undefined(32, address.origin);
    }
    let source = wave.lane / width * width + address.bits / 4 % width;
    wave.of(source, 1).unwrap_or(Cell::new(0))
}

/// The operands are the old value, the source, the pattern, a mask of the rows and one of the banks
/// that are written, and whether a lane without an active source gets zero and not the old value.
fn update_dpp(wave: &Meeting<'_>) -> Cell {
    let [control, rows, banks, zeroes] = [2, 3, 4, 5].map(|arg| wave.own(arg).bits);
    let (lane, row, in_row, by) = (wave.lane, wave.lane & !15, wave.lane & 15, control & 15);
    if rows >> (lane / 16) & banks >> (in_row / 4) & 1 == 0 {
        return wave.own(0);
    }
    let source = match control {
        0..=0xff => Some(lane & !3 | control >> (2 * (lane & 3)) & 3),
        0x101..=0x10f => (in_row + by < 16).then_some(lane + by),
        0x111..=0x11f => in_row.checked_sub(by).map(|at| row + at),
        0x121..=0x12f => Some(row + (in_row + 16 - by) % 16),
        0x130 => Some(lane + 1),
        0x134 => Some((lane + 1) % 64),
        0x138 => lane.checked_sub(1),
        0x13c => Some((lane + 63) % 64),
        0x140 => Some(lane ^ 15),
        0x141 => Some(lane ^ 7),
        0x142 => row.checked_sub(1),
        0x143 => (lane >= 32).then_some(31),
        0x150..=0x15f => Some(row + by),
        0x160..=0x16f => Some(lane ^ by),
        _ => return Cell::undefined(64, 0),
    };
    let fallback = if zeroes != 0 { Cell::new(0) } else { wave.own(0) };
    source.and_then(|source| wave.of(source, 1)).unwrap_or(fallback)
}

/// Where a direction meets a cube.
struct Cube {
    face: f64,
    sc: f64,
    tc: f64,
    major: f64,
}

/// Of axes that tie, z goes before y, and y before x.
fn cube(operands: &Operands) -> Cube {
    let [x, y, z] = [0, 1, 2].map(|index| operands.float(index));
    let (face, sc, tc, major) = if z.abs() >= x.abs() && z.abs() >= y.abs() {
        if z < 0.0 { (5.0, -x, -y, z) } else { (4.0, x, -y, z) }
    } else if y.abs() >= x.abs() {
        if y < 0.0 { (3.0, x, -z, y) } else { (2.0, x, z, y) }
    } else if x < 0.0 {
        (1.0, z, -y, x)
    } else {
        (0.0, -z, -y, x)
    };
    Cube { face, sc, tc, major }
}

fn signed_field(x: &Operands) -> u128 {
    let (shifted, width) = (x.signed(0) >> (x.unsigned(1) & 31), x.unsigned(2) as u32 & 31);
    if width == 0 { 0 } else { (shifted << (128 - width) >> (128 - width)) as u128 }
}

/// Counts from the top, and gives -1 if all bits are alike.
fn first_bit_unlike_sign(x: &Operands) -> u128 {
    let value = x.signed(0) as i32;
    match value ^ value >> 31 {
        0 => u128::MAX,
        unlike => unlike.leading_zeros().into(),
    }
}

/// With a NaN among them, it is the least of the others.
fn median(x: &Operands) -> u128 {
    let [a, b, c] = [0, 1, 2].map(|index| x.float(index));
    let has_nan = a.is_nan() || b.is_nan() || c.is_nan();
    x.round(if has_nan { a.min(b).min(c) } else { a.min(b).max(a.max(b).min(c)) })
}

/// On `float`, the transcendental unit takes subnormals for zero, and gives none.
fn approximately(x: &Operands, function: fn(f64) -> f64) -> u128 {
    let flush = |value: f64| {
        let is_subnormal = x.width(0) == 32 && value.abs() < f32::MIN_POSITIVE.into();
        if is_subnormal { 0_f64.copysign(value) } else { value }
    };
    x.round(flush(function(flush(x.float(0)))))
}

fn pack_toward_zero<'m>(decoder: &mut Decoder<'m>, call: Inst<'m>) -> Result<()> {
    let (first, half) = (decoder.reg(*call)?, call.ty().scalar());
    let convert: LaneFn = |x| {
        let (value, nearest) = (x.float(0), x.round(x.float(0)));
        let is_beyond = crate::arithmetic::float::value(nearest as u64, 16).abs() > value.abs();
        nearest - u128::from(is_beyond)
    };
    let mut floats = (first..).zip(decoder.args::<2>(call)?);
    floats.try_for_each(|(reg, float)| decoder.lane_by_lane(convert, reg, half, &[float]))
}
