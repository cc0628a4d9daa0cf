//! Replaces each vector, struct and array value by its scalars.
//!
//! GPUs have no vector arithmetic, so nothing is lost by keeping none. Vectors of narrow lanes
//! still go to memory in whole words. Parameters keep their types, and are taken apart on entry.

use super::split::{Split, refuse_types, reslice, split_values, word_widths};
use crate::{Access, Builder, CastOp, Function, Inst, InstKind, Result, Type, TypeKind, Value};

/// Each scalar becomes instructions of its own.
const MAX_SCALARS: u64 = 1 << 14;

/// Leaves no composite value in `function` but its parameters. An error names `target`.
///
/// It comes after [`expand_intrinsics`](crate::internal::expand_intrinsics).
pub fn scalarize<'m>(
    function: Function<'m>,
    target: &str,
    lane_of_call: LaneOfCall<'_, 'm>,
) -> Result<()> {
    refuse_types(function, target, |ty| weight(ty) > MAX_SCALARS)?;
    split_values(function, &Scalars { lane_of_call }, target)
}

/// Emits one lane of a call that is not of an intrinsic, given that lane of each argument, or gives
/// `None` if the callee does not treat lanes alike.
pub type LaneOfCall<'a, 'm> = &'a dyn Fn(&Builder<'m>, Inst<'m>, &[Value<'m>]) -> Option<Value<'m>>;

struct Scalars<'a, 'm> {
    lane_of_call: LaneOfCall<'a, 'm>,
}

