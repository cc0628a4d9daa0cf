//! Reads bitcode of unknown origin in a child process.
//!
//! LLVM's bitcode reader trusts its input: one flipped bit can crash it, or make it ask for all
//! the memory there is. So a forked child reads and verifies the bitcode under limits on time and
//! memory, and sends back what LLVM's own writer makes of it. This process never reads the
//! original.
//!
//! A forked child has one thread, and a lock that another thread held stays locked in it. The
//! child never waits for anything else, so one that sleeps is stuck, and is started again.

use std::ffi::{CStr, c_char};
use std::io::{self, PipeReader, Read};
use std::os::fd::AsRawFd;
use std::sync::atomic::{AtomicI32, Ordering};

use llvm_sys::error_handling::{LLVMInstallFatalErrorHandler, LLVMResetFatalErrorHandler};

use crate::{Error, Module, Result};

const ATTEMPTS: usize = 8;
/// A reply is its kind, its length in eight bytes, and then its body.
const HEADER: usize = 9;
const BITCODE: u8 = 0;
const UNREADABLE: u8 = 1;
const INVALID: u8 = 2;

/// In the child, where the reply goes.
static REPLY_FD: AtomicI32 = AtomicI32::new(-1);

/// Whether `ir` starts as bitcode does, bare or in Apple's wrapper.
pub(super) fn is_bitcode(ir: &[u8]) -> bool {
    ir.starts_with(b"BC\xc0\xde") || ir.starts_with(b"\xde\xc0\x17\x0b")
}

/// The same module as `bitcode`, verified and written anew.
pub(super) fn rewrite(name: &str, bitcode: &[u8]) -> Result<Vec<u8>> {
    let system = |error: io::Error| Error::Io(format!("cannot start a reader for {name}: {error}"));
    for _ in 0..ATTEMPTS {
        let Some(reply) = ask_child(name, bitcode).map_err(system)? else { continue };
        let text = |body| String::from_utf8_lossy(body).into_owned();
        return match complete(&reply) {
            Some((BITCODE, body)) => Ok(body.to_vec()),
            Some((INVALID, body)) => Err(Error::Invalid(text(body))),
            Some((_, body)) => Err(Error::Parse(format!("{name}: {}", text(body)))),
            None => Err(Error::Parse(format!("{name}: the bitcode is damaged"))),
        };
    }
    Err(system(io::ErrorKind::Deadlock.into()))
}

/// The kind and the body of a reply, once all of it is there.
fn complete(reply: &[u8]) -> Option<(u8, &[u8])> {
    let ([kind, len @ ..], body) = reply.split_first_chunk::<HEADER>()?;
    (u64::from_le_bytes(*len) == body.len() as u64).then_some((*kind, body))
}

/// What a child replied before it ended, or nothing if it got stuck.
fn ask_child(name: &str, bitcode: &[u8]) -> io::Result<Option<Vec<u8>>> {
    let (reader, writer) = io::pipe()?;
    // SAFETY: the child runs only `serve`, which never returns.
    let child = unsafe { libc::fork() };
    if child == 0 {
        REPLY_FD.store(writer.as_raw_fd(), Ordering::Relaxed);
        serve(name, bitcode);
    }
    if child < 0 {
        return Err(io::Error::last_os_error());
    }
    drop(writer);
    let reply = listen(reader, child);
    // SAFETY: the child is ours. If it is stuck it is still there, and so is its id.
    unsafe {
        if !matches!(reply, Ok(Some(_))) {
            libc::kill(child, libc::SIGKILL);
        }
        while libc::waitpid(child, std::ptr::null_mut(), 0) < 0
            && io::Error::last_os_error().kind() == io::ErrorKind::Interrupted
        {}
    }
    reply
}

