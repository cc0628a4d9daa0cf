//! `if`, loops and inlined functions, as branches in scalar code and as masks in wide code.
//!
//! Wide code keeps one mask of the lanes that are running. A lane that leaves by `break`,
//! `continue` or `return` moves from that mask to one that waits at its destination, and is put
//! back when control gets there. Each region has a *drain*: the next place where waiting lanes
//! join in. As soon as no lane is running, control jumps to the innermost drain.
//!
//! ```text
//! if c { A } else { B }       rest = active & !c;  active &= c;  if none: goto else
//!                             A
//!                       else: done = active;       active = rest;  if none: goto join
//!                             B
//!                       join: active |= done;      if none: goto the enclosing drain
//! ```
//!
//! So code runs only while some lane is active, which makes uniform side effects safe. A uniform
//! condition stays a plain branch. The masks live in stack slots, and LLVM's `sroa` turns them into
//! registers. This is the scheme of Pharr and Mark, "ispc: A SPMD Compiler for High-Performance
//! CPU Programming" (InPar 2012).

use super::Emitter;
use crate::{Block, Value};

/// A construct that is open.
#[derive(Clone, Copy, Debug)]
pub(super) enum Region<'m> {
    /// `otherwise` is gone once that arm has begun.
    UniformIf {
        otherwise: Option<Block<'m>>,
        join: Block<'m>,
    },
    /// `others` are the lanes that are in, or were in, the other arm.
    WideIf {
        otherwise: Option<Block<'m>>,
        join: Block<'m>,
        others: Value<'m>,
    },
    Loop {
        top: Block<'m>,
        step: Exit<'m>,
        after: Exit<'m>,
        in_step: bool,
    },
    Function {
        after: Exit<'m>,
    },
}

/// A place that lanes leave for.
#[derive(Clone, Copy, Debug)]
pub(super) struct Exit<'m> {
    block: Block<'m>,
    /// In wide code, the stack slot with the lanes that wait there.
    waiting: Option<Value<'m>>,
}

impl<'m> Emitter<'m> {
    /// Opens a region that runs where the `i1` `cond`, uniform or wide, holds.
    #[track_caller]
    pub fn push_if(&mut self, cond: Value<'m>) {
        let (join, otherwise) = (self.new_block("join"), self.new_block("else"));
        if cond.ty().is_vector() && self.active.is_some() {
            let (chosen, others) = self.split_active(cond);
            self.regions.push(Region::WideIf { otherwise: Some(otherwise), join, others });
            self.activate(chosen);
            self.skip_if_idle();
        } else {
            self.regions.push(Region::UniformIf { otherwise: Some(otherwise), join });
            self.go_on_if(cond, otherwise);
        }
    }

    /// Goes on to the part of the innermost `if` that runs where its condition does not hold.
    #[track_caller]
    pub fn begin_else(&mut self) {
        match self.regions.pop() {
            Some(Region::UniformIf { otherwise: Some(otherwise), join }) => {
                self.jump(join);
                self.move_to_end(otherwise);
                self.regions.push(Region::UniformIf { otherwise: None, join });
            }
            Some(Region::WideIf { otherwise: Some(otherwise), join, others }) => {
                self.enter(otherwise);
                let done = self.active_mask();
                self.regions.push(Region::WideIf { otherwise: None, join, others: done });
                self.activate(others);
                self.skip_if_idle();
            }
            _ => {
                self.module().report_mistake("the innermost region is not the first arm of an `if`")
            }
        }
    }

    /// Closes the innermost `if`.
    #[track_caller]
    pub fn pop_if(&mut self) {
        match self.regions.pop() {
            Some(Region::UniformIf { otherwise, join }) => {
                otherwise.into_iter().chain([join]).for_each(|block| self.enter(block));
            }
            Some(Region::WideIf { otherwise, join, others }) => {
                otherwise.into_iter().chain([join]).for_each(|block| self.enter(block));
                self.activate(self.or(self.active_mask(), others));
                self.skip_if_idle();
            }
            _ => self.module().report_mistake("the innermost region is not an `if`"),
        }
    }

