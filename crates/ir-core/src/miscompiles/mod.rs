//! Steers LLVM 22 around code that it is known to compile wrongly. Numbers are those of
//! llvm-project's issues and pull requests, to tell when a later LLVM has the mend. 198197, 204549
//! and 220542 are faults on x86 that are not avoided, since no kernel is known to reach them.

mod amdgpu;
mod lane_indices;
mod masked_loads;
mod nvptx;
mod x86;

pub(crate) use self::amdgpu::OPTIONS;
pub use self::x86::shifted_product_of_shorts;
use crate::{Function, Module, TargetMachine};

/// Readies a valid module for the code generator, and gives the machine to use.
pub(crate) fn avoid(module: &mut Module, target: &TargetMachine) -> TargetMachine {
    let insts = || module.functions().into_iter().flat_map(Function::insts);
    insts().for_each(lane_indices::freeze);
    let mut target = target.clone();
    match target.triple.split('-').next() {
        Some("x86_64") => insts().for_each(x86::avoid),
        Some("nvptx64") => {
            insts().for_each(nvptx::forget_nsw_of_sign_shift);
            nvptx::spell_out_padding(module);
        }
        Some("amdgcn") => amdgpu::avoid(module, &mut target),
        _ => {}
    }
    target
}
