//! The functions that the user calls, with the interface that [`Request`](crate::Request) gives.

use ir_core::{Builder, Function, Value};

use super::Context;
use super::guards::check_overlaps;
use super::tape::Field;
use crate::jobs::Job;
use crate::prepare::{copy_attributes, find};
use crate::runtime::call_c;
use crate::signature::{Part, Signature};
use crate::{Activity, Result};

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
                check_overlaps(cx, &b, inputs);
                let (state, frame) = (tape.on_heap(&b), cx.open_frame(&b));
                frame.inspect(|&frame| tape.set(&b, state, Field::Frame, frame));
                let mut results = call(interface.forward, &[inputs, frame.as_slice(), &[state]]);
                tape.set(&b, state, Field::First, results.remove(0));
                [vec![state], wanted(results)].concat()
            }
            (_, Some(backward), _) => {
                let adjoints =
                    call(backward, &[&[tape.get(&b, state, Field::First)], seeds, inputs]);
                if cx.has_frame() {
                    cx.close_frame(
                        &b,
                        tape.get(&b, state, Field::Frame),
                        *part == Part::Repeatable,
                    );
                }
                adjoints
            }
            _ => {
                check_overlaps(cx, &b, inputs);
                let frame = cx.open_frame(&b);
                if signature.takes_tape {
                    tape.set(&b, state, Field::Cursor, tape.field(&b, state, Field::First));
                }
                let rest = &rest[..rest.len() - 1];
                let results = call(interface.forward, &[inputs, frame.as_slice(), rest]);
                frame.inspect(|&frame| cx.close_frame(&b, frame, false));
                wanted(results)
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

pub(super) fn give<'m>(b: &Builder<'m>, signature: &Signature<'m>, results: &[Value<'m>]) {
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
