//! Lists of numbers, as the bytes of a parameter's type.

use anyhow::{Context, Result, bail};
use kernel_abi::{Param, ParamKind, ScalarType};

/// The bytes of `1,2,3`. A `local` parameter has its size built in, and its text is ignored.
pub fn parse(param: &Param, text: &str) -> Result<Vec<u8>> {
    if matches!(param.kind, ParamKind::Local(_)) {
        return Ok(Vec::new());
    }
    let ty = scalar_of(param)?;
    let bytes = |number: &str| match ty {
        ScalarType::F32 => Some(number.parse::<f32>().ok()?.to_le_bytes().to_vec()),
        _ => Some(number.parse::<i128>().ok()?.to_le_bytes()[..ty.size() as usize].to_vec()),
    };
    let all: Option<Vec<_>> = text.split(',').map(bytes).collect();
    Ok(all.with_context(|| format!("`{text}` is not a list of `{ty}`"))?.concat())
}

/// The reverse of [`parse`].
pub fn show(param: &Param, bytes: &[u8]) -> Result<String> {
    let ty = scalar_of(param)?;
    let text = |bytes: &[u8]| {
        let bits = bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte));
        let unused = 64 - 8 * bytes.len();
        match ty {
            ScalarType::F32 => f32::from_bits(bits as u32).to_string(),
            _ if ty.is_signed() => ((bits << unused).cast_signed() >> unused).to_string(),
            _ => bits.to_string(),
        }
    };
    Ok(bytes.chunks(ty.size() as usize).map(text).collect::<Vec<_>>().join(","))
}

fn scalar_of(param: &Param) -> Result<ScalarType> {
    if let ParamKind::Value(ty) | ParamKind::Buffer { element: ty, .. } = &param.kind
        && let Some(scalar) = ty.scalar().filter(|&it| it == ScalarType::F32 || !it.is_float())
    {
        return Ok(scalar);
    }
    bail!("this example takes only integers and floats, and `{}` is `{}`", param.name, param.kind)
}
