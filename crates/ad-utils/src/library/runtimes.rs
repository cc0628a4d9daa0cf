//! The calls that Flang, Julia and Intel's Fortran compiler put in the code that they make.

use ir_core::analysis::MemoryEffects;
use ir_core::{Inst, Value};

use super::Library;
use crate::julia;
use crate::known::{Callee, direct_callee};

/// Julia's markers for its collector, and its calls that only look at an object.
const JULIA_OBSERVERS: &str = "julia.get_pgcstack julia.safepoint julia.write_barrier julia.typeof \
    llvm.julia.gc_preserve_begin llvm.julia.gc_preserve_end";

pub(super) fn recognise<'m>(call: Inst<'m>, name: &str) -> Option<Callee<'m>> {
    let args = call.args();
    let base = match name {
        "julia.pointer_from_objref" => Some(0),
        "julia.gc_loaded" => Some(1),
        _ if is_subscript(name) => Some(3),
        _ => attribute(call, "enzyme_pointermath").and_then(|position| position.parse().ok()),
    };
    if let Some(base) = base {
        let fits = call.ty().is_pointer() && args.get(base)?.ty().is_pointer();
        return fits.then_some(Callee::Library(Library::Pointer(base)));
    }
    if JULIA_OBSERVERS.split_whitespace().any(|word| word == name) {
        return Some(Callee::Observes);
    }
    flang_without_derivative(name)
}

/// Intel's Fortran compiler indexes arrays with `llvm.intel.subscript(rank, lower bound, stride,
/// base, index)`.
#[doc(alias = "isIntelSubscriptIntrinsic")]
fn is_subscript(name: &str) -> bool {
    name.starts_with("llvm.intel.subscript")
}

/// The functions of Flang's runtime that neither free nor keep the program's memory: output,
/// inquiries about text and arrays, and clocks. Input is not among them, since it would overwrite
/// active values unnoticed.
#[doc(alias = "isFlangRuntimeNoFree")]
fn flang_without_derivative<'m>(name: &str) -> Option<Callee<'m>> {
    let name = name.strip_prefix("_FortranA")?;
    let starts = |list: &str| list.split_whitespace().any(|start| name.starts_with(start));
    if starts("ioBeginInternal ioGetIoMsg ioGetNewUnit ioInquire") {
        return Some(Callee::Inactive);
    }
    let observers = "ioBegin ioOutput ioSet ioEnableHandlers ioEndIoStatement Flush CpuTime \
        SystemClock CharacterCompareScalar LenTrim1 Index1 Scan1 Verify1 IsContiguous Size \
        LboundDim ModInteger ModuloInteger";
    starts(observers).then_some(Callee::Observes)
}

/// Whether a call writes a Fortran item where it could be read again, which the terminal is not.
pub(crate) fn fortran_keeps(call: Inst<'_>, name: &str) -> bool {
    let to_terminal = || {
        let begin = call.args().first()?.as_inst()?;
        let name = direct_callee(begin)?.name();
        let unit = match name.strip_prefix("_FortranAioBeginExternal")? {
            "ListOutput" => 0,
            "FormattedOutput" => 3,
            _ => return None,
        };
        begin.args().get(unit)?.const_i64().filter(|unit| [0, 6].contains(unit))
    };
    name.starts_with("_FortranAioOutput") && to_terminal().is_none()
}

/// Whether a function reads a Fortran item that may have floats.
pub(crate) fn fortran_reads(name: &str) -> bool {
    name.strip_prefix("_FortranAioInput")
        .is_some_and(|item| !["Integer", "Logical", "Ascii", "Character"].contains(&item))
}

fn attribute(call: Inst<'_>, key: &str) -> Option<String> {
    call.attributes().string(key).or_else(|| direct_callee(call)?.attributes().string(key))
}

/// The pointers that a call writes through, if it promises to write nothing else that the program
/// has, unless it throws.
#[doc(alias("isReadOnlyOrThrow", "isLocalReadOnlyOrThrow"))]
pub(crate) fn promised_writes(call: Inst<'_>) -> Option<Vec<Value<'_>>> {
    if !MemoryEffects::of_call(call).writes || attribute(call, "enzyme_ReadOnlyOrThrow").is_some() {
        return Some(Vec::new());
    }
    attribute(call, "enzyme_LocalReadOnlyOrThrow").map(|_| julia::result_pointers(call))
}

/// Whether a value should be recomputed rather than kept on the tape: the front end says so, or it
/// is an address inside one of Julia's objects, which its collector wants to see derived afresh.
#[doc(alias = "hasNoCache")]
pub(crate) fn is_never_kept(value: Value<'_>) -> bool {
    value.as_inst().is_some_and(|inst| {
        inst.metadata("enzyme_nocache").is_some()
            || attribute(inst, "enzyme_nocache").is_some()
            || julia::Space::of(value.ty()).is_some_and(|space| space != julia::Space::Tracked)
    })
}
