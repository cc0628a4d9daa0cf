//! From [`InstKind`] to a new instruction, and the placing of old ones.

use llvm_sys::core::*;
use llvm_sys::prelude::*;

use super::inst::Inst;
use super::type_check;
use crate::{Access, Block, InstKind, Module, Type, TypeKind, Value};

/// Where an instruction goes.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Position<'m> {
    Before(Inst<'m>),
    End(Block<'m>),
}

impl<'m> Position<'m> {
    pub(crate) fn block(self) -> Option<Block<'m>> {
        match self {
            Self::Before(inst) => inst.block(),
            Self::End(block) => Some(block).filter(|block| !block.is_erased()),
        }
    }

    /// Points the module's own LLVM builder here, or reports why that cannot be done.
    #[track_caller]
    fn enter(self, module: &'m Module) -> Option<Block<'m>> {
        let block = self.block();
        module.require(block.is_some(), "the builder's position was erased");
        let block = block.filter(|block| module.owns(block.module))?;
        // SAFETY: the builder is live, and the position is in a live block of its context.
        unsafe {
            match self {
                Self::Before(inst) => LLVMPositionBuilderBefore(module.builder, inst.raw),
                Self::End(block) => LLVMPositionBuilderAtEnd(module.builder, block.raw),
            }
            LLVMSetCurrentDebugLocation2(module.builder, std::ptr::null_mut());
        }
        Some(block)
    }
}

/// Makes the instruction, or folds it to a constant or an operand. After a mistake, gives poison.
#[track_caller]
pub(crate) fn emit<'m>(
    module: &'m Module,
    position: Position<'m>,
    kind: &InstKind<'m>,
) -> Value<'m> {
    let Some(block) = position.enter(module) else { return likely_type(module, kind).poison() };
    let ended = matches!(position, Position::End(_)) && block.terminator().is_some();
    let verdict = if ended {
        Err("the block has already ended".to_owned())
    } else {
        type_check::check(kind, block)
    };
    if let Err(message) = verdict {
        module.report_mistake(message);
        return likely_type(module, kind).poison();
    }
    // SAFETY: the builder is positioned, and the instruction has passed the type check.
    module.value(unsafe { build(module, kind) })
}

/// Puts a copy of `inst`, with its flags, attributes and metadata, at `position`.
#[track_caller]
pub(crate) fn clone<'m>(module: &'m Module, position: Position<'m>, inst: Inst<'m>) -> Inst<'m> {
    if !inst.usable_in(module) || position.enter(module).is_none() {
        return inst;
    }
    // SAFETY: the instruction is live and whole, and the positioned builder takes the copy.
    Inst(module.value(unsafe {
        let copy = LLVMInstructionClone(inst.raw);
        LLVMInsertIntoBuilder(module.builder, copy);
        copy
    }))
}

/// Moves `inst` to `position`.
#[track_caller]
pub(crate) fn relocate<'m>(module: &'m Module, position: Position<'m>, inst: Inst<'m>) {
    let in_place = matches!(position, Position::Before(next) if next == inst);
    if !in_place && inst.usable_in(module) && position.enter(module).is_some() {
        let name = super::c_string(&inst.name());
        // SAFETY: the instruction is live, in a block, and not the builder's own position.
        unsafe {
            LLVMInstructionRemoveFromParent(inst.raw);
            LLVMInsertIntoBuilderWithName(module.builder, inst.raw, name.as_ptr());
        }
    }
}

/// The type that the caller of a failed instruction goes on with.
fn likely_type<'m>(module: &'m Module, kind: &InstKind<'m>) -> Type<'m> {
    let ty = match kind {
        InstKind::Cast { to: ty, .. } | InstKind::Load { ty, .. } | InstKind::Phi { ty, .. } => {
            Some(*ty)
        }
        InstKind::ICmp { .. } | InstKind::FCmp { .. } => Some(module.i1()),
        InstKind::Alloca { .. } => Some(module.ptr()),
        InstKind::Call { ty, .. } => match ty.kind() {
            TypeKind::Function { result, .. } => Some(result),
            _ => None,
        },
        other => other.clone().operands_mut().first().map(|operand| operand.ty()),
    };
    ty.filter(|ty| std::ptr::eq(ty.module, module)).unwrap_or(module.void())
}

