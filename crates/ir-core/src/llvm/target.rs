//! LLVM's passes and code generators.

use std::ffi::CStr;
use std::ptr;

use llvm_sys::error::{LLVMDisposeErrorMessage, LLVMGetErrorMessage};
use llvm_sys::target_machine::*;
use llvm_sys::transforms::pass_builder::*;

use super::clock::in_llvm;
use super::machine::Machine;
use super::serialize::MemoryBuffer;
use super::{c_string, take_message};
use crate::{Error, Module, Result, miscompiles};

/// How hard to optimise.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum OptLevel {
    /// Not at all.
    O0,
    /// Quickly.
    O1,
    /// Thoroughly.
    #[default]
    O2,
    /// At the cost of larger code too.
    O3,
}

/// A machine to generate position-independent code for.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct TargetMachine {
    /// LLVM's target triple.
    pub triple: String,
    /// LLVM's name for the processor.
    pub cpu: String,
    /// Features to add to or take from the processor's, such as `+avx2,-fma`.
    pub features: String,
    /// The code generator's effort.
    pub opt_level: OptLevel,
}

impl TargetMachine {
    /// A target with the processor's own features.
    pub fn new(triple: impl Into<String>, cpu: impl Into<String>) -> Self {
        let (triple, cpu) = (triple.into(), cpu.into());
        Self { triple, cpu, features: String::new(), opt_level: OptLevel::default() }
    }
}

impl Module {
    /// Gives the module the target's triple and data layout.
    pub fn set_target(&mut self, target: &TargetMachine) -> Result<()> {
        let target = target.clone();
        self.guarded(move |module| Machine::new(&target).map(|machine| machine.claim(module)))
    }

    /// Verifies the module, then runs a pipeline of LLVM's passes, written as for `opt -passes`.
    ///
    /// ```
    /// let text = "define i32 @two() { %sum = add i32 1, 1\n ret i32 %sum }";
    /// let mut module = ir_core::Module::parse("two.ll", text)?;
    /// module.run_passes("instsimplify")?;
    /// assert!(module.to_string().contains("ret i32 2"));
    /// # Ok::<(), ir_core::Error>(())
    /// ```
    pub fn run_passes(&mut self, pipeline: &str) -> Result<()> {
        self.run_pipeline(pipeline, None)
    }

    /// Like [`run_passes`](Self::run_passes), with the target's costs to guide the passes.
    ///
    /// LLVM 22's `instcombine` can move a masked load past a store. That is prevented for the loads
    /// that the module has now, so end a pipeline after `loop-vectorize`, and start another.
    pub fn run_passes_for(&mut self, target: &TargetMachine, pipeline: &str) -> Result<()> {
        self.run_pipeline(pipeline, Some(target.clone()))
    }

    fn run_pipeline(&mut self, pipeline: &str, target: Option<TargetMachine>) -> Result<()> {
        let may_move_loads = pipeline.contains("instcombine") || pipeline.contains("<O");
        let pipeline = c_string(pipeline);
        self.guarded(move |module| {
            module.verify()?;
            let machine = target.as_ref().map(Machine::new).transpose()?;
            let machine = machine.as_ref().map_or(ptr::null_mut(), |machine| machine.raw);
            let has_pins = may_move_loads && module.pin_masked_loads();
            // SAFETY: the module is valid and no handle exists. The options and error are ours.
            unsafe {
                let options = LLVMCreatePassBuilderOptions();
                let error =
                    in_llvm(|| LLVMRunPasses(module.raw, pipeline.as_ptr(), machine, options));
                LLVMDisposePassBuilderOptions(options);
                if has_pins {
                    module.unpin_masked_loads();
                }
                if error.is_null() {
                    return Ok(());
                }
                let message = LLVMGetErrorMessage(error);
                let text = CStr::from_ptr(message).to_string_lossy().into_owned();
                LLVMDisposeErrorMessage(message);
                Err(Error::Llvm(text))
            }
        })
    }

    /// Compiles the module to an object file. The code generator rewrites IR, so this consumes it.
    pub fn into_object(self, target: &TargetMachine) -> Result<Vec<u8>> {
        self.generate(target, LLVMCodeGenFileType::LLVMObjectFile)
    }

    /// Compiles the module to assembly text.
    #[doc(alias = "dumpasm")]
    pub fn into_assembly(self, target: &TargetMachine) -> Result<String> {
        let text = self.generate(target, LLVMCodeGenFileType::LLVMAssemblyFile)?;
        Ok(String::from_utf8_lossy(&text).into_owned())
    }

    fn generate(mut self, target: &TargetMachine, format: LLVMCodeGenFileType) -> Result<Vec<u8>> {
        let target = target.clone();
        self.guarded(move |module| {
            Machine::new(&target)?.claim(module);
            module.verify()?;
            let machine = Machine::new(&miscompiles::avoid(module, &target))?;
            module.check_mistakes()?;
            module.sweep();
            let (mut message, mut buffer) = (ptr::null_mut(), ptr::null_mut());
            // SAFETY: the module is valid and no handle exists. The buffer and message are ours.
            unsafe {
                let (error, output) = (&raw mut message, &raw mut buffer);
                let (machine, raw) = (machine.raw, module.raw);
                let emit =
                    || LLVMTargetMachineEmitToMemoryBuffer(machine, raw, format, error, output);
                match in_llvm(emit) {
                    0 => Ok(MemoryBuffer(buffer).to_vec()),
                    _ => Err(Error::Llvm(take_message(message))),
                }
            }
        })
    }
}
