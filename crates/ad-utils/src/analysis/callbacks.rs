//! Which of the module's own globals a function without a body can get at.

use ir_core::{Function, Global, Inst, InstKind, Value};
use rustc_hash::FxHashSet;

use crate::known::{Callee, direct_callee};
use crate::registry::Registry;

/// Whether the global's address may have been given to code outside the module.
pub(super) fn is_lent(global: Global<'_>, registry: &Registry) -> bool {
    let (mut seen, mut pending) = (FxHashSet::default(), vec![*global]);
    while let Some(address) = pending.pop() {
        for user in address.users().into_iter().filter(|&user| seen.insert((user, address))) {
            let Some(call) = user.as_inst().filter(|user| user.is_call()) else {
                match user.operation() {
                    // Unoptimised code keeps a pointer in a stack slot.
                    Some(InstKind::Store { ptr, value, .. }) if value == address => {
                        let loads =
                            ptr.inst_users().into_iter().filter(|load| load.ty().is_pointer());
                        pending.extend(loads.filter(|load| !load.is_call()).map(|load| *load));
                    }
                    Some(InstKind::Gep { .. } | InstKind::Phi { .. } | InstKind::Select { .. }) => {
                        pending.push(user)
                    }
                    _ => {}
                }
                continue;
            };
            let places = call.args().into_iter().enumerate().filter(|&(_, arg)| arg == address);
            for (index, _) in places {
                match Callee::of(call, registry, false) {
                    Callee::Defined(function) => pending.extend(function.params().get(index)),
                    Callee::Unknown if !is_reader(call, index) => return true,
                    _ => {}
                }
            }
        }
    }
    false
}

/// Whether a call is known not to keep an argument. Requests have become calls of derivatives.
fn is_reader(call: Inst<'_>, index: usize) -> bool {
    ir_core::analysis::is_no_capture(call, index)
        || direct_callee(call)
            .is_some_and(|callee| callee.attributes().has(crate::jobs::DERIVATIVE))
}

/// Whether a function whose address is taken uses the global, other than by way of `subject`.
pub(super) fn is_used_by_callback(global: Global<'_>, subject: &str) -> bool {
    let (mut seen, mut pending) = (FxHashSet::default(), global.users());
    while let Some(user) = pending.pop() {
        let Some(inst) = user.as_inst() else {
            pending.extend(
                user.users()
                    .into_iter()
                    .filter(|_| user.as_function().is_none())
                    .filter(|&u| seen.insert(u)),
            );
            continue;
        };
        let is_new = |function: &Function<'_>| function.name() != subject;
        if let Some(function) = inst.function().filter(is_new).filter(|f| seen.insert(**f)) {
            if crate::prepare::is_address_taken(function) {
                return true;
            }
            pending.extend(function.callers().into_iter().map(|call| *call));
        }
    }
    false
}

/// Whether a call is handed the address of a function.
pub(super) fn passes_function(call: Inst<'_>) -> bool {
    call.args().into_iter().any(|arg: Value<'_>| arg.as_function().is_some())
}
