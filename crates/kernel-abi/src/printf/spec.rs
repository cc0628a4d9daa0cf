//! Splits a format into text and conversions: `%[flags][width][.precision][vN][length]letter`.

use super::formatter::{FormatError, MAX_WIDTH};

pub(super) enum Piece<'f> {
    Text(&'f [u8]),
    Conversion(Spec<'f>),
}

/// A width or a precision.
#[derive(Clone, Copy)]
pub(super) enum Count {
    Given(usize),
    /// `*`
    Argument,
}

pub(super) struct Spec<'f> {
    source: &'f [u8],
    flags: &'f [u8],
    pub(super) width: Option<Count>,
    pub(super) precision: Option<Count>,
    pub(super) lanes: usize,
    /// The width of integers that the length modifier names.
    pub(super) int_bits: Option<u32>,
    pub(super) conversion: u8,
}

impl Spec<'_> {
    pub(super) fn has(&self, flag: u8) -> bool {
        self.flags.contains(&flag)
    }

    pub(super) fn sign(&self, negative: bool) -> &'static str {
        match (negative, self.has(b'+'), self.has(b' ')) {
            (true, ..) => "-",
            (_, true, _) => "+",
            (.., true) => " ",
            _ => "",
        }
    }

    pub(super) fn spelling(&self) -> String {
        self.source.escape_ascii().to_string()
    }
}

/// Longer spellings come first. C's `ll`, `z`, `j` and `t` are not OpenCL's, but are often written.
const LENGTHS: [(&[u8], u32); 8] = [
    (b"hh", 8),
    (b"hl", 32),
    (b"ll", 64),
    (b"h", 16),
    (b"l", 64),
    (b"z", 64),
    (b"j", 64),
    (b"t", 64),
];

pub(super) fn parse(mut format: &[u8]) -> Result<Vec<Piece<'_>>, FormatError> {
    let mut pieces = Vec::new();
    while !format.is_empty() {
        pieces.push(Piece::Text(take_while(&mut format, |byte| byte != b'%')));
        if skip(&mut format, b"%%") {
            pieces.push(Piece::Text(b"%"));
        } else if !format.is_empty() {
            pieces.push(Piece::Conversion(conversion(&mut format)?));
        }
    }
    Ok(pieces)
}

fn conversion<'f>(rest: &mut &'f [u8]) -> Result<Spec<'f>, FormatError> {
    let start = *rest;
    skip(rest, b"%");
    let flags = take_while(rest, |byte| b"-+ #0".contains(&byte));
    let width = count(rest);
    let precision = skip(rest, b".").then(|| count(rest).unwrap_or(Count::Given(0)));
    let vector = skip(rest, b"v").then(|| number(rest));
    let int_bits = LENGTHS.iter().find(|(text, _)| skip(rest, text)).map(|length| length.1);
    let conversion = rest.split_off_first().copied().unwrap_or(0);

    let source = &start[..start.len() - rest.len()];
    let lanes = vector.flatten().unwrap_or(1);
    let spec = Spec { source, flags, width, precision, lanes, int_bits, conversion };
    let letters: &[u8] = match vector {
        None => b"diouxXaAeEfFgGcsp",
        Some(Some(2 | 3 | 4 | 8 | 16)) => b"diouxXaAeEfFgG",
        Some(_) => b"",
    };
    if !letters.contains(&conversion) {
        return Err(FormatError::Malformed(spec.spelling()));
    }
    if [width, precision].iter().any(|n| matches!(n, Some(Count::Given(n)) if *n > MAX_WIDTH)) {
        return Err(FormatError::TooWide(spec.spelling()));
    }
    Ok(spec)
}

fn count(rest: &mut &[u8]) -> Option<Count> {
    if skip(rest, b"*") { Some(Count::Argument) } else { number(rest).map(Count::Given) }
}

fn number(rest: &mut &[u8]) -> Option<usize> {
    let digits = take_while(rest, |byte| byte.is_ascii_digit()).iter();
    digits
        .map(|digit| usize::from(digit - b'0'))
        .reduce(|n, d| n.saturating_mul(10).saturating_add(d))
}

fn skip(rest: &mut &[u8], prefix: &[u8]) -> bool {
    rest.strip_prefix(prefix).map(|after| *rest = after).is_some()
}

fn take_while<'f>(rest: &mut &'f [u8], wanted: impl Fn(u8) -> bool) -> &'f [u8] {
    let (taken, after) = rest.split_at(rest.iter().take_while(|&&byte| wanted(byte)).count());
    *rest = after;
    taken
}
