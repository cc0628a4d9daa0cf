//! Memory, modules, launches and events on one of HIP's devices.

use std::ffi::{CString, c_int};
use std::ptr;
use std::time::Duration;

use kernel_abi::amdgpu::Layout;
use kernel_abi::internal::Dispatch;
use kernel_abi::{Binary, DeviceError};

use super::library::{Library, OUT_OF_MEMORY, Raw, call, unavailable};
use crate::stream::{Api, CodeLimits};

/// The null stream, which the synchronous copies use as well.
const STREAM: Raw = ptr::null_mut();

/// The keys of a launch's `extra` list.
const BUFFER_POINTER: Raw = ptr::without_provenance_mut(1);
const BUFFER_SIZE: Raw = ptr::without_provenance_mut(2);
const END: Raw = ptr::without_provenance_mut(3);

/// The values of `hipDeviceAttribute_t` that are asked for.
#[derive(Clone, Copy)]
pub(super) enum Attribute {
    MaxThreadsPerBlock = 56,
    MultiprocessorCount = 63,
    MaxSharedMemoryPerBlock = 74,
}

pub(super) struct Card {
    library: Library,
    ordinal: c_int,
    /// The name for people.
    pub(super) product: String,
    /// LLVM's name for the chip.
    pub(super) chip: String,
}

/// One of the runtime's objects.
pub(super) struct Handle(Raw);

// SAFETY: the runtime is thread-safe, and its handles belong to a device, not to a thread.
unsafe impl Send for Handle {}
// SAFETY: as above.
unsafe impl Sync for Handle {}

pub(super) struct Code {
    module: Handle,
    function: Handle,
    layout: Layout,
    /// The code object, aligned for its headers. The runtime may read it while the module lives.
    _image: Vec<u64>,
}

impl Card {
    pub(super) fn new(library: Library, number: usize) -> Result<Self, DeviceError> {
        let mut count = 0;
        // SAFETY: it writes only to `count`.
        let counted = unsafe { call!(library, hipGetDeviceCount(&mut count)) };
        counted.map_err(|error| unavailable(error.to_string()))?;
        let ordinal = c_int::try_from(number).ok().filter(|&ordinal| ordinal < count);
        let ordinal = ordinal.ok_or_else(|| {
            unavailable(format!("there is no device {number}; this machine has {count}"))
        })?;

        // The struct's layout depends on ROCm's version. It always starts with a name of 256 bytes,
        // and only the chip's name, somewhere after that, starts with `gfx`.
        let mut properties = [0_u64; 1024];
        // SAFETY: no version's struct has a quarter of this size.
        unsafe { call!(library, hipGetDeviceProperties(properties.as_mut_ptr().cast(), ordinal)) }?;
        let (product, rest) = bytemuck::cast_slice::<_, u8>(&properties).split_at(256);
        let start = rest.windows(3).rposition(|it| it == b"gfx");
        let start =
            start.ok_or_else(|| unavailable("the device is not one of AMD's".to_owned()))?;
        let text = |bytes: &[u8], end: u8| {
            let text = bytes.split(|&byte| byte == 0 || byte == end).next().unwrap_or_default();
            String::from_utf8_lossy(text).into_owned()
        };
        Ok(Self { library, ordinal, product: text(product, 0), chip: text(&rest[start..], b':') })
    }

    pub(super) fn attribute(&self, attribute: Attribute) -> Result<u32, DeviceError> {
        let (mut value, attribute) = (0, attribute as c_int);
        // SAFETY: it writes only to `value`.
        unsafe { call!(self.library, hipDeviceGetAttribute(&mut value, attribute, self.ordinal)) }?;
        Ok(value.try_into().unwrap_or(0))
    }

    pub(super) fn memory_bytes(&self) -> Result<u64, DeviceError> {
        let mut bytes = 0;
        // SAFETY: it writes only to `bytes`.
        unsafe { call!(self.library, hipDeviceTotalMem(&mut bytes, self.ordinal)) }?;
        Ok(bytes as u64)
    }

