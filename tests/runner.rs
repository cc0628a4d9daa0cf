//! Runs a case on every device that this machine has.
//!
//! `KERNELSMITH_TEST_TARGET` keeps only some families of devices, such as `cpu` or `sim:ptx,cuda`.
//! `KERNELSMITH_FULL_TESTS` adds more seeds, more lane counts, and checks on every ISA.
//! `KERNELSMITH_BUNDLE` names a bundle that each case is added to, in place of being run.

use std::io::Write;
use std::path::{Path, PathBuf};

use fastrand::Rng;
use kernelsmith::abi::RawBuffer;
use kernelsmith::cpu::{Cpu, Isa};
use kernelsmith::{Arg, CompileOptions, CompiledKernel, Device, Result};

use crate::case::{Case, Given};

/// Each buffer lies between this many bytes of [`FENCE`], which must stay as they are.
const MARGIN: usize = 256;
const FENCE: u8 = 0x5a;

/// Makes a test of each function named. Its kernel is the file of the same name in `folder`.
macro_rules! cases {
    ($folder:literal: $($name:ident),* $(,)?) => {
        mod on_every_device {$(
            #[test]
            fn $name() {
                $crate::runner::run(concat!($folder, "/", stringify!($name)), super::$name);
            }
        )*}
    };
}
pub(crate) use cases;

/// The kernel of the case `FOLDER/NAME`. The workloads are the benchmark's own kernels.
pub(crate) fn kernel_file(case: &str) -> PathBuf {
    let tests = Path::new(env!("CARGO_MANIFEST_DIR"));
    let stem = match case.strip_prefix("workloads/") {
        Some(name) => tests.join("../crates/kernel-bench/kernels").join(name),
        None => tests.join("cases").join(case),
    };
    let file = ["cl", "ll"].iter().map(|kind| stem.with_extension(kind)).find(|file| file.exists());
    file.expect("the case has a kernel")
}

pub(crate) fn run(name: &str, make: fn(&mut Rng) -> Case) {
    let seeds = if is_full() { 0..4 } else { 0..1 };
    let cases: Vec<_> = seeds.map(|seed| make(&mut Rng::with_seed(seed))).collect();
    let options = cases[0].cl_options.parse().unwrap();
    let program = kernelsmith::load(kernel_file(name), &options);
    let kernel = program.unwrap_or_else(|error| panic!("{error}")).sole_kernel().unwrap();
    if let Some(folder) = std::env::var_os("KERNELSMITH_BUNDLE") {
        return crate::bundle::add(Path::new(&folder), name, &kernel, &cases[0]);
    }

    let source = std::fs::read_to_string(kernel_file(name)).unwrap();
    let has_doubles = kernel.signature().to_string().contains("double")
        || source.split(|c: char| !c.is_alphanumeric()).any(|word| word == "double");
    let mut failures = Vec::new();
    for setup in setups() {
        if cases[0].needs_subnormals && setup.label.starts_with("vulkan") {
            let label = &setup.label;
            let _ = writeln!(std::io::stderr(), "skipped: {label} need not keep subnormals");
            continue;
        }
        if has_doubles && !setup.device.info().features.f64 {
            let _ = writeln!(std::io::stderr(), "skipped: {} has no doubles", setup.label);
            continue;
        }
        let launch_all = |compiled| {
            let faults = cases.iter().map(|case| launch(&setup.device, &compiled, case));
            Ok(faults.collect::<Result<Vec<_>>>()?.concat())
        };
        let faults = setup.device.compile_with(&kernel, &setup.options).and_then(launch_all);
        let faults = faults.unwrap_or_else(|error| vec![error.to_string()]);
        failures.extend(faults.iter().map(|fault| format!("{}: {fault}", setup.label)));
    }
    assert!(failures.is_empty(), "{name} failed:\n{}", failures.join("\n"));
}

