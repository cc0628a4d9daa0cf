//! Rewrites that make or change GenISA calls. Those for any IR are in [`ir_core::transform`].

use ir_core::{Builder, CastOp, Function, Inst, InstKind, Type, Value, transform};
use kernel_lib::builtins::{Sign, integer};

use crate::opcode::PREFIX;
use crate::{BufferType, Intrinsic, ResourceSpace};

/// Replaces a load or a store by a raw one, `offset` bytes into `buffer`, and gives that call.
///
/// It changes nothing and gives `None` unless the access is of numbers of 8 to 64 bits, and is not
/// atomic.
///
/// ```
/// let module = ir_core::Module::parse("f.ll", "define i16 @f(ptr addrspace(131072) %buffer) {
///     %value = load i16, ptr addrspace(131072) inttoptr (i32 6 to ptr addrspace(131072))
///     ret i16 %value }")?;
/// let f = module.function("f").unwrap();
/// let raw = gen_isa::rewrite::make_raw(f.insts()[0], f.param(0), module.i32().const_int(6));
/// assert_eq!(raw.map(|call| call.name()), Some("ldraw.indexed"));
/// # Ok::<(), ir_core::Error>(())
/// ```
#[doc(alias("CreateLoadRawIntrinsic", "CreateStoreRawIntrinsic"))]
pub fn make_raw<'m>(inst: Inst<'m>, buffer: Value<'m>, offset: Value<'m>) -> Option<Intrinsic<'m>> {
    let (ty, stored, access) = match inst.kind() {
        InstKind::Load { ty, access, .. } => (ty, None, access),
        InstKind::Store { value, access, .. } => (value.ty(), Some(value), access),
        _ => return None,
    };
    let is_number = (ty.is_int() || ty.is_float()) && matches!(ty.scalar_bits(), 8 | 16 | 32 | 64);
    if !is_number || access.atomic.is_some() {
        return None;
    }
    let (b, module) = (&Builder::before(inst), inst.module());
    let vector = if ty.is_vector() { "vector" } else { "" };
    let (name, overloads) = match stored {
        None => (format!("ldraw{vector}.indexed"), [ty, buffer.ty()]),
        Some(_) => (format!("storeraw{vector}.indexed"), [buffer.ty(), ty]),
    };
    let mut args = vec![buffer, b.convert_unsigned(offset, module.i32())];
    args.extend(stored);
    args.extend([module.i32().const_int(access.align), module.const_bool(access.volatile)]);
    replace(inst, call(b, &name, &overloads, inst.ty(), &args))
}

/// Replaces an intrinsic by one that takes `new` for `old`, which may be of another address space.
///
/// A 64-bit atomic whose pointer becomes an offset into a surface or into local memory turns into
/// the 32-bit form.
#[doc(alias = "ChangePtrTypeInIntrinsic")]
pub fn change_pointer<'m>(
    intrinsic: Intrinsic<'m>,
    old: Value<'m>,
    new: Value<'m>,
) -> Option<Intrinsic<'m>> {
    let (inst, space) = (intrinsic.inst(), new.ty().address_space()?);
    let (b, callee, before) = (&Builder::before(inst), inst.callee()?, inst.args());
    let mut args: Vec<_> = before.iter().map(|&arg| if arg == old { new } else { arg }).collect();

    let is_offset =
        ResourceSpace::is_stateful(space) || BufferType::of_space(space) == Some(BufferType::Slm);
    if let Some(name) =
        intrinsic.name().strip_suffix("A64").filter(|_| is_offset && args.get(1) == Some(&new))
    {
        let int = b.module().i32();
        (args[0], args[1]) = (new, b.cast(CastOp::PtrToInt, new, int));
        return replace(inst, call(b, name, &[inst.ty(), new.ty(), int], inst.ty(), &args));
    }

    // The name ends in one type for each pointer, in order, among the other overloaded types.
    let pointers = [*inst].into_iter().chain(args.iter().copied()).map(Value::ty);
    let mut pointers = pointers.filter(|ty| ty.is_pointer());
    let full_name = callee.name();
    let types = full_name[PREFIX.len() + intrinsic.name().len()..].split('.').skip(1).map(|word| {
        let is_pointer =
            word.strip_prefix('p').is_some_and(|it| it.starts_with(|c: char| c.is_ascii_digit()));
        is_pointer.then(|| pointers.next()).flatten().map_or(word.to_owned(), Type::mangled)
    });
    let name = [intrinsic.name().to_owned()].into_iter().chain(types).collect::<Vec<_>>().join(".");
    let changed = call(b, &name, &[], inst.ty(), &args);
    changed.as_inst()?.callee()?.attributes().copy_from(callee.attributes());
    replace(inst, changed)
}

