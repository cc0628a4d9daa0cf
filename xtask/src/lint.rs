//! `cargo xtask lint`

use anyhow::Result;

use crate::{shell, system};

pub(crate) fn run() -> Result<()> {
    system::require(system::BUILD)?;
    shell::run(&mut shell::cargo(&["fmt", "--all", "--check"]))?;
    let everything = ["--workspace", "--all-features"];
    let deny = ["--all-targets", "--", "--deny", "warnings"];
    shell::run(shell::cargo(&["clippy"]).args(everything).args(deny))?;
    let mut doc = shell::cargo(&["doc", "--no-deps"]);
    shell::run(doc.args(everything).env("RUSTDOCFLAGS", "--deny warnings"))
}
