//! Lets atomics use the hardware's own instructions.
//!
//! Most of those do not work on memory that the host shares finely, so by default LLVM makes each
//! a loop of exchanges. Buffers are the device's own memory, and the metadata here says so.

use ir_core::abi::CompileOptions;
use ir_core::{Error, Function, InstKind, Module, Result};

/// Marks each atomic update, and refuses the accesses that no instruction can make atomic.
pub(super) fn annotate(module: &Module, options: &CompileOptions) -> Result<()> {
    for inst in module.functions().into_iter().flat_map(Function::insts) {
        let kind = inst.kind();
        let (ty, access) = match kind {
            InstKind::Load { ty, access, .. } => (ty, access),
            InstKind::Store { value, access, .. }
            | InstKind::AtomicRmw { value, access, .. }
            | InstKind::CmpXchg { new: value, access, .. } => (value.ty(), access),
            _ => continue,
        };
        if access.atomic.is_some() && ty.store_size() > u64::from(access.align).min(8) {
            let construct =
                "an atomic access that is misaligned or has more than 64 bits, on AMDGPU,";
            return Err(Error::unsupported(construct, inst.source_loc()));
        }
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
