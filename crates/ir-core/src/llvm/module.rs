//! The owner of all IR.

use std::cell::RefCell;
use std::ffi::{CStr, c_void};
use std::panic::Location;
use std::ptr;

use llvm_sys::LLVMDiagnosticSeverity;
use llvm_sys::analysis::{LLVMVerifierFailureAction, LLVMVerifyModule};
use llvm_sys::core::*;
use llvm_sys::debuginfo::LLVMDisposeDIBuilder;
use llvm_sys::prelude::*;
use rustc_hash::FxHashSet;

use super::function::Function;
use super::global::Global;
use super::{c_string, collect, take_message};
use crate::{Error, Result, Value};

/// A unit of LLVM IR, with a context of its own. It can move between threads.
///
/// Misusing a handle or a builder never panics. The module keeps the first such mistake, and
/// [`verify`](Self::verify) and everything that compiles the module return it.
#[doc(alias = "PerThreadInfo")]
pub struct Module {
    pub(super) raw: LLVMModuleRef,
    pub(super) context: LLVMContextRef,
    pub(super) builder: LLVMBuilderRef,
    /// A function of a second module, which holds erased blocks for as long as phis may name them.
    pub(super) graveyard: LLVMValueRef,
    pub(super) erased_insts: RefCell<Vec<LLVMValueRef>>,
    pub(super) erased_symbols: RefCell<FxHashSet<LLVMValueRef>>,
    /// One for each [`DebugUnit`](crate::DebugUnit).
    pub(super) debug_builders: RefCell<Vec<LLVMDIBuilderRef>>,
    mistake: RefCell<Option<Error>>,
    /// Errors that LLVM reported. Boxed, because the context's handler points at it.
    diagnostics: Box<RefCell<Vec<String>>>,
}

// SAFETY: the context is this module's alone and LLVM ties none of it to a thread. Handles borrow
// the module, which is not `Sync`, so they cannot stay behind.
unsafe impl Send for Module {}

impl Module {
    /// An empty module, with LLVM's default layout and no target.
    #[doc(alias = "new_module")]
    pub fn new(name: &str) -> Self {
        let diagnostics = Box::<RefCell<Vec<String>>>::default();
        let sink = ptr::from_ref(&*diagnostics).cast_mut().cast();
        // SAFETY: every object is made here, and `sink` is freed only after the context.
        unsafe {
            let context = LLVMContextCreate();
            LLVMContextSetDiagnosticHandler(context, Some(record_diagnostic), sink);
            let holder = LLVMModuleCreateWithNameInContext(c"".as_ptr(), context);
            let nullary = LLVMFunctionType(LLVMVoidTypeInContext(context), ptr::null_mut(), 0, 0);
            Self {
                raw: LLVMModuleCreateWithNameInContext(c_string(name).as_ptr(), context),
                context,
                builder: LLVMCreateBuilderInContext(context),
                graveyard: LLVMAddFunction(holder, c"erased".as_ptr(), nullary),
                erased_insts: RefCell::default(),
                erased_symbols: RefCell::default(),
                debug_builders: RefCell::default(),
                mistake: RefCell::default(),
                diagnostics,
            }
        }
    }

