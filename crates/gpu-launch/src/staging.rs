//! Puts the caller's arguments on the device.

use kernel_abi::{
    Arg, Device, DeviceError, ImageLayout, LaunchDescription, Param, ParamKind, RawBuffer,
};

use crate::Gpu;
use crate::driver::RawArg;

/// The arguments of the signature's parameters, with a copy on the device of each borrowed slice.
#[derive(Default)]
pub(crate) struct Staged {
    pub(crate) args: Vec<RawArg>,
    pub(crate) indirect: Vec<RawBuffer>,
    /// For each parameter, the bytes that it points to, and whether it may write them.
    extents: Vec<(u64, bool)>,
    /// The copies of the slices that were lent for writing, by parameter.
    results: Vec<(usize, RawBuffer)>,
}

impl Staged {
    pub(crate) fn new(
        gpu: &Gpu,
        description: &LaunchDescription,
        args: &[Arg<'_>],
    ) -> Result<Self, DeviceError> {
        description.signature.check_args(args)?;
        gpu.info().limits.check_local_memory(args)?;
        let mut staged = Self::default();
        for (param, arg) in description.signature.params.iter().zip(args) {
            let raw = match arg {
                Arg::Value { bytes, .. } => RawArg::Value(padded(bytes, param)),
                Arg::Null => RawArg::Null,
                &Arg::Local(bytes) => RawArg::Local(bytes),
                Arg::Sampler(sampler) if description.software_images => {
                    RawArg::Value(sampler.bits().to_le_bytes().to_vec())
                }
                &Arg::Sampler(sampler) => RawArg::Sampler(sampler),
                Arg::Image { layout, texels } => {
                    let texels = staged.memory(gpu, param, texels)?;
                    staged.image(gpu, *layout, texels, description.software_images)?
                }
                memory => {
                    let buffer = staged.memory(gpu, param, memory)?;
                    if let Some(address) = gpu.driver.address(&buffer) {
                        check_alignment(param, address, description.checked)?;
                    }
                    RawArg::Buffer(buffer)
                }
            };
            let size = match &raw {
                RawArg::Buffer(buffer) => buffer.size(),
                &RawArg::Local(bytes) => bytes,
                _ => 0,
            };
            staged.extents.push((size, !matches!(arg, Arg::Slice { .. })));
            staged.args.push(raw);
        }
        Ok(staged)
    }

    pub(crate) fn size_of(&self, param: u32) -> u64 {
        self.extents.get(param as usize).map_or(0, |&(size, _)| size)
    }

    pub(crate) fn writable_size_of(&self, param: u32) -> u64 {
        self.extents.get(param as usize).map_or(0, |&(size, writable)| size * u64::from(writable))
    }

    pub(crate) fn has_results(&self) -> bool {
        !self.results.is_empty()
    }

    /// Updates the slices that were lent for writing.
    pub(crate) fn copy_back(&self, args: &mut [Arg<'_>]) -> Result<(), DeviceError> {
        for (param, copy) in &self.results {
            let arg = match &mut args[*param] {
                Arg::Image { texels, .. } => &mut **texels,
                other => other,
            };
            if let Arg::SliceMut { bytes, .. } = arg {
                copy.read(bytes)?;
            }
        }
        Ok(())
    }

    fn memory(
        &mut self,
        gpu: &Gpu,
        param: &Param,
        arg: &Arg<'_>,
    ) -> Result<RawBuffer, DeviceError> {
        match arg {
            Arg::Buffer { buffer, .. } if gpu.driver.owns(buffer) => Ok((*buffer).clone()),
            Arg::Buffer { .. } => Err(param.mismatch("a buffer of another device")),
            Arg::Slice { bytes, .. } => gpu.upload(bytes),
            Arg::SliceMut { bytes, .. } => {
                let copy = gpu.upload(bytes)?;
                self.results.push((self.args.len(), copy.clone()));
                Ok(copy)
            }
            other => Err(param.mismatch(other)),
        }
    }

    fn image(
        &mut self,
        gpu: &Gpu,
        layout: ImageLayout,
        texels: RawBuffer,
        in_software: bool,
    ) -> Result<RawArg, DeviceError> {
        let Some(address) = gpu.driver.address(&texels).filter(|_| in_software) else {
            return Ok(RawArg::Image { layout, texels });
        };
        self.indirect.push(texels);
        Ok(RawArg::Buffer(gpu.upload(bytemuck::cast_slice(&layout.descriptor(address).0))?))
    }
}

/// A misaligned access is a fault on some GPUs. Checked code counts on the alignment of a buffer's
/// scalars, and unchecked code on that of its vectors.
fn check_alignment(param: &Param, address: u64, checked: bool) -> Result<(), DeviceError> {
    let ParamKind::Buffer { element, .. } = &param.kind else { return Ok(()) };
    let Some(scalar) = element.scalar() else { return Ok(()) };
    match element.size().filter(|_| !checked).unwrap_or(scalar.size()) {
        size if address.is_multiple_of(size) => Ok(()),
        size => {
            Err(param.mismatch(format!("memory at an address that is not a multiple of {size}")))
        }
    }
}

/// A vector of three may come without its fourth lane.
fn padded(bytes: &[u8], param: &Param) -> Vec<u8> {
    let mut bytes = bytes.to_vec();
    if let ParamKind::Value(ty) = &param.kind {
        bytes.resize(ty.size().map_or(bytes.len(), |size| size as usize), 0);
    }
    bytes
}
