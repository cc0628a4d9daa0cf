//! Functions.

use llvm_sys::comdat::LLVMSetComdat;
use llvm_sys::core::*;

use super::{c_string, collect};
use crate::{Block, CallConv, Inst, Linkage, Module, Type, TypeKind, Value};

/// A function, with or without a body. As a [`Value`], it is the function's address.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Function<'m>(pub(super) Value<'m>);
value_subclass!(Function);

impl Module {
    /// Adds an external function of type `ty`, as yet without a body. A name that is taken gets a
    /// number added.
    #[doc(alias = "make_function")]
    #[track_caller]
    pub fn add_function<'m>(&'m self, name: &str, ty: Type<'m>) -> Function<'m> {
        let fits = matches!(ty.kind(), TypeKind::Function { .. });
        let fits = self.owns(ty.module) && self.require(fits, "a function needs a function type");
        let ty = if fits { ty } else { self.void().function(&[]) };
        // SAFETY: the module is live, and the type is a function type of its context.
        Function(self.value(unsafe { LLVMAddFunction(self.raw, c_string(name).as_ptr(), ty.raw) }))
    }

    /// The function of this name.
    pub fn function(&self, name: &str) -> Option<Function<'_>> {
        // SAFETY: the module is live, and LLVM reads exactly the name's bytes.
        let raw =
            unsafe { LLVMGetNamedFunctionWithLength(self.raw, name.as_ptr().cast(), name.len()) };
        self.maybe_value(raw).map(Function)
    }

    /// The function of this name, which is added if it is missing and must have type `ty` if not.
    #[track_caller]
    pub fn declare_function<'m>(&'m self, name: &str, ty: Type<'m>) -> Function<'m> {
        let Some(function) = self.function(name) else { return self.add_function(name, ty) };
        if function.function_type() != ty {
            self.report_mistake(format!(
                "`{name}` has type {}, not {ty}",
                function.function_type()
            ));
        }
        function
    }

    /// Declares the LLVM intrinsic `name`, such as `llvm.sqrt`, for the types that complete its
    /// name. `ty` is its function type, which the verifier checks.
    #[track_caller]
    pub fn declare_intrinsic<'m>(
        &'m self,
        name: &str,
        overloads: &[Type<'m>],
        ty: Type<'m>,
    ) -> Function<'m> {
        // Asking LLVM for the declaration would read past a list of overloads that is too short.
        let full: String = overloads.iter().map(|ty| format!(".{}", ty.mangled())).collect();
        self.declare_function(&format!("{name}{full}"), ty)
    }
}

impl Type<'_> {
    /// The type as it is spelled in the name of an intrinsic or of a kernel operation.
    pub fn mangled(self) -> String {
        match self.kind() {
            TypeKind::Float(bits) => format!("f{bits}"),
            TypeKind::Pointer(space) => format!("p{space}"),
            TypeKind::Vector { element, lanes } => format!("v{lanes}{}", element.mangled()),
            TypeKind::Array { element, len } => format!("a{len}{}", element.mangled()),
            TypeKind::Struct { fields, .. } => match self.struct_name() {
                Some(name) => format!("s_{name}s"),
                None => format!("sl_{}s", fields.iter().map(|f| f.mangled()).collect::<String>()),
            },
            TypeKind::Target { name, ints } => {
                let ints: String = ints.iter().map(|int| format!("_{int}")).collect();
                format!("t{}{ints}t", name.replace('.', "_"))
            }
            _ => match self.to_string().as_str() {
                "bfloat" => "bf16".to_owned(),
                "x86_fp80" => "f80".to_owned(),
                "fp128" => "f128".to_owned(),
                "ppc_fp128" => "ppcf128".to_owned(),
                other => other.to_owned(),
            },
        }
    }
}

