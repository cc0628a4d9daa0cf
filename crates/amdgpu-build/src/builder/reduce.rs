//! Reductions and scans over the active lanes of a wave.
//!
//! A full wave takes a few steps: patterns that read other lanes work within rows of 16, and the
//! rows' totals are then joined through scalar registers. Any other wave walks through its active
//! lanes in a scalar loop, since an inactive lane passes nothing on.

use ir_core::Value;
use ir_core::internal::collectives::{combine, identity, neutral};
use ir_core::kernel::Combine;

use super::AmdBuilder;
use super::wave::Dpp;

const ROW: u32 = 16;

/// Whether a lane's own value counts in a scan.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Scan {
    /// It does.
    Inclusive,
    /// It does not, and the first active lane gets the operation's identity.
    Exclusive,
}

impl<'m> AmdBuilder<'m> {
    /// Combines the active lanes' values in each run of `cluster` lanes, a power of two. It splits
    /// the block, as [`Builder::when`](ir_core::Builder::when) does.
    #[track_caller]
    pub fn reduce(&self, how: Combine, value: Value<'m>, cluster: u32) -> Value<'m> {
        let is_valid =
            self.require(cluster.is_power_of_two(), "a cluster's size is a power of two");
        if !is_valid || !self.require_number(value) {
            return value;
        }
        let (value, cluster) = (self.freeze(value), cluster.min(self.chip.wave_size()));
        let active = self.ballot(self.module().const_bool(true));
        let partial = || {
            let lane = self.lane_id();
            vec![self.walk(how, value, active, |other| self.ult(self.xor(other, lane), cluster))]
        };
        self.if_likely(self.eq(active, -1), || vec![self.reduce_full(how, value, cluster)], partial)
            [0]
    }

    /// Combines the values of the active lanes up to each one. It splits the block too.
    #[track_caller]
    pub fn scan(&self, how: Combine, value: Value<'m>, kind: Scan) -> Value<'m> {
        if !self.require_number(value) {
            return value;
        }
        let (value, lane) = (self.freeze(value), self.lane_id());
        let active = self.ballot(self.module().const_bool(true));
        let full = || {
            let through = self.scan_full(how, value, lane);
            vec![if kind == Scan::Inclusive { through } else { self.previous(through, lane) }]
        };
        let end = self.add(lane, u32::from(kind == Scan::Inclusive));
        let partial = || vec![self.walk(how, value, active, |other| self.ult(other, end))];
        let result = self.if_likely(self.eq(active, -1), full, partial)[0];
        if kind == Scan::Inclusive {
            return result;
        }
        self.select(self.eq(self.count_before(active), 0), identity(how, value.ty()), result)
    }

    fn reduce_full(&self, how: Combine, value: Value<'m>, cluster: u32) -> Value<'m> {
        let steps =
            [Dpp::Quad([1, 0, 3, 2]), Dpp::Quad([2, 3, 0, 1]), Dpp::HalfRowMirror, Dpp::RowMirror];
        let steps = steps.into_iter().take(cluster.ilog2() as usize);
        let rows =
            steps.fold(value, |sum, step| combine(self, how, sum, self.dpp(step, sum, None)));
        let half = |first: u32| {
            combine(self, how, self.read_lane(rows, first), self.read_lane(rows, first + ROW))
        };
        match (cluster, self.chip.wave_size()) {
            (..=ROW, _) => rows,
            (_, 32) => half(0),
            (32, _) => self.select(self.ult(self.lane_id(), 32), half(0), half(32)),
            _ => combine(self, how, half(0), half(32)),
        }
    }

    fn scan_full(&self, how: Combine, value: Value<'m>, lane: Value<'m>) -> Value<'m> {
        let nothing = neutral(how, value.ty());
        let step = |sum, from| combine(self, how, self.dpp(from, sum, Some(nothing)), sum);
        let rows = [1, 2, 4, 8].map(Dpp::RowShift).into_iter().fold(value, step);
        if !self.chip.is_rdna() {
            return [Dpp::PreviousRow, Dpp::LowerHalf].into_iter().fold(rows, step);
        }
        let (mut total, mut carried) = (nothing, nothing);
        for first in self.later_rows() {
            total = combine(self, how, total, self.read_lane(rows, first - 1));
            carried = self.select(self.uge(lane, first), total, carried);
        }
        combine(self, how, carried, rows)
    }

    /// The value of the lane before, in a full wave. The first lane gets zero.
    fn previous(&self, value: Value<'m>, lane: Value<'m>) -> Value<'m> {
        if !self.chip.is_rdna() {
            return self.dpp(Dpp::WaveShift, value, None);
        }
        self.later_rows().fold(self.dpp(Dpp::RowShift(1), value, None), |shifted, first| {
            self.select(self.eq(lane, first), self.read_lane(value, first - 1), shifted)
        })
    }

    /// The first lane of each row but the first.
    fn later_rows(&self) -> impl Iterator<Item = u32> + use<> {
        (ROW..self.chip.wave_size()).step_by(ROW as usize)
    }

    /// Combines the values of those `active` lanes that `count`, in order.
    fn walk(
        &self,
        how: Combine,
        value: Value<'m>,
        active: Value<'m>,
        counts: impl FnOnce(Value<'m>) -> Value<'m>,
    ) -> Value<'m> {
        self.do_while(&[active, neutral(how, value.ty())], |state| {
            let (other, left) =
                (self.first_of(state[0]), self.and(state[0], self.sub(state[0], 1)));
            let sum = combine(self, how, state[1], self.read_lane(value, other));
            (self.ne(left, 0), vec![left, self.select(counts(other), sum, state[1])])
        })[1]
    }
}
