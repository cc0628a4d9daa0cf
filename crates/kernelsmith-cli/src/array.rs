//! The arrays that go into and come out of a launch.

use std::fmt;

use anyhow::{Context, Result};
use kernelsmith::abi::ScalarType;

use crate::npy::Dtype;
use crate::number;

/// Little-endian items in C order.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Array {
    pub(crate) dtype: Dtype,
    pub(crate) shape: Vec<usize>,
    pub(crate) data: Vec<u8>,
}

impl Array {
    pub(crate) fn zeros(dtype: Dtype, shape: Vec<usize>) -> Result<Self> {
        let bytes = byte_count(&dtype, &shape).context("its size overflows 64 bits")?;
        let data = bytemuck::try_zeroed_vec(bytes).ok();
        let data = data.with_context(|| format!("out of memory: cannot allocate {bytes} bytes"))?;
        Ok(Self { dtype, shape, data })
    }

    /// A flat array of these bytes.
    pub(crate) fn of(scalar: ScalarType, data: Vec<u8>) -> Self {
        Self { dtype: scalar.into(), shape: vec![data.len() / scalar.size() as usize], data }
    }
}

/// The size of an array's data, unless it overflows.
pub(crate) fn byte_count(dtype: &Dtype, shape: &[usize]) -> Option<usize> {
    shape.iter().try_fold(dtype.size(), |bytes, &len| bytes.checked_mul(len))
}

/// The numbers in order, or the bytes of records.
impl fmt::Display for Array {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ty = self.dtype.scalar().unwrap_or(ScalarType::U8);
        let numbers = self.data.chunks_exact(ty.size() as usize).map(|n| number::to_text(n, ty));
        write!(f, "[{}]", numbers.collect::<Vec<_>>().join(", "))
    }
}
