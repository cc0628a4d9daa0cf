//! Models of the intrinsics through which the lanes of a sub-group see each other's values.

use crate::code::Cell;

/// An intrinsic that lanes wait for each other at, and that gives each a function of all their
/// arguments. A vector is exchanged element by element.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Exchange {
    /// The argument whose bits name the lanes that meet. Without one, they are those that control
    /// flow brings there together.
    pub(crate) members: Option<usize>,
    /// One lane's result. Bits beyond the result's width are dropped.
    pub(crate) result: fn(&Meeting<'_>) -> Cell,
}

/// The lanes that have met, as one of them sees it.
pub(crate) struct Meeting<'a> {
    /// The lane whose result is asked for.
    pub(crate) lane: u64,
    /// The lanes that are there, in rising order.
    pub(crate) present: &'a [u64],
    /// For each argument, its value in each of those lanes.
    pub(crate) args: &'a [Vec<Cell>],
}

impl Meeting<'_> {
    /// This lane's argument.
    pub(crate) fn own(&self, arg: usize) -> Cell {
        self.of(self.lane, arg).unwrap_or_default()
    }

    /// Another lane's argument, if that lane is there.
    pub(crate) fn of(&self, lane: u64, arg: usize) -> Option<Cell> {
        Some(self.args.get(arg)?[self.present.binary_search(&lane).ok()?])
    }

    /// A bit for each lane that is there and whose argument is true.
    pub(crate) fn ballot(&self, arg: usize) -> Cell {
        let votes = self.present.iter().filter_map(|&lane| Some((lane, self.of(lane, arg)?)));
        votes.fold(Cell::new(0), |all, (lane, vote)| Cell {
            bits: all.bits | (vote.bits & 1) << lane,
            undefined: all.undefined | (vote.undefined & 1) << lane,
            origin: if vote.undefined == 0 { all.origin } else { vote.origin },
        })
    }
}
