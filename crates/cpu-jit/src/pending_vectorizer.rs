//! The interface of `spmd-vectorize`, until that crate exists.
#![allow(missing_docs)]

use ir_core::{Error, Module, Result};

pub const ENTRY: &str = "ks_entry";

#[derive(Default)]
pub struct Options {
    pub vector_bits: u32,
    pub mask_registers: bool,
    pub gathers: bool,
    pub lanes: Option<u32>,
    pub sub_group_size: u32,
    pub assume: Assumptions,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Assumptions {
    pub local_size: Option<[u32; 3]>,
    pub row_multiple: u32,
    pub small_ids: bool,
}

#[repr(C)]
pub struct Grid {
    pub work_dim: u64,
    pub global_offset: [u64; 3],
    pub global_size: [u64; 3],
    pub local_size: [u64; 3],
    pub group_count: [u64; 3],
    pub memory_bytes: u64,
}

#[derive(Debug)]
pub struct Vectorized {
    pub lanes: u32,
    pub remarks: Vec<String>,
}

impl Vectorized {
    pub fn worker_bytes(&self, _: [u32; 3]) -> u64 {
        0
    }
}

pub fn vectorize(_: &mut Module, _: &Options) -> Result<Vectorized> {
    Err(Error::unsupported("vectorization", None))
}

pub fn observes_groups(_: &Module) -> bool {
    true
}
