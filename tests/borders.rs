//! Random stencils with every kind of border rule, whose chunks are steady in some places only.

use fastrand::Rng;
use kernelsmith::cpu::{Cpu, Isa};
use kernelsmith::{CompileOptions, Device, NdRange, args, opencl};

const CELLS: usize = 1024;

/// An index in `0..w`, from a `v` that is at most `w` outside it.
const RULES: [&str; 10] = [
    "clamp(v, 0, w - 1)",
    "v < 0 ? v + w : v >= w ? v - w : v",
    "v < 0 ? w - 1 : v >= w ? 0 : v",
    "v < 0 ? -v - 1 : v >= w ? 2 * w - v - 1 : v",
    "min((int)abs(v), w - 1)",
    "(v + w) % w",
    "(uint)v < (uint)w ? v : 0",
    "v == 40 ? 3 : clamp(v, 0, w - 1)",
    "w - 1 - clamp(v, 0, w - 1)",
    "(uchar)(v + 200) % w",
];

const GUARDS: [&str; 9] = [
    "true",
    "x > 0 && x < w - 1",
    "x != 0 && x != w - 1 && y > 0",
    "x == 70 || y == 1",
    "(uint)(x - 3) < 90u",
    "(size_t)x - 5 < (size_t)w - 10",
    "(char)(x + 60) > 0",
    "x / 64 == y",
    "w - x > 2 * y",
];

fn stencil(rng: &mut Rng) -> String {
    let mut body = String::new();
    for _ in 0..rng.usize(2..6) {
        let (rule, guard) = (rng.choice(RULES).unwrap(), rng.choice(GUARDS).unwrap());
        let (shift, row) = (rng.i32(-3..4), rng.choice(["y", "max(y - 1, 0)"]).unwrap());
        body +=
            &format!("v = x + {shift}; if ({guard}) sum = 3 * sum + in[{row} * w + ({rule})];\n");
    }
    let position = rng.choice([
        "int x = get_global_id(0), y = get_global_id(1);",
        "int x = get_group_id(0) * get_enqueued_local_size(0) + get_local_id(0), y = get_global_id(1);",
        "uint i = get_global_id(1) * get_global_size(0) + get_global_id(0); int x = i % w, y = i / w;",
    ]);
    let barrier = if rng.bool() { "barrier(CLK_LOCAL_MEM_FENCE);" } else { "" };
    format!(
        "kernel void k(global const uint *in, int w, global uint *out) {{
            {} int v; uint sum = 1;
            if (x < w && y < 3) {{ {body} }}
            {barrier}
            if (x < w && y < 3) out[y * w + x] = sum;
        }}",
        position.unwrap()
    )
}

#[test]
fn border_rules_agree_with_sim() {
    let count = if std::env::var_os("KERNELSMITH_FULL_TESTS").is_some() { 150 } else { 12 };
    let input: Vec<u32> = (0..CELLS as u32).map(|at| at.wrapping_mul(0x9e37_79b1)).collect();
    let cpus: Vec<_> = [Isa::Host, Isa::Avx2, Isa::X64].into_iter().flat_map(Cpu::new).collect();
    for seed in 0..count {
        let rng = &mut Rng::with_seed(seed);
        let source = stencil(rng);
        let options = "-cl-std=CL2.0".parse().unwrap();
        let kernel = opencl::compile("k.cl", &source, &options).unwrap().sole_kernel().unwrap();
        let width = rng.i32(100..300);
        let padded = (width as usize).next_multiple_of(rng.choice([1, 64]).unwrap());
        let range = NdRange::new([padded, 3]).with_local([rng.choice([16, 96]).unwrap(), 1]);
        let run = |device: Device, checked| {
            let (mut out, mut options) = (vec![0_u32; CELLS], CompileOptions::default());
            options.checked = checked;
            let compiled = device.compile_with(&kernel, &options).unwrap();
            #[expect(unsafe_code, reason = "calls compiled code")]
            // SAFETY: the checked run on `sim` comes first.
            let event = unsafe { compiled.launch_unchecked(range, args![&input, width, &mut out]) };
            event.unwrap().wait().unwrap();
            out
        };
        let expected = run(Device::open("sim").unwrap(), true);
        let cpu = rng.choice(&cpus).unwrap().clone();
        assert!(run(cpu.into(), rng.u8(..4) == 0) == expected, "seed {seed}:\n{source}");
    }
}
