//! Math operations and LLVM's intrinsics, on all lanes.

use ir_core::internal::Shape;
use ir_core::{Inst, InstKind, Op, Value};

use super::Emitter;

/// How an intrinsic that works lane by lane is named and called.
#[derive(Clone, Copy, PartialEq)]
enum Form {
    /// Named after its first argument's type.
    Plain,
    /// The same, and its last argument is a constant.
    WithFlag,
    /// The same, and it returns a result and an overflow bit.
    WithOverflow,
    /// Named after its result's type and its first argument's.
    Converting,
}

fn form(name: &str) -> Option<Form> {
    Some(match name.strip_prefix("llvm.")? {
        "fabs" | "copysign" | "sqrt" | "fma" | "fmuladd" | "canonicalize" | "minnum" | "maxnum"
        | "minimum" | "maximum" | "minimumnum" | "maximumnum" | "floor" | "ceil" | "trunc"
        | "rint" | "nearbyint" | "round" | "roundeven" | "smin" | "smax" | "umin" | "umax"
        | "ctpop" | "bswap" | "bitreverse" | "fshl" | "fshr" | "sadd.sat" | "uadd.sat"
        | "ssub.sat" | "usub.sat" | "sshl.sat" | "ushl.sat" | "exp" | "exp2" | "exp10" | "log"
        | "log2" | "log10" | "sin" | "cos" | "tan" | "pow" => Form::Plain,
        "abs" | "ctlz" | "cttz" | "is.fpclass" => Form::WithFlag,
        "fptosi.sat" | "fptoui.sat" | "scmp" | "ucmp" => Form::Converting,
        other if other.ends_with(".with.overflow") => Form::WithOverflow,
        _ => return None,
    })
}

impl<'m> Emitter<'_, 'm> {
    /// Whether a harmless instruction can be emitted without a loop over the active lanes.
    pub(super) fn has_vector_form(&self, inst: Inst<'m>) -> bool {
        self.uniformity.shape(*inst) == Shape::Uniform
            || match inst.kind() {
                InstKind::Gep { .. } => !inst.ty().is_vector(),
                _ => inst.intrinsic().is_none_or(|name| form(name).is_some()),
            }
    }

    pub(super) fn call(&mut self, inst: Inst<'m>) -> Vec<Value<'m>> {
        let (b, mut args) = (self.b, inst.args());
        let intrinsic = inst.intrinsic().and_then(|name| Some((name, form(name)?)));
        let math = inst.op().filter(|op| matches!(op, Op::Math(_)));
        if intrinsic.is_none() && math.is_none() {
            let name =
                inst.intrinsic().map_or_else(|| "the call".to_owned(), |name| format!("`{name}`"));
            return self.per_lane_because(inst, &format!("{name} has no vector form"));
        }
        let flag = args.pop_if(|_| intrinsic.is_some_and(|(_, form)| form == Form::WithFlag));
        let operands: Vec<_> = args.iter().map(|&arg| self.vectors(arg)).collect();
        let on_leaf = |leaf: usize| {
            let args: Vec<_> = operands.iter().map(|vectors| vectors[leaf]).chain(flag).collect();
            let (first, result) = (args[0].ty(), || inst.ty().scalar().vector(self.lanes));
            match (math, intrinsic) {
                (_, Some((name, Form::WithOverflow))) => b.intrinsic(
                    name,
                    &[first],
                    b.module().struct_type(&[first, self.mask.lanes.ty()]),
                    &args,
                ),
                (_, Some((name, Form::Converting))) => {
                    b.intrinsic(name, &[result(), first], result(), &args)
                }
                (_, Some((name, _))) => b.intrinsic(name, &[first], result(), &args),
                // A masked-off lane's leftovers could send the whole vector down a slow path.
                (op, None) => {
                    let tame: Vec<_> = args
                        .iter()
                        .map(|&arg| self.mask.blend(b, arg, arg.ty().const_int(1)))
                        .collect();
                    op.map_or(first.poison(), |op| b.op(op, &tame))
                }
            }
        };
        let old_flags = b.set_float_flags(inst.flags());
        let results: Vec<_> = (0..operands[0].len()).map(on_leaf).collect();
        b.set_float_flags(old_flags);
        if !inst.ty().is_aggregate() {
            return results;
        }
        (0..2).flat_map(|field| results.iter().map(move |&pair| b.extract(pair, field))).collect()
    }
}
