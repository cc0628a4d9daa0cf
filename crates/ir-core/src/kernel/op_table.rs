//! The one table of each operation's name, signature, effects and variance.

use std::sync::LazyLock;

use rustc_hash::FxHashMap;

use super::math::Form;
use super::{
    Combine, Effects, Group, ImageOp, MathFn, Op, SubGroupQuery, Texel, Variance, WorkItem,
};
use crate::{AddressSpace, Axis, Function, Inst, Module, Type};

/// What a parameter or a result may be.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Slot {
    Void,
    Int(u32),
    Ints(u32),
    Pointer(AddressSpace),
    Texel(Texel),
    Sampler,
    Number,
    Integer,
    Float,
    /// A float that is not a vector.
    Addend,
    AnyPointer,
    Image,
    Coordinates,
    /// The first parameter's type.
    Same,
    /// `i32`, with as many lanes as the first parameter.
    IntLanes,
    /// Any number of further parameters.
    Rest,
}

impl Slot {
    fn describe(self) -> String {
        match self {
            Self::Void => "void".into(),
            Self::Int(bits) => format!("i{bits}"),
            Self::Ints(lanes) => format!("<{lanes} x i32>"),
            Self::Pointer(space) => format!("a {space} pointer"),
            Self::Texel(texel) => format!("a texel of {}", texel.name()),
            Self::Sampler => "a sampler".into(),
            Self::Number => "a number".into(),
            Self::Integer => "an integer".into(),
            Self::Float => "a float".into(),
            Self::Addend => "a scalar float".into(),
            Self::AnyPointer => "a pointer".into(),
            Self::Image => "an image".into(),
            Self::Coordinates => "its coordinates".into(),
            Self::Same => "another of that type".into(),
            Self::IntLanes => "an i32 for each of its lanes".into(),
            Self::Rest => "...".into(),
        }
    }
}

struct Row {
    name: String,
    result: Slot,
    params: Vec<Slot>,
    effects: Effects,
    variance: Variance,
}

impl Op {
    fn row(self) -> Row {
        use Effects::*;
        use Slot::*;
        use Variance::*;
        let row = |name: &[&str], result, params: &[Slot], effects, variance| Row {
            name: name.join("."),
            result,
            params: params.to_vec(),
            effects,
            variance,
        };
        // A work-group's exchange is also a meeting point, which no memory access may cross.
        let exchange = |group| if group == Group::Work { Synchronizes } else { Exchanges };
        let combined = |how| match how {
            Combine::Add | Combine::Mul | Combine::Min | Combine::Max => Number,
            Combine::UMin | Combine::UMax | Combine::And | Combine::Or | Combine::Xor => Integer,
        };
        let combining = |group: Group, what, how: Combine, variance| {
            row(
                &[group.name(), what, how.name()],
                Same,
                &[combined(how)],
                exchange(group),
                variance,
            )
        };
        let block =
            |name| row(&[name], Pointer(AddressSpace::Global), &[], Pure, UniformIn(Group::Work));
        let (i32, i64) = (Int(32), Int(64));
        match self {
            Self::WorkItem(query, axis) => {
                let own = matches!(query, WorkItem::GlobalId | WorkItem::LocalId);
                let variance = if own { PerWorkItem } else { UniformIn(Group::Work) };
                row(&[query.name(), ["x", "y", "z"][axis as usize]], i64, &[], Pure, variance)
            }
            Self::WorkDim => row(&["work_dim"], i32, &[], Pure, UniformIn(Group::Work)),
            Self::SubGroup(query) => {
                let variance = match query {
                    SubGroupQuery::Lane => PerWorkItem,
                    SubGroupQuery::Id | SubGroupQuery::Size => UniformIn(Group::Sub),
                    SubGroupQuery::MaxSize | SubGroupQuery::Count => UniformIn(Group::Work),
                };
                row(&["sub_group", query.name()], i32, &[], Pure, variance)
            }
            Self::Barrier(group) => {
                row(&[group.name(), "barrier"], Void, &[i32], Synchronizes, UniformIn(group))
            }
            Self::Reduce(group, how) => combining(group, "reduce", how, UniformIn(group)),
            Self::ScanInclusive(group, how) => combining(group, "scan_inclusive", how, PerWorkItem),
            Self::ScanExclusive(group, how) => combining(group, "scan_exclusive", how, PerWorkItem),
            Self::ClusteredReduce(how) => row(
                &["sub_group.clustered_reduce", how.name()],
                Same,
                &[combined(how), i32],
                Exchanges,
                PerWorkItem,
            ),
            Self::Broadcast(group) => row(
                &[group.name(), "broadcast"],
                Same,
                &[Number, i32],
                exchange(group),
                UniformIn(group),
            ),
            Self::Shuffle => {
                row(&["sub_group.shuffle"], Same, &[Number, i32], Exchanges, PerWorkItem)
            }
            Self::Ballot => {
                row(&["sub_group.ballot"], Ints(4), &[Int(1)], Exchanges, UniformIn(Group::Sub))
            }
            Self::InSpace(space) => row(
                &["in_space", &space.to_string()],
                Int(1),
                &[Pointer(AddressSpace::Generic)],
                Pure,
                FollowsArguments,
            ),
            Self::Math(function) => {
                let (result, params): (_, &[_]) = match function.form() {
                    Form::Unary => (Same, &[Float]),
                    Form::Binary => (Same, &[Float, Same]),
                    Form::WithInt => (Same, &[Float, IntLanes]),
                    Form::UnaryToInt => (IntLanes, &[Float]),
                    Form::BinaryToInt => (IntLanes, &[Float, Same]),
                };
                row(&[function.name()], result, params, Pure, FollowsArguments)
            }
            Self::Image(ImageOp::Read(texel)) => row(
                &["image.read", texel.name()],
                Texel(texel),
                &[Image, Coordinates],
                Reads,
                FollowsArguments,
            ),
            Self::Image(ImageOp::Sample(texel)) => row(
                &["image.sample", texel.name()],
                Texel(texel),
                &[Image, Sampler, Coordinates],
                Reads,
                FollowsArguments,
            ),
            Self::Image(ImageOp::Write(texel)) => row(
                &["image.write", texel.name()],
                Void,
                &[Image, Coordinates, Texel(texel)],
                Writes,
                FollowsArguments,
            ),
            Self::Image(ImageOp::Size) => {
                row(&["image.size"], Ints(4), &[Image], Pure, FollowsArguments)
            }
            Self::Image(ImageOp::Format) => {
                row(&["image.format"], Ints(2), &[Image], Pure, FollowsArguments)
            }
            Self::Sampler => row(&["sampler"], Sampler, &[i32], Pure, FollowsArguments),
            Self::Accumulate => {
                row(&["accumulate"], Void, &[AnyPointer, Addend], Writes, FollowsArguments)
            }
            Self::BufferBytes => row(&["buffer_bytes"], i64, &[i32], Pure, FollowsArguments),
            Self::WritableBytes => row(&["writable_bytes"], i64, &[i32], Pure, FollowsArguments),
            Self::Fault => row(&["fault"], Void, &[i32, i64], Writes, FollowsArguments),
            Self::Scratch => block("scratch"),
            Self::PrintfBuffer => block("printf_buffer"),
            Self::Variables => block("variables"),
            Self::Printf => {
                row(&["printf"], i32, &[Pointer(AddressSpace::Constant), Rest], Writes, PerWorkItem)
            }
        }
    }

