//! Helpers for IR from Julia, whose collector must be able to find every pointer to an object.
//!
//! Such pointers have address spaces of their own. A function that returns a struct with some of
//! them takes two buffers: one for the struct, and one that the collector knows of, where the same
//! pointers are stored as *roots*. A front end that calls a derivative needs to do the same for
//! the shadow of that struct.
//!
//! ```
//! use ad_utils::julia::{self, Move, Space, TrackedPointers};
//! use ir_core::{Builder, Module};
//!
//! let module = Module::new("wrapper");
//! let object = Space::Tracked.pointer(&module);
//! let result = module.struct_type(&[object, module.f64(), object]);
//! assert_eq!(TrackedPointers::of(result).count, 2);
//!
//! let f = module.add_function("root", module.void().function(&[module.ptr(), module.ptr()]));
//! let b = Builder::at_end(f.append_block("entry"));
//! julia::move_roots(&b, Move::MemoryToRoots, result, f.param(0), f.param(1));
//! b.ret_void();
//! module.verify()?;
//! # Ok::<(), ir_core::Error>(())
//! ```

use ir_core::{Builder, Inst, Module, Type, TypeKind, Value};

use crate::analysis::layout::holds;
use crate::known::direct_callee;

/// The address spaces that the collector looks at.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[doc(alias = "AddressSpace")]
pub enum Space {
    /// The start of an object, which the pointer keeps alive.
    Tracked = 10,
    /// An address inside an object.
    Derived = 11,
    /// An object that the callee keeps alive.
    CalleeRooted = 12,
    /// An address in the data that an object owns, such as an array's elements.
    Loaded = 13,
}

impl Space {
    /// The space of a pointer type, if it is one of these.
    #[doc(alias = "isSpecialPtr")]
    pub fn of(ty: Type<'_>) -> Option<Self> {
        let all = [Self::Tracked, Self::Derived, Self::CalleeRooted, Self::Loaded];
        all.into_iter().find(|&space| ty.kind() == TypeKind::Pointer(space as u32))
    }

    /// The type that a pointer has once it is cast into this space.
    #[doc(alias = "changePointerAddrSpace")]
    pub fn pointer(self, module: &Module) -> Type<'_> {
        module.ptr_in(self as u32)
    }
}

/// The pointers in a type that the collector looks at.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[doc(alias = "CountTrackedPointers")]
pub struct TrackedPointers {
    /// How many there are.
    pub count: u64,
    /// Whether there are some, and nothing else. Such a struct needs no separate roots.
    pub all: bool,
    /// Whether one of them is not in [`Space::Tracked`].
    pub derived: bool,
}

impl TrackedPointers {
    /// Counts them.
    pub fn of(ty: Type<'_>) -> Self {
        let (members, times) = match ty.kind() {
            TypeKind::Struct { fields, .. } => (fields, 1),
            TypeKind::Array { element, .. } | TypeKind::Vector { element, .. } => {
                (vec![element], ty.member_count())
            }
            _ => {
                let space = Space::of(ty);
                let derived = space.is_some_and(|space| space != Space::Tracked);
                return Self { count: space.is_some().into(), all: space.is_some(), derived };
            }
        };
        let members: Vec<_> = members.into_iter().map(Self::of).collect();
        let count = members
            .iter()
            .fold(0u64, |sum, own| sum.saturating_add(own.count))
            .saturating_mul(times);
        let (all, derived) =
            (members.iter().all(|own| own.all), members.iter().any(|own| own.derived));
        Self { count, all: all && count > 0, derived: derived && count > 0 }
    }
}

/// Whether a type has a pointer that the collector looks at.
#[doc(alias = "anyJuliaObjects")]
pub fn holds_objects(ty: Type<'_>) -> bool {
    holds(ty, &|leaf| Space::of(leaf.scalar()).is_some())
}

/// Emits code that takes those pointers out of a value, in order.
#[doc(alias = "getJuliaObjects")]
pub fn objects<'m>(b: &Builder<'m>, value: Value<'m>) -> Vec<Value<'m>> {
    let mut found = Vec::new();
    replace_objects(b, value, &mut |object| {
        found.push(object);
        object
    });
    found
}

fn replace_objects<'m>(
    b: &Builder<'m>,
    value: Value<'m>,
    new: &mut dyn FnMut(Value<'m>) -> Value<'m>,
) -> Value<'m> {
    let ty = value.ty();
    if Space::of(ty).is_some() {
        return new(value);
    }
    let members = (0..ty.member_count()).filter(|&at| ty.member(at).is_some_and(holds_objects));
    members.fold(value, |whole, at| {
        let (old, member) = (b.extract(whole, at), &mut *new);
        let replaced = replace_objects(b, old, member);
        if replaced == old { whole } else { b.insert(whole, at, replaced) }
    })
}

