//! The arguments of a launch, and their check against a signature.

use std::fmt;

use crate::{
    Buffer, DataType, DeviceError, Element, ImageLayout, Param, ParamKind, RawBuffer, Sampler,
    Signature,
};

/// Makes the arguments of a launch from anything that converts to an [`Arg`](crate::Arg).
///
/// ```
/// use kernel_abi::{Arg, args};
///
/// let (input, mut output) = (vec![1.0f32; 8], vec![0.0f32; 8]);
/// assert_eq!(args![2.0f32, &input, &mut output, Arg::local::<f32>(64)].len(), 4);
/// ```
#[macro_export]
macro_rules! args {
    ($($arg:expr),* $(,)?) => {
        &mut [$($crate::Arg::from($arg)),*] as &mut [$crate::Arg<'_>]
    };
}

/// One argument. [`args!`] makes them from numbers, arrays, structs, slices and buffers.
///
/// A `data_type` of `None` marks untyped bytes, which suit any parameter of their kind.
#[non_exhaustive]
pub enum Arg<'a> {
    /// A scalar, vector or struct, passed by value.
    Value {
        /// Its bytes, in the device's order.
        bytes: Vec<u8>,
        /// Its type.
        data_type: Option<DataType>,
    },
    /// A buffer on the device.
    Buffer {
        /// Its memory.
        buffer: &'a RawBuffer,
        /// The type of its elements.
        data_type: Option<DataType>,
    },
    /// Borrowed memory for a `const` or `constant` pointer. The CPU does not copy it.
    Slice {
        /// Its bytes.
        bytes: &'a [u8],
        /// The type of its elements.
        data_type: Option<DataType>,
    },
    /// Borrowed memory that the kernel may write. The CPU does not copy it.
    SliceMut {
        /// Its bytes.
        bytes: &'a mut [u8],
        /// The type of its elements.
        data_type: Option<DataType>,
    },
    /// A null pointer.
    Null,
    /// This many bytes of local memory for each work-group. [`Arg::local`] counts elements.
    Local(u64),
    /// An image, which [`ImageLayout::view`] makes.
    Image {
        /// Its size and format.
        layout: ImageLayout,
        /// The buffer or slice that holds its texels.
        texels: Box<Arg<'a>>,
    },
    /// A sampler.
    Sampler(Sampler),
}

impl Signature {
    /// Checks that there is one argument for each parameter, and that each suits its own.
    ///
    /// A buffer of scalars suits a pointer to vectors of them, and the other way round. Any buffer
    /// suits a pointer to `void` or to a struct, except one of structs of another size.
    pub fn check_args(&self, args: &[Arg<'_>]) -> Result<(), DeviceError> {
        if args.len() != self.params.len() {
            return Err(DeviceError::ArgumentCount {
                signature: self.to_string(),
                expected: self.params.len(),
                given: args.len(),
            });
        }
        self.params.iter().zip(args).try_for_each(|(param, arg)| match (&param.kind, arg) {
            (&ParamKind::Image(ty), Arg::Image { layout, texels }) => {
                crate::image_arg::check(param, ty, layout, texels)
            }
            (kind, _) if arg.suits(kind) => Ok(()),
            (kind, _) => Err(param.mismatch(format_args!("{arg}{}", arg.remedy(kind)))),
        })
    }
}

impl Param {
    /// The error for an argument that does not suit this parameter. `given` is a noun phrase.
    #[doc(hidden)]
    pub fn mismatch(&self, given: impl fmt::Display) -> DeviceError {
        let expected = match &self.kind {
            ParamKind::Value(DataType::Opaque { name, size: Some(size) }) => {
                format!("{name} /* {size} bytes */")
            }
            kind => kind.to_string(),
        };
        DeviceError::ArgumentType { param: self.name.clone(), expected, given: given.to_string() }
    }
}

impl Arg<'_> {
    /// Local memory for `len` elements in each work-group. Three lanes take the room of four.
    pub fn local<T: Element>(len: usize) -> Self {
        let stride = T::data_type().size().unwrap_or(size_of::<T>() as u64);
        Self::Local(stride.saturating_mul(len as u64))
    }

    /// The end of the message for an argument that does not suit `kind`, where the two types
    /// alone do not show what to write.
    fn remedy(&self, kind: &ParamKind) -> &'static str {
        let elements = match self {
            Self::Buffer { data_type, .. }
            | Self::Slice { data_type, .. }
            | Self::SliceMut { data_type, .. } => data_type.as_ref(),
            _ => None,
        };
        match (self, kind) {
            (_, ParamKind::Local(_)) => "; pass `Arg::local::<T>(len)`",
            (Self::Slice { .. }, ParamKind::Buffer { read_only: false, .. }) => {
                "; lend it with `&mut`, since the kernel may write it"
            }
            (_, ParamKind::Buffer { element: DataType::Vector(_, 3), .. })
                if matches!(elements, Some(DataType::Vector(_, 3))) =>
            {
                "; three lanes take the room of four, so pass `[T; 4]` elements"
            }
            (_, ParamKind::Image(_)) if elements.is_some() => {
                "; pass it through `ImageLayout::view`"
            }
            _ => "",
        }
    }

    fn suits(&self, kind: &ParamKind) -> bool {
        match (self, kind) {
            (Self::Value { bytes, data_type }, ParamKind::Value(wanted)) => {
                value_suits(bytes.len() as u64, data_type.as_ref(), wanted)
            }
            (Self::Slice { .. }, ParamKind::Buffer { read_only: false, .. }) => false,
            (
                Self::Buffer { data_type, .. }
                | Self::Slice { data_type, .. }
                | Self::SliceMut { data_type, .. },
                ParamKind::Buffer { element, .. },
            ) => data_type.as_ref().is_none_or(|given| elements_suit(given, element)),
            (Self::Null, ParamKind::Buffer { .. }) | (Self::Local(_), ParamKind::Local(_)) => true,
            (Self::Sampler(_), ParamKind::Sampler) => true,
            _ => false,
        }
    }
}

