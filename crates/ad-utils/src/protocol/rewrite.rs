//! Replaces a request by a call of its derivative, and hands the results over as it declared them.

use ir_core::{Builder, Inst, InstKind, Type, Value};

use super::Verb;
use super::arguments::{Site, returns_in_memory};
use crate::Result;
use crate::jobs::Jobs;
use crate::signature::{Part, Signature, subject};

/// Replaces all the requests. One may take another's result, so none is erased before the end.
pub(super) fn call_derivatives(sites: &[Site<'_>], jobs: &mut Jobs) -> Result<()> {
    let results =
        sites.iter().map(|site| call_derivative(site, jobs)).collect::<Result<Vec<_>>>()?;
    for (site, result) in sites.iter().zip(results) {
        if site.verb == Verb::TapeSize {
            replace(site.call, result);
        } else {
            site.call.replace_uses(result);
            site.call.erase();
        }
    }
    Ok(())
}

/// Gives what stands for the request's result, or the request itself if nothing does.
fn call_derivative<'m>(site: &Site<'m>, jobs: &mut Jobs) -> Result<Value<'m>> {
    let (call, module) = (site.call, site.call.module());
    let part = match site.verb {
        // The caller's buffer holds only the address of the real tape.
        Verb::TapeSize => {
            return Ok(if call.ty().is_int() { call.ty().const_int(8) } else { *call });
        }
        Verb::Augment => Part::Augmented,
        Verb::Reverse | Verb::SplitTangent if site.keep_tape => Part::Repeatable,
        _ => Part::Derivative,
    };
    let function = jobs.declare(module, &site.request, part)?;
    let signature = Signature::new(subject(module, &site.request)?, &site.request, part);
    let declared = returns_in_memory(call).unwrap_or(call.ty());

    // The results go through memory, since C packs small structs into types of its own choosing.
    let b = Builder::before(call);
    let bytes = signature.results.size() + declared.size() + 8;
    let results = b.alloca_aligned(
        module.i8().array(bytes),
        signature.results.align().max(declared.align()).max(8),
    );
    b.memset(results, 0, bytes, 8);
    let in_buffer = |buffer| b.load_with(module.ptr(), buffer, ir_core::Access::aligned(1));
    let tape = site
        .tape
        .filter(|_| signature.takes_tape)
        .map(|tape| if site.tape_in_buffer { in_buffer(tape) } else { tape });
    let args: Vec<_> = site.values.iter().copied().chain(tape).chain([results]).collect();
    if let InstKind::Invoke { normal, unwind, .. } = call.kind() {
        let (from, landed) = (b.block(), b.new_block("derived"));
        b.emit(&InstKind::Invoke {
            ty: function.function_type(),
            callee: *function,
            args,
            normal: landed,
            unwind,
        });
        normal.rename_predecessor(from, landed);
        b.move_to_end(landed);
        b.jump(normal);
        landed.terminator().inspect(|&jump| b.move_before(jump));
    } else {
        b.call(function, &args);
    }

    // Split forward mode always computes the function's own result, which its caller has had.
    let mut first = u64::from(site.verb == Verb::SplitTangent && site.request.primal_result);
    if let (Verb::Augment, true, Some(buffer)) = (site.verb, site.tape_in_buffer, site.tape) {
        b.store_with(buffer, b.load(module.ptr(), results), ir_core::Access::aligned(1));
        first = 1;
    }
    let start = b.offset_ptr(
        results,
        signature.results.member_offset(first).unwrap_or(signature.results.size()),
    );
    if returns_in_memory(call).is_some() {
        b.memcpy(call.args()[0], start, declared.size(), 1);
    } else if !declared.is_void() {
        return Ok(read_as(&b, start, signature.results.member(first), declared));
    }
    Ok(*call)
}

/// Reads the results as a `declared`. A caller that declares another float than the first gets
/// that converted.
fn read_as<'m>(
    b: &Builder<'m>,
    start: Value<'m>,
    first: Option<Type<'m>>,
    declared: Type<'m>,
) -> Value<'m> {
    let is_scalar_float = |ty: &Type<'_>| ty.is_float() && !ty.is_vector();
    let read = |ty| b.load_with(ty, start, ir_core::Access::aligned(1));
    match first.filter(|first| is_scalar_float(first) && is_scalar_float(&declared)) {
        Some(first) => b.convert_signed(read(first), declared),
        None => read(declared),
    }
}

/// Replaces a call, or an invoke that cannot throw, by `value`. Itself stands for nothing.
pub(super) fn replace<'m>(call: Inst<'m>, value: Value<'m>) {
    if let (InstKind::Invoke { normal, unwind, .. }, Some(from)) = (call.kind(), call.block()) {
        unwind.phis().into_iter().for_each(|phi| _ = phi.remove_incoming(from));
        Builder::before(call).jump(normal);
    }
    call.replace_uses(value);
    call.erase();
}
