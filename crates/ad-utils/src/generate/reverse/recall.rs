//! Gives the reverse sweep the values of the forward sweep that it uses.
//!
//! There are three ways to have a value again: keep it on the tape, recompute it, or, for a load
//! whose memory is overwritten, put the old contents back and load it again. The last pays where
//! a small array is read far more often than it is written, as a vector is in a matrix product.
//! Each has a price, weighted by loop depth, and one minimum cut chooses among them all.

use ir_core::analysis::{Cfg, Dominators, LoopId, MemoryEffects, Recurrence};
use ir_core::{BinaryOp, Block, Builder, CastOp, Inst, InstKind, Value};
use rustc_hash::FxHashMap;

use super::Shape;
use super::adjoints::Reversed;
use super::control::Control;
use super::min_cut::{Choice, Item, NEVER, choose};
use super::records::Records;
use crate::analysis::Fate;
use crate::generate::sweep::Sweep;
use crate::generate::tape::Region;
use crate::known::Callee;
use crate::rules::Formula;

/// A guess at the iterations of a loop.
const ITERATIONS: u64 = 16;
/// How many dominating blocks are searched for a value that was recalled already.
const REUSE_DEPTH: usize = 64;

/// Replaces each use of a forward value in the reverse sweep, and gives the function's record
/// and the stack slots of what it keeps outside the tape.
pub(super) fn resolve<'m>(
    sweep: &Sweep<'_, 'm>,
    shape: &Shape<'_, 'm>,
    control: &Control<'m>,
    blocks: &[Option<Reversed<'m>>],
) -> (Value<'m>, Vec<Value<'m>>) {
    let cfg = Cfg::new(control.start.function());
    let reverse: Vec<_> =
        cfg.blocks().iter().copied().filter(|block| control.scopes.contains_key(block)).collect();
    let mut plan = Plan {
        sweep,
        shape,
        control,
        blocks,
        passed: passed(sweep),
        visible: sweep.cx.facts.memory.visible(&sweep.body.results()),
        values: Vec::new(),
        numbers: FxHashMap::default(),
        items: Vec::new(),
    };
    for operand in reverse.iter().flat_map(|block| block.insts()).flat_map(|inst| inst.operands()) {
        if let Some(item) = plan.item(operand) {
            plan.items[item].needed = true;
        }
    }
    let kept = plan.decide();
    let work: Vec<_> = reverse.iter().map(|&block| (block, block.insts())).collect();
    let records = Records::new(sweep, shape, control, &kept);
    let mut recaller = Recaller {
        plan: &plan,
        records: &records,
        dominators: Dominators::new(&cfg),
        cfg,
        known: FxHashMap::default(),
    };
    for (block, insts) in work {
        for inst in insts {
            inst.map_operands(|operand| recaller.recall(&Builder::before(inst), block, operand));
        }
    }
    (records.of_function(), records.settle_stack(shape))
}

/// The root's parameters, which the second function of a split mode is given again.
fn passed<'m>(sweep: &Sweep<'_, 'm>) -> FxHashMap<Value<'m>, Value<'m>> {
    let (interface, cx) = (sweep.interface, sweep.cx);
    let Some(backward) = interface.backward.filter(|_| sweep.body.function == cx.root()) else {
        return FxHashMap::default();
    };
    let with_shadows = |(param, &shadowed): (Value<'m>, &bool)| {
        [param]
            .into_iter()
            .chain(sweep.shadows.get(&param).filter(|_| shadowed).into_iter().flatten().copied())
    };
    let inputs =
        sweep.body.function.params().into_iter().zip(&interface.shadowed).flat_map(with_shadows);
    inputs
        .zip(backward.params().into_iter().skip(1 + if interface.seeded { cx.width } else { 0 }))
        .collect()
}

/// The items of the minimum cut: values, and stores that could be undone.
struct Plan<'a, 'm> {
    sweep: &'a Sweep<'a, 'm>,
    shape: &'a Shape<'a, 'm>,
    control: &'a Control<'m>,
    blocks: &'a [Option<Reversed<'m>>],
    passed: FxHashMap<Value<'m>, Value<'m>>,
    /// Whether the caller can see each object.
    visible: Vec<bool>,
    /// Each item's value, or store, and its block.
    values: Vec<(Value<'m>, usize)>,
    numbers: FxHashMap<Value<'m>, usize>,
    items: Vec<Item>,
}

