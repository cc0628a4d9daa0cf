//! Turns operations on images into those on bound images and samplers.
//!
//! An image or a sampler becomes its number among the kernel's, so that a choice between several is
//! a branch around the access. Vulkan samples by texels only in plain 1D and 2D images, so every
//! sampler is bound as a normalised one, and coordinates are scaled here. Accesses outside an image
//! are skipped, since Vulkan does not promise to.

use std::cell::RefCell;

use ir_core::abi::vulkan::{Binding, Content, Descriptor, Input};
use ir_core::abi::{Filter, ImageAccess, ImageDescriptor, ImageType, Sampler};
use ir_core::kernel::{ImageOp, Texel};
use ir_core::{Builder, Inst, InstKind, Module, Op, Result, Type, Value, ValueKind};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Context, bind};
use crate::split::{Split, split_values};
use crate::target::{Vk, read_input};

/// The numbers of literal samplers start here, above those of parameters.
const LITERAL: u32 = 1 << 16;
const SAMPLER_BITS: u32 = 0x2f;

pub(crate) fn run(module: &mut Module, context: &mut Context<'_>) -> Result<()> {
    let bindings = RefCell::new(std::mem::take(&mut context.reflection.bindings));
    for &sampler in &context.options.sampler_map {
        let descriptor = Descriptor::Sampler { integer: false };
        bind(&mut bindings.borrow_mut(), descriptor, Content::LiteralSampler(sampler.normalized()));
    }
    let (kernel, ops) = (module.kernel()?, module.ops());
    let made = ops.iter().filter(|(_, op)| *op == Op::Sampler);
    let mut literals: Vec<_> = made.flat_map(|(call, _)| possible_bits(call.args()[0])).collect();
    literals.sort_unstable();
    literals.dedup();
    if ops.iter().any(|(_, op)| matches!(op, Op::Image(_) | Op::Sampler)) {
        let types = kernel.params().iter().map(|param| param.ty()).collect();
        // clspv's reflection has no place for an image's size, so there the device is asked.
        let texel_of = |&(call, op): &(Inst<'_>, Op)| match (op, call.args().first()?.value_kind())
        {
            (
                Op::Image(ImageOp::Read(it) | ImageOp::Write(it) | ImageOp::Sample(it)),
                ValueKind::Param(_, at),
            ) => Some((at as u32, it)),
            _ => None,
        };
        let asked_as =
            context.options.embed_reflection.then(|| ops.iter().filter_map(texel_of).collect());
        split_values(kernel, &Images { types, literals, asked_as, bindings: &bindings })?;
    }
    context.reflection.bindings = bindings.into_inner();
    Ok(())
}

/// What a literal sampler's bits can be, once LLVM has merged its calls.
fn possible_bits(bits: Value<'_>) -> Vec<u32> {
    let (mut found, mut pending, mut seen) = (Vec::new(), vec![bits], FxHashSet::default());
    while let Some(value) = pending.pop() {
        match (value.const_u64(), value.operation()) {
            _ if !seen.insert(value) => {}
            (Some(bits), _) => found.push(bits as u32 & SAMPLER_BITS),
            (_, Some(InstKind::Select { then, otherwise, .. })) => {
                pending.extend([then, otherwise])
            }
            (_, Some(InstKind::Phi { incoming, .. })) => {
                pending.extend(incoming.iter().map(|it| it.0))
            }
            _ => return (0..10).flat_map(|low| [low, low | Filter::Linear as u32]).collect(),
        }
    }
    found
}

struct Images<'a, 'm> {
    /// Those of the kernel's parameters.
    types: Vec<Type<'m>>,
    literals: Vec<u32>,
    /// If sizes come from the device, the kind of texel that each parameter is bound with.
    asked_as: Option<FxHashMap<u32, Texel>>,
    bindings: &'a RefCell<Vec<Binding>>,
}

impl<'m> Split<'m> for Images<'_, 'm> {
    fn part_types(&self, ty: Type<'m>) -> Option<Vec<Type<'m>>> {
        (ty.is_sampler() || ty.as_image().is_some()).then(|| vec![ty.module().i32()])
    }

    fn split_leaf(&self, b: &Builder<'m>, value: Value<'m>) -> Option<Vec<Value<'m>>> {
        let ValueKind::Param(_, index) = value.value_kind() else { return None };
        Some(vec![b.module().i32().const_int(index as u32)])
    }

    fn lower(
        &self,
        b: &Builder<'m>,
        inst: Inst<'m>,
        parts: &[Vec<Value<'m>>],
    ) -> Option<Vec<Value<'m>>> {
        let args = parts.concat();
        match (inst.op(), inst.kind()) {
            (Some(Op::Sampler), _) => Some(vec![b.or(b.and(args[0], SAMPLER_BITS), LITERAL)]),
            (Some(Op::Image(op)), _) => {
                let ty = inst.args()[0].ty();
                let (image, candidates) = (ty.as_image()?, self.params_of(ty));
                let enough = |coords: &Value<'_>| coords.ty().lanes() as usize >= image.dim.rank();
                if !args.get(1 + usize::from(matches!(op, ImageOp::Sample(_)))).is_none_or(enough) {
                    return None;
                }
                let access =
                    |param| Access { images: self, b, param, image }.lower(op, &args, inst.ty());
                Some(dispatch(b, args[0], &candidates, inst.ty(), &access))
            }
            (_, InstKind::Select { .. }) => Some(vec![b.select(args[0], args[1], args[2])]),
            (_, InstKind::Freeze { .. }) => Some(args),
            _ => None,
        }
    }
}

impl<'m> Images<'_, 'm> {
    fn params_of(&self, ty: Type<'m>) -> Vec<u32> {
        (0..).zip(&self.types).filter(|(_, param)| **param == ty).map(|(index, _)| index).collect()
    }
}

