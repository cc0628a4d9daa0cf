//! The type of a NumPy array's items.

use std::fmt;

use anyhow::{Context, Result, bail, ensure};
use kernelsmith::abi::ScalarType;

use super::literal::Literal;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Dtype {
    /// The size of an item in bytes.
    size: usize,
    form: Form,
}

#[derive(Clone, Debug, PartialEq)]
enum Form {
    /// A `code` such as `f4`, whose first letter is its kind.
    Plain { code: String, big_endian: bool },
    /// Fields, one after the other. Padding is a field without a name.
    Record(Vec<Field>),
}

#[derive(Clone, Debug, PartialEq)]
struct Field {
    name: Literal,
    dtype: Dtype,
    shape: Vec<usize>,
    size: usize,
}

impl Dtype {
    pub(super) fn from_descr(descr: &Literal) -> Result<Self> {
        let unknown = || format!("its type {descr} is not supported");
        if let Literal::List(fields) = descr {
            let fields: Vec<_> = fields.iter().map(Field::from_descr).collect::<Result<_>>()?;
            let size = fields.iter().try_fold(0usize, |size, field| size.checked_add(field.size));
            return Ok(Self { size: size.with_context(unknown)?, form: Form::Record(fields) });
        }
        let text = descr.as_str().with_context(unknown)?;
        let code = text.strip_prefix(['<', '>', '=', '|']).unwrap_or(text);
        ensure!(!code.starts_with('O'), "it holds Python objects, not numbers");
        // Dates end in a unit, as in `M8[ns]`.
        let digits = code.strip_prefix(['b', 'i', 'u', 'f', 'c', 'm', 'M', 'S', 'U', 'V']);
        let count = digits.and_then(|digits| digits.split('[').next()?.parse::<u32>().ok());
        let size =
            count.with_context(unknown)? as usize * if code.starts_with('U') { 4 } else { 1 };
        let form = Form::Plain { code: code.to_owned(), big_endian: text.starts_with('>') };
        Ok(Self { size, form })
    }

    pub(super) fn to_descr(&self) -> Literal {
        match &self.form {
            Form::Plain { code, big_endian } => {
                let order = if *big_endian {
                    '>'
                } else if self.word() > 1 {
                    '<'
                } else {
                    '|'
                };
                Literal::Quoted(format!("'{order}{code}'"))
            }
            Form::Record(fields) => Literal::List(fields.iter().map(Field::to_descr).collect()),
        }
    }

    /// The size of an item in bytes.
    pub(crate) fn size(&self) -> usize {
        self.size
    }

    /// The numbers that items consist of: a complex one is two floats, and a boolean one byte.
    pub(crate) fn scalar(&self) -> Option<ScalarType> {
        let kind = match self.kind()? {
            'b' => 'u',
            'c' => 'f',
            kind => kind,
        };
        let matches = |ty: &ScalarType| kind_of(*ty) == kind && ty.size() == self.word() as u64;
        ScalarType::ALL.iter().copied().find(matches)
    }

    pub(crate) fn is_bool(&self) -> bool {
        self.kind() == Some('b')
    }

    fn kind(&self) -> Option<char> {
        let Form::Plain { code, .. } = &self.form else { return None };
        code.chars().next()
    }

    /// The size of the pieces that have a byte order.
    fn word(&self) -> usize {
        match self.kind() {
            Some('i' | 'u' | 'f' | 'm' | 'M') => self.size,
            Some('c') => self.size / 2,
            Some('U') => 4,
            _ => 1,
        }
    }

    /// Makes both this type and `items`, which are of it, little-endian.
    pub(super) fn make_little_endian(&mut self, items: &mut [u8]) {
        let big_endian = self.clone();
        if self.forget_byte_order() {
            big_endian.swap(items);
        }
    }

    /// Tells whether any part was big-endian.
    fn forget_byte_order(&mut self) -> bool {
        match &mut self.form {
            Form::Plain { big_endian, .. } => std::mem::take(big_endian),
            Form::Record(fields) => {
                fields.iter_mut().fold(false, |any, field| field.dtype.forget_byte_order() | any)
            }
        }
    }

    fn swap(&self, items: &mut [u8]) {
        match &self.form {
            Form::Plain { big_endian: false, .. } => {}
            Form::Plain { .. } => {
                items.chunks_exact_mut(self.word().max(1)).for_each(<[u8]>::reverse)
            }
            Form::Record(fields) => {
                for mut item in items.chunks_exact_mut(self.size.max(1)) {
                    for field in fields {
                        let bytes;
                        (bytes, item) = item.split_at_mut(field.size);
                        field.dtype.swap(bytes);
                    }
                }
            }
        }
    }
}

impl Field {
    fn from_descr(descr: &Literal) -> Result<Self> {
        let malformed = || format!("its field {descr} is malformed");
        let Literal::Tuple(parts) = descr else { bail!(malformed()) };
        let (name, dtype, shape) = match &parts[..] {
            [name, dtype] => (name, dtype, Vec::new()),
            [name, dtype, shape] => (name, dtype, shape.as_shape().with_context(malformed)?),
            _ => bail!(malformed()),
        };
        let dtype = Dtype::from_descr(dtype)?;
        let size = crate::array::byte_count(&dtype, &shape).with_context(malformed)?;
        Ok(Self { name: name.clone(), dtype, shape, size })
    }

    fn to_descr(&self) -> Literal {
        let mut parts = vec![self.name.clone(), self.dtype.to_descr()];
        parts.extend((!self.shape.is_empty()).then(|| Literal::from_shape(&self.shape)));
        Literal::Tuple(parts)
    }
}

fn kind_of(scalar: ScalarType) -> char {
    match scalar {
        _ if scalar.is_float() => 'f',
        _ if scalar.is_signed() => 'i',
        _ => 'u',
    }
}

impl From<ScalarType> for Dtype {
    fn from(scalar: ScalarType) -> Self {
        let code = format!("{}{}", kind_of(scalar), scalar.size());
        Self { size: scalar.size() as usize, form: Form::Plain { code, big_endian: false } }
    }
}

/// NumPy's name for the type, such as `float32`.
impl fmt::Display for Dtype {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let family = match self.kind() {
            Some('i') => "int",
            Some('u') => "uint",
            Some('f') => "float",
            Some('c') => "complex",
            Some('b') => return f.write_str("bool"),
            Some(_) => return write!(f, "{}", self.to_descr()),
            None => return write!(f, "records of {} bytes", self.size),
        };
        write!(f, "{family}{}", 8 * self.size)
    }
}
