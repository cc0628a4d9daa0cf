//! A kernel on the CPU, with its machine code for each shape of range.
#![allow(unsafe_code)]

use std::fmt;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Instant;

use ir_core::Kernel;
use ir_core::abi::internal::HostArgs;
use ir_core::abi::{
    Arg, DeviceError, Event, Executable, ImageSettings, LaunchDescription, NdRange, ParamKind,
};
use ir_core::internal::Proofs;
use rustc_hash::{FxHashMap, FxHashSet};
use spmd_vectorize::Assumptions;

use super::call::Call;
use super::checks::LaunchProofs;
use super::dispatch::CostEstimate;
use super::frame::{Frame, ValueRoom};
use super::tiles::{SpareTiles, Tiles};
use super::variant::Variant;
use super::{Cpu, Tiling};
use crate::Result;
use crate::pipeline::{self, Lowered};

/// A program that keeps changing its group size gets general code after this many variants.
const MAX_VARIANTS: usize = 16;
/// One that keeps changing its image formats or samplers gets it after this many.
const MAX_IMAGE_SETTINGS: usize = 4;

/// A kernel that [`Cpu::compile`] made. [`Executable`] launches it, from any number of threads.
pub struct CpuKernel {
    cpu: Cpu,
    kernel: Kernel,
    options: pipeline::Options,
    description: LaunchDescription,
    observes_groups: bool,
    /// Present if the code is checked.
    proofs: Option<LaunchProofs>,
    variants: Mutex<Variants>,
    cost: CostEstimate,
    spare_tiles: SpareTiles,
}

struct Variants {
    /// What the first variant starts from. Later ones lower the kernel again.
    lowered: Option<Lowered>,
    compiled: FxHashMap<(Assumptions, ImageSettings, Option<Proofs>), Arc<Variant>>,
}

impl Variants {
    /// `wanted`, or no settings at all if it would be one too many.
    fn admit(&self, wanted: ImageSettings) -> ImageSettings {
        if wanted == ImageSettings::default() {
            return wanted;
        }
        let known: FxHashSet<_> = self.compiled.keys().map(|(_, settings, _)| settings).collect();
        let has_room = known.len() < MAX_IMAGE_SETTINGS || known.contains(&wanted);
        if has_room { wanted } else { ImageSettings::default() }
    }
}

impl CpuKernel {
    pub(super) fn new(cpu: Cpu, kernel: &Kernel, options: pipeline::Options) -> Result<Self> {
        let options = options.for_device();
        let lowered = pipeline::lower(kernel, &options, &mut |_, _| ())?;
        let proofs = options.compile.checked.then(|| LaunchProofs::new(kernel)).transpose()?;
        let this = Self {
            proofs,
            cpu,
            kernel: kernel.clone(),
            options,
            description: lowered.description.clone(),
            observes_groups: lowered.observes_groups,
            variants: Mutex::new(Variants { lowered: Some(lowered), compiled: Default::default() }),
            cost: CostEstimate::default(),
            spare_tiles: SpareTiles::default(),
        };
        // An invalid hint is only a useless one: the launch will report it.
        let hint = this.options.compile.range_hint;
        let resolve =
            |range: NdRange| range.resolve(kernel.signature(), &this.cpu.info.limits).ok();
        let images = this.options.compile.image_hint.clone();
        let mut kinds = kernel.signature().params.iter().map(|param| &param.kind);
        let foreseen = images != ImageSettings::default()
            || !kinds.any(|kind| matches!(kind, ParamKind::Image(_) | ParamKind::Sampler));
        if let Some(geometry) = hint.and_then(resolve).filter(|_| foreseen) {
            this.variant(&Tiling::new(&geometry, this.observes_groups, 1).assume, images, None)?;
        }
        Ok(this)
    }

