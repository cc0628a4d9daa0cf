//! Finds the buffers that a kernel only counts in, as a histogram does.
//!
//! Nothing in the kernel can see such a buffer's contents. So a device may give each thread a copy
//! and add the copies up afterwards, and the threads then never fight over a cache line.

use ir_core::abi::ScalarType;
use ir_core::abi::internal::Tile;
use ir_core::{AddressSpace, BinaryOp, CastOp, Function, Inst, InstKind, RmwOp, Value};
use rustc_hash::FxHashSet;

/// The parameters whose only uses are atomic sums of one width, with their results unused.
pub(crate) fn find(kernel: Function<'_>) -> Vec<Tile> {
    let global = kernel.module().ptr_in(AddressSpace::Global);
    let buffers = (0..).zip(kernel.params()).filter(|(_, param)| param.ty() == global);
    let counters: Vec<_> = buffers
        .filter_map(|(param, buffer)| Some(Tile { param, element: counted_type(buffer)? }))
        .collect();
    if counters.is_empty() || kernel.insts().into_iter().any(may_point_anywhere) {
        return Vec::new();
    }
    counters
}

/// A pointer that does not come from a parameter could be a second way to a buffer.
fn may_point_anywhere(inst: Inst<'_>) -> bool {
    match inst.kind() {
        InstKind::Load { ty, .. } => !ty.is_int() && !ty.is_float(),
        InstKind::AtomicRmw { value, .. } | InstKind::CmpXchg { new: value, .. } => {
            value.ty().address_space().is_some()
        }
        InstKind::Cast { op, .. } => op == CastOp::IntToPtr,
        _ => false,
    }
}

fn counted_type(buffer: Value<'_>) -> Option<ScalarType> {
    let (mut pending, mut seen) = (vec![buffer], FxHashSet::default());
    let (mut size, mut address_bits) = (None, 0);
    while let Some(pointer) = pending.pop() {
        for user in pointer.inst_users().into_iter().filter(|&user| seen.insert(user)) {
            match user.kind() {
                InstKind::AtomicRmw { op: RmwOp::Add | RmwOp::Sub, value, .. }
                    if !user.is_used()
                        && *size.get_or_insert(value.ty().size()) == value.ty().size() => {}
                InstKind::Gep { .. }
                | InstKind::Select { .. }
                | InstKind::Phi { .. }
                | InstKind::Cast { op: CastOp::AddrSpaceCast, .. } => pending.push(*user),
                // Checked code looks at an address to see that it is aligned.
                InstKind::Cast { op: CastOp::PtrToInt, .. } => address_bits |= used_bits(user)?,
                _ => return None,
            }
        }
    }
    match size.filter(|&size| address_bits < size)? {
        4 => Some(ScalarType::U32),
        8 => Some(ScalarType::U64),
        _ => None,
    }
}

/// The bits of an integer that matter, if it is only ever masked.
fn used_bits(integer: Inst<'_>) -> Option<u64> {
    integer.inst_users().into_iter().try_fold(0, |bits, user| match user.kind() {
        InstKind::Binary { op: BinaryOp::And, rhs, .. } => Some(bits | rhs.const_u64()?),
        _ => None,
    })
}
