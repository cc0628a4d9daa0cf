//! Values that are spelled out on the command line, and need no file.

use anyhow::{Context, Result, bail};
use half::f16;
use kernelsmith::abi::{DataType, Param, ScalarType};

use crate::array::Array;
use crate::number;

/// What a buffer's value may start with.
pub(crate) const FILLS: [&str; 4] = ["zeros", "ramp", "random", "list"];

/// The array for `FILL:TEXT`, where TEXT may end in `:TYPE`. A vector's lanes or a struct's bytes
/// are its last axis.
pub(crate) fn filled(param: &Param, fill: &str, text: &str, element: &DataType) -> Result<Array> {
    let refuse = |why: &str| param.mismatch(format!("`{fill}:{text}`, {why}"));
    let (items, element) = match text.split_once(':') {
        None => (text, element.clone()),
        Some((items, name)) => {
            let named = DataType::from_name(name).ok_or_else(|| refuse("of an unknown type"))?;
            if element.scalar().is_some_and(|scalar| named.scalar() != Some(scalar)) {
                bail!(param.mismatch(format!("a buffer of `{named}`")));
            }
            (items, named)
        }
    };
    let size = element.size().filter(|_| fill == "zeros" || element.scalar().is_some());
    let size = size.ok_or_else(|| {
        refuse(&format!("and an element's type is unknown; name one, as in {fill}:{text}:float"))
    })?;
    let scalar = element.scalar().unwrap_or(ScalarType::U8);
    let lanes = (!matches!(element, DataType::Scalar(_))).then(|| (size / scalar.size()) as usize);

    if fill == "list" {
        let data = elements(&Vec::from_iter(items.split(',')), &element);
        let data = data.map_err(|given| param.mismatch(given))?;
        let shape = [data.len() / size as usize].into_iter().chain(lanes).collect();
        return Ok(Array { dtype: scalar.into(), shape, data });
    }
    let counts = items.split(',').map(|count| count.trim().parse()).chain(lanes.map(Ok));
    let shape = counts
        .collect::<Result<_, _>>()
        .map_err(|_| refuse("whose count is not a whole number"))?;
    let mut array = Array::zeros(scalar.into(), shape)
        .with_context(|| format!("parameter `{}`", param.name))?;
    let numbers = array.data.chunks_exact_mut(scalar.size() as usize);
    match fill {
        "ramp" => numbers.zip(0..).for_each(|(bytes, n)| store(bytes, scalar, n as f64, n)),
        "random" => {
            // Each run gets the same numbers, and each parameter its own.
            let seed = param
                .name
                .bytes()
                .fold(0u64, |seed, byte| seed.wrapping_mul(257).wrapping_add(byte.into()));
            let mut rng = fastrand::Rng::with_seed(seed);
            numbers.for_each(|bytes| store(bytes, scalar, rng.f64(), rng.u64(..)));
        }
        _ => {}
    }
    Ok(array)
}

/// The bytes for `struct:TYPE=NUMBER,…`, laid out as in OpenCL C, or a noun phrase for what is
/// wrong. A number without a type continues the vector or the array before it.
pub(crate) fn structure(text: &str) -> Result<Vec<u8>, String> {
    let mut fields: Vec<(DataType, Vec<&str>)> = Vec::new();
    for item in text.split(',') {
        match (item.split_once('='), fields.last_mut()) {
            (Some((name, first)), _) => {
                let ty = DataType::from_name(name.trim()).filter(|ty| ty.scalar().is_some());
                let unknown = || format!("a field of the type `{name}`, not one such as `float`");
                fields.push((ty.ok_or_else(unknown)?, vec![first]));
            }
            (None, Some((_, numbers))) => numbers.push(item),
            (None, None) => return Err(format!("`struct:{text}`, not struct:TYPE=NUMBER,...")),
        }
    }
    let (mut bytes, mut widest) = (Vec::new(), 1);
    for (ty, numbers) in fields {
        let align = ty.size().unwrap_or(1) as usize;
        bytes.resize(bytes.len().next_multiple_of(align), 0);
        bytes.extend(elements(&numbers, &ty)?);
        widest = widest.max(align);
    }
    bytes.resize(bytes.len().next_multiple_of(widest), 0);
    Ok(bytes)
}

/// Scalars or vectors, one after the other. A vector of three is padded to four.
fn elements(numbers: &[&str], ty: &DataType) -> Result<Vec<u8>, String> {
    let lanes = if let DataType::Vector(_, lanes) = *ty { lanes.into() } else { 1 };
    let whole = ty.scalar().zip(ty.size()).filter(|_| numbers.len().is_multiple_of(lanes));
    let (scalar, size) = whole
        .ok_or_else(|| format!("{} numbers, which make no whole `{ty}` values", numbers.len()))?;
    let mut bytes = Vec::new();
    for element in numbers.chunks(lanes) {
        for text in element {
            bytes.extend(number::parse(text, scalar)?);
        }
        bytes.resize(bytes.len().next_multiple_of(size as usize), 0);
    }
    Ok(bytes)
}

/// Stores `float` or the low bytes of `integer`, as `ty` calls for.
fn store(bytes: &mut [u8], ty: ScalarType, float: f64, integer: u64) {
    let bits = match ty {
        ScalarType::F16 => f16::from_f64(float).to_bits().into(),
        ScalarType::F32 => (float as f32).to_bits().into(),
        ScalarType::F64 => float.to_bits(),
        _ => integer,
    };
    bytes.copy_from_slice(&bits.to_le_bytes()[..bytes.len()]);
}
