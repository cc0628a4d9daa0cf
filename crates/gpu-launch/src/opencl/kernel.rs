//! Builds a binary for the device, and launches it.

use std::ffi::{CString, c_void};
use std::ptr;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use cl3::event::{self, CL_PROFILING_COMMAND_END, CL_PROFILING_COMMAND_START};
use cl3::kernel::{
    self, CL_KERNEL_EXEC_INFO_SVM_PTRS, CL_KERNEL_LOCAL_MEM_SIZE, CL_KERNEL_WORK_GROUP_SIZE,
};
use cl3::{command_queue, program};
use kernel_abi::{Binary, DeviceError, Event, Piece, RawBuffer};

use super::queue::{Handle, Queue, SharedMemory};
use super::{failed, number, status_text, text};
use crate::driver::{Launch, Loaded, RawArg};

/// Keeps every id of a dispatch within 31 bits, which is all that some devices count in.
const MAX_GROUPS: [u32; 3] = [1 << 20; 3];

/// The compiler declares each `local` parameter as a pointer to values of this size.
const LOCAL_ALIGN: u64 = 128;

pub(super) struct OpenClKernel {
    /// Locked from its first argument to its dispatch.
    kernel: Mutex<Handle>,
    queue: Arc<Queue>,
    max_group_items: u32,
    own_local_bytes: u64,
    /// Each group is launched as one row, and the last three parameters are its real size.
    flat_groups: bool,
}

impl OpenClKernel {
    /// # Safety
    ///
    /// The code is valid, and does what its description says.
    pub(super) unsafe fn new(queue: &Arc<Queue>, binary: &Binary) -> Result<Self, DeviceError> {
        let (context, device, description) =
            (queue.context.raw, queue.device.0, &binary.description);
        let c_string = |text: &str| {
            CString::new(text).map_err(|error| DeviceError::Description(error.to_string()))
        };
        let property = |name: &str| description.properties.get(name);
        let options = c_string(property("build_options").and_then(|it| it.as_str()).unwrap_or(""))?;

        let program = if binary.code.starts_with(b"\x7fELF") {
            // SAFETY: the device is the context's, and the caller vouches for the code.
            unsafe { program::create_program_with_binary(context, &[device], &[&binary.code]) }
                .map_err(|status| {
                    let (arch, status) = (&description.arch, status_text(status));
                    DeviceError::Unsupported(format!(
                        "the device does not take native code for {arch}: {status}"
                    ))
                })?
        } else {
            program::create_program_with_il(context, &binary.code)
                .map_err(failed("clCreateProgramWithIL"))?
        };
        // SAFETY: the program is new.
        let program = unsafe { Handle::new(program, program::release_program) };
        program::build_program(program.raw, &[device], &options, None, ptr::null_mut()).map_err(
            |status| {
                let log = program::get_program_build_data(
                    program.raw,
                    device,
                    program::CL_PROGRAM_BUILD_LOG,
                );
                let reason = format!("{}\n{}", status_text(status), text(&log.unwrap_or_default()));
                DeviceError::Driver { call: "clBuildProgram", reason }
            },
        )?;
        let kernel = kernel::create_kernel(program.raw, &c_string(&description.entry)?);
        // SAFETY: the kernel is new. It keeps its program alive.
        let kernel = unsafe {
            Handle::new(kernel.map_err(failed("clCreateKernel"))?, kernel::release_kernel)
        };

        let ask = |query| {
            let answer = kernel::get_kernel_work_group_data(kernel.raw, device, query);
            answer.map(|bytes| number(&bytes)).map_err(failed("clGetKernelWorkGroupInfo"))
        };
        Ok(Self {
            max_group_items: ask(CL_KERNEL_WORK_GROUP_SIZE)?.try_into().unwrap_or(u32::MAX),
            own_local_bytes: ask(CL_KERNEL_LOCAL_MEM_SIZE)?,
            flat_groups: property("flat_groups").is_some_and(|flat| flat == true),
            kernel: Mutex::new(kernel),
            queue: Arc::clone(queue),
        })
    }

    /// # Safety
    ///
    /// As for [`Loaded::dispatch`].
    unsafe fn enqueue(
        &self,
        kernel: &Handle,
        args: &[RawArg],
        piece: &Piece,
    ) -> Result<Handle, DeviceError> {
        let sizes = piece.local.map(|size| RawArg::Value(u64::from(size).to_le_bytes().to_vec()));
        for (index, arg) in (0..).zip(args.iter().chain(sizes.iter().filter(|_| self.flat_groups)))
        {
            // SAFETY: the caller vouches that the argument suits the parameter.
            unsafe { set_arg(kernel, index, arg, piece) }?;
        }
        let local =
            if self.flat_groups { [piece.local.iter().product(), 1, 1] } else { piece.local };
        let local = local.map(|size| size as usize);
        let global = [0, 1, 2].map(|axis| local[axis] * piece.groups[axis] as usize);
        let (commands, none) = (self.queue.commands.raw, ptr::null());
        // SAFETY: the sizes have three entries, and the caller vouches for the kernel. Memory is
        // freed only once the queue is empty. The event is new.
        unsafe {
            let done = command_queue::enqueue_nd_range_kernel(
                commands,
                kernel.raw,
                3,
                none,
                global.as_ptr(),
                local.as_ptr(),
                0,
                ptr::null(),
            );
            Ok(Handle::new(done.map_err(failed("clEnqueueNDRangeKernel"))?, event::release_event))
        }
    }
}

