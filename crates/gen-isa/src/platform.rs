//! Intel's GPUs from Gen9 to Xe-HPC, and how a work-group fills them.
//!
//! A hardware thread runs 8, 16 or 32 work-items. All threads of a work-group live on one sub-slice
//! (an Xe-core), which has a fixed number of threads and of bytes of local memory.

use std::cmp::Reverse;
use std::fmt;
use std::str::FromStr;

use ir_core::{Error, Result};

/// A GPU, by the name that ocloc gives it.
///
/// ```
/// use gen_isa::{Platform, Simd};
///
/// let dg2: Platform = "dg2".parse()?;
/// assert_eq!(dg2.least_simd(1024), Some(Simd::X16));
/// // Two groups use up the local memory, and bring 32 of the 128 threads.
/// assert_eq!(dg2.occupancy(Simd::X16, 256, 64 << 10), 0.25);
/// # Ok::<(), ir_core::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Platform {
    /// ocloc's name for it.
    pub name: &'static str,
    /// Its architecture.
    pub generation: Generation,
    /// The hardware threads of a sub-slice.
    pub threads_per_subslice: u32,
    /// The bytes of local memory in a sub-slice.
    pub local_bytes_per_subslice: u32,
    /// The most bytes of local memory that one work-group can have.
    pub max_local_bytes: u32,
    /// The most work-items that its driver allows in a group.
    pub max_group_items: u32,
    /// Whether it has `double` arithmetic.
    pub f64: bool,
    /// The threads of a pool, if it lets a work-group span sub-slices.
    pooled_threads: Option<u32>,
}

/// A family of GPUs with one instruction set.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Generation {
    /// Skylake to Comet Lake, and the Atoms of their time.
    Gen9,
    /// Ice Lake.
    Gen11,
    /// Tiger Lake to Alder Lake, and DG1.
    XeLp,
    /// The Xe-HP development vehicle.
    XeHp,
    /// Arc A-series.
    XeHpg,
    /// Data Center GPU Max.
    XeHpc,
}

/// The number of work-items in a hardware thread, which is a sub-group.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Simd {
    /// SIMD8
    X8 = 8,
    /// SIMD16
    X16 = 16,
    /// SIMD32
    X32 = 32,
}

impl Simd {
    /// Every width, narrowest first.
    pub const ALL: &[Self] = &[Self::X8, Self::X16, Self::X32];

    /// The width of this many work-items.
    pub fn from_lanes(lanes: u32) -> Option<Self> {
        Self::ALL.iter().copied().find(|simd| simd.lanes() == lanes)
    }

    /// The number of work-items.
    pub fn lanes(self) -> u32 {
        self as u32
    }
}

const fn chip(name: &'static str, generation: Generation) -> Platform {
    let (threads_per_subslice, subslice_kib, group_kib, max_group_items, f64) = match generation {
        Generation::Gen9 => (8 * 7, 64, 64, 256, true),
        Generation::Gen11 => (8 * 7, 64, 64, 256, false),
        Generation::XeLp => (16 * 7, 128, 64, 512, false),
        Generation::XeHp => (16 * 8, 128, 64, 1024, true),
        Generation::XeHpg => (16 * 8, 128, 64, 1024, false),
        Generation::XeHpc => (8 * 8, 128, 128, 1024, true),
    };
    Platform {
        name,
        generation,
        threads_per_subslice,
        local_bytes_per_subslice: subslice_kib << 10,
        max_local_bytes: group_kib << 10,
        max_group_items,
        f64,
        pooled_threads: None,
    }
}

/// Six execution units of six threads, in pools of nine units.
const fn atom(name: &'static str) -> Platform {
    let pooled_threads = Some(9 * 6);
    Platform { threads_per_subslice: 6 * 6, pooled_threads, ..chip(name, Generation::Gen9) }
}

