//! Split forward mode: one function records a run, and another differentiates that very run.
//!
//! The recorder logs the result of everything that reads memory or has an effect. The derivative
//! is forward mode with those results taken from the log and those effects left out, so it touches
//! only shadows, and the program's memory may have changed or gone in the meantime.

use ir_core::analysis::MemoryEffects;
use ir_core::internal::{CloneMap, clone_blocks};
use ir_core::{Builder, Function, Inst, InstKind, Linkage};
use rustc_hash::FxHashMap;

use super::Context;
use super::sweep::Sweep;
use super::tape::{Field, GRAIN};
use crate::analysis::{Kind, Shadowing};
use crate::known::Callee;
use crate::prepare::copy_attributes;
use crate::runtime::types_of;
use crate::{Diagnostic, ErrorKind, Result};

/// Makes a recording copy of each function, which also takes the tape's state, and gives the root's.
pub(super) fn recorder<'m>(cx: &Context<'_, 'm>) -> Result<Function<'m>> {
    let (module, program, tape) = (cx.module, &cx.facts.program, &cx.tape);
    program.insts().try_for_each(|inst| check(cx, inst))?;
    let declare = |function: Function<'m>| {
        let ty = function
            .result_type()
            .function(&[types_of(&function.params()), vec![module.ptr()]].concat());
        let copy = module.add_function(&format!("{}.recorder", function.name()), ty);
        copy.set_linkage(Linkage::Internal);
        copy_attributes(function, copy);
        (function, copy)
    };
    let copies: FxHashMap<_, _> =
        program.bodies.iter().map(|body| declare(body.function)).collect();
    for body in &program.bodies {
        let (copy, mut map) = (copies[&body.function], CloneMap::default());
        map.values.extend(body.function.params().into_iter().zip(copy.params()));
        clone_blocks(&body.function.blocks(), copy, &mut map);
        let state = copy.param(body.function.params().len());
        for (inst, twin) in
            body.insts.iter().filter_map(|&inst| Some((inst, map.value(*inst).as_inst()?)))
        {
            if let Some(Callee::Defined(callee)) = program.callee(inst) {
                let call = Builder::before(twin)
                    .call(copies[&callee], &[twin.args(), vec![state]].concat());
                twin.replace_with(call);
            } else if is_effect(cx, inst) && inst.ty().is_sized() {
                let (b, bytes) =
                    (Builder::after(twin), GRAIN + inst.ty().size().next_multiple_of(GRAIN));
                let entry = tape.reserve(&b, state, module.i64().const_int(bytes));
                b.store(tape.get(&b, state, Field::Cursor), entry);
                tape.set(&b, state, Field::Cursor, entry);
                b.store_with(b.offset_ptr(entry, GRAIN), *twin, ir_core::Access::aligned(1));
            }
        }
    }
    Ok(copies[&cx.root()])
}

/// Replaces the effects in a forward derivative by what the recorder logged.
pub(super) fn read_from_tape(sweep: &mut Sweep<'_, '_>) {
    let (cx, state) = (sweep.cx, sweep.state);
    for &inst in sweep.body.insts.iter().filter(|&&inst| !inst.is_erased() && is_effect(cx, inst)) {
        let logged = inst.ty().is_sized().then(|| {
            let b = Builder::before(inst);
            let entry = b.load(cx.module.ptr(), cx.tape.get(&b, state, Field::Cursor));
            cx.tape.set(&b, state, Field::Cursor, entry);
            b.load_with(inst.ty(), b.offset_ptr(entry, GRAIN), ir_core::Access::aligned(1))
        });
        if !sweep.replaced.iter().any(|&(old, _)| old == *inst) {
            sweep.replaced.push((*inst, logged));
        }
    }
}

fn is_effect<'m>(cx: &Context<'_, 'm>, inst: Inst<'m>) -> bool {
    match cx.facts.program.callee(inst) {
        Some(Callee::Math(_) | Callee::Defined(_)) => false,
        Some(_) => {
            inst.intrinsic().is_none()
                || MemoryEffects::of_call(inst) != MemoryEffects { reads: false, writes: false }
        }
        None => matches!(
            inst.kind(),
            InstKind::Load { .. }
                | InstKind::Store { .. }
                | InstKind::Alloca { .. }
                | InstKind::Freeze { .. }
                | InstKind::AtomicRmw { .. }
                | InstKind::CmpXchg { .. }
        ),
    }
}

/// Refuses what would make the derivative read the program's own memory.
fn check<'m>(cx: &Context<'_, 'm>, inst: Inst<'m>) -> Result<()> {
    let (facts, args) = (cx.facts, inst.args());
    let reads_primal = match (facts.program.callee(inst), inst.kind()) {
        (_, InstKind::Load { ptr, .. }) => {
            cx.needs_shadow(*inst) && facts.shadowing(ptr) == Shadowing::Sometimes
        }
        (Some(Callee::Copy), _) if facts.has_derivatives(args[0]) => {
            match facts.shadowing(args[1]) {
                Shadowing::Never => facts.span(&args[..2], args[2]).layout.has(Kind::Pointer),
                shadowing => shadowing == Shadowing::Sometimes,
            }
        }
        (Some(Callee::Text(strings)), _) => {
            args[..strings].iter().any(|&arg| facts.has_shadow_address(arg))
        }
        (Some(Callee::Forward(_)), _) => {
            facts.activities.ruled.contains(&inst) && args.iter().any(|arg| arg.ty().is_pointer())
        }
        _ => false,
    };
    if !reads_primal {
        return Ok(());
    }
    let problem = "split forward mode would have to read the program's own memory again here";
    let remedy =
        "pass all the memory that this reads as duplicated arguments, or use plain forward mode";
    Err(Diagnostic::new(ErrorKind::NoShadow, inst, problem, remedy).into())
}
