//! Packs a case for a machine that has a GPU and no LLVM.

use std::path::Path;

use ir_core::{Kernel, Module};
use kernel_bundle::{Job, pack};

use crate::case::Argument;
use crate::check::int_bytes;
use crate::{Case, noise};

/// Adds `case` to the bundle in `folder`, for CUDA and for Vulkan.
pub fn add_to_bundle(folder: &Path, name: &str, case: &Case) -> anyhow::Result<()> {
    let module = Module::parse("case.ll", &case.ir)?;
    let kernel = Kernel::new(module.try_clone()?)?;
    let args = case.args.iter().zip(&kernel.signature().params).map(|(arg, param)| match *arg {
        Argument::Int(value) => kernel_bundle::Argument::Value(int_bytes(value, Some(param))),
        Argument::Local(bytes) => kernel_bundle::Argument::Local(bytes),
        Argument::Noise => {
            kernel_bundle::Argument::Buffer { start: noise(), tolerance: None, image: None }
        }
    });
    let job = Job::new(case.launch.range(), kernel.signature(), args.collect())?;
    pack::for_ptx(folder, name, &kernel, &job)?;
    crate::flush::flush_subnormals(&module);
    pack::for_vulkan(folder, name, &Kernel::new(module)?, &job)
}
