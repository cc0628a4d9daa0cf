//! LLVM's target-independent intrinsics.

use ir_core::Op;
use ir_core::kernel::MathFn;

use super::{LaneFn, Model, Models, Operands};
use crate::arithmetic::float;
use crate::code::Instr;
use crate::math;

pub(super) fn register(models: &mut Models) {
    let mut add = |name: &str, model| models.insert(&format!("llvm.{name}"), model);
    HINTS.iter().for_each(|name| add(name, Model::Nothing));
    IDENTITIES.iter().for_each(|name| add(name, Model::Identity));
    INTEGER.iter().chain(FLOAT).for_each(|&(name, function)| add(name, Model::Lanes(function)));
    PAIRS.iter().for_each(|&(name, functions)| add(name, Model::Pair(functions)));
    for &(name, function) in REDUCTIONS {
        add(&format!("vector.reduce.{name}"), Model::Fold(function));
    }
    for &function in MathFn::ALL {
        // Only those that LLVM has can ever be called.
        add(function.name(), Model::Op(Op::Math(function)));
    }
    add("powi", Model::Op(Op::Math(MathFn::Pown)));
    for &(names, model) in EXPANDED {
        names.iter().for_each(|name| add(name, model));
    }
}

const HINTS: &[&str] = &[
    "assume",
    "dbg.declare",
    "dbg.label",
    "dbg.value",
    "donothing",
    "experimental.noalias.scope.decl",
    "fake.use",
    "invariant.end",
    "invariant.start",
    "is.constant",
    "prefetch",
    "sideeffect",
    "stackrestore",
    "stacksave",
    "var.annotation",
];

const IDENTITIES: &[&str] = &[
    "annotation",
    "arithmetic.fence",
    "canonicalize",
    "expect",
    "expect.with.probability",
    "launder.invariant.group",
    "ptr.annotation",
    "strip.invariant.group",
];

const SMIN: LaneFn = |x| x.signed(0).min(x.signed(1)) as u128;
const SMAX: LaneFn = |x| x.signed(0).max(x.signed(1)) as u128;
const UMIN: LaneFn = |x| x.unsigned(0).min(x.unsigned(1));
const UMAX: LaneFn = |x| x.unsigned(0).max(x.unsigned(1));
const ADD: LaneFn = |x| x.unsigned(0).wrapping_add(x.unsigned(1));
const SUB: LaneFn = |x| x.unsigned(0).wrapping_sub(x.unsigned(1));
const MUL: LaneFn = |x| x.unsigned(0).wrapping_mul(x.unsigned(1));
const MINNUM: LaneFn = |x| x.round(float::min(x.float(0), x.float(1)));
const MAXNUM: LaneFn = |x| x.round(float::max(x.float(0), x.float(1)));
const MINIMUM: LaneFn = |x| unless_nan(x, MINNUM);
const MAXIMUM: LaneFn = |x| unless_nan(x, MAXNUM);
const RINT: LaneFn = |x| x.round(x.float(0).round_ties_even());
const LRINT: LaneFn = |x| x.saturate(x.float(0).round_ties_even() as i128);
const LROUND: LaneFn = |x| x.saturate(x.float(0).round() as i128);

const INTEGER: &[(&str, LaneFn)] = &[
    ("abs", |x| x.signed(0).unsigned_abs()),
    ("smin", SMIN),
    ("smax", SMAX),
    ("umin", UMIN),
    ("umax", UMAX),
    ("scmp", |x| x.signed(0).cmp(&x.signed(1)) as i128 as u128),
    ("ucmp", |x| x.unsigned(0).cmp(&x.unsigned(1)) as i128 as u128),
    ("ctpop", |x| x.unsigned(0).count_ones().into()),
    ("ctlz", |x| (x.unsigned(0).leading_zeros() - (128 - x.width(0))).into()),
    ("cttz", |x| x.unsigned(0).trailing_zeros().min(x.width(0)).into()),
    ("bswap", |x| x.unsigned(0).swap_bytes() >> (128 - x.width(0))),
    ("bitreverse", |x| x.unsigned(0).reverse_bits() >> (128 - x.width(0))),
    ("fshl", |x| funnel(x, shift_amount(x, 2))),
    ("fshr", |x| funnel(x, x.width(0) - shift_amount(x, 2))),
    ("sadd.sat", |x| x.saturate(x.signed(0).saturating_add(x.signed(1)))),
    ("ssub.sat", |x| x.saturate(x.signed(0).saturating_sub(x.signed(1)))),
    ("uadd.sat", |x| x.unsigned(0).saturating_add(x.unsigned(1)).min(x.unsigned_max())),
    ("usub.sat", |x| x.unsigned(0).saturating_sub(x.unsigned(1))),
    ("sshl.sat", |x| x.saturate(x.signed(0).saturating_mul(1 << shift_amount(x, 1).min(126)))),
    ("ushl.sat", |x| x.unsigned(0).saturating_mul(1 << shift_amount(x, 1)).min(x.unsigned_max())),
    ("ptrmask", |x| x.unsigned(0) & x.unsigned(1)),
    ("objectsize", |x| if x.unsigned(1) == 0 { u128::MAX } else { 0 }),
];

