//! `memcpy`, `memmove` and `memset` on shadows, field by field.

use ir_core::{Access, Builder, Type, Value};

use super::{Context, relaxed};
use crate::analysis::{Kind, Layout, Span};
use crate::runtime::{helper, types_of};

/// The fields of memory that repeats every `period` bytes, as offset and type.
pub(super) struct Pattern<'m> {
    period: u64,
    fields: Vec<(u64, Type<'m>)>,
    /// The fields leave no byte out.
    pub(super) complete: bool,
}

/// What to do to each field.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Transfer {
    Copy,
    Clear,
    /// Copies where the destination is zero.
    Complete,
    /// Clears the destination and adds what it held to the source, which reverses a copy.
    #[doc(alias("getOrInsertDifferentialFloatMemcpy", "getOrInsertDifferentialFloatMemmove"))]
    Return,
}

impl Pattern<'_> {
    pub(super) fn is_empty(&self) -> bool {
        self.fields.is_empty()
    }
}

impl<'m> Context<'_, 'm> {
    /// The floats of a span.
    pub(super) fn floats_of(&self, span: &Span) -> Pattern<'m> {
        let layout = shortest_period(&span.layout);
        let field = |(at, size): (usize, usize)| {
            (at as u64, self.facts.memory.float_type(self.module, size))
        };
        pattern(&layout, layout.floats().into_iter().map(field).collect())
    }

    /// The bytes of a span whose kind passes `test`, as the widest integers that fit.
    pub(super) fn bytes_of(&self, span: &Span, test: impl Fn(Kind) -> bool) -> Pattern<'m> {
        let picked = |&kind: &Kind| if test(kind) { Kind::Integer } else { Kind::Unknown };
        let layout = shortest_period(&Layout(span.layout.bytes().iter().map(picked).collect()));
        let mut fields = Vec::new();
        for (mut at, mut len, _) in layout.runs().into_iter().filter(|run| run.2 == Kind::Integer) {
            while len > 0 {
                let size = 1 << len.ilog2().min(3).min(at.trailing_zeros());
                fields.push((at as u64, self.module.int(8 * size as u32)));
                (at, len) = (at + size, len - size);
            }
        }
        pattern(&layout, fields)
    }

    /// Applies `transfer` to each field within `len` bytes. With `overlap`, the two may overlap.
    pub(super) fn transfer(
        &self,
        b: &Builder<'m>,
        transfer: Transfer,
        pattern: &Pattern<'m>,
        [dest, source, len]: [Value<'m>; 3],
        overlap: bool,
    ) {
        let len = b.convert_unsigned(len, self.module.i64());
        match transfer {
            _ if pattern.is_empty() => return,
            Transfer::Clear if pattern.complete => return b.memset(dest, 0, len, 1),
            Transfer::Copy if pattern.complete => return memmove(b, [dest, source, len]),
            _ => {}
        }
        let ty = self.module.void().function(&types_of(&[dest, source, len]));
        let function = helper(self.module, "ad.transfer", ty, |b, params| {
            let (b, dest, source, len) = (relaxed(b.clone()), params[0], params[1], params[2]);
            let visit = |at, ty| {
                let (to, from, access) =
                    (b.offset_ptr(dest, at), b.offset_ptr(source, at), Access::aligned(1));
                if transfer == Transfer::Copy {
                    return b.store_with(to, b.load_with(ty, from, access), access);
                }
                let adjoint = b.load_with(ty, to, access);
                if transfer == Transfer::Complete {
                    let own = b.load_with(ty, from, access);
                    return b.store_with(to, b.select(b.eq(adjoint, 0), own, adjoint), access);
                }
                b.store_with(to, ty.zero(), access);
                if transfer == Transfer::Return {
                    b.store_with(from, b.add(b.load_with(ty, from, access), adjoint), access);
                }
            };
            let walk = |downwards| {
                each_field(&b, pattern, len, downwards, &visit);
                Vec::new()
            };
            if overlap && transfer != Transfer::Clear {
                let downwards = if transfer == Transfer::Copy {
                    b.ugt(dest, source)
                } else {
                    b.ult(dest, source)
                };
                b.if_else(downwards, || walk(true), || walk(false));
            } else {
                walk(false);
            }
            b.ret_void();
        });
        b.call(function, &[dest, source, len]);
    }
}

pub(super) fn memmove<'m>(b: &Builder<'m>, [dest, source, len]: [Value<'m>; 3]) {
    let args = [dest, source, len, b.module().const_bool(false)];
    b.intrinsic("llvm.memmove", &types_of(&args[..3]), b.module().void(), &args);
}

fn pattern<'m>(layout: &Layout, fields: Vec<(u64, Type<'m>)>) -> Pattern<'m> {
    let (period, covered) =
        (layout.bytes().len() as u64, fields.iter().map(|(_, ty)| ty.store_size()));
    Pattern { period, complete: covered.sum::<u64>() == period, fields }
}

/// The shortest start of a layout that gives all of it when repeated, and splits no float.
fn shortest_period(layout: &Layout) -> Layout {
    let (bytes, len) = (layout.bytes(), layout.bytes().len());
    let repeats = |&period: &usize| {
        len.is_multiple_of(period)
            && bytes[period..] == bytes[..len - period]
            && !layout.slice(0, period).has_fragment()
    };
    layout.slice(0, (1..len).find(repeats).unwrap_or(len))
}

fn each_field<'m>(
    b: &Builder<'m>,
    pattern: &Pattern<'m>,
    len: Value<'m>,
    downwards: bool,
    visit: &dyn Fn(Value<'m>, Type<'m>),
) {
    let mut fields = pattern.fields.clone();
    if downwards {
        fields.reverse();
    }
    let whole = b.udiv(len, pattern.period);
    let start = |element| b.mul(element, pattern.period);
    let rest = || {
        for &(offset, ty) in fields.iter().filter(|(at, ty)| at + ty.store_size() < pattern.period)
        {
            let at = b.add(start(whole), offset);
            b.when(b.ule(b.add(at, ty.store_size()), len), || visit(at, ty));
        }
    };
    if downwards {
        rest();
    }
    b.for_range(0, whole, |step| {
        let element = if downwards { b.sub(b.sub(whole, 1), step) } else { step };
        fields.iter().for_each(|&(offset, ty)| visit(b.add(start(element), offset), ty));
    });
    if !downwards {
        rest();
    }
}
