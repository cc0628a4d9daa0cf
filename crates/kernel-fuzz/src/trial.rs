//! Gives valid IR to each compiler, which must answer with a result or with a refusal.

use std::fmt::Display;
use std::io::Write;
use std::process::{Command, Stdio};

use ir_core::{Kernel, Module};
use kernelsmith::abi::{ImageDim, ImageFormat, ImageLayout, ParamKind, Printer};
use kernelsmith::ad::{self, Mode, Request};
use kernelsmith::sim::{self, Sim};
use kernelsmith::{Arg, CompileOptions, Device, NdRange, Target, opencl};

use crate::dice::Dice;
use crate::{Failure, FailureKind};

/// What can be done with a module, in the order that [`Trial::run`] should be given them.
pub const STAGES: [&str; 10] =
    ["load", "sim", "cpu", "ptx", "amdgpu", "intel", "vulkan", "forward", "reverse", "other-modes"];

/// A module on its way through the [`STAGES`].
#[derive(Debug)]
pub struct Trial {
    ir: String,
    variant: u64,
    kernel: Option<Kernel>,
}

/// How a stage ended well.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Answer {
    /// It made something.
    Result,
    /// It gave this message.
    Refusal(String),
    /// It is not for this module.
    Skipped,
}

impl Trial {
    /// A trial of `ir`. The variant chooses the architectures and the options: 0 has no checks,
    /// and 1 has them.
    pub fn new(ir: &str, variant: u64) -> Self {
        Self { ir: ir.to_owned(), variant, kernel: None }
    }

    /// Runs one of the [`STAGES`] in this process, which a faulty compiler can end.
    pub fn run(&mut self, stage: &str) -> Result<Answer, Failure> {
        let dice = stage.bytes().fold(Dice::new(self.variant), |dice, byte| dice.part(byte.into()));
        if !self.ir.contains(" spir_kernel ") {
            return match stage {
                "forward" => judge(self.derive(Mode::Forward, &dice)),
                "reverse" => judge(self.derive(Mode::Reverse, &dice)),
                "other-modes" => {
                    let modes =
                        [Mode::Batch, Mode::SplitReverse, Mode::SplitForward, Mode::ErrorEstimate];
                    judge(self.derive(modes[(self.variant % 4) as usize], &dice))
                }
                _ => Ok(Answer::Skipped),
            };
        }
        let kernel = match self.load() {
            Ok(kernel) => kernel,
            Err(error) if stage == "load" => return judge(Err::<(), _>(error)),
            Err(_) => return Ok(Answer::Skipped),
        };
        match stage {
            "load" => Ok(Answer::Result),
            "sim" => judge(run(&kernel)),
            "forward" | "reverse" | "other-modes" => match differentiate(&kernel, stage) {
                // A derivative is a kernel again, and one target tries it.
                Ok(derivative) if dice.one_in(2) => {
                    self.compile(&derivative, dice.pick(&Target::names())).map(|_| Answer::Result)
                }
                outcome => judge(outcome),
            },
            target => self.compile(&kernel, target),
        }
    }

    fn compile(&self, kernel: &Kernel, name: &str) -> Result<Answer, Failure> {
        let archs: &[_] = match name {
            "cpu" => &["AVX2", "none", "x64", "SSE4.2", "AVX", "AVX512"],
            "ptx" => &["sm_60", "sm_75", "sm_90"],
            "amdgpu" => &["gfx1100", "gfx90a", "gfx1030", "gfx1201"],
            "intel" => &["spirv,+f16", "spirv", "spirv,-f64,-subgroups"],
            _ => &["desktop", "desktop", "desktop", "minimal", "webgpu"],
        };
        let arch = archs[(self.variant / 3) as usize % archs.len()];
        let target = Target::new(name, Some(arch)).map_err(|error| internal(&error))?;
        let mut options = CompileOptions::default();
        options.checked = self.variant % 3 == 1;
        let outcome = target.compile(kernel, &options);
        match (name, &outcome) {
            ("intel", Ok(binary)) => validate(&binary.code, "spv1.4")?,
            ("vulkan", Ok(binary)) => validate(&binary.code, "vulkan1.1")?,
            _ => {}
        }
        judge(outcome)
    }

