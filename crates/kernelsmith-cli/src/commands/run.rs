//! `kernelsmith run`

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use kernelsmith::abi::{ImageSettings, Signature};
use kernelsmith::cpu::Cpu;
use kernelsmith::{CompiledKernel, Device, NdRange};

use crate::argument::{self, Argument};
use crate::console::Console;
use crate::emit::Emit;
use crate::options::{Codegen, DeviceName, Sizes, Source, assignment};
use crate::output::Outputs;
use crate::vulkan::Vulkan;
use crate::{npy, picture};

const WILD_ACCESS_ADVICE: &str = "The usual cause is an index out of bounds. Run it again with `--device sim` to see which \
    work-item went wrong, and in which buffer.";

/// Compiles a kernel and launches it.
#[derive(clap::Args)]
#[command(after_help = "\
Values:
  2.5   -7   0xff   1,2,3,4    a number or a vector
  struct:float=1.5,int2=3,4    a struct with these fields
  FILE.npy                     an array of the parameter's scalar type, or of any type for structs
  bytes:FILE                   untyped bytes, for any buffer or by-value parameter
  list:1,2,3[:TYPE]            a buffer of these numbers
  zeros:COUNT[:TYPE]           a buffer of zeros; COUNT may be a shape, such as 480,640
  ramp:COUNT[:TYPE]            a buffer of 0, 1, 2 and so on
  random:COUNT[:TYPE]          a buffer of floats from 0 to 1, or of any integers
  null                         a null pointer
  local:BYTES                  local memory
  image:FILE[,FLAG]...         a PNG, or a .npy array with its channels last
  image:zeros:SHAPE[,FLAG]...  a blank image, such as image:zeros:480,640,unorm8
                               flags: normalized or integer; r, rg, rgba or bgra; a channel type
  sampler:FILTER,MODE[,normalized]
                               FILTER is nearest or linear
                               MODE is none, clamp, clamp-to-edge, repeat or mirrored-repeat

Examples:
  kernelsmith run saxpy.cl --global 4 --arg a=2 --arg x=list:1,2,3,4 --arg y=ramp:4 --print y
  kernelsmith run saxpy.cl --global 1000 --arg a=2 --arg x=x.npy --arg y=y.npy --out y=result.npy
  kernelsmith run shader.cl --global 640,480 --arg pixels=zeros:480,640 --out pixels=shader.png

  # Look for races and overruns
  kernelsmith run filters.cl -I include -D RADIUS=2 --kernel blur --device sim --global 64 \\
      --arg in=random:64 --arg out=zeros:64

  # Time it
  kernelsmith run saxpy.cl -cl-fast-relaxed-math --repeat 10 --global 100000 \\
      --arg a=2 --arg x=random:100000 --arg y=zeros:100000")]
pub(crate) struct Run {
    #[command(flatten)]
    source: Source,
    /// Where to run: cpu, cpu:ISA, sim, or another name from `kernelsmith devices`
    #[arg(long, default_value = "cpu", value_parser = DeviceName, hide_possible_values = true)]
    device: String,
    /// The number of work-items
    #[arg(long, value_name = "X[,Y,Z]")]
    global: Sizes,
    /// The size of a work-group [default: the device chooses]
    #[arg(long, value_name = "X[,Y,Z]")]
    local: Option<Sizes>,
    /// The first work-item's id
    #[arg(long, value_name = "X[,Y,Z]")]
    offset: Option<Sizes>,
    /// Give a parameter, by name or position, its value
    #[arg(long = "arg", value_name = "NAME=VALUE", value_parser = assignment::<String>)]
    args: Vec<(String, String)>,
    /// Write a buffer after the launch, as .npy, as a picture if FILE ends in .png, or with no
    /// header if it is bytes:FILE
    #[arg(long = "out", value_name = "NAME=FILE", value_parser = assignment::<PathBuf>)]
    outs: Vec<(String, PathBuf)>,
    /// Print a buffer's numbers after the launch
    #[arg(long = "print", value_name = "NAME")]
    prints: Vec<String>,
    /// Launch N times, each from the given inputs, and report the times
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    repeat: Option<u32>,
    /// Print the times as one JSON object; all other text then goes to standard error
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    codegen: Codegen,
    #[command(flatten)]
    vulkan: Vulkan,
    #[command(flatten)]
    emit: Emit,
}

