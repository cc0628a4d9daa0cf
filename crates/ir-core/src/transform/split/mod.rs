//! The shared walker of the passes that replace each value of some types by several others.
//!
//! It rebuilds the function in new blocks, in an order where definitions come before their uses, so
//! a pass may emit control flow of its own. Phis are its business, not the pass's.

mod limbs;

use rustc_hash::FxHashMap;

pub use self::limbs::Limbs;
use crate::analysis::Cfg;
use crate::{Block, Builder, Error, Function, Inst, Result, Type, Value};

/// What one such pass does.
pub trait Split<'m> {
    /// The types of the parts of a `ty`, unless it stays as it is.
    fn part_types(&self, ty: Type<'m>) -> Option<Vec<Type<'m>>>;

    /// The parts of a constant or a parameter of such a type. What `b` emits comes first of all.
    fn split_leaf(&self, b: &Builder<'m>, value: Value<'m>) -> Option<Vec<Value<'m>>>;

    /// Emits what stands for `inst`, and gives its parts, or its one value if it has no parts.
    /// `operands` has the same for each of its operands. `None` if it cannot be done.
    fn lower(
        &self,
        b: &Builder<'m>,
        inst: Inst<'m>,
        operands: &[Vec<Value<'m>>],
    ) -> Option<Vec<Value<'m>>>;

    /// Whether to lower `inst` although none of its types are split.
    fn also_lowers(&self, _inst: Inst<'m>) -> bool {
        false
    }
}

/// Runs `pass` on `function`. An error names `target`, such as `Vulkan`.
pub fn split_values<'m>(function: Function<'m>, pass: &impl Split<'m>, target: &str) -> Result<()> {
    let (old_blocks, cfg) = (function.blocks(), Cfg::new(function));
    let start = function.append_block("start");
    let copy = |&block: &Block<'m>| (block, function.append_block(&block.name()));
    let starts: FxHashMap<_, _> = cfg.blocks().iter().map(copy).collect();
    let mut walker = Walker {
        pass,
        target,
        prologue: Builder::at_end(start),
        parts: FxHashMap::default(),
        part_types: FxHashMap::default(),
    };
    let (mut ends, mut phis) = (FxHashMap::default(), Vec::new());
    for &block in cfg.blocks() {
        let b = Builder::at_end(starts[&block]);
        for inst in block.insts() {
            b.set_debug_loc(inst.debug_loc());
            if inst.is_phi() {
                let types = walker.part_types(inst.ty()).unwrap_or_else(|| vec![inst.ty()]);
                let new: Vec<_> = types.into_iter().map(|ty| b.phi(ty, &[])).collect();
                walker.define(inst, new.iter().map(|&phi| *phi).collect());
                phis.push((inst, new));
            } else {
                walker.visit(&b, inst)?;
            }
        }
        let end = b.block();
        if let Some(terminator) = end.terminator() {
            for to in terminator.successors() {
                starts.get(&to).inspect(|&&new| terminator.replace_successor(to, new));
            }
        }
        ends.insert(block, end);
    }
    for (old, new) in phis {
        for (value, from) in old.incoming() {
            let Some(&end) = ends.get(&from) else { continue };
            let parts = walker.parts_of(value, old)?;
            new.iter().zip(parts).for_each(|(phi, part)| phi.add_incoming(part, end));
        }
    }
    walker.prologue.jump(starts[&cfg.blocks()[0]]);
    old_blocks.into_iter().rev().for_each(Block::erase);
    Ok(())
}

struct Walker<'a, 'm, P> {
    pass: &'a P,
    target: &'a str,
    prologue: Builder<'m>,
    parts: FxHashMap<Value<'m>, Vec<Value<'m>>>,
    part_types: FxHashMap<Type<'m>, Option<Vec<Type<'m>>>>,
}

