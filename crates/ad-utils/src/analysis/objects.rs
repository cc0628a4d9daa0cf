//! The memory that a program can reach, as objects made of cells.
//!
//! An address is known up to a stride: `a[i].y` is "offset 8, give or take multiples of 24". Two
//! such addresses can meet only where they agree modulo the greatest common divisor of their
//! strides, which keeps the fields of an array of structs apart without knowing the struct.

use std::collections::BTreeSet;

use ir_core::{Global, Inst};

use super::{Kind, Layout};

/// A longer cell is not indexed by its offset.
const LONGEST_FIXED: u64 = 32;

/// A set of addresses in one object: `offset` plus any multiple of `stride`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Target {
    pub(crate) object: usize,
    pub(crate) offset: i64,
    pub(crate) stride: u64,
}

impl Target {
    pub(crate) fn start_of(object: usize) -> Self {
        Self { object, offset: 0, stride: 0 }
    }

    /// These addresses moved by `offset` and by any multiple of `stride`.
    pub(crate) fn moved(self, offset: i64, stride: u64) -> Self {
        let (offset, stride) = (self.offset.wrapping_add(offset), gcd(self.stride, stride));
        let offset = if stride == 0 { offset } else { modulo(offset.into(), stride) as i64 };
        Self { offset, stride, ..self }
    }

    /// Whether `size` bytes here can share one with `other_size` bytes at `other`.
    pub(crate) fn overlaps(self, size: u64, other: Self, other_size: u64) -> bool {
        let gap = i128::from(other.offset) - i128::from(self.offset);
        self.object == other.object
            && match gcd(self.stride, other.stride) {
                0 => gap < size.into() && -gap < other_size.into(),
                stride => modulo(gap, stride) < size || modulo(-gap, stride) < other_size,
            }
    }
}

/// Adds `more` to `targets`, which has one entry for each object, and says whether it grew.
pub(crate) fn merge(targets: &mut Vec<Target>, more: impl IntoIterator<Item = Target>) -> bool {
    let mut changed = false;
    for new in more {
        match targets.binary_search_by_key(&new.object, |target| target.object) {
            Ok(at) => {
                let old = targets[at];
                targets[at] = old.moved(0, gcd(new.stride, old.offset.abs_diff(new.offset)));
                changed |= targets[at] != old;
            }
            Err(at) => {
                targets.insert(at, new);
                changed = true;
            }
        }
    }
    changed
}

pub(crate) fn gcd(a: u64, b: u64) -> u64 {
    if b == 0 { a } else { gcd(b, a % b) }
}

fn modulo(value: i128, stride: u64) -> u64 {
    value.rem_euclid(stride.into()) as u64
}

/// Where an object comes from.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Origin<'m> {
    /// Everything that one `alloca` or one call of an allocator makes.
    Own(Inst<'m>),
    Global(Global<'m>),
    /// The caller's memory: what an argument points to, or a pointer in such memory.
    Given {
        shadowed: bool,
    },
    /// Whatever a function without a body returns or stores.
    Unknown,
}

impl Origin<'_> {
    /// Whether it is memory from elsewhere that has neither a name nor a shadow.
    pub(crate) fn is_anonymous(self) -> bool {
        matches!(self, Self::Given { shadowed: false } | Self::Unknown)
    }
}

/// The fact that `size` bytes at a target hold one thing.
#[derive(Clone, Debug)]
pub(crate) struct Cell {
    pub(crate) at: Target,
    pub(crate) size: u64,
    pub(crate) kind: Kind,
    /// A typed access says so, rather than a copy from or to elsewhere.
    pub(crate) direct: bool,
    /// Which slot of one of our own tapes this is, or 0. Different slots never meet.
    pub(crate) slot: u64,
    /// What a pointer here can point to.
    pub(crate) targets: Vec<Target>,
}

#[derive(Clone, Debug)]
pub(crate) struct Object<'m> {
    pub(crate) origin: Origin<'m>,
    pub(crate) cells: Vec<Cell>,
    /// Code that we cannot see may read it.
    pub(crate) exposed: bool,
    /// Code that we cannot see may write it.
    pub(crate) clobbered: bool,
    /// The offset and the number of each short cell without a stride, and the others' numbers.
    fixed: BTreeSet<(i64, usize)>,
    others: Vec<usize>,
}

impl<'m> Object<'m> {
    pub(crate) fn new(origin: Origin<'m>) -> Self {
        let (cells, fixed, others) = Default::default();
        Self { origin, cells, exposed: false, clobbered: false, fixed, others }
    }

    pub(crate) fn add(&mut self, cell: Cell) {
        if cell.at.stride == 0 && cell.size <= LONGEST_FIXED {
            self.fixed.insert((cell.at.offset, self.cells.len()));
        } else {
            self.others.push(self.cells.len());
        }
        self.cells.push(cell);
    }

    /// The cells that `size` bytes at `at` can touch.
    pub(crate) fn cells_at(&self, at: Target, size: u64, slot: u64) -> impl Iterator<Item = &Cell> {
        let same_slot = move |cell: &Cell| slot == 0 || cell.slot == 0 || cell.slot == slot;
        let (from, to) = match at.stride {
            0 => (
                at.offset.saturating_sub_unsigned(LONGEST_FIXED),
                at.offset.saturating_add_unsigned(size),
            ),
            _ => (i64::MIN, i64::MAX),
        };
        let fixed = self.fixed.range((from, 0)..=(to, usize::MAX)).map(|(_, number)| number);
        fixed
            .chain(&self.others)
            .map(|&number| &self.cells[number])
            .filter(move |cell| same_slot(cell) && at.overlaps(size, cell.at, cell.size))
    }

    /// What `size` bytes at `at` hold.
    ///
    /// Indices have no bounds here, so an array inside a struct seems to cover its neighbours too.
    /// The cell that describes these very addresses most closely therefore wins.
    pub(crate) fn layout_at(&self, at: Target, size: usize, slot: u64) -> Layout {
        let mut best = vec![(None, Kind::Unknown); size];
        for cell in self.cells_at(at, size as u64, slot) {
            let stride = gcd(at.stride, cell.at.stride);
            let closeness = if cell.at.stride == 0 { u64::MAX } else { cell.at.stride };
            let covers = stride == cell.at.stride;
            let rank = (cell.kind != Kind::Integer).then_some((
                covers,
                cell.direct,
                if covers { closeness } else { 0 },
            ));
            let gap = i128::from(cell.at.offset) - i128::from(at.offset);
            let (mut start, step) = match stride {
                0 => (gap, size as i128 + i128::from(cell.size)),
                _ => (i128::from(modulo(gap, stride)) - i128::from(stride), stride.into()),
            };
            while start < size as i128 {
                let end = (start + i128::from(cell.size)).clamp(0, size as i128);
                for entry in &mut best[start.clamp(0, end) as usize..end as usize] {
                    if rank > entry.0 {
                        *entry = (rank, cell.kind);
                    } else if rank == entry.0 {
                        entry.1 = entry.1.join(cell.kind);
                    }
                }
                start += step;
            }
        }
        Layout(best.into_iter().map(|(_, kind)| kind).collect())
    }
}
