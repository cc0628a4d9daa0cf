//! The options that several commands share.

use std::ffi::{OsStr, OsString};
use std::path::PathBuf;
use std::str::FromStr;

use anyhow::{Result, ensure};
use clap::ValueHint;
use clap::builder::{PossibleValue, PossibleValuesParser, StringValueParser, TypedValueParser};
use kernelsmith::cpu::Isa;
use kernelsmith::cpu::internal::pipeline;
use kernelsmith::opencl::{self, Standard};
use kernelsmith::{CompileOptions, Kernel, NdRange, Program};

use crate::console::Console;
use crate::includes;

/// Turns words such as `-cl-mad-enable`, which clap would take for `-c -l …`, into `--cl-options`.
pub(crate) fn gather_build_options(words: impl Iterator<Item = OsString>) -> Vec<OsString> {
    let mut gathered: Vec<OsString> = Vec::new();
    for word in words {
        let is_bare =
            word.as_encoded_bytes().starts_with(b"-cl-") || word == "-w" || word == "-Werror";
        let is_value = || {
            gathered.last().is_some_and(|last| last == "--cl-options")
                || gathered.iter().any(|earlier| earlier == "--")
        };
        if is_bare && !is_value() {
            gathered.push("--cl-options".into());
        }
        gathered.push(word);
    }
    gathered
}

/// Which kernel, and how to read its file.
#[derive(clap::Args)]
pub(crate) struct Source {
    /// OpenCL C (.cl), or LLVM IR (.ll or .bc) as SPIR or in the kernel form
    pub(crate) file: PathBuf,
    /// The kernel's name, if the file has several
    #[arg(long, value_name = "NAME")]
    pub(crate) kernel: Option<String>,
    /// Define a macro
    #[arg(short = 'D', value_name = "NAME[=VALUE]", help_heading = "OpenCL C")]
    defines: Vec<String>,
    /// Search a folder for headers
    #[arg(short = 'I', value_name = "DIR", value_hint = ValueHint::DirPath, help_heading = "OpenCL C")]
    include_dirs: Vec<PathBuf>,
    /// The language's version: 1.2, 2.0 or 3.0 [default: 1.2]
    #[arg(long, value_name = "VERSION", help_heading = "OpenCL C")]
    cl_std: Option<Standard>,
    /// Options as clBuildProgram takes them, such as "-cl-fast-relaxed-math -w". One that starts
    /// with -cl-, and -w and -Werror, may also stand alone
    #[arg(long, value_name = "OPTIONS", allow_hyphen_values = true, help_heading = "OpenCL C")]
    cl_options: Vec<String>,
}

impl Source {
    /// The kernel that was named, or else the only one.
    pub(crate) fn kernel(&self) -> Result<Kernel> {
        let program = self.program()?;
        let names = program.kernel_names();
        if let Some(name) = &self.kernel {
            return Ok(program.kernel(name)?);
        }
        let (file, listing) = (self.file.display(), names.join(", "));
        ensure!(names.len() < 2, "{file} has several kernels; choose one with --kernel: {listing}");
        ensure!(!names.is_empty(), "{file} has no kernel");
        Ok(program.sole_kernel()?)
    }

    /// The kernel that was named, or else all of them.
    pub(crate) fn kernels(&self) -> Result<Vec<Kernel>> {
        let program = self.program()?;
        let names = self.kernel.as_ref().map_or(program.kernel_names(), std::slice::from_ref);
        ensure!(!names.is_empty(), "{} has no kernel", self.file.display());
        names.iter().map(|name| Ok(program.kernel(name)?)).collect()
    }

    /// The file and its headers, by their canonical names.
    pub(crate) fn files(&self) -> Vec<PathBuf> {
        includes::source_files(&self.file, &self.opencl().unwrap_or_default().include_dirs)
    }

    fn program(&self) -> Result<Program> {
        let (program, warnings) = kernelsmith::load_with_warnings(&self.file, &self.opencl()?)?;
        if !warnings.is_empty() {
            Console::Stderr.print_line(warnings.trim_end())?;
        }
        Ok(program)
    }

    fn opencl(&self) -> Result<opencl::Options> {
        let mut options = opencl::Options::default();
        self.cl_options.iter().try_for_each(|text| options.apply(text))?;
        options.defines.extend_from_slice(&self.defines);
        options.include_dirs.extend_from_slice(&self.include_dirs);
        options.standard = self.cl_std.unwrap_or(options.standard);
        Ok(options)
    }
}

