//! Branches and loops.

use super::data::is_unsigned;
use super::{Data, Int, IntoVal, KernelBuilder, Scalar, Val};
use crate::{Arm, Block, Builder, Value};

impl KernelBuilder {
    /// Runs what `body` records only if `cond` holds.
    ///
    /// ```
    /// # let k = ir_core::KernelBuilder::new("collatz");
    /// let mut n = k.var(k.scalar::<u32>("n"));
    /// k.when((n % 2).eq(0), || n /= 2).otherwise(|| n.set(3 * n + 1));
    /// # k.finish()?;
    /// # Ok::<(), ir_core::Error>(())
    /// ```
    #[track_caller]
    pub fn when<'k>(&'k self, cond: impl IntoVal<'k, bool>, body: impl FnOnce()) -> When<'k> {
        let cond = self.val(cond);
        let [then, join] = self.new_blocks(["then", "join"]);
        self.builder().branch(cond.value(), then, join);
        let ((), then_end) = self.arm(then, join, body);
        self.enter(join);
        When { cond, then_end, join }
    }

    /// Runs what `then` or `otherwise` records, and gives the result of the one that ran: nothing,
    /// a value or a tuple of values.
    #[track_caller]
    pub fn if_else<'k, R: Arm<'k>>(
        &'k self,
        cond: impl IntoVal<'k, bool>,
        then: impl FnOnce() -> R,
        otherwise: impl FnOnce() -> R,
    ) -> R {
        let cond = self.val(cond).value();
        let [yes, no, join] = self.new_blocks(["then", "else", "join"]);
        self.builder().branch(cond, yes, no);
        let ((left, from_left), (right, from_right)) =
            (self.arm(yes, join, then), self.arm(no, join, otherwise));
        self.enter(join);
        let b = self.builder();
        left.merge(right, &|left, right| {
            *b.phi(left.ty(), &[(left, from_left), (right, from_right)])
        })
    }

    /// Runs what `body` records for each integer from `start` up to, but without, `end`.
    #[track_caller]
    pub fn for_range<'k, T: Int + Scalar>(
        &'k self,
        start: impl IntoVal<'k, T>,
        end: impl IntoVal<'k, T>,
        body: impl FnOnce(Val<'k, T>),
    ) {
        let one = self.wrap(T::ir_type(&self.module).const_int(1));
        self.for_loop::<T>(start, end, one, |index, _| body(index));
    }

