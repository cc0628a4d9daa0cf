//! Reads the language.
//!
//! ```text
//! function   = "fn" NAME "(" NAME,* ")" block
//! block      = "{" statement* "}"
//! statement  = "let" NAME "=" expression ";" | NAME ("=" | "+=" | "*=") expression ";"
//!            | "if" expression block ("else" (block | if))? | "while" expression block
//!            | "for" NAME "in" expression ".." expression block
//!            | "break" ";" | "continue" ";" | "return" expression ";"
//! expression = NUMBER | STRING | NAME | NAME "(" expression,* ")" | "(" expression ")"
//!            | "-" expression | expression "." ("x" | "y" | "z" | "r" | "g" | "b")
//!            | expression OPERATOR expression
//! ```

use anyhow::{Result, anyhow};

/// The binary operators, the loosest first.
const OPERATORS: [&[&str]; 5] =
    [&["||"], &["&&"], &["==", "!=", "<", "<=", ">", ">="], &["+", "-"], &["*", "/"]];
const PAIRS: [&str; 9] = ["||", "&&", "==", "!=", "<=", ">=", "+=", "*=", ".."];
const MAX_NESTING: usize = 100;

pub(crate) struct Program<'s> {
    pub(crate) file: &'s str,
    pub(crate) functions: Vec<Function<'s>>,
}

pub(crate) struct Function<'s> {
    pub(crate) name: &'s str,
    pub(crate) line: u32,
    pub(crate) params: Vec<&'s str>,
    pub(crate) body: Block<'s>,
}

/// Statements with their lines.
pub(crate) type Block<'s> = Vec<(u32, Statement<'s>)>;

