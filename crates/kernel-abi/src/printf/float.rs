//! `%f`, `%e`, `%g` and `%a`. Rust's formatting gives the exact decimal digits, rounded to even.

use super::formatter::Field;
use super::spec::Spec;

pub(super) fn field(spec: &Spec<'_>, precision: Option<usize>, value: f64) -> Field {
    // A NaN's sign differs between targets and means nothing, so it is not shown.
    let mut prefix = spec.sign(value.is_sign_negative() && !value.is_nan()).to_owned();
    let (magnitude, keep_point) = (value.abs(), spec.has(b'#'));
    let (mut digits, exponent) = match spec.conversion.to_ascii_lowercase() {
        _ if value.is_nan() => ("nan".to_owned(), String::new()),
        _ if value.is_infinite() => ("inf".to_owned(), String::new()),
        b'f' => (format!("{magnitude:.*}", precision.unwrap_or(6)), String::new()),
        b'e' => {
            let (digits, power) = scientific(magnitude, precision.unwrap_or(6));
            (digits, format!("e{power:+03}"))
        }
        b'g' => general(magnitude, precision.unwrap_or(6).max(1), keep_point),
        _ => {
            prefix.push_str("0x");
            hexadecimal(magnitude, precision)
        }
    };
    if keep_point && value.is_finite() && !digits.contains('.') {
        digits.push('.');
    }
    digits.push_str(&exponent);
    if spec.conversion.is_ascii_uppercase() {
        prefix.make_ascii_uppercase();
        digits.make_ascii_uppercase();
    }
    Field { prefix, body: digits.into(), zero_padded: spec.has(b'0') && value.is_finite() }
}

/// The digits, with `decimals` after the point, and the power of ten.
fn scientific(magnitude: f64, decimals: usize) -> (String, i32) {
    let text = format!("{magnitude:.decimals$e}");
    let (digits, power) = text.split_once('e').unwrap_or((&text, "0"));
    (digits.to_owned(), power.parse().unwrap_or(0))
}

fn general(magnitude: f64, significant: usize, keep_zeros: bool) -> (String, String) {
    let (digits, power) = scientific(magnitude, significant - 1);
    let (digits, exponent) = if (-4..significant as i32).contains(&power) {
        (format!("{magnitude:.*}", (significant as i32 - 1 - power) as usize), String::new())
    } else {
        (digits, format!("e{power:+03}"))
    };
    (if keep_zeros { digits } else { without_trailing_zeros(&digits) }, exponent)
}

fn hexadecimal(magnitude: f64, precision: Option<usize>) -> (String, String) {
    const FRACTION_DIGITS: usize = 13;
    let (biased, fraction) = (magnitude.to_bits() >> 52, magnitude.to_bits() & ((1 << 52) - 1));
    let power = if magnitude == 0.0 { 0 } else { biased.max(1) as i32 - 1023 };
    let mut significand = u64::from(biased != 0) << 52 | fraction;
    let shown = precision.unwrap_or(FRACTION_DIGITS);
    if shown < FRACTION_DIGITS {
        let dropped = 4 * (FRACTION_DIGITS - shown);
        significand += (1 << (dropped - 1)) - 1 + (significand >> dropped & 1);
    }
    let all = format!("{:x}.{:013x}", significand >> 52, significand & ((1 << 52) - 1));
    let digits = match precision {
        None => without_trailing_zeros(&all),
        Some(0) => all[..1].to_owned(),
        Some(_) => format!("{all:0<length$.length$}", length = shown + 2),
    };
    (digits, format!("p{power:+}"))
}

fn without_trailing_zeros(digits: &str) -> String {
    let has_point = digits.contains('.');
    if has_point { digits.trim_end_matches('0').trim_end_matches('.') } else { digits }.to_owned()
}
