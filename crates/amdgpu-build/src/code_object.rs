//! Reads what an HSA code object says about its kernels.
//!
//! The metadata is a MessagePack map in an ELF note. LLVM's "User Guide for AMDGPU Backend" lists
//! its keys.

use ir_core::abi::amdgpu::{Field, Layout};
use ir_core::{Error, Result};
use object::LittleEndian;
use object::elf::{EM_AMDGPU, FileHeader64};
use object::read::elf::{FileHeader, SectionHeader};
use serde::Deserialize;

use crate::{Arch, Generation};

const NT_AMDGPU_METADATA: u32 = 32;

/// The metadata of a code object of version 4 or later, from any compiler. The
/// [crate's docs](crate) have an example.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct CodeObject {
    /// Its kernels.
    pub kernels: Vec<KernelInfo>,
}

/// What a kernel takes of the hardware.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct KernelInfo {
    /// The name that HIP finds it by.
    pub name: String,
    /// The chip, with the kernel's wave size.
    pub arch: Arch,
    /// The 32-bit registers of each work-item, accumulation registers included.
    pub vector_registers: u32,
    /// The 32-bit registers of each wave.
    pub scalar_registers: u32,
    /// The vector registers that it keeps in scratch memory for want of room.
    pub vector_spills: u32,
    /// The scalar registers that it keeps elsewhere for want of room.
    pub scalar_spills: u32,
    /// The private memory of each work-item, which AMD calls scratch.
    pub private_bytes: u32,
    /// Its arguments, its LDS and its largest group.
    pub layout: Layout,
}

impl CodeObject {
    /// Reads a linked or a relocatable object.
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        let invalid = |why: String| Error::Parse(format!("not an AMD code object: {why}"));
        let note = find_note(bytes).map_err(|error| invalid(error.to_string()))?;
        let note = note.ok_or_else(|| invalid("it has no AMDGPU metadata".to_owned()))?;
        let metadata: Metadata =
            rmp_serde::from_slice(note).map_err(|error| invalid(error.to_string()))?;
        let chip: Arch = metadata.target.rsplit("--").next().unwrap_or_default().parse()?;
        let kernels = metadata.kernels.into_iter().map(|kernel| kernel.summarize(chip));
        Ok(Self { kernels: kernels.collect::<Result<_>>()? })
    }
}

impl KernelInfo {
    /// The waves that one SIMD can hold at once, for groups of this many work-items whose `local`
    /// arguments take `dynamic_local_bytes`. [`Arch::max_waves`] is the most that it can be.
    pub fn occupancy(&self, group_items: u32, dynamic_local_bytes: u32) -> u32 {
        // The waves of a group share four SIMDs: a compute unit, or on RDNA a pair of them.
        const SIMDS: u32 = 4;
        let (chip, most) = (self.arch, self.arch.max_waves());
        let (lds, barriers) = if chip.is_rdna() { (128 << 10, 32) } else { (64 << 10, 16) };

        let (registers, granule) = chip.vector_registers();
        let by_vectors = registers / granule / self.vector_registers.max(1).div_ceil(granule);
        let by_scalars = match self.scalar_registers {
            _ if chip.generation() >= Generation::Rdna2 => most,
            0..=80 => 10,
            81..=88 => 9,
            89..=100 => 8,
            _ => 7,
        };
        let waves = group_items.max(1).div_ceil(chip.wave_size());
        let group_bytes = self.layout.local_bytes.saturating_add(dynamic_local_bytes);
        let groups = (most * SIMDS / waves)
            .min(if waves > 1 { barriers } else { u32::MAX })
            .min(lds / 512 / group_bytes.max(1).div_ceil(512));
        (groups * waves).div_ceil(SIMDS).min(by_vectors).min(by_scalars).min(most)
    }
}

fn find_note(bytes: &[u8]) -> object::Result<Option<&[u8]>> {
    let header = FileHeader64::<LittleEndian>::parse(bytes)?;
    if header.e_machine(LittleEndian) != EM_AMDGPU {
        return Ok(None);
    }
    for section in header.section_headers(LittleEndian, bytes)? {
        let Some(mut notes) = section.notes(LittleEndian, bytes)? else { continue };
        while let Some(note) = notes.next()? {
            if note.name() == b"AMDGPU" && note.n_type(LittleEndian) == NT_AMDGPU_METADATA {
                return Ok(Some(note.desc()));
            }
        }
    }
    Ok(None)
}

#[derive(Deserialize)]
struct Metadata {
    #[serde(rename = "amdhsa.target")]
    target: String,
    #[serde(rename = "amdhsa.kernels")]
    kernels: Vec<KernelEntry>,
}

#[derive(Deserialize)]
struct KernelEntry {
    #[serde(rename = ".name")]
    name: String,
    #[serde(rename = ".args", default)]
    args: Vec<ArgEntry>,
    #[serde(rename = ".kernarg_segment_size")]
    block_bytes: u32,
    #[serde(rename = ".group_segment_fixed_size")]
    local_bytes: u32,
    #[serde(rename = ".private_segment_fixed_size")]
    private_bytes: u32,
    #[serde(rename = ".max_flat_workgroup_size")]
    max_group_items: u32,
    #[serde(rename = ".wavefront_size")]
    wave_size: u32,
    #[serde(rename = ".vgpr_count")]
    vector_registers: u32,
    #[serde(rename = ".sgpr_count")]
    scalar_registers: u32,
    #[serde(rename = ".vgpr_spill_count", default)]
    vector_spills: u32,
    #[serde(rename = ".sgpr_spill_count", default)]
    scalar_spills: u32,
}

#[derive(Deserialize)]
struct ArgEntry {
    #[serde(rename = ".offset")]
    offset: u32,
    #[serde(rename = ".size")]
    size: u32,
    #[serde(rename = ".value_kind")]
    kind: String,
}

impl KernelEntry {
    fn summarize(self, chip: Arch) -> Result<KernelInfo> {
        let mut layout = Layout::default();
        layout.block_bytes = self.block_bytes;
        layout.local_bytes = self.local_bytes;
        layout.max_group_items = self.max_group_items;
        for ArgEntry { offset, size, kind } in self.args {
            if kind.starts_with("hidden_") {
                layout.runtime_fields.push((kind, Field { offset, bytes: size }));
            } else {
                layout.params.push(Field { offset, bytes: size });
            }
        }
        Ok(KernelInfo {
            name: self.name,
            arch: chip.with_wave_size(self.wave_size)?,
            vector_registers: self.vector_registers,
            scalar_registers: self.scalar_registers,
            vector_spills: self.vector_spills,
            scalar_spills: self.scalar_spills,
            private_bytes: self.private_bytes,
            layout,
        })
    }
}
