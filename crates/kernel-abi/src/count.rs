//! A number that follows from a launch's arguments and range, which device and kernel both compute.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::{Axis, DeviceError};

/// A formula over a launch's integer arguments and global size. Every part of it is clamped to the
/// range from 0 to [`Count::MAX`], so nothing overflows. Its text is in postfix form.
///
/// ```
/// use kernel_abi::internal::{Count, CountOp};
///
/// let count = Count::param(1).with(CountOp::Subtract, Count::number(4));
/// assert_eq!(count.to_string(), "p1 4 -");
/// let ten = 10_i32.to_ne_bytes();
/// assert_eq!(count.evaluate([1; 3], |_| Some(&ten)), 6);
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Count(Vec<Token>);

/// What a [`Count`] is computed from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum CountInput {
    /// A constant, which is at most [`Count::MAX`].
    Number(u32),
    /// The integer argument at this position. One of 32 or 64 bits is read as signed.
    Param(u32),
    /// The number of work-items along an axis.
    GlobalSize(Axis),
}

/// How a [`Count`] combines two numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum CountOp {
    /// Their sum.
    Add,
    /// What the first exceeds the second by.
    Subtract,
    /// Their product.
    Multiply,
    /// Their quotient, rounded down. A divisor of 0 counts as 1.
    Divide,
    /// The lesser.
    Min,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Token {
    Input(CountInput),
    Op(CountOp),
}

const WORDS: [(&str, Token); 8] = [
    ("+", Token::Op(CountOp::Add)),
    ("-", Token::Op(CountOp::Subtract)),
    ("*", Token::Op(CountOp::Multiply)),
    ("/", Token::Op(CountOp::Divide)),
    ("min", Token::Op(CountOp::Min)),
    ("x", Token::Input(CountInput::GlobalSize(Axis::X))),
    ("y", Token::Input(CountInput::GlobalSize(Axis::Y))),
    ("z", Token::Input(CountInput::GlobalSize(Axis::Z))),
];

impl Count {
    /// The most that a count, or any part of one, comes to.
    pub const MAX: u64 = i32::MAX as u64;

    /// A constant.
    pub fn number(number: u64) -> Self {
        CountInput::Number(number.min(Self::MAX) as u32).into()
    }

    /// The integer argument at this position.
    pub fn param(position: u32) -> Self {
        CountInput::Param(position).into()
    }

    /// This count and `other`, combined.
    #[must_use]
    pub fn with(mut self, op: CountOp, other: Self) -> Self {
        if let (Some(left), Some(right)) = (self.as_number(), other.as_number()) {
            return Self::number(op.apply(left, right));
        }
        self.0.extend(other.0.into_iter().chain([Token::Op(op)]));
        self
    }

    /// Its value, if it is a constant.
    pub fn as_number(&self) -> Option<u64> {
        match self.0[..] {
            [Token::Input(CountInput::Number(number))] => Some(number.into()),
            _ => None,
        }
    }

    /// Its value in a launch of this global size. `value` gives the bytes of an argument.
    pub fn evaluate<'a>(&self, global: [u64; 3], value: impl Fn(u32) -> Option<&'a [u8]>) -> u64 {
        let input = |input| match input {
            CountInput::Number(number) => number.into(),
            CountInput::GlobalSize(axis) => global[axis as usize].min(Self::MAX),
            CountInput::Param(position) => {
                let number: i64 = match *value(position).unwrap_or_default() {
                    [a] => a.into(),
                    [a, b] => u16::from_ne_bytes([a, b]).into(),
                    [a, b, c, d] => i32::from_ne_bytes([a, b, c, d]).into(),
                    ref bytes => bytes.try_into().map_or(0, i64::from_ne_bytes),
                };
                number.max(0).cast_unsigned().min(Self::MAX)
            }
        };
        self.fold(input, CountOp::apply)
    }

    /// Computes it in other terms, such as instructions or text.
    pub fn fold<T>(
        &self,
        mut input: impl FnMut(CountInput) -> T,
        mut combine: impl FnMut(CountOp, T, T) -> T,
    ) -> T {
        const BALANCED: &str = "every count is made balanced";
        let mut stack = Vec::new();
        for &token in &self.0 {
            let value = match token {
                Token::Input(leaf) => input(leaf),
                Token::Op(op) => {
                    let right = stack.pop().expect(BALANCED);
                    combine(op, stack.pop().expect(BALANCED), right)
                }
            };
            stack.push(value);
        }
        stack.pop().expect(BALANCED)
    }
}

impl CountOp {
    fn apply(self, left: u64, right: u64) -> u64 {
        Count::MAX.min(match self {
            Self::Add => left + right,
            Self::Subtract => left.saturating_sub(right),
            Self::Multiply => left * right,
            Self::Divide => left / right.max(1),
            Self::Min => left.min(right),
        })
    }
}

impl From<CountInput> for Count {
    fn from(input: CountInput) -> Self {
        Self(vec![Token::Input(match input {
            CountInput::Number(number) => CountInput::Number(number.min(Self::MAX as u32)),
            other => other,
        })])
    }
}

impl fmt::Display for Count {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let word = |token: &Token| match token {
            Token::Input(CountInput::Number(number)) => number.to_string(),
            Token::Input(CountInput::Param(position)) => format!("p{position}"),
            _ => WORDS.iter().filter(|word| word.1 == *token).map(|word| word.0).collect(),
        };
        f.write_str(&self.0.iter().map(word).collect::<Vec<_>>().join(" "))
    }
}

impl FromStr for Count {
    type Err = DeviceError;

    fn from_str(text: &str) -> Result<Self, DeviceError> {
        let token = |word: &str| {
            let input = match word.strip_prefix('p') {
                Some(position) => position.parse().ok().map(CountInput::Param),
                None => {
                    word.parse().ok().filter(|&n| u64::from(n) <= Self::MAX).map(CountInput::Number)
                }
            };
            input.map(Token::Input).or(WORDS.iter().find(|it| it.0 == word).map(|it| it.1))
        };
        let deepen = |depth: usize, token: &Token| match token {
            Token::Input(_) => Some(depth + 1),
            Token::Op(_) => (depth >= 2).then(|| depth - 1),
        };
        let tokens: Option<Vec<_>> = text.split_whitespace().map(token).collect();
        let tokens = tokens.filter(|tokens| tokens.iter().try_fold(0, deepen) == Some(1));
        tokens.map(Self).ok_or_else(|| DeviceError::Description(format!("`{text}` is no count")))
    }
}

impl TryFrom<String> for Count {
    type Error = DeviceError;

    fn try_from(text: String) -> Result<Self, DeviceError> {
        text.parse()
    }
}

impl From<Count> for String {
    fn from(count: Count) -> Self {
        count.to_string()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counts_are_clamped_and_read_back() {
        let values = [&(-5_i32).to_ne_bytes()[..], &i64::MAX.to_ne_bytes(), &[200]];
        for (text, value) in
            [("p0 3 +", 3), ("p1 p1 * 2 /", Count::MAX / 2), ("p2 y - 0 /", 193), ("x 9 min", 4)]
        {
            let count: Count = text.parse().unwrap();
            assert_eq!(count.to_string(), text);
            assert_eq!(count.evaluate([4, 7, 1], |at| Some(values[at as usize])), value, "{text}");
        }
        for text in ["", "1 +", "1 2", "+ 1 2", "q", "4294967295"] {
            assert!(text.parse::<Count>().is_err(), "{text}");
        }
    }
}
