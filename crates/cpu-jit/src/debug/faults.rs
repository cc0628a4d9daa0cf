//! Turns a crash of compiled code into an error message with a source line.
//!
//! A signal handler may do very little, and has a small stack. So it only passes the registers that
//! matter to a thread that was started beforehand, which reads the line tables, prints and ends the
//! process. A wild write may have wrecked the heap that this needs, so the handler waits a while
//! and then prints a message that was written in advance.
#![allow(unsafe_code)]

use std::ffi::{c_int, c_void};
use std::io::{self, PipeReader, PipeWriter, Read, Write};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use std::{mem, ptr, thread};

use super::locate;
use crate::{Error, Result};

const SIGNALS: [c_int; 5] =
    [libc::SIGSEGV, libc::SIGBUS, libc::SIGILL, libc::SIGFPE, libc::SIGABRT];
/// How long the handler gives the reporting thread.
const PATIENCE: Duration = Duration::from_secs(5);
/// A faulting address this close to the stack pointer means that the stack ran out.
const STACK_REACH: usize = 8192;
/// In x86's page fault code, the bit that says that the access was a write.
const WRITE_BIT: usize = 2;

static REPORTER: OnceLock<Reporter> = OnceLock::new();
static HAS_FOREIGN_CODE: AtomicBool = AtomicBool::new(false);
static PRINTED: AtomicBool = AtomicBool::new(false);

struct Reporter {
    pipe: PipeWriter,
    fallback: String,
    previous: [libc::sigaction; SIGNALS.len()],
}

/// What the handler saw.
#[derive(Clone, Copy)]
#[repr(C)]
struct Fault {
    signal: usize,
    /// Whether the processor said which address it could not reach.
    has_address: usize,
    address: usize,
    code: usize,
    instruction: usize,
    /// What is on top of the stack: in a leaf such as `memcpy`, the return address. It is 0 if the
    /// stack ran out.
    stack_top: usize,
}

/// From now on, a crash of compiled code prints what happened and where, then `advice`, and ends
/// the process with status 1. This is for programs, not libraries, since it takes over signals.
///
/// ```text
/// error: blur.cl:12:9: invalid write at address 0x7f3a5c001000
///   in blur at blur.cl:12:9
///   in main at blur.cl:30:5
/// ADVICE
/// ```
///
/// Once any code is loaded, a crash elsewhere is reported too, as a wild write may have caused it.
/// Only the first call has any effect.
pub fn report_faults(advice: &str) -> Result<()> {
    let failed = |error: io::Error| Error::system("watch for faults", &error);
    let (faults, pipe) = io::pipe().map_err(failed)?;
    // SAFETY: zeros are a valid action, and with no new action nothing changes.
    let previous = SIGNALS.map(|signal| unsafe {
        let mut action = mem::zeroed();
        libc::sigaction(signal, ptr::null(), &mut action);
        action
    });
    let fallback = format!("error: compiled code crashed, or overwrote other memory\n{advice}\n");
    if REPORTER.set(Reporter { pipe, fallback, previous }).is_err() {
        return Ok(());
    }
    let advice = advice.to_owned();
    let reporter = thread::Builder::new().name("fault reporter".to_owned());
    reporter.spawn(move || await_fault(faults, &advice)).map_err(failed)?;
    // SAFETY: the handler has the type that `SA_SIGINFO` asks for, and is safe in a signal.
    unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        action.sa_sigaction = on_signal as *const () as usize;
        action.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK;
        for signal in SIGNALS {
            libc::sigaction(signal, &action, ptr::null_mut());
        }
    }
    Ok(())
}

/// Like [`report_faults`], for kernels that another runtime has loaded into this process, such as
/// OpenCL on a CPU. Their crashes have no source line.
pub fn report_foreign_faults(advice: &str) -> Result<()> {
    HAS_FOREIGN_CODE.store(true, Ordering::Relaxed);
    report_faults(advice)
}

