//! Decides how each value that outlives a barrier is kept.

use ir_core::internal::{Lanes, Shape, Uniformity};
use ir_core::{Error, Function, Inst, Module, Result, Value};

use crate::regions::{self, Split};
use crate::steady::{self, Steady};
use crate::{Options, ids, width::Width};

/// The regions, with the shapes of their values at a fixed point across barriers.
pub(crate) struct Analysed<'m> {
    pub(crate) regions: Vec<Region<'m>>,
    /// For each value that crosses a barrier, its shape within a chunk.
    pub(crate) shapes: Vec<Shape>,
    /// For each such value, whether the whole work-group has one. It then needs no room in frames.
    pub(crate) shared: Vec<bool>,
    /// Whether chunks can disagree on the barrier that they reach, or on whether they reach one.
    pub(crate) chunks_part: bool,
    /// Whether the lanes of one chunk can.
    pub(crate) lanes_part: bool,
}

pub(crate) struct Region<'m> {
    pub(crate) function: Function<'m>,
    pub(crate) uniformity: Uniformity<'m>,
    pub(crate) steady: Option<Steady<'m>>,
}

pub(crate) fn analyse<'m>(
    module: &'m Module,
    split: &Split,
    width: Width,
    options: &Options,
) -> Result<Analysed<'m>> {
    let functions = (0..split.live.len()).map(|number| regions::region(module, number));
    let functions: Vec<_> = functions
        .collect::<Option<_>>()
        .ok_or_else(|| Error::Invalid("a region is missing".to_owned()))?;
    let one_lane = |_| Some(Shape::Uniform);
    let (in_chunk, shapes) =
        solve(&functions, split, if width.lanes == 1 { &one_lane } else { &ids::shape_in_chunk });
    let (in_group, group_shapes) = match functions.len() {
        1 => (Vec::new(), Vec::new()),
        _ => solve(&functions, split, &ids::shape_in_group),
    };
    let shared = shapes
        .iter()
        .zip(group_shapes)
        .map(|(&chunk, group)| chunk == Shape::Uniform && group == chunk)
        .collect();
    let lanes_part = in_chunk.iter().any(yields_apart);
    let chunks_part = lanes_part || in_group.iter().any(yields_apart);
    let regions = functions
        .into_iter()
        .zip(in_chunk)
        .map(|(function, uniformity)| Region {
            function,
            steady: steady::plan(function, &uniformity, width, options),
            uniformity,
        })
        .collect();
    Ok(Analysed { regions, shapes, shared, chunks_part, lanes_part })
}

/// The yields of a region, each with the region that it leads to.
pub(crate) fn yields(function: Function<'_>) -> Vec<(Inst<'_>, usize)> {
    let last_calls =
        function.blocks().into_iter().filter_map(|block| block.terminator()?.previous());
    last_calls.filter_map(|call| Some((call, regions::yields_to(call)?))).collect()
}

/// Analyses each region again whenever one of the values that it takes gets a weaker shape.
fn solve<'m>(
    functions: &[Function<'m>],
    split: &Split,
    given: &dyn Fn(Value<'m>) -> Option<Shape>,
) -> (Vec<Uniformity<'m>>, Vec<Shape>) {
    let mut shapes: Vec<Option<Shape>> = vec![None; split.value_count];
    let mut results: Vec<Option<(Vec<Shape>, Uniformity<'m>)>> =
        functions.iter().map(|_| None).collect();
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for (number, &function) in functions.iter().enumerate() {
            let Some(inputs) =
                split.live[number].iter().map(|&value| shapes[value]).collect::<Option<Vec<_>>>()
            else {
                continue;
            };
            if results[number].as_ref().is_some_and(|(old, _)| *old == inputs) {
                continue;
            }
            let params = function.params().split_off(split.kernel_params);
            let input =
                |value: Value<'m>| Some(inputs[params.iter().position(|&param| param == value)?]);
            let uniformity = Uniformity::new(function, |value| {
                if value.is_param() { input(value) } else { given(value) }
            });
            for (call, next) in yields(function) {
                for (&value, arg) in split.live[next].iter().zip(call.args()) {
                    let shape = uniformity.shape(arg);
                    shapes[value] = Some(shapes[value].map_or(shape, |old| old.meet(shape)));
                }
            }
            results[number] = Some((inputs, uniformity));
            changed = true;
        }
        // A region that nothing yields to must still be given some shapes.
        if !changed && shapes.contains(&None) {
            shapes.iter_mut().for_each(|shape| *shape = shape.or(Some(Shape::Uniform)));
            changed = true;
        }
    }
    (
        results.into_iter().flatten().map(|(_, uniformity)| uniformity).collect(),
        shapes.into_iter().flatten().collect(),
    )
}

/// Whether some yield can be reached by only some of the lanes.
fn yields_apart(uniformity: &Uniformity<'_>) -> bool {
    let Some(schedule) = uniformity.schedule() else { return true };
    schedule.level(None).steps.iter().any(|step| {
        let call = uniformity.cfg().blocks()[step.block].terminator().and_then(Inst::previous);
        step.lanes != Lanes::All && call.and_then(regions::yields_to).is_some()
    })
}
