//! Makes atomics relaxed, and spells their ordering out as fences.
//!
//! LLVM's code generator drops the ordering of an `atomicrmw`, and before sm_70 it has no ordered
//! loads and stores. A fence before a releasing access and one after an acquiring access give the
//! same guarantees on every architecture.

use ir_core::{
    Access, Atomic, Builder, Error, Function, InstKind, Module, Ordering, Result, RmwOp, Scope,
    Value,
};

/// Rewrites every atomic access and fence. The narrowest scope that is left is the work-group.
pub(crate) fn lower(module: &Module) -> Result<()> {
    for inst in module.functions().into_iter().flat_map(Function::insts) {
        let (b, mut kind) = (&Builder::before(inst), inst.kind());
        let (atomic, on_failure) = match &mut kind {
            &mut InstKind::Fence(Atomic { ordering, scope }) => {
                b.emit(&InstKind::Fence(Atomic { ordering, scope: scope.max(Scope::WorkGroup) }));
                inst.erase();
                continue;
            }
            InstKind::Load { access: Access { atomic: Some(atomic), .. }, .. }
            | InstKind::Store { access: Access { atomic: Some(atomic), .. }, .. }
            | InstKind::AtomicRmw { access: Access { atomic: Some(atomic), .. }, .. } => {
                (atomic, Ordering::Relaxed)
            }
            InstKind::CmpXchg { access: Access { atomic: Some(atomic), .. }, failure, .. } => {
                (atomic, std::mem::replace(failure, Ordering::Relaxed))
            }
            _ => continue,
        };
        let (orderings, scope) =
            ([atomic.ordering, on_failure], atomic.scope.max(Scope::WorkGroup));
        let relaxed = Atomic { ordering: Ordering::Relaxed, scope };
        *atomic = relaxed;
        if kind.operands_mut().iter().any(|it| it.ty().size() > 8) || is_wide_load(&kind) {
            let construct = "an atomic access of more than 64 bits in PTX";
            return Err(Error::unsupported(construct, inst.source_loc()));
        }

        if is_misaligned(&kind) {
            return Err(Error::unsupported("a misaligned atomic access in PTX", inst.source_loc()));
        }
        let asks = |any: &[Ordering]| orderings.iter().any(|ordering| any.contains(ordering));
        let fence = |ordering| b.emit(&InstKind::Fence(Atomic { ordering, scope }));
        let releases = asks(&[Ordering::Release, Ordering::AcqRel, Ordering::SeqCst]);
        if asks(&[Ordering::SeqCst]) {
            fence(Ordering::SeqCst);
        } else if releases {
            fence(Ordering::AcqRel);
        }
        let result = match kind {
            InstKind::AtomicRmw { op: RmwOp::FAdd, ptr, value, .. }
                if value.ty() == module.f32() =>
            {
                add_float(b, ptr, value, relaxed, releases)
            }
            _ => b.emit(&kind),
        };
        if asks(&[Ordering::Acquire, Ordering::AcqRel, Ordering::SeqCst]) {
            fence(Ordering::AcqRel);
        }
        if inst.ty().is_void() { inst.erase() } else { inst.replace_with(result) }
    }
    Ok(())
}

fn is_misaligned(kind: &InstKind<'_>) -> bool {
    match *kind {
        InstKind::Load { ty, access, .. } => ty.size() > access.align.into(),
        InstKind::Store { value, access, .. }
        | InstKind::AtomicRmw { value, access, .. }
        | InstKind::CmpXchg { new: value, access, .. } => value.ty().size() > access.align.into(),
        _ => false,
    }
}

fn is_wide_load(kind: &InstKind<'_>) -> bool {
    matches!(kind, InstKind::Load { ty, .. } if ty.size() > 8)
}

/// `atom.add.f32` flushes subnormals to zero. That cannot change the sum if the addend is at least
/// 2^-100: a subnormal is then lost in rounding, and no cancellation leaves one. Smaller addends
/// take a loop. An addition that `releases` must write even if it changes nothing.
fn add_float<'m>(
    b: &Builder<'m>,
    ptr: Value<'m>,
    value: Value<'m>,
    atomic: Atomic,
    releases: bool,
) -> Value<'m> {
    let (float, int) = (b.module().f32(), b.module().i32());
    // Splitting a block rebuilds the phis after it, so the operands are held through copies.
    let (ptr, value) = (b.offset_ptr(ptr, 0), b.freeze(value));
    let sum = |old| b.bitcast(b.add(b.bitcast(old, float), value), int);
    let in_software = || {
        let first = b.load_with(int, ptr, Access { atomic: Some(atomic), ..Access::aligned(4) });
        let retry = |old: &[Value<'m>]| {
            let (seen, stored) = b.compare_exchange(ptr, old[0], sum(old[0]), atomic);
            (b.not(stored), vec![seen])
        };
        // Zeros are common, and would make many work-items fight over one address.
        let must_write = b.or(b.ne(sum(first), first), releases);
        let old = b.if_else(must_write, || b.do_while(&[first], retry), || vec![first]);
        vec![b.bitcast(old[0], float)]
    };
    let is_tiny = b.lt(b.elementwise("llvm.fabs", &[value]), 2f64.powi(-100));
    b.if_else(is_tiny, in_software, || vec![b.atomic_rmw(RmwOp::FAdd, ptr, value, atomic)])[0]
}
