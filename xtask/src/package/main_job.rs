//! What a new user does first, with an installed program in an empty folder.

use std::path::Path;
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, ensure};

const SOURCE: &str = "kernel void square(global const float *x, global float *y) {
    size_t i = get_global_id(0);
    y[i] = x[i] * x[i];
}";

/// Commands, and what each prints.
const STEPS: [(&str, &str); 6] = [
    ("run k.cl --global 3 --arg x=list:1,2,3 --arg y=zeros:3 --print y", "y = [1.0, 4.0, 9.0]"),
    ("diff k.cl --active x,y -o d.ll", ""),
    (
        "run d.ll --device sim --global 3 --arg x=list:1,2,3 --arg d_x=zeros:3 --arg y=zeros:3 \
         --arg d_y=list:1,1,1 --print d_x",
        "d_x = [2.0, 4.0, 6.0]",
    ),
    ("build k.cl --target cpu -o k.o --header -", "square_launch("),
    ("build k.cl --target ptx -o -", ".entry square("),
    ("build k.cl --target vulkan --format text -o -", "OpEntryPoint GLCompute"),
];

pub(super) fn check(program: &Path) -> Result<()> {
    let folder = env::temp_dir().join(format!("kernelsmith-package-{}", std::process::id()));
    fs::create_dir(&folder)?;
    fs::write(folder.join("k.cl"), SOURCE)?;
    let outcome = STEPS.into_iter().try_for_each(|(words, expected)| {
        eprintln!("$ kernelsmith {words}");
        let mut command = Command::new(program);
        command.args(words.split(' ')).current_dir(&folder);
        // Cargo's variables could lead the program to libraries that a user's would not find.
        command.env_clear().env("HOME", &folder);
        command
            .envs(env::vars_os().filter(|(name, _)| name == "PATH" || name == "KERNELSMITH_CLANG"));
        let output = command.output().context("cannot start the installed program")?;
        let [stdout, stderr] =
            [&output.stdout, &output.stderr].map(|it| String::from_utf8_lossy(it));
        ensure!(output.status.success(), "it failed with {}:\n{stderr}", output.status);
        ensure!(stdout.contains(expected), "it did not print `{expected}`:\n{stdout}");
        Ok(())
    });
    fs::remove_dir_all(&folder)?;
    outcome
}
