//! Has NVIDIA's assembler judge the output.

use ir_core::abi::CompileOptions;
use ptx_gpu::{Arch, Options, Ptxas};

use crate::opencl;

#[test]
fn every_feature_compiles_and_assembles() {
    let kernel = opencl(include_str!("features.cl"));
    let is_full = std::env::var_os("KERNELSMITH_FULL_TESTS").is_some();
    let ptxas = is_full.then(|| Ptxas::find().expect("`cargo xtask test --full` installs ptxas"));
    for arch in Arch::all().take(if is_full { usize::MAX } else { 1 }) {
        let binary =
            ptx_gpu::compile(&kernel, &Options::new(arch), &CompileOptions::unchecked()).unwrap();
        let text = String::from_utf8_lossy(&binary.code);
        assert!(text.contains(".entry features(") && !text.contains(".extern .func"), "{text}");
        assert!(binary.description.printf.is_some() && binary.description.software_images);
        if let Some(ptxas) = &ptxas {
            let used = ptxas.assemble(&binary.code, arch).unwrap();
            assert!(used.registers > 0 && used.local_bytes > 0, "{arch}: {used:?}");
        }
    }
    if let Some(ptxas) = ptxas {
        let error = ptxas.assemble(b"nonsense", Arch::default()).unwrap_err().to_string();
        assert!(error.contains(".version"), "{error}");
    }
}