    /// Returns the first mistake made in building the module, or else what LLVM's verifier finds.
    pub fn verify(&self) -> Result<()> {
        self.check_mistakes()?;
        let mut message = ptr::null_mut();
        let action = LLVMVerifierFailureAction::LLVMReturnStatusAction;
        // SAFETY: the module is live, and the message is ours to free.
        let (broken, message) =
            unsafe { (LLVMVerifyModule(self.raw, action, &mut message), take_message(message)) };
        if broken != 0 {
            return Err(Error::Invalid(message.lines().take(12).collect::<Vec<_>>().join("\n")));
        }
        // The verifier accepts these, and code generators treat them as ordinary calls.
        // Julia's and Intel's compilers have some of their own, which they lower themselves.
        let is_foreign = |name: &str| {
            ["llvm.julia.", "llvm.intel.subscript", "llvm.genx."]
                .iter()
                .any(|it| name.starts_with(it))
        };
        let unknown = |f: &Function<'_>| {
            !f.is_intrinsic() && f.name().starts_with("llvm.") && !is_foreign(&f.name())
        };
        match self.functions().into_iter().find(unknown) {
            Some(f) => Err(Error::Invalid(format!("`{}` is not an LLVM intrinsic", f.name()))),
            None => Ok(()),
        }
    }

    /// Whether a mistake has been recorded. Unlike [`verify`](Self::verify), this costs nothing.
    pub fn has_mistake(&self) -> bool {
        self.mistake.borrow().is_some()
    }

    pub(crate) fn check_mistakes(&self) -> Result<()> {
        self.mistake.borrow().clone().map_or(Ok(()), Err)
    }

    /// Records a mistake at the caller's line, unless there is one already. Builders layered on
    /// this crate's report their own misuse this way.
    #[track_caller]
    pub fn report_mistake(&self, message: impl Into<String>) {
        let loc = Location::caller().into();
        let mistake = Error::Build { message: message.into(), loc, emitting: None };
        self.mistake.borrow_mut().get_or_insert(mistake);
    }

    /// Notes which line of the user's language the mistake was made for.
    pub(crate) fn locate_mistake(&self, line: kernel_abi::SourceLoc) {
        if let Some(Error::Build { loc, emitting, .. }) = &mut *self.mistake.borrow_mut()
            && (&loc.file, loc.line) != (&line.file, line.line)
        {
            *emitting = Some(Box::new(line));
        }
    }

    /// Reports `message` as a mistake unless `condition` holds, and returns `condition`.
    #[track_caller]
    pub(crate) fn require(&self, condition: bool, message: &str) -> bool {
        if !condition {
            self.report_mistake(message);
        }
        condition
    }

    /// Whether a handle that borrows `owner` may be used here. It is a mistake if not.
    #[track_caller]
    pub(crate) fn owns(&self, owner: &Module) -> bool {
        self.require(ptr::eq(self, owner), "a handle belongs to another module")
    }

    /// The functions, declarations included, in order.
    pub fn functions(&self) -> Vec<Function<'_>> {
        // SAFETY: the module and each function in its list are live.
        let all = unsafe {
            collect(LLVMGetFirstFunction(self.raw), |f| LLVMGetNextFunction(f), |f| self.value(f))
        };
        all.into_iter().filter(|f| !f.is_erased()).map(Function).collect()
    }

    /// The global variables, in order.
    pub fn globals(&self) -> Vec<Global<'_>> {
        // SAFETY: the module and each global in its list are live.
        let all = unsafe {
            collect(LLVMGetFirstGlobal(self.raw), |g| LLVMGetNextGlobal(g), |g| self.value(g))
        };
        all.into_iter().filter(|g| !g.is_erased()).map(Global).collect()
    }

    /// The target triple, which is empty if none is set.
    pub fn triple(&self) -> String {
        // SAFETY: the module is live, and its string is copied at once.
        unsafe { CStr::from_ptr(LLVMGetTarget(self.raw)) }.to_string_lossy().into_owned()
    }

    /// The data layout, in LLVM's notation.
    pub fn data_layout(&self) -> String {
        // SAFETY: the module is live, and its string is copied at once.
        unsafe { CStr::from_ptr(LLVMGetDataLayoutStr(self.raw)) }.to_string_lossy().into_owned()
    }

    /// Sets the triple and the layout. LLVM aborts on a malformed layout, so it must be a known one.
    pub(crate) fn set_triple_and_layout(&self, triple: &str, layout: &str) {
        // SAFETY: the module is live, and both strings are copied.
        unsafe {
            LLVMSetTarget(self.raw, c_string(triple).as_ptr());
            LLVMSetDataLayout(self.raw, c_string(layout).as_ptr());
        }
    }

    /// The assembly text outside the module's functions, which is empty if there is none.
    pub fn inline_assembly(&self) -> String {
        let mut len = 0;
        // SAFETY: the module is live, and its text has that many bytes.
        unsafe { super::copy_text(LLVMGetModuleInlineAsm(self.raw, &mut len), len) }
    }

    /// Makes every use of the function or global `old`, in constants too, a use of `new`.
    ///
    /// `pick` returns `(old, new)`, where `new` is a constant of the same type that does not
    /// contain `old`. This frees constants, which is why no other handle may exist.
    #[track_caller]
    pub fn replace_symbol(&mut self, pick: impl FnOnce(&Module) -> Option<(Value<'_>, Value<'_>)>) {
        let Some((old, new)) = pick(self) else { return };
        let fits = old.is_symbol() && new.is_constant() && old.ty() == new.ty();
        let fits = fits && !new.mentions(old);
        if self.owns(old.module) && self.require(fits, "a symbol's replacement does not fit") {
            // SAFETY: both are live constants of one type, and no handle outlives this call.
            unsafe { LLVMReplaceAllUsesWith(old.raw, new.raw) };
        }
    }

    /// Frees the instructions, functions and globals that were erased.
    pub fn sweep(&mut self) {
        // SAFETY: no handle exists. A parked instruction has no parent, operand or user, since
        // mutators refuse it. A parked symbol loses its last users here.
        unsafe {
            self.erased_insts.get_mut().drain(..).for_each(|inst| LLVMDeleteInstruction(inst));
            for symbol in self.erased_symbols.get_mut().drain() {
                LLVMReplaceAllUsesWith(symbol, LLVMGetPoison(LLVMTypeOf(symbol)));
                if LLVMIsAFunction(symbol).is_null() {
                    LLVMDeleteGlobal(symbol);
                } else {
                    LLVMDeleteFunction(symbol);
                }
            }
        }
    }

    /// The errors that LLVM reported since the last call, if any.
    pub(super) fn take_diagnostics(&self) -> Option<String> {
        Some(self.diagnostics.take().join("\n")).filter(|text| !text.is_empty())
    }

    pub(super) fn value(&self, raw: LLVMValueRef) -> Value<'_> {
        debug_assert!(!raw.is_null());
        Value { raw, module: self }
    }

    pub(super) fn maybe_value(&self, raw: LLVMValueRef) -> Option<Value<'_>> {
        (!raw.is_null()).then_some(Value { raw, module: self })
    }
}

