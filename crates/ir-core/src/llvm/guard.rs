//! Survives LLVM's fatal errors.
//!
//! LLVM ends the process when its fatal-error handler returns. So risky work runs on a thread of
//! its own, and the handler sends the message back and parks that thread for good. Each such error
//! leaks the thread and the module. The thread's large stack also lets LLVM recurse through deeply
//! nested input.

use std::cell::RefCell;
use std::ffi::{CStr, c_char};
use std::sync::{Once, mpsc};
use std::thread;

use llvm_sys::error_handling::LLVMInstallFatalErrorHandler;

use crate::{Error, Module, Result};

const STACK_BYTES: usize = 512 << 20;

thread_local! {
    static FATAL_SINK: RefCell<Option<mpsc::Sender<String>>> = const { RefCell::new(None) };
}

impl Module {
    /// Runs `work` on the module under the guard. After a fatal error the module is empty.
    pub(super) fn guarded<T: Send + 'static>(
        &mut self,
        work: impl FnOnce(&mut Module) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        static INSTALL: Once = Once::new();
        // SAFETY: the handler is a plain function, valid for the life of the process.
        INSTALL.call_once(|| unsafe { LLVMInstallFatalErrorHandler(Some(on_fatal_error)) });

        self.sweep();
        let mut module = std::mem::replace(self, Module::new(""));
        let (sink, fatal) = mpsc::channel();
        let worker = thread::Builder::new()
            .name("llvm".to_owned())
            .stack_size(STACK_BYTES)
            .spawn(move || {
                FATAL_SINK.set(Some(sink));
                let result = work(&mut module);
                FATAL_SINK.set(None);
                (module, result)
            })
            .map_err(|error| Error::Llvm(format!("cannot start a thread: {error}")))?;
        if let Ok(message) = fatal.recv() {
            return Err(Error::Llvm(message));
        }
        let (module, result) = worker.join().unwrap_or_else(|p| std::panic::resume_unwind(p));
        *self = module;
        match self.take_diagnostics() {
            Some(errors) => Err(Error::Llvm(errors)),
            None => result,
        }
    }
}

extern "C" fn on_fatal_error(reason: *const c_char) {
    // SAFETY: LLVM passes a C string.
    let message = unsafe { CStr::from_ptr(reason) }.to_string_lossy().trim_end().to_owned();
    let Some(sink) = FATAL_SINK.take() else {
        // Not our thread: behave as LLVM does without a handler.
        eprintln!("LLVM ERROR: {message}");
        return;
    };
    // The receiver waits for either this message or the end of the work.
    let _ = sink.send(message);
    loop {
        thread::park();
    }
}
