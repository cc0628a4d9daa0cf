//! Survives LLVM's fatal errors.
//!
//! LLVM ends the process when its fatal-error handler returns. So risky work runs as a coroutine,
//! which the handler suspends for good. Each such error leaks the coroutine's stack and the module.
//! The large stack also lets LLVM recurse through deeply nested input.

use std::cell::Cell;
use std::ffi::{CStr, c_char};
use std::ptr;
use std::sync::{Mutex, Once, PoisonError};

use corosensei::stack::{DefaultStack, Stack};
use corosensei::{Coroutine, CoroutineResult, Yielder};
use llvm_sys::error_handling::LLVMInstallFatalErrorHandler;

use crate::{Error, Module, Result};

const STACK_BYTES: usize = 512 << 20;
const KEPT_BYTES: usize = 2 << 20;

/// Mapping a stack and touching its pages takes as long as a short list of passes.
static SPARE_STACK: Mutex<Option<DefaultStack>> = Mutex::new(None);

thread_local! {
    /// The way out of the coroutine that this thread is running, or null.
    static ESCAPE: Cell<*const Yielder<(), String>> = const { Cell::new(ptr::null()) };
}

/// Puts the outer coroutine's way out back, however the inner one ends.
struct OuterEscape(*const Yielder<(), String>);

impl Drop for OuterEscape {
    fn drop(&mut self) {
        ESCAPE.set(self.0);
    }
}

impl Module {
    /// Runs `work` on the module under the guard. After a fatal error the module is empty.
    pub(super) fn guarded<T: 'static>(
        &mut self,
        work: impl FnOnce(&mut Module) -> Result<T> + 'static,
    ) -> Result<T> {
        static INSTALL: Once = Once::new();
        // SAFETY: the handler is a plain function, valid for the life of the process.
        INSTALL.call_once(|| unsafe { LLVMInstallFatalErrorHandler(Some(on_fatal_error)) });

        let spare = || SPARE_STACK.lock().unwrap_or_else(PoisonError::into_inner);
        let stack = spare().take();
        let stack = stack
            .map_or_else(|| DefaultStack::new(STACK_BYTES), Ok)
            .map_err(|error| Error::Llvm(format!("cannot map a stack: {error}")))?;

        self.sweep();
        let mut module = std::mem::replace(self, Module::new(""));
        let _outer = OuterEscape(ESCAPE.get());
        let mut coroutine = Coroutine::with_stack(stack, move |escape, ()| {
            ESCAPE.set(escape);
            let result = work(&mut module);
            (module, result)
        });
        let (module, result) = match coroutine.resume(()) {
            CoroutineResult::Return(finished) => finished,
            CoroutineResult::Yield(message) => {
                // Dropping it would unwind through LLVM's frames.
                std::mem::forget(coroutine);
                return Err(Error::Llvm(message));
            }
        };
        let stack = coroutine.into_stack();
        release_deep_pages(&stack);
        *spare() = Some(stack);
        *self = module;
        match self.take_diagnostics() {
            Some(errors) => Err(Error::Llvm(errors)),
            None => result,
        }
    }
}

/// Gives back the memory that a deep recursion touched.
fn release_deep_pages(idle: &DefaultStack) {
    let start = ptr::without_provenance_mut(idle.base().get() - STACK_BYTES);
    // SAFETY: the pages are the stack's own, and nothing runs on it.
    unsafe { libc::madvise(start, STACK_BYTES - KEPT_BYTES, libc::MADV_DONTNEED) };
}

extern "C" fn on_fatal_error(reason: *const c_char) {
    // SAFETY: LLVM passes a C string.
    let message = unsafe { CStr::from_ptr(reason) }.to_string_lossy().trim_end().to_owned();
    // SAFETY: a pointer that is not null is into the stack of the coroutine that is running now.
    match unsafe { ESCAPE.get().as_ref() } {
        Some(escape) => escape.suspend(message),
        // Not our work: behave as LLVM does without a handler.
        None => eprintln!("LLVM ERROR: {message}"),
    }
}
