//! A compiled kernel, as it is stored and shipped.

use std::fs;
use std::path::{Path, PathBuf};

use crate::{DeviceError, LaunchDescription};

/// What a back end makes: code in the target's own format, and how to launch it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Binary {
    /// An object file, PTX text, a code object, SPIR-V or a native binary for an Intel GPU.
    pub code: Vec<u8>,
    /// All else that a launcher needs.
    pub description: LaunchDescription,
}

impl Binary {
    /// Joins code and its description, as when both are built into a program.
    pub fn new(code: Vec<u8>, description: LaunchDescription) -> Self {
        Self { code, description }
    }

    /// Reads the two files that `kernelsmith build -o PATH` writes: the [`code`](Self::code), and
    /// [`LaunchDescription::to_json`] at [`description_path`](Self::description_path).
    pub fn read(path: impl AsRef<Path>) -> Result<Self, DeviceError> {
        let read = |path: &Path| {
            fs::read(path).map_err(|source| DeviceError::Read { path: path.into(), source })
        };
        let (code, json) = (read(path.as_ref())?, read(&Self::description_path(path))?);
        Ok(Self {
            code,
            description: LaunchDescription::from_json(&String::from_utf8_lossy(&json))?,
        })
    }

    /// Where the description of the code at `path` is stored: at `PATH.json`.
    pub fn description_path(path: impl AsRef<Path>) -> PathBuf {
        path.as_ref().with_added_extension("json")
    }
}