extern "C" fn on_signal(signal: c_int, info: *mut libc::siginfo_t, context: *mut c_void) {
    let Some(reporter) = REPORTER.get() else { return };
    // SAFETY: the kernel passes live structs of these types. The top of the stack is read only if
    // the fault was elsewhere. Every call is safe in a signal.
    unsafe {
        let sent_by_another = (*info).si_code <= 0 && (*info).si_pid() != libc::getpid();
        let has_code =
            crate::engine::any_code_was_loaded() || HAS_FOREIGN_CODE.load(Ordering::Relaxed);
        if sent_by_another || !has_code {
            // This is no fault of compiled code, so it goes to whoever had the signal before. A
            // faulting instruction runs again by itself.
            let index = SIGNALS.iter().position(|&known| known == signal).unwrap_or(0);
            libc::sigaction(signal, &reporter.previous[index], ptr::null_mut());
            if (*info).si_code <= 0 {
                libc::raise(signal);
            }
            return;
        }
        let registers = &(*context.cast::<libc::ucontext_t>()).uc_mcontext.gregs;
        let register = |index: c_int| registers[index as usize] as usize;
        let (address, stack) = ((*info).si_addr().addr(), register(libc::REG_RSP));
        let overflowed = signal == libc::SIGSEGV && address.abs_diff(stack) < STACK_REACH;
        let top = ptr::with_exposed_provenance::<usize>(stack);
        let fault = Fault {
            signal: signal as usize,
            has_address: usize::from((*info).si_code != libc::SI_KERNEL),
            address,
            code: register(libc::REG_ERR),
            instruction: register(libc::REG_RIP),
            stack_top: if overflowed { 0 } else { top.read_unaligned().max(1) },
        };
        let _ = (&reporter.pipe).write(&mem::transmute::<Fault, [u8; size_of::<Fault>()]>(fault));
    }
    thread::sleep(PATIENCE);
    exit_with(&reporter.fallback);
}

fn await_fault(mut faults: PipeReader, advice: &str) {
    let mut bytes = [0; size_of::<Fault>()];
    if faults.read_exact(&mut bytes).is_ok() {
        // SAFETY: any bytes are a valid struct of integers.
        let fault = unsafe { mem::transmute::<[u8; size_of::<Fault>()], Fault>(bytes) };
        exit_with(&format!("error: {}{advice}\n", describe(fault)));
    }
}

fn describe(fault: Fault) -> String {
    let what = match fault.signal as c_int {
        libc::SIGILL => "a trap, or code that should be unreachable".to_owned(),
        libc::SIGFPE => "an integer division that has no result".to_owned(),
        libc::SIGABRT => "an abort".to_owned(),
        _ if fault.stack_top == 0 => "a stack overflow".to_owned(),
        _ if fault.has_address == 0 => "invalid memory access at a wild address".to_owned(),
        _ if fault.code & WRITE_BIT != 0 => {
            format!("invalid write at address {:#x}", fault.address)
        }
        _ => format!("invalid read at address {:#x}", fault.address),
    };
    let mut frames = locate(fault.instruction);
    if frames.is_empty() {
        frames = locate(fault.stack_top.saturating_sub(1));
    }
    if frames.is_empty() {
        return format!("{what} outside compiled code, which may have overwritten memory\n");
    }
    // Clang wraps each kernel in another function of the same name.
    frames.dedup_by(|outer, inner| outer.function == inner.function);
    let place = frames.iter().find_map(|frame| frame.loc.as_ref());
    let place = place.map(|loc| format!("{loc}: ")).unwrap_or_default();
    let trace: String = frames.iter().map(|frame| format!("  in {frame}\n")).collect();
    format!("{place}{what}\n{trace}")
}

/// Prints without locks or allocation, unless another thread got there first, and ends the process.
fn exit_with(message: &str) -> ! {
    // SAFETY: the bytes are live, and both calls are safe in a signal.
    unsafe {
        if PRINTED.swap(true, Ordering::Relaxed) {
            thread::sleep(PATIENCE);
        } else {
            libc::write(libc::STDERR_FILENO, message.as_ptr().cast(), message.len());
        }
        libc::_exit(1)
    }
}
