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
        if crate::generate::is_gpu(module) {
            b.intrinsic("llvm.trap", &[], module.void(), &[]);
        } else {
            let bytes =
                module.add_constant("ad.message", module.const_bytes(text.as_bytes()), 0u32);
            let len = module.i64().const_int(text.len() as u64);
            call_c(b, "write", module.i64(), &[module.i32().const_int(2), *bytes, len]);
            call_c(b, "abort", module.void(), &[]);
        }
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

/// Emits `body` as a helper, and a call of it that gives the values that `body` gave. The body may
/// use any value that is at hand where `b` is: those become its parameters.
pub(crate) fn outline<'m>(
    b: &Builder<'m>,
    body: impl FnOnce(&Builder<'m>) -> Vec<Value<'m>>,
) -> Vec<Value<'m>> {
    b.decompose(outlined_call(b, body))
}

/// Like [`outline`], giving the call itself, whose result is a struct.
pub(crate) fn outlined_call<'m>(
    b: &Builder<'m>,
    body: impl FnOnce(&Builder<'m>) -> Vec<Value<'m>>,
) -> Value<'m> {
    // The helper's type is known only afterwards, so its blocks start out in a draft.
    let module = b.module();
    let draft = module.add_function("ad.draft", module.void().function(&[]));
    let inner = Builder::at_end(draft.append_block("entry"));
    let results = body(&inner);
    let ty = module.struct_type(&types_of(&results));
    let packed = inner.compose(ty, &results);
    let is_foreign = |value: &Value<'m>| {
        value.is_param() || value.as_inst().is_some_and(|inst| inst.function() != Some(draft))
    };
    let mut captured = Vec::new();
    for operand in draft.insts().into_iter().flat_map(|inst| inst.operands()).filter(is_foreign) {
        if !captured.contains(&operand) {
            captured.push(operand);
        }
    }
    let function = module.add_function("ad.rule", ty.function(&types_of(&captured)));
    function.set_linkage(Linkage::Internal);
    function.attributes().add("alwaysinline");
    draft.blocks().into_iter().for_each(|block| block.move_to_end(function));
    inner.ret(packed);
    for inst in function.insts() {
        inst.map_operands(|operand| {
            captured.iter().position(|&own| own == operand).map_or(operand, |at| function.param(at))
        });
    }
    draft.erase();
    b.call(function, &captured)
}
