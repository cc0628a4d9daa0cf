//! Copies of blocks, and functions with further parameters.

use rustc_hash::FxHashMap;

use crate::{Block, Builder, Function, InstKind, Type, Value};

/// What stands for each original value and block in a copy.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct CloneMap<'m> {
    /// The stand-ins of values.
    pub values: FxHashMap<Value<'m>, Value<'m>>,
    /// The stand-ins of blocks.
    pub blocks: FxHashMap<Block<'m>, Block<'m>>,
}

impl<'m> CloneMap<'m> {
    /// The stand-in of `value`, or else `value` itself.
    pub fn value(&self, value: Value<'m>) -> Value<'m> {
        self.values.get(&value).copied().unwrap_or(value)
    }

    /// The stand-in of `block`, or else `block` itself.
    pub fn block(&self, block: Block<'m>) -> Block<'m> {
        self.blocks.get(&block).copied().unwrap_or(block)
    }
}

/// Appends copies of `blocks` to `function`, and enters them and their instructions in `map`.
///
/// The copies use the stand-ins that `map` has, such as those given for parameters beforehand, and
/// the originals of everything else. The phis of other blocks get no new edges.
pub fn clone_blocks<'m>(blocks: &[Block<'m>], function: Function<'m>, map: &mut CloneMap<'m>) {
    map.blocks.extend(blocks.iter().map(|&block| (block, function.append_block(&block.name()))));
    let mut copies = Vec::new();
    for &block in blocks {
        let b = Builder::at_end(map.block(block));
        for inst in block.insts() {
            let copy = if inst.is_phi() {
                let incoming =
                    inst.incoming().into_iter().map(|(value, from)| (value, map.block(from)));
                b.set_debug_loc(inst.debug_loc());
                b.emit(&InstKind::Phi { ty: inst.ty(), incoming: incoming.collect() })
            } else {
                *b.clone_inst(inst)
            };
            copy.set_name(&inst.name());
            map.values.insert(*inst, copy);
            copies.extend(copy.as_inst());
        }
    }
    for copy in copies {
        copy.map_operands(|operand| map.value(operand));
        copy.successors().into_iter().for_each(|to| copy.replace_successor(to, map.block(to)));
    }
}

/// Replaces `function` by one with the same name, body and attributes that takes parameters of the
/// types `params`. Its callers must be rewritten first.
///
/// `params` starts with one type for each old parameter. Where that is another type than before,
/// the attributes are dropped but for the `ks.` ones, and `adapt` makes the old value from the new.
pub fn extend_params<'m>(
    function: Function<'m>,
    params: &[Type<'m>],
    mut adapt: impl FnMut(&Builder<'m>, usize, Value<'m>) -> Value<'m>,
) -> Function<'m> {
    let (name, scope) = (function.name(), function.debug_scope());
    let new = function.module().add_function("", function.result_type().function(params));
    new.set_call_conv(function.call_conv());
    new.set_linkage(function.linkage());
    new.attributes().copy_from(function.attributes());
    new.attributes().of_result().copy_from(function.attributes().of_result());
    for kind in ["reqd_work_group_size", "intel_reqd_sub_group_size"] {
        function.metadata(kind).inspect(|items| new.set_metadata(kind, items));
    }
    function.blocks().into_iter().for_each(|block| block.move_to_end(new));
    let b = new.entry().map(Builder::at_start);
    for (index, (old, param)) in function.params().into_iter().zip(new.params()).enumerate() {
        let (from, to) = (function.attributes().of_param(index), new.attributes().of_param(index));
        param.set_name(&old.name());
        if old.ty() == param.ty() {
            to.copy_from(from);
            old.replace_uses(param);
        } else {
            for key in ["ks.name", "ks.type", "ks.size", "ks.const"] {
                from.string(key).inspect(|value| to.set_string(key, value));
            }
            b.iter().for_each(|b| old.replace_uses(adapt(b, index, param)));
        }
    }
    function.erase();
    new.set_name(&name);
    new.set_debug_scope(scope);
    new
}
