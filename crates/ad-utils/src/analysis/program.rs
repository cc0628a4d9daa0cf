//! The code that one derivative covers: a root and every function that it calls.

use ir_core::analysis::Cfg;
use ir_core::{Function, Inst, InstKind, Value};
use rustc_hash::FxHashMap;

use crate::known::{Callee, NEVER_RETURNS, obstacle};
use crate::registry::Registry;
use crate::rules::Formula;

/// A function, without the paths that end in a panic, a throw or an exit.
pub(crate) struct Body<'m> {
    pub(crate) function: Function<'m>,
    pub(crate) cfg: Cfg<'m>,
    /// Whether each block can reach a return.
    pub(crate) returning: Vec<bool>,
    /// The instructions of those blocks, with definitions before their uses.
    pub(crate) insts: Vec<Inst<'m>>,
}

impl<'m> Body<'m> {
    fn new(function: Function<'m>) -> Self {
        let cfg = Cfg::new(function);
        let returning = returning_blocks(&cfg);
        let blocks = cfg.blocks().iter().zip(&returning).filter(|(_, returns)| **returns);
        let insts = blocks.flat_map(|(block, _)| block.insts()).collect();
        Self { function, cfg, returning, insts }
    }

    /// The values that the function returns.
    #[doc(alias = "isReturned")]
    pub(crate) fn results(&self) -> Vec<Value<'m>> {
        let result = |block: &ir_core::Block<'m>| match block.terminator()?.kind() {
            InstKind::Return { value } => value,
            _ => None,
        };
        self.cfg.blocks().iter().filter_map(result).collect()
    }
}

/// The bodies, root first, and the meaning of each call in them.
pub(crate) struct Program<'m> {
    pub(crate) bodies: Vec<Body<'m>>,
    callees: FxHashMap<Inst<'m>, Callee<'m>>,
}

impl<'m> Program<'m> {
    pub(crate) fn new(root: Function<'m>, registry: &Registry, reverse: bool) -> Self {
        let (mut bodies, mut callees) = (Vec::new(), FxHashMap::default());
        let mut obstacles = FxHashMap::from_iter([(root, None)]);
        let mut functions = vec![root];
        while let Some(&function) = functions.get(bodies.len()) {
            let body = Body::new(function);
            for &call in body.insts.iter().filter(|inst| inst.is_call()) {
                let mut callee = Callee::of(call, registry, reverse);
                if let Callee::Defined(function) = callee {
                    let obstacle = *obstacles.entry(function).or_insert_with(|| {
                        let obstacle = obstacle(function);
                        functions.extend(obstacle.is_none().then_some(function));
                        obstacle
                    });
                    callee = match obstacle {
                        None => callee,
                        Some(NEVER_RETURNS) => Callee::Observes,
                        Some(_) => Callee::Unknown,
                    };
                }
                callees.insert(call, callee);
            }
            bodies.push(body);
        }
        Self { bodies, callees }
    }

    pub(crate) fn insts(&self) -> impl Iterator<Item = Inst<'m>> {
        self.bodies.iter().flat_map(|body| body.insts.iter().copied())
    }

    pub(crate) fn body(&self, function: Function<'m>) -> Option<&Body<'m>> {
        self.bodies.iter().find(|body| body.function == function)
    }

    pub(crate) fn callee(&self, inst: Inst<'m>) -> Option<Callee<'m>> {
        self.callees.get(&inst).copied()
    }

    /// The formula that an instruction or a call computes, with its operands.
    pub(crate) fn formula(&self, inst: Inst<'m>) -> Option<(Formula, Vec<Value<'m>>)> {
        match self.callee(inst) {
            Some(Callee::Math(formula)) => Some((formula, inst.args())),
            Some(_) => None,
            None => Formula::of_inst(inst),
        }
    }
}

/// Whether each block can reach a return.
pub(crate) fn returning_blocks(cfg: &Cfg<'_>) -> Vec<bool> {
    let returns = |&block: &usize| {
        let last = cfg.blocks()[block].terminator();
        last.is_some_and(|last| matches!(last.kind(), InstKind::Return { .. }))
    };
    let mut returning = vec![false; cfg.blocks().len()];
    let mut pending: Vec<_> = (0..returning.len()).filter(returns).collect();
    while let Some(block) = pending.pop() {
        if !std::mem::replace(&mut returning[block], true) {
            pending.extend(cfg.predecessors(block));
        }
    }
    returning
}
