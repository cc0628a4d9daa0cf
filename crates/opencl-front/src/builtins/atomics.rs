//! Atomic functions and fences: OpenCL 1.x's, which are relaxed, and C11's.
//!
//! An order or a scope that is not a constant is taken as the strongest, which is always right.

use ir_core::kernel::Group;
use ir_core::{
    Access, AddressSpace, Atomic, Builder, InstKind, Op, Ordering, RmwOp, Scope, Type, Value,
};
use kernel_lib::builtins::Sign;

use super::Call;

pub(super) fn lower<'m>(call: &Call<'_, 'm>) -> Option<Value<'m>> {
    call.params.first()?;
    let name = call.name.strip_prefix("atomic_").or(call.name.strip_prefix("atom_"));
    fence(call).or_else(|| legacy(call, name?)).or_else(|| c11(call, name?))
}

fn fence<'m>(call: &Call<'_, 'm>) -> Option<Value<'m>> {
    let (ordering, scope) = match (call.name, call.args) {
        ("mem_fence", [_]) => (Ordering::AcqRel, Scope::Device),
        ("read_mem_fence", [_]) => (Ordering::Acquire, Scope::Device),
        ("write_mem_fence", [_]) => (Ordering::Release, Scope::Device),
        ("atomic_work_item_fence", [_, order, scope]) => {
            (ordering_of(Some(order)), scope_of(Some(*scope)))
        }
        _ => return None,
    };
    let scope = reach(*call.args.first()?, scope);
    if ordering != Ordering::Relaxed {
        call.b.emit(&InstKind::Fence(Atomic { ordering, scope }));
    }
    call.done()
}

/// A barrier whose scope goes beyond its own group also releases and acquires in that scope.
pub(super) fn barrier<'m>(call: &Call<'_, 'm>, group: Group) -> Option<Value<'m>> {
    let own = if group == Group::Sub { Scope::SubGroup } else { Scope::WorkGroup };
    let (fences, scope) = match *call.args {
        [fences] => (fences, own),
        [fences, scope] => (fences, reach(fences, scope_of(Some(scope)))),
        _ => return None,
    };
    let fence = |ordering| {
        if scope > own {
            call.b.emit(&InstKind::Fence(Atomic { ordering, scope }));
        }
    };
    fence(Ordering::Release);
    let barrier = call.b.op(Op::Barrier(group), &[fences]);
    fence(Ordering::Acquire);
    Some(barrier)
}

/// A fence on local memory alone ends at the work-group.
fn reach(fences: Value<'_>, scope: Scope) -> Scope {
    const LOCAL_FENCE: u64 = 1;
    if fences.const_u64() == Some(LOCAL_FENCE) { scope.min(Scope::WorkGroup) } else { scope }
}

fn legacy<'m>(call: &Call<'_, 'm>, name: &str) -> Option<Value<'m>> {
    let (b, (&ptr, operands)) = (&call.b, call.args.split_first()?);
    let atomic = Atomic { ordering: Ordering::Relaxed, scope: narrowed(Scope::Device, ptr) };
    let (op, value) = match (name, operands) {
        ("inc", []) => (RmwOp::Add, call.result.const_int(1)),
        ("dec", []) => (RmwOp::Sub, call.result.const_int(1)),
        ("xchg", &[value]) => (RmwOp::Exchange, value),
        ("cmpxchg", &[expected, new]) => {
            return Some(b.compare_exchange(ptr, expected, new, atomic).0);
        }
        (_, &[value]) => (update_named(name, call.sign(0))?, value),
        _ => return None,
    };
    Some(b.atomic_rmw(op, ptr, value, atomic))
}

