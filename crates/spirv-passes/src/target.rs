//! What the passes add to the IR for the producer: calls to `vk.` functions, and `vk.` arrays.

use ir_core::abi::vulkan::Input;
use ir_core::{Builder, Global, Inst, Module, Type, Value};

macro_rules! intrinsics {
    ($($(#[$doc:meta])* $variant:ident = $name:literal $pure:literal,)*) => {
        /// An operation of Vulkan's. Its function is `vk.NAME`, followed by its types.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub(crate) enum Vk {
            $($(#[$doc])* $variant,)*
        }

        /// Each operation, its name, and whether it can be moved, repeated and dropped.
        const INTRINSICS: &[(Vk, &str, bool)] = &[$((Vk::$variant, $name, $pure),)*];
    };
}

intrinsics! {
    /// `i32 (i32 axis)`
    GlobalId = "global_id" true,
    /// `i32 (i32 axis)`
    LocalId = "local_id" true,
    /// `i32 (i32 axis)`
    GroupId = "group_id" true,
    /// `i32 (i32 axis)`
    LocalSize = "local_size" true,
    /// `i32 ()`. A kernel that asks is dispatched with its groups in one row.
    LocalIndex = "local_index" true,
    /// `i32 ()`
    WorkDim = "work_dim" true,
    /// `i32 (i32 word)`
    PushConstant = "push_constant" true,
    /// `i32 (i32 word)`: a word of the buffer of arguments.
    Argument = "argument" true,
    /// `T (i32 instruction, T...)`: one of `GLSL.std.450`.
    Glsl = "glsl" true,
    /// `double (i32 low, i32 high)`
    JoinDouble = "join_double" true,
    /// `i32 (double, i32 half)`
    SplitDouble = "split_double" true,
    /// `i32 (i1, i32 word)`
    Ballot = "ballot" false,
    /// `T (ptr, T expected, T new)`: relaxed and strong. It gives the old value.
    CompareExchange = "compare_exchange" false,
    /// `void (ptr buffer, i32 bits, i32 index, i32 value)`: stores one of its 8- or 16-bit parts.
    StoreNarrow = "store_narrow" false,
    /// `float (ptr word of a buffer, float)`: relaxed. It gives the old value.
    AtomicFloatAdd = "atomic_float_add" false,
    /// `i32 (i32 axis, i32 binding)`
    ImageSize = "image_size" true,
    /// `T (i32 lane, i32 binding, i32 coordinates...)`
    ImageRead = "image_read" false,
    /// `T (i32 lane, i32 binding, i32 sampler, float coordinates...)`
    ImageSample = "image_sample" false,
    /// `void (i32 binding, T red, T green, T blue, T alpha, i32 coordinates...)`
    ImageWrite = "image_write" false,
}

impl Vk {
    pub(crate) fn call<'m>(
        self,
        b: &Builder<'m>,
        result: Type<'m>,
        args: &[Value<'m>],
    ) -> Value<'m> {
        let (_, stem, pure) = INTRINSICS[self as usize];
        let mut name = format!("vk.{stem}");
        if !pure || self == Self::Glsl {
            let types = [result].into_iter().chain(args.iter().map(|arg| arg.ty()));
            types.filter(|ty| !ty.is_void()).for_each(|ty| name += &format!(".{}", ty.mangled()));
        }
        call(b, &name, result, args, pure)
    }

    /// Calls an operation that takes constant numbers and gives an `i32`.
    pub(crate) fn ask<'m>(self, b: &Builder<'m>, numbers: &[u32]) -> Value<'m> {
        let int = b.module().i32();
        self.call(b, int, &numbers.iter().map(|&n| int.const_int(n)).collect::<Vec<_>>())
    }

    /// Whether `inst` calls an operation, or reads an input, that has nothing to do with memory.
    pub(crate) fn is_pure(inst: Inst<'_>) -> bool {
        Self::of(inst).map_or_else(|| input_read_by(inst).is_some(), |op| INTRINSICS[op as usize].2)
    }

    pub(crate) fn of(inst: Inst<'_>) -> Option<Self> {
        let name = inst.callee()?.name();
        let stem = name.strip_prefix("vk.")?.split('.').next()?;
        INTRINSICS.iter().find(|row| row.1 == stem).map(|row| row.0)
    }
}

fn call<'m>(
    b: &Builder<'m>,
    name: &str,
    result: Type<'m>,
    args: &[Value<'m>],
    pure: bool,
) -> Value<'m> {
    let module = b.module();
    let function = module.function(name).unwrap_or_else(|| {
        let params: Vec<_> = args.iter().map(|arg| arg.ty()).collect();
        let function = module.add_function(name, result.function(&params));
        let attributes = function.attributes();
        let kind = if pure { "speculatable" } else { "convergent" };
        ["nounwind", "willreturn", kind].iter().for_each(|name| attributes.add(name));
        if pure {
            attributes.add_int("memory", 0);
        }
        function
    });
    b.call(function, args)
}

