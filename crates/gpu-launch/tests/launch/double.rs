//! Puts a library written in C in the place of a vendor's.

use std::env;
use std::path::Path;
use std::process::Command;

const IS_CHILD: &str = "KERNELSMITH_TEST_DOUBLE";

/// Runs `test` where `library` is what `source`, in this folder, compiles to with `flags`.
///
/// A process loads a driver only once, so the calling test is started again in a child.
pub(crate) fn with_double(library: &str, source: &str, flags: &[&str], test: impl FnOnce()) {
    if env::var_os(IS_CHILD).is_some() {
        return test();
    }
    let folder = tempfile::tempdir().unwrap();
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/launch").join(source);
    let mut cc = Command::new("cc");
    cc.args(["-shared", "-fPIC", "-Wall", "-Werror", "-pthread"]).args(flags).arg(source);
    succeed(cc.arg("-o").arg(folder.path().join(library)));

    let mut child = Command::new(env::current_exe().unwrap());
    child.args([
        "--exact",
        std::thread::current().name().expect("tests have names"),
        "--nocapture",
    ]);
    let printed = succeed(child.env(IS_CHILD, "1").env("LD_LIBRARY_PATH", folder.path()));
    assert!(printed.contains("1 passed"), "{printed}");
}

fn succeed(command: &mut Command) -> String {
    let output = command.output().unwrap();
    let printed = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert!(output.status.success(), "{command:?} ended with {}:\n{printed}", output.status);
    printed
}
