//! Effects that only the active lanes have: assignments, memory accesses and calls.

use super::Emitter;
use super::types::is_wide;
use crate::{Access, Builder, Function, Type, Value};

/// A variable on the stack, which LLVM will keep in registers if it can.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Variable<'m> {
    address: Value<'m>,
    ty: Type<'m>,
}

impl<'m> Variable<'m> {
    /// Its stack slot.
    pub fn address(self) -> Value<'m> {
        self.address
    }

    /// The type of what it holds.
    pub fn ty(self) -> Type<'m> {
        self.ty
    }
}

impl<'m> Emitter<'m> {
    /// A new variable that holds `initial`, in the inactive lanes too. It is wide if that is.
    #[doc(alias = "wide_op_alloca")]
    #[track_caller]
    pub fn variable(&self, initial: Value<'m>) -> Variable<'m> {
        let variable = Variable { address: self.alloca(initial.ty()), ty: initial.ty() };
        self.store(variable.address, initial);
        variable
    }

    /// A new variable that is zeroed once, on entry to the function. Unlike a
    /// [`variable`](Self::variable), it can be made in one branch and used in another, as the result
    /// of a function whose type is known only at its first `return`.
    #[track_caller]
    pub fn zeroed(&self, ty: Type<'m>) -> Variable<'m> {
        let address = self.alloca(ty);
        if let Some(slot) = address.as_inst() {
            Builder::after(slot).store(address, ty.zero());
        }
        Variable { address, ty }
    }

    /// What the variable holds.
    #[track_caller]
    pub fn get(&self, variable: Variable<'m>) -> Value<'m> {
        self.load(variable.ty, variable.address)
    }

    /// Assigns to the active lanes of a wide variable. A uniform variable has one value for all
    /// lanes, so it changes whenever any of them gets here.
    #[track_caller]
    pub fn set(&self, variable: Variable<'m>, mut value: Value<'m>) {
        let wide = is_wide(variable.ty);
        if wide {
            value = self.widen(value);
        }
        if value.ty() != variable.ty {
            let message = format!("a variable of type {} cannot hold {}", variable.ty, value.ty());
            return self.module().report_mistake(message);
        }
        if wide && self.active.is_some() {
            let active = self.active_mask();
            value =
                self.map([value, self.get(variable)], |[new, old]| self.select(active, new, old));
        }
        self.store(variable.address, value);
    }

    /// The wide `i1` that says which lanes are running. At least one always is.
    pub fn active_mask(&self) -> Value<'m> {
        match self.active {
            Some(slot) => self.load(self.wide_type(self.module().i1()), slot),
            None => self.constant(true),
        }
    }

    /// A wide `i1` as a value of the [native mask type](Self::native_mask_type).
    #[track_caller]
    pub fn to_native_mask(&self, mask: Value<'m>) -> Value<'m> {
        let (mask, native) = (self.widen(mask), self.native_mask_type());
        if self.width.mask_registers {
            self.zext(self.mask_bits(mask), native)
        } else {
            self.sext(mask, native)
        }
    }

    /// A value of the [native mask type](Self::native_mask_type) as a wide `i1`.
    #[track_caller]
    pub fn native_to_mask(&self, native: Value<'m>) -> Value<'m> {
        if !self.width.mask_registers {
            return self.lt(native, 0);
        }
        let bits = self.trunc(native, self.module().int(self.lanes()));
        self.bitcast(bits, self.wide_type(self.module().i1()))
    }

    /// Reads a `ty` for the active lanes, and gives zeros in the others, which touch no memory.
    ///
    /// At a uniform `address` lies the wide value as a whole: all lanes of its first component,
    /// then all of the next. A wide `address` points each lane at a uniform value of its own.
    /// Either needs only the alignment of a scalar.
    #[track_caller]
    pub fn load_active(&self, ty: Type<'m>, address: Value<'m>) -> Value<'m> {
        let ty = if address.ty().is_vector() { self.wide_type(ty) } else { ty };
        if ty.is_aggregate() {
            let member = |index| {
                let member = ty.member(index).unwrap_or(ty);
                self.load_active(member, self.member_address(ty, address, index))
            };
            return self.compose(ty, &(0..ty.member_count()).map(member).collect::<Vec<_>>());
        }
        let align = ty.scalar().align();
        if !ty.is_vector() || self.active.is_none() {
            return self.load_with(ty, address, Access::aligned(align));
        }
        let stored = self.stored_type(ty);
        let value = self.masked_load(address, self.active_mask(), stored.zero(), align);
        if stored == ty { value } else { self.trunc(value, ty) }
    }

    /// Writes the active lanes of `value`, as [`load_active`](Self::load_active) reads them.
    #[track_caller]
    pub fn store_active(&self, address: Value<'m>, value: Value<'m>) {
        let value = if address.ty().is_vector() { self.widen(value) } else { value };
        let (ty, align) = (value.ty(), value.ty().scalar().align());
        if ty.is_aggregate() {
            for (index, member) in (0..).zip(self.decompose(value)) {
                self.store_active(self.member_address(ty, address, index), member);
            }
        } else if ty.is_vector() && self.active.is_some() {
            let value = self.zext(value, self.stored_type(ty));
            self.masked_store(address, value, self.active_mask(), align);
        } else {
            self.store_with(address, value, Access::aligned(align));
        }
    }

    /// LLVM packs a vector of `i1` into bits, but each lane needs a byte of its own.
    fn stored_type(&self, ty: Type<'m>) -> Type<'m> {
        if ty.is_bool() { ty.with_scalar(self.module().i8()) } else { ty }
    }

    #[track_caller]
    fn member_address(&self, ty: Type<'m>, address: Value<'m>, index: u64) -> Value<'m> {
        let layout = self.memory_type(ty, address.ty().is_vector());
        self.offset_ptr(address, layout.member_offset(index).unwrap_or(0))
    }

    /// How the wide `ty` lies in memory: with arrays for vectors, or with one lane's scalars.
    fn memory_type(&self, ty: Type<'m>, one_lane: bool) -> Type<'m> {
        use crate::TypeKind::{Array, Struct, Vector};
        match ty.kind() {
            Vector { element, .. } if one_lane => element,
            Vector { element, lanes } => element.array(lanes.into()),
            Array { element, len } => self.memory_type(element, one_lane).array(len),
            Struct { fields, .. } if is_wide(ty) => {
                let fields: Vec<_> =
                    fields.iter().map(|&f| self.memory_type(f, one_lane)).collect();
                self.module().struct_type(&fields)
            }
            _ => ty,
        }
    }

    /// Runs what `body` emits once for each active lane, lowest first, and gives it the lane's
    /// index as an `i32`.
    #[track_caller]
    pub fn for_each_active_lane(&self, body: impl FnOnce(Value<'m>)) {
        if self.active.is_none() {
            return body(self.constant(0));
        }
        self.do_while(&[self.mask_bits(self.active_mask())], |left| {
            let lowest = self.elementwise("llvm.cttz", &[left[0], self.constant(true)]);
            body(self.convert_unsigned(lowest, self.module().i32()));
            let rest = self.and(left[0], self.sub(left[0], 1));
            (self.ne(rest, 0), vec![rest])
        });
    }

    /// One lane of a wide value, as a uniform one. A uniform value is the same in every lane.
    #[track_caller]
    pub fn lane(&self, value: Value<'m>, lane: Value<'m>) -> Value<'m> {
        if self.active.is_none() {
            return value;
        }
        self.map([value], |[v]| if v.ty().is_vector() { self.extract(v, lane) } else { v })
    }

    /// Calls a scalar function, such as one of the host's, once for each active lane, with that
    /// lane of each argument. The result is wide, with zeros in the inactive lanes.
    #[track_caller]
    pub fn call_each_lane(&self, function: Function<'m>, args: &[Value<'m>]) -> Value<'m> {
        if self.active.is_none() {
            return self.call(function, args);
        }
        let ty = function.result_type();
        let results = (!ty.is_void()).then(|| self.variable(self.wide_type(ty).zero()));
        self.for_each_active_lane(|lane| {
            let args: Vec<_> = args.iter().map(|&arg| self.lane(arg, lane)).collect();
            let result = self.call(function, &args);
            if let Some(results) = results {
                let here = self.eq(self.lane_indices(), self.widen(lane));
                let merged =
                    self.map([result, self.get(results)], |[new, old]| self.select(here, new, old));
                self.store(results.address, merged);
            }
        });
        results.map_or(ty.poison(), |results| self.get(results))
    }
}