    /// Makes this the thread's device for as long as the result lives.
    fn enter(&self) -> Result<Entered<'_>, DeviceError> {
        let mut earlier = 0;
        // SAFETY: the first writes only to `earlier`, and the second takes no pointer.
        unsafe {
            call!(self.library, hipGetDevice(&mut earlier))?;
            call!(self.library, hipSetDevice(self.ordinal))?;
        }
        Ok(Entered { library: &self.library, earlier })
    }
}

fn pointer(address: u64) -> Raw {
    ptr::with_exposed_provenance_mut(address as usize)
}

impl Api for Card {
    type Code = Code;
    type Mark = Handle;

    fn is_same_device(&self, other: &Self) -> bool {
        self.ordinal == other.ordinal
            && ptr::fn_addr_eq(self.library.hipInit, other.library.hipInit)
    }

    fn synchronize(&self) -> Result<(), DeviceError> {
        let _entered = self.enter()?;
        // SAFETY: every device has this stream.
        unsafe { call!(self.library, hipStreamSynchronize(STREAM)) }
    }

    fn allocate(&self, bytes: u64) -> Result<u64, DeviceError> {
        let (_entered, mut memory) = (self.enter()?, ptr::null_mut());
        let size = usize::try_from(bytes).map_err(|_| DeviceError::OutOfMemory { bytes })?;
        // SAFETY: it writes only to `memory`.
        match unsafe { (self.library.hipMalloc)(&mut memory, size) } {
            OUT_OF_MEMORY => return Err(DeviceError::OutOfMemory { bytes }),
            status => self.library.check("hipMalloc", status)?,
        }
        let address = memory.expose_provenance() as u64;
        // SAFETY: the memory has just been allocated, and is freed only if no one learns of it.
        unsafe {
            call!(self.library, hipMemset(memory, 0, size)).inspect_err(|_| self.free(address))
        }?;
        Ok(address)
    }

    unsafe fn free(&self, address: u64) {
        if let Ok(_entered) = self.enter() {
            // SAFETY: the caller gives the memory up.
            unsafe { (self.library.hipFree)(pointer(address)) };
        }
    }

    unsafe fn write(&self, address: u64, bytes: &[u8]) -> Result<(), DeviceError> {
        let (_entered, source) = (self.enter()?, bytes.as_ptr().cast());
        // SAFETY: the caller vouches for the range. The runtime has read `bytes` when it returns.
        unsafe { call!(self.library, hipMemcpyHtoD(pointer(address), source, bytes.len())) }
    }

    unsafe fn read(&self, address: u64, bytes: &mut [u8]) -> Result<(), DeviceError> {
        let (_entered, target) = (self.enter()?, bytes.as_mut_ptr().cast());
        // SAFETY: the caller vouches for the range. The copy has ended when the runtime returns.
        unsafe { call!(self.library, hipMemcpyDtoH(target, pointer(address), bytes.len())) }
    }