    /// Opens a loop, which goes round until every lane has left it.
    #[track_caller]
    pub fn push_loop(&mut self) {
        let (after, step) = (self.new_exit("after"), self.new_exit("step"));
        let top = self.new_block("loop");
        self.enter(top);
        self.regions.push(Region::Loop { top, step, after, in_step: false });
    }

    /// Leaves the innermost loop where `cond` does not hold.
    #[track_caller]
    pub fn loop_while(&mut self, cond: Value<'m>) {
        let Some((_, after)) = self.innermost_loop() else {
            return self.module().report_mistake("a loop's condition is outside any loop");
        };
        if self.active.is_none() {
            return self.go_on_if(cond, after.block);
        }
        if cond.ty().is_vector() {
            let (staying, leaving) = self.split_active(cond);
            self.park(leaving, after);
            self.activate(staying);
            self.skip_if_idle();
        } else {
            self.push_if(self.not(cond));
            self.break_loop();
            self.pop_if();
        }
    }

    /// Ends the innermost loop's body. What follows is its step, where `continue` goes.
    #[track_caller]
    pub fn begin_step(&mut self) {
        match self.regions.last_mut() {
            Some(Region::Loop { step, in_step: in_step @ false, .. }) => {
                *in_step = true;
                let step = *step;
                self.arrive(step);
            }
            _ => self.module().report_mistake("the innermost region is not a loop's body"),
        }
    }

    /// Closes the innermost loop.
    #[track_caller]
    pub fn pop_loop(&mut self) {
        let Some(&Region::Loop { top, after, in_step, .. }) = self.regions.last() else {
            return self.module().report_mistake("the innermost region is not a loop");
        };
        if !in_step {
            self.begin_step();
        }
        self.regions.pop();
        self.jump(top);
        self.move_to_end(after.block);
        self.rejoin(after);
    }

    /// Makes the active lanes leave the innermost loop.
    #[track_caller]
    pub fn break_loop(&mut self) {
        self.leave(self.innermost_loop().map(|(_, after)| after), "`break` is outside any loop");
    }

    /// Sends the active lanes to the innermost loop's step.
    #[track_caller]
    pub fn continue_loop(&mut self) {
        let step = self.innermost_loop().and_then(|(step, _)| step);
        self.leave(step, "`continue` is outside any loop's body");
    }

    /// Opens the body of a function that the front end inlines. Loops outside it cannot be left
    /// from within it.
    #[track_caller]
    pub fn push_function(&mut self) {
        let after = self.new_exit("returned");
        self.regions.push(Region::Function { after });
    }

    /// Makes the active lanes leave the innermost inlined function. To give a result,
    /// [`set`](Self::set) a variable first.
    #[track_caller]
    pub fn return_from_function(&mut self) {
        self.leave(self.innermost_function(), "`return` is outside any inlined function");
    }

    /// Closes the innermost inlined function.
    #[track_caller]
    pub fn pop_function(&mut self) {
        match self.regions.pop() {
            Some(Region::Function { after }) => self.arrive(after),
            _ => self.module().report_mistake("the innermost region is not a function"),
        }
    }

    /// Whether an inlined function is open.
    pub fn inside_function(&self) -> bool {
        self.innermost_function().is_some()
    }

    /// Whether a loop is open within the innermost inlined function.
    pub fn inside_loop(&self) -> bool {
        self.innermost_loop().is_some()
    }

