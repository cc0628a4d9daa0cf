//! Misusing the builder gives an error with the caller's line, and never reaches LLVM.

use amdgpu_build::*;
use ir_core::kernel::Combine;
use ir_core::{Axis, Module};

use crate::Shader;

#[track_caller]
fn assert_refused(stage: Stage, expected: &str, body: impl FnOnce(&Shader<'_>)) {
    let refusal = Shader::refusal("gfx1030".parse().unwrap(), stage, body).unwrap_or_default();
    assert!(refusal.contains("mistakes.rs:") && refusal.contains(expected), "{refusal}");
}

#[test]
fn operands_are_checked() {
    let pixel = |expected, body: fn(&Shader<'_>)| assert_refused(Stage::Pixel, expected, body);
    pixel("no values", |s| _ = s.b.gather(&[]));
    pixel("too few values", |s| _ = s.b.gather_strided(&[s.x; 4], 3, 2, None));
    pixel("only floats", |s| _ = s.b.clamp(s.n));
    pixel("must be float, not i32", |s| _ = s.b.pack_halves(s.x, s.n));
    pixel("must be i32, not float", |s| _ = s.b.bit_field(s.x, 1, 2, Signedness::Signed));
    pixel("not an LLVM intrinsic", |s| _ = s.b.amdgcn("SI.export", &[], s.x.ty(), &[]));
    pixel("32 inputs", |s| _ = s.b.interpolate(Varying { channel: 4, ..s.varying() }, s.x, s.y));
    pixel("one to four channels", |s| {
        s.b.buffer_load(s.buffer(), 5, BufferLoad::Mutable(CachePolicy::Cached));
    });
    pixel("descriptor must be <4 x i32>", |s| {
        s.b.typed_buffer_store_words(BufferAddress::new(s.eight), s.x);
    });
    pixel("one to four `i32`s", |s| s.b.typed_buffer_store_words(s.buffer(), s.eight));
    pixel("needs 3 coordinate(s) of type i32", |s| {
        s.b.image(&Image::new(ImageOp::Load, ImageDim::Cube, s.eight, &[s.n; 2]));
    });
    pixel("needs a picture", |s| {
        let gather = ImageOp::Gather4(Sampling::new(s.four, Lod::Zero), 0);
        s.b.image(&Image::new(gather, ImageDim::D3, s.eight, &[s.x; 3]));
    });
    pixel("three derivatives", |s| {
        let slopes = Gradients { along_x: vec![s.x; 2], along_y: vec![s.x; 4] };
        s.b.cube_coords([s.x; 3], None, Some(&slopes));
    });
    pixel("up to four values", |s| s.b.export(&Export::new(ExportTarget::Color(0), &[s.x; 5])));
    pixel("no export target Color(8)", |s| s.b.export(&Export::new(ExportTarget::Color(8), &[])));
    pixel("only numbers", |s| _ = s.b.read_lane(s.out, 0));
    pixel("power of two", |s| _ = s.b.reduce(Combine::Add, s.x, 0));
}

#[test]
fn stages_are_checked() {
    assert_refused(Stage::Vertex, "a vertex shader cannot discard", |s| s.b.kill_if_negative(s.x));
    assert_refused(Stage::Compute, "cannot interpolate", |s| {
        _ = s.b.interpolate(s.varying(), s.x, s.y)
    });
    assert_refused(Stage::Pixel, "cannot export to Position(0)", |s| {
        s.b.export(&Export::new(ExportTarget::Position(0), &[s.x]));
    });
    assert_refused(Stage::Pixel, "cannot send", |s| {
        s.b.send_message(Message::GeometryDone(None), 0)
    });
    assert_refused(Stage::Compute, "as inputs", |s| _ = s.b.group_size(Axis::X));
}

#[test]
fn parsed_shaders_are_checked_against_the_chip_too() {
    let text = "define amdgpu_ps void @main(i1 %live) {
        call void @llvm.amdgcn.kill(i1 %live)
        ret void
    }";
    let compile = |chip: &str| chip.parse::<Arch>()?.shader_object(Module::parse("k.ll", text)?);
    assert!(compile("gfx900").unwrap().starts_with(b"\x7fELF"));
    assert_eq!(
        compile("gfx942").unwrap_err().to_string(),
        "`llvm.amdgcn.kill` on gfx942 is not supported"
    );
}

#[test]
fn chips_are_parsed_and_printed() {
    for chip in crate::chips() {
        assert_eq!(chip.to_string().parse(), Ok(chip));
    }
    assert_eq!("gfx1100".parse(), Ok(Arch::default()));
    assert_eq!("gfx90a:sramecc+:xnack-".parse::<Arch>().unwrap().name(), "gfx90a");
    assert!("gfx803".parse::<Arch>().unwrap_err().to_string().contains("one of gfx900, "));
}