impl<'m> Builder<'m> {
    /// Every scalar of a value, however its structs, arrays and vectors are nested.
    #[doc(alias = "ScalarizeAggregateMembers")]
    pub fn flatten(&self, value: Value<'m>) -> Vec<Value<'m>> {
        if !is_composite(value.ty()) {
            return vec![value];
        }
        let members = members(value.ty()).map(|(index, _)| self.extract(value, index));
        members.flat_map(|member| self.flatten(member)).collect()
    }

    /// The address and type of every scalar of the `ty` at `ptr`, in the order of
    /// [`flatten`](Self::flatten). A vector whose lanes are not whole bytes counts as one scalar.
    #[doc(alias = "ScalarizeAggregateMemberAddresses")]
    pub fn flatten_addresses(&self, ty: Type<'m>, ptr: Value<'m>) -> Vec<(Value<'m>, Type<'m>)> {
        let has_packed_bits =
            ty.is_vector() && ty.is_int() && u64::from(ty.scalar_bits()) < 8 * ty.scalar().size();
        if !is_composite(ty) || has_packed_bits {
            return vec![(ptr, ty)];
        }
        let of_member = |(index, member)| {
            let offset = ty.member_offset(index).unwrap_or(0);
            self.flatten_addresses(member, self.offset_ptr(ptr, offset))
        };
        members(ty).flat_map(of_member).collect()
    }
}

fn is_composite(ty: Type<'_>) -> bool {
    ty.is_vector() || ty.is_aggregate()
}

/// The number of scalars, where an empty member counts as one.
fn weight(ty: Type<'_>) -> u64 {
    match ty.kind() {
        TypeKind::Array { element, .. } | TypeKind::Vector { element, .. } => {
            weight(element).saturating_mul(ty.member_count()).max(1)
        }
        TypeKind::Struct { fields, .. } => {
            fields.into_iter().map(weight).fold(0, u64::saturating_add).max(1)
        }
        _ => 1,
    }
}

fn members(ty: Type<'_>) -> impl Iterator<Item = (u64, Type<'_>)> {
    (0..ty.member_count()).filter_map(move |index| Some((index, ty.member(index)?)))
}

fn scalar_types(ty: Type<'_>) -> Vec<Type<'_>> {
    if is_composite(ty) {
        members(ty).flat_map(|(_, ty)| scalar_types(ty)).collect()
    } else {
        vec![ty]
    }
}

impl<'m> Split<'m> for Scalars<'_, 'm> {
    fn part_types(&self, ty: Type<'m>) -> Option<Vec<Type<'m>>> {
        is_composite(ty).then(|| scalar_types(ty))
    }

    fn split_leaf(&self, b: &Builder<'m>, value: Value<'m>) -> Option<Vec<Value<'m>>> {
        if value.is_param() { Some(b.flatten(value)) } else { constant_scalars(value) }
    }

    fn lower(
        &self,
        b: &Builder<'m>,
        inst: Inst<'m>,
        parts: &[Vec<Value<'m>>],
    ) -> Option<Vec<Value<'m>>> {
        let ty = inst.ty();
        let is_lane =
            |index: Value<'m>, lane: usize| b.eq(b.convert_unsigned(index, b.module().i32()), lane);
        Some(match inst.kind() {
            InstKind::ExtractElement { index, .. } => vec![match index.const_u64() {
                Some(lane) => parts[0].get(lane as usize).copied().unwrap_or(ty.zero()),
                None => (1..parts[0].len()).fold(parts[0][0], |rest, lane| {
                    b.select(is_lane(index, lane), parts[0][lane], rest)
                }),
            }],
            InstKind::InsertElement { element, index, .. } => {
                let pick = |(lane, &old): (usize, &Value<'m>)| match index.const_u64() {
                    Some(known) if known == lane as u64 => element,
                    Some(_) => old,
                    None => b.select(is_lane(index, lane), element, old),
                };
                parts[0].iter().enumerate().map(pick).collect()
            }
            InstKind::Shuffle { mask, .. } => {
                let both = parts.concat();
                mask.iter()
                    .map(|pick| pick.map_or(ty.scalar().zero(), |at| both[at as usize]))
                    .collect()
            }
            InstKind::ExtractValue { aggregate, indices } => parts[0]
                [first_scalar(aggregate.ty(), &indices)?..][..scalar_types(ty).len()]
                .to_vec(),
            InstKind::InsertValue { indices, .. } => {
                let mut whole = parts[0].clone();
                whole[first_scalar(ty, &indices)?..][..parts[1].len()].copy_from_slice(&parts[1]);
                whole
            }
            InstKind::Cast { op: CastOp::BitCast, value, .. }
                if value.ty().lanes() != ty.lanes() =>
            {
                from_bits(b, &to_bits(b, &parts[0]), ty)
            }
            InstKind::Load { ptr, access, .. } => load(b, ty, ptr, access),
            InstKind::Store { ptr, value, access } => {
                store(b, value.ty(), ptr, access, &mut &parts[0][..]);
                Vec::new()
            }
            _ => {
                return (0..scalar_types(ty).len())
                    .map(|lane| one_lane(b, inst, parts, lane, self.lane_of_call))
                    .collect();
            }
        })
    }
}

fn constant_scalars(value: Value<'_>) -> Option<Vec<Value<'_>>> {
    if !is_composite(value.ty()) {
        return Some(vec![if value.is_undefined() { value.ty().zero() } else { value }]);
    }
    let parts = members(value.ty()).map(|(index, _)| constant_scalars(value.const_member(index)?));
    Some(parts.collect::<Option<Vec<_>>>()?.concat())
}

/// How many scalars come before the member at `path`.
fn first_scalar(ty: Type<'_>, path: &[u32]) -> Option<usize> {
    let Some((&index, rest)) = path.split_first() else { return Some(0) };
    let before: usize =
        members(ty).take(index as usize).map(|(_, ty)| scalar_types(ty).len()).sum();
    Some(before + first_scalar(ty.member(index.into())?, rest)?)
}

/// One lane of an operation that treats all alike.
fn one_lane<'m>(
    b: &Builder<'m>,
    inst: Inst<'m>,
    parts: &[Vec<Value<'m>>],
    lane: usize,
    lane_of_call: LaneOfCall<'_, 'm>,
) -> Option<Value<'m>> {
    let operands = parts.iter().map(|parts| parts.get(lane).or(parts.first()).copied());
    let (operands, mut kind) = (operands.collect::<Option<Vec<_>>>()?, inst.kind());
    match &mut kind {
        InstKind::Call { .. } if inst.intrinsic().is_none() => {
            return lane_of_call(b, inst, &operands);
        }
        InstKind::Call { args, .. } if args.first()?.ty() == inst.ty() => {
            return Some(b.elementwise(inst.intrinsic()?, &operands));
        }
        InstKind::Cast { to, .. } => *to = to.scalar(),
        InstKind::Binary { .. }
        | InstKind::FNeg { .. }
        | InstKind::ICmp { .. }
        | InstKind::FCmp { .. }
        | InstKind::Select { .. }
        | InstKind::Freeze { .. }
        | InstKind::Gep { .. } => {}
        _ => return None,
    }
    kind.operands_mut().into_iter().zip(operands).for_each(|(place, operand)| *place = operand);
    Some(b.emit_flagged(&kind, inst.flags()))
}

fn to_bits<'m>(b: &Builder<'m>, lanes: &[Value<'m>]) -> Vec<Value<'m>> {
    lanes.iter().map(|&lane| b.bitcast(lane, lane.ty().as_int())).collect()
}

fn from_bits<'m>(b: &Builder<'m>, ints: &[Value<'m>], ty: Type<'m>) -> Vec<Value<'m>> {
    let lanes = reslice(b, ints, (0..ty.lanes()).map(|_| ty.scalar_bits()));
    lanes.into_iter().map(|lane| b.bitcast(lane, ty.scalar())).collect()
}

/// The pieces that a `ty` is moved in, each with its offset: its members, or else its words.
fn pieces(ty: Type<'_>) -> Vec<(u64, Type<'_>)> {
    if is_packed(ty) {
        let words = word_widths(8 * ty.store_size() as u32);
        return (0..).step_by(4).zip(words.map(|bits| ty.module().int(bits))).collect();
    }
    members(ty).map(|(index, member)| (ty.member_offset(index).unwrap_or(0), member)).collect()
}

fn is_packed(ty: Type<'_>) -> bool {
    ty.is_vector() && !matches!(ty.scalar_bits(), 32 | 64)
}

fn place<'m>(b: &Builder<'m>, ptr: Value<'m>, access: Access, offset: u64) -> (Value<'m>, Access) {
    let align = access.align.min(1 << offset.trailing_zeros().min(31));
    (if offset == 0 { ptr } else { b.offset_ptr(ptr, offset) }, Access { align, ..access })
}

fn load<'m>(b: &Builder<'m>, ty: Type<'m>, ptr: Value<'m>, access: Access) -> Vec<Value<'m>> {
    if !is_composite(ty) {
        return vec![b.load_with(ty, ptr, access)];
    }
    let load_piece = |(offset, piece)| {
        let (ptr, access) = place(b, ptr, access, offset);
        load(b, piece, ptr, access)
    };
    let loaded: Vec<_> = pieces(ty).into_iter().flat_map(load_piece).collect();
    if is_packed(ty) { from_bits(b, &loaded, ty) } else { loaded }
}

/// Stores as many of `scalars` as a `ty` has, and takes them off.
fn store<'m>(
    b: &Builder<'m>,
    ty: Type<'m>,
    ptr: Value<'m>,
    access: Access,
    scalars: &mut &[Value<'m>],
) {
    if !is_composite(ty) {
        return scalars.split_off_first().into_iter().for_each(|&it| b.store_with(ptr, it, access));
    }
    let store_pieces = |scalars: &mut &[Value<'m>]| {
        for (offset, piece) in pieces(ty) {
            let (ptr, access) = place(b, ptr, access, offset);
            store(b, piece, ptr, access, scalars);
        }
    };
    if !is_packed(ty) {
        return store_pieces(scalars);
    }
    let lanes = to_bits(b, scalars.split_off(..ty.lanes() as usize).unwrap_or_default());
    store_pieces(&mut &reslice(b, &lanes, word_widths(8 * ty.store_size() as u32))[..]);
}
