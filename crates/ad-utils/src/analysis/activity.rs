//! Activity analysis: which values and objects carry derivatives.
//!
//! A value is *varied* if an input with a derivative reaches it, *useful* if it reaches an output
//! with one, and *active* if it is both. Each object is one node of the same graph, so the answer
//! holds through memory, globals included.
//!
//! An object gets a shadow if it is active or holds the address of one that has. The shadow of a
//! pointer to any other object is the pointer itself. So where a pointer may lead to either sort,
//! the derived code tells them apart by one comparison, and the user need not ask for that.
//!
//! Where no shadow of the same shape can be made, or a pointer may arrive without it, an active
//! object is *mapped* instead: its derivatives are looked up by address at run time.

use ir_core::analysis::MemoryEffects;
use ir_core::{BinaryOp, Inst, InstKind, Value};
use rustc_hash::FxHashSet;

use super::memory::{Memory, Span, UNKNOWN};
use super::objects::Origin;
use super::outside::{Touch, aliases, touches};
use super::{Kind, Layout, Program, Setting};
use crate::Activity;
use crate::known::Callee;
use crate::rules::{BitRule, byte_moves};

/// Whether the memory behind a pointer has a shadow.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Shadowing {
    Never,
    /// Only when its shadow is another address than itself.
    Sometimes,
    Always,
}

/// Nodes are the values of [`Memory::nodes`], then the objects, then calls with a user's rule.
#[derive(Clone, Debug, Default)]
pub(crate) struct Activities<'m> {
    pub(super) varied: Vec<bool>,
    pub(super) useful: Vec<bool>,
    /// Whether each object has a shadow.
    pub(crate) shadowed: Vec<bool>,
    /// Whether a pointer to each object that is its own shadow has derivatives in the table.
    pub(crate) mapped: Vec<bool>,
    /// The calls whose user's rule is needed.
    pub(crate) ruled: FxHashSet<Inst<'m>>,
}

/// Edges along which derivatives flow.
#[derive(Default)]
pub(super) struct Graph {
    pub(super) edges: Vec<(usize, usize)>,
    pub(super) size: usize,
}

impl Graph {
    /// Marks what `roots` reach, along the edges or against them.
    pub(super) fn reach(&self, roots: &[usize], forward: bool) -> Vec<bool> {
        let mut next = vec![Vec::new(); self.size];
        for &(from, to) in &self.edges {
            if forward { next[from].push(to) } else { next[to].push(from) }
        }
        let (mut reached, mut pending) = (vec![false; self.size], roots.to_vec());
        while let Some(node) = pending.pop() {
            if !std::mem::replace(&mut reached[node], true) {
                pending.extend(&next[node]);
            }
        }
        reached
    }
}

/// What activity analysis starts from.
#[derive(Clone, Copy)]
pub(super) struct Inputs<'a, 'm> {
    pub(super) program: &'a Program<'m>,
    pub(super) memory: &'a Memory<'m>,
    pub(super) setting: &'a Setting<'a>,
    /// Instructions that are to carry no derivative.
    pub(super) cut: &'a FxHashSet<Inst<'m>>,
}

