//! The true results, from the C library and from OpenCL's rules for special arguments.

use ir_core::BinaryOp;
use ir_core::kernel::MathFn;

use crate::libm::{Quad, Real, gamma_sign};
use crate::{Arguments, Format, Subject};

pub(crate) type Reference<R> = Box<dyn Fn(Arguments) -> R>;

/// The function that gives the true result. For an exact subject, that is already rounded.
pub(crate) fn reference<R: Real + 'static>(subject: Subject, format: Format) -> Reference<R> {
    if subject.limit(format) == crate::Limit::Exact {
        let (exact, result) = (exact(subject, format), subject.result(format));
        return Box::new(move |args| R::of(result.round(exact(args))));
    }
    let c = c_function::<R>;
    let pi = c("acos")(R::of(-1.0), R::of(0.0));
    let (sin, pow, sqrt, inverse_pi) = (c("sin"), c("pow"), c("sqrt"), R::of(1.0).over(pi));
    // For a turn within ±½, which the callers reduce to exactly.
    let sine = move |turn: R| sin(turn.times(pi), turn);
    let sinpi = move |x: f64| {
        let turn = x % 2.0;
        let (whole, odd) = (turn.round(), turn.round().abs() == 1.0);
        let rest = if odd { whole - turn } else { turn - whole };
        if rest == 0.0 { R::of(0f64.copysign(x)) } else { sine(R::of(rest)) }
    };
    let cospi = move |x: f64| {
        let turn = x.abs() % 2.0;
        let size = if turn > 1.0 { 2.0 - turn } else { turn };
        if size == 0.5 { R::of(0.0) } else { sine(R::of(0.5).minus(R::of(size))) }
    };
    match subject.name() {
        "sinpi" => Box::new(move |[x, ..]| sinpi(x)),
        "cospi" => Box::new(move |[x, ..]| cospi(x)),
        "tanpi" => Box::new(move |[x, ..]| sinpi(x).over(cospi(x))),
        "rsqrt" => Box::new(move |[x, ..]| R::of(1.0).over(sqrt(R::of(x), pi))),
        "pown" => Box::new(move |[x, n, _]| pow(R::of(x), R::of(n))),
        "powr" => Box::new(move |[x, y, _]| {
            let undefined = x < 0.0 || x.is_nan() || y.is_nan() || (x.ln() * y).is_nan();
            if undefined { R::of(f64::NAN) } else { pow(R::of(x.abs()), R::of(y)) }
        }),
        "rootn" => Box::new(move |[x, n, _]| {
            let sign = if n % 2.0 == 0.0 { 1.0 } else { 1f64.copysign(x) };
            let size = pow(R::of(x.abs()), R::of(1.0).over(R::of(n)));
            if n == 0.0 || x * sign < 0.0 { R::of(f64::NAN) } else { size.times(R::of(sign)) }
        }),
        name => match name.strip_suffix("pi").map(c) {
            Some(radians) => {
                Box::new(move |[x, y, _]| radians(R::of(x), R::of(y)).times(inverse_pi))
            }
            None => {
                let function = c(name);
                Box::new(move |[x, y, _]| function(R::of(x), R::of(y)))
            }
        },
    }
}

fn c_function<R: Real>(name: &str) -> fn(R, R) -> R {
    R::function(name).unwrap_or_else(|| panic!("`{name}` has no reference"))
}

/// A result that is exact in `f64`, or so near that rounding it again gives the right one.
fn exact(subject: Subject, format: Format) -> Reference<f64> {
    use MathFn::*;
    let frexp_exponent = |x: f64| if x == 0.0 || !x.is_finite() { 0 } else { x.exponent() + 1 };
    match subject {
        Subject::Math(FrexpExponent) => Box::new(move |[x, ..]| frexp_exponent(x).into()),
        Subject::Math(FrexpFraction) => Box::new(move |[x, ..]| x.scale(-frexp_exponent(x))),
        Subject::Math(Ilogb) => Box::new(|[x, ..]| x.exponent().into()),
        Subject::Math(Ldexp) => Box::new(|[x, n, _]| x.scale(n as i32)),
        Subject::Math(LgammaSign) => {
            Box::new(|[x, ..]| if x <= 0.0 && x.fract() == 0.0 { 0.0 } else { gamma_sign(x) })
        }
        Subject::Math(Nextafter) => Box::new(move |[x, y, _]| next_after(x, y, format)),
        Subject::Math(Remainder) => Box::new(|[x, y, _]| remainder(x, y)),
        Subject::Math(RemquoQuotient) => Box::new(|[x, y, _]| low_quotient_bits(x, y)),
        Subject::Intrinsic("ceil") => Box::new(|[x, ..]| x.ceil()),
        Subject::Intrinsic("floor") => Box::new(|[x, ..]| x.floor()),
        Subject::Intrinsic("rint") => Box::new(|[x, ..]| x.round_ties_even()),
        Subject::Intrinsic("round") => Box::new(|[x, ..]| x.round()),
        Subject::Intrinsic("trunc") => Box::new(|[x, ..]| x.trunc()),
        Subject::Intrinsic("fma") if format == Format::Float => {
            Box::new(|[a, b, c]| (a as f32).mul_add(b as f32, c as f32).into())
        }
        Subject::Intrinsic("fma") => Box::new(|[a, b, c]| a.mul_add(b, c)),
        Subject::Arithmetic(BinaryOp::FAdd) => Box::new(|[x, y, _]| x + y),
        Subject::Arithmetic(BinaryOp::FSub) => Box::new(|[x, y, _]| x - y),
        Subject::Arithmetic(BinaryOp::FMul) => Box::new(|[x, y, _]| x * y),
        Subject::Arithmetic(_) => Box::new(|[x, y, _]| x / y),
        Subject::ToHalf | Subject::ToFloat => Box::new(|[x, ..]| x),
        Subject::Math(_) | Subject::Intrinsic(_) => {
            let function = c_function::<f64>(subject.name());
            Box::new(move |[x, y, _]| function(x, y))
        }
    }
}

fn next_after(x: f64, y: f64, format: Format) -> f64 {
    match x.partial_cmp(&y) {
        None => f64::NAN,
        Some(std::cmp::Ordering::Equal) => y,
        _ if x == 0.0 => format.decode(1).copysign(y),
        _ if (x < y) == (x > 0.0) => format.decode(format.encode(x) + 1),
        _ => format.decode(format.encode(x) - 1),
    }
}

/// In binary128, since glibc 2.36's `double` function rounds some ties to an odd quotient.
fn remainder(x: f64, y: f64) -> f64 {
    c_function::<Quad>("remainder")(Quad::of(x), Quad::of(y)).to_f64()
}

/// C's `remquo` promises only three bits, and OpenCL's seven.
fn low_quotient_bits(x: f64, y: f64) -> f64 {
    let (divisor, reduced) = (y.abs(), x.abs() % (128.0 * y.abs()));
    let rest = remainder(reduced, divisor);
    ((reduced / divisor - rest / divisor).round() % 128.0) * x.signum() * y.signum()
}
