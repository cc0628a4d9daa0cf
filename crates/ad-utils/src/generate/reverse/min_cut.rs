//! Chooses between keeping and recomputing, at the least total cost.
//!
//! Each value that the reverse sweep needs is either kept, at one price, or recomputed, at
//! another, and then its operands are needed too. That is a minimum cut: each value is a pair of
//! nodes joined by its price for keeping, the source feeds the first by its price for recomputing,
//! and operands and uses are edges that cannot be cut. Dinic's algorithm finds it.

pub(super) const NEVER: u64 = u64::MAX / 4;

/// One value's two prices, either of which may be [`NEVER`].
pub(super) struct Item {
    pub(super) keep: u64,
    pub(super) recompute: u64,
    /// The items that recomputing it needs.
    pub(super) operands: Vec<usize>,
    pub(super) needed: bool,
}

/// What to do with an item.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Choice {
    Unneeded,
    Keep,
    Recompute,
}

pub(super) fn choose(items: &[Item]) -> Vec<Choice> {
    let (source, sink) = (2 * items.len(), 2 * items.len() + 1);
    let mut network = Network { edges: Vec::new(), out: vec![Vec::new(); sink + 1] };
    for (index, item) in items.iter().enumerate() {
        network.connect(source, 2 * index, item.recompute);
        network.connect(2 * index, 2 * index + 1, item.keep);
        item.operands.iter().for_each(|operand| network.connect(2 * operand + 1, 2 * index, NEVER));
        if item.needed {
            network.connect(2 * index + 1, sink, NEVER);
        }
    }
    let levels = loop {
        let levels = network.levels(source);
        if levels[sink].is_none() {
            break levels;
        }
        let mut next = vec![0; sink + 1];
        while network.push(source, sink, NEVER, &levels, &mut next) > 0 {}
    };
    let mut choices = vec![Choice::Unneeded; items.len()];
    let mut pending: Vec<_> = (0..items.len()).filter(|&index| items[index].needed).collect();
    while let Some(index) = pending.pop() {
        if choices[index] == Choice::Unneeded {
            choices[index] =
                if levels[2 * index].is_some() { Choice::Keep } else { Choice::Recompute };
            pending.extend(
                items[index].operands.iter().filter(|_| choices[index] == Choice::Recompute),
            );
        }
    }
    choices
}

struct Network {
    /// Each edge's end and spare capacity. Edge `i ^ 1` is the reverse of edge `i`.
    edges: Vec<(usize, u64)>,
    out: Vec<Vec<usize>>,
}

impl Network {
    fn connect(&mut self, from: usize, to: usize, capacity: u64) {
        self.out[from].push(self.edges.len());
        self.out[to].push(self.edges.len() + 1);
        self.edges.extend([(to, capacity), (from, 0)]);
    }

    /// Each node's distance from `source` along edges with spare capacity.
    fn levels(&self, source: usize) -> Vec<Option<u32>> {
        let mut levels = vec![None; self.out.len()];
        levels[source] = Some(0);
        let mut queue = std::collections::VecDeque::from([source]);
        while let Some(node) = queue.pop_front() {
            for (to, spare) in self.out[node].iter().map(|&edge| self.edges[edge]) {
                if spare > 0 && levels[to].is_none() {
                    levels[to] = levels[node].map(|level| level + 1);
                    queue.push_back(to);
                }
            }
        }
        levels
    }

    fn push(
        &mut self,
        node: usize,
        sink: usize,
        most: u64,
        levels: &[Option<u32>],
        next: &mut [usize],
    ) -> u64 {
        if node == sink {
            return most;
        }
        while let Some(&edge) = self.out[node].get(next[node]) {
            let (to, spare) = self.edges[edge];
            if spare > 0 && levels[to] == levels[node].map(|level| level + 1) {
                let flow = self.push(to, sink, most.min(spare), levels, next);
                if flow > 0 {
                    self.edges[edge].1 -= flow;
                    self.edges[edge ^ 1].1 += flow;
                    return flow;
                }
            }
            next[node] += 1;
        }
        0
    }
}

#[cfg(test)]
mod tests {
    use super::Choice::*;
    use super::*;

    fn item(keep: u64, recompute: u64, operands: &[usize], needed: bool) -> Item {
        Item { keep, recompute, operands: operands.to_vec(), needed }
    }

    #[test]
    fn one_kept_operand_serves_two_cheap_values_but_not_a_costly_one() {
        let items = [
            item(10, NEVER, &[], false),
            item(10, 1, &[0], true),
            item(10, 1, &[0], true),
            item(10, 50, &[0], true),
        ];
        assert_eq!(choose(&items), [Keep, Recompute, Recompute, Keep]);
    }

    #[test]
    fn a_sum_is_kept_rather_than_its_terms() {
        let items =
            [item(10, NEVER, &[], false), item(10, NEVER, &[], false), item(10, 1, &[0, 1], true)];
        assert_eq!(choose(&items), [Unneeded, Unneeded, Keep]);
    }
}
