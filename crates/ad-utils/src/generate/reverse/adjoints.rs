//! The adjoint of each instruction.
//!
//! A value's adjoint is summed in registers within its own block, and in a stack slot across
//! blocks. Reversing its definition takes the sum and clears the slot, ready for the iteration
//! before. [`super::promote`] turns the slots, which start as zero, into phis.

use ir_core::{Access, BinaryOp, Block, Builder, CastOp, Function, Inst, InstKind, RmwOp, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use super::Shape;
use super::windows::Windows;
use crate::Result;
use crate::analysis::layout::holds_float;
use crate::analysis::{Kind, Span, is_bitwise};
use crate::generate::calls::{call_rule, misfit};
use crate::generate::copies::Transfer;
use crate::generate::relaxed;
use crate::generate::stores::Stored;
use crate::generate::sweep::Sweep;
use crate::generate::table::zeroed;
use crate::known::Callee;
use crate::rules::Arithmetic;
use crate::runtime::call_c;

/// The reverse of one forward block.
pub(super) struct Reversed<'m> {
    pub(super) block: Block<'m>,
    /// Whether leaving it out would change a derivative.
    pub(super) has_work: bool,
}

pub(super) struct Adjoints<'a, 'm> {
    pub(super) sweep: &'a Sweep<'a, 'm>,
    shape: &'a Shape<'a, 'm>,
    /// Where the reverse sweep starts.
    start: Block<'m>,
    slots: FxHashMap<(Value<'m>, usize), Value<'m>>,
    sums: FxHashMap<(Value<'m>, usize), Value<'m>>,
    /// The forward block that is being reversed.
    current: Option<Block<'m>>,
    speculated: FxHashSet<Inst<'m>>,
    pub(super) windows: Windows<'m>,
}

impl<'a, 'm> Adjoints<'a, 'm> {
    pub(super) fn new(
        sweep: &'a Sweep<'a, 'm>,
        shape: &'a Shape<'a, 'm>,
        start: Block<'m>,
    ) -> Self {
        let (slots, sums, speculated) =
            (FxHashMap::default(), FxHashMap::default(), speculated(sweep, shape));
        let windows = Windows::new(sweep, shape, &Builder::at_end(start));
        Self { sweep, shape, start, slots, sums, current: None, speculated, windows }
    }

    /// Reverses each block that can reach the return. The new blocks have no terminators yet.
    pub(super) fn of_blocks(
        &mut self,
        function: Function<'m>,
    ) -> Result<Vec<Option<Reversed<'m>>>> {
        let (body, facts) = (self.shape.body, self.sweep.cx.facts);
        let mut blocks: Vec<_> = body.returning.iter().map(|_| None).collect();
        // Phis are reversed last, on the edges, but their operands need slots by then.
        for phi in body.insts.iter().filter(|inst| inst.is_phi() && facts.is_active(***inst)) {
            for (value, _) in
                phi.incoming().into_iter().filter(|&(value, _)| facts.is_active(value))
            {
                (0..self.sweep.cx.width).for_each(|lane| _ = self.slot(value, lane));
            }
        }
        let groups: Vec<_> = body.insts.chunk_by(|a, b| a.block() == b.block()).collect();
        for insts in groups.into_iter().rev() {
            let Some(number) = self.shape.block_of(insts[0]) else { continue };
            let block = function.append_block("back");
            let b = relaxed(Builder::at_end(block));
            self.current = insts[0].block();
            for &inst in insts.iter().rev().filter(|inst| !inst.is_phi()) {
                b.set_debug_loc(inst.debug_loc());
                self.reverse(&b, inst)?;
            }
            self.windows.advance(self.sweep, &b, number);
            let has_phis = insts.iter().any(|inst| inst.is_phi() && facts.is_active(**inst));
            blocks[number] =
                Some(Reversed { block, has_work: has_phis || block.first_inst().is_some() });
        }
        self.current = None;
        Ok(blocks)
    }

    fn slot(&mut self, value: Value<'m>, lane: usize) -> Value<'m> {
        let b = Builder::at_end(self.start);
        *self.slots.entry((value, lane)).or_insert_with(|| b.alloca(value.ty()))
    }

    /// Every slot, with the value whose adjoint it holds if there is one.
    pub(super) fn all_slots(&self) -> FxHashMap<Value<'m>, Option<Value<'m>>> {
        let own = self.slots.iter().map(|(&(value, _), &slot)| (slot, Some(value)));
        own.chain(self.windows.all_slots().map(|slot| (slot, None))).collect()
    }

    /// Adds `term` to the adjoint of `value`, if that is active.
    pub(super) fn add(&mut self, b: &Builder<'m>, value: Value<'m>, lane: usize, term: Value<'m>) {
        let cx = self.sweep.cx;
        if !cx.facts.is_active(value) {
            return;
        }
        let layout = cx.facts.memory.layout(value);
        if value.as_inst().is_some_and(|inst| !inst.is_phi() && inst.block() == self.current) {
            let sum =
                self.sums.get(&(value, lane)).map_or(term, |&sum| cx.add(b, sum, term, &layout));
            self.sums.insert((value, lane), sum);
        } else {
            let slot = self.slot(value, lane);
            b.store(slot, cx.add(b, b.load(value.ty(), slot), term, &layout));
        }
    }

    /// The adjoint of `value`, unless nothing was added to it. It is zero afterwards.
    pub(super) fn take(
        &mut self,
        b: &Builder<'m>,
        value: Value<'m>,
        lane: usize,
    ) -> Option<Value<'m>> {
        let (cx, local) = (self.sweep.cx, self.sums.remove(&(value, lane)));
        let slot = match value.as_inst() {
            // Edges that are connected later may still add to these.
            Some(inst) if inst.is_phi() => Some(self.slot(value, lane)),
            _ => self.slots.get(&(value, lane)).copied(),
        };
        let Some(slot) = slot else { return local };
        let stored = b.load(value.ty(), slot);
        b.store(slot, value.ty().zero());
        Some(local.map_or(stored, |local| cx.add(b, stored, local, &cx.facts.memory.layout(value))))
    }

    fn reverse(&mut self, b: &Builder<'m>, inst: Inst<'m>) -> Result<()> {
        let (sweep, cx) = (self.sweep, self.sweep.cx);
        match cx.facts.program.callee(inst) {
            Some(Callee::Defined(function)) => {
                self.call(b, inst, function);
                return Ok(());
            }
            Some(Callee::Reverse(_, rule)) if sweep.saved.contains_key(&inst) => {
                return self.call_rule(b, inst, rule);
            }
            Some(Callee::Library(library)) => {
                let lanes = (0..cx.width).filter(|_| holds_float(inst.ty()));
                let seeds: Vec<_> = lanes.map(|lane| self.seed(b, inst, lane)).collect();
                for (lane, terms) in
                    sweep.library_adjoint(b, inst, library, &seeds).iter().enumerate()
                {
                    terms.iter().for_each(|&(value, term)| self.add(b, value, lane, term));
                }
                return Ok(());
            }
            Some(Callee::Copy | Callee::Fill) => {
                self.copy(b, inst);
                return Ok(());
            }
            _ => {}
        }
        for lane in 0..cx.width {
            match inst.kind() {
                InstKind::Store { ptr, value, access } => {
                    self.store(b, inst, (ptr, value, access), lane)
                }
                InstKind::AtomicRmw {
                    op: op @ (RmwOp::FAdd | RmwOp::FSub), ptr, value, ..
                } if cx.facts.is_active(value) && cx.facts.has_derivatives(ptr) => {
                    let ty = value.ty();
                    let adjoint = sweep.with_place(b, ptr, ty, lane, |place| b.load(ty, place));
                    let adjoint = b.select(sweep.is_constant_memory(b, ptr), ty.zero(), adjoint);
                    self.add(
                        b,
                        value,
                        lane,
                        if op == RmwOp::FSub { b.neg(adjoint) } else { adjoint },
                    );
                }
                _ => {
                    if let Some(adjoint) = self.take(b, *inst, lane) {
                        self.spread(b, inst, adjoint, lane);
                    }
                }
            }
        }
        Ok(())
    }

    /// Passes the adjoint of `inst` on to its operands.
    fn spread(&mut self, b: &Builder<'m>, inst: Inst<'m>, adjoint: Value<'m>, lane: usize) {
        let (sweep, cx, zero) = (self.sweep, self.sweep.cx, inst.ty().zero());
        if let Some(partials) = sweep.partials.get(&inst) {
            // A vector may have lanes that nobody reads, with any partial at all.
            let may_be_unused = inst.ty().is_vector() || self.speculated.contains(&inst);
            let strong_zero = cx.arithmetic.strong_zero || may_be_unused;
            let arithmetic = Arithmetic { strong_zero, ..cx.arithmetic };
            for (operand, partial) in partials {
                self.add(
                    b,
                    *operand,
                    lane,
                    arithmetic.apply(b, inst, partial, adjoint, operand.ty()),
                );
            }
            return;
        }
        if let Some(&slot) = self.windows.slots.get(&(inst, lane)) {
            return b.store(slot, b.add(b.load(inst.ty(), slot), adjoint));
        }
        let mut give = |operand: Value<'m>, term: &dyn Fn() -> Value<'m>| {
            if cx.facts.is_active(operand) {
                self.add(b, operand, lane, term());
            }
        };
        match inst.kind() {
            InstKind::Load { ty, ptr, access } if cx.facts.has_derivatives(ptr) => {
                sweep.with_place(b, ptr, ty, lane, |place| {
                    let old = b.load_with(ty, place, Access::aligned(access.align));
                    sweep.label(old.as_inst(), inst, ptr);
                    let sum = cx.add(b, old, adjoint, &cx.facts.memory.layout(*inst));
                    sweep.write_shadow(b, inst, ptr, place, sum, access);
                });
            }
            InstKind::Select { cond, then, otherwise } => {
                give(then, &|| b.select(cond, adjoint, zero));
                give(otherwise, &|| b.select(cond, zero, adjoint));
            }
            InstKind::Freeze { value } => give(value, &|| adjoint),
            InstKind::Cast { op: CastOp::BitCast, value, .. } => {
                give(value, &|| b.bitcast(adjoint, value.ty()))
            }
            InstKind::Cast { value, .. } => {
                give(value, &|| b.convert_unsigned(adjoint, value.ty()))
            }
            InstKind::Binary { lhs, rhs, .. } if is_bitwise(inst) => {
                [lhs, rhs].into_iter().for_each(|operand| {
                    give(operand, &|| sweep.keep_floats(b, inst, operand, adjoint))
                });
            }
            InstKind::Binary { op: BinaryOp::Shl, lhs, rhs } => give(lhs, &|| b.lshr(adjoint, rhs)),
            InstKind::Binary { op: BinaryOp::LShr, lhs, rhs } => give(lhs, &|| b.shl(adjoint, rhs)),
            InstKind::ExtractElement { vector, index } => {
                give(vector, &|| b.insert(vector.ty().zero(), index, adjoint))
            }
            InstKind::InsertElement { vector, element, index } => {
                give(element, &|| b.extract(adjoint, index));
                give(vector, &|| b.insert(adjoint, index, element.ty().zero()));
            }
            InstKind::Shuffle { lhs, rhs, mask } => {
                let count = lhs.ty().lanes();
                for (operand, first) in [(lhs, 0), (rhs, count)] {
                    // A lane that was picked several times gets its adjoints in as many rounds.
                    let picks = |lane| {
                        (0..)
                            .zip(&mask)
                            .filter(move |(_, from)| **from == Some(first + lane))
                            .map(|(to, _)| to)
                    };
                    let (spare, rounds) =
                        (mask.len() as u32, (0..count).map(|lane| picks(lane).count()).max());
                    for round in 0..rounds.unwrap_or(0) {
                        give(operand, &|| {
                            b.shuffle(
                                adjoint,
                                zero,
                                (0..count).map(|lane| picks(lane).nth(round).unwrap_or(spare)),
                            )
                        });
                    }
                }
            }
            InstKind::ExtractValue { aggregate, indices } => give(aggregate, &|| {
                b.emit(&InstKind::InsertValue {
                    aggregate: aggregate.ty().zero(),
                    element: adjoint,
                    indices: indices.clone(),
                })
            }),
            InstKind::InsertValue { aggregate, element, indices } => {
                give(element, &|| {
                    b.emit(&InstKind::ExtractValue { aggregate: adjoint, indices: indices.clone() })
                });
                give(aggregate, &|| {
                    b.emit(&InstKind::InsertValue {
                        aggregate: adjoint,
                        element: element.ty().zero(),
                        indices: indices.clone(),
                    })
                });
            }
            _ => {}
        }
    }

    fn store(
        &mut self,
        b: &Builder<'m>,
        inst: Inst<'m>,
        (ptr, value, access): (Value<'m>, Value<'m>, Access),
        lane: usize,
    ) {
        let (sweep, cx, ty) = (self.sweep, self.sweep.cx, value.ty());
        let layout = match sweep.stored(inst, ptr, value) {
            Stored::Fields(layout) if layout.has_float() => Some(layout),
            Stored::Fields(_) if sweep.is_reused(inst, ptr, ty) => None,
            Stored::Constant => None,
            _ => return,
        };
        sweep.with_place(b, ptr, ty, lane, |place| {
            let rest = layout.map_or(ty.zero(), |layout| {
                let old = b.load_with(ty, place, Access::aligned(access.align));
                sweep.label(old.as_inst(), inst, ptr);
                if cx.facts.is_active(value) && !cx.facts.cut.contains(&inst) {
                    let bare = sweep.is_constant_memory(b, ptr);
                    self.add(
                        b,
                        value,
                        lane,
                        if bare.is_zero() { old } else { b.select(bare, ty.zero(), old) },
                    );
                }
                cx.without_floats(b, old, &layout)
            });
            sweep.write_shadow(b, inst, ptr, place, rest, access);
        });
    }

    fn copy(&mut self, b: &Builder<'m>, call: Inst<'m>) {
        let (sweep, cx, args) = (self.sweep, self.sweep.cx, call.args());
        let Some(lengths) = sweep.saved.get(&call) else { return };
        let (dest, source) = (args[0], if args[1].ty().is_pointer() { args[1] } else { args[0] });
        let span = cx.facts.span(&[dest, source], args[2]);
        let cleared = cx.bytes_of(&span, |kind| !matches!(kind, Kind::Pointer | Kind::Integer));
        for (lane, &len) in lengths.iter().enumerate().filter(|_| !cleared.is_empty()) {
            if cx.facts.is_mapped(dest) || cx.facts.is_mapped(source) {
                self.copy_by_address(b, call, &span, len, lane);
                continue;
            }
            let (to, from) = (sweep.shadow(b, dest, lane), sweep.shadow(b, source, lane));
            let bare = if sweep.copies_shadow(call) {
                sweep.is_bare(b, source)
            } else {
                cx.module.const_bool(true)
            };
            if !bare.is_all_ones() {
                let (len, overlap) =
                    (b.select(bare, 0, len), call.intrinsic() == Some("llvm.memmove"));
                cx.transfer(b, Transfer::Return, &cx.floats_of(&span), [to, from, len], overlap);
            }
            if !bare.is_zero() {
                cx.transfer(b, Transfer::Clear, &cleared, [to, to, b.select(bare, len, 0)], false);
            }
        }
    }

    /// The two ends may overlap in the table, so the adjoints wait in a block of their own.
    fn copy_by_address(
        &self,
        b: &Builder<'m>,
        call: Inst<'m>,
        span: &Span,
        len: Value<'m>,
        lane: usize,
    ) {
        let (sweep, cx, args) = (self.sweep, self.sweep.cx, call.args());
        let hand_over = |from, to, len| {
            cx.transfer(b, Transfer::Return, &cx.floats_of(span), [from, to, len], false);
        };
        let held = zeroed(b, b.convert_unsigned(len, cx.module.i64()));
        sweep.with_bytes(b, (args[0], len), lane, true, |dest| hand_over(dest, held, len));
        if sweep.copies_shadow(call) {
            let len = b.select(sweep.is_constant_memory(b, args[1]), 0, len);
            sweep.with_bytes(b, (args[1], len), lane, true, |source| hand_over(held, source, len));
        }
        call_c(b, "free", cx.module.void(), &[held]);
    }

    fn seed(&mut self, b: &Builder<'m>, call: Inst<'m>, lane: usize) -> Value<'m> {
        self.take(b, *call, lane).unwrap_or_else(|| call.ty().zero())
    }

