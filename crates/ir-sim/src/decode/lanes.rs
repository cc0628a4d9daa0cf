//! Arithmetic, conversions and the moving of lanes, each as scalar instructions.

use ir_core::{BinaryOp, CastOp, FloatPredicate, InstKind, IntPredicate, Result, Type, Value};

use super::Decoder;
use super::shape::register_count;
use crate::arithmetic::float;
use crate::code::{Application, Cell, Instr, Reg, WideOp};
use crate::models::LaneFn;

impl<'m> Decoder<'m> {
    pub(super) fn binary(
        &mut self,
        op: BinaryOp,
        dst: Reg,
        lhs: Value<'m>,
        rhs: Value<'m>,
    ) -> Result<()> {
        let (ty, lhs, rhs) = (lhs.ty(), self.reg(lhs)?, self.reg(rhs)?);
        let is_bitwise = matches!(op, BinaryOp::And | BinaryOp::Or | BinaryOp::Xor);
        if ty.scalar_bits() > 64 && ty.is_int() && !is_bitwise {
            let (op, width) = (WideOp::Binary(op), ty.scalar_bits());
            for at in (0..register_count(ty)).step_by(register_count(ty.scalar()) as usize) {
                self.emit(Instr::Wide { op, width, dst: dst + at, lhs: lhs + at, rhs: rhs + at });
            }
            return Ok(());
        }
        for (at, part) in (0..).zip(self.parts(ty)?) {
            let (width, dst, lhs, rhs) = (part.width, dst + at, lhs + at, rhs + at);
            self.emit(if op.is_float() {
                Instr::Float { op, width, dst, lhs, rhs }
            } else {
                Instr::Int { op, width, dst, lhs, rhs }
            });
        }
        Ok(())
    }

    pub(super) fn negate(&mut self, dst: Reg, value: Value<'m>) -> Result<()> {
        let (src, width) = (self.reg(value)?, self.width(value.ty(), 64)?);
        let rhs = self.number(1 << (width - 1));
        for at in 0..value.ty().lanes() {
            self.emit(Instr::Int { op: BinaryOp::Xor, width, dst: dst + at, lhs: src + at, rhs });
        }
        Ok(())
    }

    pub(super) fn compare_ints(
        &mut self,
        pred: IntPredicate,
        dst: Reg,
        lhs: Value<'m>,
        rhs: Value<'m>,
    ) -> Result<()> {
        let (ty, lhs, rhs) = (lhs.ty(), self.reg(lhs)?, self.reg(rhs)?);
        let (width, limbs) = (ty.scalar_bits(), register_count(ty.scalar()));
        for lane in 0..ty.lanes() {
            let (dst, lhs, rhs) = (dst + lane, lhs + lane * limbs, rhs + lane * limbs);
            self.emit(if limbs == 1 {
                Instr::ICmp { pred, width: width as u8, dst, lhs, rhs }
            } else {
                Instr::Wide { op: WideOp::Compare(pred), width, dst, lhs, rhs }
            });
        }
        Ok(())
    }

    pub(super) fn compare_floats(
        &mut self,
        pred: FloatPredicate,
        dst: Reg,
        lhs: Value<'m>,
        rhs: Value<'m>,
    ) -> Result<()> {
        let (ty, lhs, rhs) = (lhs.ty(), self.reg(lhs)?, self.reg(rhs)?);
        let width = self.width(ty, 64)?;
        for at in 0..ty.lanes() {
            self.emit(Instr::FCmp { pred, width, dst: dst + at, lhs: lhs + at, rhs: rhs + at });
        }
        Ok(())
    }

