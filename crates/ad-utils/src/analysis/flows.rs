//! Turns a program into flows of bytes and addresses, from which [`super::solve`] finds a
//! [`Memory`].

use ir_core::analysis::{Address, MemoryEffects};
use ir_core::{BinaryOp, CastOp, Global, Inst, InstKind, TypeKind, Value};

use super::layout::{holds, holds_pointer};
use super::memory::{Memory, Node, UNKNOWN};
use super::objects::{Origin, Target, merge};
use super::solve::{Flow, Solver};
use super::tags::Tag;
use super::true_type::TrueType;
use super::{Kind, Layout, Program};
use crate::Activity;
use crate::known::Callee;
use crate::library::Library;
use crate::rules::{Move, byte_moves};

/// Analyses a program whose root's parameters play these parts.
pub(crate) fn analyse_memory<'m>(program: &Program<'m>, params: &[Activity]) -> Memory<'m> {
    let mut solver = Solver::default();
    solver.add_object(Origin::Unknown);
    for (param, &activity) in program.bodies[0].function.params().into_iter().zip(params) {
        let Some(node) = solver.node(param) else { continue };
        let shadowed = activity == Activity::Duplicated;
        let object = solver.add_object(Origin::Given { shadowed });
        solver.flows.push(Flow::Argument { node, object });
        if activity == Activity::Constant {
            solver.mark(param, Kind::Integer);
        }
    }
    program.insts().for_each(|inst| solver.read(program, inst));
    solver.solve()
}

/// Whether an access of a `ty` is taken to be of an integer, whatever memory seems to hold. An
/// array of characters would otherwise take on the kinds of all its neighbours.
pub(super) fn is_plain_integer(access: Inst<'_>, ty: ir_core::Type<'_>) -> bool {
    ty.is_int() && (ty.store_size() == 1 || Tag::of(access).kind() == Kind::Integer)
}

impl<'m> Solver<'m> {
    /// The node of a value, unless it is a constant without an address.
    fn node(&mut self, value: Value<'m>) -> Option<usize> {
        if let Some(&node) = self.memory.numbers.get(&value) {
            return Some(node);
        }
        let ty = value.ty();
        if ty.is_float() {
            self.memory.float_types.insert(ty.scalar().store_size() as usize, ty.scalar());
        }
        let address = (value.is_constant() && ty.is_pointer()).then(|| Address::of(value));
        let global = address.as_ref().and_then(|address| address.base.as_global());
        if !ty.is_sized() || global.is_none() && !value.is_param() && value.as_inst().is_none() {
            return None;
        }
        let node = self.memory.nodes.len();
        self.memory.nodes.push(Node { layout: Layout::of_type(ty), targets: Vec::new() });
        self.memory.numbers.insert(value, node);
        match (global, address) {
            (Some(global), _) if *global == value => self.read_global(global, node),
            (Some(global), Some(Address { constant, .. })) => self.offset(value, *global, constant),
            _ => {}
        }
        Some(node)
    }

    fn offset(&mut self, to: Value<'m>, from: Value<'m>, constant: i64) {
        self.index(to, from, constant, Vec::new());
    }

