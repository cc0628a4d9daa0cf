//! Steps that the back ends for LLVM's GPU code generators have in common.

use ir_core::abi::{ParamKind, Signature};
use ir_core::kernel::Effects;
use ir_core::transform::inline_all;
use ir_core::{Builder, CastOp, Function, InstKind, Module, Result, Type, TypeKind, Value};

/// A copy of `module` in which the address spaces and scopes named first in each pair are renamed
/// to the second. Its functions must use no constant cast between spaces that become one.
///
/// An address space is part of a pointer's type, and LLVM's C interface cannot change types in
/// place. So the module is printed, edited outside its strings, and parsed again, which also renames
/// the intrinsics that are overloaded on pointers. Space 0 is not spelled out, and so stays.
///
/// ```
/// let module = ir_core::Module::parse("table.ll", "@table = addrspace(2) constant i32 7")?;
/// let module = kernel_lib::internal::pipeline::gpu::respell(&module, &[(2, 4)], &[])?;
/// assert!(module.to_string().contains("@table = addrspace(4) constant"));
/// # Ok::<(), ir_core::Error>(())
/// ```
pub fn respell(module: &Module, spaces: &[(u32, u32)], scopes: &[(&str, &str)]) -> Result<Module> {
    module.verify()?;
    let mut text = String::new();
    for line in module.to_string().lines() {
        // LLVM escapes a quote within a string as `\22`, so every other part is code.
        let mut parts: Vec<_> = line.split('"').map(str::to_owned).collect();
        parts.iter_mut().step_by(2).for_each(|code| *code = rename_spaces(code, spaces));
        for string in (1..parts.len()).step_by(2) {
            if parts[string - 1].ends_with("syncscope(")
                && let Some(&(_, new)) = scopes.iter().find(|(old, _)| *old == parts[string])
            {
                parts[string] = new.to_owned();
            }
        }
        if casts_to_own_space(&parts.iter().step_by(2).map(String::as_str).collect::<String>()) {
            let cast = |code: &mut String| *code = code.replace("= addrspacecast ", "= bitcast ");
            parts.iter_mut().step_by(2).for_each(cast);
        }
        text += &parts.join("\"");
        text.push('\n');
    }
    Module::parse("respelled.ll", text)
}

/// Puts `null_of(its type)` for each null pointer in the variables' initial values, where clang
/// writes some as casts. Tells whether that changed any.
pub fn replace_initial_nulls<'m>(
    module: &'m Module,
    null_of: &dyn Fn(Type<'m>) -> Value<'m>,
) -> bool {
    fn holds_pointer(ty: Type<'_>) -> bool {
        match ty.kind() {
            TypeKind::Array { element, .. } => holds_pointer(element),
            TypeKind::Struct { fields, .. } => fields.into_iter().any(holds_pointer),
            _ => ty.is_pointer() && !ty.is_vector(),
        }
    }
    fn replace<'m>(value: Value<'m>, null_of: &dyn Fn(Type<'m>) -> Value<'m>) -> Value<'m> {
        let ty = value.ty();
        if !holds_pointer(ty) || value.is_undefined() {
            return value;
        }
        if !ty.is_pointer() {
            let members = (0..).map_while(|at| value.const_member(at));
            return ty.const_aggregate(&Vec::from_iter(members.map(|it| replace(it, null_of))));
        }
        let uncast = match value.operation() {
            Some(InstKind::Cast { op: CastOp::AddrSpaceCast, value, .. }) => value,
            _ => value,
        };
        if uncast.is_zero() { null_of(ty) } else { value }
    }
    let mut changed = false;
    for global in module.globals() {
        let Some(old) = global.initializer() else { continue };
        let new = replace(old, null_of);
        global.set_initializer(new);
        changed |= new != old;
    }
    changed
}

fn rename_spaces(code: &str, spaces: &[(u32, u32)]) -> String {
    let mut pieces = code.split(" addrspace(");
    let mut renamed = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let new = piece.split_once(')').and_then(|(old, rest)| {
            Some((spaces.iter().find(|pair| old.parse() == Ok(pair.0))?.1, rest))
        });
        renamed += &match new {
            Some((0, rest)) => rest.to_owned(),
            Some((space, rest)) => format!(" addrspace({space}){rest}"),
            None => format!(" addrspace({piece}"),
        };
    }
    renamed
}

