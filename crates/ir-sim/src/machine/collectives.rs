//! What work-items do once they have met: barriers, reductions, scans and exchanges.

use ir_core::kernel::{Combine, Group};
use ir_core::{BinaryOp, Op, RmwOp};

use super::{Machine, Thread, memory};
use crate::arithmetic::{float, int};
use crate::code::{Cell, Lanes, Operation, mask};
use crate::models::{Exchange, Meeting};

const ALL_FENCES: u64 = 0b111;

impl Operation {
    /// Who meets for this operation.
    pub(super) fn group(&self) -> Group {
        match self.op {
            Op::Barrier(group)
            | Op::Broadcast(group)
            | Op::Reduce(group, _)
            | Op::ScanInclusive(group, _)
            | Op::ScanExclusive(group, _) => group,
            _ => Group::Sub,
        }
    }
}

impl Machine<'_> {
    /// Carries out `operation` for `threads`, which are in the order of their ids.
    pub(super) fn meet(&mut self, operation: &Operation, threads: &mut [&mut Thread]) {
        let Operation { op, result, ref args, .. } = *operation;
        let group = operation.group();
        let column = |threads: &[&mut Thread], arg: usize, lane: u32| -> Vec<Cell> {
            let reg = args.get(arg).filter(|arg| lane < arg.count).map(|arg| arg.reg + lane);
            let cell = |thread: &&mut Thread| reg.map(|reg| thread.registers[reg as usize]);
            threads.iter().map(|thread| cell(thread).unwrap_or_default()).collect()
        };
        if matches!(op, Op::Barrier(_)) || group == Group::Work {
            let asked = || column(threads, 0, 0).iter().fold(ALL_FENCES, |all, it| all & it.bits);
            let has_flags = matches!(op, Op::Barrier(_)) && operation.exchange.is_none();
            let fences = if has_flags { asked() } else { ALL_FENCES };
            // Images lie in global memory, so their fence counts as its fence.
            let fences = if self.images.is_empty() { fences } else { fences | (fences & 4) >> 1 };
            let mut views: Vec<_> = threads.iter_mut().map(|it| &mut it.state.view).collect();
            self.clock.barrier(&mut views, group == Group::Work, fences);
        }
        let modulus = if group == Group::Work { u32::MAX } else { self.sub_group_size() };
        let ids: Vec<_> = threads.iter().map(|it| u64::from(it.state.index % modulus)).collect();
        for lane in 0..result.count {
            let results = if let Some(model) = operation.exchange {
                let element = |arg: usize| if args[arg].count == 1 { 0 } else { lane };
                let args = (0..args.len()).map(|arg| column(threads, arg, element(arg)));
                modelled(model, result, &ids, &Vec::from_iter(args))
            } else {
                let values = column(threads, 0, if op == Op::Ballot { 0 } else { lane });
                exchange(op, result, lane, &ids, &values, &column(threads, 1, 0))
            };
            for (thread, cell) in threads.iter_mut().zip(results) {
                thread.registers[(result.reg + lane) as usize] = cell;
            }
        }
    }
}

/// One element of the result of a target's intrinsic, for each of the lanes that are `present`.
fn modelled(model: Exchange, ty: Lanes, present: &[u64], args: &[Vec<Cell>]) -> Vec<Cell> {
    let result = |&lane| {
        let (cell, kept) = ((model.result)(&Meeting { lane, present, args }), mask(ty.width));
        Cell { bits: cell.bits & kept, undefined: cell.undefined & kept, ..cell }
    };
    present.iter().map(result).collect()
}

/// One `lane` of each work-item's result. `ids` are their ids within the group that meets, and
/// `values` and `seconds` their first and second arguments.
fn exchange(
    op: Op,
    ty: Lanes,
    lane: u32,
    ids: &[u64],
    values: &[Cell],
    seconds: &[Cell],
) -> Vec<Cell> {
    let reduce = |how, values: &mut dyn Iterator<Item = Cell>| {
        values.reduce(|sum, value| combine(how, ty, sum, value)).unwrap_or(identity(how, ty))
    };
    let scan = |how| {
        values.iter().scan(None, move |sum: &mut Option<Cell>, &value| {
            *sum = Some(sum.map_or(value, |sum| combine(how, ty, sum, value)));
            *sum
        })
    };
    match op {
        Op::Reduce(_, how) => vec![reduce(how, &mut values.iter().copied()); ids.len()],
        Op::ScanInclusive(_, how) => scan(how).collect(),
        Op::ScanExclusive(_, how) => std::iter::once(identity(how, ty)).chain(scan(how)).collect(),
        Op::ClusteredReduce(how) => {
            let cluster = |id: u64| id / seconds[0].bits.max(1);
            let members =
                |id| ids.iter().zip(values).filter(move |it| cluster(*it.0) == cluster(id));
            ids.iter().map(|&id| reduce(how, &mut members(id).map(|it| *it.1))).collect()
        }
        Op::Ballot => {
            let word = ids.iter().zip(values).filter(|(id, _)| **id / 32 == u64::from(lane));
            let bits =
                word.map(|(id, &vote)| int::binary(BinaryOp::Shl, 32, vote, Cell::new(id % 32)));
            vec![reduce(Combine::Or, &mut { bits }); ids.len()]
        }
        _ => {
            let fetch = |source: &Cell| match ids.binary_search(&source.bits) {
                _ if source.undefined != 0 => Cell::undefined(ty.width, source.origin),
                Ok(found) => values[found],
                Err(_) => Cell::undefined(ty.width, 0),
            };
            seconds.iter().map(fetch).collect()
        }
    }
}

fn combine(how: Combine, ty: Lanes, a: Cell, b: Cell) -> Cell {
    let op = match (how, ty.float) {
        (Combine::Mul, true) => return float::binary(BinaryOp::FMul, ty.width, a, b),
        (Combine::Mul, false) => return int::binary(BinaryOp::Mul, ty.width, a, b),
        (Combine::Add, true) => RmwOp::FAdd,
        (Combine::Add, false) => RmwOp::Add,
        (Combine::Min | Combine::UMin, true) => RmwOp::FMin,
        (Combine::Max | Combine::UMax, true) => RmwOp::FMax,
        (Combine::Min, false) => RmwOp::SMin,
        (Combine::Max, false) => RmwOp::SMax,
        (Combine::UMin, false) => RmwOp::UMin,
        (Combine::UMax, false) => RmwOp::UMax,
        (Combine::And, _) => RmwOp::And,
        (Combine::Or, _) => RmwOp::Or,
        (Combine::Xor, _) => RmwOp::Xor,
    };
    memory::combine(op, ty.width, a, b)
}

fn identity(how: Combine, ty: Lanes) -> Cell {
    let all = mask(ty.width);
    Cell::new(match (how, ty.float) {
        (Combine::Mul, true) => float::round(1.0, ty.width),
        (Combine::Min | Combine::UMin, true) => float::round(f64::INFINITY, ty.width),
        (Combine::Max | Combine::UMax, true) => float::round(f64::NEG_INFINITY, ty.width),
        (Combine::Mul, false) => 1,
        (Combine::Min, false) => all >> 1,
        (Combine::Max, false) => all ^ all >> 1,
        (Combine::UMin | Combine::And, _) => all,
        (Combine::Add | Combine::UMax | Combine::Or | Combine::Xor, _) => 0,
    })
}
