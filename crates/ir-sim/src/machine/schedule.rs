//! Decides which work-item runs next, and who meets whom.
//!
//! A work-item's *position* is the path to the instruction that it waits at: through each call
//! that it is inside of, and through each loop with its iteration. Work-items reach an operation
//! together if their positions are equal. Within a sub-group the earliest position goes first, so
//! lanes that took a branch catch up with those that wait after it, as on a SIMT machine.
//!
//! An intrinsic that names its lanes in a mask goes by that alone: it waits until each of them is
//! at the same instruction with the same mask, and a mask that cannot be met is a finding.

use ir_core::kernel::Group;
use ir_core::{AddressSpace, Op};

use super::execute::Pause;
use super::findings::Party;
use super::storage::Storage;
use super::{Machine, Thread, ThreadState, WorkGroup};
use crate::FindingKind;
use crate::code::{Code, Instr, Operation, Pc, Site};

/// How far a work-item has come.
enum Progress {
    New,
    Ready(Box<Thread>),
    Waiting(Box<Thread>, Group),
    Returned(Site),
}

/// Why a group did not finish.
enum Stop {
    /// It cannot go on, but later groups can.
    Abandoned,
    OutOfSteps,
}

type Spares = Vec<Box<Thread>>;

impl<'k> Machine<'k> {
    pub(super) fn run_groups(&mut self) {
        let mut spares = Spares::new();
        for group in WorkGroup::all(self.geometry) {
            self.start_group(group);
            if matches!(self.run_group(&mut spares), Err(Stop::OutOfSteps))
                || self.findings.is_full()
            {
                return;
            }
        }
    }

    fn start_group(&mut self, group: WorkGroup) {
        self.group = group;
        self.clock.start_group(group.first, group.len());
        self.steps_left = self.kernel.step_limit.min(i64::MAX as u64) as i64;
        for (id, object) in (0..).zip(&self.objects) {
            if object.space == AddressSpace::Local {
                self.storages[object.storage].forget(0..object.size as usize, id);
            }
        }
    }

    fn run_group(&mut self, spares: &mut Spares) -> Result<(), Stop> {
        let mut items: Vec<_> = (0..self.group.len()).map(|_| Progress::New).collect();
        let size = self.sub_group_size();
        loop {
            for (lanes, first) in items.chunks_mut(size as usize).zip((0..).step_by(size as usize))
            {
                self.run_sub_group(lanes, first, spares)?;
            }
            if items.iter().all(|item| matches!(item, Progress::Returned(_))) {
                return Ok(());
            } else if !items.iter().any(|item| matches!(item, Progress::Ready(_))) {
                self.check_all_have_come(&items)?;
                self.let_meet(&mut items, |_| true);
            }
        }
    }

    /// Runs until each lane has returned, has yielded or waits for the whole group.
    fn run_sub_group(
        &mut self,
        lanes: &mut [Progress],
        first: u32,
        spares: &mut Spares,
    ) -> Result<(), Stop> {
        loop {
            for (index, lane) in (first..).zip(lanes.iter_mut()) {
                *lane = match std::mem::replace(lane, Progress::New) {
                    Progress::New => {
                        let thread = self.start_thread(index, spares.pop());
                        self.advance(thread, spares)?
                    }
                    Progress::Ready(thread) => self.advance(thread, spares)?,
                    other => other,
                };
            }
            if lanes.iter().any(|lane| matches!(lane, Progress::Ready(_))) {
                return Ok(());
            }
            if self.let_named_lanes_meet(lanes)? {
                continue;
            }
            let code = self.code;
            let waiting = lanes.iter().filter_map(|lane| match lane {
                Progress::Waiting(thread, Group::Sub) => Some(position(code, thread, true)),
                _ => None,
            });
            let Some(earliest) = waiting.map(Vec::from_iter).min() else { return Ok(()) };
            self.let_meet(lanes, |thread| {
                position(code, thread, true).eq(earliest.iter().copied())
            });
        }
    }

    /// Whether some lanes that wait with a mask have met. If there are such and none can, they
    /// never will.
    fn let_named_lanes_meet(&mut self, lanes: &mut [Progress]) -> Result<bool, Stop> {
        let code = self.code;
        let waiting = |lane: &Progress| match lane {
            Progress::Waiting(thread, _) => named_lanes(code, thread),
            _ => None,
        };
        let waits: Vec<_> = lanes.iter().map(waiting).collect();
        let alike = |wait| (0..).zip(&waits).filter(move |&(_, &other)| other == Some(wait));
        let present = |wait| alike(wait).fold(0_u64, |all, (lane, _)| all | 1 << lane);
        if let Some(&wait) = waits.iter().flatten().find(|&&wait| present(wait) == wait.1) {
            self.let_meet(lanes, |thread| named_lanes(code, thread) == Some(wait));
            return Ok(true);
        }
        let stuck = lanes.iter().zip(&waits).find_map(|(lane, wait)| match lane {
            Progress::Waiting(thread, _) => Some((self.party(&thread.state, "waits"), (*wait)?)),
            _ => None,
        });
        let Some((party, wait)) = stuck else { return Ok(false) };
        self.report(FindingKind::DivergentBarrier, 0, party, None, |_| {
            let (named, present) = (wait.1, present(wait));
            format!("an operation names the lanes {named:#x}, but {present:#x} reach it")
        });
        Err(Stop::Abandoned)
    }

