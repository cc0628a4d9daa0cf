//! A workload's hand-written ISPC port, on the same threads as ours.
//!
//! Each port exports `run(args, width, x0, x1, row)`, which does the work-items from `x0` up to
//! `x1` of one row. `args` points to each argument's bytes.
#![allow(unsafe_code)]

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use kernelsmith::cpu::Isa;
use libloading::Library;
use rayon::prelude::*;

use crate::{Timing, best_of, timed};
use kernel_bench::workloads::{Input, Workload};

const TARGETS: [(Isa, &[&str]); 2] = [
    (Isa::Avx2, &["avx2-i32x8", "avx2-i32x16"]),
    (Isa::Avx512, &["avx512skx-i32x16", "avx512skx-i16x32"]),
];

/// Builds the kernel's port, if it has one, for each instruction set that this machine has.
pub(crate) fn build(
    compiler: &Path,
    kernel: &str,
    folder: &Path,
) -> Result<Vec<(String, Vec<PathBuf>)>> {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("ispc/{kernel}.ispc"));
    let library = |target: &&str| {
        let (object, library) =
            (folder.join("port.o"), folder.join(format!("{kernel}-{target}.so")));
        let mut compile = Command::new(compiler);
        compile
            .args(["-O3", "--pic", "--woff", &format!("--target={target}")])
            .arg(&source)
            .arg("-o")
            .arg(&object);
        ensure!(compile.status()?.success(), "ISPC cannot compile {kernel} for {target}");
        ensure!(
            Command::new("cc")
                .arg("-shared")
                .arg(&object)
                .arg("-o")
                .arg(&library)
                .status()?
                .success()
        );
        Ok(library)
    };
    let wanted = TARGETS.iter().filter(|(isa, _)| isa.is_supported() && source.exists());
    wanted
        .map(|(isa, targets)| {
            Ok((isa.to_string(), targets.iter().map(library).collect::<Result<_>>()?))
        })
        .collect()
}

pub(crate) fn measure(libraries: &[PathBuf], workload: &Workload) -> Result<Timing> {
    let timings = libraries
        .iter()
        .map(|library| measure_one(library, workload))
        .collect::<Result<Vec<_>>>()?;
    timings.into_iter().min_by(|a, b| a.run_ms.total_cmp(&b.run_ms)).context("there is no port")
}

fn measure_one(library: &Path, workload: &Workload) -> Result<Timing> {
    type Run = unsafe extern "C" fn(*const usize, i32, i32, i32, i32);
    // SAFETY: the library is one of our ports, which have no initialisers and export a `Run`.
    let (_library, run) = unsafe {
        let library = Library::new(library)?;
        let run = *library.get::<Run>(b"run")?;
        (library, run)
    };
    let inputs = workload.args.iter().map(|input| match input {
        Input::Value(bytes) | Input::Buffer(bytes) => bytes.as_slice(),
        Input::Local(_) => &[],
    });
    let mut memory: Vec<_> = inputs.clone().map(|bytes| Pages::new(bytes.len())).collect();

    let (width, rows) = (workload.global[0], workload.global[1..].iter().product::<usize>());
    let piece = if rows > 1 { width } else { (width / 64).next_multiple_of(32) };
    let pieces = width.div_ceil(piece);
    let run_ms = best_of(workload, || {
        memory
            .iter_mut()
            .zip(inputs.clone())
            .for_each(|(pages, bytes)| pages.bytes().copy_from_slice(bytes));
        let args: Vec<_> =
            memory.iter_mut().map(|pages| pages.bytes().as_mut_ptr().expose_provenance()).collect();
        let task = |task: usize| {
            let (row, start) = (task / pieces, task % pieces * piece);
            let end = width.min(start + piece);
            // SAFETY: a port stays within its workload's buffers, and tasks write different elements.
            unsafe { run(args.as_ptr(), width as i32, start as i32, end as i32, row as i32) };
        };
        let launch = || {
            (0..rows * pieces).into_par_iter().for_each(task);
            Ok(())
        };
        Ok(timed(launch)?.1)
    })?;
    let output = memory.last_mut().context("the last argument is the output")?;
    Ok(Timing { compile_ms: 0.0, run_ms, digest: workload.digest(output.bytes()) })
}

/// Aligned memory in huge pages, as the CPU device gives its buffers.
pub(crate) struct Pages {
    storage: Vec<u8>,
    used: std::ops::Range<usize>,
}

impl Pages {
    pub(crate) fn new(len: usize) -> Self {
        const HUGE_PAGE: usize = 2 << 20;
        let mut storage = vec![0_u8; len + 2 * HUGE_PAGE];
        let start = storage.as_ptr().align_offset(HUGE_PAGE);
        // SAFETY: the range lies within the vector, and the advice changes no byte.
        unsafe {
            libc::madvise(
                storage[start..].as_mut_ptr().cast(),
                len.next_multiple_of(HUGE_PAGE),
                libc::MADV_HUGEPAGE,
            )
        };
        // Arrays at one offset in their pages would compete for the same cache sets.
        let start = start + 64 * fastrand::usize(..1024);
        Self { storage, used: start..start + len }
    }

    pub(crate) fn bytes(&mut self) -> &mut [u8] {
        &mut self.storage[self.used.clone()]
    }
}
