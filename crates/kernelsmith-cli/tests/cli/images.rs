//! Images and samplers on the command line.

use std::io::Cursor;

use png::{BitDepth, ColorType};

use crate::sandbox::{Sandbox, npy};

const KERNELS: &str = "
#define AT (int2)(get_global_id(0), get_global_id(1))
kernel void copy(image2d_t in, write_only image2d_t out) {
    write_imagef(out, AT, read_imagef(in, AT));
}
kernel void count(image2d_t in, write_only image2d_t out) {
    write_imageui(out, AT, read_imageui(in, AT) + 1);
}
kernel void probe(image3d_t in, sampler_t how, global float4 *out) {
    *out = read_imagef(in, how, (float4)(1, 0.5f, 1.5f, 0));
}";

fn run(kernel: &str, input: &str, output: &str) -> String {
    format!("run k.cl --kernel {kernel} --global 2,1 --arg in={input} --arg out={output}")
}

/// A picture of two pixels in a row.
fn picture(color: ColorType, depth: BitDepth, samples: &[u8]) -> Vec<u8> {
    let mut bytes = Vec::new();
    let mut encoder = png::Encoder::new(&mut bytes, 2, 1);
    encoder.set_color(color);
    encoder.set_depth(depth);
    if color == ColorType::Indexed {
        encoder.set_palette(vec![255, 0, 0, 0, 0, 255]);
        encoder.set_trns(vec![0]);
    }
    encoder.write_header().unwrap().write_image_data(samples).unwrap();
    bytes
}

fn pixels(bytes: Vec<u8>) -> (ColorType, Vec<u8>) {
    let mut reader = png::Decoder::new(Cursor::new(bytes)).read_info().unwrap();
    let mut samples = vec![0; reader.output_buffer_size().unwrap()];
    (reader.next_frame(&mut samples).unwrap().color_type, samples)
}

#[test]
fn every_kind_of_picture_reads_as_rgba() {
    let sandbox = Sandbox::new(KERNELS);
    for (color, depth, samples, rgba) in [
        (ColorType::Rgb, BitDepth::Eight, &[1, 2, 3, 4, 5, 6][..], [1, 2, 3, 255, 4, 5, 6, 255]),
        (ColorType::Grayscale, BitDepth::One, &[0x40], [0, 0, 0, 255, 255, 255, 255, 255]),
        (ColorType::Indexed, BitDepth::Eight, &[1, 0], [0, 0, 255, 255, 255, 0, 0, 0]),
        (
            ColorType::GrayscaleAlpha,
            BitDepth::Sixteen,
            &[9, 0, 0, 0, 0, 9, 7, 7],
            [9, 9, 9, 0, 0, 0, 0, 7],
        ),
    ] {
        sandbox.write("a,b.png", picture(color, depth, samples));
        let copy = run("copy", "image:a,b.png", "image:zeros:1,2,bgra,unorm8");
        sandbox.succeeds(&format!("{copy} --out out=out.png"));
        assert_eq!(pixels(sandbox.read("out.png")), (ColorType::Rgba, rgba.into()), "{color:?}");
    }
}

#[test]
fn an_array_keeps_its_shape_and_takes_the_channel_type_that_the_kernel_needs() {
    let sandbox = Sandbox::new(KERNELS);
    sandbox.write("rgb.npy", npy("|u1", "(1, 2, 3)", &[0u8, 51, 255, 1, 2, 3]));
    let count = run("count", "image:rgb.npy", "image:rgb.npy");
    sandbox.succeeds(&format!("{count} --out out=out.npy --out out=out.png"));
    assert_eq!(sandbox.read("out.npy"), npy("|u1", "(1, 2, 3)", &[1u8, 52, 255, 2, 3, 4]));
    assert_eq!(pixels(sandbox.read("out.png")), (ColorType::Rgb, vec![1, 52, 255, 2, 3, 4]));

    sandbox.write("grey.npy", npy("|u1", "(1, 2)", &[255u8, 51]));
    sandbox.succeeds(&format!("{} --out out=out.npy", run("copy", "image:grey.npy", "zeros:1,2")));
    let colors = [1f32, 0.0, 0.0, 1.0, 0.2, 0.0, 0.0, 1.0];
    assert_eq!(sandbox.read("out.npy"), npy("<f4", "(1, 2, 4)", &colors));
}

#[test]
fn a_volume_has_its_depth_first() {
    let sandbox = Sandbox::new(KERNELS);
    sandbox.write("volume.npy", npy("<f4", "(3, 1, 2)", &[0f32, 0.0, 2.0, 5.0, 0.0, 0.0]));
    let probe = "run k.cl --kernel probe --global 1 --arg in=image:volume.npy --arg out=zeros:1";
    for device in ["cpu", "sim"] {
        let sampler = "--arg how=sampler:linear,clamp";
        sandbox.succeeds(&format!("{probe} {sampler} --device {device} --out out=out.npy"));
        assert_eq!(sandbox.read("out.npy"), npy("<f4", "(1, 4)", &[3.5f32, 0.0, 0.0, 1.0]));
    }
    sandbox
        .refuses(&format!("{probe} --arg how=sampler:cubic,clamp"), &["`how`", "nearest|linear"]);
}

#[test]
fn mistakes_name_the_parameter_and_the_cause() {
    let sandbox = Sandbox::new(KERNELS);
    sandbox.write("doubles.npy", npy("<f8", "(1, 2)", &[0f64; 2]));
    sandbox.write("five.npy", npy("|u1", "(1, 2, 5)", &[0u8; 10]));
    sandbox.write("ints.npy", npy("<i4", "(1, 2)", &[0i32; 2]));
    sandbox.write("cut.png", &picture(ColorType::Rgb, BitDepth::Eight, &[0; 6])[..45]);
    for (input, cause) in [
        ("image:absent.png", "cannot read absent.png"),
        ("image:cut.png", "cannot read cut.png"),
        ("image:doubles.npy", "not float64"),
        ("image:five.npy", "[height, width, up to 4 channels]"),
        ("image:ints.npy", "where the kernel uses `float4`"),
        ("image:in.npy,unorm8", "cannot be held in float32"),
        ("image:in.npy,bgra", "does not suit `bgra`"),
        ("image:zeros:0,2", "at least one texel"),
        ("image:zeros:99999,99999", "channel values in all"),
        ("in.npy", "not image:FILE"),
    ] {
        sandbox.refuses(&run("copy", input, "zeros:1,2"), &["`in`", cause]);
    }
}
