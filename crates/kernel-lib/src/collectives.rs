//! Lowers work-group reductions, scans and broadcasts to sub-group operations and local memory.
//!
//! ```text
//! every sub-group:  inbox[its id] = its total
//!                   barrier
//! sub-group 0:      outbox = the inbox reduced, or scanned, one sub-group's width at a time
//!                   barrier
//! every work-item:  reads the outbox
//! ```
//!
//! The work is linear in the group's size, which need not be a multiple of anything. Two barriers
//! are enough even when collectives follow each other and share their arrays: the inbox is only
//! read before the second barrier, and the outbox only written after the first.

use ir_core::internal::collectives::{combine, neutral};
use ir_core::kernel::{Combine, Group, SubGroupQuery};
use ir_core::transform::remove_unused_symbols;
use ir_core::{AddressSpace, Builder, Linkage, Module, Op, Type, Value};
use rustc_hash::FxHashMap;

/// Replaces each work-group operation but the barrier. No launch may have more than
/// `max_sub_groups` sub-groups in a work-group.
///
/// Each type that is exchanged takes local memory for `2 * max_sub_groups` of its values.
///
/// ```
/// use ir_core::{Module, Op, kernel::{Combine, Group}};
///
/// let text = "define spir_kernel void @sum(ptr addrspace(1) %out) {
///     %total = call i32 @ks.work_group.reduce.add.i32(i32 1)
///     store i32 %total, ptr addrspace(1) %out
///     ret void
/// }
/// declare i32 @ks.work_group.reduce.add.i32(i32)";
/// let mut module = Module::parse("sum.ll", text)?;
/// kernel_lib::internal::lower_work_group_collectives(&mut module, 1024 / 32);
/// assert!(module.ops().iter().all(|&(_, op)| op != Op::Reduce(Group::Work, Combine::Add)));
/// # Ok::<(), ir_core::Error>(())
/// ```
pub fn lower_work_group_collectives(module: &mut Module, max_sub_groups: u32) {
    let mut arrays = FxHashMap::default();
    for (call, op) in module.ops() {
        let (Op::Reduce(Group::Work, _)
        | Op::ScanInclusive(Group::Work, _)
        | Op::ScanExclusive(Group::Work, _)
        | Op::Broadcast(Group::Work)) = op
        else {
            continue;
        };
        let (b, ty) = (&Builder::before(call), call.ty());
        // Splitting the block replaces phis, which would leave a handle to an argument stale.
        let args: Vec<_> = call.args().into_iter().map(|arg| b.freeze(arg)).collect();
        let array = |name| local_array(name, ty, max_sub_groups.max(1));
        let &mut [inbox, outbox] =
            arrays.entry(ty).or_insert_with(|| ["inbox", "outbox"].map(array));
        let exchange = Exchange { b, ty, inbox, outbox };
        call.replace_with(match op {
            Op::Reduce(_, how) => exchange.reduce(how, args[0]),
            Op::ScanInclusive(_, how) => exchange.scan(how, args[0], true),
            Op::ScanExclusive(_, how) => exchange.scan(how, args[0], false),
            _ => exchange.broadcast(args[0], args[1]),
        });
    }
    if !arrays.is_empty() {
        remove_unused_symbols(module);
    }
}

fn local_array<'m>(name: &str, element: Type<'m>, len: u32) -> Value<'m> {
    let ty = element.array(len.into());
    let array = element.module().add_global(&format!("collective.{name}"), ty, AddressSpace::Local);
    array.set_initializer(ty.undef());
    array.set_linkage(Linkage::Internal);
    array.set_align(element.align());
    *array
}

struct Exchange<'b, 'm> {
    b: &'b Builder<'m>,
    ty: Type<'m>,
    inbox: Value<'m>,
    outbox: Value<'m>,
}

