//! Messages to the hardware that schedules waves.
//!
//! A number's meaning depends on the chip: 3 is "geometry done" up to RDNA 2, and "free my
//! registers" after it.

use ir_core::{Operand, Value};

use super::{AmdBuilder, Stage};
use crate::Generation;

/// What a wave can tell the hardware.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Message {
    /// Interrupts the host.
    Interrupt,
    /// A geometry shader acts on a stream, below 4. Up to RDNA 2. The payload is the wave's id.
    #[doc(alias = "AC_SENDMSG_GS")]
    Geometry(GsOp, u32),
    /// A geometry shader has ended, perhaps with a last act on a stream. Up to RDNA 2. The payload
    /// is the wave's id.
    #[doc(alias("AC_SENDMSG_GS_DONE", "AC_SENDMSG_GS_OP_NOP"))]
    GeometryDone(Option<(GsOp, u32)>),
    /// A primitive shader asks for room to export. On RDNA. The payload is the group's vertices,
    /// plus its primitives shifted left by 12.
    AllocateExports,
    /// The wave needs its vector registers no more, and ends next. From RDNA 3 on.
    FreeRegisters,
}

/// What a geometry shader does with a stream.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum GsOp {
    /// It ends the strip.
    #[doc(alias = "AC_SENDMSG_GS_OP_CUT")]
    Cut = 1,
    /// It has written a vertex.
    #[doc(alias = "AC_SENDMSG_GS_OP_EMIT")]
    Emit = 2,
    /// It has written a vertex, which ends the strip.
    #[doc(alias = "AC_SENDMSG_GS_OP_EMIT_CUT")]
    EmitAndCut = 3,
}

impl<'m> AmdBuilder<'m> {
    /// Sends a message, with an `i32` that the lanes agree on.
    #[doc(alias = "ac_emit_sendmsg")]
    #[track_caller]
    pub fn send_message(&self, message: Message, payload: impl Into<Operand<'m>>) {
        let (chip, module) = (self.chip, self.module());
        let is_late = chip.generation() >= Generation::Rdna3;
        let has_streams = chip.has_graphics() && !is_late;
        let (id, act, exists) = match message {
            Message::Interrupt => (1, None, true),
            Message::Geometry(op, stream) => (2, Some((op, stream)), has_streams),
            Message::GeometryDone(act) => (3, act, has_streams),
            Message::AllocateExports => (9, None, chip.is_rdna()),
            Message::FreeRegisters => (3, None, is_late),
        };
        self.chip_has(exists, &format!("message {message:?}"));
        if !matches!(message, Message::Interrupt | Message::FreeRegisters) {
            self.require_stage(&[Stage::Geometry], &format!("send {message:?}"));
        }
        let (op, stream) = act.map_or((0, 0), |(op, stream)| (op as u32, stream));
        let payload: Value<'m> = self.coerce(payload, module.i32());
        if self.require(stream < 4, "there are four streams")
            && self.require_type(&[payload], module.i32(), "a message's payload")
        {
            let bits = self.word(id | op << 4 | stream << 8);
            self.amdgcn("s.sendmsg", &[], module.void(), &[bits, payload]);
        }
    }
}
