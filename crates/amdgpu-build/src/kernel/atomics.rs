//! Lets atomics use the hardware's own instructions.
//!
//! Most of those do not work on memory that the host shares finely, so by default LLVM makes each
//! a loop of exchanges. Buffers are the device's own memory, and the metadata here says so.

use ir_core::abi::CompileOptions;
use ir_core::{Builder, Error, Function, Inst, InstKind, Module, Result};

/// Marks each atomic update, and refuses the accesses that no instruction can make atomic.
pub(super) fn annotate(module: &Module, options: &CompileOptions) -> Result<()> {
    for inst in module.functions().into_iter().flat_map(Function::insts) {
        let kind = inst.kind();
        let (ty, access) = match kind {
            InstKind::Load { ty, access, .. } => (ty, access),
            InstKind::Store { value, access, .. }
            | InstKind::AtomicRmw { value, access, .. }
            | InstKind::CmpXchg { new: value, access, .. } => (value.ty(), access),
            InstKind::Fence(_) => {
                with_known_scope(inst);
                continue;
            }
            _ => continue,
        };
        if access.atomic.is_none() {
            continue;
        }
        if ty.store_size() > u64::from(access.align).min(8) {
            let construct =
                "an atomic access that is misaligned or has more than 64 bits, on AMDGPU,";
            return Err(Error::unsupported(construct, inst.source_loc()));
        }
        let inst = with_known_scope(inst);
        if matches!(kind, InstKind::AtomicRmw { .. }) {
            inst.set_metadata("amdgpu.no.fine.grained.memory", &[]);
            // The float addition of some chips flushes subnormals.
            if options.flush_denormals && ty == module.f32() {
                inst.set_metadata("amdgpu.ignore.denormal.mode", &[]);
            }
        }
    }
    Ok(())
}

/// A scope of another name than the kernel form's reads as the widest, but the code generator would
/// fail on it. So the instruction is made again from what it reads as.
fn with_known_scope(inst: Inst<'_>) -> Inst<'_> {
    let Some(new) = Builder::before(inst).emit(&inst.kind()).as_inst() else { return inst };
    new.copy_all_metadata(inst);
    if inst.ty().is_void() {
        inst.erase()
    } else {
        inst.replace_with(*new)
    }
    new
}
