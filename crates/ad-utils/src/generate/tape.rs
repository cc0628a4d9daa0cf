//! The memory that carries values from one sweep to the next.
//!
//! The tape is an arena: reserving bumps a pointer, and nothing is released until the end. It
//! grows by whole chunks, each twice as large as the last, so nothing on it ever moves, and a
//! gradient makes a number of allocations that is logarithmic in its tape's size. The program's own
//! frees are put off until then too, so the reverse sweep can still read every block.

use std::cell::{Cell, OnceCell, RefCell};

use ir_core::{Access, Builder, Function, Inst, InstKind, Linkage, Metadata, Module, Type, Value};

use crate::analysis::tags::{INTEGER_SLOT, SLOT_PREFIX};
use crate::runtime::{call_c, helper, types_of};

/// The fields of the tape's state, all of them pointers.
#[derive(Clone, Copy)]
pub(super) enum Field {
    Top,
    End,
    /// The newest chunk, which starts with the address of the one before.
    Chunk,
    /// The newest free that was put off, which starts with the address of the one before.
    Deferred,
    /// Where the second function of a split mode starts reading.
    First,
    Cursor,
    /// The frame that the two functions of split reverse mode share.
    Frame,
}
const STATE_BYTES: u64 = 56;
/// Reservations are multiples of this, and so is a chunk's header.
pub(super) const GRAIN: u64 = 8;
const FIRST_CHUNK_BYTES: u64 = 32 << 10;
/// A cache line, the fewest bytes worth prefetching, and how far ahead that is done.
const LINE: i64 = 64;
const LEAST_PREFETCH: i64 = 512;
const LOOK_AHEAD: i64 = 6 << 10;

/// Parts of memory that never overlap.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Region {
    Primal,
    Shadow,
    Tape,
}

/// A place on the tape. Each has an alias tag of its own.
#[derive(Clone, Copy)]
pub(super) struct Slot<'m> {
    pub(super) ty: Type<'m>,
    number: u64,
    integer: bool,
}

