//! The rules of the kernel form that LLVM's verifier does not know.

use rustc_hash::FxHashSet;

use crate::{
    AddressSpace, BinaryOp, Error, Function, Inst, InstKind, Module, Result, Type, TypeKind, Value,
    ValueKind,
};

/// Checks that each `ks.` function is an operation of the table, and gives it its attributes.
pub(super) fn adopt_ops(module: &Module) -> Result<()> {
    // Operations are convergent without tokens, and LLVM allows no mixture.
    let gives_token = |f: &Function<'_>| f.name().starts_with("llvm.experimental.convergence.");
    if let Some(call) =
        module.functions().into_iter().filter(gives_token).flat_map(Function::callers).next()
    {
        return Err(Error::unsupported("a convergence token", call.source_loc()));
    }
    for function in module.functions().into_iter().filter(|f| f.name().starts_with("ks.")) {
        let invalid = |why: &str| Error::Invalid(format!("`{}` {why}", function.name()));
        let op = function.op().ok_or_else(|| invalid("is not a kernel operation"))?;
        let params: Vec<_> = function.params().iter().map(|param| param.ty()).collect();
        let ty = op.function_type(module, &params).map_err(Error::Invalid)?;
        if ty != function.function_type() {
            return Err(invalid(&format!("must have type {ty}")));
        }
        op.annotate(function);
    }
    Ok(())
}

/// Refuses what no target can compile, in a module that holds one kernel and only what it uses.
pub(super) fn check_kernel(kernel: Function<'_>) -> Result<()> {
    if !kernel.result_type().is_void() {
        return Err(Error::unsupported("a kernel that returns a value", kernel.source_loc()));
    }
    if !kernel.module().inline_assembly().is_empty() {
        return Err(Error::unsupported("inline assembly", None));
    }
    let mut checked = FxHashSet::default();
    for inst in kernel.module().functions().into_iter().flat_map(Function::insts) {
        check_inst(inst, &mut checked)
            .map_err(|construct| Error::unsupported(construct, inst.source_loc()))?;
    }
    check_recursion(kernel)
}

/// On failure, names the construct.
fn check_inst<'m>(inst: Inst<'m>, checked: &mut FxHashSet<Value<'m>>) -> Result<(), String> {
    let mut operands = inst.operands();
    match inst.kind() {
        InstKind::Call { ty, callee, .. } => {
            operands.pop();
            let function = match callee.value_kind() {
                ValueKind::Function(function) => function,
                ValueKind::InlineAsm => return Err("inline assembly".to_owned()),
                _ => return Err("a call through a pointer".to_owned()),
            };
            let name = function.name();
            if function.function_type() != ty {
                return Err(format!("a call to `{name}` with other types than it has"));
            } else if !function.is_defined() && !function.is_intrinsic() && function.op().is_none()
            {
                return Err(format!("a call to the undefined function `{name}`"));
            } else if matches!(ty.kind(), TypeKind::Function { variadic: true, .. }) {
                return Err(format!("the variadic function `{name}`"));
            } else if copies_shared_memory(function) {
                return Err(format!(
                    "passing by value from outside private memory, as to `{name}`,"
                ));
            } else if inst.has_operand_bundles() && inst.intrinsic() != Some("llvm.assume") {
                return Err(format!("a call to `{name}` with an operand bundle"));
            } else if function.op() == Some(crate::Op::Printf) {
                super::printf::check_call(inst)?;
            }
        }
        InstKind::Alloca { count, .. } if count.const_u64().is_none() => {
            return Err("an array of variable length".to_owned());
        }
        InstKind::Alloca { .. } if inst.ty() != inst.module().ptr() => {
            return Err("a function's variable outside private memory".to_owned());
        }
        InstKind::Load { ty, access, .. } if access.atomic.is_some() => check_atomic(ty)?,
        InstKind::Store { value, access, .. } if access.atomic.is_some() => {
            check_atomic(value.ty())?
        }
        InstKind::Alloca { ty, .. } | InstKind::Gep { source: ty, .. } => check_type(ty)?,
        InstKind::Invoke { .. } => return Err("exception handling".to_owned()),
        InstKind::Other { name } => return Err(format!("this form of the `{name}` instruction")),
        _ => {}
    }
    check_type(inst.ty())?;
    operands.retain(|operand| operand.is_constant());
    while let Some(constant) = operands.pop() {
        if checked.insert(constant) {
            check_type(constant.ty())?;
            operands.extend(parts_of(constant)?);
        }
    }
    Ok(())
}

