//! Passes a source to a running clang, and collects what it writes.

use std::io::{self, Read, Write};
use std::process::{Child, Output};
use std::thread;

const MAGIC: &[u8] = b"BC\xc0\xde";
/// The block of bitcode that LLVM writes last.
const STRING_TABLE: u32 = 23;

/// Gives clang's output and its status. `on_bitcode` sees the bitcode as soon as it is whole, which
/// is milliseconds earlier, because a process as large as clang is slow to end.
pub(crate) fn exchange(
    mut clang: Child,
    source: &[u8],
    on_bitcode: impl FnOnce(&[u8]),
) -> io::Result<Output> {
    let pipes = (clang.stdin.take(), clang.stdout.take(), clang.stderr.take());
    let (Some(mut stdin), Some(out), Some(mut err)) = pipes else {
        return Err(io::ErrorKind::BrokenPipe.into());
    };
    let (mut stdout, mut stderr) = (Vec::new(), Vec::new());
    let read = thread::scope(|scope| {
        // Closed before the threads are joined, so that clang cannot stay blocked on it.
        let mut out = out;
        // A clang that stops reading says why, and that is the error to report.
        thread::Builder::new().spawn_scoped(scope, move || stdin.write_all(source).ok())?;
        thread::Builder::new().spawn_scoped(scope, || err.read_to_end(&mut stderr).ok())?;
        if read_bitcode(&mut out, &mut stdout)? {
            on_bitcode(&stdout);
        }
        out.read_to_end(&mut stdout)
    });
    if read.is_err() {
        let _ = clang.kill();
    }
    let status = clang.wait()?;
    read.map(|_| Output { status, stdout, stderr })
}

pub(crate) fn is_bitcode(bytes: &[u8]) -> bool {
    bytes.starts_with(MAGIC)
}

/// Reads up to the end of the bitcode, and tells whether all of it came. Each block at the top level
/// has a word that holds its kind, and then one that counts its other words.
fn read_bitcode(pipe: &mut impl Read, bytes: &mut Vec<u8>) -> io::Result<bool> {
    let mut more = |bytes: &mut Vec<u8>, count: u64| {
        pipe.by_ref().take(count).read_to_end(bytes).map(|got| got as u64 == count)
    };
    if !more(bytes, 4)? || !is_bitcode(bytes) {
        return Ok(false);
    }
    while more(bytes, 8)? {
        let header = bytes.last_chunk().map_or(0, |&header| u64::from_le_bytes(header));
        if !more(bytes, 4 * (header >> 32))? {
            break;
        }
        if header as u32 >> 2 & 0xff == STRING_TABLE {
            return Ok(true);
        }
    }
    Ok(false)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bitcode_is_whole_only_with_its_last_byte() {
        let module = ir_core::Module::parse("one.ll", "define i32 @one() { ret i32 1 }").unwrap();
        let bitcode = module.to_bitcode().unwrap();
        for len in 0..=bitcode.len() {
            let mut read = Vec::new();
            let is_whole = read_bitcode(&mut &bitcode[..len], &mut read).unwrap();
            assert_eq!((is_whole, &read[..]), (len == bitcode.len(), &bitcode[..len]));
        }
    }
}
