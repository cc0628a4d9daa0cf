//! The example shading language.

use cpu_jit::{EngineOptions, Isa};
use ir_core::OptLevel;
use ir_core::shading::Width;

use crate::parse::parse;
use crate::render::Renderer;

#[test]
fn the_planet_is_the_same_in_scalar_and_in_wide_code() {
    let program = parse("planet.sl", include_str!("../../examples/shade/planet.sl")).unwrap();
    let mut options = EngineOptions::default();
    (options.isa, options.opt_level) = (Isa::Host, OptLevel::O1);
    let renderer = Renderer::new(options).unwrap();
    let [scalar, wide] = [Width::SCALAR, renderer.native_width()]
        .map(|width| renderer.compile(&program, width).unwrap().render([61, 40]));
    assert_eq!(scalar, wide);
    let count = |pick: fn(&[u8; 3]) -> bool| wide.iter().filter(|pixel| pick(pixel)).count();
    let (land, sea) = (count(|[r, g, b]| g > r && g > b), count(|[r, _, b]| b / 3 > *r && *b > 60));
    assert!(land > 50 && sea > 50 && wide[0].iter().all(|&value| value < 60), "{land} {sea}");
}

#[test]
fn a_mistake_in_a_shader_names_its_line() {
    let renderer = Renderer::new(EngineOptions::default()).unwrap();
    for (body, message) in [
        ("return x", "a.sl:3: expected `;`, not `}`"),
        ("return z;", "a.sl:2: there is no variable `z`"),
        ("x = color(1, 2, 3);", "a.sl:2: expected a number, not a triple"),
        ("return noise(x);", "a.sl:2: there is no `noise` for (number)"),
        ("return main(x, y);", "a.sl:2: `main` calls itself"),
        ("break;", "a.sl:2: there is no loop to leave"),
    ] {
        let source = format!("fn main(x, y) {{\n{body}\n}}");
        let shader = parse("a.sl", &source).and_then(|it| renderer.compile(&it, Width::new(4)));
        assert_eq!(shader.err().unwrap().to_string(), message);
    }
}
