//! Emits faults, and numbers their sites in the order of the program.
//!
//! A launch reports the fault with the lowest number, which is then most likely the cause of the
//! others.

use kernel_abi::{FaultKind, FaultSite};
use rustc_hash::FxHashMap;

use crate::analysis::Cfg;
use crate::{Builder, Function, Inst, InstKind, Op, Result, Value};

/// The faults that are not finished yet.
#[derive(Default)]
pub(super) struct Faults<'m> {
    /// The calls of [`Op::Fault`] whose first argument still counts within their own sites.
    calls: FxHashMap<Inst<'m>, Vec<FaultSite>>,
    guards: Vec<Guard<'m>>,
}

/// A branch that is yet to be made. Splitting a block replaces phis, which would leave every
/// earlier finding stale, so all code is first emitted in line.
struct Guard<'m> {
    holds: Value<'m>,
    /// What runs unless `holds`.
    report: Vec<Inst<'m>>,
    /// What follows the report, and runs only if `holds` unless it is a terminator.
    inst: Inst<'m>,
}

impl<'m> Faults<'m> {
    /// Takes over the kernel's own faults, and makes faults of its traps and `unreachable`s.
    pub(super) fn adopt(kernel: Function<'m>) -> Result<Self> {
        let (module, mut this) = (kernel.module(), Self::default());
        let own_sites = module.fault_sites()?;
        for inst in kernel.insts() {
            if inst.op() == Some(Op::Fault) {
                let number = inst.args()[0].const_u64();
                if let Some(site) = number.and_then(|number| own_sites.get(number as usize)) {
                    inst.set_arg(0, module.i32().zero());
                    this.calls.insert(inst, vec![site.clone()]);
                }
            } else if inst.intrinsic().is_some_and(|name| name.ends_with("trap")) {
                this.raise_before(inst, FaultKind::Failed("the kernel trapped".into()));
                inst.erase();
            } else if inst.is_terminator() && inst.kind() == InstKind::Unreachable {
                this.raise_before(inst, FaultKind::Unreachable);
                Builder::before(inst).ret_void();
                inst.erase();
            }
        }
        Ok(this)
    }

    /// Emits a fault at one of `sites`, which the `i32` `choice` picks.
    pub(super) fn raise(
        &mut self,
        b: &Builder<'m>,
        sites: Vec<FaultSite>,
        choice: Value<'m>,
        detail: Value<'m>,
    ) {
        self.calls.extend(b.op(Op::Fault, &[choice, detail]).as_inst().map(|call| (call, sites)));
    }

    /// Emits a fault that has no detail, at the line of `inst`.
    fn raise_before(&mut self, inst: Inst<'m>, kind: FaultKind) {
        let (module, site) = (inst.module(), FaultSite::new(kind, inst.source_loc()));
        self.raise(&Builder::before(inst), vec![site], module.i32().zero(), module.i64().zero());
    }

    /// Has a fault that has no detail come before the terminator `branch`, unless `holds`.
    pub(super) fn raise_unless(&mut self, holds: Value<'m>, branch: Inst<'m>, kind: FaultKind) {
        self.guard(holds, branch, |this| this.raise_before(branch, kind));
    }

    /// Has `inst` run only if `holds`, and what `report` emits just before it only if not.
    pub(super) fn guard(
        &mut self,
        holds: Value<'m>,
        inst: Inst<'m>,
        report: impl FnOnce(&mut Self),
    ) {
        let start = inst.previous();
        report(self);
        let before = std::iter::successors(inst.previous(), |inst| inst.previous());
        let mut report: Vec<_> = before.take_while(|&inst| Some(inst) != start).collect();
        report.reverse();
        self.guards.push(Guard { holds, report, inst });
    }

    /// Makes the branches, and enters the sites in the module's table.
    pub(super) fn finish(mut self, kernel: Function<'m>) {
        // From the last to the first, no instruction is moved twice.
        self.guards.into_iter().rev().for_each(Guard::branch);
        let first = kernel.module().add_fault_sites(&[]) as usize;
        let mut all = Vec::new();
        for call in Cfg::new(kernel).blocks().iter().flat_map(|block| block.insts()) {
            if let Some(sites) = self.calls.remove(&call) {
                call.set_arg(0, Builder::before(call).add(call.args()[0], first + all.len()));
                all.extend(sites);
            }
        }
        kernel.module().add_fault_sites(&all);
    }
}

impl Guard<'_> {
    fn branch(self) {
        let Self { holds, report, inst } = self;
        let b = Builder::before(inst);
        let (join, cold) = (b.split_block("checked"), b.new_block("fault"));
        let hot = if inst.is_terminator() { join } else { b.new_block("access") };
        b.branch_likely(holds, hot, cold);
        b.move_to_end(cold);
        report.into_iter().for_each(|inst| b.move_inst(inst));
        b.jump(join);
        if hot == join {
            return;
        }
        b.move_to_end(hot);
        b.move_inst(inst);
        b.jump(join);
        if inst.is_used() {
            b.move_to_end(join);
            let result = b.phi(inst.ty(), &[(inst.ty().zero(), cold)]);
            inst.replace_uses(result);
            result.add_incoming(inst, hot);
        }
    }
}