fn listen(mut pipe: PipeReader, child: libc::pid_t) -> io::Result<Option<Vec<u8>>> {
    let (mut reply, mut chunk, mut naps) = (Vec::new(), vec![0; 1 << 16], 0);
    while complete(&reply).is_none() {
        let mut ready = libc::pollfd { fd: pipe.as_raw_fd(), events: libc::POLLIN, revents: 0 };
        // SAFETY: there is one live entry.
        if unsafe { libc::poll(&mut ready, 1, 100) } <= 0 {
            let status = std::fs::read_to_string(format!("/proc/{child}/stat")).unwrap_or_default();
            let asleep = status.rsplit_once(") ").is_some_and(|(_, rest)| rest.starts_with('S'));
            naps = if asleep { naps + 1 } else { 0 };
            if naps == 3 {
                return Ok(None);
            }
            continue;
        }
        naps = 0;
        match pipe.read(&mut chunk)? {
            0 => break,
            len => reply.extend_from_slice(&chunk[..len]),
        }
    }
    Ok(Some(reply))
}

/// The child's whole life.
fn serve(name: &str, bitcode: &[u8]) -> ! {
    confine(bitcode.len() as u64);
    let read = |bitcode: &[u8]| {
        let mut module = Module::new(name);
        module.read_over(name, bitcode)?;
        module.take_diagnostics().map_or(Ok(()), |errors| Err(Error::Parse(errors)))?;
        let rewritten = module.to_bitcode();
        // The verifier lets some damaged debug information through, which the printer then follows.
        if rewritten.is_ok() {
            std::hint::black_box(module.to_string());
        }
        std::mem::forget(module);
        rewritten
    };
    // The second round is the one that the parent will repeat.
    let outcome =
        std::panic::catch_unwind(|| read(bitcode).and_then(|new| read(&new).map(|_| new)));
    match outcome {
        Ok(Ok(rewritten)) => reply(BITCODE, &rewritten),
        Ok(Err(Error::Invalid(message))) => reply(INVALID, message.as_bytes()),
        Ok(Err(error)) => {
            let message = error.to_string();
            reply(
                UNREADABLE,
                message.strip_prefix(&format!("{name}: ")).unwrap_or(&message).as_bytes(),
            )
        }
        Err(_) => reply(UNREADABLE, b"the bitcode is damaged"),
    }
}

/// Makes a crash of the child quick and quiet, and bounds what it can use for `input` bytes.
fn confine(input: u64) {
    let sizes = std::fs::read_to_string("/proc/self/statm").unwrap_or_default();
    let pages = sizes.split(' ').next().and_then(|pages| pages.parse::<u64>().ok());
    let memory = pages.map(|pages| pages * 4096 + (256 << 20) + input * 256);
    let limits = [
        (libc::RLIMIT_CORE, Some(0)),
        (libc::RLIMIT_CPU, Some(5 + input / 100_000)),
        (libc::RLIMIT_AS, memory),
    ];
    // SAFETY: these calls change only this process, which runs nothing else.
    unsafe {
        for (resource, limit) in limits {
            if let Some(limit) = limit {
                libc::setrlimit(resource, &libc::rlimit { rlim_cur: limit, rlim_max: limit });
            }
        }
        for signal in [libc::SIGSEGV, libc::SIGBUS, libc::SIGILL, libc::SIGFPE, libc::SIGABRT] {
            libc::signal(signal, libc::SIG_DFL);
        }
        libc::dup2(libc::open(c"/dev/null".as_ptr(), libc::O_WRONLY), libc::STDERR_FILENO);
        LLVMResetFatalErrorHandler();
        LLVMInstallFatalErrorHandler(Some(on_fatal_error));
    }
}

extern "C" fn on_fatal_error(reason: *const c_char) {
    // SAFETY: LLVM passes a C string.
    reply(UNREADABLE, unsafe { CStr::from_ptr(reason) }.to_bytes().trim_ascii_end());
}

/// Sends the reply and ends the child, without running the parent's exit handlers.
fn reply(kind: u8, body: &[u8]) -> ! {
    let message = [&[kind][..], &(body.len() as u64).to_le_bytes(), body].concat();
    let (fd, mut rest) = (REPLY_FD.load(Ordering::Relaxed), &message[..]);
    // SAFETY: each write is of live bytes.
    unsafe {
        while let written @ 1.. = libc::write(fd, rest.as_ptr().cast(), rest.len()) {
            rest = &rest[written as usize..];
        }
        libc::_exit(0)
    }
}
