//! Functions, blocks and the edges between them.
//!
//! Phis become copies on their edges. A loop in which work-items can meet counts its iterations,
//! so that the scheduler can tell who reaches a barrier or a sub-group operation together.

use ir_core::analysis::{Cfg, Dominators, Loops};
use ir_core::{BinaryOp, Block, Error, Function, Inst, InstKind, Result};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Callable, Decoder};
use crate::code::{Cell, CountedLoop, Instr, Nest, Pc};

/// `kernel` and all that it calls, each function after its callees.
pub(super) fn callees_first(kernel: Function<'_>) -> Result<Vec<Function<'_>>> {
    let (mut order, mut seen) = (Vec::new(), FxHashSet::from_iter([kernel]));
    let mut stack = vec![(kernel, kernel.insts().into_iter())];
    while let Some((function, insts)) = stack.last_mut() {
        let call = insts.find_map(|inst| Some((inst, inst.callee().filter(|f| f.is_defined())?)));
        match call {
            None => {
                order.push(*function);
                stack.pop();
            }
            Some((_, callee)) if seen.insert(callee) => {
                stack.push((callee, callee.insts().into_iter()));
            }
            Some((call, callee)) if stack.iter().any(|(open, _)| *open == callee) => {
                let construct = format!("recursion through `{}`", callee.name());
                return Err(Error::unsupported(construct, call.source_loc()));
            }
            Some(_) => {}
        }
    }
    Ok(order)
}

/// The function that is being decoded.
struct Body<'m> {
    cfg: Cfg<'m>,
    loops: Loops,
    labels: Vec<Pc>,
    /// By header.
    counted: FxHashMap<usize, CountedLoop>,
}

impl Body<'_> {
    fn nest(&self, block: usize) -> Nest {
        let counted = |id| self.counted.get(&self.loops[id].header).copied();
        let mut loops: Vec<_> = self.loops.around(block).filter_map(counted).collect();
        loops.reverse();
        Nest { block: block as u32, loops }
    }
}

impl<'m> Decoder<'m> {
    /// Reserves what callers need. The function's own callees are already declared.
    pub(super) fn declare(&mut self, function: Function<'m>) -> Result<()> {
        let params = function.params().into_iter().map(|param| self.reg(param));
        let callable = Callable {
            params: params.collect::<Result<_>>()?,
            entry: self.new_label(),
            result: self.allocate_for(function.result_type())?,
            meets: function.insts().into_iter().any(|inst| self.meets(inst)),
        };
        self.functions.insert(function, callable);
        Ok(())
    }

    fn meets(&self, inst: Inst<'m>) -> bool {
        inst.callee().is_some_and(|callee| match self.functions.get(&callee) {
            Some(callable) => callable.meets,
            None => self.models.find(callee).is_some_and(|model| model.meets()),
        })
    }

    pub(super) fn function(&mut self, function: Function<'m>) -> Result<()> {
        let cfg = Cfg::new(function);
        let loops = Loops::new(&cfg, &Dominators::new(&cfg));
        let labels = cfg.blocks().iter().map(|_| self.new_label()).collect();
        let counted = self.counted_loops(&cfg, &loops);
        let body = Body { cfg, loops, labels, counted };

        self.current = None;
        self.place_label(self.functions[&function].entry);
        self.copy_params_passed_by_value(function)?;
        for (number, block) in body.cfg.blocks().iter().enumerate() {
            self.place_label(body.labels[number]);
            for inst in block.insts().into_iter().filter(|inst| !inst.is_phi()) {
                self.enter(inst);
                if inst.is_terminator() {
                    self.terminator(&body, number, inst)?;
                } else if inst.is_call() {
                    self.call(inst, body.nest(number))?;
                } else {
                    let dst = self.reg(*inst)?;
                    self.operation(*inst, inst.kind(), dst)?;
                }
            }
        }
        Ok(())
    }

    fn counted_loops(&mut self, cfg: &Cfg<'m>, loops: &Loops) -> FxHashMap<usize, CountedLoop> {
        let mut counted = FxHashMap::default();
        for (number, block) in cfg.blocks().iter().enumerate() {
            if !block.insts().into_iter().any(|inst| self.meets(inst)) {
                continue;
            }
            for around in loops.around(number).map(|id| &loops[id]) {
                counted.entry(around.header).or_insert_with(|| CountedLoop {
                    header: around.header as u32,
                    iteration: self.register_with(Cell::new(0)),
                    has_one_latch: around.latches.len() == 1,
                });
            }
        }
        counted
    }

