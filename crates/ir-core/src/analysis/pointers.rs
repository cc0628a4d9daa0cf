//! Where a pointer comes from, who keeps a copy of it, and whether two can meet.
//!
//! These questions are answered from the pointers' own instructions, without looking into memory,
//! so they are cheap and need no set-up.

use rustc_hash::FxHashSet;

use super::is_no_capture;
use crate::{CastOp, Inst, InstKind, Type, TypeKind, Value, ValueKind};

/// An address as `base + constant + Σ index × scale`, in bytes.
///
/// ```
/// use ir_core::{Module, analysis::Address};
///
/// let module = Module::parse("f.ll", "define ptr @f(ptr %p, i64 %i) {
///     %field = getelementptr { i32, double }, ptr %p, i64 %i, i32 1
///     ret ptr %field }")?;
/// let f = module.function("f").unwrap();
/// let address = Address::of(*f.insts()[0]);
/// assert_eq!((address.base, address.constant), (f.param(0), 8));
/// assert_eq!(address.terms, [(f.param(1), 16)]);
/// # Ok::<(), ir_core::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
#[doc(alias("collectOffset", "getBaseObject", "isPointerArithmeticInst"))]
pub struct Address<'m> {
    /// The pointer that all the arithmetic starts from.
    pub base: Value<'m>,
    /// The part of the offset that is known.
    pub constant: i64,
    /// The other indices, each with its scale.
    pub terms: Vec<(Value<'m>, i64)>,
}

impl<'m> Address<'m> {
    /// Follows `pointer` back through address arithmetic, casts and aliases.
    pub fn of(pointer: Value<'m>) -> Self {
        let mut address = Self { base: pointer, constant: 0, terms: Vec::new() };
        // Unreachable code may define an address by itself.
        let mut seen = FxHashSet::default();
        while seen.insert(address.base) {
            match (address.base.operation(), address.base.value_kind()) {
                (Some(InstKind::Gep { source, base, indices }), _) => {
                    address.base = base;
                    address.add_indices(source, &indices);
                }
                (Some(InstKind::Cast { op: CastOp::AddrSpaceCast, value, .. }), _)
                | (_, ValueKind::Alias(value)) => address.base = value,
                _ => break,
            }
        }
        address
    }

    /// The address that one `getelementptr` selects, taking `base` as an array of `source`.
    #[doc(alias = "getAggregateElementOffset")]
    pub fn of_gep(source: Type<'m>, base: Value<'m>, indices: &[Value<'m>]) -> Self {
        let mut address = Self { base, constant: 0, terms: Vec::new() };
        address.add_indices(source, indices);
        address
    }

    fn add_indices(&mut self, source: Type<'m>, indices: &[Value<'m>]) {
        let mut ty = source;
        for (depth, &index) in indices.iter().enumerate() {
            let known = index.const_splat().and_then(Value::const_i64);
            match ty.kind() {
                TypeKind::Struct { .. } if depth > 0 => {
                    let field = known.unwrap_or(0) as u64;
                    let offset = ty.member_offset(field).unwrap_or(0);
                    self.constant = self.constant.wrapping_add(offset as i64);
                    ty = ty.member(field).unwrap_or(ty);
                    continue;
                }
                TypeKind::Array { element, .. } | TypeKind::Vector { element, .. } if depth > 0 => {
                    ty = element;
                }
                _ => {}
            }
            let scale = ty.size() as i64;
            match known {
                Some(known) => {
                    self.constant = self.constant.wrapping_add(known.wrapping_mul(scale))
                }
                None => self.terms.push((index, scale)),
            }
        }
    }
}

