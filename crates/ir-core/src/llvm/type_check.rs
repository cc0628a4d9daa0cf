//! The rules that an instruction must keep before LLVM is asked to make it.
//!
//! A release build of LLVM checks none of them, and folds constants as if they held.

use crate::{Access, Block, CastOp, InstKind, Module, Type, TypeKind, Value};

/// Says what is wrong with an instruction that is to go in `block`.
pub(super) fn check<'m>(kind: &InstKind<'m>, block: Block<'m>) -> Result<(), String> {
    let module = block.module;
    let operands: Vec<_> = kind.clone().operands_mut().into_iter().map(|value| *value).collect();
    for operand in &operands {
        ensure(std::ptr::eq(operand.module, module), "an operand belongs to another module")?;
        ensure(!operand.is_erased(), "an operand was erased")?;
        ensure(!operand.ty().is_void(), "an operand has no value")?;
    }
    rules(kind, block, module).map_err(|rule| {
        let shown = if let InstKind::Call { args, .. } = kind { args } else { &operands };
        let types: Vec<_> = shown.iter().map(|operand| operand.ty().to_string()).collect();
        if types.is_empty() { rule } else { format!("{rule} (operands: {})", types.join(", ")) }
    })
}

fn ensure(condition: bool, rule: &str) -> Result<(), String> {
    if condition { Ok(()) } else { Err(rule.to_owned()) }
}

fn rules<'m>(kind: &InstKind<'m>, block: Block<'m>, module: &'m Module) -> Result<(), String> {
    let sized = |ty: Type<'_>| {
        ensure(
            std::ptr::eq(ty.module, module) && ty.is_sized(),
            "the type must be a sized one of this module",
        )
    };
    let target = |to: &Block<'_>| {
        ensure(to.function() == block.function(), "a branch must stay in its function")
    };
    let index = |value: Value<'_>| {
        ensure(value.ty().is_int() && !value.ty().is_vector(), "an integer is needed")
    };
    let memory = |ptr: Value<'_>, ty: Type<'m>, access: &Access| {
        ensure(matches!(ptr.ty().kind(), TypeKind::Pointer(_)), "an access needs a pointer")?;
        ensure(access.align.is_power_of_two(), "an alignment is a power of two")?;
        sized(ty)
    };
    match kind {
        InstKind::Binary { op, lhs, rhs } => {
            let (fits, sort) = if op.is_float() {
                (lhs.ty().is_float(), "floats")
            } else {
                (lhs.ty().is_int(), "integers")
            };
            if fits && lhs.ty() == rhs.ty() {
                Ok(())
            } else {
                Err(format!("{op:?} needs two {sort} of one type"))
            }
        }
        InstKind::FNeg { value } => ensure(value.ty().is_float(), "FNeg needs a float"),
        InstKind::ICmp { lhs, rhs, .. } => ensure(
            lhs.ty() == rhs.ty() && (lhs.ty().is_int() || lhs.ty().is_pointer()),
            "the comparison needs two integers or pointers of one type",
        ),
        InstKind::FCmp { lhs, rhs, .. } => ensure(
            lhs.ty() == rhs.ty() && lhs.ty().is_float(),
            "the comparison needs two floats of one type",
        ),
        InstKind::Cast { op, value, to } => {
            sized(*to)?;
            if casts(*op, value.ty(), *to) {
                Ok(())
            } else {
                Err(format!("{op:?} cannot give {to}"))
            }
        }
        InstKind::Select { cond, then, otherwise } => {
            let shaped = !cond.ty().is_vector() || same_shape(cond.ty(), then.ty());
            ensure(
                cond.ty().is_bool() && shaped,
                "a select's condition is one i1, or one for each lane",
            )?;
            ensure(then.ty() == otherwise.ty(), "a select's choices have one type")
        }
        InstKind::Freeze { value } => sized(value.ty()),
        InstKind::Alloca { ty, count, align } => {
            ensure(align.is_power_of_two(), "an alignment is a power of two")?;
            sized(*ty).and(index(*count))
        }
        InstKind::Load { ty, ptr, access } => memory(*ptr, *ty, access),
        InstKind::Store { ptr, value, access } => memory(*ptr, value.ty(), access),
        InstKind::AtomicRmw { ptr, value, access, .. } => {
            ensure(access.atomic.is_some(), "an atomic update needs an ordering")?;
            memory(*ptr, value.ty(), access)
        }
        InstKind::CmpXchg { ptr, expected, new, access, .. } => {
            ensure(access.atomic.is_some(), "an atomic update needs an ordering")?;
            ensure(expected.ty() == new.ty(), "the expected and the new value have one type")?;
            memory(*ptr, new.ty(), access)
        }
        InstKind::Gep { source, base, indices } => {
            sized(*source).and_then(|()| gep(*source, *base, indices))
        }
        InstKind::ExtractElement { vector, index: lane } => {
            ensure(vector.ty().is_vector(), "a vector is needed").and(index(*lane))
        }
        InstKind::InsertElement { vector, element, index: lane } => {
            let fits = vector.ty().is_vector() && vector.ty().scalar() == element.ty();
            ensure(fits, "a vector and a value of its lanes' type are needed").and(index(*lane))
        }
        InstKind::Shuffle { lhs, rhs, mask } => {
            ensure(
                lhs.ty().is_vector() && lhs.ty() == rhs.ty(),
                "a shuffle needs two vectors of one type",
            )?;
            let in_range = mask.iter().flatten().all(|&lane| lane / 2 < lhs.ty().lanes());
            ensure(in_range && !mask.is_empty(), "a shuffle picks lanes that exist")
        }
        InstKind::ExtractValue { aggregate, indices } => {
            member_at(aggregate.ty(), indices).map(drop)
        }
        InstKind::InsertValue { aggregate, element, indices } => ensure(
            member_at(aggregate.ty(), indices)? == element.ty(),
            "the member has another type",
        ),
        InstKind::Phi { ty, incoming } => {
            let fits = |(value, from): &(Value<'_>, Block<'_>)| {
                value.ty() == *ty && std::ptr::eq(from.module, module)
            };
            sized(*ty).and(ensure(incoming.iter().all(fits), "a phi's values have its type"))
        }
        InstKind::Call { ty, callee, args } => call(*ty, *callee, args),
        InstKind::Invoke { ty, callee, args, normal, unwind } => {
            call(*ty, *callee, args).and(target(normal)).and(target(unwind))
        }
        InstKind::Jump { to } => target(to),
        InstKind::Branch { cond, then, otherwise } => {
            ensure(cond.ty() == module.i1(), "a branch needs an i1")
                .and(target(then))
                .and(target(otherwise))
        }
        InstKind::Switch { value, default, cases } => {
            index(*value).and(target(default))?;
            cases.iter().try_for_each(|(case, to)| {
                let fits = case.ty() == value.ty()
                    && matches!(
                        case.value_kind(),
                        crate::ValueKind::Number | crate::ValueKind::Zero
                    );
                ensure(fits, "a case is a constant of the value's type").and(target(to))
            })
        }
        InstKind::Return { value } => {
            let wanted = block.function().result_type();
            if value.map_or(module.void(), Value::ty) == wanted {
                Ok(())
            } else {
                Err(format!("the function returns {wanted}"))
            }
        }
        InstKind::Fence(_) | InstKind::Unreachable => Ok(()),
        InstKind::Other { name } => Err(format!("`{name}` can be cloned but not built")),
    }
}

