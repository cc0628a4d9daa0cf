//! Loads and stores through buffer descriptors.

use ir_core::{Operand, Type, Value};

use super::{AmdBuilder, BufferFormat, DataFormat, NumberFormat};
use crate::Generation;

/// The address space of buffer descriptors.
const RESOURCE: u32 = 8;

/// A place in a buffer: `index` times the descriptor's stride, plus the three offsets in bytes.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct BufferAddress<'m> {
    /// The descriptor, as a `<4 x i32>` or a `ptr addrspace(8)`.
    pub resource: Value<'m>,
    /// Each lane's record. With one, the buffer's bounds count records and not bytes.
    pub index: Option<Value<'m>>,
    /// Each lane's offset.
    pub offset: Option<Value<'m>>,
    /// The whole wave's offset, which the bounds check need not include.
    pub wave_offset: Option<Value<'m>>,
    /// A further offset, which goes into the instruction if it fits.
    pub constant_offset: u32,
}

impl<'m> BufferAddress<'m> {
    /// The start of a buffer.
    pub fn new(resource: Value<'m>) -> Self {
        Self { resource, index: None, offset: None, wave_offset: None, constant_offset: 0 }
    }

    /// Sets each lane's record.
    pub fn with_index(self, index: Value<'m>) -> Self {
        Self { index: Some(index), ..self }
    }

    /// Sets each lane's offset.
    pub fn with_offset(self, offset: Value<'m>) -> Self {
        Self { offset: Some(offset), ..self }
    }

    /// Sets the whole wave's offset.
    pub fn with_wave_offset(self, offset: Value<'m>) -> Self {
        Self { wave_offset: Some(offset), ..self }
    }

    /// Sets the constant offset.
    pub fn with_constant_offset(self, constant_offset: u32) -> Self {
        Self { constant_offset, ..self }
    }
}

/// How an access uses the caches.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum CachePolicy {
    /// It uses them all.
    #[default]
    Cached,
    /// It is coherent across the device: GCN's `glc`.
    Coherent,
    /// The data will not be used again soon: GCN's `slc`.
    Streaming,
    /// It is both.
    CoherentStreaming,
}

/// What kind of memory a buffer load reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum BufferLoad {
    /// Memory that may change while the shader runs.
    Mutable(CachePolicy),
    /// Memory that does not, so the load may be moved across stores and merged with others.
    ReadOnly(CachePolicy),
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Direction {
    Load,
    Store,
}

