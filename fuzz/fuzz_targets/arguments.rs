//! Any text as a buffer, a struct, a blank image or a sampler that `--arg` spells out.
#![no_main]
#![allow(dead_code, reason = "the program's modules have more than their parsers")]

use kernel_abi::{self as abi, DataType, ImageDim, Param};

// The program has no library, so its modules are compiled here, under the names that they expect.
extern crate self as kernelsmith;
#[path = "../../crates/kernelsmith-cli/src/array.rs"]
mod array;
#[path = "../../crates/kernelsmith-cli/src/image.rs"]
mod image;
#[path = "../../crates/kernelsmith-cli/src/literal.rs"]
mod literal;
#[path = "../../crates/kernelsmith-cli/src/npy/mod.rs"]
mod npy;
#[path = "../../crates/kernelsmith-cli/src/number.rs"]
mod number;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let _ = (literal::structure(text), image::sampler(text));
    let param = Param::buffer::<f32>("xs");
    let fills: &[_] = if is_costly(text) { &["list"] } else { &literal::FILLS };
    for element in ["uchar", "half", "float3", "long16"].map(|it| DataType::from_name(it).unwrap())
    {
        for array in fills.iter().flat_map(|fill| literal::filled(&param, fill, text, &element)) {
            assert_eq!(array::byte_count(&array.dtype, &array.shape), Some(array.data.len()));
        }
    }
    use ImageDim::*;
    for dim in [D1, D1Buffer, D1Array, D2, D2Array, D3].into_iter().filter(|_| !is_costly(text)) {
        if let Ok(image) = image::Image::parse(&param, dim, &format!("zeros:{text}")) {
            assert_eq!(image.layout.bytes(), image.texels.data.len() as u64);
        }
    }
});

/// Whether the text may be a large shape. One that overflows is refused before it costs anything.
fn is_costly(text: &str) -> bool {
    let counts = text.split([',', ':']).filter_map(|count| count.trim().parse::<u64>().ok());
    (1e4..2e19).contains(&counts.map(|count| count as f64).product::<f64>())
}
