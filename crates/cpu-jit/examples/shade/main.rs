//! A small shading language, compiled to scalar code and to SIMD code from one source.
//!
//! ```text
//! cargo run --release -p cpu-jit --example shade -- [SHADER.sl] [PICTURE.png]
//! ```
//!
//! `parse` reads the language, `compile` turns it into IR with an `Emitter`, and `render` links the
//! noise library, gives the code its host functions and runs it.

mod compile;
mod parse;
mod render;

use std::fs::{self, File};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use cpu_jit::EngineOptions;
use ir_core::shading::Width;

use crate::render::Renderer;

const SIZE: [u32; 2] = [960, 540];

fn main() -> Result<()> {
    let mut args = std::env::args().skip(1);
    let (name, source) = match args.next() {
        Some(path) => (path.clone(), fs::read_to_string(&path).context(path)?),
        None => ("planet.sl".to_owned(), include_str!("planet.sl").to_owned()),
    };
    let output = args.next().unwrap_or_else(|| "shade.png".to_owned());

    let renderer = Renderer::new(EngineOptions::default())?;
    let program = parse::parse(&name, &source)?;
    let mut pictures = Vec::new();
    for width in [Width::SCALAR, renderer.native_width()] {
        let start = Instant::now();
        let shader = renderer.compile(&program, width)?;
        let compiled = start.elapsed();
        pictures.push(shader.render(SIZE));
        let (lanes, rendered) = (width.lanes, start.elapsed() - compiled);
        println!("{lanes:2} lane(s): compiled in {compiled:.0?}, rendered in {rendered:.0?}");
    }
    ensure!(pictures[0] == pictures[1], "the scalar and the wide picture differ");

    let mut png =
        png::Encoder::new(File::create(&output).context(output.clone())?, SIZE[0], SIZE[1]);
    png.set_color(png::ColorType::Rgb);
    png.write_header()?.write_image_data(pictures[1].as_flattened())?;
    println!("both gave the same picture: {output}");
    Ok(())
}