    fn start_thread(&self, index: u32, spare: Option<Box<Thread>>) -> Box<Thread> {
        // Old values do no harm: each register and variable is set before it is read.
        let mut thread = spare.unwrap_or_else(|| {
            let private = Storage::holding(vec![0; self.code.private_bytes as usize]);
            let state = ThreadState { private, ..ThreadState::default() };
            Box::new(Thread { registers: self.registers.clone(), state })
        });
        let state = &mut thread.state;
        (state.pc, state.index, state.view) = (0, index, self.clock.viewpoint(index));
        state.id = self.group.work_item(&self.geometry, index);
        thread
    }

    fn advance(&mut self, mut thread: Box<Thread>, spares: &mut Spares) -> Result<Progress, Stop> {
        match self.run(&mut thread) {
            Pause::Returned => {
                let site = self.site(&thread.state);
                spares.push(thread);
                Ok(Progress::Returned(site))
            }
            Pause::Waits => {
                let group = self.awaited(&thread).map_or(Group::Sub, Operation::group);
                Ok(Progress::Waiting(thread, group))
            }
            Pause::Yields => Ok(Progress::Ready(thread)),
            Pause::Trapped => Err(Stop::Abandoned),
            Pause::OutOfSteps => {
                let party = self.party(&thread.state, "is still running");
                self.report(FindingKind::StepLimit, 0, party, None, |this| {
                    let limit = this.kernel.step_limit;
                    format!("step limit exceeded: a work-group has not finished in {limit} steps")
                });
                Err(Stop::OutOfSteps)
            }
        }
    }

    fn awaited(&self, thread: &Thread) -> Option<&'k Operation> {
        if let Instr::Meet(operation, _) = self.code.at(thread.state.pc) {
            Some(operation)
        } else {
            None
        }
    }

    /// Carries out the operation that the `chosen` of the waiting work-items are at.
    fn let_meet(&mut self, items: &mut [Progress], chosen: impl Fn(&Thread) -> bool) {
        for item in items.iter_mut() {
            *item = match std::mem::replace(item, Progress::New) {
                Progress::Waiting(thread, _) if chosen(&thread) => Progress::Ready(thread),
                other => other,
            };
        }
        let ready = items.iter_mut().filter_map(|item| match item {
            Progress::Ready(thread) => Some(&mut **thread),
            _ => None,
        });
        let mut threads: Vec<_> = ready.collect();
        if let Some(operation) = threads.first().and_then(|thread| self.awaited(thread)) {
            self.meet(operation, &mut threads);
        }
        threads.iter_mut().for_each(|thread| thread.state.pc += 1);
    }

    fn check_all_have_come(&mut self, items: &[Progress]) -> Result<(), Stop> {
        let waiter = items.iter().find_map(|item| match item {
            Progress::Waiting(thread, _) => Some(thread),
            _ => None,
        });
        let Some(waiter) = waiter else { return Ok(()) };
        let expected: Vec<_> = position(self.code, waiter, false).collect();
        let absentee = |(item, progress): (u32, &Progress)| match progress {
            Progress::Returned(site) => Some(Party { item, site: *site, action: "has returned" }),
            Progress::Waiting(thread, _) => {
                // Hardware counts no iterations, and an optimiser may have merged loops.
                let is_here = if self.kernel.is_lowered {
                    (thread.state.pc, &thread.state.calls) == (waiter.state.pc, &waiter.state.calls)
                } else {
                    position(self.code, thread, false).eq(expected.iter().copied())
                };
                let action = match (
                    thread.state.pc == waiter.state.pc,
                    thread.state.calls == waiter.state.calls,
                ) {
                    (true, true) => "waits, in another iteration of a loop,",
                    (true, false) => "waits, in another call,",
                    (false, _) => "waits",
                };
                (!is_here).then(|| self.party(&thread.state, action))
            }
            _ => None,
        };
        let absent: Vec<_> = (self.group.first..).zip(items).filter_map(absentee).collect();
        let Some(&other) = absent.first() else { return Ok(()) };
        let is_barrier = self.awaited(waiter).is_some_and(|it| matches!(it.op, Op::Barrier(_)));
        let party = self.party(&waiter.state, "waits");
        self.report(FindingKind::DivergentBarrier, 0, party, Some(other), |_| {
            format!(
                "barrier divergence: only {} of a group's {} work-items reach this {}",
                items.len() - absent.len(),
                items.len(),
                if is_barrier { "barrier" } else { "work-group operation" }
            )
        });
        Err(Stop::Abandoned)
    }
}

/// The instruction that a work-item waits at and the lanes that it waits for, if it names them.
fn named_lanes(code: &Code, thread: &Thread) -> Option<(Pc, u64)> {
    let Instr::Meet(operation, _) = code.at(thread.state.pc) else { return None };
    let mask = operation.args.get(operation.exchange?.members?)?;
    Some((thread.state.pc, thread.registers[mask.reg as usize].bits))
}

/// A waiting work-item's position, as pairs that compare in program order.
///
/// A loop with several back edges may be an outer loop and an inner one that work-items go round
/// different numbers of times. Its iterations count only if `every_loop` is set.
fn position<'a>(
    code: &'a Code,
    thread: &'a Thread,
    every_loop: bool,
) -> impl Iterator<Item = (u32, u64)> + 'a {
    let path = thread.state.calls.iter().chain([&thread.state.pc]);
    let nests = path.filter_map(|&pc| match code.at(pc) {
        Instr::Call(_, nest) | Instr::Meet(_, nest) => Some((pc, nest)),
        _ => None,
    });
    nests.flat_map(move |(pc, nest)| {
        let loops = nest.loops.iter().filter(move |around| every_loop || around.has_one_latch);
        let loops = loops.map(|it| (it.header, thread.registers[it.iteration as usize].bits));
        loops.chain([(nest.block, pc.into())])
    })
}
