//! Rebuilds any control flow as nested `if`s and `do … while` loops, copying no block.
//!
//! ```text
//! before: a: br x, b, c        after: a; if (x) { b; next = y ? c : d } else { next = c }
//!         b: br y, c, d               if (next == c) { c }
//!         c: br d                     d
//! ```
//!
//! One variable holds the block that a work-item wants next. Blocks are laid out along the
//! dominator tree, as in Ramsey, "Beyond Relooper" (ICFP 2022): one with a single predecessor goes
//! inside that branch, and the others follow their dominator in order, each under a test of the
//! variable unless nothing else can be wanted there. The result grows linearly. Below a certain
//! depth nothing more goes inside a branch, so only loops can nest without bound.
//!
//! Since no block is copied, work-items that all reach a barrier take the same side of every `if`
//! around it. They could still reach it in different rounds of a loop that has several ways in or
//! back. Such a kernel first has its barriers [funnelled](funnel_barriers) into one.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;

use ir_core::abi::vulkan::Features;
use ir_core::analysis::{Cfg, Dominators, Loops};
use ir_core::internal::MAKE_REDUCIBLE;
use ir_core::kernel::Group;
use ir_core::{Block, Builder, Error, Function, Inst, InstKind, Module, Op, Result, Value};

use super::Context;
use crate::target::Vk;

/// SPIR-V's limit is 1023, and each level takes some stack here and in drivers.
const MAX_DEPTH: usize = 500;
/// The lavapipe that cuts loops short also ignores conditions that nest more than 80 deep.
const MAX_LAVAPIPE_DEPTH: usize = 70;
/// From this depth on, each block has a test of its own and what it dominates follows it.
const FLAT_DEPTH: usize = 24;
/// The value of `next` that leaves the kernel.
const EXIT: usize = i32::MAX as usize;

pub(crate) fn run(module: &mut Module, context: &mut Context<'_>) -> Result<()> {
    module.run_passes("function(lower-switch,unreachableblockelim)")?;
    compute_addresses_at_uses(module.kernel()?);
    if barriers_could_drift(module.kernel()?) {
        // Each barrier must end its block before values that cross blocks go to memory.
        for barrier in barriers(module.kernel()?) {
            let b = Builder::after(barrier);
            b.jump(b.split_block("resume"));
        }
        module.run_passes("function(reg2mem)")?;
        funnel_barriers(module.kernel()?);
    }
    module.run_passes(&format!("function(lower-switch,{MAKE_REDUCIBLE},reg2mem)"))?;
    rebuild(module.kernel()?, &context.options.arch.features)?;
    module.run_passes("function(mem2reg,instsimplify,dce)")
}

/// A value that crosses blocks may end up in a phi, which SPIR-V does not allow of a pointer.
fn compute_addresses_at_uses(kernel: Function<'_>) {
    for address in kernel.insts().into_iter().filter(|it| matches!(it.kind(), InstKind::Gep { .. }))
    {
        for user in address.inst_users().into_iter().filter(|user| !user.is_phi()) {
            user.replace_operand(*address, *Builder::before(user).clone_inst(address));
        }
    }
}

