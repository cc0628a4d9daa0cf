//! `kernelsmith inspect`

use std::path::PathBuf;

use anyhow::{Result, ensure};
use kernelsmith::abi::Signature;
use kernelsmith::cpu::Isa;
use kernelsmith::{CompileOptions, Kernel, Target};
use serde_json::Value;

use super::inspect_dump;
use crate::console::{self, Console};
use crate::emit::Emit;
use crate::litter::Litter;
use crate::options::{Codegen, Sizes, Source, target_names};
use crate::output::Outputs;

/// Lists kernels and their parameters, or shows how they are compiled.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  kernelsmith inspect *.cl -I include -D RADIUS=2
  kernelsmith inspect shader.cl --remarks
  kernelsmith inspect shader.cl --arch AVX2 --global 1024,1024 --emit asm
  kernelsmith inspect saxpy.cl --target amdgpu --arch gfx942")]
pub(crate) struct Inspect {
    #[command(flatten)]
    source: Source,
    /// Further files, each read with the same options
    #[arg(value_name = "FILE", conflicts_with = "stages")]
    more_files: Vec<PathBuf>,
    /// Print a JSON array with an object for each kernel
    #[arg(long, conflicts_with_all = ["stages", "remarks"])]
    json: bool,
    /// The kind of code. For a GPU, also report what each kernel takes of the hardware
    #[arg(long, default_value = "cpu", value_parser = target_names())]
    target: String,
    /// The ISA or the GPU, which this machine need not have, such as AVX2 or sm_90
    #[arg(long)]
    arch: Option<String>,
    /// Show the code that a launch of this size would get [default: the code for any range]
    #[arg(long, value_name = "X[,Y,Z]")]
    global: Option<Sizes>,
    /// That launch's work-group size
    #[arg(long, value_name = "X[,Y,Z]", requires = "global")]
    local: Option<Sizes>,
    /// For IR from clang or rustc, show the types, activity and memory analyses of each derivative
    #[arg(long, conflicts_with_all = ["json", "kernel", "stages", "remarks"])]
    analyses: bool,
    /// Also analyse the gradient of this function
    #[arg(long, value_name = "NAME", requires = "analyses")]
    function: Option<String>,
    #[command(flatten)]
    codegen: Codegen,
    #[command(flatten)]
    emit: Emit,
}

enum Machine {
    Cpu(Isa),
    Gpu(Target),
}

impl Inspect {
    pub(crate) fn execute(mut self) -> Result<()> {
        self.codegen.check(&self.target)?;
        let _tools = (self.target != "cpu").then(Litter::folder_for_tools);
        let mut objects = Vec::new();
        if self.more_files.is_empty() {
            self.show_file(&mut objects)?;
            return self.print_objects(&objects);
        }
        // As with a compiler, a faulty file does not hide the others' faults.
        let files = [std::slice::from_ref(&self.source.file), &self.more_files].concat();
        let mut failures = 0;
        for file in &files {
            self.source.file.clone_from(file);
            if !self.json {
                Console::Stdout.print_line(format_args!("{}:", file.display()))?;
            }
            if let Err(error) = self.show_file(&mut objects) {
                console::print_error(&error);
                failures += 1;
            }
        }
        self.print_objects(&objects)?;
        ensure!(failures == 0, "{failures} of {} files failed", files.len());
        Ok(())
    }

    fn print_objects(&self, objects: &[Value]) -> Result<()> {
        if !self.json {
            return Ok(());
        }
        Console::Stdout.print_line(serde_json::to_string_pretty(objects)?)
    }

