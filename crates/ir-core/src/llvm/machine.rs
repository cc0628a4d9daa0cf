//! LLVM's target machines. One takes milliseconds to build its tables, so some are kept for reuse.

use std::ffi::CStr;
use std::ptr;
use std::sync::{Mutex, Once, PoisonError};

use llvm_sys::support::LLVMParseCommandLineOptions;
use llvm_sys::target::*;
use llvm_sys::target_machine::*;

use super::{c_string, take_message};
use crate::{Error, Module, OptLevel, Result, TargetMachine, miscompiles};

const MOST_IDLE: usize = 8;

static IDLE: Mutex<Vec<(TargetMachine, Idle)>> = Mutex::new(Vec::new());

struct Idle(LLVMTargetMachineRef);

// SAFETY: a machine is tied to no thread, and has one user at a time.
unsafe impl Send for Idle {}

pub(super) struct Machine {
    pub(super) raw: LLVMTargetMachineRef,
    target: TargetMachine,
}

impl Machine {
    pub(super) fn new(target: &TargetMachine) -> Result<Self> {
        let mut idle = IDLE.lock().unwrap_or_else(PoisonError::into_inner);
        let found = idle.iter().position(|(own, _)| own == target).map(|at| idle.remove(at));
        drop(idle);
        found.map_or_else(|| Self::build(target), |(target, Idle(raw))| Ok(Self { raw, target }))
    }

    fn build(target: &TargetMachine) -> Result<Self> {
        static REGISTER: Once = Once::new();
        // SAFETY: these fill LLVM's registry and options, once, before anything here reads them.
        REGISTER.call_once(|| unsafe {
            LLVM_InitializeAllTargetInfos();
            LLVM_InitializeAllTargets();
            LLVM_InitializeAllTargetMCs();
            LLVM_InitializeAllAsmPrinters();
            LLVM_InitializeAllAsmParsers();
            let args = [c"kernelsmith"].into_iter().chain(miscompiles::OPTIONS);
            let args = Vec::from_iter(args.map(CStr::as_ptr));
            LLVMParseCommandLineOptions(args.len() as i32, args.as_ptr(), c"".as_ptr());
        });
        let level = match target.opt_level {
            OptLevel::O0 => LLVMCodeGenOptLevel::LLVMCodeGenLevelNone,
            OptLevel::O1 => LLVMCodeGenOptLevel::LLVMCodeGenLevelLess,
            OptLevel::O2 => LLVMCodeGenOptLevel::LLVMCodeGenLevelDefault,
            OptLevel::O3 => LLVMCodeGenOptLevel::LLVMCodeGenLevelAggressive,
        };
        let triple = c_string(&target.triple);
        let (mut backend, mut message) = (ptr::null_mut(), ptr::null_mut());
        // SAFETY: LLVM copies the strings, and `backend` is used only once it is found.
        let raw = unsafe {
            if LLVMGetTargetFromTriple(triple.as_ptr(), &mut backend, &mut message) != 0 {
                return Err(Error::Llvm(take_message(message)));
            }
            LLVMCreateTargetMachine(
                backend,
                triple.as_ptr(),
                c_string(&target.cpu).as_ptr(),
                c_string(&target.features).as_ptr(),
                level,
                LLVMRelocMode::LLVMRelocPIC,
                LLVMCodeModel::LLVMCodeModelDefault,
            )
        };
        if raw.is_null() {
            return Err(Error::Llvm(format!("there is no code generator for {}", target.triple)));
        }
        Ok(Self { raw, target: target.clone() })
    }

    /// Gives the module this machine's triple and data layout.
    pub(super) fn claim(&self, module: &Module) {
        // SAFETY: the machine is live, and the layout and its text are ours to free.
        let layout = unsafe {
            let data = LLVMCreateTargetDataLayout(self.raw);
            let text = take_message(LLVMCopyStringRepOfTargetData(data));
            LLVMDisposeTargetData(data);
            text
        };
        module.set_triple_and_layout(&self.target.triple, &layout);
    }
}

impl Drop for Machine {
    fn drop(&mut self) {
        let mut spare = Some(self.raw);
        // The GPUs' machines remember things of the modules that they have compiled.
        if self.target.triple.starts_with("x86_64") {
            let mut idle = IDLE.lock().unwrap_or_else(PoisonError::into_inner);
            idle.push((self.target.clone(), Idle(self.raw)));
            spare = (idle.len() > MOST_IDLE).then(|| idle.remove(0).1.0);
        }
        if let Some(raw) = spare {
            // SAFETY: nothing else refers to this machine.
            unsafe { LLVMDisposeTargetMachine(raw) };
        }
    }
}