    /// Every operation.
    pub fn all() -> Vec<Self> {
        let mut all = vec![Self::WorkDim, Self::Shuffle, Self::Ballot, Self::Sampler];
        all.extend([Self::BufferBytes, Self::Fault, Self::Scratch, Self::Printf]);
        all.extend([Self::WritableBytes, Self::PrintfBuffer, Self::Variables, Self::Accumulate]);
        all.extend(
            WorkItem::ALL.iter().flat_map(|&q| Axis::ALL.map(|axis| Self::WorkItem(q, axis))),
        );
        all.extend(SubGroupQuery::ALL.iter().map(|&query| Self::SubGroup(query)));
        for &group in Group::ALL {
            all.extend([Self::Barrier(group), Self::Broadcast(group)]);
            for &how in Combine::ALL {
                all.extend(
                    [Self::Reduce, Self::ScanInclusive, Self::ScanExclusive]
                        .map(|op| op(group, how)),
                );
            }
        }
        all.extend(Combine::ALL.iter().map(|&how| Self::ClusteredReduce(how)));
        all.extend(
            [AddressSpace::Private, AddressSpace::Global, AddressSpace::Local].map(Self::InSpace),
        );
        all.extend(MathFn::ALL.iter().map(|&function| Self::Math(function)));
        for &texel in Texel::ALL {
            all.extend(
                [ImageOp::Read, ImageOp::Sample, ImageOp::Write].map(|op| Self::Image(op(texel))),
            );
        }
        all.extend([ImageOp::Size, ImageOp::Format].map(Self::Image));
        all
    }

    /// The name of its functions, without their types.
    pub fn name(self) -> String {
        format!("ks.{}", self.row().name)
    }

    /// The operation that a function of this name stands for.
    pub fn from_name(name: &str) -> Option<Self> {
        static BY_NAME: LazyLock<FxHashMap<String, Op>> =
            LazyLock::new(|| Op::all().into_iter().map(|op| (op.row().name, op)).collect());
        let name = name.strip_prefix("ks.")?;
        std::iter::successors(Some(name), |name| Some(name.rsplit_once('.')?.0))
            .find_map(|stem| BY_NAME.get(stem).copied())
    }

    /// What it does besides giving a result.
    pub fn effects(self) -> Effects {
        self.row().effects
    }

    /// Among which work-items its result can differ.
    pub fn variance(self) -> Variance {
        self.row().variance
    }