/// Like [`transform::change_address_space`], and takes along the intrinsics that access memory.
pub fn change_address_space<'m>(function: Function<'m>, old: Value<'m>, new: Value<'m>) {
    transform::change_address_space(function, old, new, |user, old, new| {
        let accesses = |call: &Intrinsic<'m>| {
            [call.buffer(), call.texture(), call.sampler()].contains(&Some(old))
        };
        Intrinsic::of(user).filter(accesses).and_then(|call| change_pointer(call, old, new));
    });
}

/// The high half of the product of two integers: one instruction for 32 bits, and else arithmetic.
#[doc(alias("CreateMulh", "CreateMulhS64", "CreateMulhU64"))]
pub fn multiply_high<'m>(b: &Builder<'m>, sign: Sign, x: Value<'m>, y: Value<'m>) -> Value<'m> {
    if x.ty() != b.module().i32() {
        return integer::mul_hi(b, sign, x, y);
    }
    call(b, if sign == Sign::Signed { "imulH" } else { "umulH" }, &[x.ty()], x.ty(), &[x, y])
}

/// The scalars of a value as the `float`s that a payload holds, unless one is no number of 16, 32
/// or 64 bits. 32 bits stay as they are, 64 make two, and 16 are widened as a `half`.
#[doc(alias = "ConvertToFloat")]
pub fn to_floats<'m>(b: &Builder<'m>, value: Value<'m>) -> Option<Vec<Value<'m>>> {
    let float = b.module().f32();
    let convert = |scalar: Value<'m>| match scalar.ty().scalar_bits() {
        _ if scalar.ty().is_pointer() => None,
        16 => Some(vec![b.cast(CastOp::FpExt, b.bitcast(scalar, b.module().float(16)), float)]),
        32 => Some(vec![b.bitcast(scalar, float)]),
        64 => Some(b.decompose(b.bitcast(scalar, float.vector(2)))),
        _ => None,
    };
    Some(b.flatten(value).into_iter().map(convert).collect::<Option<Vec<_>>>()?.concat())
}

/// Makes a call of `DCL.SystemValue` read a local id as the 16 bits that the hardware gives, and
/// gives what stands for the call's result.
#[doc(alias = "AdjustSystemValueCall")]
pub fn narrow_system_value(intrinsic: Intrinsic<'_>) -> Value<'_> {
    /// IGC's `THREAD_ID_IN_GROUP_X` to `THREAD_ID_IN_GROUP_Z`.
    const LOCAL_IDS: std::ops::RangeInclusive<u32> = 17..=19;
    let (inst, ty) = (intrinsic.inst(), intrinsic.inst().ty());
    let (b, short) = (&Builder::before(inst), inst.module().int(16));
    let is_local_id = intrinsic.name() == "DCL.SystemValue"
        && intrinsic.immediate(0).is_some_and(|it| LOCAL_IDS.contains(&it));
    if !is_local_id || ty == short || ty.is_vector() || !(ty.is_int() || ty.is_float()) {
        return *inst;
    }
    let id = call(b, intrinsic.name(), &[short], short, &inst.args());
    let id = b.bitcast(b.convert_unsigned(id, ty.as_int()), ty);
    inst.replace_with(id);
    id
}

fn call<'m>(
    b: &Builder<'m>,
    name: &str,
    overloads: &[Type<'m>],
    result: Type<'m>,
    args: &[Value<'m>],
) -> Value<'m> {
    let name = overloads
        .iter()
        .fold(format!("{PREFIX}{name}"), |name, ty| format!("{name}.{}", ty.mangled()));
    let params: Vec<_> = args.iter().map(|arg| arg.ty()).collect();
    b.call(b.module().declare_function(&name, result.function(&params)), args)
}

fn replace<'m>(old: Inst<'m>, new: Value<'m>) -> Option<Intrinsic<'m>> {
    if old.ty().is_void() {
        old.erase()
    } else {
        old.replace_with(new)
    }
    Intrinsic::of(new.as_inst()?)
}
