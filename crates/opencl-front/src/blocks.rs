//! Lets kernels use the blocks of OpenCL C 2.0, as in `int (^twice)(int) = ^(int x) { … }`.
//!
//! A block variable is constant, so clang calls the block's function directly. It still stores the
//! function's address in the block, for `enqueue_kernel` alone to read, and the kernel form has no
//! addresses of functions. They become null.

use ir_core::{InstKind, Module, Value, ValueKind};

pub(crate) fn forget_addresses(module: &Module) {
    let is_block = |name: String| name.contains("_block_invoke");
    let functions = module.functions().into_iter().filter(|function| is_block(function.name()));
    for address in functions.flat_map(|function| function.users()).filter(|it| it.is_constant()) {
        let null = address.ty().zero();
        for user in address.users() {
            match user.value_kind() {
                ValueKind::Inst(store) if matches!(store.kind(), InstKind::Store { .. }) => {
                    store.replace_operand(address, null);
                }
                ValueKind::Aggregate => {
                    let keep = |member| if member == address { null } else { member };
                    let members: Vec<Value<'_>> = user.operands().into_iter().map(keep).collect();
                    for block in user.users().into_iter().filter_map(Value::as_global) {
                        block.set_initializer(user.ty().const_aggregate(&members));
                    }
                }
                _ => {}
            }
        }
    }
}
