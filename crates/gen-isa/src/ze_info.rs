//! The description that a native binary carries of its kernels.

use ir_core::{Error, Result};
use object::{Object, ObjectSection};
use serde::Deserialize;

/// The `.ze_info` section of a `zebin`.
///
/// ```
/// let source = "kernel void clear(global int *x) { x[get_global_id(0)] = 0; }";
/// let binary = gen_isa::Ocloc::find()?.compile(source.as_bytes(), "pvc".parse()?, "")?;
/// assert!(gen_isa::ZeInfo::parse(&binary)?.kernels[0].execution_env.simd_size >= 16);
/// # Ok::<(), ir_core::Error>(())
/// ```
#[derive(Clone, Debug, Deserialize)]
#[non_exhaustive]
pub struct ZeInfo {
    /// The kernels.
    pub kernels: Vec<ZeKernel>,
}

/// One kernel of a [`ZeInfo`].
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct ZeKernel {
    /// Its name.
    pub name: String,
    /// What it takes of the hardware.
    pub execution_env: ExecutionEnv,
    /// What the runtime passes it. One parameter may have several entries.
    pub payload_arguments: Vec<PayloadArgument>,
    /// The parameters that have a surface.
    pub binding_table_indices: Vec<BindingTableIndex>,
    /// The memory that each thread needs for private arrays and for spills.
    pub per_thread_memory_buffers: Vec<ThreadMemory>,
}

/// What a kernel takes of the hardware.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct ExecutionEnv {
    /// The work-items in a thread.
    pub simd_size: u32,
    /// The registers of a thread.
    pub grf_count: u32,
    /// The bytes of its local variables.
    pub slm_size: u32,
    /// The hardware barriers that it uses.
    pub barrier_count: u32,
}

/// One thing that the runtime passes a kernel.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct PayloadArgument {
    /// Such as `arg_bypointer` or `local_size`.
    pub arg_type: String,
    /// The parameter that it belongs to.
    pub arg_index: Option<u32>,
    /// For a pointer: `stateless`, `stateful`, `bindless` or `slm`.
    pub addrmode: Option<String>,
    /// For a pointer: `global`, `constant`, `local`, `image` or `sampler`.
    pub addrspace: Option<String>,
    /// For a pointer: `readonly`, `writeonly` or `readwrite`.
    pub access_type: Option<String>,
    /// For a sampler, its number.
    pub sampler_index: Option<u32>,
}

/// A parameter's surface.
#[derive(Clone, Debug, Deserialize)]
#[non_exhaustive]
pub struct BindingTableIndex {
    /// The place in the binding table.
    pub bti_value: u32,
    /// The parameter.
    pub arg_index: u32,
}

/// Memory that each thread has to itself.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct ThreadMemory {
    /// `private_space`, `spill_fill_space` or `single_space`.
    pub usage: String,
    /// Its bytes.
    pub size: u64,
}

impl ZeInfo {
    /// Reads the section from a native binary.
    pub fn parse(binary: &[u8]) -> Result<Self> {
        let invalid = |why: &dyn std::fmt::Display| Error::Parse(format!("not a zebin: {why}"));
        let file = object::File::parse(binary).map_err(|error| invalid(&error))?;
        let section =
            file.section_by_name(".ze_info").ok_or_else(|| invalid(&"it has no .ze_info"))?;
        serde_norway::from_slice(section.data().map_err(|error| invalid(&error))?)
            .map_err(|error| invalid(&error))
    }
}