    fn load(&mut self) -> kernelsmith::Result<Kernel> {
        if let Some(kernel) = &self.kernel {
            return Ok(kernel.clone());
        }
        let kernel = opencl::import(Module::parse("mutant.ll", &self.ir)?)?.sole_kernel()?;
        Ok(self.kernel.insert(kernel).clone())
    }

    fn derive(&self, mode: Mode, dice: &Dice) -> kernelsmith::Result<()> {
        let mut request = Request::new("subject", mode);
        request.width = dice.pick(&[1, 1, 2, 3]);
        request.primal_result = dice.one_in(2);
        request.strong_zero = dice.one_in(4);
        request.runtime_activity = dice.one_in(4);
        ad::derive(&mut Module::parse("mutant.ll", &self.ir)?, &[request], &Default::default())?;
        Ok(())
    }
}

fn differentiate(kernel: &Kernel, stage: &str) -> kernelsmith::Result<Kernel> {
    let params = kernel.signature().params.iter().map(|param| param.name.as_str());
    let active: Vec<_> =
        params.filter(|name| ["in", "out", "scale", "tile"].contains(name)).collect();
    Ok(match stage {
        "forward" => ad::kernel::forward(kernel, &active)?,
        "reverse" => ad::kernel::reverse(kernel, &active)?,
        _ => ad::kernel::split(kernel, &active)?.reverse,
    })
}

/// We write SPIR-V ourselves, so no verifier of LLVM's has seen it.
fn validate(spirv: &[u8], environment: &str) -> Result<(), Failure> {
    let run = || {
        let mut command = Command::new("spirv-val");
        command.args(["--target-env", environment, "-"]);
        let mut child =
            command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::piped()).spawn()?;
        child.stdin.take().map(|mut input| input.write_all(spirv)).transpose()?;
        child.wait_with_output()
    };
    let output = run().map_err(|error| internal(&format!("cannot run spirv-val: {error}")))?;
    let log = String::from_utf8_lossy(&output.stderr);
    if output.status.success() { Ok(()) } else { Err(internal(&format!("spirv-val: {log}"))) }
}

/// Launches the kernel on `sim`, and if it ends there without a finding, on the CPU with checks.
fn run(kernel: &Kernel) -> kernelsmith::Result<()> {
    let mut options = sim::Options::default();
    options.step_limit = 100_000;
    let layout = ImageLayout::new(ImageDim::D2, &[32, 32], ImageFormat::R32F).expect("it is small");
    for device in [Sim::new().with_options(options).into(), Device::open("cpu")?] {
        let device: Device = device.with_printer(Printer::new(|_| ()));
        let compiled = device.compile(kernel)?;
        let params = &kernel.signature().params;
        let buffers = params.iter().map(|_| device.buffer(&[1.5f32; 1024]));
        let buffers = buffers.collect::<Result<Vec<_>, _>>()?;
        let args = params.iter().zip(&buffers).map(|(param, buffer)| match &param.kind {
            ParamKind::Value(ty) => {
                let bytes =
                    (0..ty.size().unwrap_or(0).min(4096)).map(|at| if at == 0 { 3 } else { 0 });
                Arg::Value { bytes: bytes.collect(), data_type: None }
            }
            ParamKind::Image(_) => layout.view(buffer),
            ParamKind::Local(_) => Arg::Local(4096),
            _ => buffer.as_raw().into(),
        });
        compiled.launch(NdRange::new([8]).with_local([4]), &mut Vec::from_iter(args))?.wait()?;
    }
    Ok(())
}

/// An error that blames the IR, the compiler's own source or LLVM does not tell users what to
/// change. Each crate wraps these in a type of its own, but none changes their text.
fn judge<T>(outcome: Result<T, impl Display>) -> Result<Answer, Failure> {
    let Err(error) = outcome else { return Ok(Answer::Result) };
    let message = error.to_string();
    // The kernel form has rules of its own, whose messages start with the name at fault.
    let rest = message.replacen("invalid IR: `", "", 1);
    match ["invalid IR", ".rs:", "LLVM failed", ".ll:", " ended with "]
        .iter()
        .any(|sign| rest.contains(sign))
    {
        true => Err(internal(&error)),
        false => Ok(Answer::Refusal(message)),
    }
}

fn internal(error: &dyn Display) -> Failure {
    Failure { kind: FailureKind::Internal, detail: error.to_string() }
}
