//! Cuts the kernel at its barriers into functions without any.
//!
//! After Karrenberg and Hack, "Improving Performance of OpenCL on CPUs" (CC 2012). Region 0 starts
//! at the kernel's entry, and region `n` after the `n`th barrier. A region takes the kernel's
//! parameters and the values that are live at its start. Where it reaches a barrier, it *yields*:
//! it calls `spmd.yield.n` with the values that region `n` takes, and returns.

use ir_core::analysis::{Cfg, Dominators, Loops};
use ir_core::internal::{CloneMap, MAKE_REDUCIBLE, clone_blocks};
use ir_core::{Block, Builder, Function, Inst, Module, Op, Result, Value};
use rustc_hash::{FxHashMap, FxHashSet};

/// The most instructions to repeat after a barrier, rather than keep their result.
const RECOMPUTE_LIMIT: usize = 20;

/// The regions of a kernel.
pub(crate) struct Split {
    pub(crate) kernel_params: usize,
    /// For each region, the values that it takes after the kernel's parameters, by number.
    pub(crate) live: Vec<Vec<usize>>,
    pub(crate) value_count: usize,
}

pub(crate) fn region(module: &Module, number: usize) -> Option<Function<'_>> {
    module.function(&format!("spmd.region.{number}"))
}

/// The region that a yield leads to.
pub(crate) fn yields_to(inst: Inst<'_>) -> Option<usize> {
    inst.callee()
        .filter(|callee| !callee.is_intrinsic())?
        .name()
        .strip_prefix("spmd.yield.")?
        .parse()
        .ok()
}

/// Replaces `kernel` by its regions.
pub(crate) fn split(kernel: Function<'_>) -> Split {
    let kernel_params = kernel.params().len();
    let barriers = isolate_barriers(kernel);
    if barriers.is_empty() {
        kernel.set_name("spmd.region.0");
        kernel.set_call_conv(ir_core::CallConv::C);
        return Split { kernel_params, live: vec![Vec::new()], value_count: 0 };
    }
    recompute_cheap_values(kernel, &barriers);
    let crossing = crossing_values(kernel, &barriers);
    let mut live = vec![Vec::new(); barriers.len() + 1];
    for (number, (_, regions)) in crossing.iter().enumerate() {
        regions.iter().for_each(|&region| live[region].push(number));
    }
    let variables: Vec<_> = crossing.iter().map(|&(value, _)| demote(value)).collect();

    let starts =
        kernel.entry().into_iter().chain(barriers.iter().flat_map(|barrier| barrier.successors()));
    let regions: Vec<_> = starts
        .enumerate()
        .map(|(number, start)| outline(number, start, &barriers, &variables, &live))
        .collect();
    let scope = kernel.debug_scope();
    regions[0].attributes().copy_from(kernel.attributes());
    kernel.erase();
    regions[0].set_debug_scope(scope);
    Split { kernel_params, live, value_count: variables.len() }
}

/// Gives each region the form that the emitter needs. A region that starts inside a loop can be
/// irreducible even if the kernel is not.
pub(crate) fn normalize(module: &mut Module) -> Result<()> {
    module.run_passes("function(mem2reg,adce,lower-switch,unreachableblockelim)")?;
    let is_irreducible = |function: Function<'_>| {
        let cfg = Cfg::new(function);
        !Loops::new(&cfg, &Dominators::new(&cfg)).is_reducible()
    };
    if module.functions().into_iter().filter(|f| f.is_defined()).any(is_irreducible) {
        module.run_passes(&format!("function({MAKE_REDUCIBLE})"))?;
    }
    module.run_passes("function(loop-simplify,lcssa)")
}

/// Puts each barrier in a block of its own, whose successor has no other predecessor.
fn isolate_barriers(kernel: Function<'_>) -> Vec<Block<'_>> {
    let calls: Vec<_> = kernel
        .insts()
        .into_iter()
        .filter(|inst| matches!(inst.op(), Some(Op::Barrier(_))))
        .collect();
    calls
        .into_iter()
        .map(|call| {
            let b = Builder::before(call);
            let (after, barrier) = (b.split_block("resume"), b.new_block("barrier"));
            b.jump(barrier);
            b.move_to_end(barrier);
            b.jump(after);
            call.erase();
            barrier
        })
        .collect()
}

/// The instructions that are live at some barrier, with the regions that start there.
fn crossing_values<'m>(
    kernel: Function<'m>,
    barriers: &[Block<'m>],
) -> Vec<(Inst<'m>, Vec<usize>)> {
    let region_after: FxHashMap<_, _> = barriers.iter().copied().zip(1..).collect();
    let predecessors: FxHashMap<_, _> =
        kernel.blocks().into_iter().map(|block| (block, block.predecessors())).collect();
    let crossed = |inst: Inst<'m>| {
        let mut pending: Vec<_> =
            places_of_use(inst).into_iter().filter_map(|(_, place)| place.block()).collect();
        let mut seen: FxHashSet<_> = inst.block().into_iter().collect();
        let mut regions = Vec::new();
        while let Some(block) = pending.pop() {
            if seen.insert(block) {
                regions.extend(region_after.get(&block));
                pending.extend(&predecessors[&block]);
            }
        }
        (!regions.is_empty()).then_some((inst, regions))
    };
    kernel.insts().into_iter().filter_map(crossed).collect()
}