impl Loaded for OpenClKernel {
    fn max_group_items(&self) -> Option<u32> {
        Some(self.max_group_items)
    }

    unsafe fn dispatch(&self, launch: Launch) -> Result<Event, DeviceError> {
        let needed = launch.args.iter().fold(self.own_local_bytes, |sum, arg| match *arg {
            RawArg::Local(bytes) => sum.saturating_add(local_room(bytes)),
            _ => sum,
        });
        let limit = self.queue.max_local_bytes;
        if needed > limit {
            return Err(DeviceError::Limit { what: "local memory".to_owned(), needed, limit });
        }

        let kernel = self.kernel.lock().unwrap_or_else(PoisonError::into_inner);
        let indirect: Vec<_> = launch.indirect.iter().map(pointer).collect();
        if !indirect.is_empty() {
            let (bytes, list) = (size_of_val(&indirect[..]), indirect.as_ptr().cast());
            // SAFETY: the list has that size, and OpenCL copies it.
            unsafe {
                kernel::set_kernel_exec_info(kernel.raw, CL_KERNEL_EXEC_INFO_SVM_PTRS, bytes, list)
            }
            .map_err(failed("clSetKernelExecInfo"))?;
        }
        let (mut first, mut last) = (None, None);
        for piece in launch.geometry.pieces(MAX_GROUPS) {
            // SAFETY: the caller vouches for the launch.
            let done = Some(unsafe { self.enqueue(&kernel, &launch.args, &piece) }?);
            *(if first.is_none() { &mut first } else { &mut last }) = done;
        }
        command_queue::flush(self.queue.commands.raw).map_err(failed("clFlush"))?;

        let Some(first) = first else { return Ok(Event::finished(Duration::ZERO)) };
        Ok(Event::pending(move || {
            let last = last.as_ref().unwrap_or(&first);
            event::wait_for_events(&[last.raw]).map_err(failed("clWaitForEvents"))?;
            // Dropping a buffer waits for the queue, so the launch's own are kept until now.
            drop(launch);
            let time = |done: &Handle, query| {
                let answer = event::get_event_profiling_data(done.raw, query);
                answer.map(|bytes| number(&bytes)).map_err(failed("clGetEventProfilingInfo"))
            };
            let (start, end) =
                (time(&first, CL_PROFILING_COMMAND_START)?, time(last, CL_PROFILING_COMMAND_END)?);
            Ok(Duration::from_nanos(end.saturating_sub(start)))
        }))
    }
}

fn local_room(bytes: u64) -> u64 {
    bytes.max(1).next_multiple_of(LOCAL_ALIGN)
}

fn pointer(buffer: &RawBuffer) -> *mut c_void {
    buffer.memory::<SharedMemory>().map_or(ptr::null_mut(), |memory| memory.at(buffer.offset()))
}

/// # Safety
///
/// The argument suits the parameter, and no other thread is using the kernel.
unsafe fn set_arg(
    kernel: &Handle,
    index: u32,
    arg: &RawArg,
    piece: &Piece,
) -> Result<(), DeviceError> {
    // SAFETY: OpenCL copies the bytes.
    let set_value = |bytes: &[u8]| unsafe {
        kernel::set_kernel_arg(kernel.raw, index, bytes.len(), bytes.as_ptr().cast())
    };
    // SAFETY: the pointer is null, or is into shared memory of the kernel's context.
    let set_pointer =
        |to: *mut c_void| unsafe { kernel::set_kernel_arg_svm_pointer(kernel.raw, index, to) };
    let outcome = match arg {
        // The compiler gives an empty struct a byte.
        RawArg::Value(bytes) if bytes.is_empty() => set_value(&[0]),
        RawArg::Value(bytes) => set_value(bytes),
        &RawArg::Range(value) => set_value(&piece.value(value).to_le_bytes()),
        RawArg::Buffer(buffer) => set_pointer(pointer(buffer)),
        RawArg::Null => set_pointer(ptr::null_mut()),
        // SAFETY: a local argument has a size and no value.
        &RawArg::Local(bytes) => unsafe {
            kernel::set_kernel_arg(kernel.raw, index, local_room(bytes) as usize, ptr::null())
        },
        RawArg::Image { .. } | RawArg::Sampler(_) => {
            let why = "the OpenCL driver takes only code that samples images in software";
            return Err(DeviceError::Unsupported(why.to_owned()));
        }
    };
    outcome.map_err(failed("clSetKernelArg"))
}
