//! Addresses that no other work-item touches at the same time.
//!
//! Tables are only read. Writable memory is cut into *planes*, in which each work-item owns one
//! cell. Planes differ in their cells' size, and in how ids are mapped to cells. Any type may be
//! accessed in a cell, as in a union.

use ir_core::{Access, AddressSpace, BinaryOp, Flags, Global, InstKind, Type, Value};

use super::expr::Want;
use super::function::Param;
use super::scope::{Flavor, Scope};
use crate::case::{BUFFER_BYTES, PLATEAU};
use crate::dice::Dice;

pub(super) const MAX_ITEMS: usize = 256;
pub(super) const MAX_GROUP_ITEMS: usize = 128;
const MAX_CELL_BYTES: u64 = 32;
const PLANE_BYTES: u64 = MAX_CELL_BYTES * MAX_ITEMS as u64;
pub(super) const LOCAL_BYTES: u64 = MAX_CELL_BYTES * MAX_GROUP_ITEMS as u64;
pub(super) const ARRAY_BYTES: u64 = 32;
/// The size and alignment of what a pointer variable points to.
const POINTEE_BYTES: u64 = 16;

/// Where the output buffers have their other parts, after their planes.
pub(super) const HASHES: u64 = 3 * PLANE_BYTES;
pub(super) const COUNTERS: u64 = HASHES + 1024;
pub(super) const MARKS: u64 = COUNTERS + 1024;

#[derive(Clone, Copy)]
pub(super) struct Plane {
    home: Home,
    pub(super) cell_bytes: u64,
    order: Order,
    /// Whether pointer variables may point into it. If not, a group may share it.
    pub(super) is_pointed_to: bool,
}

#[derive(Clone, Copy)]
enum Home {
    Buffer(Param, u64),
    LocalParam,
    LocalVariable,
}

/// A one-to-one map from work-items to cells.
#[derive(Clone, Copy)]
enum Order {
    Same,
    Reversed,
    /// Shifted, and wrapped by a mask.
    Masked(u32),
    /// Shifted, and wrapped by overflowing a signed byte.
    Overflowed(u32),
    Multiplied(u32),
}

pub(super) fn planes(dice: &Dice, has_local: bool) -> Vec<Plane> {
    let global = [(Param::A, 0), (Param::B, 0), (Param::A, 1), (Param::B, 1), (Param::B, 2)];
    let global = global.map(|(param, number)| Home::Buffer(param, number * PLANE_BYTES));
    let local = [Home::LocalParam, Home::LocalVariable].into_iter().filter(|_| has_local);
    let plane = |(number, home)| {
        let is_pointed_to = number < 2 || matches!(home, Home::LocalParam) && dice.one_in(2);
        let sizes: &[u64] =
            if is_pointed_to { &[16, 16, 32] } else { &[1, 2, 4, 4, 4, 4, 6, 8, 8, 12, 16, 20] };
        let shift = dice.below(256) as u32;
        let orders = [
            (8, Order::Same),
            (2, Order::Reversed),
            (1, Order::Masked(shift)),
            (1, Order::Overflowed(shift)),
            (1, Order::Multiplied(dice.pick(&[3, 5, 77]))),
        ];
        Plane { home, cell_bytes: dice.pick(sizes), order: dice.weighted(&orders), is_pointed_to }
    };
    global.into_iter().chain(local).enumerate().map(plane).collect()
}

impl Plane {
    pub(super) fn is_local(self) -> bool {
        !matches!(self.home, Home::Buffer(..))
    }
}

/// An address, and the power of two that it is a multiple of.
#[derive(Clone, Copy)]
pub(super) struct Place<'m> {
    pub(super) ptr: Value<'m>,
    pub(super) align: u32,
}

impl Place<'_> {
    pub(super) fn access(self) -> Access {
        Access::aligned(self.align)
    }
}

/// The largest power of two, up to 16, that divides `bytes`.
fn alignment(bytes: u64) -> u32 {
    1 << (bytes | 16).trailing_zeros()
}

