//! A load for each lane, where that beats a gather: for short vectors and structs, which would take
//! a gather for each scalar, and in a loop that takes each lane along a row of its own, as
//! `a[i * n + j]` does, since the rows' starts then stay in scalar registers.

use ir_core::{Access, BinaryOp, Builder, Flags, Inst, InstKind, Type, Value};

use super::Emitter;
use super::access::Indexed;
use crate::leaves;

/// With more lanes, the rows' starts would not fit in the registers.
const MOST_ROWS: u32 = 8;

/// An address whose index is a value of the kernel plus a scalar that all lanes share.
struct Walk<'m> {
    address: Indexed<'m>,
    /// What could not go into the base, because the sum may wrap.
    shared: Value<'m>,
}

impl<'m> Emitter<'_, 'm> {
    /// A vector for each scalar of `load`, if it is of one of the two kinds.
    pub(super) fn load_by_lanes(
        &self,
        load: Inst<'m>,
        ptr: Value<'m>,
        access: Access,
    ) -> Option<Vec<Value<'m>>> {
        let (b, element) = (self.b, packed_form(load.ty(), self.lanes)?);
        let address = self.indexed(ptr)?;
        let walk = self.walk(load, address).filter(|_| self.lanes <= MOST_ROWS);
        let whole = || Walk { address, shared: address.index.ty().zero() };
        let Walk { address, shared } = walk.or_else(|| element.is_vector().then(whole))?;

        let mut starts = self.vector(address.index);
        if !self.mask.is_full() {
            // An idle lane repeats an active one's load, which cannot fault.
            let active = b.splat(b.extract(starts, self.mask.last(b)), self.lanes);
            starts = b.select(self.mask.lanes, starts, active);
        }
        let load = |lane: u32| {
            b.load_with(element, address.at(b, b.add(b.extract(starts, lane), shared)), access)
        };
        let loaded: Vec<_> = (0..self.lanes).map(load).collect();
        if element.is_vector() {
            return Some(transpose(b, &loaded));
        }
        let add_lane = |vector, (lane, scalar): (u32, _)| b.insert(vector, lane, scalar);
        Some(vec![(0..).zip(loaded).fold(element.vector(self.lanes).poison(), add_lane)])
    }

    /// The address with an index that does not change in the loop around `load`, if it has one.
    fn walk(&self, load: Inst<'m>, mut address: Indexed<'m>) -> Option<Walk<'m>> {
        let (b, cfg, loops) = (self.b, self.uniformity.cfg(), self.uniformity.loops());
        let around = loops.innermost(cfg.number(load.block()?)?)?;
        let mut shared = address.index.ty().zero();
        loop {
            let sum = address.index.as_inst()?;
            if !loops[around].contains(cfg.number(sum.block()?)?) {
                return Some(Walk { address, shared });
            }
            let InstKind::Binary { op: BinaryOp::Add, lhs, rhs } = sum.kind() else { return None };
            let split = |term, own| Some((self.uniform(term)?, own));
            let (term, index) = split(lhs, rhs).or_else(|| split(rhs, lhs))?;
            let no_wrap = if address.signed { Flags::NSW } else { Flags::NUW };
            if sum.ty().scalar_bits() == 64 || sum.flags().contains(no_wrap) && shared.is_zero() {
                address.base = address.at(b, term);
            } else {
                shared = b.add(shared, term);
            }
            address.index = index;
        }
    }
}

/// The scalar or short vector that has the same bytes as `ty`, if there is one.
fn packed_form(ty: Type<'_>, lanes: u32) -> Option<Type<'_>> {
    let scalars = leaves::of(ty);
    let (element, count) = (scalars.first()?.1, scalars.len() as u32);
    let mut places = (0..).zip(&scalars);
    if !places.all(|(index, &(at, leaf))| leaf == element && at == index * element.size()) {
        return None;
    }
    match count {
        1 => Some(element),
        2..=4 if count.next_power_of_two() <= lanes && !element.is_pointer() => {
            Some(element.vector(count))
        }
        _ => None,
    }
}

/// Turns a short vector for each lane into a long one for each of their elements. It works on small
/// squares side by side, so that no element moves far.
fn transpose<'m>(b: &Builder<'m>, short: &[Value<'m>]) -> Vec<Value<'m>> {
    let (count, lanes) = (short[0].ty().lanes(), short.len() as u32);
    let side = count.next_power_of_two();
    let row = |first: usize| {
        let padded = |&vector: &Value<'m>| b.shuffle(vector, vector.ty().poison(), 0..side);
        let mut parts: Vec<_> = short[first..].iter().step_by(side as usize).map(padded).collect();
        while parts.len() > 1 {
            let join =
                |pair: &[Value<'m>]| b.shuffle(pair[0], pair[1], 0..2 * pair[0].ty().lanes());
            parts = parts.chunks(2).map(join).collect();
        }
        parts[0]
    };
    let mut rows: Vec<_> = (0..side as usize).map(row).collect();
    for bit in (0..side.ilog2()).map(|power| 1 << power) {
        let exchange = |row: u32| {
            let source = |at: u32| at & !bit | row & bit | if at & bit == 0 { 0 } else { lanes };
            let [low, high] = [row & !bit, row | bit].map(|row| rows[row as usize]);
            b.shuffle(low, high, (0..lanes).map(source))
        };
        rows = (0..side).map(exchange).collect();
    }
    rows.truncate(count as usize);
    rows
}
