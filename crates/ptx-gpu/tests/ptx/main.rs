//! Tests of the PTX back end. None needs a GPU.

mod assembler;
mod code;
mod constants;
mod simulated;

use ir_core::abi::CompileOptions;
use ir_core::{Kernel, Module, Result};

fn opencl(source: &str) -> Kernel {
    let options = "-cl-std=CL2.0".parse().unwrap();
    opencl_front::compile("k.cl", source, &options).unwrap().sole_kernel().unwrap()
}

/// A kernel with the buffer `%p`, and then `declarations`.
fn llvm(body: &str, declarations: &str) -> Kernel {
    let text = format!(
        "define spir_kernel void @k(ptr addrspace(1) %p) {{\n{body}\nret void\n}}\n{declarations}"
    );
    Kernel::new(Module::parse("k.ll", text).unwrap()).unwrap()
}

fn ptx(kernel: &Kernel, arch: &str) -> Result<String> {
    let binary = ptx_gpu::compile(
        kernel,
        &ptx_gpu::Options::new(arch.parse()?),
        &CompileOptions::unchecked(),
    )?;
    Ok(String::from_utf8(binary.code).unwrap())
}
