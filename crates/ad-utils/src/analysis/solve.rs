//! Follows the flows of [`super::flows`] until nothing more is learnt.

use ir_core::{BinaryOp, CastOp, InstKind, Value};
use rustc_hash::FxHashMap;

use super::memory::{Memory, UNKNOWN};
use super::objects::{Cell, Object, Origin, Target, gcd, merge};
use super::{Kind, Layout};

/// One way in which bytes or addresses travel. Numbers are those of [`Memory::nodes`].
#[derive(Debug)]
pub(super) enum Flow<'m> {
    /// If the parameter `node` is a pointer, it points to `object`.
    Argument {
        node: usize,
        object: usize,
    },
    /// `len` bytes at `start` in `from` are those at `at` in `to`.
    Move {
        to: usize,
        at: usize,
        from: usize,
        start: usize,
        len: usize,
    },
    /// If `from` is an address, `to` lies `constant + Σ value × scale` bytes further.
    Offset {
        to: usize,
        from: usize,
        constant: i64,
        terms: Vec<(Value<'m>, i64)>,
    },
    /// If the integer `sum` is an address, so is `base`.
    AddressOf {
        sum: usize,
        base: usize,
    },
    /// A load or a store of `value`, whose type and tag say `declared`. It has room for
    /// `addresses`, or not, and a `plain` one is of an integer whatever memory seems to hold.
    Access {
        pointer: Value<'m>,
        value: Option<usize>,
        declared: Layout,
        slot: u64,
        writes: bool,
        addresses: bool,
        plain: bool,
    },
    Copy {
        dest: Value<'m>,
        source: Value<'m>,
        len: Value<'m>,
    },
    /// The memory at `pointer + offset`, and each `stride` further, holds `layout`.
    Fact {
        pointer: Value<'m>,
        offset: u64,
        stride: u64,
        layout: Layout,
        direct: bool,
    },
    /// A global starts with the address `value` at `offset`.
    Holds {
        pointer: Value<'m>,
        offset: u64,
        value: usize,
    },
    /// A library may link any of the nodes that `pointers` lead to with any other.
    Links {
        pointers: Vec<Value<'m>>,
        group: usize,
        result: Option<usize>,
        offsets: &'static [i64],
    },
    /// Unseen code gets `pointer`. If it is `trusted`, it stores no pointers that matter.
    Expose {
        pointer: Value<'m>,
        writes: bool,
        trusted: bool,
    },
}

#[derive(Default)]
pub(super) struct Solver<'m> {
    pub(super) memory: Memory<'m>,
    pub(super) flows: Vec<Flow<'m>>,
    /// The object for the pointers that a flow finds, at a position, in the caller's memory.
    /// Naming them after flows, not after paths, keeps linked lists finite.
    found: FxHashMap<(usize, usize, bool), usize>,
    /// The number of each cell in its object.
    cells: FxHashMap<(Target, u64, Kind, u64), usize>,
    current: usize,
    changed: bool,
}

impl<'m> Solver<'m> {
    pub(super) fn add_object(&mut self, origin: Origin<'m>) -> usize {
        let object = Object::new(origin);
        self.memory.objects.push(object);
        self.memory.objects.len() - 1
    }

