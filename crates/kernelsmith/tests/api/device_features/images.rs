//! The CPU's software sampling against `sim`'s model, and both against worked examples.
//!
//! The CPU specialises a kernel on its first few formats and samplers and then makes general code,
//! so a test that goes through many of them covers both.

use fastrand::Rng;
use kernelsmith::abi::{
    Addressing, ChannelOrder, ChannelType, Filter, ImageDim, ImageFormat, ImageLayout, Sampler,
    ScalarType,
};
use kernelsmith::{CompiledKernel, Device, args};

use super::{devices, is_full_run, kernel, try_program};

/// Each shape with its type in OpenCL C, the lanes of its coordinates and some extents.
const SHAPES: [(ImageDim, &str, &str, &[u32]); 6] = [
    (ImageDim::D2, "image2d_t", "xy", &[5, 3]),
    (ImageDim::D3, "image3d_t", "xyzw", &[3, 4, 2]),
    (ImageDim::D1Array, "image1d_array_t", "xy", &[6, 3]),
    (ImageDim::D2Array, "image2d_array_t", "xyzw", &[4, 1, 3]),
    (ImageDim::D1, "image1d_t", "x", &[7]),
    (ImageDim::D1Buffer, "image1d_buffer_t", "x", &[19]),
];

const PRELUDE: &str = "
    #define BY_TYPE(image, floats, ints, uints) { \\
        int type = get_image_channel_data_type(image); \\
        if (type >= CLK_SIGNED_INT8 && type <= CLK_SIGNED_INT32) ints; \\
        else if (type >= CLK_UNSIGNED_INT8 && type <= CLK_UNSIGNED_INT32) uints; \\
        else floats; }
    #define READ(out, image, args) BY_TYPE(image, \\
        out = as_uint4(read_imagef args), out = as_uint4(read_imagei args), out = read_imageui args)
    #pragma OPENCL EXTENSION cl_khr_fp16 : enable
";

fn formats() -> Vec<ImageFormat> {
    let with_order = |&order| ChannelType::ALL.iter().map(move |&ty| ImageFormat::new(order, ty));
    ChannelOrder::ALL.iter().flat_map(with_order).collect()
}

fn samplers() -> Vec<Sampler> {
    let with_filter = |&filter| Addressing::ALL.iter().map(move |&mode| Sampler::new(filter, mode));
    Filter::ALL.iter().flat_map(with_filter).flat_map(|s| [s, s.normalized()]).collect()
}

fn shuffled<T>(mut items: Vec<T>, random: &mut Rng) -> Vec<T> {
    random.shuffle(&mut items);
    items
}

fn compile_everywhere(source: &str) -> Vec<CompiledKernel> {
    let kernel = kernel(&format!("{PRELUDE}{source}"));
    devices().iter().map(|device| device.compile(&kernel).unwrap()).collect()
}

/// Any bytes, except that floats are kept from -2 to 2 so that one tolerance suits all.
fn random_texels(layout: &ImageLayout, random: &mut Rng) -> Vec<u8> {
    let mut bytes: Vec<_> = (0..layout.bytes()).map(|_| random.u8(..)).collect();
    let scalar = layout.format().channel.scalar();
    let size = scalar.size() as usize;
    if scalar.is_float() {
        bytes.chunks_mut(size).for_each(|float| float[size - 1] = float[size - 1] & 0x87 | 0x38);
    }
    bytes
}

/// Points on a grid fine enough to hit texels' edges and centres, up to three images away.
fn random_points(layout: &ImageLayout, sampler: Sampler, random: &mut Rng) -> Vec<[f32; 4]> {
    let coordinate = |axis: usize, random: &mut Rng| {
        let Some(&extent) = layout.extents().get(axis) else { return 0.0 };
        let is_layer = layout.dim().is_array() && axis + 1 == layout.dim().rank();
        let span = if sampler.normalized_coords && !is_layer { 1.0 } else { extent as f32 };
        let (copies, first) = if sampler.addressing == Addressing::None { (1, 0) } else { (7, -3) };
        let steps = [8 * extent as usize, 16, 1009][random.usize(..3)];
        span * (first as f32 + random.usize(..copies * steps) as f32 / steps as f32)
    };
    (0..21).map(|_| [0, 1, 2, 3].map(|axis| coordinate(axis, random))).collect()
}

