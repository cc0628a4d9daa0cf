//! Runs a case on a device, and judges the outcome.

use std::sync::LazyLock;

use ir_core::{Kernel, Module};
use kernelsmith::abi::{DeviceError, Param, ParamKind};
use kernelsmith::cpu::Cpu;
use kernelsmith::{Arg, Buffer, CompileOptions, Device, Error};

use crate::case::{Argument, BUFFER_BYTES};
use crate::{Case, noise};

/// What is asked of the device.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Check {
    /// Code without checks leaves the same bytes as `sim`.
    Unchecked,
    /// Code with checks reports no fault, and leaves the same bytes as `sim`.
    Checked,
    /// Code with checks may fault, but changes no byte around its buffers. This is the check for
    /// kernels with wild indices.
    Contained,
}

/// Why a case did not pass.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{kind:?}: {detail}")]
pub struct Failure {
    /// The sort of failure, which shrinking keeps.
    pub kind: FailureKind,
    /// What happened.
    pub detail: String,
}

/// The sorts of [`Failure`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum FailureKind {
    /// `sim` refuses the kernel or finds a fault in it, so it is no test of the device.
    Invalid,
    /// The device gave an error.
    Refused,
    /// The device left other bytes in a buffer than `sim` did.
    Mismatch,
    /// The device changed bytes outside a buffer.
    Escape,
    /// A compiler gave an error that names a fault of its own, and not the construct at issue.
    Internal,
    /// The process that ran the case died.
    Crash,
    /// The case did not finish in time.
    Hang,
}

/// The bytes on each side of a buffer, where checked code runs.
const MARGIN: usize = 4096;
const CANARY: u8 = 0xa5;

/// Runs `case` on `device`, in this process.
///
/// A GPU runs it with a sub-group size of its own. For Vulkan, subnormal numbers are kept out of
/// its arithmetic.
///
/// Unchecked code runs only once `sim` has found no fault in the kernel. A compiler that is at
/// fault can still end the process, which is why `cargo xtask fuzz` calls this in a child.
pub fn check(case: &Case, device: &Device, check: Check) -> Result<(), Failure> {
    let failure = |kind| move |error: Error| Failure { kind, detail: error.to_string() };
    let (info, mut case) = (device.info(), case.clone());
    if !info.limits.sub_group_sizes.contains(&case.launch.sub_group_size) {
        case.launch.sub_group_size = info.limits.default_sub_group_size;
    }
    let (case, module) = (&case, Module::parse("case.ll", &case.ir));
    let module = module.inspect(|module| {
        if info.name.starts_with("vulkan") {
            crate::flush::flush_subnormals(module);
        }
    });
    let kernel = module.and_then(Kernel::new).map_err(Error::from);
    let kernel = kernel.map_err(failure(FailureKind::Invalid))?;
    let margin = if check == Check::Unchecked { 0 } else { MARGIN };
    let expected = match check {
        Check::Contained => None,
        _ => {
            let sim = kernelsmith::sim::Sim::new().into();
            Some(run(case, &kernel, &sim, check, margin).map_err(failure(FailureKind::Invalid))?)
        }
    };
    let forced = case.launch.lanes.zip(device.downcast_ref::<Cpu>());
    let device = forced.map_or(device.clone(), |(lanes, cpu)| cpu.clone().with_lanes(lanes).into());
    let actual =
        run(case, &kernel, &device, check, margin).map_err(failure(FailureKind::Refused))?;

    for (index, (name, bytes)) in actual.iter().enumerate() {
        let offset = |at: usize| at as isize - margin as isize;
        let mut around = (0..margin).chain(margin + BUFFER_BYTES..bytes.len());
        if let Some(at) = around.find(|&at| bytes[at] != CANARY) {
            let detail = format!("byte {} of `{name}` was written", offset(at));
            return Err(Failure { kind: FailureKind::Escape, detail });
        }
        let Some((_, right)) = expected.as_ref().map(|expected| &expected[index]) else { continue };
        if bytes != right {
            let wrong: Vec<_> = (0..bytes.len()).filter(|&at| bytes[at] != right[at]).collect();
            let (count, at) = (wrong.len(), wrong[0]);
            let detail = format!(
                "{count} bytes of `{name}` differ; byte {} is {:#04x}, and {:#04x} on sim",
                offset(at),
                bytes[at],
                right[at]
            );
            return Err(Failure { kind: FailureKind::Mismatch, detail });
        }
    }
    Ok(())
}

/// As many of a number's low bytes as its parameter has.
pub fn int_bytes(value: i64, param: Option<&Param>) -> Vec<u8> {
    let size = match param.map(|param| &param.kind) {
        Some(ParamKind::Value(ty)) => ty.size().unwrap_or(8).min(8) as usize,
        _ => 8,
    };
    value.to_le_bytes()[..size].to_vec()
}

/// Each buffer's name and its bytes after the launch, margins included.
#[expect(unsafe_code, reason = "calls compiled code")]
fn run(
    case: &Case,
    kernel: &Kernel,
    device: &Device,
    check: Check,
    margin: usize,
) -> Result<Vec<(String, Vec<u8>)>, Error> {
    static NOISE: LazyLock<Vec<u8>> = LazyLock::new(noise);
    let mut options = CompileOptions::default();
    options.checked = check != Check::Unchecked;
    options.sub_group_size = Some(case.launch.sub_group_size);
    let compiled = device.compile_with(kernel, &options)?;

    let params = &kernel.signature().params;
    let first_bytes = [&vec![CANARY; margin][..], &NOISE, &vec![CANARY; margin]].concat();
    let allocate = |arg: &Argument| -> Result<Option<[Buffer<u8>; 2]>, Error> {
        let Argument::Noise = arg else { return Ok(None) };
        let whole = device.buffer(&first_bytes)?;
        Ok(Some([whole.slice(margin..margin + BUFFER_BYTES)?, whole]))
    };
    let buffers = case.args.iter().map(allocate).collect::<Result<Vec<_>, _>>()?;
    let bind = |(index, arg): (usize, &Argument)| match (*arg, &buffers[index]) {
        (_, Some([inner, _])) => Arg::Buffer { buffer: inner.as_raw(), data_type: None },
        (Argument::Int(value), _) => {
            Arg::Value { bytes: int_bytes(value, params.get(index)), data_type: None }
        }
        (Argument::Local(bytes), _) => Arg::Local(bytes),
        (Argument::Noise, None) => Arg::Null,
    };
    let mut args: Vec<_> = case.args.iter().enumerate().map(bind).collect();

    // SAFETY: the code has checks, or this is `sim`, or `sim` has run the kernel with this range
    // and these arguments and found it to stay within them.
    let launched = unsafe { compiled.launch_unchecked(case.launch.range(), &mut args) };
    match launched.and_then(|event| Ok(event.wait()?)) {
        Err(Error::Device(DeviceError::Fault(_) | DeviceError::Findings(_)))
            if check == Check::Contained => {}
        outcome => drop(outcome?),
    }
    let named = params.iter().zip(&buffers).filter_map(|(param, it)| Some((param, it.as_ref()?)));
    named.map(|(param, [_, whole])| Ok((param.name.clone(), whole.to_vec()?))).collect()
}
