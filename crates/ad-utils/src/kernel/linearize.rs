//! Forward mode: puts beside each active instruction those that compute its tangent.
//!
//! The new instructions are *linear*: each is a sum, a choice or a copy of tangents, or a tangent
//! times or over one of the kernel's own values, with the tangent on the left. Shadow addresses and
//! partial derivatives count among the kernel's own values.

use ir_core::analysis::Cfg;
use ir_core::kernel::signature_of;
use ir_core::{AddressSpace, Builder, Flags, Inst, InstKind, Op, Type, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use super::activity::{Activity, formula};
use super::memory::{add_local, is_bulk, is_in, passed_type, roots};
use super::shadows::Shadows;
use super::sharing::{is_take, take};
use super::{Direction, collectives, images, refusal};
use crate::rules::{Arithmetic, partial};
use crate::{ErrorKind, Result, Sanitize};

/// What derivatives may do that the kernel's own arithmetic may not: mainly, drop a `0 + x`.
pub(super) const DERIVATIVE_FLAGS: Flags = Flags::NO_SIGNED_ZEROS.union(Flags::CONTRACT);

/// Returns the linear instructions that can reach a shadow in memory.
pub(super) fn linearize<'m>(shadows: &Shadows<'m>) -> Result<FxHashSet<Inst<'m>>> {
    let activity = Activity::find(shadows)?;
    let insts: Vec<_> =
        Cfg::new(shadows.kernel).blocks().iter().flat_map(|block| block.insts()).collect();
    let mut this = Linearizer {
        shadows,
        activity: &activity,
        tangents: FxHashMap::default(),
        addresses: shadows.of_param.clone(),
        sources: Vec::new(),
        sinks: Vec::new(),
    };
    let is_mirrored = |phi: &&Inst<'m>| {
        phi.is_phi()
            && (activity.is_active(***phi) || phi.ty().is_pointer() && activity.has_shadow(***phi))
    };
    let phis: Vec<_> =
        insts.iter().filter(is_mirrored).map(|&phi| (phi, this.open_phi(phi))).collect();
    insts.iter().filter(|inst| !inst.is_phi()).try_for_each(|&inst| this.visit(inst))?;
    for (phi, mirror) in phis {
        for (value, from) in phi.incoming() {
            let value =
                if phi.ty().is_pointer() { this.address(value) } else { this.tangent(value) };
            mirror.add_incoming(value, from);
        }
    }
    Ok(this.prune())
}

struct Linearizer<'a, 'm> {
    shadows: &'a Shadows<'m>,
    activity: &'a Activity<'m>,
    tangents: FxHashMap<Value<'m>, Value<'m>>,
    addresses: FxHashMap<Value<'m>, Value<'m>>,
    /// The linear instructions that read shadows, and those that write them.
    sources: Vec<Inst<'m>>,
    sinks: Vec<Inst<'m>>,
}

