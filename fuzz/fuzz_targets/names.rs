//! Any text as a number, a type, a count, an architecture, compiler options or a mangled name.
//! What can be printed must parse back to the same value.
#![no_main]
#![allow(dead_code, reason = "the private modules have more than their parsers")]

use std::fmt::{Debug, Display};
use std::str::FromStr;

use kernel_abi::internal::Count;
use kernel_abi::{self as abi, DataType, ScalarType};

// These two parsers are private, so they are compiled here, under the names that they expect.
extern crate self as kernelsmith;
#[path = "../../crates/opencl-front/src/mangling.rs"]
mod mangling;
#[path = "../../crates/kernelsmith-cli/src/number.rs"]
mod number;

libfuzzer_sys::fuzz_target!(|text: &str| {
    for &ty in ScalarType::ALL {
        if let Ok(bytes) = number::parse(text, ty) {
            let printed = number::to_text(&bytes, ty);
            assert!(printed == "NaN" || number::parse(&printed, ty) == Ok(bytes), "{printed}");
        }
    }
    if let Some(ty) = DataType::from_name(text) {
        assert_eq!(DataType::from_name(&ty.to_string()), Some(ty));
    }
    if let Some(count) = round_trip::<Count>(text) {
        assert!(count.evaluate([u64::MAX, 0, 7], |_| Some(&[0x7f; 8])) <= Count::MAX);
    }
    round_trip::<amdgpu_build::Arch>(text);
    round_trip::<cpu_jit::aot::Arch>(text);
    round_trip::<gen_isa::Arch>(text);
    round_trip::<ptx_gpu::Arch>(text);
    round_trip::<spirv_passes::Arch>(text);
    let _ = text.parse::<opencl_front::Options>();
    let _ = gen_isa::VectorVariant::parse(text);
    let _ = mangling::demangle(text).map(|prototype| prototype.to_string());
});

fn round_trip<T: FromStr + Display + Debug + PartialEq>(text: &str) -> Option<T> {
    let value = text.parse::<T>().ok()?;
    assert_eq!(value.to_string().parse::<T>().ok().as_ref(), Some(&value));
    Some(value)
}
