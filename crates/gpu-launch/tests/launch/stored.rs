//! Code that the first release wrote must always launch, so it is never written again.

use gpu_launch::Gpu;
use gpu_launch::abi::{Binary, Event, Executable, args};

#[test]
#[expect(unsafe_code, reason = "loads compiled code")]
fn a_vulkan_module_of_format_1_runs_and_reports_its_faults() {
    let file = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/launch/format_1/saxpy.spv");
    let (gpu, binary) = (Gpu::open("vulkan").unwrap(), Binary::read(file).unwrap());
    // SAFETY: the files are as the back end wrote them.
    let saxpy = unsafe { gpu.load(&binary) }.unwrap();

    let (x, mut y) = ([1.0f32, 2.0, 3.0, 4.0], [10.0f32; 3]);
    saxpy.launch(3, args![2.0f32, &x, &mut y]).and_then(Event::wait).unwrap();
    assert_eq!(y, [12.0, 14.0, 16.0]);

    let error = saxpy.launch(4, args![2.0f32, &x, &mut y]).and_then(Event::wait).unwrap_err();
    assert!(error.to_string().starts_with("saxpy.cl:4:"), "{error}");
    assert!(error.to_string().contains("index 3 of `y`"), "{error}");
}
