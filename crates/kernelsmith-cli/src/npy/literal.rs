//! The few Python literals that a `.npy` header is written in.

use std::fmt;

/// Deeper nesting than any record has, and far less than the stack allows.
const MAX_DEPTH: u32 = 64;

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Literal {
    /// A string as it was written, with its quotes and escapes.
    Quoted(String),
    Int(usize),
    Bool(bool),
    Tuple(Vec<Literal>),
    List(Vec<Literal>),
    /// Keys and values in turn.
    Dict(Vec<Literal>),
}

impl Literal {
    pub(super) fn parse(mut text: &str) -> Option<Self> {
        let literal = Self::take(&mut text, 0)?;
        text.trim_matches([' ', '\n', '\r', '\0']).is_empty().then_some(literal)
    }

    /// Takes one literal from the front of `rest`.
    fn take(rest: &mut &str, depth: u32) -> Option<Self> {
        *rest = rest.trim_start();
        // Python 2 marked some strings with `u` and some integers with `L`.
        *rest = rest.strip_prefix('u').unwrap_or(rest);
        match rest.chars().next().filter(|_| depth < MAX_DEPTH)? {
            '(' => Self::take_items(rest, ')', depth).map(Self::Tuple),
            '[' => Self::take_items(rest, ']', depth).map(Self::List),
            '{' => Self::take_items(rest, '}', depth).map(Self::Dict),
            quote @ ('\'' | '"') => {
                let mut escaped = false;
                let length = rest[1..].find(|c| {
                    let closes = c == quote && !escaped;
                    escaped = c == '\\' && !escaped;
                    closes
                })?;
                let quoted;
                (quoted, *rest) = rest.split_at(length + 2);
                Some(Self::Quoted(quoted.to_owned()))
            }
            _ => {
                let word;
                (word, *rest) = rest.split_at(rest.find(|c: char| !c.is_ascii_alphanumeric())?);
                match word {
                    "True" | "False" => Some(Self::Bool(word == "True")),
                    _ => word.trim_end_matches('L').parse().ok().map(Self::Int),
                }
            }
        }
    }

    fn take_items(rest: &mut &str, close: char, depth: u32) -> Option<Vec<Self>> {
        let mut items = Vec::new();
        *rest = rest[1..].trim_start();
        while !rest.starts_with(close) {
            items.push(Self::take(rest, depth + 1)?);
            *rest = rest.trim_start();
            if !rest.starts_with(close) {
                let separator = if close == '}' && items.len() % 2 == 1 { ':' } else { ',' };
                *rest = rest.strip_prefix(separator)?.trim_start();
            }
        }
        *rest = &rest[1..];
        Some(items)
    }

    pub(super) fn get(&self, key: &str) -> Option<&Self> {
        let Self::Dict(items) = self else { return None };
        items.chunks_exact(2).find(|pair| pair[0].as_str() == Some(key)).map(|pair| &pair[1])
    }

    pub(super) fn as_str(&self) -> Option<&str> {
        let Self::Quoted(quoted) = self else { return None };
        Some(&quoted[1..quoted.len() - 1])
    }

    pub(super) fn as_shape(&self) -> Option<Vec<usize>> {
        let int = |item: &Self| if let Self::Int(len) = item { Some(*len) } else { None };
        match self {
            Self::Tuple(items) | Self::List(items) => items.iter().map(int).collect(),
            single => int(single).map(|len| vec![len]),
        }
    }

    pub(super) fn from_shape(shape: &[usize]) -> Self {
        Self::Tuple(shape.iter().copied().map(Self::Int).collect())
    }
}

impl fmt::Display for Literal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let join = |items: &[Self], separator| {
            items.iter().map(Self::to_string).collect::<Vec<_>>().join(separator)
        };
        match self {
            Self::Quoted(quoted) => f.write_str(quoted),
            Self::Int(int) => write!(f, "{int}"),
            Self::Bool(truth) => f.write_str(if *truth { "True" } else { "False" }),
            Self::Tuple(items) if items.len() == 1 => write!(f, "({},)", items[0]),
            Self::Tuple(items) => write!(f, "({})", join(items, ", ")),
            Self::List(items) => write!(f, "[{}]", join(items, ", ")),
            Self::Dict(items) => {
                let pairs: Vec<_> = items.chunks(2).map(|pair| join(pair, ": ")).collect();
                write!(f, "{{{}}}", pairs.join(", "))
            }
        }
    }
}
