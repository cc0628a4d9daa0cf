//! Compares a function's type in IR with its type in Rust.

use ir_core::{Attributes, CallConv, Function, Module, Type, TypeKind};
use rustc_hash::FxHashMap;

use super::{FnSignature, is_export};
use crate::{Error, Result};

/// How a Rust type crosses into compiled code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum AbiKind {
    /// `()`, which is `void`.
    Void,
    /// `bool`, which is `i1`.
    Bool,
    /// A signed integer of so many bits.
    Signed(u32),
    /// An unsigned integer of so many bits.
    Unsigned(u32),
    /// A float of so many bits.
    Float(u32),
    /// A thin pointer.
    Pointer,
}

impl AbiKind {
    fn to_type(self, module: &Module) -> Type<'_> {
        match self {
            Self::Void => module.void(),
            Self::Bool => module.i1(),
            Self::Signed(bits) | Self::Unsigned(bits) => module.int(bits),
            Self::Float(bits) => module.float(bits),
            Self::Pointer => module.ptr(),
        }
    }

    /// The Rust types that can stand for a parameter or a result.
    fn fitting(ty: Type<'_>, attributes: Attributes<'_>) -> Vec<Self> {
        let (signed, unsigned) = (attributes.has("signext"), attributes.has("zeroext"));
        match ty.kind() {
            // These travel on the stack or in registers of their own.
            _ if ["byval", "inalloca", "preallocated", "nest"]
                .iter()
                .any(|a| attributes.has(a)) =>
            {
                vec![]
            }
            TypeKind::Void => vec![Self::Void],
            TypeKind::Int(1) if !signed => vec![Self::Bool],
            TypeKind::Int(bits @ (8 | 16)) if signed => vec![Self::Signed(bits)],
            TypeKind::Int(bits @ (8 | 16)) if unsigned => vec![Self::Unsigned(bits)],
            TypeKind::Int(bits) => vec![Self::Signed(bits), Self::Unsigned(bits)],
            TypeKind::Float(bits) => vec![Self::Float(bits)],
            TypeKind::Pointer(0) => vec![Self::Pointer],
            _ => vec![],
        }
    }
}

/// A function's type in Rust.
#[derive(Clone, Copy)]
pub(super) struct RustSignature {
    params: &'static [AbiKind],
    result: AbiKind,
    name: &'static str,
}

impl RustSignature {
    pub(super) fn of<F: FnSignature>() -> Self {
        Self { params: F::PARAMS, result: F::RESULT, name: std::any::type_name::<F>() }
    }

    #[track_caller]
    pub(super) fn to_type(self, module: &Module) -> Type<'_> {
        let params: Vec<_> = self.params.iter().map(|param| param.to_type(module)).collect();
        self.result.to_type(module).function(&params)
    }

    /// A Rust function takes it that its caller has widened each small integer to 32 bits.
    pub(super) fn mark_extensions(self, function: Function<'_>) {
        for (index, param) in self.params.iter().enumerate() {
            let attributes = function.attributes().of_param(index);
            match param {
                AbiKind::Signed(..32) => attributes.add("signext"),
                AbiKind::Unsigned(..32) | AbiKind::Bool => attributes.add("zeroext"),
                _ => {}
            }
        }
    }
}

/// What is remembered of a function's type in IR once its module is gone.
pub(super) struct Prototype {
    /// For the result and then each parameter, the Rust types that fit.
    fitting: Vec<Vec<AbiKind>>,
    text: String,
}

impl Prototype {
    pub(super) fn of(function: Function<'_>) -> Self {
        let (ty, attributes) = (function.function_type(), function.attributes());
        let params = function.params().into_iter().enumerate();
        let mut slots = vec![(function.result_type(), attributes.of_result())];
        slots.extend(params.map(|(index, param)| (param.ty(), attributes.of_param(index))));
        let mut fitting: Vec<_> = slots.iter().map(|&(ty, of)| AbiKind::fitting(ty, of)).collect();

        let mut text = ty.to_string();
        for attribute in ["byval", "signext", "zeroext"] {
            if slots.iter().any(|(_, attributes)| attributes.has(attribute)) {
                text += &format!(" with {attribute}");
            }
        }
        if function.call_conv() != CallConv::C {
            text += " with a calling convention other than C's";
            fitting.clear();
        }
        if matches!(ty.kind(), TypeKind::Function { variadic: true, .. }) {
            fitting.clear();
        }
        Self { fitting, text }
    }

    pub(super) fn check(&self, name: &str, rust: RustSignature) -> Result<()> {
        let kinds = std::iter::once(&rust.result).chain(rust.params);
        if self.fitting.len() == 1 + rust.params.len()
            && self.fitting.iter().zip(kinds).all(|(fitting, kind)| fitting.contains(kind))
        {
            return Ok(());
        }
        Err(Error::Signature { name: name.to_owned(), ir: self.text.clone(), rust: rust.name })
    }
}

/// The prototypes of a module's exported functions.
#[derive(Default)]
pub(super) struct Prototypes(FxHashMap<String, Prototype>);

impl Prototypes {
    pub(super) fn of_exports(module: &Module) -> Self {
        let exports = module.functions().into_iter().filter(|&function| is_export(function));
        Self(exports.map(|function| (function.name(), Prototype::of(function))).collect())
    }

    pub(super) fn get(&self, name: &str) -> Option<&Prototype> {
        self.0.get(name)
    }
}
