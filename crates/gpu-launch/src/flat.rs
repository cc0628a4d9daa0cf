//! Launches for the drivers whose pointers are plain addresses.

use kernel_abi::internal::Dispatch;
use kernel_abi::{DeviceError, RawBuffer};

use crate::driver::{Launch, RawArg};

impl Launch {
    /// The grids that cover the range, with at most `max_groups` groups along each axis.
    ///
    /// `address` says where kernels see a buffer. Each grid gets the same local memory, which may
    /// be at most `max_local_bytes`.
    pub fn dispatches(
        &self,
        max_groups: [u32; 3],
        max_local_bytes: u64,
        address: impl Fn(&RawBuffer) -> Option<u64>,
    ) -> Result<impl Iterator<Item = Dispatch>, DeviceError> {
        let refusal = |what| DeviceError::Unsupported(format!("this device cannot take {what}"));
        let (mut params, mut local_bytes) = (Vec::new(), 0_u64);
        for arg in &self.args {
            let word = match arg {
                RawArg::Value(bytes) => {
                    params.push(bytes.clone());
                    continue;
                }
                RawArg::Buffer(buffer) => {
                    address(buffer).ok_or_else(|| refusal("a buffer of another"))?
                }
                RawArg::Null | RawArg::Range(_) => 0,
                &RawArg::Local(bytes) => {
                    let start = local_bytes.checked_next_multiple_of(Dispatch::LOCAL_ALIGN);
                    let start = start.unwrap_or(u64::MAX);
                    local_bytes = start.saturating_add(bytes);
                    start
                }
                RawArg::Image { .. } | RawArg::Sampler(_) => {
                    return Err(refusal("images that are not sampled in software"));
                }
            };
            params.push(word.to_le_bytes().to_vec());
        }
        if local_bytes > max_local_bytes {
            let what = "the local memory of the arguments".to_owned();
            return Err(DeviceError::Limit { what, needed: local_bytes, limit: max_local_bytes });
        }
        Ok(self.geometry.pieces(max_groups).map(move |piece| {
            let mut params = params.clone();
            for (param, arg) in params.iter_mut().zip(&self.args) {
                if let RawArg::Range(value) = *arg {
                    param.copy_from_slice(&piece.value(value).to_le_bytes());
                }
            }
            Dispatch { groups: piece.groups, local: piece.local, local_bytes, params }
        }))
    }

    /// Each buffer that the kernel can reach, after the position of its parameter if it has one.
    pub fn buffers(&self) -> impl Iterator<Item = (Option<usize>, &RawBuffer)> {
        let direct = self.args.iter().enumerate().filter_map(|(position, arg)| match arg {
            RawArg::Buffer(buffer) | RawArg::Image { texels: buffer, .. } => {
                Some((Some(position), buffer))
            }
            _ => None,
        });
        direct.chain(self.indirect.iter().map(|buffer| (None, buffer)))
    }
}