impl Platform {
    /// Every platform, oldest first.
    pub const ALL: &[Self] = &[
        chip("skl", Generation::Gen9),
        chip("kbl", Generation::Gen9),
        chip("cfl", Generation::Gen9),
        atom("bxt"),
        atom("glk"),
        chip("icllp", Generation::Gen11),
        chip("tgllp", Generation::XeLp),
        chip("rkl", Generation::XeLp),
        chip("adl-s", Generation::XeLp),
        chip("adl-p", Generation::XeLp),
        chip("adl-n", Generation::XeLp),
        chip("dg1", Generation::XeLp),
        chip("xe_hp_sdv", Generation::XeHp),
        chip("dg2", Generation::XeHpg),
        chip("acm-g10", Generation::XeHpg),
        chip("acm-g11", Generation::XeHpg),
        chip("acm-g12", Generation::XeHpg),
        chip("pvc", Generation::XeHpc),
    ];

    /// The most hardware threads in one work-group. A barrier counts no more than 64.
    #[doc(alias = "GetHwThreadsPerWG")]
    pub fn threads_per_group(&self) -> u32 {
        self.pooled_threads.unwrap_or(self.threads_per_subslice).min(64)
    }

    /// The widths that it runs, narrowest first.
    pub fn simd_widths(&self) -> &'static [Simd] {
        &Simd::ALL[usize::from(self.generation == Generation::XeHpc)..]
    }

    /// The narrowest width at which a group of this many work-items fits, if there is one.
    #[doc(alias = "getLeastSIMDAllowed")]
    pub fn least_simd(&self, group_items: u32) -> Option<Simd> {
        self.simd_widths().iter().copied().find(|&simd| self.fits(simd, group_items))
    }

    /// The fraction of a sub-slice's threads that whole work-groups fill, when each has
    /// `group_items` work-items and `local_bytes` of local memory.
    #[doc(alias = "GetThreadOccupancyPerSubslice")]
    pub fn occupancy(&self, simd: Simd, group_items: u32, local_bytes: u64) -> f64 {
        let threads = group_items.max(1).div_ceil(simd.lanes());
        let busy = self.resident_groups(simd, group_items, local_bytes) * threads;
        f64::from(busy) / f64::from(self.threads_per_subslice)
    }

    /// The width that keeps most of a sub-slice's threads busy, where a thread counts by the share
    /// of its lanes that have work. Among equals it prefers 16, which leaves a work-item twice the
    /// registers of 32 and takes half the instructions of 8.
    pub fn best_simd(&self, group_items: u32, local_bytes: u64) -> Option<Simd> {
        let score = |&simd: &Simd| {
            // In 32nds of a thread, so that equal occupancies compare as equal.
            let groups = self.resident_groups(simd, group_items, local_bytes);
            let busy = groups * group_items * (32 / simd.lanes());
            (busy, simd == Simd::X16, Reverse(simd))
        };
        let widths = self.simd_widths().iter().copied();
        widths.filter(|&simd| self.fits(simd, group_items)).max_by_key(score)
    }

    pub(crate) fn fits(&self, simd: Simd, group_items: u32) -> bool {
        group_items.div_ceil(simd.lanes()) <= self.threads_per_group()
    }

    fn resident_groups(&self, simd: Simd, group_items: u32, local_bytes: u64) -> u32 {
        let by_threads = self.threads_per_subslice / group_items.max(1).div_ceil(simd.lanes());
        let by_memory = u64::from(self.local_bytes_per_subslice).checked_div(local_bytes);
        by_memory.map_or(by_threads, |groups| by_threads.min(groups as u32))
    }
}

impl FromStr for Platform {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let found = Self::ALL.iter().find(|platform| platform.name.eq_ignore_ascii_case(name));
        found.copied().ok_or_else(|| {
            let known: Vec<_> = Self::ALL.iter().map(|platform| platform.name).collect();
            let hint = format!("choose `spirv`, or one of the GPUs {}", known.join(", "));
            Error::UnknownArch { target: "intel", name: name.to_owned(), hint }
        })
    }
}

impl fmt::Display for Platform {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name)
    }
}