impl<'m> Plan<'_, 'm> {
    /// The forward block that defines `value`, unless the reverse sweep can use it as it is.
    fn origin(&self, value: Value<'m>) -> Option<usize> {
        let (shape, backward) = (self.shape, self.sweep.interface.backward);
        let Some(inst) = value.as_inst() else {
            let is_own = backward.is_none_or(|function| function.params().contains(&value));
            return (value.is_param() && !is_own && !self.passed.contains_key(&value)).then_some(0);
        };
        let block = shape.block_of(inst)?;
        let at_hand = backward.is_none()
            && shape.loops.innermost(block).is_none()
            && shape.dominators.dominates(block, shape.last);
        (!at_hand).then_some(block)
    }

    fn recurrence(&self, value: Value<'m>, block: usize) -> Option<&Recurrence<'m>> {
        let cycle = self.control.cycles.get(&self.shape.loops.headed_by(block)?)?;
        cycle.recurrences.iter().find(|recurrence| *recurrence.phi == value)
    }

    /// The item of a value, which is made, with those of its operands, if it is new.
    fn item(&mut self, value: Value<'m>) -> Option<usize> {
        if let Some(&item) = self.numbers.get(&value) {
            return Some(item);
        }
        let block = self.origin(value)?;
        let depth = self.shape.loops.around(block).count();
        let in_register = depth == 0 && self.sweep.interface.backward.is_none();
        let keep = if in_register { 3 } else { keeping_price(value, depth) };
        let keep = if crate::library::runtimes::is_never_kept(value) { keep << 16 } else { keep };
        let (keep, recipe) = match value.operation() {
            Some(InstKind::Store { ptr, value, .. }) => {
                (NEVER, Some((keeping_price(value, depth) + 8, vec![ptr])))
            }
            _ => (keep, self.recipe(value, block)),
        };
        let weighted =
            |price: u64| price.saturating_mul(ITERATIONS.pow(depth.min(8) as u32)).min(NEVER);
        let (recompute, operands) = recipe.unwrap_or((NEVER, Vec::new()));
        let (item, keep, recompute) = (self.items.len(), weighted(keep), weighted(recompute));
        self.items.push(Item { keep, recompute, operands: Vec::new(), needed: false });
        self.values.push((value, block));
        self.numbers.insert(value, item);
        self.items[item].operands =
            operands.into_iter().filter_map(|operand| self.item(operand)).collect();
        Some(item)
    }

    /// The price of recomputing a value, and what that needs.
    fn recipe(&self, value: Value<'m>, block: usize) -> Option<(u64, Vec<Value<'m>>)> {
        if let Some(recurrence) = self.recurrence(value, block) {
            return Some((1, vec![recurrence.start, recurrence.step]));
        }
        let (inst, facts) = (value.as_inst()?, self.sweep.cx.facts);
        let mut operands = inst.operands();
        // Arithmetic may round differently the second time, and a decision must not change.
        let is_exact = |operand: &Value<'m>| {
            matches!(operand.operation(), None | Some(InstKind::Load { .. } | InstKind::Phi { .. }))
        };
        let price = match inst.kind() {
            InstKind::Load { .. } => {
                let mirrored = self.sweep.mirrored.get(&inst);
                let has_work = |store: &Inst<'m>| {
                    self.shape
                        .block_of(*store)
                        .and_then(|at| self.blocks[at].as_ref())
                        .is_some_and(|r| r.has_work)
                };
                match self.sweep.cx.fates.get(mirrored.unwrap_or(&inst))? {
                    Fate::Kept => {}
                    Fate::Restorable(stores)
                        if mirrored.is_none()
                            && stores
                                .iter()
                                .all(|store| has_work(store) && self.can_redo(*store)) =>
                    {
                        operands.extend(stores.iter().map(|store| **store));
                    }
                    _ => return None,
                }
                3
            }
            InstKind::FCmp { .. } | InstKind::Cast { op: CastOp::FpToSi | CastOp::FpToUi, .. } => {
                operands.iter().all(is_exact).then_some(2)?
            }
            InstKind::Freeze { .. } => return None,
            InstKind::Binary { op: BinaryOp::FRem, .. } => 80,
            InstKind::Binary { op, .. }
                if op == BinaryOp::FDiv || op.is_int_division() && !inst.is_speculatable() =>
            {
                14
            }
            InstKind::Call { .. } => {
                let formula = match facts.program.callee(inst) {
                    Some(Callee::Math(formula)) => Some(formula),
                    _ if inst.intrinsic().is_none() && !inst.is_speculatable() => return None,
                    _ if MemoryEffects::of_call(inst).reads
                        || MemoryEffects::of_call(inst).writes =>
                    {
                        return None;
                    }
                    _ => inst.intrinsic().and_then(|name| Formula::named(&name["llvm.".len()..])),
                };
                match formula {
                    Some(Formula::Flat) => operands.iter().all(is_exact).then_some(2)?,
                    Some(Formula::Library(_)) => 80,
                    Some(Formula::Sqrt) => 16,
                    _ => 2,
                }
            }
            _ if inst.is_speculatable() => 1 + u64::from(value.ty().is_float()),
            _ => return None,
        };
        Some((price, operands))
    }

    /// The outermost loop around a store that the caller can see.
    fn loop_to_redo(&self, store: Inst<'m>) -> Option<LoopId> {
        let mut objects = self.sweep.cx.facts.memory.objects_of(store.operands()[1]);
        let outermost = self.shape.loops.around(self.shape.block_of(store)?).last();
        outermost.filter(|_| objects.any(|object| self.visible[object]))
    }

    fn can_redo(&self, store: Inst<'m>) -> bool {
        let is_counted = |id| self.control.cycles.get(&id).is_some_and(|own| own.last.is_some());
        self.loop_to_redo(store).is_none_or(is_counted)
    }

    /// Makes the cut, adds the code that undoes stores, and gives the values to keep.
    fn decide(&self) -> Vec<(Value<'m>, usize)> {
        let choices = choose(&self.items);
        let with = |choice| {
            self.values
                .iter()
                .zip(&choices)
                .filter(move |(_, own)| **own == choice)
                .map(|(&value, _)| value)
        };
        let mut kept: Vec<_> = with(Choice::Keep).collect();
        let tape = &self.sweep.cx.tape;
        // Each goes first in its block, so the last store is undone first.
        for &inst in &self.shape.body.insts {
            let Some(&item) =
                self.numbers.get(&inst).filter(|&&item| choices[item] == Choice::Recompute)
            else {
                continue;
            };
            let (InstKind::Store { ptr, value, access }, block) =
                (inst.kind(), self.values[item].1)
            else {
                continue;
            };
            let Some(reversed) = &self.blocks[block] else { continue };
            let old = Builder::before(inst).load_with(value.ty(), ptr, access);
            let b = Builder::at_start(reversed.block);
            if let Some(cycle) = self.loop_to_redo(inst).map(|id| &self.control.cycles[&id]) {
                let [index, count] =
                    [cycle.index, cycle.count].map(|at| b.load(b.module().i64(), at));
                tape.redo_if(&b, b.eq(b.add(index, 1), count), self.sweep.state, ptr, value.ty());
            }
            let undo = b.emit(&InstKind::Store { ptr, value: old, access });
            for access in [old, undo].into_iter().filter_map(Value::as_inst) {
                access.copy_metadata("tbaa", inst);
                tape.scope(access, Region::Primal);
            }
            kept.push((old, block));
        }
        kept
    }
}

