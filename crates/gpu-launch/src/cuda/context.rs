//! Memory, modules, launches and events in a device's primary context.

use std::ffi::{CString, c_int, c_void};
use std::ptr;
use std::time::Duration;

use cudarc::driver::sys::{
    self, CUdevice_attribute as Attribute, CUfunction_attribute as FunctionAttribute,
    CUjit_option as JitOption, CUresult,
};
use kernel_abi::internal::Dispatch;
use kernel_abi::{Binary, DeviceError, Printer};

use super::library::{Card, call, check, until_nul};
use crate::stream::{Api, CodeLimits};

/// The legacy default stream, which the synchronous copies use as well.
const STREAM: sys::CUstream = ptr::null_mut();
const LOG_BYTES: usize = 64 << 10;

pub(super) struct Context {
    card: Card,
    raw: Handle<sys::CUctx_st>,
    max_groups: [u32; 3],
    /// The shared memory that a block gets without asking.
    plain_shared_bytes: u32,
    pub(super) max_shared_bytes: u32,
    log: Printer,
}

/// One of the driver's objects.
pub(super) struct Handle<T>(*mut T);

// SAFETY: the driver is thread-safe, and its handles belong to a context, not to a thread.
unsafe impl<T> Send for Handle<T> {}
// SAFETY: as above.
unsafe impl<T> Sync for Handle<T> {}

pub(super) struct Code {
    module: Handle<sys::CUmod_st>,
    function: Handle<sys::CUfunc_st>,
    static_shared_bytes: u32,
}

impl Context {
    pub(super) fn new(card: Card, log: Printer) -> Result<Self, DeviceError> {
        let max_groups = [
            card.attribute(Attribute::CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X)?,
            card.attribute(Attribute::CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y)?,
            card.attribute(Attribute::CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z)?,
        ];
        let plain_shared_bytes =
            card.attribute(Attribute::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK)?;
        let max_shared_bytes = card
            .attribute(Attribute::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)?
            .max(plain_shared_bytes);
        let mut raw = ptr::null_mut();
        // SAFETY: it writes only to `raw`.
        unsafe { call!(cuDevicePrimaryCtxRetain(&mut raw, card.raw())) }?;
        Ok(Self { card, raw: Handle(raw), max_groups, plain_shared_bytes, max_shared_bytes, log })
    }

    /// Makes this the thread's context for as long as the result lives.
    fn enter(&self) -> Result<Entered, DeviceError> {
        // SAFETY: the context is retained.
        unsafe { call!(cuCtxPushCurrent_v2(self.raw.0)) }.map(|()| Entered)
    }

    /// Has the driver compile PTX, or take a cubin.
    ///
    /// # Safety
    ///
    /// The context has been entered, and the code is valid.
    unsafe fn load_module(&self, code: &[u8]) -> Result<sys::CUmodule, DeviceError> {
        let image = [code, &[0]].concat();
        let (mut errors, mut warnings) = (vec![0_u8; LOG_BYTES], vec![0_u8; LOG_BYTES]);
        let mut options = [
            JitOption::CU_JIT_ERROR_LOG_BUFFER,
            JitOption::CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES,
            JitOption::CU_JIT_INFO_LOG_BUFFER,
            JitOption::CU_JIT_INFO_LOG_BUFFER_SIZE_BYTES,
        ];
        // A number is passed in the place of a pointer, not behind one.
        let size = ptr::without_provenance_mut(LOG_BYTES);
        let mut values: [*mut c_void; 4] =
            [errors.as_mut_ptr().cast(), size, warnings.as_mut_ptr().cast(), size];
        let mut module = ptr::null_mut();
        // SAFETY: the image ends in a zero, and each option has its value.
        let status = unsafe {
            sys::cuModuleLoadDataEx(
                &mut module,
                image.as_ptr().cast(),
                options.len() as u32,
                options.as_mut_ptr(),
                values.as_mut_ptr(),
            )
        };
        let log = format!("{}\n{}", until_nul(&errors), until_nul(&warnings));
        check("cuModuleLoadDataEx", status, log.trim())?;
        if !log.trim().is_empty() {
            self.log.print(format!("{}\n", log.trim()).as_bytes());
        }
        Ok(module)
    }

    /// # Safety
    ///
    /// The context has been entered, and the module is loaded in it.
    unsafe fn find_entry(
        &self,
        module: sys::CUmodule,
        name: &CString,
    ) -> Result<(Code, CodeLimits), DeviceError> {
        let mut function = ptr::null_mut();
        // SAFETY: it writes only to `function`.
        let status = unsafe { sys::cuModuleGetFunction(&mut function, module, name.as_ptr()) };
        check("cuModuleGetFunction", status, &format!("The entry's name is {name:?}."))?;
        let ask = |attribute| {
            let mut value = 0;
            // SAFETY: it writes only to `value`.
            unsafe { call!(cuFuncGetAttribute(&mut value, attribute, function)) }
                .map(|()| value.try_into().unwrap_or(0))
        };
        let static_shared_bytes = ask(FunctionAttribute::CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES)?;
        let limits = CodeLimits {
            max_group_items: ask(FunctionAttribute::CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK)?,
            max_groups: self.max_groups,
            max_local_bytes: self.max_shared_bytes.saturating_sub(static_shared_bytes).into(),
        };
        let (module, function) = (Handle(module), Handle(function));
        Ok((Code { module, function, static_shared_bytes }, limits))
    }
}

impl Api for Context {
    type Code = Code;
    type Mark = Handle<sys::CUevent_st>;

    fn is_same_device(&self, other: &Self) -> bool {
        self.card == other.card
    }

    fn synchronize(&self) -> Result<(), DeviceError> {
        let _entered = self.enter()?;
        // SAFETY: every context has this stream.
        unsafe { call!(cuStreamSynchronize(STREAM)) }
    }