impl<'m> Scope<'_, 'm> {
    pub(super) fn loaded(&self, dice: &Dice, want: Want<'m>) -> Value<'m> {
        let ty = self.loadable(dice, want.ty);
        let place = self.readable(&dice.part(0), want.operand(ty));
        self.convert(dice, self.b.load_with(ty, place.ptr, place.access()), want.ty)
    }

    fn loadable(&self, dice: &Dice, ty: Type<'m>) -> Type<'m> {
        let other = self.stored_type(dice);
        if ty.scalar_bits().is_multiple_of(8) && ty.store_size() <= 16 { ty } else { other }
    }

    /// A load whose address overflows, and is wild, for the work-items that a test keeps from it.
    pub(super) fn guarded_load(&self, dice: &Dice, want: Want<'m>) -> Value<'m> {
        let (b, module, ty) = (self.b, self.module(), self.loadable(dice, want.ty));
        let flavor = if want.flavor == Flavor::Uniform { want.flavor } else { Flavor::Affine };
        let free =
            self.value(&dice.part(0), Want::new(module.int(dice.pick(&[32, 32, 64])), flavor, 2));
        let (scale, limit) = (dice.pick(&[1, 1, 2, 3]), dice.pick(&[20, 100, 200]));
        let promise = dice.pick(&[Flags::NSW, Flags::NUW, Flags::NSW | Flags::NUW]);
        let load = || {
            let scaled = b.binary_flagged(BinaryOp::Mul, free, scale, promise);
            let index = b.binary_flagged(BinaryOp::Add, scaled, dice.pick(&[0, 0, 5]), promise);
            let place = self.element(
                self.param(Param::Input),
                16,
                ty,
                self.convert(dice, index, module.i64()),
            );
            vec![b.load_with(ty, place.ptr, place.access())]
        };
        let value = b.if_else(b.ult(free, limit), load, || vec![self.constant(dice, ty)])[0];
        self.convert(dice, value, want.ty)
    }

    /// A byte that each work-item reads from an address of its own, and that is the same for all.
    pub(super) fn plateau(&self) -> Value<'m> {
        let (b, module) = (self.b, self.module());
        let start = b.offset_ptr(self.param(Param::Input), PLATEAU);
        b.load(module.i8(), b.offset_ptr(start, self.global_index(module.i64())))
    }

    /// A place that holds a `want.ty`, whose content is uniform if `want` is.
    pub(super) fn readable(&self, dice: &Dice, want: Want<'m>) -> Place<'m> {
        let shared =
            self.shared_plane.filter(|&it| self.plan.planes[it].cell_bytes >= want.ty.store_size());
        match (dice.below(8), shared) {
            _ if want.flavor == Flavor::Uniform => self.in_table(dice, want),
            (0..5, Some(plane)) => self.in_neighbours_cell(dice, plane, want),
            (0..4, _) => self.in_table(dice, want),
            _ => self.writable(dice, want),
        }
    }

    fn in_table(&self, dice: &Dice, want: Want<'m>) -> Place<'m> {
        let (b, size) = (self.b, want.ty.store_size());
        let (table, count) = match dice.below(8) {
            0 => (*self.constant_table(), (ARRAY_BYTES / size)),
            1 => {
                let cond = self.value(&dice.part(1), want.operand(self.module().i1()));
                (
                    b.select(cond, self.param(Param::Table), self.constant_table()),
                    ARRAY_BYTES / size,
                )
            }
            2 => (self.param(Param::Table), 256),
            // An access past the table's end then meets a guard page.
            3 | 4 => {
                (b.offset_ptr(self.param(Param::Input), BUFFER_BYTES as u64 - 256 * size), 256)
            }
            _ => (self.param(Param::Input), 256),
        };
        self.element(table, 16, want.ty, self.index(&dice.part(0), want, count))
    }

    pub(super) fn constant_table(&self) -> Global<'m> {
        let module = self.module();
        module.global("constants").unwrap_or_else(|| {
            let bytes = module.const_bytes(&crate::noise()[..ARRAY_BYTES as usize]);
            let table = module.add_constant("constants", bytes, AddressSpace::Constant);
            table.set_align(16);
            table
        })
    }

    /// A place for a `want.ty` of up to 16 bytes that only this work-item touches.
    pub(super) fn writable(&self, dice: &Dice, want: Want<'m>) -> Place<'m> {
        let (b, size) = (self.b, want.ty.store_size());
        let fits = |&(number, plane): &(usize, &Plane)| {
            plane.cell_bytes >= size && Some(number) != self.shared_plane
        };
        let planes = self.plan.planes.iter().enumerate().filter(fits).map(|(_, &plane)| plane);
        // A cell that the value fills is one that neighbours' accesses can be merged with.
        let snug = dice.among(planes.clone().filter(|plane| plane.cell_bytes <= 2 * size));
        let plane =
            snug.filter(|_| !dice.one_in(4)).or(dice.among(planes)).unwrap_or(self.plan.planes[0]);
        let (start, room) =
            match (dice.below(12), dice.among(&self.arrays), dice.among(&self.pointers)) {
                (0..3, Some(&array), _) => (array, ARRAY_BYTES),
                (3 | 4, _, Some(&(slot, ty))) => (b.load(ty, slot), POINTEE_BYTES),
                (5, ..) => {
                    let ty = self
                        .module()
                        .ptr_in(dice.pick(&[AddressSpace::Global, AddressSpace::Generic]));
                    (self.pointer(&dice.part(1), ty), POINTEE_BYTES)
                }
                _ => (self.own_cell(dice, plane), plane.cell_bytes),
            };
        self.within(dice, start, room, want)
    }

    /// A place among the `room` bytes at `start`, which is aligned as they are.
    fn within(&self, dice: &Dice, start: Value<'m>, room: u64, want: Want<'m>) -> Place<'m> {
        let (size, want) = (want.ty.store_size(), Want { flavor: Flavor::Varying, ..want });
        if dice.one_in(12) {
            let offset = self.index(&dice.part(0), want, room - size + 1);
            return Place { ptr: self.b.offset_ptr(start, offset), align: 1 };
        }
        self.element(start, alignment(room), want.ty, self.index(&dice.part(0), want, room / size))
    }

    /// Element `index` of tightly packed values of `ty`.
    fn element(&self, base: Value<'m>, align: u32, ty: Type<'m>, index: Value<'m>) -> Place<'m> {
        let size = ty.store_size();
        let source = if ty.size() == size { ty } else { self.module().i8().array(size) };
        let address = InstKind::Gep { source, base, indices: vec![index] };
        Place {
            ptr: self.b.emit_flagged(&address, Flags::IN_BOUNDS),
            align: align.min(alignment(size)),
        }
    }

    /// A pointer of type `ty` to 16 bytes of the work-item's own, or a choice between two.
    pub(super) fn pointer(&self, dice: &Dice, ty: Type<'m>) -> Value<'m> {
        let b = self.b;
        let suits = |space: Option<u32>| {
            space == ty.address_space() || ty.address_space() == Some(AddressSpace::Generic.into())
        };
        let one = || {
            let space = |plane: &Plane| {
                if plane.is_local() { AddressSpace::Local } else { AddressSpace::Global }
            };
            let planes = self
                .plan
                .planes
                .iter()
                .filter(|it| it.is_pointed_to && suits(Some(space(it).into())));
            let plane = dice.among(planes).unwrap_or(&self.plan.planes[0]);
            let array = dice.among(self.arrays.iter().filter(|it| suits(it.ty().address_space())));
            let variable =
                dice.among(self.pointers.iter().filter(|it| suits(it.1.address_space())));
            let pointer = match (dice.below(3), array, variable) {
                (0, Some(&array), _) => b.offset_ptr(array, dice.pick(&[0, POINTEE_BYTES])),
                (1, _, Some(&(slot, ty))) => b.load(ty, slot),
                _ => self.own_cell(dice, *plane),
            };
            b.cast(ir_core::CastOp::AddrSpaceCast, pointer, ty)
        };
        if dice.one_in(2) || !self.keeps(dice) {
            return one();
        }
        let cond = Want::new(self.module().i1(), Flavor::Varying, 1);
        b.select(self.value(&dice.part(0), cond), one(), one())
    }

    pub(super) fn own_cell(&self, dice: &Dice, plane: Plane) -> Value<'m> {
        let ty = self.module().int(dice.pick(&[32, 64]));
        self.cell(
            plane,
            if plane.is_local() { self.local_index(ty) } else { self.global_index(ty) },
        )
    }

    /// A place in the cell of some work-item of the group.
    pub(super) fn in_neighbours_cell(
        &self,
        dice: &Dice,
        plane: usize,
        want: Want<'m>,
    ) -> Place<'m> {
        use ir_core::Axis::X;
        use ir_core::kernel::WorkItem::{LocalId, LocalSize};
        let (b, plane, ty) = (self.b, self.plan.planes[plane], self.module().i32());
        let free = self
            .value(&dice.part(1), Want::new(ty, dice.pick(&[Flavor::Affine, Flavor::Varying]), 1));
        let below = |count| {
            if dice.one_in(2) { b.urem(free, count) } else { b.umin(free, b.sub(count, 1)) }
        };
        let owner = if plane.is_local() {
            below(self.group_items(ty))
        } else {
            let [own, size] = [LocalId, LocalSize].map(|query| b.trunc(self.query(query, X), ty));
            b.add(b.sub(self.global_index(ty), own), below(size))
        };
        self.within(dice, self.cell(plane, owner), plane.cell_bytes, want)
    }

    fn cell(&self, plane: Plane, owner: Value<'m>) -> Value<'m> {
        let (b, module) = (self.b, self.module());
        let last = if plane.is_local() { MAX_GROUP_ITEMS } else { MAX_ITEMS } - 1;
        let number = match plane.order {
            Order::Same => owner,
            Order::Reversed => b.sub(last, owner),
            Order::Overflowed(shift) if !plane.is_local() => {
                b.add(b.sext(b.trunc(b.add(owner, shift), module.i8()), owner.ty()), 128)
            }
            Order::Masked(shift) | Order::Overflowed(shift) => b.and(b.add(owner, shift), last),
            Order::Multiplied(odd) => b.and(b.mul(owner, odd), last),
        };
        let start = match plane.home {
            Home::Buffer(param, offset) => b.offset_ptr(self.param(param), offset),
            Home::LocalParam => self.param(Param::Local),
            Home::LocalVariable => self.local_variable("tile", module.i8().array(LOCAL_BYTES)),
        };
        b.element_ptr(module.i8().array(plane.cell_bytes), start, b.sext(number, module.i64()))
    }

    pub(super) fn local_variable(&self, name: &str, ty: Type<'m>) -> Value<'m> {
        let module = self.module();
        *module.global(name).unwrap_or_else(|| {
            let variable = module.add_global(name, ty, AddressSpace::Local);
            variable.set_initializer(ty.undef());
            variable.set_linkage(ir_core::Linkage::Internal);
            variable.set_align(16);
            variable
        })
    }
}
