//! The instruction sets that one object has code for.

use std::fmt;
use std::str::FromStr;

use ir_core::{Error, Result};

use crate::Isa;

/// One instruction set, or several among which the launcher chooses at run time.
///
/// It parses from `host`, which is the default, from names of [`Isa`]s with commas between, and
/// from `all`, which is [`every_level`](Self::every_level).
///
/// ```
/// let arch: cpu_jit::aot::Arch = "x64, avx2".parse()?;
/// assert_eq!(arch.to_string(), "AVX2,x64");
/// # Ok::<(), ir_core::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Arch(Vec<Isa>);

impl Arch {
    /// Each instruction set on its own, and then [`every_level`](Self::every_level).
    pub fn all() -> impl Iterator<Item = Self> {
        Isa::ALL.iter().map(|&isa| isa.into()).chain([Self::every_level()])
    }

    /// One instruction set for each level of x86-64, which together suit every machine.
    pub fn every_level() -> Self {
        Self(vec![Isa::Avx512, Isa::Avx2, Isa::Avx, Isa::Sse42, Isa::X64])
    }

    /// The instruction sets, the most capable first. There is at least one.
    pub fn isas(&self) -> &[Isa] {
        &self.0
    }
}

impl Default for Arch {
    fn default() -> Self {
        Isa::Host.into()
    }
}

impl From<Isa> for Arch {
    fn from(isa: Isa) -> Self {
        Self(vec![isa])
    }
}

/// With no instruction set, this is the default.
impl FromIterator<Isa> for Arch {
    fn from_iter<I: IntoIterator<Item = Isa>>(isas: I) -> Self {
        let mut isas = Vec::from_iter(isas);
        // A machine cannot be asked whether it is the one that `host` meant, so a choice is among
        // levels.
        if isas.len() > 1 {
            isas.iter_mut().for_each(|isa| *isa = isa.resolve());
        }
        isas.sort_by_key(|isa| std::cmp::Reverse(isa.rank()));
        isas.dedup();
        if isas.is_empty() { Self::default() } else { Self(isas) }
    }
}

impl FromStr for Arch {
    type Err = Error;

    fn from_str(names: &str) -> Result<Self> {
        if names == "all" {
            return Ok(Self::every_level());
        }
        let unknown = |name: &str| Error::UnknownArch {
            target: "cpu",
            name: name.to_owned(),
            hint: format!("choose `all`, or one or more of {}", Isa::names()),
        };
        let names = names.split_terminator(',').map(str::trim);
        names.map(|name| Isa::from_name(name).ok_or_else(|| unknown(name))).collect()
    }
}

impl fmt::Display for Arch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&Vec::from_iter(self.0.iter().map(|isa| isa.name())).join(","))
    }
}
