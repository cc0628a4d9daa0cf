//! Moves program-scope variables out of a kernel's code, into the block that its device keeps.

use ir_core::abi::ProgramVariables;
use ir_core::transform::{expand_constant_exprs, remove_unused_symbols};
use ir_core::{Builder, Module, Op};
use rustc_hash::FxHashMap;

/// Replaces each of `variables` that the module has by its place in [`Op::Variables`].
///
/// It comes after [`lower_printf`](crate::internal::lower_printf), which needs to see string literals.
///
/// ```
/// let text = "@launches = addrspace(1) global i32 0
/// define spir_kernel void @count() {
///     atomicrmw add ptr addrspace(1) @launches, i32 1 monotonic
///     ret void
/// }";
/// let kernel = ir_core::Kernel::parse("count.ll", text)?;
/// let mut module = kernel.to_module()?;
/// if let Some(variables) = kernel.variables() {
///     kernel_lib::internal::lower_variables(&mut module, variables);
/// }
/// assert!(module.globals().is_empty());
/// # Ok::<(), ir_core::Error>(())
/// ```
pub fn lower_variables(module: &mut Module, variables: &ProgramVariables) {
    let present =
        variables.variables.iter().filter_map(|v| Some((*module.global(&v.name)?, v.offset)));
    let offsets: FxHashMap<_, _> = present.collect();
    for function in module.functions() {
        expand_constant_exprs(function);
        let Some(entry) = function.entry() else { continue };
        let b = Builder::at_start(entry);
        b.set_debug_loc(None);
        let (mut block, mut places) = (None, FxHashMap::default());
        for inst in function.insts() {
            inst.map_operands(|operand| {
                let Some(&offset) = offsets.get(&operand) else { return operand };
                *places.entry(operand).or_insert_with(|| {
                    let block = *block.get_or_insert_with(|| b.op(Op::Variables, &[]));
                    b.convert_unsigned(b.offset_ptr(block, offset), operand.ty())
                })
            });
        }
    }
    let moved = module.globals().into_iter().filter(|global| offsets.contains_key(global));
    moved.for_each(|global| global.erase());
    remove_unused_symbols(module);
    module.sweep();
}