/// Inlining would make such a copy a variable in the pointer's address space.
fn copies_shared_memory(function: Function<'_>) -> bool {
    let is_shared = |ty: Type<'_>| ty.address_space().is_some_and(|space| space != 0);
    let is_copied = |(at, param): (usize, &Value<'_>)| {
        is_shared(param.ty()) && function.attributes().of_param(at).has("byval")
    };
    function.is_defined() && function.params().iter().enumerate().any(is_copied)
}

fn check_atomic(ty: Type<'_>) -> Result<(), String> {
    match ty.is_vector() && ty.is_pointer() {
        true => Err("an atomic access to a vector of pointers".to_owned()),
        false => Ok(()),
    }
}

fn parts_of(constant: Value<'_>) -> Result<Vec<Value<'_>>, String> {
    let name = constant.name();
    match constant.value_kind() {
        ValueKind::Function(_) => Err(format!("taking the address of the function `{name}`")),
        ValueKind::Global(global) if global.is_thread_local() => {
            Err(format!("the thread-local variable `{name}`"))
        }
        ValueKind::Global(global) if global.initializer().is_some_and(computes_with_address) => {
            Err(format!("arithmetic on an address in the initial value of `{name}`"))
        }
        ValueKind::Global(global) => global
            .initializer()
            .map(|value| vec![value])
            .ok_or(format!("the undefined variable `{name}`")),
        ValueKind::Alias(_) | ValueKind::Other => Err(format!("the constant `{constant}`")),
        _ => Ok(constant.operands()),
    }
}

/// A loader can fill in a whole address plus an offset, and nothing else.
fn computes_with_address(constant: Value<'_>) -> bool {
    let is_relocatable = match constant.value_kind() {
        ValueKind::Aggregate | ValueKind::Expr(InstKind::Gep { .. }) => true,
        ValueKind::Expr(InstKind::Cast { value, to, .. }) => {
            [value.ty(), to].iter().all(|ty| ty.size() == 8 && !ty.is_vector() && !ty.is_float())
        }
        ValueKind::Expr(InstKind::Binary { op: BinaryOp::Add, rhs, .. }) => {
            rhs.const_u64().is_some()
        }
        ValueKind::Expr(_) => false,
        _ => return false,
    };
    !is_relocatable || constant.operands().into_iter().any(computes_with_address)
}

fn check_type(ty: Type<'_>) -> Result<(), String> {
    let known = match ty.kind() {
        TypeKind::Void | TypeKind::Float(_) => true,
        TypeKind::Int(bits) => bits <= 1024,
        TypeKind::Pointer(space) => AddressSpace::from_number(space).is_some(),
        TypeKind::Vector { element, lanes } => lanes <= 1024 && check_type(element).is_ok(),
        TypeKind::Array { element, .. } => return check_type(element),
        TypeKind::Struct { fields, .. } => return fields.into_iter().try_for_each(check_type),
        _ => ty.is_sampler() || ty.as_image().is_some(),
    };
    if known { Ok(()) } else { Err(format!("the type {ty}")) }
}

fn check_recursion(kernel: Function<'_>) -> Result<()> {
    let (mut open, mut done) = (FxHashSet::from_iter([kernel]), FxHashSet::default());
    let mut stack = vec![(kernel, kernel.insts().into_iter())];
    while let Some((function, insts)) = stack.last_mut() {
        let Some((call, callee)) = insts.find_map(|inst| Some((inst, inst.callee()?))) else {
            open.remove(function);
            done.insert(*function);
            stack.pop();
            continue;
        };
        if !done.contains(&callee) {
            if !open.insert(callee) {
                return Err(Error::unsupported(
                    format!("recursion through `{}`", callee.name()),
                    call.source_loc(),
                ));
            }
            stack.push((callee, callee.insts().into_iter()));
        }
    }
    Ok(())
}
