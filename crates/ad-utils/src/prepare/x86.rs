//! The x86 intrinsics that clang does not turn into plain vector operations.

use ir_core::{Builder, Value};

/// Whether the operation is a step function, such as a comparison or a rounding.
pub(super) fn is_flat(name: &str) -> bool {
    // The scalar forms pass their upper lanes on.
    operation(name).is_some_and(|(op, form)| matches!(op, "cmp" | "round") && form.starts_with('p'))
}

/// Emits what stands for the intrinsic `name`, if it is one of these.
pub(super) fn expand<'m>(b: &Builder<'m>, name: &str, args: &[Value<'m>]) -> Option<Value<'m>> {
    let ((op, form), &[x, y, ..]) = (operation(name)?, args) else { return None };
    let lanes = x.ty().lanes();
    let whole = match op {
        "min" => b.select(b.lt(x, y), x, y),
        "max" => b.select(b.gt(x, y), x, y),
        "blendv" => b.select(b.lt(b.bitcast(*args.get(2)?, x.ty().as_int()), 0), y, x),
        "addsub" => {
            b.shuffle(b.sub(x, y), b.add(x, y), (0..lanes).map(|lane| lane + lane % 2 * lanes))
        }
        "hadd" | "hsub" => {
            // Each 128 bits of the result have the pairs of `x` there, and then those of `y`.
            let group = 128 / x.ty().scalar_bits();
            let first = |lane: u32| {
                let (start, at) = (lane / group * group, 2 * (lane % group));
                start + at % group + at / group * lanes
            };
            let [even, odd] =
                [0, 1].map(|k| b.shuffle(x, y, (0..lanes).map(|lane| first(lane) + k)));
            if op == "hadd" { b.add(even, odd) } else { b.sub(even, odd) }
        }
        _ => return None,
    };
    Some(if form.starts_with('s') { b.insert(x, 0, b.extract(whole, 0)) } else { whole })
}

/// The operation and the form, such as `ps` or `sd`, of an SSE or AVX intrinsic.
fn operation(name: &str) -> Option<(&str, &str)> {
    let mut parts = name.strip_prefix("llvm.x86.")?.split('.').skip(1);
    let op = parts.next()?;
    let (op, form) = if op.starts_with("blendvp") { op.split_at(6) } else { (op, parts.next()?) };
    ["ps", "pd", "ss", "sd"].contains(&form).then_some((op, form))
}
