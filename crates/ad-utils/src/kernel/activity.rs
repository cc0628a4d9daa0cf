//! Finds the floats and the objects that depend on an active parameter, and refuses every way in
//! which a derivative could be lost unseen.

use ir_core::analysis::Cfg;
use ir_core::kernel::{ImageOp, Texel};
use ir_core::{BinaryOp, CastOp, Inst, InstKind, Op, RmwOp, Value};
use rustc_hash::FxHashSet;

use super::memory::{
    is_bulk, is_temporary, passed_type, read_pointer, reads_integer_field, roots, written_pointer,
};
use super::shadows::Shadows;
use super::sharing::is_take;
use super::{Direction, images, refusal};
use crate::rules::Formula;
use crate::{ErrorKind, Result};

#[derive(Default)]
pub(super) struct Activity<'m> {
    /// The scalar floats that have a derivative, and the active parameters.
    values: FxHashSet<Value<'m>>,
    /// The objects that have a shadow.
    objects: FxHashSet<Value<'m>>,
    /// The integers, vectors, structs and objects that may hold the bits of an active float.
    disguises: FxHashSet<Value<'m>>,
    /// The objects whose contents the kernel looks at.
    read: FxHashSet<Value<'m>>,
}

impl<'m> Activity<'m> {
    pub(super) fn find(shadows: &Shadows<'m>) -> Result<Self> {
        let cfg = Cfg::new(shadows.kernel);
        let insts: Vec<_> = cfg.blocks().iter().flat_map(|block| block.insts()).collect();
        insts.iter().try_for_each(|&inst| require_traceable(inst))?;
        let read = insts.iter().copied().filter_map(read_pointer).flat_map(roots).collect();
        let mut this = Self { read, ..Self::default() };
        for &param in shadows.of_param.keys() {
            if shadows.direction != Direction::Forward
                && passed_type(shadows.kernel, param).is_some()
            {
                require_only_read(param)?;
            }
            if param.ty().is_pointer() {
                this.objects.insert(param)
            } else {
                this.values.insert(param)
            };
        }
        loop {
            let before = this.size();
            insts.iter().try_for_each(|&inst| this.visit(inst))?;
            if this.size() == before {
                return Ok(this);
            }
        }
    }

    pub(super) fn is_active(&self, value: Value<'m>) -> bool {
        self.values.contains(&value)
    }

    pub(super) fn has_shadow(&self, pointer: Value<'m>) -> bool {
        roots(pointer).iter().any(|root| self.objects.contains(root))
    }

    fn size(&self) -> usize {
        self.values.len() + self.objects.len() + self.disguises.len()
    }

    fn carries(&self, value: Value<'m>) -> bool {
        self.is_active(value) || self.disguises.contains(&value)
    }

    /// Whether the integer `value` is an active float's bits, at most added to.
    fn follows_bits(&self, value: Value<'m>, depth: u32) -> bool {
        use BinaryOp::{Add, Sub};
        match value.operation().filter(|_| depth < 4) {
            Some(InstKind::Cast { op: CastOp::BitCast, value, .. }) => self.is_active(value),
            Some(InstKind::Cast { op: CastOp::SExt | CastOp::ZExt, value, .. }) => {
                self.follows_bits(value, depth + 1)
            }
            Some(InstKind::Binary { op: Add | Sub, lhs, rhs }) => {
                self.follows_bits(lhs, depth + 1) || self.follows_bits(rhs, depth + 1)
            }
            _ => false,
        }
    }

    fn visit(&mut self, inst: Inst<'m>) -> Result<()> {
        let (written, read) = (written_pointer(inst), read_pointer(inst));
        for pointer in written.into_iter().chain(read) {
            if self.has_shadow(pointer) {
                self.give_shadow(inst, pointer, true)?;
            }
        }
        match written {
            Some(pointer) => self.visit_write(inst, pointer),
            None => self.visit_value(inst, read),
        }
    }