fn assert_same_colors(
    format: ImageFormat,
    results: &[Vec<[u32; 4]>],
    what: impl Fn(usize) -> String,
) {
    let close = |a: u32, b: u32| match format.channel.seen_as() {
        ScalarType::F32 => (f32::from_bits(a) - f32::from_bits(b)).abs() < 1e-5,
        _ => a == b,
    };
    for (at, (want, got)) in
        results[1..].iter().flat_map(|got| results[0].iter().zip(got).enumerate())
    {
        assert!(
            (0..4).all(|lane| close(want[lane], got[lane])),
            "{}: {got:x?}, not {want:x?}",
            what(at)
        );
    }
}

#[test]
fn sampling_agrees_with_the_model() {
    let mut random = Rng::with_seed(1);
    for (dim, ty, lanes, extents) in &SHAPES[..if is_full_run() { 5 } else { 3 }] {
        let kernels = compile_everywhere(&format!(
            "kernel void look({ty} image, sampler_t s, global float4 *at, global uint4 *out) {{
                size_t i = get_global_id(0);
                READ(out[2 * i], image, (image, s, at[i].{lanes}))
                READ(out[2 * i + 1], image, (image, s, convert_int4(at[i]).{lanes}))
            }}"
        ));
        for format in shuffled(formats(), &mut random) {
            let layout = ImageLayout::new(*dim, extents, format).unwrap();
            let texels = random_texels(&layout, &mut random);
            for sampler in shuffled(samplers(), &mut random).into_iter().take(if is_full_run() {
                10
            } else {
                2
            }) {
                let mut points = random_points(&layout, sampler, &mut random);
                let results = kernels.iter().map(|kernel| {
                    let mut out = vec![[0u32; 4]; 2 * points.len()];
                    let range = points.len();
                    let args = args![layout.view(&texels), sampler, &mut points, &mut out];
                    kernel.launch(range, args).unwrap().wait().unwrap();
                    out
                });
                let results: Vec<_> = results.collect();
                assert_same_colors(format, &results, |at| {
                    format!(
                        "{ty} of {layout}, {sampler}, result {} at {:?}",
                        at % 2,
                        points[at / 2]
                    )
                });
            }
        }
    }
}

#[test]
fn writing_and_reading_back_agree_with_the_model() {
    let mut random = Rng::with_seed(2);
    let awkward = [f32::NAN, f32::INFINITY, -1e9, 0.5 / 255.0, 1.5 / 255.0, 1.0, -1.0, 65520.0];
    for (dim, ty, lanes, extents) in &SHAPES[if is_full_run() { 0 } else { 3 }..] {
        let [width, height] = [0, 1].map(|axis| extents.get(axis).unwrap_or(&1));
        let kernels = compile_everywhere(&format!(
            "kernel void paint(read_write {ty} image, global const uint4 *in, global uint4 *out) {{
                int i = get_global_id(0);
                int4 at = (int4)(i % {width}, i / {width} % {height}, i / {width} / {height}, 0);
                BY_TYPE(image, write_imagef(image, at.{lanes}, as_float4(in[i])),
                    write_imagei(image, at.{lanes}, as_int4(in[i])),
                    write_imageui(image, at.{lanes}, in[i]))
                READ(out[i], image, (image, at.{lanes}))
            }}"
        ));
        for format in shuffled(formats(), &mut random) {
            let layout = ImageLayout::new(*dim, extents, format).unwrap();
            let mut value = |_| match (format.channel.seen_as(), random.usize(..4)) {
                (ScalarType::F32, 0) => awkward[random.usize(..awkward.len())].to_bits(),
                (ScalarType::F32, _) => (random.usize(..3001) as f32 / 1000.0 - 1.5).to_bits(),
                _ => (random.i32(..) >> random.u32(..32)) as u32,
            };
            let count = extents.iter().product::<u32>() as usize;
            let colors: Vec<_> = (0..count).map(|_| [(); 4].map(&mut value)).collect();
            let run = |kernel: &CompiledKernel| {
                let (mut texels, mut out) = (vec![0u8; layout.bytes() as usize], colors.clone());
                let args = args![layout.view(&mut texels), &colors, &mut out];
                kernel.launch(count, args).unwrap().wait().unwrap();
                (texels, out)
            };
            let expected = run(&kernels[0]);
            kernels[1..].iter().for_each(|k| assert_eq!(run(k), expected, "{ty} of {layout}"));
        }
    }
}

