//! Instructions as plain data: what [`Inst::kind`](crate::Inst::kind) gives and
//! [`Builder::emit`](crate::Builder::emit) takes.

use crate::{
    BinaryOp, Block, CastOp, FloatPredicate, IntPredicate, Ordering, RmwOp, Scope, Type, Value,
};

/// An instruction's operation, with its operands by name.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each variant's description covers its operands")]
pub enum InstKind<'m> {
    /// `lhs op rhs`, lane by lane.
    Binary { op: BinaryOp, lhs: Value<'m>, rhs: Value<'m> },
    /// `value` with its sign bit flipped.
    FNeg { value: Value<'m> },
    /// Compares the integers or pointers `lhs` and `rhs` by `pred`.
    ICmp { pred: IntPredicate, lhs: Value<'m>, rhs: Value<'m> },
    /// Compares the floats `lhs` and `rhs` by `pred`.
    FCmp { pred: FloatPredicate, lhs: Value<'m>, rhs: Value<'m> },
    /// Converts `value` by `op` into the type `to`.
    Cast { op: CastOp, value: Value<'m>, to: Type<'m> },
    /// `then` where `cond` holds, and `otherwise` elsewhere.
    Select { cond: Value<'m>, then: Value<'m>, otherwise: Value<'m> },
    /// `value`, or some fixed value if it is poison.
    Freeze { value: Value<'m> },
    /// Stack memory for `count` values of `ty`, aligned to `align` bytes.
    Alloca { ty: Type<'m>, count: Value<'m>, align: u32 },
    /// Reads a `ty` at `ptr`.
    Load { ty: Type<'m>, ptr: Value<'m>, access: Access },
    /// Writes `value` at `ptr`.
    Store { ptr: Value<'m>, value: Value<'m>, access: Access },
    /// The address that `indices` select, taking `base` as an array of `source`.
    Gep { source: Type<'m>, base: Value<'m>, indices: Vec<Value<'m>> },
    /// Combines `value` into the memory at `ptr` by `op`, and gives what was there.
    AtomicRmw { op: RmwOp, ptr: Value<'m>, value: Value<'m>, access: Access },
    /// Writes `new` at `ptr` if `expected` is there, and gives the old value and an `i1` for
    /// success. `failure` orders a failed attempt, and a `weak` one may fail without cause.
    CmpXchg {
        ptr: Value<'m>,
        expected: Value<'m>,
        new: Value<'m>,
        access: Access,
        failure: Ordering,
        weak: bool,
    },
    /// Orders the memory accesses around it.
    Fence(Atomic),
    /// Lane `index` of `vector`.
    ExtractElement { vector: Value<'m>, index: Value<'m> },
    /// `vector` with `element` in lane `index`.
    InsertElement { vector: Value<'m>, element: Value<'m>, index: Value<'m> },
    /// The lanes that `mask` picks from `lhs` followed by `rhs`; `None` gives poison.
    Shuffle { lhs: Value<'m>, rhs: Value<'m>, mask: Vec<Option<u32>> },
    /// The member of `aggregate` at the path `indices`.
    ExtractValue { aggregate: Value<'m>, indices: Vec<u32> },
    /// `aggregate` with `element` at the path `indices`.
    InsertValue { aggregate: Value<'m>, element: Value<'m>, indices: Vec<u32> },
    /// The value of type `ty` that `incoming` lists for the block that control came from.
    Phi { ty: Type<'m>, incoming: Vec<(Value<'m>, Block<'m>)> },
    /// Calls `callee`, whose function type is `ty`, with `args`.
    Call { ty: Type<'m>, callee: Value<'m>, args: Vec<Value<'m>> },
    /// A call that goes on at `normal`, or at `unwind` after an exception.
    Invoke {
        ty: Type<'m>,
        callee: Value<'m>,
        args: Vec<Value<'m>>,
        normal: Block<'m>,
        unwind: Block<'m>,
    },
    /// Goes on at `to`.
    Jump { to: Block<'m> },
    /// Goes on at `then` if `cond` holds, and at `otherwise` if not.
    Branch { cond: Value<'m>, then: Block<'m>, otherwise: Block<'m> },
    /// Goes on at the block that `cases` lists for `value`, or at `default`.
    Switch { value: Value<'m>, default: Block<'m>, cases: Vec<(Value<'m>, Block<'m>)> },
    /// Leaves the function, with `value` as its result.
    Return { value: Option<Value<'m>> },
    /// A place that control never reaches.
    Unreachable,
    /// Anything else, by its `name` in LLVM's text form. An erased instruction is `"erased"`.
    Other { name: &'static str },
}

impl<'m> InstKind<'m> {
    /// The value operands, in LLVM's order. A callee is among them, and blocks are not.
    pub fn operands_mut(&mut self) -> Vec<&mut Value<'m>> {
        match self {
            Self::Binary { lhs, rhs, .. }
            | Self::ICmp { lhs, rhs, .. }
            | Self::FCmp { lhs, rhs, .. }
            | Self::Shuffle { lhs, rhs, .. } => vec![lhs, rhs],
            Self::FNeg { value }
            | Self::Cast { value, .. }
            | Self::Freeze { value }
            | Self::Alloca { count: value, .. }
            | Self::Load { ptr: value, .. }
            | Self::ExtractValue { aggregate: value, .. }
            | Self::Branch { cond: value, .. }
            | Self::Switch { value, .. }
            | Self::Return { value: Some(value) } => vec![value],
            Self::Select { cond, then, otherwise } => vec![cond, then, otherwise],
            Self::Store { ptr, value, .. } => vec![value, ptr],
            Self::Gep { base, indices, .. } => [base].into_iter().chain(indices).collect(),
            Self::AtomicRmw { ptr, value, .. } => vec![ptr, value],
            Self::CmpXchg { ptr, expected, new, .. } => vec![ptr, expected, new],
            Self::ExtractElement { vector, index } => vec![vector, index],
            Self::InsertElement { vector, element, index } => vec![vector, element, index],
            Self::InsertValue { aggregate, element, .. } => vec![aggregate, element],
            Self::Phi { incoming, .. } => incoming.iter_mut().map(|(value, _)| value).collect(),
            Self::Call { callee, args, .. } | Self::Invoke { callee, args, .. } => {
                args.iter_mut().chain([callee]).collect()
            }
            Self::Fence(_)
            | Self::Jump { .. }
            | Self::Return { value: None }
            | Self::Unreachable
            | Self::Other { .. } => Vec::new(),
        }
    }
}

/// How an instruction touches memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Access {
    /// The address is a multiple of this power of two.
    pub align: u32,
    /// The access may not be removed, repeated or reordered.
    pub volatile: bool,
    /// Its ordering and scope, if it is atomic.
    pub atomic: Option<Atomic>,
}

impl Access {
    /// A plain access at a multiple of `align`.
    pub const fn aligned(align: u32) -> Self {
        Self { align, volatile: false, atomic: None }
    }

    /// Whether it is neither volatile nor atomic.
    pub const fn is_plain(self) -> bool {
        !self.volatile && self.atomic.is_none()
    }
}

/// The guarantees of an atomic access or a fence.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Atomic {
    /// How it orders other accesses.
    pub ordering: Ordering,
    /// Who is sure to see that order.
    pub scope: Scope,
}
