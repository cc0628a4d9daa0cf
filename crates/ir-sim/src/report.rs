//! What the checks found.

use std::fmt;

use kernel_abi::{DeviceError, SourceLoc};

/// The findings of one launch, in the order that they first occurred. It prints like this:
///
/// ```text
/// 1 finding in kernel `shift`
///
/// shift.cl:4:13: data race on local `tile` at byte 4 (the first of 7 times)
///   work-item 1 (local id 1 in group 0) writes at shift.cl:4:13
///       4 | tile[i] = data[i];
///   work-item 0 (local id 0 in group 0) reads at shift.cl:5:15
///       5 | data[i] = tile[(i + 1) % 8];
/// ```
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub struct Report {
    /// The kernel's name.
    pub kernel: String,
    /// One for each distinct kind and place. There is at least one.
    pub findings: Vec<Finding>,
}

impl Report {
    /// The report in a launch's error, if it holds one.
    pub fn of(error: &DeviceError) -> Option<&Self> {
        if let DeviceError::Findings(report) = error { report.downcast_ref() } else { None }
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let count = self.findings.len();
        write!(
            f,
            "{count} finding{} in kernel `{}`",
            if count == 1 { "" } else { "s" },
            self.kernel
        )?;
        self.findings.iter().try_for_each(|finding| write!(f, "\n\n{finding}"))
    }
}

/// One fault in a kernel.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Finding {
    /// What kind of fault it is.
    pub kind: FindingKind,
    /// One line that describes its first occurrence.
    pub message: String,
    /// The parameter or variable concerned. For an uninitialised value, the one that it came from.
    pub variable: Option<String>,
    /// Where it was noticed.
    pub at: Witness,
    /// The earlier access of a race, or a work-item that is not at the barrier.
    pub other: Option<Witness>,
    /// How often it occurred.
    pub count: u64,
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(loc) = &self.at.loc {
            write!(f, "{loc}: ")?;
        }
        f.write_str(&self.message)?;
        if self.count > 1 {
            write!(f, " (the first of {} times)", self.count)?;
        }
        std::iter::once(&self.at).chain(&self.other).try_for_each(|it| write!(f, "\n{it}"))
    }
}

/// The kinds of fault that are checked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum FindingKind {
    /// An access that does not lie wholly inside its buffer or variable, or goes through null.
    OutOfBounds,
    /// An access at an address that is not a multiple of its alignment.
    Misaligned,
    /// Two work-items touch one byte in no fixed order, one writes it, and one is not atomic.
    DataRace,
    /// A barrier or a work-group operation that only some of the group reach.
    DivergentBarrier,
    /// A branch depends on a value that was never initialised.
    UninitializedBranch,
    /// An address depends on a value that was never initialised.
    UninitializedAddress,
    /// A value that was never initialised is written to global memory, or is otherwise put out.
    UninitializedOutput,
    /// A write to constant memory, or to a slice that was lent only for reading.
    WriteToReadOnly,
    /// An image is used with the functions for another channel type, or is sampled at a coordinate
    /// that is not finite.
    ImageMisuse,
    /// A work-group ran past [`Options::step_limit`](crate::Options::step_limit).
    StepLimit,
    /// Control came to `unreachable` or to a trap.
    Unreachable,
}

/// A work-item's part in a [`Finding`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Witness {
    /// What it does, such as "reads" or "has returned".
    pub action: &'static str,
    /// The work-item.
    pub work_item: WorkItemId,
    /// Where, if the kernel has line tables.
    pub loc: Option<SourceLoc>,
    /// That line of the source, trimmed, if the kernel carries its source or the file can be read.
    pub source_line: Option<String>,
}

impl fmt::Display for Witness {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "  {} {}", self.work_item, self.action)?;
        match (&self.loc, &self.source_line) {
            (Some(loc), Some(text)) => write!(f, " at {loc}\n  {:5} | {text}", loc.line),
            (Some(loc), None) => write!(f, " at {loc}"),
            (None, _) => Ok(()),
        }
    }
}

/// A work-item's place in a launch.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct WorkItemId {
    /// Its global id, offset included.
    pub global: [u64; 3],
    /// Its id in its work-group.
    pub local: [u64; 3],
    /// Its work-group's id.
    pub group: [u64; 3],
    /// The launch's number of dimensions.
    pub dims: u32,
}

impl fmt::Display for WorkItemId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [global, local, group] = [self.global, self.local, self.group].map(|id| {
            let axes: Vec<_> = id.iter().take(self.dims as usize).map(u64::to_string).collect();
            axes.join(",")
        });
        write!(f, "work-item {global} (local id {local} in group {group})")
    }
}
