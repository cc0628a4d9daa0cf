//! Answers `to_global` and its kin from where a generic pointer came from.
//!
//! A GPU tags generic pointers, but the CPU runtimes have one flat memory and say yes to every such
//! question. So the answer follows the pointer through arithmetic, phis and selects. Only a pointer
//! that was loaded from memory, or made from an integer, is left to the device.

use ir_core::{AddressSpace, Builder, CastOp, Inst, InstKind, Module, Op, Value};
use rustc_hash::FxHashMap;

/// Replaces each [`Op::InSpace`] by tests of the pointer's origins.
pub(super) fn lower(module: &Module) {
    for (call, op) in module.ops() {
        let Op::InSpace(space) = op else { continue };
        let mut search = Search { space, answers: FxHashMap::default(), merges: Vec::new() };
        let answer = search.answer(call.args()[0]);
        while let Some((merge, twin)) = search.merges.pop() {
            match merge.kind() {
                InstKind::Select { cond, then, otherwise } => {
                    let [then, otherwise] = [then, otherwise].map(|it| search.answer(it));
                    let answer = Builder::before(twin).select(cond, then, otherwise);
                    twin.map_operands(|_| answer);
                }
                _ => {
                    for (pointer, from) in merge.incoming() {
                        twin.add_incoming(search.answer(pointer), from);
                    }
                }
            }
        }
        call.replace_with(answer);
    }
}

struct Search<'m> {
    space: AddressSpace,
    answers: FxHashMap<Value<'m>, Value<'m>>,
    /// Phis and selects, each with the instruction for its answer, which lacks its operands.
    merges: Vec<(Inst<'m>, Inst<'m>)>,
}

impl<'m> Search<'m> {
    fn answer(&mut self, mut pointer: Value<'m>) -> Value<'m> {
        while let Some(InstKind::Gep { base: value, .. } | InstKind::Freeze { value }) =
            pointer.operation()
        {
            pointer = value;
        }
        if let Some(&known) = self.answers.get(&pointer) {
            return known;
        }
        let module = pointer.module();
        let answer = match (pointer.operation(), pointer.as_inst()) {
            (Some(InstKind::Cast { op: CastOp::AddrSpaceCast, value, .. }), _) => {
                module.const_bool(value.ty() == module.ptr_in(self.space))
            }
            (Some(kind @ (InstKind::Phi { .. } | InstKind::Select { .. })), Some(merge)) => {
                let b = Builder::before(merge);
                let twin = match kind {
                    InstKind::Phi { .. } => *b.phi(module.i1(), &[]),
                    _ => b.freeze(module.i1().poison()),
                };
                self.merges.extend(twin.as_inst().map(|twin| (merge, twin)));
                twin
            }
            (_, Some(inst)) => Builder::after(inst).op(Op::InSpace(self.space), &[pointer]),
            _ => module.const_bool(false),
        };
        self.answers.insert(pointer, answer);
        answer
    }
}