    /// Copies guess an element size from the cells that are known, and a wrong guess would stay.
    /// So the typed accesses settle first, and untyped bytes flow only after that.
    pub(super) fn solve(mut self) -> Memory<'m> {
        let flows = std::mem::take(&mut self.flows);
        loop {
            self.changed = false;
            self.sweep(&flows, false);
            if !self.changed {
                self.sweep(&flows, true);
            }
            if !self.changed {
                self.share_addresses();
            }
            if !self.changed {
                return self.memory;
            }
        }
    }

    /// Two anonymous objects may be one struct. So the address of an argument or of a stack slot
    /// that is stored in one may be read from the same field of any other.
    fn share_addresses(&mut self) {
        let objects = &mut self.memory.objects;
        let is_passing = |target: &&Target| match objects[target.object].origin {
            Origin::Own(inst) => !inst.is_call(),
            origin => origin == Origin::Given { shadowed: true },
        };
        let mut fields: FxHashMap<_, Vec<Target>> = FxHashMap::default();
        for cell in objects.iter().filter(|o| o.origin.is_anonymous()).flat_map(|o| &o.cells) {
            let passing = cell.targets.iter().filter(is_passing).copied();
            merge(fields.entry((cell.at.offset, cell.at.stride)).or_default(), passing);
        }
        let anonymous = objects.iter_mut().filter(|object| object.origin.is_anonymous());
        for cell in anonymous.flat_map(|o| &mut o.cells).filter(|cell| cell.kind == Kind::Pointer) {
            let passing = fields[&(cell.at.offset, cell.at.stride)].iter().copied();
            self.changed |= merge(&mut cell.targets, passing);
        }
    }

    fn sweep(&mut self, flows: &[Flow<'m>], untyped: bool) {
        for (index, flow) in flows.iter().enumerate() {
            self.current = index;
            self.follow(flow, untyped);
        }
    }

    fn follow(&mut self, flow: &Flow<'m>, untyped: bool) {
        match *flow {
            Flow::Argument { node, object } => {
                if self.memory.nodes[node].layout.has(Kind::Pointer) {
                    self.point(node, vec![Target::start_of(object)]);
                }
            }
            Flow::Move { to, at, from, start, len } => {
                let moved = self.memory.nodes[from].layout.slice(start, len);
                self.absorb(to, at, &moved);
                self.absorb(from, start, &self.memory.nodes[to].layout.slice(at, len));
                if moved.has(Kind::Pointer) || moved.has(Kind::Conflict) {
                    self.point(to, self.memory.nodes[from].targets.clone());
                }
            }
            Flow::Offset { to, from, constant, ref terms } => {
                if self.memory.nodes[from].targets.is_empty() {
                    return;
                }
                let (offset, stride) = terms.iter().fold((constant, 0), |sum, &(value, scale)| {
                    add(sum, times(self.memory.congruence(value, 6), scale))
                });
                let moved = self.memory.nodes[from].targets.iter().map(|t| t.moved(offset, stride));
                self.point(to, moved.collect());
                self.absorb(to, 0, &self.memory.nodes[from].layout.clone());
            }
            Flow::AddressOf { sum, base } => {
                if self.memory.nodes[sum].layout.has(Kind::Pointer) {
                    self.absorb(base, 0, &self.memory.nodes[sum].layout.clone());
                }
            }
            Flow::Access { pointer, value, ref declared, slot, writes, addresses, plain } => {
                let places = self.memory.targets(pointer).to_vec();
                self.record(&places, declared, true, slot);
                let Some(node) = value else { return };
                let size = declared.0.len();
                if untyped && !plain && declared.has(Kind::Unknown) {
                    if !writes {
                        self.absorb(node, 0, &self.memory.layout_at(pointer, 0, size, slot));
                    }
                    self.record(&places, &self.memory.nodes[node].layout.clone(), false, slot);
                    if writes {
                        self.absorb_holes(node, &self.memory.layout_at(pointer, 0, size, slot));
                    }
                }
                let fields = if addresses {
                    address_fields(&self.memory.nodes[node].layout)
                } else {
                    vec![]
                };
                for offset in fields {
                    let places: Vec<_> = places.iter().map(|at| at.moved(offset, 0)).collect();
                    if writes {
                        self.write(&places, &self.memory.nodes[node].targets.clone(), slot);
                    } else {
                        self.point(node, self.read_addresses_at(&places, slot));
                    }
                }
            }
            Flow::Copy { dest, source, len } => {
                if untyped {
                    self.copy(dest, source, len);
                }
            }
            Flow::Fact { pointer, offset, stride, ref layout, direct } => {
                self.record(&self.places(pointer, offset as i64, stride), layout, direct, 0);
            }
            Flow::Holds { pointer, offset, value } => {
                let places = self.places(pointer, offset as i64, 0);
                self.write(&places, &self.memory.nodes[value].targets.clone(), 0);
            }
            Flow::Links { ref pointers, group, result, offsets } => {
                pointers.iter().for_each(|&p| self.point(group, self.memory.targets(p).to_vec()));
                let nodes = self.memory.nodes[group].targets.clone();
                // A tree's colour comes before its links.
                self.record(&nodes, &Layout::filled(Kind::Integer, offsets[0] as usize), true, 0);
                for &offset in offsets {
                    let links: Vec<_> = nodes.iter().map(|node| node.moved(offset, 0)).collect();
                    self.write(&links, &nodes, 0);
                    self.point(group, self.read_addresses_at(&links, 0));
                }
                result.inspect(|&result| self.point(result, nodes));
            }
            Flow::Expose { pointer, writes, trusted } => {
                let direct: Vec<_> = self.memory.objects_of(pointer).collect();
                for number in self.memory.reachable(direct.iter().copied()) {
                    let writes = !trusted && (writes || !direct.contains(&number));
                    let object = &mut self.memory.objects[number];
                    self.changed |= !object.exposed || writes && !object.clobbered;
                    (object.exposed, object.clobbered) = (true, object.clobbered || writes);
                }
            }
        }
    }

    fn copy(&mut self, dest: Value<'m>, source: Value<'m>, len: Value<'m>) {
        let span = self.memory.span(&[dest, source], len, self.memory.multiple(len));
        for pointer in [dest, source] {
            self.record(&self.places(pointer, 0, span.stride), &span.layout, false, 0);
        }
        for offset in address_fields(&span.layout) {
            let moved = self.read_addresses_at(&self.places(source, offset, span.stride), 0);
            self.write(&self.places(dest, offset, span.stride), &moved, 0);
        }
    }

    fn places(&self, pointer: Value<'m>, offset: i64, stride: u64) -> Vec<Target> {
        self.memory.targets(pointer).iter().map(|at| at.moved(offset, stride)).collect()
    }

    fn absorb(&mut self, node: usize, at: usize, layout: &Layout) {
        self.changed |= self.memory.nodes[node].layout.absorb(at, &layout.0);
    }

    /// What a value is stored over says less about it than how it was made or is used.
    fn absorb_holes(&mut self, node: usize, layout: &Layout) {
        for (own, &kind) in self.memory.nodes[node].layout.0.iter_mut().zip(&layout.0) {
            if *own == Kind::Unknown && kind != Kind::Unknown {
                (*own, self.changed) = (kind, true);
            }
        }
    }

    fn point(&mut self, node: usize, targets: Vec<Target>) {
        self.changed |= merge(&mut self.memory.nodes[node].targets, targets);
    }

    /// Gives each of `places` a cell for each whole field of `layout`.
    fn record(&mut self, places: &[Target], layout: &Layout, direct: bool, slot: u64) {
        for (start, len, kind) in layout.runs() {
            let size = match kind {
                Kind::Unknown | Kind::Conflict => continue,
                Kind::Integer => len,
                Kind::Pointer => 8,
                Kind::Float(size) => size.into(),
            };
            for offset in (0..len / size).map(|index| start + index * size) {
                for place in places.iter().filter(|place| place.object != UNKNOWN) {
                    self.cell(
                        place.moved(offset as i64, 0),
                        size as u64,
                        kind,
                        direct,
                        slot,
                        offset,
                    );
                }
            }
        }
    }

    /// The number of this cell in its object, where it is added if it is new.
    fn cell(
        &mut self,
        at: Target,
        size: u64,
        kind: Kind,
        direct: bool,
        slot: u64,
        position: usize,
    ) -> usize {
        let object = &mut self.memory.objects[at.object];
        let next = object.cells.len();
        let index = *self.cells.entry((at, size, kind, slot)).or_insert(next);
        if index < next {
            self.changed |= direct && !object.cells[index].direct;
            object.cells[index].direct |= direct;
            return index;
        }
        let outside = match object.origin {
            Origin::Given { shadowed } => Some(shadowed),
            Origin::Global(global) if global.initializer().is_none() => Some(false),
            Origin::Global(global) => (!global.is_read_only()).then_some(false),
            _ => None,
        };
        let mut targets = Vec::new();
        if let Some(shadowed) = outside.filter(|_| kind == Kind::Pointer) {
            let key = (self.current, position, shadowed);
            let known = self.found.get(&key).copied();
            let child = known.unwrap_or_else(|| self.add_object(Origin::Given { shadowed }));
            self.found.insert(key, child);
            targets.push(Target::start_of(child));
        }
        self.changed = true;
        self.memory.objects[at.object].add(Cell { at, size, kind, direct, slot, targets });
        index
    }

    fn write(&mut self, places: &[Target], targets: &[Target], slot: u64) {
        for &place in places.iter().filter(|_| !targets.is_empty()) {
            if place.object == UNKNOWN {
                targets.iter().for_each(|target| self.memory.objects[target.object].exposed = true);
                continue;
            }
            let cell = self.cell(place, 8, Kind::Pointer, false, slot, 0);
            let cell = &mut self.memory.objects[place.object].cells[cell];
            self.changed |= merge(&mut cell.targets, targets.iter().copied());
        }
    }

    fn read_addresses_at(&self, places: &[Target], slot: u64) -> Vec<Target> {
        let mut found = Vec::new();
        for &place in places {
            let object = &self.memory.objects[place.object];
            let cells = object.cells_at(place, 8, slot);
            merge(&mut found, cells.flat_map(|cell| cell.targets.iter().copied()));
            if place.object == UNKNOWN || object.clobbered {
                merge(&mut found, [Target::start_of(UNKNOWN).moved(0, 1)]);
            }
        }
        found
    }
}

