//! Gives each thread its own copy of the buffers that a kernel only adds to, so that adding needs
//! no atomic. The copies start as zeros, and are added to the buffer after the launch.
//!
//! That holds for floats. Integers are added atomically in any case, and get copies only where
//! those are cheap and cannot be told apart, to keep the threads off each other's cache lines.

use std::borrow::Cow;
use std::num::Wrapping;
use std::ops::{AddAssign, Range};
use std::sync::{Mutex, PoisonError};

use bytemuck::Pod;
use ir_core::abi::internal::{HostArg, HostArgs, Tile};
use ir_core::abi::{DeviceError, ScalarType};

use rayon::prelude::*;

use super::dispatch::Workers;
use super::memory::Block;

/// Fewer threads are used if their copies would take more than this.
const MAX_BYTES: usize = 512 << 20;
/// The most that all copies of a buffer of integers may take, and that for each work-item.
const MAX_COUNTER_BYTES: u64 = 64 << 20;
const COUNTER_BYTES_PER_ITEM: u64 = 2;
/// A thread mostly adds to a small part of its copy, so the pages that are still zero are skipped.
const PAGE: usize = 4096;
/// The bytes of a buffer that one thread adds up at a time.
const STRIPE: usize = 256 << 10;

/// Copies from earlier launches, all zero again. Mapping new pages costs more than a small launch.
#[derive(Default)]
pub(super) struct SpareTiles(Mutex<Vec<Block>>);

/// The copies of one launch.
pub(super) struct Tiles {
    copies: Vec<ThreadCopy>,
    /// The most threads that may run.
    pub(super) threads: usize,
}

struct ThreadCopy {
    thread: usize,
    tile: Tile,
    region: usize,
    bytes: Range<usize>,
    block: Block,
}

impl Tiles {
    pub(super) fn new(
        tiles: &[Tile],
        args: &mut HostArgs<'_>,
        threads: usize,
        items: u64,
        spare: &SpareTiles,
    ) -> Result<Self, DeviceError> {
        if tiles.is_empty() || threads == 1 {
            return Ok(Self { copies: Vec::new(), threads });
        }
        let buffers =
            tiles.iter().filter_map(|&tile| match args.args.get(tile.param as usize)? {
                HostArg::Memory { region, bytes } => Some((tile, *region, bytes.clone())),
                _ => None,
            });
        let mut buffers: Vec<_> = buffers.collect();
        buffers.retain(|(_, region, _)| args.regions[*region].bytes_mut().is_some());
        let budget = items.saturating_mul(COUNTER_BYTES_PER_ITEM).min(MAX_COUNTER_BYTES);
        buffers.retain(|(tile, region, bytes)| {
            let start = args.regions[*region].bytes().as_ptr().addr() + bytes.start;
            matches!(tile.element, ScalarType::F32 | ScalarType::F64)
                || (bytes.len().max(PAGE) as u64).saturating_mul(threads as u64) <= budget
                    && (start as u64).is_multiple_of(tile.element.size())
                    && is_reached_once(args, *region)
        });
        let total: usize = buffers.iter().map(|(.., bytes)| bytes.len()).sum();
        let threads =
            threads.min(MAX_BYTES.checked_div(total).map_or(usize::MAX, |copies| copies + 1));
        let mut copies = Vec::new();
        for (tile, region, bytes) in buffers.into_iter().filter(|_| threads > 1) {
            // The first thread adds to the buffer itself, unless another argument reaches it too.
            let first = usize::from(is_reached_once(args, region));
            for thread in first..threads {
                let mut spare = spare.0.lock().unwrap_or_else(PoisonError::into_inner);
                let block = match spare.iter().position(|block| block.len() == bytes.len()) {
                    Some(index) => spare.swap_remove(index),
                    None => Block::guarded(bytes.len() as u64)?,
                };
                copies.push(ThreadCopy { thread, tile, region, bytes: bytes.clone(), block });
            }
        }
        Ok(Self { copies, threads })
    }

    /// Each thread's slots in turn, and the distance between them, which is 0 if all have the same.
    pub(super) fn slots<'a>(&self, shared: &'a [u64]) -> (Cow<'a, [u64]>, usize) {
        if self.copies.is_empty() {
            return (shared.into(), 0);
        }
        let mut slots = shared.repeat(self.threads);
        for copy in &self.copies {
            slots[copy.thread * shared.len() + copy.tile.param as usize] = copy.block.address();
        }
        (slots.into(), shared.len())
    }

    /// Adds the copies to their buffers.
    pub(super) fn merge(mut self, args: &mut HostArgs<'_>, spare: &SpareTiles, workers: &Workers) {
        if self.copies.is_empty() {
            return;
        }
        for copies in self.copies.chunk_by_mut(|a, b| a.tile == b.tile) {
            let (element, bytes) = (copies[0].tile.element, copies[0].bytes.clone());
            let Some(region) = args.regions[copies[0].region].bytes_mut() else { continue };
            let mut stripes: Vec<_> =
                region[bytes].chunks_mut(STRIPE).map(|stripe| (stripe, Vec::new())).collect();
            for copy in copies {
                let parts = stripes.iter_mut().zip(copy.block.chunks_mut(STRIPE));
                parts.for_each(|((_, tiles), part)| tiles.push(part));
            }
            let merge = |(stripe, tiles): (&mut [u8], Vec<&mut [u8]>)| {
                for tile in tiles {
                    let pages = stripe.chunks_mut(PAGE).zip(tile.chunks_mut(PAGE));
                    for (target, page) in pages.filter(|(_, page)| **page != [0; PAGE]) {
                        match element {
                            ScalarType::U32 => drain_into::<Wrapping<u32>>(target, page),
                            ScalarType::U64 => drain_into::<Wrapping<u64>>(target, page),
                            ScalarType::F64 => drain_into::<f64>(target, page),
                            _ => drain_into::<f32>(target, page),
                        }
                    }
                }
            };
            match workers {
                _ if stripes.len() == 1 => stripes.into_iter().for_each(merge),
                Workers::Current => stripes.into_par_iter().for_each(merge),
                Workers::Pool(pool) => pool.install(|| stripes.into_par_iter().for_each(merge)),
            }
        }
        let blocks = self.copies.into_iter().map(|copy| copy.block).collect();
        *spare.0.lock().unwrap_or_else(PoisonError::into_inner) = blocks;
    }
}

fn is_reached_once(args: &HostArgs<'_>, wanted: usize) -> bool {
    let reaches = |arg: &&HostArg<'_>| match arg {
        HostArg::Memory { region, .. } | HostArg::Image { region, .. } => *region == wanted,
        _ => false,
    };
    args.args.iter().filter(reaches).count() == 1
}

/// Adds `tile` to `buffer`, and zeroes it. Where it is zero, the buffer's bits stay as they are,
/// since they may be a struct's integers.
fn drain_into<T: Pod + AddAssign + PartialEq>(buffer: &mut [u8], tile: &mut [u8]) {
    for (target, source) in
        buffer.chunks_exact_mut(size_of::<T>()).zip(tile.chunks_exact(size_of::<T>()))
    {
        let (old, term): (T, T) =
            (bytemuck::pod_read_unaligned(target), bytemuck::pod_read_unaligned(source));
        let mut sum = old;
        sum += term;
        target.copy_from_slice(bytemuck::bytes_of(&if term == T::zeroed() { old } else { sum }));
    }
    tile.fill(0);
}
