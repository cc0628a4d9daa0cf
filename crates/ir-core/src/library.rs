//! Bitcode libraries, of which a module pays only for what it uses.

use std::fmt;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::{CallConv, Error, Function, Linkage, Module, Result, Type, TypeKind};

/// A language's runtime library. It is checked once, and then shared by any number of modules
/// and threads.
///
/// ```
/// use ir_core::{Builder, Library, Module};
///
/// let library = Library::parse(
///     "runtime.ll",
///     "define i32 @used() { ret i32 1 }
///      define i32 @unused() { ret i32 2 }",
/// )?;
/// let mut module = Module::new("program");
/// let main = module.add_function("main", module.i32().function(&[]));
/// let b = Builder::at_end(main.append_block("entry"));
/// b.ret(b.call(library.declare(&module, "used").unwrap(), &[]));
/// module.link_library(&library)?;
/// assert!(module.function("used").unwrap().is_defined() && module.function("unused").is_none());
/// # Ok::<(), ir_core::Error>(())
/// ```
#[derive(Clone)]
pub struct Library {
    bitcode: Arc<[u8]>,
    functions: Arc<FxHashMap<String, (Shape, CallConv)>>,
}

impl Library {
    /// Reads a library, as bitcode or as text. Errors call it `name`.
    #[doc(alias = "module_from_bitcode")]
    pub fn parse(name: &str, ir: impl AsRef<[u8]>) -> Result<Self> {
        Self::new(&Module::parse(name, ir)?)
    }

    /// A library of what `module` defines.
    pub fn new(module: &Module) -> Result<Self> {
        let visible =
            |f: &Function<'_>| !matches!(f.linkage(), Linkage::Internal | Linkage::Private);
        let functions = module.functions().into_iter().filter(|f| f.is_defined() && visible(f));
        let functions =
            functions.map(|f| (f.name(), (Shape::of(f.function_type()), f.call_conv())));
        Ok(Self { bitcode: module.to_bitcode()?.into(), functions: Arc::new(functions.collect()) })
    }

    /// The names of the functions that the library offers, in order.
    pub fn function_names(&self) -> Vec<&str> {
        let mut names: Vec<_> = self.functions.keys().map(String::as_str).collect();
        names.sort_unstable();
        names
    }

    /// Declares the library's function `name` in `module`, with its type and calling convention.
    #[track_caller]
    pub fn declare<'m>(&self, module: &'m Module, name: &str) -> Option<Function<'m>> {
        let (shape, conv) = self.functions.get(name)?;
        if let Some(known) = module.function(name) {
            return Some(known);
        }
        let Some(ty) = shape.to_type(module) else {
            module.report_mistake(format!("`{name}` has an unusual type; declare it by hand"));
            return None;
        };
        let function = module.add_function(name, ty);
        function.set_call_conv(*conv);
        Some(function)
    }

    /// The whole library as a module.
    pub fn to_module(&self) -> Result<Module> {
        Module::from_own_bitcode(&self.bitcode)
    }
}

impl fmt::Debug for Library {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Library({} functions)", self.functions.len())
    }
}

impl Module {
    /// Gives the module's declarations the library's definitions, with whatever those use in
    /// turn. The bodies of the other functions are not even read. The module's own definitions
    /// take precedence.
    ///
    /// A function whose type differs from the library's is an error, where LLVM would link it and
    /// make each call undefined.
    pub fn link_library(&mut self, library: &Library) -> Result<()> {
        for function in self.functions() {
            let (name, ty) = (function.name(), function.function_type());
            let Some((shape, conv)) = library.functions.get(&name) else { continue };
            if matches!(function.linkage(), Linkage::Internal | Linkage::Private) {
                continue;
            }
            if Shape::of(ty) != *shape {
                let theirs = shape.to_type(self).map_or("another".to_owned(), |ty| ty.to_string());
                let message = format!("`{name}` has type {ty}, but the library's has {theirs}");
                return Err(Error::Invalid(message));
            }
            function.set_call_conv(*conv);
        }
        self.link_needed(library.bitcode.clone())
    }
}

/// A type, apart from any module and without the names of its structs.
#[derive(PartialEq, Eq)]
enum Shape {
    Void,
    Int(u32),
    Float(u32),
    Pointer(u32),
    Vector(Box<Shape>, u32),
    Array(Box<Shape>, u64),
    Struct { fields: Vec<Shape>, packed: bool },
    Function { result: Box<Shape>, params: Vec<Shape>, variadic: bool },
    Other(String),
}

impl Shape {
    fn of(ty: Type<'_>) -> Self {
        let boxed = |ty| Box::new(Self::of(ty));
        let all = |types: Vec<Type<'_>>| types.into_iter().map(Self::of).collect();
        match ty.kind() {
            TypeKind::Void => Self::Void,
            TypeKind::Int(bits) => Self::Int(bits),
            TypeKind::Float(bits) => Self::Float(bits),
            TypeKind::Pointer(space) => Self::Pointer(space),
            TypeKind::Vector { element, lanes } => Self::Vector(boxed(element), lanes),
            TypeKind::Array { element, len } => Self::Array(boxed(element), len),
            TypeKind::Struct { fields, packed } => Self::Struct { fields: all(fields), packed },
            TypeKind::Function { result, params, variadic } => {
                Self::Function { result: boxed(result), params: all(params), variadic }
            }
            _ => Self::Other(ty.to_string()),
        }
    }

    fn to_type<'m>(&self, module: &'m Module) -> Option<Type<'m>> {
        let all = |shapes: &[Self]| -> Option<Vec<_>> {
            shapes.iter().map(|shape| shape.to_type(module)).collect()
        };
        Some(match self {
            Self::Void => module.void(),
            Self::Int(bits) => module.int(*bits),
            Self::Float(bits) => module.float(*bits),
            Self::Pointer(space) => module.ptr_in(*space),
            Self::Vector(element, lanes) => element.to_type(module)?.vector(*lanes),
            Self::Array(element, len) => element.to_type(module)?.array(*len),
            Self::Struct { fields, packed: false } => module.struct_type(&all(fields)?),
            Self::Struct { fields, packed: true } => module.packed_struct_type(&all(fields)?),
            Self::Function { result, params, variadic: false } => {
                result.to_type(module)?.function(&all(params)?)
            }
            Self::Function { result, params, variadic: true } => {
                result.to_type(module)?.variadic_function(&all(params)?)
            }
            Self::Other(_) => return None,
        })
    }
}
