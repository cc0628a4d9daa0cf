//! The example's shaders reassemble wherever their stages exist.

#[path = "../../examples/shaders/geometry.rs"]
mod geometry;
#[path = "../../examples/shaders/pixel.rs"]
mod pixel;
#[path = "../../examples/shaders/vertex.rs"]
mod vertex;

use amdgpu_build::Arch;
use amdgpu_build::Generation::*;
use ir_core::{Module, Result};

use crate::{chips, reassemble};

#[test]
fn shaders_reassemble_or_are_refused() {
    type Build = fn(&Module, Arch) -> Result<()>;
    let shaders: [(&str, Build, &[&str]); 3] = [
        ("vertex", vertex::build, &["s_buffer_load_", "buffer_load_", " pos0"]),
        ("geometry", geometry::build, &["tbuffer_store_format_x", "GS_OP_EMIT", "MSG_GS_DONE"]),
        ("pixel", pixel::build, &["image_sample ", "image_sample_d ", "v_cubeid", " mrt0"]),
    ];
    for chip in chips() {
        let module = chip.shader_module("example").unwrap();
        let mut expected = Vec::new();
        for (name, build, words) in shaders {
            let is_dropped = name == "geometry" && chip.generation() >= Rdna3;
            if is_dropped || matches!(chip.generation(), Cdna2 | Cdna3) {
                let refusal = build(&Module::new(name), chip).unwrap_err().to_string();
                assert!(refusal.contains(&format!("{} has no ", chip.name())), "{refusal}");
            } else {
                build(&module, chip).unwrap();
                expected.extend(words.iter().map(|word| (name, word)));
            }
        }
        let functions = reassemble(chip, &chip.shader_assembly(module).unwrap());
        for (name, word) in expected {
            assert!(functions[name].contains(word), "no {word} on {chip}:\n{}", functions[name]);
        }
    }
}
