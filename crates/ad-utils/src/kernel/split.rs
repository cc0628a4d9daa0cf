//! Split mode: a kernel that records, and a kernel that plays the record back and runs the adjoint.
//!
//! The second kernel computes everything again, local memory included, but has no effect on the
//! caller's buffers. So the tape needs only what cannot be had again: the values that the first
//! kernel read from buffers that it also writes. For most kernels that is nothing.

use ir_core::abi::internal::{Count, CountOp};
use ir_core::abi::{Arg, Limits, NdRange};
use ir_core::kernel::Effects;
use ir_core::{Builder, Function, Inst, InstKind, Kernel, Module, Op, Type, Value};
use rustc_hash::FxHashSet;

use super::backward::fault;
use super::collectives::place_in_range;
use super::demand::Demand;
use super::flow::Flow;
use super::memory::{
    is_bulk, is_temporary, read_pointer, reads_fixed_image, roots, written_objects, written_pointer,
};
use super::{refusal, shadows};
use crate::{Error, ErrorKind, Result};

/// The two kernels of split mode. Both are launched over the same range, and between them nothing
/// may change the buffers that the kernel only reads.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Split {
    /// `fwd_K`, which does what `K` does. After `K`'s parameters it takes the tape, a buffer of `u64`.
    pub forward: Kernel,
    /// `rev_K`, which runs the adjoint and changes only shadows. It takes the parameters of
    /// [`reverse`](super::reverse)'s kernel, and then the tape.
    pub reverse: Kernel,
    /// The `u64`s of tape that each work-item needs, if that is the same in every launch. A launch
    /// whose tape is too short fails.
    pub tape_words: Option<u64>,
    pub(super) words_at_launch: Count,
}

impl Split {
    /// The `u64`s of tape for a launch over `range`, with `args` for the original kernel's
    /// parameters. Only their integers are looked at. Where data in memory decide how long a loop
    /// runs, this is a generous guess.
    pub fn tape_len(&self, range: impl Into<NdRange>, args: &[Arg<'_>]) -> Result<usize> {
        let geometry = range.into().resolve(self.forward.signature(), &Limits::default());
        let geometry = geometry.map_err(|error| Error::BadRequest(error.to_string()))?;
        let value = |position: u32| match args.get(position as usize)? {
            Arg::Value { bytes, .. } => Some(&bytes[..]),
            _ => None,
        };
        let words = self.words_at_launch.evaluate(geometry.global, value);
        Ok(usize::try_from(words.saturating_mul(geometry.items())).unwrap_or(usize::MAX))
    }
}

/// Makes the module's kernel the first of the two, and returns the words of tape that a work-item
/// needs: in every launch, and in a given one.
pub(super) fn record(module: &Module) -> Result<(Option<u64>, Count)> {
    /// What a work-item gets in any case, if the loops' bounds are not constants.
    const LEAST: u64 = 16;
    let kernel = shadows::add_tape(module)?;
    let recorded = recorded(kernel, &FxHashSet::default())?;
    let demand =
        Demand::of(&Flow::new(kernel), recorded.iter().map(|&inst| (inst, words(inst.ty()))));
    let total = match demand.most {
        Some(most) => (Some(most), Count::number(most)),
        None => (None, demand.beyond(LEAST, 8).with(CountOp::Add, Count::number(LEAST))),
    };
    let tape = Tape::new(kernel);
    for inst in recorded {
        let b = &Builder::after(inst);
        let (fits, place) = tape.next_place(b, inst.ty());
        b.when(fits, || b.store_with(place, *inst, WORD));
        b.when(b.not(fits), || {
            fault(b, "the tape is too short for what is read here", inst.source_loc())
        });
    }
    Ok(total)
}

/// Takes the kernel's effects on the caller away, and has it read the tape in their place.
pub(super) fn play_back<'m>(kernel: Function<'m>, linear: &FxHashSet<Inst<'m>>) -> Result<()> {
    let (recorded, tape) = (recorded(kernel, linear)?, Tape::new(kernel));
    for &inst in &recorded {
        // No block may be split here, since that would replace the linear phis.
        let b = &Builder::before(inst);
        let (fits, place) = tape.next_place(b, inst.ty());
        let value = b.load_with(inst.ty(), b.select(fits, place, tape.buffer), WORD);
        inst.replace_with(b.select(fits, value, inst.ty().zero()));
    }
    for inst in kernel.insts().into_iter().filter(|inst| !linear.contains(inst)) {
        let is_outer = |pointer| !roots(pointer).into_iter().any(is_temporary);
        let reports =
            inst.op().is_some_and(|op| op.effects() == Effects::Writes && op != Op::Accumulate);
        if reports || written_pointer(inst).is_some_and(is_outer) {
            inst.erase();
        }
    }
    if let Some(widest) = recorded.iter().map(|inst| words(inst.ty())).max() {
        tape.report_if_short(kernel, widest);
    }
    Ok(())
}

