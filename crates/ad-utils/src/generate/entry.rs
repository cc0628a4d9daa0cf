//! The functions that the user calls, with the interface that [`Request`](crate::Request) gives.

use ir_core::{Builder, Function, Module, Value};

use super::Context;
use super::copies::Transfer;
use super::tape::Field;
use crate::analysis::Kind;
use crate::jobs::Job;
use crate::prepare::{copy_attributes, find};
use crate::runtime::call_c;
use crate::signature::{Part, Signature, subject};
use crate::{Activity, Mode, Result};

/// Defines each function of a job. `recorder` is the first function of split forward mode.
pub(super) fn define<'m>(
    cx: &Context<'_, 'm>,
    job: &Job,
    recorder: Option<Function<'m>>,
) -> Result<()> {
    let (root, request, tape) = (cx.root(), cx.request, &cx.tape);
    let interface = &cx.interfaces[&root];
    for (part, name) in &job.parts {
        let (function, signature) = (find(cx.module, name)?, Signature::new(root, request, *part));
        copy_attributes(root, function);
        // The regions that it tells apart may change roles between calls.
        function.attributes().add("noinline");
        let (b, params) = (Builder::at_end(function.append_block("entry")), function.params());
        let (inputs, rest) = params.split_at(signature.inputs.len());
        let (seeds, state) = (&rest[..signature.seeds.len()], rest[signature.seeds.len()]);
        let call = |callee, args: &[&[Value<'m>]]| b.decompose(b.call(callee, &args.concat()));
        let wanted = |mut results: Vec<Value<'m>>| {
            let unwanted = !root.result_type().is_void() && !request.primal_result;
            results.split_off(usize::from(unwanted))
        };
        let results = match (*part, interface.backward, recorder) {
            (Part::Augmented, _, Some(recorder)) => {
                let state = tape.on_heap(&b);
                tape.set(&b, state, Field::Cursor, tape.field(&b, state, Field::First));
                let value = b.call(recorder, &[primal_inputs(cx, inputs), vec![state]].concat());
                [state].into_iter().chain(request.primal_result.then_some(value)).collect()
            }
            (Part::Augmented, ..) => {
                reset_globals(cx, &b);
                let state = tape.on_heap(&b);
                let mut results = call(interface.forward, &[inputs, &[state]]);
                tape.set(&b, state, Field::First, results.remove(0));
                [vec![state], wanted(results)].concat()
            }
            (_, Some(backward), _) => {
                let adjoints =
                    call(backward, &[&[tape.get(&b, state, Field::First)], seeds, inputs]);
                reset_globals(cx, &b);
                adjoints
            }
            _ => {
                reset_globals(cx, &b);
                if signature.takes_tape {
                    tape.set(&b, state, Field::Cursor, tape.field(&b, state, Field::First));
                }
                wanted(call(interface.forward, &[inputs, &rest[..rest.len() - 1]]))
            }
        };
        if signature.takes_tape && *part == Part::Derivative {
            tape.release(&b, state);
            call_c(&b, "free", cx.module.void(), &[state]);
        }
        give(&b, &signature, &results);
    }
    Ok(())
}

/// Defines a batch, which makes its calls one after the other for LLVM to inline and combine.
pub(crate) fn batch(module: &Module, job: &Job) -> Result<()> {
    let (request, callee) = (&job.request, subject(module, &job.request)?);
    debug_assert_eq!(request.mode, Mode::Batch);
    let function = find(module, &job.parts[0].1)?;
    copy_attributes(callee, function);
    let (b, params) = (Builder::at_end(function.append_block("entry")), function.params());
    let width = request.width as usize;
    let call = |lane: usize| {
        let mut start = 0;
        let pick = |activity: &Activity| {
            let count = if *activity == Activity::Duplicated { width } else { 1 };
            start += count;
            params[start - count + lane % count]
        };
        let result = b.call(callee, &request.params.iter().map(pick).collect::<Vec<_>>());
        for (call, index) in result
            .as_inst()
            .into_iter()
            .flat_map(|c| (0..request.params.len()).map(move |i| (c, i)))
        {
            call.attributes().of_param(index).copy_from(callee.attributes().of_param(index));
        }
        result
    };
    let mut results: Vec<_> = (0..width).map(call).collect();
    results.retain(|_| request.result == Some(Activity::Duplicated));
    give(&b, &Signature::new(callee, request, Part::Derivative), &results);
    Ok(())
}

fn give<'m>(b: &Builder<'m>, signature: &Signature<'m>, results: &[Value<'m>]) {
    let place = b.function().param(b.function().params().len() - 1);
    for (index, &result) in (0..).zip(results) {
        b.store(b.field_ptr(signature.results, place, index), result);
    }
    b.ret_void();
}

/// The inputs without their shadows.
fn primal_inputs<'m>(cx: &Context<'_, 'm>, inputs: &[Value<'m>]) -> Vec<Value<'m>> {
    let mut at = 0;
    let pick = |activity: &Activity| {
        let input = inputs[at];
        at += 1 + if *activity == Activity::Duplicated { cx.width } else { 0 };
        input
    };
    cx.request.params.iter().map(pick).collect()
}

/// What a global holds when a derivative starts is a constant, so its shadow has zeros for floats,
/// and the same addresses.
fn reset_globals<'m>(cx: &Context<'_, 'm>, b: &Builder<'m>) {
    for &global in &cx.own_globals {
        let len = cx.module.i64().const_int(global.value_type().size());
        let span = cx.facts.span(&[*global], len);
        let kept = cx.bytes_of(&span, |kind| matches!(kind, Kind::Pointer | Kind::Integer));
        for &shadow in &cx.globals[&*global] {
            b.memset(shadow, 0, len, 1);
            cx.transfer(b, Transfer::Copy, &kept, [shadow, *global, len], false);
        }
    }
}
