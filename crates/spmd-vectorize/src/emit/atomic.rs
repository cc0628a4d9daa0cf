//! Atomic updates.

use ir_core::kernel::Combine;
use ir_core::{Access, AddressSpace, Builder, Inst, InstKind, Ordering, RmwOp, Value};

use super::Emitter;

impl<'m> Emitter<'_, 'm> {
    pub(super) fn atomic(&mut self, inst: Inst<'m>) -> Vec<Value<'m>> {
        if self.add_floats(inst).is_some() {
            return vec![inst.ty().vector(self.lanes).poison()];
        }
        self.combined_atomic(inst).unwrap_or_else(|| {
            let reason = "each work-item's atomic update is separate; updates of one address by \
                          all of them would be combined";
            self.per_lane_because(inst, reason)
        })
    }

    /// Where all lanes update one address, they are combined first and memory is updated once.
    fn combined_atomic(&self, inst: Inst<'m>) -> Option<Vec<Value<'m>>> {
        let InstKind::AtomicRmw { op, ptr, value, .. } = inst.kind() else { return None };
        let (b, ptr) = (self.b, self.uniform(ptr).filter(|_| !value.ty().is_vector())?);
        let how = match op {
            RmwOp::Add | RmwOp::Sub => Combine::Add,
            RmwOp::And => Combine::And,
            RmwOp::Or => Combine::Or,
            RmwOp::Xor => Combine::Xor,
            RmwOp::SMin => Combine::Min,
            RmwOp::SMax => Combine::Max,
            RmwOp::UMin => Combine::UMin,
            RmwOp::UMax => Combine::UMax,
            _ => return None,
        };
        let values = self.vector(value);
        let old =
            self.scalar_copy(inst, &[ptr, b.extract(self.reduce(how, values, self.lanes), 0)]);
        Some(vec![apply(b, op, b.splat(old, self.lanes), self.scan_exclusive(how, values))])
    }

    /// One copy of `inst` on these operands.
    pub(super) fn scalar_copy(&self, inst: Inst<'m>, operands: &[Value<'m>]) -> Value<'m> {
        let b = self.b;
        match (is_confined(inst).then(|| inst.kind()), operands) {
            (Some(InstKind::AtomicRmw { op, access, .. }), &[ptr, value]) => {
                let old = b.load_with(value.ty(), ptr, Access::aligned(access.align));
                b.store_with(ptr, apply(b, op, old, value), Access::aligned(access.align));
                old
            }
            (Some(InstKind::CmpXchg { access, .. }), &[ptr, expected, new]) => {
                let old = b.load_with(new.ty(), ptr, Access::aligned(access.align));
                let matches = b.eq(old, expected);
                b.store_with(ptr, b.select(matches, new, old), Access::aligned(access.align));
                b.compose(inst.ty(), &[old, matches])
            }
            _ => self
                .update_if_it_changes(inst, operands)
                .unwrap_or_else(|| self.plain_copy(inst, operands)),
        }
    }

    /// Most updates of a maximum or of a flag change nothing. Reading first spares them the lock,
    /// and lets the threads share the cache line.
    fn update_if_it_changes(&self, inst: Inst<'m>, operands: &[Value<'m>]) -> Option<Value<'m>> {
        use RmwOp::{And, Or, SMax, SMin, UMax, UMin};
        let (InstKind::AtomicRmw { op, access, .. }, &[ptr, value]) = (inst.kind(), operands)
        else {
            return None;
        };
        // A stronger order needs the write, whatever it writes.
        let is_relaxed = access.atomic?.ordering == Ordering::Relaxed && !access.volatile;
        if !is_relaxed || !matches!(op, And | Or | SMax | SMin | UMax | UMin) {
            return None;
        }
        let b = self.b;
        let seen = b.load_with(value.ty(), ptr, access);
        let stays = b.freeze(b.eq(apply(b, op, seen, value), seen));
        Some(b.if_else(stays, || seen, || self.plain_copy(inst, operands)))
    }

    fn plain_copy(&self, inst: Inst<'m>, operands: &[Value<'m>]) -> Value<'m> {
        let (copy, mut operands) = (self.b.clone_inst(inst), operands.iter().copied());
        copy.map_operands(|old| operands.next().unwrap_or(old));
        // Scopes of `restrict` hold within one work-item, and now several share the code.
        ["alias.scope", "noalias"].iter().for_each(|kind| copy.remove_metadata(kind));
        *copy
    }
}

/// Whether an update need only be atomic within its work-group. That is one thread, so nothing can
/// come between a load and a store.
pub(crate) fn is_confined(inst: Inst<'_>) -> bool {
    let (InstKind::AtomicRmw { ptr, access, .. } | InstKind::CmpXchg { ptr, access, .. }) =
        inst.kind()
    else {
        return false;
    };
    let adds_floats = matches!(inst.kind(), InstKind::AtomicRmw { op: RmwOp::FAdd, .. });
    ptr.ty().address_space() == Some(AddressSpace::Local.into())
        || adds_floats
            && access.atomic.is_some_and(|atomic| atomic.scope <= ir_core::Scope::WorkGroup)
}

/// What an update leaves in memory.
fn apply<'m>(b: &Builder<'m>, op: RmwOp, old: Value<'m>, value: Value<'m>) -> Value<'m> {
    match op {
        RmwOp::Add | RmwOp::FAdd => b.add(old, value),
        RmwOp::Sub | RmwOp::FSub => b.sub(old, value),
        RmwOp::And => b.and(old, value),
        RmwOp::Nand => b.not(b.and(old, value)),
        RmwOp::Or => b.or(old, value),
        RmwOp::Xor => b.xor(old, value),
        RmwOp::SMax | RmwOp::FMax => b.max(old, value),
        RmwOp::SMin | RmwOp::FMin => b.min(old, value),
        RmwOp::UMax => b.umax(old, value),
        RmwOp::UMin => b.umin(old, value),
        RmwOp::Exchange => value,
        other => {
            b.module().report_mistake(format!("the atomic update {other:?} is unknown"));
            value
        }
    }
}
