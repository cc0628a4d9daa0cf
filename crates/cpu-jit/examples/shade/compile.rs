//! Turns a program into IR. Nothing here asks whether the code is scalar or wide.
//!
//! A value is a number, a triple (a colour or a vector), a truth value or a string. Types are
//! inferred, and each call is inlined. Variables are wide; literals and loop counters are uniform.

use anyhow::{Result, anyhow, bail, ensure};
use cpu_jit::Engine;
use ir_core::shading::{BaseType, Emitter, Variable, Width};
use ir_core::{Library, Module, Value};

use crate::parse::{Block, Expr, Function, Program, Statement};

/// The name of `void(float *rgb, int32_t width, int32_t height, int32_t y)`, which shades one row
/// of a picture.
pub(crate) const ENTRY: &str = "shade_row";

/// Adds [`ENTRY`] to `module`. It calls the program's `main(x, y)`, where `y` goes from -1 to 1.
pub(crate) fn compile(
    program: &Program<'_>,
    module: &Module,
    width: Width,
    engine: &Engine,
    library: &Library,
) -> Result<()> {
    let (int, float) = (module.i32(), module.f32());
    let entry = module.add_function(ENTRY, module.void().function(&[module.ptr(), int, int, int]));
    let mut e = Emitter::new(entry, width);
    e.push_source_function(module.add_debug_unit(program.file), ENTRY, program.file, 1);
    let [pixels, columns, rows, y] = [0, 1, 2, 3].map(|index| e.param(index));

    let first = e.variable(e.constant(0));
    e.push_loop();
    e.loop_while(e.lt(e.get(first), columns));
    let x = e.add(e.widen(e.get(first)), e.lane_indices());
    // The last vector may reach beyond the row.
    e.push_if(e.lt(x, e.widen(columns)));
    let centred = |index, count| {
        let [index, count, rows] = [index, count, rows].map(|n| e.convert(n, BaseType::Float));
        e.map([index, count, rows], |[i, n, rows]| e.div(e.sub(e.add(e.add(i, i), 1.0), n), rows))
    };
    let place = [centred(x, columns), e.neg(centred(y, rows))];

    let mut compiler = Compiler { e, program, engine, library, calls: Vec::new(), line: 1 };
    let color = compiler.call("main", &place).and_then(|color| {
        ensure!(color.ty().is_aggregate(), "`main` must return a colour");
        Ok(color)
    });
    let color = color.map_err(|error| anyhow!("{}:{}: {error}", program.file, compiler.line))?;

    let mut e = compiler.e;
    e.store_active(e.element_ptr(float.array(3), pixels, x), color);
    e.pop_if();
    e.set(first, e.add(e.get(first), width.lanes));
    e.pop_loop();
    Ok(e.finish()?)
}

struct Compiler<'a, 'm> {
    e: Emitter<'m>,
    program: &'a Program<'a>,
    engine: &'a Engine,
    library: &'a Library,
    calls: Vec<Call<'a, 'm>>,
    line: u32,
}

/// A function that is being inlined.
struct Call<'a, 'm> {
    name: &'a str,
    /// The variables in scope, and whether each may be assigned to.
    variables: Vec<(&'a str, Variable<'m>, bool)>,
    /// The first `return` gives it its type.
    result: Option<Variable<'m>>,
}

impl<'a, 'm> Compiler<'a, 'm> {
    fn block(&mut self, block: &'a Block<'a>) -> Result<()> {
        let outer = self.current().variables.len();
        for (line, statement) in block {
            self.go_to(*line);
            self.statement(statement)?;
        }
        self.current().variables.truncate(outer);
        Ok(())
    }

