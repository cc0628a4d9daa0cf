//! Places local and private variables in the thread's memory.
//!
//! ```text
//! padding | local variables | padding | frame of chunk 0 | frame of chunk 1 | … | padding
//! ```
//!
//! A frame holds a chunk's private variables and the values that it keeps across barriers. Without
//! barriers, all chunks use the first. The padding lets a whole vector be read and written back
//! when only some of its lanes are in bounds.

use ir_core::{AddressSpace, Builder, Error, Function, InstKind, Op, Result, SourceLoc};

use crate::ids::Context;
use crate::interleave;
use crate::width::Width;

/// The widest vector: 64 lanes of 8 bytes.
const PADDING: u64 = 512;
const MEMORY_ALIGN: u64 = 128;
const LOCAL_LIMIT: u64 = 64 << 20;
/// Keeps an offset into the private memory of 64 lanes within an `i32`.
const PRIVATE_LIMIT: u64 = 16 << 20;

#[derive(Clone, Debug)]
pub(crate) struct Layout {
    pub(crate) width: Width,
    pub(crate) frames_start: u64,
    frame_used: u64,
    pub(crate) frame_per_chunk: bool,
}

impl Layout {
    /// Makes room in each frame, and gives its offset.
    pub(crate) fn reserve(&mut self, bytes: u64, align: u64) -> u64 {
        let offset = self.frame_used.next_multiple_of(align.clamp(1, MEMORY_ALIGN));
        self.frame_used = offset + bytes;
        offset
    }

    pub(crate) fn frame_bytes(&self) -> u64 {
        self.frame_used.next_multiple_of(MEMORY_ALIGN)
    }

    pub(crate) fn memory(&self) -> WorkerMemory {
        let (frame, fixed) = (self.frame_bytes(), self.frames_start + PADDING);
        let (fixed, per_chunk) =
            if self.frame_per_chunk { (fixed, frame) } else { (fixed + frame, 0) };
        WorkerMemory { fixed, per_chunk, lanes: self.width.lanes.into() }
    }
}

/// How much memory a thread needs to run a kernel, local arguments aside.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct WorkerMemory {
    fixed: u64,
    per_chunk: u64,
    lanes: u64,
}

impl WorkerMemory {
    /// The bytes for work-groups of this size: a multiple of 128.
    pub fn bytes(&self, local_size: [u32; 3]) -> u64 {
        let [x, y, z] = local_size.map(u64::from);
        let chunks = x.div_ceil(self.lanes.max(1)).saturating_mul(y * z);
        self.per_chunk.saturating_mul(chunks).saturating_add(self.fixed)
    }

    /// A form to store beside the code.
    #[doc(hidden)]
    pub fn to_words(self) -> [u64; 3] {
        [self.fixed, self.per_chunk, self.lanes]
    }

    /// The reverse of [`to_words`](Self::to_words).
    #[doc(hidden)]
    pub fn from_words([fixed, per_chunk, lanes]: [u64; 3]) -> Self {
        Self { fixed, per_chunk, lanes }
    }
}

/// Replaces the kernel's local variables and stack slots by addresses in the thread's memory.
pub(crate) fn place_variables(kernel: Function<'_>, width: Width) -> Result<Layout> {
    let module = kernel.module();
    let frame_per_chunk = module.ops().iter().any(|(_, op)| matches!(op, Op::Barrier(_)));
    let mut layout =
        Layout { width, frames_start: place_local(kernel)?, frame_used: 0, frame_per_chunk };
    let mut private_bytes = 0_u64;
    for slot in kernel.insts() {
        let InstKind::Alloca { ty, count, align } = slot.kind() else { continue };
        let bytes = ty.size().saturating_mul(count.const_u64().unwrap_or(u64::MAX));
        private_bytes = private_bytes.saturating_add(bytes);
        check_size("private", private_bytes, PRIVATE_LIMIT, align, slot.source_loc())?;

        let lane_bytes = bytes.max(1).next_multiple_of(align.into());
        let offset = layout.reserve(lane_bytes * u64::from(width.lanes), MEMORY_ALIGN);
        let b = Builder::before(slot);
        let area = b.offset_ptr(Context::Frame.get(&b), offset);
        if width.lanes > 1 && interleave::try_interleave(slot, area, width.lanes) {
            continue;
        }
        slot.replace_with(b.offset_ptr(area, b.mul(Context::Lane.get(&b), lane_bytes)));
    }
    Ok(layout)
}

/// Gives the offset at which the frames can start.
fn place_local(kernel: Function<'_>) -> Result<u64> {
    let Some(entry) = kernel.entry() else { return Ok(PADDING) };
    let b = Builder::at_start(entry);
    let mut end = PADDING;
    for global in kernel.module().globals() {
        if global.ty().address_space() == Some(AddressSpace::Local.into()) {
            let offset = end.next_multiple_of(u64::from(global.align()).max(64));
            end = offset.saturating_add(global.value_type().size());
            check_size("local", end - PADDING, LOCAL_LIMIT, global.align(), kernel.source_loc())?;
            let address = b.offset_ptr(Context::Memory.get(&b), offset);
            global.inst_users().into_iter().for_each(|user| user.replace_operand(*global, address));
            global.erase();
        }
    }
    Ok((end + PADDING).next_multiple_of(MEMORY_ALIGN))
}

fn check_size(
    space: &str,
    bytes: u64,
    limit: u64,
    align: u32,
    loc: Option<SourceLoc>,
) -> Result<()> {
    if bytes > limit {
        return Err(Error::unsupported(
            format!("more than {} MiB of {space} memory", limit >> 20),
            loc,
        ));
    }
    if u64::from(align) > MEMORY_ALIGN {
        return Err(Error::unsupported(
            format!("{space} memory aligned to more than {MEMORY_ALIGN} bytes"),
            loc,
        ));
    }
    Ok(())
}
