//! Gives a place to each of the launch's inputs that the kernel still reads.
//!
//! What concerns the range goes in push constants, where clspv has it, if the device has room. The
//! arguments go there too if all fit, and otherwise into one uniform buffer or, failing that, one
//! storage buffer. A uniform buffer is declared as an array of four words, whose stride suits its
//! stricter layout rules whatever the arguments' types.

use std::collections::BTreeMap;

use ir_core::abi::vulkan::{Block, Content, Descriptor, Field, Input};
use ir_core::{Builder, Error, Module, Result, transform};

use super::{Context, bind};
use crate::ArgumentPlace;
use crate::target::{Vk, input_read_by, param_of};

pub(crate) fn run(module: &mut Module, context: &mut Context<'_>) -> Result<()> {
    let insts = module.kernel()?.insts().into_iter();
    let reads: Vec<_> = insts.filter_map(|inst| Some((inst, input_read_by(inst)?))).collect();
    let mut sizes: BTreeMap<_, _> =
        reads.iter().map(|&(_, (input, _, bytes))| (input, bytes)).collect();
    if context.options.embed_reflection {
        // clspv's reflection lists every parameter.
        sizes.extend(super::lower_arguments::value_sizes(module.kernel()?));
    }
    let (all, features) = (Vec::from_iter(sizes), &context.options.arch.features);
    let about_range = all.partition_point(|&(input, _)| param_of(input).is_none());
    let fits_pushed =
        |count: usize| lay_out(&all[..count]).bytes <= features.max_push_constant_bytes;
    let pushed = if fits_pushed(about_range) { about_range } else { 0 };
    let fits_uniform =
        lay_out(&all[pushed..]).bytes.next_multiple_of(16) <= features.max_uniform_bytes;

    let allowed = |place| context.options.arguments.is_none_or(|asked| asked == place);
    let (pushed, descriptor) = if allowed(ArgumentPlace::PushConstants) && fits_pushed(all.len()) {
        (all.len(), Descriptor::UniformBuffer)
    } else if allowed(ArgumentPlace::UniformBuffer) && fits_uniform {
        (pushed, Descriptor::UniformBuffer)
    } else if allowed(ArgumentPlace::StorageBuffer) {
        (pushed, Descriptor::StorageBuffer { read_only: true })
    } else {
        let construct =
            format!("fitting {} bytes of arguments where they were asked for", lay_out(&all).bytes);
        return Err(Error::unsupported(construct, None));
    };
    let reflection = &mut *context.reflection;
    (reflection.push_constants, reflection.arguments) =
        (lay_out(&all[..pushed]), lay_out(&all[pushed..]));
    if !reflection.arguments.fields.is_empty() {
        reflection.arguments.bytes = reflection.arguments.bytes.next_multiple_of(16);
        bind(&mut reflection.bindings, descriptor, Content::Arguments);
    }
    for (read, (input, word, _)) in reads {
        for (block, source) in
            [(&reflection.push_constants, Vk::PushConstant), (&reflection.arguments, Vk::Argument)]
        {
            if let Some(field) = block.fields.iter().find(|field| field.input == input) {
                read.replace_with(source.ask(&Builder::before(read), &[field.offset / 4 + word]));
            }
        }
    }
    transform::remove_unused_symbols(module);
    Ok(())
}

fn lay_out(inputs: &[(Input, u32)]) -> Block {
    let mut block = Block::default();
    for &(input, bytes) in inputs {
        block.fields.push(Field { offset: block.bytes, bytes, input });
        block.bytes += bytes.next_multiple_of(4);
    }
    block
}