impl<'m> Exchange<'_, 'm> {
    fn reduce(&self, how: Combine, value: Value<'m>) -> Value<'m> {
        let b = self.b;
        self.meet(how, value, || {
            let own = self.fold_inbox(how, |_, sum, total| combine(b, how, sum, total));
            let total = b.op(Op::Reduce(Group::Sub, how), &[own]);
            b.when(b.eq(self.ask(SubGroupQuery::Lane), 0), || b.store(self.outbox, total));
        });
        b.load(self.ty, self.outbox)
    }

    fn scan(&self, how: Combine, value: Value<'m>, inclusive: bool) -> Value<'m> {
        let b = self.b;
        self.meet(how, value, || {
            self.fold_inbox(how, |index, carry, total| {
                let within = b.op(Op::ScanInclusive(Group::Sub, how), &[total]);
                let through = combine(b, how, carry, within);
                b.when(self.is_sub_group(index), || {
                    b.store(self.slot(self.outbox, index), through)
                });
                let last = b.sub(self.ask(SubGroupQuery::Size), 1);
                b.op(Op::Broadcast(Group::Sub), &[through, last])
            });
        });
        let scan = if inclusive { Op::ScanInclusive } else { Op::ScanExclusive };
        let (own, id) = (b.op(scan(Group::Sub, how), &[value]), self.ask(SubGroupQuery::Id));
        let before = b.load(self.ty, self.slot(self.outbox, b.sub(b.umax(id, 1), 1)));
        let mut joined = combine(b, how, before, own);
        if !inclusive {
            // The identity that the first lane has would hide a NaN, or the sign of a zero.
            joined = b.select(b.eq(self.ask(SubGroupQuery::Lane), 0), before, joined);
        }
        b.select(b.eq(id, 0), own, joined)
    }

    fn broadcast(&self, value: Value<'m>, from: Value<'m>) -> Value<'m> {
        let b = self.b;
        let first = b.mul(self.ask(SubGroupQuery::Id), self.ask(SubGroupQuery::MaxSize));
        let linear_id = b.add(first, self.ask(SubGroupQuery::Lane));
        b.when(b.eq(linear_id, from), || b.store(self.inbox, value));
        self.barrier();
        // Freezing keeps an id outside the group from making more than the result unspecified.
        let received = b.freeze(b.load(self.ty, self.inbox));
        self.barrier();
        received
    }

    /// Posts each sub-group's total, and has the first sub-group run `summarize` on them all.
    fn meet(&self, how: Combine, value: Value<'m>, summarize: impl FnOnce()) {
        let (b, id) = (self.b, self.ask(SubGroupQuery::Id));
        let total = b.op(Op::Reduce(Group::Sub, how), &[value]);
        b.when(b.eq(self.ask(SubGroupQuery::Lane), 0), || {
            b.store(self.slot(self.inbox, id), total)
        });
        self.barrier();
        b.when(b.eq(self.ask(SubGroupQuery::Id), 0), summarize);
        self.barrier();
    }

    /// Walks through the inbox with one total for each lane, which is neutral beyond the end.
    /// `step` takes the total's index, the value so far and the total, and gives the next value.
    fn fold_inbox(
        &self,
        how: Combine,
        step: impl FnOnce(Value<'m>, Value<'m>, Value<'m>) -> Value<'m>,
    ) -> Value<'m> {
        let (b, neutral) = (self.b, neutral(how, self.ty));
        b.do_while(&[b.module().i32().zero(), neutral], |state| {
            let index = b.add(state[0], self.ask(SubGroupQuery::Lane));
            let load = || vec![b.load(self.ty, self.slot(self.inbox, index))];
            let total = b.if_else(self.is_sub_group(index), load, || vec![neutral])[0];
            let value = step(index, state[1], total);
            let next = b.add(state[0], self.ask(SubGroupQuery::MaxSize));
            (self.is_sub_group(next), vec![next, value])
        })[1]
    }

    fn is_sub_group(&self, index: Value<'m>) -> Value<'m> {
        self.b.ult(index, self.ask(SubGroupQuery::Count))
    }

    fn ask(&self, query: SubGroupQuery) -> Value<'m> {
        self.b.op(Op::SubGroup(query), &[])
    }

    fn slot(&self, array: Value<'m>, index: Value<'m>) -> Value<'m> {
        self.b.element_ptr(self.ty, array, index)
    }

    fn barrier(&self) {
        const LOCAL_FENCE: i32 = 1;
        self.b.op(Op::Barrier(Group::Work), &[self.b.module().i32().const_int(LOCAL_FENCE)]);
    }
}
