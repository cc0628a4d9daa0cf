//! Finds an MPI library by Debian's names, and starts its ranks on this machine alone.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};

/// The flags, for `--cflags` or `--libs`, of `mpich` or `openmpi`.
pub(crate) fn flags(library: &str, sort: &str) -> Result<Vec<String>> {
    let wrapper = format!("mpicc.{library}");
    let output = Command::new(&wrapper)
        .arg("-show")
        .output()
        .with_context(|| format!("cannot run {wrapper}"))?;
    ensure!(output.status.success(), "{wrapper} failed");
    let starts: &[_] = if sort == "--cflags" { &["-I"] } else { &["-L", "-l"] };
    let all = String::from_utf8(output.stdout)?;
    let wanted =
        all.split_whitespace().filter(|flag| starts.iter().any(|start| flag.starts_with(start)));
    Ok(wanted.map(str::to_owned).collect())
}

/// A command that runs `program` on `ranks` ranks, for five minutes at most. They talk through
/// shared memory, and to their launcher on the loopback interface.
pub(crate) fn mpirun(library: &str, ranks: u32, program: &Path) -> Command {
    let mut command = Command::new(format!("mpirun.{library}"));
    let options = match library {
        "openmpi" => {
            "--allow-run-as-root --oversubscribe --bind-to none --timeout 300 --mca pml ob1 \
             --mca btl self,vader --mca btl_vader_single_copy_mechanism none --mca plm isolated \
             --mca oob_tcp_if_include lo --mca mpi_yield_when_idle 1"
        }
        _ => "-launcher fork -hosts 127.0.0.1 -iface lo",
    };
    command.envs([
        ("MPIEXEC_TIMEOUT", "300"),
        ("UCX_TLS", "self,posix"),
        ("HWLOC_COMPONENTS", "-gl"),
    ]);
    command.args(options.split_whitespace()).args(["-n", &ranks.to_string()]).arg(program);
    command
}
