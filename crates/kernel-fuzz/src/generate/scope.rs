//! What a statement may see and do, where it stands.

use ir_core::kernel::WorkItem;
use ir_core::{Axis, BinaryOp, Block, Builder, Flags, Module, Op, RmwOp, Type, Value};

use super::Plan;
use super::function::Param;
use crate::dice::Dice;

/// Which work-items run a statement at the same time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Company {
    /// The whole group, so there may be barriers.
    Group,
    /// Those that took the same branches of nested `if`s and loops, so there may be sub-group
    /// operations.
    Branch,
    /// It is not known: work-items jump out on their own.
    Any,
}

/// How a value varies between work-items.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Flavor {
    /// Where the whole group runs, all of it gets the same value.
    Uniform,
    /// Mostly an id times a constant plus a uniform value, until something wraps.
    Affine,
    Varying,
}

#[derive(Clone, Copy)]
pub(super) struct Variable<'m> {
    pub(super) slot: Value<'m>,
    pub(super) ty: Type<'m>,
    /// What is assigned to it.
    pub(super) given: Flavor,
    /// What it holds. Uniform values that only some work-items assign are varying.
    pub(super) holds: Flavor,
}

/// A place that `break`, `continue` or `return` goes to.
#[derive(Clone, Copy)]
pub(super) struct Target<'m> {
    pub(super) block: Block<'m>,
    /// The company of the code that a jump there skips.
    pub(super) skips: Company,
}

#[derive(Clone)]
pub(super) struct Scope<'a, 'm> {
    pub(super) plan: &'a Plan<'a>,
    pub(super) b: &'a Builder<'m>,
    /// The kernel's arguments, which each function is handed.
    pub(super) params: Vec<Value<'m>>,
    pub(super) variables: Vec<Variable<'m>>,
    /// Like variables, but only their own loop assigns them.
    pub(super) counters: Vec<Variable<'m>>,
    /// Private arrays.
    pub(super) arrays: Vec<Value<'m>>,
    /// Variables that point to memory of the work-item's own, with their pointer types.
    pub(super) pointers: Vec<(Value<'m>, Type<'m>)>,
    /// A variable that sums up all that the function has computed.
    pub(super) hash: Value<'m>,
    pub(super) company: Company,
    pub(super) targets: Vec<Target<'m>>,
    /// The plane that the group is reading, which nobody may write.
    pub(super) shared_plane: Option<usize>,
    /// The local word that the group is updating atomically, and how.
    pub(super) tally: Option<(Value<'m>, RmwOp)>,
    /// In a cycle with several entries, it is not defined when lanes come together again.
    pub(super) is_in_graph: bool,
    /// How many more levels of statements there may be.
    pub(super) depth: usize,
}

impl<'m> Scope<'_, 'm> {
    pub(super) fn module(&self) -> &'m Module {
        self.b.module()
    }

    pub(super) fn param(&self, param: Param) -> Value<'m> {
        self.params[param as usize]
    }

    pub(super) fn keeps(&self, dice: &Dice) -> bool {
        self.plan.editor.keeps(dice)
    }

    /// Whether to leave out a guard, which only a wild kernel does.
    pub(super) fn is_reckless(&self, dice: &Dice) -> bool {
        dice.one_in(3) && self.plan.is_wild
    }

    pub(super) fn may_wait(&self) -> bool {
        self.plan.has_barriers && self.company == Company::Group
    }

    /// The scope of a nested statement, in no larger a company than this one.
    pub(super) fn nested(&self, company: Company) -> Self {
        let is_lost = self.is_in_graph && company != Company::Group;
        let company = if is_lost { Company::Any } else { company.max(self.company) };
        Self { company, depth: self.depth.saturating_sub(1), ..self.clone() }
    }

    pub(super) fn query(&self, query: WorkItem, axis: Axis) -> Value<'m> {
        self.b.op(Op::WorkItem(query, axis), &[])
    }

    pub(super) fn axes(&self) -> &'static [Axis] {
        &Axis::ALL[..self.plan.launch.global.len()]
    }

    /// The work-item's number in the launch, as a `ty`.
    pub(super) fn global_index(&self, ty: Type<'m>) -> Value<'m> {
        self.flatten(ty, WorkItem::GlobalSize, |axis| {
            let id = self.query(WorkItem::GlobalId, axis);
            match self.plan.launch.offset[axis as usize] {
                0 => id,
                _ => self.b.sub(id, self.query(WorkItem::GlobalOffset, axis)),
            }
        })
    }

    /// The work-item's number in its group, as a `ty`.
    pub(super) fn local_index(&self, ty: Type<'m>) -> Value<'m> {
        self.flatten(ty, WorkItem::LocalSize, |axis| self.query(WorkItem::LocalId, axis))
    }

    /// The number of work-items in the group, as a `ty`.
    pub(super) fn group_items(&self, ty: Type<'m>) -> Value<'m> {
        let size = |&axis: &Axis| self.b.trunc(self.query(WorkItem::LocalSize, axis), ty);
        self.axes()
            .iter()
            .map(size)
            .fold(ty.const_int(1), |product, size| self.b.mul(size, product))
    }

    fn flatten(&self, ty: Type<'m>, size: WorkItem, id: impl Fn(Axis) -> Value<'m>) -> Value<'m> {
        let b = self.b;
        let outer_first = self.axes().iter().rev().map(|&axis| (axis, b.trunc(id(axis), ty)));
        let flat = outer_first.reduce(|(_, outer), (axis, id)| {
            let size = b.trunc(self.query(size, axis), ty);
            let row = b.binary_flagged(BinaryOp::Mul, outer, size, Flags::NSW);
            (axis, b.binary_flagged(BinaryOp::Add, row, id, Flags::NSW))
        });
        flat.map_or(ty.zero(), |(_, index)| index)
    }

    /// Makes the kernel's results depend on `value`.
    pub(super) fn observe(&self, value: Value<'m>) {
        let (b, word) = (self.b, self.module().i32());
        let mut bits = b.bitcast(self.without_nan(value), value.ty().as_int());
        if bits.ty().scalar_bits() > 32 {
            bits = b.xor(bits, b.lshr(bits, bits.ty().scalar_bits() - 29));
        }
        let lanes = b.decompose(b.convert_unsigned(bits, bits.ty().with_scalar(word)));
        let mix = |hash, lane| b.add(b.mul(hash, 31), lane);
        b.store(self.hash, lanes.into_iter().fold(b.load(word, self.hash), mix));
    }
}
