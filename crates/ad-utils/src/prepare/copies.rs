//! Copies the functions that a root calls, and chooses which of them to inline.

use ir_core::analysis::Cfg;
use ir_core::internal::{CloneMap, clone_blocks};
use ir_core::{Builder, Function, Inst, InstKind, Linkage, Module, Value, ValueKind};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{lower, thaw};
use crate::analysis::{LAST_RESORT, returning_blocks};
use crate::jobs::Job;
use crate::known::{Callee, obstacle};
use crate::registry::Registry;
use crate::{Result, signature};

/// Names the root that a copy belongs to.
pub(super) const OWNER: &str = "ad.owner";
/// Names the function that a copy was made from.
pub(super) const ORIGINAL: &str = "ad.original";
/// The most instructions that inlining one function may add to the program.
const GROWTH_LIMIT: usize = 4_000;

/// Adds a function that only calls the job's subject, so that the root is never recursive.
pub(super) fn add_root(module: &Module, job: &Job) -> Result<()> {
    let subject = signature::subject(module, &job.request)?;
    let root = module.add_function(&job.root(), subject.function_type());
    copy_attributes(subject, root);
    root.attributes().set_string(OWNER, &job.root());
    let b = Builder::at_end(root.append_block("entry"));
    let result = b.call(subject, &root.params());
    for (index, param) in subject.params().into_iter().enumerate() {
        let own = subject.attributes().of_param(index);
        root.param(index).set_name(&param.name());
        result.as_inst().inspect(|call| call.attributes().of_param(index).copy_from(own));
        if own.has("noalias") {
            root.attributes().of_param(index).add("noalias");
        }
    }
    if result.ty().is_void() {
        b.ret_void()
    } else {
        b.ret(result)
    }
    Ok(())
}

/// Gives `to` the processor and the float modes of `from`, and none of its promises.
pub(crate) fn copy_attributes(from: Function<'_>, to: Function<'_>) {
    let keys = "target-cpu target-features tune-cpu min-legal-vector-width prefer-vector-width \
        frame-pointer no-trapping-math denormal-fp-math probe-stack";
    for key in keys.split_whitespace() {
        from.attributes().string(key).inspect(|value| to.attributes().set_string(key, value));
    }
    from.attributes().int("uwtable").inspect(|&kind| to.attributes().add_int("uwtable", kind));
}

/// Makes every call from `root` on go to a copy, and says whether any did not yet. With
/// `dispatch`, indirect calls become choices among direct ones.
pub(super) fn grow<'m>(root: Function<'m>, job: &Job, registry: &Registry, dispatch: bool) -> bool {
    let mut calls: FxHashMap<Function<'m>, Vec<Function<'m>>> = FxHashMap::default();
    let (mut pending, mut grew) = (vec![root], false);
    while let Some(function) = pending.pop() {
        if calls.contains_key(&function) {
            continue;
        }
        // Each round of inlining shows more of their arguments.
        lower::runtime_calls(function);
        if dispatch {
            live_calls(function).into_iter().for_each(|call| grew |= try_candidates(call));
        }
        let mut callees = Vec::new();
        for call in live_calls(function) {
            let Callee::Defined(callee) = Callee::of(call, registry, job.request.mode.is_reverse())
            else {
                continue;
            };
            if callee.attributes().has(OWNER) {
                callees.push(callee);
            } else if let Some(copy) = copy_of(callee, job) {
                redirect(call, *copy);
                callees.push(copy);
                grew = true;
            }
        }
        pending.extend(&callees);
        calls.insert(function, callees);
    }
    let mut uses = FxHashMap::default();
    calls.values().flatten().for_each(|&callee| *uses.entry(callee).or_insert(0) += 1);
    Inlining { calls, uses, sizes: FxHashMap::default(), kept: FxHashSet::default() }.visit(root);
    root.attributes().remove("alwaysinline");
    grew
}

fn live_calls(function: Function<'_>) -> Vec<Inst<'_>> {
    let cfg = Cfg::new(function);
    let blocks = cfg.blocks().iter().zip(returning_blocks(&cfg)).filter(|(_, returns)| *returns);
    blocks.flat_map(|(block, _)| block.insts()).filter(|inst| inst.is_call()).collect()
}

/// Changes a call's callee, which is its last operand.
pub(super) fn redirect<'m>(call: Inst<'m>, callee: Value<'m>) {
    let mut left = call.operands().len();
    call.map_operands(|operand| {
        left -= 1;
        if left == 0 { callee } else { operand }
    });
    ["noinline", "nounwind"].iter().for_each(|name| call.attributes().remove(name));
    callee.as_function().inspect(|function| call.set_call_conv(function.call_conv()));
}

