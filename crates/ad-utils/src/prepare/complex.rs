//! The C library's functions of a complex number, in terms of real ones.

use ir_core::{Builder, Value};

use crate::runtime::call_c;

type Complex<'m> = [Value<'m>; 2];

/// Emits the function `name`, whose arguments are real and imaginary parts, if it is one of these.
pub(super) fn expand<'m>(b: &Builder<'m>, name: &str, args: &[Value<'m>]) -> Option<Complex<'m>> {
    let math = |name: &str, x| b.elementwise(&format!("llvm.{name}"), &[x]);
    let size = |z: Complex<'m>| {
        call_c(b, if z[0].ty().scalar_bits() == 32 { "hypotf" } else { "hypot" }, z[0].ty(), &z)
    };
    let times = |[p, q]: Complex<'m>, [r, s]: Complex<'m>| {
        [b.sub(b.mul(p, r), b.mul(q, s)), b.add(b.mul(p, s), b.mul(q, r))]
    };
    let over = |z, [r, s]: Complex<'m>| {
        let norm = b.add(b.mul(r, r), b.mul(s, s));
        times(z, [r, b.neg(s)]).map(|part| b.div(part, norm))
    };
    let exp = |[re, im]: Complex<'m>| ["cos", "sin"].map(|f| b.mul(math("exp", re), math(f, im)));
    let log = |z: Complex<'m>| [math("log", size(z)), b.elementwise("llvm.atan2", &[z[1], z[0]])];
    let pair = |[re, im]: Complex<'m>, [f, g, h, k]: [&str; 4]| {
        [b.mul(math(f, re), math(g, im)), b.mul(math(h, re), math(k, im))]
    };
    let sin = |z| pair(z, ["sin", "cosh", "cos", "sinh"]);
    let cos = |[re, im]: Complex<'m>| pair([re, b.neg(im)], ["cos", "cosh", "sin", "sinh"]);
    let sinh = |z| pair(z, ["sinh", "cos", "cosh", "sin"]);
    let cosh = |z| pair(z, ["cosh", "cos", "sinh", "sin"]);
    let parts: Vec<_> = args.iter().flat_map(|&arg| b.decompose(arg)).collect();
    Some(match (name.strip_suffix('f').unwrap_or(name), &parts[..]) {
        ("__muldc3" | "__mulsc3", &[p, q, r, s]) => times([p, q], [r, s]),
        ("__divdc3" | "__divsc3", &[p, q, r, s]) => over([p, q], [r, s]),
        ("cpow", &[p, q, r, s]) => {
            let is_zero = b.eq(size([p, q]), 0.0);
            exp(times(log([p, q]), [r, s])).map(|part| b.select(is_zero, 0.0, part))
        }
        ("cexp", &[re, im]) => exp([re, im]),
        ("clog", &[re, im]) => log([re, im]),
        ("csin", &[re, im]) => sin([re, im]),
        ("ccos", &[re, im]) => cos([re, im]),
        ("csinh", &[re, im]) => sinh([re, im]),
        ("ccosh", &[re, im]) => cosh([re, im]),
        ("ctan", &[re, im]) => over(sin([re, im]), cos([re, im])),
        ("ctanh", &[re, im]) => {
            // Beyond this it is ±1 in any format, and its parts would overflow.
            let z = [b.min(b.max(re, -40.0), 40.0), im];
            over(sinh(z), cosh(z))
        }
        ("csqrt", &[re, im]) => {
            let larger = math("sqrt", b.mul(b.add(size([re, im]), b.abs(re)), 0.5));
            let smaller = b.div(im, b.select(b.eq(larger, 0.0), 1.0, b.add(larger, larger)));
            let (right, signed) = (b.ge(re, 0.0), b.elementwise("llvm.copysign", &[larger, im]));
            [b.select(right, larger, b.abs(smaller)), b.select(right, smaller, signed)]
        }
        _ => return None,
    })
}

/// Whether `name` may be one that [`expand`] knows.
pub(super) fn is_candidate(name: &str) -> bool {
    name.starts_with('c') || name.starts_with("__") && name.ends_with("c3")
}
