//! How to pass arguments to a kernel in an AMD code object.

use serde::{Deserialize, Serialize};

use crate::DeviceError;

/// The part of a code object's metadata that a launcher needs.
///
/// ```
/// use kernel_abi::amdgpu::{Field, Layout};
///
/// let mut layout = Layout::default();
/// layout.params = vec![Field { offset: 0, bytes: 1 }, Field { offset: 4, bytes: 2 }];
/// assert_eq!(layout.pack(&[&[7][..], &[8, 9]])?, [7, 0, 0, 0, 8, 9]);
/// # Ok::<(), kernel_abi::DeviceError>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Layout {
    /// Where each parameter of the lowered kernel lies in the argument block.
    pub params: Vec<Field>,
    /// The fields after those, which AMD's runtime fills, by names such as `hidden_group_size_x`.
    pub runtime_fields: Vec<(String, Field)>,
    /// The size of the whole block.
    pub block_bytes: u32,
    /// The local memory of the kernel's own variables. That of `local` arguments comes after it.
    pub local_bytes: u32,
    /// The most work-items in a group.
    pub max_group_items: u32,
}

/// A place in the argument block.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Field {
    /// Its first byte.
    pub offset: u32,
    /// Its size.
    pub bytes: u32,
}

impl Layout {
    /// The block up to the end of the parameters, unless the values do not fit them.
    pub fn pack(&self, values: &[impl AsRef<[u8]>]) -> Result<Vec<u8>, DeviceError> {
        let misfit = || DeviceError::Description("the arguments do not fit its layout".to_owned());
        if values.len() != self.params.len() {
            return Err(misfit());
        }
        let mut block = Vec::new();
        for (field, value) in self.params.iter().zip(values) {
            if value.as_ref().len() != field.bytes as usize || (field.offset as usize) < block.len()
            {
                return Err(misfit());
            }
            block.resize(field.offset as usize, 0);
            block.extend(value.as_ref());
        }
        Ok(block)
    }
}
