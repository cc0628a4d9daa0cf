//! Numbers as text and as a kernel's bytes.

use std::num::IntErrorKind;

use half::f16;
use kernelsmith::abi::ScalarType;

/// The little-endian bytes of `text` as a `ty`, or a noun phrase for what it is instead.
///
/// A hexadecimal integer is a bit pattern, so `0xff` suits a `char`.
pub(crate) fn parse(text: &str, ty: ScalarType) -> Result<Vec<u8>, String> {
    let text = text.trim();
    let out_of_range = || format!("{text}, which is out of range for `{ty}`");
    if ty.is_float() {
        let not_a_number = |_| format!("`{text}`, which is not a number");
        let wide: f64 = text.parse().map_err(not_a_number)?;
        // Going by way of `f64` would round a `float` twice.
        let narrow: f32 = text.parse().map_err(not_a_number)?;
        let bytes = match ty {
            ScalarType::F16 => f16::from_f64(wide).to_le_bytes().to_vec(),
            ScalarType::F32 => narrow.to_le_bytes().to_vec(),
            _ => wide.to_le_bytes().to_vec(),
        };
        let overflows =
            to_f64(&bytes, ty).is_infinite() && text.contains(|c: char| c.is_ascii_digit());
        return if overflows { Err(out_of_range()) } else { Ok(bytes) };
    }
    let pattern = text.strip_prefix("0x").or_else(|| text.strip_prefix("0X"));
    let value = match pattern.map_or_else(|| text.parse(), |hex| i128::from_str_radix(hex, 16)) {
        Ok(value) => value,
        Err(error)
            if matches!(error.kind(), IntErrorKind::PosOverflow | IntErrorKind::NegOverflow) =>
        {
            return Err(out_of_range());
        }
        Err(_) if text.parse::<f64>().is_ok() => return Err(format!("the float {text}")),
        Err(_) => return Err(format!("`{text}`, which is not an integer")),
    };
    let count = 1i128 << (8 * ty.size());
    let least = if ty.is_signed() && pattern.is_none() { -count / 2 } else { 0 };
    if !(least..least + count).contains(&value) {
        return Err(out_of_range());
    }
    Ok(value.to_le_bytes()[..ty.size() as usize].to_vec())
}

/// Whether `text` is a number or a list of them, rather than the name of a file.
pub(crate) fn is_list(text: &str) -> bool {
    let is_number =
        |item| [ScalarType::F64, ScalarType::U64].iter().any(|&ty| parse(item, ty).is_ok());
    text.split(',').all(is_number)
}

/// The shortest text that reads back as the same value.
pub(crate) fn to_text(bytes: &[u8], ty: ScalarType) -> String {
    match ty {
        ScalarType::F64 => format!("{:?}", to_f64(bytes, ty)),
        _ if ty.is_float() => format!("{:?}", to_f64(bytes, ty) as f32),
        _ => to_integer(bytes, ty).to_string(),
    }
}

pub(crate) fn to_f64(bytes: &[u8], ty: ScalarType) -> f64 {
    match ty {
        ScalarType::F16 => bytemuck::pod_read_unaligned::<f16>(bytes).to_f64(),
        ScalarType::F32 => bytemuck::pod_read_unaligned::<f32>(bytes).into(),
        ScalarType::F64 => bytemuck::pod_read_unaligned(bytes),
        _ => to_integer(bytes, ty) as f64,
    }
}

fn to_integer(bytes: &[u8], ty: ScalarType) -> i128 {
    let negative = ty.is_signed() && bytes.last().is_some_and(|top| top & 0x80 != 0);
    let mut wide = [if negative { 0xff } else { 0 }; 16];
    wide[..bytes.len()].copy_from_slice(bytes);
    i128::from_le_bytes(wide)
}
