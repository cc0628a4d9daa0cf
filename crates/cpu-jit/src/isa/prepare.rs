//! Makes a module fit an ISA.

use ir_core::{Builder, Flags, Function, InstKind, Module};

use super::Isa;
use crate::Result;

impl Isa {
    /// Gives the module this ISA's triple and layout, and each function its features and vector
    /// width, whatever it was compiled for before. Run it before LLVM's passes, once the module
    /// has all its functions.
    ///
    /// Without [FMA](Self::has_fma), it also withdraws every permission to fuse. A call of
    /// `llvm.fma` is a demand rather than a permission, and stays.
    pub fn prepare(self, module: &mut Module) -> Result<()> {
        let target = self.target_machine();
        if module.triple() != target.triple || module.data_layout().is_empty() {
            module.set_target(&target)?;
        }
        let width = self.vector_bits().max(128).to_string();
        // The levels' own tunings are those of processors more than ten years old.
        let tune = if target.cpu.starts_with("x86-64") { "generic" } else { &target.cpu };
        for function in module.functions().into_iter().filter(|f| f.is_defined()) {
            let attributes = function.attributes();
            attributes.set_string("target-cpu", &target.cpu);
            attributes.set_string("target-features", &target.features);
            attributes.set_string("tune-cpu", tune);
            // Without these two, LLVM may split 512-bit vectors in half.
            attributes.set_string("prefer-vector-width", &width);
            attributes.set_string("min-legal-vector-width", &width);
            // A large frame must hit the stack's guard page rather than leap over it.
            attributes.set_string("probe-stack", "inline-asm");
            if !self.has_fma() {
                forbid_fusing(function);
            }
        }
        Ok(())
    }
}

/// Splits each `llvm.fmuladd`, and takes the `contract` flag off all arithmetic.
pub(crate) fn forbid_fusing(function: Function<'_>) {
    for inst in function.insts() {
        let flags = inst.flags();
        let builder = || {
            let b = Builder::before(inst);
            b.set_float_flags(flags - Flags::CONTRACT);
            b
        };
        if let (Some("llvm.fmuladd"), &[x, y, z]) = (inst.intrinsic(), &inst.args()[..]) {
            let b = builder();
            inst.replace_with(b.add(b.mul(x, y), z));
        } else if flags.contains(Flags::CONTRACT) {
            let kind = inst.kind();
            if matches!(kind, InstKind::Binary { .. }) || inst.intrinsic().is_some() {
                inst.replace_with(builder().emit(&kind));
            }
        }
    }
}