    /// With `--json`, adds to `objects` instead of printing.
    fn show_file(&self, objects: &mut Vec<Value>) -> Result<()> {
        if self.analyses {
            return super::diff::print_analyses(&self.source.file, self.function.as_deref());
        }
        let mut add = |mut object: Value| {
            object["file"] = self.source.file.to_string_lossy().into();
            objects.push(object);
        };
        if let Some(text) = inspect_dump::read(&self.source.file) {
            return self.show_dump(&text, &mut add);
        }
        let machine = match (self.target.as_str(), self.arch.as_deref()) {
            ("cpu", arch) => Machine::Cpu(arch.map_or(Ok(Isa::Host), str::parse)?),
            (name, arch) => Machine::Gpu(Target::new(name, arch)?),
        };
        if self.emit.wants_code() {
            return self.show_compilation(&self.source.kernel()?, &machine);
        }
        for kernel in &self.source.kernels()? {
            let report = match &machine {
                Machine::Cpu(_) => None,
                Machine::Gpu(target) => Some(target.report(kernel, &self.options(kernel)?)?),
            };
            if self.json {
                let mut object = serde_json::to_value(kernel.signature())?;
                report.into_iter().for_each(|report| object[&self.target] = report);
                add(object);
                continue;
            }
            let mut lines = describe(kernel.signature());
            report.iter().for_each(|report| outline(&self.target, report, 1, &mut lines));
            Console::Stdout.print_line(lines.join("\n"))?;
            if self.emit.is_wanted() {
                self.show_compilation(kernel, &machine)?;
            }
        }
        Ok(())
    }

    fn show_dump(&self, text: &str, add: &mut dyn FnMut(Value)) -> Result<()> {
        ensure!(!self.emit.is_wanted(), "a dump of IGC's is compiled already, so it has no stages");
        let range = self.global.as_ref().map(|global| global.range(self.local.as_ref(), None));
        let any_kernel = Signature::new("", Vec::new());
        let geometry = range.map(|it| it.resolve(&any_kernel, &Default::default())).transpose()?;
        let items = geometry.map(|geometry| geometry.local.iter().product());
        let (Source { file, kernel, .. }, arch) = (&self.source, self.arch.as_deref());
        let reports = inspect_dump::reports(file, text, kernel.as_deref(), arch, items)?;
        for report in reports {
            let (object, mut lines) = (serde_json::to_value(report)?, Vec::new());
            if self.json {
                add(object);
            } else {
                outline("kernel", &object, 0, &mut lines);
                Console::Stdout.print_line(lines.join("\n"))?;
            }
        }
        Ok(())
    }

    fn options(&self, kernel: &Kernel) -> Result<CompileOptions> {
        let range = self.global.as_ref().map(|global| global.range(self.local.as_ref(), None));
        if let Some(range) = range {
            range.resolve(kernel.signature(), &Default::default())?;
        }
        self.codegen.options(&self.source, range)
    }

    fn show_compilation(&self, kernel: &Kernel, machine: &Machine) -> Result<()> {
        let (options, mut outputs) = (self.options(kernel)?, Outputs::sparing(&self.source));
        match machine {
            Machine::Cpu(isa) => {
                let options = self.codegen.pipeline(*isa, options).for_device();
                self.emit.compile(kernel, &options, Console::Stdout, &mut outputs)?;
            }
            Machine::Gpu(target) => {
                self.emit.compile_for(target, kernel, &options, Console::Stdout, &mut outputs)?;
            }
        }
        outputs.commit()
    }
}

fn describe(signature: &Signature) -> Vec<String> {
    let params = signature.params.iter().enumerate();
    let mut lines = vec![format!("kernel {}", signature.name)];
    lines
        .extend(params.map(|(index, param)| format!("  {index:2}  {} {}", param.kind, param.name)));
    if let Some([x, y, z]) = signature.required_group_size {
        lines.push(format!("  requires the work-group size {x},{y},{z}"));
    }
    lines
}

/// Writes part of a report as indented `name: value` lines.
fn outline(name: &str, value: &Value, depth: usize, lines: &mut Vec<String>) {
    let label = format!("{}{}:", "  ".repeat(depth), name.replace('_', " "));
    match value {
        Value::Null => {}
        Value::Array(items) if items.is_empty() => {}
        Value::Object(fields) if fields.is_empty() => {}
        Value::Object(fields) => {
            let title = fields.get("name").and_then(Value::as_str);
            lines.push(title.map_or(label.clone(), |title| format!("{label} {title}")));
            for (name, field) in fields.iter().filter(|it| title.is_none() || it.0 != "name") {
                outline(name, field, depth + 1, lines);
            }
        }
        Value::Array(items) if items.iter().any(Value::is_object) => {
            lines.push(label);
            for (index, item) in items.iter().enumerate() {
                outline(&index.to_string(), item, depth + 1, lines);
            }
        }
        Value::String(text) => lines.push(format!("{label} {text}")),
        other => lines.push(format!("{label} {other}")),
    }
}