    /// Like [`for_range`](Self::for_range), in positive steps of any size, and with a [`Loop`] to
    /// leave early. The index never wraps around.
    #[track_caller]
    pub fn for_loop<'k, T: Int + Scalar>(
        &'k self,
        start: impl IntoVal<'k, T>,
        end: impl IntoVal<'k, T>,
        step: impl IntoVal<'k, T>,
        body: impl FnOnce(Val<'k, T>, Loop<'k>),
    ) {
        let (start, end, step) = (self.val(start), self.val(end), self.val(step));
        let backward = |step: i64| step == 0 || step < 0 && !is_unsigned::<T>();
        self.module
            .require(!step.value().const_i64().is_some_and(backward), "a step must be positive");
        let [top, next, exit] = self.new_blocks(["loop", "next", "done"]);
        let (enters, before) = (start.lt(end).value(), self.block());
        self.builder().branch(enters, top, exit);
        self.enter(top);
        let phi = self.builder().phi(start.value().ty(), &[(start.value(), before)]);
        let index = self.wrap::<T>(*phi);
        self.arm(top, next, || body(index, Loop { k: self, next, exit }));
        self.enter(next);
        let following = index + step;
        phi.add_incoming(following.value(), next);
        let again = if step.value().const_u64() == Some(1) {
            following.lt(end).value()
        } else {
            // The distance that is left fits an unsigned integer, where the sum might not fit.
            (end - index).zip::<T, bool>(step, Builder::ugt).value()
        };
        self.builder().branch(again, top, exit);
        self.enter(exit);
    }

    /// Runs what `body` records as long as what `cond` records holds.
    #[track_caller]
    pub fn while_loop<'k>(
        &'k self,
        cond: impl FnOnce() -> Val<'k, bool>,
        body: impl FnOnce(Loop<'k>),
    ) {
        let [top, inside, exit] = self.new_blocks(["while", "loop", "done"]);
        self.builder().jump(top);
        self.enter(top);
        let cond = cond().value();
        self.builder().branch(cond, inside, exit);
        self.arm(inside, top, || body(Loop { k: self, next: top, exit }));
        self.enter(exit);
    }

    /// Runs what `body` records until it breaks.
    ///
    /// ```
    /// # let k = ir_core::KernelBuilder::new("newton");
    /// let x = k.scalar::<f32>("x");
    /// let root = k.var(x);
    /// k.repeat(|newton| {
    ///     newton.break_if((root * root - x).abs().lt(1e-3));
    ///     root.set(0.5 * (root + x / root));
    /// });
    /// # k.finish()?;
    /// # Ok::<(), ir_core::Error>(())
    /// ```
    #[doc(alias = "loop")]
    #[track_caller]
    pub fn repeat<'k>(&'k self, body: impl FnOnce(Loop<'k>)) {
        let [top, exit] = self.new_blocks(["loop", "done"]);
        self.builder().jump(top);
        self.arm(top, top, || body(Loop { k: self, next: top, exit }));
        self.enter(exit);
    }

    /// Ends the work-item.
    #[track_caller]
    pub fn return_now(&self) {
        self.return_if(true);
    }

    /// Ends the work-item if `cond` holds.
    #[track_caller]
    pub fn return_if<'k>(&'k self, cond: impl IntoVal<'k, bool>) {
        let [end] = self.new_blocks(["return"]);
        let b = self.builder();
        b.move_to_end(end);
        b.ret_void();
        self.leave_if(cond, end);
    }

    #[track_caller]
    fn leave_if<'k>(&'k self, cond: impl IntoVal<'k, bool>, to: Block<'k>) {
        let (cond, [rest]) = (self.val(cond).value(), self.new_blocks(["rest"]));
        if cond.is_all_ones() {
            self.builder().jump(to);
        } else {
            self.builder().branch(cond, to, rest);
        }
        self.enter(rest);
    }

    /// Records `body` from `start` on, and goes on to `then`. Also gives the block that does so.
    #[track_caller]
    fn arm<'k, R>(
        &'k self,
        start: Block<'k>,
        then: Block<'k>,
        body: impl FnOnce() -> R,
    ) -> (R, Block<'k>) {
        self.enter(start);
        let result = body();
        self.builder().jump(then);
        (result, self.block())
    }

    fn new_blocks<const N: usize>(&self, names: [&str; N]) -> [Block<'_>; N] {
        let current = self.block();
        let blocks = names.map(|name| self.function().append_block(name));
        self.enter(current);
        blocks
    }

    fn enter<'k>(&'k self, block: Block<'k>) {
        block.move_to_end(self.function());
    }
}

/// A branch that can still be given an [`otherwise`](Self::otherwise).
#[derive(Debug)]
pub struct When<'k> {
    cond: Val<'k, bool>,
    then_end: Block<'k>,
    join: Block<'k>,
}

impl When<'_> {
    /// Runs what `body` records only if the condition did not hold.
    #[doc(alias = "else")]
    #[track_caller]
    pub fn otherwise(self, body: impl FnOnce()) {
        let k = self.cond.kernel();
        if self.join.first_inst().is_some() {
            k.when(!self.cond, body);
            return;
        }
        // Nothing follows the branch yet, so the block where its arms meet can be the second arm.
        let [join] = k.new_blocks(["join"]);
        self.then_end.terminator().inspect(|jump| jump.replace_successor(self.join, join));
        k.arm(self.join, join, body);
        k.enter(join);
    }
}

/// A loop whose body is being recorded. An inner loop can use it to leave the outer one.
#[derive(Clone, Copy, Debug)]
pub struct Loop<'k> {
    k: &'k KernelBuilder,
    next: Block<'k>,
    exit: Block<'k>,
}

impl<'k> Loop<'k> {
    /// Leaves the loop.
    #[track_caller]
    pub fn break_now(self) {
        self.break_if(true);
    }

    /// Leaves the loop if `cond` holds.
    #[track_caller]
    pub fn break_if(self, cond: impl IntoVal<'k, bool>) {
        self.leave_if(cond, self.exit);
    }

    /// Goes on with the loop's next round.
    #[track_caller]
    pub fn continue_now(self) {
        self.continue_if(true);
    }

    /// Goes on with the loop's next round if `cond` holds.
    #[track_caller]
    pub fn continue_if(self, cond: impl IntoVal<'k, bool>) {
        self.leave_if(cond, self.next);
    }

    #[track_caller]
    fn leave_if(self, cond: impl IntoVal<'k, bool>, to: Block<'k>) {
        let is_open = self.exit.first_inst().is_none() && self.exit != self.k.block();
        self.k.module.require(is_open, "this is outside the loop");
        self.k.leave_if(cond, to);
    }
}

impl<'k, T: Data> Arm<'k> for Val<'k, T> {
    fn merge(self, other: Self, join: &dyn Fn(Value<'k>, Value<'k>) -> Value<'k>) -> Self {
        self.kernel().wrap(join(self.value(), other.value()))
    }
}
