//! Runs the tests of the modules with `unsafe` code under valgrind.

use std::process::Command;

use anyhow::Result;

use crate::shell;

/// A forked child reads untrusted bitcode, and exits without freeing. Nothing is suppressed.
const RUNNER: &str = "valgrind --quiet --error-exitcode=99 --fair-sched=yes --leak-check=full \
    --show-leak-kinds=definite --errors-for-leak-kinds=definite --child-silent-after-fork=yes";

/// Each test program, with the starts of the names of its tests to run.
const TESTS: &[(&str, &str)] = &[
    // LLVM's wrapper, and the cache.
    ("core", "handles:: modules:: foreign_ir::sound cache::"),
    // Host memory.
    ("abi", "buffers:: arguments::"),
    // The launcher, over a double of CUDA.
    ("launch", "cuda::"),
    // The JIT's loader, memory and calls.
    ("jit", "loading:: engine::a_ engine::code_ debugging::an_address debugging::perf_gets_a_dump"),
    // Launches on the CPU, on a double of HIP and on Vulkan. The tests that list all devices are
    // left out, since loading every OpenCL runtime takes minutes here.
    (
        "toolkit",
        "device_api::tasks_of device_api::slices_of_vectors device_api::large_and \
         amdgpu::hip::arguments amdgpu::hip::adopted vulkan::a_misaligned vulkan::zeros_keep",
    ),
];

/// `tests` is the command that ran all tests, whose variables these need too.
pub(crate) fn run(tests: &Command) -> Result<()> {
    for (program, names) in TESTS {
        shell::run(under(RUNNER, tests, program, names).env_remove("OCL_ICD_VENDORS"))?;
    }
    // Intel's OpenCL runtime loses blocks of its own, so here only invalid accesses count.
    let runner = format!("{RUNNER} --leak-check=no");
    let mut opencl = under(&runner, tests, "toolkit", "intel::constants_point");
    shell::run(opencl.env("KERNELSMITH_TEST_TARGET", "opencl"))
}

fn under(runner: &str, tests: &Command, program: &str, names: &str) -> Command {
    let runner = format!("target.'cfg(all())'.runner = '{runner}'");
    // The same packages and features, so that nothing is built again.
    let mut cargo = shell::cargo(&["test", "--workspace", "--all-features", "--config", &runner]);
    cargo.envs(tests.get_envs().filter_map(|(name, value)| Some((name, value?))));
    cargo.env_remove("KERNELSMITH_FULL_TESTS").env_remove("KERNELSMITH_VULKAN_VALIDATION");
    cargo.args(["--test", program, "--"]).args(names.split_whitespace());
    cargo
}