impl<'m> Function<'m> {
    /// The type of the function itself, rather than of its address.
    pub fn function_type(self) -> Type<'m> {
        // SAFETY: the function is live.
        self.module.wrap_type(unsafe { LLVMGlobalGetValueType(self.raw) })
    }

    /// The type that the function returns.
    pub fn result_type(self) -> Type<'m> {
        // SAFETY: the type is a live function type.
        self.module.wrap_type(unsafe { LLVMGetReturnType(self.function_type().raw) })
    }

    /// The parameters, in order.
    pub fn params(self) -> Vec<Value<'m>> {
        let module = self.module;
        // SAFETY: the function is live, and so are its parameters.
        unsafe {
            collect(LLVMGetFirstParam(self.raw), |p| LLVMGetNextParam(p), |p| module.value(p))
        }
    }

    /// The parameter at `index`.
    #[track_caller]
    pub fn param(self, index: usize) -> Value<'m> {
        let param = self.params().get(index).copied();
        self.module.require(param.is_some(), "the function has no such parameter");
        param.unwrap_or_else(|| self.module.i32().poison())
    }

    /// Whether the function has a body.
    pub fn is_defined(self) -> bool {
        self.entry().is_some()
    }

    /// Whether the body does nothing but return, with no result.
    #[doc(alias = "func_is_empty")]
    pub fn is_empty(self) -> bool {
        let first = self.entry().and_then(Block::first_inst);
        first.is_some_and(|inst| matches!(inst.kind(), crate::InstKind::Return { value: None }))
    }

    /// Whether this is one of LLVM's intrinsics.
    pub fn is_intrinsic(self) -> bool {
        // SAFETY: the function is live.
        unsafe { LLVMGetIntrinsicID(self.raw) != 0 }
    }

    /// An intrinsic's name without its types, such as `llvm.sqrt` for `llvm.sqrt.f32`.
    pub fn intrinsic_name(self) -> Option<&'static str> {
        let mut len = 0;
        // SAFETY: the function is live. A valid id's base name is ASCII in a static table.
        unsafe {
            let id = Some(LLVMGetIntrinsicID(self.raw)).filter(|&id| id != 0)?;
            let name = LLVMIntrinsicGetName(id, &mut len);
            std::str::from_utf8(std::slice::from_raw_parts(name.cast(), len)).ok()
        }
    }

    /// The first block, if there is a body.
    pub fn entry(self) -> Option<Block<'m>> {
        // SAFETY: the function is live.
        let raw = unsafe { LLVMGetFirstBasicBlock(self.raw) };
        (!raw.is_null()).then_some(Block { raw, module: self.module })
    }

    /// The block that is listed last, if there is a body.
    pub fn last_block(self) -> Option<Block<'m>> {
        // SAFETY: the function is live.
        let raw = unsafe { LLVMGetLastBasicBlock(self.raw) };
        (!raw.is_null()).then_some(Block { raw, module: self.module })
    }

    /// The blocks, in the order that they are listed in.
    pub fn blocks(self) -> Vec<Block<'m>> {
        let wrap = |raw| Block { raw, module: self.module };
        // SAFETY: the function is live, and so are its blocks.
        unsafe { collect(LLVMGetFirstBasicBlock(self.raw), |b| LLVMGetNextBasicBlock(b), wrap) }
    }

    /// All instructions, block by block.
    pub fn insts(self) -> Vec<Inst<'m>> {
        self.blocks().into_iter().flat_map(Block::insts).collect()
    }

    /// The calls that have this function as their callee.
    pub fn callers(self) -> Vec<Inst<'m>> {
        let mut seen = rustc_hash::FxHashSet::default();
        let mut calls = self.inst_users();
        calls.retain(|&call| call.callee() == Some(self) && seen.insert(call));
        calls
    }

    /// Adds an empty block at the end.
    pub fn append_block(self, name: &str) -> Block<'m> {
        let (module, name) = (self.module, c_string(name));
        // A swept function would free its blocks, which phis elsewhere may name.
        let parent = if self.is_erased() { module.graveyard } else { self.raw };
        // SAFETY: the function is live in this context.
        let raw = unsafe { LLVMAppendBasicBlockInContext(module.context, parent, name.as_ptr()) };
        Block { raw, module }
    }

    /// The calling convention.
    pub fn call_conv(self) -> CallConv {
        // SAFETY: the function is live.
        CallConv(unsafe { LLVMGetFunctionCallConv(self.raw) })
    }

    /// Sets the calling convention of the function and of all calls to it. LLVM would silently
    /// turn a call that disagrees into undefined behaviour.
    #[doc(alias = "mark_fast_func_call")]
    pub fn set_call_conv(self, conv: CallConv) {
        // SAFETY: the function is live, and the number is cut to the 10 bits that LLVM keeps.
        unsafe { LLVMSetFunctionCallConv(self.raw, conv.0 & 1023) };
        self.callers().into_iter().for_each(|call| call.set_call_conv(conv));
    }

    /// Who can see the function.
    pub fn linkage(self) -> Linkage {
        self.0.symbol_linkage()
    }

    /// Sets who can see the function.
    #[doc(alias = "Linkage")]
    pub fn set_linkage(self, linkage: Linkage) {
        self.0.set_symbol_linkage(linkage);
    }

    /// Erases the body, leaving an external declaration.
    #[doc(alias = "delete_func_body")]
    pub fn delete_body(self) {
        self.blocks().into_iter().for_each(Block::erase);
        self.set_linkage(Linkage::External);
        // SAFETY: the function is live, and null removes what a declaration may not have.
        unsafe {
            LLVMGlobalClearMetadata(self.raw);
            LLVMSetComdat(self.raw, std::ptr::null_mut());
            if LLVMHasPersonalityFn(self.raw) != 0 {
                LLVMSetPersonalityFn(self.raw, std::ptr::null_mut());
            }
        }
    }

    /// Forgets its section, its garbage collector, and any bytes around its code.
    pub(crate) fn clear_placement(self) {
        // SAFETY: the function is live, and null removes each of these.
        unsafe {
            LLVMSetSection(self.raw, c"".as_ptr());
            LLVMSetGC(self.raw, std::ptr::null());
            if LLVMHasPrefixData(self.raw) != 0 {
                LLVMSetPrefixData(self.raw, std::ptr::null_mut());
            }
            if LLVMHasPrologueData(self.raw) != 0 {
                LLVMSetPrologueData(self.raw, std::ptr::null_mut());
            }
        }
    }

    /// Takes the function out of the module and frees its name. Remaining uses become poison.
    pub fn erase(self) {
        if self.raw != self.module.graveyard {
            self.delete_body();
            self.attributes().clear();
            (0..self.params().len()).for_each(|index| self.attributes().of_param(index).clear());
            self.0.park_symbol();
        }
    }
}
