//! Notes on what makes a kernel slow.

use std::fmt;

use ir_core::{Inst, SourceLoc};

/// Something that costs time. It prints as `file:line:column: what: why`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub struct Remark {
    /// Where in the source.
    pub loc: Option<SourceLoc>,
    /// What it is.
    pub kind: RemarkKind,
    /// Why it arose.
    pub reason: String,
}

/// The sorts of [`Remark`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum RemarkKind {
    /// The whole kernel runs one work-item at a time.
    Scalar,
    /// One operation runs for each lane in turn.
    LaneByLane,
    /// A load from an address for each lane.
    Gather,
    /// A store to an address for each lane.
    Scatter,
    /// A branch that lanes can disagree on, so both ways may run.
    DivergentBranch,
}

impl Remark {
    pub(crate) fn at(inst: Inst<'_>, kind: RemarkKind, reason: impl Into<String>) -> Self {
        Self { loc: inst.source_loc(), kind, reason: reason.into() }
    }
}

impl fmt::Display for Remark {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(loc) = &self.loc {
            write!(f, "{loc}: ")?;
        }
        let what = match self.kind {
            RemarkKind::Scalar => "not vectorized",
            RemarkKind::LaneByLane => "runs lane by lane",
            RemarkKind::Gather => "gather",
            RemarkKind::Scatter => "scatter",
            RemarkKind::DivergentBranch => "divergent branch",
        };
        write!(f, "{what}: {}", self.reason)
    }
}
