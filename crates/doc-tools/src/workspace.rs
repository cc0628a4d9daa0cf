//! Where things are, and which crates are published.

use std::collections::BTreeMap;
use std::env;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use rustdoc_types::{Crate, FORMAT_VERSION};
use serde_json::Value;

use crate::files;

pub(crate) struct Workspace {
    pub(crate) root: PathBuf,
    pub(crate) target: PathBuf,
    /// The published libraries, by their packages' names.
    pub(crate) libraries: BTreeMap<String, Features>,
}

/// Each public Cargo feature's name, and whether it is on by default.
pub(crate) type Features = Vec<(String, bool)>;

impl Workspace {
    pub(crate) fn find() -> Result<Self> {
        let mut cargo = Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
        let output = cargo.args(["metadata", "--no-deps", "--format-version=1"]).output()?;
        ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        let metadata: Value = serde_json::from_slice(&output.stdout)?;

        let folder = |key| metadata[key].as_str().map(PathBuf::from).context(key);
        let has_library =
            |package: &Value| elements(&package["targets"]).any(|it| it["kind"][0] == "lib");
        let libraries = elements(&metadata["packages"])
            .filter(|package| package["publish"].is_null() && has_library(package))
            .filter_map(|package| Some((package["name"].as_str()?.to_owned(), features(package))))
            .collect();
        Ok(Self { root: folder("workspace_root")?, target: folder("target_directory")?, libraries })
    }

    pub(crate) fn rustdoc(&self) -> PathBuf {
        self.target.join("doc")
    }

    pub(crate) fn json_path(&self, library: &str) -> PathBuf {
        self.rustdoc().join(crate_name(library)).with_extension("json")
    }

    /// What rustdoc found in a library.
    pub(crate) fn json(&self, library: &str) -> Result<Crate> {
        let text = files::read(&self.json_path(library))?;
        let version = text.rsplit("\"format_version\":").next().unwrap_or_default();
        let version = version.trim_end().trim_end_matches('}');
        ensure!(
            version == FORMAT_VERSION.to_string(),
            "this toolchain's rustdoc writes JSON of format {version}, not {FORMAT_VERSION}; move \
             `public-api` and `rustdoc-types` in crates/doc-tools/Cargo.toml to releases for it"
        );
        Ok(serde_json::from_str(&text)?)
    }
}

/// A package's name in Rust paths.
pub(crate) fn crate_name(package: &str) -> String {
    package.replace('-', "_")
}

fn features(package: &Value) -> Features {
    let is_default = |name: &str| elements(&package["features"]["default"]).any(|it| it == name);
    let names = package["features"].as_object().into_iter().flat_map(|all| all.keys());
    let public = names.filter(|&name| name != "default" && !name.starts_with("internal-"));
    public.map(|name| (name.clone(), is_default(name))).collect()
}

fn elements(array: &Value) -> impl Iterator<Item = &Value> {
    array.as_array().into_iter().flatten()
}