    fn statement(&mut self, statement: &'a Statement<'a>) -> Result<()> {
        match statement {
            Statement::Let(name, value) => {
                let value = self.expr(value)?;
                self.declare(name, self.e.widen(value), true);
            }
            Statement::Assign(name, value) => {
                let (value, (variable, assignable)) = (self.expr(value)?, self.variable(name)?);
                ensure!(assignable, "`{name}` counts a loop, so it cannot be assigned to");
                self.assign(variable, value)?;
            }
            Statement::If(cond, then, otherwise) => {
                let cond = self.condition(cond)?;
                self.e.push_if(cond);
                self.block(then)?;
                self.e.begin_else();
                self.block(otherwise)?;
                self.e.pop_if();
            }
            Statement::While(cond, body) => {
                self.e.push_loop();
                let cond = self.condition(cond)?;
                self.e.loop_while(cond);
                self.block(body)?;
                self.e.pop_loop();
            }
            Statement::For(name, start, end, body) => {
                let (start, end) = (self.expr(start)?, self.expr(end)?);
                ensure!(kind(start) == NUMBER && kind(end) == NUMBER, "a range needs numbers");
                let counter = self.declare(name, start, false);
                self.e.push_loop();
                self.e.loop_while(self.e.map([self.e.get(counter), end], |[i, n]| self.e.lt(i, n)));
                self.block(body)?;
                self.e.begin_step();
                self.e.set(counter, self.e.add(self.e.get(counter), 1.0));
                self.e.pop_loop();
                self.current().variables.pop();
            }
            Statement::Break | Statement::Continue if !self.e.inside_loop() => {
                bail!("there is no loop to leave")
            }
            Statement::Break => self.e.break_loop(),
            Statement::Continue => self.e.continue_loop(),
            Statement::Return(value) => {
                let value = self.expr(value)?;
                let known = self.current().result;
                let result = known.unwrap_or_else(|| self.e.zeroed(self.e.wide_type(value.ty())));
                self.current().result = Some(result);
                self.assign(result, value)?;
                self.e.return_from_function();
            }
        }
        Ok(())
    }

