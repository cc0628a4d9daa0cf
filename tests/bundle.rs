//! Packs a case for a machine that has a GPU and no LLVM.

use std::path::Path;

use kernel_bench::bundle::{Argument, Job, pack};
use kernelsmith::Kernel;

use crate::case::{Case, Given};

pub(crate) fn add(folder: &Path, name: &str, kernel: &Kernel, case: &Case) {
    let args = case.args.iter().map(|given| match given {
        Given::Value { bytes, .. } => Argument::Value(bytes.clone()),
        Given::Buffer { start, tolerance, image, .. } => Argument::Buffer {
            start: start.clone(),
            // The answer is `sim`'s, which may itself be that far from the exact one.
            tolerance: tolerance.map(|it| 2.0 * it),
            image: image.map(|it| (it.dim(), it.extents().to_vec(), it.format())),
        },
        &Given::Sampler(sampler) => Argument::Sampler(sampler),
        &Given::Local(bytes) => Argument::Local(bytes),
        Given::Null => Argument::Null,
    });
    let job = Job::new(case.range, kernel.signature(), args.collect()).unwrap();
    let name = name.replace('/', ".");
    pack::for_ptx(folder, &name, kernel, &job).unwrap();
    if !case.needs_subnormals {
        pack::for_vulkan(folder, &name, kernel, &job).unwrap();
    }
}
