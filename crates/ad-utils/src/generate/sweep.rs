//! The forward sweep: beside each instruction, the same on shadows.
//!
//! A shadow has the type of its value. It holds the shadows of the value's addresses and, in
//! forward mode, the tangents of its floats.

use ir_core::{BinaryOp, Builder, Flags, Inst, InstKind, RmwOp, Type, Value};
use rustc_hash::FxHashMap;

use super::table::Bytes;
use super::{Context, Interface, relaxed};
use crate::analysis::{Body, Shadowing, is_bitwise};
use crate::rules::{BitRule, Formula, Partial, byte_moves, partial};
use crate::runtime::abort_if;
use crate::{Mode, Result};

pub(super) struct Sweep<'a, 'm> {
    pub(super) cx: &'a Context<'a, 'm>,
    pub(super) body: &'a Body<'m>,
    pub(super) interface: &'a Interface<'m>,
    /// The tape's state, in the modes that have a tape.
    pub(super) state: Value<'m>,
    pub(super) frame: Option<Value<'m>>,
    /// The address of the table, if there is one.
    pub(super) table: Value<'m>,
    /// The stack slot for each load of a cache's key.
    pub(super) old_keys: FxHashMap<Value<'m>, Value<'m>>,
    pub(super) shadows: FxHashMap<Value<'m>, Vec<Value<'m>>>,
    /// The tangents of a scalar side by side, where the width is above 1.
    packed: FxHashMap<Value<'m>, Value<'m>>,
    /// The partials of each active formula, by operand, for the reverse sweep.
    pub(super) partials: FxHashMap<Inst<'m>, Vec<(Value<'m>, Partial<'m>)>>,
    /// What the forward half of a call leaves for its reverse half, in each lane.
    pub(super) saved: FxHashMap<Inst<'m>, Vec<Value<'m>>>,
    /// The load of the program that each load of a shadow mirrors.
    pub(super) mirrored: FxHashMap<Inst<'m>, Inst<'m>>,
    /// The analyses know the old values, so these are replaced or erased only at the very end.
    pub(super) replaced: Vec<(Value<'m>, Option<Value<'m>>)>,
}

impl<'a, 'm> Sweep<'a, 'm> {
    pub(super) fn run(cx: &'a Context<'a, 'm>, body: &'a Body<'m>) -> Result<Self> {
        let interface = &cx.interfaces[&body.function];
        let function = interface.forward;
        body.function.blocks().into_iter().for_each(|block| block.move_to_end(function));
        let state = match function.params().last() {
            Some(&state) if interface.takes_state => state,
            _ if cx.reverse => cx.tape.on_stack(&Builder::at_start(body.cfg.blocks()[0])),
            _ => cx.module.ptr().zero(),
        };
        let mut this = Self {
            cx,
            body,
            interface,
            state,
            frame: None,
            table: cx.module.ptr().zero(),
            old_keys: FxHashMap::default(),
            shadows: cx.globals.clone(),
            packed: FxHashMap::default(),
            partials: FxHashMap::default(),
            saved: FxHashMap::default(),
            mirrored: FxHashMap::default(),
            replaced: Vec::new(),
        };
        let mut params = function.params().into_iter();
        for (old, &shadowed) in body.function.params().into_iter().zip(&interface.shadowed) {
            this.replaced.push((old, params.next()));
            if shadowed {
                this.shadows.insert(old, params.by_ref().take(cx.width).collect());
            }
        }
        params.next().filter(|_| cx.has_frame()).inspect(|&frame| this.enter_frame(frame));
        for &inst in &body.insts {
            this.visit(inst)?;
            this.guard(inst);
        }
        body.insts.iter().filter(|inst| inst.is_phi()).for_each(|&phi| this.complete_phi(phi));
        Ok(this)
    }

    pub(super) fn finish(self) {
        for (old, new) in self.replaced {
            new.inspect(|&new| old.replace_uses(new));
            old.as_inst().inspect(|inst| inst.erase());
        }
    }

    /// The return, and the result and its shadows as they are there.
    pub(super) fn outputs(&self) -> Option<(Inst<'m>, Vec<Value<'m>>)> {
        let (ret, result) = self.body.insts.iter().find_map(|&inst| match inst.kind() {
            InstKind::Return { value } => Some((inst, value)),
            _ => None,
        })?;
        let shadows = result.filter(|_| self.interface.result_shadowed);
        let shadows = shadows.map(|value| self.all_shadows(&Builder::before(ret), value));
        Some((ret, result.into_iter().chain(shadows.unwrap_or_default()).collect()))
    }