/// # Safety
/// The module's builder is positioned, and `kind` has passed [`type_check::check`] there.
unsafe fn build(module: &Module, kind: &InstKind<'_>) -> LLVMValueRef {
    let (b, name) = (module.builder, c"".as_ptr());
    let raws = |values: &[Value<'_>]| values.iter().map(|value| value.raw).collect::<Vec<_>>();
    // SAFETY: the caller vouches for the builder and the operands, and each new instruction is
    // given only the properties that its opcode has.
    unsafe {
        let describe = |inst: LLVMValueRef, access: &Access| {
            LLVMSetAlignment(inst, access.align);
            LLVMSetVolatile(inst, access.volatile.into());
            if let Some(atomic) = access.atomic {
                if LLVMIsAAtomicCmpXchgInst(inst).is_null() {
                    LLVMSetOrdering(inst, atomic.ordering.raw());
                } else {
                    LLVMSetCmpXchgSuccessOrdering(inst, atomic.ordering.raw());
                }
                LLVMSetAtomicSyncScopeID(inst, module.scope_number(atomic.scope));
            }
            inst
        };
        let follow_callee = |call: LLVMValueRef, callee: &Value<'_>| {
            if let Some(function) = callee.as_function() {
                LLVMSetInstructionCallConv(call, function.call_conv().0);
            }
            call
        };
        let relaxed = crate::Ordering::Relaxed.raw();
        match kind {
            InstKind::Binary { op, lhs, rhs } => {
                LLVMBuildBinOp(b, op.raw(), lhs.raw, rhs.raw, name)
            }
            InstKind::FNeg { value } => LLVMBuildFNeg(b, value.raw, name),
            InstKind::ICmp { pred, lhs, rhs } => {
                LLVMBuildICmp(b, pred.raw(), lhs.raw, rhs.raw, name)
            }
            InstKind::FCmp { pred, lhs, rhs } => {
                LLVMBuildFCmp(b, pred.raw(), lhs.raw, rhs.raw, name)
            }
            InstKind::Cast { op, value, to } => LLVMBuildCast(b, op.raw(), value.raw, to.raw, name),
            InstKind::Select { cond, then, otherwise } => {
                LLVMBuildSelect(b, cond.raw, then.raw, otherwise.raw, name)
            }
            InstKind::Freeze { value } => LLVMBuildFreeze(b, value.raw, name),
            InstKind::Alloca { ty, count, align } => {
                let slot = LLVMBuildArrayAlloca(b, ty.raw, count.raw, name);
                LLVMSetAlignment(slot, *align);
                slot
            }
            InstKind::Load { ty, ptr, access } => {
                describe(LLVMBuildLoad2(b, ty.raw, ptr.raw, name), access)
            }
            InstKind::Store { ptr, value, access } => {
                describe(LLVMBuildStore(b, value.raw, ptr.raw), access)
            }
            InstKind::Gep { source, base, indices } => LLVMBuildGEP2(
                b,
                source.raw,
                base.raw,
                raws(indices).as_mut_ptr(),
                indices.len() as u32,
                name,
            ),
            InstKind::AtomicRmw { op, ptr, value, access } => {
                describe(LLVMBuildAtomicRMW(b, op.raw(), ptr.raw, value.raw, relaxed, 0), access)
            }
            InstKind::CmpXchg { ptr, expected, new, access, failure, weak } => {
                let inst = LLVMBuildAtomicCmpXchg(
                    b,
                    ptr.raw,
                    expected.raw,
                    new.raw,
                    relaxed,
                    failure.raw(),
                    0,
                );
                LLVMSetWeak(inst, (*weak).into());
                describe(inst, access)
            }
            InstKind::Fence(atomic) => LLVMBuildFenceSyncScope(
                b,
                atomic.ordering.raw(),
                module.scope_number(atomic.scope),
                name,
            ),
            InstKind::ExtractElement { vector, index } => {
                LLVMBuildExtractElement(b, vector.raw, index.raw, name)
            }
            InstKind::InsertElement { vector, element, index } => {
                LLVMBuildInsertElement(b, vector.raw, element.raw, index.raw, name)
            }
            InstKind::Shuffle { lhs, rhs, mask } => {
                let int = module.i32();
                let mut lanes: Vec<_> = mask
                    .iter()
                    .map(|lane| lane.map_or(int.poison(), |lane| int.const_int(lane)).raw)
                    .collect();
                let mask = LLVMConstVector(lanes.as_mut_ptr(), lanes.len() as u32);
                LLVMBuildShuffleVector(b, lhs.raw, rhs.raw, mask, name)
            }
            // The C API takes one index at a time.
            InstKind::ExtractValue { aggregate, indices } => indices
                .iter()
                .fold(aggregate.raw, |outer, &index| LLVMBuildExtractValue(b, outer, index, name)),
            InstKind::InsertValue { aggregate, element, indices } => {
                let mut levels = vec![aggregate.raw];
                for (depth, &index) in indices[..indices.len() - 1].iter().enumerate() {
                    levels.push(LLVMBuildExtractValue(b, levels[depth], index, name));
                }
                let levels = levels.into_iter().zip(indices).rev();
                levels.fold(element.raw, |inner, (outer, &index)| {
                    LLVMBuildInsertValue(b, outer, inner, index, name)
                })
            }
            InstKind::Phi { ty, incoming } => {
                let phi = LLVMBuildPhi(b, ty.raw, name);
                for (value, from) in incoming {
                    LLVMAddIncoming(phi, &mut { value.raw }, &mut { from.raw }, 1);
                }
                phi
            }
            InstKind::Call { ty, callee, args } => {
                let call = LLVMBuildCall2(
                    b,
                    ty.raw,
                    callee.raw,
                    raws(args).as_mut_ptr(),
                    args.len() as u32,
                    name,
                );
                follow_callee(call, callee)
            }
            InstKind::Invoke { ty, callee, args, normal, unwind } => {
                let (mut args, count) = (raws(args), args.len() as u32);
                let call = LLVMBuildInvoke2(
                    b,
                    ty.raw,
                    callee.raw,
                    args.as_mut_ptr(),
                    count,
                    normal.raw,
                    unwind.raw,
                    name,
                );
                follow_callee(call, callee)
            }
            InstKind::Jump { to } => LLVMBuildBr(b, to.raw),
            InstKind::Branch { cond, then, otherwise } => {
                LLVMBuildCondBr(b, cond.raw, then.raw, otherwise.raw)
            }
            InstKind::Switch { value, default, cases } => {
                let switch = LLVMBuildSwitch(b, value.raw, default.raw, cases.len() as u32);
                cases.iter().for_each(|(case, to)| LLVMAddCase(switch, case.raw, to.raw));
                switch
            }
            InstKind::Return { value: Some(value) } => LLVMBuildRet(b, value.raw),
            InstKind::Return { value: None } => LLVMBuildRetVoid(b),
            InstKind::Unreachable | InstKind::Other { .. } => LLVMBuildUnreachable(b),
        }
    }
}
