//! Pays LLVM's costs of first use on another core, while the caller does something else.

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use ir_core::Module;

use crate::{Isa, Result, pipeline};

/// Enough to reach the tables and the code that most kernels need.
const SAMPLE: &str = "define void @sample(ptr %data, i64 %count) {
entry:
    br label %loop
loop:
    %index = phi i64 [0, %entry], [%next, %loop]
    %at = getelementptr float, ptr %data, i64 %index
    %old = load <8 x float>, ptr %at
    %new = fmul <8 x float> %old, %old
    store <8 x float> %new, ptr %at
    %next = add i64 %index, 8
    %more = icmp ult i64 %next, %count
    br i1 %more, label %loop, label %done
done:
    ret void
}";

impl Isa {
    /// Runs `work`. The first call in a process has another core prepare LLVM for this ISA
    /// meanwhile, which takes several milliseconds off the first compilation.
    ///
    /// ```
    /// let source = cpu_jit::Isa::Host.warm_up_during(|| std::fs::read("Cargo.toml"));
    /// assert!(source.is_ok());
    /// ```
    #[doc(hidden)]
    pub fn warm_up_during<T>(self, work: impl FnOnce() -> T) -> T {
        static IS_WARM: AtomicBool = AtomicBool::new(false);
        let has_room = || thread::available_parallelism().is_ok_and(|cores| cores.get() > 1);
        if IS_WARM.swap(true, Ordering::Relaxed) || !has_room() {
            return work();
        }
        // A thread that outlived the call could still be in LLVM when the process exits.
        thread::scope(|scope| {
            // Any failure here will meet the real compilation too, which reports it.
            let _ = thread::Builder::new().spawn_scoped(scope, || self.compile_sample());
            work()
        })
    }

    fn compile_sample(self) -> Result<()> {
        let mut module = Module::parse("sample", SAMPLE)?;
        self.prepare(&mut module)?;
        module.run_passes_for(&self.target_machine(), pipeline::LLVM_PASSES)?;
        module.into_object(&self.target_machine())?;
        Ok(())
    }
}
