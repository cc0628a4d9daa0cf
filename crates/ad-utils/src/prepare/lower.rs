//! Rewrites compound operations into ones that have rules.

use ir_core::analysis::Cfg;
use ir_core::{Builder, Function, Inst, InstKind, Value};

use super::copies::{ORIGINAL, redirect};
use super::{complex, pairs, prototypes, sort, x86};
use crate::analysis::returning_blocks;
use crate::analysis::stencils::UNWRITTEN;
use crate::analysis::tags::Tag;
use crate::known::{INACTIVE, NEVER_RETURNS, direct_callee, obstacle};
use crate::runtime::{call_c, types_of};

/// Marks the copy that stands for a `realloc`. Its length is the old block's usable size, which
/// may be more than its shadow's.
pub(crate) const RESIZED: &str = "ad.resized";

/// What was promised of a primal value does not hold for its shadow, or in the reverse sweep.
const PROMISES: &str = "alias.scope noalias nonnull noundef range align dereferenceable \
    dereferenceable_or_null invariant.load invariant.group llvm.loop llvm.access.group DIAssignID";

/// The rewrites that LLVM's passes profit from.
pub(super) fn after_copying(function: Function<'_>) {
    for inst in function.insts() {
        let b = Builder::before(inst);
        inst.remove_metadata("llvm.loop");
        inst.remove_metadata(UNWRITTEN);
        inst.remove_metadata("DIAssignID");
        if let Some(pair) = pairs::lane_by_lane(&b, inst) {
            inst.replace_with(pair);
            continue;
        }
        match inst.kind() {
            InstKind::Invoke { ty, callee, args, normal, .. } => {
                let value = b.call_indirect(ty, callee, &args);
                for (call, index) in
                    value.as_inst().into_iter().flat_map(|c| (0..args.len()).map(move |i| (c, i)))
                {
                    call.attributes().of_param(index).copy_from(inst.attributes().of_param(index));
                }
                b.jump(normal);
                if inst.ty().is_void() { inst.erase() } else { inst.replace_with(value) }
            }
            InstKind::Phi { mut incoming, .. }
                if incoming.iter().any(|(_, from)| from.function() != function) =>
            {
                incoming.retain(|(_, from)| from.function() == function);
                inst.with_incoming(incoming);
            }
            // LLVM may turn this into a load of an integer, and the tag then still shows the float.
            InstKind::Load { ty, .. } if inst.metadata("tbaa").is_none() => {
                Tag::note_type(inst, ty)
            }
            InstKind::Call { args, .. } => match (library_name(inst).as_str(), &args[..]) {
                ("posix_memalign", &[place, align, size]) if place.ty().is_pointer() => {
                    b.store(place, call_c(&b, "aligned_alloc", place.ty(), &[align, size]));
                    inst.replace_with(inst.ty().zero());
                }
                ("sincos" | "sincosf" | "sincosl", &[x, sin, cos]) if x.ty().is_float() => {
                    b.store(sin, b.elementwise("llvm.sin", &[x]));
                    b.store(cos, b.elementwise("llvm.cos", &[x]));
                    inst.erase();
                }
                (
                    name @ ("memcpy" | "memmove" | "mempcpy" | "bcopy" | "__memcpy_chk"
                    | "__memmove_chk"),
                    &[first, second, len, ..],
                ) if first.ty().is_pointer() && second.ty().is_pointer() && len.ty().is_int() => {
                    let (to, from) =
                        if name == "bcopy" { (second, first) } else { (first, second) };
                    let args = [to, from, len, b.module().const_bool(false)];
                    b.intrinsic("llvm.memmove", &types_of(&args[..3]), b.module().void(), &args);
                    let result = if name == "mempcpy" { b.offset_ptr(to, len) } else { to };
                    if inst.ty() == to.ty() { inst.replace_with(result) } else { inst.erase() }
                }
                ("qsort", &[base, count, size, compare])
                    if types_of(&[base, compare]) == [b.module().ptr(); 2]
                        && types_of(&[count, size]) == [b.module().i64(); 2]
                        && inst.ty().is_void() =>
                {
                    sort::qsort(&b, &args);
                    inst.erase();
                }
                ("bzero" | "explicit_bzero", &[to, len])
                    if to.ty().is_pointer()
                        && len.ty() == b.module().i64()
                        && inst.ty().is_void() =>
                {
                    b.memset(to, 0, len, 1);
                    inst.erase();
                }
                ("memset" | "__memset_chk", &[to, byte, len, ..])
                    if to.ty() == inst.ty()
                        && byte.ty().is_int()
                        && len.ty() == b.module().i64() =>
                {
                    b.memset(to, b.convert_unsigned(byte, b.module().i8()), len, 1);
                    inst.replace_with(to);
                }
                (name, &[bound, growth]) if name.contains("__enzyme_iter") => {
                    inst.set_arg(0, b.add(bound, growth));
                }
                _ => {}
            },
            _ => {}
        }
    }
}

