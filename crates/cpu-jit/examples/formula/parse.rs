//! The language's syntax. Every value is a `double`, and a condition holds unless it is zero.

use crate::Result;

pub(crate) struct Formula<'s> {
    pub(crate) name: &'s str,
    pub(crate) params: Vec<(&'s str, Role)>,
    pub(crate) body: Body<'s>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Role {
    /// `name`
    Number,
    /// `name[]`
    Input,
    /// `out name[]`
    Output,
}

/// Statements, each with its line.
pub(crate) type Body<'s> = Vec<(u32, Statement<'s>)>;

pub(crate) enum Statement<'s> {
    Assign(&'s str, Expr<'s>),
    Store { array: &'s str, index: Expr<'s>, value: Expr<'s> },
    If(Expr<'s>, Body<'s>),
    While(Expr<'s>, Body<'s>),
    Break,
    Assert(Expr<'s>),
}

pub(crate) enum Expr<'s> {
    Number(f64),
    Name(&'s str),
    Load(&'s str, Box<Self>),
    Call(&'s str, Vec<Self>),
    Binary(&'s str, Box<[Self; 2]>),
    /// `if a then b else c`
    Choice(Box<[Self; 3]>),
}

/// The binary operators, the loosest first.
const LEVELS: [&[&str]; 3] = [&["<", ">", "=="], &["+", "-"], &["*", "/", "%"]];

pub(crate) fn parse<'s>(file: &'s str, source: &'s str) -> Result<Formula<'s>> {
    let mut parser = Parser { file, rest: source, line: 1, token: "" };
    parser.take();
    let name = parser.name()?;
    let params = parser.list(|parser| {
        let (is_output, name) = (parser.eat("out"), parser.name()?);
        if !is_output && parser.token != "[" {
            return Ok((name, Role::Number));
        }
        parser.expect("[")?;
        parser.expect("]")?;
        Ok((name, if is_output { Role::Output } else { Role::Input }))
    })?;
    let body = parser.body()?;
    if parser.token.is_empty() {
        Ok(Formula { name, params, body })
    } else {
        parser.fail("the end")
    }
}

struct Parser<'s> {
    file: &'s str,
    rest: &'s str,
    line: u32,
    /// The next token, which is empty at the end.
    token: &'s str,
}

impl<'s> Parser<'s> {
    fn body(&mut self) -> Result<Body<'s>> {
        self.expect("{")?;
        let mut body = Vec::new();
        while !self.eat("}") {
            body.push((self.line, self.statement()?));
        }
        Ok(body)
    }

    fn statement(&mut self) -> Result<Statement<'s>> {
        let statement = match self.name()? {
            "if" => return Ok(Statement::If(self.expr(0)?, self.body()?)),
            "while" => return Ok(Statement::While(self.expr(0)?, self.body()?)),
            "break" => Statement::Break,
            "assert" => Statement::Assert(self.expr(0)?),
            array if self.eat("[") => {
                let index = self.expr_before("]")?;
                self.expect("=")?;
                Statement::Store { array, index, value: self.expr(0)? }
            }
            name => {
                self.expect("=")?;
                Statement::Assign(name, self.expr(0)?)
            }
        };
        self.expect(";")?;
        Ok(statement)
    }

    fn expr(&mut self, level: usize) -> Result<Expr<'s>> {
        let Some(operators) = LEVELS.get(level) else { return self.operand() };
        let mut left = self.expr(level + 1)?;
        while operators.contains(&self.token) {
            left = Expr::Binary(self.take(), Box::new([left, self.expr(level + 1)?]));
        }
        Ok(left)
    }

    fn expr_before(&mut self, end: &str) -> Result<Expr<'s>> {
        let expr = self.expr(0)?;
        self.expect(end)?;
        Ok(expr)
    }

    fn operand(&mut self) -> Result<Expr<'s>> {
        if let Ok(number) = self.token.parse() {
            self.take();
            return Ok(Expr::Number(number));
        } else if self.eat("(") {
            return self.expr_before(")");
        }
        Ok(match self.name()? {
            "if" => {
                let (cond, then) = (self.expr_before("then")?, self.expr_before("else")?);
                Expr::Choice(Box::new([cond, then, self.expr(0)?]))
            }
            name if self.eat("[") => Expr::Load(name, Box::new(self.expr_before("]")?)),
            name if self.token == "(" => Expr::Call(name, self.list(|parser| parser.expr(0))?),
            name => Expr::Name(name),
        })
    }

    fn list<T>(&mut self, item: impl Fn(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        self.expect("(")?;
        let mut items = vec![item(self)?];
        while self.eat(",") {
            items.push(item(self)?);
        }
        self.expect(")")?;
        Ok(items)
    }

    fn name(&mut self) -> Result<&'s str> {
        if self.token.starts_with(char::is_alphabetic) {
            Ok(self.take())
        } else {
            self.fail("a name")
        }
    }

    fn expect(&mut self, token: &str) -> Result<()> {
        if self.eat(token) { Ok(()) } else { self.fail(&format!("`{token}`")) }
    }

    fn eat(&mut self, token: &str) -> bool {
        let found = self.token == token;
        if found {
            self.take();
        }
        found
    }

    fn take(&mut self) -> &'s str {
        let text = self.rest.trim_start();
        self.line += self.rest[..self.rest.len() - text.len()].matches('\n').count() as u32;
        let word = text.find(|c: char| !c.is_alphanumeric() && c != '.').unwrap_or(text.len());
        let sign = if text.starts_with("==") { 2 } else { text.ceil_char_boundary(1) };
        let next;
        (next, self.rest) = text.split_at(word.max(sign));
        std::mem::replace(&mut self.token, next)
    }

    fn fail<T>(&self, wanted: &str) -> Result<T> {
        Err(format!("{}:{}: expected {wanted}, not `{}`", self.file, self.line, self.token).into())
    }
}
