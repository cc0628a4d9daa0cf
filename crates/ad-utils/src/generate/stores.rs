//! Stack slots, loads and stores, on shadows.
//!
//! Shadow memory has the shape of the memory it stands for. Its addresses are shadows, and its
//! integers are copies, so that a container built in derived code has a valid container as its
//! shadow. Its floats are tangents, or adjoints, which the forward sweep must leave alone.

use ir_core::{Access, Builder, Inst, Type, Value};

use super::sweep::Sweep;
use crate::analysis::layout::holds;
use crate::analysis::tags::Tag;
use crate::analysis::{Kind, Layout, Origin, Shadowing};
use crate::runtime::abort_if;

/// What a store means for the shadow.
pub(super) enum Stored {
    Nothing,
    /// Constant bits go where floats are, or may be.
    Constant,
    Fields(Layout),
}

impl<'m> Sweep<'_, 'm> {
    pub(super) fn alloca(
        &mut self,
        b: &Builder<'m>,
        inst: Inst<'m>,
        ty: Type<'m>,
        count: Value<'m>,
        align: u32,
    ) -> Vec<Value<'m>> {
        let (cx, long) = (self.cx, self.cx.module.i64());
        let bytes = |b: &Builder<'m>| b.mul(b.convert_unsigned(count, long), ty.size());
        let fixed = count.is_constant() && inst.block() == Some(self.body.cfg.blocks()[0]);
        // The reverse sweep may run after this frame, or this part of it, is gone.
        let on_tape = cx.reverse && (self.interface.backward.is_some() || !fixed);
        let allocate = |b: &Builder<'m>| match on_tape {
            true => cx.tape.reserve_aligned(b, self.state, bytes(b), align),
            false => *b.clone_inst(inst),
        };
        let shadow = |_| {
            let shadow = allocate(b);
            b.memset(shadow, 0, bytes(b), align);
            shadow
        };
        let shadows = (0..cx.width).filter(|_| cx.needs_shadow(*inst)).map(shadow).collect();
        if on_tape {
            let primal = allocate(&Builder::before(inst));
            self.replaced.push((*inst, Some(primal)));
        }
        shadows
    }

    pub(super) fn load(
        &mut self,
        b: &Builder<'m>,
        inst: Inst<'m>,
        ptr: Value<'m>,
        access: Access,
        lane: usize,
    ) -> Value<'m> {
        let layout = self.cx.facts.memory.layout(*inst);
        if self.cx.facts.is_mapped(ptr) {
            let read = |place| b.load_with(inst.ty(), place, Access::aligned(access.align));
            let entry = self.with_place(b, ptr, inst.ty(), lane, read);
            if !self.cx.facts.has_shadow_address(*inst) {
                return entry;
            }
            return self.cx.map_floats(b, (or_own(b, entry, *inst), entry), &layout, &|_, d| d);
        }
        if !self.cx.facts.has_shadow_address(ptr) {
            return self.cx.without_floats(b, *inst, &layout);
        }
        let loaded =
            b.load_with(inst.ty(), self.shadow(b, ptr, lane), Access::aligned(access.align));
        self.label(loaded.as_inst(), inst, ptr);
        self.mirrored.extend(loaded.as_inst().map(|load| (load, inst)));
        if self.cx.facts.shadowing(ptr) == Shadowing::Always || !layout.has_float() {
            return loaded;
        }
        b.select(self.is_bare(b, ptr), self.cx.without_floats(b, loaded, &layout), loaded)
    }

    pub(super) fn store(
        &self,
        b: &Builder<'m>,
        inst: Inst<'m>,
        ptr: Value<'m>,
        value: Value<'m>,
        access: Access,
    ) {
        let (cx, ty) = (self.cx, value.ty());
        if let Some(reason) = cx.facts.guarded.get(&inst) {
            let lost = if ty.is_pointer() {
                b.not(self.is_bare(b, value))
            } else {
                cx.module.const_bool(true)
            };
            abort_if(b, b.and(self.is_bare(b, ptr), lost), reason);
        }
        let (stored, reused) = (self.stored(inst, ptr, value), self.is_reused(inst, ptr, ty));
        let layout = match &stored {
            Stored::Nothing => return,
            Stored::Constant if cx.reverse && !reused => return,
            Stored::Constant => None,
            Stored::Fields(layout) => Some(layout),
        };
        let has_adjoints = layout.is_some_and(|layout| cx.reverse && layout.has_float());
        let is_floats = |layout: &Layout| layout.bytes().iter().all(|kind| kind.is_float());
        if has_adjoints && !reused && layout.is_some_and(is_floats) {
            return;
        }
        for lane in 0..cx.width {
            self.with_place(b, ptr, ty, lane, |place| {
                let shadow = layout.map_or(ty.zero(), |layout| {
                    let shadow = match self.shadows.get(&value) {
                        Some(shadows) if !cx.facts.cut.contains(&inst) => shadows[lane],
                        _ => cx.without_floats(b, value, layout),
                    };
                    if !has_adjoints {
                        shadow
                    } else if reused {
                        cx.without_floats(b, shadow, layout)
                    } else {
                        let old = b.load_with(ty, place, Access::aligned(access.align));
                        cx.map_floats(b, (shadow, old), layout, &|_, adjoint| adjoint)
                    }
                });
                self.write_shadow(b, inst, ptr, place, shadow, access);
            });
        }
    }

    /// Stores `value` at `place`, the shadow of `ptr`, for the program's access `inst`.
    pub(super) fn write_shadow(
        &self,
        b: &Builder<'m>,
        inst: Inst<'m>,
        ptr: Value<'m>,
        place: Value<'m>,
        value: Value<'m>,
        access: Access,
    ) {
        let access = Access::aligned(access.align);
        self.label(
            b.emit(&ir_core::InstKind::Store { ptr: place, value, access }).as_inst(),
            inst,
            ptr,
        );
    }

    /// Tells LLVM what an access to the shadow of `ptr` cannot alias.
    pub(super) fn label(&self, access: Option<Inst<'m>>, original: Inst<'m>, ptr: Value<'m>) {
        let Some(access) = access else { return };
        access.copy_metadata("tbaa", original);
        if self.cx.reverse && self.cx.facts.shadowing(ptr) == Shadowing::Always {
            self.cx.tape.scope(access, super::tape::Region::Shadow);
        }
    }

    pub(super) fn stored(&self, inst: Inst<'m>, ptr: Value<'m>, value: Value<'m>) -> Stored {
        let (facts, memory, ty) = (self.cx.facts, &self.cx.facts.memory, value.ty());
        if !facts.has_derivatives(ptr) {
            return Stored::Nothing;
        }
        let mut layout = memory.layout(value).into_owned();
        let typed = !holds(ty, &|leaf| leaf.is_int());
        if typed || facts.is_active(value) || !memory.targets(value).is_empty() {
            return Stored::Fields(layout);
        }
        let cells = memory.layout_at(ptr, 0, ty.store_size() as usize, Tag::of(inst).slot());
        layout.absorb(0, cells.bytes());
        if layout.has(Kind::Pointer) {
            Stored::Fields(layout)
        } else if layout.has_float() || layout.has(Kind::Conflict) || layout.has(Kind::Unknown) {
            Stored::Constant
        } else if self.holds_data(ptr) && facts.has_shadow_address(ptr) {
            Stored::Fields(layout)
        } else {
            Stored::Nothing
        }
    }

    /// Whether there is more than integers behind a pointer. If not, its shadow may be missing.
    pub(super) fn holds_data(&self, ptr: Value<'m>) -> bool {
        let memory = &self.cx.facts.memory;
        let mut cells = memory.objects_of(ptr).flat_map(|object| &memory.objects[object].cells);
        cells.any(|cell| cell.kind != Kind::Integer)
    }

    /// Whether the bytes hold a float at one time and an address at another, as in a union. Each
    /// sweep must then clear what the other sort of store left in the shadow.
    pub(super) fn is_reused(&self, inst: Inst<'m>, ptr: Value<'m>, ty: Type<'m>) -> bool {
        let memory = &self.cx.facts.memory;
        self.cx.reverse
            && memory
                .objects_of(ptr)
                .all(|object| matches!(memory.objects[object].origin, Origin::Own(_)))
            && memory
                .layout_at(ptr, 0, ty.store_size() as usize, Tag::of(inst).slot())
                .has(Kind::Conflict)
    }
}

/// `entry` with the parts of `own` where it is zero. An address that the derivative has not
/// written has no entry in the table, and is its own shadow.
fn or_own<'m>(b: &Builder<'m>, entry: Value<'m>, own: Value<'m>) -> Value<'m> {
    let ty = entry.ty();
    if ty.is_aggregate() {
        let pairs = b.decompose(entry).into_iter().zip(b.decompose(own));
        return b.compose(ty, &pairs.map(|(entry, own)| or_own(b, entry, own)).collect::<Vec<_>>());
    }
    b.select(b.eq(entry, ty.zero()), own, entry)
}
