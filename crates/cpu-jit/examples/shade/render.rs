//! The host's side: the engine, the noise library, a callback, and the loop over rows.
#![allow(unsafe_code)]

use std::io::Write;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use cpu_jit::{Engine, EngineOptions, JitFunction};
use ir_core::shading::{InternedStr, Width};
use ir_core::{Library, transform};

use crate::compile::{ENTRY, compile};
use crate::parse::Program;

pub(crate) struct Renderer {
    engine: Engine,
    library: Library,
}

type ShadeRow = fn(*mut [f32; 3], u32, u32, u32);

pub(crate) struct Shader(JitFunction<ShadeRow>);

impl Renderer {
    pub(crate) fn new(options: EngineOptions) -> Result<Self> {
        let ramp = ramp as extern "C" fn(_, _, _) -> _;
        // SAFETY: `ramp` takes any arguments.
        let engine = unsafe { Engine::new().with_options(options).with_function("ramp", ramp) };
        Ok(Self { engine, library: Library::parse("noise.bc", noise_bitcode()?)? })
    }

    pub(crate) fn native_width(&self) -> Width {
        self.engine.width()
    }

    pub(crate) fn compile(&self, program: &Program<'_>, width: Width) -> Result<Shader> {
        let mut module = self.engine.new_module(program.file)?;
        compile(program, &module, width, &self.engine, &self.library)?;
        module.link_library(&self.library)?;
        transform::prune(&mut module, &[ENTRY])?;
        Ok(Shader(self.engine.compile(module)?.function(ENTRY)?))
    }
}

impl Shader {
    /// The picture's pixels, row by row, with a gamma of 2.
    pub(crate) fn render(&self, [width, height]: [u32; 2]) -> Vec<[u8; 3]> {
        let mut pixels = vec![[0.0; 3]; width as usize * height as usize];
        for (y, row) in (0..).zip(pixels.chunks_mut(width as usize)) {
            // SAFETY: the code writes `width` pixels, and the language can reach no other memory.
            unsafe { self.0.call(row.as_mut_ptr(), width, height, y) };
        }
        pixels.into_iter().map(|pixel| pixel.map(|value| (value.sqrt() * 255.0) as u8)).collect()
    }
}

/// One channel of a named colour ramp at `position`, from 0 to 1. Shaders call it as `ramp`.
extern "C" fn ramp(name: InternedStr, position: f32, channel: u32) -> f32 {
    let stops: &[[f32; 3]] = match name.as_str() {
        "sea" => &[[0.0, 0.01, 0.08], [0.0, 0.04, 0.2], [0.02, 0.3, 0.42]],
        "land" => {
            &[[0.6, 0.5, 0.25], [0.06, 0.24, 0.03], [0.02, 0.1, 0.02], [0.25, 0.18, 0.1], [0.9; 3]]
        }
        _ => &[[1.0, 0.0, 1.0]; 2],
    };
    let position = position.clamp(0.0, 1.0) * (stops.len() - 1) as f32;
    let index = (position as usize).min(stops.len() - 2);
    let [low, high] = [index, index + 1].map(|stop| stops[stop][channel as usize % 3]);
    low + (high - low) * (position - index as f32)
}

/// A real language would do this in its build script, and ship the bitcode.
fn noise_bitcode() -> Result<Vec<u8>> {
    let clang = std::env::var("KERNELSMITH_CLANG").unwrap_or_else(|_| "clang-22".to_owned());
    let mut command = Command::new(&clang);
    command.args(["-x", "c", "-O2", "-fPIC", "-ffp-contract=off", "-emit-llvm", "-c", "-o-", "-"]);
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().context(clang)?;
    child.stdin.take().context("clang has no input")?.write_all(include_bytes!("noise.c"))?;
    let output = child.wait_with_output()?;
    ensure!(output.status.success(), "clang could not compile the noise library");
    Ok(output.stdout)
}