    pub(super) fn cast(
        &mut self,
        op: CastOp,
        dst: Reg,
        value: Value<'m>,
        to: Type<'m>,
    ) -> Result<()> {
        let (from, src) = (value.ty(), self.reg(value)?);
        let conversion: LaneFn = match op {
            CastOp::FpToUi => float::to_unsigned,
            CastOp::FpToSi => float::to_signed,
            CastOp::UiToFp => float::from_unsigned,
            CastOp::SiToFp => float::from_signed,
            CastOp::FpTrunc | CastOp::FpExt => |x| x.round(x.float(0)),
            CastOp::BitCast => return self.repack(dst, to, src, from),
            _ => {
                let (dst_limbs, src_limbs) =
                    (register_count(to.scalar()), register_count(from.scalar()));
                return (0..to.lanes()).try_for_each(|lane| {
                    let (dst, src) = (dst + lane * dst_limbs, src + lane * src_limbs);
                    self.resize(op, dst, to.scalar(), src, from.scalar())
                });
            }
        };
        self.lane_by_lane(conversion, dst, to, &[value])
    }

    fn resize(
        &mut self,
        op: CastOp,
        dst: Reg,
        to: Type<'m>,
        src: Reg,
        from: Type<'m>,
    ) -> Result<()> {
        let (from_bits, width) = (from.scalar_bits(), to.scalar_bits());
        if from_bits.max(width) <= 64 {
            self.emit(Instr::Resize { op, from: from_bits as u8, to: width as u8, dst, src });
            return Ok(());
        }
        self.repack(dst, to, src, from)?;
        if op == CastOp::SExt {
            let rhs = self.reg(to.const_int(width - from_bits))?;
            for op in [BinaryOp::Shl, BinaryOp::AShr].map(WideOp::Binary) {
                self.emit(Instr::Wide { op, width, dst, lhs: dst, rhs });
            }
        }
        Ok(())
    }

    /// Takes the bits of a `from` as a `to`, dropping the highest or filling them with zeros.
    pub(super) fn repack(
        &mut self,
        dst: Reg,
        to: Type<'m>,
        src: Reg,
        from: Type<'m>,
    ) -> Result<()> {
        let zeros = std::iter::repeat((self.number(0), 64));
        let sources = (src..).zip(self.parts(from)?).map(|(reg, part)| (reg, part.width));
        let mut sources = sources.chain(zeros);
        let (mut src, mut available, mut from) = (src, 0, 0);
        for (dst, part) in (dst..).zip(self.parts(to)?) {
            let mut to = 0;
            while to < part.width {
                if from == available {
                    ((src, available), from) = (sources.next().unwrap_or_default(), 0);
                }
                let width = (part.width - to).min(available - from);
                self.emit(Instr::Deposit { from, to, width, dst, src });
                (from, to) = (from + width, to + width);
            }
        }
        Ok(())
    }

    /// Applies `function` to each lane of `args`, for a result of type `ty`.
    pub(crate) fn lane_by_lane(
        &mut self,
        function: LaneFn,
        dst: Reg,
        ty: Type<'m>,
        args: &[Value<'m>],
    ) -> Result<()> {
        if args.len() > crate::models::MAX_OPERANDS {
            return Err(self.unsupported(format!("an intrinsic with {} arguments", args.len())));
        }
        for lane in 0..ty.lanes() {
            let operand = |&arg: &Value<'m>| {
                let first = self.reg(arg)?;
                self.lane(first, arg.ty(), lane)
            };
            let args = args.iter().map(operand).collect::<Result<_>>()?;
            let result = self.lane(dst, ty, lane)?;
            self.emit(Instr::Apply(Application { function, result, args }.into()));
        }
        Ok(())
    }

    pub(super) fn select(
        &mut self,
        dst: Reg,
        cond: Value<'m>,
        then: Value<'m>,
        otherwise: Value<'m>,
    ) -> Result<()> {
        let (ty, first) = (then.ty(), self.reg(cond)?);
        let (then, otherwise) = (self.reg(then)?, self.reg(otherwise)?);
        let per_cond = register_count(ty) / cond.ty().lanes();
        for (at, part) in (0..).zip(self.parts(ty)?) {
            let (dst, then, otherwise) = (dst + at, then + at, otherwise + at);
            let cond = first + at / per_cond;
            self.emit(Instr::Select { width: part.width, dst, cond, then, otherwise });
        }
        Ok(())
    }

