//! Tests of the math library, and of the tool that measures it.

mod accuracy;
mod exact_values;
mod expansion;
mod lanes;
mod tool;
mod vulkan;

use cpu_jit::Isa;
use math_accuracy::{Compiled, Format, Subject, Variant};

fn full() -> bool {
    std::env::var_os("KERNELSMITH_FULL_TESTS").is_some()
}

/// The variants to test, less any that this processor cannot run.
fn variants() -> Vec<Variant> {
    let mut all =
        vec![Variant::Isa(Isa::Avx512), Variant::Isa(Isa::Avx2), Variant::Basic(Isa::X64)];
    if full() {
        all.extend([Isa::Avx512NoFma, Isa::Sse42].map(Variant::Isa));
    }
    let (supported, missing): (Vec<_>, Vec<_>) =
        all.into_iter().partition(|v| v.isa().is_supported());
    missing.iter().for_each(|v| eprintln!("skipping {}: this processor lacks it", v.name()));
    supported
}

fn subject(name: &str) -> Subject {
    Subject::all(Format::Half).into_iter().find(|subject| subject.name() == name).unwrap()
}

fn compile(subject: Subject, format: Format, variant: Variant, lanes: u32) -> Compiled {
    Compiled::new(subject, format, variant, lanes)
        .unwrap_or_else(|error| panic!("{subject:?} of {format:?} in {variant:?}: {error}"))
}
