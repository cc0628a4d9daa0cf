//! What every device and compiled kernel offers.
#![expect(unsafe_code, reason = "passes on the contract of an unchecked launch")]

use std::any::Any;
use std::fmt;
use std::sync::Arc;

use crate::internal::Sealed;
use crate::{Arg, DeviceError, DeviceInfo, Event, LaunchDescription, NdRange, RawBuffer};

/// Something that holds buffers and runs kernels.
///
/// Each kind of device has its own way to get an [`Executable`]: the CPU compiles a kernel, and a
/// GPU driver loads a binary. Only the toolkit's own devices implement this trait.
pub trait Device: Sealed + Any + Send + Sync + fmt::Debug {
    /// Its name, limits and features.
    fn info(&self) -> &DeviceInfo;

    /// A buffer of this many zero bytes. [`Buffer::zeros`](crate::Buffer::zeros) gives it a type.
    fn allocate(&self, bytes: u64) -> Result<RawBuffer, DeviceError>;
}

/// A kernel that is ready to run on one device. Its code is freed when it is dropped.
///
/// Launches and copies from one thread take effect in order. A launch that borrows a slice has
/// finished with it by the time it returns. A fault in the kernel comes from the launch or from
/// [`Event::wait`], whichever the device knows first.
///
/// One buffer, or overlapping sub-ranges, may be passed for several parameters. They then name the
/// same memory, with the usual rules for races between work-items. In unchecked code, writing it
/// while one of those parameters is `restrict` or `constant` gives undefined behaviour.
///
/// Only the toolkit's own kernels implement this trait. To hold those of several devices, use a
/// `Box` or an `Arc` of `dyn Executable`.
pub trait Executable: Sealed + Any + Send + Sync + fmt::Debug {
    /// The signature, and how the kernel was compiled.
    fn description(&self) -> &LaunchDescription;

    /// Starts a kernel that cannot touch memory outside its arguments.
    ///
    /// The range is a count, an array of up to three, or an [`NdRange`]; [`args!`](crate::args)
    /// makes the arguments. Code without checks is refused with [`DeviceError::Unchecked`].
    fn launch(&self, range: impl Into<NdRange>, args: &mut [Arg<'_>]) -> Result<Event, DeviceError>
    where
        Self: Sized,
    {
        self.start(&range.into(), args)
    }

    /// Starts a kernel, whether or not it has checks.
    ///
    /// # Safety
    ///
    /// With this range and these arguments, the kernel must have no undefined behaviour. Above all,
    /// it must stay inside its buffers and must not write to a read-only slice.
    unsafe fn launch_unchecked(
        &self,
        range: impl Into<NdRange>,
        args: &mut [Arg<'_>],
    ) -> Result<Event, DeviceError>
    where
        Self: Sized,
    {
        // SAFETY: the two contracts are the same.
        unsafe { self.start_unchecked(&range.into(), args) }
    }

    /// What a device implements for [`launch`](Self::launch).
    #[doc(hidden)]
    fn start(&self, range: &NdRange, args: &mut [Arg<'_>]) -> Result<Event, DeviceError>;

    /// What a device implements for [`launch_unchecked`](Self::launch_unchecked), unless it checks
    /// everything.
    ///
    /// # Safety
    ///
    /// As for `launch_unchecked`.
    #[doc(hidden)]
    unsafe fn start_unchecked(
        &self,
        range: &NdRange,
        args: &mut [Arg<'_>],
    ) -> Result<Event, DeviceError> {
        self.start(range, args)
    }
}

macro_rules! forward_executable {
    ($($pointer:ident),*) => {$(
        impl<E: Executable + ?Sized> Sealed for $pointer<E> {}

        impl<E: Executable + ?Sized> Executable for $pointer<E> {
            fn description(&self) -> &LaunchDescription {
                (**self).description()
            }

            fn start(&self, range: &NdRange, args: &mut [Arg<'_>]) -> Result<Event, DeviceError> {
                (**self).start(range, args)
            }

            unsafe fn start_unchecked(
                &self,
                range: &NdRange,
                args: &mut [Arg<'_>],
            ) -> Result<Event, DeviceError> {
                // SAFETY: the two contracts are the same.
                unsafe { (**self).start_unchecked(range, args) }
            }
        }
    )*};
}

forward_executable!(Box, Arc);
