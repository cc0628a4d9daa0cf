//! Random choices, arranged as a tree.
//!
//! Each part of a kernel has dice of its own, seeded by its path from the root. Cutting one part
//! out therefore leaves all the others as they were, which is what makes shrinking work.

use std::cell::Cell;

/// A SplitMix64 generator. It is written out so that a seed means the same kernel everywhere.
pub(crate) struct Dice {
    id: u64,
    state: Cell<u64>,
}

fn mix(mut x: u64) -> u64 {
    x = (x ^ x >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    x = (x ^ x >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    x ^ x >> 31
}

const GOLDEN: u64 = 0x9e37_79b9_7f4a_7c15;

impl Dice {
    pub(crate) fn new(seed: u64) -> Self {
        let id = mix(seed.wrapping_add(GOLDEN));
        Self { id, state: id.into() }
    }

    /// What tells this part from all others.
    pub(crate) fn id(&self) -> u64 {
        self.id
    }

    /// The dice of a part of this part, whatever has been thrown so far.
    pub(crate) fn part(&self, index: usize) -> Self {
        Self::new(self.id ^ mix(index as u64 + 1))
    }

    pub(crate) fn bits(&self) -> u64 {
        self.state.set(self.state.get().wrapping_add(GOLDEN));
        mix(self.state.get())
    }

    pub(crate) fn below(&self, end: usize) -> usize {
        (self.bits() % end as u64) as usize
    }

    pub(crate) fn one_in(&self, odds: usize) -> bool {
        self.below(odds) == 0
    }

    pub(crate) fn pick<T: Copy>(&self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }

    /// One of the `choices`, if there is any.
    pub(crate) fn among<T>(&self, choices: impl IntoIterator<Item = T>) -> Option<T> {
        let mut choices = Vec::from_iter(choices);
        let index = self.below(choices.len().max(1));
        (!choices.is_empty()).then(|| choices.swap_remove(index))
    }

    pub(crate) fn weighted<T: Copy>(&self, choices: &[(usize, T)]) -> T {
        let mut throw = self.below(choices.iter().map(|choice| choice.0).sum());
        let is_hit = |choice: &&(usize, T)| {
            let is_hit = throw < choice.0;
            throw = throw.wrapping_sub(choice.0);
            is_hit
        };
        choices.iter().find(is_hit).unwrap_or(&choices[0]).1
    }
}
