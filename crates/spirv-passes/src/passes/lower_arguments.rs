//! Replaces each by-value parameter by reads of the launch's inputs.
//!
//! A value is copied word by word into a private variable and read from there, so any type and any
//! use of a struct's address works. Optimisation then removes the variable and the unused words.

use ir_core::abi::ImageDescriptor;
use ir_core::abi::vulkan::Input;
use ir_core::{AddressSpace, Builder, Error, Function, Module, Result, Type, TypeKind, Value};

use super::Context;
use crate::target::read_input;

/// Each word is an instruction, so a larger struct belongs in a buffer.
const MAX_BYTES: u64 = 1 << 16;

pub(crate) fn run(module: &mut Module, _: &mut Context<'_>) -> Result<()> {
    let kernel = module.kernel()?;
    let Some(b) = kernel.entry().map(Builder::at_start) else { return Ok(()) };
    b.set_debug_loc(None);
    for (index, param) in (0..).zip(kernel.params()).filter(|(_, param)| param.is_used()) {
        let (ty, attributes) = (param.ty(), kernel.attributes().of_param(index as usize));
        if let Some(whole) = attributes.ty("byval") {
            if whole.size() > MAX_BYTES {
                let construct = format!("on Vulkan, a parameter of more than {MAX_BYTES} bytes");
                return Err(Error::unsupported(construct, kernel.source_loc()));
            }
            param.replace_uses(copy(&b, index, whole.size() as u32));
        } else if attributes.string("ks.image").is_some() {
            // The parameter comes to stand for the texels, and its copy for the descriptor.
            let descriptor = copy(&b, index, size_of::<ImageDescriptor>() as u32);
            param.replace_uses(b.convert_unsigned(descriptor, ty));
            b.store(descriptor, b.convert_unsigned(param, module.ptr_in(AddressSpace::Global)));
        } else if is_plain_data(ty) {
            param.replace_uses(b.load(ty, copy(&b, index, ty.size() as u32)));
        }
    }
    Ok(())
}

/// The bytes of each parameter that is passed by value, whether or not it is used.
pub(super) fn value_sizes(kernel: Function<'_>) -> impl Iterator<Item = (Input, u32)> {
    (0..).zip(kernel.params()).filter_map(move |(index, param)| {
        let whole = kernel.attributes().of_param(index as usize).ty("byval");
        let ty = whole.or(Some(param.ty()).filter(|&ty| is_plain_data(ty)))?;
        Some((Input::Argument(index), ty.size() as u32))
    })
}

fn is_plain_data(ty: Type<'_>) -> bool {
    !ty.is_pointer() && !matches!(ty.kind(), TypeKind::Target { .. })
}

fn copy<'m>(b: &Builder<'m>, param: u32, bytes: u32) -> Value<'m> {
    let (int, words) = (b.module().i32(), bytes.div_ceil(4));
    let variable = b.alloca_aligned(int.array(words.into()), 128);
    for word in 0..words {
        b.store(
            b.element_ptr(int, variable, word),
            read_input(b, Input::Argument(param), word, bytes),
        );
    }
    variable
}
