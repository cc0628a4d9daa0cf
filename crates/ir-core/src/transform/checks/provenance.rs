//! Follows each pointer back to its object, and works out its offset there.
//!
//! Most pointers have one possible object, and an offset that is a sum of their indices, so they
//! cost nothing until a check needs them. Where pointers meet, in a phi or a select, a second phi
//! or select carries the offset, and a third the object's number if there is a choice.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use super::objects::{NOWHERE, ObjectId, Objects};
use super::refuse::refusal;
use crate::analysis::Cfg;
use crate::{Builder, CastOp, Function, Inst, InstKind, Result, Type, TypeKind, Value};

/// The most objects that one pointer may choose among. Each costs code at each of its accesses.
pub(super) const MAX_CHOICES: usize = 256;
/// The most terms that an offset keeps apart.
const MAX_TERMS: usize = 8;

/// Where a pointer points.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Place<'m> {
    /// The objects that it may point into. There is at least one.
    pub(super) choices: BTreeSet<ObjectId>,
    /// The one that it does, as an `i32`.
    pub(super) object: Value<'m>,
    pub(super) offset: Offset<'m>,
}

/// A number of bytes, modulo 2⁶⁴ as addresses are.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Offset<'m> {
    pub(super) terms: Vec<Term<'m>>,
    pub(super) constant: i64,
}

/// An integer of any width, made 64 bits wide and scaled.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Term<'m> {
    pub(super) index: Value<'m>,
    pub(super) is_signed: bool,
    pub(super) scale: i64,
}

pub(super) struct Provenance<'a, 'm> {
    objects: &'a Objects<'m>,
    choices: FxHashMap<Value<'m>, BTreeSet<ObjectId>>,
    places: FxHashMap<Value<'m>, Place<'m>>,
}

impl<'a, 'm> Provenance<'a, 'm> {
    /// Expects that no pointer comes from memory or from an aggregate.
    pub(super) fn trace(kernel: Function<'m>, objects: &'a Objects<'m>) -> Result<Self> {
        let is_derived = |inst: &Inst<'m>| is_pointer(inst.ty()) && !sources(**inst).is_empty();
        let cfg = Cfg::new(kernel);
        let insts = cfg.blocks().iter().flat_map(|block| block.insts());
        let pointers: Vec<_> = insts.filter(is_derived).collect();
        let mut this =
            Self { objects, choices: FxHashMap::default(), places: FxHashMap::default() };
        this.find_choices(&pointers)?;
        for &pointer in &pointers {
            let place = this.derive(pointer);
            this.places.insert(*pointer, place);
        }
        pointers.into_iter().filter(|pointer| pointer.is_phi()).for_each(|phi| this.close_phi(phi));
        Ok(this)
    }

