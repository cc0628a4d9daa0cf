//! Hands the adjoint of a random choice, or of an argument, to a trace.

use ir_core::{Builder, Inst, Value};

use super::{Terms, outline_effects};
use crate::generate::sweep::Sweep;
use crate::protocol::as_data;
use crate::runtime::{call_c, types_of};

impl<'m> Sweep<'_, 'm> {
    pub(super) fn probe_call(&mut self, call: Inst<'m>) {
        let (cx, b, args) = (self.cx, Builder::before(call), call.args());
        if !cx.reverse {
            self.shadows.insert(*call, self.all_shadows(&b, args[0]));
            return;
        }
        // The model may spell its next address in the same buffer.
        let bytes = b.add(call_c(&b, "strlen", cx.module.i64(), &[args[3]]), 1);
        let address = cx.tape.reserve_aligned(&b, self.state, bytes, 1);
        b.memcpy(address, args[3], bytes, 1);
        self.saved.insert(call, vec![address]);
    }
}

pub(super) fn adjoint<'m>(
    b: &Builder<'m>,
    call: Inst<'m>,
    saved: &[Value<'m>],
    seed: Value<'m>,
) -> Terms<'m> {
    let &[value, receiver, trace, _] = &call.args()[..] else { return Vec::new() };
    outline_effects(b, |b| {
        b.when(b.ne(receiver, receiver.ty().zero()), || {
            let args = [[trace, saved[0]], as_data(b, seed)].concat();
            b.call_indirect(b.module().void().function(&types_of(&args)), receiver, &args);
        });
    });
    vec![(value, seed)]
}
