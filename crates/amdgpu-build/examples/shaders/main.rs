//! Builds a vertex, a geometry and a pixel shader, and prints their assembly.
//!
//! ```sh
//! cargo run -p amdgpu-build --example shaders                    # all three, for gfx1030
//! cargo run -p amdgpu-build --example shaders -- gfx1201:wave64 pixel
//! ```

mod geometry;
mod pixel;
mod vertex;

use amdgpu_build::Arch;
use anyhow::{Result, bail};

fn main() -> Result<()> {
    let mut args = std::env::args().skip(1);
    let chip: Arch = args.next().as_deref().unwrap_or("gfx1030").parse()?;
    let mut names: Vec<_> = args.collect();
    if names.is_empty() {
        names = ["vertex", "geometry", "pixel"].map(String::from).into();
    }
    for name in names {
        let module = chip.shader_module(&name)?;
        match name.as_str() {
            "vertex" => vertex::build(&module, chip)?,
            "geometry" => geometry::build(&module, chip)?,
            "pixel" => pixel::build(&module, chip)?,
            _ => bail!("there is no shader `{name}`; there are: vertex, geometry, pixel"),
        }
        println!("; The {name} shader for {chip}\n{}", chip.shader_assembly(module)?);
    }
    Ok(())
}
