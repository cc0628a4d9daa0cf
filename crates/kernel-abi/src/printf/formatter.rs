//! Turns a format and its arguments into text.

use super::float;
use super::records::ArgType;
use super::spec::{self, Count, Piece, Spec};

/// The greatest width or precision. A greater one from a `*` is cut down to it.
pub const MAX_WIDTH: usize = 4095;

/// One of `printf`'s arguments. A scalar has one lane.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Argument {
    /// Integers, whose sign the format decides.
    Ints {
        /// The width of each.
        bits: u32,
        /// Their bits.
        lanes: Vec<u64>,
    },
    /// Floats of any width.
    Floats(Vec<f64>),
    /// A pointer to memory that is not constant.
    Pointer(u64),
    /// A pointer to constant memory.
    Constant {
        /// Its address.
        address: u64,
        /// The string there, without its terminator, if it points into a string literal.
        text: Option<Vec<u8>>,
    },
}

/// Why a format does not suit its arguments.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum FormatError {
    /// What follows a `%` is no conversion of OpenCL's.
    #[error("`{0}` is not a conversion")]
    Malformed(String),
    /// A conversion asks for more than [`MAX_WIDTH`].
    #[error("`{0}` has a width or a precision above {MAX_WIDTH}")]
    TooWide(String),
    /// The arguments ran out.
    #[error("`{0}` has no argument")]
    Missing(String),
    /// An argument is of the wrong kind, or has the wrong number of lanes.
    #[error("`{conversion}` is given {given}")]
    Mismatch {
        /// The conversion, as it is written.
        conversion: String,
        /// What its argument is.
        given: String,
    },
}

/// Formats `args` as OpenCL's `printf` does: C's rules, with `%v4hlf` and the like for vectors.
///
/// Since arguments carry their own widths, a length modifier that disagrees with one does no harm:
/// `%d` prints the low half of a `size_t`, and `%v4f` a vector of any float type.
///
/// ```
/// use kernel_abi::internal::printf::{Argument, format};
///
/// let args = [Argument::Floats(vec![1.0, 2.5]), Argument::Ints { bits: 32, lanes: vec![255] }];
/// assert_eq!(format(b"%.2v2hlf %#06x", &args)?, b"1.00,2.50 0x00ff");
/// # Ok::<(), kernel_abi::internal::printf::FormatError>(())
/// ```
pub fn format(format: &[u8], args: &[Argument]) -> Result<Vec<u8>, FormatError> {
    let (mut out, mut args) = (Vec::new(), args.iter());
    for piece in spec::parse(format)? {
        match piece {
            Piece::Text(text) => out.extend_from_slice(text),
            Piece::Conversion(spec) => convert(&spec, &mut args, &mut out)?,
        }
    }
    Ok(out)
}

/// Checks that `format` suits arguments of these types. As in C, there may be too many.
pub fn check(format: &[u8], types: &[ArgType]) -> Result<(), FormatError> {
    let args: Vec<_> = types.iter().map(|ty| ty.read(&vec![0; ty.words()], &[])).collect();
    self::format(format, &args).map(drop)
}

fn convert(
    spec: &Spec<'_>,
    args: &mut std::slice::Iter<'_, Argument>,
    out: &mut Vec<u8>,
) -> Result<(), FormatError> {
    let mut next = || args.next().ok_or_else(|| FormatError::Missing(spec.spelling()));
    let mismatch = |arg: &Argument| FormatError::Mismatch {
        conversion: spec.spelling(),
        given: arg.describe(),
    };
    let mut resolve = |count| match count {
        None => Ok(None),
        Some(Count::Given(count)) => Ok(Some(count as i32)),
        Some(Count::Argument) => match next()? {
            Argument::Ints { lanes, .. } if lanes.len() == 1 => Ok(Some(lanes[0] as i32)),
            other => Err(mismatch(other)),
        },
    };
    let (width, precision) = (resolve(spec.width)?.unwrap_or(0), resolve(spec.precision)?);
    let precision = precision.and_then(|n| usize::try_from(n).ok()).map(|n| n.min(MAX_WIDTH));

    let arg = next()?;
    let fields: Vec<Field> = match (spec.conversion, arg) {
        (b'd' | b'i' | b'o' | b'u' | b'x' | b'X', Argument::Ints { bits, lanes }) => {
            lanes.iter().map(|&lane| integer(spec, precision, lane, *bits)).collect()
        }
        (b'd' | b'i' | b'o' | b'u' | b'x' | b'X', pointer) if pointer.address().is_some() => {
            pointer.address().map(|at| integer(spec, precision, at, 64)).into_iter().collect()
        }
        (b'a' | b'A' | b'e' | b'E' | b'f' | b'F' | b'g' | b'G', Argument::Floats(lanes)) => {
            lanes.iter().map(|&lane| float::field(spec, precision, lane)).collect()
        }
        (b'c', Argument::Ints { lanes, .. }) => {
            lanes.iter().map(|&lane| Field::text([lane as u8])).collect()
        }
        (b's', Argument::Constant { address, text }) => {
            let absent: &[u8] = if *address == 0 { b"(null)" } else { b"(not a string literal)" };
            let text = text.as_deref().unwrap_or(absent);
            vec![Field::text(&text[..text.len().min(precision.unwrap_or(usize::MAX))])]
        }
        (b'p', Argument::Pointer(address) | Argument::Constant { address, .. }) => {
            vec![Field::text(format!("{address:#x}"))]
        }
        (b'p', Argument::Ints { lanes, .. }) => {
            lanes.iter().map(|lane| Field::text(format!("{lane:#x}"))).collect()
        }
        _ => return Err(mismatch(arg)),
    };
    if fields.len() != spec.lanes {
        return Err(mismatch(arg));
    }
    let (left, width) = (spec.has(b'-') || width < 0, width.unsigned_abs() as usize);
    for (lane, field) in fields.iter().enumerate() {
        if lane > 0 {
            out.push(b',');
        }
        field.write(width.min(MAX_WIDTH), left, out);
    }
    Ok(())
}

