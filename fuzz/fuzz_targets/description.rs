//! Any text as a launch description. One that is accepted is launched on a driver that runs no
//! code, so that the launcher follows each index and offset in it.
#![no_main]

use gpu_launch::internal::{Launch, Loaded};
use gpu_launch::{Driver, Gpu};
use kernel_abi::internal::HostMemory;
use kernel_abi::{
    Arg, Binary, Device, DeviceError, DeviceInfo, Event, Executable, LaunchDescription, ParamKind,
    Printer, RawBuffer,
};

libfuzzer_sys::fuzz_target!(|json: &str| {
    let Ok(mut description) = LaunchDescription::from_json(json) else { return };
    let again = LaunchDescription::from_json(&description.to_json()).unwrap();
    assert_eq!((&again.signature, &again.hidden), (&description.signature, &description.hidden));
    description.target = TARGET.to_owned();
    let _ = launch(Binary::new(Vec::new(), description)).map_err(|error| error.to_string());
});

const TARGET: &str = "idle";

fn launch(binary: Binary) -> Result<(), DeviceError> {
    let mut info = DeviceInfo::new(TARGET, "");
    info.limits.max_buffer_bytes = 1 << 16;
    let gpu = Gpu::new(Idle(info)).with_printer(Printer::new(|_| ()));
    let buffer = gpu.allocate(64)?;
    let arg = |kind: &ParamKind| match kind {
        ParamKind::Value(ty) => {
            Arg::Value { bytes: vec![1; ty.size().unwrap_or(0).min(256) as usize], data_type: None }
        }
        ParamKind::Local(_) => Arg::Local(64),
        _ => (&buffer).into(),
    };
    let params = &binary.description.signature.params;
    let mut args: Vec<_> = params.iter().map(|param| arg(&param.kind)).collect();
    // SAFETY: the driver runs no code.
    let event = unsafe { gpu.load(&binary)?.launch_unchecked([6, 2], &mut args) };
    event?.wait().map(drop)
}

#[derive(Debug)]
struct Idle(DeviceInfo);

impl kernel_abi::internal::Sealed for Idle {}

impl Driver for Idle {
    fn info(&self) -> &DeviceInfo {
        &self.0
    }

    fn target(&self) -> &'static str {
        TARGET
    }

    fn arch(&self) -> String {
        String::new()
    }

    fn allocate(&self, bytes: u64) -> Result<RawBuffer, DeviceError> {
        HostMemory::zeroed(bytes).map(RawBuffer::new)
    }

    fn owns(&self, _: &RawBuffer) -> bool {
        true
    }

    fn address(&self, _: &RawBuffer) -> Option<u64> {
        Some(1 << 40)
    }

    unsafe fn load(&self, binary: &Binary) -> Result<Box<dyn Loaded>, DeviceError> {
        Ok(Box::new(Packer(binary.description.clone())))
    }
}

/// Lays out the arguments as the real drivers do, and reports a fault.
struct Packer(LaunchDescription);

impl Loaded for Packer {
    unsafe fn dispatch(&self, launch: Launch) -> Result<Event, DeviceError> {
        for dispatch in launch.dispatches([2; 3], 1 << 16, |_| Some(0))? {
            self.0.amdgpu.as_ref().map(|layout| layout.pack(&dispatch.params)).transpose()?;
        }
        for (vulkan, piece) in self.0.vulkan.iter().zip(launch.geometry.pieces([2; 3])) {
            vulkan.push_constants.fill(&piece, |_| vec![1; 8]);
            vulkan.arguments.fill(&piece, |_| vec![1; 8]);
        }
        for (_, buffer) in launch.buffers() {
            let _ = buffer.write(&[0xff; 8]);
        }
        Ok(Event::finished(Default::default()))
    }
}
