//! What compiled code may call in the host.

use std::ffi::CString;
use std::fmt;
use std::sync::Arc;

use ir_core::{Function, Module};
use rustc_hash::FxHashMap;

use super::prototype::{Prototype, RustSignature};
use super::{Engine, HostFunction};
use crate::Result;
use crate::loader::runtime_symbol;

type Resolver = dyn Fn(&str) -> Option<*const u8> + Send + Sync;

#[derive(Clone, Default)]
pub(super) struct HostSymbols {
    mapped: FxHashMap<String, (usize, Option<RustSignature>)>,
    resolvers: Vec<Arc<Resolver>>,
}

impl Engine {
    /// Lets compiled code call `function` as `name`. A module that declares it with another type
    /// is refused.
    ///
    /// ```
    /// extern "C" fn twice(x: i32) -> i32 {
    ///     2 * x
    /// }
    ///
    /// let twice = twice as extern "C" fn(_) -> _;
    /// // SAFETY: the function takes any number, on any thread.
    /// let engine = unsafe { cpu_jit::Engine::new().with_function("twice", twice) };
    /// let module = engine.new_module("demo")?;
    /// let declared = engine.declare(&module, "twice").unwrap();
    /// assert_eq!(declared.function_type().to_string(), "i32 (i32)");
    /// # Ok::<(), cpu_jit::Error>(())
    /// ```
    ///
    /// # Safety
    /// The function stays loaded, and is sound to call as the engine's code will call it.
    #[doc(alias = "add_function_mapping")]
    pub unsafe fn with_function<F: HostFunction>(mut self, name: &str, function: F) -> Self {
        let entry = (function.address().expose_provenance(), Some(RustSignature::of::<F>()));
        self.symbols.mapped.insert(name.to_owned(), entry);
        self
    }

    /// Gives the symbol `name`, a variable or a function of any type, an address.
    ///
    /// # Safety
    /// What is there suits the engine's code, for as long as that runs.
    pub unsafe fn with_symbol(mut self, name: &str, address: *const u8) -> Self {
        self.symbols.mapped.insert(name.to_owned(), (address.expose_provenance(), None));
        self
    }

    /// Asks `resolver` for each symbol that is still in use after optimisation and has no other
    /// definition. Resolvers are asked in the order that they were added in. The engine's code
    /// keeps them alive, and so whatever they own.
    ///
    /// # Safety
    /// Each address that it gives is fit for [`with_symbol`](Self::with_symbol).
    #[doc(alias = "InstallLazyFunctionCreator")]
    pub unsafe fn with_resolver(
        mut self,
        resolver: impl Fn(&str) -> Option<*const u8> + Send + Sync + 'static,
    ) -> Self {
        self.symbols.resolvers.push(Arc::new(resolver));
        self
    }

    /// Adds a resolver for all that the process's shared libraries export, such as `sinf`,
    /// `malloc` and `printf`.
    ///
    /// # Safety
    /// The engine's code declares and uses them rightly, and their libraries stay loaded.
    pub unsafe fn with_process_symbols(self) -> Self {
        let look_up = |name: &str| {
            let name = CString::new(name).ok()?;
            // SAFETY: the name is a C string.
            let address = unsafe { libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr()) };
            (!address.is_null()).then_some(address.cast_const().cast())
        };
        // SAFETY: the caller vouches for the use of the symbols.
        unsafe { self.with_resolver(look_up) }
    }

    /// Declares in `module` a function given to [`with_function`](Self::with_function), with the
    /// IR type that matches its Rust type.
    #[track_caller]
    pub fn declare<'m>(&self, module: &'m Module, name: &str) -> Option<Function<'m>> {
        let signature = self.symbols.mapped.get(name)?.1?;
        Some(module.declare_function(name, signature.to_type(module)))
    }
}

impl HostSymbols {
    pub(super) fn resolve(&self, name: &str) -> Option<usize> {
        let mapped = self.mapped.get(name).map(|&(address, _)| address);
        mapped.or_else(|| runtime_symbol(name)).or_else(|| {
            self.resolvers
                .iter()
                .find_map(|resolve| resolve(name))
                .map(<*const u8>::expose_provenance)
        })
    }

    /// Checks the declarations of mapped functions, and makes their calls follow the C ABI.
    pub(super) fn check_declarations(&self, module: &Module) -> Result<()> {
        for function in module.functions().into_iter().filter(|f| !f.is_defined()) {
            let name = function.name();
            let Some(&(_, Some(signature))) = self.mapped.get(&name) else { continue };
            Prototype::of(function).check(&name, signature)?;
            signature.mark_extensions(function);
            // LLVM must not fold a call of the host's `sin` as if it were the C library's.
            function.attributes().add("nobuiltin");
        }
        Ok(())
    }

    /// A handle on whatever the resolvers own.
    pub(super) fn keep_alive(&self) -> impl Send + Sync + use<> {
        self.resolvers.clone()
    }
}

impl fmt::Debug for HostSymbols {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} mapped, {} resolvers", self.mapped.len(), self.resolvers.len())
    }
}