    unsafe fn load(&self, binary: &Binary) -> Result<(Code, CodeLimits), DeviceError> {
        let (description, invalid) =
            (&binary.description, |why: &str| DeviceError::Description(why.into()));
        let layout =
            description.amdgpu.clone().ok_or_else(|| invalid("it has no argument layout"))?;
        let name = CString::new(description.entry.as_str())
            .map_err(|_| invalid("the entry's name has a zero"))?;
        // Some versions of the runtime end the process over this.
        let built_for = description.arch.split(':').next().unwrap_or_default();
        if built_for != self.chip {
            let why = format!("the code is for {built_for}, but the device is {}", self.chip);
            return Err(DeviceError::Unsupported(why));
        }
        let local_bytes = self.attribute(Attribute::MaxSharedMemoryPerBlock)?;
        let limits = CodeLimits {
            max_group_items: layout.max_group_items,
            // A dispatch has fewer than 2^32 work-items along each axis.
            max_groups: [u32::MAX / layout.max_group_items.max(2), 65535, 65535],
            max_local_bytes: local_bytes.saturating_sub(layout.local_bytes).into(),
        };

        let _entered = self.enter()?;
        let image: Vec<u64> = bytemuck::pod_collect_to_vec(&binary.code);
        let (mut module, mut function) = (ptr::null_mut(), ptr::null_mut());
        // SAFETY: the caller vouches for the code. A module without the entry has no other user.
        unsafe {
            call!(self.library, hipModuleLoadData(&mut module, image.as_ptr().cast()))?;
            call!(self.library, hipModuleGetFunction(&mut function, module, name.as_ptr()))
                .inspect_err(|_| _ = (self.library.hipModuleUnload)(module))?;
        }
        let (module, function) = (Handle(module), Handle(function));
        Ok((Code { module, function, layout, _image: image }, limits))
    }

    unsafe fn unload(&self, code: &Code) {
        if let Ok(_entered) = self.enter() {
            // SAFETY: the caller gives the code up.
            unsafe { (self.library.hipModuleUnload)(code.module.0) };
        }
    }

    unsafe fn launch(&self, code: &Code, dispatch: &Dispatch) -> Result<(), DeviceError> {
        let mut block = code.layout.pack(&dispatch.params)?;
        let mut size = block.len();
        let mut extra =
            [BUFFER_POINTER, block.as_mut_ptr().cast(), BUFFER_SIZE, (&raw mut size).cast(), END];
        let ([columns, rows, layers], [x, y, z]) = (dispatch.groups, dispatch.local);
        let local_bytes = u32::try_from(dispatch.local_bytes).unwrap_or(u32::MAX);
        let (_entered, params, extra) = (self.enter()?, ptr::null_mut(), extra.as_mut_ptr());
        // SAFETY: the caller vouches for the arguments, which the runtime copies before it returns.
        unsafe {
            call!(
                self.library,
                hipModuleLaunchKernel(
                    code.function.0,
                    columns,
                    rows,
                    layers,
                    x,
                    y,
                    z,
                    local_bytes,
                    STREAM,
                    params,
                    extra
                )
            )
        }
    }

    fn mark(&self) -> Result<Handle, DeviceError> {
        let (_entered, mut event) = (self.enter()?, ptr::null_mut());
        // SAFETY: it writes only to `event`, which is destroyed only if no one learns of it.
        unsafe {
            call!(self.library, hipEventCreate(&mut event))?;
            call!(self.library, hipEventRecord(event, STREAM))
                .inspect_err(|_| self.forget(&Handle(event)))?;
        }
        Ok(Handle(event))
    }

    unsafe fn elapsed(&self, start: &Handle, end: &Handle) -> Result<Duration, DeviceError> {
        let (_entered, mut milliseconds) = (self.enter()?, 0.0);
        // SAFETY: both events have been recorded on this device.
        unsafe {
            call!(self.library, hipEventSynchronize(end.0))?;
            call!(self.library, hipEventElapsedTime(&mut milliseconds, start.0, end.0))?;
        }
        Ok(Duration::try_from_secs_f64(f64::from(milliseconds) / 1e3).unwrap_or_default())
    }

    unsafe fn forget(&self, mark: &Handle) {
        if let Ok(_entered) = self.enter() {
            // SAFETY: the caller gives the event up. It need not have been reached.
            unsafe { (self.library.hipEventDestroy)(mark.0) };
        }
    }
}

/// Gives the thread its earlier device back when it is dropped.
struct Entered<'a> {
    library: &'a Library,
    earlier: c_int,
}

impl Drop for Entered<'_> {
    fn drop(&mut self) {
        // SAFETY: it takes no pointer.
        unsafe { (self.library.hipSetDevice)(self.earlier) };
    }
}