    fn call(&mut self, b: &Builder<'m>, call: Inst<'m>, function: Function<'m>) {
        let (cx, interface) = (self.sweep.cx, &self.sweep.cx.interfaces[&function]);
        let Some(backward) = interface.backward else { return };
        let mut args = self.sweep.saved[&call].clone();
        args.extend(
            (0..cx.width).filter(|_| interface.seeded).map(|lane| self.seed(b, call, lane)),
        );
        let adjoints = b.decompose(b.call(backward, &args));
        let active = call.args().into_iter().zip(&interface.active).filter(|(_, active)| **active);
        for ((arg, _), lanes) in active.zip(adjoints.chunks(cx.width)) {
            lanes.iter().enumerate().for_each(|(lane, &adjoint)| self.add(b, arg, lane, adjoint));
        }
    }

    fn call_rule(&mut self, b: &Builder<'m>, call: Inst<'m>, rule: Function<'m>) -> Result<()> {
        let floats: Vec<_> = call.args().into_iter().filter(|arg| holds_float(arg.ty())).collect();
        for lane in 0..self.sweep.cx.width {
            let mut args = self.sweep.rule_args(b, call, lane);
            args.extend(holds_float(call.ty()).then(|| self.seed(b, call, lane)));
            args.extend(self.sweep.saved[&call].get(lane));
            let result = call_rule(b, call, rule, &args)?;
            // C packs small structs of floats into other types, so the adjoints go through memory.
            let wanted = self.sweep.cx.module.struct_type(&crate::runtime::types_of(&floats));
            if floats.is_empty() {
                continue;
            }
            if result.ty().size().next_multiple_of(8) != wanted.size().next_multiple_of(8) {
                return Err(misfit(call, rule));
            }
            let place =
                b.alloca_aligned(self.sweep.cx.module.i64().array(wanted.size().div_ceil(8)), 64);
            b.store(place, result);
            let adjoints = b.decompose(b.load(wanted, place));
            floats.iter().zip(adjoints).for_each(|(&arg, adjoint)| self.add(b, arg, lane, adjoint));
        }
        Ok(())
    }
}

