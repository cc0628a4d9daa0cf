//! Lets a kernel's buffers start at any element.
//!
//! OpenCL aligns a `float8` to 32 bytes, and x86 has loads that fault otherwise. A borrowed Rust
//! slice or a buffer's sub-range is only aligned for its scalars. Since unaligned instructions cost
//! nothing on aligned data, every access that can reach a buffer claims no more than that.

use ir_core::{AddressSpace, Attributes, InstKind, Module, Value};

pub(super) fn relax_alignment(module: &Module) {
    for function in module.functions() {
        forget_alignments(function.attributes(), &function.params());
        for inst in function.insts() {
            let (ptr, ty, access) = match inst.kind() {
                InstKind::Load { ty, ptr, access } => (ptr, ty, access),
                InstKind::Store { ptr, value, access } => (ptr, value.ty(), access),
                InstKind::Call { args, .. } => {
                    forget_alignments(inst.attributes(), &args);
                    continue;
                }
                _ => continue,
            };
            if access.atomic.is_none() && may_be_buffer(ptr) {
                let scalar = ty.scalar().size().next_power_of_two().min(8) as u32;
                inst.set_align(access.align.min(scalar));
            }
        }
    }
}

fn forget_alignments(attributes: Attributes<'_>, values: &[Value<'_>]) {
    for (index, _) in values.iter().enumerate().filter(|&(_, &value)| may_be_buffer(value)) {
        attributes.of_param(index).remove("align");
    }
}

fn may_be_buffer(value: Value<'_>) -> bool {
    let space = value.ty().address_space().and_then(AddressSpace::from_number);
    matches!(space, Some(AddressSpace::Global | AddressSpace::Constant | AddressSpace::Generic))
}