/// The offsets at which a layout may have an address.
fn address_fields(layout: &Layout) -> Vec<i64> {
    let runs = layout.runs().into_iter();
    let runs = runs.filter(|&(.., kind)| matches!(kind, Kind::Pointer | Kind::Conflict));
    runs.flat_map(|(at, len, _)| (0..len / 8).map(move |index| (at + 8 * index) as i64)).collect()
}

/// An integer as a remainder and a modulus, where a modulus of 0 means exactly the remainder.
type Congruence = (i64, u64);

fn add(a: Congruence, b: Congruence) -> Congruence {
    (a.0.wrapping_add(b.0), gcd(a.1, b.1))
}

fn times((rest, modulus): Congruence, scale: i64) -> Congruence {
    let modulus = modulus.checked_mul(scale.unsigned_abs()).filter(|&modulus| modulus < 1 << 40);
    modulus.zip(rest.checked_mul(scale)).map_or((0, 1), |(modulus, rest)| (rest, modulus))
}

fn either(a: Congruence, b: Congruence) -> Congruence {
    (a.0, gcd(gcd(a.1, b.1), a.0.abs_diff(b.0)))
}

impl<'m> Memory<'m> {
    /// A number that `value` is a multiple of.
    pub(crate) fn multiple(&self, value: Value<'m>) -> u64 {
        let (rest, modulus) = self.congruence(value, 6);
        gcd(rest.unsigned_abs(), modulus)
    }