impl<'m, P: Split<'m>> Walker<'_, 'm, P> {
    fn visit(&mut self, b: &Builder<'m>, inst: Inst<'m>) -> Result<()> {
        let mut operands = inst.operands();
        if inst.is_call() {
            operands.pop();
        }
        let is_split = operands.iter().chain([&*inst]).any(|value| self.is_split(value.ty()));
        if !is_split && !self.pass.also_lowers(inst) {
            b.move_inst(inst);
            return Ok(());
        }
        let operands = operands.into_iter().map(|operand| self.parts_of(operand, inst));
        let operands = operands.collect::<Result<Vec<_>>>()?;
        let parts = self.pass.lower(b, inst, &operands);
        self.define(inst, parts.ok_or_else(|| refusal(inst, self.target))?);
        Ok(())
    }

    fn define(&mut self, inst: Inst<'m>, parts: Vec<Value<'m>>) {
        if self.is_split(inst.ty()) {
            self.parts.insert(*inst, parts);
        } else if let [value] = parts[..]
            && !inst.ty().is_void()
        {
            inst.replace_uses(value);
        }
    }

    fn parts_of(&mut self, value: Value<'m>, user: Inst<'m>) -> Result<Vec<Value<'m>>> {
        if let Some(parts) = self.parts.get(&value) {
            return Ok(parts.clone());
        }
        let parts = match self.part_types(value.ty()) {
            None => return Ok(vec![value]),
            Some(types) if value.is_undefined() => types.into_iter().map(Type::zero).collect(),
            Some(_) => self
                .pass
                .split_leaf(&self.prologue, value)
                .ok_or_else(|| refusal(user, self.target))?,
        };
        self.parts.insert(value, parts.clone());
        Ok(parts)
    }

    fn is_split(&mut self, ty: Type<'m>) -> bool {
        self.part_types.entry(ty).or_insert_with(|| self.pass.part_types(ty)).is_some()
    }

    fn part_types(&mut self, ty: Type<'m>) -> Option<Vec<Type<'m>>> {
        self.part_types.entry(ty).or_insert_with(|| self.pass.part_types(ty)).clone()
    }
}

/// The error for an instruction that `target` cannot do.
pub fn refusal(inst: Inst<'_>, target: &str) -> Error {
    let text = inst.to_string();
    let text = text.split(", !dbg").next().unwrap_or_default().trim();
    let what = inst.callee().map_or_else(|| text.to_owned(), |callee| callee.name());
    Error::unsupported(format!("on {target}, `{what}`"), inst.source_loc())
}

/// Fails at the first instruction that takes or gives a type that is `too_large` to split.
pub fn refuse_types(
    function: Function<'_>,
    target: &str,
    too_large: fn(Type<'_>) -> bool,
) -> Result<()> {
    for inst in function.insts() {
        let mut types = inst.operands().into_iter().chain([*inst]).map(Value::ty);
        if let Some(ty) = types.find(|&ty| too_large(ty)) {
            let construct = format!("on {target}, a value as large as `{ty}`");
            return Err(Error::unsupported(construct, inst.source_loc()));
        }
    }
    Ok(())
}

/// Cuts the bits of integers, lowest first, into integers of these `widths`. Zeros make up a lack.
pub fn reslice<'m>(
    b: &Builder<'m>,
    ints: &[Value<'m>],
    widths: impl IntoIterator<Item = u32>,
) -> Vec<Value<'m>> {
    let (mut source, mut used) = (0, 0);
    let slice = |width: u32| {
        let ty = b.module().int(width);
        let (mut result, mut filled) = (None, 0);
        while filled < width && source < ints.len() {
            let (int, available) = (ints[source], ints[source].ty().scalar_bits() - used);
            let piece = b.convert_unsigned(if used == 0 { int } else { b.lshr(int, used) }, ty);
            result = Some(result.map_or(piece, |low| b.or(low, b.shl(piece, filled))));
            let taken = available.min(width - filled);
            (source, used) =
                if taken == available { (source + 1, 0) } else { (source, used + taken) };
            filled += taken;
        }
        result.unwrap_or(ty.zero())
    };
    widths.into_iter().map(slice).collect()
}

/// The widths of `bits` in words, of which the last may be short.
pub fn word_widths(bits: u32) -> impl Iterator<Item = u32> {
    (0..bits).step_by(32).map(move |start| (bits - start).min(32))
}
