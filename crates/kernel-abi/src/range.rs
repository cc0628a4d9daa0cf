//! The work-items of a launch.

use crate::{DeviceError, Limits, Signature};

/// A box of work-items in one, two or three dimensions.
///
/// ```
/// use kernel_abi::NdRange;
///
/// let row = NdRange::from(1000).with_local(100);
/// let picture = NdRange::from([640, 480]).with_local([16, 8]).with_offset([0, 32]);
/// assert_ne!(row, picture);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct NdRange {
    global: Extent,
    local: Option<Extent>,
    offset: Option<Extent>,
}

/// A number for each axis of a range: an array, a slice or a `Vec`, or a bare number for one axis.
pub trait PerAxis {
    /// The numbers, starting with x's.
    fn per_axis(&self) -> &[usize];
}

impl PerAxis for usize {
    fn per_axis(&self) -> &[usize] {
        std::slice::from_ref(self)
    }
}

impl PerAxis for [usize] {
    fn per_axis(&self) -> &[usize] {
        self
    }
}

impl<const N: usize> PerAxis for [usize; N] {
    fn per_axis(&self) -> &[usize] {
        self
    }
}

impl PerAxis for Vec<usize> {
    fn per_axis(&self) -> &[usize] {
        self
    }
}

impl<T: PerAxis + ?Sized> PerAxis for &T {
    fn per_axis(&self) -> &[usize] {
        T::per_axis(self)
    }
}

impl NdRange {
    /// A range of this size that starts at zero. The device chooses its work-group size.
    pub fn new(global: impl PerAxis) -> Self {
        Self { global: Extent::new(global.per_axis(), 1), local: None, offset: None }
    }

    /// Sets the work-group size.
    pub fn with_local(self, local: impl PerAxis) -> Self {
        Self { local: Some(Extent::new(local.per_axis(), 1)), ..self }
    }

    /// Sets the first work-item's global id.
    pub fn with_offset(self, offset: impl PerAxis) -> Self {
        Self { offset: Some(Extent::new(offset.per_axis(), 0)), ..self }
    }

    /// Checks the range against a kernel and a device, and settles its work-group size.
    ///
    /// Where neither the range nor the kernel names a size, it is the largest one of at most
    /// [`Limits::preferred_group_items`] that divides the range, filling x first.
    pub fn resolve(&self, signature: &Signature, limits: &Limits) -> Result<Geometry, DeviceError> {
        self.try_resolve(signature, limits).map_err(DeviceError::Range)
    }

    fn try_resolve(&self, signature: &Signature, limits: &Limits) -> Result<Geometry, String> {
        let Extent { dims, values: global } = self.global;
        if !(1..=3).contains(&dims) {
            return Err(format!("it has {dims} dimensions, not 1, 2 or 3"));
        }
        let show = |values: [u64; 3]| show(&values[..dims]);
        for (what, extent) in [("work-group size", self.local), ("offset", self.offset)] {
            if let Some(Extent { dims: other, .. }) = extent.filter(|extent| extent.dims != dims) {
                return Err(format!("it has {dims} dimension(s), but its {what} has {other}"));
            }
        }
        if global.contains(&0) {
            return Err(format!("the global size {} is empty", show(global)));
        }
        if product(global).is_none_or(|items| items > limits.max_range_items) {
            return Err(format!(
                "the global size {} is over the device's limit of {} work-items",
                show(global),
                limits.max_range_items
            ));
        }
        let offset = self.offset.map_or([0; 3], |offset| offset.values);
        if (0..3).any(|axis| offset[axis].checked_add(global[axis]).is_none()) {
            return Err(format!("with the offset {}, ids overflow 64 bits", show(offset)));
        }
        let local = self.group_size(signature, limits)?;
        if local.contains(&0) {
            return Err(format!("the work-group size {} is empty", show(local)));
        }
        if product(local).is_none_or(|items| items > limits.max_group_items.into())
            || (0..3).any(|axis| local[axis] > limits.max_group_size[axis].into())
        {
            return Err(format!(
                "the work-group size {} is over the device's limit of {} work-items, or {} by axis",
                show(local),
                limits.max_group_items,
                show(limits.max_group_size.map(u64::from))
            ));
        }
        let geometry =
            Geometry { dims: dims as u32, offset, global, local: local.map(|n| n as u32) };
        if signature.uniform_groups && !geometry.has_uniform_groups() {
            return Err(format!(
                "the work-group size {} does not divide the global size {}, as OpenCL C 1.2 requires",
                show(local),
                show(global)
            ));
        }
        Ok(geometry)
    }

    fn group_size(&self, signature: &Signature, limits: &Limits) -> Result<[u64; 3], String> {
        let required = signature.required_group_size.map(|size| size.map(u64::from));
        match (self.local, required) {
            (Some(local), Some(required)) if local.values != required => Err(format!(
                "kernel `{}` requires the work-group size {}, not {}",
                signature.name,
                show(&required),
                show(&local.values)
            )),
            (Some(local), _) => Ok(local.values),
            (None, Some(required)) => Ok(required),
            (None, None) => {
                let mut room = u64::from(limits.preferred_group_items.max(1));
                Ok(std::array::from_fn(|axis| {
                    let size = self.global.values[axis];
                    let most = room.min(size).min(limits.max_group_size[axis].into());
                    let chosen = (1..=most).rfind(|&n| size.is_multiple_of(n)).unwrap_or(1);
                    room /= chosen;
                    chosen
                }))
            }
        }
    }
}

impl From<&NdRange> for NdRange {
    fn from(range: &NdRange) -> Self {
        *range
    }
}

impl From<usize> for NdRange {
    fn from(global: usize) -> Self {
        Self::new([global])
    }
}

impl<const N: usize> From<[usize; N]> for NdRange {
    fn from(global: [usize; N]) -> Self {
        Self::new(global)
    }
}

/// A valid range with its work-group size settled. Unused axes have size 1 and offset 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Geometry {
    /// The number of dimensions: 1, 2 or 3.
    pub dims: u32,
    /// The first work-item's global id.
    pub offset: [u64; 3],
    /// The number of work-items along each axis.
    pub global: [u64; 3],
    /// The size of a full work-group. The last group along an axis may be smaller.
    pub local: [u32; 3],
}

impl Geometry {
    /// The number of work-groups along each axis.
    pub fn group_counts(&self) -> [u64; 3] {
        std::array::from_fn(|axis| self.global[axis].div_ceil(self.local[axis].into()))
    }

    /// The number of work-items.
    pub fn items(&self) -> u64 {
        self.global.iter().product()
    }

    /// Whether every work-group is full.
    pub fn has_uniform_groups(&self) -> bool {
        (0..3).all(|axis| self.global[axis].is_multiple_of(self.local[axis].into()))
    }
}

/// Up to three numbers, and how many the user gave.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Extent {
    dims: usize,
    values: [u64; 3],
}

impl Extent {
    fn new(given: &[usize], unused: u64) -> Self {
        let values = std::array::from_fn(|axis| given.get(axis).map_or(unused, |&n| n as u64));
        Self { dims: given.len(), values }
    }
}

fn product(values: [u64; 3]) -> Option<u64> {
    values.into_iter().try_fold(1, u64::checked_mul)
}

fn show(values: &[u64]) -> String {
    values.iter().map(u64::to_string).collect::<Vec<_>>().join(",")
}
