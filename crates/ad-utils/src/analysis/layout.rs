//! What each byte of a value, or of a stretch of memory, holds.

use std::fmt;

use ir_core::Type;

/// What a byte is part of.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Kind {
    /// Nothing in the program shows it.
    #[default]
    Unknown,
    /// An integer, or padding.
    Integer,
    /// An address.
    Pointer,
    /// A float of so many bytes.
    Float(u8),
    /// A float in one place and an address, or another sort of float, in another.
    Conflict,
}

impl Kind {
    /// The kind that covers both. An integer yields to anything, since treating one as a float
    /// only wastes work, while the opposite would lose a derivative.
    pub(crate) fn join(self, other: Self) -> Self {
        match (self, other) {
            (kind, Self::Unknown) | (Self::Unknown | Self::Integer, kind) => kind,
            (kind, Self::Integer) => kind,
            (a, b) if a == b => a,
            _ => Self::Conflict,
        }
    }

    pub(crate) fn is_float(self) -> bool {
        matches!(self, Self::Float(_))
    }
}

/// The [`Kind`] of each byte. It prints as runs, such as `{0..8: f64, 8..12: int}`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Layout(pub(crate) Vec<Kind>);

impl Layout {
    /// The kinds, byte by byte.
    pub fn bytes(&self) -> &[Kind] {
        &self.0
    }

    pub(crate) fn filled(kind: Kind, size: usize) -> Self {
        Self(vec![kind; size])
    }

    /// What a type says by itself. A wide integer says nothing: it may carry anything.
    pub(crate) fn of_type(ty: Type<'_>) -> Self {
        let size = ty.store_size() as usize;
        if ty.is_aggregate() {
            let mut layout = Self::filled(Kind::Integer, size);
            for index in 0..ty.member_count() {
                let (Some(member), Some(at)) = (ty.member(index), ty.member_offset(index)) else {
                    continue;
                };
                let inner = Self::of_type(member).0;
                layout.0[at as usize..][..inner.len()].copy_from_slice(&inner);
            }
            return layout;
        }
        let kind = match () {
            () if ty.is_float() => Kind::Float(ty.scalar().store_size() as u8),
            () if ty.is_pointer() => Kind::Pointer,
            () if ty.is_int() && !ty.is_bool() => Kind::Unknown,
            () => Kind::Integer,
        };
        Self::filled(kind, size)
    }

    /// Joins `kinds` into the bytes from `at` on, and says whether that changed any.
    pub(crate) fn absorb(&mut self, at: usize, kinds: &[Kind]) -> bool {
        let mut changed = false;
        for (own, &kind) in self.0.iter_mut().skip(at).zip(kinds) {
            changed |= std::mem::replace(own, own.join(kind)) != *own;
        }
        changed
    }

    pub(crate) fn has(&self, kind: Kind) -> bool {
        self.0.contains(&kind)
    }

    pub(crate) fn has_float(&self) -> bool {
        self.0.iter().any(|kind| kind.is_float())
    }

    /// The runs of one kind, as offset, length and kind.
    pub(crate) fn runs(&self) -> Vec<(usize, usize, Kind)> {
        let mut end = 0;
        let run = |run: &[Kind]| {
            end += run.len();
            (end - run.len(), run.len(), run[0])
        };
        self.0.chunk_by(|a, b| a == b).map(run).collect()
    }

    /// The whole floats, as offset and size.
    pub(crate) fn floats(&self) -> Vec<(usize, usize)> {
        let mut floats = Vec::new();
        for (at, len, kind) in self.runs() {
            if let Kind::Float(size) = kind {
                let size = usize::from(size);
                floats.extend((0..len / size).map(|index| (at + index * size, size)));
            }
        }
        floats
    }

    /// Whether some bytes are only a piece of a float.
    pub(crate) fn has_fragment(&self) -> bool {
        let whole: usize = self.floats().iter().map(|&(_, size)| size).sum();
        whole != self.0.iter().filter(|kind| kind.is_float()).count()
    }

    pub(crate) fn repeats_every(&self, period: usize) -> bool {
        let floats = |kind: Kind| if kind.is_float() { kind } else { Kind::Integer };
        (period..self.0.len()).all(|at| floats(self.0[at]) == floats(self.0[at - period]))
    }

    pub(crate) fn slice(&self, at: usize, len: usize) -> Self {
        Self(self.0.iter().skip(at).take(len).copied().collect())
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unknown => f.write_str("?"),
            Self::Integer => f.write_str("int"),
            Self::Pointer => f.write_str("ptr"),
            Self::Float(size) => write!(f, "f{}", u32::from(*size) * 8),
            Self::Conflict => f.write_str("conflict"),
        }
    }
}

impl fmt::Display for Layout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let run = |(at, len, kind): (usize, usize, Kind)| format!("{at}..{}: {kind}", at + len);
        write!(f, "{{{}}}", self.runs().into_iter().map(run).collect::<Vec<_>>().join(", "))
    }
}

/// Whether `ty` is or contains a float.
pub(crate) fn holds_float(ty: Type<'_>) -> bool {
    holds(ty, &|leaf| leaf.is_float())
}

/// Whether `ty` is or contains a pointer.
pub(crate) fn holds_pointer(ty: Type<'_>) -> bool {
    holds(ty, &|leaf| leaf.is_pointer())
}

/// Whether `ty` is or contains a scalar or vector that passes `test`.
pub(crate) fn holds(ty: Type<'_>, test: &impl Fn(Type<'_>) -> bool) -> bool {
    match ty.kind() {
        ir_core::TypeKind::Struct { fields, .. } => fields.into_iter().any(|ty| holds(ty, test)),
        ir_core::TypeKind::Array { element, .. } => holds(element, test),
        _ => test(ty),
    }
}
