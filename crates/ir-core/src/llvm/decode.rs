//! From LLVM's numbered operands to [`InstKind`].

use llvm_sys::LLVMOpcode::{self, *};
use llvm_sys::core::*;

use crate::{
    Access, Atomic, BinaryOp, CastOp, FloatPredicate, Inst, InstKind, IntPredicate, Module,
    Ordering, RmwOp, Scope, Value,
};

/// Decodes a constant expression.
pub(super) fn expression(expr: Value<'_>) -> InstKind<'_> {
    // SAFETY: the caller found the value to be a constant expression.
    shared(expr, unsafe { LLVMGetConstOpcode(expr.raw) })
        .unwrap_or(InstKind::Other { name: "constant" })
}

/// The operations that both instructions and constant expressions have.
fn shared(value: Value<'_>, opcode: LLVMOpcode) -> Option<InstKind<'_>> {
    let operand = |index| value.raw_operand(index);
    if let Some(op) = BinaryOp::from_raw(opcode) {
        return Some(InstKind::Binary { op, lhs: operand(0), rhs: operand(1) });
    }
    if let Some(op) = CastOp::from_raw(opcode) {
        return Some(InstKind::Cast { op, value: operand(0), to: value.ty() });
    }
    (opcode == LLVMGetElementPtr).then(|| InstKind::Gep {
        // SAFETY: the value is a live `getelementptr` of either sort.
        source: value.module.wrap_type(unsafe { LLVMGetGEPSourceElementType(value.raw) }),
        base: operand(0),
        indices: (1..value.operand_count()).map(operand).collect(),
    })
}

pub(super) fn instruction(inst: Inst<'_>) -> InstKind<'_> {
    if inst.is_erased() {
        return InstKind::Other { name: "erased" };
    }
    let opcode = inst.opcode();
    shared(*inst, opcode).or_else(|| own(inst, opcode)).unwrap_or(InstKind::Other {
        name: match opcode {
            LLVMIndirectBr => "indirectbr",
            LLVMCallBr => "callbr",
            LLVMVAArg => "va_arg",
            LLVMResume => "resume",
            LLVMLandingPad => "landingpad",
            LLVMAtomicRMW => "atomicrmw",
            _ => "funclet",
        },
    })
}

fn own(inst: Inst<'_>, opcode: LLVMOpcode) -> Option<InstKind<'_>> {
    let (raw, module) = (inst.raw, inst.module);
    let operand = |index| inst.raw_operand(index);
    let callee = || operand(inst.operand_count() - 1);
    // SAFETY: the instruction is live and whole, and each arm asks only what its opcode can answer.
    unsafe {
        let atomic = |ordering| {
            let ordering = Ordering::from_raw(ordering)?;
            Some(Atomic { ordering, scope: module.scope_numbered(LLVMGetAtomicSyncScopeID(raw)) })
        };
        // The greatest alignment, which LLVM gives an access through null, overflows to zero.
        let align = || Some(LLVMGetAlignment(raw)).filter(|&align| align > 0).unwrap_or(1 << 31);
        let access = |ordering| Access {
            align: align(),
            volatile: LLVMGetVolatile(raw) != 0,
            atomic: atomic(ordering),
        };
        let path = || {
            std::slice::from_raw_parts(LLVMGetIndices(raw), LLVMGetNumIndices(raw) as usize)
                .to_vec()
        };
        Some(match opcode {
            LLVMFNeg => InstKind::FNeg { value: operand(0) },
            LLVMFreeze => InstKind::Freeze { value: operand(0) },
            LLVMICmp => {
                let pred = IntPredicate::from_raw(LLVMGetICmpPredicate(raw))?;
                InstKind::ICmp { pred, lhs: operand(0), rhs: operand(1) }
            }
            LLVMFCmp => {
                let pred = FloatPredicate::from_raw(LLVMGetFCmpPredicate(raw))?;
                InstKind::FCmp { pred, lhs: operand(0), rhs: operand(1) }
            }
            LLVMSelect => {
                InstKind::Select { cond: operand(0), then: operand(1), otherwise: operand(2) }
            }
            LLVMAlloca => InstKind::Alloca {
                ty: module.wrap_type(LLVMGetAllocatedType(raw)),
                count: operand(0),
                align: align(),
            },
            LLVMLoad => InstKind::Load {
                ty: inst.ty(),
                ptr: operand(0),
                access: access(LLVMGetOrdering(raw)),
            },
            LLVMStore => InstKind::Store {
                value: operand(0),
                ptr: operand(1),
                access: access(LLVMGetOrdering(raw)),
            },
            LLVMAtomicRMW => InstKind::AtomicRmw {
                op: RmwOp::from_raw(LLVMGetAtomicRMWBinOp(raw))?,
                ptr: operand(0),
                value: operand(1),
                access: access(LLVMGetOrdering(raw)),
            },
            LLVMAtomicCmpXchg => InstKind::CmpXchg {
                ptr: operand(0),
                expected: operand(1),
                new: operand(2),
                access: access(LLVMGetCmpXchgSuccessOrdering(raw)),
                failure: Ordering::from_raw(LLVMGetCmpXchgFailureOrdering(raw))?,
                weak: LLVMGetWeak(raw) != 0,
            },
            LLVMFence => InstKind::Fence(atomic(LLVMGetOrdering(raw))?),
            LLVMExtractElement => {
                InstKind::ExtractElement { vector: operand(0), index: operand(1) }
            }
            LLVMInsertElement => InstKind::InsertElement {
                vector: operand(0),
                element: operand(1),
                index: operand(2),
            },
            LLVMShuffleVector => InstKind::Shuffle {
                lhs: operand(0),
                rhs: operand(1),
                mask: (0..LLVMGetNumMaskElements(raw))
                    .map(|i| LLVMGetMaskValue(raw, i).try_into().ok())
                    .collect(),
            },
            LLVMExtractValue => InstKind::ExtractValue { aggregate: operand(0), indices: path() },
            LLVMInsertValue => InstKind::InsertValue {
                aggregate: operand(0),
                element: operand(1),
                indices: path(),
            },
            LLVMPHI => InstKind::Phi { ty: inst.ty(), incoming: inst.incoming() },
            LLVMCall | LLVMInvoke => {
                let (ty, callee, args) =
                    (module.wrap_type(LLVMGetCalledFunctionType(raw)), callee(), inst.args());
                match inst.successors()[..] {
                    [normal, unwind] => InstKind::Invoke { ty, callee, args, normal, unwind },
                    _ => InstKind::Call { ty, callee, args },
                }
            }
            LLVMBr => match inst.successors()[..] {
                [then, otherwise] => InstKind::Branch { cond: operand(0), then, otherwise },
                ref only => InstKind::Jump { to: *only.first()? },
            },
            LLVMSwitch => {
                let blocks = inst.successors();
                let case =
                    |(index, &block)| (module.value(LLVMGetSwitchCaseValue(raw, index)), block);
                let cases = (0..).zip(&blocks).skip(1).map(case).collect();
                InstKind::Switch { value: operand(0), default: blocks[0], cases }
            }
            LLVMRet => InstKind::Return { value: (inst.operand_count() > 0).then(|| operand(0)) },
            LLVMUnreachable => InstKind::Unreachable,
            _ => return None,
        })
    }
}

impl Module {
    pub(super) fn scope_number(&self, scope: Scope) -> u32 {
        let name = scope.name();
        // SAFETY: the context is live, and LLVM reads exactly the name's bytes.
        unsafe { LLVMGetSyncScopeID(self.context, name.as_ptr().cast(), name.len()) }
    }

    /// An unknown scope counts as the widest, which is always safe.
    fn scope_numbered(&self, number: u32) -> Scope {
        Scope::ALL.into_iter().find(|&s| self.scope_number(s) == number).unwrap_or(Scope::System)
    }
}
