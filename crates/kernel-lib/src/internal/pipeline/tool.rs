//! Finds and runs the outside programs that back ends need.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs, io};

use ir_core::{Error, Result};
use tempfile::TempDir;

/// An installed program.
#[derive(Clone, Debug)]
pub struct Tool(PathBuf);

impl Tool {
    /// The program that the environment's `variable` names, or else the first of `names` that
    /// exists. A bare name is looked for on the `PATH`. `package` is what the error says to install.
    pub fn find(variable: &str, names: &[&str], package: &str) -> Result<Self> {
        let named = env::var_os(variable).filter(|name| !name.is_empty());
        let names: Vec<PathBuf> = match named {
            Some(name) => vec![name.into()],
            None => names.iter().map(PathBuf::from).collect(),
        };
        names.iter().find_map(|name| locate(name)).map(Self).ok_or_else(|| Error::MissingTool {
            tool: names.first().map(|name| name.display().to_string()).unwrap_or_default(),
            hint: format!("install {package}, or name the program in {variable}"),
        })
    }

    /// Where it is.
    pub fn path(&self) -> &Path {
        &self.0
    }

    /// Prepares a run in a new folder that holds `input` as `file`.
    ///
    /// Arguments can then be fixed names, so no path of the user's is ever read as an option, and
    /// whatever else the program leaves where it runs goes with the folder.
    pub fn job(&self, file: &str, input: &[u8]) -> Result<Job<'_>> {
        let refused = |error| Error::Io(format!("cannot write a temporary file: {error}"));
        let folder = tempfile::tempdir().map_err(refused)?;
        fs::write(folder.path().join(file), input).map_err(refused)?;
        let mut command = Command::new(&self.0);
        command.current_dir(&folder).stdin(Stdio::null());
        Ok(Job { tool: self, folder, command })
    }

    /// The error for a run of it that went wrong.
    pub fn failed(&self, log: impl ToString) -> Error {
        Error::ToolFailed { tool: self.0.display().to_string(), log: log.to_string() }
    }
}

/// The path is absolute, since the program runs in another folder.
fn locate(name: &Path) -> Option<PathBuf> {
    let found = if name.components().count() > 1 {
        Some(name.to_owned()).filter(|path| path.is_file())
    } else {
        let folders = env::var_os("PATH")?;
        env::split_paths(&folders).map(|folder| folder.join(name)).find(|path| path.is_file())
    };
    std::path::absolute(found?).ok()
}

/// One run of a [`Tool`].
#[derive(Debug)]
pub struct Job<'t> {
    tool: &'t Tool,
    folder: TempDir,
    /// The command, for the caller to add arguments to.
    pub command: Command,
}

impl Job<'_> {
    /// Runs the command, and gives all that it printed.
    pub fn run(&mut self) -> Result<String> {
        let output = self.command.output().map_err(|error| self.tool.failed(error))?;
        let log = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        if output.status.success() {
            return Ok(log);
        }
        Err(self.tool.failed(format!("it ended with {}: {}", output.status, log.trim())))
    }

    /// Where it runs.
    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// A file that it wrote.
    pub fn read(&self, file: &str) -> Result<Vec<u8>> {
        let unread =
            |error: io::Error| self.tool.failed(format!("cannot read its {file}: {error}"));
        fs::read(self.folder().join(file)).map_err(unread)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_missing_program_and_a_failing_one_are_told_apart() {
        let find = |names| Tool::find("KERNELSMITH_UNSET", names, "the-package");
        let error = find(&["no-such-program", "no/such/path"]).unwrap_err();
        assert!(matches!(&error, Error::MissingTool { tool, .. } if tool == "no-such-program"));
        assert!(error.to_string().contains("install the-package"), "{error}");

        let cat = find(&["no-such-program", "cat"]).unwrap();
        let mut job = cat.job("input", b"some text").unwrap();
        job.command.arg("input");
        assert_eq!(job.run().unwrap(), "some text");
        job.command.arg("absent");
        assert!(matches!(job.run(), Err(Error::ToolFailed { log, .. }) if log.contains("absent")));
    }
}