impl Argument {
    fn address(&self) -> Option<u64> {
        match *self {
            Self::Pointer(address) | Self::Constant { address, .. } => Some(address),
            _ => None,
        }
    }

    fn describe(&self) -> String {
        match self {
            Self::Ints { lanes, .. } if lanes.len() == 1 => "an integer".to_owned(),
            Self::Ints { lanes, .. } => format!("a vector of {} integers", lanes.len()),
            Self::Floats(lanes) if lanes.len() == 1 => "a float".to_owned(),
            Self::Floats(lanes) => format!("a vector of {} floats", lanes.len()),
            Self::Pointer(_) => "a pointer to memory that is not constant".to_owned(),
            Self::Constant { .. } => "a pointer to constant memory".to_owned(),
        }
    }
}

/// One converted value, before it is padded to its width.
pub(super) struct Field {
    /// The sign and the `0x`, which zeros go after.
    pub(super) prefix: String,
    pub(super) body: Vec<u8>,
    pub(super) zero_padded: bool,
}

impl Field {
    pub(super) fn text(body: impl Into<Vec<u8>>) -> Self {
        Self { prefix: String::new(), body: body.into(), zero_padded: false }
    }

    fn write(&self, width: usize, left: bool, out: &mut Vec<u8>) {
        let gap = width.saturating_sub(self.prefix.len() + self.body.len());
        let (before, zeros, after) = match (left, self.zero_padded) {
            (true, _) => (0, 0, gap),
            (false, true) => (0, gap, 0),
            (false, false) => (gap, 0, 0),
        };
        out.extend(std::iter::repeat_n(b' ', before));
        out.extend(self.prefix.bytes());
        out.extend(std::iter::repeat_n(b'0', zeros));
        out.extend(&self.body);
        out.extend(std::iter::repeat_n(b' ', after));
    }
}

fn integer(spec: &Spec<'_>, precision: Option<usize>, lane: u64, bits: u32) -> Field {
    let asked = spec.int_bits.unwrap_or(if spec.lanes == 1 { 32 } else { bits });
    let unused = 64 - asked.min(bits).clamp(1, 64);
    let (signed, unsigned) = ((lane << unused) as i64 >> unused, lane << unused >> unused);
    let marked = spec.has(b'#') && unsigned != 0;
    let (prefix, mut digits) = match spec.conversion {
        b'd' | b'i' => (spec.sign(signed < 0), signed.unsigned_abs().to_string()),
        b'o' => ("", format!("{unsigned:o}")),
        b'x' => (if marked { "0x" } else { "" }, format!("{unsigned:x}")),
        b'X' => (if marked { "0X" } else { "" }, format!("{unsigned:X}")),
        _ => ("", unsigned.to_string()),
    };
    if unsigned == 0 {
        digits.clear();
    }
    let octal_mark = spec.conversion == b'o' && spec.has(b'#');
    let least = precision.unwrap_or(1).max(digits.len() + usize::from(octal_mark));
    Field {
        prefix: prefix.to_owned(),
        body: format!("{digits:0>least$}").into(),
        zero_padded: spec.has(b'0') && precision.is_none(),
    }
}
