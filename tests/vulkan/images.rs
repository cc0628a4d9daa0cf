//! The device's own images and samplers.

use kernelsmith::abi::vulkan::Descriptor;
use kernelsmith::abi::{
    Addressing, ChannelOrder, ChannelType, Filter, ImageDim, ImageFormat, ImageLayout, Sampler,
};
use kernelsmith::{Arg, CompiledKernel, Device, args};

use super::{device, driver, kernel, noise};

/// The kernel with real images, and on `sim`.
fn compile(source: &str) -> [(Device, CompiledKernel); 2] {
    let kernel = kernel(source);
    let both = [device(driver()), Device::open("sim").unwrap()];
    let both = both.map(|device| (device.clone(), device.compile(&kernel).unwrap()));
    let bindings = &both[0].1.description().vulkan.as_ref().unwrap().bindings;
    assert!(bindings.iter().any(|it| matches!(it.descriptor, Descriptor::SampledImage(..))));
    both
}

#[test]
fn every_shape_is_sampled_as_sim_does_with_every_sampler() {
    for (name, dim, size, coords) in [
        ("image1d_t", ImageDim::D1, &[5][..], "x"),
        ("image1d_array_t", ImageDim::D1Array, &[5, 3], "xw"),
        ("image2d_t", ImageDim::D2, &[5, 3], "xy"),
        ("image2d_array_t", ImageDim::D2Array, &[5, 3, 2], "xyww"),
        ("image3d_t", ImageDim::D3, &[5, 3, 2], "xyzz"),
    ] {
        // No place is on the edge of a texel, where the nearest one is a matter of rounding.
        let both = compile(&format!(
            "kernel void k(read_only {name} from, sampler_t s, float scale, global float4 *out) {{
                int i = get_global_id(0);
                float4 at = (float4)(i % 11, i % 7, i % 5, 0) * 0.75f - 1.87f;
                at = (float4)(at.xyz * scale, i % 4 - 0.75f);
                out[i] = read_imagef(from, s, at.{coords}) + get_image_width(from);
            }}"
        ));
        let layout = ImageLayout::new(dim, size, ImageFormat::RGBA32F).unwrap();
        let texels: Vec<_> = (0..layout.bytes() / 4).map(|i| (i * 7 % 16) as f32).collect();
        for filter in [Filter::Nearest, Filter::Linear] {
            let plain = [Addressing::Clamp, Addressing::ClampToEdge]
                .map(|it| (Sampler::new(filter, it), 1.0));
            let wrapping = [Addressing::Repeat, Addressing::MirroredRepeat];
            let wrapping = wrapping.map(|it| (Sampler::new(filter, it).normalized(), 0.31f32));
            for (sampler, scale) in plain.into_iter().chain(wrapping) {
                let [got, right] = both.each_ref().map(|(_, kernel)| {
                    let mut out = vec![0.0f32; 4 * 77];
                    let args = args![layout.view(&texels), Arg::Sampler(sampler), scale, &mut out];
                    kernel.launch(77, args).unwrap().wait().unwrap();
                    out
                });
                // Hardware weighs texels in steps of 1/256.
                let near = got.iter().zip(&right).all(|(got, right)| (got - right).abs() < 0.2);
                assert!(near, "{name}, {sampler:?}: {got:?} is not {right:?}");
            }
        }
    }
}

#[test]
fn texels_and_borders_are_converted_as_sim_does() {
    use {ChannelOrder::*, ChannelType::*};
    for (suffix, formats) in [
        ("f", [(Rgba, Unorm8), (Bgra, Unorm8), (Rg, Unorm16)]),
        ("i", [(Rgba, I8), (Rg, I16), (R, I32)]),
        ("ui", [(Rgba, U16), (R, U8), (Rgba, U32)]),
    ] {
        let both = compile(&format!(
            "kernel void k(read_only image2d_t from, write_only image2d_t to) {{
                const sampler_t edge = CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_NEAREST;
                const sampler_t border = CLK_ADDRESS_CLAMP | CLK_FILTER_NEAREST;
                int2 at = (int2)(get_global_id(0), get_global_id(1));
                if (at.y & 1) write_image{suffix}(to, at, read_image{suffix}(from, edge, at - 1).wzyx);
                else write_image{suffix}(to, at, read_image{suffix}(from, border, at - 1));
            }}"
        ));
        for (order, channel) in formats {
            let layout =
                |order| ImageLayout::new(ImageDim::D2, &[4, 3], ImageFormat::new(order, channel));
            let (from, to) = (layout(order).unwrap(), layout(Rgba).unwrap());
            let [got, right] = both.each_ref().map(|(device, kernel)| {
                let [source, result] =
                    [from, to].map(|it| device.buffer(&noise(it.bytes() as u32 / 4)).unwrap());
                let mut args = [from.view(source.as_raw()), to.view(result.as_raw())];
                kernel.launch([4, 3], &mut args).unwrap().wait().unwrap();
                result.to_vec().unwrap()
            });
            assert_eq!(got, right, "{from}");
        }
    }
}
