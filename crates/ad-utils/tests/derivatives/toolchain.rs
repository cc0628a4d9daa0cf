//! Compiles, differentiates, links and runs.

use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{LazyLock, Mutex};

use ad_utils::Options;
use anyhow::{Context, Result, ensure};
use ir_core::transform::internalize;
use ir_core::{Linkage, Module};
use tempfile::TempDir;

pub(crate) fn is_full() -> bool {
    std::env::var_os("KERNELSMITH_FULL_TESTS").is_some()
}

pub(crate) fn test_file(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests").join(name)
}

pub(crate) fn clang() -> Command {
    static NAME: LazyLock<std::ffi::OsString> = LazyLock::new(|| {
        let versioned = || Command::new("clang-22").arg("--version").output().is_ok();
        std::env::var_os("KERNELSMITH_CLANG")
            .unwrap_or_else(|| if versioned() { "clang-22" } else { "clang" }.into())
    });
    Command::new(&*NAME)
}

/// The standard output of a command that must succeed.
pub(crate) fn succeed(command: &mut Command) -> Result<Vec<u8>> {
    let Output { status, stdout, stderr } =
        command.output().with_context(|| format!("cannot run {command:?}"))?;
    let (text, errors) = (String::from_utf8_lossy(&stdout), String::from_utf8_lossy(&stderr));
    ensure!(status.success(), "{status}\n{text:.1500}{errors:.1500}");
    Ok(stdout)
}

/// The IR of a C, C++ or Rust file.
pub(crate) fn compile(source: &Path, level: u32) -> Result<Module> {
    let mut command = if source.extension().is_some_and(|extension| extension == "rs") {
        let mut rustc = Command::new("rustc");
        rustc.args([
            "--edition=2024",
            "--crate-type=lib",
            "--emit=llvm-ir",
            "-Cdebuginfo=line-tables-only",
        ]);
        // This gives the generic functions bodies, as `-C lto=fat` would, in a tenth of the time.
        rustc
            .env("RUSTC_BOOTSTRAP", "1")
            .args(["-Zshare-generics=no", &format!("-Copt-level={level}")]);
        rustc
    } else {
        let mut clang = clang();
        clang
            .args(["-S", "-emit-llvm", &format!("-O{level}")])
            .arg(["-gline-tables-only", "-g", "-g0", "-g0"][level as usize]);
        clang.args((level == 3).then_some("-fno-math-errno"));
        clang
    };
    let ir = succeed(command.arg(source).args(["-o", "-"]))?;
    Ok(ir_core::Module::parse(&source.display().to_string(), &ir)?)
}

/// The IR of C or C++ text, in a file of this name.
pub(crate) fn compile_text(name: &str, text: &str, level: u32) -> Result<Module> {
    let folder = TempDir::new()?;
    std::fs::write(folder.path().join(name), text)?;
    compile(&folder.path().join(name), level)
}

/// A linked program.
pub(crate) struct Program(TempDir);

impl Program {
    /// Differentiates a module, and links it with the judge.
    pub(crate) fn new(module: Module, options: &Options, level: u32) -> Result<Self> {
        Self::joined(vec![(module, level)], options)
    }

    /// One program that runs the `main` of each module, since valgrind is slow to start.
    pub(crate) fn joined(modules: Vec<(Module, u32)>, options: &Options) -> Result<Self> {
        static JUDGE: LazyLock<Vec<u8>> = LazyLock::new(|| {
            succeed(clang().args(["-O1", "-c", "-o", "-"]).arg(test_file("judge.c"))).unwrap()
        });
        static RUST_LIBRARY: LazyLock<PathBuf> = LazyLock::new(|| {
            let folder = succeed(Command::new("rustc").args(["--print", "target-libdir"])).unwrap();
            let files = std::fs::read_dir(String::from_utf8(folder).unwrap().trim()).unwrap();
            files
                .map(|file| file.unwrap().path())
                .find(|path| path.extension().is_some_and(|e| e == "so"))
                .unwrap()
        });
        let (folder, mut link, mut text) = (TempDir::new()?, clang(), String::new());
        for (mut module, level) in modules {
            ad_utils::differentiate(&mut module, options)
                .with_context(|| format!("at -O{level}"))?;
            // The linker merges inline functions by itself.
            let linkage = |name: &str| {
                module
                    .function(name)
                    .map(|f| f.linkage())
                    .or(module.global(name).map(|g| g.linkage()))
            };
            internalize(&module, |name| name != "main" && linkage(name) == Some(Linkage::External));
            module.function("main").context("there is no main")?.set_name(&format!("main{level}"));
            text = module.to_string();
            let file = folder.path().join(format!("{level}.ll"));
            std::fs::write(&file, &text)?;
            succeed(
                clang().current_dir(&folder).args(["-c", "-w", &format!("-O{level}")]).arg(file),
            )?;
            link.arg(format!("{level}.o"));
        }
        std::fs::write(folder.path().join("judge.o"), &*JUDGE)?;
        link.current_dir(&folder).args(["judge.o", "-lm"]);
        // valgrind cannot read all of the latest debug information.
        link.arg("-Wl,--strip-debug");
        if text.contains("rustc version") {
            link.arg(&*RUST_LIBRARY)
                .arg(format!("-Wl,-rpath,{}", RUST_LIBRARY.with_file_name("").display()));
        } else if text.contains("@_Z") {
            link.arg("-lstdc++");
        }
        succeed(&mut link)?;
        Ok(Self(folder))
    }

    pub(crate) fn run(&self) -> Result<String> {
        Ok(String::from_utf8(succeed(&mut Command::new(self.0.path().join("a.out")))?)?)
    }

    pub(crate) fn run_under_valgrind(&self) -> Result<()> {
        let options = [
            "-q",
            "--read-inline-info=no",
            "--error-exitcode=99",
            "--leak-check=full",
            "--errors-for-leak-kinds=definite,indirect",
        ];
        succeed(Command::new("valgrind").args(options).arg(self.0.path().join("a.out"))).map(drop)
    }
}

/// Checks every case on all cores, and reports all that fail.
pub(crate) fn check_all<T: Sync + std::fmt::Debug>(
    cases: &[T],
    check: impl Fn(&T) -> Result<()> + Sync,
) {
    let (next, failures) = (AtomicUsize::new(0), Mutex::new(0));
    std::thread::scope(|scope| {
        for _ in 0..std::thread::available_parallelism().map_or(1, usize::from) {
            scope.spawn(|| {
                while let Some(case) = cases.get(next.fetch_add(1, Ordering::Relaxed)) {
                    if let Err(error) = check(case) {
                        eprintln!("FAILED {case:?}: {error:#}");
                        *failures.lock().unwrap() += 1;
                    }
                }
            });
        }
    });
    assert_eq!(failures.into_inner().unwrap(), 0, "failures among {} cases", cases.len());
}
