//! What the NVPTX code generator gets wrong.

use crate::{BinaryOp, Flags, Global, Inst, InstKind, Module, Type, TypeKind, Value};

/// `sext (shl nsw x, 31)` becomes a multiplication by minus 2³¹ (200924).
pub(super) fn forget_nsw_of_sign_shift(inst: Inst<'_>) {
    if let InstKind::Binary { op: BinaryOp::Shl, rhs, .. } = inst.kind()
        && rhs.const_u64().is_none_or(|by| by.saturating_add(1) >= inst.ty().scalar_bits().into())
    {
        inst.set_flags(inst.flags() - Flags::NSW);
    }
}

/// An initial value lacks the padding after a vector such as a `float3` (201246).
pub(super) fn spell_out_padding(module: &mut Module) {
    let lacks_padding = |global: Global<'_>| {
        global.initializer().is_some_and(|initial| padded_type(initial.ty()) != initial.ty())
    };
    let globals = module.globals().into_iter().enumerate();
    let places = Vec::from_iter(globals.filter(|it| lacks_padding(it.1)).map(|it| it.0));
    for &at in &places {
        module.replace_symbol(|module| {
            let old = module.globals()[at];
            Some((*old, *padded_copy(old)?))
        });
    }
    let globals = module.globals();
    places.into_iter().for_each(|at| globals[at].erase());
}

/// The copy takes over the name.
fn padded_copy(old: Global<'_>) -> Option<Global<'_>> {
    let (name, ty) = (old.name(), padded_type(old.value_type()));
    old.set_name("");
    let new = old.module().add_global(&name, ty, old.ty().address_space()?);
    new.set_initializer(padded(old.initializer()?, ty));
    new.set_linkage(old.linkage());
    new.set_read_only(old.is_read_only());
    new.set_align(old.align());
    Some(new)
}

/// The type of the same layout whose vectors have lanes in place of their padding.
fn padded_type(ty: Type<'_>) -> Type<'_> {
    match ty.kind() {
        TypeKind::Array { element, .. } => padded_type(element).array(ty.member_count()),
        TypeKind::Struct { fields, packed } => {
            match Vec::from_iter(fields.iter().map(|&field| padded_type(field))) {
                same if same == fields => ty,
                padded if packed => ty.module().packed_struct_type(&padded),
                padded => ty.module().struct_type(&padded),
            }
        }
        _ if ty.is_vector() && !ty.lanes().is_power_of_two() => {
            let whole = ty.scalar().vector(ty.lanes().next_power_of_two());
            if whole.size() == ty.size() { whole } else { ty }
        }
        _ => ty,
    }
}

fn padded<'m>(value: Value<'m>, ty: Type<'m>) -> Value<'m> {
    if value.ty() == ty {
        return value;
    } else if value.is_zero() {
        return ty.zero();
    } else if value.is_undefined() {
        return ty.undef();
    }
    let member = |index| {
        let ty = ty.member(index)?;
        Some(value.const_member(index).map_or_else(|| ty.zero(), |member| padded(member, ty)))
    };
    ty.const_aggregate(&Vec::from_iter((0..ty.member_count()).map_while(member)))
}
