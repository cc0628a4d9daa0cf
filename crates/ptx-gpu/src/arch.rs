//! The generations of NVIDIA's GPUs.

use std::fmt;
use std::str::FromStr;

use ir_core::{Error, OptLevel, TargetMachine};

const NAMES: &[&str] = &[
    "sm_60", "sm_61", "sm_62", "sm_70", "sm_72", "sm_75", "sm_80", "sm_86", "sm_87", "sm_89",
    "sm_90", "sm_90a", "sm_100", "sm_103", "sm_120", "sm_121",
];

/// A compute capability, parsed from a name such as `sm_90`. Later GPUs run its PTX too, unless
/// the name ends in `a`. The default is `sm_75`, the oldest that CUDA 13 still assembles for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Arch(&'static str);

impl Arch {
    /// Every architecture, oldest first.
    pub fn all() -> impl Iterator<Item = Self> {
        NAMES.iter().copied().map(Self)
    }

    /// Such as 90 for `sm_90a`.
    pub(crate) fn number(self) -> u32 {
        self.0.trim_matches(|c: char| !c.is_ascii_digit()).parse().unwrap_or(0)
    }

    pub(crate) fn target_machine(self) -> TargetMachine {
        let mut target = TargetMachine::new("nvptx64-nvidia-cuda", self.0);
        target.opt_level = OptLevel::O3;
        // The PTX version that LLVM picks for these lacks the warp operations that take a mask.
        if self.number() < 70 {
            target.features = "+ptx60".to_owned();
        }
        target
    }
}

impl Default for Arch {
    fn default() -> Self {
        Self("sm_75")
    }
}

impl FromStr for Arch {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        let found = Self::all().find(|arch| arch.0.eq_ignore_ascii_case(name));
        found.ok_or_else(|| Error::UnknownArch {
            target: "ptx",
            name: name.to_owned(),
            hint: format!("choose one of {}", NAMES.join(", ")),
        })
    }
}

impl fmt::Display for Arch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0)
    }
}
