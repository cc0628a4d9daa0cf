//! The pieces of memory that a kernel may touch.

use std::ops::Index;

use kernel_abi::internal::{Extent, FaultObject};
use kernel_abi::{ParamKind, ScratchSize};
use rustc_hash::FxHashMap;

use super::flatten::{alloca_bytes, allocas};
use crate::kernel::signature_of;
use crate::transform::prefix_globals::PREFIX;
use crate::{
    AddressSpace, Builder, Function, InstKind, Linkage, Op, Result, Type, TypeKind, Value,
};

/// An object's place in [`Objects`]. Checked code computes with these numbers too.
pub(super) type ObjectId = u32;

/// The empty object that null and invalid pointers point into.
pub(super) const NOWHERE: ObjectId = 0;

pub(super) struct Objects<'m> {
    all: Vec<Object<'m>>,
    by_address: FxHashMap<Value<'m>, ObjectId>,
}

pub(super) struct Object<'m> {
    pub(super) address: Value<'m>,
    pub(super) space: AddressSpace,
    pub(super) size: Size,
    /// Whether it can ever be written. For a buffer, the launch has the last word.
    pub(super) is_writable: bool,
    /// Whether only this launch sees its bytes, so that they may hold pointers in our own format.
    pub(super) is_internal: bool,
    /// What its address is known to be a multiple of.
    pub(super) align: u32,
    name: String,
    element_bytes: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Size {
    Fixed(u64),
    OfParam(u32),
    OfScratch(ScratchSize),
}

impl<'m> Objects<'m> {
    /// Expects an entry block from `gather_allocas`.
    pub(super) fn find(kernel: Function<'m>) -> Result<Self> {
        let module = kernel.module();
        let nowhere = Object::variable(module.ptr().zero(), "", module.i8().array(0), 1);
        let mut all = vec![Object { is_writable: false, ..nowhere }];

        for (index, param) in (0..).zip(signature_of(kernel)?.params) {
            let (address, attributes) =
                (kernel.param(index as usize), kernel.attributes().of_param(index as usize));
            if let Some(ty) = attributes.ty("byval") {
                let align = attributes.int("align").unwrap_or(1) as u32;
                all.push(Object {
                    element_bytes: 1,
                    ..Object::variable(address, &param.name, ty, align)
                });
            } else if let ParamKind::Buffer { element, .. } | ParamKind::Local(element) = param.kind
            {
                // A device need not align what it borrows from its caller.
                let object = Object::variable(address, &param.name, module.i8(), 1);
                all.push(Object {
                    size: Size::OfParam(index),
                    is_internal: object.space == AddressSpace::Local,
                    element_bytes: element.size().unwrap_or(1),
                    ..object
                });
            }
        }

        for global in module.globals() {
            let name = global.name();
            let object =
                Object::variable(*global, source_name(&name), global.value_type(), global.align());
            let is_writable = object.is_writable && !global.is_read_only();
            let is_shared = is_writable && object.space == AddressSpace::Global;
            let is_internal = global.linkage() != Linkage::External && !is_shared;
            all.push(Object { is_writable, is_internal, ..object });
        }

        for alloca in allocas(kernel) {
            let InstKind::Alloca { ty, align, .. } = alloca.kind() else { continue };
            let name = alloca.name();
            let object = Object::variable(*alloca, name.split('.').next().unwrap_or(""), ty, align);
            all.push(Object { size: Size::Fixed(alloca_bytes(alloca)), ..object });
        }

        let scratch = module.ops().into_iter().filter(|&(_, op)| op == Op::Scratch);
        let scratch: Vec<_> = scratch.map(|(call, _)| call).collect();
        if !scratch.is_empty() {
            kernel.scratch_counts()?;
            let address = prologue(kernel).op(Op::Scratch, &[]);
            scratch.into_iter().for_each(|call| call.replace_with(address));
            let object = Object::variable(address, "", module.i8(), kernel_abi::Slot::ALIGN);
            all.push(Object { size: Size::OfScratch(module.scratch_size()?), ..object });
        }
        let by_address = all.iter().map(|object| object.address).zip(0..).skip(1).collect();
        Ok(Self { all, by_address })
    }

    /// The object that starts at `address`, if that is a parameter or a variable.
    pub(super) fn at(&self, address: Value<'m>) -> Option<ObjectId> {
        self.by_address.get(&address).copied()
    }
}

impl<'m> Index<ObjectId> for Objects<'m> {
    type Output = Object<'m>;
    fn index(&self, id: ObjectId) -> &Object<'m> {
        &self.all[id as usize]
    }
}

impl<'m> Object<'m> {
    fn variable(address: Value<'m>, name: &str, ty: Type<'m>, align: u32) -> Self {
        let space = space_of(address.ty());
        let mut element = ty;
        while let TypeKind::Array { element: inner, .. } = element.kind() {
            element = inner;
        }
        Self {
            address,
            space,
            size: Size::Fixed(ty.size()),
            is_writable: space != AddressSpace::Constant,
            is_internal: true,
            align,
            name: name.to_owned(),
            element_bytes: element.size(),
        }
    }

    /// Whether a pointer of the type `pointer` can point into it.
    pub(super) fn is_reachable_by(&self, pointer: Type<'_>) -> bool {
        use AddressSpace::*;
        let space = space_of(pointer);
        space == self.space
            || matches!((space, self.space), (Generic, _) | (Global, Constant) | (Constant, Global))
    }

    /// Whether the caller decides, at each launch, if it may be written.
    pub(super) fn is_borrowed(&self) -> bool {
        matches!(self.size, Size::OfParam(_)) && self.space == AddressSpace::Global
    }

    /// Emits the number of bytes that may be read, or written.
    pub(super) fn bytes(&self, b: &Builder<'m>, for_writing: bool) -> Value<'m> {
        let module = b.module();
        match self.size {
            _ if for_writing && !self.is_writable => module.i64().zero(),
            Size::Fixed(bytes) => module.i64().const_int(bytes),
            Size::OfScratch(size) => b.scratch_bytes(size),
            Size::OfParam(param) => {
                let op = if for_writing && self.is_borrowed() {
                    Op::WritableBytes
                } else {
                    Op::BufferBytes
                };
                b.op(op, &[module.i32().const_int(param)])
            }
        }
    }

    /// The object as a fault's message describes it.
    pub(super) fn description(&self) -> Option<FaultObject> {
        let extent = match self.size {
            Size::Fixed(bytes) => Extent::Bytes(bytes),
            Size::OfParam(param) => Extent::Param(param),
            Size::OfScratch(_) => return None,
        };
        Some(FaultObject { name: self.name.clone(), element_bytes: self.element_bytes, extent })
    }
}

/// A builder for what is computed once, at the end of the entry block.
pub(super) fn prologue(kernel: Function<'_>) -> Builder<'_> {
    let entry = kernel.entry().unwrap_or_else(|| kernel.append_block("entry"));
    entry.terminator().map_or_else(|| Builder::at_end(entry), Builder::before)
}

fn space_of(pointer: Type<'_>) -> AddressSpace {
    pointer.address_space().and_then(AddressSpace::from_number).unwrap_or(AddressSpace::Private)
}

/// A variable's own name: clang puts its function's in front, and LLVM a number behind.
fn source_name(symbol: &str) -> &str {
    let is_word = |part: &&str| part.starts_with(|c: char| !c.is_ascii_digit());
    symbol.strip_prefix(PREFIX).unwrap_or(symbol).rsplit('.').find(is_word).unwrap_or("")
}