    fn visit_write(&mut self, inst: Inst<'m>, pointer: Value<'m>) -> Result<()> {
        let source = read_pointer(inst).filter(|_| is_bulk(inst));
        let operands = inst.operands().into_iter().filter(|operand| !operand.ty().is_pointer());
        let operands: Vec<_> = operands.filter(|_| !is_bulk(inst)).collect();
        if operands.iter().any(|&value| self.is_active(value))
            || source.is_some_and(|from| self.has_shadow(from))
        {
            self.give_shadow(inst, pointer, false)?;
        }
        let mut sources = operands.into_iter().chain(source.into_iter().flat_map(roots));
        if sources.any(|value| self.disguises.contains(&value)) {
            if self.has_shadow(pointer) {
                return Err(disguised(inst));
            }
            self.disguises.extend(roots(pointer));
        }
        let is_linear = match inst.kind() {
            _ if is_take(inst) => {
                self.values.extend(self.has_shadow(pointer).then_some(*inst));
                true
            }
            InstKind::AtomicRmw { op, .. } => {
                matches!(op, RmwOp::FAdd | RmwOp::FSub) && !inst.is_used()
            }
            InstKind::CmpXchg { .. } => false,
            InstKind::Store { access, .. } => access.atomic.is_none(),
            _ => true,
        };
        if !is_linear && self.has_shadow(pointer) {
            return Err(unordered(inst));
        }
        Ok(())
    }

    fn visit_value(&mut self, inst: Inst<'m>, read: Option<Value<'m>>) -> Result<()> {
        let (ty, operands) = (inst.ty(), inst.operands());
        let is_scalar_float = ty.is_float() && !ty.is_vector();
        let (is_active, is_disguise) = match inst.kind() {
            InstKind::Load { ptr, access, .. } => {
                let has_shadow = self.has_shadow(ptr);
                if has_shadow && access.atomic.is_some() {
                    return Err(unordered(inst));
                }
                let holds_bits =
                    read.into_iter().flat_map(roots).any(|root| self.disguises.contains(&root));
                let may_be_float = has_shadow && !is_scalar_float && !reads_integer_field(inst);
                (has_shadow && is_scalar_float, holds_bits || may_be_float)
            }
            InstKind::ExtractElement { vector, .. } if vector.is_param() => {
                (self.is_active(vector), false)
            }
            InstKind::ExtractElement { vector, .. } if images::is_sample(vector) => (
                images::coordinates(vector)
                    .is_some_and(|all| all.iter().any(|&c| self.is_active(c))),
                false,
            ),
            InstKind::FCmp { .. } | InstKind::ICmp { .. } => (false, false),
            // As in a quick logarithm. A hash of the bits is another matter, and has no slope.
            InstKind::Cast { op: CastOp::SiToFp | CastOp::UiToFp, value, .. }
                if self.follows_bits(value, 0) =>
            {
                (false, true)
            }
            InstKind::Cast {
                op: CastOp::FpToSi | CastOp::FpToUi | CastOp::SiToFp | CastOp::UiToFp,
                ..
            } => (false, false),
            _ if ty.is_pointer() || ty.is_void() || inst.op() == Some(Op::Printf) => (false, false),
            InstKind::Call { args, .. } if images::is_sample(*inst) => {
                let has_rule = images::coordinates(*inst).is_some()
                    && inst.inst_users().iter().all(|user| !user.ty().is_vector());
                (false, self.carries(args[2]) && !has_rule)
            }
            InstKind::Call { .. } if !ty.is_float() && !ty.is_aggregate() => (
                false,
                operands
                    .iter()
                    .any(|operand| self.disguises.contains(operand) && !operand.ty().is_float()),
            ),
            _ if is_scalar_float => {
                let is_active = match formula(inst) {
                    Some((formula, args)) => {
                        (0..args.len()).any(|i| formula.depends_on(i) && self.is_active(args[i]))
                    }
                    None => operands.iter().any(|&operand| self.is_active(operand)),
                };
                let unmasks = matches!(
                    inst.kind(),
                    InstKind::Cast { .. }
                        | InstKind::ExtractElement { .. }
                        | InstKind::ExtractValue { .. }
                );
                (is_active, unmasks && self.disguises.contains(&operands[0]))
            }
            _ => (false, operands.iter().any(|&operand| self.carries(operand))),
        };
        if is_disguise && is_scalar_float {
            return Err(disguised(inst));
        }
        if inst.op() == Some(Op::Image(ImageOp::Write(Texel::Float))) && self.carries(operands[2]) {
            let is_readable = operands[0]
                .ty()
                .as_image()
                .is_some_and(|image| image.access != ir_core::abi::ImageAccess::WriteOnly);
            if is_readable {
                let problem = "a derivative would be lost in an image that can be read again";
                return Err(refusal(ErrorKind::NoShadow, inst, problem, "use a buffer"));
            }
        }
        self.values.extend(is_active.then_some(*inst));
        self.disguises.extend(is_disguise.then_some(*inst));
        Ok(())
    }