    fn variant(
        &self,
        wanted: &Assumptions,
        images: ImageSettings,
        proofs: Option<Proofs>,
    ) -> Result<Arc<Variant>> {
        let mut variants = self.variants.lock().unwrap_or_else(PoisonError::into_inner);
        let mut key = (*wanted, variants.admit(images), proofs);
        if variants.compiled.len() >= MAX_VARIANTS && !variants.compiled.contains_key(&key) {
            key = Default::default();
        }
        if let Some(variant) = variants.compiled.get(&key) {
            return Ok(Arc::clone(variant));
        }
        let (assume, images, proofs) = &key;
        let mut options = self.options.clone();
        (options.compile.image_hint, options.proofs) = (images.clone(), proofs.clone());
        let ready = variants.lowered.take().filter(|_| options == self.options);
        // The hint has done its work, which was to choose `assume`.
        options.compile.range_hint = None;
        let compile = || {
            let lower = || pipeline::lower(&self.kernel, &options, &mut |_, _| ());
            ready.map_or_else(lower, Ok)?.specialize(*assume, &mut |_, _| ())
        };
        let inputs = (self.kernel.bitcode(), &options, assume);
        let variant = Arc::new(Variant::new(options.isa, inputs, compile)?);
        variants.compiled.insert(key, Arc::clone(&variant));
        Ok(variant)
    }
}

impl ir_core::abi::internal::Sealed for CpuKernel {}

impl Executable for CpuKernel {
    fn description(&self) -> &LaunchDescription {
        &self.description
    }

    fn start(&self, range: &NdRange, args: &mut [Arg<'_>]) -> Result<Event, DeviceError> {
        if !self.description.checked {
            return Err(DeviceError::Unchecked { kernel: self.kernel.name().to_owned() });
        }
        // SAFETY: checked code has no undefined behaviour, whatever its range and arguments.
        unsafe { self.start_unchecked(range, args) }
    }

    unsafe fn start_unchecked(
        &self,
        range: &NdRange,
        args: &mut [Arg<'_>],
    ) -> Result<Event, DeviceError> {
        let (description, limits) = (&self.description, &self.cpu.info.limits);
        let geometry = range.resolve(&description.signature, limits)?;
        limits.check_local_memory(args)?;
        let images = ImageSettings::of(args);
        let mut args = HostArgs::bind(&description.signature, args)?;
        let threads = self.cpu.workers.count();
        let mut tiling = Tiling::new(&geometry, self.observes_groups, threads);
        let backend = |error: crate::Error| DeviceError::Backend(error.into());
        let is_hinted = self.options.compile.range_hint.is_some();
        let proofs =
            self.proofs.as_ref().and_then(|all| all.choose(&geometry, &mut args, is_hinted));
        let variant = self.variant(&tiling.assume, images, proofs).map_err(backend)?;
        let description = &variant.description;

        let own_bytes = variant.memory.bytes(tiling.local_size());
        let block = self.kernel.variables().map(|all| self.cpu.variables.get(all)).transpose()?;
        let variables = block.as_ref().map(|block| block.lock());
        let address = variables.as_ref().map_or(0, |variables| variables.address());
        let threads = tiling.groups().min(threads as u64) as usize;
        let (tiled, items) = (&description.hidden.tiles, geometry.items());
        let tiles = Tiles::new(tiled, &mut args, threads, items, &self.spare_tiles)?;
        let mut room = ValueRoom::new();
        let frame = Frame::new(description, &mut args, &tiling, own_bytes, address, &mut room)?;
        tiling.grid.memory_bytes = frame.worker_bytes();
        let (slots, thread_stride) = tiles.slots(frame.slots());
        let call = Call {
            entry: variant.entry(),
            args: slots.as_ptr(),
            thread_stride,
            max_threads: tiles.threads,
            grid: &raw const tiling.grid,
            worker_bytes: frame.worker_bytes(),
            flush_denormals: description.flush_denormals,
        };
        let start = Instant::now();
        // SAFETY: the variant was compiled for this grid and for the frame's signature, and all
        // three outlive the run. The caller vouches for what the kernel itself does.
        unsafe { self.cpu.workers.run(call, tiling.groups(), items, &self.cost) }?;
        tiles.merge(&mut args, &self.spare_tiles, &self.cpu.workers);
        let elapsed = start.elapsed();
        frame.finish(description, &self.cpu.printer)?;
        Ok(Event::finished(elapsed))
    }
}

impl fmt::Debug for CpuKernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "CpuKernel({} on {})", self.description.signature, self.cpu.info.name)
    }
}
