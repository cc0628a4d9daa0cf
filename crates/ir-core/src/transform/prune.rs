//! Hides what a module need not export, so that it can be inlined or dropped.

use crate::{Error, Linkage, Module, Result};

/// Exports exactly the functions and variables named in `keep`, and removes all that they do not
/// reach. Optimising and compiling then take time only for what is in use.
///
/// ```
/// let text = "define void @main() { ret void }\n define void @spare() { ret void }";
/// let mut module = ir_core::Module::parse("two.ll", text)?;
/// ir_core::transform::prune(&mut module, &["main"])?;
/// assert!(module.function("spare").is_none());
/// # Ok::<(), ir_core::Error>(())
/// ```
#[doc(alias = "prune_and_internalize_module")]
pub fn prune(module: &mut Module, keep: &[&str]) -> Result<()> {
    for &name in keep {
        if let Some(function) = module.function(name).filter(|f| f.is_defined()) {
            function.set_linkage(Linkage::External);
        } else if let Some(global) = module.global(name).filter(|g| g.initializer().is_some()) {
            global.set_linkage(Linkage::External);
        } else {
            return Err(Error::Invalid(format!("`{name}` is to be kept, but is not defined")));
        }
    }
    let keep: rustc_hash::FxHashSet<&str> = keep.iter().copied().collect();
    internalize(module, |name| !keep.contains(name));
    module.run_passes("globaldce")
}

/// Makes internal each function and variable that the module defines and whose name `hide` picks.
#[doc(alias = "internalize_module_functions")]
pub fn internalize(module: &Module, mut hide: impl FnMut(&str) -> bool) {
    // LLVM's own lists, such as `llvm.used`, must keep their linkage.
    let mut hide = |name: String, linkage| {
        linkage != Linkage::Private && !name.starts_with("llvm.") && hide(&name)
    };
    for function in module.functions() {
        if function.is_defined() && hide(function.name(), function.linkage()) {
            function.set_linkage(Linkage::Internal);
        }
    }
    for global in module.globals() {
        if global.initializer().is_some() && hide(global.name(), global.linkage()) {
            global.set_linkage(Linkage::Internal);
        }
    }
}