    fn index(
        &mut self,
        to: Value<'m>,
        from: Value<'m>,
        constant: i64,
        terms: Vec<(Value<'m>, i64)>,
    ) {
        if let (Some(to), Some(from)) = (self.node(to), self.node(from)) {
            self.flows.push(Flow::Offset { to, from, constant, terms });
        }
    }

    fn connect(&mut self, to: Value<'m>, Move { operand, from: start, to: at, len }: Move<'m>) {
        if let (Some(to), Some(from)) = (self.node(to), self.node(operand)) {
            self.flows.push(Flow::Move { to, at, from, start, len });
        }
    }

    fn assign(&mut self, to: Value<'m>, operand: Value<'m>) {
        self.connect(to, Move { operand, from: 0, to: 0, len: to.ty().store_size() as usize });
    }

    fn mark(&mut self, value: Value<'m>, kind: Kind) {
        if let Some(node) = self.node(value) {
            let layout = &mut self.memory.nodes[node].layout;
            layout.absorb(0, &vec![kind; layout.0.len()]);
        }
    }

    fn aim(&mut self, value: Value<'m>, object: usize) {
        if let Some(node) = self.node(value) {
            merge(&mut self.memory.nodes[node].targets, [Target::start_of(object)]);
        }
    }

    fn read_global(&mut self, global: Global<'m>, node: usize) {
        let object = self.add_object(Origin::Global(global));
        self.memory.nodes[node].targets.push(Target::start_of(object));
        self.declare(*global, global.value_type(), 0, 0);
        global.initializer().inspect(|&value| self.read_addresses(*global, value, 0));
    }

    /// Notes the addresses in a global's first value.
    fn read_addresses(&mut self, global: Value<'m>, constant: Value<'m>, offset: u64) {
        let ty = constant.ty();
        if !holds_pointer(ty) || constant.is_zero() {
            return;
        }
        if !ty.is_aggregate() {
            let value = self.node(constant);
            self.flows.extend(value.map(|value| Flow::Holds { pointer: global, offset, value }));
        }
        for index in 0..ty.member_count() {
            if let (Some(member), Some(at)) =
                (constant.const_member(index), ty.member_offset(index))
            {
                self.read_addresses(global, member, offset + at);
            }
        }
    }

    /// Notes that a `ty` lies at `pointer`, plus `offset` and any multiple of `stride`.
    fn declare(&mut self, pointer: Value<'m>, ty: ir_core::Type<'m>, offset: u64, stride: u64) {
        // A union is declared as one of its members, and Rust declares everything as bytes.
        if !ty.is_sized() || ty.struct_name().is_some_and(|name| name.starts_with("union.")) {
            return;
        }
        match ty.kind() {
            TypeKind::Array { element, .. } if element.is_int() => {}
            TypeKind::Array { element, len: 9.. } => {
                self.declare(pointer, element, offset, super::objects::gcd(stride, element.size()));
            }
            TypeKind::Array { .. } | TypeKind::Struct { .. } => {
                for index in 0..ty.member_count() {
                    let (Some(member), Some(at)) = (ty.member(index), ty.member_offset(index))
                    else {
                        continue;
                    };
                    self.declare(pointer, member, offset + at, stride);
                    let end = at + member.store_size();
                    let next = ty.member_offset(index + 1).unwrap_or(ty.size());
                    if next > end {
                        let padding = Layout::filled(Kind::Integer, (next - end) as usize);
                        self.state(pointer, offset + end, stride, padding, false);
                    }
                }
            }
            _ if ty.is_int() && ty.scalar_bits() >= 64 => {}
            _ => {
                let mut layout = Layout::of_type(ty);
                layout.absorb(0, &vec![Kind::Integer; layout.0.len()]);
                self.state(pointer, offset, stride, layout, false);
            }
        }
    }

    fn state(
        &mut self,
        pointer: Value<'m>,
        offset: u64,
        stride: u64,
        layout: Layout,
        direct: bool,
    ) {
        self.flows.push(Flow::Fact { pointer, offset, stride, layout, direct });
    }

    fn read(&mut self, program: &Program<'m>, inst: Inst<'m>) {
        let value = *inst;
        inst.operands().into_iter().chain([value]).for_each(|value| _ = self.node(value));
        if let Some(callee) = program.callee(inst) {
            return self.read_call(program, inst, callee);
        }
        if let Some(moves) = byte_moves(inst) {
            return moves.into_iter().for_each(|part| match inst.kind() {
                // Masking an address keeps its object, and nothing else.
                InstKind::Binary { op: BinaryOp::And | BinaryOp::Or | BinaryOp::Xor, .. } => {
                    self.connect(value, part);
                    self.index(value, part.operand, 0, vec![(value, 1)]);
                }
                _ => self.connect(value, part),
            });
        }
        match inst.kind() {
            InstKind::Alloca { ty, count, .. } => {
                let object = self.add_object(Origin::Own(inst));
                self.aim(value, object);
                self.declare(
                    value,
                    ty,
                    0,
                    if count.const_u64() == Some(1) { 0 } else { ty.size() },
                );
            }
            InstKind::Gep { source, base, indices } => {
                indices.iter().for_each(|&index| self.mark(index, Kind::Integer));
                let Address { constant, terms, .. } = Address::of_gep(source, base, &indices);
                self.index(value, base, constant, terms);
            }
            InstKind::Load { ptr, .. } => self.access(inst, ptr, value, false),
            InstKind::Store { ptr, value, .. } => self.access(inst, ptr, value, true),
            InstKind::AtomicRmw { ptr, value: new, .. } | InstKind::CmpXchg { ptr, new, .. } => {
                self.mark(new, Kind::Integer);
                self.access(inst, ptr, new, true);
                self.assign(value, new);
            }
            InstKind::Binary { op, lhs, rhs } if !op.is_float() => {
                self.arithmetic(inst, op, lhs, rhs)
            }
            InstKind::ICmp { lhs, rhs, .. } if lhs.ty().is_int() => {
                [lhs, rhs].into_iter().for_each(|operand| self.mark(operand, Kind::Integer));
            }
            InstKind::Cast { value: operand, .. } | InstKind::Switch { value: operand, .. } => {
                [operand, value].into_iter().for_each(|value| self.mark(value, Kind::Integer));
            }
            _ => {}
        }
    }

    fn arithmetic(&mut self, inst: Inst<'m>, op: BinaryOp, lhs: Value<'m>, rhs: Value<'m>) {
        [lhs, rhs, *inst].into_iter().for_each(|value| self.mark(value, Kind::Integer));
        let is_count = |value: Value<'_>| {
            use {BinaryOp::*, CastOp::*};
            match value.operation() {
                Some(InstKind::Binary { op, .. }) => !matches!(op, Add | Sub | And | Or | Xor),
                Some(InstKind::Cast { op, .. }) => matches!(op, SExt | ZExt),
                _ => value.is_constant(),
            }
        };
        let is_address = |value: Value<'_>| {
            matches!(value.operation(), Some(InstKind::Cast { op: CastOp::PtrToInt, .. }))
        };
        let sums: &[_] = match op {
            _ if inst.ty().scalar_bits() != 64 => &[],
            BinaryOp::Add => &[(lhs, rhs, 1), (rhs, lhs, 1)],
            BinaryOp::Sub if !is_address(rhs) => &[(lhs, rhs, -1)],
            _ => &[],
        };
        for &(base, step, scale) in sums.iter().filter(|(base, ..)| !is_count(*base)) {
            self.index(*inst, base, 0, vec![(step, scale)]);
            if let (true, Some(sum), Some(base)) =
                (is_count(step), self.node(*inst), self.node(base))
            {
                self.flows.push(Flow::AddressOf { sum, base });
            }
        }
    }

    fn access(&mut self, inst: Inst<'m>, pointer: Value<'m>, value: Value<'m>, writes: bool) {
        let (tag, ty) = (Tag::of(inst), value.ty());
        let mut declared = Layout::of_type(ty);
        let size = declared.0.len();
        // No float or address has so few bits set, but zero may be anything.
        let small = value.const_i64().is_some_and(|n| n != 0 && n.unsigned_abs() < 1 << 23);
        let tagged = if small { Kind::Integer } else { tag.kind() };
        let whole = !matches!(tagged, Kind::Float(bytes) if !size.is_multiple_of(bytes.into()));
        if ty.is_int() && whole {
            declared.absorb(0, &vec![tagged; size]);
            self.mark(value, tagged);
        }
        let plain = is_plain_integer(inst, ty);
        let addresses = holds(ty, &|leaf| leaf.is_pointer() || leaf.is_int() && leaf.size() >= 8);
        let (value, slot) = (self.node(value).filter(|_| !plain || writes), tag.slot());
        self.flows.push(Flow::Access { pointer, value, declared, slot, writes, addresses, plain });
    }

    fn read_call(&mut self, program: &Program<'m>, call: Inst<'m>, callee: Callee<'m>) {
        let (value, args) = (*call, call.args());
        match callee {
            Callee::Defined(function) => {
                function
                    .params()
                    .into_iter()
                    .zip(args)
                    .for_each(|(to, from)| self.assign(to, from));
                let results = program.body(function).map(|body| body.results());
                results.into_iter().flatten().for_each(|result| self.assign(value, result));
            }
            Callee::Allocate { .. } => {
                let object = self.add_object(Origin::Own(call));
                self.aim(value, object);
            }
            Callee::Copy | Callee::Fill => {
                self.mark(args[2], Kind::Integer);
                self.read_copy_tags(call, args[0], args[2]);
                if callee == Callee::Copy {
                    self.flows.push(Flow::Copy { dest: args[0], source: args[1], len: args[2] });
                }
            }
            Callee::SameObject if args.len() == 1 => self.offset(value, args[0], 0),
            Callee::SameObject => self.index(value, args[0], 0, vec![(value, 1)]),
            Callee::Links(offsets) => {
                let pointers = args.into_iter().filter(|arg| arg.ty().is_pointer()).collect();
                let group = self.memory.nodes.len();
                let layout = Layout::filled(Kind::Pointer, 8);
                self.memory.nodes.push(Node { layout, targets: Vec::new() });
                let result = self.node(value).filter(|_| value.ty().is_pointer());
                self.flows.push(Flow::Links { pointers, group, result, offsets });
            }
            Callee::Hint(kind) => {
                let size = if let Kind::Float(size) = kind { size.into() } else { 8 };
                let given = args.get(1).and_then(|len| len.const_u64()).filter(|&len| len <= 64);
                let (len, stride) = given.map_or((size, size), |len| (len, 0));
                self.state(args[0], 0, stride, Layout::filled(kind, len as usize), true);
            }
            Callee::Library(Library::Pointer(base)) => {
                self.index(value, args[base], 0, Library::steps(call, base));
            }
            Callee::Library(library) => {
                self.mark(value, Kind::Integer);
                for operand in library.operands(call) {
                    let (stride, layout) = operand.contents();
                    self.state(operand.pointer, 0, stride, layout, true);
                }
            }
            Callee::Math(_) | Callee::Free { .. } => {}
            _ => {
                self.mark(value, Kind::Integer);
                let integer_math = call.intrinsic().is_some() && callee == Callee::Unknown;
                if holds_pointer(value.ty()) {
                    self.aim(value, UNKNOWN);
                }
                if let Callee::Text(strings) = callee {
                    let (value, layout) =
                        (self.memory.nodes.len(), Layout::filled(Kind::Pointer, 8));
                    self.memory
                        .nodes
                        .push(Node { layout, targets: vec![Target::start_of(UNKNOWN)] });
                    self.flows.extend(args[..strings].iter().map(|&pointer| Flow::Holds {
                        pointer,
                        offset: 0,
                        value,
                    }));
                }
                for (index, &arg) in args.iter().enumerate() {
                    if integer_math {
                        self.mark(arg, Kind::Integer);
                    }
                    if callee != Callee::Observes && holds_pointer(arg.ty()) {
                        let trusted = callee != Callee::Unknown;
                        let writes = MemoryEffects::of_argument(call, index).writes;
                        self.flows.push(Flow::Expose { pointer: arg, writes, trusted });
                    }
                }
            }
        }
    }

    fn read_copy_tags(&mut self, copy: Inst<'m>, dest: Value<'m>, len: Value<'m>) {
        for (offset, stride, layout) in TrueType::of(copy).slice(0, len.const_u64()).facts() {
            self.state(dest, offset, stride, layout, true);
        }
        let fields = Tag::fields(copy);
        let mut end = 0;
        for (offset, size, tag) in fields.iter().filter(|(offset, size, _)| offset + size <= 4096) {
            let padding = Layout::filled(Kind::Integer, offset.saturating_sub(end) as usize);
            self.state(dest, end, 0, padding, false);
            self.state(dest, *offset, 0, Layout::filled(tag.kind(), *size as usize), true);
            end = offset + size;
        }
        let known = len.const_u64().filter(|&len| len <= 4096);
        if let Some(rest) = known.and_then(|len| len.checked_sub(end)).filter(|_| end > 0) {
            self.state(dest, end, 0, Layout::filled(Kind::Integer, rest as usize), false);
        }
        let kind = Tag::of(copy).kind();
        let size = match kind {
            Kind::Float(size) => size.into(),
            _ => 8,
        };
        let (len, stride) = known.map_or((size, size), |len| (len, 0));
        self.state(dest, 0, stride, Layout::filled(kind, len as usize), true);
    }
}
