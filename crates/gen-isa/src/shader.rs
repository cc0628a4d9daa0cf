//! What IGC's metadata says about a module and its functions.
//!
//! `!igc.functions` lists the entries. `!IGCMetadata` is a tree of tuples, each of which starts
//! with its name. A map is a run of `…Map[i]` and `…Value[i]` children.

use ir_core::{CastOp, Function, Inst, InstKind, Metadata, Module, Type, Value};

/// A module of IGC's, with its metadata read.
///
/// ```
/// let source = "kernel void clear(global int *x) { x[get_global_id(0)] = 0; }";
/// let module = gen_isa::Ocloc::find()?.dump(source.as_bytes(), "skl".parse()?, "")?.module()?;
/// let shader = gen_isa::Shader::new(&module);
/// assert_eq!(shader.first_entry(), module.function("clear"));
/// # Ok::<(), ir_core::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Shader<'m> {
    module: &'m Module,
    functions: Vec<Vec<Metadata<'m>>>,
    tree: Vec<Metadata<'m>>,
}

/// A part of a pixel shader that runs at a rate of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Phase {
    /// Once for a coarse pixel.
    #[doc(alias = "isCoarsePhaseFunction")]
    Coarse,
    /// Once for each pixel.
    #[doc(alias = "isPixelPhaseFunction")]
    Pixel,
}

/// A tuple of metadata, without the name that it starts with.
#[derive(Clone, Copy, Default)]
pub(crate) struct Node<'a, 'm>(&'a [Metadata<'m>]);

impl<'a, 'm> Node<'a, 'm> {
    pub(crate) fn children(self) -> impl Iterator<Item = (&'a str, Self)> {
        self.0.iter().filter_map(|item| {
            let Metadata::Tuple(items) = item else { return None };
            Some((items.first()?.as_str()?, Self(&items[1..])))
        })
    }

    /// The child of this name, or an empty node.
    pub(crate) fn get(self, name: &str) -> Self {
        self.children().find(|child| child.0 == name).map(|child| child.1).unwrap_or_default()
    }

    pub(crate) fn len(self) -> usize {
        self.0.len()
    }

    pub(crate) fn at(self, index: usize) -> Self {
        self.children().nth(index).map(|child| child.1).unwrap_or_default()
    }

    fn value(self) -> Option<Value<'m>> {
        self.0.first()?.as_constant()
    }

    /// The constants that are not negative. IGC writes -1 for none.
    pub(crate) fn numbers(self) -> impl Iterator<Item = u32> {
        self.0.iter().filter_map(|item| item.as_constant()?.const_i64()?.try_into().ok())
    }

    pub(crate) fn number(self) -> Option<u32> {
        self.numbers().next()
    }

    pub(crate) fn text(self) -> Option<&'a str> {
        self.0.first()?.as_str()
    }
}

/// The empty kernel that IGC attaches the module's own symbols to.
const SYMBOL_TABLE_PROGRAM: &str = "Intel_Symbol_Table_Void_Program";

impl<'m> Shader<'m> {
    /// Reads the metadata. What is missing or malformed counts as absent.
    pub fn new(module: &'m Module) -> Self {
        let tree = module.named_metadata("IGCMetadata").pop().unwrap_or_default();
        Self { module, functions: module.named_metadata("igc.functions"), tree }
    }

