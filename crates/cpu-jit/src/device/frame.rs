//! Lays a launch's arguments out as compiled code reads them.
//!
//! There is one 64-bit slot for each parameter, hidden ones last. It holds a buffer's address, the
//! offset of local memory in the worker's own memory, or the address of a value's bytes.

use std::ops::Range;

use ir_core::abi::internal::{HostArg, HostArgs, Region};
use ir_core::abi::printf::Table;
use ir_core::abi::{DeviceError, LaunchDescription, Param, ParamKind, Printer, Slot};

use smallvec::SmallVec;

use super::Tiling;
use super::memory::{ALIGN, Block};

/// Room after a worker's local memory, where a whole vector may be read.
const WORKER_PADDING: u64 = 4096;

/// Room for a launch's values. A few fit on the stack, as a small launch cannot afford the heap.
#[repr(C, align(128))]
pub(super) struct ValueRoom {
    near: [u8; 8 * ALIGN],
    far: Option<Block>,
}

const _: () = assert!(align_of::<ValueRoom>() == ALIGN);

impl ValueRoom {
    pub(super) fn new() -> Self {
        Self { near: [0; _], far: None }
    }

    fn take(&mut self, bytes: usize) -> Result<&mut [u8], DeviceError> {
        match self.near.get_mut(..bytes) {
            Some(near) => Ok(near),
            None => Ok(self.far.insert(Block::zeroed(bytes as u64)?)),
        }
    }
}

/// The slots of one launch, and the memory that only they point to.
pub(super) struct Frame<'a> {
    slots: SmallVec<[u64; 16]>,
    /// The bytes behind each of the user's pointers.
    sizes: SmallVec<[u64; 8]>,
    /// What is left of the room for values, each of which lies at a multiple of [`ALIGN`].
    free: &'a mut [u8],
    /// The memory behind hidden pointers.
    hidden: Vec<(Slot, Block)>,
    worker_bytes: u64,
}

impl<'a> Frame<'a> {
    /// `own_bytes` is what the compiled code itself needs of each worker's memory, and `variables`
    /// is the address of the program's block.
    pub(super) fn new(
        description: &LaunchDescription,
        args: &mut HostArgs<'_>,
        tiling: &Tiling,
        own_bytes: u64,
        variables: u64,
        room: &'a mut ValueRoom,
    ) -> Result<Self, DeviceError> {
        let (params, hidden) = (&description.signature.params, &description.hidden);
        let value_bytes = args.args.iter().map(|arg| match arg {
            HostArg::Value(bytes) => bytes.len().next_multiple_of(ALIGN),
            HostArg::Image { .. } | HostArg::Sampler(_) => ALIGN,
            _ => 0,
        });
        let value_bytes = value_bytes.sum::<usize>() + hidden.slots.len() * ALIGN;
        let mut frame = Self {
            slots: SmallVec::new(),
            sizes: SmallVec::new(),
            free: room.take(value_bytes)?,
            hidden: Vec::new(),
            worker_bytes: own_bytes.next_multiple_of(ALIGN as u64),
        };

        // Each region's address is taken once, so that all pointers into it stay valid together.
        let regions: SmallVec<[_; 8]> = args.regions.iter_mut().map(Span::of).collect();
        for (param, arg) in params.iter().zip(&args.args) {
            let (slot, size) = match arg {
                HostArg::Value(bytes) => (frame.add_value(bytes), 0),
                HostArg::Memory { region, bytes } => {
                    let address = regions[*region].address_of(bytes);
                    if !bytes.is_empty() {
                        check_alignment(param, address)?;
                    }
                    (address, bytes.len() as u64)
                }
                HostArg::Null => (0, 0),
                &HostArg::Local(bytes) => (frame.add_local(bytes), bytes),
                HostArg::Image { layout, region, bytes } => {
                    let descriptor = layout.descriptor(regions[*region].address_of(bytes));
                    (frame.add_value(bytemuck::cast_slice(&descriptor.0)), 0)
                }
                HostArg::Sampler(sampler) => (frame.add_value(&sampler.bits().to_ne_bytes()), 0),
            };
            frame.slots.push(slot);
            frame.sizes.push(size);
        }

        let is_writable = |param: u32| match args.args.get(param as usize) {
            Some(HostArg::Memory { region, .. }) => regions[*region].is_writable,
            _ => true,
        };
        for &slot in &hidden.slots {
            let filled = match slot {
                Slot::WritableBytes(param) if !is_writable(param) => frame.add_value(&[0; 8]),
                Slot::BufferBytes(param) | Slot::WritableBytes(param) => {
                    frame.add_value(&frame.size_of(param).to_ne_bytes())
                }
                Slot::FaultRecord => {
                    frame.add_block(slot, 8 * hidden.fault_record_words() as u64)?
                }
                Slot::Scratch => {
                    let items = tiling.grid.local_size.iter().product::<u64>();
                    let groups = tiling.groups();
                    let size = hidden.scratch_size(tiling.grid.global_size, |at| args.value(at));
                    let bytes = size.bytes(groups, groups.saturating_mul(items));
                    frame.add_block(slot, bytes.unwrap_or(u64::MAX))?
                }
                Slot::PrintfBuffer => {
                    let table = description.printf.as_ref();
                    frame.add_printf_buffer(table.unwrap_or(&Table::default()))?
                }
                Slot::Variables => variables,
                other => unreachable!("{other:?} is new in kernel-abi, and has no case here"),
            };
            frame.slots.push(filled);
        }
        Ok(frame)
    }

