//! Finds the system packages that are missing, and installs them where there is apt.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};

use crate::shell;

/// What building the workspace and compiling OpenCL C need.
pub(crate) const BUILD: &[Package] = &[
    Package {
        apt: "build-essential",
        what: "C and C++ compilers with OpenMP, as `cc` and `c++`",
        present: has_cc,
    },
    Package {
        apt: "llvm-22-dev",
        what: "LLVM 22 with its headers and shared library, and `llvm-config` on PATH or its \
               prefix in LLVM_SYS_221_PREFIX",
        present: has_llvm,
    },
    Package {
        apt: "clang-22",
        what: "clang 22, on PATH or named by KERNELSMITH_CLANG",
        present: has_clang,
    },
];

/// What the tests need besides.
pub(crate) const TEST: &[Package] = &[
    Package { apt: "gdb", what: "gdb", present: || shell::find("gdb").is_some() },
    Package { apt: "valgrind", what: "valgrind", present: || shell::find("valgrind").is_some() },
    Package {
        apt: "lld-22",
        what: "LLVM's linker, as `ld.lld`",
        present: || ["ld.lld-22", "ld.lld"].iter().any(|name| shell::find(name).is_some()),
    },
    Package {
        apt: "intel-opencl-icd",
        what: "Intel's offline compiler, as `ocloc` or named by KERNELSMITH_OCLOC",
        present: || shell::find("ocloc").is_some() || env::var_os("KERNELSMITH_OCLOC").is_some(),
    },
    Package {
        apt: "spirv-tools",
        what: "spirv-val",
        present: || shell::find("spirv-val").is_some(),
    },
    Package {
        apt: "mesa-vulkan-drivers",
        what: "Mesa's lavapipe and a Vulkan loader",
        present: || has_vulkan_manifest("icd.d", "lvp_icd"),
    },
    Package {
        apt: "vulkan-validationlayers",
        what: "the Khronos validation layer for Vulkan",
        present: || has_vulkan_manifest("explicit_layer.d", "VkLayer_khronos_validation"),
    },
];

/// What the tests of derivatives need besides.
pub(crate) const SCIENCE: &[Package] = &[
    Package {
        apt: "libopenblas-serial-dev",
        what: "OpenBLAS with `cblas.h`",
        present: || has_library("libopenblas.so"),
    },
    Package { apt: "liblapacke-dev", what: "LAPACKE", present: || has_library("liblapacke.so") },
    Package {
        apt: "libmpich-dev",
        what: "MPICH, as `mpicc.mpich` and `mpirun.mpich`",
        present: || has_library("libmpich.so") && shell::find("mpirun.mpich").is_some(),
    },
];

/// What the full tests of derivatives need besides those.
pub(crate) const FULL_SCIENCE: &[Package] = &[
    Package {
        apt: "libopenblas64-serial-dev",
        what: "OpenBLAS with 64-bit integers",
        present: || has_library("libopenblas64.so"),
    },
    Package {
        apt: "libopenmpi-dev",
        what: "Open MPI, as `mpicc.openmpi` and `mpirun.openmpi`",
        present: || has_library("libmpi_mpifh.so") && shell::find("mpirun.openmpi").is_some(),
    },
    Package {
        apt: "flang-22",
        what: "Flang, as `flang-22`",
        present: || shell::find("flang-22").is_some(),
    },
];

/// Where the system's PoCL registers itself.
pub(crate) const POCL_ICD: &str = "/etc/OpenCL/vendors/pocl.icd";

/// What the benchmarks need besides.
pub(crate) const BENCH: &[Package] =
    &[Package { apt: "pocl-opencl-icd", what: "PoCL", present: || Path::new(POCL_ICD).exists() }];

/// What fetching and loading an OpenCL runtime need.
pub(crate) const OPENCL: &[Package] = &[
    Package {
        apt: "ocl-icd-libopencl1",
        what: "an OpenCL loader, as libOpenCL.so.1",
        present: has_opencl_loader,
    },
    Package {
        apt: "python3-venv",
        what: "Python 3 with its `venv` module",
        present: || {
            shell::output(Command::new("python3").args(["-c", "import ensurepip"])).is_some()
        },
    },
];