fn copy_of<'m>(original: Function<'m>, job: &Job) -> Option<Function<'m>> {
    let (module, name) = (original.module(), format!("{}{}", job.prefix(), original.name()));
    if let Some(copy) = module.function(&name).filter(|_| !original.name().is_empty()) {
        return Some(copy);
    }
    if obstacle(original).is_some() {
        return None;
    }
    let copy = module.add_function(&name, original.function_type());
    copy.set_call_conv(original.call_conv());
    copy.set_linkage(Linkage::Internal);
    let (from, to) = (original.attributes(), copy.attributes());
    to.copy_from(from);
    thaw(copy);
    to.remove("nounwind");
    to.set_string(OWNER, &job.root());
    to.set_string(ORIGINAL, &original.name());
    to.of_result().copy_from(from.of_result());
    (0..copy.params().len()).for_each(|index| to.of_param(index).copy_from(from.of_param(index)));
    copy_body(original, copy);
    Some(copy)
}

/// Gives `copy`, whose first parameters are those of `original`, the same body.
pub(crate) fn copy_body<'m>(original: Function<'m>, copy: Function<'m>) {
    // Landing pads only clean up on the way out, so they are left behind.
    let (mut blocks, mut seen) = (Vec::from_iter(original.entry()), FxHashSet::default());
    let mut next = 0;
    while let Some(&block) = blocks.get(next) {
        let successors = match block.terminator().map(Inst::kind) {
            Some(InstKind::Invoke { normal, .. }) => vec![normal],
            _ => block.successors(),
        };
        blocks.extend(successors.into_iter().filter(|&to| seen.insert(to)));
        next += 1;
    }
    let mut map = CloneMap::default();
    map.values.extend(original.params().into_iter().zip(copy.params()));
    clone_blocks(&blocks, copy, &mut map);
    lower::after_copying(copy);
}

/// Makes an indirect call try each function of its type whose address the module takes.
fn try_candidates(call: Inst<'_>) -> bool {
    let InstKind::Call { ty, callee, .. } = call.kind() else { return false };
    if callee.is_constant()
        || callee.value_kind() == ValueKind::InlineAsm
        || call.attributes().has(LAST_RESORT)
    {
        return false;
    }
    let mut candidates = call.module().functions();
    candidates.retain(|&function| function.function_type() == ty && is_address_taken(function));
    for &candidate in &candidates {
        let b = Builder::before(call);
        let (chosen, rest) = (b.eq(callee, *candidate), b.split_block("dispatched"));
        let (yes, no) = (b.new_block("candidate"), b.new_block("other"));
        b.branch(chosen, yes, no);
        b.move_to_end(yes);
        let direct = b.clone_inst(call);
        redirect(direct, *candidate);
        b.jump(rest);
        b.move_to_end(no);
        b.move_inst(call);
        b.jump(rest);
        if !call.ty().is_void() {
            let merged = Builder::at_start(rest).phi(call.ty(), &[(*direct, yes)]);
            call.replace_uses(merged);
            merged.add_incoming(call, no);
        }
    }
    // A pointer that is tested for null may always be null, as the drop function of plain data is.
    let is_tested =
        callee.inst_users().iter().any(|user| matches!(user.kind(), InstKind::ICmp { .. }));
    if is_tested || !candidates.is_empty() {
        call.attributes().set_string(LAST_RESORT, "");
    }
    !candidates.is_empty()
}

pub(crate) fn is_address_taken(function: Function<'_>) -> bool {
    fn is_registration(constant: Value<'_>) -> bool {
        match constant.as_global() {
            Some(global) => {
                global.name().contains("__enzyme_") || global.name().starts_with("llvm.")
            }
            None => {
                constant.as_inst().is_none() && constant.users().into_iter().all(is_registration)
            }
        }
    }
    let takes = |user: Value<'_>| match user.as_inst() {
        Some(inst) if inst.callee().is_some_and(|callee| callee.name() == function.name()) => inst
            .args()
            .iter()
            .any(|arg| arg.as_function().is_some_and(|f| f.name() == function.name())),
        _ => user.as_function().is_none() && !is_registration(user),
    };
    function.users().into_iter().any(takes)
}

/// A walk over the calls that marks each function for inlining, unless it closes a cycle or would
/// make the program too large.
struct Inlining<'m> {
    calls: FxHashMap<Function<'m>, Vec<Function<'m>>>,
    uses: FxHashMap<Function<'m>, usize>,
    /// What a call of each function adds to its caller, or `None` while it is being visited.
    sizes: FxHashMap<Function<'m>, Option<usize>>,
    kept: FxHashSet<Function<'m>>,
}

impl<'m> Inlining<'m> {
    fn visit(&mut self, function: Function<'m>) -> usize {
        match self.sizes.get(&function) {
            Some(&Some(size)) => return size,
            Some(None) => {
                self.kept.insert(function);
                return 1;
            }
            None => _ = self.sizes.insert(function, None),
        }
        let callees = self.calls[&function].clone();
        let size = callees
            .into_iter()
            .fold(function.insts().len(), |sum, callee| sum + self.visit(callee));
        let growth = size.saturating_mul(self.uses.get(&function).map_or(0, |uses| uses - 1));
        let inline = growth <= GROWTH_LIMIT && !self.kept.contains(&function);
        let attributes = function.attributes();
        if inline {
            attributes.add("alwaysinline")
        } else {
            attributes.remove("alwaysinline")
        }
        let size = if inline { size } else { 1 };
        self.sizes.insert(function, Some(size));
        size
    }
}
