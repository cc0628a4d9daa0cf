//! All that a launcher must know about compiled code.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{DeviceError, Hidden, ProgramVariables, Signature, amdgpu, printf, vulkan};

/// How to launch a compiled kernel. It is stored as JSON beside the kernel's binary.
///
/// ```
/// use kernel_abi::{LaunchDescription, Signature};
///
/// let description = LaunchDescription::new("cpu", "AVX2", Signature::new("nothing", vec![]));
/// assert_eq!(LaunchDescription::from_json(&description.to_json())?, description);
/// # Ok::<(), kernel_abi::DeviceError>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct LaunchDescription {
    /// The version of this format.
    pub version: u32,
    /// The kind of code, such as `cpu` or `ptx`.
    pub target: String,
    /// The ISA or GPU that it was compiled for, as the target's `Arch` spells it.
    pub arch: String,
    /// The symbol to call.
    pub entry: String,
    /// The parameters that the user fills.
    pub signature: Signature,
    /// The parameters after those, which the device fills.
    pub hidden: Hidden,
    /// How to read what the kernel prints, if it does.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub printf: Option<printf::Table>,
    /// The program-scope variables, if the kernel uses any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub variables: Option<ProgramVariables>,
    /// Whether images are passed as descriptors and samplers as bits, to be sampled in software.
    pub software_images: bool,
    /// Whether the code checks every memory access.
    pub checked: bool,
    /// The number of work-items in a sub-group.
    pub sub_group_size: u32,
    /// Whether subnormal floats may count as zero.
    pub flush_denormals: bool,
    /// How to bind and dispatch SPIR-V for Vulkan, if that is the target.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub vulkan: Option<vulkan::Reflection>,
    /// Where the arguments of an AMD code object lie, if that is the target.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub amdgpu: Option<amdgpu::Layout>,
    /// What only this target's launcher needs.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub properties: BTreeMap<String, serde_json::Value>,
}

impl LaunchDescription {
    /// The version of the format that this crate writes. It reads all earlier ones too.
    pub const VERSION: u32 = 1;

    /// The description of unchecked code, named as its kernel, with sub-groups of one work-item.
    pub fn new(target: impl Into<String>, arch: impl Into<String>, signature: Signature) -> Self {
        Self {
            version: Self::VERSION,
            target: target.into(),
            arch: arch.into(),
            entry: signature.name.clone(),
            signature,
            hidden: Hidden::default(),
            printf: None,
            variables: None,
            software_images: false,
            checked: false,
            sub_group_size: 1,
            flush_denormals: false,
            vulkan: None,
            amdgpu: None,
            properties: BTreeMap::new(),
        }
    }

    /// The stored form.
    pub fn to_json(&self) -> String {
        serde_json::to_string_pretty(self).expect("every key is a string") + "\n"
    }

    /// Reads the stored form.
    pub fn from_json(json: &str) -> Result<Self, DeviceError> {
        #[derive(Deserialize)]
        struct Versioned {
            version: u32,
        }

        let invalid = |error: serde_json::Error| DeviceError::Description(error.to_string());
        let json = json.trim_start_matches('\u{feff}');
        // The version comes first, since a later format may differ in any other field.
        match serde_json::from_str::<Versioned>(json).map_err(invalid)?.version {
            1..=Self::VERSION => {
                let description = serde_json::from_str(json).map_err(invalid)?;
                crate::consistency::check(&description)
                    .map_err(|why| DeviceError::Description(why.to_owned()))?;
                Ok(description)
            }
            other => Err(DeviceError::Description(format!(
                "it has version {other}, and the latest known is {}; update this program, or \
                 build the kernel again",
                Self::VERSION
            ))),
        }
    }
}
