//! Batches: several calls of one function as a single pass through its code.
//!
//! What depends only on shared arguments is computed once. Other arithmetic is done on vectors
//! with a lane for each call, and accesses and library calls are repeated lane by lane. That needs
//! the calls to take one path and to write only memory of their own. Otherwise they are made in
//! turn.

use ir_core::analysis::{Cfg, MemoryEffects, base_objects};
use ir_core::{Builder, Function, Inst, InstKind, Module, Type, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use super::entry::give;
use crate::analysis::returning_blocks;
use crate::jobs::Job;
use crate::known::Callee;
use crate::prepare::{copy_attributes, find};
use crate::registry::Registry;
use crate::signature::{Part, Signature, subject};
use crate::{Activity, Result};

/// The intrinsics that targets have for whole vectors.
const LANEWISE: &str =
    "fmuladd fma sqrt fabs copysign minnum maxnum floor ceil trunc smin smax umin umax";

/// Defines the batch of a job whose root has been prepared.
pub(crate) fn batch(module: &Module, job: &Job) -> Result<()> {
    let (request, callee) = (&job.request, subject(module, &job.request)?);
    let (function, root) = (find(module, &job.parts[0].1)?, find(module, &job.root())?);
    copy_attributes(callee, function);
    let (width, mut params) = (request.width as usize, function.params().into_iter());
    let take = |activity: &Activity| match activity {
        Activity::Duplicated => params.by_ref().take(width).collect(),
        _ => Vec::from_iter(params.next()).repeat(width),
    };
    let args: Vec<Vec<_>> = request.params.iter().map(take).collect();
    let own = root.params().into_iter().zip(&request.params);
    let own = own.filter(|(_, activity)| **activity == Activity::Duplicated);
    let varying = varying(root, own.map(|(param, _)| param).collect());
    let b = Builder::at_end(function.append_block("entry"));
    let mut results = if width > 1 && keeps_step(root, &varying) {
        Lanes { width, lanes: FxHashMap::default(), packed: FxHashMap::default() }
            .in_step(&b, root, &args, &varying)
    } else {
        (0..width).map(|lane| call_once(&b, callee, &args, lane)).collect()
    };
    results.retain(|_| request.result == Some(Activity::Duplicated));
    give(&b, &Signature::new(callee, request, Part::Derivative), &results);
    Ok(())
}

fn call_once<'m>(
    b: &Builder<'m>,
    callee: Function<'m>,
    args: &[Vec<Value<'m>>],
    lane: usize,
) -> Value<'m> {
    let result = b.call(callee, &args.iter().map(|lanes| lanes[lane]).collect::<Vec<_>>());
    for (call, index) in
        result.as_inst().into_iter().flat_map(|c| (0..args.len()).map(move |i| (c, i)))
    {
        call.attributes().of_param(index).copy_from(callee.attributes().of_param(index));
    }
    result
}

fn callee_of(inst: Inst<'_>) -> Option<Callee<'_>> {
    inst.is_call().then(|| Callee::of(inst, &Registry::default(), false))
}

/// The values and instructions that may differ between the calls.
fn varying<'m>(root: Function<'m>, mut pending: Vec<Value<'m>>) -> FxHashSet<Value<'m>> {
    let allocates = |inst: &Inst<'m>| {
        matches!(inst.kind(), InstKind::Alloca { .. })
            || matches!(callee_of(*inst), Some(Callee::Allocate { .. }))
    };
    pending.extend(root.insts().into_iter().filter(allocates).map(|inst| *inst));
    let mut found = FxHashSet::default();
    while let Some(value) = pending.pop() {
        if found.insert(value) {
            pending.extend(value.users());
        }
    }
    found
}

/// Whether the calls can run together, instruction by instruction.
fn keeps_step<'m>(root: Function<'m>, varying: &FxHashSet<Value<'m>>) -> bool {
    let is_own = |pointer| {
        let is_given = |base: &Value<'m>| base.is_param() || ir_core::analysis::is_no_alias(*base);
        base_objects(pointer).iter().all(|base| varying.contains(base) && is_given(base))
    };
    let fits = |inst: Inst<'m>| match (callee_of(inst), inst.kind()) {
        (Some(Callee::Math(_) | Callee::Allocate { .. }), _) => true,
        (Some(Callee::Free { block }), _) => is_own(inst.args()[block]),
        (Some(Callee::Copy | Callee::Fill), _) => is_own(inst.args()[0]),
        (Some(Callee::Defined(_)), _) => false,
        (Some(_), _) => {
            inst.intrinsic() == Some("llvm.assume") || !MemoryEffects::of_call(inst).writes
        }
        (_, InstKind::Store { ptr, access, .. }) => access.is_plain() && is_own(ptr),
        (_, InstKind::Load { access, .. }) => access.is_plain(),
        (_, InstKind::AtomicRmw { .. } | InstKind::CmpXchg { .. } | InstKind::Other { .. }) => {
            false
        }
        (_, InstKind::Return { .. }) => true,
        _ => !(inst.is_terminator() && varying.contains(&inst)),
    };
    let cfg = Cfg::new(root);
    let returning = returning_blocks(&cfg);
    let block_fits = |(block, returns): (&ir_core::Block<'m>, &bool)| match returns {
        true => block.insts().into_iter().all(fits),
        false => block.terminator().is_some_and(|last| !varying.contains(&last)),
    };
    returning[0]
        && cfg.blocks().len() == root.blocks().len()
        && cfg.blocks().iter().zip(&returning).all(block_fits)
}

