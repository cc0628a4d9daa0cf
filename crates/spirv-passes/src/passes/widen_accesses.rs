//! Joins the accesses of neighbouring words of a buffer into one of two or four words.
//!
//! ```text
//! before: a = load x[i], align 16      after: v = load <4 x i32> x[i]
//!         b = load x[i + 1]                   a = v[0], b = v[1], c = v[2]
//!         c = load x[i + 2]
//! ```
//!
//! GPUs move 16 bytes for about the price of 4, but a driver cannot know the alignment that this
//! needs. A load may take a word that nobody asked for, since a buffer's range is a multiple of 8.

use ir_core::{Access, BinaryOp, Builder, Inst, InstKind, Module, Result, Value};

use super::Context;
use crate::target::{Array, Vk};

pub(crate) fn run(module: &mut Module, _: &mut Context<'_>) -> Result<()> {
    for block in module.kernel()?.blocks() {
        // Accesses are joined only if nothing that touches memory lies between them.
        let steps: Vec<_> =
            block.insts().into_iter().filter(touches_memory).map(Word::of).collect();
        let mut rest = &steps[..];
        while !rest.is_empty() {
            let joined = [4, 2].into_iter().find_map(|lanes| join(rest, lanes));
            rest = &rest[joined.unwrap_or(1)..];
        }
    }
    module.run_passes("function(dce)")
}

fn touches_memory(inst: &Inst<'_>) -> bool {
    match inst.kind() {
        InstKind::Call { .. } => inst.intrinsic().is_none() && !Vk::is_pure(*inst),
        InstKind::Load { .. } | InstKind::Store { .. } => true,
        kind => matches!(kind, InstKind::AtomicRmw { .. } | InstKind::Fence(_)),
    }
}

/// A plain load or store of a buffer's word `root + offset`.
#[derive(Clone, Copy)]
struct Word<'m> {
    inst: Inst<'m>,
    ptr: Value<'m>,
    is_store: bool,
    align: u32,
    array: Value<'m>,
    root: Value<'m>,
    offset: u32,
}

impl<'m> Word<'m> {
    fn of(inst: Inst<'m>) -> Option<Self> {
        let (ptr, is_store, access) = match inst.kind() {
            InstKind::Load { ptr, access, .. } => (ptr, false, access),
            InstKind::Store { ptr, access, .. } => (ptr, true, access),
            _ => return None,
        };
        let InstKind::Gep { source, base: array, indices } = ptr.operation()? else { return None };
        let is_buffer = matches!(Array::of(array.as_global()?)?, Array::Buffer(_));
        let (mut root, mut offset) = (*indices.first()?, 0u32);
        while let Some(InstKind::Binary { op: BinaryOp::Add, lhs, rhs }) = root.operation()
            && let Some(step) = rhs.const_u64()
        {
            (root, offset) = (lhs, offset.wrapping_add(step as u32));
        }
        (is_buffer && access.is_plain() && source == inst.module().i32()).then_some(Self {
            inst,
            ptr,
            is_store,
            align: access.align,
            array,
            root,
            offset,
        })
    }
}

/// Joins the first few of `steps` into an access of so many lanes, and tells how many they were.
fn join(steps: &[Option<Word<'_>>], lanes: u32) -> Option<usize> {
    let first = steps[0].filter(|first| first.align >= 4 * lanes)?;
    let (mut group, mut last_lane) = (vec![(0, first)], 0);
    for word in steps[1..].iter().map_while(|&word| word) {
        let lane = word.offset.wrapping_sub(first.offset);
        let is_alike =
            (word.array, word.root, word.is_store) == (first.array, first.root, first.is_store);
        if !is_alike || lane <= last_lane || lane >= lanes {
            break;
        }
        group.push((lane, word));
        last_lane = lane;
    }
    let (ty, access) = (first.inst.module().i32().vector(lanes), Access::aligned(4 * lanes));
    if first.is_store && group.len() == lanes as usize {
        let stored: Vec<_> = group.iter().map(|(_, word)| word.inst.operands()[0]).collect();
        let b = Builder::before(group.last()?.1.inst);
        b.store_with(first.ptr, b.compose(ty, &stored), access);
        group.iter().for_each(|(_, word)| word.inst.erase());
    } else if !first.is_store && last_lane >= lanes / 2 {
        let b = Builder::before(first.inst);
        let whole = b.load_with(ty, first.ptr, access);
        let parts: Vec<_> = group.iter().map(|&(lane, _)| b.extract(whole, lane)).collect();
        group.iter().zip(parts).for_each(|((_, word), part)| word.inst.replace_with(part));
    } else {
        return None;
    }
    Some(group.len())
}
