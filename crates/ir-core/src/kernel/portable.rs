//! Takes out of a kernel what speaks to one code generator and means nothing to the others.

use crate::{
    Access, Attributes, Builder, CallConv, Function, Inst, InstKind, Module, Op, Type, Value,
};

/// Attributes that ask for a run-time library or a special frame, or that forbid inlining.
const HOSTED: [&str; 14] = [
    "alignstack",
    "naked",
    "presplitcoroutine",
    "returns_twice",
    "safestack",
    "sanitize_address",
    "sanitize_hwaddress",
    "sanitize_memory",
    "sanitize_thread",
    "shadowcallstack",
    "ssp",
    "sspreq",
    "sspstrong",
    "strictfp",
];

/// Attributes that move a parameter, which would put it elsewhere than a launcher does.
const PLACING: [&str; 7] =
    ["alignstack", "byref", "inreg", "nest", "sret", "swiftasync", "swiftself"];

pub(super) fn make_portable(module: &Module) {
    for function in module.functions().into_iter().filter(|function| function.is_defined()) {
        function.clear_placement();
        keep_portable(function.attributes());
        if function.call_conv() == CallConv::SPIR_KERNEL {
            for attributes in
                (0..function.params().len()).map(|at| function.attributes().of_param(at))
            {
                PLACING.iter().for_each(|name| attributes.remove(name));
            }
        }
        for call in function.callers() {
            call.set_call_conv(function.call_conv());
            keep_portable(call.attributes());
        }
    }
    module.functions().into_iter().flat_map(Function::insts).for_each(avoid_rare_vectors);
}

/// Each code generator has string attributes of its own, and fails on values that it cannot read.
fn keep_portable(attributes: Attributes<'_>) {
    HOSTED.iter().for_each(|name| attributes.remove(name));
    for (key, _) in attributes.strings() {
        let is_ours = ["ks.", "enzyme"].iter().any(|prefix| key.starts_with(prefix));
        if !is_ours && !key.contains("-math") && key != "uniform-work-group-size" {
            attributes.remove(&key);
        }
    }
}

/// Few of LLVM's code generators have atomic loads and stores of vectors. Its scalarizer crashes
/// on an address with one lane, and AMD's code generator on math with one. AMD's passes make invalid
/// IR of a vector of pointers in a private array.
fn avoid_rare_vectors(inst: Inst<'_>) {
    let module = inst.module();
    let integer = |vector: Type<'_>| module.int(vector.scalar_bits() * vector.lanes());
    match inst.kind() {
        InstKind::Load { ty, ptr, access } if access.atomic.is_some() && ty.is_vector() => {
            let b = Builder::before(inst);
            inst.replace_with(b.bitcast(b.load_with(integer(ty), ptr, access), ty));
        }
        InstKind::Store { ptr, value, access }
            if access.atomic.is_some() && value.ty().is_vector() =>
        {
            let b = Builder::before(inst);
            b.store_with(ptr, b.bitcast(value, integer(value.ty())), access);
            inst.erase();
        }
        InstKind::Load { ty, ptr, access } if ty.is_vector() && ty.is_pointer() => {
            let b = Builder::before(inst);
            let load = |lane| {
                let (ptr, access) = pointer_lane(&b, ptr, access, lane);
                b.load_with(ty.scalar(), ptr, access)
            };
            inst.replace_with(b.compose(ty, &Vec::from_iter((0..ty.lanes()).map(load))));
        }
        InstKind::Store { ptr, value, access }
            if value.ty().is_vector() && value.ty().is_pointer() =>
        {
            let b = Builder::before(inst);
            for (lane, value) in (0..).zip(b.decompose(value)) {
                let (ptr, access) = pointer_lane(&b, ptr, access, lane);
                b.store_with(ptr, value, access);
            }
            inst.erase();
        }
        mut kind @ InstKind::Gep { .. } if inst.ty().is_vector() && inst.ty().lanes() == 1 => {
            let b = Builder::before(inst);
            for operand in kind.operands_mut().into_iter().filter(|it| it.ty().is_vector()) {
                *operand = b.extract(*operand, 0);
            }
            inst.replace_with(b.compose(inst.ty(), &[b.emit(&kind)]));
        }
        InstKind::Call { args, .. } if inst.ty().is_vector() && inst.ty().lanes() == 1 => {
            let b = Builder::before(inst);
            let lanes = || Vec::from_iter(args.iter().map(|&arg| b.extract(arg, 0)));
            let has_one_type = inst.ty().is_float() && args.iter().all(|arg| arg.ty() == inst.ty());
            let lane = match (inst.op(), inst.intrinsic()) {
                (Some(op @ Op::Math(_)), _) => b.op(op, &lanes()),
                (_, Some(name)) if has_one_type && name.matches('.').count() == 1 => {
                    b.elementwise(name, &lanes())
                }
                _ => return,
            };
            lane.as_inst()
                .filter(|_| lane.ty().is_float())
                .inspect(|it| it.set_flags(inst.flags()));
            inst.replace_with(b.compose(inst.ty(), &[lane]));
        }
        _ => {}
    }
}

/// One lane's part of an access to a vector of pointers.
fn pointer_lane<'m>(
    b: &Builder<'m>,
    start: Value<'m>,
    mut access: Access,
    lane: u32,
) -> (Value<'m>, Access) {
    access.align = access.align.min(8);
    (b.offset_ptr(start, 8 * i64::from(lane)), access)
}
