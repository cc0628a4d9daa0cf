//! Moves a kernel into AMD's address spaces, without changing the size of any type.
//!
//! AMD's local and private pointers have 32 bits and a null that is not zero, and the kernel form's
//! have 64. So every pointer that a kernel can store, compare or convert becomes a flat one, and
//! only variables and accesses name the narrow spaces. LLVM then narrows the arithmetic in between.
//!
//! | Kernel form | AMDGPU |
//! | --- | --- |
//! | 0 private | 0 flat, to a variable in 5 |
//! | 1 global, 2 constant | 1 global, since constant pointers may be buffers |
//! | 3 local | 0 flat, to a variable in 3, and 3 again at each access |
//! | 4 generic | 0 flat |

use ir_core::transform::{expand_constant_exprs, remove_unused_symbols};
use ir_core::{AddressSpace, Builder, CastOp, Function, InstKind, Module, Result};
use kernel_lib::internal::pipeline::gpu;

use crate::arch::{Arch, SCOPES};

/// AMD's LDS.
pub(super) const LDS: u32 = 3;
/// What stand for AMD's LDS and for its argument block while the module is in the kernel form.
const FUTURE_LDS: u32 = 13;
pub(super) const FUTURE_ARGUMENTS: u32 = 14;

/// A copy of a module whose only function with a body is its kernel, for the chip.
pub(super) fn retarget(module: &Module, chip: Arch) -> Result<Module> {
    expand_constant_exprs(module.kernel()?);
    remove_unused_symbols(module);
    pin_local_memory(module.kernel()?);
    gpu::replace_initial_nulls(module, &|ty| ty.zero());
    gpu::forget_processor(module);
    let spaces = [(2, 1), (3, 0), (4, 0), (FUTURE_LDS, LDS), (FUTURE_ARGUMENTS, 4)];
    let mut module = gpu::respell(module, &spaces, SCOPES)?;
    module.set_target(&chip.kernel_target())?;
    module.functions().into_iter().for_each(move_allocas);
    Ok(module)
}

/// Puts local variables and accesses in the space that will not become flat.
fn pin_local_memory(kernel: Function<'_>) {
    let module = kernel.module();
    let (local, lds) = (module.ptr_in(AddressSpace::Local), module.ptr_in(FUTURE_LDS));
    for old in module.globals().into_iter().filter(|global| global.ty() == local) {
        let (name, new) = (old.name(), module.add_global("", old.value_type(), FUTURE_LDS));
        new.set_align(old.align());
        new.set_linkage(old.linkage());
        if old.initializer().is_some() {
            new.set_initializer(old.value_type().poison());
        }
        for user in old.inst_users() {
            // The cast of a constant emits nothing, so even a phi can take it.
            user.replace_operand(
                *old,
                Builder::before(user).cast(CastOp::AddrSpaceCast, *new, local),
            );
        }
        old.erase();
        new.set_name(&name);
    }
    for inst in kernel.insts() {
        let mut kind = inst.kind();
        if let InstKind::Load { ptr, .. }
        | InstKind::Store { ptr, .. }
        | InstKind::AtomicRmw { ptr, .. }
        | InstKind::CmpXchg { ptr, .. } = &mut kind
            && ptr.ty() == local
        {
            let b = Builder::before(inst);
            *ptr = b.cast(CastOp::AddrSpaceCast, *ptr, lds);
            let narrowed = b.emit(&kind);
            if inst.ty().is_void() { inst.erase() } else { inst.replace_with(narrowed) }
        }
    }
}

/// Emits each `alloca` again, which with AMD's data layout puts it in scratch memory.
fn move_allocas(function: Function<'_>) {
    let module = function.module();
    for old in function.insts() {
        let kind @ InstKind::Alloca { .. } = old.kind() else { continue };
        let new = Builder::before(old).emit(&kind);
        for user in old.inst_users() {
            // These take nothing but the variable itself.
            if let Some(name @ ("llvm.lifetime.start" | "llvm.lifetime.end")) = user.intrinsic() {
                Builder::before(user).intrinsic(name, &[new.ty()], module.void(), &[new]);
                user.erase();
            }
        }
        let name = old.name();
        old.replace_with(Builder::before(old).cast(CastOp::AddrSpaceCast, new, old.ty()));
        new.set_name(&name);
    }
}
