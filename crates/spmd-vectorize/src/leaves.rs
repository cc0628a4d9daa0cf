//! Vectors, structs and arrays as flat lists of scalars, so that each can get a vector of its own.

use ir_core::{Builder, Type, Value};

fn is_compound(ty: Type<'_>) -> bool {
    ty.is_vector() || ty.is_aggregate()
}

fn members(ty: Type<'_>) -> impl Iterator<Item = (u64, Type<'_>)> {
    (0..ty.member_count())
        .filter_map(move |index| Some((ty.member_offset(index)?, ty.member(index)?)))
}

/// The scalars in `ty`, in order, with their byte offsets.
pub(crate) fn of(ty: Type<'_>) -> Vec<(u64, Type<'_>)> {
    if !is_compound(ty) {
        return if ty.is_void() { Vec::new() } else { vec![(0, ty)] };
    }
    members(ty)
        .flat_map(|(at, member)| {
            of(member).into_iter().map(move |(within, leaf)| (at + within, leaf))
        })
        .collect()
}

/// Whether a vector of this scalar lies in memory as an array of it does.
pub(crate) fn is_regular(leaf: Type<'_>) -> bool {
    matches!(leaf.scalar_bits(), 8 | 16 | 32 | 64)
}

/// The places, among the leaves of `ty`, of those in the member at `path`.
pub(crate) fn span(ty: Type<'_>, path: &[u32]) -> std::ops::Range<usize> {
    let (mut start, mut within) = (0, ty);
    for &index in path {
        start +=
            members(within).take(index as usize).map(|(_, member)| of(member).len()).sum::<usize>();
        within = within.member(index.into()).unwrap_or(within);
    }
    start..start + of(within).len()
}

/// The scalars in `value`.
pub(crate) fn split<'m>(b: &Builder<'m>, value: Value<'m>) -> Vec<Value<'m>> {
    if !is_compound(value.ty()) {
        return vec![value];
    }
    b.decompose(value).into_iter().flat_map(|member| split(b, member)).collect()
}

/// The value of type `ty` that is made of the next of `scalars`.
pub(crate) fn join<'m>(
    b: &Builder<'m>,
    ty: Type<'m>,
    scalars: &mut dyn Iterator<Item = Value<'m>>,
) -> Value<'m> {
    if !is_compound(ty) {
        return scalars.next().unwrap_or_else(|| ty.poison());
    }
    let members: Vec<_> = members(ty).map(|(_, member)| join(b, member, scalars)).collect();
    b.compose(ty, &members)
}

/// The alignment of the address `offset` bytes after a multiple of `align`.
pub(crate) fn align_at(align: u32, offset: u64) -> u32 {
    1 << (offset | u64::from(align)).trailing_zeros()
}
