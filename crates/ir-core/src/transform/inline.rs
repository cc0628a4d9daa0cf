//! Flattens a kernel into one function.

use rustc_hash::FxHashMap;

use crate::{Error, Function, Linkage, Module, Result};

/// The most instructions that a function may have once all its calls are inlined.
const SIZE_LIMIT: u64 = 4_000_000;

/// Inlines every internal function into its callers, whatever its attributes say, and removes it.
///
/// Small functions that call each other twice over grow exponentially, so the result's size is
/// worked out first, and one beyond four million instructions is refused.
pub fn inline_all(module: &mut Module) -> Result<()> {
    let mut sizes = FxHashMap::default();
    for function in module.functions().into_iter().filter(|f| f.is_defined()) {
        if inlined_size(function, &mut sizes) > SIZE_LIMIT {
            let construct =
                format!("a function of more than {SIZE_LIMIT} instructions after inlining");
            return Err(Error::unsupported(construct, function.source_loc()));
        }
        ["noinline", "optnone"].iter().for_each(|name| function.attributes().remove(name));
        if matches!(function.linkage(), Linkage::Internal | Linkage::Private) {
            function.attributes().add("alwaysinline");
            function.callers().iter().for_each(|call| call.attributes().remove("noinline"));
        }
    }
    module.run_passes("always-inline,globaldce")
}

fn inlined_size<'m>(root: Function<'m>, sizes: &mut FxHashMap<Function<'m>, u64>) -> u64 {
    let mut stack = vec![(root, false)];
    while let Some((function, callees_known)) = stack.pop() {
        if !callees_known && sizes.contains_key(&function) {
            continue;
        }
        let insts = function.insts();
        let callees = insts.iter().filter_map(|inst| inst.callee());
        if callees_known {
            let size = callees
                .fold(insts.len() as u64, |size, callee| size.saturating_add(sizes[&callee]));
            sizes.insert(function, size);
        } else {
            sizes.insert(function, 0);
            stack.push((function, true));
            stack.extend(callees.map(|callee| (callee, false)));
        }
    }
    sizes[&root]
}