/// How to compile a kernel.
#[derive(clap::Args)]
#[command(next_help_heading = "Code generation")]
pub(crate) struct Codegen {
    /// Check every memory access, and report a bad one with its line and index
    #[arg(long)]
    checked: bool,
    /// The number of work-items in a sub-group [default: the device chooses]
    #[arg(long, value_name = "N")]
    sub_group_size: Option<u32>,
    /// On the CPU, run N work-items side by side, whatever the vector width
    #[arg(long, value_name = "N")]
    pub(crate) lanes: Option<u32>,
}

impl Codegen {
    pub(crate) fn options(
        &self,
        source: &Source,
        range: Option<NdRange>,
    ) -> Result<CompileOptions> {
        let mut options = CompileOptions::default();
        options.checked = self.checked;
        options.sub_group_size = self.sub_group_size;
        options.flush_denormals = source.opencl()?.denorms_are_zero;
        options.range_hint = range;
        Ok(options)
    }

    /// Fails on an option that this target would ignore.
    pub(crate) fn check(&self, target: &str) -> Result<()> {
        ensure!(target == "cpu" || self.lanes.is_none(), "--lanes needs --target cpu");
        Ok(())
    }

    pub(crate) fn pipeline(&self, isa: Isa, options: CompileOptions) -> pipeline::Options {
        let mut options = pipeline::Options::new(isa, options);
        options.lanes = self.lanes;
        options
    }
}

/// What `--target` takes: a target's name, or that of the driver that runs its code.
pub(crate) fn target_names() -> impl TypedValueParser<Value = String> {
    const DRIVERS: [(&str, &str); 3] = [("cuda", "ptx"), ("hip", "amdgpu"), ("opencl", "intel")];
    let values = kernelsmith::Target::names().into_iter().map(|name| {
        let drivers = DRIVERS.iter().filter(|pair| pair.1 == name).map(|pair| pair.0);
        PossibleValue::new(name).aliases(drivers)
    });
    PossibleValuesParser::new(values).map(|given| {
        DRIVERS.iter().find(|pair| pair.0 == given).map_or(given, |pair| pair.1.to_owned())
    })
}

/// What `--device` takes: any name, since a machine has devices of its own. Shells offer the usual
/// ones.
#[derive(Clone)]
pub(crate) struct DeviceName;

impl TypedValueParser for DeviceName {
    type Value = String;

    fn parse_ref(
        &self,
        command: &clap::Command,
        arg: Option<&clap::Arg>,
        value: &OsStr,
    ) -> Result<String, clap::Error> {
        StringValueParser::new().parse_ref(command, arg, value)
    }

    fn possible_values(&self) -> Option<Box<dyn Iterator<Item = PossibleValue> + '_>> {
        let usual = ["cpu", "sim", "cuda", "hip", "opencl", "vulkan"];
        Some(Box::new(usual.into_iter().map(PossibleValue::new)))
    }
}

/// One number for each of up to three axes.
#[derive(Clone)]
pub(crate) struct Sizes(pub(crate) Vec<usize>);

impl Sizes {
    /// The range of this global size. Axes that the other two leave out are 1 and 0.
    pub(crate) fn range(&self, local: Option<&Self>, offset: Option<&Self>) -> NdRange {
        let fitted = |sizes: &Self, unused| {
            let mut sizes = sizes.0.clone();
            while sizes.len() > self.0.len() && sizes.last() == Some(&unused) {
                sizes.pop();
            }
            sizes.resize(sizes.len().max(self.0.len()), unused);
            sizes
        };
        let range = NdRange::new(&self.0);
        let range = local.map_or(range, |local| range.with_local(fitted(local, 1)));
        offset.map_or(range, |offset| range.with_offset(fitted(offset, 0)))
    }
}

impl FromStr for Sizes {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let sizes: Result<Vec<_>, _> = text.split(',').map(|size| size.trim().parse()).collect();
        let sizes = sizes.ok().filter(|sizes| sizes.len() <= 3);
        sizes
            .map(Self)
            .ok_or_else(|| "expected up to three whole numbers, as in 640,480".to_owned())
    }
}

/// Splits `NAME=VALUE`.
pub(crate) fn assignment<T: for<'a> From<&'a str>>(text: &str) -> Result<(String, T), String> {
    let parts = text.split_once('=').filter(|(name, value)| !name.is_empty() && !value.is_empty());
    let (name, value) = parts.ok_or("expected a parameter's name, `=`, and a value")?;
    Ok((name.to_owned(), value.into()))
}