impl Drop for Module {
    fn drop(&mut self) {
        // SAFETY: no handle exists, and disposing of the context frees both of its modules.
        unsafe {
            self.erased_insts.get_mut().drain(..).for_each(|inst| LLVMDeleteInstruction(inst));
            self.debug_builders.get_mut().drain(..).for_each(|b| LLVMDisposeDIBuilder(b));
            LLVMDisposeBuilder(self.builder);
            LLVMContextDispose(self.context);
        }
    }
}

impl std::fmt::Debug for Module {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let names: Vec<_> = self.functions().iter().map(|function| function.name()).collect();
        f.debug_struct("Module").field("functions", &names).finish_non_exhaustive()
    }
}

/// Without a handler, LLVM prints an error and exits.
extern "C" fn record_diagnostic(info: LLVMDiagnosticInfoRef, sink: *mut c_void) {
    // SAFETY: LLVM passes a live diagnostic and the pointer that `Module::new` gave it.
    unsafe {
        let severity = LLVMGetDiagInfoSeverity(info);
        if matches!(
            severity,
            LLVMDiagnosticSeverity::LLVMDSRemark | LLVMDiagnosticSeverity::LLVMDSNote
        ) {
            return;
        }
        let text = take_message(LLVMGetDiagInfoDescription(info));
        // Only `"warn-stack-size"` gives this warning, and whoever sets that means it as a limit.
        if severity == LLVMDiagnosticSeverity::LLVMDSError || text.contains("stack frame size") {
            (*sink.cast::<RefCell<Vec<String>>>()).borrow_mut().push(text);
        }
    }
}