#[test]
fn literal_samplers_give_the_worked_examples() {
    let kernels = compile_everywhere(
        "constant sampler_t edge = CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_LINEAR;
        float4 look(image2d_t image, sampler_t s, float x, float y) {
            return read_imagef(image, s, (float2)(x, y));
        }
        kernel void examples(image2d_t image, global float4 *out) {
            const sampler_t border = CLK_ADDRESS_CLAMP | CLK_FILTER_LINEAR;
            const sampler_t tile = CLK_NORMALIZED_COORDS_TRUE | CLK_ADDRESS_REPEAT | CLK_FILTER_LINEAR;
            const sampler_t mirror =
                CLK_NORMALIZED_COORDS_TRUE | CLK_ADDRESS_MIRRORED_REPEAT | CLK_FILTER_NEAREST;
            out[0] = look(image, edge, 1, 1);
            out[1] = look(image, edge, 0.75f, -9);
            out[2] = look(image, border, 0, 0.5f);
            out[3] = look(image, tile, 3, 0.25f);
            out[4] = look(image, mirror, 1.25f, -0.75f);
            out[5] = convert_float4(read_imageh(image, (int2)(0, 1)));
            out[6] = (float4)(convert_float2(get_image_dim(image)), get_image_height(image),
                get_image_channel_order(image) == CLK_R);
        }",
    );
    let layout = ImageLayout::new(ImageDim::D2, &[2, 2], ImageFormat::R32F).unwrap();
    let reds = [15.0, 7.0, 2.0, 10.0, 24.0, 16.0].map(|red| [red, 0.0, 0.0, 1.0]);
    for kernel in kernels {
        let mut out = [[0f32; 4]; 7];
        let image = layout.view(&[4f32, 16.0, 16.0, 24.0]);
        kernel.launch(1, args![image, &mut out]).unwrap().wait().unwrap();
        assert_eq!(out[..6], reds);
        assert_eq!(out[6], [2.0, 2.0, 2.0, 1.0]);
    }
}

#[test]
fn sizes_count_layers_apart_from_depth() {
    let kernels = compile_everywhere(
        "kernel void measure(image3d_t volume, image1d_array_t rows, write_only image2d_array_t stack,
                global int4 *out) {
            out[0] = get_image_dim(volume);
            out[1] = (int4)(get_image_width(rows), get_image_array_size(rows),
                get_image_depth(volume), get_image_array_size(stack));
        }",
    );
    let layout = |dim, extents| ImageLayout::new(dim, extents, ImageFormat::R32F).unwrap();
    for kernel in kernels {
        let (texels, mut stack, mut out) = ([0f32; 24], [0f32; 7], [[0i32; 4]; 2]);
        let args = args![
            layout(ImageDim::D3, &[2, 3, 4]).view(&texels),
            layout(ImageDim::D1Array, &[4, 6]).view(&texels),
            layout(ImageDim::D2Array, &[1, 1, 7]).view(&mut stack),
            &mut out
        ];
        kernel.launch(1, args).unwrap().wait().unwrap();
        assert_eq!(out, [[2, 3, 4, 0], [4, 6, 4, 7]]);
    }
}

#[test]
fn no_coordinate_reaches_outside_an_image() {
    let source = "kernel void stray(image2d_t in, sampler_t s, write_only image2d_t out,
            global const float2 *at, global float4 *seen) {
        size_t i = get_global_id(0);
        seen[i] = read_imagef(in, s, at[i]) + read_imagef(in, s, as_int2(at[i]))
            + read_imagef(in, as_int2(at[i]));
        write_imagef(out, as_int2(at[i]), 1.0f);
    }";
    let cpu = Device::open("cpu").unwrap();
    let fast = "-cl-std=CL3.0 -cl-fast-relaxed-math".parse().unwrap();
    let fast =
        kernelsmith::opencl::compile("test.cl", source, &fast).unwrap().sole_kernel().unwrap();
    let stray = cpu.compile(&fast).unwrap();
    let floats = [f32::NAN, f32::INFINITY, f32::MIN, -0.0, -1e-30, 3e9, 2.0].map(f32::to_bits);
    let wild = [&floats[..], &[u32::MAX, i32::MAX as u32, 0, 1, 2, 3]].concat();
    let points = wild.iter().flat_map(|&x| wild.iter().map(move |&y| [x, y].map(f32::from_bits)));
    let points: Vec<_> = points.collect();

    let layout = ImageLayout::new(ImageDim::D2, &[3, 2], ImageFormat::R32F).unwrap();
    let fenced = |inside: f32| [&[1e9; 64][..], &[inside; 6], &[1e9; 64]].concat();
    for sampler in samplers() {
        let (input, mut output, mut seen) =
            (fenced(1.0), fenced(0.0), vec![[0f32; 4]; points.len()]);
        let (source, target) = (layout.view(&input[64..70]), layout.view(&mut output[64..70]));
        stray
            .launch(points.len(), args![source, sampler, target, &points, &mut seen])
            .unwrap()
            .wait()
            .unwrap();
        assert_eq!(output, fenced(1.0));
        assert!(!seen.iter().any(|color| color[0] > 3.01), "{sampler}");
    }
}