/// A value for a place that nothing will read: undefined, unless the collector may look at it.
#[doc(alias = "getUndefinedValueForType")]
pub fn placeholder(ty: Type<'_>) -> Value<'_> {
    if holds_objects(ty) { ty.zero() } else { ty.undef() }
}

/// What [`move_roots`] does with a struct's pointers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[doc(alias = "SRetRootMovement")]
pub enum Move {
    /// Stores those of the struct at an address as roots.
    MemoryToRoots,
    /// Stores those of a struct value as roots.
    ValueToRoots,
    /// Puts the roots in their places in a struct value.
    RootsToValue,
    /// Puts the roots in their places in the struct at an address.
    RootsToMemory,
    /// Replaces those of a struct value by nulls.
    Clear,
}

/// Emits a move between `subject`, which is a `ty` or its address, and the array at `roots`. Gives
/// the struct as it is afterwards.
#[doc(alias = "moveSRetToFromRoots")]
pub fn move_roots<'m>(
    b: &Builder<'m>,
    how: Move,
    ty: Type<'m>,
    subject: Value<'m>,
    roots: Value<'m>,
) -> Value<'m> {
    let in_memory = matches!(how, Move::MemoryToRoots | Move::RootsToMemory);
    let (value, mut next) = (if in_memory { b.load(ty, subject) } else { subject }, 0);
    let result = replace_objects(b, value, &mut |object| {
        next += 1;
        let root = || b.element_ptr(object.ty(), roots, next - 1);
        match how {
            Move::MemoryToRoots | Move::ValueToRoots => {
                b.store(root(), object);
                object
            }
            Move::RootsToValue | Move::RootsToMemory => b.load(object.ty(), root()),
            Move::Clear => placeholder(object.ty()),
        }
    });
    if how == Move::RootsToMemory {
        b.store(subject, result);
    }
    result
}

/// What [`copy_untracked`] does where the pointers that it leaves out would go.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TrackedPlaces {
    /// Leaves what is there.
    Keep,
    /// Stores nulls.
    Clear,
}

/// Emits a copy of the `ty` at `source` to `dest`, without the pointers that the collector looks
/// at. `places` says what becomes of their places in `dest`.
#[doc(alias = "copyNonJLValueInto")]
pub fn copy_untracked<'m>(
    b: &Builder<'m>,
    ty: Type<'m>,
    dest: Value<'m>,
    source: Value<'m>,
    places: TrackedPlaces,
) {
    if !holds_objects(ty) {
        b.store(dest, b.load(ty, source));
    } else if ty.is_aggregate() {
        for index in 0..ty.member_count() {
            if let (Some(member), Some(at)) = (ty.member(index), ty.member_offset(index)) {
                copy_untracked(b, member, b.offset_ptr(dest, at), b.offset_ptr(source, at), places);
            }
        }
    } else if places == TrackedPlaces::Clear {
        b.store(dest, placeholder(ty));
    }
}

const ROOTS: &str = "enzymejl_returnRoots";

fn param_attributes(
    call: Inst<'_>,
    position: usize,
) -> impl Iterator<Item = ir_core::Attributes<'_>> {
    let sets = [call.attributes()].into_iter().chain(direct_callee(call).map(|f| f.attributes()));
    sets.map(move |set| set.of_param(position))
}

/// The number of roots that a call returns through its argument at `position`. Enzyme.jl states it
/// in an attribute. In Julia's own IR, they follow the struct.
#[doc(alias = "convertRRootCountFromString")]
pub fn returned_roots(call: Inst<'_>, position: usize) -> Option<u64> {
    if let Some(count) = param_attributes(call, position).find_map(|set| set.string(ROOTS)) {
        return count.parse().ok();
    }
    let returned = TrackedPointers::of(param_attributes(call, 0).find_map(|set| set.ty("sret"))?);
    (position == 1 && returned.count > 0 && !returned.all).then_some(returned.count)
}

/// The arguments through which a call returns a struct, its roots or the bytes of a union.
#[doc(alias = "hasSRetRRootsOrUnionSRet")]
pub fn result_pointers(call: Inst<'_>) -> Vec<Value<'_>> {
    let returns = |&(position, _): &(usize, Value<'_>)| {
        let is_marked =
            |set: ir_core::Attributes<'_>| set.has("sret") || set.has("enzymejl_sret_union_bytes");
        param_attributes(call, position).any(is_marked) || returned_roots(call, position).is_some()
    };
    call.args().into_iter().enumerate().filter(returns).map(|(_, arg)| arg).collect()
}
