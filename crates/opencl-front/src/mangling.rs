//! Reads the names of OpenCL's overloaded functions.
//!
//! They follow the Itanium C++ ABI, but use little of it: a plain name and a list of numbers,
//! vectors, pointers and opaque types. Only the name tells a signed integer from an unsigned one.

use std::fmt;

use ir_core::AddressSpace;
use ir_core::abi::ScalarType;

/// A function's name in the source, and its parameters. It prints as a prototype.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Prototype {
    pub(crate) name: String,
    pub(crate) params: Vec<SourceType>,
}

/// A parameter's type, without `const`, `volatile` and `_Atomic`.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum SourceType {
    /// A scalar, with one lane, or a vector.
    Number(ScalarType, u32),
    Pointer(AddressSpace, Box<SourceType>),
    /// Anything else, such as `bool`, `memory_order` or `ocl_image2d_ro`.
    Named(String),
}

/// `None` if `symbol` is not mangled, or uses more of C++ than a builtin can.
pub(crate) fn demangle(symbol: &str) -> Option<Prototype> {
    let mut parser = Parser { rest: symbol.strip_prefix("_Z")?, earlier: Vec::new() };
    let (name, mut params) = (parser.name()?.to_owned(), Vec::new());
    if parser.rest != "v" {
        while !parser.rest.is_empty() {
            params.push(parser.qualified_type(0)?.1);
        }
    }
    Some(Prototype { name, params })
}

impl SourceType {
    /// The type of a number's lanes, or of those that a pointer points to.
    pub(crate) fn scalar(&self) -> Option<ScalarType> {
        match self {
            Self::Number(scalar, _) => Some(*scalar),
            Self::Pointer(_, target) => target.scalar(),
            Self::Named(_) => None,
        }
    }
}

type Qualified = (AddressSpace, SourceType);

struct Parser<'a> {
    rest: &'a str,
    /// The compound types so far, which `S_`, `S0_`, `S1_` and so on stand for.
    earlier: Vec<Qualified>,
}

impl<'a> Parser<'a> {
    /// No builtin's parameter nests nearly this deep.
    const DEPTH_LIMIT: u32 = 16;

    fn qualified_type(&mut self, depth: u32) -> Option<Qualified> {
        let plain = |ty| (AddressSpace::Private, ty);
        if depth > Self::DEPTH_LIMIT {
            return None;
        } else if let Some(ty) = self.fundamental() {
            return Some(plain(ty));
        } else if self.eat("S") {
            let (number, rest) = self.rest.split_once('_')?;
            self.rest = rest;
            let index = match number {
                "" => 0,
                _ => usize::from_str_radix(number, 36).ok()?.checked_add(1)?,
            };
            return self.earlier.get(index).cloned();
        }
        let compound = if self.eat("Dv") {
            let lanes = self.number()?.try_into().ok().filter(|_| self.eat("_"))?;
            plain(SourceType::Number(self.fundamental()?.scalar()?, lanes))
        } else if self.eat("P") {
            let (space, target) = self.qualified_type(depth + 1)?;
            plain(SourceType::Pointer(space, target.into()))
        } else if self.eat("U7_Atomic") {
            self.qualified_type(depth + 1)?
        } else if self.rest.starts_with(['U', 'r', 'V', 'K']) {
            let space = if self.eat("U") { self.address_space()? } else { AddressSpace::Private };
            self.rest = self.rest.trim_start_matches(['r', 'V', 'K']);
            (space, self.qualified_type(depth + 1)?.1)
        } else {
            plain(SourceType::Named(self.name()?.to_owned()))
        };
        self.earlier.push(compound.clone());
        Some(compound)
    }

    fn fundamental(&mut self) -> Option<SourceType> {
        use ScalarType::*;
        #[rustfmt::skip]
        const NUMBERS: [(&str, ScalarType); 15] = [
            ("c", I8), ("a", I8), ("h", U8), ("s", I16), ("t", U16), ("i", I32), ("j", U32),
            ("l", I64), ("m", U64), ("x", I64), ("y", U64),
            ("Dh", F16), ("DF16_", F16), ("f", F32), ("d", F64),
        ];
        if let Some((_, scalar)) = NUMBERS.into_iter().find(|(code, _)| self.eat(code)) {
            return Some(SourceType::Number(scalar, 1));
        }
        let others = [("v", "void"), ("b", "bool"), ("z", "...")];
        let (_, name) = others.into_iter().find(|(code, _)| self.eat(code))?;
        Some(SourceType::Named(name.to_owned()))
    }

    fn address_space(&mut self) -> Option<AddressSpace> {
        AddressSpace::from_number(self.name()?.strip_prefix("AS")?.parse().ok()?)
    }

    /// A length, and that many characters.
    fn name(&mut self) -> Option<&'a str> {
        let len = self.number()?;
        let (name, rest) = self.rest.split_at_checked(len)?;
        self.rest = rest;
        Some(name)
    }

    fn number(&mut self) -> Option<usize> {
        let digits = self.rest.bytes().take_while(u8::is_ascii_digit).count();
        let (number, rest) = self.rest.split_at(digits);
        self.rest = rest;
        number.parse().ok()
    }

    fn eat(&mut self, prefix: &str) -> bool {
        self.rest.strip_prefix(prefix).map(|rest| self.rest = rest).is_some()
    }
}

impl fmt::Display for Prototype {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let params: Vec<_> = self.params.iter().map(SourceType::to_string).collect();
        write!(f, "{}({})", self.name, params.join(", "))
    }
}

impl fmt::Display for SourceType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(scalar, 1) => write!(f, "{scalar}"),
            Self::Number(scalar, lanes) => write!(f, "{scalar}{lanes}"),
            Self::Pointer(space, target) => write!(f, "{space} {target}*"),
            Self::Named(name) => f.write_str(name),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::demangle;

    #[test]
    fn reads_what_clang_writes() {
        for (symbol, prototype) in [
            ("_Z12get_work_dimv", "get_work_dim()"),
            ("_Z5clampDv4_fff", "clamp(float4, float, float)"),
            ("_Z6selectDv2_DhS_Dv2_t", "select(half2, half2, ushort2)"),
            ("_Z6remquoDv3_dS_PU3AS3Dv3_i", "remquo(double3, double3, local int3*)"),
            ("_Z5fractDv8_fPS_", "fract(float8, private float8*)"),
            (
                "_Z1fPU3AS1VU7_AtomicjPU3AS4jS3_S1_",
                "f(global uint*, generic uint*, generic uint*, global uint*)",
            ),
            ("_Z1f12memory_orderS_12memory_scope", "f(memory_order, memory_order, memory_scope)"),
        ] {
            assert_eq!(demangle(symbol).unwrap().to_string(), prototype);
        }
    }

    #[test]
    fn refuses_what_is_malformed() {
        let deep = format!("_Z1f{}i", "P".repeat(100_000));
        for symbol in ["sin", "_Z", "_Z9sin", "_Z1é", "_Z1fS_", "_Z1fDv4", "_Z1fPU3AS9i", &deep] {
            assert_eq!(demangle(symbol), None);
        }
    }
}
