//! Loads HIP's runtime, and makes errors of its statuses.

use std::ffi::{CStr, OsStr, c_char, c_int, c_uint, c_void};

use kernel_abi::DeviceError;

/// A module, a function, an event, a stream or device memory.
pub(super) type Raw = *mut c_void;

pub(super) const OUT_OF_MEMORY: c_int = 2;
const NO_BINARY_FOR_GPU: c_int = 209;
const ILLEGAL_ADDRESS: c_int = 700;
const LAUNCH_FAILURE: c_int = 719;

/// Declares the functions that are called. ROCm 5, 6 and 7 agree on them.
macro_rules! functions {
    ($($name:ident($($param:ty),*) -> $result:ty;)*) => {
        #[expect(non_snake_case, reason = "the names are HIP's")]
        pub(super) struct Library {
            $(pub(super) $name: unsafe extern "C" fn($($param),*) -> $result,)*
        }

        impl Library {
            /// # Safety
            ///
            /// The library is HIP's runtime.
            unsafe fn resolve(library: &libloading::Library) -> Result<Self, String> {
                // SAFETY: each type is the one in `hip_runtime_api.h`, and the library stays loaded.
                unsafe {
                    Ok(Self {
                        $($name: *library.get(stringify!($name)).map_err(|_| {
                            format!("HIP's runtime lacks {}; update ROCm", stringify!($name))
                        })?,)*
                    })
                }
            }
        }
    };
}

functions! {
    hipInit(c_uint) -> c_int;
    hipGetErrorName(c_int) -> *const c_char;
    hipGetDeviceCount(*mut c_int) -> c_int;
    hipGetDevice(*mut c_int) -> c_int;
    hipSetDevice(c_int) -> c_int;
    hipGetDeviceProperties(*mut c_void, c_int) -> c_int;
    hipDeviceGetAttribute(*mut c_int, c_int, c_int) -> c_int;
    hipDeviceTotalMem(*mut usize, c_int) -> c_int;
    hipMalloc(*mut Raw, usize) -> c_int;
    hipFree(Raw) -> c_int;
    hipMemset(Raw, c_int, usize) -> c_int;
    hipMemcpyHtoD(Raw, *const c_void, usize) -> c_int;
    hipMemcpyDtoH(*mut c_void, Raw, usize) -> c_int;
    hipModuleLoadData(*mut Raw, *const c_void) -> c_int;
    hipModuleGetFunction(*mut Raw, Raw, *const c_char) -> c_int;
    hipModuleUnload(Raw) -> c_int;
    hipModuleLaunchKernel(
        Raw, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, Raw, *mut Raw, *mut Raw
    ) -> c_int;
    hipStreamSynchronize(Raw) -> c_int;
    hipEventCreate(*mut Raw) -> c_int;
    hipEventRecord(Raw, Raw) -> c_int;
    hipEventSynchronize(Raw) -> c_int;
    hipEventElapsedTime(*mut f32, Raw, Raw) -> c_int;
    hipEventDestroy(Raw) -> c_int;
}

/// Calls one of a [`Library`]'s functions, which is unsafe, and makes its status a `Result`.
macro_rules! call {
    ($library:expr, $function:ident($($arg:expr),* $(,)?)) => {
        $library.check(stringify!($function), ($library.$function)($($arg),*))
    };
}
pub(super) use call;

impl Library {
    /// Loads the first of `names` that exists, and initialises it.
    ///
    /// # Safety
    ///
    /// Each name is that of HIP's runtime, or of nothing.
    pub(super) unsafe fn load(names: &[&OsStr]) -> Result<Self, DeviceError> {
        // SAFETY: the runtime's initialisers ask nothing of the caller.
        let loaded = names.iter().find_map(|&name| unsafe { libloading::Library::new(name) }.ok());
        let loaded = loaded.ok_or_else(|| {
            let name = names.last().copied().unwrap_or_default().display();
            unavailable(format!("{name} cannot be loaded; install ROCm's HIP runtime"))
        })?;
        // The runtime starts threads, so it must never be unloaded.
        let loaded = std::mem::ManuallyDrop::new(loaded);
        // SAFETY: the caller vouches for the library.
        let library = unsafe { Self::resolve(&loaded) }.map_err(unavailable)?;
        // SAFETY: it takes no pointer.
        unsafe { call!(library, hipInit(0)) }.map_err(|error| unavailable(error.to_string()))?;
        Ok(library)
    }

    /// The outcome of the function `call`.
    pub(super) fn check(&self, call: &'static str, status: c_int) -> Result<(), DeviceError> {
        if status == 0 {
            return Ok(());
        }
        // SAFETY: it gives null or a static string.
        let name = unsafe { (self.hipGetErrorName)(status).as_ref().map(|it| CStr::from_ptr(it)) };
        let name = name.map_or(format!("status {status}"), |name| name.to_string_lossy().into());
        let advice = match status {
            NO_BINARY_FOR_GPU => ". The code is for another chip, or ROCm is older than 5.3",
            ILLEGAL_ADDRESS | LAUNCH_FAILURE => {
                ". A kernel has faulted; `--device sim` finds the line"
            }
            _ => "",
        };
        Err(DeviceError::Driver { call, reason: format!("{name}{advice}") })
    }
}

pub(super) fn unavailable(reason: String) -> DeviceError {
    DeviceError::Unavailable { driver: "HIP", reason }
}
