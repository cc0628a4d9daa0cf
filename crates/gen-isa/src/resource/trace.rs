//! Follows a pointer back to the resources that it can point into.
//!
//! Late in IGC's pipeline an address is integer arithmetic, often on pairs of 32-bit halves, and
//! nothing says which term is the base. So the search has two steps. It first finds all values that
//! some root flows into. It then walks back again, along the first such term of each sum and along
//! every input of each phi and select. Loops need no special case.

use ir_core::{BinaryOp, CastOp, InstKind, Value, ValueKind};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::{AccessType, BufferType, Intrinsic};

/// The one resource that `pointer` points into.
///
/// ```
/// let module = ir_core::Module::parse("f.ll", "define void @f(ptr addrspace(1) %start) {
/// entry:
///     br label %loop
/// loop:
///     %at = phi ptr addrspace(1) [ %start, %entry ], [ %next, %loop ]
///     %next = getelementptr i32, ptr addrspace(1) %at, i64 1
///     br label %loop }")?;
/// let f = module.function("f").unwrap();
/// assert_eq!(gen_isa::trace_pointer(*f.insts()[2]), Some(f.param(0)));
/// # Ok::<(), ir_core::Error>(())
/// ```
#[doc(alias = "TracePointerSource")]
pub fn trace_pointer(pointer: Value<'_>) -> Option<Value<'_>> {
    let sources = trace_sources(pointer)?;
    let (&first, others) = sources.split_first()?;
    let binding = Binding::of(first);
    others.iter().all(|&other| binding.is_some() && Binding::of(other) == binding).then_some(first)
}

/// Every resource that `pointer` can point into, unless one of its origins is unknown.
///
/// A resource is a pointer parameter, a variable, a stack slot, or a call of `GetBufferPtr`,
/// `RuntimeValue` or `GlobalRootSignatureValue`.
pub fn trace_sources(pointer: Value<'_>) -> Option<Vec<Value<'_>>> {
    let (mut steps, mut pending) = (FxHashMap::default(), vec![pointer]);
    let (mut users, mut rooted) = (FxHashMap::<_, Vec<_>>::default(), Vec::new());
    while let Some(value) = pending.pop() {
        if steps.contains_key(&value) {
            continue;
        }
        let step = step_back(value);
        match &step {
            Step::Root => rooted.push(value),
            Step::Any(inputs) | Step::Each(inputs) => {
                inputs.iter().for_each(|&input| users.entry(input).or_default().push(value));
                pending.extend(inputs);
            }
        }
        steps.insert(value, step);
    }
    let mut has_root = FxHashSet::default();
    while let Some(value) = rooted.pop() {
        if has_root.insert(value) {
            rooted.extend(users.remove(&value).unwrap_or_default());
        }
    }

    let (mut sources, mut pending) = (Vec::new(), vec![pointer]);
    while let Some(value) = pending.pop() {
        match steps.remove(&value) {
            Some(Step::Root) => sources.push(value),
            Some(Step::Any(inputs)) => {
                pending.push(inputs.into_iter().find(|it| has_root.contains(it))?)
            }
            Some(Step::Each(inputs)) => pending.extend(inputs.into_iter().rev()),
            None => {}
        }
    }
    (!sources.is_empty()).then_some(sources)
}

enum Step<'m> {
    Root,
    /// The value points where the first of these does that points anywhere.
    Any(Vec<Value<'m>>),
    /// The value is one of these.
    Each(Vec<Value<'m>>),
}

fn step_back(value: Value<'_>) -> Step<'_> {
    if let Some(call) = value.as_inst().and_then(Intrinsic::of) {
        return Step::Any(match call.name() {
            "GetBufferPtr" | "RuntimeValue" | "GlobalRootSignatureValue" => return Step::Root,
            "ptr.to.pair" | "pair.to.ptr" | "sub.pair" => Vec::from_iter(call.arg(0)),
            "add.pair" => [0, 2].into_iter().filter_map(|low| call.arg(low)).collect(),
            _ => Vec::new(),
        });
    }
    fn choices(mut inputs: Vec<Value<'_>>) -> Step<'_> {
        inputs.retain(|input| !input.is_undefined() && input.value_kind() != ValueKind::Zero);
        Step::Each(inputs)
    }
    let is_address =
        |it: Value<'_>| matches!(it.operation(), Some(InstKind::Cast { op: CastOp::PtrToInt, .. }));
    Step::Any(match value.operation() {
        None if value.ty().is_pointer() && (value.is_param() || value.as_global().is_some()) => {
            return Step::Root;
        }
        Some(InstKind::Alloca { .. }) => return Step::Root,
        Some(InstKind::Phi { incoming, .. }) => {
            return choices(incoming.into_iter().map(|it| it.0).collect());
        }
        Some(InstKind::Select { then, otherwise, .. }) => return choices(vec![then, otherwise]),
        Some(
            InstKind::Cast { value, .. }
            | InstKind::Freeze { value }
            | InstKind::Gep { base: value, .. }
            | InstKind::ExtractElement { vector: value, .. }
            | InstKind::ExtractValue { aggregate: value, .. },
        ) => vec![value],
        Some(InstKind::InsertElement { vector, element, .. }) => vec![vector, element],
        Some(InstKind::Binary { op: BinaryOp::Add | BinaryOp::And | BinaryOp::Or, lhs, rhs }) => {
            vec![lhs, rhs]
        }
        Some(InstKind::Binary { op: BinaryOp::Sub, lhs, rhs }) if !is_address(rhs) => vec![lhs],
        // A front end marks a private array that only ever holds resources.
        Some(InstKind::Load { ptr, .. }) => {
            let base = ir_core::analysis::Address::of(ptr).base;
            Vec::from_iter(
                base.as_inst().and_then(|it| it.metadata("igc.read_only_array")).map(|_| base),
            )
        }
        _ => Vec::new(),
    })
}

/// A resource that the shader's interface names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Binding {
    /// How it is reached.
    pub buffer_type: BufferType,
    /// Its number among those of its type.
    pub id: u32,
    /// What the shader may do with it.
    pub access: AccessType,
    /// Whether the runtime passes an offset that every address needs.
    pub needs_offset: bool,
}

impl Binding {
    /// What a call of `GetBufferPtr` names, or one of `RuntimeValue` in its operand bundles.
    #[doc(alias = "GetResourcePointerInfo")]
    pub fn of(source: Value<'_>) -> Option<Self> {
        let call = Intrinsic::of(source.as_inst()?)?;
        let bundle = |tag| call.inst().operand_bundle(tag)?.first()?.const_u64();
        let (id, buffer_type) = match call.name() {
            "GetBufferPtr" => (call.immediate(0)?, call.immediate(1)?.into()),
            "RuntimeValue" => (bundle("resID")?.try_into().ok()?, bundle("resTy")?),
            _ => return None,
        };
        let buffer_type = BufferType::from_number(buffer_type)?;
        let known =
            [AccessType::Read, AccessType::Write, AccessType::ReadWrite, AccessType::Sample];
        let access = match bundle("accessTy") {
            Some(number) => *known.get(usize::try_from(number).ok()?)?,
            None => buffer_type.default_access(),
        };
        Some(Self {
            buffer_type,
            id,
            access,
            needs_offset: bundle("needBufferOffset").is_some_and(|it| it != 0),
        })
    }
}

/// Where a buffer's address comes from, when its address space does not tell.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Origin {
    /// A resource of the interface.
    Bound(Binding),
    /// The runtime value at this offset into the pushed registers, in 32-bit words.
    #[doc(alias = "GetGRFOffsetFromRTV")]
    Register(u32),
    /// The constant buffer at this offset in the global root signature.
    RootConstant(u32),
}

impl Origin {
    /// The origin of `pointer`, and the call that gives it.
    #[doc(alias = "GetStatelessBufferInfo")]
    pub fn of(pointer: Value<'_>) -> Option<(Self, Value<'_>)> {
        let source = trace_pointer(pointer)?;
        let call = Intrinsic::of(source.as_inst()?)?;
        let origin = match (Binding::of(source), call.name()) {
            (Some(binding), _) => Self::Bound(binding),
            (None, "RuntimeValue") => Self::Register(call.immediate(0)?),
            (None, "GlobalRootSignatureValue") if call.immediate(1)? != 0 => {
                Self::RootConstant(call.immediate(0)?)
            }
            _ => return None,
        };
        Some((origin, source))
    }
}