pub(super) struct Tape<'m> {
    module: &'m Module,
    slots: Cell<u64>,
    /// The link that starts each chunk, and those that start each deferred free, with its sort.
    headers: [Slot<'m>; 3],
    reserve: OnceCell<Function<'m>>,
    release: OnceCell<Function<'m>>,
    /// For each sort of deferred free: its callee, its type and the slots of its arguments.
    frees: RefCell<Vec<(Value<'m>, Type<'m>, Vec<Slot<'m>>)>>,
}

impl<'m> Tape<'m> {
    pub(super) fn new(module: &'m Module) -> Self {
        let slot = |ty: Type<'m>, number| Slot { ty, number, integer: ty.is_int() };
        let headers = [slot(module.ptr(), 1), slot(module.ptr(), 2), slot(module.i64(), 3)];
        let (reserve, release, frees) = Default::default();
        Self { module, slots: Cell::new(3), headers, reserve, release, frees }
    }

    /// A new slot. An `integer` one is known to hold neither floats nor addresses.
    pub(super) fn slot(&self, ty: Type<'m>, integer: bool) -> Slot<'m> {
        self.slots.set(self.slots.get() + 1);
        Slot { ty, number: self.slots.get(), integer }
    }

    /// Stores a value on the tape.
    #[doc(alias("addValueToCache", "PostCacheStore"))]
    pub(super) fn write(&self, b: &Builder<'m>, slot: Slot<'m>, ptr: Value<'m>, value: Value<'m>) {
        self.label(b.emit(&InstKind::Store { ptr, value, access: access(slot.ty) }), slot);
    }

    pub(super) fn read(&self, b: &Builder<'m>, slot: Slot<'m>, ptr: Value<'m>) -> Value<'m> {
        let value = b.load_with(slot.ty, ptr, access(slot.ty));
        self.label(value, slot);
        value
    }

    fn label(&self, access: Value<'m>, slot: Slot<'m>) {
        let Some(access) = access.as_inst() else { return };
        let zero = Metadata::Constant(self.module.i64().zero());
        let name =
            format!("{SLOT_PREFIX}{}{}", slot.number, if slot.integer { INTEGER_SLOT } else { "" });
        let root = Metadata::Tuple(vec![Metadata::String("ad.tape".to_owned())]);
        let ty = Metadata::Tuple(vec![Metadata::String(name), root, zero.clone()]);
        access.set_metadata("tbaa", &[ty.clone(), ty, zero]);
        self.scope(access, Region::Tape);
    }

    /// Tells LLVM that an access is to this region, and so to no other.
    pub(super) fn scope(&self, access: Inst<'m>, region: Region) {
        let node = |region: Region| {
            let domain = Metadata::Tuple(vec![Metadata::String("ad.regions".to_owned())]);
            Metadata::Tuple(vec![Metadata::String(format!("ad.{region:?}")), domain])
        };
        let others = [Region::Primal, Region::Shadow, Region::Tape]
            .into_iter()
            .filter(|&other| other != region);
        access.set_metadata("alias.scope", &[node(region)]);
        access.set_metadata("noalias", &others.map(node).collect::<Vec<_>>());
    }

    pub(super) fn field(&self, b: &Builder<'m>, state: Value<'m>, field: Field) -> Value<'m> {
        b.element_ptr(self.module.ptr(), state, field as i32)
    }

    pub(super) fn get(&self, b: &Builder<'m>, state: Value<'m>, field: Field) -> Value<'m> {
        b.load(self.module.ptr(), self.field(b, state, field))
    }

    pub(super) fn set(&self, b: &Builder<'m>, state: Value<'m>, field: Field, value: Value<'m>) {
        b.store(self.field(b, state, field), value);
    }

    /// The state of an empty tape that lasts as long as the function.
    pub(super) fn on_stack(&self, b: &Builder<'m>) -> Value<'m> {
        let state = b.alloca(self.module.ptr().array(STATE_BYTES / 8));
        b.memset(state, 0, STATE_BYTES, 8);
        state
    }

    /// The state of an empty tape, for `free` to release.
    #[doc(alias("CreateAllocation", "ZeroMemory", "getDefaultAnonymousTapeType"))]
    pub(super) fn on_heap(&self, b: &Builder<'m>) -> Value<'m> {
        let long = self.module.i64();
        call_c(b, "calloc", self.module.ptr(), &[long.const_int(1), long.const_int(STATE_BYTES)])
    }

    /// New bytes on the tape. Their number is a multiple of [`GRAIN`].
    pub(super) fn reserve(&self, b: &Builder<'m>, state: Value<'m>, bytes: Value<'m>) -> Value<'m> {
        b.call(*self.reserve.get_or_init(|| self.define_reserve()), &[state, bytes])
    }

    /// Prefetches the records that a sweep will come to after the `bytes` at `base`. The processor
    /// does not, when short arrays lie side by side and are all walked at once.
    pub(super) fn look_ahead(
        &self,
        b: &Builder<'m>,
        base: Value<'m>,
        bytes: Value<'m>,
        backwards: bool,
    ) {
        let (module, args) = (self.module, [base, bytes]);
        let ty = module.void().function(&types_of(&args));
        let fetch = helper(module, "ad.look_ahead", ty, |b, params| {
            let (base, bytes) = (params[0], params[1]);
            b.when(b.ult(b.sub(bytes, LEAST_PREFETCH), LOOK_AHEAD - LEAST_PREFETCH), || {
                let ahead = b.offset_ptr(base, if backwards { -LOOK_AHEAD } else { LOOK_AHEAD });
                b.for_range(0, b.udiv(b.add(bytes, LINE - 1), LINE), |line| {
                    let hints =
                        [i32::from(!backwards), 2, 1].map(|hint| module.i32().const_int(hint));
                    let args = [&[b.offset_ptr(ahead, b.mul(line, LINE))], &hints[..]].concat();
                    b.intrinsic("llvm.prefetch", &[base.ty()], module.void(), &args);
                });
            });
            b.ret_void();
        });
        b.call(fetch, &args);
    }

    /// Any number of new bytes, at a multiple of `align`.
    pub(super) fn reserve_aligned(
        &self,
        b: &Builder<'m>,
        state: Value<'m>,
        bytes: Value<'m>,
        align: u32,
    ) -> Value<'m> {
        let align = u64::from(align).max(GRAIN);
        let start = self.reserve(b, state, b.and(b.add(bytes, align), -(GRAIN as i64)));
        if align == GRAIN {
            return start;
        }
        b.offset_ptr(start, b.and(b.neg(b.convert_unsigned(start, bytes.ty())), align - 1))
    }

    /// The function that reserves bytes on the tape, in a larger chunk if they do not fit.
    #[doc(alias("CreateReAllocation", "nextPowerOfTwo"))]
    fn define_reserve(&self) -> Function<'m> {
        let (module, ptr, long) = (self.module, self.module.ptr(), self.module.i64());
        helper(module, "ad.reserve", ptr.function(&[ptr, long]), |b, params| {
            let (state, bytes) = (params[0], params[1]);
            let (top, end) = (self.get(b, state, Field::Top), self.get(b, state, Field::End));
            let distance =
                |to, from| b.sub(b.convert_unsigned(to, long), b.convert_unsigned(from, long));
            let grow = || {
                let last = self.get(b, state, Field::Chunk);
                let larger = |a, c| b.elementwise("llvm.umax", &[a, c]);
                let doubled =
                    larger(b.shl(distance(end, last), 1), long.const_int(FIRST_CHUNK_BYTES));
                let size = larger(doubled, b.add(bytes, GRAIN));
                let chunk = call_c(b, "malloc", ptr, &[size]);
                crate::runtime::abort_if(
                    b,
                    b.eq(chunk, ptr.zero()),
                    "the tape does not fit in memory",
                );
                self.write(b, self.headers[0], chunk, last);
                self.set(b, state, Field::Chunk, chunk);
                self.set(b, state, Field::End, b.offset_ptr(chunk, size));
                vec![b.offset_ptr(chunk, GRAIN)]
            };
            let start = b.if_likely(b.ule(bytes, distance(end, top)), || vec![top], grow)[0];
            self.set(b, state, Field::Top, b.offset_ptr(start, bytes));
            b.ret(start);
        })
    }

    /// If `wanted` holds, repeats the deallocation `call` with `args` when the tape is released.
    pub(super) fn defer(
        &self,
        b: &Builder<'m>,
        state: Value<'m>,
        call: Inst<'m>,
        args: &[Value<'m>],
        wanted: Value<'m>,
    ) {
        if let InstKind::Call { ty, callee, .. } = call.kind() {
            self.defer_call(b, state, (callee, ty), args, wanted);
        }
    }

    /// If `wanted` holds, the `ty` that is at `pointer` now is put back when the tape is released.
    pub(super) fn redo_if(
        &self,
        b: &Builder<'m>,
        wanted: Value<'m>,
        state: Value<'m>,
        pointer: Value<'m>,
        ty: Type<'m>,
    ) {
        let (void, args) = (self.module.void(), [wanted, state, pointer]);
        let redo =
            helper(self.module, "ad.redo", void.function(&[pointer.ty(), ty]), |b, params| {
                b.store_with(params[0], params[1], Access::aligned(1));
                b.ret_void();
            });
        let note =
            helper(self.module, "ad.redo_if", void.function(&types_of(&args)), |b, params| {
                b.when(params[0], || {
                    let args = [params[2], b.load_with(ty, params[2], Access::aligned(1))];
                    self.defer_call(b, params[1], (*redo, redo.function_type()), &args, params[0]);
                });
                b.ret_void();
            });
        b.call(note, &args);
    }

    fn defer_call(
        &self,
        b: &Builder<'m>,
        state: Value<'m>,
        (callee, ty): (Value<'m>, Type<'m>),
        args: &[Value<'m>],
        wanted: Value<'m>,
    ) {
        let mut frees = self.frees.borrow_mut();
        // A sort for each call keeps apart the pointers that a second derivative must follow.
        frees.push((
            callee,
            ty,
            types_of(args).into_iter().map(|ty| self.slot(ty, ty.is_int())).collect(),
        ));
        let (sort, slots) =
            (self.module.i64().const_int(frees.len() as u64), &frees[frees.len() - 1].2);
        let offsets = offsets(slots);
        let node = self.reserve(b, state, self.module.i64().const_int(offsets[slots.len()]));
        self.write(b, self.headers[1], node, self.get(b, state, Field::Deferred));
        self.write(b, self.headers[2], b.offset_ptr(node, GRAIN), b.select(wanted, sort, 0));
        for ((&slot, &arg), &offset) in slots.iter().zip(args).zip(&offsets) {
            self.write(b, slot, b.offset_ptr(node, offset), arg);
        }
        self.set(b, state, Field::Deferred, node);
    }

    /// Runs the deferred frees, and frees the chunks.
    #[doc(alias = "CreateDealloc")]
    pub(super) fn release(&self, b: &Builder<'m>, state: Value<'m>) {
        let ty = self.module.void().function(&[self.module.ptr()]);
        b.call(*self.release.get_or_init(|| self.module.add_function("ad.release", ty)), &[state]);
    }

    /// Defines what [`release`](Self::release) calls, now that every sort of free is known.
    pub(super) fn finish(&self) {
        let Some(&function) = self.release.get() else { return };
        function.set_linkage(Linkage::Internal);
        function.attributes().add("alwaysinline");
        let (b, state) = (Builder::at_end(function.append_block("entry")), function.param(0));
        let walk = |field, link: Slot<'m>, visit: &dyn Fn(Value<'m>)| {
            let (first, null) = (self.get(&b, state, field), self.module.ptr().zero());
            b.when(b.ne(first, null), || {
                b.do_while(&[first], |node| {
                    let next = self.read(&b, link, node[0]);
                    visit(node[0]);
                    (b.ne(next, null), vec![next])
                });
            });
        };
        walk(Field::Deferred, self.headers[1], &|node| {
            let sort = self.read(&b, self.headers[2], b.offset_ptr(node, GRAIN));
            for (index, (callee, ty, slots)) in self.frees.borrow().iter().enumerate() {
                b.when(b.eq(sort, index + 1), || {
                    let read = |(&slot, offset): (&Slot<'m>, u64)| {
                        self.read(&b, slot, b.offset_ptr(node, offset))
                    };
                    b.call_indirect(
                        *ty,
                        *callee,
                        &slots.iter().zip(offsets(slots)).map(read).collect::<Vec<_>>(),
                    );
                });
            }
        });
        walk(Field::Chunk, self.headers[0], &|chunk| {
            _ = call_c(&b, "free", self.module.void(), &[chunk])
        });
        b.ret_void();
    }
}

/// Where a deferred free keeps each argument, and then its size.
fn offsets(slots: &[Slot<'_>]) -> Vec<u64> {
    let sizes = slots.iter().map(|slot| slot.ty.size().next_multiple_of(GRAIN));
    let ends = sizes.scan(2 * GRAIN, |end, size| {
        *end += size;
        Some(*end)
    });
    [2 * GRAIN].into_iter().chain(ends).collect()
}

fn access(ty: Type<'_>) -> Access {
    Access::aligned(ty.align().min(GRAIN as u32))
}