#[test]
fn a_choice_between_images_and_samplers_is_followed() {
    let (image, sampler) =
        (r#"target("spirv.Image", 0, 0, 0, 0, 0, 0, 0)"#, r#"target("spirv.Sampler")"#);
    let text = format!(
        "define spir_kernel void @alternate({image} %a, {image} %b, {sampler} %given, ptr addrspace(1) %out) {{
        entry:
            %id = call i64 @ks.global_id.x()
            %border = call {sampler} @ks.sampler(i32 20)
            br label %loop
        loop:
            %now = phi {image} [%a, %entry], [%later, %loop]
            %later = phi {image} [%b, %entry], [%now, %loop]
            %round = phi i64 [0, %entry], [%next, %loop]
            %next = add i64 %round, 1
            %again = icmp ult i64 %round, %id
            br i1 %again, label %loop, label %done
        done:
            %last = icmp eq i64 %id, 3
            %sampler = select i1 %last, {sampler} %border, {sampler} %given
            %color = call <4 x float> @ks.image.sample.float.row({image} %now, {sampler} %sampler, i32 9)
            %red = extractelement <4 x float> %color, i32 0
            %at = getelementptr float, ptr addrspace(1) %out, i64 %id
            store float %red, ptr addrspace(1) %at
            ret void
        }}
        declare i64 @ks.global_id.x()
        declare {sampler} @ks.sampler(i32)
        declare <4 x float> @ks.image.sample.float.row({image}, {sampler}, i32)"
    );
    let module = kernelsmith::ir::Module::parse("alternate.ll", text).unwrap();
    let kernel = kernelsmith::Kernel::new(module).unwrap();
    let floats = ImageLayout::new(ImageDim::D1, &[2], ImageFormat::R32F).unwrap();
    let bytes = ImageLayout::new(ImageDim::D1, &[1], ImageFormat::RGBA8).unwrap();
    for device in devices() {
        let (edge, mut out) = (Sampler::new(Filter::Nearest, Addressing::ClampToEdge), [9f32; 4]);
        let args = args![floats.view(&[1f32, 2.0]), bytes.view(&[255u8; 4]), edge, &mut out];
        device.compile(&kernel).unwrap().launch(4, args).unwrap().wait().unwrap();
        assert_eq!(out, [2.0, 1.0, 2.0, 0.0]);
    }
}

#[test]
fn misuse_is_reported() {
    let copy = kernel(
        "uint4 fetch(image2d_t image, int x) { return read_imageui(image, (int2)(x, 0)); }
        kernel void copy(image2d_t in, write_only image2d_t out, int from, int to) {
            write_imageui(out, (int2)(to, 0), fetch(in, from + get_global_id(0)));
        }",
    );
    let error = |device: &str, channel, items: usize, from: i32, to: i32| {
        let format = ImageFormat::new(ChannelOrder::R, channel);
        let layout = ImageLayout::new(ImageDim::D2, &[2, 1], format).unwrap();
        let (copy, mut out) = (Device::open(device).unwrap().compile(&copy).unwrap(), [0u8; 2]);
        let args = args![layout.view(&[1u8, 2]), layout.view(&mut out), from, to];
        copy.launch(items, args).unwrap_err().to_string()
    };
    let says = |error: String, parts: [&str; 2]| {
        assert!(parts.iter().all(|part| error.contains(part)), "{error}");
    };
    says(error("cpu", ChannelType::Unorm8, 1, 0, 0), ["`in`", "where the kernel uses `uint4`"]);
    says(error("sim", ChannelType::U8, 1, 2, 0), ["test.cl:1", "(2, 0), outside `in`"]);
    says(error("sim", ChannelType::U8, 1, 0, -1), ["test.cl:3", "(-1, 0), outside `out`"]);
    says(error("sim", ChannelType::U8, 2, 0, 0), ["test.cl:3", "race"]);

    let depth =
        "kernel void k(image2d_depth_t d, global float *o) { *o = read_imagef(d, (int2)0); }";
    let refusal = try_program(depth).map_err(|error| error.to_string());
    let refusal = refusal.and_then(|program| program.sole_kernel().map_err(|e| e.to_string()));
    assert!(refusal.unwrap_err().contains("depth"));
}