impl<'m> AmdBuilder<'m> {
    /// The descriptor of `bytes` bytes at the global pointer `base`, for accesses without an index
    /// or a format. Beyond them, loads give zero and stores are dropped.
    #[track_caller]
    pub fn buffer_resource(&self, base: Value<'m>, bytes: impl Into<Operand<'m>>) -> Value<'m> {
        // The last word holds a format, which must be a valid one. On RDNA it also selects the raw
        // bounds check, and RDNA 2 has a bit that must be set.
        let flags = match self.chip.generation() {
            Generation::Gcn5 | Generation::Cdna2 | Generation::Cdna3 => 4 << 15,
            Generation::Rdna2 => 20 << 12 | 1 << 24 | 3 << 28,
            Generation::Rdna3 | Generation::Rdna4 => 20 << 12 | 3 << 28,
        };
        let (module, resource) = (self.module(), self.module().ptr_in(RESOURCE));
        let bytes = self.convert_unsigned(self.coerce(bytes, module.i64()), module.i64());
        let args = [base, module.int(16).zero(), bytes, self.word(flags)];
        self.amdgcn("make.buffer.rsrc", &[resource, base.ty()], resource, &args)
    }

    /// Reads one to four floats, without conversion.
    #[doc(alias = "ac_build_buffer_load")]
    #[track_caller]
    pub fn buffer_load(&self, at: BufferAddress<'m>, channels: u32, kind: BufferLoad) -> Value<'m> {
        if !self.require((1..=4).contains(&channels), "a buffer load has one to four channels") {
            return self.module().f32().poison();
        }
        let (BufferLoad::Mutable(cache) | BufferLoad::ReadOnly(cache)) = kind;
        let (ty, (form, mut args)) = (self.floats(channels), self.buffer_operands(at));
        args.push(self.cache_bits(cache, Direction::Load));
        let value = self.amdgcn(&format!("{form}.buffer.load"), &[ty], ty, &args);
        if let (BufferLoad::ReadOnly(_), Some(call)) = (kind, value.as_inst()) {
            call.set_metadata("invariant.load", &[]);
        }
        value
    }

    /// Reads 1, 2, 4, 8 or 16 floats of a read-only buffer into scalar registers. The descriptor
    /// is a `<4 x i32>`, and the lanes agree on the offset in bytes.
    #[track_caller]
    pub fn uniform_buffer_load(
        &self,
        resource: Value<'m>,
        offset: impl Into<Operand<'m>>,
        channels: u32,
    ) -> Value<'m> {
        let int = self.module().i32();
        let fits = channels.is_power_of_two() && channels <= 16;
        if !self.require(fits, "a uniform load has 1, 2, 4, 8 or 16 channels") {
            return self.module().f32().poison();
        }
        let (ty, mut offset) = (self.floats(channels), self.coerce(offset, int));
        self.require_type(&[resource], int.vector(4), "a uniform load's descriptor");
        self.require_type(&[offset], int, "a buffer's offsets");
        if !offset.is_constant() {
            offset = self.read_first_lane(offset);
        }
        self.amdgcn("s.buffer.load", &[ty], ty, &[resource, offset, int.zero()])
    }

    /// Writes one to four `i32`s or floats, without conversion.
    #[track_caller]
    pub fn buffer_store(&self, at: BufferAddress<'m>, value: Value<'m>, cache: CachePolicy) {
        self.store_through("buffer", at, value, None, cache);
    }

    /// Converts one to four `i32`s or floats to `format`, and writes them.
    #[doc(alias = "ac_build_tbuffer_store")]
    #[track_caller]
    pub fn typed_buffer_store(
        &self,
        at: BufferAddress<'m>,
        value: Value<'m>,
        format: BufferFormat,
        cache: CachePolicy,
    ) {
        let (encoding, BufferFormat { data, number }) = (format.encoding(self.chip), format);
        if self.chip_has(encoding.is_some(), &format!("buffer format {data:?} {number:?}")) {
            self.store_through("tbuffer", at, value, encoding, cache);
        }
    }

    /// Writes one to four words as they are, whatever the descriptor's format, and past the caches.
    /// One stage hands data to the next this way.
    #[doc(alias = "ac_build_tbuffer_store_dwords")]
    #[track_caller]
    pub fn typed_buffer_store_words(&self, at: BufferAddress<'m>, value: Value<'m>) {
        let data = match value.ty().lanes() {
            1 => DataFormat::X32,
            2 => DataFormat::X32Y32,
            3 => DataFormat::X32Y32Z32,
            _ => DataFormat::X32Y32Z32W32,
        };
        let format = BufferFormat { data, number: NumberFormat::Uint };
        self.typed_buffer_store(at, value, format, CachePolicy::CoherentStreaming);
    }

    #[track_caller]
    fn store_through(
        &self,
        kind: &str,
        at: BufferAddress<'m>,
        value: Value<'m>,
        format: Option<u32>,
        cache: CachePolicy,
    ) {
        let ty = value.ty();
        let fits = self.is_word(ty.scalar()) && ty.lanes() <= 4;
        if !self.require(fits, "a buffer store takes one to four `i32`s or floats") {
            return;
        }
        // LLVM has no instruction for a vector of one lane.
        let value = if ty.is_vector() && ty.lanes() == 1 { self.extract(value, 0) } else { value };
        let (form, mut args) = self.buffer_operands(at);
        args.insert(0, value);
        args.extend(format.map(|format| self.word(format)));
        args.push(self.cache_bits(cache, Direction::Store));
        self.amdgcn(&format!("{form}.{kind}.store"), &[value.ty()], self.module().void(), &args);
    }

    pub(super) fn is_word(&self, ty: Type<'m>) -> bool {
        ty == self.module().i32() || ty == self.module().f32()
    }

    /// The first part of the intrinsic's name, and the operands that say where it goes.
    #[track_caller]
    fn buffer_operands(&self, at: BufferAddress<'m>) -> (String, Vec<Value<'m>>) {
        let (module, int) = (self.module(), self.module().i32());
        let is_pointer = at.resource.ty() == module.ptr_in(RESOURCE);
        if !is_pointer {
            self.require_type(&[at.resource], int.vector(4), "a buffer's descriptor");
        }
        let given: Vec<_> = [at.index, at.offset, at.wave_offset].into_iter().flatten().collect();
        self.require_type(&given, int, "a buffer's index and offsets");

        let offset = self.add(at.offset.unwrap_or(int.zero()), at.constant_offset);
        let mut args = vec![at.resource];
        args.extend(at.index.into_iter().chain([offset, at.wave_offset.unwrap_or(int.zero())]));
        let form = if at.index.is_some() { "struct" } else { "raw" };
        (format!("{form}{}", if is_pointer { ".ptr" } else { "" }), args)
    }

    /// The same bits mean other things on each generation.
    pub(super) fn cache_bits(&self, policy: CachePolicy, direction: Direction) -> Value<'m> {
        const GLC: u32 = 1;
        const SLC: u32 = 2;
        const DLC: u32 = 4;
        const SC1: u32 = 16;
        const NT: u32 = 2;
        const SCOPE_DEV: u32 = 2 << 3;
        const TH_NT: u32 = 1;
        let (coherent, streaming) = match self.chip.generation() {
            // A load must miss both of RDNA 2's first-level caches.
            Generation::Rdna2 if direction == Direction::Load => (GLC | DLC, SLC),
            Generation::Gcn5 | Generation::Cdna2 | Generation::Rdna2 | Generation::Rdna3 => {
                (GLC, SLC)
            }
            Generation::Cdna3 => (SC1, NT),
            Generation::Rdna4 => (SCOPE_DEV, TH_NT),
        };
        self.word(match policy {
            CachePolicy::Cached => 0,
            CachePolicy::Coherent => coherent,
            CachePolicy::Streaming => streaming,
            CachePolicy::CoherentStreaming => coherent | streaming,
        })
    }
}
