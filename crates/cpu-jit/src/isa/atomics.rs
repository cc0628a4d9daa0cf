//! Which atomic accesses an ISA has instructions for.

use ir_core::{Error, Function, InstKind, Module, Result};

use super::Isa;

impl Isa {
    /// Refuses the accesses for which LLVM would call a library that locks.
    pub(crate) fn refuse_locking_atomics(self, module: &Module) -> Result<()> {
        // `cmpxchg16b` came with x86-64-v2.
        let widest = if matches!(self.resolve(), Self::None | Self::X64) { 8 } else { 16 };
        for inst in module.functions().into_iter().flat_map(Function::insts) {
            let (ty, access) = match inst.kind() {
                InstKind::Load { ty, access, .. } => (ty, access),
                InstKind::Store { value, access, .. }
                | InstKind::AtomicRmw { value, access, .. }
                | InstKind::CmpXchg { new: value, access, .. } => (value.ty(), access),
                _ => continue,
            };
            let (bytes, align) = (ty.store_size(), access.align);
            let construct = match access.atomic {
                Some(_) if u64::from(align) < bytes => {
                    format!("an atomic access to {bytes} bytes that are aligned to {align}")
                }
                Some(_) if bytes > widest => {
                    format!("an atomic access to {bytes} bytes, on the ISA `{self}`,")
                }
                _ => continue,
            };
            return Err(Error::unsupported(construct, inst.source_loc()));
        }
        Ok(())
    }
}
