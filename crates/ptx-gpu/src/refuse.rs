//! Names what LLVM's code generator for PTX would fail on without saying where.

use ir_core::{CastOp, Error, Function, InstKind, Module, Result, Type};

pub(crate) fn check(module: &Module) -> Result<()> {
    for inst in module.functions().into_iter().flat_map(Function::insts) {
        let construct = match inst.kind() {
            InstKind::Cast { op: CastOp::FpToSi | CastOp::FpToUi, to, .. }
                if to.scalar_bits() > 64 =>
            {
                format!("converting a float to {to}")
            }
            InstKind::Cast { op: CastOp::SiToFp | CastOp::UiToFp, value, .. }
                if value.ty().scalar_bits() > 64 =>
            {
                format!("converting {} to a float", value.ty())
            }
            _ if has_long_odd_lanes(inst.ty()) => format!("the type {}", inst.ty()),
            _ => match inst.intrinsic() {
                Some(name) if name.starts_with("llvm.amdgcn.") || name.starts_with("llvm.x86.") => {
                    format!("`{name}`")
                }
                _ => continue,
            },
        };
        return Err(Error::unsupported(format!("in PTX, {construct}"), inst.source_loc()));
    }
    Ok(())
}

fn has_long_odd_lanes(ty: Type<'_>) -> bool {
    ty.is_vector() && ty.scalar_bits() > 128 && !ty.scalar_bits().is_multiple_of(8)
}