impl Run {
    pub(crate) fn execute(self) -> Result<()> {
        let console = if self.json { Console::Stderr } else { Console::Stdout };
        let (printer, check_printing) = console.printer();
        let device = self.open_device()?.with_printer(printer);
        let range = self.global.range(self.local.as_ref(), self.offset.as_ref());

        let start = Instant::now();
        let kernel = self.source.kernel()?;
        let loading = start.elapsed();

        // Mistakes in the command come before the slow part.
        let signature = kernel.signature();
        range.resolve(signature, &device.info().limits)?;
        let mut arguments = argument::bind(signature, &self.args, &device)?;
        for name in self.outs.iter().map(|(name, _)| name).chain(&self.prints) {
            result_index(signature, &arguments, name)?;
        }
        self.outs
            .iter()
            .try_for_each(|(_, path)| Outputs::check(raw_path(path).unwrap_or(path)))?;

        let mut options = self.codegen.options(&self.source, Some(range))?;
        let args: Vec<_> = arguments.iter().map(Argument::as_arg).collect();
        options.image_hint = ImageSettings::of(&args);
        let start = Instant::now();
        let compiled = device.compile_with(&kernel, &options)?;
        let compile_time = loading + start.elapsed();

        let mut outputs = Outputs::sparing(&self.source);
        if self.emit.is_wanted() {
            if let Some(cpu) = device.downcast_ref::<Cpu>() {
                let options = self.codegen.pipeline(cpu.isa(), options).for_device();
                self.emit.compile(&kernel, &options, console, &mut outputs)?;
            } else {
                let target =
                    device.target().context("--emit and --remarks need a compiling device")?;
                self.emit.compile_for(target, &kernel, &options, console, &mut outputs)?;
            }
        }

        if device.info().name.starts_with("opencl") {
            kernelsmith::cpu::internal::report_foreign_faults(WILD_ACCESS_ADVICE)?;
        } else {
            kernelsmith::cpu::report_faults(WILD_ACCESS_ADVICE)?;
        }
        let times = self.launch(&compiled, range, &arguments)?;
        check_printing()?;
        self.collect(signature, &mut arguments, console, &mut outputs)?;
        outputs.commit()?;
        self.report(signature, &device, compile_time, &times)
    }

    fn open_device(&self) -> Result<Device> {
        let mut device = self.vulkan.apply_to(Device::open(&self.device)?)?;
        if let Some(lanes) = self.codegen.lanes {
            let cpu = device.downcast_ref::<Cpu>().context("--lanes needs a cpu device")?;
            device = cpu.clone().with_lanes(lanes).into();
        }
        Ok(device)
    }

    #[expect(unsafe_code, reason = "calls compiled code")]
    fn launch(
        &self,
        kernel: &CompiledKernel,
        range: NdRange,
        arguments: &[Argument],
    ) -> Result<Vec<Duration>> {
        let launch = |_| {
            arguments.iter().try_for_each(Argument::upload)?;
            let mut args: Vec<_> = arguments.iter().map(Argument::as_arg).collect();
            let start = Instant::now();
            // SAFETY: the user vouches for the kernel, as for any program that they run. It can
            // harm only this process, which has not yet touched an output file.
            unsafe { kernel.launch_unchecked(range, &mut args) }?.wait()?;
            Ok(start.elapsed())
        };
        (0..self.repeat.unwrap_or(1)).map(launch).collect()
    }

    fn collect(
        &self,
        signature: &Signature,
        arguments: &mut [Argument],
        console: Console,
        outputs: &mut Outputs,
    ) -> Result<()> {
        for (name, path) in &self.outs {
            let index = result_index(signature, arguments, name)?;
            let is_png = path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("png"));
            let array = &*arguments[index].download(is_png && raw_path(path).is_none())?;
            if let Some(path) = raw_path(path) {
                outputs.stage(path, |file| Ok(file.write_all(&array.data)?))?;
            } else if is_png {
                let param = &signature.params[index];
                outputs.stage(path, |file| picture::write(file, array, param, &self.global.0))?;
            } else {
                outputs.stage(path, |file| npy::write(file, array))?;
            }
        }
        for name in &self.prints {
            let index = result_index(signature, arguments, name)?;
            let array = arguments[index].download(false)?;
            console.print_line(format_args!("{} = {array}", signature.params[index].name))?;
        }
        Ok(())
    }

    fn report(
        &self,
        signature: &Signature,
        device: &Device,
        compile_time: Duration,
        times: &[Duration],
    ) -> Result<()> {
        let milliseconds = |time: &Duration| time.as_secs_f64() * 1e3;
        let compile_ms = milliseconds(&compile_time);
        let mut run_ms: Vec<_> = times.iter().map(milliseconds).collect();
        if self.json {
            return Console::Stdout.print_line(serde_json::json!({
                "kernel": signature.name,
                "device": device.info().name,
                "compile_ms": compile_ms,
                "run_ms": run_ms,
            }));
        }
        if self.repeat.is_none() {
            // A person who asked for nothing would otherwise wonder whether anything ran.
            if self.outs.is_empty() && self.prints.is_empty() && io::stderr().is_terminal() {
                let (kernel, device) = (&signature.name, &device.info().name);
                Console::Stderr.print_line(format_args!(
                    "`{kernel}` ran on {device} with no error; --print and --out give its results"
                ))?;
            }
            return Ok(());
        }
        run_ms.sort_by(f64::total_cmp);
        Console::Stderr.print_line(format_args!(
            "compiled in {compile_ms:.1} ms; best of {} launches {:.3} ms, median {:.3} ms",
            run_ms.len(),
            run_ms[0],
            run_ms[run_ms.len() / 2]
        ))
    }
}

/// The file in `bytes:FILE`.
fn raw_path(out: &Path) -> Option<&Path> {
    out.to_str()?.strip_prefix("bytes:").map(Path::new)
}

/// The position of the parameter `name`, which must have a result to read back.
fn result_index(signature: &Signature, arguments: &[Argument], name: &str) -> Result<usize> {
    let index = argument::position(signature, name)?;
    if !arguments[index].has_result() {
        let param = &signature.params[index];
        let given = arguments[index].as_arg();
        bail!("parameter `{}` (`{}`) has no result: it is given {given}", param.name, param.kind);
    }
    Ok(index)
}