    /// Where `pointer` points. What cannot be traced points nowhere.
    pub(super) fn place(&self, pointer: Value<'m>) -> Place<'m> {
        self.places.get(&pointer).cloned().unwrap_or_else(|| {
            let (object, constant) = constant_place(pointer, self.objects);
            Place {
                choices: [object].into(),
                object: pointer.module().i32().const_int(object),
                offset: Offset { terms: Vec::new(), constant },
            }
        })
    }

    fn find_choices(&mut self, pointers: &[Inst<'m>]) -> Result<()> {
        self.choices.extend(pointers.iter().map(|&pointer| (*pointer, BTreeSet::new())));
        let mut pending: Vec<_> = pointers.iter().rev().copied().collect();
        while let Some(pointer) = pending.pop() {
            let of = |source| match self.choices.get(&source) {
                Some(choices) => choices.clone(),
                None => [constant_place(source, self.objects).0].into(),
            };
            let reach =
                |id| if self.objects[id].is_reachable_by(pointer.ty()) { id } else { NOWHERE };
            let choices: BTreeSet<_> =
                sources(*pointer).into_iter().flat_map(of).map(reach).collect();
            if choices.len() > MAX_CHOICES {
                let construct = format!("a pointer to one of more than {MAX_CHOICES} objects");
                return Err(refusal(&construct, pointer.source_loc()));
            }
            if self.choices[&*pointer] != choices {
                self.choices.insert(*pointer, choices);
                let users = pointer.inst_users().into_iter();
                pending.extend(users.filter(|user| self.choices.contains_key(user)));
            }
        }
        Ok(())
    }

    fn derive(&self, pointer: Inst<'m>) -> Place<'m> {
        let (b, module) = (Builder::before(pointer), pointer.module());
        let choices = self.choices[&*pointer].clone();
        let only = choices.first().filter(|_| choices.len() == 1);
        let only = only.map(|&id| module.i32().const_int(id));
        let (object, offset) = match pointer.kind() {
            InstKind::Gep { source, base, indices } => {
                let Place { object, mut offset, .. } = self.place(base);
                offset.step(source, &indices);
                let is_long = offset.terms.len() > MAX_TERMS;
                (object, if is_long { Offset::of(offset.emit(&b)) } else { offset })
            }
            InstKind::Select { cond, then, otherwise } => {
                let (then, otherwise) = (self.place(then), self.place(otherwise));
                let object = only.unwrap_or_else(|| b.select(cond, then.object, otherwise.object));
                (
                    object,
                    Offset::of(b.select(cond, then.offset.emit(&b), otherwise.offset.emit(&b))),
                )
            }
            InstKind::Cast { value, .. } => {
                let from = self.place(value);
                let lose = |object, &lost: &ObjectId| b.select(b.eq(object, lost), NOWHERE, object);
                (from.choices.difference(&choices).fold(from.object, lose), from.offset)
            }
            _ => {
                let object = only.unwrap_or_else(|| *b.phi(module.i32(), &[]));
                (object, Offset::of(*b.phi(module.i64(), &[])))
            }
        };
        Place { choices, object: only.unwrap_or(object), offset }
    }

    /// Gives the edges to the phis that go with the phi `pointer`.
    fn close_phi(&self, pointer: Inst<'m>) {
        let place = &self.places[&*pointer];
        let offset = place.offset.terms.first().and_then(|term| term.index.as_inst());
        // A block with two edges to here must give the very same value on both.
        let mut offsets = FxHashMap::default();
        for (value, from) in pointer.incoming() {
            let (incoming, Some(end)) = (self.place(value), from.terminator()) else { continue };
            let bytes =
                *offsets.entry(from).or_insert_with(|| incoming.offset.emit(&Builder::before(end)));
            offset.inspect(|phi| phi.add_incoming(bytes, from));
            place.object.as_inst().inspect(|phi| phi.add_incoming(incoming.object, from));
        }
    }
}

impl<'m> Place<'m> {
    /// Emits what `of` gives for the object that is pointed into.
    pub(super) fn choose(
        &self,
        b: &Builder<'m>,
        mut of: impl FnMut(ObjectId) -> Value<'m>,
    ) -> Value<'m> {
        let mut ids = self.choices.iter().copied();
        let first = of(ids.next().unwrap_or(NOWHERE));
        ids.fold(first, |others, id| b.select(b.eq(self.object, id), of(id), others))
    }
}

impl<'m> Offset<'m> {
    fn of(bytes: Value<'m>) -> Self {
        Self { terms: vec![Term { index: bytes, is_signed: true, scale: 1 }], constant: 0 }
    }

    /// Adds what a `getelementptr` does.
    fn step(&mut self, source: Type<'m>, indices: &[Value<'m>]) {
        let Some((&first, rest)) = indices.split_first() else { return };
        self.add(first, source.size());
        let mut ty = source;
        for &index in rest {
            ty = match ty.kind() {
                TypeKind::Array { element, .. } | TypeKind::Vector { element, .. } => {
                    self.add(index, element.size());
                    element
                }
                _ => {
                    let field = index.const_u64().unwrap_or(0);
                    let bytes = ty.member_offset(field).unwrap_or(0);
                    self.constant = self.constant.wrapping_add_unsigned(bytes);
                    ty.member(field).unwrap_or(ty)
                }
            };
        }
    }

    fn add(&mut self, index: Value<'m>, scale: u64) {
        let scale = scale.cast_signed();
        if let Some(index) = index.const_i64() {
            self.constant = self.constant.wrapping_add(index.wrapping_mul(scale));
        } else if scale != 0 {
            self.terms.push(match index.operation() {
                Some(InstKind::Cast { op: op @ (CastOp::SExt | CastOp::ZExt), value, .. }) => {
                    Term { index: value, is_signed: op == CastOp::SExt, scale }
                }
                _ => Term { index, is_signed: true, scale },
            });
        }
    }

    /// Emits it as an `i64`.
    pub(super) fn emit(&self, b: &Builder<'m>) -> Value<'m> {
        let i64 = b.module().i64();
        let terms = self.terms.iter().map(|term| {
            let wide = term.widened(b, i64);
            if term.scale == 1 { wide } else { b.mul(wide, term.scale) }
        });
        let constant = (self.constant != 0).then(|| i64.const_int(self.constant));
        terms.chain(constant).reduce(|sum, term| b.add(sum, term)).unwrap_or(i64.zero())
    }

    /// The greatest power of two, up to `limit`, that it is always a multiple of.
    pub(super) fn alignment(&self, limit: u32) -> u32 {
        let bits = self
            .terms
            .iter()
            .fold(self.constant | i64::from(limit), |bits, term| bits | term.scale);
        1 << bits.trailing_zeros()
    }
}

impl<'m> Term<'m> {
    /// Emits the index as the integer type `ty`.
    pub(super) fn widened(self, b: &Builder<'m>, ty: Type<'m>) -> Value<'m> {
        if self.is_signed {
            b.convert_signed(self.index, ty)
        } else {
            b.convert_unsigned(self.index, ty)
        }
    }
}

/// Whether `ty` is a single pointer.
pub(super) fn is_pointer(ty: Type<'_>) -> bool {
    ty.is_pointer() && !ty.is_vector()
}

/// The pointers that `pointer` is computed from.
pub(super) fn sources(pointer: Value<'_>) -> Vec<Value<'_>> {
    match pointer.operation() {
        Some(InstKind::Gep { base, .. }) => vec![base],
        Some(InstKind::Cast { op: CastOp::AddrSpaceCast, value, .. }) => vec![value],
        Some(InstKind::Select { then, otherwise, .. }) => vec![then, otherwise],
        Some(InstKind::Phi { incoming, .. }) => incoming.into_iter().map(|edge| edge.0).collect(),
        _ => Vec::new(),
    }
}

/// The bytes that a `getelementptr` adds, if its indices are constants.
pub(super) fn constant_offset<'m>(source: Type<'m>, indices: &[Value<'m>]) -> Option<i64> {
    let mut offset = Offset::default();
    offset.step(source, indices);
    (offset.terms.is_empty() && indices.iter().all(|index| !index.ty().is_vector()))
        .then_some(offset.constant)
}

/// The object and the offset of an object's own address, or of a constant expression.
pub(super) fn constant_place<'m>(pointer: Value<'m>, objects: &Objects<'m>) -> (ObjectId, i64) {
    if let Some(object) = objects.at(pointer) {
        return (object, 0);
    }
    let (from, step) = match pointer.operation().filter(|_| pointer.is_constant()) {
        Some(InstKind::Cast { op: CastOp::AddrSpaceCast, value, .. }) => (value, Some(0)),
        Some(InstKind::Gep { source, base, indices }) => (base, constant_offset(source, &indices)),
        _ => return (NOWHERE, 0),
    };
    let (object, offset) = constant_place(from, objects);
    match step {
        Some(step) if objects[object].is_reachable_by(pointer.ty()) => {
            (object, offset.wrapping_add(step))
        }
        _ => (NOWHERE, 0),
    }
}