const WORD: ir_core::Access = ir_core::Access::aligned(8);

fn words(ty: Type<'_>) -> u64 {
    ty.size().div_ceil(8)
}

/// The instructions whose results depend on what the kernel does to the caller's memory.
fn recorded<'m>(kernel: Function<'m>, linear: &FxHashSet<Inst<'m>>) -> Result<Vec<Inst<'m>>> {
    let (written, mut recorded) = (written_objects(kernel, linear), Vec::new());
    for inst in kernel.insts().into_iter().filter(|inst| !linear.contains(inst)) {
        let target = written_pointer(inst).map(roots).unwrap_or_default();
        let is_mixed = target.iter().any(|&root| is_temporary(root) != is_temporary(target[0]));
        let mut sources = read_pointer(inst).into_iter().flat_map(roots);
        let is_changed = sources.any(|root| written.contains(&root) && !is_temporary(root));
        if is_mixed || is_changed && is_bulk(inst) {
            let problem = "split mode cannot tell what this does to the caller's buffers";
            return Err(refusal(
                ErrorKind::NoDerivative,
                inst,
                problem,
                "copy element by element, through pointers of one address space",
            ));
        }
        let asks_host =
            inst.op().is_some_and(|op| matches!(op.effects(), Effects::Reads | Effects::Writes));
        let has_result = !inst.ty().is_void()
            && (inst.is_used() || matches!(inst.kind(), InstKind::Load { .. }));
        if has_result && (is_changed || asks_host && !reads_fixed_image(inst)) {
            recorded.push(inst);
        }
    }
    Ok(recorded)
}

/// A work-item's way through the tape. The work-items' first words come first, then their second.
struct Tape<'m> {
    buffer: Value<'m>,
    param: usize,
    /// A variable for the number of words that this work-item has used.
    used: Value<'m>,
}

impl<'m> Tape<'m> {
    fn new(kernel: Function<'m>) -> Self {
        let (entry, i64) = (kernel.blocks()[0], kernel.module().i64());
        let b = entry.terminator().map_or_else(|| Builder::at_end(entry), Builder::before);
        let (used, param) = (b.alloca(i64), kernel.params().len() - 1);
        b.store(used, i64.zero());
        Self { buffer: kernel.param(param), param, used }
    }

    /// Has the kernel fail at once if the tape lacks the `least` words that stand in for missing
    /// ones, and at its end if any were missing.
    fn report_if_short(&self, kernel: Function<'m>, least: u64) {
        let report = |b: &Builder<'m>| {
            fault(b, "the tape is shorter than the one that was recorded", kernel.source_loc())
        };
        for end in
            kernel.insts().into_iter().filter(|inst| matches!(inst.kind(), InstKind::Return { .. }))
        {
            let b = &Builder::before(end);
            let needed = b.mul(b.load(b.module().i64(), self.used), place_in_range(b).1);
            b.when(b.ugt(needed, self.len(b)), || report(b));
        }
        let Some(start) = kernel.blocks()[0].terminator() else { return };
        let b = &Builder::before(start);
        b.when(b.ult(self.len(b), least), || {
            report(b);
            b.ret_void();
        });
    }

    fn len(&self, b: &Builder<'m>) -> Value<'m> {
        b.lshr(b.op(Op::BufferBytes, &[b.coerce(self.param, b.module().i32())]), 3)
    }

    /// Whether the next value of type `ty` fits, and its address.
    fn next_place(&self, b: &Builder<'m>, ty: Type<'m>) -> (Value<'m>, Value<'m>) {
        let (i64, (item, items)) = (b.module().i64(), place_in_range(b));
        let used = b.load(i64, self.used);
        let after = b.add(used, words(ty));
        b.store(self.used, after);
        let index = b.add(b.mul(used, items), b.mul(item, words(ty)));
        (b.ule(b.mul(after, items), self.len(b)), b.element_ptr(i64, self.buffer, index))
    }
}
