//! Runs a test again in a process of its own, where it may crash, be debugged or count alone.

use std::process::{Command, Output};

const ROLE: &str = "CPU_JIT_TEST_ROLE";

/// In the second process, what it is to do.
pub(crate) fn role() -> Option<String> {
    std::env::var(ROLE).ok()
}

/// Runs the calling test with `role`, under the command `wrapper` if there is one.
pub(crate) fn command(role: &str, wrapper: &[&str]) -> Command {
    let this = std::env::current_exe().unwrap();
    let mut command = Command::new(wrapper.first().map_or(this.as_os_str(), |tool| tool.as_ref()));
    if let [_, options @ ..] = wrapper {
        command.args(options).arg(&this);
    }
    command
        .args(["--exact", std::thread::current().name().unwrap(), "--nocapture"])
        .env(ROLE, role);
    command
}

/// All that a command prints, which must succeed.
pub(crate) fn succeed(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    assert!(output.status.success(), "{command:?}: {}\n{}", output.status, printed(&output));
    printed(&output)
}

pub(crate) fn printed(output: &Output) -> String {
    String::from_utf8_lossy(&[&output.stdout[..], &output.stderr].concat()).into_owned()
}
