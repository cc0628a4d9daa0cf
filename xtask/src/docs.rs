//! `cargo xtask docs` and `cargo xtask api`, which share one run of rustdoc with `lint`.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use crate::{fetch, shell, system};

const MDBOOK_VERSION: &str = "0.5.2";

#[derive(clap::Args)]
pub(crate) struct Generate {
    /// Rewrite the generated files that are out of date, instead of failing
    #[arg(long)]
    write: bool,
}

impl Generate {
    pub(crate) fn api(self) -> Result<()> {
        shell::run(&mut self.tool("api")?)
    }

    pub(crate) fn site(self) -> Result<()> {
        shell::run(self.tool("site")?.arg("--mdbook").arg(provide_mdbook()?))
    }

    /// Runs rustdoc, and gives the command that reads its output.
    fn tool(self, task: &str) -> Result<Command> {
        system::require(system::BUILD)?;
        rustdoc()?;
        let mut tool = shell::cargo(&["run", "--quiet", "--package", "doc-tools", "--", task]);
        tool.args(self.write.then_some("--write"));
        Ok(tool)
    }
}

/// Writes each crate's pages and its JSON, with warnings denied.
pub(crate) fn rustdoc() -> Result<()> {
    let mut doc = shell::cargo(&["doc", "--no-deps", "--workspace", "--all-features"]);
    doc.env("KERNELSMITH_RUSTDOC", env::var_os("RUSTDOC").unwrap_or_else(|| "rustdoc".into()));
    doc.env("RUSTDOC", Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name("ci/rustdoc.sh"));
    // The unused `cfg` keeps cargo from taking a plain run, which writes no JSON, for this one.
    shell::run(doc.env("RUSTDOCFLAGS", "--deny warnings --cfg with_json"))
}

/// The mdBook that `KERNELSMITH_MDBOOK` names, or conda-forge's, or else one that is built here.
fn provide_mdbook() -> Result<PathBuf> {
    if let Some(named) = fetch::named_by("KERNELSMITH_MDBOOK") {
        Ok(named)
    } else if fetch::find_conda().is_some() {
        fetch::conda_package(&format!("mdbook={MDBOOK_VERSION}"), "mdbook", "bin/mdbook")
    } else {
        let options = ["--no-default-features", "--features", "search"];
        fetch::cargo_program(&format!("mdbook@{MDBOOK_VERSION}"), &options, "mdbook")
    }
}