/// Launches a case, and lists what is wrong with its results.
fn launch(device: &Device, kernel: &CompiledKernel, case: &Case) -> Result<Vec<String>> {
    let fence = [FENCE; MARGIN];
    let mut fenced = Vec::new();
    for given in &case.args {
        let start = if let Given::Buffer { start, .. } = given { &start[..] } else { &[] };
        let whole = device.buffer(&[&fence, start, &fence].concat())?;
        let inner = whole.as_raw().slice(MARGIN as u64, start.len() as u64)?;
        fenced.push((whole, inner));
    }
    let args = case.args.iter().zip(&fenced).map(|(given, (_, inner))| as_arg(given, inner));
    let mut args: Vec<_> = args.collect();
    #[expect(unsafe_code, reason = "unchecked code is under test too")]
    // SAFETY: the cases are well-defined kernels, as their runs on `sim` show.
    unsafe { kernel.launch_unchecked(case.range, &mut args) }?.wait()?;

    let mut faults = Vec::new();
    let params = &kernel.description().signature.params;
    for ((given, (whole, _)), param) in case.args.iter().zip(&fenced).zip(params) {
        let Given::Buffer { start, judge, .. } = given else { continue };
        let bytes = whole.to_vec()?;
        faults.extend(judge(&bytes[MARGIN..][..start.len()]).map(|it| param.name.clone() + &it));
        if !bytes.starts_with(&fence) || !bytes.ends_with(&fence) {
            faults.push(format!("bytes around {} were overwritten", param.name));
        }
    }
    Ok(faults)
}

fn as_arg<'a>(given: &Given, buffer: &'a RawBuffer) -> Arg<'a> {
    match given {
        Given::Value { bytes, data_type } => {
            Arg::Value { bytes: bytes.clone(), data_type: Some(data_type.clone()) }
        }
        Given::Buffer { image: Some(layout), .. } => layout.view(buffer),
        Given::Sampler(sampler) => Arg::Sampler(*sampler),
        Given::Buffer { data_type, .. } => {
            Arg::Buffer { buffer, data_type: Some(data_type.clone()) }
        }
        Given::Local(bytes) => Arg::Local(*bytes),
        Given::Null => Arg::Null,
    }
}

/// A device, and one way to compile for it.
struct Setup {
    label: String,
    device: Device,
    options: CompileOptions,
}

fn setups() -> Vec<Setup> {
    let mut setups = Vec::new();
    let mut add = |device: Device, checked, remark: &str| {
        let label = format!("{}{remark}", device.info().name);
        let options = if checked { CompileOptions::default() } else { CompileOptions::unchecked() };
        setups.push(Setup { label, device, options });
    };
    for device in devices() {
        let Some(cpu) = device.downcast_ref::<Cpu>() else {
            // A Vulkan device's own samplers filter too coarsely for these cases.
            let in_software =
                device.with_vulkan_options(|options| options.arch.features.images = false);
            let device = in_software.unwrap_or(device);
            if device.target().is_some() {
                add(device.clone(), false, ", unchecked");
            }
            add(device, true, "");
            continue;
        };
        let is_host = cpu.isa() == Isa::Host;
        add(device.clone(), false, "");
        if is_host || is_full() {
            add(device.clone(), true, ", checked");
        }
        // So the code for AVX-512's width is tested on any machine.
        let forced: &[u32] = if is_full() { &[2, 16, 64] } else { &[16] };
        for &lanes in forced.iter().filter(|_| is_host) {
            add(cpu.clone().with_lanes(lanes).into(), false, &format!(", {lanes} lanes"));
        }
    }
    setups
}

/// The devices under test.
pub(crate) fn devices() -> Vec<Device> {
    let family = std::env::var("KERNELSMITH_TEST_TARGET").unwrap_or_default();
    let mut devices = kernelsmith::devices();
    devices.retain(|device| family.split(',').any(|it| device.info().name.starts_with(it)));
    assert!(!devices.is_empty(), "this machine has no device of the family `{family}`");
    devices
}

pub(crate) fn is_full() -> bool {
    std::env::var_os("KERNELSMITH_FULL_TESTS").is_some()
}

#[test]
fn only_missing_hardware_is_skipped() {
    let names: Vec<_> = kernelsmith::devices().iter().map(|d| d.info().name.clone()).collect();
    for isa in Isa::ALL.iter().filter(|&&isa| isa != Isa::Host) {
        let name = format!("cpu:{isa}");
        assert_eq!(names.contains(&name), isa.is_supported());
        if !isa.is_supported() {
            // Unlike `eprintln!`, this is not captured.
            writeln!(std::io::stderr(), "skipped: this machine cannot run {name}").unwrap();
        }
    }
}
