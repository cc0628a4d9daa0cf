//! Writes out LLVM's arithmetic intrinsics, for scalars and vectors of any width.

use crate::{Builder, FloatPredicate, Function, Inst, Type, Value};

/// Replaces the arithmetic intrinsics that SPIR-V lacks by plain instructions, and drops hints.
///
/// These stay: `fabs`, `sqrt`, `floor`, `ceil`, `trunc`, `roundeven`, `fma`, `fmuladd`, `minnum` and
/// `maxnum` of `float` and `double`, and `ctpop`, `ctlz` and `bitreverse` of 32-bit integers.
pub fn expand_intrinsics(function: Function<'_>) {
    for inst in function.insts() {
        let Some(name) = inst.intrinsic().and_then(|name| name.strip_prefix("llvm.")) else {
            continue;
        };
        if is_hint(name) {
            inst.erase();
        } else if let Some(value) = lower(&Builder::before(inst), name, &inst.args(), inst) {
            inst.replace_with(value);
        }
    }
}

fn is_hint(name: &str) -> bool {
    let hints = ["lifetime.", "invariant.", "dbg.", "experimental.noalias", "assume", "donothing"];
    hints
        .iter()
        .chain(&["sideeffect", "prefetch", "trap", "ubsantrap"])
        .any(|hint| name.starts_with(hint))
}

fn lower<'m>(b: &Builder<'m>, name: &str, args: &[Value<'m>], inst: Inst<'m>) -> Option<Value<'m>> {
    let (x, result) = (*args.first()?, inst.ty());
    if let Some(how) = name.strip_prefix("vector.reduce.") {
        let mut lanes = args.iter().flat_map(|&arg| b.decompose(arg));
        let first = lanes.next()?;
        return lanes.try_fold(first, |sum, lane| combine(b, how, sum, lane));
    }
    Some(match (name, args) {
        ("expect" | "expect.with.probability" | "canonicalize" | "arithmetic.fence", _) => x,
        ("ptrmask", &[_, mask]) => {
            let address = b.convert_unsigned(x, mask.ty());
            b.offset_ptr(x, b.sub(b.and(address, mask), address))
        }
        _ if x.ty().is_float() => float(b, name, args, result)?,
        _ if x.ty().is_int() => integer(b, name, args, result).or_else(|| bits(b, name, args))?,
        _ => return None,
    })
}

fn combine<'m>(b: &Builder<'m>, how: &str, x: Value<'m>, y: Value<'m>) -> Option<Value<'m>> {
    Some(match how {
        "add" | "fadd" => b.add(x, y),
        "mul" | "fmul" => b.mul(x, y),
        "and" => b.and(x, y),
        "or" => b.or(x, y),
        "xor" => b.xor(x, y),
        "smin" => b.select(b.lt(x, y), x, y),
        "smax" => b.select(b.gt(x, y), x, y),
        "umin" => b.select(b.ult(x, y), x, y),
        "umax" => b.select(b.ugt(x, y), x, y),
        "fmin" | "minimumnum" => b.min(x, y),
        "fmax" | "maximumnum" => b.max(x, y),
        "fminimum" | "minimum" | "fmaximum" | "maximum" => {
            let [p, q] = [x, y].map(|value| b.bitcast(value, x.ty().as_int()));
            // Equal values differ only in the sign of zero.
            let (apart, equal) = match how.contains("min") {
                true => (b.min(x, y), b.or(p, q)),
                false => (b.max(x, y), b.and(p, q)),
            };
            let ordered = b.select(b.eq(x, y), b.bitcast(equal, x.ty()), apart);
            b.select(b.fcmp(FloatPredicate::Uno, x, y), f64::NAN, ordered)
        }
        _ => return None,
    })
}

fn sign_bit(ty: Type<'_>) -> i128 {
    1 << (ty.scalar_bits() - 1).min(127)
}

fn float<'m>(
    b: &Builder<'m>,
    name: &str,
    args: &[Value<'m>],
    result: Type<'m>,
) -> Option<Value<'m>> {
    let (x, ty) = (args[0], args[0].ty());
    let (int, sign) = (ty.as_int(), ty.as_int().const_int(sign_bit(ty)));
    let magnitude = || b.and(b.bitcast(x, int), b.not(sign));
    Some(match (name, args) {
        ("fabs", _) if ty.scalar_bits() == 16 => b.bitcast(magnitude(), ty),
        ("copysign", &[_, y]) => b.bitcast(b.or(magnitude(), b.and(b.bitcast(y, int), sign)), ty),
        ("rint" | "nearbyint", _) => b.elementwise("llvm.roundeven", &[x]),
        ("is.fpclass", &[_, classes]) => classify(b, x, magnitude(), classes.const_u64()?),
        ("fptosi.sat" | "fptoui.sat", _) => {
            let signed = name == "fptosi.sat";
            let limit = 2f64.powi(result.scalar_bits() as i32 - i32::from(signed));
            let (least, lowest, within) = match signed {
                true => (result.const_int(sign_bit(result)), -limit, b.convert_signed(x, result)),
                false => (result.zero(), 0.0, b.convert_unsigned(x, result)),
            };
            let low =
                b.select(b.le(x, lowest), least, b.select(b.ge(x, limit), b.not(least), within));
            b.select(b.eq(x, x), low, 0)
        }
        (_, &[_, y]) => combine(b, name, x, y)?,
        _ => return None,
    })
}