pub(crate) enum Statement<'s> {
    Let(&'s str, Expr<'s>),
    Assign(&'s str, Expr<'s>),
    If(Expr<'s>, Block<'s>, Block<'s>),
    While(Expr<'s>, Block<'s>),
    For(&'s str, Expr<'s>, Expr<'s>, Block<'s>),
    Break,
    Continue,
    Return(Expr<'s>),
}

pub(crate) enum Expr<'s> {
    Number(f32),
    Text(&'s str),
    Name(&'s str),
    Component(Box<Expr<'s>>, u32),
    /// A call of a function or of an operator.
    Call(&'s str, Vec<Expr<'s>>),
}

pub(crate) fn parse<'s>(file: &'s str, source: &'s str) -> Result<Program<'s>> {
    let mut parser = Parser { file, tokens: tokenize(source), next: 0, nesting: 0 };
    let mut functions = Vec::new();
    while !parser.peek().is_empty() {
        functions.push(parser.function()?);
    }
    Ok(Program { file, functions })
}

fn tokenize(source: &str) -> Vec<(u32, &str)> {
    let mut tokens = Vec::new();
    for (line, mut rest) in (1..).zip(source.lines().map(str::trim)) {
        while let Some(first) = rest.chars().next().filter(|_| !rest.starts_with("//")) {
            let run = |part: fn(char) -> bool| rest.find(|c| !part(c)).unwrap_or(rest.len());
            let len = match first {
                '"' => rest[1..].find('"').map_or(1, |end| end + 2),
                '0'..='9' => {
                    let number = &rest[..run(|c| c.is_ascii_digit() || c == '.')];
                    number.find("..").unwrap_or(number.len())
                }
                _ if first.is_alphabetic() => run(|c| c.is_alphanumeric() || c == '_'),
                _ if PAIRS.iter().any(|pair| rest.starts_with(pair)) => 2,
                _ => first.len_utf8(),
            };
            tokens.push((line, &rest[..len]));
            rest = rest[len..].trim_start();
        }
    }
    tokens
}

struct Parser<'s> {
    file: &'s str,
    tokens: Vec<(u32, &'s str)>,
    next: usize,
    nesting: usize,
}

impl<'s> Parser<'s> {
    fn function(&mut self) -> Result<Function<'s>> {
        let line = self.line();
        self.expect("fn")?;
        Ok(Function {
            name: self.name()?,
            line,
            params: self.list(Self::name)?,
            body: self.block()?,
        })
    }

    fn block(&mut self) -> Result<Block<'s>> {
        self.expect("{")?;
        let mut statements = Vec::new();
        while !self.accept("}") {
            statements.push((self.line(), self.nested(Self::statement)?));
        }
        Ok(statements)
    }

    fn statement(&mut self) -> Result<Statement<'s>> {
        let statement = match self.name()? {
            "if" => {
                let (cond, then) = (self.expr(0)?, self.block()?);
                let otherwise = match self.accept("else") {
                    true if self.peek() == "if" => {
                        vec![(self.line(), self.nested(Self::statement)?)]
                    }
                    true => self.block()?,
                    false => Vec::new(),
                };
                return Ok(Statement::If(cond, then, otherwise));
            }
            "while" => return Ok(Statement::While(self.expr(0)?, self.block()?)),
            "for" => {
                let (name, start, end) = (self.name()?, self.after("in")?, self.after("..")?);
                return Ok(Statement::For(name, start, end, self.block()?));
            }
            "let" => Statement::Let(self.name()?, self.after("=")?),
            "break" => Statement::Break,
            "continue" => Statement::Continue,
            "return" => Statement::Return(self.expr(0)?),
            name => match self.peek() {
                update @ ("+=" | "*=") => {
                    let operands = vec![Expr::Name(name), self.after(update)?];
                    Statement::Assign(name, Expr::Call(&update[..1], operands))
                }
                _ => Statement::Assign(name, self.after("=")?),
            },
        };
        self.expect(";").map(|()| statement)
    }

    /// An expression whose operators bind at least as tightly as `OPERATORS[level]`.
    fn expr(&mut self, level: usize) -> Result<Expr<'s>> {
        let Some(operators) = OPERATORS.get(level) else { return self.nested(Self::operand) };
        let mut lhs = self.expr(level + 1)?;
        while let Some(operator) = operators.iter().find(|operator| self.accept(operator)) {
            lhs = Expr::Call(operator, vec![lhs, self.expr(level + 1)?]);
        }
        Ok(lhs)
    }

    fn operand(&mut self) -> Result<Expr<'s>> {
        let token = self.peek();
        let text = token.strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
        let number = token.parse().ok().filter(|_| token.starts_with(|c: char| c.is_ascii_digit()));
        let mut operand = if let Some(literal) = text.map(Expr::Text).or(number.map(Expr::Number)) {
            self.next += 1;
            literal
        } else if self.accept("-") {
            Expr::Call("-", vec![self.nested(Self::operand)?])
        } else if token == "(" {
            self.after("(").and_then(|inner| self.expect(")").map(|()| inner))?
        } else {
            let name = self.name()?;
            match self.peek() {
                "(" => Expr::Call(name, self.list(|parser| parser.expr(0))?),
                _ => Expr::Name(name),
            }
        };
        while self.accept(".") {
            let index = ["x", "y", "z", "r", "g", "b"].iter().position(|name| self.accept(name));
            let index = index.ok_or_else(|| self.expected("a component"))?;
            operand = Expr::Component(Box::new(operand), index as u32 % 3);
        }
        Ok(operand)
    }

    fn list<T>(&mut self, item: impl Fn(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        self.expect("(")?;
        let mut items = Vec::new();
        while !self.accept(")") {
            if !items.is_empty() {
                self.expect(",")?;
            }
            items.push(item(self)?);
        }
        Ok(items)
    }

    fn nested<T>(&mut self, part: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.nesting += 1;
        let deep = self.nesting > MAX_NESTING;
        let parsed = if deep { Err(self.expected("less nesting")) } else { part(self) };
        self.nesting -= 1;
        parsed
    }

    /// The expression after `token`.
    fn after(&mut self, token: &str) -> Result<Expr<'s>> {
        self.expect(token).and_then(|()| self.expr(0))
    }

    fn name(&mut self) -> Result<&'s str> {
        let name = Some(self.peek()).filter(|token| token.starts_with(char::is_alphabetic));
        name.inspect(|_| self.next += 1).ok_or_else(|| self.expected("a name"))
    }

    fn expect(&mut self, token: &str) -> Result<()> {
        if self.accept(token) { Ok(()) } else { Err(self.expected(&format!("`{token}`"))) }
    }

    fn accept(&mut self, token: &str) -> bool {
        let found = self.peek() == token;
        self.next += usize::from(found);
        found
    }

    fn peek(&self) -> &'s str {
        self.tokens.get(self.next).map_or("", |token| token.1)
    }

    fn line(&self) -> u32 {
        self.tokens.get(self.next).or(self.tokens.last()).map_or(1, |token| token.0)
    }

    fn expected(&self, what: &str) -> anyhow::Error {
        anyhow!("{}:{}: expected {what}, not `{}`", self.file, self.line(), self.peek())
    }
}
