//! Takes apart the vector calls that give two results.
//!
//! LLVM 22's `instcombine` moves a shuffle from such a call's argument to its result, as if that
//! were a vector, and leaves invalid IR.

use ir_core::{Builder, Inst, Value};

const NAMES: [&str; 4] = ["llvm.frexp", "llvm.modf", "llvm.sincos", "llvm.sincospi"];

/// Emits a call for each lane, if `call` is one of those.
pub(super) fn lane_by_lane<'m>(b: &Builder<'m>, call: Inst<'m>) -> Option<Value<'m>> {
    let name = call.intrinsic().filter(|name| NAMES.contains(name))?;
    let x = call.args().pop().filter(|x| x.ty().is_vector())?;
    let vectors = [call.ty().member(0)?, call.ty().member(1)?];
    let scalars = vectors.map(|ty| ty.scalar());
    let overloads = &scalars[..if name == "llvm.frexp" { 2 } else { 1 }];
    let pair = |lane| b.intrinsic(name, overloads, b.module().struct_type(&scalars), &[lane]);
    let pairs: Vec<_> = b.decompose(x).into_iter().map(pair).collect();
    let gather = |at: usize| {
        b.compose(vectors[at], &Vec::from_iter(pairs.iter().map(|&pair| b.extract(pair, at))))
    };
    Some(b.compose(call.ty(), &[gather(0), gather(1)]))
}
