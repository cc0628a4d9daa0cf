//! Each ISA's names, features and code.

use cpu_jit::{Error, Isa};
use ir_core::Module;

/// Work that shows an ISA's vector width, fusing, rounding and gathers.
const PROBE: &str = r#"
define void @probe(ptr %x, ptr %y, ptr %at) "target-cpu"="znver4" "target-features"="+avx512f" {
  %a = load <16 x float>, ptr %x
  %b = load <16 x float>, ptr %y
  %c = call <16 x float> @llvm.fmuladd(<16 x float> %a, <16 x float> %b, <16 x float> %a)
  %d = fmul fast <16 x float> %c, %b
  %e = fadd fast <16 x float> %d, %a
  %f = fdiv fast <16 x float> %e, %b
  %i = load <16 x i32>, ptr %at
  %p = getelementptr float, ptr %x, <16 x i32> %i
  %m = fcmp olt <16 x float> %a, %b
  %g = call <16 x float> @llvm.masked.gather(<16 x ptr> align 4 %p, <16 x i1> %m, <16 x float> %f)
  %h = call <16 x float> @llvm.floor(<16 x float> %g)
  store <16 x float> %h, ptr %y
  ret void
}"#;

#[test]
fn each_isa_uses_its_own_features_and_nothing_newer() {
    for &isa in Isa::ALL {
        let mut module = Module::parse("probe.ll", PROBE).unwrap();
        isa.prepare(&mut module).unwrap();
        module.run_passes_for(&isa.target_machine(), "default<O2>").unwrap();
        let assembly = module.into_assembly(&isa.target_machine()).unwrap();
        let uses = |text: &str| assembly.contains(text);
        assert_eq!(uses("%zmm"), isa.has_avx512(), "{isa}");
        assert_eq!(uses("%k1"), isa.has_mask_registers(), "{isa}");
        assert_eq!(uses("%ymm") || uses("%zmm"), isa.has_avx(), "{isa}");
        assert_eq!(uses("\tv"), isa.has_avx(), "{isa}");
        assert_eq!(uses("vgather"), isa.has_gathers(), "{isa}");
        assert_eq!(uses("vfm") || uses("vfnm"), isa.has_fma(), "{isa}");
        assert_eq!(uses("floorf"), !isa.has_rounding(), "{isa}");
    }
}

#[test]
fn names_round_trip_in_any_case() {
    for &isa in Isa::ALL {
        assert_eq!(isa.name().to_uppercase().parse(), Ok(isa));
    }
    assert_eq!(Isa::from_name(""), Some(Isa::None));
    let error = "AVX3".parse::<Isa>().unwrap_err().to_string();
    assert!(error.contains("`AVX3`") && error.contains("SSE4.2, AVX, AVX2_noFMA"), "{error}");
}

#[test]
fn detection_agrees_with_the_standard_library() {
    let limited = std::env::var_os("KERNELSMITH_MAX_ISA").is_some();
    for (isa, present) in [
        (Isa::Sse42, is_x86_feature_detected!("sse4.2")),
        (Isa::Avx, is_x86_feature_detected!("avx")),
        (Isa::Avx2, is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma")),
        (Isa::Avx512, is_x86_feature_detected!("avx512vl")),
    ] {
        assert!(isa.is_supported() == present || limited && present, "{isa}");
        let lacking = Err(Error::IsaNotSupported { isa, best: Isa::detect() });
        assert_eq!(isa.require_supported(), if isa.is_supported() { Ok(()) } else { lacking });
    }
    assert_eq!(Isa::Host.vector_bits(), Isa::detect().vector_bits());
}

#[test]
fn an_isa_that_claims_masked_stores_uses_them() {
    let ir = "define void @f(ptr %at, <8 x float> %x) {
        %m = fcmp olt <8 x float> %x, zeroinitializer
        call void @llvm.masked.store(<8 x float> %x, ptr align 4 %at, <8 x i1> %m)
        ret void }";
    for &isa in Isa::ALL.iter().filter(|&&isa| isa != Isa::Host) {
        let mut module = Module::parse("store.ll", ir).unwrap();
        isa.prepare(&mut module).unwrap();
        let assembly = module.into_assembly(&isa.target_machine()).unwrap();
        let is_masked = assembly.contains("vmaskmov") || assembly.contains("{%k");
        assert_eq!(isa.has_masked_stores(), is_masked, "{isa}");
    }
}
