//! Gives a kernel the name and the parameters of its derivative.

use ir_core::abi::internal::{Count, CountInput};
use ir_core::abi::{Param, ParamKind, Signature};
use ir_core::kernel::{describe_kernel, signature_of};
use ir_core::{AddressSpace, Function, Module, Op, Type, Value};
use rustc_hash::FxHashMap;

use super::Direction;
use crate::{Error, Result};

pub(super) struct Shadows<'m> {
    pub(super) kernel: Function<'m>,
    pub(super) direction: Direction,
    /// The shadow of each active parameter.
    pub(super) of_param: FxHashMap<Value<'m>, Value<'m>>,
}

/// A parameter of the new kernel, and the position of the old one that it stands for, if any.
type NewParam<'m> = (Param, Type<'m>, Option<usize>);

impl<'m> Shadows<'m> {
    /// `active` has names or positions.
    pub(super) fn add_params(
        module: &'m Module,
        active: &[&str],
        direction: Direction,
    ) -> Result<Self> {
        let old = module.kernel()?;
        let signature = signature_of(old)?;
        let active =
            active.iter().map(|name| position(&signature, name)).collect::<Result<Vec<_>>>()?;
        let (mut params, mut shadowed) = (Vec::new(), Vec::new());
        for (index, (param, value)) in signature.params.iter().zip(old.params()).enumerate() {
            params.push((param.clone(), value.ty(), Some(index)));
            if active.contains(&index) {
                let (kind, ty) = shadow_of(param, value.ty(), direction)?;
                shadowed.push(params.len() - 1);
                params.push((
                    Param::new(unused_name(&signature, &format!("d_{}", param.name)), kind),
                    ty,
                    None,
                ));
            }
        }
        let prefix = if direction == Direction::Split { "rev" } else { "d" };
        params
            .extend((direction == Direction::Split).then(|| tape_param(module, &signature, true)));
        let kernel = replace_kernel(old, prefix, params)?;
        for &at in shadowed.iter().filter(|_| direction == Direction::Forward) {
            let attributes = |index| kernel.attributes().of_param(index);
            if let Some(ty) = attributes(at).ty("byval") {
                attributes(at + 1).add_type("byval", ty);
                attributes(at + 1)
                    .add_int("align", attributes(at).int("align").unwrap_or(ty.align().into()));
            }
        }
        let of_param =
            shadowed.into_iter().map(|at| (kernel.param(at), kernel.param(at + 1))).collect();
        Ok(Self { kernel, direction, of_param })
    }

    /// Refuses a request that makes none of the `written` buffers active, since its derivative
    /// would be zero whatever the kernel computes.
    pub(super) fn require_output(&self, written: &[Value<'m>]) -> Result<()> {
        if written.is_empty() || written.iter().any(|param| self.of_param.contains_key(param)) {
            return Ok(());
        }
        let names: Vec<_> = written.iter().map(|param| format!("`{}`", param.name())).collect();
        Err(Error::BadRequest(format!(
            "the kernel changes no active buffer; make its output active: it writes {}",
            names.join(", ")
        )))
    }
}

/// Makes the module's kernel the first of split mode, whose last parameter is the tape.
pub(super) fn add_tape(module: &Module) -> Result<Function<'_>> {
    let old = module.kernel()?;
    let signature = signature_of(old)?;
    let params = signature.params.iter().zip(old.params()).enumerate();
    let params = params.map(|(index, (param, value))| (param.clone(), value.ty(), Some(index)));
    replace_kernel(old, "fwd", params.chain([tape_param(module, &signature, false)]).collect())
}

fn tape_param<'m>(module: &'m Module, signature: &Signature, read_only: bool) -> NewParam<'m> {
    let (element, space) =
        (ir_core::abi::DataType::Scalar(ir_core::abi::ScalarType::U64), AddressSpace::Global);
    let kind = ParamKind::Buffer { element, space, read_only };
    (Param::new(unused_name(signature, "tape"), kind), module.ptr_in(space), None)
}

