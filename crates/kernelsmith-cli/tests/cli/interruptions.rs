//! A full disk, a signal, a crash or a closed pipe leaves old outputs whole, and no litter.

use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command, Stdio};
use std::time::Duration;
use std::{fs, thread};

use crate::sandbox::Sandbox;

const RUN: &str = "run k.cl --global 1 --arg x=ramp:100000 --arg at=0 --out x=old.npy";

fn sandbox() -> Sandbox {
    let mut sandbox =
        Sandbox::new(r#"kernel void k(global int *x, long at) { x[at] = printf("ran\n"); }"#);
    sandbox.write("old.npy", "old");
    assert_eq!(sandbox.shell("mkdir tmp; mkfifo pipe").0, Some(0));
    sandbox.env.extend([("TMPDIR", "tmp"), ("KERNELSMITH_CACHE", "off")]);
    sandbox
}

#[track_caller]
fn assert_untouched(sandbox: &Sandbox) {
    assert_eq!(sandbox.read("old.npy"), b"old");
    assert_eq!(sandbox.files(), ["in.npy", "k.cl", "old.npy", "pipe", "tmp"]);
    assert_eq!(fs::read_dir(sandbox.path("tmp")).unwrap().count(), 0);
}

/// Starts a command, and sends it a signal once it is `ready`.
fn signal_when(mut command: Command, signal: i32, ready: impl Fn() -> bool) -> Child {
    let mut child = command.stdout(Stdio::null()).spawn().unwrap();
    let mut polls = 0..30_000;
    while !ready() {
        assert_eq!(child.try_wait().unwrap(), None);
        if polls.next().is_none() {
            child.kill().unwrap();
        }
        thread::sleep(Duration::from_millis(5));
    }
    let kill = format!("kill -{signal} {}", child.id());
    assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
    child
}

/// The same command, after `env` has set how it takes signals.
fn with_signals(setting: &str, command: &Command) -> Command {
    let mut outer = Command::new("env");
    outer.arg(setting).arg(command.get_program()).args(command.get_args());
    outer.envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))));
    outer.current_dir(command.get_current_dir().unwrap());
    outer
}

fn has_draft(sandbox: &Sandbox) -> bool {
    sandbox.files().iter().any(|name| name.starts_with('.'))
}

#[test]
fn a_signal_while_writing() {
    let sandbox = sandbox();
    // Nobody reads the pipe, so the program waits with its first output written.
    let run = sandbox.command(&format!("{RUN} --out x=pipe"));
    for signal in [1, 2, 15] {
        let command = with_signals("--default-signal", &run);
        let status = signal_when(command, signal, || has_draft(&sandbox)).wait().unwrap();
        assert_eq!(status.signal(), Some(signal));
        assert_untouched(&sandbox);
    }
}

#[test]
fn an_ignored_signal_stays_ignored() {
    let sandbox = sandbox();
    let run = with_signals("--ignore-signal=HUP", &sandbox.command(&format!("{RUN} --out x=pipe")));
    let mut child = signal_when(run, 1, || has_draft(&sandbox));
    let piped = sandbox.path("pipe");
    let reader = thread::spawn(|| fs::read(piped).unwrap());
    assert!(child.wait().unwrap().success());
    assert_eq!(reader.join().unwrap(), sandbox.read("old.npy"));
}

#[test]
fn a_signal_while_a_tool_runs() {
    for (tool, words) in
        [("KERNELSMITH_CLANG", RUN), ("KERNELSMITH_LLD", "build k.cl --target amdgpu -o old.npy")]
    {
        let mut sandbox = sandbox();
        // It lives only as long as the program that started it.
        sandbox.write_program(
            "tool",
            r#"touch "${0%/*}/started"; while kill -0 $PPID; do sleep 0.05; done 2> /dev/null"#,
        );
        sandbox.env.extend([(tool, "./tool"), ("KERNELSMITH_CACHE", "cache")]);
        let command = with_signals("--default-signal", &sandbox.command(words));
        let status = signal_when(command, 2, || sandbox.path("started").exists()).wait().unwrap();
        assert_eq!(status.signal(), Some(2));
        sandbox.shell("rm -rf tool started cache");
        assert_untouched(&sandbox);
    }
}

#[test]
fn a_disk_that_fills_up() {
    let sandbox = sandbox();
    // A limit on the size of files stops a write half way, and needs no privilege.
    for command in [RUN, "build k.cl --target cpu -o old.npy", "inspect k.cl --emit kernel=old.npy"]
    {
        let (status, _, stderr) = sandbox.shell(&format!("ulimit -f 1; kernelsmith {command}"));
        assert!(status == Some(1) && stderr.contains("cannot write old.npy"), "{stderr}");
        assert_untouched(&sandbox);
    }
}

#[test]
fn a_kernels_text_is_not_lost_in_silence() {
    let sandbox = sandbox();
    let (status, _, stderr) = sandbox.shell(&format!("kernelsmith {RUN} > /dev/full"));
    assert!(status == Some(1) && stderr.contains("No space"), "{stderr}");
    assert_untouched(&sandbox);
}

#[test]
fn a_kernel_that_crashes() {
    let sandbox = sandbox();
    let run = RUN.replace("at=0", "at=1000000000000000");
    sandbox.refuses(&format!("{run} --emit asm=k.s"), &["--device sim"]);
    assert_untouched(&sandbox);
}

#[test]
fn a_reader_that_leaves() {
    let sandbox = sandbox();
    let script = format!("head -c 1 pipe > /dev/null & kernelsmith {RUN} --out x=pipe");
    let (status, _, stderr) = sandbox.shell(&script);
    assert!(status == Some(1) && stderr.contains("cannot write pipe"), "{stderr}");
    assert_untouched(&sandbox);

    // Standard output is for looking at, so the run goes on without it.
    let outcome = sandbox.shell(&format!("kernelsmith {RUN} --print x | head -1"));
    assert_eq!(outcome, (Some(0), "ran\n".to_owned(), String::new()));
    assert_eq!(sandbox.read("old.npy").len(), 128 + 400_000);
}
