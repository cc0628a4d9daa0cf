//! Small questions about the shape of an instruction, a block or a type.

use super::{Cfg, Dominators};
use crate::{
    Block, CastOp, FloatPredicate, Function, Inst, InstKind, IntPredicate, Type, TypeKind, Value,
    ValueKind,
};

impl<'m> Inst<'m> {
    /// The value that this tests for being NaN, as `x != x` or as unordered with a number.
    #[doc(alias = "isNaNCheck")]
    pub fn nan_check(self) -> Option<Value<'m>> {
        let InstKind::FCmp { pred, lhs, rhs } = self.kind() else { return None };
        let is_number = rhs.const_splat().and_then(Value::const_f64).is_some_and(|it| !it.is_nan());
        match pred {
            FloatPredicate::Uno if is_number || lhs == rhs => Some(lhs),
            FloatPredicate::Une if lhs == rhs => Some(lhs),
            _ => None,
        }
    }

    /// Whether this is a bit cast that only lifetime markers use.
    #[doc(alias = "IsBitCastForLifetimeMark")]
    pub fn is_lifetime_cast(self) -> bool {
        let is_marker =
            |user: &Inst<'_>| user.intrinsic().is_some_and(|it| it.starts_with("llvm.lifetime."));
        matches!(self.kind(), InstKind::Cast { op: CastOp::BitCast, .. })
            && self.inst_users().iter().all(is_marker)
    }

    /// Whether this is `other`, or comes before it in the same block.
    #[doc(alias = "isInstPrecede")]
    pub fn precedes(self, other: Self) -> bool {
        std::iter::successors(Some(self), |inst| inst.next()).any(|inst| inst == other)
    }
}

impl<'m> Value<'m> {
    /// For each lane of a vector, the instructions that extract it, if the vector has no other use.
    #[doc(alias("VectorUsedByConstExtractOnly", "LoadUsedByConstExtractOnly"))]
    pub fn extracted_lanes(self) -> Option<Vec<Vec<Inst<'m>>>> {
        let mut lanes =
            vec![Vec::new(); self.ty().is_vector().then(|| self.ty().lanes())? as usize];
        for user in self.users() {
            let InstKind::ExtractElement { index, .. } = user.as_inst()?.kind() else {
                return None;
            };
            lanes.get_mut(usize::try_from(index.const_u64()?).ok()?)?.push(user.as_inst()?);
        }
        Some(lanes)
    }
}

impl Block<'_> {
    /// Whether the block has one predecessor, and does nothing but jump on.
    #[doc(alias = "isDummyBasicBlock")]
    pub fn only_forwards(self) -> bool {
        let first = self.first_inst().map(Inst::kind);
        matches!(first, Some(InstKind::Jump { .. })) && self.predecessors().len() == 1
    }
}

impl Function<'_> {
    /// Whether it calls inline assembly.
    #[doc(alias = "hasInlineAsmInFunc")]
    pub fn has_inline_assembly(self) -> bool {
        self.insts().iter().any(|inst| {
            matches!(inst.kind(), InstKind::Call { callee, .. } if callee.value_kind() == ValueKind::InlineAsm)
        })
    }
}

impl Type<'_> {
    /// What is inside arrays and structs of one field, unless a struct has another number of them.
    #[doc(alias = "GetBaseType")]
    pub fn base_type(self) -> Option<Self> {
        match self.kind() {
            TypeKind::Array { element, .. } => element.base_type(),
            TypeKind::Struct { fields, .. } if fields.len() == 1 => fields[0].base_type(),
            TypeKind::Struct { .. } => None,
            _ => Some(self),
        }
    }
}

impl IntPredicate {
    /// Whether it orders signed numbers.
    #[doc(alias = "IsSignedCmp")]
    pub fn is_signed(self) -> bool {
        matches!(self, Self::Slt | Self::Sle | Self::Sgt | Self::Sge)
    }

    /// Whether it orders unsigned numbers.
    #[doc(alias = "IsUnsignedCmp")]
    pub fn is_unsigned(self) -> bool {
        matches!(self, Self::Ult | Self::Ule | Self::Ugt | Self::Uge)
    }
}

/// Whether every way from `earlier` out of the function passes `later`. `post` are the
/// post-dominators of `cfg`. The phis of one block have no order.
#[doc(alias = "PDT_dominates")]
pub fn post_dominates<'m>(
    cfg: &Cfg<'m>,
    post: &Dominators,
    later: Inst<'m>,
    earlier: Inst<'m>,
) -> bool {
    let number = |inst: Inst<'m>| cfg.number(inst.block()?);
    match number(later).zip(number(earlier)) {
        Some((a, b)) if a != b => post.dominates(a, b),
        Some(_) => !(later.is_phi() && earlier.is_phi()) && earlier.precedes(later),
        None => false,
    }
}
