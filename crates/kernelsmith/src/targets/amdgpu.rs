//! AMD's code objects as a target.

use std::sync::Arc;

use amdgpu_build::{Chip, CodeObject};
use ir_core::{Kernel, Module};
use kernel_abi::{Binary, CompileOptions, Limits};
use serde_json::json;

use super::{BackEnd, Target};
use crate::Result;

pub(super) fn new(arch: Option<&str>) -> Result<Target> {
    Ok(Target(Arc::new(arch.map_or(Ok(Chip::default()), str::parse)?)))
}

impl BackEnd for Chip {
    fn compile(
        &self,
        kernel: &Kernel,
        options: &CompileOptions,
        observe: &mut dyn FnMut(&'static str, &Module),
    ) -> Result<Binary> {
        Ok(amdgpu_build::compile_observed(kernel, *self, options, observe)?)
    }

    fn assembly(&self, kernel: &Kernel, options: &CompileOptions) -> Result<String> {
        Ok(amdgpu_build::assembly(kernel, *self, options)?)
    }

    fn report(&self, kernel: &Kernel, options: &CompileOptions) -> Result<serde_json::Value> {
        let (signature, mut limits) = (kernel.signature(), Limits::default());
        let object = CodeObject::parse(&amdgpu_build::compile(kernel, *self, options)?.code)?;
        let used = &object.kernels[0];
        limits.max_group_items = used.layout.max_group_items;
        let hinted =
            options.range_hint.map(|range| range.resolve(signature, &limits)).transpose()?;
        let group = hinted.map(|geometry| geometry.local).or(signature.required_group_size);
        let items = group.map_or(limits.preferred_group_items, |size| size.iter().product());
        Ok(json!({
            "arch": used.chip.to_string(),
            "wave_size": used.chip.wave_size(),
            "vector_registers": used.vector_registers,
            "scalar_registers": used.scalar_registers,
            "vector_spills": used.vector_spills,
            "scalar_spills": used.scalar_spills,
            "lds_bytes": used.layout.local_bytes,
            "scratch_bytes": used.scratch_bytes,
            "occupancy": {
                "group_items": items,
                "waves_per_simd": used.occupancy(items, 0),
                "max_waves_per_simd": used.chip.max_waves(),
            },
        }))
    }
}