    /// Makes the objects behind `pointer` active. Unless `is_required`, a buffer that is never
    /// read may stay inactive: it is an output whose derivative nobody asked for.
    fn give_shadow(&mut self, inst: Inst<'m>, pointer: Value<'m>, is_required: bool) -> Result<()> {
        for root in roots(pointer)
            .into_iter()
            .filter(|root| !self.objects.contains(root))
            .collect::<Vec<_>>()
        {
            let name = root.name();
            if is_temporary(root) && !(root.is_param() && root.ty() != root.module().ptr()) {
                self.objects.insert(root);
            } else if is_required || self.read.contains(&root) {
                let problem = format!("derivatives may pass through `{name}`, which has no shadow");
                let remedy = match root.is_param() {
                    true => format!("make `{name}` active too"),
                    false => "pass it as an active buffer".to_owned(),
                };
                return Err(refusal(ErrorKind::NoShadow, inst, &problem, &remedy));
            }
        }
        Ok(())
    }
}

/// The closed form that `inst` computes, with its operands.
pub(super) fn formula(inst: Inst<'_>) -> Option<(Formula, Vec<Value<'_>>)> {
    let named = match (inst.op(), inst.intrinsic()) {
        (Some(Op::Math(function)), _) => Formula::named(function.name()),
        (_, Some(name)) => Formula::named(name.strip_prefix("llvm.")?),
        _ => return Formula::of_inst(inst),
    };
    Some((named?, inst.args()))
}

fn require_traceable(inst: Inst<'_>) -> Result<()> {
    let is_lost = match inst.kind() {
        InstKind::Load { ty, .. } => ty.is_pointer(),
        InstKind::ExtractValue { .. } | InstKind::ExtractElement { .. } => inst.ty().is_pointer(),
        InstKind::Cast { op, .. } => op == CastOp::IntToPtr,
        InstKind::Call { .. } => {
            inst.intrinsic().is_some_and(|name| name.starts_with("llvm.masked."))
                || inst.ty().is_pointer() && inst.op() != Some(Op::Scratch)
        }
        _ => false,
    };
    if is_lost {
        let problem =
            "this pointer cannot be traced to a parameter or a variable, so it has no shadow";
        return Err(refusal(
            ErrorKind::NoShadow,
            inst,
            problem,
            "keep an index, and not the pointer",
        ));
    }
    Ok(())
}

/// The shadow of a struct that is passed by value is a buffer, which all work-items share.
fn require_only_read(address: Value<'_>) -> Result<()> {
    address.inst_users().into_iter().try_for_each(|user| match user.kind() {
        InstKind::Gep { .. } | InstKind::Cast { .. } => require_only_read(*user),
        InstKind::Load { .. } => Ok(()),
        _ => {
            let problem =
                "an active struct that is passed by value can only be read, field by field";
            Err(refusal(ErrorKind::NoShadow, user, problem, "pass it in a buffer of one element"))
        }
    })
}

fn disguised(inst: Inst<'_>) -> crate::Error {
    let problem =
        "an active float gets here as plain bits, or through an operation that has no rule";
    let remedy = "compute and copy it as a float, and sample images with a constant sampler";
    refusal(ErrorKind::NoType, inst, problem, remedy)
}

fn unordered(inst: Inst<'_>) -> crate::Error {
    let problem = "the derivative of this atomic operation depends on the order of the work-items";
    refusal(
        ErrorKind::NoDerivative,
        inst,
        problem,
        "use an atomic float addition, and not its result",
    )
}
