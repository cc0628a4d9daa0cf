//! `cargo xtask lint`

use anyhow::Result;

use crate::{docs, shell, system};

pub(crate) fn run() -> Result<()> {
    system::require(system::BUILD)?;
    shell::run(&mut shell::cargo(&["fmt", "--all", "--check"]))?;
    let everything = ["--workspace", "--all-features"];
    let deny = ["--all-targets", "--", "--deny", "warnings"];
    shell::run(shell::cargo(&["clippy"]).args(everything).args(deny))?;
    docs::rustdoc()
}
