//! A copy of the integer arithmetic that addresses depend on, with what each branch tells about it.

use rustc_hash::FxHashMap;

use crate::analysis::{Cfg, Dominators};
use crate::kernel::WorkItem;
use crate::transform::checks::Prepared;
use crate::transform::checks::accesses::Access;
use crate::transform::checks::objects::{Object, Size};
use crate::{Axis, BinaryOp, CastOp, Inst, InstKind, IntPredicate, Op, Value, ValueKind};

/// The most comparisons that are taken from one branch's condition.
const MAX_FACTS: usize = 32;

pub(super) type NodeId = usize;
/// The latest of a chain of [`Fact`]s, if there is any.
pub(super) type Context = Option<usize>;

#[derive(Debug, Default)]
pub(super) struct Graph {
    /// Each with its width in bits. Equal computations are one node, so that a comparison of one
    /// tells about the others.
    pub(super) nodes: Vec<(Node, u32)>,
    pub(super) inputs: Vec<(Input, u32)>,
    pub(super) phis: Vec<Phi>,
    pub(super) facts: Vec<Fact>,
    /// One for each access.
    pub(super) goals: Vec<Goal>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Node {
    Constant(i64),
    /// A value of which nothing is known, with a number that tells it from others.
    Unknown(usize),
    Input(usize),
    Phi(usize),
    Binary(BinaryOp, NodeId, NodeId),
    Compare(IntPredicate, NodeId, NodeId),
    Select {
        cond: NodeId,
        then: NodeId,
        otherwise: NodeId,
    },
    /// To the node's own width.
    Resize {
        value: NodeId,
        is_signed: bool,
    },
}

/// A number that the launch decides.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Input {
    Value(u32),
    Bytes { param: u32, for_writing: bool },
    WorkItem(WorkItem, Axis),
}

#[derive(Debug, Default)]
pub(super) struct Phi {
    pub(super) bits: u32,
    pub(super) incoming: Vec<(NodeId, Context)>,
    pub(super) closes_cycle: bool,
}

/// A comparison that holds in some part of the kernel.
#[derive(Clone, Copy, Debug)]
pub(super) struct Fact {
    pub(super) pred: IntPredicate,
    pub(super) lhs: NodeId,
    pub(super) rhs: NodeId,
    pub(super) earlier: Context,
}

/// To be shown: `offset + length` is at most each of `sizes`.
#[derive(Debug)]
pub(super) struct Goal {
    pub(super) offset: NodeId,
    pub(super) length: NodeId,
    pub(super) sizes: Vec<NodeId>,
    pub(super) context: Context,
}

impl Graph {
    pub(super) fn new(prepared: &Prepared<'_>) -> Self {
        let cfg = Cfg::new(prepared.kernel);
        let mut copier = Copier {
            graph: Self::default(),
            cfg: &cfg,
            ids: FxHashMap::default(),
            values: FxHashMap::default(),
            contexts: Vec::new(),
        };
        let (dominators, mut phis) = (Dominators::new(&cfg), Vec::new());
        for (number, block) in cfg.blocks().iter().enumerate() {
            let context = match *cfg.predecessors(number) {
                [from] => copier.edge_context(from, number),
                _ => dominators.parent(number).and_then(|parent| copier.contexts[parent]),
            };
            copier.contexts.push(context);
            for inst in block.insts() {
                let Some(bits) = width(*inst) else { continue };
                let id = if inst.is_phi() {
                    phis.push((inst, number));
                    copier.node(Node::Phi(phis.len() - 1), bits)
                } else {
                    copier.copy(inst, bits).unwrap_or_else(|| copier.unknown(bits))
                };
                copier.values.insert(*inst, id);
            }
        }
        copier.graph.phis = phis.into_iter().map(|(phi, block)| copier.phi(phi, block)).collect();
        let goals = prepared.accesses.iter().map(|access| copier.goal(access, prepared)).collect();
        Self { goals, ..copier.graph }
    }
}

/// The bits in `value`, if it is an integer that the graph can hold.
fn width(value: Value<'_>) -> Option<u32> {
    let ty = value.ty();
    (ty.is_int() && !ty.is_vector()).then(|| ty.scalar_bits()).filter(|&bits| bits <= 64)
}

struct Copier<'a, 'm> {
    graph: Graph,
    cfg: &'a Cfg<'m>,
    ids: FxHashMap<(Node, u32), NodeId>,
    values: FxHashMap<Value<'m>, NodeId>,
    /// What holds in each block so far.
    contexts: Vec<Context>,
}