/// A write and a read, and their share of the memory traffic, in quarters of a cycle. The tape of
/// a deep nest is unlikely to stay in the cache.
fn keeping_price(value: Value<'_>, depth: usize) -> u64 {
    8 + if depth < 3 { 2 } else { 4 } * value.ty().size()
}

struct Recaller<'a, 'm> {
    plan: &'a Plan<'a, 'm>,
    records: &'a Records<'a, 'm>,
    /// The graph of the function that holds the reverse sweep.
    cfg: Cfg<'m>,
    dominators: Dominators,
    known: FxHashMap<(Value<'m>, Block<'m>), Value<'m>>,
}

impl<'m> Recaller<'_, 'm> {
    /// The value as it was in the iteration that the reverse block `at`, where `b` is, reverses.
    fn recall(&mut self, b: &Builder<'m>, at: Block<'m>, value: Value<'m>) -> Value<'m> {
        let (plan, loops) = (self.plan, &self.plan.shape.loops);
        let Some(block) = plan.origin(value) else {
            return plan.passed.get(&value).copied().unwrap_or(value);
        };
        let scope = loops.innermost(block);
        // A loop with several exits is entered in the middle, so what dominates a block there may
        // belong to another iteration.
        let depth = if scope.is_none_or(|id| plan.control.cycles[&id].ends_at_latch) {
            REUSE_DEPTH
        } else {
            1
        };
        let above =
            std::iter::successors(self.cfg.number(at), |&block| self.dominators.parent(block));
        if let Some(&known) =
            above.take(depth).find_map(|block| self.known.get(&(value, self.cfg.blocks()[block])))
        {
            return known;
        }
        let inner = std::iter::successors(plan.control.scopes[&at], |&id| loops[id].parent);
        let sole_entry = |id| match plan.control.cycles[&id].entries[..] {
            [entry] => Some((entry, entry.terminator()?)),
            _ => None,
        };
        if let Some((entry, jump)) =
            inner.take_while(|&id| Some(id) != scope).filter_map(sole_entry).last()
        {
            return self.recall(&Builder::before(jump), entry, value);
        }
        let again =
            match (self.records.recall(b, value), plan.recurrence(value, block), value.as_inst()) {
                (Some(kept), ..) => kept,
                (_, Some(&recurrence), _) => {
                    let mut recurrence = recurrence;
                    recurrence.start = self.recall(b, at, recurrence.start);
                    recurrence.step = self.recall(b, at, recurrence.step);
                    let index =
                        scope.map(|id| b.load(b.module().i64(), plan.control.cycles[&id].index));
                    index.map_or(value, |index| recurrence.at_iteration(b, index))
                }
                (.., Some(inst)) => {
                    let copy = b.clone_inst(inst);
                    copy.map_operands(|operand| self.recall(&Builder::before(copy), at, operand));
                    *copy
                }
                _ => value,
            };
        self.known.insert((value, at), again);
        again
    }
}
