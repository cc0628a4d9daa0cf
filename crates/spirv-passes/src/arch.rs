//! The device that a module is for.

use std::fmt;
use std::str::FromStr;

use ir_core::abi::vulkan::Features;
use ir_core::{Error, Result};

type Preset = (&'static str, fn() -> Features);

const PRESETS: [Preset; 3] =
    [("desktop", Features::desktop), ("minimal", Features::default), ("webgpu", Features::web_gpu)];

/// A Vulkan device, by what it can do.
///
/// It is spelled as `desktop`, which is the default, as `minimal` for any Vulkan 1.1 device, as
/// `webgpu`, or as [`Features`] in JSON, where what is left out is as in `minimal`.
///
/// ```
/// let arch: spirv_passes::Arch = r#"{"f64": true, "sub_group_size": 32}"#.parse()?;
/// assert!(arch.features.f64 && !arch.features.i64);
/// # Ok::<(), ir_core::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Arch {
    /// What the device can do.
    pub features: Features,
}

impl Arch {
    /// Every architecture that has a name.
    pub fn all() -> impl Iterator<Item = Self> {
        PRESETS.into_iter().map(|(_, features)| features().into())
    }
}

impl Default for Arch {
    fn default() -> Self {
        Features::desktop().into()
    }
}

impl From<Features> for Arch {
    fn from(features: Features) -> Self {
        Self { features }
    }
}

impl FromStr for Arch {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let unknown = |hint| Error::UnknownArch { target: "vulkan", name: text.to_owned(), hint };
        if text.trim_start().starts_with('{') {
            let features = serde_json::from_str::<Features>(text);
            return features.map(Self::from).map_err(|error| unknown(error.to_string()));
        }
        let found = PRESETS.iter().find(|(name, _)| name.eq_ignore_ascii_case(text));
        found.map(|(_, features)| features().into()).ok_or_else(|| {
            unknown("choose desktop, minimal, webgpu, or a device's features as JSON".to_owned())
        })
    }
}

impl fmt::Display for Arch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match PRESETS.iter().find(|(_, features)| features() == self.features) {
            Some((name, _)) => f.write_str(name),
            None => f.write_str(&serde_json::to_string(&self.features).map_err(|_| fmt::Error)?),
        }
    }
}
