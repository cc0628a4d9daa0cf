//! Compiles a kernel ahead of time, to an object file and a C header.
//!
//! The object has an entry for each instruction set, and needs only the C library. The header has
//! a launcher that picks the best entry for the machine that it runs on.
//!
//! ```
//! use cpu_jit::{Isa, aot, pipeline};
//!
//! let text = "define spir_kernel void @nothing() { ret void }";
//! let kernel = ir_core::Kernel::new(ir_core::Module::parse("nothing.ll", text)?)?;
//! let options = pipeline::Options::new(Isa::Host, ir_core::abi::CompileOptions::unchecked());
//! let built = aot::build(&kernel, &[Isa::Avx2, Isa::X64], &options)?;
//! assert!(built.header.contains("nothing_launch(const ks_launch *launch)"));
//! # Ok::<(), cpu_jit::Error>(())
//! ```

mod header;

use ir_core::abi::LaunchDescription;
use ir_core::{Kernel, Module};

use crate::pipeline::{self, Assumptions, Vectorized};
use crate::{Isa, Result};

/// One instruction set for each level of x86-64, which together suit every machine.
pub const EVERY_LEVEL: &[Isa] = &[Isa::Avx512, Isa::Avx2, Isa::Avx, Isa::Sse42, Isa::X64];

/// What [`build`] makes.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Built {
    /// A position-independent ELF object.
    pub object: Vec<u8>,
    /// Its header, for C99 and C++.
    pub header: String,
    /// The launch description. Its entry is the one for the least capable instruction set, and its
    /// property `variants` lists them all.
    pub description: LaunchDescription,
    /// What the kernel uses that C has no launcher for, such as "printf". The header then declares
    /// only the entries.
    pub no_launcher: Option<&'static str>,
}

/// Compiles `kernel` for each of `isas`, or with none for the options' own. This machine need not
/// have them.
///
/// The code may rely on the options' [`assume`](pipeline::Options::assume), and the launcher
/// refuses a range that breaks it. A range hint is ignored.
pub fn build(kernel: &Kernel, isas: &[Isa], options: &pipeline::Options) -> Result<Built> {
    let isas = best_first(if isas.is_empty() { std::slice::from_ref(&options.isa) } else { isas });
    let stem = header::identifier(kernel.name());
    let mut options = options.clone();
    let mut variants = Vec::new();
    let mut whole: Option<(Module, LaunchDescription)> = None;
    let mut observes_groups = false;
    for &isa in &isas {
        options.isa = isa;
        let lowered = pipeline::lower(kernel, &options, &mut |_, _| ())?;
        observes_groups |= lowered.observes_groups;
        let mut compiled = lowered.specialize(options.assume, &mut |_, _| ())?;
        let entry = format!("{stem}_{}", header::identifier(isa.name()));
        rename(&compiled.module, &compiled.description.entry, &entry);
        variants.push(Variant::new(isa, entry, &compiled.vectorized));
        if let Some((others, _)) = &whole {
            compiled.module.link(others)?;
        }
        whole = Some((compiled.module, compiled.description));
    }
    let (Some((module, mut description)), Some(least)) = (whole, variants.last()) else {
        unreachable!("there is at least one ISA");
    };
    // Each function carries its own features, which override the target's.
    let object = module.into_object(&least.isa.target())?;
    description.entry.clone_from(&least.entry);
    describe(&mut description, &variants, options.assume);
    let code = header::Code { stem: &stem, variants: &variants, observes_groups };
    let (header, no_launcher) = header::write(&description, &code, options.assume);
    Ok(Built { object, header, description, no_launcher })
}

/// A machine cannot be asked whether it is the one that `host` meant, so a choice is among levels.
fn best_first(isas: &[Isa]) -> Vec<Isa> {
    let mut isas = isas.to_vec();
    if isas.len() > 1 {
        isas.iter_mut().for_each(|isa| *isa = isa.resolve());
    }
    isas.sort_by_key(|isa| std::cmp::Reverse(isa.rank()));
    isas.dedup();
    isas
}

fn rename(module: &Module, old: &str, new: &str) {
    let taken = module.function(new).map(|f| *f).or(module.global(new).map(|g| *g));
    if let Some(entry) = module.function(old).filter(|entry| Some(**entry) != taken) {
        taken.into_iter().for_each(|symbol| symbol.set_name(""));
        entry.set_name(new);
    }
}

fn describe(description: &mut LaunchDescription, variants: &[Variant], assume: Assumptions) {
    let names: Vec<_> = variants.iter().map(|variant| variant.isa.name()).collect();
    description.arch = names.join(",");
    let listed = variants.iter().map(|variant| {
        let Variant { isa, entry, lanes, fixed_bytes, chunk_bytes } = variant;
        serde_json::json!({
            "isa": isa.name(), "entry": entry, "lanes": lanes,
            "fixed_bytes": fixed_bytes, "chunk_bytes": chunk_bytes,
        })
    });
    let Assumptions { local_size, row_multiple, small_ids, axes, .. } = assume;
    let assumed = serde_json::json!({
        "local_size": local_size, "row_multiple": row_multiple, "small_ids": small_ids,
        "axes": axes,
    });
    description.properties.insert("variants".to_owned(), listed.collect());
    description.properties.insert("assumptions".to_owned(), assumed);
}

/// The code for one instruction set.
struct Variant {
    isa: Isa,
    entry: String,
    lanes: u32,
    /// A worker needs this much memory, and `chunk_bytes` more for each vector's worth of a row.
    fixed_bytes: u64,
    chunk_bytes: u64,
}

impl Variant {
    fn new(isa: Isa, entry: String, vectorized: &Vectorized) -> Self {
        let (lanes, needed) = (vectorized.lanes, |size| vectorized.memory.bytes(size));
        let chunk_bytes = needed([1, 2, 1]) - needed([1, 1, 1]);
        let fixed_bytes = needed([1, 1, 1]) - chunk_bytes;
        Self { isa, entry, lanes, fixed_bytes, chunk_bytes }
    }
}
