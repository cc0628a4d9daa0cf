//! The interpreter's loop.

use ir_core::IntPredicate;

use super::{Call, Machine, Thread, ThreadState, memory};
use crate::arithmetic::{float, int, wide};
use crate::code::{Application, Cell, Instr, Part, Reg, Transfer, mask, signed};
use crate::{FindingKind, Operands, math};

/// Why a work-item stopped running.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Pause {
    Returned,
    /// It is at an [`Instr::Meet`].
    Waits,
    /// It may be spinning on memory, so the others get a turn.
    Yields,
    Trapped,
    OutOfSteps,
}

/// A work-item yields after this many atomic or volatile reads.
const POLLS_PER_TURN: u32 = 256;

/// A work-item's registers.
struct Registers<'a>(&'a mut [Cell]);

impl Registers<'_> {
    #[inline(always)]
    fn get(&self, reg: Reg) -> Cell {
        self.0[reg as usize]
    }

    #[inline(always)]
    fn set(&mut self, reg: Reg, cell: Cell) {
        self.0[reg as usize] = cell;
    }

    #[inline]
    fn many(&mut self, first: Reg, count: usize) -> &mut [Cell] {
        &mut self.0[first as usize..][..count]
    }
}

impl Machine<'_> {
    /// Runs a work-item from where it is.
    pub(super) fn run(&mut self, Thread { registers, state: thread }: &mut Thread) -> Pause {
        let (instrs, mut r, mut polls) = (&self.code.instrs[..], Registers(registers), 0);
        // The first instruction that is not counted as a step yet.
        let mut uncounted = thread.pc;
        loop {
            let mut next = thread.pc + 1;
            match instrs[thread.pc as usize] {
                Instr::Copy { dst, src } => r.set(dst, r.get(src)),
                Instr::CopyMany { dst, src, count } => {
                    r.0.copy_within(src as usize..(src + count) as usize, dst as usize);
                }
                Instr::Freeze { dst, src } => {
                    let cell = r.get(src);
                    r.set(dst, if cell.undefined == 0 { cell } else { Cell::new(cell.bits) });
                }
                Instr::Int { op, width, dst, lhs, rhs } => {
                    r.set(dst, int::binary(op, width, r.get(lhs), r.get(rhs)));
                }
                Instr::Float { op, width, dst, lhs, rhs } => {
                    r.set(dst, float::binary(op, width, r.get(lhs), r.get(rhs)));
                }
                Instr::ICmp { pred, width, dst, lhs, rhs } => {
                    r.set(dst, int::compare(pred, width, r.get(lhs), r.get(rhs)));
                }
                Instr::FCmp { pred, width, dst, lhs, rhs } => {
                    r.set(dst, float::compare(pred, width, r.get(lhs), r.get(rhs)));
                }
                Instr::Wide { op, width, dst, lhs, rhs } => {
                    let limbs = |first: Reg| &r.0[first as usize..][..width.div_ceil(64) as usize];
                    let result = wide::evaluate(op, width, limbs(lhs), limbs(rhs));
                    r.many(dst, result.len()).copy_from_slice(&result);
                    self.steps_left -= SLOW_STEPS;
                }
                Instr::Math { function, width, dst, lhs, rhs } => {
                    let (x, y) = (r.get(lhs), r.get(rhs));
                    let bits = math::evaluate(function, width, x.bits, y.bits);
                    let result_width = if function.gives_int() { 32 } else { width };
                    r.set(dst, Cell::derived(bits, result_width, &[x, y]));
                    self.steps_left -= if width == 64 { SLOW_STEPS } else { 0 };
                }
                Instr::Resize { op, from, to, dst, src } => {
                    r.set(dst, int::resize(op, from, to, r.get(src)));
                }
                Instr::Deposit { from, to, width, dst, src } => {
                    r.set(dst, int::deposit(r.get(dst), to, r.get(src), from, width));
                }
                Instr::Select { width, dst, cond, then, otherwise } => {
                    r.set(dst, int::select(width, r.get(cond), r.get(then), r.get(otherwise)));
                }
                Instr::Apply(ref application) => apply(application, &mut r),
                Instr::Offset { width, index_width, dst, base, index, scale } => {
                    r.set(dst, self.offset(r.get(base), width, r.get(index), index_width, scale));
                }
                Instr::Forget { ptr } => self.forget(thread, r.get(ptr)),
                Instr::Load { dst, ptr, ref how } => {
                    self.load(thread, r.get(ptr), how, r.many(dst, how.parts.len()));
                    polls += u32::from(how.atomic.is_some() || how.volatile);
                }
                Instr::Store { src, ptr, ref how } => {
                    self.store(thread, r.get(ptr), how, r.many(src, how.parts.len()));
                }
                Instr::Update { op, dst, ptr, value, ref how } => {
                    let old = self.update(thread, r.get(ptr), how, |old| {
                        let lanes = old.iter().zip(&how.parts).zip(value..);
                        let combine = |((&old, part), reg): ((_, &Part), _)| {
                            memory::combine(op, part.width, old, r.get(reg))
                        };
                        Some(lanes.map(combine).collect())
                    });
                    let old = old.unwrap_or_else(|| vec![Cell::new(0); how.parts.len()]);
                    r.many(dst, old.len()).copy_from_slice(&old);
                    polls += 1;
                }
                Instr::CompareExchange { dst, ptr, expected, new, ref how } => {
                    let values = [ptr, expected, new].map(|reg| r.get(reg));
                    r.many(dst, 2).copy_from_slice(&self.compare_exchange(thread, values, how));
                    polls += 1;
                }
                Instr::Fence(ordering) => self.fence(thread, ordering),
                Instr::CopyMemory { dst, src, len, align } => {
                    self.copy(thread, [r.get(dst), r.get(src)], r.get(len), align);
                }
                Instr::FillMemory { dst, byte, len, align } => {
                    self.fill(thread, r.get(dst), r.get(byte), r.get(len), align);
                }
                Instr::Serve(service, ref operation) => {
                    service(&mut Call { machine: self, thread, registers: r.0, operation });
                }
                ref transfer => {
                    self.steps_left -= i64::from(next - uncounted);
                    if self.steps_left < 0 {
                        return Pause::OutOfSteps;
                    }
                    next = match *transfer {
                        Instr::Jump(to) => to,
                        Instr::Branch { cond, then, otherwise } => {
                            if self.decide(thread, r.get(cond)) != 0 { then } else { otherwise }
                        }
                        Instr::Switch { value, default, ref cases } => {
                            let value = self.decide(thread, r.get(value));
                            let case = cases.binary_search_by_key(&value, |case| case.0);
                            case.map_or(default, |case| cases[case].1)
                        }
                        Instr::Call(entry, _) => {
                            thread.calls.push(thread.pc);
                            entry
                        }
                        Instr::Return => match thread.calls.pop() {
                            Some(call) => call + 1,
                            None => return Pause::Returned,
                        },
                        Instr::Trap(what) => {
                            let party = self.party(thread, "reaches it");
                            let message = |_: &_| format!("control came to {what}");
                            self.report(FindingKind::Unreachable, 0, party, None, message);
                            return Pause::Trapped;
                        }
                        _ => return Pause::Waits,
                    };
                    uncounted = next;
                    if polls >= POLLS_PER_TURN {
                        thread.pc = next;
                        return Pause::Yields;
                    }
                }
            }
            thread.pc = next;
        }
    }

    /// The value that a branch or a switch goes by.
    #[inline]
    fn decide(&mut self, thread: &ThreadState, value: Cell) -> u64 {
        if value.undefined != 0 {
            let kind = FindingKind::UninitializedBranch;
            self.report_undefined(thread, kind, value, |_| "decides a branch".into());
        }
        value.bits
    }

    #[inline]
    fn offset(&self, base: Cell, width: u8, index: Cell, index_width: u8, scale: u64) -> Cell {
        let distance = (signed(index.bits, index_width) as u64).wrapping_mul(scale);
        let bits = base.bits.wrapping_add(distance) & mask(width);
        if base.undefined | index.undefined != 0 {
            return Cell::derived(bits, width, &[base, index]);
        }
        Cell { bits, undefined: 0, origin: self.owner(base) }
    }

    /// The old value, and whether it was the expected one.
    fn compare_exchange(
        &mut self,
        thread: &mut ThreadState,
        [ptr, expected, new]: [Cell; 3],
        how: &Transfer,
    ) -> [Cell; 2] {
        let matches = |old| int::compare(IntPredicate::Eq, how.parts[0].width, old, expected);
        match self.update(thread, ptr, how, |old| (matches(old[0]).bits != 0).then(|| vec![new])) {
            Some(old) => [old[0], matches(old[0])],
            // A loop that retries must end even though the access is refused.
            None => [expected, Cell::new(1)],
        }
    }
}

/// What an instruction that takes far longer than the others counts as.
const SLOW_STEPS: i64 = 100;

fn apply(Application { function, result, args }: &Application, r: &mut Registers<'_>) {
    let (mut operands, mut taint) = (Operands::new(result.width), Cell::new(0));
    for (operand, arg) in operands.values.iter_mut().zip(args) {
        let high = if arg.width > 64 { r.get(arg.reg + 1) } else { Cell::new(0) };
        let low = r.get(arg.reg);
        *operand = (u128::from(high.bits) << 64 | u128::from(low.bits), arg.width);
        if low.undefined | high.undefined != 0 {
            taint = Cell::derived(0, 1, &[taint, low, high]);
        }
    }
    let bits = function(&operands);
    let limb = |bits: u128, width| Cell::derived(bits as u64 & mask(width), width, &[taint]);
    r.set(result.reg, limb(bits, result.width.min(64)));
    if result.width > 64 {
        r.set(result.reg + 1, limb(bits >> 64, result.width - 64));
    }
}
