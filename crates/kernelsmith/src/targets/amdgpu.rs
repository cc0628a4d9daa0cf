//! The `amdgpu` target.

use amdgpu_build::CodeObject;
use kernel_abi::Limits;
use serde_json::json;

back_end!("amdgpu", amdgpu_build, {
    fn report(&self, kernel: &Kernel, shared: &CompileOptions) -> Result<serde_json::Value> {
        let (signature, mut limits) = (kernel.signature(), Limits::default());
        let object = CodeObject::parse(&amdgpu_build::compile(kernel, self, shared)?.code)?;
        let used = &object.kernels[0];
        limits.max_group_items = used.layout.max_group_items;
        let hinted =
            shared.range_hint.map(|range| range.resolve(signature, &limits)).transpose()?;
        let group = hinted.map(|geometry| geometry.local).or(signature.required_group_size);
        let items = group.map_or(limits.preferred_group_items, |size| size.iter().product());
        Ok(json!({
            "arch": used.arch.to_string(),
            "wave_size": used.arch.wave_size(),
            "vector_registers": used.vector_registers,
            "scalar_registers": used.scalar_registers,
            "vector_spills": used.vector_spills,
            "scalar_spills": used.scalar_spills,
            "local_bytes": used.layout.local_bytes,
            "private_bytes": used.private_bytes,
            "occupancy": {
                "group_items": items,
                "waves_per_simd": used.occupancy(items, 0),
                "max_waves_per_simd": used.arch.max_waves(),
            },
        }))
    }
});
