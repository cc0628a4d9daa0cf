//! What the vectorizer's output looks like. The cases under the workspace's `tests/` and the fuzzer
//! check what it computes.

mod code_shape;
mod refusals;
mod snapshots;

use ir_core::Module;
use spmd_vectorize::{Options, Vectorized, vectorize};

/// Sixteen lanes of AVX-512, for a launch in whole vectors.
fn wide() -> Options {
    let mut options = Options::default();
    (options.vector_bits, options.mask_registers, options.gathers) = (512, true, true);
    options.lanes = Some(16);
    options.assume.row_multiple = 64;
    options.assume.small_ids = true;
    options
}

fn from_opencl(source: &str) -> Module {
    let options = "-cl-std=CL2.0".parse().unwrap();
    let program = opencl_front::compile("k.cl", source.as_bytes(), &options).unwrap();
    program.sole_kernel().unwrap().to_module().unwrap()
}

fn vectorized(source: &str, options: &Options) -> (String, Vectorized) {
    let mut module = from_opencl(source);
    let result = vectorize(&mut module, options).unwrap();
    module.run_passes("function(instcombine<no-verify-fixpoint>,adce),globaldce").unwrap();
    (module.to_string(), result)
}