/// Emits `arm` for the one of `cases` that `number` is. It gives one `result`, unless that is void.
fn dispatch<'m>(
    b: &Builder<'m>,
    number: Value<'m>,
    cases: &[u32],
    result: Type<'m>,
    arm: &dyn Fn(u32) -> Vec<Value<'m>>,
) -> Vec<Value<'m>> {
    match (number.const_u64(), cases) {
        (Some(known), _) => arm(known as u32),
        (_, []) => Vec::from_iter((!result.is_void()).then(|| result.zero())),
        (_, [last]) => arm(*last),
        (_, [case, rest @ ..]) => {
            b.if_else(b.eq(number, *case), || arm(*case), || dispatch(b, number, rest, result, arm))
        }
    }
}

/// An operation on the image that one parameter is given.
struct Access<'a, 'm> {
    images: &'a Images<'a, 'm>,
    b: &'a Builder<'m>,
    param: u32,
    image: ImageType,
}

impl<'m> Access<'_, 'm> {
    fn lower(&self, op: ImageOp, args: &[Value<'m>], result: Type<'m>) -> Vec<Value<'m>> {
        let (b, rank, int) = (self.b, self.image.dim.rank(), self.b.module().i32());
        let coords = |at: usize| b.decompose(b.freeze(args[at]))[..rank].to_vec();
        let lanes = |op: Vk, args: &[Value<'m>]| {
            let lane =
                |lane: u32| op.call(b, result.scalar(), &[&[int.const_int(lane)], args].concat());
            vec![b.compose(result, &[0, 1, 2, 3].map(lane))]
        };
        match op {
            ImageOp::Read(texel) => {
                let at = coords(1);
                let read = || lanes(Vk::ImageRead, &[&[self.binding(texel)], &at[..]].concat());
                b.if_else(self.contains(&at), read, || vec![result.zero()])
            }
            ImageOp::Write(texel) => {
                let at = coords(1);
                let args =
                    [vec![self.binding(texel)], self.saturate(args[2], texel), at.clone()].concat();
                b.when(self.contains(&at), || _ = Vk::ImageWrite.call(b, result, &args));
                Vec::new()
            }
            ImageOp::Sample(texel) => {
                let literals = self.images.literals.iter().map(|bits| bits | LITERAL);
                let mut samplers = self.images.params_of(b.module().sampler_type());
                samplers.extend(literals);
                dispatch(b, args[1], &samplers, result, &|number| {
                    let (binding, bits) = self.sampler(number, texel);
                    let head = vec![self.binding(texel), binding];
                    lanes(Vk::ImageSample, &[head, self.normalize(&coords(2), bits)].concat())
                })
            }
            ImageOp::Size => {
                let mut size = [0, 1, 2, 3]
                    .map(|axis| if axis < rank { self.extent(axis) } else { int.const_int(1) });
                if self.image.dim.is_array() {
                    size.swap(rank - 1, 3);
                }
                vec![b.compose(result, &size)]
            }
            _ => vec![b.compose(result, &[0, 1].map(|at| self.word(ImageDescriptor::FORMAT + at)))],
        }
    }

    fn binding(&self, texel: Texel) -> Value<'m> {
        let descriptor = match self.image.access {
            ImageAccess::ReadOnly => Descriptor::SampledImage(self.image, texel.scalar()),
            _ => Descriptor::StorageImage(self.image, texel.scalar()),
        };
        self.bind(descriptor, Content::Param(self.param))
    }

    /// The binding and the bits of the sampler with this number.
    fn sampler(&self, number: u32, texel: Texel) -> (Value<'m>, Value<'m>) {
        let (content, bits) = match number.checked_sub(LITERAL) {
            Some(bits) => {
                let sampler = Sampler::from_bits(bits).normalized();
                (Content::LiteralSampler(sampler), self.b.module().i32().const_int(bits))
            }
            None => (Content::Param(number), read_input(self.b, Input::Argument(number), 0, 4)),
        };
        (self.bind(Descriptor::Sampler { integer: texel != Texel::Float }, content), bits)
    }

    fn bind(&self, descriptor: Descriptor, content: Content) -> Value<'m> {
        let number = bind(&mut self.images.bindings.borrow_mut(), descriptor, content);
        self.b.module().i32().const_int(number)
    }

    /// Coordinates from 0 to 1. Without filtering they move to a texel's centre, where no rounding
    /// can pick its neighbour.
    fn normalize(&self, coords: &[Value<'m>], bits: Value<'m>) -> Vec<Value<'m>> {
        let (b, float) = (self.b, self.b.module().f32());
        let has = |bit: u32| b.ne(b.and(bits, bit), 0);
        let scale = |(axis, &coord): (usize, &Value<'m>)| {
            let (at, size) =
                (b.convert_signed(coord, float), b.convert_signed(self.extent(axis), float));
            if self.image.dim.is_array() && axis + 1 == coords.len() {
                return b.elementwise("llvm.roundeven", &[at]);
            } else if !coord.ty().is_float() {
                return b.div(b.add(at, 0.5), size);
            }
            let centre = b.add(b.elementwise("llvm.floor", &[at]), 0.5);
            let in_texels = b.select(has(Filter::Linear as u32), at, centre);
            b.select(has(Sampler::NORMALIZED_BIT), at, b.div(in_texels, size))
        };
        coords.iter().enumerate().map(scale).collect()
    }

    /// The lanes of a colour. Vulkan leaves an integer that does not fit its channel undefined.
    fn saturate(&self, color: Value<'m>, texel: Texel) -> Vec<Value<'m>> {
        let (b, limit) = (self.b, |at| self.word(ImageDescriptor::FORMAT + at));
        let clamp = |lane| match texel {
            // A host that reads clspv's reflection does not tell the format.
            _ if self.images.asked_as.is_some() => lane,
            Texel::Int => b.min(b.max(lane, limit(4)), limit(5)),
            Texel::Uint => b.umin(lane, limit(5)),
            Texel::Float => lane,
        };
        b.decompose(color).into_iter().map(clamp).collect()
    }

    fn contains(&self, coords: &[Value<'m>]) -> Value<'m> {
        let tests = coords.iter().enumerate().map(|(axis, &at)| self.b.ult(at, self.extent(axis)));
        tests.fold(self.b.module().const_bool(true), |all, inside| self.b.and(inside, all))
    }

    fn extent(&self, axis: usize) -> Value<'m> {
        let (b, int) = (self.b, self.b.module().i32());
        match self.images.asked_as.as_ref().and_then(|texels| texels.get(&self.param)) {
            Some(&texel) => {
                Vk::ImageSize.call(b, int, &[int.const_int(axis as u32), self.binding(texel)])
            }
            None => self.word(ImageDescriptor::EXTENTS + axis),
        }
    }

    fn word(&self, index: usize) -> Value<'m> {
        let bytes = size_of::<ImageDescriptor>() as u32;
        read_input(self.b, Input::Argument(self.param), index as u32, bytes)
    }
}
