//! What is particular to Vulkan devices. `sim` is the judge.

use kernelsmith::abi::vulkan::{Descriptor, Features};
use kernelsmith::abi::{
    Addressing, Executable, Filter, ImageDim, ImageFormat, ImageLayout, Sampler,
};
use kernelsmith::gpu::Gpu;
use kernelsmith::gpu::vulkan::Vulkan;
use kernelsmith::{Arg, CompileOptions, Device, Kernel, NdRange, Result, args, opencl};

fn kernel(source: &str) -> Kernel {
    let options = "-cl-std=CL3.0".parse().unwrap();
    opencl::compile("k.cl", source, &options).unwrap().sole_kernel().unwrap()
}

fn device(driver: Vulkan) -> Device {
    Gpu::new(driver).try_into().unwrap()
}

fn driver() -> Vulkan {
    Vulkan::open(0).unwrap()
}

fn noise(len: u32) -> Vec<u32> {
    (1..=len).map(|i| i.wrapping_mul(0x9e37_79b9)).collect()
}

/// Runs a kernel whose one parameter is `global uint *`, on noise.
fn run(device: &Device, kernel: &Kernel, range: NdRange, len: u32) -> Result<Vec<u32>> {
    let mut xs = noise(len);
    device.compile(kernel)?.launch(range, args![&mut xs])?.wait()?;
    Ok(xs)
}

fn agrees_with_sim(device: &Device, source: &str, range: NdRange, len: u32) {
    let (kernel, sim) = (kernel(source), Device::open("sim").unwrap());
    assert_eq!(run(device, &kernel, range, len).unwrap(), run(&sim, &kernel, range, len).unwrap());
}

#[test]
fn the_least_device_computes_with_long_and_char() {
    let source = "kernel void k(global uint *xs) {
        size_t i = get_global_id(0);
        global ulong *pair = (global ulong *)xs + 2 * i;
        ulong a = pair[0], b = pair[1] >> (2 * i);
        pair[0] = a / (b | 1) + mul_hi(a, b) + (ulong)((long)a % (long)(b | 1)) + clz(b);
        pair[1] = (ulong)(float)(a >> 1);
        ((global char *)pair)[9] -= 3;
    }";
    let mut least = Features::default();
    least.truncates_loops = driver().features().truncates_loops;
    least.max_push_constant_bytes = 0;
    agrees_with_sim(&device(driver().with_features(least)), source, 32.into(), 128);
}

#[test]
fn a_barrier_in_an_irreducible_loop_keeps_the_group_together() {
    let source = "kernel void k(global uint *xs) {
        local uint tile[24];
        uint i = get_local_id(0), x = xs[get_global_id(0)], round = 0;
        if (get_group_id(0) & 1) goto middle;
    top:
        tile[i] = x;
        barrier(CLK_LOCAL_MEM_FENCE);
        x += tile[(i + 9) % 24];
        barrier(CLK_LOCAL_MEM_FENCE);
    middle:
        if (x & 4) x ^= x >> 3;
        if (++round < 4) goto top;
        xs[get_global_id(0)] = x;
    }";
    agrees_with_sim(&device(driver()), source, NdRange::from(48).with_local([24]), 48);
}

#[test]
fn a_range_may_exceed_the_dispatch_limit() {
    let source = "kernel void k(global uint *xs) {
        xs[get_global_id(1)] = get_group_id(1) + get_num_groups(1);
    }";
    let range = NdRange::from([1, 70_000]).with_local([1, 1]);
    let xs = run(&device(driver()), &kernel(source), range, 70_000).unwrap();
    assert!(xs.into_iter().eq(70_000..140_000));
}

#[test]
fn a_long_loop_is_right_or_is_an_error() {
    let source = "kernel void k(global uint *xs) {
        uint x = 1;
        for (uint i = 0; i < xs[0] % 2 + 99999; i++) x = x * 3 + i;
        xs[1] = x;
    }";
    let right = (0..100_000).fold(1u32, |x, i| x.wrapping_mul(3).wrapping_add(i));
    match run(&device(driver()), &kernel(source), 1.into(), 2) {
        Ok(xs) => assert_eq!(xs[1], right),
        Err(error) => {
            assert!(driver().features().truncates_loops, "{error}");
            assert!(error.to_string().contains("cut a loop short"), "{error}");
        }
    }
}