    /// The kernels or shaders, without the symbol table's program.
    pub fn entries(&self) -> Vec<Function<'m>> {
        let listed = self.functions.iter().filter_map(|items| Node(items).value()?.as_function());
        listed.filter(|&it| self.is_entry(it) && Some(it) != self.symbol_table_program()).collect()
    }

    /// The first of them, which is the only one in a graphics shader.
    #[doc(alias = "getUniqueEntryFunc")]
    pub fn first_entry(&self) -> Option<Function<'m>> {
        self.entries().first().copied()
    }

    /// Whether the function is defined, and listed as a kernel or a shader.
    #[doc(alias = "isEntryFunc")]
    pub fn is_entry(&self, function: Function<'m>) -> bool {
        function.is_defined() && self.info(function).get("function_type").number() == Some(0)
    }

    /// The empty kernel that IGC attaches the module's own symbols to, if it made one.
    #[doc(alias("getIntelSymbolTableVoidProgram", "isIntelSymbolTableVoidProgram"))]
    pub fn symbol_table_program(&self) -> Option<Function<'m>> {
        self.module.function(SYMBOL_TABLE_PROGRAM)
    }

    /// The function of a multi-rate pixel shader's phase.
    pub fn phase_function(&self, phase: Phase) -> Option<Function<'m>> {
        let name = if phase == Phase::Coarse { "coarse_phase" } else { "pixel_phase" };
        Node(self.module.named_metadata(name).first()?).value()?.as_function()
    }

    /// The phase that the function is, if any.
    #[doc(alias = "isPixelShaderPhaseFunction")]
    pub fn phase_of(&self, function: Function<'m>) -> Option<Phase> {
        [Phase::Coarse, Phase::Pixel]
            .into_iter()
            .find(|&it| self.phase_function(it) == Some(function))
    }

    /// Whether it is a pixel phase that the coarse phase starts, and not the hardware.
    #[doc(alias = "isNonEntryMultirateShader")]
    pub fn is_later_phase(&self, function: Function<'m>) -> bool {
        self.phase_function(Phase::Pixel) == Some(function)
            && self.phase_function(Phase::Coarse).is_some()
    }

    /// The formats and string arguments of `printf`, with the numbers that its records give them.
    ///
    /// For a `zebin`, records hold addresses instead. The strings are then numbered in the order of
    /// their variables.
    #[doc(alias = "GetPrintfStrings")]
    pub fn printf_strings(&self) -> Vec<(u32, String)> {
        let numbered = |items: &Vec<Metadata<'m>>| {
            Some((Node(items).number()?, items.get(1)?.as_str()?.to_owned()))
        };
        let lists =
            self.module.functions().into_iter().map(|f| format!("printf.strings.{}", f.name()));
        let lists = ["printf.strings".to_owned()].into_iter().chain(lists);
        let listed: Vec<_> = lists.flat_map(|name| self.module.named_metadata(&name)).collect();
        if !listed.is_empty() {
            return listed.iter().filter_map(numbered).collect();
        }
        let literals = self.module.globals().into_iter().filter(|it| it.name().starts_with(".str"));
        let literals = literals.filter_map(|variable| {
            let bytes = variable.initializer()?.const_bytes()?;
            Some(String::from_utf8_lossy(bytes.strip_suffix(&[0])?).into_owned())
        });
        (0..).zip(literals).collect()
    }

    /// The bits that a pointer of this address space takes in a register.
    pub fn pointer_bits(&self, space: u32) -> u32 {
        /// IGC's `ADDRESS_SPACE_GLOBAL_OR_PRIVATE`.
        const GLOBAL_OR_PRIVATE: u32 = 20;
        let in_scratch =
            Node(&self.tree).get("compOpt").get("UseScratchSpacePrivateMemory").value();
        match space {
            0 if in_scratch.is_some_and(|flag| !flag.is_zero()) => 32,
            0 | 1 | 2 | 4 | GLOBAL_OR_PRIVATE => 8 * self.module.ptr_in(space).size() as u32,
            _ => 32,
        }
    }

    /// Whether `ty` is a pointer that needs the 64-bit forms of messages.
    #[doc(alias = "isA64Ptr")]
    pub fn is_a64(&self, ty: Type<'m>) -> bool {
        ty.address_space().is_some_and(|space| self.pointer_bits(space) == 64)
    }

    /// Whether `inst` only gives a register another name, so that no code is emitted for it.
    #[doc(alias = "isNoOpInst")]
    pub fn is_no_op(&self, inst: Inst<'m>) -> bool {
        use CastOp::{BitCast, IntToPtr, PtrToInt};
        let InstKind::Cast { op: BitCast | IntToPtr | PtrToInt, value, to } = inst.kind() else {
            return false;
        };
        let shape = |ty: Type<'m>| {
            (ty.lanes(), ty.address_space().map_or(ty.scalar_bits(), |it| self.pointer_bits(it)))
        };
        !value.is_constant() && shape(value.ty()) == shape(to)
    }

    /// The function's entry in `!igc.functions`.
    pub(crate) fn info(&self, function: Function<'m>) -> Node<'_, 'm> {
        let listed = self.functions.iter().find(|items| Node(items).value() == Some(*function));
        match listed.and_then(|items| items.get(1)) {
            Some(Metadata::Tuple(items)) => Node(items),
            _ => Node::default(),
        }
    }

    /// The function's part of `!IGCMetadata`.
    pub(crate) fn details(&self, function: Function<'m>) -> Node<'_, 'm> {
        let mut map = Node(&self.tree).get("FuncMD").children().map(|child| child.1);
        map.find(|key| key.value() == Some(*function)).and_then(|_| map.next()).unwrap_or_default()
    }
}
