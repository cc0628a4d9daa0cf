//! Drops everything that tells LLVM what a kernel will not do.
//!
//! Flags, attributes, metadata and operand bundles make such promises, and each release of LLVM
//! adds more. So nothing is removed by name: each instruction is made anew from its operation and
//! operands, and only what is known to be harmless is copied over.

use crate::analysis::Cfg;
use crate::internal::prefix_globals;
use crate::transform::{extend_params, remove_unused_symbols};
use crate::{Attributes, Builder, CallConv, Flags, Function, Inst, InstKind, Module, Result};

/// The greatest alignment that every device gives a variable.
const MAX_ALIGN: u32 = 128;

/// The float flags that allow another result, and never poison.
const PERMISSIONS: Flags = Flags::FAST.difference(Flags::NO_NANS).difference(Flags::NO_INFS);

/// Intrinsics that only tell the optimiser something.
const HINTS: &[&str] = &[
    "assume",
    "donothing",
    "experimental.noalias.scope.decl",
    "invariant.end",
    "invariant.start",
    "lifetime.end",
    "lifetime.start",
    "prefetch",
    "sideeffect",
    "stackrestore",
    "stacksave",
    "var.annotation",
];

/// Intrinsics that give back their first argument.
const IDENTITIES: &[&str] = &[
    "annotation",
    "expect",
    "expect.with.probability",
    "launder.invariant.group",
    "ptr.annotation",
    "strip.invariant.group",
];

/// Returns the kernel, which is a new function.
pub(super) fn drop_promises(module: &Module) -> Result<Function<'_>> {
    let kernel = module.kernel()?;
    let types: Vec<_> = kernel.params().iter().map(|param| param.ty()).collect();
    // A new function has no section, prologue or other property that could bring in raw code.
    let kernel = extend_params(kernel, &types, |_, _, param| param);
    clear_kernel_attributes(kernel);
    for declaration in module.functions().into_iter().filter(|&function| function != kernel) {
        declaration.set_call_conv(CallConv::C);
        if declaration.op().is_some() {
            let attributes = declaration.attributes();
            attributes.of_result().clear();
            (0..declaration.params().len()).for_each(|index| attributes.of_param(index).clear());
        }
    }
    Cfg::new(kernel).blocks().iter().flat_map(|block| block.insts()).for_each(remake);
    remove_unused_symbols(module);
    for global in module.globals() {
        global.clear_placement();
        global.set_align(global.align().min(MAX_ALIGN));
    }
    prefix_globals(module);
    Ok(kernel)
}

fn clear_kernel_attributes(kernel: Function<'_>) {
    keep_descriptions(kernel.attributes());
    for index in 0..kernel.params().len() {
        let attributes = kernel.attributes().of_param(index);
        let by_value = attributes.ty("byval");
        keep_descriptions(attributes);
        if let Some(ty) = by_value {
            attributes.add_type("byval", ty);
            attributes.add_int("align", ty.align().min(MAX_ALIGN).into());
        }
    }
}

/// Keeps only the attributes that the kernel form gives a meaning.
fn keep_descriptions(attributes: Attributes<'_>) {
    let mut kept = attributes.strings();
    kept.retain(|(key, _)| {
        ["ks.", "denormal-fp-math", "uniform-work-group-size"].iter().any(|p| key.starts_with(p))
    });
    attributes.clear();
    kept.iter().for_each(|(key, value)| attributes.set_string(key, value));
}

fn remake(inst: Inst<'_>) {
    let mut kind = inst.kind();
    let intrinsic = inst.intrinsic().and_then(|name| name.strip_prefix("llvm.")).unwrap_or("");
    match &mut kind {
        InstKind::Call { .. } if HINTS.contains(&intrinsic) => return inst.erase(),
        InstKind::Call { args, .. } if IDENTITIES.contains(&intrinsic) => {
            return inst.replace_with(args[0]);
        }
        // The second argument says whether an edge case is poison.
        InstKind::Call { args, .. } if matches!(intrinsic, "abs" | "ctlz" | "cttz") => {
            args[1] = inst.module().const_bool(false);
        }
        // No pointer will be poison, and freezing one would hide its object.
        InstKind::Freeze { value } if value.ty().is_pointer() => return inst.replace_with(*value),
        InstKind::Alloca { align, .. } => *align = MAX_ALIGN.min(*align),
        InstKind::Shuffle { mask, .. } => mask.iter_mut().for_each(|pick| *pick = pick.or(Some(0))),
        InstKind::Phi { incoming, .. } => {
            inst.with_incoming(std::mem::take(incoming));
            return;
        }
        // These are refused next.
        InstKind::Other { .. } | InstKind::Invoke { .. } => return,
        _ => {}
    }
    let (new, name) =
        (Builder::before(inst).emit_flagged(&kind, inst.flags() & PERMISSIONS), inst.name());
    let is_new = |new: &Inst<'_>| inst.previous() == Some(*new) && !inst.operands().contains(new);
    let copy = new.as_inst().filter(is_new);
    if let Some(copy) = copy {
        copy.copy_metadata("fpmath", inst);
    }
    if inst.is_used() {
        inst.replace_uses(new);
    }
    inst.erase();
    copy.inspect(|copy| copy.set_name(&name));
}
