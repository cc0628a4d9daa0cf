//! Asks the processor what it has, and the operating system which registers it saves.
#![allow(unsafe_code)]

use std::ffi::{CStr, c_char};
use std::sync::OnceLock;

use llvm_sys::target_machine::{LLVMGetHostCPUFeatures, LLVMGetHostCPUName};
use raw_cpuid::CpuId;

use super::Isa;

/// The bits of XCR0 that say that the system saves the XMM and YMM registers.
const YMM_STATE: u64 = 0b110;
/// Those, with the bits for the mask registers and the ZMM registers.
const ZMM_STATE: u64 = 0b1110_0110;

pub(super) struct Machine {
    pub(super) best: Isa,
    /// Absent when the machine is to act as an older one.
    pub(super) processor: Option<Processor>,
}

/// The processor, in LLVM's words.
pub(super) struct Processor {
    pub(super) name: String,
    pub(super) features: String,
}

pub(super) fn machine() -> &'static Machine {
    static MACHINE: OnceLock<Machine> = OnceLock::new();
    MACHINE.get_or_init(|| {
        let best = best_isa();
        let limit = std::env::var("KERNELSMITH_MAX_ISA").ok().filter(|name| !name.is_empty());
        match limit.and_then(|name| Isa::from_name(&name)) {
            Some(limit) if limit.rank() <= best.rank() => Machine { best: limit, processor: None },
            _ => Machine { best, processor: Some(processor()) },
        }
    })
}

fn best_isa() -> Isa {
    let cpuid = CpuId::new();
    let (Some(basic), Some(amd)) =
        (cpuid.get_feature_info(), cpuid.get_extended_processor_and_feature_identifiers())
    else {
        return Isa::X64;
    };
    let extended = cpuid.get_extended_feature_info();
    // SAFETY: OSXSAVE says that the instruction exists and is enabled.
    let saved = if basic.has_oxsave() { unsafe { std::arch::x86_64::_xgetbv(0) } } else { 0 };

    let sse42 = basic.has_sse3() && basic.has_ssse3() && basic.has_sse41() && basic.has_sse42();
    let sse42 = sse42 && basic.has_popcnt() && basic.has_cmpxchg16b() && amd.has_lahf_sahf();
    let avx = basic.has_avx() && saved & YMM_STATE == YMM_STATE;
    let avx2 = extended.as_ref().is_some_and(|e| e.has_avx2() && e.has_bmi1() && e.has_bmi2());
    let avx2 = avx2 && basic.has_f16c() && basic.has_movbe() && amd.has_lzcnt();
    let avx512 = saved & ZMM_STATE == ZMM_STATE
        && extended.is_some_and(|e| {
            [
                e.has_avx512f(),
                e.has_avx512cd(),
                e.has_avx512bw(),
                e.has_avx512dq(),
                e.has_avx512vl(),
            ] == [true; 5]
        });
    let steps = [
        (Isa::Sse42, sse42),
        (Isa::Avx, avx),
        (Isa::Avx2NoFma, avx2),
        (Isa::Avx2, basic.has_fma()),
        (Isa::Avx512, avx512),
    ];
    steps.into_iter().take_while(|&(_, present)| present).last().map_or(Isa::X64, |(isa, _)| isa)
}

fn processor() -> Processor {
    // SAFETY: both functions return a C string for the caller to free.
    let take = |message: *mut c_char| unsafe {
        let text = CStr::from_ptr(message).to_string_lossy().into_owned();
        llvm_sys::core::LLVMDisposeMessage(message);
        text
    };
    // SAFETY: neither function has a precondition.
    let (name, features) = unsafe { (take(LLVMGetHostCPUName()), take(LLVMGetHostCPUFeatures())) };
    // A processor newer than LLVM is "generic", which on its own is not even a 64-bit one.
    Processor { name: if name == "generic" { "x86-64".to_owned() } else { name }, features }
}
