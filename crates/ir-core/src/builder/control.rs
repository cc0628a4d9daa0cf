//! Blocks, branches and structured control flow.

use std::cell::Cell;

use super::{Arm, Builder, Operand};
use crate::llvm::emit::Position;
use crate::{Block, Inst, InstKind, Metadata, Type, Value};

impl<'m> Builder<'m> {
    /// A new, empty block, listed after the current one.
    #[doc(alias = "new_basic_block")]
    #[track_caller]
    pub fn new_block(&self, name: &str) -> Block<'m> {
        let block = self.function().append_block(name);
        block.move_after(self.block());
        block
    }

    /// Ends the block by going to `to`.
    #[track_caller]
    pub fn jump(&self, to: Block<'m>) {
        self.emit(&InstKind::Jump { to });
    }

    /// Ends the block by going to `then` if `cond` holds, and to `otherwise` if not.
    #[doc(alias = "op_branch")]
    #[track_caller]
    pub fn branch(&self, cond: Value<'m>, then: Block<'m>, otherwise: Block<'m>) {
        self.emit(&InstKind::Branch { cond, then, otherwise });
    }

    /// Like [`branch`](Self::branch), telling LLVM that `cond` nearly always holds.
    #[track_caller]
    pub fn branch_likely(&self, cond: Value<'m>, then: Block<'m>, otherwise: Block<'m>) {
        if let Some(branch) = self.emit(&InstKind::Branch { cond, then, otherwise }).as_inst() {
            let weight = |weight: i32| Metadata::Constant(self.module.i32().const_int(weight));
            let kind = Metadata::String("branch_weights".to_owned());
            branch.set_metadata("prof", &[kind, weight(2000), weight(1)]);
        }
    }

    /// Ends the block by going to the block that `cases` lists for `value`, or to `default`.
    #[track_caller]
    pub fn switch(&self, value: Value<'m>, default: Block<'m>, cases: &[(i64, Block<'m>)]) {
        let mut constants = Vec::new();
        for &(case, to) in cases {
            constants.push((value.ty().const_int(case), to));
        }
        self.emit(&InstKind::Switch { value, default, cases: constants });
    }

    /// Ends the block by returning `value`.
    #[doc(alias = "op_return")]
    #[track_caller]
    pub fn ret(&self, value: impl Into<Operand<'m>>) {
        let value = self.coerce(value, self.function().result_type());
        self.emit(&InstKind::Return { value: Some(value) });
    }

    /// Ends the block by returning nothing.
    #[track_caller]
    pub fn ret_void(&self) {
        self.emit(&InstKind::Return { value: None });
    }

    /// Ends a block that control never reaches.
    #[track_caller]
    pub fn unreachable(&self) {
        self.emit(&InstKind::Unreachable);
    }

    /// A phi, placed after the block's other phis. [`Inst::add_incoming`] gives it more edges.
    #[track_caller]
    pub fn phi(&self, ty: Type<'m>, incoming: &[(Value<'m>, Block<'m>)]) -> Inst<'m> {
        let top = Builder::at_start(self.block());
        top.set_debug_loc(self.debug_loc());
        let phi = top.emit(&InstKind::Phi { ty, incoming: incoming.to_vec() });
        phi.as_inst().unwrap_or_else(|| self.module.erased_inst())
    }

    /// Moves everything from the builder's position on to a new block, and returns that. The
    /// builder is left at the end of the old block, which has no terminator.
    ///
    /// The phis of the successors are replaced by new ones that name the new block.
    #[track_caller]
    pub fn split_block(&self, name: &str) -> Block<'m> {
        let (head, tail) = (self.block(), self.new_block(name));
        if let Position::Before(first) = self.position.get() {
            let mover = Builder::at_end(tail);
            let rest: Vec<_> = std::iter::successors(Some(first), |inst| inst.next()).collect();
            rest.into_iter().for_each(|inst| mover.move_inst(inst));
            let mut successors = tail.successors();
            successors.dedup();
            successors.into_iter().for_each(|successor| successor.rename_predecessor(head, tail));
        }
        self.move_to_end(head);
        tail
    }

    /// Goes on at the start of a block that [`split_block`](Self::split_block) returned.
    fn resume(&self, tail: Block<'m>) {
        self.position.set(tail.first_non_phi().map_or(Position::End(tail), Position::Before));
    }

    /// Runs what `body` emits only if `cond` holds. It works in the middle of a block too, which
    /// it [splits](Self::split_block).
    #[track_caller]
    pub fn when(&self, cond: Value<'m>, body: impl FnOnce()) {
        let (join, then) = (self.split_block("join"), self.new_block("then"));
        self.branch(cond, then, join);
        self.arm(then, join, body);
        self.resume(join);
    }

    /// Runs what `then` or `otherwise` emits, and gives the result of the one that ran: nothing, a
    /// value, or [several](Arm). Both give values of the same types.
    ///
    /// An arm may end its block, as by returning. If both do, the builder goes on in a block that
    /// nothing reaches, which must still be ended, as by [`unreachable`](Self::unreachable).
    ///
    /// ```
    /// # let module = ir_core::Module::new("demo");
    /// # let f = module.add_function("f", module.i32().function(&[module.i32()]));
    /// # let (b, n) = (ir_core::Builder::at_end(f.append_block("entry")), f.param(0));
    /// let is_even = b.eq(b.and(n, 1), 0);
    /// b.ret(b.if_else(is_even, || b.lshr(n, 1), || b.add(b.mul(n, 3), 1)));
    /// # b.finish()?;
    /// # Ok::<(), ir_core::Error>(())
    /// ```
    #[track_caller]
    pub fn if_else<R: Arm<'m>>(
        &self,
        cond: Value<'m>,
        then: impl FnOnce() -> R,
        otherwise: impl FnOnce() -> R,
    ) -> R {
        self.choose(cond, false, then, otherwise)
    }

    /// Like [`if_else`](Self::if_else), telling LLVM that `cond` nearly always holds.
    #[track_caller]
    pub fn if_likely<R: Arm<'m>>(
        &self,
        cond: Value<'m>,
        then: impl FnOnce() -> R,
        otherwise: impl FnOnce() -> R,
    ) -> R {
        self.choose(cond, true, then, otherwise)
    }

    #[track_caller]
    fn choose<R: Arm<'m>>(
        &self,
        cond: Value<'m>,
        likely: bool,
        then: impl FnOnce() -> R,
        otherwise: impl FnOnce() -> R,
    ) -> R {
        let (join, no, yes) =
            (self.split_block("join"), self.new_block("else"), self.new_block("then"));
        if likely {
            self.branch_likely(cond, yes, no)
        } else {
            self.branch(cond, yes, no)
        }
        let arms = [self.arm(yes, join, then), self.arm(no, join, otherwise)];
        self.resume(join);
        match arms {
            [(left, Some(from_left)), (right, Some(from_right))] => {
                // A closure would lose the caller's line, so a mismatch is reported outside it.
                let mismatch = Cell::new(None);
                let merged = left.merge(right, &|l, r| {
                    if l.ty() == r.ty() {
                        return *self.phi(l.ty(), &[(l, from_left), (r, from_right)]);
                    }
                    mismatch.set(Some((l.ty(), r.ty())));
                    l.ty().poison()
                });
                if let Some((l, r)) = mismatch.get() {
                    self.refuse(format!("one arm gives {l}, and the other {r}"));
                }
                merged
            }
            [(values, Some(_)), _] | [_, (values, _)] => values,
        }
    }

    /// Emits `body` from `start` on. Unless it ends the block itself, goes on to `join` and says
    /// from where.
    #[track_caller]
    fn arm<T>(
        &self,
        start: Block<'m>,
        join: Block<'m>,
        body: impl FnOnce() -> T,
    ) -> (T, Option<Block<'m>>) {
        self.move_to_end(start);
        let result = body();
        let last = Some(self.block()).filter(|block| block.terminator().is_none());
        if last.is_some() {
            self.jump(join);
        }
        (result, last)
    }

    /// Runs what `body` emits as long as what `cond` emits holds. Whatever changes from round to
    /// round goes in an [`alloca`](Self::alloca). `body` is given the block that `break` jumps to.
    ///
    /// ```
    /// # let module = ir_core::Module::new("demo");
    /// # let float = module.f32();
    /// # let f = module.add_function("f", float.function(&[float]));
    /// # let b = ir_core::Builder::at_end(f.append_block("entry"));
    /// let x = b.alloca(float);
    /// b.store(x, f.param(0));
    /// b.while_loop(|| b.ge(b.load(float, x), 1.0), |_| b.store(x, b.mul(b.load(float, x), 0.5)));
    /// b.ret(b.load(float, x));
    /// # b.finish()?;
    /// # Ok::<(), ir_core::Error>(())
    /// ```
    #[track_caller]
    pub fn while_loop(&self, cond: impl FnOnce() -> Value<'m>, body: impl FnOnce(Block<'m>)) {
        let (exit, inside, header) =
            (self.split_block("done"), self.new_block("loop"), self.new_block("while"));
        self.jump(header);
        self.move_to_end(header);
        self.branch(cond(), inside, exit);
        self.arm(inside, header, || body(exit));
        self.resume(exit);
    }

    /// A `do … while` loop over values that start as `initial`. `body` takes them and gives
    /// whether to go round again, and their next values. The last of those are the result.
    #[track_caller]
    pub fn do_while(
        &self,
        initial: &[Value<'m>],
        body: impl FnOnce(&[Value<'m>]) -> (Value<'m>, Vec<Value<'m>>),
    ) -> Vec<Value<'m>> {
        let (exit, header, before) =
            (self.split_block("done"), self.new_block("loop"), self.block());
        self.jump(header);
        self.move_to_end(header);
        let phis: Vec<_> =
            initial.iter().map(|&value| self.phi(value.ty(), &[(value, before)])).collect();
        let (again, next) = body(&phis.iter().map(|&phi| *phi).collect::<Vec<_>>());
        self.module
            .require(next.len() == phis.len(), "a loop's body gives the wrong number of values");
        for (phi, &value) in phis.iter().zip(&next) {
            phi.add_incoming(value, self.block());
        }
        self.branch(again, header, exit);
        self.resume(exit);
        next
    }

    /// Runs what `body` emits for each unsigned integer from `start` up to, but without, `end`.
    #[track_caller]
    pub fn for_range(
        &self,
        start: impl Into<Operand<'m>>,
        end: impl Into<Operand<'m>>,
        body: impl FnOnce(Value<'m>),
    ) {
        let (start, end) = self.pair(start.into(), end.into());
        if !start.ty().is_int() {
            return self.refuse(format!("a range needs integers, not {}", start.ty()));
        }
        self.when(self.ult(start, end), || {
            self.do_while(&[start], |index| {
                body(index[0]);
                let next = self.add(index[0], 1);
                (self.ult(next, end), vec![next])
            });
        });
    }
}

impl<'m> Block<'m> {
    /// Replaces each phi that has an edge from `old` by one that has it from `new`.
    #[track_caller]
    pub fn rename_predecessor(self, old: Block<'m>, new: Block<'m>) {
        for phi in self.phis().into_iter().filter(|phi| phi.incoming_from(old).is_some()) {
            let rename = |(value, from)| (value, if from == old { new } else { from });
            phi.with_incoming(phi.incoming().into_iter().map(rename).collect());
        }
    }
}
