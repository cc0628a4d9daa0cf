//! Runs Intel's offline compiler.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

use ir_core::{Error, Module, Result};

use crate::Platform;

/// Intel's offline compiler, which wraps IGC. Debian has it in `intel-opencl-icd`.
///
/// ```
/// let source = "kernel void clear(global int *x) { x[get_global_id(0)] = 0; }";
/// let dump = gen_isa::Ocloc::find()?.dump(source.as_bytes(), "dg2".parse()?, "")?;
/// assert!(dump.module()?.function("clear").is_some());
/// # Ok::<(), ir_core::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Ocloc(PathBuf);

/// A native binary, with what IGC held on the way to it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Dump {
    /// The binary: an ELF file in Intel's `zebin` format.
    pub binary: Vec<u8>,
    /// The GenISA IR after IGC's optimisations, as text.
    pub optimized: String,
    /// The GenISA IR that code was generated from, as text.
    pub codegen: String,
    /// The Gen assembly of each kernel.
    pub assembly: String,
}

impl Dump {
    /// The IR that code was generated from.
    pub fn module(&self) -> Result<Module> {
        Module::parse("codegen.ll", &self.codegen)
    }
}

const SPIRV_MAGIC: [u8; 4] = rspirv::spirv::MAGIC_NUMBER.to_le_bytes();

impl Ocloc {
    /// The program that `KERNELSMITH_OCLOC` names, or else `ocloc` on the `PATH`.
    pub fn find() -> Result<Self> {
        let named = env::var_os("KERNELSMITH_OCLOC").filter(|path| !path.is_empty());
        let folders = env::var_os("PATH").unwrap_or_default();
        let on_path =
            || env::split_paths(&folders).map(|it| it.join("ocloc")).find(|it| it.is_file());
        named.map(PathBuf::from).or_else(on_path).map(Self).ok_or_else(|| {
            let remedy = "install intel-opencl-icd or intel-ocloc, or set KERNELSMITH_OCLOC";
            Error::Io(format!("native code for Intel GPUs needs ocloc: {remedy}"))
        })
    }

    /// Where the program is.
    pub fn path(&self) -> &Path {
        &self.0
    }

    /// Compiles SPIR-V or OpenCL C to a native binary, with `clBuildProgram`'s `options`.
    pub fn compile(&self, input: &[u8], platform: Platform, options: &str) -> Result<Vec<u8>> {
        let folder = tempfile::tempdir().map_err(|error| self.failed(error))?;
        self.run(self.command(folder.path(), input, platform, options)?, folder.path())
    }

    /// Like [`compile`](Self::compile), and keeps IGC's IR and assembly.
    pub fn dump(&self, input: &[u8], platform: Platform, options: &str) -> Result<Dump> {
        let folder = tempfile::tempdir().map_err(|error| self.failed(error))?;
        let dumps = folder.path().join("dumps");
        fs::create_dir(&dumps).map_err(|error| self.failed(error))?;
        let mut command = self.command(folder.path(), input, platform, options)?;
        command.env("IGC_ShaderDumpEnable", "1").env("IGC_DumpToCustomDir", &dumps);
        let binary = self.run(command, folder.path())?;

        let entries = fs::read_dir(&dumps).map_err(|error| self.failed(error))?;
        let mut files: Vec<_> = entries.flatten().map(|entry| entry.path()).collect();
        files.sort();
        let texts = |ending: &'static str| {
            let named = files.iter().filter(move |it| it.to_string_lossy().ends_with(ending));
            named.filter_map(|file| {
                Some(String::from_utf8_lossy(&fs::read(file).ok()?).into_owned())
            })
        };
        let stage = |ending| {
            texts(ending).next().ok_or_else(|| Error::Io(format!("ocloc dumped no *{ending}")))
        };
        let (optimized, codegen) = (stage("_optimized.ll")?, stage("_codegen.ll")?);
        Ok(Dump { binary, optimized, codegen, assembly: texts(".asm").collect() })
    }

    fn command(
        &self,
        folder: &Path,
        input: &[u8],
        platform: Platform,
        options: &str,
    ) -> Result<Command> {
        let is_spirv = input.starts_with(&SPIRV_MAGIC);
        let file = if is_spirv { "input.spv" } else { "input.cl" };
        fs::write(folder.join(file), input).map_err(|error| self.failed(error))?;
        // It runs in the folder, since it leaves files of its own where it runs.
        let is_bare_name = self.0.components().count() == 1;
        let program = if is_bare_name { Ok(self.0.clone()) } else { std::path::absolute(&self.0) };
        let mut command = Command::new(program.map_err(|error| self.failed(error))?);
        command.current_dir(folder).stdin(Stdio::null());
        command.args(["compile", "-file", file, "-device", platform.name, "--format", "zebin"]);
        command.args(["-output", "native", "-output_no_suffix", "-out_dir", "out"]);
        command.args(is_spirv.then_some("-spirv_input"));
        if !options.is_empty() {
            command.args(["-options", options]);
        }
        Ok(command)
    }

    fn run(&self, mut command: Command, folder: &Path) -> Result<Vec<u8>> {
        let output = command.output().map_err(|error| self.failed(error))?;
        // Later releases add the extension.
        let read = |name| fs::read(folder.join("out").join(name)).ok();
        let binary = ["native", "native.bin"].into_iter().find_map(read);
        binary.filter(|_| output.status.success()).ok_or_else(|| {
            let log =
                String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
            let log = log.split("Command was:").next().unwrap_or_default().trim();
            Error::Io(format!("ocloc ended with {}: {log}", output.status))
        })
    }

    fn failed(&self, error: std::io::Error) -> Error {
        Error::Io(format!("cannot run {}: {error}", self.0.display()))
    }
}
