//! Derivatives of memory that has no shadow, found by its address.
//!
//! Nothing shows how long the block behind a global's or a constant argument's pointer is, nor
//! which other pointers lead into it, so it cannot get a shadow of its own shape. Instead each page
//! that the derivative touches gets a zeroed page, in a table that lasts for one derivative. A
//! hash chain leads to a directory, and that lists the pages of 2 MiB of addresses.
//!
//! Pages are not neighbours, so an access is bracketed: opening gives the bytes in one piece, and
//! if they had to be gathered for that, closing puts them back.

use std::cell::OnceCell;

use ir_core::{Builder, Function, Global, Linkage, Module, Value};

use crate::known::INACTIVE;
use crate::runtime::{abort_if, call_c, helper};

const PAGE_BITS: u64 = 12;
const PAGE_BYTES: u64 = 1 << PAGE_BITS;
const DIRECTORY_BITS: u64 = 9;
const CHAINS: u64 = 64;
/// A directory starts with the next one's address and with its key.
const HEADER_WORDS: u64 = 2;
/// The addresses of each lane are told apart by this many low bits of the key.
const LANE_BITS: u64 = 9;
/// No access relies on more alignment than this.
const ALIGN: u64 = 64;

/// The bytes of a pointer's derivatives in one lane.
#[derive(Clone, Copy)]
pub(super) struct Bytes<'m> {
    pub(super) table: Value<'m>,
    pub(super) pointer: Value<'m>,
    /// The table is used only if this equals `pointer`.
    pub(super) shadow: Value<'m>,
    pub(super) lane: usize,
    pub(super) len: Value<'m>,
}

pub(super) struct Table<'m> {
    module: &'m Module,
    /// Globals that may be found by address, each with the shadow that the user gave it.
    registered: Vec<(Global<'m>, Global<'m>)>,
    find: OnceCell<Function<'m>>,
    open: OnceCell<Function<'m>>,
    close: OnceCell<Function<'m>>,
}

impl<'m> Table<'m> {
    pub(super) fn new(module: &'m Module, registered: Vec<(Global<'m>, Global<'m>)>) -> Self {
        let (find, open, close) = Default::default();
        Self { module, registered, find, open, close }
    }

    /// An empty table, for `free` to release once it is [cleared](Self::clear).
    pub(super) fn create(&self, b: &Builder<'m>) -> Value<'m> {
        zeroed(b, self.module.i64().const_int(8 * CHAINS))
    }

    /// Calls `body` with the address of `bytes`. Only if it `writes` do its changes surely last.
    pub(super) fn with<T>(
        &self,
        b: &Builder<'m>,
        bytes: Bytes<'m>,
        writes: bool,
        body: impl FnOnce(Value<'m>) -> T,
    ) -> T {
        let long = self.module.i64();
        let (lane, len) = (long.const_int(bytes.lane as u64), b.convert_unsigned(bytes.len, long));
        let args = [bytes.table, bytes.pointer, bytes.shadow, lane, len];
        let place = b.call(*self.open.get_or_init(|| self.define_open()), &args);
        let result = body(place);
        let args = [&args[..], &[place, self.module.const_bool(writes)]].concat();
        b.call(*self.close.get_or_init(|| self.define_close()), &args);
        result
    }

    fn define_open(&self) -> Function<'m> {
        let (ptr, long) = (self.module.ptr(), self.module.i64());
        helper(self.module, "ad.open", ptr.function(&[ptr, ptr, ptr, long, long]), |b, params| {
            let &[table, pointer, shadow, lane, len] = params else { return };
            let gather = || {
                let copy = aligned(b, b.and(b.add(len, ALIGN - 1), -(ALIGN as i64)));
                self.each_page(b, [table, pointer, lane, len], |at, page, len| {
                    b.memcpy(b.offset_ptr(copy, at), page, len, 1);
                });
                vec![copy]
            };
            let shadow = self.known_shadow(b, pointer, shadow, lane);
            let direct = || vec![self.find(b, table, pointer, lane)];
            let look_up = || b.if_likely(fits(b, pointer, len), direct, gather);
            b.ret(b.if_else(b.eq(shadow, pointer), look_up, || vec![shadow])[0]);
        })
    }

    fn define_close(&self) -> Function<'m> {
        let (module, ptr, long) = (self.module, self.module.ptr(), self.module.i64());
        let ty = module.void().function(&[ptr, ptr, ptr, long, long, ptr, module.int(1)]);
        helper(module, "ad.close", ty, |b, params| {
            let &[table, pointer, shadow, lane, len, copy, writes] = params else { return };
            let bare = b.eq(self.known_shadow(b, pointer, shadow, lane), pointer);
            b.when(b.and(bare, b.not(fits(b, pointer, len))), || {
                b.when(writes, || {
                    self.each_page(b, [table, pointer, lane, len], |at, page, len| {
                        b.memcpy(page, b.offset_ptr(copy, at), len, 1);
                    });
                });
                call_c(b, "free", module.void(), &[copy]);
            });
            b.ret_void();
        })
    }

