//! What a kernel can report about itself while it runs.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::SourceLoc;

/// Something that a work-item was kept from doing.
///
/// It prints like ``blur.cl:7:12: out-of-bounds read at index 64 of `src`, which has 64 elements``.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Fault {
    /// What went wrong.
    pub kind: FaultKind,
    /// Where, if the kernel has line tables.
    pub loc: Option<SourceLoc>,
    /// The parameter or variable that was accessed, if it has a name.
    pub object: Option<String>,
    /// For an access, the element of the object that it starts in. The elements of an object of
    /// unknown type are bytes.
    pub index: Option<i64>,
    /// The number of elements in the object, if it is known.
    pub len: Option<u64>,
}

impl Fault {
    pub(crate) fn new(
        site: Option<&FaultSite>,
        detail: i64,
        buffer_bytes: impl Fn(u32) -> u64,
    ) -> Self {
        let unlisted =
            FaultSite::new(FaultKind::Failed("the kernel reported a fault".into()), None);
        let FaultSite { kind, loc, object } = site.cloned().unwrap_or(unlisted);
        let element = object.as_ref().map_or(1, |object| object.element_bytes.max(1));
        let len = object.as_ref().map(|object| match object.extent {
            Extent::Bytes(bytes) => bytes / element,
            Extent::Param(param) => buffer_bytes(param) / element,
        });
        let index = kind.is_access().then(|| detail.div_euclid(element.cast_signed().max(1)));
        let object = object.map(|object| object.name).filter(|name| !name.is_empty());
        Self { kind, loc, object, index, len }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(loc) = &self.loc {
            write!(f, "{loc}: ")?;
        }
        write!(f, "{}", self.kind)?;
        if let Some(index) = self.index {
            write!(f, " at index {index}")?;
        }
        let elements = |len| format!("{len} element{}", if len == 1 { "" } else { "s" });
        match (&self.object, self.len) {
            (Some(name), Some(len)) => write!(f, " of `{name}`, which has {}", elements(len)),
            (Some(name), None) => write!(f, " of `{name}`"),
            (None, Some(len)) => write!(f, " of an array of {}", elements(len)),
            (None, None) => Ok(()),
        }
    }
}

impl std::error::Error for Fault {}

/// What can go wrong at a [`FaultSite`].
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum FaultKind {
    /// A read that does not lie wholly inside its object.
    ReadOutOfBounds,
    /// A write or an atomic update that does not lie wholly inside its object.
    WriteOutOfBounds,
    /// A write to constant memory, or to a buffer that was lent only for reading.
    WriteToReadOnly,
    /// An atomic access at an address that is not a multiple of its size.
    Misaligned,
    /// An access through a pointer that is null, or that was never given a value.
    InvalidPointer,
    /// Control came to a place that the kernel says it never reaches.
    Unreachable,
    /// Only some of a work-group's work-items took a branch that leads to a barrier.
    DivergentBarrier,
    /// One of the kernel's own checks failed, with this message.
    Failed(String),
}

impl FaultKind {
    /// Whether the fault's detail is a byte offset in an object.
    #[doc(hidden)]
    pub fn is_access(&self) -> bool {
        use FaultKind::*;
        matches!(self, ReadOutOfBounds | WriteOutOfBounds | WriteToReadOnly | Misaligned)
    }
}

impl fmt::Display for FaultKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::ReadOutOfBounds => "out-of-bounds read",
            Self::WriteOutOfBounds => "out-of-bounds write",
            Self::WriteToReadOnly => "write to read-only memory",
            Self::Misaligned => "misaligned atomic access",
            Self::InvalidPointer => "access through a null or invalid pointer",
            Self::Unreachable => "unreachable code was reached",
            Self::DivergentBarrier => {
                "only some of the work-group take this branch, which decides whether a barrier is reached"
            }
            Self::Failed(message) => message,
        })
    }
}

/// A place where a kernel can fault.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct FaultSite {
    /// What can go wrong.
    pub kind: FaultKind,
    /// Where, if the kernel has line tables.
    pub loc: Option<SourceLoc>,
    /// The object that is accessed.
    #[doc(hidden)]
    pub object: Option<FaultObject>,
}

impl FaultSite {
    /// A site that concerns no object.
    pub fn new(kind: FaultKind, loc: Option<SourceLoc>) -> Self {
        Self { kind, loc, object: None }
    }

    /// A site that accesses `object`.
    #[doc(hidden)]
    pub fn accessing(kind: FaultKind, loc: Option<SourceLoc>, object: FaultObject) -> Self {
        Self { kind, loc, object: Some(object) }
    }
}

/// A parameter or a variable, as a fault's message describes it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct FaultObject {
    /// Its name in the source, or an empty string.
    pub name: String,
    /// The size of its elements, which turns an offset into an index.
    pub element_bytes: u64,
    /// Its size.
    pub extent: Extent,
}

/// The size of a [`FaultObject`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Extent {
    /// This many bytes.
    Bytes(u64),
    /// Whatever is passed for the parameter at this position.
    Param(u32),
}