    fn congruence(&self, value: Value<'m>, depth: u32) -> Congruence {
        if let Some(known) = value.const_i64() {
            return (known, 0);
        }
        let of = |operand| self.congruence(operand, depth - 1);
        // An address may have no targets yet, and a stride that was guessed meanwhile would stay.
        let is_address = |value: Value<'m>| {
            !self.targets(value).is_empty()
                || matches!(value.operation(), Some(InstKind::Cast { op: CastOp::PtrToInt, .. }))
        };
        match value.operation().filter(|_| depth > 0) {
            Some(InstKind::Binary { op, lhs, rhs }) => match (op, rhs.const_i64()) {
                (BinaryOp::Sub, _) if is_address(rhs) => self.distance(lhs, rhs),
                (BinaryOp::Add, _) => add(of(lhs), of(rhs)),
                (BinaryOp::Sub, _) => add(of(lhs), times(of(rhs), -1)),
                (BinaryOp::Mul, Some(scale)) => times(of(lhs), scale),
                (BinaryOp::Mul, None) => {
                    let factor = |(rest, modulus): Congruence| gcd(rest.unsigned_abs(), modulus);
                    times((0, factor(of(lhs))), factor(of(rhs)) as i64)
                }
                (BinaryOp::Shl, Some(by @ 0..32)) => times(of(lhs), 1 << by),
                (BinaryOp::And, Some(mask)) => (0, 1 << mask.trailing_zeros().min(16)),
                (BinaryOp::Or, Some(bits @ 0..))
                    if value
                        .as_inst()
                        .is_some_and(|or| or.flags().contains(ir_core::Flags::DISJOINT)) =>
                {
                    add(of(lhs), (bits, 0))
                }
                _ => (0, 1),
            },
            Some(InstKind::Cast { op: CastOp::SExt | CastOp::ZExt, value, .. }) => of(value),
            Some(InstKind::Select { then, otherwise, .. }) => either(of(then), of(otherwise)),
            Some(InstKind::Phi { incoming, .. }) if incoming.len() <= 2 => {
                let step = |next: Value<'m>| match next.operation() {
                    Some(InstKind::Binary { op: BinaryOp::Add, lhs, rhs }) if lhs == value => {
                        rhs.const_i64()
                    }
                    _ => None,
                };
                match incoming[..] {
                    [(only, _)] => of(only),
                    [(a, _), (b, _)] => [(a, b), (b, a)]
                        .into_iter()
                        .find_map(|(start, next)| Some(add(of(start), times((0, 1), step(next)?))))
                        .unwrap_or((0, 1)),
                    _ => (0, 1),
                }
            }
            _ => (0, 1),
        }
    }

    /// The difference of two addresses in one object.
    fn distance(&self, end: Value<'m>, start: Value<'m>) -> Congruence {
        let within = |a: &Target| {
            let b = self.targets(start).iter().find(|b| b.object == a.object)?;
            Some((a.offset.wrapping_sub(b.offset), gcd(a.stride, b.stride)))
        };
        let given = |a: &Target| {
            matches!(self.objects[a.object].origin, Origin::Given { .. } | Origin::Unknown)
        };
        let targets = self.targets(end);
        // The two ends of a caller's vector seem to be two objects, an unknown distance apart.
        match targets.iter().filter_map(within).reduce(either) {
            _ if targets.iter().any(given) => (0, 1),
            distance => distance.unwrap_or((0, 0)),
        }
    }
}
