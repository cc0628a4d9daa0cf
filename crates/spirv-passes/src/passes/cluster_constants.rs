//! Puts all constants into one array of words, so that they take at most one descriptor.
//!
//! Pointers among them are stored in the form that [`LowerPointers`](crate::Pass::LowerPointers)
//! gives all pointers.

use ir_core::internal::lay_out_globals;
use ir_core::{AddressSpace, Builder, Error, Module, Result, transform};
use rustc_hash::FxHashMap;

use super::Context;
use crate::target::{Array, tag};

/// The launch description holds a copy of them.
const MAX_BYTES: u64 = 1 << 24;

pub(crate) fn run(module: &mut Module, _: &mut Context<'_>) -> Result<()> {
    transform::remove_unused_symbols(module);
    let mut constants = module.globals();
    let space = AddressSpace::Constant;
    constants.retain(|it| it.is_read_only() || it.ty().address_space() == Some(space.into()));
    if constants.is_empty() {
        return Ok(());
    }
    let layout = lay_out_globals(&constants)?;
    if layout.bytes() > MAX_BYTES {
        let construct = format!("on Vulkan, having more than {MAX_BYTES} bytes of constants");
        return Err(Error::unsupported(construct, None));
    }
    let mut bytes = vec![0; layout.bytes().max(1).next_multiple_of(4) as usize];
    layout.initialize(&mut bytes, |index| {
        (u64::from(tag::CONSTANTS) << 32) + layout.variables[index].offset
    });
    let words =
        bytes.as_chunks().0.iter().map(|&word| module.i32().const_int(u32::from_le_bytes(word)));
    let words: Vec<_> = words.collect();
    let value = module.i32().array(words.len() as u64).const_aggregate(&words);
    let cluster = module.add_constant(&Array::Constants.name(), value, space);

    let kernel = module.kernel()?;
    super::expand_constant_expressions::expand(kernel)?;
    let offsets = constants.iter().zip(&layout.variables).map(|(old, new)| (**old, new.offset));
    let offsets: FxHashMap<_, _> = offsets.collect();
    for inst in kernel.insts() {
        // The builder only folds here, and emits nothing.
        let b = Builder::before(inst);
        inst.map_operands(|operand| match offsets.get(&operand) {
            Some(&offset) => b.convert_unsigned(b.offset_ptr(*cluster, offset), operand.ty()),
            None => operand,
        });
    }
    constants.into_iter().for_each(|constant| constant.erase());
    Ok(())
}
