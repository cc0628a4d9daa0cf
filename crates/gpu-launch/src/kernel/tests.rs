//! The shared part of a launch, over a driver whose one kernel is written in Rust.

use kernel_abi::internal::HostMemory;
use kernel_abi::{
    AddressSpace, Binary, Buffer, DataType, DeviceInfo, FaultKind, FaultSite, Param, ParamKind,
    ScalarType, Signature, args,
};

use super::*;
use crate::driver::Driver;

#[derive(Debug)]
struct InProcess(DeviceInfo);

impl kernel_abi::internal::Sealed for InProcess {}

impl Driver for InProcess {
    fn info(&self) -> &DeviceInfo {
        &self.0
    }

    fn target(&self) -> &'static str {
        "rust"
    }

    fn arch(&self) -> String {
        String::new()
    }

    fn allocate(&self, bytes: u64) -> Result<RawBuffer, DeviceError> {
        HostMemory::zeroed(bytes).map(RawBuffer::new)
    }

    fn owns(&self, buffer: &RawBuffer) -> bool {
        buffer.memory::<HostMemory>().is_some()
    }

    fn address(&self, _: &RawBuffer) -> Option<u64> {
        None
    }

    unsafe fn load(&self, _: &Binary) -> Result<Box<dyn Loaded>, DeviceError> {
        Ok(Box::new(Fill))
    }
}

/// Writes a 1 for each work-item, or faults if they do not all fit.
struct Fill;

impl Loaded for Fill {
    unsafe fn dispatch(&self, launch: Launch) -> Result<Event, DeviceError> {
        let [RawArg::Buffer(out), RawArg::Value(room), RawArg::Buffer(faults)] = &launch.args[..]
        else {
            panic!("{:?}", launch.args);
        };
        match launch.geometry.items() {
            items if items > bytemuck::pod_read_unaligned(room) => faults.write(&[1]),
            items => out.write(&vec![1; items as usize]),
        }?;
        Ok(Event::finished(Default::default()))
    }
}

fn load(target: &str, checked: bool) -> Result<GpuKernel, DeviceError> {
    let element = DataType::Scalar(ScalarType::U8);
    let out = ParamKind::Buffer { element, space: AddressSpace::Global, read_only: true };
    let mut description =
        LaunchDescription::new(target, "", Signature::new("k", vec![Param::new("out", out)]));
    description.checked = checked;
    description.hidden.slots = vec![Slot::WritableBytes(0), Slot::FaultRecord];
    description.hidden.fault_sites.push(FaultSite::new(FaultKind::WriteOutOfBounds, None));
    let gpu = Gpu::new(InProcess(DeviceInfo::new("fake", "")));
    // SAFETY: the driver ignores the code.
    unsafe { gpu.load(&Binary::new(Vec::new(), description)) }
}

#[test]
fn slices_come_back_and_a_fault_belongs_to_its_own_launch() {
    let kernel = load("rust", true).unwrap();
    let run = |items: usize, args: &mut [Arg<'_>]| kernel.launch(items, args)?.wait();
    let (mut lent, buffer) = ([0u8; 3], Buffer::<u8>::zeros(&kernel.gpu, 4).unwrap());
    run(2, args![&mut lent]).unwrap();
    assert_eq!(lent, [1, 1, 0]);
    assert!(matches!(run(1, args![&lent]), Err(DeviceError::Fault(_))));
    assert!(matches!(run(3, args![&buffer.slice(2..).unwrap()]), Err(DeviceError::Fault(_))));
    run(2, args![&buffer.slice(2..).unwrap()]).unwrap();
    assert_eq!(buffer.to_vec().unwrap(), [0, 0, 1, 1]);
}

#[test]
fn unchecked_code_and_code_for_another_target_are_refused() {
    let refused = load("rust", false).unwrap().launch(1, args![Arg::Null]);
    assert!(matches!(refused, Err(DeviceError::Unchecked { .. })));
    assert!(load("ptx", true).unwrap_err().to_string().contains("`rust`, not `ptx`"));
}
