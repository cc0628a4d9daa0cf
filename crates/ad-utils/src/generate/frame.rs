//! The shadows that one derivative makes for itself: those of globals, and its table.
//!
//! Each call has its own, so that threads and nested derivatives do not disturb each other. The
//! frame is an array of their addresses, which every function of the derivative is given.

use ir_core::{Builder, Global, Value};

use super::Context;
use super::copies::Transfer;
use super::sweep::Sweep;
use super::table::{checked, zeroed};
use crate::analysis::Kind;
use crate::runtime::call_c;

/// A larger shadow goes on the heap.
const MOST_STACK_BYTES: u64 = 4096;

impl<'m> Context<'_, 'm> {
    pub(super) fn has_frame(&self) -> bool {
        self.table.is_some() || !self.own_globals.is_empty()
    }

    /// The global behind each shadow in the frame. The table comes after those.
    fn frame_globals(&self) -> impl Iterator<Item = (usize, Global<'m>)> {
        self.own_globals.iter().flat_map(|&global| vec![global; self.width]).enumerate()
    }

    fn frame_entry(&self, b: &Builder<'m>, frame: Value<'m>, index: usize) -> Value<'m> {
        b.element_ptr(self.module.ptr(), frame, index)
    }

    fn table_entry(&self, b: &Builder<'m>, frame: Value<'m>) -> Value<'m> {
        self.frame_entry(b, frame, self.own_globals.len() * self.width)
    }

    fn fits_on_stack(&self, bytes: u64) -> bool {
        bytes <= MOST_STACK_BYTES && self.request.mode != crate::Mode::SplitReverse
    }

    fn frame_bytes(&self) -> u64 {
        8 * (self.own_globals.len() * self.width + 1) as u64
    }

    /// Makes the frame, if there is to be one. What a global holds when a derivative starts is a
    /// constant, so its shadow has zeros for floats, and the same addresses.
    pub(super) fn open_frame(&self, b: &Builder<'m>) -> Option<Value<'m>> {
        let (module, long) = (self.module, self.module.i64());
        let allocate = |bytes: u64, align: u32| {
            let size = long.const_int(bytes.next_multiple_of(align.into()));
            let block = match (self.fits_on_stack(bytes), align) {
                (true, _) => b.alloca_aligned(module.i8().array(bytes), align),
                (false, ..=16) => return zeroed(b, size),
                (false, _) => {
                    let args = [long.const_int(align), size];
                    checked(b, call_c(b, "aligned_alloc", module.ptr(), &args))
                }
            };
            b.memset(block, 0, bytes, 1);
            block
        };
        let frame = self.has_frame().then(|| allocate(self.frame_bytes(), 8))?;
        for (index, global) in self.frame_globals() {
            let bytes = global.value_type().size();
            // LLVM assumes this much of a larger global that states no alignment.
            let (shadow, len) = (allocate(bytes, global.align().max(16)), long.const_int(bytes));
            let span = self.facts.span(&[*global], len);
            let kept = self.bytes_of(&span, |kind| matches!(kind, Kind::Pointer | Kind::Integer));
            self.transfer(b, Transfer::Copy, &kept, [shadow, *global, len], false);
            b.store(self.frame_entry(b, frame, index), shadow);
        }
        self.table.as_ref().inspect(|table| b.store(self.table_entry(b, frame), table.create(b)));
        Some(frame)
    }

    /// Clears the frame's adjoints for another reverse sweep, or else frees it.
    pub(super) fn close_frame(&self, b: &Builder<'m>, frame: Value<'m>, again: bool) {
        let ptr = self.module.ptr();
        let free = |block| _ = call_c(b, "free", self.module.void(), &[block]);
        for (index, global) in self.frame_globals() {
            let shadow = b.load(ptr, self.frame_entry(b, frame, index));
            let bytes = global.value_type().size();
            if again {
                b.memset(shadow, 0, bytes, 1);
            } else if !self.fits_on_stack(bytes) {
                free(shadow);
            }
        }
        if let Some(table) = &self.table {
            let address = b.load(ptr, self.table_entry(b, frame));
            table.clear(b, address);
            if !again {
                free(address);
            }
        }
        if !again && !self.fits_on_stack(self.frame_bytes()) {
            free(frame);
        }
    }
}

impl<'m> Sweep<'_, 'm> {
    /// Reads the frame at the start of the function.
    pub(super) fn enter_frame(&mut self, frame: Value<'m>) {
        let (cx, b) = (self.cx, Builder::at_start(self.body.cfg.blocks()[0]));
        for (index, global) in cx.frame_globals() {
            let shadow = b.load(cx.module.ptr(), cx.frame_entry(&b, frame, index));
            self.shadows.entry(*global).or_default().push(b.convert_unsigned(shadow, global.ty()));
        }
        self.table = b.load(cx.module.ptr(), cx.table_entry(&b, frame));
        self.frame = Some(frame);
    }
}
