//! Refuses what no check could make safe.

use rustc_hash::FxHashMap;

use super::flatten::{alloca_bytes, allocas};
use crate::abi::ImageAccess;
use crate::kernel::ImageOp;
use crate::{
    AddressSpace, CastOp, Error, Function, Inst, InstKind, Module, Op, Result, Type, TypeKind,
};

/// The most bytes in a type. Far below where LLVM's own sizes wrap around.
const MAX_TYPE_BYTES: u64 = 1 << 40;
/// The most bytes in one value, which may end up on the stack.
const MAX_VALUE_BYTES: u64 = 4 << 10;
/// The most bytes in a work-item's variables.
const MAX_PRIVATE_BYTES: u64 = 512 << 10;

/// The intrinsics that are known to be safe, or that later steps make so. Those that start with
/// `vector.reduce.` are too.
const INTRINSICS: &str = "abs acos asin atan atan2 bitreverse bswap canonicalize ceil copysign cos \
    cosh ctlz ctpop cttz debugtrap exp exp10 exp2 fabs floor fma fmuladd fptosi.sat fptoui.sat \
    frexp fshl fshr is.fpclass ldexp llrint llround log log10 log2 lrint lround maximum maximumnum \
    maxnum memcpy memcpy.inline memmove memset memset.inline minimum minimumnum minnum nearbyint \
    pow powi rint round roundeven sadd.sat sadd.with.overflow scmp sin sinh smax smin \
    smul.with.overflow sqrt ssub.sat ssub.with.overflow tan tanh trap trunc uadd.sat \
    uadd.with.overflow ubsantrap ucmp umax umin umul.with.overflow usub.sat usub.with.overflow";

/// Refuses types whose size cannot be trusted or afforded.
pub(super) fn oversized_types(module: &Module) -> Result<()> {
    let mut sizes = FxHashMap::default();
    let mut require = |ty, limit: u64, what: &str, place: &dyn Fn() -> _| {
        if size_bound(ty, &mut sizes) <= limit {
            return Ok(());
        }
        Err(refusal(&format!("a {what} of more than {limit} bytes"), place()))
    };
    for global in module.globals() {
        require(global.value_type(), MAX_TYPE_BYTES, "variable", &|| None)?;
    }
    for function in module.functions() {
        let params = 0..function.params().len();
        for ty in params.filter_map(|index| function.attributes().of_param(index).ty("byval")) {
            require(ty, MAX_PRIVATE_BYTES, "parameter", &|| function.source_loc())?;
        }
        for inst in function.insts() {
            let place = || inst.source_loc();
            match inst.kind() {
                InstKind::Alloca { ty, .. } | InstKind::Gep { source: ty, .. } => {
                    require(ty, MAX_TYPE_BYTES, "type", &place)?;
                }
                InstKind::Store { value, .. } => {
                    require(value.ty(), MAX_VALUE_BYTES, "value", &place)?
                }
                _ => require(inst.ty(), MAX_VALUE_BYTES, "value", &place)?,
            }
        }
    }
    Ok(())
}

/// The size of `ty`, or `u64::MAX` if it or one of its parts is too large to measure.
fn size_bound<'m>(ty: Type<'m>, sizes: &mut FxHashMap<Type<'m>, u64>) -> u64 {
    if let Some(&known) = sizes.get(&ty) {
        return known;
    }
    let members = match ty.kind() {
        TypeKind::Array { element, len } => size_bound(element, sizes).saturating_mul(len.max(1)),
        TypeKind::Struct { fields, .. } => fields
            .into_iter()
            .fold(0_u64, |sum, field| sum.saturating_add(size_bound(field, sizes))),
        _ => 0,
    };
    let size = if members > MAX_TYPE_BYTES { u64::MAX } else { ty.size() };
    sizes.insert(ty, size);
    size
}

/// Refuses the instructions and variables of a flattened kernel that cannot be checked.
pub(super) fn uncheckable(kernel: Function<'_>) -> Result<()> {
    for inst in kernel.insts() {
        check_inst(inst).map_err(|construct| refusal(&construct, inst.source_loc()))?;
    }
    let bytes = allocas(kernel).into_iter().map(alloca_bytes).fold(0, u64::saturating_add);
    if bytes > MAX_PRIVATE_BYTES {
        let construct = format!("private memory of more than {MAX_PRIVATE_BYTES} bytes");
        return Err(refusal(&construct, kernel.source_loc()));
    }
    for global in kernel.module().globals() {
        let space = global.ty().address_space().and_then(AddressSpace::from_number);
        let has_home = match space {
            Some(AddressSpace::Global | AddressSpace::Constant | AddressSpace::Local) => true,
            Some(AddressSpace::Private) => global.is_read_only(),
            _ => false,
        };
        if !has_home || global.initializer().is_none() || global.is_thread_local() {
            let construct = "a variable outside global, constant and local memory";
            return Err(refusal(construct, kernel.source_loc()));
        }
    }
    Ok(())
}

pub(super) fn refusal(construct: &str, loc: Option<crate::SourceLoc>) -> Error {
    Error::unsupported(format!("in checked code, {construct}"), loc)
}