impl<'m> Linearizer<'_, 'm> {
    fn open_phi(&mut self, phi: Inst<'m>) -> Inst<'m> {
        let mirror = Builder::before(phi).phi(self.shadow_type(phi.ty()), &[]);
        if phi.ty().is_pointer() {
            self.addresses.insert(*phi, *mirror);
        } else {
            self.tangents.insert(*phi, *mirror);
            self.sources.push(mirror);
        }
        mirror
    }

    fn visit(&mut self, inst: Inst<'m>) -> Result<()> {
        let (b, activity) = (&Builder::after(inst), self.activity);
        b.set_float_flags(DERIVATIVE_FLAGS | inst.flags() & Flags::APPROX);
        let mut kind = inst.kind();
        let is_accumulation = inst.op() == Some(Op::Accumulate);
        match &mut kind {
            InstKind::AtomicRmw { ptr, .. } if is_take(inst) && activity.has_shadow(*ptr) => {
                let tangent = take(b, self.address(*ptr), inst.ty().zero());
                self.tangents.insert(*inst, tangent);
                self.sinks.extend(tangent.as_inst());
            }
            InstKind::Store { ptr, value, .. } | InstKind::AtomicRmw { ptr, value, .. }
                if activity.has_shadow(*ptr) =>
            {
                self.require_one_type(inst, *ptr, value.ty())?;
                (*ptr, *value) = (self.address(*ptr), self.tangent(*value));
                self.sinks.extend(b.emit(&kind).as_inst());
            }
            InstKind::Call { args, .. } if is_accumulation && activity.has_shadow(args[0]) => {
                let args = [self.address(args[0]), self.tangent(args[1])];
                self.sinks.extend(b.op(Op::Accumulate, &args).as_inst());
            }
            InstKind::Call { args, .. } if is_bulk(inst) && activity.has_shadow(args[0]) => {
                self.copy(b, inst, args)?
            }
            _ if activity.is_active(*inst) => {
                let tangent = self.rule(b, inst)?;
                self.tangents.insert(*inst, tangent);
            }
            _ => {}
        }
        Ok(())
    }

    fn rule(&mut self, b: &Builder<'m>, inst: Inst<'m>) -> Result<Value<'m>> {
        if let Some((formula, args)) = formula(inst) {
            let arithmetic = Arithmetic { strong_zero: false, sanitize: Sanitize::Off };
            let active = (0..args.len())
                .filter(|&i| formula.depends_on(i) && self.activity.is_active(args[i]));
            let terms: Vec<_> = active.map(|i| (i, partial(b, inst, formula, &args, i))).collect();
            let terms = terms.iter().map(|(i, partial)| {
                arithmetic.apply(b, inst, partial, self.tangent(args[*i]), inst.ty())
            });
            return Ok(terms.reduce(|sum, term| b.add(sum, term)).unwrap_or(inst.ty().zero()));
        }
        let tangent = match inst.kind() {
            InstKind::Load { ty, ptr, access } => {
                self.require_one_type(inst, ptr, ty)?;
                if u64::from(access.align) < ty.size()
                    && !is_in(ptr, AddressSpace::Private)
                    && self.shadows.direction != Direction::Forward
                {
                    let problem = "an adjoint cannot be added to a float that is not aligned";
                    return Err(refusal(
                        ErrorKind::NoDerivative,
                        inst,
                        problem,
                        "do not pack the struct",
                    ));
                }
                let load = b.load_with(ty, self.address(ptr), access);
                self.sources.extend(load.as_inst());
                Some(load)
            }
            InstKind::Select { cond, then, otherwise } => {
                Some(b.select(cond, self.tangent(then), self.tangent(otherwise)))
            }
            InstKind::Freeze { value } => Some(self.tangent(value)),
            InstKind::ExtractElement { vector, index } if vector.is_param() => {
                Some(self.param_tangent(b, vector, Some(index)))
            }
            InstKind::ExtractElement { vector, index } => {
                images::tangent(b, vector, index, |value| self.tangent(value))
            }
            InstKind::Call { args, .. } => {
                let (operand, mut accesses) = (self.tangent(args[0]), Vec::new());
                let tangent = inst
                    .op()
                    .and_then(|op| collectives::tangent(b, op, inst, operand, &mut accesses));
                self.sinks.extend(accesses.iter().filter(|access| access.ty().is_void()));
                self.sources.extend(accesses);
                tangent
            }
            _ => None,
        };
        let remedy = "write it in terms of other operations";
        tangent.ok_or_else(|| {
            refusal(ErrorKind::NoDerivative, inst, "this operation has no derivative", remedy)
        })
    }

    fn copy(&mut self, b: &Builder<'m>, call: Inst<'m>, args: &[Value<'m>]) -> Result<()> {
        let (dest, module) = (self.address(args[0]), b.module());
        if !args[1].ty().is_pointer() || !self.activity.has_shadow(args[1]) {
            let args = [dest, module.i8().zero(), args[2], module.const_bool(false)];
            self.sinks.extend(
                b.intrinsic("llvm.memset", &[dest.ty(), args[2].ty()], module.void(), &args)
                    .as_inst(),
            );
        } else if self.shadows.direction == Direction::Forward {
            let args = [dest, self.address(args[1]), args[2], args[3]];
            let types = args.map(Value::ty);
            self.sinks
                .extend(b.intrinsic("llvm.memmove", &types[..3], module.void(), &args).as_inst());
        } else {
            let problem = "nothing shows which of the copied bytes are floats";
            return Err(refusal(
                ErrorKind::NoType,
                call,
                problem,
                "copy the fields or elements one by one",
            ));
        }
        Ok(())
    }

    /// Refuses to move a buffer's floats as floats of another width, which cannot be added.
    fn require_one_type(&self, inst: Inst<'m>, pointer: Value<'m>, ty: Type<'m>) -> Result<()> {
        let kernel = self.shadows.kernel;
        let declared = |root| {
            let index = kernel.params().iter().position(|&param| param == root)?;
            let (ir_core::abi::ParamKind::Buffer { element, .. }
            | ir_core::abi::ParamKind::Local(element)) =
                signature_of(kernel).ok()?.params.swap_remove(index).kind
            else {
                return None;
            };
            Some(element.scalar()?.size())
        };
        if ty.is_float()
            && roots(pointer)
                .into_iter()
                .filter_map(declared)
                .any(|size| size != ty.scalar().size())
        {
            let problem = "an active buffer is accessed as floats of another width than its own";
            return Err(refusal(
                ErrorKind::ConflictingTypes,
                inst,
                problem,
                "declare it with that type",
            ));
        }
        Ok(())
    }

    fn tangent(&mut self, value: Value<'m>) -> Value<'m> {
        if let Some(&known) = self.tangents.get(&value) {
            return known;
        } else if !value.is_param() || !self.activity.is_active(value) {
            return value.ty().zero();
        }
        let tangent = self.param_tangent(&self.prologue(), value, None);
        self.tangents.insert(value, tangent);
        tangent
    }

    /// In reverse mode this is a load, whose transpose adds to the shadow.
    fn param_tangent(
        &mut self,
        b: &Builder<'m>,
        param: Value<'m>,
        lane: Option<Value<'m>>,
    ) -> Value<'m> {
        let (shadow, ty) = (self.shadows.of_param[&param], param.ty().scalar());
        if self.shadows.direction == Direction::Forward {
            return lane.map_or(shadow, |lane| b.extract(shadow, lane));
        }
        let load = b.load(ty, lane.map_or(shadow, |lane| b.element_ptr(ty, shadow, lane)));
        self.sources.extend(load.as_inst());
        load
    }

    /// The place in a shadow that corresponds to `pointer`. It is computed next to `pointer`.
    fn address(&mut self, pointer: Value<'m>) -> Value<'m> {
        if let Some(&known) = self.addresses.get(&pointer) {
            return known;
        }
        let (ty, module) = (self.shadow_type(pointer.ty()), pointer.module());
        let b = pointer.as_inst().map_or_else(|| self.prologue(), Builder::after);
        let shadow = match (pointer.operation(), pointer.as_global()) {
            _ if !self.activity.has_shadow(pointer) => ty.zero(),
            (Some(InstKind::Gep { source, base, indices }), _) => {
                b.gep(source, self.address(base), &indices)
            }
            (Some(InstKind::Cast { value, .. } | InstKind::Freeze { value }), _) => {
                b.convert_unsigned(self.address(value), ty)
            }
            (Some(InstKind::Select { cond, then, otherwise }), _) => {
                b.select(cond, self.address(then), self.address(otherwise))
            }
            (Some(alloca @ InstKind::Alloca { .. }), _) => b.emit(&alloca),
            _ if pointer.as_inst().and_then(Inst::op) == Some(Op::Scratch) => {
                self.copy_of_scratch(&b)
            }
            (_, Some(global)) => {
                let name = format!("{}.shadow", global.name());
                let shadow = add_local(module, &name, global.value_type());
                shadow.set_align(global.align());
                *shadow
            }
            _ => self.copy_of_struct(&b, pointer),
        };
        self.addresses.insert(pointer, shadow);
        shadow
    }

    /// The shadow of a struct that is passed by value, once the kernel stores active values there.
    fn copy_of_struct(&self, b: &Builder<'m>, param: Value<'m>) -> Value<'m> {
        let ty = passed_type(self.shadows.kernel, param).unwrap_or(b.module().i8());
        let shadow = b.alloca(ty);
        if self.shadows.direction == Direction::Forward {
            b.memset(shadow, 0, ty.size(), ty.align());
        }
        shadow
    }

    /// As much scratch memory again. It holds the tapes of a derivative that is differentiated.
    fn copy_of_scratch(&self, b: &Builder<'m>) -> Value<'m> {
        let kernel = self.shadows.kernel;
        let counts = kernel.scratch_counts().unwrap_or_default();
        let shadow = b.reserve_scratch(b.module().scratch_size().unwrap_or_default());
        kernel.set_scratch_counts(&[&counts[..], &counts].concat());
        shadow
    }

    /// An adjoint is written, so it cannot be in constant memory.
    fn shadow_type(&self, ty: Type<'m>) -> Type<'m> {
        let moves = self.shadows.direction != Direction::Forward
            && is_in(ty.poison(), AddressSpace::Constant);
        if moves { ty.module().ptr_in(AddressSpace::Global) } else { ty }
    }

    fn prologue(&self) -> Builder<'m> {
        let entry = self.shadows.kernel.blocks()[0];
        entry.terminator().map_or_else(|| Builder::at_end(entry), Builder::before)
    }

    /// Erases the tangents that reach no shadow, and returns the remaining linear instructions.
    fn prune(self) -> FxHashSet<Inst<'m>> {
        let (mut linear, mut pending) =
            (FxHashSet::default(), [self.sources, self.sinks.clone()].concat());
        while let Some(inst) = pending.pop() {
            if linear.insert(inst) {
                pending.extend(inst.inst_users());
            }
        }
        let (mut live, mut pending) = (FxHashSet::default(), self.sinks);
        while let Some(inst) = pending.pop() {
            if linear.remove(&inst) {
                live.insert(inst);
                pending.extend(inst.operands().into_iter().filter_map(Value::as_inst));
            }
        }
        if self.shadows.direction != Direction::Forward {
            linear.into_iter().for_each(Inst::erase);
        }
        live
    }
}
