//! Keeps masked loads where they are while LLVM's passes run.
//!
//! LLVM 22's `instcombine` folds `select m, (masked.load p, m), y` into a new load at the place of
//! the select, even past a store to `p` (215453). It leaves alone a load that has a second use.

use crate::{Builder, Function, Inst, Module};

const PIN: &str = "llvm.fake.use";

impl Module {
    /// Gives each masked load a second use. Returns whether there was one.
    pub(crate) fn pin_masked_loads(&self) -> bool {
        let mut loads = self.calls_of("llvm.masked.load");
        loads.retain(|load| load.is_used());
        for &load in &loads {
            let pin = self.declare_intrinsic(PIN, &[], self.void().variadic_function(&[]));
            Builder::after(load).call(pin, &[*load]);
        }
        !loads.is_empty()
    }

    pub(crate) fn unpin_masked_loads(&self) {
        self.calls_of(PIN).into_iter().for_each(Inst::erase);
        if let Some(pin) = self.function(PIN) {
            pin.erase();
        }
    }

    fn calls_of(&self, intrinsic: &str) -> Vec<Inst<'_>> {
        let callees =
            self.functions().into_iter().filter(|f| f.intrinsic_name() == Some(intrinsic));
        callees.flat_map(Function::callers).collect()
    }
}