/// An `i32` that is zero, since no dispatch has 2³¹ groups along z, though no driver can tell.
pub(crate) fn opaque_zero<'m>(b: &Builder<'m>) -> Value<'m> {
    b.lshr(Vk::GroupId.ask(b, &[2]), 31)
}

type MakeInput = fn(u32) -> Input;

const INPUTS: [(&str, MakeInput); 12] = [
    ("region_offset", |_| Input::RegionOffset),
    ("region_group_offset", |_| Input::RegionGroupOffset),
    ("global_offset", |_| Input::GlobalOffset),
    ("global_size", |_| Input::GlobalSize),
    ("enqueued_local_size", |_| Input::EnqueuedLocalSize),
    ("group_count", |_| Input::GroupCount),
    ("region_offset_high", |_| Input::RegionOffsetHigh),
    ("global_offset_high", |_| Input::GlobalOffsetHigh),
    ("argument", Input::Argument),
    ("buffer_offset", Input::BufferOffset),
    ("is_null", Input::IsNull),
    ("same_buffer", Input::SameBuffer),
];

/// The position of the parameter that `input` is about, unless it is about the range.
pub(crate) fn param_of(input: Input) -> Option<u32> {
    match input {
        Input::Argument(param)
        | Input::BufferOffset(param)
        | Input::IsNull(param)
        | Input::SameBuffer(param) => Some(param),
        _ => None,
    }
}

/// One word of an input of so many `bytes`: `vk.input.NAME(i32 param, i32 word, i32 bytes)`. Only
/// inputs that are still read after optimisation are given a place.
pub(crate) fn read_input<'m>(b: &Builder<'m>, input: Input, word: u32, bytes: u32) -> Value<'m> {
    let (int, param) = (b.module().i32(), param_of(input).unwrap_or(0));
    let name = INPUTS.iter().find(|row| row.1(param) == input).map_or("", |row| row.0);
    call(b, &format!("vk.input.{name}"), int, &[param, word, bytes].map(|n| int.const_int(n)), true)
}

/// What [`read_input`] was given for this call.
pub(crate) fn input_read_by(inst: Inst<'_>) -> Option<(Input, u32, u32)> {
    let name = inst.callee()?.name();
    let make = INPUTS.iter().find(|row| name.strip_prefix("vk.input.") == Some(row.0))?.1;
    let number = |index: usize| Some(inst.args().get(index)?.const_u64()? as u32);
    Some((make(number(0)?), number(1)?, number(2)?))
}

/// What a global array of words stands for. Any other is a variable in local memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Array {
    /// The buffer of the parameter at this position.
    Buffer(u32),
    /// The local memory of the parameter at this position.
    Local(u32),
    Constants,
    LoopFlag,
    /// The storage buffer at this binding, once descriptors are allocated.
    Bound(u32),
}

impl Array {
    pub(crate) fn name(self) -> String {
        match self {
            Self::Buffer(param) => format!("vk.buffer.{param}"),
            Self::Local(param) => format!("vk.local.{param}"),
            Self::Constants => "vk.constants".to_owned(),
            Self::LoopFlag => "vk.loop_flag".to_owned(),
            Self::Bound(binding) => format!("vk.binding.{binding}"),
        }
    }

    pub(crate) fn of(global: Global<'_>) -> Option<Self> {
        let name = global.name();
        let number = name.rsplit('.').next().and_then(|digits| digits.parse().ok()).unwrap_or(0);
        let numbered = [Self::Buffer, Self::Local, Self::Bound].map(|make| make(number));
        numbered.into_iter().chain([Self::Constants, Self::LoopFlag]).find(|it| it.name() == name)
    }

    /// Declares it with no length.
    pub(crate) fn declare<'m>(self, module: &'m Module, word: Type<'m>, space: u32) -> Global<'m> {
        module.add_global(&self.name(), word.array(0), space)
    }
}

/// The upper half of a pointer: the array that it points into. Null has 0.
pub(crate) mod tag {
    /// The bits that tell the kind of memory.
    pub(crate) const KIND: u32 = 3;
    pub(crate) const GLOBAL: u32 = 1;
    pub(crate) const LOCAL: u32 = 2;
    pub(crate) const PRIVATE: u32 = 3;
    /// Every kernel of a program must agree on this one.
    pub(crate) const VARIABLES: u32 =
        (ir_core::abi::vulkan::Reflection::VARIABLES_ADDRESS >> 32) as u32;
    pub(crate) const CONSTANTS: u32 = 1 << 2 | GLOBAL;

    /// The tag of the other arrays.
    pub(crate) fn numbered(number: usize, kind: u32) -> u32 {
        (number as u32 + 2) << 2 | kind
    }
}