/// The formulas that may run although the source would not have run them.
///
/// The optimiser turns `x > 0 ? sqrt(x) : 0` into a select. Where the root is not chosen its
/// adjoint is zero, but its partial is NaN, so these always get a strong zero. Otherwise a
/// gradient would depend on the optimisation level.
fn speculated<'m>(sweep: &Sweep<'_, 'm>, shape: &Shape<'_, 'm>) -> FxHashSet<Inst<'m>> {
    let mut found = FxHashSet::default();
    for &inst in shape.body.insts.iter().rev().filter(|inst| sweep.cx.facts.is_active(***inst)) {
        let may_drop = |user: &Inst<'m>| match user.kind() {
            InstKind::Select { .. } => true,
            InstKind::Phi { incoming, .. } => {
                incoming.iter().all(|&(value, from)| value != *inst || Some(from) != inst.block())
                    && shape
                        .block_of(*user)
                        .is_some_and(|block| shape.loops.headed_by(block).is_none())
            }
            _ if matches!(
                sweep.cx.facts.program.callee(*user),
                Some(Callee::Math(crate::rules::Formula::Min | crate::rules::Formula::Max))
            ) =>
            {
                true
            }
            _ => found.contains(user) || user.block() != inst.block(),
        };
        let passes_adjoint = |user: &Inst<'m>| {
            sweep.cx.facts.is_active(**user) || user.ty().is_void() && !user.is_erased()
        };
        let users: Vec<_> = inst.inst_users().into_iter().filter(passes_adjoint).collect();
        if !inst.is_phi() && users.iter().all(may_drop) {
            found.insert(inst);
        }
    }
    found
}
