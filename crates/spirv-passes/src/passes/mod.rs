//! One file for each [`Pass`](crate::Pass).

pub(crate) mod allocate_descriptors;
pub(crate) mod avoid_signed_compares;
pub(crate) mod clean_up;
pub(crate) mod cluster_constants;
pub(crate) mod cluster_inputs;
pub(crate) mod expand_constant_expressions;
pub(crate) mod expand_math;
pub(crate) mod inline;
pub(crate) mod internalize;
pub(crate) mod keep_locks_in_loops;
pub(crate) mod legalize_integers;
pub(crate) mod lower_arguments;
pub(crate) mod lower_images;
pub(crate) mod lower_intrinsics;
pub(crate) mod lower_memory_operations;
pub(crate) mod lower_pointers;
pub(crate) mod lower_sub_groups;
pub(crate) mod lower_vectors;
pub(crate) mod lower_work_items;
pub(crate) mod native_math;
pub(crate) mod optimize;
pub(crate) mod refine_arithmetic;
pub(crate) mod strip_freeze;
pub(crate) mod structurize;
pub(crate) mod suit_old_lavapipe;
pub(crate) mod suit_web_gpu;
pub(crate) mod watch_loops;
pub(crate) mod widen_accesses;
pub(crate) mod zero_private_memory;

use ir_core::abi::vulkan::{Binding, Content, Descriptor, Reflection};

use crate::Options;

/// What a pass has besides the module.
pub(crate) struct Context<'a> {
    pub(crate) options: &'a Options,
    pub(crate) reflection: &'a mut Reflection,
}

/// The number of the binding with this descriptor and content, which is added if it is new.
pub(crate) fn bind(bindings: &mut Vec<Binding>, descriptor: Descriptor, content: Content) -> u32 {
    let known = bindings.iter().position(|it| it.descriptor == descriptor && it.content == content);
    known.unwrap_or_else(|| {
        bindings.push(Binding::new(bindings.len() as u32, descriptor, content));
        bindings.len() - 1
    }) as u32
}