const FLOAT: &[(&str, LaneFn)] = &[
    ("fabs", |x| x.unsigned(0) & !sign_bit(x)),
    ("copysign", |x| x.unsigned(0) & !sign_bit(x) | x.unsigned(1) & sign_bit(x)),
    ("sqrt", |x| x.round(x.float(0).sqrt())),
    ("fma", fused),
    ("fmuladd", fused),
    ("minnum", MINNUM),
    ("maxnum", MAXNUM),
    ("minimumnum", MINNUM),
    ("maximumnum", MAXNUM),
    ("minimum", MINIMUM),
    ("maximum", MAXIMUM),
    ("floor", |x| x.round(x.float(0).floor())),
    ("ceil", |x| x.round(x.float(0).ceil())),
    ("trunc", |x| x.round(x.float(0).trunc())),
    ("round", |x| x.round(x.float(0).round())),
    ("rint", RINT),
    ("nearbyint", RINT),
    ("roundeven", RINT),
    ("lrint", LRINT),
    ("llrint", LRINT),
    ("lround", LROUND),
    ("llround", LROUND),
    ("fptosi.sat", float::to_signed),
    ("fptoui.sat", float::to_unsigned),
    ("is.fpclass", |x| x.unsigned(1) >> float_class(x) & 1),
];

const PAIRS: &[(&str, [LaneFn; 2])] = &[
    ("sadd.with.overflow", [ADD, |x| overflows_signed(x, i128::checked_add)]),
    ("ssub.with.overflow", [SUB, |x| overflows_signed(x, i128::checked_sub)]),
    ("smul.with.overflow", [MUL, |x| overflows_signed(x, i128::checked_mul)]),
    ("uadd.with.overflow", [ADD, |x| overflows_unsigned(x, u128::checked_add)]),
    ("usub.with.overflow", [SUB, |x| overflows_unsigned(x, u128::checked_sub)]),
    ("umul.with.overflow", [MUL, |x| overflows_unsigned(x, u128::checked_mul)]),
    ("sincos", [|x| unary(x, MathFn::Sin), |x| unary(x, MathFn::Cos)]),
    ("sincospi", [|x| unary(x, MathFn::Sinpi), |x| unary(x, MathFn::Cospi)]),
    ("frexp", [|x| unary(x, MathFn::FrexpFraction), |x| math::split(x.float(0)).1 as u128]),
    ("modf", [fraction, |x| x.round(x.float(0).trunc())]),
];

const REDUCTIONS: &[(&str, LaneFn)] = &[
    ("add", ADD),
    ("mul", MUL),
    ("and", |x| x.unsigned(0) & x.unsigned(1)),
    ("or", |x| x.unsigned(0) | x.unsigned(1)),
    ("xor", |x| x.unsigned(0) ^ x.unsigned(1)),
    ("smin", SMIN),
    ("smax", SMAX),
    ("umin", UMIN),
    ("umax", UMAX),
    ("fadd", |x| x.round(x.float(0) + x.float(1))),
    ("fmul", |x| x.round(x.float(0) * x.float(1))),
    ("fmin", MINNUM),
    ("fmax", MAXNUM),
    ("fminimum", MINIMUM),
    ("fmaximum", MAXIMUM),
];