    /// Its function type for arguments of these types, or why it has none.
    pub(super) fn function_type<'m>(
        self,
        module: &'m Module,
        args: &[Type<'m>],
    ) -> Result<Type<'m>, String> {
        let Row { name, result, params, .. } = self.row();
        let fixed = params.strip_suffix(&[Slot::Rest]);
        let counted = fixed.map_or(args.len() == params.len(), |fixed| args.len() >= fixed.len());
        let fit = counted && params.iter().zip(args).all(|(slot, &arg)| slot.accepts(arg, args));
        match result.exact(module, args).filter(|_| fit) {
            Some(result) => Ok(result.function(args)),
            None => {
                let wanted: Vec<_> = params.iter().map(|slot| slot.describe()).collect();
                let given: Vec<_> = args.iter().map(Type::to_string).collect();
                Err(format!(
                    "`ks.{name}` takes ({}), not ({})",
                    wanted.join(", "),
                    given.join(", ")
                ))
            }
        }
    }

    /// Its function for arguments of these types, or why it has none.
    pub(crate) fn declare<'m>(
        self,
        module: &'m Module,
        args: &[Type<'m>],
    ) -> Result<Function<'m>, String> {
        let ty = self.function_type(module, args)?;
        let Row { name, params, .. } = self.row();
        let mut name = format!("ks.{name}");
        for (index, arg) in args.iter().enumerate() {
            if params.get(index).is_none_or(|slot| slot.exact(module, args).is_none()) {
                name = format!("{name}.{}", arg.mangled());
            }
        }
        Ok(module.function(&name).unwrap_or_else(|| {
            let function = module.add_function(&name, ty);
            self.annotate(function);
            function
        }))
    }

    /// Tells LLVM's passes what the table says of the operation's effects.
    pub(super) fn annotate(self, function: Function<'_>) {
        // LLVM packs `memory(...)` as a read bit and a write bit for each kind of memory, of which
        // the second is the kind that the module cannot reach.
        const READS_ALL: u64 = 0x555;
        const OWN_STATE: u64 = 0b11 << 2;
        let attributes = function.attributes();
        attributes.clear();
        let (names, memory): (&[_], _) = match self.effects() {
            Effects::Pure => (&["nosync", "speculatable"], Some(0)),
            Effects::Reads => (&["nosync"], Some(READS_ALL)),
            Effects::Writes => (&[], None),
            Effects::Exchanges => (&["convergent"], Some(OWN_STATE)),
            Effects::Synchronizes => (&["convergent"], None),
        };
        ["nounwind", "willreturn", "nofree"]
            .iter()
            .chain(names)
            .for_each(|name| attributes.add(name));
        if let Some(memory) = memory {
            attributes.add_int("memory", memory);
        }
    }
}

impl Slot {
    /// The one type that the slot stands for, if there is just one.
    fn exact<'m>(self, module: &'m Module, args: &[Type<'m>]) -> Option<Type<'m>> {
        Some(match self {
            Self::Void => module.void(),
            Self::Int(bits) => module.int(bits),
            Self::Ints(lanes) => module.i32().vector(lanes),
            Self::Pointer(space) => module.ptr_in(space),
            Self::Texel(Texel::Float) => module.f32().vector(4),
            Self::Texel(_) => module.i32().vector(4),
            Self::Sampler => module.sampler_type(),
            Self::Same => *args.first()?,
            Self::IntLanes => args.first()?.with_scalar(module.i32()),
            Self::Addend | Self::AnyPointer | Self::Integer => return None,
            Self::Number | Self::Float | Self::Image | Self::Coordinates | Self::Rest => {
                return None;
            }
        })
    }

    fn accepts<'m>(self, ty: Type<'m>, args: &[Type<'m>]) -> bool {
        let float = ty.is_float() && matches!(ty.scalar().kind(), crate::TypeKind::Float(_));
        match self {
            Self::Number => float || ty.is_int() && ty.scalar_bits() <= 64,
            Self::Integer => ty.is_int() && ty.scalar_bits() <= 64,
            Self::Float => float,
            Self::Addend => float && !ty.is_vector(),
            Self::AnyPointer => ty.is_pointer() && !ty.is_vector(),
            Self::Image => ty.as_image().is_some(),
            Self::Coordinates => {
                (float || ty.is_int()) && ty.scalar_bits() == 32 && matches!(ty.lanes(), 1 | 2 | 4)
            }
            Self::Rest => true,
            _ => self.exact(ty.module(), args) == Some(ty),
        }
    }
}

impl Function<'_> {
    /// The kernel operation that this declaration stands for.
    pub fn op(self) -> Option<Op> {
        if self.is_defined() || self.is_intrinsic() { None } else { Op::from_name(&self.name()) }
    }
}

impl Inst<'_> {
    /// The kernel operation that this instruction performs.
    pub fn op(self) -> Option<Op> {
        self.callee()?.op()
    }
}

impl Module {
    /// Every instruction that performs a kernel operation, with that operation.
    pub fn ops(&self) -> Vec<(Inst<'_>, Op)> {
        let declared = self.functions().into_iter().filter_map(|f| Some((f, f.op()?)));
        declared
            .flat_map(|(f, op)| f.callers().into_iter().rev().map(move |call| (call, op)))
            .collect()
    }
}