/// On failure, names the construct.
fn check_inst(inst: Inst<'_>) -> Result<(), String> {
    let (kind, operands) = (inst.kind(), inst.operands());
    let types = || operands.iter().map(|operand| operand.ty()).chain([inst.ty()]);
    let only_moves = matches!(kind, InstKind::Phi { .. } | InstKind::Select { .. });

    let is_opaque = |ty: Type<'_>| matches!(ty.kind(), TypeKind::Target { .. });
    let is_forged = operands.iter().any(|v| v.is_constant() && contains(v.ty(), &is_opaque));
    let may_take_opaque = only_moves || inst.op().is_some_and(|op| op != Op::Printf);
    if is_forged || !may_take_opaque && types().any(|ty| contains(ty, &is_opaque)) {
        return Err("an image or a sampler that is undefined or kept in memory".into());
    }
    let may_take_addresses = only_moves
        || matches!(
            kind,
            InstKind::InsertElement { .. }
                | InstKind::ExtractElement { .. }
                | InstKind::Shuffle { .. }
                | InstKind::InsertValue { .. }
                | InstKind::ExtractValue { .. }
                | InstKind::Load { .. }
                | InstKind::Store { .. }
        );
    if !may_take_addresses && types().any(|ty| ty.is_vector() && ty.is_pointer()) {
        return Err("arithmetic on a vector of pointers".into());
    }

    match kind {
        InstKind::Cast { op: CastOp::IntToPtr, .. } => Err("a pointer made from an integer".into()),
        InstKind::Alloca { count, .. } if count.const_u64().is_none() => {
            Err("an array of variable length".into())
        }
        InstKind::Alloca { .. } if inst.ty() != inst.module().ptr() => {
            Err("a function's variable outside private memory".into())
        }
        InstKind::Gep { source, indices, .. } => {
            let is_packed = |ty: Type<'_>| u64::from(ty.scalar_bits()) != 8 * ty.scalar().size();
            let mut ty = source;
            for index in indices.iter().skip(1) {
                if ty.is_vector() && !ty.is_pointer() && is_packed(ty) {
                    return Err(format!("the address of a lane of a {ty}"));
                }
                let field = matches!(ty.kind(), TypeKind::Struct { .. }).then(|| index.const_u64());
                ty = ty.member(field.flatten().unwrap_or(0)).unwrap_or(ty);
            }
            Ok(())
        }
        InstKind::Load { ty, access, .. } if access.atomic.is_some() => check_atomic(ty),
        InstKind::Store { value, access, .. } if access.atomic.is_some() => {
            check_atomic(value.ty())
        }
        InstKind::AtomicRmw { value, .. } | InstKind::CmpXchg { new: value, .. } => {
            check_atomic(value.ty())
        }
        InstKind::Call { ty, args, .. } => match inst.callee() {
            Some(callee) if callee.function_type() == ty => check_call(callee, &args),
            _ => Err("inline assembly, or a call through a pointer".into()),
        },
        InstKind::Invoke { .. } => Err("exception handling".into()),
        InstKind::Other { name } => Err(format!("this form of the `{name}` instruction")),
        _ => Ok(()),
    }
}

fn check_atomic(ty: Type<'_>) -> Result<(), String> {
    let is_native =
        !ty.is_pointer() && !ty.is_vector() && matches!(ty.scalar_bits(), 8 | 16 | 32 | 64);
    if is_native { Ok(()) } else { Err(format!("an atomic access to a {ty}")) }
}

fn check_call(callee: Function<'_>, args: &[crate::Value<'_>]) -> Result<(), String> {
    let intrinsic = callee.intrinsic_name().and_then(|name| name.strip_prefix("llvm."));
    let is_safe = match (callee.op(), intrinsic) {
        (Some(Op::PrintfBuffer | Op::Variables), _) => false,
        (Some(Op::Image(ImageOp::Write(_))), _) => {
            if args[0].ty().as_image().is_none_or(|image| image.access == ImageAccess::ReadOnly) {
                return Err("a write to a read-only image".into());
            }
            true
        }
        (Some(_), _) => true,
        (None, Some(name))
            if name.starts_with("mem") && args.len() > 2 && args[2].ty().scalar_bits() > 64 =>
        {
            false
        }
        (None, Some(name)) => {
            name.starts_with("vector.reduce.") || INTRINSICS.split(' ').any(|known| known == name)
        }
        (None, None) => false,
    };
    if is_safe { Ok(()) } else { Err(format!("a call to `{}`", callee.name())) }
}

/// Whether `ty`, or any member of it at any depth, passes `test`.
pub(super) fn contains<'m>(ty: Type<'m>, test: &dyn Fn(Type<'m>) -> bool) -> bool {
    if !ty.is_aggregate() {
        return test(ty);
    }
    let (mut seen, mut pending) = (rustc_hash::FxHashSet::default(), vec![ty]);
    while let Some(ty) = pending.pop() {
        match ty.kind() {
            _ if !seen.insert(ty) => {}
            TypeKind::Array { element, .. } => pending.push(element),
            TypeKind::Struct { fields, .. } => pending.extend(fields),
            _ if test(ty) => return true,
            _ => {}
        }
    }
    false
}