fn barriers(kernel: Function<'_>) -> Vec<Inst<'_>> {
    let is_barrier =
        |inst: &Inst<'_>| inst.is_call() && inst.op() == Some(Op::Barrier(Group::Work));
    kernel.insts().into_iter().filter(is_barrier).collect()
}

fn barriers_could_drift(kernel: Function<'_>) -> bool {
    let cfg = Cfg::new(kernel);
    let loops = Loops::new(&cfg, &Dominators::new(&cfg));
    let mut blocks =
        barriers(kernel).into_iter().filter_map(|barrier| cfg.number(barrier.block()?));
    blocks.any(|block| {
        !loops.is_reducible() || loops.around(block).any(|id| loops[id].latches.len() > 1)
    })
}

/// Makes the kernel `do { run to the next barrier; barrier } while (not returned)`, so that no other
/// cycle holds a barrier. Values that cross blocks are in memory.
fn funnel_barriers(kernel: Function<'_>) {
    const ALL_FENCES: i32 = 0b111;
    let (Some(entry), int) = (kernel.entry(), kernel.module().i32()) else { return };
    let (all, b) = (barriers(kernel), Builder::at_start(entry));
    let place = b.alloca(int);
    let is_alloca = |inst: &Inst<'_>| matches!(inst.kind(), InstKind::Alloca { .. });
    // `reg2mem` leaves a marker among the variables.
    let last_alloca = entry.insts().into_iter().rfind(is_alloca);
    let b = last_alloca.map_or(b, Builder::after);
    let (start, head, meet) = (b.split_block("begin"), b.new_block("head"), b.new_block("meet"));
    b.store(place, int.zero());
    b.jump(head);
    let mut cases = Vec::new();
    for (number, barrier) in (1..).zip(all) {
        let Some(end) = barrier.block().and_then(Block::terminator) else { continue };
        let resume = end.successors()[0];
        Builder::before(end).store(place, int.const_int(number));
        end.replace_successor(resume, meet);
        barrier.erase();
        cases.push((number, resume));
    }
    b.move_to_end(meet);
    b.op(Op::Barrier(Group::Work), &[int.const_int(ALL_FENCES)]);
    b.jump(head);
    b.move_to_end(head);
    b.switch(b.load(int, place), start, &cases);
}

/// The flow is reducible, has no phi or switch, and only the entry's values cross blocks.
fn rebuild(kernel: Function<'_>, features: &Features) -> Result<()> {
    let is_old_lavapipe = features.truncates_loops;
    let max_depth = if is_old_lavapipe { MAX_LAVAPIPE_DEPTH } else { MAX_DEPTH };
    let cfg = Cfg::new(kernel);
    let dominators = Dominators::new(&cfg);
    let loops = Loops::new(&cfg, &dominators);
    let mut nodes: Vec<_> = cfg.blocks().iter().map(|&block| Node::new(block, &cfg)).collect();
    for block in 1..nodes.len() {
        let Some(parent) = dominators.parent(block) else { continue };
        let left = loops.around(parent).take_while(|&id| !loops[id].contains(block)).last();
        let entries = cfg.predecessors(block).iter().filter(|&&from| from < block).count();
        nodes[block].heads_loop = loops.headed_by(block).is_some();
        match left {
            Some(id) => nodes[loops[id].header].after_loop.push(block),
            None if entries == 1 && nodes[parent].cond.is_some() => {
                nodes[parent].nested.push(block)
            }
            None => nodes[parent].after.push(block),
        }
    }
    let b = Builder::at_start(cfg.blocks()[0]);
    b.set_debug_loc(None);
    let next = b.alloca(kernel.module().i32());
    cfg.blocks().iter().filter_map(|block| block.terminator()).for_each(Inst::erase);
    b.move_to_end(cfg.blocks()[0]);
    let is_work_item = match is_old_lavapipe {
        true => Some(is_within_row(&b, kernel)),
        false => features.loses_loop_values.then(|| kernel.module().const_bool(true)),
    };
    let layout = Layout { b, nodes, next, max_depth, is_work_item, is_too_deep: false.into() };
    layout.sequence(0, false, 0);
    layout.b.ret_void();
    if layout.is_too_deep.get() {
        let construct =
            format!("on Vulkan, loops that nest, with their conditions, over {max_depth} deep");
        return Err(Error::unsupported(construct, kernel.source_loc()));
    }
    Ok(())
}

fn is_within_row<'m>(b: &Builder<'m>, kernel: Function<'m>) -> Value<'m> {
    let in_one_row = kernel.insts().into_iter().any(|inst| Vk::of(inst) == Some(Vk::LocalIndex));
    let size = |axis| Vk::LocalSize.ask(b, &[axis]);
    let row = if in_one_row { b.mul(b.mul(size(0), size(1)), size(2)) } else { size(0) };
    b.ult(Vk::LocalId.ask(b, &[0]), row)
}

/// A block, and the blocks that it dominates by where they go. Each list is in flow order.
struct Node<'m> {
    block: Block<'m>,
    /// If there is one, it chooses between two targets.
    cond: Option<Value<'m>>,
    targets: Vec<usize>,
    heads_loop: bool,
    /// Inside its branch.
    nested: Vec<usize>,
    /// After its branch.
    after: Vec<usize>,
    /// After the loop that it heads.
    after_loop: Vec<usize>,
}

impl<'m> Node<'m> {
    fn new(block: Block<'m>, cfg: &Cfg<'m>) -> Self {
        let number = |block| cfg.number(block).unwrap_or(EXIT);
        let (cond, targets) = match block.terminator().map(Inst::kind) {
            Some(InstKind::Branch { cond, then, otherwise }) if then != otherwise => {
                (Some(cond), vec![number(then), number(otherwise)])
            }
            _ => (None, vec![block.successors().first().map_or(EXIT, |&to| number(to))]),
        };
        Self {
            block,
            cond,
            targets,
            heads_loop: false,
            nested: vec![],
            after: vec![],
            after_loop: vec![],
        }
    }
}

