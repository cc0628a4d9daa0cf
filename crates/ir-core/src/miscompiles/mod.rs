//! Steers LLVM 22 around code that it is known to compile wrongly. Numbers are those of
//! llvm-project's issues and pull requests, to tell when a later LLVM has the mend.

mod amdgpu;
mod masked_loads;
mod nvptx;
mod x86;

use crate::{Builder, Function, Inst, Module, TargetMachine, Value};

/// Set once for the process. AMDGPU drops the masks of a long product of 24-bit numbers, and then
/// multiplies all 32 bits (198729). Without this step in IR, it makes that product in a sound way.
pub(crate) const LLVM_OPTION: &std::ffi::CStr = c"-amdgpu-codegenprepare-mul24=0";

/// Readies a valid module for the code generator, and gives the machine to use.
pub(crate) fn avoid(module: &mut Module, target: &TargetMachine) -> TargetMachine {
    let insts = || module.functions().into_iter().flat_map(Function::insts);
    let mut target = target.clone();
    match target.triple.split('-').next() {
        Some("x86_64") => insts().for_each(x86::avoid),
        Some("nvptx64") => {
            insts().for_each(nvptx::forget_nsw_of_sign_shift);
            nvptx::spell_out_padding(module);
        }
        Some("amdgcn") => {
            insts().for_each(amdgpu::keep_sums_from_carries);
            amdgpu::forbid_found_dot_products(module, &mut target);
        }
        _ => {}
    }
    target
}

/// Makes `user` take a copy of the number `value` whose origin the code generator cannot see. It
/// costs no instruction.
fn hide_from<'m>(user: Inst<'m>, value: Value<'m>) {
    let (b, module, ty) = (Builder::before(user), user.module(), value.ty());
    let fence = |floats| b.elementwise("llvm.arithmetic.fence", &[floats]);
    let hidden = if ty.is_float() {
        fence(value)
    } else {
        let bits = ty.scalar_bits().next_multiple_of(32);
        let (words, whole) = (bits / 32 * ty.lanes(), ty.with_scalar(module.int(bits)));
        let floats = if words == 1 { module.f32() } else { module.f32().vector(words) };
        let hidden = fence(b.bitcast(b.convert_unsigned(value, whole), floats));
        b.convert_unsigned(b.bitcast(hidden, whole), ty)
    };
    user.replace_operand(value, hidden);
}
