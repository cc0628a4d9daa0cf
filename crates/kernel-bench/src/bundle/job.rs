//! A launch with its inputs, in a form that can be stored.

use anyhow::Result;
use gpu_launch::abi::{
    Arg, Device, Executable, ImageDim, ImageFormat, ImageLayout, NdRange, RawBuffer, Sampler,
    Signature,
};
use serde::{Deserialize, Serialize};

/// Each buffer lies between this many bytes of [`FENCE`], which must stay as they are.
const MARGIN: usize = 256;
const FENCE: u8 = 0x5a;

/// A range, and an argument for each parameter. `B` stands for a buffer's bytes.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Job<B = Vec<u8>> {
    global: Vec<usize>,
    local: Vec<usize>,
    offset: Vec<usize>,
    pub(crate) args: Vec<Argument<B>>,
}

/// What one parameter is given.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Argument<B = Vec<u8>> {
    /// The bytes of a value.
    Value(Vec<u8>),
    /// A buffer, or an image's texels.
    Buffer {
        /// The bytes that it starts with.
        start: B,
        /// How far it may end from the answer, if it holds `float`s that need not be exact.
        tolerance: Option<f64>,
        /// The kind, extents and format of the image, if it is one.
        image: Option<(ImageDim, Vec<u32>, ImageFormat)>,
    },
    /// A sampler.
    Sampler(Sampler),
    /// This many bytes of local memory.
    Local(u64),
    /// A null pointer.
    Null,
}

impl Job {
    /// A job for a kernel with this signature. Every device will use the same work-group size.
    pub fn new(range: NdRange, signature: &Signature, args: Vec<Argument>) -> Result<Self> {
        let geometry = range.resolve(signature, &Default::default())?;
        let [global, local, offset] =
            [geometry.global, geometry.local.map(u64::from), geometry.offset].map(|sizes| {
                sizes[..geometry.dims as usize].iter().map(|&size| size as usize).collect()
            });
        Ok(Self { global, local, offset, args })
    }

    /// Launches a kernel, and gives the bytes of each buffer afterwards.
    ///
    /// # Safety
    ///
    /// The kernel has no undefined behaviour in this job, or the device checks it.
    #[expect(unsafe_code, reason = "calls compiled code")]
    pub(crate) unsafe fn run(
        &self,
        device: &dyn Device,
        kernel: &impl Executable,
    ) -> Result<Vec<Vec<u8>>> {
        let fence = [FENCE; MARGIN];
        let upload = |start: &Vec<u8>| -> Result<[RawBuffer; 2]> {
            let whole = device.allocate((start.len() + 2 * MARGIN) as u64)?;
            whole.write(&[&fence, &start[..], &fence].concat())?;
            Ok([whole.slice(MARGIN as u64, start.len() as u64)?, whole])
        };
        let uploaded = self.try_map(upload)?;
        let mut args = uploaded.args.iter().map(as_arg).collect::<Result<Vec<_>>>()?;
        let range = NdRange::new(&self.global).with_local(&self.local).with_offset(&self.offset);
        // SAFETY: the caller vouches for the kernel.
        unsafe { kernel.launch_unchecked(range, &mut args) }?.wait()?;

        let download = |([_, whole], _): (&[RawBuffer; 2], _)| {
            let bytes = whole.clone().typed::<u8>().to_vec()?;
            let inner = bytes.strip_prefix(&fence).and_then(|rest| rest.strip_suffix(&fence));
            inner.map(<[u8]>::to_vec).ok_or_else(|| anyhow::anyhow!("it wrote outside a buffer"))
        };
        uploaded.buffers().map(download).collect()
    }
}

impl<B> Job<B> {
    /// Each buffer, with its tolerance.
    pub(crate) fn buffers(&self) -> impl Iterator<Item = (&B, Option<f64>)> {
        self.args.iter().filter_map(|arg| match arg {
            Argument::Buffer { start, tolerance, .. } => Some((start, *tolerance)),
            _ => None,
        })
    }

    /// The same job, with its buffers in another form.
    pub(crate) fn try_map<C>(&self, convert: impl Fn(&B) -> Result<C>) -> Result<Job<C>> {
        let args = self.args.iter().map(|arg| {
            Ok(match *arg {
                Argument::Value(ref bytes) => Argument::Value(bytes.clone()),
                Argument::Buffer { ref start, tolerance, ref image } => {
                    Argument::Buffer { start: convert(start)?, tolerance, image: image.clone() }
                }
                Argument::Sampler(sampler) => Argument::Sampler(sampler),
                Argument::Local(bytes) => Argument::Local(bytes),
                Argument::Null => Argument::Null,
            })
        });
        let [global, local, offset] = [&self.global, &self.local, &self.offset].map(Vec::clone);
        Ok(Job { global, local, offset, args: args.collect::<Result<_>>()? })
    }
}

fn as_arg(arg: &Argument<[RawBuffer; 2]>) -> Result<Arg<'_>> {
    Ok(match arg {
        Argument::Value(bytes) => Arg::Value { bytes: bytes.clone(), data_type: None },
        Argument::Buffer { start: [inner, _], image: None, .. } => inner.into(),
        Argument::Buffer { start: [inner, _], image: Some((dim, extents, format)), .. } => {
            ImageLayout::new(*dim, extents, *format)?.view(inner)
        }
        Argument::Sampler(sampler) => Arg::Sampler(*sampler),
        Argument::Local(bytes) => Arg::Local(*bytes),
        Argument::Null => Arg::Null,
    })
}