const EXPANDED: &[(&[&str], Model)] = &[
    (&["memcpy", "memcpy.inline", "memmove"], Model::Expand(|d, call| d.copy_memory(call))),
    (&["memset", "memset.inline"], Model::Expand(|d, call| d.fill_memory(call))),
    (&["masked.load", "masked.gather"], Model::Expand(|d, call| d.masked_load(call))),
    (&["masked.store", "masked.scatter"], Model::Expand(|d, call| d.masked_store(call))),
    (&["experimental.cttz.elts"], Model::Expand(|d, call| d.count_first_zeros(call))),
    (&["lifetime.start", "lifetime.end"], Model::Expand(|d, call| d.forget(d.args::<1>(call)?[0]))),
    (
        &["trap", "debugtrap", "ubsantrap"],
        Model::Expand(|d, _| {
            d.emit(Instr::Trap("a trap"));
            Ok(())
        }),
    ),
    (
        &["vector.reverse"],
        Model::Expand(|d, call| d.rearrange(call, |lane| (0, call.ty().lanes() - 1 - lane))),
    ),
    (
        &["vector.extract"],
        Model::Expand(|d, call| {
            let first = d.args::<2>(call)?[1].const_u64().unwrap_or(0) as u32;
            d.rearrange(call, |lane| (0, first + lane))
        }),
    ),
    (
        &["vector.insert"],
        Model::Expand(|d, call| {
            let [_, part, first] = d.args(call)?;
            let first = first.const_u64().unwrap_or(0) as u32;
            let replaced = first..first + part.ty().lanes();
            d.rearrange(call, |at| if replaced.contains(&at) { (1, at - first) } else { (0, at) })
        }),
    ),
];

fn shift_amount(x: &Operands, index: usize) -> u32 {
    (x.unsigned(index) % u128::from(x.width(0))) as u32
}

/// The upper half of the first two operands, joined and shifted left.
fn funnel(x: &Operands, left: u32) -> u128 {
    x.unsigned(0).unbounded_shl(left) | x.unsigned(1).unbounded_shr(x.width(0) - left)
}

fn overflows_signed(x: &Operands, exact: fn(i128, i128) -> Option<i128>) -> u128 {
    let fits = |value: i128| matches!(value >> (x.width(0) - 1), 0 | -1);
    (!exact(x.signed(0), x.signed(1)).is_some_and(fits)).into()
}

fn overflows_unsigned(x: &Operands, exact: fn(u128, u128) -> Option<u128>) -> u128 {
    let fits = |value: u128| value.unbounded_shr(x.width(0)) == 0;
    (!exact(x.unsigned(0), x.unsigned(1)).is_some_and(fits)).into()
}

fn sign_bit(x: &Operands) -> u128 {
    1 << (x.width(0) - 1)
}

fn unless_nan(x: &Operands, choose: LaneFn) -> u128 {
    if x.float(0).is_nan() || x.float(1).is_nan() { x.round(f64::NAN) } else { choose(x) }
}

fn fused(x: &Operands) -> u128 {
    let [a, b, c] = [0, 1, 2].map(|index| x.float(index));
    // Going through a double would round a float twice. For a half, that never changes it.
    x.round(if x.width(0) == 32 {
        (a as f32).mul_add(b as f32, c as f32).into()
    } else {
        a.mul_add(b, c)
    })
}

fn fraction(x: &Operands) -> u128 {
    let value = x.float(0);
    x.round(if value.is_infinite() { 0.0 } else { value.fract() }.copysign(value))
}

fn unary(x: &Operands, function: MathFn) -> u128 {
    math::evaluate(function, x.width(0) as u8, x.unsigned(0) as u64, 0).into()
}

/// The number of the bit that stands for the first operand's class in `llvm.is.fpclass`.
fn float_class(x: &Operands) -> u32 {
    let fraction_bits = float::fraction_bits(x.width(0) as u8);
    let (value, magnitude) = (x.float(0), x.unsigned(0) & !sign_bit(x));
    let rank = match magnitude {
        _ if value.is_nan() => return (magnitude >> (fraction_bits - 1) & 1) as u32,
        _ if value.is_infinite() => 3,
        0 => 0,
        _ if magnitude >> fraction_bits == 0 => 1,
        _ => 2,
    };
    if value.is_sign_negative() { 5 - rank } else { 6 + rank }
}