fn same_shape(a: Type<'_>, b: Type<'_>) -> bool {
    a.is_vector() == b.is_vector() && a.lanes() == b.lanes()
}

fn casts(op: CastOp, from: Type<'_>, to: Type<'_>) -> bool {
    let (ints, floats) = (from.is_int() && to.is_int(), from.is_float() && to.is_float());
    let (from_bits, to_bits) = (from.scalar_bits(), to.scalar_bits());
    let fits = match op {
        CastOp::Trunc => ints && from_bits > to_bits,
        CastOp::ZExt | CastOp::SExt => ints && from_bits < to_bits,
        CastOp::FpToUi | CastOp::FpToSi => from.is_float() && to.is_int(),
        CastOp::UiToFp | CastOp::SiToFp => from.is_int() && to.is_float(),
        CastOp::FpTrunc => floats && from_bits > to_bits,
        CastOp::FpExt => floats && from_bits < to_bits,
        CastOp::PtrToInt | CastOp::PtrToAddr => from.is_pointer() && to.is_int(),
        CastOp::IntToPtr => from.is_int() && to.is_pointer(),
        CastOp::AddrSpaceCast => from.is_pointer() && to.is_pointer(),
        CastOp::BitCast => {
            let number = |ty: Type<'_>| ty.is_int() || ty.is_float();
            let bits = |ty: Type<'_>| u64::from(ty.scalar_bits()) * u64::from(ty.lanes());
            return from == to || number(from) && number(to) && bits(from) == bits(to);
        }
    };
    fits && same_shape(from, to)
}

fn gep<'m>(source: Type<'m>, base: Value<'m>, indices: &[Value<'m>]) -> Result<(), String> {
    ensure(base.ty().is_pointer(), "an address starts from a pointer")?;
    ensure(indices.iter().all(|index| index.ty().is_int()), "indices are integers")?;
    let types =
        || indices.iter().chain([&base]).map(|value| value.ty()).filter(|ty| ty.is_vector());
    ensure(
        types().zip(types().skip(1)).all(|(a, b)| same_shape(a, b)),
        "vector indices have one length",
    )?;
    let mut ty = source;
    for index in indices.iter().skip(1) {
        ty = match ty.kind() {
            TypeKind::Array { element, .. } | TypeKind::Vector { element, .. } => Some(element),
            _ if index.ty().scalar_bits() != 32 => None,
            _ => index.const_splat().and_then(|field| ty.member(field.const_u64()?)),
        }
        .ok_or_else(|| format!("an index selects nothing in {ty}; a field needs a constant i32"))?;
    }
    Ok(())
}

pub(super) fn member_at<'m>(ty: Type<'m>, path: &[u32]) -> Result<Type<'m>, String> {
    let step = |ty: Type<'m>, &index: &u32| ty.member(index.into()).filter(|_| ty.is_aggregate());
    path.iter()
        .try_fold(ty, step)
        .filter(|_| !path.is_empty())
        .ok_or_else(|| format!("there is no member {path:?}"))
}

fn call<'m>(ty: Type<'m>, callee: Value<'m>, args: &[Value<'m>]) -> Result<(), String> {
    let TypeKind::Function { params, variadic, .. } = ty.kind() else {
        return Err("a call needs a function type".to_owned());
    };
    ensure(std::ptr::eq(ty.module, callee.module), "the type belongs to another module")?;
    ensure(matches!(callee.ty().kind(), TypeKind::Pointer(_)), "a callee is a pointer")?;
    let counted = args.len() == params.len() || variadic && args.len() > params.len();
    if counted && params.iter().zip(args).all(|(&param, arg)| param == arg.ty()) {
        return Ok(());
    }
    Err(format!("the arguments do not fit `{}`, of type {ty}", callee.name()))
}
