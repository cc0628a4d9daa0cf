//! From the syntax tree to a kernel, with the general builder.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;

use ir_core::abi::{Param, Signature};
use ir_core::kernel::{MathFn, WorkItem};
use ir_core::{Axis, Block, Builder, DebugScope, Kernel, Module, Op, Type, Value};

use crate::Result;
use crate::parse::{Body, Expr, Formula, Role, Statement};

pub(crate) fn compile(file: &str, formula: &Formula<'_>) -> Result<Kernel> {
    let module = Module::for_kernels(file);
    let params = formula.params.iter().map(|&(name, role)| describe(name, role)).collect();
    let function = module.add_kernel(&Signature::new(formula.name, params));
    let scope = module.add_debug_unit(file).function(formula.name, file, 1);
    function.set_debug_scope(Some(scope));

    let mut compiler = Compiler {
        b: Builder::at_end(function.append_block("entry")),
        double: module.f64(),
        scope,
        arrays: HashMap::new(),
        variables: RefCell::default(),
        mistake: Cell::new(None),
    };
    for (&(name, role), value) in formula.params.iter().zip(function.params()) {
        match role {
            Role::Number => compiler.assign(name, value),
            _ => _ = compiler.arrays.insert(name, (value, role)),
        }
    }
    let id = compiler.b.op(Op::WorkItem(WorkItem::GlobalId, Axis::X), &[]);
    compiler.assign("id", compiler.b.convert_unsigned(id, compiler.double));
    compiler.body(&formula.body, None);
    compiler.b.ret_void();
    match compiler.mistake.take() {
        Some(message) => Err(message.into()),
        None => Ok(Kernel::new(module)?),
    }
}

fn describe(name: &str, role: Role) -> Param {
    match role {
        Role::Number => Param::value::<f64>(name),
        Role::Input => Param::buffer::<f64>(name),
        Role::Output => Param::buffer_mut::<f64>(name),
    }
}

struct Compiler<'m, 's> {
    b: Builder<'m>,
    double: Type<'m>,
    scope: DebugScope<'m>,
    arrays: HashMap<&'s str, (Value<'m>, Role)>,
    /// A stack slot for each name, which LLVM turns into registers.
    variables: RefCell<HashMap<&'s str, Value<'m>>>,
    /// Like the builder, the compiler keeps its first mistake and goes on.
    mistake: Cell<Option<String>>,
}

impl<'m, 's> Compiler<'m, 's> {
    /// `exit` is where `break` goes.
    fn body(&self, body: &Body<'s>, exit: Option<Block<'m>>) {
        let b = &self.b;
        for (line, statement) in body {
            b.set_debug_loc(Some(self.scope.at(*line, 0)));
            match statement {
                Statement::Assign(name, value) => self.assign(name, self.expr(value)),
                Statement::Store { array, index, value } => {
                    if !matches!(self.arrays.get(array), Some((_, Role::Output))) {
                        self.fail(format!("`{array}` is not an `out` array"));
                    }
                    b.store(self.address(array, index), self.expr(value));
                }
                Statement::If(cond, then) => b.when(self.holds(cond), || self.body(then, exit)),
                Statement::While(cond, body) => {
                    b.while_loop(|| self.holds(cond), |exit| self.body(body, Some(exit)));
                }
                Statement::Break => match exit {
                    // The block ends here, and what follows could never run.
                    Some(exit) => return b.jump(exit),
                    None => _ = self.fail("there is no loop to leave".to_owned()),
                },
                Statement::Assert(cond) => b.assert(self.holds(cond), "an assertion failed"),
            }
        }
    }

    fn assign(&self, name: &'s str, value: Value<'m>) {
        let mut variables = self.variables.borrow_mut();
        self.b.store(*variables.entry(name).or_insert_with(|| self.b.alloca(self.double)), value);
    }

    fn expr(&self, expr: &Expr<'s>) -> Value<'m> {
        let b = &self.b;
        match expr {
            Expr::Number(number) => self.double.const_float(*number),
            Expr::Name(name) => match self.variables.borrow().get(name) {
                Some(&slot) => b.load(self.double, slot),
                None => self.fail(format!("there is no number named `{name}`")),
            },
            Expr::Load(array, index) => b.load(self.double, self.address(array, index)),
            Expr::Call(name, args) => {
                let args: Vec<_> = args.iter().map(|arg| self.expr(arg)).collect();
                let suits =
                    |f: &MathFn| f.arity() == args.len() && !f.takes_int() && !f.gives_int();
                match MathFn::from_name(name).filter(suits) {
                    Some(function) => b.op(Op::Math(function), &args),
                    None => self
                        .fail(format!("there is no function `{name}` of {} numbers", args.len())),
                }
            }
            Expr::Binary(operator, operands) => {
                let [x, y] = operands.each_ref().map(|operand| self.expr(operand));
                let result = match *operator {
                    "+" => b.add(x, y),
                    "-" => b.sub(x, y),
                    "*" => b.mul(x, y),
                    "/" => b.div(x, y),
                    "%" => b.rem(x, y),
                    "<" => b.lt(x, y),
                    ">" => b.gt(x, y),
                    _ => b.eq(x, y),
                };
                b.convert_unsigned(result, self.double)
            }
            Expr::Choice(parts) => {
                let [cond, then, otherwise] = &**parts;
                b.if_else(self.holds(cond), || self.expr(then), || self.expr(otherwise))
            }
        }
    }

    fn holds(&self, cond: &Expr<'s>) -> Value<'m> {
        self.b.ne(self.expr(cond), 0.0)
    }

    /// The device checks each access, so the language need not.
    fn address(&self, array: &str, index: &Expr<'s>) -> Value<'m> {
        let Some(&(base, _)) = self.arrays.get(array) else {
            return self.fail(format!("there is no array named `{array}`"));
        };
        let index = self.b.convert_signed(self.expr(index), self.b.module().i64());
        self.b.element_ptr(self.double, base, index)
    }

    fn fail(&self, message: String) -> Value<'m> {
        let place = self.b.debug_loc().map(|loc| format!("{}: ", loc.source_loc()));
        let first = self.mistake.take().unwrap_or(place.unwrap_or_default() + &message);
        self.mistake.set(Some(first));
        self.double.poison()
    }
}