/// Rewrites the calls that Flang and NVIDIA's compilers make in place of plain code.
pub(super) fn runtime_calls(function: Function<'_>) {
    for call in function.insts().into_iter().filter(|inst| inst.is_call()) {
        let name = library_name(call);
        if is_cached_load(&name) {
            call.replace_with(Builder::before(call).load_with(
                call.ty(),
                call.args()[0],
                ir_core::Access::aligned(1),
            ));
        } else {
            super::fortran::lower(call, &name);
        }
    }
}

/// LLVM turns `ldg` into a load by itself, but not its twin `ldu`.
#[doc(alias = "isNVLoad")]
fn is_cached_load(name: &str) -> bool {
    name.starts_with("llvm.nvvm.ldu.global")
}

/// The name of the intrinsic or of the function without a body that `call` calls.
fn library_name(call: Inst<'_>) -> String {
    let callee = direct_callee(call).filter(|callee| !callee.is_defined());
    let name =
        |callee: Function<'_>| callee.intrinsic_name().map_or_else(|| callee.name(), str::to_owned);
    callee.map(name).filter(|name| !prototypes::is_mistyped(call, name)).unwrap_or_default()
}

/// The rewrites that LLVM's passes would undo. None of them changes the control flow.
pub(super) fn before_analysis(function: Function<'_>, reverse: bool) {
    copy_by_value_params(function);
    let cfg = Cfg::new(function);
    for (block, returns) in cfg.blocks().iter().zip(returning_blocks(&cfg)) {
        for inst in block.insts() {
            PROMISES.split_whitespace().for_each(|kind| inst.remove_metadata(kind));
            let original = inst.callee().and_then(|callee| callee.attributes().string(ORIGINAL));
            let name = library_name(inst);
            // Stack memory must last until the reverse sweep has read it.
            let ends_life =
                name.starts_with("llvm.lifetime") || reverse && name == "llvm.stackrestore";
            if ends_life || name == "llvm.experimental.noalias.scope.decl" {
                inst.erase();
            } else if !returns || original.is_some() && inst.callee().and_then(obstacle).is_some() {
                // The original may hide that it never returns, and would then be differentiated.
                if returns && inst.callee().and_then(obstacle) == Some(NEVER_RETURNS) {
                    inst.attributes().set_string(INACTIVE, "");
                }
                // No derivative will be made of this callee, and its copy is about to go.
                original
                    .and_then(|name| function.module().function(&name))
                    .inspect(|f| redirect(inst, **f));
            } else if let Some(value) = expand(inst, &name) {
                inst.replace_with(value);
            } else if reverse {
                define_unused_lanes(inst);
            }
        }
    }
}