fn has_vulkan_manifest(folder: &str, stem: &str) -> bool {
    let roots = ["/usr/share/vulkan", "/usr/local/share/vulkan", "/etc/vulkan"];
    let folders = roots.iter().filter_map(|root| Path::new(root).join(folder).read_dir().ok());
    folders.flatten().flatten().any(|file| file.file_name().to_string_lossy().starts_with(stem))
}

fn has_library(file: &str) -> bool {
    let found = shell::output(Command::new("cc").arg(format!("-print-file-name={file}")));
    found.is_some_and(|path| Path::new(&path).is_absolute())
}

fn has_opencl_loader() -> bool {
    shell::output(Command::new("/sbin/ldconfig").arg("-p"))
        .is_some_and(|all| all.contains("libOpenCL.so.1"))
}

#[derive(Clone, Copy)]
pub(crate) struct Package {
    /// Its name on Debian and Ubuntu.
    apt: &'static str,
    /// What to get on other systems.
    what: &'static str,
    present: fn() -> bool,
}

/// Makes sure that these packages are there.
pub(crate) fn require(packages: &[Package]) -> Result<()> {
    let missing = || packages.iter().filter(|package| !(package.present)()).collect::<Vec<_>>();
    let wanted = missing();
    if wanted.is_empty() {
        return Ok(());
    }
    let list = |packages: &[&Package]| -> String {
        packages.iter().map(|package| format!("\n  {}: {}", package.apt, package.what)).collect()
    };
    if shell::find("apt-get").is_none() {
        bail!("install these, which are listed by their names on Debian:{}", list(&wanted));
    }
    eprintln!("These system packages are missing, and will be installed:{}", list(&wanted));
    let names: Vec<_> = wanted.iter().map(|package| package.apt).collect();
    install(&names).with_context(|| {
        format!(
            "cannot install them; as root, run `apt-get install {}`. Debian 12 has LLVM 22 in its \
             security suite, and https://apt.llvm.org has it for other releases and for Ubuntu",
            names.join(" ")
        )
    })?;
    let left = missing();
    ensure!(left.is_empty(), "these were installed, but still cannot be found:{}", list(&left));
    Ok(())
}

fn install(names: &[&str]) -> Result<()> {
    // One unreachable source fails the update, although the others may have all that is needed.
    if let Err(error) = shell::run(apt_get().arg("update")) {
        eprintln!("warning: {error:#}");
    }
    shell::run(apt_get().args(["install", "--yes", "--no-install-recommends"]).args(names))
}

pub(crate) fn apt_get() -> Command {
    let is_root = shell::output(Command::new("id").arg("-u")).is_some_and(|id| id == "0");
    let mut command = Command::new(if is_root { "env" } else { "sudo" });
    command.args(["DEBIAN_FRONTEND=noninteractive", "apt-get", "--quiet"]);
    command
}

fn has_cc() -> bool {
    // A compiler without the C library's development files cannot link.
    let found = shell::output(Command::new("cc").arg("-print-file-name=crt1.o"));
    found.is_some_and(|path| Path::new(&path).is_absolute()) && shell::find("c++").is_some()
}

/// Looks where `llvm-sys` does.
fn has_llvm() -> bool {
    let prefix = env::var_os("LLVM_SYS_221_PREFIX").map(|prefix| PathBuf::from(prefix).join("bin"));
    ["llvm-config-22", "llvm-config22", "llvm-config"].into_iter().any(|name| {
        let program = prefix.clone().unwrap_or_default().join(name);
        let ask = |question| shell::output(Command::new(&program).arg(question));
        ask("--version").is_some_and(|version| version.starts_with("22."))
            && ask("--includedir").is_some_and(|dir| Path::new(&dir).join("llvm-c/Core.h").exists())
    })
}

fn has_clang() -> bool {
    let named = env::var_os("KERNELSMITH_CLANG");
    named.into_iter().chain(["clang-22".into(), "clang".into()]).any(|program| {
        shell::output(Command::new(program).arg("-dumpversion"))
            .is_some_and(|version| version.starts_with("22."))
    })
}
