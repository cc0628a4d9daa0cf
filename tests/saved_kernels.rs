//! Kernels that were saved in version 1 of the kernel form, which every release must load and run.
//!
//! Never make the files under `fixtures/kernel_v1` anew. `program` is `program.cl`, compiled.
//! `gradient` is the reverse mode of this kernel from the typed builder, by `factor` and `xs`:
//!
//! ```text
//! assert(rounds < 5000); if id < xs.len() { for round in 0..rounds { xs[2 * id + round % 2] *= factor } }
//! ```

use kernelsmith::abi::{Addressing, Filter, ImageDim, ImageFormat, ImageLayout, Printer, Sampler};
use kernelsmith::ir::{Error, Op};
use kernelsmith::{Arg, Device, Kernel, NdRange, Program, args};

macro_rules! fixture {
    ($name:literal) => {
        include_bytes!(concat!("fixtures/kernel_v1/", $name)).as_slice()
    };
}

/// Each device with each of a fixture's two forms.
fn each_way(forms: [&[u8]; 2]) -> impl Iterator<Item = (Device, Program)> {
    let load = |form| Program::parse("fixture", form).unwrap();
    let on = move |device| forms.map(|form| (Device::open(device).unwrap(), load(form)));
    ["sim", "cpu"].into_iter().flat_map(on)
}

fn programs() -> impl Iterator<Item = (Device, Program)> {
    each_way([fixture!("program.bc"), fixture!("program.ll")])
}

#[test]
fn groups_share_memory_and_values() {
    for (device, program) in programs() {
        let kernel = program.kernel("groups").unwrap();
        assert_eq!(
            kernel.signature().to_string(),
            "groups(global const int* in, global int4* out, local int* tile, Extra extra)"
        );
        assert_eq!(kernel.signature().required_group_size, Some([4, 1, 1]));
        let (input, mut out) = ([3, 1, 4, 1, 5, 9, 2, 6], [[0_i32; 4]; 8]);
        let extra =
            Arg::Value { bytes: [7_u64, 100].map(u64::to_le_bytes).concat(), data_type: None };
        let args = args![&input, &mut out, Arg::Local(16), extra];
        let compiled = device.compile(&kernel).unwrap();
        compiled.launch(NdRange::from(8).with_local([4]), args).unwrap().wait().unwrap();
        let wanted: [_; 8] = std::array::from_fn(|id| {
            let (group, lane) = (&input[id / 4 * 4..][..4], id % 4);
            let (sum, extra) = (group[..=lane].iter().sum(), 107 + id as i32 / 4);
            [group[3 - lane] * [2, 3, 5, 7][lane], sum, group[0], extra]
        });
        assert_eq!(out, wanted);
    }
}

#[test]
fn a_variable_lasts_between_launches_and_is_printed() {
    for (device, program) in programs() {
        let (sender, printed) = std::sync::mpsc::channel();
        let printer = Printer::new(move |text: &[u8]| sender.send(text.to_vec()).unwrap());
        let count =
            device.with_printer(printer).compile(&program.kernel("count").unwrap()).unwrap();
        for _ in 0..2 {
            count.launch(1, args![0.5_f32]).unwrap().wait().unwrap();
        }
        assert_eq!(printed.try_iter().flatten().collect::<Vec<_>>(), b"40 0.50\n41 0.50\n");
    }
}

#[test]
fn an_image_is_sampled() {
    for (device, program) in programs() {
        let layout = ImageLayout::new(ImageDim::D2, &[2, 1], ImageFormat::R32F).unwrap();
        let smooth = Arg::Sampler(Sampler::new(Filter::Linear, Addressing::ClampToEdge));
        let mut out = [0.0_f32];
        let args = args![layout.view(&[1.0_f32, 2.0]), smooth, [1.0_f32, 0.5], &mut out];
        let sample = device.compile(&program.kernel("sample").unwrap()).unwrap();
        sample.launch(1, args).unwrap().wait().unwrap();
        assert!((out[0] - 1.5_f32.exp()).abs() < 1e-5, "{out:?}");
    }
}

#[test]
fn a_derivative_gets_its_scratch_memory_and_reports_its_fault() {
    for (device, program) in each_way([fixture!("gradient.bc"), fixture!("gradient.ll")]) {
        let gradient = device.compile(&program.sole_kernel().unwrap()).unwrap();
        // So many rounds need more tape than a work-item's private memory holds.
        let (half, factor) = (700, 1.001_f64);
        let (mut d_factor, mut xs, mut d_xs) = ([0.0], [2.0, 3.0], [1.0; 2]);
        let args = args![2 * half as u32, factor, &mut d_factor, &mut xs, &mut d_xs];
        gradient.launch(1, args).unwrap().wait().unwrap();
        let (power, slope) = (factor.powi(half), f64::from(half) * factor.powi(half - 1));
        for (got, wanted) in [(xs[1], 3.0 * power), (d_xs[0], power), (d_factor[0], 5.0 * slope)] {
            assert!((got / wanted - 1.0).abs() < 1e-10, "{got}, not {wanted}");
        }
        let args = args![5000_u32, factor, &mut d_factor, &mut xs, &mut d_xs];
        let error = gradient.launch(1, args).and_then(|event| Ok(event.wait()?)).unwrap_err();
        assert!(error.to_string().contains("too many rounds"), "{error}");
    }
}

#[test]
fn every_operation_keeps_its_name() {
    for name in str::from_utf8(fixture!("operations.txt")).unwrap().split_whitespace() {
        assert_eq!(Op::from_name(name).map(Op::name).as_deref(), Some(name));
    }
}

#[test]
fn a_later_version_is_refused_as_such() {
    // A later form may have another layout and other operations, which must not hide the cause.
    let text = "target datalayout = \"e-p:32:32\"
        declare void @ks.novelty()
        define spir_kernel void @k() { call void @ks.novelty() ret void }
        !ks.version = !{!0}
        !0 = !{i32 2}";
    let message =
        "version 2 of the kernel form (this release reads up to version 1) is not supported";
    let error = Kernel::parse("later.ll", text).unwrap_err();
    assert!(matches!(error, Error::Unsupported { .. }) && error.to_string() == message, "{error}");
    let module = kernelsmith::ir::Module::parse("later.ll", text).unwrap();
    assert_eq!(kernelsmith::opencl::import(module).unwrap_err().to_string(), message);
}
