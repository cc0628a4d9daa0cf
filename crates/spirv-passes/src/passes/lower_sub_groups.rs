//! Leaves only the sub-group operations that Vulkan has without extended types: shuffles of 32-bit
//! integers, ballots, and reductions and scans of 32-bit integers, `float` and `double`.
//!
//! Narrower numbers are widened, and others move in words. What is left, which is clusters and
//! combining 64-bit integers, is a loop over the lanes. A sub-group of one needs no operation.

use ir_core::internal::collectives::{combine, identity};
use ir_core::kernel::{Combine, Effects, Group};
use ir_core::{Builder, Error, Module, Op, Result, Value};
use kernel_lib::internal::pipeline::sub_groups;

use super::Context;
use crate::split::{reslice, word_widths};
use crate::target::Vk;

pub(crate) fn run(module: &mut Module, context: &mut Context<'_>) -> Result<()> {
    let (size, native) =
        (context.options.sub_group_size(), context.options.arch.features.sub_group_size);
    for (call, op) in module.ops() {
        if op == Op::Barrier(Group::Sub) && size == 1 {
            call.erase();
        } else if op.effects() == Effects::Exchanges {
            if size != 1 && size != native {
                let construct = format!("a sub-group size of {size} on a device with {native}");
                return Err(Error::unsupported(construct, call.source_loc()));
            }
            let (b, args) = (&Builder::before(call), call.args());
            let lanes = match op {
                Op::Ballot => (0..4).map(|word| ballot(b, args[0], word, size)).collect(),
                _ => b
                    .decompose(args[0])
                    .into_iter()
                    .map(|x| exchange(b, op, x, &args, size))
                    .collect::<Vec<_>>(),
            };
            call.replace_with(b.compose(call.ty(), &lanes));
        }
    }
    Ok(())
}

fn ballot<'m>(b: &Builder<'m>, vote: Value<'m>, word: u32, size: u32) -> Value<'m> {
    let int = b.module().i32();
    match size {
        _ if 32 * word >= size => int.zero(),
        1 => b.zext(vote, int),
        _ => Vk::Ballot.call(b, int, &[vote, int.const_int(word)]),
    }
}

fn exchange<'m>(
    b: &Builder<'m>,
    op: Op,
    value: Value<'m>,
    args: &[Value<'m>],
    size: u32,
) -> Value<'m> {
    let (module, ty) = (b.module(), value.ty());
    let Some(how) = sub_groups::combination(op) else {
        return if size == 1 { value } else { shuffle(b, value, args[1]) };
    };
    let exclusive = matches!(op, Op::ScanExclusive(..));
    if size == 1 {
        return if exclusive { identity(how, ty) } else { value };
    }
    let own = b.urem(Vk::LocalIndex.ask(b, &[]), size);
    let narrow_identity =
        exclusive && ty.scalar_bits() < 32 && matches!(how, Combine::Min | Combine::Max);
    if !matches!(op, Op::ClusteredReduce(_))
        && !narrow_identity
        && (ty.is_float() || ty.scalar_bits() <= 32)
    {
        let wide = match (ty.is_float(), ty.scalar_bits()) {
            (true, 64) => ty,
            (true, _) => module.f32(),
            _ => module.i32(),
        };
        let signed = matches!(how, Combine::Min | Combine::Max);
        let widened =
            if signed { b.convert_signed(value, wide) } else { b.convert_unsigned(value, wide) };
        let result = b.op(op, &[widened]);
        let is_sum = ty.is_float() && how == Combine::Add;
        return b
            .convert_signed(if is_sum { keep_sign(b, op, widened, result) } else { result }, ty);
    }
    let present: Vec<_> =
        (0..size.div_ceil(32)).map(|at| ballot(b, module.const_bool(true), at, size)).collect();
    let present = b.compose(module.i32().vector(present.len() as u32), &present);
    b.do_while(&[module.i32().zero(), identity(how, ty)], |state| {
        let (lane, sum) = (state[0], state[1]);
        let is_present =
            b.trunc(b.lshr(b.extract(present, b.lshr(lane, 5)), b.and(lane, 31)), module.i1());
        let counts = match op {
            Op::ScanInclusive(..) => b.ule(lane, own),
            Op::ScanExclusive(..) => b.ult(lane, own),
            Op::ClusteredReduce(_) => b.ult(b.xor(lane, own), args[1]),
            _ => module.const_bool(true),
        };
        let other = shuffle(b, value, b.select(is_present, lane, own));
        let (next, sum) =
            (b.add(lane, 1), b.select(b.and(is_present, counts), combine(b, how, sum, other), sum));
        (b.ult(next, size), vec![next, sum])
    })[1]
}

/// Vulkan's sums start from +0, so one of nothing but -0 would lose its sign.
fn keep_sign<'m>(b: &Builder<'m>, op: Op, term: Value<'m>, sum: Value<'m>) -> Value<'m> {
    const OVER_ANY_SIZE: u32 = 256;
    let int = term.ty().as_int();
    let score = b.op(op, &[b.select(b.lt(b.bitcast(term, int), 0), 1, OVER_ANY_SIZE)]);
    let sign = b.shl(b.zext(b.ult(b.sub(score, 1), OVER_ANY_SIZE - 1), int), int.scalar_bits() - 1);
    b.bitcast(b.or(b.bitcast(sum, int), sign), sum.ty())
}

fn shuffle<'m>(b: &Builder<'m>, value: Value<'m>, from: Value<'m>) -> Value<'m> {
    let (ty, bits) = (value.ty(), value.ty().scalar_bits());
    let words = reslice(b, &[b.bitcast(value, ty.as_int())], word_widths(bits).map(|_| 32));
    let moved: Vec<_> = words.into_iter().map(|word| b.op(Op::Shuffle, &[word, from])).collect();
    b.bitcast(reslice(b, &moved, [bits])[0], ty)
}