/// Every base that `pointer` may have, looking through phis and selects too.
#[doc(alias = "getBaseObjects")]
pub fn base_objects(pointer: Value<'_>) -> Vec<Value<'_>> {
    let (mut bases, mut seen, mut pending) = (Vec::new(), FxHashSet::default(), vec![pointer]);
    while let Some(pointer) = pending.pop() {
        let base = Address::of(pointer).base;
        if seen.insert(base) {
            match base.operation() {
                Some(InstKind::Phi { incoming, .. }) => {
                    pending.extend(incoming.iter().rev().map(|&(value, _)| value));
                }
                Some(InstKind::Select { then, otherwise, .. }) => pending.extend([otherwise, then]),
                _ => bases.push(base),
            }
        }
    }
    bases
}

/// Whether `base` is memory that no pointer with another base reaches unless it was captured: a
/// stack slot, or a parameter or a call's result that is marked `noalias`.
#[doc(alias = "isNoAlias")]
pub fn is_no_alias(base: Value<'_>) -> bool {
    match base.value_kind() {
        ValueKind::Param(function, index) => {
            let attributes = function.attributes().of_param(index);
            attributes.has("noalias") || attributes.has("byval")
        }
        ValueKind::Inst(inst) => {
            matches!(inst.kind(), InstKind::Alloca { .. })
                || inst.attributes().of_result().has("noalias")
                || inst.callee().is_some_and(|f| f.attributes().of_result().has("noalias"))
        }
        _ => false,
    }
}

/// The instructions that use `pointer` or an address made from it, each with the address that it
/// uses. The arithmetic in between is left out.
#[doc(alias = "findAllUsersOf")]
pub fn pointer_users(pointer: Value<'_>) -> Vec<(Inst<'_>, Value<'_>)> {
    let (mut users, mut seen, mut pending) = (Vec::new(), FxHashSet::default(), vec![pointer]);
    while let Some(address) = pending.pop() {
        for user in address.users() {
            let derives = matches!(
                user.operation(),
                Some(
                    InstKind::Gep { .. }
                        | InstKind::Phi { .. }
                        | InstKind::Select { .. }
                        | InstKind::Cast { op: CastOp::AddrSpaceCast, .. }
                )
            );
            if !derives {
                users.extend(user.as_inst().map(|inst| (inst, address)));
            } else if seen.insert(user) {
                pending.push(user);
            }
        }
    }
    users
}

/// The instructions that may keep a copy of `pointer`, a stack slot, parameter or call's result.
#[doc(alias("notCaptured", "notCapturedBefore"))]
pub fn captures(pointer: Value<'_>) -> Vec<Inst<'_>> {
    let keeps = |&(user, address): &(Inst<'_>, Value<'_>)| match user.kind() {
        InstKind::Load { .. } | InstKind::ICmp { .. } => false,
        InstKind::Store { value, .. } | InstKind::AtomicRmw { value, .. } => value == address,
        InstKind::Call { args, .. } | InstKind::Invoke { args, .. } => {
            (0..args.len()).any(|index| args[index] == address && !is_no_capture(user, index))
        }
        _ => true,
    };
    pointer_users(pointer).into_iter().filter(keeps).map(|(user, _)| user).collect()
}

/// Whether two accesses at the same moment may share a byte. A size is `None` if it is not known.
#[doc(alias = "arePointersGuaranteedNoAlias")]
pub fn may_alias<'m>(a: (Value<'m>, Option<u64>), b: (Value<'m>, Option<u64>)) -> bool {
    let (left, right) = (Address::of(a.0), Address::of(b.0));
    if left.base == right.base && left.terms == right.terms {
        let gap = i128::from(right.constant) - i128::from(left.constant);
        let reach = if gap >= 0 { a.1 } else { b.1 };
        return reach.is_none_or(|size| gap.abs() < size.into());
    }
    may_share_object(a.0, b.0)
}

/// Whether two pointers may point into one object, at any two moments of one call.
pub fn may_share_object<'m>(a: Value<'m>, b: Value<'m>) -> bool {
    let given = |base: Value<'_>| base.is_param() || base.as_global().is_some();
    let hidden_from = |own: Value<'m>, other: Value<'m>| {
        is_no_alias(own) && (given(other) || is_no_alias(other) || captures(own).is_empty())
    };
    let apart = |a: Value<'m>, b: Value<'m>| {
        let both_globals = a.as_global().is_some() && b.as_global().is_some();
        a != b && (both_globals || hidden_from(a, b) || hidden_from(b, a))
    };
    let others = base_objects(b);
    base_objects(a).into_iter().any(|a| others.iter().any(|&b| !apart(a, b)))
}