fn value_suits(size: u64, given: Option<&DataType>, wanted: &DataType) -> bool {
    let fills = match *wanted {
        DataType::Vector(scalar, 3) if size == 3 * scalar.size() => true,
        _ => wanted.size() == Some(size),
    };
    let scalars = given.zip(wanted.scalar());
    fills && scalars.is_none_or(|(given, wanted)| given.scalar() == Some(wanted))
}

fn elements_suit(given: &DataType, wanted: &DataType) -> bool {
    match (given, wanted) {
        // `[T; 3]` is packed, whereas a kernel's three lanes take the room of four.
        (DataType::Vector(_, 3), DataType::Vector(_, 3)) => false,
        (DataType::Opaque { size, .. }, DataType::Opaque { size: Some(wanted), .. }) => {
            size.is_none_or(|size| size == *wanted)
        }
        (_, DataType::Opaque { .. }) => true,
        _ => given.scalar() == wanted.scalar(),
    }
}

/// Says what the argument is, as a noun phrase for error messages.
impl fmt::Display for Arg<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let elements = |data_type: &Option<DataType>| match data_type {
            Some(ty @ DataType::Vector(_, 3)) => format!("packed `{ty}`"),
            Some(DataType::Opaque { name, size: Some(size) }) => format!("`{name}` ({size} bytes)"),
            Some(ty) => format!("`{ty}`"),
            None => "bytes".to_owned(),
        };
        match self {
            Self::Value { bytes, data_type: None } => write!(f, "a value of {} bytes", bytes.len()),
            Self::Value { data_type, .. } => write!(f, "a value of type {}", elements(data_type)),
            Self::Buffer { data_type, .. } => write!(f, "a buffer of {}", elements(data_type)),
            Self::Slice { data_type, .. } => {
                write!(f, "a read-only slice of {}", elements(data_type))
            }
            Self::SliceMut { data_type, .. } => write!(f, "a slice of {}", elements(data_type)),
            Self::Null => f.write_str("a null pointer"),
            Self::Local(bytes) => write!(f, "{bytes} bytes of local memory"),
            Self::Image { layout, .. } => write!(f, "an image of {layout}"),
            Self::Sampler(_) => f.write_str("a sampler"),
        }
    }
}

impl fmt::Debug for Arg<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Arg({self})")
    }
}

impl<T: Element> From<T> for Arg<'_> {
    fn from(value: T) -> Self {
        Self::Value { bytes: bytemuck::bytes_of(&value).to_vec(), data_type: Some(T::data_type()) }
    }
}

impl<'a, T: Element> From<&'a Buffer<T>> for Arg<'a> {
    fn from(buffer: &'a Buffer<T>) -> Self {
        Self::Buffer { buffer: buffer.as_raw(), data_type: Some(T::data_type()) }
    }
}

impl<'a> From<&'a RawBuffer> for Arg<'a> {
    fn from(buffer: &'a RawBuffer) -> Self {
        Self::Buffer { buffer, data_type: None }
    }
}

impl<'a, T: Element> From<&'a [T]> for Arg<'a> {
    fn from(slice: &'a [T]) -> Self {
        Self::Slice { bytes: bytemuck::cast_slice(slice), data_type: Some(T::data_type()) }
    }
}

impl<'a, T: Element> From<&'a mut [T]> for Arg<'a> {
    fn from(slice: &'a mut [T]) -> Self {
        Self::SliceMut { bytes: bytemuck::cast_slice_mut(slice), data_type: Some(T::data_type()) }
    }
}

impl<'a, T: Element> From<&'a Vec<T>> for Arg<'a> {
    fn from(vector: &'a Vec<T>) -> Self {
        vector.as_slice().into()
    }
}

impl<'a, T: Element> From<&'a mut Vec<T>> for Arg<'a> {
    fn from(vector: &'a mut Vec<T>) -> Self {
        vector.as_mut_slice().into()
    }
}

impl<'a, T: Element, const N: usize> From<&'a [T; N]> for Arg<'a> {
    fn from(array: &'a [T; N]) -> Self {
        array.as_slice().into()
    }
}

impl<'a, T: Element, const N: usize> From<&'a mut [T; N]> for Arg<'a> {
    fn from(array: &'a mut [T; N]) -> Self {
        array.as_mut_slice().into()
    }
}
