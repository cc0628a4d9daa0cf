//! Calls of functions, of LLVM's intrinsics and of the kernel form's operations.

use super::Builder;
use crate::{Function, InstKind, Op, Type, Value};

impl<'m> Builder<'m> {
    /// Calls `function`, with its own calling convention.
    #[doc(alias = "call_function")]
    #[track_caller]
    pub fn call(&self, function: Function<'m>, args: &[Value<'m>]) -> Value<'m> {
        self.call_indirect(function.function_type(), *function, args)
    }

    /// Calls the function of type `ty` that `callee` points to.
    #[track_caller]
    pub fn call_indirect(&self, ty: Type<'m>, callee: Value<'m>, args: &[Value<'m>]) -> Value<'m> {
        self.emit(&InstKind::Call { ty, callee, args: args.to_vec() })
    }

    /// Calls the LLVM intrinsic whose name is `name` followed by the types in `overloads`.
    #[track_caller]
    pub fn intrinsic(
        &self,
        name: &str,
        overloads: &[Type<'m>],
        result: Type<'m>,
        args: &[Value<'m>],
    ) -> Value<'m> {
        let params: Vec<_> = args.iter().map(|arg| arg.ty()).collect();
        self.call(self.module.declare_intrinsic(name, overloads, result.function(&params)), args)
    }

    /// Calls an LLVM intrinsic, such as `llvm.sqrt`, that is named after its first argument's type
    /// and returns that type.
    #[track_caller]
    pub fn elementwise(&self, name: &str, args: &[Value<'m>]) -> Value<'m> {
        let ty = args.first().map_or(self.module.void(), |first| first.ty());
        self.intrinsic(name, &[ty], ty, args)
    }

    /// Performs one of the kernel form's operations. Only [`Op::Math`] works outside a kernel.
    #[track_caller]
    pub fn op(&self, op: Op, args: &[Value<'m>]) -> Value<'m> {
        let params: Vec<_> = args.iter().map(|arg| arg.ty()).collect();
        match op.declare(self.module, &params) {
            Ok(function) => self.call(function, args),
            Err(message) => {
                self.refuse(message);
                params.first().copied().unwrap_or(self.module.i64()).poison()
            }
        }
    }
}
