//! Shortens choices that hang on one bit, as those of hashes and random numbers do.
//!
//! Without mask registers, a blend reads the sign bit of each lane. So a shift takes the place of an
//! `and` and a compare, and a choice between a float and its negation needs no blend at all.

use ir_core::{BinaryOp, Builder, CastOp, Function, Inst, InstKind, IntPredicate, Value};

/// Whether one bit of each lane is set, or whether it is clear.
struct BitTest<'m> {
    word: Value<'m>,
    bit: u32,
    wants_set: bool,
}

pub(crate) fn shift_to_signs(function: Function<'_>) {
    for select in function.insts() {
        if let Some(shorter) = rewrite(select) {
            select.replace_with(shorter);
        }
    }
}

fn rewrite(select: Inst<'_>) -> Option<Value<'_>> {
    let InstKind::Select { cond, then, otherwise } = select.kind() else { return None };
    let BitTest { word, bit, wants_set } = BitTest::of(cond)?;
    let bits = word.ty().scalar_bits();
    // Narrower lanes have no blend of their own.
    if !matches!(bits, 32 | 64) || select.ty().scalar_bits() != bits || cond.users().len() > 1 {
        return None;
    }
    let (if_set, if_clear) = if wants_set { (then, otherwise) } else { (otherwise, then) };
    let b = Builder::before(select);
    let sign = b.shl(word, bits - 1 - bit);
    if !negates(if_set, if_clear) && !negates(if_clear, if_set) {
        return Some(b.select(b.lt(sign, 0), if_set, if_clear));
    }
    let flip = b.and(sign, 1_u64 << (bits - 1));
    Some(b.bitcast(b.xor(b.bitcast(if_clear, word.ty()), flip), select.ty()))
}

/// A negation with fast-math flags may be poison where the select did not choose it.
fn negates<'m>(negation: Value<'m>, original: Value<'m>) -> bool {
    negation.as_inst().is_some_and(|inst| {
        matches!(inst.kind(), InstKind::FNeg { value } if value == original)
            && inst.flags().is_empty()
    })
}

impl<'m> BitTest<'m> {
    fn of(cond: Value<'m>) -> Option<Self> {
        if !cond.ty().is_vector() {
            return None;
        }
        match cond.operation()? {
            InstKind::Cast { op: CastOp::Trunc, value, .. } => {
                Some(Self { word: value, bit: 0, wants_set: true })
            }
            InstKind::ICmp { pred: pred @ (IntPredicate::Eq | IntPredicate::Ne), lhs, rhs }
                if rhs.is_zero() =>
            {
                let InstKind::Binary { op: BinaryOp::And, lhs: word, rhs: mask } =
                    lhs.operation()?
                else {
                    return None;
                };
                let mask = mask.const_splat()?.const_u64().filter(|it| it.is_power_of_two())?;
                Some(Self { word, bit: mask.ilog2(), wants_set: pred == IntPredicate::Ne })
            }
            _ => None,
        }
    }
}
