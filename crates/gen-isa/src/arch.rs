//! What to compile for.

use std::fmt;
use std::str::FromStr;

use ir_core::{Error, Result};

use crate::Platform;

/// The kind of code, and what the device that runs it has.
///
/// It is spelled as `spirv`, as a [`Platform`] for that GPU's native code, or as `spirv:PLATFORM`
/// for SPIR-V that suits the GPU. `,-f16`, `,-f64`, `,-subgroups` and `,-fneg` each take a feature
/// away, and `,+f16` gives `half` arithmetic to plain `spirv`.
///
/// ```
/// let arch: gen_isa::Arch = "spirv:dg2,-f16".parse()?;
/// assert!(!arch.native && !arch.f16 && !arch.f64);
/// # Ok::<(), ir_core::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Arch {
    /// The GPU, whose limits are checked and whose occupancy chooses the SIMD width.
    pub platform: Option<Platform>,
    /// Whether ocloc turns the SPIR-V into the platform's own code.
    pub native: bool,
    /// Whether the device has `half` arithmetic. Without it, `half` is done in `float`.
    pub f16: bool,
    /// Whether it has `double` arithmetic. Without it, doubles are refused.
    pub f64: bool,
    /// Whether it has non-uniform sub-group operations. Without them, a sub-group is one work-item.
    pub sub_groups: bool,
    /// Whether a negated float survives a barrier, which on Intel's CPU runtime it does not.
    pub fneg: bool,
}

impl Arch {
    /// Plain SPIR-V, then the native code of every platform, oldest first.
    pub fn all() -> impl Iterator<Item = Self> {
        [Self::default()].into_iter().chain(Platform::ALL.iter().copied().map(Self::from))
    }
}

/// SPIR-V for any of Intel's GPUs that has what the kernel uses. It needs no extension for `half`.
impl Default for Arch {
    fn default() -> Self {
        Self { platform: None, native: false, f16: false, f64: true, sub_groups: true, fneg: true }
    }
}

/// The platform's native code.
impl From<Platform> for Arch {
    fn from(platform: Platform) -> Self {
        Self {
            platform: Some(platform),
            native: true,
            f16: true,
            f64: platform.f64,
            ..Self::default()
        }
    }
}

impl FromStr for Arch {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let lower_case = text.to_ascii_lowercase();
        let mut words = lower_case.split(',').map(str::trim);
        let mut arch = match words.next().unwrap_or_default() {
            "spirv" => Self::default(),
            name => match name.strip_prefix("spirv:") {
                Some(name) => Self { native: false, ..name.parse::<Platform>()?.into() },
                None => name.parse::<Platform>()?.into(),
            },
        };
        for word in words {
            match word {
                "+f16" => arch.f16 = true,
                "-f16" => arch.f16 = false,
                "-f64" => arch.f64 = false,
                "-subgroups" => arch.sub_groups = false,
                "-fneg" => arch.fneg = false,
                _ => {
                    let hint =
                        format!("`{word}` is none of +f16, -f16, -f64, -subgroups and -fneg");
                    return Err(Error::UnknownArch {
                        target: "intel",
                        name: text.to_owned(),
                        hint,
                    });
                }
            }
        }
        Ok(arch)
    }
}

impl fmt::Display for Arch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.platform {
            Some(platform) if self.native => write!(f, "{platform}")?,
            Some(platform) => write!(f, "spirv:{platform}")?,
            None => f.write_str("spirv")?,
        }
        if self.f16 && self.platform.is_none() {
            f.write_str(",+f16")?;
        }
        let f16 = self.f16 || self.platform.is_none();
        let f64 = self.f64 || self.platform.is_some_and(|platform| !platform.f64);
        let features =
            [(f16, "f16"), (f64, "f64"), (self.sub_groups, "subgroups"), (self.fneg, "fneg")];
        features.iter().filter(|it| !it.0).try_for_each(|(_, name)| write!(f, ",-{name}"))
    }
}
