//! Branches, loops and jumps. Part 0 of each, and perhaps part 1, is a block of statements.

use ir_core::{Block, Value};

use super::expr::Want;
use super::scope::{Company, Flavor, Scope, Target, Variable};
use crate::dice::Dice;

impl<'m> Scope<'_, 'm> {
    /// A flavor for a condition, and the company that goes the same way on it.
    fn steering(&self, dice: &Dice) -> (Flavor, Company) {
        let uniform = if self.may_wait() { 6 } else { 3 };
        match dice.weighted(&[
            (uniform, Flavor::Uniform),
            (1, Flavor::Affine),
            (4, Flavor::Varying),
        ]) {
            Flavor::Uniform => (Flavor::Uniform, self.company),
            flavor => (flavor, Company::Branch),
        }
    }

    fn test(&self, dice: &Dice, flavor: Flavor) -> Value<'m> {
        self.value(dice, Want::new(self.module().i1(), flavor, 2))
    }

    /// An `i32` from 0 to `mask`.
    fn few(&self, dice: &Dice, flavor: Flavor, mask: u32) -> Value<'m> {
        self.b.and(self.value(dice, Want::new(self.module().i32(), flavor, 1)), mask)
    }

    fn new_block(&self, name: &str) -> Block<'m> {
        self.b.function().append_block(name)
    }

    /// Fills `block` with statements, and ends it by going to `next`.
    fn fill(&self, dice: &Dice, block: Block<'m>, next: Block<'m>) {
        self.go_on_in(block);
        self.block(dice);
        self.b.jump(next);
    }

    /// Keeps the blocks in the order that they are written in, for whoever reads a failure.
    pub(super) fn go_on_in(&self, block: Block<'m>) {
        block.move_after(self.b.block());
        self.b.move_to_end(block);
    }

    pub(super) fn branch(&self, dice: &Dice) {
        let (flavor, company) = self.steering(dice);
        let (inner, cond) = (self.nested(company), self.test(&dice.part(2), flavor));
        let (then, join) = (self.new_block("then"), self.new_block("join"));
        let otherwise = if dice.one_in(2) { self.new_block("else") } else { join };
        self.b.branch(cond, then, otherwise);
        inner.fill(&dice.part(0), then, join);
        if otherwise != join {
            inner.fill(&dice.part(1), otherwise, join);
        }
        self.go_on_in(join);
    }

    pub(super) fn switch(&self, dice: &Dice) {
        let (flavor, company) = self.steering(dice);
        let falls_through = dice.one_in(2);
        let is_lost = falls_through && (flavor != Flavor::Uniform || company != Company::Group);
        let inner = self.nested(if is_lost { Company::Any } else { company });
        let value = self.few(&dice.part(3), flavor, 7);
        let blocks = ["case", "case", "case", "switch.end"].map(|name| self.new_block(name));
        let cases: Vec<_> =
            (0..8).filter(|_| dice.one_in(2)).map(|key| (key, dice.pick(&blocks))).collect();
        self.b.switch(value, dice.pick(&blocks), &cases);
        for index in 0..3 {
            self.go_on_in(blocks[index]);
            inner.statement(&dice.part(index).part(0));
            self.b.jump(blocks[if falls_through && dice.one_in(2) { index + 1 } else { 3 }]);
        }
        self.go_on_in(blocks[3]);
    }

    /// A counted loop, tested at its top or at its bottom.
    pub(super) fn repetition(&self, dice: &Dice) {
        let (b, ty) = (self.b, self.module().i32());
        let (flavor, company) = self.steering(dice);
        let mut inner = self.nested(if dice.one_in(if self.may_wait() { 4 } else { 2 }) {
            Company::Any
        } else {
            company
        });
        let (is_tested_first, limit) =
            (dice.one_in(2), b.add(self.few(&dice.part(2), flavor, 3), dice.below(3)));
        let holds = if inner.company == Company::Group { Flavor::Uniform } else { Flavor::Varying };
        let counter = Variable { slot: b.alloca(ty), ty, given: Flavor::Uniform, holds };
        let [header, body, latch, exit] =
            ["loop", "body", "latch", "exit"].map(|name| self.new_block(name));
        inner.counters.push(counter);
        inner
            .targets
            .extend([exit, exit, latch].map(|block| Target { block, skips: inner.company }));
        let goes_on = || b.lt(b.load(ty, counter.slot), limit);

        b.store(counter.slot, ty.zero());
        b.jump(header);
        self.go_on_in(header);
        if is_tested_first {
            b.branch(goes_on(), body, exit)
        } else {
            b.jump(body)
        }
        inner.fill(&dice.part(0), body, latch);
        self.go_on_in(latch);
        b.store(counter.slot, b.add(b.load(ty, counter.slot), 1));
        if is_tested_first {
            b.jump(header)
        } else {
            b.branch(goes_on(), header, exit)
        }
        self.go_on_in(exit);
        // It tells in which iteration, and by which way, each work-item left.
        if !dice.one_in(3) && self.keeps(&dice.part(3)) {
            self.observe(b.load(ty, counter.slot));
        }
    }

    /// Blocks that jump to each other at random until their fuel is spent: often irreducible.
    pub(super) fn graph(&self, dice: &Dice) {
        let (b, ty) = (self.b, self.module().i32());
        let (flavor, company) = self.steering(dice);
        let mut inner = Self { is_in_graph: true, ..self.clone() }.nested(company);
        let blocks: Vec<_> = (0..2 + dice.below(2)).map(|_| self.new_block("node")).collect();
        let (exit, fuel) = (self.new_block("graph.end"), b.alloca(ty));
        inner.targets.push(Target { block: exit, skips: inner.company });
        b.store(fuel, b.add(self.few(&dice.part(4), flavor, 3), 2));
        b.branch(self.test(&dice.part(5), flavor), blocks[0], blocks[1]);
        for (index, &block) in blocks.iter().enumerate() {
            self.go_on_in(block);
            inner.statement(&dice.part(index).part(0));
            let (left, onward) = (b.sub(b.load(ty, fuel), 1), self.new_block("onward"));
            b.store(fuel, left);
            b.branch(b.gt(left, 0), onward, exit);
            self.go_on_in(onward);
            let next = blocks[(index + 1) % blocks.len()];
            b.branch(inner.test(&dice.part(6 + index), flavor), next, dice.pick(&blocks));
        }
        self.go_on_in(exit);
    }

    /// The targets that a work-item can go to without being missed at a barrier or in a sub-group.
    pub(super) fn reachable_targets(&self) -> Vec<Target<'m>> {
        let is_safe =
            |target: &Target<'m>| self.company == Company::Group || target.skips == Company::Any;
        self.targets.iter().copied().filter(is_safe).collect()
    }

    /// `break`, `continue` or `return`, under a condition.
    pub(super) fn leave(&self, dice: &Dice) {
        let Some(target) = dice.among(self.reachable_targets()) else { return };
        let is_free = target.skips == Company::Any && !dice.one_in(4);
        let cond =
            self.test(&dice.part(2), if is_free { Flavor::Varying } else { Flavor::Uniform });
        let stay = self.new_block("stay");
        if dice.one_in(2) {
            self.b.branch(cond, target.block, stay);
        } else {
            let leaving = self.new_block("leave");
            self.b.branch(cond, leaving, stay);
            self.go_on_in(leaving);
            let last_words = Self { depth: 0, targets: Vec::new(), ..self.nested(self.company) };
            last_words.statement(&dice.part(0).part(0));
            self.b.jump(target.block);
        }
        self.go_on_in(stay);
    }
}
