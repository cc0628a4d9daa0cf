//! A case: a launch's range and inputs, with the results that every device must give.

use std::fmt::Debug;

use kernelsmith::abi::{DataType, ImageLayout, Sampler};
use kernelsmith::{Element, NdRange};

/// Each method after [`new`](Self::new) that takes data adds the next parameter's argument.
pub(crate) struct Case {
    pub(crate) range: NdRange,
    pub(crate) cl_options: &'static str,
    pub(crate) needs_subnormals: bool,
    pub(crate) args: Vec<Given>,
}

pub(crate) enum Given {
    Value {
        bytes: Vec<u8>,
        data_type: DataType,
    },
    Buffer {
        start: Vec<u8>,
        data_type: DataType,
        judge: Judge,
        /// What the judge allows, if it is not exact.
        tolerance: Option<f64>,
        image: Option<ImageLayout>,
    },
    Sampler(Sampler),
    Local(u64),
    Null,
}

/// Says what is wrong with a buffer's final bytes, if anything is.
type Judge = Box<dyn Fn(&[u8]) -> Option<String>>;

impl Case {
    pub(crate) fn new(range: impl Into<NdRange>) -> Self {
        Self { range: range.into(), cl_options: "", needs_subnormals: false, args: Vec::new() }
    }

    /// A one-dimensional range in groups of `local`.
    pub(crate) fn in_groups(global: usize, local: usize) -> Self {
        Self::new(NdRange::from(global).with_local([local]))
    }

    pub(crate) fn cl_options(self, cl_options: &'static str) -> Self {
        Self { cl_options, ..self }
    }

    /// Leaves out Vulkan devices, which may flush subnormal numbers.
    pub(crate) fn needs_subnormals(self) -> Self {
        Self { needs_subnormals: true, ..self }
    }

    pub(crate) fn value<T: Element>(self, value: T) -> Self {
        let bytes = bytemuck::bytes_of(&value).to_vec();
        self.with(Given::Value { bytes, data_type: T::data_type() })
    }

    /// A buffer that must not change.
    pub(crate) fn input<T: Element + Debug>(self, data: &[T]) -> Self {
        self.changes(data, data)
    }

    /// A buffer that starts as junk, and must end as exactly `end`.
    pub(crate) fn output<T: Element + Debug>(self, end: &[T]) -> Self {
        self.changes(&junk(end.len()), end)
    }

    /// A buffer that must go from `start` to exactly `end`.
    pub(crate) fn changes<T: Element + Debug>(self, start: &[T], end: &[T]) -> Self {
        let same = |got: T, want: T| bytemuck::bytes_of(&got) == bytemuck::bytes_of(&want);
        self.buffer(start, end, None, same)
    }

    /// A buffer of floats that starts as junk, and must end within `tolerance` of `end`.
    pub(crate) fn output_near(self, end: &[f64], tolerance: f64) -> Self {
        let near = move |got: f32, want: f64| (f64::from(got) - want).abs() <= tolerance;
        self.buffer(&junk(end.len()), end, Some(tolerance), near)
    }

    /// Makes the last buffer the texels of an image.
    pub(crate) fn seen_as(mut self, layout: ImageLayout) -> Self {
        let Some(Given::Buffer { image, .. }) = self.args.last_mut() else { panic!("no buffer") };
        *image = Some(layout);
        self
    }

    pub(crate) fn sampler(self, sampler: Sampler) -> Self {
        self.with(Given::Sampler(sampler))
    }

    pub(crate) fn local(self, bytes: u64) -> Self {
        self.with(Given::Local(bytes))
    }

    pub(crate) fn null(self) -> Self {
        self.with(Given::Null)
    }

    fn buffer<T: Element + Debug, E: Copy + Debug + 'static>(
        self,
        start: &[T],
        end: &[E],
        tolerance: Option<f64>,
        agree: impl Fn(T, E) -> bool + 'static,
    ) -> Self {
        assert_eq!(start.len(), end.len());
        let end = end.to_vec();
        let judge = Box::new(move |bytes: &[u8]| {
            let got: Vec<T> = bytemuck::pod_collect_to_vec(bytes);
            let wrong: Vec<_> = (0..end.len()).filter(|&i| !agree(got[i], end[i])).collect();
            let (&at, count, len) = (wrong.first()?, wrong.len(), end.len());
            Some(format!("[{at}] is {:?}, not {:?} ({count} of {len} differ)", got[at], end[at]))
        });
        let start = bytemuck::cast_slice(start).to_vec();
        self.with(Given::Buffer { start, data_type: T::data_type(), judge, tolerance, image: None })
    }

    fn with(mut self, arg: Given) -> Self {
        self.args.push(arg);
        self
    }
}

/// Values that no case expects, so that an element that was never written shows.
fn junk<T: Element>(len: usize) -> Vec<T> {
    bytemuck::pod_collect_to_vec(&vec![0xdb_u8; len * size_of::<T>()])
}