    /// Where `return` goes. Only scalar code may branch there by hand.
    pub fn return_block(&self) -> Option<Block<'m>> {
        self.innermost_function().map(|after| after.block)
    }

    /// Where `continue` goes. Only scalar code may branch there by hand.
    pub fn loop_step_block(&self) -> Option<Block<'m>> {
        Some(self.innermost_loop()?.0?.block)
    }

    /// Where `break` goes. Only scalar code may branch there by hand.
    pub fn loop_after_block(&self) -> Option<Block<'m>> {
        self.innermost_loop().map(|(_, after)| after.block)
    }

    fn innermost_function(&self) -> Option<Exit<'m>> {
        self.regions.iter().rev().find_map(|region| match *region {
            Region::Function { after } => Some(after),
            _ => None,
        })
    }

    /// The loop's step, unless that has begun, and its end.
    fn innermost_loop(&self) -> Option<(Option<Exit<'m>>, Exit<'m>)> {
        let local = self.regions.iter().rev();
        let mut local = local.take_while(|region| !matches!(region, Region::Function { .. }));
        local.find_map(|region| match *region {
            Region::Loop { step, after, in_step, .. } => Some(((!in_step).then_some(step), after)),
            _ => None,
        })
    }

    fn drain(&self) -> Option<Block<'m>> {
        self.regions.iter().rev().find_map(|region| match *region {
            Region::UniformIf { .. } => None,
            Region::WideIf { otherwise, join, .. } => Some(otherwise.unwrap_or(join)),
            Region::Loop { step, in_step: false, .. } => Some(step.block),
            Region::Loop { after, .. } | Region::Function { after } => Some(after.block),
        })
    }

    #[track_caller]
    fn new_exit(&self, name: &str) -> Exit<'m> {
        let waiting = self.active.map(|_| self.variable(self.wide_constant(false)).address());
        Exit { block: self.new_block(name), waiting }
    }

    #[track_caller]
    fn leave(&self, exit: Option<Exit<'m>>, otherwise: &str) {
        let Some(exit) = exit else { return self.module().report_mistake(otherwise) };
        if self.active.is_some() {
            self.park(self.active_mask(), exit);
            self.activate(self.wide_constant(false));
        }
        self.jump(self.active.and(self.drain()).unwrap_or(exit.block));
        // The front end may go on emitting what follows the statement.
        self.move_to_end(self.new_block("unreachable"));
    }

    fn park(&self, lanes: Value<'m>, exit: Exit<'m>) {
        if let Some(waiting) = exit.waiting {
            self.store(waiting, self.or(self.load(lanes.ty(), waiting), lanes));
        }
    }

    #[track_caller]
    fn arrive(&self, exit: Exit<'m>) {
        self.enter(exit.block);
        self.rejoin(exit);
    }

    /// Puts back the lanes that wait at `exit`.
    fn rejoin(&self, exit: Exit<'m>) {
        let Some(waiting) = exit.waiting else { return };
        let active = self.active_mask();
        self.activate(self.or(active, self.load(active.ty(), waiting)));
        self.store(waiting, active.ty().zero());
        self.skip_if_idle();
    }

    /// The active lanes where `cond` holds, and those where it does not.
    #[track_caller]
    fn split_active(&self, cond: Value<'m>) -> (Value<'m>, Value<'m>) {
        // An inactive lane may have computed poison.
        let (active, cond) = (self.active_mask(), self.freeze(cond));
        (self.and(active, cond), self.and(active, self.not(cond)))
    }

    fn activate(&self, lanes: Value<'m>) {
        if let Some(active) = self.active {
            self.store(active, lanes);
        }
    }

    /// Outside every region no lane can have left, so there is nothing to test.
    fn skip_if_idle(&self) {
        if let Some(drain) = self.drain() {
            self.go_on_if(self.any(self.active_mask()), drain);
        }
    }

    #[track_caller]
    fn go_on_if(&self, cond: Value<'m>, otherwise: Block<'m>) {
        let next = self.new_block("then");
        self.branch(cond, next, otherwise);
        self.move_to_end(next);
    }

    #[track_caller]
    fn enter(&self, block: Block<'m>) {
        self.jump(block);
        self.move_to_end(block);
    }
}
