//! Lays a private array out with its lanes side by side, so that `a[k]` is one vector access.
//!
//! ```text
//! per lane:    a0[0] a0[1] … a1[0] a1[1] …
//! interleaved: a0[0] a1[0] … a0[1] a1[1] …
//! ```
//!
//! That needs every access in sight, and all of them made of aligned scalars of one size.

use ir_core::{Access, BinaryOp, Builder, Flags, Inst, InstKind, Value};

use crate::{ids, leaves};

/// Moves the variable `slot` to `area` if it can be interleaved, and says whether it could.
pub(crate) fn try_interleave<'m>(slot: Inst<'m>, area: Value<'m>, lanes: u32) -> bool {
    let Some(uses) = Uses::of(slot) else { return false };
    let Some(size) = uses.element_size(slot) else { return false };
    uses.blocks.into_iter().for_each(|call| expand_block_operation(call, size));
    let Some(uses) = Uses::of(slot) else { return false };
    for access in uses.accesses {
        let b = Builder::before(access);
        let address = |ptr, within: u64| {
            let exact = |op, lhs, rhs: Value<'m>| b.binary_flagged(op, lhs, rhs, Flags::NSW);
            let int = b.module().i32();
            let offset = b.trunc(b.add(offset_from(&b, *slot, ptr), within), int);
            let own = exact(BinaryOp::Mul, ids::lane(&b), int.const_int(size));
            let place =
                exact(BinaryOp::Add, exact(BinaryOp::Mul, offset, int.const_int(lanes)), own);
            b.offset_ptr(area, b.sext(place, b.module().i64()))
        };
        let aligned = Access::aligned(size as u32);
        match access.kind() {
            InstKind::Load { ty, ptr, .. } => {
                let mut scalars = leaves::of(ty)
                    .into_iter()
                    .map(|(at, leaf)| b.load_with(leaf, address(ptr, at), aligned));
                access.replace_with(leaves::join(&b, ty, &mut scalars));
            }
            InstKind::Store { ptr, value, .. } => {
                for ((at, _), scalar) in
                    leaves::of(value.ty()).into_iter().zip(leaves::split(&b, value))
                {
                    b.store_with(address(ptr, at), scalar, aligned);
                }
                access.erase();
            }
            _ => {}
        }
    }
    uses.addresses.into_iter().for_each(Inst::erase);
    true
}

/// Everything that a variable's address reaches.
#[derive(Default)]
struct Uses<'m> {
    addresses: Vec<Inst<'m>>,
    accesses: Vec<Inst<'m>>,
    /// Calls of `memset` and `memcpy`.
    blocks: Vec<Inst<'m>>,
}

impl<'m> Uses<'m> {
    /// Fails if the address goes anywhere else.
    fn of(slot: Inst<'m>) -> Option<Self> {
        let mut uses = Self::default();
        let mut pending = vec![slot];
        while let Some(address) = pending.pop() {
            uses.addresses.push(address);
            for user in address.inst_users() {
                match user.kind() {
                    InstKind::Gep { .. } if !user.ty().is_vector() => pending.push(user),
                    InstKind::Load { access, .. } if access.is_plain() => uses.accesses.push(user),
                    InstKind::Store { value, access, .. }
                        if access.is_plain() && value != *address =>
                    {
                        uses.accesses.push(user)
                    }
                    _ if matches!(user.intrinsic(), Some("llvm.memset" | "llvm.memcpy")) => {
                        uses.blocks.push(user)
                    }
                    _ => return None,
                }
            }
        }
        Some(uses)
    }

    fn element_size(&self, slot: Inst<'m>) -> Option<u64> {
        let accessed = |inst: &Inst<'m>| match inst.kind() {
            InstKind::Load { ty, access, .. } => Some((ty, access.align)),
            InstKind::Store { value, access, .. } => Some((value.ty(), access.align)),
            InstKind::Alloca { ty, align, .. } => Some((ty, align)),
            _ => None,
        };
        let size = leaves::of(accessed(self.accesses.first()?)?.0).first()?.1.size();
        let fits = |(ty, align): (ir_core::Type<'m>, u32)| {
            let suits = |&(at, leaf): &(u64, ir_core::Type<'m>)| {
                leaves::is_regular(leaf) && leaf.size() == size && at % size == 0
            };
            u64::from(align) >= size && leaves::of(ty).iter().all(suits)
        };
        let whole_elements = |call: &Inst<'m>| {
            let args = call.args();
            let aligned =
                |index| call.attributes().of_param(index).int("align").unwrap_or(1) >= size;
            let pointers_aligned =
                (0..2).all(|index| !args[index].ty().is_pointer() || aligned(index));
            pointers_aligned && args[2].const_u64().is_some_and(|bytes| bytes % size == 0)
        };
        let suitable = u64::from(accessed(&slot)?.1) >= size
            && self.accesses.iter().all(|access| accessed(access).is_some_and(fits))
            && self.blocks.iter().all(whole_elements);
        suitable.then_some(size)
    }
}

/// Turns a `memset` or a `memcpy` into a loop over elements of `size` bytes.
fn expand_block_operation(call: Inst<'_>, size: u64) {
    let [dest, source, bytes, _] = call.args()[..] else { return };
    let b = Builder::before(call);
    let (element, aligned) = (b.module().int(8 * size as u32), Access::aligned(size as u32));
    let count = b.udiv(b.convert_unsigned(bytes, b.module().i64()), size);
    b.for_range(0, count, |index| {
        let value = if source.ty().is_pointer() {
            b.load_with(element, b.element_ptr(element, source, index), aligned)
        } else {
            b.mul(b.zext(source, element), 0x0101_0101_0101_0101_u64)
        };
        b.store_with(b.element_ptr(element, dest, index), value, aligned);
    });
    call.erase();
}

/// The bytes from `root` to `ptr`, which is derived from it by `getelementptr` alone.
fn offset_from<'m>(b: &Builder<'m>, root: Value<'m>, mut ptr: Value<'m>) -> Value<'m> {
    let long = b.module().i64();
    let mut offset = long.zero();
    while let Some((base, terms)) =
        ptr.as_inst().filter(|_| ptr != root).and_then(Inst::address_terms)
    {
        offset = terms.into_iter().fold(offset, |sum, (index, scale)| {
            b.add(b.mul(b.convert_signed(index, long), scale), sum)
        });
        ptr = base;
    }
    offset
}