    fn allocate(&self, bytes: u64) -> Result<u64, DeviceError> {
        let (_entered, mut address) = (self.enter()?, 0);
        let size = usize::try_from(bytes).map_err(|_| DeviceError::OutOfMemory { bytes })?;
        // SAFETY: it writes only to `address`.
        match unsafe { sys::cuMemAlloc_v2(&mut address, size) } {
            CUresult::CUDA_ERROR_OUT_OF_MEMORY => return Err(DeviceError::OutOfMemory { bytes }),
            status => check("cuMemAlloc", status, "")?,
        }
        // SAFETY: the memory has just been allocated, and is freed only if no one learns of it.
        unsafe { call!(cuMemsetD8_v2(address, 0, size)).inspect_err(|_| self.free(address)) }?;
        Ok(address)
    }

    unsafe fn free(&self, address: u64) {
        if let Ok(_entered) = self.enter() {
            // SAFETY: the caller gives the memory up.
            unsafe { sys::cuMemFree_v2(address) };
        }
    }

    unsafe fn write(&self, address: u64, bytes: &[u8]) -> Result<(), DeviceError> {
        let _entered = self.enter()?;
        // SAFETY: the caller vouches for the range. The driver has read `bytes` when it returns.
        unsafe { call!(cuMemcpyHtoD_v2(address, bytes.as_ptr().cast(), bytes.len())) }
    }

    unsafe fn read(&self, address: u64, bytes: &mut [u8]) -> Result<(), DeviceError> {
        let _entered = self.enter()?;
        // SAFETY: the caller vouches for the range. The copy has ended when the driver returns.
        unsafe { call!(cuMemcpyDtoH_v2(bytes.as_mut_ptr().cast(), address, bytes.len())) }
    }

    unsafe fn load(&self, binary: &Binary) -> Result<(Code, CodeLimits), DeviceError> {
        let name = CString::new(binary.description.entry.as_str())
            .map_err(|_| DeviceError::Description("the entry's name has a zero".to_owned()))?;
        let _entered = self.enter()?;
        // SAFETY: the caller vouches for the code. A module without the entry has no other user.
        unsafe {
            let module = self.load_module(&binary.code)?;
            self.find_entry(module, &name).inspect_err(|_| _ = sys::cuModuleUnload(module))
        }
    }

    unsafe fn unload(&self, code: &Code) {
        if let Ok(_entered) = self.enter() {
            // SAFETY: the caller gives the code up.
            unsafe { sys::cuModuleUnload(code.module.0) };
        }
    }

    unsafe fn launch(&self, code: &Code, dispatch: &Dispatch) -> Result<(), DeviceError> {
        let (_entered, function) = (self.enter()?, code.function.0);
        let shared = u32::try_from(dispatch.local_bytes).unwrap_or(u32::MAX);
        if shared.saturating_add(code.static_shared_bytes) > self.plain_shared_bytes {
            // It is always raised to the most, so that concurrent launches cannot undo each other.
            let most = self.max_shared_bytes.saturating_sub(code.static_shared_bytes) as c_int;
            let attribute = FunctionAttribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
            // SAFETY: the function is loaded.
            unsafe { call!(cuFuncSetAttribute(function, attribute, most)) }?;
        }
        let mut params: Vec<*mut c_void> =
            dispatch.params.iter().map(|bytes| bytes.as_ptr().cast_mut().cast()).collect();
        let params = if params.is_empty() { ptr::null_mut() } else { params.as_mut_ptr() };
        let ([columns, rows, layers], [x, y, z]) = (dispatch.groups, dispatch.local);
        let extra = ptr::null_mut();
        // SAFETY: the caller vouches for the parameters, which the driver copies before it returns.
        unsafe {
            call!(cuLaunchKernel(
                function, columns, rows, layers, x, y, z, shared, STREAM, params, extra
            ))
        }
    }

    fn mark(&self) -> Result<Self::Mark, DeviceError> {
        let (_entered, mut event) = (self.enter()?, ptr::null_mut());
        // SAFETY: it writes only to `event`, which is destroyed only if no one learns of it.
        unsafe {
            call!(cuEventCreate(&mut event, sys::CUevent_flags::CU_EVENT_DEFAULT as u32))?;
            call!(cuEventRecord(event, STREAM)).inspect_err(|_| self.forget(&Handle(event)))?;
        }
        Ok(Handle(event))
    }

    unsafe fn elapsed(
        &self,
        start: &Self::Mark,
        end: &Self::Mark,
    ) -> Result<Duration, DeviceError> {
        let (_entered, mut milliseconds) = (self.enter()?, 0.0);
        // SAFETY: both events have been recorded in this context.
        unsafe {
            call!(cuEventSynchronize(end.0))?;
            call!(cuEventElapsedTime(&mut milliseconds, start.0, end.0))?;
        }
        Ok(Duration::try_from_secs_f64(f64::from(milliseconds) / 1e3).unwrap_or_default())
    }

    unsafe fn forget(&self, mark: &Self::Mark) {
        if let Ok(_entered) = self.enter() {
            // SAFETY: the caller gives the event up. It need not have been reached.
            unsafe { sys::cuEventDestroy_v2(mark.0) };
        }
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        // SAFETY: `new` retained it, and all that was made in it through `self` is gone.
        unsafe { sys::cuDevicePrimaryCtxRelease_v2(self.card.raw()) };
    }
}

/// Gives the thread its earlier context back when it is dropped.
struct Entered;

impl Drop for Entered {
    fn drop(&mut self) {
        let mut popped = ptr::null_mut();
        // SAFETY: `Context::enter` pushed a context on this thread.
        unsafe { sys::cuCtxPopCurrent_v2(&mut popped) };
    }
}
