//! Small functions that derived code calls.
//!
//! Whatever needs control flow goes in a helper that is inlined afterwards. So the blocks of the
//! function being differentiated are never split, and the analyses of them stay valid.

use ir_core::{Builder, Function, Inst, Linkage, Module, Type, Value};

/// Adds an internal function that LLVM will inline, with the body that `body` emits.
pub(crate) fn helper<'m>(
    module: &'m Module,
    name: &str,
    ty: Type<'m>,
    body: impl FnOnce(&Builder<'m>, &[Value<'m>]),
) -> Function<'m> {
    let function = module.add_function(name, ty);
    function.set_linkage(Linkage::Internal);
    function.attributes().add("alwaysinline");
    body(&Builder::at_end(function.append_block("entry")), &function.params());
    function
}

/// Calls a function of the C library, however the module has declared it.
pub(crate) fn call_c<'m>(
    b: &Builder<'m>,
    name: &str,
    result: Type<'m>,
    args: &[Value<'m>],
) -> Value<'m> {
    let ty = result.function(&types_of(args));
    let function = b.module().function(name).unwrap_or_else(|| b.module().add_function(name, ty));
    b.call_indirect(ty, *function, args)
}

pub(crate) fn types_of<'m>(values: &[Value<'m>]) -> Vec<Type<'m>> {
    values.iter().map(|value| value.ty()).collect()
}

/// Makes the program print `message` and abort if `cond` holds.
#[doc(alias = "ErrorIfRuntimeInactive")]
pub(crate) fn abort_if<'m>(b: &Builder<'m>, cond: Value<'m>, message: &str) {
    let (module, text) = (b.module(), format!("error in a derivative: {message}\n"));
    let fail = helper(module, "ad.abort_if", module.void().function(&[cond.ty()]), |b, params| {
        let (carry_on, stop) = (b.new_block("fine"), b.new_block("stop"));
        b.branch_likely(b.not(params[0]), carry_on, stop);
        b.move_to_end(stop);
        let bytes = module.add_constant("ad.message", module.const_bytes(text.as_bytes()), 0u32);
        let len = module.i64().const_int(text.len() as u64);
        call_c(b, "write", module.i64(), &[module.i32().const_int(2), *bytes, len]);
        call_c(b, "abort", module.void(), &[]);
        b.unreachable();
        b.move_to_end(carry_on);
        b.ret_void();
    });
    b.call(fail, &[cond]);
}

/// Makes the same call as `call` does, with other arguments and none of its promises about them.
pub(crate) fn repeat_call<'m>(b: &Builder<'m>, call: Inst<'m>, args: &[Value<'m>]) -> Value<'m> {
    let mut kind = call.kind();
    kind.operands_mut().into_iter().zip(args).for_each(|(operand, &arg)| *operand = arg);
    b.emit(&kind)
}

/// Like [`repeat_call`] if `cond` holds. Otherwise the result is that of `call`, which has run.
#[doc(alias = "getOrInsertCheckedFree")]
pub(crate) fn repeat_call_if<'m>(
    b: &Builder<'m>,
    cond: Value<'m>,
    call: Inst<'m>,
    args: &[Value<'m>],
) -> Value<'m> {
    let result = Some(*call).filter(|call| !call.ty().is_void());
    let inputs: Vec<_> = args.iter().copied().chain([cond]).chain(result).collect();
    let ty = call.ty().function(&types_of(&inputs));
    let guarded = helper(b.module(), "ad.call_if", ty, |b, params| {
        let (args, rest) = params.split_at(args.len());
        let repeated =
            || Some(repeat_call(b, call, args)).into_iter().take(rest.len() - 1).collect();
        match b.if_else(rest[0], repeated, || rest[1..].to_vec()).first() {
            Some(&value) => b.ret(value),
            None => b.ret_void(),
        }
    });
    b.call(guarded, &inputs)
}
