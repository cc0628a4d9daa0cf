//! Runs Intel's offline compiler.

use std::fs;
use std::path::Path;

use ir_core::{Error, Module, Result};
use kernel_lib::internal::pipeline::tool::{Job, Tool};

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
pub struct Ocloc(Tool);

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
        Tool::find("KERNELSMITH_OCLOC", &["ocloc"], "intel-opencl-icd or intel-ocloc").map(Self)
    }

    /// Where the program is.
    pub fn path(&self) -> &Path {
        self.0.path()
    }

    /// Compiles SPIR-V or OpenCL C to a native binary, with `clBuildProgram`'s `options`.
    pub fn compile(&self, input: &[u8], platform: Platform, options: &str) -> Result<Vec<u8>> {
        run(&mut self.job(input, platform, options)?)
    }

    /// Like [`compile`](Self::compile), and keeps IGC's IR and assembly.
    pub fn dump(&self, input: &[u8], platform: Platform, options: &str) -> Result<Dump> {
        let mut job = self.job(input, platform, options)?;
        let dumps = job.folder().join("dumps");
        fs::create_dir(&dumps).map_err(|error| self.0.failed(error))?;
        job.command.env("IGC_ShaderDumpEnable", "1").env("IGC_DumpToCustomDir", &dumps);
        let binary = run(&mut job)?;

        let entries = fs::read_dir(&dumps).map_err(|error| self.0.failed(error))?;
        let mut files: Vec<_> = entries.flatten().map(|entry| entry.path()).collect();
        files.sort();
        let texts = |ending: &'static str| {
            let named = files.iter().filter(move |it| it.to_string_lossy().ends_with(ending));
            named.filter_map(|file| {
                Some(String::from_utf8_lossy(&fs::read(file).ok()?).into_owned())
            })
        };
        let stage = |ending| {
            texts(ending).next().ok_or_else(|| self.0.failed(format!("it dumped no *{ending}")))
        };
        let (optimized, codegen) = (stage("_optimized.ll")?, stage("_codegen.ll")?);
        Ok(Dump { binary, optimized, codegen, assembly: texts(".asm").collect() })
    }

    fn job(&self, input: &[u8], platform: Platform, options: &str) -> Result<Job<'_>> {
        let is_spirv = input.starts_with(&SPIRV_MAGIC);
        let file = if is_spirv { "input.spv" } else { "input.cl" };
        let mut job = self.0.job(file, input)?;
        let command = &mut job.command;
        command.args(["compile", "-file", file, "-device", platform.name, "--format", "zebin"]);
        command.args(["-output", "native", "-output_no_suffix", "-out_dir", "out"]);
        command.args(is_spirv.then_some("-spirv_input"));
        if !options.is_empty() {
            command.args(["-options", options]);
        }
        Ok(job)
    }
}

fn run(job: &mut Job<'_>) -> Result<Vec<u8>> {
    job.run().map_err(|mut error| {
        // The command names only temporary files.
        if let Error::ToolFailed { log, .. } = &mut error {
            log.truncate(log.split("Command was:").next().unwrap_or_default().trim_end().len());
        }
        error
    })?;
    // Later releases add the extension.
    job.read("out/native").or_else(|_| job.read("out/native.bin"))
}
