//! Memory that stays on a device between launches.

use std::any::Any;
use std::fmt;
use std::marker::PhantomData;
use std::ops::{Bound, RangeBounds};
use std::sync::Arc;

use bytemuck::Pod;

use crate::{DataType, Device, DeviceError, ScalarType};

/// An array on a device, or a sub-range of one. Clones and sub-ranges share its memory.
///
/// ```
/// use kernel_abi::Buffer;
///
/// # let memory = kernel_abi::internal::HostMemory::zeroed(16)?;
/// # let numbers: Buffer<u32> = kernel_abi::RawBuffer::new(memory).typed();
/// // `numbers` is what `Buffer::<u32>::zeros(&device, 4)?` gave.
/// numbers.slice(1..3)?.write(&[7, 8])?;
/// assert_eq!(numbers.to_vec()?, [0, 7, 8, 0]);
/// # Ok::<(), kernel_abi::DeviceError>(())
/// ```
#[derive(Clone, Debug)]
pub struct Buffer<T> {
    raw: RawBuffer,
    element: PhantomData<fn() -> T>,
}

impl<T: Element> Buffer<T> {
    /// A buffer of `len` zeros.
    pub fn zeros(device: &(impl Device + ?Sized), len: usize) -> Result<Self, DeviceError> {
        Ok(device.allocate((len as u64).saturating_mul(Self::STRIDE))?.typed())
    }

    /// A buffer that holds a copy of `data`.
    pub fn from_slice(device: &(impl Device + ?Sized), data: &[T]) -> Result<Self, DeviceError> {
        let buffer = Self::zeros(device, data.len())?;
        buffer.write(data)?;
        Ok(buffer)
    }

    const STRIDE: u64 = {
        assert!(size_of::<T>() > 0, "a buffer's elements need a size");
        size_of::<T>() as u64
    };

    /// The number of elements.
    pub fn len(&self) -> usize {
        (self.raw.len / Self::STRIDE) as usize
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// A sub-range. A kernel sees its first element at index 0, and is bounded by its end.
    pub fn slice(&self, range: impl RangeBounds<usize>) -> Result<Self, DeviceError> {
        let len = self.len() as u64;
        let start = match range.start_bound() {
            Bound::Included(&start) => start as u64,
            Bound::Excluded(&before) => (before as u64).saturating_add(1),
            Bound::Unbounded => 0,
        };
        let end = match range.end_bound() {
            Bound::Included(&last) => (last as u64).saturating_add(1),
            Bound::Excluded(&end) => end as u64,
            Bound::Unbounded => len,
        };
        check_range(start, end, len)?;
        Ok(self.raw.slice(start * Self::STRIDE, (end - start) * Self::STRIDE)?.typed())
    }

    /// Overwrites the first `data.len()` elements, after the launches so far.
    pub fn write(&self, data: &[T]) -> Result<(), DeviceError> {
        check_range(0, data.len() as u64, self.len() as u64)?;
        self.raw.write(bytemuck::cast_slice(data))
    }

    /// Copies out the first `data.len()` elements, after the launches so far.
    pub fn read(&self, data: &mut [T]) -> Result<(), DeviceError> {
        check_range(0, data.len() as u64, self.len() as u64)?;
        self.raw.read(bytemuck::cast_slice_mut(data))
    }

    /// Copies out every element, after the launches so far.
    pub fn to_vec(&self) -> Result<Vec<T>, DeviceError> {
        let mut data = bytemuck::try_zeroed_vec(self.len())
            .map_err(|()| DeviceError::OutOfMemory { bytes: self.raw.len })?;
        self.read(&mut data)?;
        Ok(data)
    }

    /// The same memory without a type, which suits any buffer parameter.
    pub fn as_raw(&self) -> &RawBuffer {
        &self.raw
    }
}

/// A range of bytes in a device's memory.
#[derive(Clone, Debug)]
pub struct RawBuffer {
    memory: Arc<dyn Memory>,
    offset: u64,
    len: u64,
}

impl RawBuffer {
    /// All of an allocation. Devices call this in [`Device::allocate`].
    #[doc(hidden)]
    pub fn new(memory: impl Memory) -> Self {
        Self { len: memory.size(), offset: 0, memory: Arc::new(memory) }
    }