fn position(signature: &Signature, name: &str) -> Result<usize> {
    let by_name = signature.params.iter().position(|param| param.name == name);
    by_name.or(name.parse().ok().filter(|&index| index < signature.params.len())).ok_or_else(|| {
        Error::BadRequest(format!("there is no parameter `{name}` in `{signature}`"))
    })
}

/// `name`, or where a derivative is differentiated again and has it already, `d2_x` for `d_x`.
fn unused_name(signature: &Signature, name: &str) -> String {
    let (stem, rest) = name
        .split_once('_')
        .map_or((name, String::new()), |(stem, rest)| (stem, format!("_{rest}")));
    let numbered = (2..).map(|number| format!("{stem}{number}{rest}"));
    let is_free = |name: &String| signature.params.iter().all(|param| param.name != *name);
    std::iter::once(name.to_owned()).chain(numbered).find(is_free).unwrap_or_default()
}

fn shadow_of<'m>(
    param: &Param,
    ty: Type<'m>,
    direction: Direction,
) -> Result<(ParamKind, Type<'m>)> {
    let refuse = |why: &str| {
        Err(Error::BadRequest(format!("`{} {}` cannot be active: {why}", param.kind, param.name)))
    };
    let element = match &param.kind {
        ParamKind::Value(element)
        | ParamKind::Local(element)
        | ParamKind::Buffer { element, .. }
            if element.scalar().is_none_or(|scalar| scalar.is_float()) =>
        {
            element.clone()
        }
        _ => return refuse("only floats, and buffers that hold them, have derivatives"),
    };
    if direction == Direction::Forward || matches!(param.kind, ParamKind::Local(_)) {
        return Ok((param.kind.clone(), ty));
    }
    let space = AddressSpace::Global;
    Ok((ParamKind::Buffer { element, space, read_only: false }, ty.module().ptr_in(space)))
}

fn replace_kernel<'m>(
    old: Function<'m>,
    prefix: &str,
    params: Vec<NewParam<'m>>,
) -> Result<Function<'m>> {
    let (module, mut signature) = (old.module(), signature_of(old)?);
    let types: Vec<_> = params.iter().map(|param| param.1).collect();
    signature.name = format!("{prefix}_{}", signature.name);
    let new = module.add_function(&signature.name, module.void().function(&types));
    // What the old attributes say of the kernel's effects does not hold of the adjoint.
    old.attributes()
        .strings()
        .iter()
        .for_each(|(key, value)| new.attributes().set_string(key, value));
    old.metadata("intel_reqd_sub_group_size")
        .inspect(|size| new.set_metadata("intel_reqd_sub_group_size", size));
    old.blocks().into_iter().for_each(|block| block.move_to_end(new));
    for (index, (param, _, source)) in params.iter().enumerate() {
        new.param(index).set_name(&param.name);
        if let Some(source) = *source {
            new.attributes().of_param(index).copy_from(old.attributes().of_param(source));
            old.param(source).replace_uses(new.param(index));
        }
    }
    let moved =
        |source: Option<usize>| params.iter().position(|it| source.is_some() && it.2 == source);
    let renumber = |input| match input {
        CountInput::Param(source) => Count::param(moved(Some(source as usize)).unwrap_or(0) as u32),
        other => other.into(),
    };
    let counts = old.scratch_counts()?;
    if !counts.is_empty() {
        let renumbered =
            counts.iter().map(|it| it.fold(renumber, |op, left, right| left.with(op, right)));
        new.set_scratch_counts(&renumbered.collect::<Vec<_>>());
    }
    for (call, _) in
        module.ops().into_iter().filter(|(_, op)| matches!(op, Op::BufferBytes | Op::WritableBytes))
    {
        let source = call.args()[0].const_u64().map(|source| source as usize);
        if let Some(index) = moved(source) {
            call.set_arg(0, module.i32().const_int(index as u64));
        }
    }
    signature.params = params.into_iter().map(|param| param.0).collect();
    describe_kernel(new, &signature);
    let scope = old.debug_scope();
    old.erase();
    new.set_debug_scope(scope);
    Ok(new)
}
