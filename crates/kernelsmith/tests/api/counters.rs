//! Buffers that a kernel only counts in, of which the CPU gives each thread a copy.

use std::sync::Arc;

use kernelsmith::cpu::{Cpu, Isa, rayon};
use kernelsmith::{CompiledKernel, Device, args};

const ITEMS: usize = 1 << 17;

fn compile(source: &str) -> (Device, CompiledKernel) {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(3).build().unwrap();
    let device = Device::from(Cpu::new(Isa::Host).unwrap().with_pool(Arc::new(pool)));
    let program = kernelsmith::opencl::compile("k.cl", source, &Default::default()).unwrap();
    let kernel = device.compile(&program.kernel("k").unwrap()).unwrap();
    (device, kernel)
}

#[test]
fn counts_add_to_what_was_there_and_wrap() {
    let (_, kernel) = compile(
        "kernel void k(global uint *bins, global long *total) {
            uint i = get_global_id(0);
            atomic_add(&bins[i * i % 61], i * 0x10001u);
            atomic_dec(&bins[i % 3]);
            atom_sub(total, (long)i << 20);
        }",
    );
    let (mut bins, mut total) = (vec![u32::MAX - 7; 61], [5i64]);
    let (mut expected, mut expected_total) = (bins.clone(), total);
    for _launch in 0..3 {
        kernel.launch(ITEMS, args![&mut bins, &mut total]).unwrap().wait().unwrap();
        for i in 0..ITEMS as u32 {
            let bin = &mut expected[(i.wrapping_mul(i) % 61) as usize];
            *bin = bin.wrapping_add(i.wrapping_mul(0x10001));
            expected[i as usize % 3] = expected[i as usize % 3].wrapping_sub(1);
            expected_total[0] -= i64::from(i) << 20;
        }
        assert_eq!((&bins, total), (&expected, expected_total));
    }
}

#[test]
fn a_count_is_seen_through_another_argument() {
    let (device, kernel) = compile(
        "kernel void k(global uint *counts, volatile global uint *same, global uint *seen) {
            uint i = get_global_id(0);
            atomic_inc(&counts[i / 256]);
            barrier(CLK_GLOBAL_MEM_FENCE);
            seen[i] = same[i / 256];
        }",
    );
    let (counts, mut seen) = (device.zeros::<u32>(ITEMS / 256).unwrap(), vec![0u32; ITEMS]);
    let range = kernelsmith::NdRange::from(ITEMS).with_local([256]);
    kernel.launch(range, args![&counts, &counts, &mut seen]).unwrap().wait().unwrap();
    assert!(seen.iter().all(|&count| count == 256));
}