/// Each user of `inst`, with the instruction before which the value must be ready: the user
/// itself, or for a phi the end of the block that the edge comes from.
fn places_of_use(inst: Inst<'_>) -> Vec<(Inst<'_>, Inst<'_>)> {
    let mut users = inst.inst_users();
    let mut seen = FxHashSet::default();
    users.retain(|&user| seen.insert(user));
    let places =
        |user: Inst<'_>| user.incoming().into_iter().filter(|(value, _)| value == &*inst).count();
    let mut all = Vec::new();
    for user in users {
        if places(user) == 0 {
            all.push((user, user));
        }
        let edges = user.incoming().into_iter().filter(|&(value, _)| value == *inst);
        all.extend(edges.filter_map(|(_, from)| Some((user, from.terminator()?))));
    }
    all
}

/// Makes each use of `inst` a use of what `supply` emits just before it.
fn supply_at_uses<'m>(inst: Inst<'m>, supply: impl Fn(&Builder<'m>) -> Value<'m>) {
    let mut supplied = FxHashMap::default();
    for (user, place) in places_of_use(inst) {
        let value = *supplied.entry(place).or_insert_with(|| supply(&Builder::before(place)));
        let mut edges = user.incoming().into_iter().map(|(_, from)| Some(from) == place.block());
        user.map_operands(|operand| {
            if edges.next().unwrap_or(true) && operand == *inst { value } else { operand }
        });
    }
}

/// Repeats, where they are used, the values that follow cheaply from ids and parameters. That
/// keeps their strides and their base addresses in sight.
fn recompute_cheap_values<'m>(kernel: Function<'m>, barriers: &[Block<'m>]) {
    for (value, _) in crossing_values(kernel, barriers).into_iter().rev() {
        let mut recipe = Vec::new();
        if !cheap_recipe(*value, &mut recipe, 0) {
            continue;
        }
        supply_at_uses(value, |b| {
            let mut copies = CloneMap::default();
            for &inst in &recipe {
                let copy = b.clone_inst(inst);
                copy.map_operands(|operand| copies.value(operand));
                copies.values.insert(*inst, *copy);
            }
            copies.value(*value)
        });
        recipe.into_iter().rev().filter(|inst| !inst.is_used()).for_each(Inst::erase);
    }
}

/// Lists the instructions that compute `value`, operands first, if they are few and cheap.
fn cheap_recipe<'m>(value: Value<'m>, recipe: &mut Vec<Inst<'m>>, depth: usize) -> bool {
    let Some(inst) = value.as_inst().filter(|inst| !recipe.contains(inst)) else { return true };
    let cheap = depth < RECOMPUTE_LIMIT && inst.is_speculatable() && !inst.ty().is_float();
    let cheap = cheap
        && inst.operands().into_iter().all(|operand| cheap_recipe(operand, recipe, depth + 1));
    recipe.push(inst);
    cheap && recipe.len() <= RECOMPUTE_LIMIT
}

/// A stack slot that holds a value between its definition and its uses.
#[derive(Clone, Copy)]
struct Variable<'m> {
    slot: Value<'m>,
    ty: ir_core::Type<'m>,
}

fn demote(inst: Inst<'_>) -> Variable<'_> {
    let (slot, ty) = (Builder::before(inst).alloca(inst.ty()), inst.ty());
    supply_at_uses(inst, |b| b.load(ty, slot));
    Builder::after(inst).store(slot, *inst);
    Variable { slot, ty }
}

fn outline<'m>(
    number: usize,
    start: Block<'m>,
    barriers: &[Block<'m>],
    variables: &[Variable<'m>],
    live: &[Vec<usize>],
) -> Function<'m> {
    let kernel = start.function();
    let module = kernel.module();
    let types_of = |region: usize| live[region].iter().map(|&value| variables[value].ty);
    let params: Vec<_> =
        kernel.params().iter().map(|param| param.ty()).chain(types_of(number)).collect();
    let function =
        module.add_function(&format!("spmd.region.{number}"), module.void().function(&params));
    let b = Builder::at_end(function.append_block("entry"));
    let slots: Vec<_> = variables.iter().map(|variable| b.alloca(variable.ty)).collect();
    let mut map = CloneMap::default();
    map.values.extend(kernel.params().into_iter().zip(function.params()));
    for (&value, param) in
        live[number].iter().zip(function.params().split_off(kernel.params().len()))
    {
        b.store(slots[value], param);
    }

    let (mut blocks, mut pending, mut seen) = (Vec::new(), vec![start], FxHashSet::default());
    while let Some(block) = pending.pop() {
        if !seen.insert(block) {
            continue;
        }
        let Some(next) =
            barriers.iter().position(|&barrier| barrier == block).map(|index| index + 1)
        else {
            blocks.push(block);
            pending.extend(block.successors().into_iter().rev());
            continue;
        };
        let exit = Builder::at_end(function.append_block("yield"));
        let ty = module.void().function(&types_of(next).collect::<Vec<_>>());
        let values: Vec<_> =
            live[next].iter().map(|&value| exit.load(variables[value].ty, slots[value])).collect();
        exit.call(module.declare_function(&format!("spmd.yield.{next}"), ty), &values);
        exit.ret_void();
        map.blocks.insert(block, exit.block());
    }

    // The first region has copies of the kernel's own slots among its blocks.
    map.values.extend(variables.iter().map(|variable| variable.slot).zip(slots.iter().copied()));
    clone_blocks(&blocks, function, &mut map);
    for (variable, &slot) in variables.iter().zip(&slots) {
        map.value(variable.slot).as_inst().inspect(|copy| copy.replace_with(slot));
    }
    b.jump(map.block(start));
    for phi in function.blocks().into_iter().flat_map(Block::phis) {
        phi.with_incoming(
            phi.incoming().into_iter().filter(|(_, from)| from.function() == function).collect(),
        );
    }
    function
}