    fn known_shadow(
        &self,
        b: &Builder<'m>,
        pointer: Value<'m>,
        shadow: Value<'m>,
        lane: Value<'m>,
    ) -> Value<'m> {
        self.registered.iter().fold(shadow, |shadow, &(global, own)| {
            let offset = b.sub(address(b, pointer), address(b, *global));
            let inside = b.and(b.ult(offset, global.value_type().size()), b.eq(lane, 0));
            b.select(inside, b.offset_ptr(*own, offset), shadow)
        })
    }

    /// Calls `visit` with the offset, the place in the table and the length of each page's share.
    fn each_page(
        &self,
        b: &Builder<'m>,
        [table, pointer, lane, len]: [Value<'m>; 4],
        visit: impl FnOnce(Value<'m>, Value<'m>, Value<'m>),
    ) {
        b.do_while(&[len.ty().zero()], |done| {
            let at = b.offset_ptr(pointer, done[0]);
            let room = b.sub(PAGE_BYTES, b.and(address(b, at), PAGE_BYTES - 1));
            let share = b.elementwise("llvm.umin", &[room, b.sub(len, done[0])]);
            visit(done[0], self.find(b, table, at, lane), share);
            let next = b.add(done[0], share);
            (b.ult(next, len), vec![next])
        });
    }

    /// The place of one byte. To a second derivative it is memory from a function without a body,
    /// which gets a table in its turn.
    fn find(&self, b: &Builder<'m>, table: Value<'m>, at: Value<'m>, lane: Value<'m>) -> Value<'m> {
        let find = *self.find.get_or_init(|| self.define_find());
        let place = b.call(find, &[table, address(b, at), lane]);
        place.as_inst().inspect(|call| call.attributes().set_string(INACTIVE, ""));
        place
    }

    fn define_find(&self) -> Function<'m> {
        let (ptr, long) = (self.module.ptr(), self.module.i64());
        let function = self.module.add_function("ad.find", ptr.function(&[ptr, long, long]));
        function.set_linkage(Linkage::Internal);
        let b = &Builder::at_end(function.append_block("entry"));
        let [table, at, lane] = [0, 1, 2].map(|index| function.param(index));
        let region = b.lshr(at, PAGE_BITS + DIRECTORY_BITS);
        let key = b.or(b.shl(region, LANE_BITS), lane);
        let chain = b.element_ptr(ptr, table, b.and(b.add(region, lane), CHAINS - 1));
        let directory = b.do_while(&[chain], |link| {
            let next = or_create(b, link[0], || {
                let new = zeroed(b, long.const_int(8 * (HEADER_WORDS + (1 << DIRECTORY_BITS))));
                b.store(b.offset_ptr(new, 8), key);
                new
            });
            (b.ne(b.load(long, b.offset_ptr(next, 8)), key), vec![next])
        })[0];
        let index = b.and(b.lshr(at, PAGE_BITS), (1u64 << DIRECTORY_BITS) - 1);
        let page = or_create(b, b.element_ptr(ptr, directory, b.add(index, HEADER_WORDS)), || {
            let new = aligned(b, long.const_int(PAGE_BYTES));
            b.memset(new, 0, PAGE_BYTES, 1);
            new
        });
        b.ret(b.offset_ptr(page, b.and(at, PAGE_BYTES - 1)));
        function
    }

    /// Frees every page, which leaves the table empty.
    pub(super) fn clear(&self, b: &Builder<'m>, table: Value<'m>) {
        let (module, ptr) = (self.module, self.module.ptr());
        let function = module.add_function("ad.clear", module.void().function(&[ptr]));
        function.set_linkage(Linkage::Internal);
        let call = b.call(function, &[table]);
        call.as_inst().inspect(|call| call.attributes().set_string(INACTIVE, ""));
        let b = &Builder::at_end(function.append_block("entry"));
        let (long, is_set) = (module.i64(), |pointer| b.ne(pointer, ptr.zero()));
        let free = |block| _ = call_c(b, "free", module.void(), &[block]);
        b.for_range(0, long.const_int(CHAINS), |chain| {
            let chain = b.element_ptr(ptr, function.param(0), chain);
            let first = b.load(ptr, chain);
            b.store(chain, ptr.zero());
            b.when(is_set(first), || {
                b.do_while(&[first], |directory| {
                    let end = long.const_int(HEADER_WORDS + (1 << DIRECTORY_BITS));
                    b.for_range(HEADER_WORDS, end, |index| {
                        let page = b.load(ptr, b.element_ptr(ptr, directory[0], index));
                        b.when(is_set(page), || free(page));
                    });
                    let next = b.load(ptr, directory[0]);
                    free(directory[0]);
                    (is_set(next), vec![next])
                });
            });
        });
        b.ret_void();
    }
}

/// The pointer at `place`, which `create` makes if it is null.
fn or_create<'m>(
    b: &Builder<'m>,
    place: Value<'m>,
    create: impl FnOnce() -> Value<'m>,
) -> Value<'m> {
    let known = b.load(b.module().ptr(), place);
    let fill = || {
        let new = create();
        b.store(place, new);
        vec![new]
    };
    b.if_likely(b.ne(known, known.ty().zero()), || vec![known], fill)[0]
}

fn address<'m>(b: &Builder<'m>, pointer: Value<'m>) -> Value<'m> {
    b.convert_unsigned(pointer, b.module().i64())
}

/// Whether `len` bytes at `pointer` lie in one page.
fn fits<'m>(b: &Builder<'m>, pointer: Value<'m>, len: Value<'m>) -> Value<'m> {
    b.ule(b.add(b.and(address(b, pointer), PAGE_BYTES - 1), len), PAGE_BYTES)
}

/// New bytes, all zero, for `free` to release.
pub(super) fn zeroed<'m>(b: &Builder<'m>, len: Value<'m>) -> Value<'m> {
    let len = b.elementwise("llvm.umax", &[len, len.ty().const_int(1)]);
    checked(b, call_c(b, "calloc", b.module().ptr(), &[len.ty().const_int(1), len]))
}

fn aligned<'m>(b: &Builder<'m>, len: Value<'m>) -> Value<'m> {
    checked(b, call_c(b, "aligned_alloc", b.module().ptr(), &[len.ty().const_int(ALIGN), len]))
}

pub(super) fn checked<'m>(b: &Builder<'m>, block: Value<'m>) -> Value<'m> {
    abort_if(b, b.eq(block, block.ty().zero()), "the shadows do not fit in memory");
    block
}
