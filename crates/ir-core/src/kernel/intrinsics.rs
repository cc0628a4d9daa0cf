//! Which of LLVM's intrinsics a kernel may call.
//!
//! LLVM has hundreds, and a code generator may crash on one that its target lacks, or on a type
//! that no compiler has tried. So only known ones get in, and the rarer of those are written out
//! here as plain instructions, once for every target.

use crate::{Builder, Error, Inst, Module, Result, Value};

/// The families that belong to one kind of processor, which each back end judges for itself.
const PROCESSORS: [&str; 3] = ["amdgcn", "nvvm", "x86"];

/// Those that stay as they are. So do all that start with `vector.reduce.`.
const KEPT: &str = "abs acos asin assume atan atan2 bitreverse bswap canonicalize ceil copysign \
    cos cosh ctlz ctpop cttz debugtrap donothing exp exp10 exp2 expect expect.with.probability \
    experimental.cttz.elts experimental.noalias.scope.decl fabs floor fma fmuladd fptosi.sat \
    fptoui.sat frexp fshl fshr is.fpclass ldexp lifetime.end lifetime.start llrint llround log \
    log10 log2 lrint lround maximum maximumnum maxnum memcpy memcpy.inline memmove memset \
    memset.inline minimum minimumnum minnum modf nearbyint pow powi ptrmask readcyclecounter rint \
    round roundeven sadd.sat sadd.with.overflow scmp sideeffect sin sincos sincospi sinh smax \
    smin smul.with.overflow sqrt ssub.sat ssub.with.overflow tan tanh trap trunc uadd.sat \
    uadd.with.overflow ubsantrap ucmp umax umin umul.with.overflow usub.sat usub.with.overflow";

/// Those that change no result. With arrays of fixed length only, neither does the stack's state.
const DROPPED: [&str; 7] = [
    "invariant.end",
    "invariant.start",
    "prefetch",
    "pseudoprobe",
    "stackrestore",
    "stacksave",
    "var.annotation",
];

/// Writes out the rarer intrinsics, and refuses those that are not known.
pub(super) fn settle(module: &mut Module) -> Result<()> {
    let mut has_masked = false;
    for function in module.functions().into_iter().filter(|function| function.is_intrinsic()) {
        let name = function.intrinsic_name().and_then(|name| name.strip_prefix("llvm."));
        let (name, calls) = (name.unwrap_or_default(), function.callers());
        let family = name.split('.').next().unwrap_or_default();
        let is_kept =
            KEPT.split(' ').any(|kept| kept == name) || name.starts_with("vector.reduce.");
        // Code generators take such a funnel's count modulo its width with a library's help.
        let bits = function.result_type().scalar_bits();
        let is_odd_funnel = name.starts_with("fsh") && bits > 64 && !bits.is_power_of_two();
        if is_kept && !is_odd_funnel || PROCESSORS.contains(&family) {
            continue;
        }
        for call in calls {
            if family == "masked" && has_whole_lanes(call) {
                has_masked = true;
            } else if DROPPED.contains(&name) && !call.is_used() {
                call.erase();
            } else if let Some(value) = written_out(name, call) {
                call.replace_with(value);
            } else {
                let construct = format!("the intrinsic `{}`", function.name());
                return Err(Error::unsupported(construct, call.source_loc()));
            }
        }
    }
    // One work-item's lanes are not the machine's, so no target could keep a mask anyway.
    if has_masked { module.run_passes("function(scalarize-masked-mem-intrin)") } else { Ok(()) }
}

/// LLVM's pass addresses each lane as an element of an array, which has padding where a vector of
/// odd integers has none.
fn has_whole_lanes(call: Inst<'_>) -> bool {
    let data = if call.ty().is_void() { call.args()[0].ty() } else { call.ty() };
    data.is_pointer() || u64::from(data.scalar_bits()) == 8 * data.scalar().size()
}

fn written_out<'m>(name: &str, call: Inst<'m>) -> Option<Value<'m>> {
    let (b, args, ty) = (Builder::before(call), call.args(), call.ty());
    Some(match (name, &args[..]) {
        ("invariant.start" | "stacksave" | "is.constant", _) => ty.zero(),
        ("allow.runtime.check" | "allow.ubsan.check", _) => ty.const_int(1),
        ("objectsize", &[_, wants_least, ..]) => {
            ty.const_int(if wants_least.is_zero() { -1 } else { 0 })
        }
        ("annotation" | "ptr.annotation", &[value, ..])
        | ("launder.invariant.group" | "strip.invariant.group", &[value]) => value,
        ("arithmetic.fence", &[x]) => b.freeze(x),
        ("fshl" | "fshr", &[high, low, by]) => {
            let by = b.urem(by, ty.scalar_bits());
            let rest = b.sub(ty.scalar_bits() - 1, by);
            match name {
                "fshl" => b.or(b.shl(high, by), b.lshr(b.lshr(low, 1), rest)),
                _ => b.or(b.shl(b.shl(high, 1), rest), b.lshr(low, by)),
            }
        }
        ("sshl.sat" | "ushl.sat", &[x, by]) => {
            let (shifted, all) = (b.shl(x, by), ty.const_int(-1));
            let (back, limit) = match name {
                "ushl.sat" => (b.lshr(shifted, by), all),
                _ => (b.ashr(shifted, by), b.xor(b.ashr(x, ty.scalar_bits() - 1), b.lshr(all, 1))),
            };
            b.select(b.eq(back, x), shifted, limit)
        }
        ("vector.reverse", &[x]) => b.swizzle(x, (0..ty.lanes()).rev()),
        ("vector.extract", &[x, first]) => {
            let first = u32::try_from(first.const_u64()?).ok()?;
            b.swizzle(x, first..first + ty.lanes())
        }
        ("vector.insert", &[whole, part, first]) => {
            let lanes = (first.const_u64()?..).zip(b.decompose(part));
            lanes.fold(whole, |whole, (at, lane)| b.insert(whole, at, lane))
        }
        ("experimental.vector.compress", &[x, mask, rest]) => {
            let lanes = b.decompose(x).into_iter().zip(b.decompose(mask));
            let start = (rest, b.module().i32().zero());
            let keep = |(packed, count): (Value<'m>, Value<'m>), (lane, is_kept)| {
                let next = b.select(is_kept, b.insert(packed, count, lane), packed);
                (next, b.add(count, b.zext(is_kept, count.ty())))
            };
            lanes.fold(start, keep).0
        }
        _ => return None,
    })
}
