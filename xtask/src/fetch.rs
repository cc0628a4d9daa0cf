//! Fetches what Debian lacks from PyPI, conda-forge and crates.io, into folders under `target/`.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, ensure};

use crate::shell;

/// What the environment variable names, if it is set.
pub(crate) fn named_by(variable: &str) -> Option<PathBuf> {
    env::var_os(variable).filter(|path| !path.is_empty()).map(PathBuf::from)
}

/// Gives `path` among the Python modules of `package`.
pub(crate) fn python_package(package: &str, folder: &str, path: &str) -> Result<PathBuf> {
    provide(package, folder, path, |folder| {
        let mut pip = Command::new("python3");
        shell::run(pip.args(["-m", "pip", "install", "--quiet", package, "--target"]).arg(folder))
    })
}

/// Gives `path` in an environment with `packages`. Unlike `pip --target`, that keeps their `lib/`.
pub(crate) fn python_environment(packages: &[&str], folder: &str, path: &str) -> Result<PathBuf> {
    provide(packages[0], folder, path, |folder| {
        shell::run(Command::new("python3").args(["-m", "venv"]).arg(folder))?;
        let mut pip = Command::new(folder.join("bin/python"));
        shell::run(pip.args(["-m", "pip", "install", "--quiet", "--no-compile"]).args(packages))
    })
}

/// Gives `path` in an environment with a package of conda-forge's.
pub(crate) fn conda_package(package: &str, folder: &str, path: &str) -> Result<PathBuf> {
    provide(package, folder, path, |folder| {
        let mut conda = Command::new(find_conda().context("it needs micromamba or conda")?);
        conda.args(["create", "--yes", "--quiet", "--override-channels", "-c", "conda-forge"]);
        shell::run(conda.arg(package).arg("--prefix").arg(folder))
    })
}

pub(crate) fn find_conda() -> Option<PathBuf> {
    ["micromamba", "mamba", "conda"].into_iter().find_map(shell::find)
}

/// Gives the program `name` of a crate, which is built without optimisation to save time.
pub(crate) fn cargo_program(package: &str, options: &[&str], name: &str) -> Result<PathBuf> {
    provide(package, name, &format!("bin/{name}"), |folder| {
        let mut cargo = shell::cargo(&["install", "--locked", "--debug", package]);
        shell::run(cargo.args(options).arg("--root").arg(folder))
    })
}

/// A folder of this name under `target/`.
pub(crate) fn folder(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name("target").join(name)
}

/// Installs into an empty folder, unless an earlier installation there came to its end.
fn provide(
    what: &str,
    name: &str,
    path: &str,
    install: impl FnOnce(&Path) -> Result<()>,
) -> Result<PathBuf> {
    let folder = folder(name);
    let (stamp, path) = (folder.join(".fetched"), folder.join(path));
    if path.exists() && fs::read_to_string(&stamp).is_ok_and(|fetched| fetched == what) {
        return Ok(path);
    }
    eprintln!("Fetching {what}");
    if folder.exists() {
        fs::remove_dir_all(&folder)?;
    }
    install(&folder).with_context(|| format!("cannot install {what}"))?;
    ensure!(path.exists(), "{what} has no {}", path.display());
    fs::write(stamp, what)?;
    Ok(path)
}