fn c11<'m>(call: &Call<'_, 'm>, name: &str) -> Option<Value<'m>> {
    let (b, (&ptr, operands)) = (&call.b, call.args.split_first()?);
    let name = name.strip_suffix("_explicit").unwrap_or(name);
    let guarantees = |order: Option<&Value<'m>>, scope| Atomic {
        ordering: ordering_of(order),
        scope: narrowed(scope_of(scope), ptr),
    };
    let atomic = |rest: &[Value<'m>]| guarantees(rest.first(), rest.get(1).copied());
    let int = b.module().i32();
    Some(match (name, operands) {
        ("init", &[value]) => {
            b.store(ptr, value);
            call.done()?
        }
        ("load", rest) => {
            let allowed = [Ordering::Relaxed, Ordering::Acquire];
            b.load_with(call.result, ptr, access(call.result, atomic(rest), allowed))
        }
        ("store", [value, rest @ ..]) => store(call, ptr, *value, atomic(rest))?,
        ("flag_clear", rest) => store(call, ptr, int.zero(), atomic(rest))?,
        ("flag_test_and_set", rest) => {
            let old = b.atomic_rmw(RmwOp::Exchange, ptr, int.const_int(1), atomic(rest));
            b.zext(b.ne(old, 0), call.result)
        }
        ("exchange", [value, rest @ ..]) => {
            b.atomic_rmw(RmwOp::Exchange, ptr, *value, atomic(rest))
        }
        // A strong exchange serves for a weak one, and the order for failure is never the stronger.
        ("compare_exchange_strong" | "compare_exchange_weak", [expected, new, rest @ ..]) => {
            let mut atomic = guarantees(rest.first(), rest.get(2).copied());
            atomic.ordering = covering(atomic.ordering, ordering_of(rest.get(1)));
            b.zext(compare_exchange(b, ptr, *expected, *new, atomic), call.result)
        }
        (_, [value, rest @ ..]) => {
            let op = update_named(name.strip_prefix("fetch_")?, call.sign(0))?;
            b.atomic_rmw(op, ptr, *value, atomic(rest))
        }
        _ => return None,
    })
}

fn store<'m>(
    call: &Call<'_, 'm>,
    ptr: Value<'m>,
    value: Value<'m>,
    atomic: Atomic,
) -> Option<Value<'m>> {
    call.b.store_with(
        ptr,
        value,
        access(value.ty(), atomic, [Ordering::Relaxed, Ordering::Release]),
    );
    call.done()
}

/// Gives whether the exchange happened. If not, what was found is written at `expected`.
fn compare_exchange<'m>(
    b: &Builder<'m>,
    ptr: Value<'m>,
    expected: Value<'m>,
    new: Value<'m>,
    atomic: Atomic,
) -> Value<'m> {
    let bits = new.ty().as_int();
    let (found, success) =
        b.compare_exchange(ptr, b.load(bits, expected), b.bitcast(new, bits), atomic);
    b.when(b.not(success), || b.store(expected, b.bitcast(found, new.ty())));
    success
}

/// `sign` is `None` for floats.
fn update_named(name: &str, sign: Option<Sign>) -> Option<RmwOp> {
    Some(match (name, sign) {
        ("add", None) => RmwOp::FAdd,
        ("sub", None) => RmwOp::FSub,
        ("min", None) => RmwOp::FMin,
        ("max", None) => RmwOp::FMax,
        ("add", _) => RmwOp::Add,
        ("sub", _) => RmwOp::Sub,
        ("min", Some(Sign::Signed)) => RmwOp::SMin,
        ("max", Some(Sign::Signed)) => RmwOp::SMax,
        ("min", _) => RmwOp::UMin,
        ("max", _) => RmwOp::UMax,
        ("and", _) => RmwOp::And,
        ("or", _) => RmwOp::Or,
        ("xor", _) => RmwOp::Xor,
        _ => return None,
    })
}

/// An atomic load or store. An order that is not `allowed` for it becomes the strongest.
fn access(ty: Type<'_>, mut atomic: Atomic, allowed: [Ordering; 2]) -> Access {
    if !allowed.contains(&atomic.ordering) {
        atomic.ordering = Ordering::SeqCst;
    }
    Access { atomic: Some(atomic), ..Access::aligned(ty.align()) }
}

/// The weakest order that is as strong as both.
fn covering(first: Ordering, second: Ordering) -> Ordering {
    match (first, second) {
        (Ordering::SeqCst, _) | (_, Ordering::SeqCst) => Ordering::SeqCst,
        (Ordering::Relaxed, other) | (other, Ordering::Relaxed) => other,
        _ if first == second => first,
        _ => Ordering::AcqRel,
    }
}

fn ordering_of(order: Option<&Value<'_>>) -> Ordering {
    match order.and_then(|order| order.const_u64()) {
        Some(0) => Ordering::Relaxed,
        Some(2) => Ordering::Acquire,
        Some(3) => Ordering::Release,
        Some(4) => Ordering::AcqRel,
        _ => Ordering::SeqCst,
    }
}

fn scope_of(scope: Option<Value<'_>>) -> Scope {
    match scope.map(|scope| scope.const_u64()) {
        Some(Some(0)) => Scope::WorkItem,
        Some(Some(1)) => Scope::WorkGroup,
        Some(Some(2)) | None => Scope::Device,
        Some(Some(4)) => Scope::SubGroup,
        Some(_) => Scope::System,
    }
}

/// No scope reaches further than the memory does.
fn narrowed(scope: Scope, ptr: Value<'_>) -> Scope {
    let local = ptr.ty().address_space() == Some(AddressSpace::Local.into());
    if local { scope.min(Scope::WorkGroup) } else { scope }
}
