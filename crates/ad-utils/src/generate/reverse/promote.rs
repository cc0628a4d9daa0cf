//! Turns the reverse sweep's stack slots into registers.
//!
//! LLVM would, but it walks the rest of the function for each slot, and there is a slot for nearly
//! every value. Here a load looks back only as far as the stores that reach it (Braun et al.,
//! "Simple and Efficient Construction of Static Single Assignment Form", CC 2013), and an adjoint
//! is cleared as late as can be, so that this is not far.

use ir_core::analysis::{Cfg, Dominators};
use ir_core::{Block, Builder, Inst, InstKind, Type, Value};
use rustc_hash::FxHashMap;

use super::Shape;
use super::control::Control;

/// Promotes each slot, which starts as zero. An adjoint's slot comes with the value that it is for.
pub(super) fn promote<'m>(
    shape: &Shape<'_, 'm>,
    control: &Control<'m>,
    slots: &FxHashMap<Value<'m>, Option<Value<'m>>>,
) {
    let cfg = Cfg::new(control.start.function());
    let dominators = Dominators::new(&cfg);
    let (mut order, mut accesses) = (Vec::new(), FxHashMap::<_, Vec<_>>::default());
    for (number, block) in cfg.blocks().iter().enumerate() {
        for inst in block.insts() {
            if let InstKind::Load { ptr, .. } | InstKind::Store { ptr, .. } = inst.kind()
                && slots.contains_key(&ptr)
            {
                let own = accesses.entry(ptr).or_default();
                order.extend(own.is_empty().then_some(ptr));
                own.push((number, inst));
            }
        }
    }
    for slot in order {
        let Some(InstKind::Alloca { ty, .. }) = slot.operation() else { continue };
        let blocks = accesses[&slot].iter().map(|&(block, _)| block);
        let common = blocks.reduce(|a, b| common_dominator(&dominators, a, b)).unwrap_or(0);
        // The slot is zero there, unless a loop around that block adds to it in several iterations.
        let home = slots[&slot].and_then(|value| home(shape, value));
        let is_outside = |&block: &usize| {
            let scope = control.scopes.get(&cfg.blocks()[block]).copied().flatten();
            scope.is_none_or(|id| home.is_some_and(|home| shape.loops[id].contains(home)))
        };
        let cleared =
            std::iter::successors(Some(common), |&block| dominators.parent(block)).find(is_outside);
        let start = cleared.map(|block| (cfg.blocks()[block], ty.zero()));
        let mut values =
            Values { ty, at_start: start.into_iter().collect(), at_end: FxHashMap::default() };
        values.replace(&cfg, &accesses[&slot]);
    }
}

/// Blocks are numbered so that a dominator comes first.
fn common_dominator(dominators: &Dominators, mut a: usize, mut b: usize) -> usize {
    while a != b {
        (a, b) = (a.min(b), dominators.parent(a.max(b)).unwrap_or(0));
    }
    a
}

/// The block that defines `value`, unless its adjoint passes from one iteration to another.
fn home<'m>(shape: &Shape<'_, 'm>, value: Value<'m>) -> Option<usize> {
    let is_carried = |user: Inst<'m>| {
        user.is_phi() && shape.block_of(user).is_some_and(|at| shape.loops.headed_by(at).is_some())
    };
    shape.block_of(value.as_inst()?).filter(|_| !value.inst_users().into_iter().any(is_carried))
}

/// What one slot holds at the ends of blocks, as far as that has been worked out.
struct Values<'m> {
    ty: Type<'m>,
    at_start: FxHashMap<Block<'m>, Value<'m>>,
    /// The last store of each block.
    at_end: FxHashMap<Block<'m>, Inst<'m>>,
}

impl<'m> Values<'m> {
    fn replace(&mut self, cfg: &Cfg<'m>, accesses: &[(usize, Inst<'m>)]) {
        let is_store = |inst: Inst<'m>| inst.ty().is_void();
        let stores = || accesses.iter().filter(|&&(_, inst)| is_store(inst));
        self.at_end.extend(stores().map(|&(block, store)| (cfg.blocks()[block], store)));
        let mut last = None;
        for &(block, inst) in accesses {
            if is_store(inst) {
                last = Some((block, inst));
                continue;
            }
            inst.replace_with(match last {
                Some((at, store)) if at == block => store.operands()[0],
                _ => self.entering(cfg, cfg.blocks()[block]),
            });
        }
        stores().for_each(|&(_, store)| store.erase());
    }

    fn leaving(&mut self, cfg: &Cfg<'m>, block: Block<'m>) -> Value<'m> {
        match self.at_end.get(&block) {
            Some(store) => store.operands()[0],
            None => self.entering(cfg, block),
        }
    }

    fn entering(&mut self, cfg: &Cfg<'m>, block: Block<'m>) -> Value<'m> {
        if let Some(&known) = self.at_start.get(&block) {
            return known;
        }
        match block.predecessors()[..] {
            _ if cfg.number(block).is_none_or(|number| number == 0) => self.ty.zero(),
            [only] => self.leaving(cfg, only),
            ref all => {
                let phi = Builder::at_start(block).phi(self.ty, &[]);
                self.at_start.insert(block, *phi);
                all.iter().for_each(|&from| phi.add_incoming(self.leaving(cfg, from), from));
                *phi
            }
        }
    }
}