    pub(super) fn freeze(&mut self, dst: Reg, value: Value<'m>) -> Result<()> {
        let src = self.reg(value)?;
        // Front ends freeze conversions that may be out of range. Those give no poison here, and
        // the freeze must not hide an uninitialised operand.
        if let Some(InstKind::Cast { op: CastOp::FpToSi | CastOp::FpToUi, .. }) = value.operation()
        {
            self.copy(dst, src, value.ty());
            return Ok(());
        }
        for at in 0..register_count(value.ty()) {
            self.emit(Instr::Freeze { dst: dst + at, src: src + at });
        }
        Ok(())
    }

    pub(super) fn extract_lane(
        &mut self,
        dst: Reg,
        vector: Value<'m>,
        index: Value<'m>,
    ) -> Result<()> {
        let (src, element) = (self.reg(vector)?, vector.ty().scalar());
        let nothing = self.reg(element.poison())?;
        self.copy(dst, nothing, element);
        self.move_chosen_lane(vector.ty(), index, |lane| (dst, src + lane))
    }

    pub(super) fn insert_lane(
        &mut self,
        dst: Reg,
        vector: Value<'m>,
        element: Value<'m>,
        index: Value<'m>,
    ) -> Result<()> {
        let (whole, src) = (self.reg(vector)?, self.reg(element)?);
        self.copy(dst, whole, vector.ty());
        self.move_chosen_lane(vector.ty(), index, |lane| (dst + lane, src))
    }

    /// Copies one element if `index` is a lane of `ty`. `ends` gives the destination and the
    /// source for a lane that starts so many registers into the vector.
    fn move_chosen_lane(
        &mut self,
        ty: Type<'m>,
        index: Value<'m>,
        ends: impl Fn(u32) -> (Reg, Reg),
    ) -> Result<()> {
        let (element, limbs) = (ty.scalar(), register_count(ty.scalar()));
        if let Some(lane) = index.const_u64() {
            if lane < ty.lanes().into() {
                let (dst, src) = ends(lane as u32 * limbs);
                self.copy(dst, src, element);
            }
            return Ok(());
        }
        let (lhs, cond) = (self.narrow(index)?, self.register_with(Cell::new(0)));
        for lane in 0..ty.lanes() {
            let ((dst, src), rhs) = (ends(lane * limbs), self.number(lane.into()));
            self.emit(Instr::ICmp { pred: IntPredicate::Eq, width: 64, dst: cond, lhs, rhs });
            for (at, part) in (0..).zip(self.parts(element)?) {
                let (dst, then) = (dst + at, src + at);
                self.emit(Instr::Select { width: part.width, dst, cond, then, otherwise: dst });
            }
        }
        Ok(())
    }

    pub(super) fn shuffle(
        &mut self,
        dst: Reg,
        lhs: Value<'m>,
        rhs: Value<'m>,
        mask: &[Option<u32>],
    ) -> Result<()> {
        let (lanes, element) = (lhs.ty().lanes(), lhs.ty().scalar());
        let limbs = register_count(element);
        for (lane, &pick) in (0..).zip(mask) {
            let is_filler = pick.is_none_or(|pick| pick >= lanes && rhs.is_undefined());
            let src = match pick {
                // Three lanes are stored as four, and the fourth is padding.
                _ if is_filler && (lanes, mask.len(), lane) == (3, 4, 3) => {
                    self.reg(element.zero())?
                }
                Some(pick) if pick < lanes => self.reg(lhs)? + pick * limbs,
                Some(pick) => self.reg(rhs)? + (pick - lanes) * limbs,
                None => self.reg(element.poison())?,
            };
            self.copy(dst + lane * limbs, src, element);
        }
        Ok(())
    }
}
