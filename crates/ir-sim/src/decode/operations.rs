//! Calls of what has no body: each is decoded as its [`Model`] says.

use ir_core::kernel::{Group, MathFn};
use ir_core::{Inst, Op, Result, Type, Value};

use super::Decoder;
use super::shape::{member_index, register_count};
use crate::code::{Application, Instr, Lanes, Nest, Operation, Reg};
use crate::machine::service_for;
use crate::models::{LaneFn, Model};

impl<'m> Decoder<'m> {
    pub(super) fn modelled_call(&mut self, call: Inst<'m>, model: Model, nest: Nest) -> Result<()> {
        let (dst, ty, args) = (self.reg(*call)?, call.ty(), call.args());
        match model {
            Model::Nothing => Ok(()),
            Model::Identity => {
                let [value] = self.args(call)?;
                let src = self.reg(value)?;
                self.copy(dst, src, ty);
                Ok(())
            }
            Model::Lanes(function) => self.lane_by_lane(function, dst, ty, &args),
            Model::Pair(functions) => (0..).zip(functions).try_for_each(|(index, function)| {
                let field = ty.member(index.into()).unwrap_or(ty);
                self.lane_by_lane(function, dst + member_index(ty, &[index]), field, &args)
            }),
            Model::Fold(function) => self.fold(function, dst, ty, &args),
            Model::Expand(expand) => expand(self, call),
            Model::Exchange(exchange) => {
                let op = if ty.is_void() { Op::Barrier(Group::Sub) } else { Op::Shuffle };
                let operation = *self.kernel_operation(Op::Shuffle, dst, call)?;
                let operation = Operation { op, exchange: Some(exchange), ..operation };
                self.emit(Instr::Meet(operation.into(), nest.into()));
                Ok(())
            }
            Model::Op(Op::Math(function)) => self.math(function, dst, call),
            Model::Op(op) => {
                let operation = self.kernel_operation(op, dst, call)?;
                if model.meets() {
                    self.emit(Instr::Meet(operation, nest.into()));
                } else {
                    let missing = || self.unsupported(format!("`{}`", op.name()));
                    let service = service_for(op).ok_or_else(missing)?;
                    self.emit(Instr::Serve(service, operation));
                }
                Ok(())
            }
        }
    }

    /// The first `N` arguments of a call.
    pub(crate) fn args<const N: usize>(&self, call: Inst<'m>) -> Result<[Value<'m>; N]> {
        let first = call.args().first_chunk().copied();
        first.ok_or_else(|| self.unsupported(format!("`{}`, which lacks an argument,", *call)))
    }

    fn kernel_operation(&mut self, op: Op, dst: Reg, call: Inst<'m>) -> Result<Box<Operation>> {
        let operand = |arg: Value<'m>| -> Result<Lanes> {
            let reg = self.reg(arg)?;
            self.lanes(reg, arg.ty())
        };
        let mut args: Vec<_> = call.args().into_iter().map(operand).collect::<Result<_>>()?;
        // A target's barrier orders all memory, whatever its own arguments mean.
        if matches!(op, Op::Barrier(_)) && call.op().is_none() {
            args = vec![Lanes { reg: self.number(0b111), count: 1, width: 32, float: false }];
        }
        let printed = call.args().into_iter().filter(|_| op == Op::Printf);
        let printf_types = printed.map_while(|arg| arg.ty().as_printf_arg()).collect();
        let result = self.lanes(dst, call.ty())?;
        Ok(Operation { op, result, args, printf_types, exchange: None }.into())
    }

    fn math(&mut self, function: MathFn, dst: Reg, call: Inst<'m>) -> Result<()> {
        let [x] = self.args(call)?;
        let y = if function.arity() == 2 { self.args::<2>(call)?[1] } else { x };
        if !x.ty().is_float() || function.takes_int() && y.ty().scalar_bits() != 32 {
            return Err(self.unsupported(format!("`{}` of these types", function.name())));
        }
        let (width, lhs, rhs) = (self.width(x.ty(), 64)?, self.reg(x)?, self.reg(y)?);
        for at in 0..call.ty().lanes() {
            let (lhs, rhs) = (self.lane(lhs, x.ty(), at)?.reg, self.lane(rhs, y.ty(), at)?.reg);
            self.emit(Instr::Math { function, width, dst: dst + at, lhs, rhs });
        }
        Ok(())
    }

    /// Combines all lanes of all arguments, in order.
    fn fold(&mut self, function: LaneFn, dst: Reg, ty: Type<'m>, args: &[Value<'m>]) -> Result<()> {
        let result = self.lane(dst, ty, 0)?;
        let lanes = args.iter().flat_map(|&arg| (0..arg.ty().lanes()).map(move |at| (arg, at)));
        for (index, (arg, at)) in lanes.enumerate() {
            let first = self.reg(arg)?;
            let next = self.lane(first, arg.ty(), at)?;
            if index == 0 {
                self.copy(dst, next.reg, ty);
            } else {
                let args = vec![result, next];
                self.emit(Instr::Apply(Application { function, result, args }.into()));
            }
        }
        Ok(())
    }

    /// `llvm.experimental.cttz.elts`: how many lanes come before the first that is not zero.
    pub(crate) fn count_first_zeros(&mut self, call: Inst<'m>) -> Result<()> {
        let ([vector], dst) = (self.args(call)?, self.reg(*call)?);
        let (first, zero) = (self.reg(vector)?, self.number(0));
        let result = self.lane(dst, call.ty(), 0)?;
        self.copy(dst, zero, call.ty());
        for at in (0..vector.ty().lanes()).rev() {
            let function: LaneFn = |x| if x.unsigned(1) == 0 { x.unsigned(0) + 1 } else { 0 };
            let args = vec![result, self.lane(first, vector.ty(), at)?];
            self.emit(Instr::Apply(Application { function, result, args }.into()));
        }
        Ok(())
    }

    /// Fills a call's result with lanes of its arguments. For each of the result's lanes, `pick`
    /// gives the position of an argument and one of its lanes.
    pub(crate) fn rearrange(
        &mut self,
        call: Inst<'m>,
        pick: impl Fn(u32) -> (usize, u32),
    ) -> Result<()> {
        let (dst, element, args) = (self.reg(*call)?, call.ty().scalar(), call.args());
        let limbs = register_count(element);
        for lane in 0..call.ty().lanes() {
            let (arg, from) = pick(lane);
            let src = self.reg(args[arg])? + from * limbs;
            self.copy(dst + lane * limbs, src, element);
        }
        Ok(())
    }
}
