//! `qsort`, as a sort of indices that has no derivative, and copies that have one.

use ir_core::{Builder, Function, Linkage, Module, Value};

use crate::known::INACTIVE;
use crate::runtime::{call_c, helper, types_of};

/// Emits what stands for `qsort(base, count, size, compare)`.
pub(super) fn qsort<'m>(b: &Builder<'m>, args: &[Value<'m>]) {
    let module = b.module();
    let (ptr, long, void) = (module.ptr(), module.i64(), module.void());
    let sort = helper(module, "ad.qsort", void.function(&types_of(args)), |b, params| {
        let &[base, count, size, compare] = params else { return };
        let order = call_c(b, "malloc", ptr, &[b.mul(count, 8)]);
        b.for_range(0, count, |index| b.store(b.element_ptr(long, order, index), index));
        let context = b.alloca(ptr.array(3));
        for (index, value) in [base, compare, size].into_iter().enumerate() {
            b.store(b.element_ptr(ptr, context, index), value);
        }
        let args = [order, count, long.const_int(8), *by_index(module), context];
        let sorting = call_c(b, "qsort_r", void, &args);
        sorting.as_inst().inspect(|call| call.attributes().set_string(INACTIVE, ""));
        let (bytes, at) =
            (b.mul(count, size), |start, index| b.offset_ptr(start, b.mul(index, size)));
        let old = call_c(b, "malloc", ptr, &[bytes]);
        b.memcpy(old, base, bytes, 1);
        b.for_range(0, count, |index| {
            let from = b.load(long, b.element_ptr(long, order, index));
            b.memcpy(at(base, index), at(old, from), size, 1);
        });
        for block in [old, order] {
            call_c(b, "free", void, &[block]);
        }
        b.ret_void();
    });
    b.call(sort, args);
}

/// The comparison of two indices, given the array, its own comparison and its elements' size.
fn by_index(module: &Module) -> Function<'_> {
    let (ptr, long) = (module.ptr(), module.i64());
    let function = module.add_function("ad.by_index", module.i32().function(&[ptr; 3]));
    function.set_linkage(Linkage::Internal);
    let b = Builder::at_end(function.append_block("entry"));
    let field = |ty, index: usize| b.load(ty, b.element_ptr(ptr, function.param(2), index));
    let element = |index| {
        b.offset_ptr(field(ptr, 0), b.mul(b.load(long, function.param(index)), field(long, 2)))
    };
    b.ret(b.call_indirect(module.i32().function(&[ptr; 2]), field(ptr, 1), &[0, 1].map(element)));
    function
}