/// The optimiser leaves poison in the lanes that nobody reads. Their adjoints are zero, but zero
/// times poison is poison, and that would be added to the adjoints of lanes that matter.
fn define_unused_lanes(inst: Inst<'_>) {
    fn defined(value: Value<'_>) -> Value<'_> {
        let ty = value.ty();
        if value.is_undefined() && (ty.is_vector() || ty.is_float()) {
            return ty.zero();
        }
        let lanes = (0..ty.member_count()).map(|lane| value.const_member(lane).map(defined));
        let lanes = ty.is_vector().then(|| lanes.collect::<Option<Vec<_>>>()).flatten();
        lanes.map_or(value, |lanes| ty.const_aggregate(&lanes))
    }
    inst.map_operands(defined);
    if let InstKind::Shuffle { lhs, rhs, mask } = inst.kind()
        && mask.contains(&None)
    {
        let picks = mask.into_iter().map(|pick| pick.unwrap_or(0));
        inst.replace_with(Builder::before(inst).shuffle(lhs, rhs, picks));
    }
}

fn copy_by_value_params(function: Function<'_>) {
    let Some(entry) = function.entry() else { return };
    for (index, param) in function.params().into_iter().enumerate() {
        let attributes = function.attributes().of_param(index);
        if let Some(ty) = attributes.ty("byval") {
            let b = Builder::at_start(entry);
            let copy =
                b.alloca_aligned(ty, ty.align().max(attributes.int("align").unwrap_or(1) as u32));
            param.replace_uses(copy);
            b.memcpy(copy, param, ty.size(), 1);
        }
    }
}

/// Emits what stands for the call of `name`, if anything should.
fn expand<'m>(call: Inst<'m>, name: &str) -> Option<Value<'m>> {
    let (b, args, ty) = (Builder::before(call), call.args(), call.ty());
    let math = |name: &str, x| b.elementwise(&format!("llvm.{name}"), &[x]);
    let flat = || {
        let copy = b.clone_inst(call);
        copy.attributes().set_string(INACTIVE, "");
        *copy
    };
    let scale = |x: Value<'m>, by: Value<'m>| {
        b.intrinsic("llvm.ldexp", &[x.ty(), by.ty()], x.ty(), &[x, b.neg(by)])
    };
    let floats = args.first().is_some_and(|first| first.ty().is_float());
    match (name, &args[..]) {
        ("realloc", &[old, size]) if ty.is_pointer() && old.ty() == ty => {
            let new = call_c(&b, "malloc", ty, &[size]);
            let usable = call_c(&b, "malloc_usable_size", size.ty(), &[old]);
            b.memcpy(new, old, b.elementwise("llvm.umin", &[usable, size]), 1);
            call.previous()?.attributes().set_string(RESIZED, "");
            call_c(&b, "free", b.module().void(), &[old]);
            Some(new)
        }
        (name, &[old, old_size, align, size]) if name.ends_with("__rust_realloc") => {
            let sibling = |new: &str, result: ir_core::Type<'m>, args: &[Value<'m>]| {
                let mangled = name.replace("14___rust_realloc", &format!("{}_{new}", new.len()));
                let (name, ty) =
                    (mangled.replace("__rust_realloc", new), result.function(&types_of(args)));
                b.call(b.module().declare_function(&name, ty), args)
            };
            let new = sibling("__rust_alloc", ty, &[size, align]);
            b.memcpy(new, old, b.elementwise("llvm.umin", &[old_size, size]), 1);
            sibling("__rust_dealloc", b.module().void(), &[old, old_size, align]);
            Some(new)
        }
        _ if !floats => None,
        ("llvm.sincos", &[x]) => Some(b.compose(ty, &[math("sin", x), math("cos", x)])),
        ("llvm.modf", &[x]) => Some(b.compose(ty, &[b.sub(x, math("trunc", x)), math("trunc", x)])),
        ("modf" | "modff", &[x, whole]) => {
            b.store(whole, math("trunc", x));
            Some(b.sub(x, math("trunc", x)))
        }
        ("llvm.frexp", &[x]) => {
            let exponent = b.extract(flat(), 1);
            Some(b.compose(ty, &[scale(x, exponent), exponent]))
        }
        ("frexp" | "frexpf", &[x, exponent]) => {
            flat();
            Some(scale(x, b.load(b.module().i32(), exponent)))
        }
        ("lgamma_r" | "lgammaf_r" | "remquo" | "remquof", [operands @ .., _]) => {
            flat();
            Some(call_c(&b, &name.replace("_r", "").replace("remquo", "remainder"), ty, operands))
        }
        ("cabs", &[re, im]) => Some(call_c(&b, "hypot", ty, &[re, im])),
        ("carg", &[re, im]) => Some(b.elementwise("llvm.atan2", &[im, re])),
        ("cargf", &[z]) if z.ty().lanes() == 2 => {
            Some(b.elementwise("llvm.atan2", &[b.extract(z, 1), b.extract(z, 0)]))
        }
        ("cabsf", &[z]) if z.ty().lanes() == 2 => Some(call_c(&b, "hypotf", ty, &b.decompose(z))),
        _ if complex::is_candidate(name) && ty.member_count() == 2 => {
            complex::expand(&b, name, &args).map(|parts| b.compose(ty, &parts))
        }
        _ if x86::is_flat(name) => Some(flat()),
        _ if name.starts_with("llvm.x86.") => x86::expand(&b, name, &args),
        _ => {
            let how = name.strip_prefix("llvm.vector.reduce.")?;
            let lanes = args.iter().flat_map(|&arg| b.decompose(arg)).collect::<Vec<_>>();
            lanes.into_iter().reduce(|sum, lane| match how {
                "fadd" => b.add(sum, lane),
                "fmul" => b.mul(sum, lane),
                "fmin" => b.elementwise("llvm.minnum", &[sum, lane]),
                "fmax" => b.elementwise("llvm.maxnum", &[sum, lane]),
                _ => b.elementwise(&format!("llvm.{}", &how[1..]), &[sum, lane]),
            })
        }
    }
}
