//! `!enzyme_truetype`, with which a front end says what the bytes of a copy hold.
//!
//! It lists kinds, each with the offset where it starts: `!{!"Float@double", i64 0, !"Integer",
//! i64 16}`. Each lasts until the next one, and the last until the end of the copy.

use ir_core::{Inst, Metadata};

use super::{Kind, Layout};

/// A longer run is taken to be an array.
const LONGEST_RUN: u64 = 4096;

/// Runs of one kind, as start, end and kind.
#[derive(Debug, Default, PartialEq)]
pub(super) struct TrueType(Vec<(u64, u64, Kind)>);

impl TrueType {
    /// Reads a copy's `!enzyme_truetype`.
    #[doc(alias = "parseTrueType")]
    pub(super) fn of(copy: Inst<'_>) -> Self {
        let items = copy.metadata("enzyme_truetype").unwrap_or_default();
        let entry = |pair: &[Metadata<'_>]| {
            let kind = match pair[0].as_str()? {
                "Float@double" => Kind::Float(8),
                "Float@float" => Kind::Float(4),
                "Float@half" => Kind::Float(2),
                "Integer" => Kind::Integer,
                "Pointer" => Kind::Pointer,
                _ => Kind::Unknown,
            };
            Some((pair[1].as_constant()?.const_u64()?, kind))
        };
        let mut starts: Vec<_> = items.chunks_exact(2).filter_map(entry).collect();
        starts.dedup_by_key(|(_, kind)| *kind);
        let ends = starts.iter().skip(1).map(|&(start, _)| start).chain([u64::MAX]);
        Self(starts.iter().zip(ends).map(|(&(start, kind), end)| (start, end, kind)).collect())
    }

    /// What it says of `len` bytes from `start` on, or of all the rest.
    #[doc(alias = "sliceTrueType")]
    pub(super) fn slice(self, start: u64, len: Option<u64>) -> Self {
        let limit = start.saturating_add(len.unwrap_or(u64::MAX));
        let clip = |(from, to, kind): (u64, u64, Kind)| {
            let (from, to) = (from.max(start), to.min(limit));
            (from < to).then(|| (from - start, to - start, kind))
        };
        Self(self.0.into_iter().filter_map(clip).collect())
    }

    /// The offset, the stride and the layout of each fact that follows. Type analysis has no bounds
    /// for an array, so a long run among others gives none at all.
    pub(super) fn facts(self) -> Vec<(u64, u64, Layout)> {
        match self.0[..] {
            [(0, end, kind)] if end > LONGEST_RUN => {
                let size = if let Kind::Float(size) = kind { size } else { 8 };
                vec![(0, size.into(), Layout::filled(kind, size.into()))]
            }
            _ if self.0.iter().any(|&(_, end, _)| end > LONGEST_RUN) => Vec::new(),
            _ => {
                let fact = |&(from, to, kind): &(u64, u64, Kind)| {
                    (from, 0, Layout::filled(kind, (to - from) as usize))
                };
                self.0.iter().map(fact).collect()
            }
        }
    }
}