    /// The same memory as an array of `T`, less any bytes that do not fill an element.
    pub fn typed<T: Element>(self) -> Buffer<T> {
        let len = self.len - self.len % Buffer::<T>::STRIDE;
        Buffer { raw: Self { len, ..self }, element: PhantomData }
    }

    /// The allocation, if it is of the kind `M`. This is how a device knows its own buffers.
    #[doc(hidden)]
    pub fn memory<M: Memory>(&self) -> Option<&M> {
        (&*self.memory as &dyn Any).downcast_ref()
    }

    /// Where the range starts in its allocation, in bytes.
    pub fn offset(&self) -> u64 {
        self.offset
    }

    /// The size in bytes.
    pub fn size(&self) -> u64 {
        self.len
    }

    /// The `size` bytes from `offset` on.
    pub fn slice(&self, offset: u64, size: u64) -> Result<Self, DeviceError> {
        check_range(offset, offset.saturating_add(size), self.len)?;
        Ok(Self { memory: Arc::clone(&self.memory), offset: self.offset + offset, len: size })
    }

    /// Overwrites the first `bytes.len()` bytes, after the launches so far.
    pub fn write(&self, bytes: &[u8]) -> Result<(), DeviceError> {
        check_range(0, bytes.len() as u64, self.len)?;
        self.memory.write(self.offset, bytes)
    }

    /// Copies out the first `bytes.len()` bytes, after the launches so far.
    pub fn read(&self, bytes: &mut [u8]) -> Result<(), DeviceError> {
        check_range(0, bytes.len() as u64, self.len)?;
        self.memory.read(self.offset, bytes)
    }
}

/// Fails unless `bytes` fit at `offset` in an allocation of `size` bytes.
pub fn check_copy(offset: u64, bytes: &[u8], size: u64) -> Result<(), DeviceError> {
    check_range(offset, offset.saturating_add(bytes.len() as u64), size)
}

fn check_range(start: u64, end: u64, len: u64) -> Result<(), DeviceError> {
    if start <= end && end <= len {
        Ok(())
    } else {
        Err(DeviceError::BufferRange { start, end, len })
    }
}

/// One allocation on a device, which each kind of device implements. It is freed when dropped.
pub trait Memory: Any + Send + Sync + fmt::Debug {
    /// The size in bytes.
    fn size(&self) -> u64;
    /// Copies out bytes from `offset` on, after the launches so far.
    fn read(&self, offset: u64, bytes: &mut [u8]) -> Result<(), DeviceError>;
    /// Overwrites bytes from `offset` on, after the launches so far.
    fn write(&self, offset: u64, bytes: &[u8]) -> Result<(), DeviceError>;
}

/// A Rust type that kernels can take: numbers, arrays of them as vectors, and plain structs.
///
/// ```
/// #[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
/// #[repr(C)]
/// struct Particle { position: [f32; 4], velocity: [f32; 4] }
///
/// impl kernel_abi::Element for Particle {}
/// ```
pub trait Element: Pod {
    /// The matching type in a kernel. By default it is a struct of this size.
    fn data_type() -> DataType {
        let name = std::any::type_name::<Self>().to_owned();
        DataType::Opaque { name, size: Some(size_of::<Self>() as u64) }
    }
}

macro_rules! elements {
    ($($rust:ty => $scalar:ident),*) => {$(
        impl Element for $rust {
            fn data_type() -> DataType {
                DataType::Scalar(ScalarType::$scalar)
            }
        }
        elements!(@vectors $rust, $scalar, 2 3 4 8 16);
    )*};
    (@vectors $rust:ty, $scalar:ident, $($lanes:literal)*) => {$(
        impl Element for [$rust; $lanes] {
            fn data_type() -> DataType {
                DataType::Vector(ScalarType::$scalar, $lanes)
            }
        }
    )*};
}

elements!(
    i8 => I8, u8 => U8, i16 => I16, u16 => U16, i32 => I32, u32 => U32, i64 => I64, u64 => U64,
    half::f16 => F16, f32 => F32, f64 => F64
);