fn casts_to_own_space(code: &str) -> bool {
    fn space(typed: &str) -> Option<&str> {
        let rest = typed.split_once("ptr")?.1.strip_prefix(" addrspace(")?;
        Some(rest.split_once(')')?.0)
    }
    let cast = code.split_once("= addrspacecast ").and_then(|(_, cast)| cast.rsplit_once(" to "));
    cast.is_some_and(|(from, to)| space(from) == space(to))
}

/// Inlines all calls, and keeps `restrict` only where it holds between work-items too: in a kernel
/// that does not synchronise, or on a buffer that is only read.
pub fn flatten(module: &mut Module) -> Result<()> {
    let kernel = module.kernel()?;
    let is_restrict = |&index: &usize| kernel.attributes().of_param(index).has("noalias");
    let restricted: Vec<_> = (0..kernel.params().len()).filter(is_restrict).collect();
    forget_false_promises(module);
    inline_all(module)?;
    module.run_passes("function(sroa),cgscc(function-attrs)")?;
    for index in restricted {
        let attributes = module.kernel()?.attributes().of_param(index);
        if attributes.has("readonly") {
            attributes.add("noalias");
        }
    }
    Ok(())
}

/// Checked code assumes no alignment, which makes a GPU move single bytes. But a launch refuses a
/// buffer that is not aligned as its scalars are, so LLVM may work it out from there.
pub fn promise_alignment(kernel: Function<'_>, signature: &Signature) {
    for (index, param) in signature.params.iter().enumerate() {
        if let ParamKind::Buffer { element, .. } = &param.kind
            && let Some(scalar) = element.scalar()
        {
            kernel.attributes().of_param(index).add_int("align", scalar.size());
        }
    }
}

/// Drops `restrict` from a kernel whose work-items wait for each other. LLVM takes it to mean that
/// no other thread writes the memory either, and would move accesses across barriers and fences.
pub fn forget_false_promises(module: &Module) {
    let insts: Vec<_> = module.functions().into_iter().flat_map(Function::insts).collect();
    let synchronizes = insts.iter().any(|inst| match inst.kind() {
        InstKind::Fence(_) => true,
        InstKind::Load { access, .. }
        | InstKind::Store { access, .. }
        | InstKind::AtomicRmw { access, .. }
        | InstKind::CmpXchg { access, .. } => access.atomic.is_some(),
        _ => inst.op().is_some_and(|op| op.effects() == Effects::Synchronizes),
    });
    if !synchronizes {
        return;
    }
    insts.iter().for_each(|inst| inst.remove_metadata("noalias"));
    for function in module.functions().into_iter().filter(|f| f.is_defined()) {
        for index in 0..function.params().len() {
            function.attributes().of_param(index).remove("noalias");
        }
    }
}

/// Promises that nothing writes the kernel's `constant` buffers, which selects a GPU's read-only
/// path. Checked code must not promise it, since the buffer may also be passed for writing.
pub fn promise_constant_params(kernel: Function<'_>) {
    let constant = kernel.module().ptr_in(ir_core::AddressSpace::Constant);
    for (index, _) in kernel.params().iter().enumerate().filter(|(_, it)| it.ty() == constant) {
        let attributes = kernel.attributes().of_param(index);
        attributes.add("noalias");
        if !attributes.has("readnone") && !attributes.has("writeonly") {
            attributes.add("readonly");
        }
    }
}

/// Removes the processor that a front end named from each function.
pub fn forget_processor(module: &Module) {
    for function in module.functions() {
        for key in ["target-cpu", "target-features", "tune-cpu"] {
            function.attributes().remove(key);
        }
    }
}

/// The bits of a number or a vector as `i32`s, lowest first. [`from_words`] undoes it.
pub fn to_words<'m>(b: &Builder<'m>, value: Value<'m>) -> Vec<Value<'m>> {
    let (module, bits) = (b.module(), value.ty().scalar_bits() * value.ty().lanes());
    let count = bits.div_ceil(32);
    let padded = b.convert_unsigned(b.bitcast(value, module.int(bits)), module.int(32 * count));
    if count == 1 {
        vec![padded]
    } else {
        b.decompose(b.bitcast(padded, module.i32().vector(count)))
    }
}

/// The number or vector of type `ty` whose bits are in these `i32`s, lowest first.
pub fn from_words<'m>(b: &Builder<'m>, ty: Type<'m>, words: &[Value<'m>]) -> Value<'m> {
    let (module, count) = (b.module(), words.len() as u32);
    let padded = match *words {
        [word] => word,
        _ => b.bitcast(b.compose(module.i32().vector(count), words), module.int(32 * count)),
    };
    b.bitcast(b.convert_unsigned(padded, module.int(ty.scalar_bits() * ty.lanes())), ty)
}