    fn expr(&mut self, expr: &'a Expr<'a>) -> Result<Value<'m>> {
        Ok(match expr {
            Expr::Number(number) => self.e.constant(*number),
            Expr::Text(text) => self.e.constant(*text),
            Expr::Name(name) => self.variable(name).map(|(variable, _)| self.e.get(variable))?,
            Expr::Component(triple, index) => {
                let triple = self.expr(triple)?;
                ensure!(kind(triple) == TRIPLE, "a {} has no components", kind(triple));
                self.e.extract(triple, *index)
            }
            Expr::Call(name, args) => {
                let args: Vec<_> = args.iter().map(|arg| self.expr(arg)).collect::<Result<_>>()?;
                self.call(name, &args)?
            }
        })
    }

    fn call(&mut self, name: &str, args: &[Value<'m>]) -> Result<Value<'m>> {
        if let Some(function) = self.program.functions.iter().find(|f| f.name == name) {
            return self.inline(function, args);
        }
        let kinds: Vec<_> = args.iter().map(|&arg| kind(arg)).collect();
        let result = self.builtin(name, args, &kinds);
        result.ok_or_else(|| anyhow!("there is no `{name}` for ({})", kinds.join(", ")))
    }

    fn inline(&mut self, function: &'a Function<'a>, args: &[Value<'m>]) -> Result<Value<'m>> {
        let (name, count, caller_line) = (function.name, function.params.len(), self.line);
        ensure!(args.len() == count, "`{name}` takes {count} argument(s)");
        ensure!(self.calls.iter().all(|call| call.name != name), "`{name}` calls itself");
        self.calls.push(Call { name, variables: Vec::new(), result: None });
        self.e.push_inlined_source(name, self.program.file, function.line);
        self.e.push_function();
        for (param, &arg) in function.params.iter().zip(args) {
            self.declare(param, self.e.widen(arg), true);
        }
        self.block(&function.body)?;
        let ends_well = matches!(function.body.last(), Some((_, Statement::Return(_))));
        let result = self.calls.pop().and_then(|call| call.result).filter(|_| ends_well);
        let result = result.ok_or_else(|| anyhow!("`{name}` must end with `return`"))?;
        self.e.pop_function();
        self.e.pop_source();
        self.line = caller_line;
        Ok(self.e.get(result))
    }

    fn builtin(&self, name: &str, args: &[Value<'m>], kinds: &[&str]) -> Option<Value<'m>> {
        let e = &self.e;
        let numeric = kinds.iter().all(|&kind| kind == NUMBER || kind == TRIPLE);
        let binary = |op: fn(&Emitter<'m>, Value<'m>, Value<'m>) -> Value<'m>| {
            e.map([args[0], args[1]], |[a, b]| op(e, a, b))
        };
        Some(match (name, kinds) {
            ("+", [_, _]) if numeric => binary(|e, a, b| e.add(a, b)),
            ("-", [_, _]) if numeric => binary(|e, a, b| e.sub(a, b)),
            ("*", [_, _]) if numeric => binary(|e, a, b| e.mul(a, b)),
            ("/", [_, _]) if numeric => binary(|e, a, b| e.div(a, b)),
            ("min", [_, _]) if numeric => binary(|e, a, b| e.min(a, b)),
            ("max", [_, _]) if numeric => binary(|e, a, b| e.max(a, b)),
            ("-", [_]) if numeric => e.map([args[0]], |[a]| e.neg(a)),
            ("abs", [_]) if numeric => e.map([args[0]], |[a]| e.abs(a)),
            ("sqrt", [_]) if numeric => e.map([args[0]], |[a]| e.elementwise("llvm.sqrt", &[a])),
            ("==", [NUMBER, NUMBER] | [STRING, STRING]) => binary(|e, a, b| e.eq(a, b)),
            ("!=", [NUMBER, NUMBER] | [STRING, STRING]) => binary(|e, a, b| e.ne(a, b)),
            ("<", [NUMBER, NUMBER]) => binary(|e, a, b| e.lt(a, b)),
            ("<=", [NUMBER, NUMBER]) => binary(|e, a, b| e.le(a, b)),
            (">", [NUMBER, NUMBER]) => binary(|e, a, b| e.gt(a, b)),
            (">=", [NUMBER, NUMBER]) => binary(|e, a, b| e.ge(a, b)),
            ("&&", [TRUTH, TRUTH]) => binary(|e, a, b| e.and(a, b)),
            ("||", [TRUTH, TRUTH]) => binary(|e, a, b| e.or(a, b)),
            ("color" | "vector", [NUMBER, NUMBER, NUMBER]) => e.aggregate(args),
            ("noise", [TRIPLE]) => {
                // The library has one version for each width, which works through pointers.
                let noise = self.library.declare(e.module(), &format!("noise{}", e.lanes()))?;
                let (point, result) = (e.variable(e.widen(args[0])), e.wide_constant(0.0_f32));
                let result = e.variable(result);
                e.call(noise, &[result.address(), point.address()]);
                e.get(result)
            }
            ("ramp", [STRING, NUMBER]) => {
                let ramp = self.engine.declare(e.module(), "ramp")?;
                let channel =
                    |index| e.call_each_lane(ramp, &[args[0], args[1], e.constant(index)]);
                e.aggregate(&[0, 1, 2].map(channel))
            }
            _ => return None,
        })
    }

    fn condition(&mut self, expr: &'a Expr<'a>) -> Result<Value<'m>> {
        let cond = self.expr(expr)?;
        ensure!(kind(cond) == TRUTH, "a condition cannot be a {}", kind(cond));
        Ok(cond)
    }

    fn assign(&self, variable: Variable<'m>, value: Value<'m>) -> Result<()> {
        let (wanted, given) = (kind(variable.ty().zero()), kind(value));
        ensure!(wanted == given, "expected a {wanted}, not a {given}");
        self.e.set(variable, value);
        Ok(())
    }

    fn declare(&mut self, name: &'a str, value: Value<'m>, assignable: bool) -> Variable<'m> {
        let variable = self.e.variable(value);
        self.e.name_variable(variable, name);
        self.current().variables.push((name, variable, assignable));
        variable
    }

    fn variable(&mut self, name: &str) -> Result<(Variable<'m>, bool)> {
        let found = self.current().variables.iter().rfind(|entry| entry.0 == name);
        found
            .map(|entry| (entry.1, entry.2))
            .ok_or_else(|| anyhow!("there is no variable `{name}`"))
    }

    fn current(&mut self) -> &mut Call<'a, 'm> {
        self.calls.last_mut().expect("all code is in a function")
    }

    fn go_to(&mut self, line: u32) {
        self.line = line;
        self.e.set_location(self.program.file, line, 0);
    }
}

const NUMBER: &str = "number";
const TRIPLE: &str = "triple";
const TRUTH: &str = "truth value";
const STRING: &str = "string";

/// A value's type in the language.
fn kind(value: Value<'_>) -> &'static str {
    match value.ty() {
        ty if ty.is_aggregate() => TRIPLE,
        ty if ty.is_bool() => TRUTH,
        ty if ty.is_pointer() => STRING,
        _ => NUMBER,
    }
}