struct Layout<'m> {
    b: Builder<'m>,
    nodes: Vec<Node<'m>>,
    /// The variable with the number of the block that is wanted.
    next: Value<'m>,
    max_depth: usize,
    /// If each loop has a last round that does nothing, whether this lane is a work-item. That round
    /// is for drivers that go on computing for lanes that have left a loop, so that only what a phi
    /// holds survives. On Mesa 22's lavapipe, the lanes that fill up a short row would also run
    /// loops, and could wait at more barriers than their group. For them it is the first round.
    is_work_item: Option<Value<'m>>,
    is_too_deep: Cell<bool>,
}

impl<'m> Layout<'m> {
    /// Emits `first` and all that it dominates, and gives the blocks that may then be wanted. With
    /// `as_body`, it emits just one round of the loop that `first` heads.
    fn sequence(&self, first: usize, as_body: bool, depth: usize) -> BTreeSet<usize> {
        let (b, mut wanted, mut pending) = (&self.b, BTreeSet::from([first]), vec![first]);
        if depth > self.max_depth {
            self.is_too_deep.set(true);
            return wanted;
        }
        while let Some(number) = pending.pop() {
            wanted.remove(&number);
            if wanted.is_empty() {
                wanted = self.step(number, as_body && number == first, depth, &mut pending);
                continue;
            }
            b.when(self.wants(number), || {
                wanted.extend(match depth < FLAT_DEPTH {
                    true => self.sequence(number, false, depth + 1),
                    false => self.step(number, false, depth + 1, &mut pending),
                });
            });
        }
        wanted
    }

    /// Emits a block with its branch, or the loop that it heads. What follows goes on `pending`.
    fn step(
        &self,
        number: usize,
        as_body: bool,
        depth: usize,
        pending: &mut Vec<usize>,
    ) -> BTreeSet<usize> {
        let node = &self.nodes[number];
        if node.heads_loop && !as_body {
            pending.extend(node.after_loop.iter().rev());
            return self.whole_loop(number, depth);
        }
        let (nested, lifted) =
            node.nested.split_at(if depth < FLAT_DEPTH { node.nested.len() } else { 0 });
        // Only this block leads to the lifted ones, so they can come before all the others.
        pending.extend(lifted.iter().chain(&node.after).rev());
        self.block(node, nested, depth)
    }

    fn whole_loop(&self, header: usize, depth: usize) -> BTreeSet<usize> {
        let (b, mut wanted) = (&self.b, BTreeSet::new());
        b.store(self.next, b.module().i32().const_int(header as u32));
        b.do_while(&[], |_| {
            // The loop's first and last blocks must have no other role.
            self.start_block("body");
            let works =
                self.is_work_item.map(|is_work_item| b.and(self.wants(header), is_work_item));
            match works {
                Some(works) => b.when(works, || wanted = self.sequence(header, true, depth + 1)),
                None => wanted = self.sequence(header, true, depth + 1),
            }
            self.start_block("again");
            (works.unwrap_or_else(|| self.wants(header)), Vec::new())
        });
        wanted.remove(&header);
        wanted
    }

    /// Emits a block and its branch.
    fn block(&self, node: &Node<'m>, nested: &[usize], depth: usize) -> BTreeSet<usize> {
        let b = &self.b;
        if node.block != b.block() {
            node.block.move_after(b.block());
            b.jump(node.block);
            b.move_to_end(node.block);
        }
        let number = |target: usize| b.module().i32().const_int(target as u32);
        let wanted = RefCell::new(BTreeSet::new());
        let go = |target: usize| {
            if nested.contains(&target) {
                wanted.borrow_mut().extend(self.sequence(target, false, depth + 1));
            } else {
                wanted.borrow_mut().insert(target);
                b.store(self.next, number(target));
            }
            Vec::new()
        };
        match (node.cond, &node.targets[..]) {
            (Some(cond), &[then, otherwise]) if nested.is_empty() => {
                wanted.borrow_mut().extend([then, otherwise]);
                b.store(self.next, b.select(cond, number(then), number(otherwise)));
            }
            (Some(cond), &[then, otherwise]) => _ = b.if_else(cond, || go(then), || go(otherwise)),
            _ => _ = go(node.targets[0]),
        }
        wanted.into_inner()
    }

    fn wants(&self, block: usize) -> Value<'m> {
        self.b.eq(self.b.load(self.b.module().i32(), self.next), block)
    }

    fn start_block(&self, name: &str) {
        let block = self.b.new_block(name);
        self.b.jump(block);
        self.b.move_to_end(block);
    }
}
