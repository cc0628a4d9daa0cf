//! The name that a library function is known by, and the names of its siblings.

use ir_core::{Builder, Function, Inst, Type, Value};

use crate::known::direct_callee;
use crate::runtime::types_of;

/// Gives a function, or one call, the name that its rule is found by.
const KNOWN_AS: &str = "enzyme_math";

/// A function's name, apart from what a front end has wrapped around it.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Symbol {
    pub(crate) plain: String,
    pub(crate) has_body: bool,
    /// What stands before and after the plain name in the module.
    wrapping: (String, String),
}

impl Symbol {
    /// The name that a function is known by, from its attribute or its own.
    #[doc(alias = "getFuncName")]
    pub(crate) fn of(function: Function<'_>) -> Self {
        let name = function.name();
        let (before, plain, after) = unwrap(&name);
        Self {
            plain: function.attributes().string(KNOWN_AS).unwrap_or_else(|| plain.to_owned()),
            has_body: function.is_defined(),
            wrapping: (before.to_owned(), after.to_owned()),
        }
    }

    /// The name that a call's function is known by, which the call's attribute overrides.
    #[doc(alias = "getFuncNameFromCall")]
    pub(crate) fn of_call(call: Inst<'_>) -> Option<Self> {
        let symbol = Self::of(direct_callee(call)?);
        Some(Self { plain: call.attributes().string(KNOWN_AS).unwrap_or(symbol.plain), ..symbol })
    }

    /// The name in the module of the same library's function `plain`.
    pub(crate) fn sibling(&self, plain: &str) -> String {
        format!("{}{plain}{}", self.wrapping.0, self.wrapping.1)
    }

    /// Calls the same library's function `plain`, which is declared if it is new.
    #[doc(alias = "getOrInsertPerCallingConv")]
    pub(crate) fn call<'m>(
        &self,
        b: &Builder<'m>,
        plain: &str,
        result: Type<'m>,
        args: &[Value<'m>],
    ) -> Value<'m> {
        let (module, name) = (b.module(), self.sibling(plain));
        let ty = result.function(&types_of(args));
        let function = module.function(&name).unwrap_or_else(|| module.add_function(&name, ty));
        b.call_indirect(ty, *function, args)
    }
}

/// Enzyme.jl names a function that it binds lazily `ejlstr$NAME$LIBRARY`.
#[doc(alias = "tripleSplitDollar")]
fn unwrap(name: &str) -> (&str, &str, &str) {
    let Some(start) = name.find('$').filter(|_| name.starts_with("ejl")) else {
        return ("", name, "");
    };
    let (before, rest) = name.split_at(start + 1);
    let (plain, after) = rest.split_at(rest.find('$').unwrap_or(rest.len()));
    (before, plain, after)
}