#[test]
fn real_images_agree_with_software_ones() {
    let shift = kernel(
        "kernel void k(read_only image2d_t from, sampler_t s, write_only image2d_t to) {
            int2 at = (int2)(get_global_id(0), get_global_id(1));
            float4 mixed = read_imagef(from, s, convert_float2(at) * 0.75f - 1.0f);
            write_imagef(to, at, mixed + read_imagef(from, at % get_image_dim(from)));
        }",
    );
    let layout = |size| ImageLayout::new(ImageDim::D2, size, ImageFormat::RGBA32F).unwrap();
    let picture: Vec<_> = (0..5 * 3 * 4).map(|i| (i * 7 % 16) as f32).collect();
    let devices = [device(driver()), Device::open("sim").unwrap()];
    let [real, judge] = devices.map(|device| device.compile(&shift).unwrap());
    let bindings = &real.description().vulkan.as_ref().unwrap().bindings;
    assert!(bindings.iter().any(|it| matches!(it.descriptor, Descriptor::SampledImage(..))));
    for filter in [Filter::Nearest, Filter::Linear] {
        for addressing in [Addressing::Clamp, Addressing::ClampToEdge] {
            let [got, right] = [&real, &judge].map(|kernel| {
                let mut out = vec![0.0f32; 9 * 6 * 4];
                let (from, to) = (layout(&[5, 3]).view(&picture), layout(&[9, 6]).view(&mut out));
                let sampler = Arg::Sampler(Sampler::new(filter, addressing));
                kernel.launch([9, 6], &mut [from, sampler, to]).unwrap().wait().unwrap();
                out
            });
            // Hardware weighs texels in steps of 1/256.
            let near = got.iter().zip(&right).all(|(got, right)| (got - right).abs() < 0.125);
            assert!(near, "{filter:?}, {addressing:?}: {got:?} is not {right:?}");
        }
    }
}

#[test]
fn a_launch_must_fit_the_sizes_that_were_built_in() {
    let source = "kernel void k(local int *tile) { tile[get_local_id(0)] = 1; }";
    let mut options = kernelsmith::vulkan::Options::new(driver().features().clone());
    (options.group_size, options.local_sizes) = (Some([4, 1, 1]), vec![(0, 16)]);
    let shader = kernelsmith::vulkan::compile(
        &kernel(source),
        &options,
        &Default::default(),
        &mut |_, _| (),
    );
    #[expect(unsafe_code, reason = "loads compiled code")]
    // SAFETY: the binary comes straight from the back end.
    let loaded = unsafe { Gpu::new(driver()).load(&shader.unwrap().to_binary()) }.unwrap();
    let launch =
        |items: usize, bytes| loaded.launch(&items.into(), args![Arg::Local(bytes)])?.wait();
    launch(8, 16).unwrap();
    assert!(launch(7, 16).is_err());
    assert!(launch(8, 32).unwrap_err().to_string().contains("built for 16 bytes"));
}

#[test]
fn deep_nesting_is_right_or_is_refused() {
    let nested = |depth| {
        let open = |level| format!("if (xs[i] % 97 > {level}) {{ xs[i + 64] += xs[i + 128];");
        let body: String = (0..depth).map(open).chain(["}".repeat(depth)]).collect();
        format!("kernel void k(volatile global uint *xs) {{ int i = get_global_id(0); {body} }}")
    };
    let [vulkan, sim] = [device(driver()), Device::open("sim").unwrap()];
    for depth in [66, 90] {
        let kernel = kernel(&nested(depth));
        let compiled = vulkan.compile_with(&kernel, &CompileOptions::unchecked());
        if let Err(error) = &compiled {
            assert!(depth == 90 && error.to_string().contains("nests more than"), "{error}");
            continue;
        }
        let mut xs = noise(192);
        #[expect(unsafe_code, reason = "checks would nest deeper")]
        // SAFETY: the kernel stays within three rows of 64 elements.
        unsafe { compiled.unwrap().launch_unchecked(64, args![&mut xs]) }.unwrap().wait().unwrap();
        assert_eq!(xs, run(&sim, &kernel, 64.into(), 192).unwrap());
    }
}

#[test]
fn sub_group_functions_involve_only_the_lanes_that_call_them() {
    let kernel = kernel(
        "kernel void k(global uint *xs) {
            uint x = xs[4 * get_global_id(0)];
            xs += 4 * get_global_id(0);
            xs[1] = as_uint(sub_group_reduce_add(-0.0f));
            xs[2] = as_uint(sub_group_scan_exclusive_add(x & 64 ? 1.0f : -0.0f));
            if (x & 32) {
                xs[0] = sub_group_non_uniform_scan_inclusive_add((ulong)x) >> 3;
                xs[3] = sub_group_ballot(x & 16).x + sub_group_non_uniform_reduce_min((char)x);
            }
        }",
    );
    let mut options = CompileOptions::default();
    options.sub_group_size = Some(driver().features().sub_group_size);
    let [got, right] = [device(driver()), Device::open("sim").unwrap()].map(|device| {
        let (mut xs, compiled) = (noise(4 * 42), device.compile_with(&kernel, &options).unwrap());
        let range = NdRange::from(42).with_local([21]);
        compiled.launch(range, args![&mut xs]).unwrap().wait().unwrap();
        xs
    });
    assert_eq!(got, right);
}