impl<'m> Inputs<'_, 'm> {
    pub(super) fn activities(self, touches: &[Touch<'m>]) -> Activities<'m> {
        let (mut graph, hubs) = self.graph(&|layout| self.carries(layout));
        let aliases = aliases(self, touches);
        let edges =
            aliases.iter().map(|&(from, to)| (self.object_node(from), self.object_node(to)));
        graph.edges.extend(edges);
        let (inputs, outputs) = self.ends();
        let (varied, useful) = (graph.reach(&inputs, true), graph.reach(&outputs, false));
        let ruled = hubs.into_iter().filter(|&(_, hub)| varied[hub] && useful[hub]);
        let ruled = ruled.map(|(call, _)| call).collect();
        let mut activities = Activities { varied, useful, ruled, ..Activities::default() };
        (activities.shadowed, activities.mapped) = self.shadows(&activities, &aliases);
        activities
    }

    pub(super) fn touches(self) -> Vec<Touch<'m>> {
        touches(self, &|layout| self.carries(layout))
    }

    /// Forward mode moves bytes of any type, so it need not know that they are floats.
    fn carries(self, layout: &Layout) -> bool {
        layout.has_float()
            || layout.has(Kind::Conflict)
            || !self.setting.reverse && has_hole(layout)
    }

    pub(super) fn object_node(self, object: usize) -> usize {
        self.memory.nodes.len() + object
    }

    /// The nodes where derivatives come in, and those where they go out.
    pub(super) fn ends(self) -> (Vec<usize>, Vec<usize>) {
        let (memory, root) = (self.memory, &self.program.bodies[0]);
        let node = |value: Value<'m>| memory.numbers.get(&value).copied();
        let given = (0..memory.objects.len()).filter(|&object| self.has_given_shadow(object));
        let params = root.function.params().into_iter().zip(self.setting.params);
        let params = params.filter(|(_, activity)| **activity != Activity::Constant);
        let inputs = params.filter_map(|(param, _)| node(param));
        let inputs = inputs.chain(given.map(|object| self.object_node(object)));
        let outputs = self.results().into_iter().filter_map(node);
        let outputs = outputs.chain(self.handed_over().into_iter().map(|o| self.object_node(o)));
        let (received, sent) = self.boundaries();
        (inputs.chain(received).collect(), outputs.chain(sent).collect())
    }

    fn results(self) -> Vec<Value<'m>> {
        let wanted = self.setting.result != Activity::Constant;
        if wanted { self.program.bodies[0].results() } else { Vec::new() }
    }

    /// The objects whose shadows the caller sees afterwards.
    fn handed_over(self) -> Vec<usize> {
        let memory = self.memory;
        let given = (0..memory.objects.len()).filter(|&object| self.has_given_shadow(object));
        let results = self.results();
        let mut objects =
            memory.reachable(given.chain(results.iter().flat_map(|&r| memory.objects_of(r))));
        objects.retain(|&object| {
            self.has_given_shadow(object) || matches!(memory.objects[object].origin, Origin::Own(_))
        });
        objects
    }

    pub(super) fn has_given_shadow(self, object: usize) -> bool {
        match self.memory.objects[object].origin {
            Origin::Given { shadowed } => shadowed,
            Origin::Global(global) => self.setting.registry.shadow_of(global).is_some(),
            _ => false,
        }
    }

    /// Whether the user said that no derivative flows through the object, or none can.
    pub(super) fn is_inactive(self, object: usize) -> bool {
        matches!(self.memory.objects[object].origin, Origin::Global(global)
            if global.is_read_only() || self.setting.registry.inactive.contains(&global.name()))
    }

    /// Which objects have a shadow, and which are mapped.
    fn shadows(
        self,
        activities: &Activities<'m>,
        aliases: &[(usize, usize)],
    ) -> (Vec<bool>, Vec<bool>) {
        let (memory, all) = (self.memory, 0..self.memory.objects.len());
        let active = |&object: &usize| {
            let node = self.object_node(object);
            activities.varied[node] && activities.useful[node]
        };
        // What may overwrite active memory must clear its derivatives too.
        let aliased = aliases.iter().filter(|(_, read)| active(read)).flat_map(|&(a, b)| [a, b]);
        let aliased: Vec<_> = aliased.collect();
        let by_address = self.found_by_address(&aliased);
        let carried = |object: usize| !by_address[object] || self.has_given_shadow(object);
        let possible = |&object: &usize| !self.is_inactive(object);
        let mut roots: Vec<_> =
            all.clone().filter(active).chain(aliased).filter(possible).collect();
        roots.extend(self.handed_over());
        for &call in &activities.ruled {
            let reached = memory.reachable_from_args(call).into_iter();
            roots.extend(reached.filter(|object| possible(object) && carried(*object)));
        }
        let mut needs = Graph { edges: Vec::new(), size: all.len() };
        for holder in all.clone().filter(possible) {
            let held = memory.objects[holder].cells.iter().flat_map(|cell| &cell.targets);
            needs.edges.extend(held.filter(|t| carried(t.object)).map(|t| (t.object, holder)));
        }
        // A block may reuse the address of a mapped one that was freed, and must not be looked up.
        for node in memory.nodes.iter().filter(|_| !self.setting.reverse) {
            let objects = || node.targets.iter().map(|target| target.object);
            let is_own = |&object: &usize| matches!(memory.objects[object].origin, Origin::Own(_));
            for mapped in objects().filter(|&object| by_address[object]) {
                needs.edges.extend(objects().filter(is_own).map(|own| (mapped, own)));
            }
        }
        let needed = needs.reach(&roots, true);
        all.map(|o| (needed[o] && carried(o), needed[o] && by_address[o])).unzip()
    }

    /// The objects that a library is given, which needs their shadows in one piece.
    pub(super) fn library_objects(self) -> FxHashSet<usize> {
        let operands = self.program.insts().flat_map(|call| match self.program.callee(call) {
            Some(Callee::Library(library)) => {
                library.inputs(call).chain(library.outputs(call)).collect()
            }
            _ => Vec::new(),
        });
        operands.flat_map(|operand| self.memory.objects_of(operand.pointer)).collect()
    }

    /// Whether a pointer to each object may come without a shadow, or must not be given one.
    fn found_by_address(self, aliased: &[usize]) -> Vec<bool> {
        let (memory, all) = (self.memory, 0..self.memory.objects.len());
        let origin = |object: usize| memory.objects[object].origin;
        let mut found: Vec<_> = all.clone().map(|object| origin(object).is_anonymous()).collect();
        aliased.iter().for_each(|&object| found[object] = true);
        let lasts = |&object: &usize| {
            origin(object).is_anonymous() || matches!(origin(object), Origin::Global(_))
        };
        let mut whole = self.library_objects();
        whole.extend(self.handed_over());
        for object in memory.reachable(all.filter(lasts)) {
            match origin(object) {
                // The block outlives the derivative, and nobody would free its shadow.
                Origin::Own(inst) => found[object] |= inst.is_call() && !whole.contains(&object),
                Origin::Global(global) => {
                    found[object] |= global.is_thread_local() || global.value_type().size() == 0;
                    for held in memory.objects[object].cells.iter().flat_map(|cell| &cell.targets) {
                        found[held.object] |= matches!(origin(held.object), Origin::Global(other)
                            if global.initializer().is_some_and(|first| first.mentions(*other)));
                    }
                }
                _ => {}
            }
        }
        found
    }

    pub(super) fn span(self, call: Inst<'m>) -> Span {
        let args = call.args();
        let pointers = if self.program.callee(call) == Some(Callee::Copy) { 2 } else { 1 };
        self.memory.span(&args[..pointers], args[2], self.memory.multiple(args[2]))
    }

    /// The flows among the values and copies whose layout `carries` accepts, and the node of each
    /// call with a user's rule.
    pub(super) fn graph(
        self,
        carries: &dyn Fn(&Layout) -> bool,
    ) -> (Graph, Vec<(Inst<'m>, usize)>) {
        let memory = self.memory;
        let mut graph = Graph { edges: Vec::new(), size: self.object_node(memory.objects.len()) };
        let mut hubs = Vec::new();
        let carrying: Vec<_> = memory.nodes.iter().map(|node| carries(&node.layout)).collect();
        let value = |value: Value<'m>| -> Vec<usize> {
            memory.numbers.get(&value).copied().filter(|&node| carrying[node]).into_iter().collect()
        };
        let nodes = |objects: Vec<usize>| -> Vec<usize> {
            let objects = objects.into_iter().filter(|&object| !self.is_inactive(object));
            objects.map(|object| self.object_node(object)).collect()
        };
        let behind = |pointer| nodes(memory.objects_of(pointer).collect());
        for inst in self.program.insts().filter(|inst| !self.cut.contains(inst)) {
            let mut connect = |from: Vec<usize>, to: Vec<usize>| {
                graph
                    .edges
                    .extend(from.iter().flat_map(|&from| to.iter().map(move |&to| (from, to))));
            };
            let args = inst.args();
            match (self.program.callee(inst), inst.kind()) {
                (Some(Callee::Defined(function)), _) => {
                    for (param, arg) in function.params().into_iter().zip(args) {
                        connect(value(arg), value(param));
                    }
                    let results = self.program.body(function).map(|body| body.results());
                    results.into_iter().flatten().for_each(|r| connect(value(r), value(*inst)));
                }
                (Some(Callee::Copy), _) if carries(&self.span(inst).layout) => {
                    connect(behind(args[1]), behind(args[0]));
                }
                (Some(Callee::Forward(_) | Callee::Reverse(..)), _) => {
                    let hub = graph.size;
                    let reached = nodes(memory.reachable_from_args(inst));
                    args.iter().for_each(|&arg| connect(value(arg), vec![hub]));
                    connect(reached.clone(), vec![hub]);
                    connect(vec![hub], value(*inst));
                    if MemoryEffects::of_call(inst).writes {
                        let mut written = memory.reachable_from_args(inst);
                        written.retain(|&object| !memory.objects[object].origin.is_anonymous());
                        connect(vec![hub], nodes(written));
                    }
                    hubs.push((inst, hub));
                    graph.size += 1;
                }
                (Some(Callee::Library(library)), _) => {
                    let (from, to) = self.library_ends(inst, library);
                    connect(from, to);
                }
                (_, InstKind::Load { ptr, .. }) => connect(behind(ptr), value(*inst)),
                (_, InstKind::Store { ptr, value: stored, .. }) => {
                    connect(value(stored), behind(ptr))
                }
                (
                    _,
                    InstKind::AtomicRmw { ptr, value: new, .. }
                    | InstKind::CmpXchg { ptr, new, .. },
                ) => {
                    connect(value(new), behind(ptr));
                    connect(behind(ptr), value(*inst));
                }
                _ => self
                    .sources(inst)
                    .into_iter()
                    .for_each(|from| connect(value(from), value(*inst))),
            }
        }
        // Unseen code may have returned the address of anything that it was shown.
        let shown = (0..memory.objects.len()).filter(|&object| memory.objects[object].clobbered);
        let unknown = self.object_node(UNKNOWN);
        graph.edges.extend(nodes(shown.collect()).into_iter().map(|node| (unknown, node)));
        (graph, hubs)
    }

    /// The operands whose derivatives reach the result of a formula or of a move.
    pub(super) fn sources(self, inst: Inst<'m>) -> Vec<Value<'m>> {
        if let Some((formula, args)) = self.program.formula(inst) {
            let args = args.into_iter().enumerate();
            return args.filter(|&(at, _)| formula.depends_on(at)).map(|(_, arg)| arg).collect();
        }
        let mut operands: Vec<_> =
            byte_moves(inst).into_iter().flatten().map(|m| m.operand).collect();
        if is_bitwise(inst) {
            operands.retain(|&operand| {
                BitRule::of(inst, operand, &self.memory.layout(operand))
                    .is_some_and(|r| r.kept != 0)
            });
        }
        operands
    }
}

pub(crate) fn is_bitwise(inst: Inst<'_>) -> bool {
    matches!(inst.kind(), InstKind::Binary { op: BinaryOp::And | BinaryOp::Or | BinaryOp::Xor, .. })
}

/// Whether there is room for a float among the bytes of unknown kind.
pub(super) fn has_hole(layout: &Layout) -> bool {
    layout.runs().into_iter().any(|(_, len, kind)| kind == Kind::Unknown && len >= 4)
}