/// LLVM's classes are, from bit 0: two kinds of NaN, then infinity, normal, subnormal and zero with
/// a minus, then those four backwards with a plus.
fn classify<'m>(b: &Builder<'m>, x: Value<'m>, magnitude: Value<'m>, classes: u64) -> Value<'m> {
    let (int, bits) = (magnitude.ty(), x.ty().scalar_bits());
    let normal: u64 =
        1 << [(16, 10), (32, 23)].iter().find(|it| it.0 == bits).map_or(52, |it| it.1);
    let infinity = (u64::MAX >> (65 - bits)) & !(normal - 1);
    let negative = b.lt(b.bitcast(x, int), 0);
    let wanted = |bit: u32| negative.ty().const_int(classes >> bit & 1);
    let by_sign = |rank: u32| b.select(negative, wanted(5 - rank), wanted(6 + rank));
    let steps = [
        (1, by_sign(1)),
        (normal, by_sign(2)),
        (infinity, by_sign(3)),
        (infinity + 1, wanted(0)),
        (infinity + normal / 2, wanted(1)),
    ];
    steps
        .into_iter()
        .fold(by_sign(0), |below, (from, is)| b.select(b.uge(magnitude, from), is, below))
}

fn integer<'m>(
    b: &Builder<'m>,
    name: &str,
    args: &[Value<'m>],
    result: Type<'m>,
) -> Option<Value<'m>> {
    let (x, y, ty) = (args[0], *args.get(1)?, args[0].ty());
    let Some((operation, kind)) = name.split_once('.') else {
        return Some(match name {
            "abs" => b.select(b.lt(x, 0), b.neg(x), x),
            "scmp" => b.sub(b.zext(b.gt(x, y), result), b.zext(b.lt(x, y), result)),
            "ucmp" => b.sub(b.zext(b.ugt(x, y), result), b.zext(b.ult(x, y), result)),
            _ => combine(b, name, x, y)?,
        });
    };
    let wide = ty.with_scalar(b.module().int(2 * ty.scalar_bits()));
    let value = match &operation[1..] {
        "add" => b.add(x, y),
        "sub" => b.sub(x, y),
        "mul" => b.mul(x, y),
        _ => return None,
    };
    let overflows = match operation {
        "uadd" => b.ult(value, x),
        "usub" => b.ult(x, y),
        "sadd" => b.lt(b.and(b.xor(value, x), b.xor(value, y)), 0),
        "ssub" => b.lt(b.and(b.xor(x, y), b.xor(value, x)), 0),
        "umul" => b.ne(b.mul(b.zext(x, wide), b.zext(y, wide)), b.zext(value, wide)),
        _ => b.ne(b.mul(b.sext(x, wide), b.sext(y, wide)), b.sext(value, wide)),
    };
    let limit = match operation {
        "uadd" => ty.const_int(-1),
        "usub" => ty.zero(),
        _ => b.xor(b.ashr(value, ty.scalar_bits() - 1), ty.const_int(sign_bit(ty))),
    };
    match kind {
        "with.overflow" => Some(b.compose(result, &[value, overflows])),
        "sat" => Some(b.select(overflows, limit, value)),
        _ => None,
    }
}

fn bits<'m>(b: &Builder<'m>, name: &str, args: &[Value<'m>]) -> Option<Value<'m>> {
    let (x, ty, width) = (args[0], args[0].ty(), args[0].ty().scalar_bits());
    let word = ty.with_scalar(b.module().i32());
    let starts = || (0..width).step_by(32);
    let word_at = |x, start: u32| b.convert_unsigned(b.lshr(x, start), word);
    let count_ones = |x| {
        let counts = starts().map(|start| b.elementwise("llvm.ctpop", &[word_at(x, start)]));
        counts.reduce(|sum, count| b.add(sum, count)).map(|sum| b.convert_unsigned(sum, ty))
    };
    Some(match (name, args) {
        ("ctpop" | "ctlz" | "bitreverse", _) if width == 32 => return None,
        ("ctpop", _) => count_ones(x)?,
        ("cttz", _) => count_ones(b.and(b.not(x), b.sub(x, 1)))?,
        ("ctlz", _) => {
            let zeros = starts().fold(word.const_int(width), |lower, start| {
                let part = word_at(x, start);
                let own = b.elementwise("llvm.ctlz", &[part, b.module().const_bool(false)]);
                b.select(b.eq(part, 0), lower, b.add(own, width as i32 - 32 - start as i32))
            });
            b.convert_unsigned(zeros, ty)
        }
        ("bitreverse", _) => starts().fold(ty.zero(), |whole, start| {
            let reversed = b.elementwise("llvm.bitreverse", &[word_at(x, start)]);
            let part = b.convert_unsigned(b.lshr(reversed, (start + 32).saturating_sub(width)), ty);
            b.or(b.shl(part, width.saturating_sub(start + 32)), whole)
        }),
        ("bswap", _) => (0..width).step_by(8).fold(ty.zero(), |whole, start| {
            b.or(b.shl(b.and(b.lshr(x, start), 0xff), width - 8 - start), whole)
        }),
        ("fshl" | "fshr", &[_, y, by]) => {
            let by = if width.is_power_of_two() { b.and(by, width - 1) } else { b.urem(by, width) };
            let rest = b.sub(width - 1, by);
            match name {
                "fshl" => b.or(b.shl(x, by), b.lshr(b.lshr(y, 1), rest)),
                _ => b.or(b.shl(b.shl(x, 1), rest), b.lshr(y, by)),
            }
        }
        _ => return None,
    })
}
