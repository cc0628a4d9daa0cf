//! Decodes the machine code of each ISA, with a decoder that is not LLVM's.

use std::collections::HashSet;

use iced_x86::{CpuidFeature, Decoder, DecoderOptions, Instruction, Mnemonic};
use kernelsmith::cpu::Isa;
use kernelsmith::cpu::internal::pipeline;
use kernelsmith::{CompileOptions, Kernel, opencl};
use object::{Object, ObjectSection, SectionKind};

/// Something for each extension to be tempted by: fusing, rounding, gathers, masks and bit counts.
const TEMPTING: &str = "
kernel void tempting(global float *out, global const float *in, global const int *order, float a) {
    size_t i = get_global_id(0);
    float x = a * in[i] + in[order[i]];
    if (x > 1.0f)
        out[i] = mad(floor(x), exp(x), a) + popcount(order[i]) + clz(order[i] * (int)i);
}";

fn named_isas() -> impl Iterator<Item = Isa> {
    Isa::ALL.iter().copied().filter(|&isa| isa != Isa::Host)
}

fn workload(name: &str) -> Kernel {
    let file = crate::runner::kernel_file(&format!("workloads/{name}"));
    kernelsmith::load(file, &Default::default()).unwrap().sole_kernel().unwrap()
}

fn kernel(source: &str, options: &str) -> Kernel {
    opencl::compile("k.cl", source, &options.parse().unwrap()).unwrap().sole_kernel().unwrap()
}

fn decode(kernel: &Kernel, isa: Isa) -> Vec<Instruction> {
    let options = pipeline::Options::new(isa, CompileOptions::unchecked());
    let compiled = pipeline::compile(kernel, &options, &mut |_, _| ()).unwrap();
    let bytes = compiled.module.into_object(&isa.target_machine()).unwrap();
    let file = object::File::parse(&*bytes).unwrap();
    let text = file.sections().filter(|section| section.kind() == SectionKind::Text);
    let code: Vec<_> = text
        .flat_map(|section| Decoder::new(64, section.data().unwrap(), DecoderOptions::NONE))
        .collect();
    assert!(code.iter().all(|inst| !inst.is_invalid()), "{isa} has undecodable code");
    code
}

/// The extensions that an ISA's code may use, by the levels of the x86-64 psABI.
fn allowed(isa: Isa) -> HashSet<CpuidFeature> {
    use CpuidFeature::*;
    let baseline = [INTEL8086, INTEL186, INTEL286, INTEL386, INTEL486, X64, CMOV, MULTIBYTENOP];
    let levels: [&[CpuidFeature]; 5] = [
        &[SSE, SSE2],
        &[SSE3, SSSE3, SSE4_1, SSE4_2, POPCNT, CMPXCHG16B],
        &[AVX],
        &[AVX2, BMI1, BMI2, F16C, LZCNT, MOVBE],
        &[AVX512F, AVX512CD, AVX512BW, AVX512DQ, AVX512VL],
    ];
    let (count, fma) = match isa {
        Isa::None | Isa::X64 => (1, None),
        Isa::Sse42 => (2, None),
        Isa::Avx => (3, None),
        Isa::Avx2NoFma => (4, None),
        Isa::Avx2 => (4, Some(FMA)),
        Isa::Avx512NoFma => (5, None),
        Isa::Avx512 => (5, Some(FMA)),
        other => panic!("{other} is missing from this table"),
    };
    levels[..count].concat().into_iter().chain(baseline).chain(fma).collect()
}

fn is_fused(inst: &Instruction) -> bool {
    let name = format!("{:?}", inst.mnemonic());
    ["Vfmadd", "Vfmsub", "Vfnmadd", "Vfnmsub"].iter().any(|prefix| name.starts_with(prefix))
}

#[test]
fn each_isa_multiplies_at_its_own_width() {
    let saxpy = workload("saxpy");
    for (isa, bits) in named_isas().zip([0, 128, 128, 256, 256, 256, 512, 512]) {
        let code = decode(&saxpy, isa);
        let is_packed_product = |inst: &&Instruction| {
            matches!(inst.mnemonic(), Mnemonic::Mulps | Mnemonic::Vmulps)
                || (is_fused(inst) && format!("{:?}", inst.mnemonic()).ends_with("ps"))
        };
        let widths = code.iter().filter(is_packed_product).map(|i| 8 * i.op0_register().size());
        assert_eq!(widths.max().unwrap_or(0), bits, "on {isa}");
        assert_eq!(code.iter().any(is_fused), matches!(isa, Isa::Avx2 | Isa::Avx512), "on {isa}");
    }
}

#[test]
fn no_isa_uses_anything_newer() {
    let kernels = [kernel(TEMPTING, "-cl-fast-relaxed-math"), workload("black_scholes")];
    for isa in named_isas() {
        let allowed = allowed(isa);
        for inst in kernels.iter().flat_map(|kernel| decode(kernel, isa)) {
            // An older processor runs `tzcnt` as `bsf`, and compilers rely on that.
            let is_known = inst.cpuid_features().iter().all(|feature| allowed.contains(feature));
            assert!(is_known || inst.mnemonic() == Mnemonic::Tzcnt, "{isa} uses {:?}", inst.code());
            assert!(!is_fused(&inst) || allowed.contains(&CpuidFeature::FMA), "{isa} fuses");
        }
    }
}

#[test]
fn even_an_explicit_fma_is_not_fused_where_fma_is_off() {
    let source = "kernel void k(global float *x) { size_t i = get_global_id(0);
                                                   x[i] = fma(x[i], x[i], 3.0f); }";
    for isa in [Isa::Avx, Isa::Avx2NoFma, Isa::Avx512NoFma] {
        assert!(!decode(&kernel(source, ""), isa).iter().any(is_fused), "{isa} fuses");
    }
}
