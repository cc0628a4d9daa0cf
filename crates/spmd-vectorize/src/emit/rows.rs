//! Loads in a loop that takes each lane along a row of its own, as `a[i * n + j]` does.
//!
//! The rows' starts stay in scalar registers, and scalar loads from them beat a gather.

use ir_core::{Access, BinaryOp, Flags, Inst, InstKind, Value};

use super::Emitter;
use super::access::Indexed;

/// With more lanes, the starts would not fit in the registers.
const MOST_LANES: u32 = 8;

impl<'m> Emitter<'_, 'm> {
    /// `load` of a scalar on all lanes, if its loop moves all their addresses alike.
    pub(super) fn load_along_rows(
        &self,
        load: Inst<'m>,
        ptr: Value<'m>,
        access: Access,
    ) -> Option<Value<'m>> {
        if !self.mask.is_full() || self.lanes > MOST_LANES {
            return None;
        }
        let (cfg, loops) = (self.uniformity.cfg(), self.uniformity.loops());
        let around = loops.innermost(cfg.number(load.block()?)?)?;
        let mut address = self.indexed(ptr)?;
        while loops[around].contains(cfg.number(address.index.as_inst()?.block()?)?) {
            address = self.move_shared_term_to_base(address)?;
        }
        let (b, starts) = (self.b, self.vector(address.index));
        let add_lane = |vector, lane: u32| {
            let at = address.at(b, b.extract(starts, lane));
            b.insert(vector, lane, b.load_with(load.ty(), at, access))
        };
        Some((0..self.lanes).fold(load.ty().vector(self.lanes).poison(), add_lane))
    }

    fn move_shared_term_to_base(&self, address: Indexed<'m>) -> Option<Indexed<'m>> {
        let sum = address.index.as_inst()?;
        let InstKind::Binary { op: BinaryOp::Add, lhs, rhs } = sum.kind() else { return None };
        let no_wrap = if address.signed { Flags::NSW } else { Flags::NUW };
        if sum.ty().scalar_bits() < 64 && !sum.flags().contains(no_wrap) {
            return None;
        }
        let split = |shared, own| Some((self.uniform(shared)?, own));
        let (shared, index) = split(lhs, rhs).or_else(|| split(rhs, lhs))?;
        Some(Indexed { base: address.at(self.b, shared), index, ..address })
    }
}