    pub(super) fn slots(&self) -> &[u64] {
        &self.slots
    }

    /// The memory that each worker needs, local arguments included.
    pub(super) fn worker_bytes(&self) -> u64 {
        self.worker_bytes + WORKER_PADDING
    }

    /// Reads what the finished kernel left in its hidden arguments.
    pub(super) fn finish(
        &self,
        description: &LaunchDescription,
        printer: &Printer,
    ) -> Result<(), DeviceError> {
        if let Some((table, buffer)) =
            description.printf.as_ref().zip(self.block(Slot::PrintfBuffer))
        {
            table.decode(bytemuck::cast_slice(buffer)).print(printer);
        }
        let record = self.block(Slot::FaultRecord).map_or(&[][..], bytemuck::cast_slice);
        match description.hidden.fault(record, |param| self.size_of(param)) {
            Some(fault) => Err(Box::new(fault).into()),
            None => Ok(()),
        }
    }

    fn size_of(&self, param: u32) -> u64 {
        self.sizes.get(param as usize).copied().unwrap_or(0)
    }

    fn block(&self, wanted: Slot) -> Option<&[u8]> {
        self.hidden.iter().find(|(slot, _)| *slot == wanted).map(|(_, block)| &**block)
    }

    fn add_value(&mut self, bytes: &[u8]) -> u64 {
        let (value, rest) =
            std::mem::take(&mut self.free).split_at_mut(bytes.len().next_multiple_of(ALIGN));
        value[..bytes.len()].copy_from_slice(bytes);
        self.free = rest;
        value.as_mut_ptr().expose_provenance() as u64
    }

    fn add_local(&mut self, bytes: u64) -> u64 {
        let offset = self.worker_bytes;
        self.worker_bytes += bytes.next_multiple_of(ALIGN as u64);
        offset
    }

    fn add_printf_buffer(&mut self, table: &Table) -> Result<u64, DeviceError> {
        let (mut block, header) = (Block::zeroed(table.buffer_bytes())?, table.header());
        block[..size_of_val(&header)].copy_from_slice(bytemuck::cast_slice(&header));
        let address = block.address();
        self.hidden.push((Slot::PrintfBuffer, block));
        Ok(address)
    }

    fn add_block(&mut self, slot: Slot, bytes: u64) -> Result<u64, DeviceError> {
        let block = Block::zeroed(bytes)?;
        let address = block.address();
        self.hidden.push((slot, block));
        Ok(address)
    }
}

/// Where a [`Region`] lies.
struct Span {
    bytes: Range<usize>,
    is_writable: bool,
}

impl Span {
    fn of(region: &mut Region<'_>) -> Self {
        let (start, len, is_writable) = match region.bytes_mut() {
            Some(bytes) => (bytes.as_mut_ptr().expose_provenance(), bytes.len(), true),
            None => (region.bytes().as_ptr().expose_provenance(), region.bytes().len(), false),
        };
        Self { bytes: start..start + len, is_writable }
    }

    fn address_of(&self, part: &Range<usize>) -> u64 {
        // Safe code can make a `HostMemory` of storage that shrinks.
        assert!(part.end <= self.bytes.len(), "a buffer's storage has changed its size");
        (self.bytes.start + part.start) as u64
    }
}

fn check_alignment(param: &Param, address: u64) -> Result<(), DeviceError> {
    let ParamKind::Buffer { element, .. } = &param.kind else { return Ok(()) };
    match element.scalar().map(|scalar| scalar.size()) {
        Some(size) if !address.is_multiple_of(size) => {
            Err(param.mismatch(format!("memory at an address that is not a multiple of {size}")))
        }
        _ => Ok(()),
    }
}
