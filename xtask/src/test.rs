//! `cargo xtask test`

use anyhow::Result;

use crate::{hip, opencl, package, ptxas, science, shell, system, valgrind, vulkan};

#[derive(clap::Args)]
pub(crate) struct Test {
    /// Run only this target's own tests, and the cases under tests/ on its devices
    target: Option<Target>,
    /// Take larger counts in the random and exhaustive tests
    #[arg(long)]
    full: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Target {
    /// Every instruction set that this machine has
    Cpu,
    /// The checking interpreter
    Sim,
    /// Every Vulkan device, with the validation layer on
    Vulkan,
    /// PTX, on `sim:ptx` and on every CUDA device
    Ptx,
    /// AMD code objects, on `sim:amdgpu` and on every HIP device
    Amdgpu,
    /// Intel's SPIR-V, on every OpenCL device. It fetches Intel's CPU runtime, of 0.8 GB
    Intel,
}

impl Target {
    /// The family of devices, and the crates that make it.
    fn scope(self) -> (&'static str, &'static [&'static str]) {
        match self {
            Self::Cpu => ("cpu", &["cpu-jit", "spmd-vectorize"]),
            Self::Sim => ("sim", &["ir-sim"]),
            Self::Vulkan => ("vulkan", &["gpu-launch", "spirv-passes"]),
            Self::Ptx => ("sim:ptx,cuda", &["gpu-launch", "kernel-bench", "ptx-gpu"]),
            Self::Intel => ("opencl", &["gen-isa", "gpu-launch"]),
            Self::Amdgpu => ("sim:amdgpu,hip", &["amdgpu-build", "gpu-launch"]),
        }
    }
}

impl Test {
    pub(crate) fn run(self) -> Result<()> {
        system::require(&[system::BUILD, system::TEST].concat())?;
        let mut cargo = shell::cargo(&["test", "--no-fail-fast"]);
        match self.target.map(Target::scope) {
            None => cargo.args(["--workspace", "--all-features"]),
            Some((family, crates)) => {
                let packages = ["kernelsmith-tests"].iter().chain(crates);
                cargo.args(packages.flat_map(|name| ["--package", name]));
                cargo.env("KERNELSMITH_TEST_TARGET", family)
            }
        };
        cargo.env("KERNELSMITH_VULKAN_VALIDATION", "1");
        if self.target.is_none() {
            science::provide(&mut cargo, self.full)?;
        }
        if let Some(folder) = hip::provide_headers()? {
            cargo.env("KERNELSMITH_HIP_INCLUDE", folder);
        }
        if matches!((self.target, self.full), (Some(Target::Intel), _) | (None, true)) {
            system::require(system::OPENCL)?;
            cargo.env("OCL_ICD_VENDORS", opencl::provide_vendors()?);
        }
        if self.full {
            cargo.env("KERNELSMITH_FULL_TESTS", "1");
            if matches!(self.target, None | Some(Target::Ptx)) {
                cargo.env("KERNELSMITH_PTXAS", ptxas::provide()?);
            }
            // Several targets run the tests of gpu-launch.
            cargo.env("KERNELSMITH_CUDA_INCLUDE", ptxas::provide_headers()?);
        }
        shell::run(&mut cargo)?;
        if self.target.is_none() {
            science::run_examples(self.full)?;
        }
        if self.full && self.target.is_none() {
            valgrind::run(&cargo)?;
            // The parsers' fuzzers are outside the workspace, where nothing else would build them.
            let fuzzers = ["check", "--manifest-path", "fuzz/Cargo.toml", "--no-default-features"];
            shell::run(&mut shell::cargo(&fuzzers))?;
        }
        if self.full && matches!(self.target, None | Some(Target::Vulkan)) {
            // The same packages and features, so that nothing is built again.
            cargo.args(["--test", "toolkit"]).env("KERNELSMITH_TEST_TARGET", "vulkan");
            cargo.env_remove("KERNELSMITH_FULL_TESTS");
            for manifest in vulkan::provide_drivers()? {
                eprintln!("With {}:", manifest.display());
                shell::run(cargo.env("VK_ICD_FILENAMES", manifest))?;
            }
        }
        if self.full && self.target.is_none() {
            package::run()?;
        }
        Ok(())
    }
}
