//! Compiles kernels into a bundle. This is the part that needs LLVM.

use std::path::Path;

use crate::workloads::{Input, Workload};
use anyhow::{Context, Result, ensure};
use kernelsmith::abi::vulkan::Features;
use kernelsmith::sim::Sim;
use kernelsmith::{CompileOptions, Kernel, Target};

use super::stored::{write, write_binary};
use super::{Argument, Job, Packed};

/// The oldest architecture with the memory model of all later ones.
const PTX_ARCH: &str = "sm_70";

/// Adds a job for each way in which NVIDIA's GPUs run a kernel: with checks, and without.
pub fn for_ptx(bundle: &Path, name: &str, kernel: &Kernel, job: &Job) -> Result<()> {
    let target = Target::new("ptx", Some(PTX_ARCH))?;
    let checked = compile(&target, kernel, job, CompileOptions::default())?;
    checked.write(bundle, &format!("{name}.checked"))?;
    compile(&target, kernel, job, CompileOptions::unchecked())?.write(bundle, name)
}

/// Adds a job for any desktop GPU or lavapipe. A kernel that uses sub-groups gets a second one, for
/// the devices whose sub-groups have 32 work-items.
pub fn for_vulkan(bundle: &Path, name: &str, kernel: &Kernel, job: &Job) -> Result<()> {
    let [alone, in_warps] = [1, 32].map(|sub_group_size| {
        let mut features = Features::desktop();
        (features.truncates_loops, features.sub_group_size) = (true, sub_group_size);
        let target = Target::new("vulkan", Some(&serde_json::to_string(&features)?))?;
        compile(&target, kernel, job, CompileOptions::unchecked())
    });
    let (alone, in_warps) = (alone?, in_warps?);
    if in_warps.binary.code != alone.binary.code {
        in_warps.write(bundle, &format!("{name}.sub_groups_32"))?;
    }
    alone.write(bundle, name)
}

/// Adds a benchmark kernel, its twin, and the digest of what the CPU makes of its workload.
pub fn benchmark(bundle: &Path, workload: &Workload) -> Result<()> {
    let (name, folder) = (workload.kernel, bundle.join("bench"));
    let kernel = kernelsmith::load(workload.source(), &Default::default())?.kernel(name)?;
    let binary =
        Target::new("ptx", Some(PTX_ARCH))?.compile(&kernel, &CompileOptions::unchecked())?;
    write_binary(&folder.join(format!("{name}.ptx")), &binary)?;
    for file in [&format!("{name}.cu"), "twin.cuh"] {
        let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("twins").join(file);
        let text = std::fs::read(&source).with_context(|| format!("`{name}` has no twin"))?;
        write(&folder.join(file), &text)?;
    }

    let args = workload.args.iter().map(|input| match input {
        Input::Value(bytes) => Argument::Value(bytes.clone()),
        Input::Buffer(bytes) => {
            Argument::Buffer { start: bytes.clone(), tolerance: None, image: None }
        }
        &Input::Local(bytes) => Argument::Local(bytes as u64),
    });
    let job = Job::new(super::range_of(workload), kernel.signature(), args.collect())?;
    let cpu = kernelsmith::cpu::Cpu::new(kernelsmith::cpu::Isa::Host)?;
    let ends = run_checked(&job, &cpu, &cpu.compile(&kernel)?)?;
    let digest = workload.digest(ends.last().context("the last argument is the output")?);
    write(&folder.join(format!("{name}.digest")), digest.to_string().as_bytes())
}

/// The answers are `sim`'s, at the sub-group size that the code has.
fn compile(
    target: &Target,
    kernel: &Kernel,
    job: &Job,
    mut options: CompileOptions,
) -> Result<Packed> {
    let (binary, sim) = (target.compile(kernel, &options)?, Sim::new());
    options.sub_group_size = Some(binary.description.sub_group_size);
    let answers = run_checked(job, &sim, &sim.compile_with(kernel, &options)?)?;
    Ok(Packed { binary, job: job.clone(), answers })
}

#[expect(unsafe_code, reason = "calls compiled code")]
fn run_checked(
    job: &Job,
    device: &dyn kernelsmith::abi::Device,
    kernel: &impl kernelsmith::abi::Executable,
) -> Result<Vec<Vec<u8>>> {
    ensure!(kernel.description().checked, "answers must come from checked code");
    // SAFETY: the code has checks.
    unsafe { job.run(device, kernel) }
}
