//! `kernelsmith completions`

use anyhow::Result;
use clap_complete::Shell;

use crate::console::Console;

/// Prints a script that makes a shell complete commands, options and values.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  mkdir -p ~/.local/share/bash-completion/completions
  kernelsmith completions bash > ~/.local/share/bash-completion/completions/kernelsmith

  mkdir -p ~/.config/fish/completions
  kernelsmith completions fish > ~/.config/fish/completions/kernelsmith.fish

  # For zsh, with ~/.zfunc in $fpath
  mkdir -p ~/.zfunc
  kernelsmith completions zsh > ~/.zfunc/_kernelsmith")]
pub(crate) struct Completions {
    /// The shell
    shell: Shell,
}

impl Completions {
    pub(crate) fn execute(self, mut command: clap::Command) -> Result<()> {
        let (name, mut script) = (command.get_name().to_owned(), Vec::new());
        clap_complete::generate(self.shell, &mut command, name, &mut script);
        Console::Stdout.print_line(String::from_utf8(script)?.trim_end())
    }
}
