//! Every image operation with every set of modifiers, on every chip.

use amdgpu_build::Generation::*;
use amdgpu_build::{Arch, Gradients, Image, ImageDim, ImageOp, Lod, Sampling, Stage};

use crate::{Shader, chips, reassemble};

/// Each shape, with the assembler's name for it, its axes and its coordinates.
const SHAPES: [(ImageDim, &str, usize, usize); 8] = [
    (ImageDim::D2, "2D", 2, 2),
    (ImageDim::Cube, "CUBE", 2, 3),
    (ImageDim::D2Array, "2D_ARRAY", 2, 3),
    (ImageDim::D1, "1D", 1, 1),
    (ImageDim::D3, "3D", 3, 3),
    (ImageDim::D1Array, "1D_ARRAY", 1, 2),
    (ImageDim::D2Multisampled, "2D_MSAA", 2, 3),
    (ImageDim::D2ArrayMultisampled, "2D_MSAA_ARRAY", 2, 4),
];

/// Each instruction's name, with a shape. The modified ones take turns at the shapes.
fn instructions() -> Vec<(String, usize)> {
    let mut all = Vec::new();
    for (name, shapes) in
        [("load", 8), ("get_resinfo", 8), ("load_mip", 6), ("get_lod", 6), ("sample", 6)]
    {
        all.extend((0..shapes).map(|shape| (name.to_owned(), shape)));
    }
    for (stem, shapes) in [("sample", 6), ("gather4", 3)] {
        for lod in ["", "_cl", "_b", "_b_cl", "_l", "_lz", "_d", "_d_cl"] {
            for (compare, offset) in [("", ""), ("_c", ""), ("", "_o"), ("_c", "_o")] {
                if stem == "sample" || !lod.starts_with("_d") {
                    all.push((format!("{stem}{compare}{lod}{offset}"), all.len() / 3 % shapes));
                }
            }
        }
    }
    all
}

fn build(s: &Shader<'_>, name: &str, shape: usize) {
    let ((dim, _, axes, count), parts) = (SHAPES[shape], Vec::from_iter(name.split('_')));
    let has = |part| parts.contains(&part);
    let lod = match () {
        () if has("b") => Lod::Bias(s.z),
        () if has("l") => Lod::Level(s.z),
        () if has("lz") => Lod::Zero,
        () if has("d") => {
            Lod::Gradients(Gradients { along_x: vec![s.y; axes], along_y: vec![s.z; axes] })
        }
        () => Lod::Implicit,
    };
    let mut sampling = Sampling::new(s.four, lod);
    sampling.compare = has("c").then_some(s.y);
    sampling.min_lod = has("cl").then_some(s.y);
    sampling.offset = vec![s.n; if has("o") { axes } else { 0 }];
    let (op, coords) = match name {
        "load" => (ImageOp::Load, vec![s.n; count]),
        "load_mip" => (ImageOp::LoadMip(s.n), vec![s.n; count]),
        "get_resinfo" => (ImageOp::GetResInfo(s.n), vec![]),
        "get_lod" => (ImageOp::GetLod(s.four), vec![s.x; count]),
        _ if has("gather4") => (ImageOp::Gather4(sampling, 2), vec![s.x; count]),
        _ => (ImageOp::Sample(sampling), vec![s.x; count]),
    };
    let mut image = Image::new(op, dim, s.eight, &coords);
    image.channels = [true, true, false, true];
    s.keep(s.b.image(&image));
}

fn exists(chip: Arch, name: &str) -> bool {
    match chip.generation() {
        Cdna3 => false,
        Cdna2 => ["load", "load_mip", "get_resinfo", "sample"].contains(&name),
        Rdna3 | Rdna4 if name.starts_with("gather4") && name.ends_with("_o") => {
            ["gather4_o", "gather4_lz_o", "gather4_c_lz_o"].contains(&name)
        }
        _ => true,
    }
}

#[test]
fn each_instruction_reassembles_or_is_refused() {
    for chip in chips() {
        let (module, mut accepted) = (chip.shader_module("images").unwrap(), Vec::new());
        for (name, shape) in instructions() {
            let refusal = Shader::refusal(chip, Stage::Pixel, |s| build(s, &name, shape));
            assert_eq!(refusal.is_none(), exists(chip, &name), "{name} on {chip}: {refusal:?}");
            match refusal {
                Some(text) => assert!(text.contains(&format!("{} has no ", chip.name())), "{text}"),
                None => accepted.push((name, shape)),
            }
        }
        Shader::add(&module, chip, Stage::Pixel, "images", |s| {
            accepted.iter().for_each(|(name, shape)| build(s, name, *shape));
        });
        let code = &reassemble(chip, &chip.shader_assembly(module).unwrap())["images"];
        for (name, shape) in accepted {
            let mask = if name.starts_with("gather4") { "dmask:0x4" } else { "dmask:0xb" };
            let dim = format!("dim:SQ_RSRC_IMG_{}", SHAPES[shape].1);
            let is_it = |line: &str| {
                let has = |word: &str| line.split(' ').any(|it| it == word);
                has(&format!("image_{name}"))
                    && has(mask)
                    && (chip.generation() < Rdna2 || has(&dim))
            };
            assert!(code.lines().any(is_it), "{name} {dim} on {chip}:\n{code}");
        }
    }
}

#[test]
fn operands_come_in_the_order_of_the_hardware() {
    let (chip, module) = (Arch::default(), ir_core::Module::new("order"));
    Shader::add(&module, chip, Stage::Pixel, "order", |s| {
        let float = |value: i32| module.f32().const_int(value);
        let mut sampling = Sampling::new(s.four, Lod::Bias(float(1)));
        (sampling.compare, sampling.min_lod) = (Some(float(2)), Some(float(5)));
        sampling.offset = [-1, 2].map(|by| module.i32().const_int(by)).into();
        sampling.unnormalized = true;
        s.b.image(&Image::new(
            ImageOp::Sample(sampling),
            ImageDim::D2,
            s.eight,
            &[float(3), float(4)],
        ));
    });
    let args = module.function("order").unwrap().insts()[0].args();
    assert_eq!(args[1].const_u64(), Some(2 << 8 | 63));
    let floats: Vec<_> = args[2..7].iter().map(|arg| arg.const_f64().unwrap()).collect();
    assert_eq!(floats, [1.0, 2.0, 3.0, 4.0, 5.0]);
    assert!(args[9].is_all_ones());
}