/// What stands for each value that differs between the calls.
struct Lanes<'m> {
    width: usize,
    lanes: FxHashMap<Value<'m>, Vec<Value<'m>>>,
    packed: FxHashMap<Value<'m>, Value<'m>>,
}

impl<'m> Lanes<'m> {
    /// Moves the root's code to after `b`, leaves `b` where it returned, and gives the results.
    fn in_step(
        mut self,
        b: &Builder<'m>,
        root: Function<'m>,
        args: &[Vec<Value<'m>>],
        varying: &FxHashSet<Value<'m>>,
    ) -> Vec<Value<'m>> {
        let (blocks, start) = (Cfg::new(root).blocks().to_vec(), b.block());
        let insts: Vec<_> = blocks.iter().flat_map(|block| block.insts()).collect();
        blocks.iter().for_each(|block| block.move_to_end(b.function()));
        start.erase();
        for (param, lanes) in root.params().into_iter().zip(args) {
            if varying.contains(&param) {
                self.lanes.insert(param, lanes.clone());
            } else {
                param.replace_uses(lanes[0]);
            }
        }
        let spent: Vec<_> =
            insts.iter().filter(|inst| varying.contains(inst) && !inst.is_terminator()).collect();
        spent.iter().for_each(|&&inst| self.repeat(inst));
        spent.iter().filter(|inst| inst.is_phi()).for_each(|&&phi| self.complete(phi));
        let mut results = Vec::new();
        for &inst in &insts {
            if let (InstKind::Return { value }, Some(block)) = (inst.kind(), inst.block()) {
                results.extend((0..self.width).filter_map(|lane| Some(self.lane(value?, lane))));
                inst.erase();
                b.move_to_end(block);
            }
        }
        for inst in spent.into_iter().rev() {
            if inst.ty().is_void() { inst.erase() } else { inst.replace_with(inst.ty().poison()) }
        }
        results
    }

    fn lane(&self, value: Value<'m>, lane: usize) -> Value<'m> {
        self.lanes.get(&value).map_or(value, |lanes| lanes[lane])
    }

    fn wide(&self, ty: Type<'m>) -> Type<'m> {
        ty.vector(self.width as u32)
    }

    fn pack(&self, b: &Builder<'m>, value: Value<'m>) -> Value<'m> {
        match (self.packed.get(&value), self.lanes.get(&value)) {
            (Some(&packed), _) => packed,
            (_, Some(lanes)) => b.compose(self.wide(value.ty()), lanes),
            _ => b.splat(value, self.width as u32),
        }
    }

    fn repeat(&mut self, inst: Inst<'m>) {
        let (before, after) = (Builder::before(inst), Builder::after(inst));
        let lanes = match self.on_vectors(&before, inst) {
            Some(packed) => {
                self.packed.insert(*inst, packed);
                after.decompose(packed)
            }
            None if inst.is_phi() => (0..self.width).map(|_| *before.phi(inst.ty(), &[])).collect(),
            None => {
                let copy = |lane| {
                    let copy = before.clone_inst(inst);
                    copy.map_operands(|operand| self.lane(operand, lane));
                    *copy
                };
                (0..self.width).map(copy).collect()
            }
        };
        self.lanes.insert(*inst, lanes);
    }

    /// Emits `inst` for all lanes at once, if it is arithmetic on numbers.
    fn on_vectors(&self, b: &Builder<'m>, inst: Inst<'m>) -> Option<Value<'m>> {
        let is_number = |value: Value<'m>| {
            let ty = value.ty();
            (ty.is_float() || ty.is_int()) && !ty.is_vector() && ty.scalar_bits() <= 64
        };
        let mut kind = Some(inst.kind()).filter(|_| is_number(*inst))?;
        match &mut kind {
            InstKind::Phi { ty, .. } => return Some(*b.phi(self.wide(*ty), &[])),
            InstKind::Call { args, .. } => {
                let name = inst.intrinsic()?;
                LANEWISE.split(' ').find(|&word| name.strip_prefix("llvm.") == Some(word))?;
                let args: Vec<_> = args.iter().map(|&arg| self.pack(b, arg)).collect();
                return Some(b.elementwise(name, &args));
            }
            _ if !inst.operands().into_iter().all(is_number) => return None,
            InstKind::Cast { to, .. } => *to = self.wide(*to),
            InstKind::Binary { .. } | InstKind::FNeg { .. } | InstKind::Select { .. } => {}
            InstKind::FCmp { .. } | InstKind::ICmp { .. } | InstKind::Freeze { .. } => {}
            _ => return None,
        }
        kind.operands_mut().into_iter().for_each(|operand| *operand = self.pack(b, *operand));
        Some(b.emit_flagged(&kind, inst.flags()))
    }

    fn complete(&self, phi: Inst<'m>) {
        let packed = self.packed.get(&phi);
        let phis = packed.map_or(&self.lanes[&phi][..], std::slice::from_ref);
        for (lane, new) in phis.iter().filter_map(|new| new.as_inst()).enumerate() {
            for (value, from) in phi.incoming() {
                let Some(b) = from.terminator().map(Builder::before) else { continue };
                // Two edges from one block must bring the very same value.
                let incoming = new.incoming_from(from).unwrap_or_else(|| match packed {
                    Some(_) => self.pack(&b, value),
                    None => self.lane(value, lane),
                });
                new.add_incoming(incoming, from);
            }
        }
    }
}
