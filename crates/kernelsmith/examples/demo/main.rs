//! Renders `scene.cl` to a PNG on each instruction set that this machine has, and compares their
//! times with that of unvectorized code. Then recovers the scene's colours and lights from the
//! picture, and saves the target, the start and the result side by side.
//!
//! Usage: `cargo xtask demo [OUT.png]`

mod recover;

use std::fs::File;
use std::io::BufWriter;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use kernelsmith::cpu::{Cpu, Isa};
use kernelsmith::{CompileOptions, Device, Kernel, Program, args, opencl};

const SIZE: [usize; 2] = [960, 540];
const LAUNCHES: usize = 3;
/// The picture that is kept has this many rays a pixel along each axis. The timed ones have one.
const FINE_SAMPLES: i32 = 3;

/// The size of each of the three pictures that are shown side by side.
const PANEL: [usize; 2] = [480, 270];

type Pixel = [u8; 4];
/// The sunlight, the zenith, the light tiles, the sponge, the gold and the coral.
type Look = [[f32; 4]; 6];

fn main() -> Result<()> {
    let out = std::env::args_os().nth(1).map_or_else(|| "demo.png".into(), PathBuf::from);
    let source = include_str!("scene.cl");
    let program = opencl::compile("scene.cl", source, &Default::default())?;
    let kernel = program.kernel("scene")?;

    let host = Device::open("cpu")?;
    let ([width, height], info) = (SIZE, host.info());
    println!("{}; {} threads", info.description, info.limits.compute_units);
    println!("{width} x {height} pixels, best of {LAUNCHES} launches\n");
    println!("{:<14}{:>12}{:>12}{:>10}", "ISA", "compile", "render", "speed-up");

    let mut unvectorized = None;
    for isa in Isa::supported() {
        let render = render(&Cpu::new(isa)?.into(), &kernel, 1, LAUNCHES)?;
        let baseline = unvectorized.get_or_insert_with(|| render.clone());
        ensure!(looks_alike(&render.pixels, &baseline.pixels), "{isa} rendered another picture");
        let [compile, time] = [render.compile, render.time].map(|time| time.as_secs_f64() * 1e3);
        let speed_up = baseline.time.div_duration_f64(render.time);
        let note = if isa == Isa::None { "  (unvectorized)" } else { "" };
        println!("{isa:<14}{compile:>9.0} ms{time:>9.0} ms{speed_up:>9.1}x{note}");
    }

    let fine = render(&host, &kernel, FINE_SAMPLES, 1)?;
    save(&out, SIZE, &fine.pixels)?;
    println!("\nThe picture is in {}", std::path::absolute(&out)?.display());

    println!("\nRecovering its colours and lights, from grey, by the kernel's own gradient");
    let found = recover::recover(&host, &program)?;
    let out = out.with_extension("recovered.png");
    save(&out, [3 * PANEL[0], PANEL[1]], &side_by_side(&host, &program, [recover::START, found])?)?;
    println!("Target, start and result are in {}", std::path::absolute(&out)?.display());
    Ok(())
}

/// The scene itself, and then in each of `looks`.
fn side_by_side(device: &Device, program: &Program, looks: [Look; 2]) -> Result<Vec<Pixel>> {
    let mut panels = vec![vec![Pixel::default(); PANEL[0] * PANEL[1]]; 3];
    device.compile(&program.kernel("scene")?)?.launch(PANEL, args![2, &mut panels[0]])?.wait()?;
    let restyle = device.compile(&program.kernel("restyle")?)?;
    for (look, pixels) in looks.iter().zip(&mut panels[1..]) {
        restyle.launch(PANEL, args![look, 2, pixels])?.wait()?;
    }
    let row = |y: usize| panels.iter().flat_map(move |pixels| &pixels[y * PANEL[0]..][..PANEL[0]]);
    Ok((0..PANEL[1]).flat_map(row).copied().collect())
}

#[derive(Clone)]
struct Render {
    pixels: Vec<Pixel>,
    compile: Duration,
    time: Duration,
}

fn render(device: &Device, kernel: &Kernel, samples: i32, launches: usize) -> Result<Render> {
    let mut options = CompileOptions::default();
    options.range_hint = Some(SIZE.into());
    let start = Instant::now();
    let scene = device.compile_with(kernel, &options)?;
    let compile = start.elapsed();

    let mut pixels = vec![Pixel::default(); SIZE[0] * SIZE[1]];
    let mut time = Duration::MAX;
    for _ in 0..launches {
        time = time.min(scene.launch(SIZE, args![samples, &mut pixels])?.wait()?);
    }
    Ok(Render { pixels, compile, time })
}

/// Rounding differs with and without fused multiply-adds, which can move a few pixels over an edge.
fn looks_alike(a: &[Pixel], b: &[Pixel]) -> bool {
    let differ = |(a, b): &(&Pixel, &Pixel)| a.iter().zip(*b).any(|(a, &b)| a.abs_diff(b) > 8);
    a.iter().zip(b).filter(differ).count() < a.len() / 200
}

fn save(path: &Path, size: [usize; 2], pixels: &[Pixel]) -> Result<()> {
    let [width, height] = size.map(|size| size as u32);
    let file = File::create(path).with_context(|| format!("cannot write {}", path.display()))?;
    let mut encoder = png::Encoder::new(BufWriter::new(file), width, height);
    encoder.set_color(png::ColorType::Rgba);
    let mut writer = encoder.write_header()?;
    writer.write_image_data(pixels.as_flattened())?;
    Ok(writer.finish()?)
}
