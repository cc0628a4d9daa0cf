//! Any bytes as an AMD code object, and as a native binary for an Intel GPU.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let _ = gen_isa::ZeInfo::parse(bytes);
    let Ok(object) = amdgpu_build::CodeObject::parse(bytes) else { return };
    for kernel in object.kernels {
        for items in [0, 64, kernel.layout.max_group_items] {
            assert!(kernel.occupancy(items, items) <= kernel.arch.max_waves());
        }
    }
});
