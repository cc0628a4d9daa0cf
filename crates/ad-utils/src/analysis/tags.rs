//! What type-based alias tags say about an access.

use ir_core::{Inst, Metadata, Type};

use super::Kind;

/// Starts the names of the tags on a tape's slots, which go on with a number.
pub(crate) const SLOT_PREFIX: &str = "ad.slot.";
/// Ends the name of the tag of a slot that holds a plain integer.
pub(crate) const INTEGER_SLOT: &str = " int";

/// The root of the tags that only say what an access was of, and promise nothing.
const NOTED: &str = "ad.noted";

/// The name of the scalar type that a load or a store is tagged with.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Tag(String);

impl Tag {
    pub(crate) fn of(inst: Inst<'_>) -> Self {
        inst.metadata("tbaa").map(|tag| Self::read(&tag)).unwrap_or_default()
    }

    /// Tags an access of a `float` or a `double`, in a way that says nothing about aliasing.
    pub(crate) fn note_type(access: Inst<'_>, ty: Type<'_>) {
        let module = access.module();
        if ty == module.f32() || ty == module.f64() {
            // Tags with different roots may always alias.
            let (name, zero) = (format!("{NOTED}.{ty}"), Metadata::Constant(module.i64().zero()));
            let root = Metadata::Tuple(vec![Metadata::String(format!("{name}.root"))]);
            let node = Metadata::Tuple(vec![Metadata::String(name), root, zero.clone()]);
            access.set_metadata("tbaa", &[node.clone(), node, zero]);
        }
    }

    /// The tagged fields of a struct that is copied, as offset, size and tag.
    pub(crate) fn fields(copy: Inst<'_>) -> Vec<(u64, u64, Self)> {
        let field = |items: &[Metadata<'_>]| {
            let number = |index: usize| items[index].as_constant()?.const_u64();
            let Metadata::Tuple(tag) = &items[2] else { return None };
            Some((number(0)?, number(1)?, Self::read(tag)))
        };
        let items = copy.metadata("tbaa.struct").unwrap_or_default();
        items.chunks_exact(3).filter_map(field).collect()
    }

    fn read(tag: &[Metadata<'_>]) -> Self {
        let Some(Metadata::Tuple(access)) = tag.get(1) else { return Self::default() };
        Self(access.first().and_then(Metadata::as_str).unwrap_or_default().to_owned())
    }

    pub(crate) fn kind(&self) -> Kind {
        match self.0.as_str() {
            "double" | "ad.noted.double" => Kind::Float(8),
            "float" | "ad.noted.float" => Kind::Float(4),
            "int" | "long" | "long long" | "short" | "bool" | "_Bool" | "__int128" => Kind::Integer,
            name if name.starts_with(SLOT_PREFIX) && name.ends_with(INTEGER_SLOT) => Kind::Integer,
            name if name.ends_with(" pointer") || name.starts_with("p1 ") => Kind::Pointer,
            name if name.starts_with("p2 ") => Kind::Pointer,
            _ => Kind::Unknown,
        }
    }

    /// The number of the tape slot, or 0.
    pub(crate) fn slot(&self) -> u64 {
        let number = self.0.strip_prefix(SLOT_PREFIX).and_then(|rest| rest.split(' ').next());
        number.and_then(|number| number.parse().ok()).unwrap_or(0)
    }

    /// Whether the source language promises that accesses with these tags never meet.
    pub(crate) fn excludes(&self, other: &Self) -> bool {
        let (a, b) = (self.kind(), other.kind());
        let slots = self.slot() != 0 && other.slot() != 0 && self.slot() != other.slot();
        let promised = !self.0.starts_with(NOTED) && !other.0.starts_with(NOTED);
        slots || promised && a != b && a != Kind::Unknown && b != Kind::Unknown
    }
}
