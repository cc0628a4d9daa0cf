//! Any format, and any words in the buffer that a kernel prints to.
//!
//! An input is a format, a line with a letter for each argument's type, and the arguments' bytes.
#![no_main]

use kernel_abi::internal::printf::{ArgKind, ArgType, Table, check, header};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let mut parts = input.splitn(3, |&byte| byte == b'\n');
    let [format, letters, bytes] = std::array::from_fn(|_| parts.next().unwrap_or_default());
    let types: Vec<_> = letters.iter().copied().map(arg_type).collect();
    let mut table = Table::default();
    table.strings = [format, b"\0"].concat();
    table.sites = vec![types.clone(), Vec::new()];
    let words = bytes.as_chunks().0.iter().copied().map(u32::from_le_bytes);
    table.decode(&Vec::from_iter(words.clone()));

    // A format that passes the compiler's check must not fail at run time, whatever the values.
    let arguments = words.chain(std::iter::repeat(0)).take(types.iter().map(|ty| ty.words()).sum());
    let head = [0; header::WORDS].into_iter().chain([1, 0, 0, 0, 0]);
    let text = table.decode(&Vec::from_iter(head.chain(arguments))).text;
    if !format.contains(&0) && !format.contains(&b'[') && check(format, &types).is_ok() {
        assert!(!text.starts_with(b"[printf: `"));
    }
});

fn arg_type(letter: u8) -> ArgType {
    use ArgKind::*;
    let kind = [Int(32), Int(8), Int(16), Int(64), Float, Double, Pointer, Constant];
    let lanes = [1, 2, 3, 4, 8, 16];
    ArgType { kind: kind[usize::from(letter) % 8], lanes: lanes[usize::from(letter) / 8 % 6] }
}
