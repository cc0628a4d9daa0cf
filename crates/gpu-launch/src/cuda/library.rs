//! Finds the driver and its devices, and makes errors of its statuses.

use std::ffi::{CStr, c_char, c_int};
use std::ptr;

use cudarc::driver::sys::{self, CUdevice_attribute, CUresult};
use kernel_abi::DeviceError;

/// Every function that is called. cudarc would panic on the first use of one that is missing.
const FUNCTIONS: &[&str] = &[
    "cuCtxPopCurrent_v2",
    "cuCtxPushCurrent_v2",
    "cuDeviceGet",
    "cuDeviceGetAttribute",
    "cuDeviceGetCount",
    "cuDeviceGetName",
    "cuDevicePrimaryCtxRelease_v2",
    "cuDevicePrimaryCtxRetain",
    "cuDeviceTotalMem_v2",
    "cuEventCreate",
    "cuEventDestroy_v2",
    "cuEventElapsedTime",
    "cuEventRecord",
    "cuEventSynchronize",
    "cuFuncGetAttribute",
    "cuFuncSetAttribute",
    "cuGetErrorName",
    "cuGetErrorString",
    "cuInit",
    "cuLaunchKernel",
    "cuMemAlloc_v2",
    "cuMemFree_v2",
    "cuMemcpyDtoH_v2",
    "cuMemcpyHtoD_v2",
    "cuMemsetD8_v2",
    "cuModuleGetFunction",
    "cuModuleLoadDataEx",
    "cuModuleUnload",
    "cuStreamSynchronize",
];

/// Calls one of the driver's functions, which is unsafe, and makes its status a `Result`.
macro_rules! call {
    ($function:ident($($arg:expr),* $(,)?)) => {
        $crate::cuda::library::check(stringify!($function), sys::$function($($arg),*), "")
    };
}
pub(super) use call;

/// A device. That there is one shows that the driver is loaded and initialised.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Card(sys::CUdevice);

impl Card {
    pub(super) fn find(number: usize) -> Result<Self, DeviceError> {
        // SAFETY: loading the driver runs its initialisers, which ask nothing of the caller.
        if !unsafe { sys::is_culib_present() } {
            let reason = "libcuda was not found; install NVIDIA's driver. Without a GPU, the \
                          device `sim:ptx` interprets the same code";
            return Err(unavailable(reason.to_owned()));
        }
        // SAFETY: the library is there, and the symbols are only looked up.
        let lacks = |name: &&&str| unsafe { sys::culib().get::<*const ()>(**name) }.is_err();
        if let Some(name) = FUNCTIONS.iter().find(lacks) {
            return Err(unavailable(format!("libcuda lacks {name}; update NVIDIA's driver")));
        }
        let (mut count, mut device) = (0, 0);
        // SAFETY: the functions exist, and write only to `count`.
        let counted =
            unsafe { call!(cuInit(0)).and_then(|()| call!(cuDeviceGetCount(&mut count))) };
        counted.map_err(|error| unavailable(error.to_string()))?;
        let Some(ordinal) = c_int::try_from(number).ok().filter(|&ordinal| ordinal < count) else {
            return Err(unavailable(format!(
                "there is no device {number}; this machine has {count}"
            )));
        };
        // SAFETY: it writes only to `device`.
        unsafe { call!(cuDeviceGet(&mut device, ordinal)) }?;
        Ok(Self(device))
    }

    pub(super) fn raw(self) -> sys::CUdevice {
        self.0
    }

    pub(super) fn attribute(self, attribute: CUdevice_attribute) -> Result<u32, DeviceError> {
        let mut value = 0;
        // SAFETY: it writes only to `value`.
        unsafe { call!(cuDeviceGetAttribute(&mut value, attribute, self.0)) }?;
        Ok(value.try_into().unwrap_or(0))
    }

    pub(super) fn name(self) -> Result<String, DeviceError> {
        let mut name = [0_u8; 256];
        // SAFETY: it is told how much room there is.
        unsafe { call!(cuDeviceGetName(name.as_mut_ptr().cast(), name.len() as c_int, self.0)) }?;
        Ok(until_nul(&name))
    }

    pub(super) fn memory_bytes(self) -> Result<u64, DeviceError> {
        let mut bytes = 0;
        // SAFETY: it writes only to `bytes`.
        unsafe { call!(cuDeviceTotalMem_v2(&mut bytes, self.0)) }?;
        Ok(bytes as u64)
    }
}

/// The outcome of the function `call`, which has written `log`.
pub(super) fn check(call: &'static str, status: CUresult, log: &str) -> Result<(), DeviceError> {
    if status == CUresult::CUDA_SUCCESS {
        return Ok(());
    }
    let [name, meaning] = [sys::cuGetErrorName, sys::cuGetErrorString].map(|describe| {
        let mut text: *const c_char = ptr::null();
        // SAFETY: the driver leaves null, or points to a static string.
        unsafe {
            describe(status, &mut text);
            (!text.is_null()).then(|| CStr::from_ptr(text).to_string_lossy().into_owned())
        }
    });
    let name = name.unwrap_or_else(|| format!("status {}", status as u32));
    let meaning = meaning.unwrap_or_else(|| "unknown error".to_owned());
    let reason = format!("{meaning} ({name}){}\n{log}", advice(status)).trim_end().to_owned();
    Err(DeviceError::Driver { call: call.trim_end_matches("_v2"), reason })
}

fn advice(status: CUresult) -> &'static str {
    match status {
        CUresult::CUDA_ERROR_HARDWARE_STACK_ERROR
        | CUresult::CUDA_ERROR_ILLEGAL_ADDRESS
        | CUresult::CUDA_ERROR_ILLEGAL_INSTRUCTION
        | CUresult::CUDA_ERROR_INVALID_ADDRESS_SPACE
        | CUresult::CUDA_ERROR_INVALID_PC
        | CUresult::CUDA_ERROR_LAUNCH_FAILED
        | CUresult::CUDA_ERROR_MISALIGNED_ADDRESS => {
            ". A kernel has faulted, and this process cannot use the GPU again; `--device sim` \
             finds the line"
        }
        CUresult::CUDA_ERROR_UNSUPPORTED_PTX_VERSION => {
            ". Update NVIDIA's driver, or build for an older architecture"
        }
        _ => "",
    }
}

pub(super) fn unavailable(reason: String) -> DeviceError {
    DeviceError::Unavailable { driver: "CUDA", reason }
}

/// The text that the driver has left in a buffer.
pub(super) fn until_nul(bytes: &[u8]) -> String {
    let text = bytes.split(|&byte| byte == 0).next().unwrap_or_default();
    String::from_utf8_lossy(text).trim().to_owned()
}
