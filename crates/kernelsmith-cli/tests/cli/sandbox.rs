//! An empty folder to run commands in.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

const PROGRAM: &str = env!("CARGO_BIN_EXE_kernelsmith");

/// The kernel `scale`, with a second one beside it.
pub(crate) const SCALE: &str = "\
kernel void scale(global float *out, global const float *in, float gain) {
    size_t i = get_global_id(0);
    out[i] = gain * in[i];
}
kernel void wipe(global int *out) { out[get_global_id(0)] = 0; }
";

pub(crate) struct Sandbox {
    folder: TempDir,
    /// Variables to set for each command.
    pub(crate) env: Vec<(&'static str, &'static str)>,
}

impl Sandbox {
    /// A folder with `source` as `k.cl`, and the floats 1 to 4 as `in.npy`.
    pub(crate) fn new(source: &str) -> Self {
        let sandbox = Self { folder: TempDir::new().unwrap(), env: Vec::new() };
        sandbox.write("k.cl", source);
        sandbox.write("in.npy", npy("<f4", "(2, 2)", &[1.0f32, 2.0, 3.0, 4.0]));
        sandbox
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub(crate) fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        fs::write(self.path(name), bytes).unwrap();
    }

    pub(crate) fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    pub(crate) fn files(&self) -> Vec<String> {
        let entries = fs::read_dir(self.folder.path()).unwrap();
        let mut names: Vec<_> =
            entries.map(|e| e.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    /// The exit status, standard output and standard error of a command of words.
    pub(crate) fn run(&self, words: &str) -> (Option<i32>, String, String) {
        outcome(&mut self.command(words))
    }

    pub(crate) fn command(&self, words: &str) -> Command {
        let mut command = Command::new(PROGRAM);
        command.envs(self.env.iter().copied()).current_dir(&self.folder);
        command.args(words.split_whitespace());
        command
    }

    /// Like [`run`](Self::run), for a bash script that stops at its first failure.
    pub(crate) fn shell(&self, script: &str) -> (Option<i32>, String, String) {
        let folder = Path::new(PROGRAM).parent().unwrap().display();
        let mut command = Command::new("bash");
        command.env("PATH", format!("{folder}:{}", std::env::var("PATH").unwrap()));
        command.env("HOME", self.folder.path()).envs(self.env.iter().copied());
        outcome(command.current_dir(&self.folder).args(["-eo", "pipefail", "-c", script]))
    }

    pub(crate) fn write_program(&self, name: &str, script: &str) {
        // A file that this process has open for writing, in any thread's fork, cannot be run.
        self.write("draft", format!("#!/bin/sh\n{script}\n"));
        assert_eq!(self.shell(&format!("install draft {name}; rm draft")).0, Some(0));
    }

    /// The standard output of a command that must succeed.
    #[track_caller]
    pub(crate) fn succeeds(&self, words: &str) -> String {
        let (status, stdout, stderr) = self.run(words);
        assert_eq!(status, Some(0), "{words}\n{stderr}");
        stdout
    }

    /// Runs a command that must end with status 1, and say each of `phrases`.
    #[track_caller]
    pub(crate) fn refuses(&self, words: &str, phrases: &[&str]) {
        let (status, _, stderr) = self.run(words);
        assert_eq!(status, Some(1), "{words}\n{stderr}");
        assert!(phrases.iter().all(|phrase| stderr.contains(phrase)), "{words}\n{stderr}");
    }
}

fn outcome(command: &mut Command) -> (Option<i32>, String, String) {
    let output = command.output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    (output.status.code(), text(output.stdout), text(output.stderr))
}

/// What `numpy.save` writes for a small array.
pub(crate) fn npy<T: bytemuck::Pod>(descr: &str, shape: &str, data: &[T]) -> Vec<u8> {
    let header = format!("{{'descr': '{descr}', 'fortran_order': False, 'shape': {shape}, }}");
    let header = format!("{header:117}\n");
    [b"\x93NUMPY\x01\x00\x76\x00", header.as_bytes(), bytemuck::cast_slice(data)].concat()
}