impl<'m> Copier<'_, 'm> {
    fn node(&mut self, node: Node, bits: u32) -> NodeId {
        *self.ids.entry((node, bits)).or_insert_with(|| {
            self.graph.nodes.push((node, bits));
            self.graph.nodes.len() - 1
        })
    }

    fn unknown(&mut self, bits: u32) -> NodeId {
        self.node(Node::Unknown(self.graph.nodes.len()), bits)
    }

    fn input(&mut self, input: Input, bits: u32) -> NodeId {
        let inputs = &mut self.graph.inputs;
        let index = inputs.iter().position(|known| known.0 == input).unwrap_or_else(|| {
            inputs.push((input, bits));
            inputs.len() - 1
        });
        self.node(Node::Input(index), bits)
    }

    fn value(&mut self, value: Value<'m>) -> Option<NodeId> {
        let bits = width(value)?;
        Some(match (self.values.get(&value), value.const_i64()) {
            (Some(&id), _) => id,
            (_, Some(constant)) => self.node(Node::Constant(constant), bits),
            _ => match value.value_kind() {
                ValueKind::Param(_, index) => self.input(Input::Value(index as u32), bits),
                _ => self.unknown(bits),
            },
        })
    }

    fn copy(&mut self, inst: Inst<'m>, bits: u32) -> Option<NodeId> {
        let node = match inst.kind() {
            InstKind::Binary { op, lhs, rhs } => {
                Node::Binary(op, self.value(lhs)?, self.value(rhs)?)
            }
            InstKind::ICmp { pred, lhs, rhs } => {
                Node::Compare(pred, self.value(lhs)?, self.value(rhs)?)
            }
            InstKind::Select { cond, then, otherwise } => Node::Select {
                cond: self.value(cond)?,
                then: self.value(then)?,
                otherwise: self.value(otherwise)?,
            },
            InstKind::Cast {
                op: op @ (CastOp::SExt | CastOp::ZExt | CastOp::Trunc),
                value,
                ..
            } => Node::Resize { value: self.value(value)?, is_signed: op == CastOp::SExt },
            InstKind::Call { args, .. } => return self.copy_call(inst, &args, bits),
            _ => return None,
        };
        Some(self.node(node, bits))
    }

    fn copy_call(&mut self, call: Inst<'m>, args: &[Value<'m>], bits: u32) -> Option<NodeId> {
        let pred = match (call.op(), call.intrinsic()) {
            (Some(Op::WorkItem(query, axis)), _) => {
                return Some(self.input(Input::WorkItem(query, axis), bits));
            }
            (Some(op @ (Op::BufferBytes | Op::WritableBytes)), _) => {
                let (param, for_writing) = (args[0].const_u64()? as u32, op == Op::WritableBytes);
                return Some(self.input(Input::Bytes { param, for_writing }, bits));
            }
            (_, Some("llvm.smin")) => IntPredicate::Sle,
            (_, Some("llvm.smax")) => IntPredicate::Sge,
            (_, Some("llvm.umin")) => IntPredicate::Ule,
            (_, Some("llvm.umax")) => IntPredicate::Uge,
            _ => return None,
        };
        let (then, otherwise) = (self.value(args[0])?, self.value(args[1])?);
        let cond = self.node(Node::Compare(pred, then, otherwise), 1);
        Some(self.node(Node::Select { cond, then, otherwise }, bits))
    }

    fn phi(&mut self, phi: Inst<'m>, block: usize) -> Phi {
        let mut copy = Phi { bits: phi.ty().scalar_bits(), ..Phi::default() };
        for (value, from) in phi.incoming() {
            let Some(from) = self.cfg.number(from) else { continue };
            let value = self.value(value).unwrap_or_else(|| self.unknown(copy.bits));
            copy.incoming.push((value, self.edge_context(from, block)));
            copy.closes_cycle |= from >= block;
        }
        copy
    }

    /// What holds as control goes from one block to another.
    fn edge_context(&mut self, from: usize, to: usize) -> Context {
        let (mut context, blocks) = (self.contexts[from], self.cfg.blocks());
        let Some(InstKind::Branch { cond, then, otherwise }) =
            blocks[from].terminator().map(Inst::kind)
        else {
            return context;
        };
        let mut pending = if then == otherwise { vec![] } else { vec![(cond, then == blocks[to])] };
        for _ in 0..MAX_FACTS {
            let Some((cond, holds)) = pending.pop() else { break };
            match cond.operation() {
                Some(InstKind::ICmp { pred, lhs, rhs }) => {
                    if let (Some(lhs), Some(rhs)) = (self.value(lhs), self.value(rhs)) {
                        let pred = if holds { pred } else { negated(pred) };
                        self.graph.facts.push(Fact { pred, lhs, rhs, earlier: context });
                        context = Some(self.graph.facts.len() - 1);
                    }
                }
                Some(InstKind::Binary { op, lhs, rhs }) => match (op, holds) {
                    (BinaryOp::And, true) | (BinaryOp::Or, false) => {
                        pending.extend([(rhs, holds), (lhs, holds)])
                    }
                    (BinaryOp::Xor, _) if rhs.is_all_ones() => pending.push((lhs, !holds)),
                    _ => {}
                },
                Some(InstKind::Select { cond, then, otherwise }) => match holds {
                    true if otherwise.is_zero() => pending.extend([(then, true), (cond, true)]),
                    false if then.is_all_ones() => {
                        pending.extend([(otherwise, false), (cond, false)])
                    }
                    _ => {}
                },
                // C's `a && b` is a phi that is false on all edges but one, so control came by that.
                Some(InstKind::Phi { mut incoming, .. }) => {
                    let is_here = cond.as_inst().and_then(Inst::block) == Some(blocks[from]);
                    incoming.retain(|(value, _)| value.const_u64() != Some(u64::from(!holds)));
                    let is_forward =
                        self.cfg.predecessors(from).iter().all(|&source| source < from);
                    if let [(value, source)] = incoming[..]
                        && let Some(source) =
                            self.cfg.number(source).filter(|_| is_here && is_forward)
                    {
                        context = self.contexts[source];
                        pending.push((value, holds));
                    }
                }
                _ => {}
            }
        }
        context
    }

    fn goal(&mut self, access: &Access<'m>, prepared: &Prepared<'m>) -> Goal {
        let mut offset = self.node(Node::Constant(access.place.offset.constant), 64);
        for term in &access.place.offset.terms {
            let value = self.value(term.index).unwrap_or_else(|| self.unknown(64));
            let is_wide = self.graph.nodes[value].1 == 64;
            let index = if is_wide {
                value
            } else {
                self.node(Node::Resize { value, is_signed: term.is_signed }, 64)
            };
            let scale = self.node(Node::Constant(term.scale), 64);
            let bytes = self.node(Node::Binary(BinaryOp::Mul, index, scale), 64);
            offset = self.node(Node::Binary(BinaryOp::Add, offset, bytes), 64);
        }
        let objects = access.place.choices.iter().map(|&id| &prepared.objects[id]);
        let block = access.inst.block().and_then(|block| self.cfg.number(block));
        Goal {
            offset,
            length: self.value(access.bytes).unwrap_or_else(|| self.unknown(64)),
            sizes: objects.map(|object| self.size(object, access.writes)).collect(),
            context: block.and_then(|block| self.contexts[block]),
        }
    }

    fn size(&mut self, object: &Object<'m>, writes: bool) -> NodeId {
        match object.size {
            _ if writes && !object.is_writable => self.node(Node::Constant(0), 64),
            Size::Fixed(bytes) => self.node(Node::Constant(bytes.cast_signed()), 64),
            Size::OfParam(param) => self.input(Input::Bytes { param, for_writing: writes }, 64),
            Size::OfScratch(_) => self.unknown(64),
        }
    }
}

/// The comparison that holds when `pred` does not.
pub(super) fn negated(pred: IntPredicate) -> IntPredicate {
    use IntPredicate::*;
    match pred {
        Eq => Ne,
        Ne => Eq,
        Ult => Uge,
        Uge => Ult,
        Ule => Ugt,
        Ugt => Ule,
        Slt => Sge,
        Sge => Slt,
        Sle => Sgt,
        Sgt => Sle,
    }
}

/// The comparison that holds of `b` and `a` when `pred` holds of `a` and `b`.
pub(super) fn swapped(pred: IntPredicate) -> IntPredicate {
    use IntPredicate::*;
    match pred {
        Eq | Ne => pred,
        Ult => Ugt,
        Ugt => Ult,
        Ule => Uge,
        Uge => Ule,
        Slt => Sgt,
        Sgt => Slt,
        Sle => Sge,
        Sge => Sle,
    }
}