    pub(super) fn rewrite_return(&mut self) {
        if let Some((ret, outputs)) = self.outputs() {
            let b = Builder::before(ret);
            b.ret(pack(&b, self.interface.forward.result_type(), &outputs));
            ret.erase();
        }
    }

    /// The shadow of `value` in one lane.
    pub(super) fn shadow(&self, b: &Builder<'m>, value: Value<'m>, lane: usize) -> Value<'m> {
        match self.shadows.get(&value) {
            Some(shadows) => shadows[lane],
            None => self.cx.without_floats(b, value, &self.cx.facts.memory.layout(value)),
        }
    }

    /// Like [`shadow`](Self::shadow), where the value goes into `user`. An integer constant that
    /// goes into an active value is the bits of a float.
    pub(super) fn shadow_into(
        &self,
        b: &Builder<'m>,
        value: Value<'m>,
        user: Value<'m>,
        lane: usize,
    ) -> Value<'m> {
        if value.is_constant()
            && !self.shadows.contains_key(&value)
            && self.cx.facts.is_active(user)
        {
            return value.ty().zero();
        }
        self.shadow(b, value, lane)
    }

    pub(super) fn all_shadows(&self, b: &Builder<'m>, value: Value<'m>) -> Vec<Value<'m>> {
        (0..self.cx.width).map(|lane| self.shadow(b, value, lane)).collect()
    }

    /// Whether a pointer turns out to have no shadow.
    pub(super) fn is_bare(&self, b: &Builder<'m>, pointer: Value<'m>) -> Value<'m> {
        match self.cx.facts.shadowing(pointer) {
            Shadowing::Sometimes => b.eq(self.shadow(b, pointer, 0), pointer),
            certain => self.cx.module.const_bool(certain == Shadowing::Never),
        }
    }

    /// Whether the memory behind a pointer turns out to have no derivatives anywhere.
    pub(super) fn is_constant_memory(&self, b: &Builder<'m>, pointer: Value<'m>) -> Value<'m> {
        let mapped = self.cx.facts.is_mapped(pointer);
        if mapped { self.cx.module.const_bool(false) } else { self.is_bare(b, pointer) }
    }

    /// Calls `body` with the address of the shadow of `len` bytes, which may be in the table.
    pub(super) fn with_bytes<T>(
        &self,
        b: &Builder<'m>,
        (pointer, len): (Value<'m>, Value<'m>),
        lane: usize,
        writes: bool,
        body: impl FnOnce(Value<'m>) -> T,
    ) -> T {
        let shadow = self.shadow(b, pointer, lane);
        match self.cx.table.as_ref().filter(|_| self.cx.facts.is_mapped(pointer)) {
            Some(table) => {
                table.with(b, Bytes { table: self.table, pointer, shadow, lane, len }, writes, body)
            }
            None => body(shadow),
        }
    }

    /// Calls `body` with a place to read and write a `ty` in a pointer's shadow or in the table.
    pub(super) fn with_place<T>(
        &self,
        b: &Builder<'m>,
        pointer: Value<'m>,
        ty: Type<'m>,
        lane: usize,
        body: impl FnOnce(Value<'m>) -> T,
    ) -> T {
        if !self.cx.facts.is_mapped(pointer) {
            return body(self.shadow_place(b, pointer, ty, lane));
        }
        let len = self.cx.module.i64().const_int(ty.store_size());
        self.with_bytes(b, (pointer, len), lane, true, body)
    }

    /// Where to write a `ty` in a pointer's shadow: in a dummy, if it turns out to have none.
    pub(super) fn shadow_place(
        &self,
        b: &Builder<'m>,
        pointer: Value<'m>,
        ty: Type<'m>,
        lane: usize,
    ) -> Value<'m> {
        let shadow = self.shadow(b, pointer, lane);
        if self.cx.facts.shadowing(pointer) == Shadowing::Always {
            return shadow;
        }
        let dummy = b.alloca_aligned(ty, ty.align().max(64));
        b.select(self.is_bare(b, pointer), b.convert_unsigned(dummy, shadow.ty()), shadow)
    }

    fn visit(&mut self, inst: Inst<'m>) -> Result<()> {
        let (cx, facts, value) = (self.cx, self.cx.facts, *inst);
        if let Some(reason) = facts.forbidden.get(&inst) {
            abort_if(&Builder::before(inst), cx.module.const_bool(true), reason);
        }
        if inst.is_terminator() {
            return Ok(());
        }
        let b = relaxed(Builder::after(inst));
        if let Some((formula, args)) = facts.program.formula(inst) {
            if facts.is_active(value) {
                self.formula(&b, inst, formula, &args);
            }
            return Ok(());
        }
        if let Some(callee) = facts.program.callee(inst) {
            return self.call(&b, inst, callee);
        }
        let lanes = 0..cx.width;
        let shadows = match inst.kind() {
            InstKind::Store { ptr, value, access } => {
                self.store(&b, inst, ptr, value, access);
                return Ok(());
            }
            InstKind::Alloca { ty, count, align } => self.alloca(&b, inst, ty, count, align),
            InstKind::AtomicRmw { op: op @ (RmwOp::FAdd | RmwOp::FSub), ptr, value, access } => {
                for lane in lanes
                    .filter(|_| self.shadows.contains_key(&value) && facts.has_derivatives(ptr))
                {
                    let value = self.shadow(&b, value, lane);
                    self.with_place(&b, ptr, value.ty(), lane, |ptr| {
                        b.emit(&InstKind::AtomicRmw { op, ptr, value, access })
                    });
                }
                return Ok(());
            }
            _ if !cx.needs_shadow(value) => return Ok(()),
            InstKind::Phi { ty, .. } if self.packs(ty) => {
                let phi = Builder::before(inst).phi(ty.vector(cx.width as u32), &[]);
                self.unpack(&b, value, *phi);
                return Ok(());
            }
            InstKind::Phi { ty, .. } => {
                lanes.map(|_| *Builder::before(inst).phi(ty, &[])).collect()
            }
            InstKind::Load { ptr, access, .. } => {
                lanes.map(|lane| self.load(&b, inst, ptr, access, lane)).collect()
            }
            _ if is_bitwise(inst) && !facts.has_shadow_address(value) => {
                lanes.map(|lane| self.bitwise(&b, inst, lane)).collect()
            }
            InstKind::AtomicRmw { .. } | InstKind::CmpXchg { .. } | InstKind::Other { .. } => {
                return Ok(());
            }
            _ => lanes.map(|lane| self.mirror(&b, inst, lane)).collect(),
        };
        if !shadows.is_empty() {
            self.shadows.insert(value, shadows);
        }
        Ok(())
    }

    /// The same operation, on the shadows of the operands that are data or addresses.
    fn mirror(&self, b: &Builder<'m>, inst: Inst<'m>, lane: usize) -> Value<'m> {
        let (mut kind, facts) = (inst.kind(), self.cx.facts);
        let data = match kind {
            InstKind::Select { .. } => 1..3,
            InstKind::Gep { .. } | InstKind::ExtractElement { .. } => 0..1,
            InstKind::Binary { op: BinaryOp::Shl | BinaryOp::LShr, .. } => 0..1,
            _ => 0..2,
        };
        let is_sum = byte_moves(inst).is_none() || is_bitwise(inst);
        for operand in kind.operands_mut().into_iter().take(data.end).skip(data.start) {
            if !is_sum || facts.has_shadow_address(*operand) {
                *operand = self.shadow_into(b, *operand, *inst, lane);
            }
        }
        let is_address = matches!(kind, InstKind::Gep { .. });
        b.emit_flagged(&kind, if is_address { inst.flags() } else { Flags::empty() })
    }

    fn bitwise(&self, b: &Builder<'m>, inst: Inst<'m>, lane: usize) -> Value<'m> {
        let operands =
            inst.operands().into_iter().filter(|&operand| self.cx.facts.is_active(operand));
        let parts = operands
            .map(|operand| self.keep_floats(b, inst, operand, self.shadow(b, operand, lane)));
        parts.reduce(|all, part| b.or(all, part)).unwrap_or_else(|| inst.ty().zero())
    }

    /// Carries a derivative between an `and`, `or` or `xor` and its operand, in either direction.
    pub(super) fn keep_floats(
        &self,
        b: &Builder<'m>,
        inst: Inst<'m>,
        operand: Value<'m>,
        derivative: Value<'m>,
    ) -> Value<'m> {
        let rule =
            BitRule::of(inst, operand, &self.cx.facts.memory.layout(operand)).unwrap_or_default();
        let kept = b.and(derivative, inst.ty().const_from_bits(rule.kept));
        if rule.signs == 0 || self.cx.request.mode == Mode::ErrorEstimate {
            return kept;
        }
        b.xor(kept, b.and(b.xor(operand, *inst), inst.ty().const_from_bits(rule.signs)))
    }

    fn formula(&mut self, b: &Builder<'m>, inst: Inst<'m>, formula: Formula, args: &[Value<'m>]) {
        let (cx, ty) = (self.cx, inst.ty());
        let active =
            (0..args.len()).filter(|&at| formula.depends_on(at) && cx.facts.is_active(args[at]));
        // These are the program's own numbers, which must not be regrouped.
        let flags = b.set_float_flags(Flags::empty());
        let partials: Vec<_> =
            active.map(|at| (args[at], partial(b, inst, formula, args, at))).collect();
        b.set_float_flags(flags);
        let sum = |to: Type<'m>, term: &dyn Fn(Value<'m>, &Partial<'m>) -> Value<'m>| {
            let terms = partials.iter().map(|(operand, partial)| term(*operand, partial));
            terms.reduce(|sum, term| b.add(sum, term)).unwrap_or_else(|| to.zero())
        };
        let apply = |partial: &Partial<'m>, derivative, to| {
            cx.arithmetic.apply(b, inst, partial, derivative, to)
        };
        if cx.reverse {
            self.partials.insert(inst, partials);
        } else if cx.request.mode == Mode::ErrorEstimate {
            let bound = |lane| {
                let spread = sum(ty, &|operand, partial| {
                    let absolute =
                        apply(partial, b.mul(self.shadow(b, operand, lane), operand), ty);
                    b.abs(b.div(absolute, *inst))
                });
                b.elementwise("llvm.maxnum", &[spread, one_ulp(b, *inst)])
            };
            self.shadows.insert(*inst, (0..cx.width).map(bound).collect());
        } else if self.packs(ty) {
            let wide = ty.vector(cx.width as u32);
            let tangents =
                sum(wide, &|operand, partial| apply(partial, self.pack(b, operand), wide));
            self.unpack(b, *inst, tangents);
        } else {
            let tangent = |lane| {
                sum(ty, &|operand, partial| apply(partial, self.shadow(b, operand, lane), ty))
            };
            self.shadows.insert(*inst, (0..cx.width).map(tangent).collect());
        }
    }

    fn packs(&self, ty: Type<'m>) -> bool {
        self.cx.width > 1 && matches!(ty.kind(), ir_core::TypeKind::Float(_))
    }

    fn pack(&self, b: &Builder<'m>, value: Value<'m>) -> Value<'m> {
        let gather =
            || b.compose(value.ty().vector(self.cx.width as u32), &self.all_shadows(b, value));
        self.packed.get(&value).copied().unwrap_or_else(gather)
    }

    fn unpack(&mut self, b: &Builder<'m>, value: Value<'m>, tangents: Value<'m>) {
        self.packed.insert(value, tangents);
        self.shadows.insert(value, b.decompose(tangents));
    }

    fn complete_phi(&self, phi: Inst<'m>) {
        let Some(shadows) = self.shadows.get(&phi) else { return };
        let packed = self.packed.get(&phi);
        let phis = packed.map_or(&shadows[..], std::slice::from_ref);
        for (lane, shadow) in phis.iter().filter_map(|shadow| shadow.as_inst()).enumerate() {
            for (value, from) in phi.incoming() {
                let Some(b) = from.terminator().map(Builder::before) else { continue };
                // Two edges from one block must bring the very same value.
                let incoming = shadow.incoming_from(from).unwrap_or_else(|| match packed {
                    Some(_) => self.pack(&b, value),
                    None => self.shadow_into(&b, value, *phi, lane),
                });
                shadow.add_incoming(incoming, from);
            }
        }
    }
}

/// The struct of type `ty` with these members.
pub(super) fn pack<'m>(b: &Builder<'m>, ty: Type<'m>, members: &[Value<'m>]) -> Value<'m> {
    members
        .iter()
        .enumerate()
        .fold(ty.poison(), |whole, (index, &member)| b.insert(whole, index, member))
}

/// The distance from a float to its neighbour.
#[doc(alias("get1ULP", "FloatToIntTy"))]
fn one_ulp<'m>(b: &Builder<'m>, value: Value<'m>) -> Value<'m> {
    let neighbour = b.xor(b.bitcast(value, value.ty().as_int()), 1);
    b.abs(b.sub(value, b.bitcast(neighbour, value.ty())))
}
