//! Any bytes as a `.npy` file. An array that is read must survive being written and read again.
#![no_main]
#![allow(dead_code, reason = "the program's modules have more than the reader")]

// The program has no library, so its modules are compiled here, under the names that they expect.
extern crate self as kernelsmith;
use kernel_abi as abi;
#[path = "../../crates/kernelsmith-cli/src/array.rs"]
mod array;
#[path = "../../crates/kernelsmith-cli/src/npy/mod.rs"]
mod npy;
#[path = "../../crates/kernelsmith-cli/src/number.rs"]
mod number;

libfuzzer_sys::fuzz_target!(|file: &[u8]| {
    let Ok(array) = npy::read_from(file) else { return };
    assert_eq!(array::byte_count(&array.dtype, &array.shape), Some(array.data.len()));
    let _ = (array.to_string(), array.dtype.to_string());
    let mut written = Vec::new();
    npy::write(&mut written, &array).unwrap();
    assert_eq!(npy::read_from(&written[..]).unwrap(), array);
});
