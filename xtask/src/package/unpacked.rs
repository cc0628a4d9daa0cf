//! Makes the packages, and a workspace of nothing but their contents.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::shell;

const REQUIRED_FILES: [&str; 3] = ["README.md", "LICENSE-APACHE", "LICENSE-MIT"];
const REQUIRED_KEYS: [&str; 5] = ["description", "readme", "keywords", "categories", "license"];

pub(super) struct Unpacked {
    pub(super) folder: PathBuf,
    /// The published crates, each of which has a subfolder.
    pub(super) names: Vec<String>,
}

impl Unpacked {
    pub(super) fn new(root: &Path, work: &Path) -> Result<Self> {
        let (archives, fresh) = (work.join("package"), work.join("fresh"));
        for folder in [&archives, &fresh].into_iter().filter(|folder| folder.exists()) {
            fs::remove_dir_all(folder)?;
        }
        let mut pack =
            shell::cargo(&["package", "--workspace", "--quiet", "--no-verify", "--allow-dirty"]);
        shell::run(pack.env("CARGO_TARGET_DIR", work))?;

        let this = Self { folder: work.join("sources"), names: published(root)? };
        let mut manifest = format!(
            "[workspace]\nresolver = \"3\"\nmembers = {:?}\n[patch.crates-io]\n",
            this.names
        );
        for name in &this.names {
            let archive = archives.join(format!("{name}-{}.crate", env!("CARGO_PKG_VERSION")));
            unpack(&archive, &fresh.join(name))?;
            manifest += &format!("{name} = {{ path = \"{name}\" }}\n");
        }
        fs::write(fresh.join("Cargo.toml"), manifest)?;
        fs::copy(root.join("Cargo.lock"), fresh.join("Cargo.lock"))?;
        mirror(&fresh, &this.folder)?;
        this.names.iter().try_for_each(|name| this.check_metadata(name))?;
        Ok(this)
    }

    /// A crate's features, besides `default`.
    pub(super) fn features(&self, name: &str) -> Result<Vec<String>> {
        let mut features = self.keys(name, "[features]")?;
        features.retain(|feature| feature != "default");
        Ok(features)
    }

    fn check_metadata(&self, name: &str) -> Result<()> {
        for file in REQUIRED_FILES {
            ensure!(self.folder.join(name).join(file).is_file(), "{name} has no {file}");
        }
        let keys = self.keys(name, "[package]")?;
        for key in REQUIRED_KEYS {
            ensure!(keys.iter().any(|given| given == key), "{name} has no `{key}`");
        }
        Ok(())
    }

    /// The keys of a table in a crate's manifest, where Cargo has put each at the start of a line.
    fn keys(&self, name: &str, header: &str) -> Result<Vec<String>> {
        let manifest = fs::read_to_string(self.folder.join(name).join("Cargo.toml"))?;
        let table = manifest.lines().skip_while(|&line| line != header).skip(1);
        let entries = table.take_while(|line| !line.starts_with('['));
        Ok(entries.filter_map(|line| Some(line.split_once(" = ")?.0.to_owned())).collect())
    }
}

fn published(root: &Path) -> Result<Vec<String>> {
    let mut names = Vec::new();
    for entry in root.join("crates").read_dir()? {
        let entry = entry?;
        let manifest = fs::read_to_string(entry.path().join("Cargo.toml"));
        if manifest.is_ok_and(|text| !text.contains("publish = false")) {
            names.push(entry.file_name().to_string_lossy().into_owned());
        }
    }
    names.sort();
    Ok(names)
}

fn unpack(archive: &Path, folder: &Path) -> Result<()> {
    fs::create_dir_all(folder)?;
    let mut tar = Command::new("tar");
    tar.args(["--extract", "--strip-components=1", "--file"]).arg(archive).current_dir(folder);
    shell::output(&mut tar)
        .map(drop)
        .with_context(|| format!("cannot unpack {}", archive.display()))
}

/// Makes `to` a copy of `from`. Cargo goes by time stamps, and a package's are all the same, so
/// just the files that differ are written.
fn mirror(from: &Path, to: &Path) -> Result<()> {
    if from.is_file() {
        let bytes = fs::read(from)?;
        if !fs::read(to).is_ok_and(|old| old == bytes) {
            fs::write(to, bytes)?;
        }
        return Ok(());
    }
    fs::create_dir_all(to)?;
    for old in to.read_dir()? {
        let old = old?;
        if !from.join(old.file_name()).exists() {
            fs::remove_file(old.path()).or_else(|_| fs::remove_dir_all(old.path()))?;
        }
    }
    for new in from.read_dir()? {
        let new = new?;
        mirror(&new.path(), &to.join(new.file_name()))?;
    }
    Ok(())
}