    fn call(&mut self, inst: Inst<'m>, nest: Nest) -> Result<()> {
        let callee = inst.callee().ok_or_else(|| self.unsupported("a call through a pointer"))?;
        if !matches!(inst.kind(), InstKind::Call { ty, .. } if ty == callee.function_type()) {
            let name = callee.name();
            return Err(
                self.unsupported(format!("a call to `{name}` with other types than it has"))
            );
        }
        let Some(callable) = self.functions.get(&callee).cloned() else {
            let missing = || format!("`{}`, which has no model,", callee.name());
            let model = self.models.find(callee).ok_or_else(|| self.unsupported(missing()))?;
            return self.modelled_call(inst, model, nest);
        };
        for (arg, param) in inst.args().into_iter().zip(callable.params) {
            let src = self.reg(arg)?;
            self.copy(param, src, arg.ty());
        }
        self.emit(Instr::Call(callable.entry, nest.into()));
        let dst = self.reg(*inst)?;
        self.copy(dst, callable.result, inst.ty());
        Ok(())
    }

    fn terminator(&mut self, body: &Body<'m>, from: usize, inst: Inst<'m>) -> Result<()> {
        // An edge that has work to do gets code of its own, after the branch.
        let mut edges: Vec<(Block<'m>, Pc)> = Vec::new();
        let mut target = |this: &mut Self, to: Block<'m>| {
            let number = body.cfg.number(to).unwrap_or_default();
            if to.phis().is_empty() && !body.counted.contains_key(&number) {
                return body.labels[number];
            }
            let known = edges.iter().find(|edge| edge.0 == to).map(|edge| edge.1);
            known.unwrap_or_else(|| {
                edges.push((to, this.new_label()));
                edges[edges.len() - 1].1
            })
        };
        let instr = match inst.kind() {
            InstKind::Jump { to } => return self.edge(body, from, to),
            InstKind::Branch { cond, then, otherwise } => Instr::Branch {
                cond: self.reg(cond)?,
                then: target(self, then),
                otherwise: target(self, otherwise),
            },
            InstKind::Switch { value, default, cases } => {
                let case = |(key, to): (ir_core::Value<'m>, _)| {
                    (key.const_u64().unwrap_or_default(), target(self, to))
                };
                let mut cases: Box<[_]> = cases.into_iter().map(case).collect();
                cases.sort_unstable();
                Instr::Switch { value: self.narrow(value)?, default: target(self, default), cases }
            }
            InstKind::Return { value } => {
                if let Some(value) = value {
                    let function = body.cfg.blocks()[from].function();
                    let src = self.reg(value)?;
                    self.copy(self.functions[&function].result, src, value.ty());
                }
                Instr::Return
            }
            InstKind::Unreachable => Instr::Trap("code that is marked unreachable"),
            _ => return Err(self.unsupported(format!("`{}`", *inst))),
        };
        self.emit(instr);
        edges.into_iter().try_for_each(|(to, label)| {
            self.place_label(label);
            self.edge(body, from, to)
        })
    }

    fn edge(&mut self, body: &Body<'m>, from: usize, to: Block<'m>) -> Result<()> {
        let (phis, number) = (to.phis(), body.cfg.number(to).unwrap_or_default());
        let mut copies = Vec::new();
        for &phi in &phis {
            let value = phi.incoming_from(body.cfg.blocks()[from]).unwrap_or(*phi);
            let mut src = self.reg(value)?;
            // Phis take their values all at once, so one that reads another needs the old value.
            if value.as_inst().is_some_and(|inst| inst.is_phi() && inst.block() == Some(to)) {
                let old = self.allocate_for(value.ty())?;
                self.copy(old, src, value.ty());
                src = old;
            }
            copies.push((self.reg(*phi)?, src, value.ty()));
        }
        copies.into_iter().for_each(|(dst, src, ty)| self.copy(dst, src, ty));

        if let Some(&CountedLoop { iteration: dst, .. }) = body.counted.get(&number) {
            let again =
                body.loops.headed_by(number).is_some_and(|id| body.loops[id].contains(from));
            let (lhs, rhs) = (if again { dst } else { self.number(0) }, self.number(1));
            self.emit(Instr::Int { op: BinaryOp::Add, width: 64, dst, lhs, rhs });
        }
        self.emit(Instr::Jump(body.labels[number]));
        Ok(())
    }
}
