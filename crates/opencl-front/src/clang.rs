//! Runs clang to turn OpenCL C into an unoptimised SPIR module.
//!
//! The source goes in through a pipe, which `-remap-file` puts in the place of the user's file. So
//! messages, line tables and `#include` behave as if clang had read that file, and no source is
//! written to disk. The compiler proper (`-cc1`) is called without the driver, so that no
//! configuration file or distribution's default changes what it emits.

use std::ffi::OsString;
use std::io::ErrorKind;
use std::os::fd::AsRawFd;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use ir_core::Module;
use ir_core::internal::cache::FileStamp;

use crate::cached::Entry;
use crate::exchange::{exchange, is_bitcode};
use crate::limits::{self, Allowance};
use crate::options::bad_option;
use crate::{EXTENSIONS, Error, FEATURES, Options, Result, Standard, Warnings, hints};

/// Gives what `take` makes of the module, and the warnings.
pub(crate) fn run<T>(
    name: &str,
    source: &[u8],
    options: &Options,
    take: impl Fn(Module) -> Result<T>,
) -> Result<(T, String)> {
    // SAFETY: this is whole bitcode from LLVM's writer in clang, or a checked copy.
    #[expect(unsafe_code, reason = "the guard for damaged bitcode costs a process")]
    let read = |bitcode: &[u8]| take(unsafe { Module::parse_trusted(name, bitcode) }?);
    let mut early = None;
    limits::check_source(name, source)?;
    let (path, line_marker) = stand_in(name);
    let mut args = arguments(&path, options)?;
    let source = [line_marker.as_bytes(), source].concat();
    let stamp = candidates(options).into_iter().find_map(FileStamp::of_program);
    let entry =
        stamp.and_then(|clang| Entry::new(clang, &args, (&path, &source), &options.include_dirs));
    let (bitcode, warnings) = match entry.as_ref().and_then(Entry::get) {
        Some(found) => found,
        None => {
            // The list of headers goes to a file without a name, which no signal can leave behind.
            let keeping = entry.and_then(|entry| {
                let file = tempfile::tempfile().ok()?;
                Some((entry, format!("/proc/{}/fd/{}", std::process::id(), file.as_raw_fd()), file))
            });
            if let Some((_, listing, _)) = &keeping {
                let all = ["-sys-header-deps", "-fshow-skipped-includes", "-header-include-file"];
                args.extend(all.map(OsString::from).into_iter().chain([listing.into()]));
            }
            let (bitcode, warnings) = compile(&args, &source, options, |whole| {
                early = Some((whole.len(), read(whole)));
            })?;
            if let Some((entry, listing, _open)) = keeping
                && let Ok(listing) = std::fs::read(listing)
            {
                entry.put(&listing, &bitcode, &warnings);
            }
            (bitcode, warnings)
        }
    };
    match early {
        Some((len, taken)) if len == bitcode.len() => Ok((taken?, warnings)),
        _ => Ok((read(&bitcode)?, warnings)),
    }
}

/// The bitcode and the warnings.
fn compile(
    args: &[OsString],
    source: &[u8],
    options: &Options,
    on_bitcode: impl FnOnce(&[u8]),
) -> Result<(Vec<u8>, String)> {
    let (program, child) = spawn(args, options)?;
    let failed = |problem: String| Error::clang_failed(&program, problem);
    let allowance = Allowance::for_source(source);
    allowance.impose_on(&child);
    let output = exchange(child, source, on_bitcode).map_err(|error| failed(error.to_string()))?;
    let messages = String::from_utf8_lossy(&output.stderr).trim_end().to_owned();
    let first = messages.lines().next().unwrap_or_default();
    match output.status.code() {
        Some(0) if is_bitcode(&output.stdout) => Ok((output.stdout, messages)),
        Some(0) => Err(failed(format!("it wrote no bitcode. {NOT_CLANG}"))),
        Some(1)
            if first.starts_with("error: unknown")
                || first.contains("option") && first.contains("-cc1") =>
        {
            Err(failed(format!("{first}\n{NOT_CLANG}")))
        }
        Some(1) if messages.contains("error") => {
            Err(Error::Source(hints::append(messages, options.standard)))
        }
        _ => Err(allowance
            .blame(&output)
            .unwrap_or_else(|| failed(format!("{}\n{messages}", output.status)))),
    }
}

const NOT_CLANG: &str = "It is not clang 22. Install that (on Debian and Ubuntu, `apt install \
    clang-22`), or set KERNELSMITH_CLANG to its path";

const FIXED_ARGUMENTS: &[&str] = &[
    "-cc1",
    "-triple=spir64",
    "-emit-llvm-bc",
    // At -O0 every function would be `noinline`, and a C99 `inline` one would have no body.
    "-O2",
    "-disable-llvm-passes",
    "-disable-llvm-verifier",
    "-disable-free",
    // Lifetime markers route each `break` and `return` through a switch that cleans up.
    "-disable-lifetime-markers",
    // Kernels pun types and pass partly set vectors, and other compilers let them.
    "-relaxed-aliasing",
    "-no-enable-noundef-analysis",
    "-finclude-default-header",
    "-fdeclare-opencl-builtins",
    "-cl-kernel-arg-info",
    "-debug-info-kind=line-tables-only",
    "-dwarf-version=5",
    // With a real directory here, clang would cut its prefix from the names of files.
    "-fdebug-compilation-dir=.",
    // At clang's own limit, its stack has overflowed already.
    "-fbracket-depth",
    "1024",
    "-ferror-limit",
    "20",
    "-D__OPENCL_VERSION__=300",
];

/// Older compilers only warned of these.
const LENIENCE: &[&str] = &[
    "-Wno-error=incompatible-pointer-types",
    "-Wno-error=int-conversion",
    "-Wno-error=implicit-int",
    "-Wno-error=return-mismatch",
];

fn arguments(path: &str, options: &Options) -> Result<Vec<OsString>> {
    let mut args: Vec<OsString> = FIXED_ARGUMENTS.iter().map(OsString::from).collect();
    match options.warnings {
        Warnings::Ignore => args.extend(LENIENCE.iter().chain(&["-w"]).map(OsString::from)),
        Warnings::Report => args.extend(LENIENCE.iter().map(OsString::from)),
        Warnings::Deny => args.push("-Werror".into()),
    }
    args.push(format!("-cl-std=CL{}", options.standard).into());
    let features = FEATURES.iter().filter(|_| options.standard >= Standard::V2_0);
    let enabled: String = EXTENSIONS.iter().chain(features).map(|it| format!(",+{it}")).collect();
    args.push(format!("-cl-ext=-all{enabled}").into());

    let fuses =
        options.mad_enable || options.unsafe_math_optimizations || options.fast_relaxed_math;
    let switches = [
        (options.single_precision_constant, "-cl-single-precision-constant"),
        (options.denorms_are_zero, "-fdenormal-fp-math-f32=preserve-sign"),
        (options.correctly_rounded_divide_sqrt, "-cl-fp32-correctly-rounded-divide-sqrt"),
        (options.mad_enable, "-cl-mad-enable"),
        (options.no_signed_zeros, "-cl-no-signed-zeros"),
        (options.unsafe_math_optimizations, "-cl-unsafe-math-optimizations"),
        (options.finite_math_only, "-cl-finite-math-only"),
        (options.finite_math_only, "-menable-no-infs"),
        (options.finite_math_only, "-menable-no-nans"),
        (options.fast_relaxed_math, "-cl-fast-relaxed-math"),
        (options.uniform_work_group_size, "-cl-uniform-work-group-size"),
        (true, if fuses { "-ffp-contract=fast" } else { "-ffp-contract=on" }),
    ];
    args.extend(switches.into_iter().filter(|(on, _)| *on).map(|(_, switch)| switch.into()));

    // Values are joined to their options, so that none is taken for an option itself.
    for define in &options.defines {
        if define.is_empty() || define.contains(['\0', '\n']) {
            return Err(bad_option(&format!("-D{define}"), "is not a macro's definition"));
        }
        args.push(format!("-D{define}").into());
    }
    for dir in &options.include_dirs {
        let mut arg = OsString::from("-I");
        arg.push(if dir.as_os_str().is_empty() { ".".as_ref() } else { dir.as_os_str() });
        args.push(arg);
    }
    let file = path.rsplit('/').next().unwrap_or(path);
    args.extend(["-main-file-name", file.trim_start_matches('@')].map(OsString::from));
    let remap = format!("{path};/dev/stdin");
    args.extend(["-o", "-", "-x", "cl", "-remap-file", &remap, path].map(OsString::from));
    Ok(args)
}

/// The path that clang is to compile, and a line to put before the source. That is `name` and
/// nothing, unless clang's command line cannot carry `name`.
fn stand_in(name: &str) -> (String, String) {
    let carried = |path: &str| !path.contains([';', '\0']) && !path.starts_with(['-', '@']);
    if carried(name) && !name.is_empty() && !std::path::Path::new(name).is_dir() {
        return (name.to_owned(), String::new());
    }
    let folder = name.rsplit_once('/').map_or(".", |(folder, _)| folder);
    let folder = if folder.starts_with(['-', '@']) { &format!("./{folder}") } else { folder };
    let escaped: String = name.bytes().map(|byte| format!("\\{byte:03o}")).collect();
    let folder = if carried(folder) { folder } else { "." };
    (format!("{folder}/<source>"), format!("#line 1 \"{escaped}\"\n"))
}

fn candidates(options: &Options) -> Vec<PathBuf> {
    let from_environment = std::env::var_os("KERNELSMITH_CLANG").filter(|path| !path.is_empty());
    match options.clang.clone().or(from_environment.map(PathBuf::from)) {
        Some(chosen) => vec![chosen],
        None => ["clang-22", "/usr/lib/llvm-22/bin/clang", "clang"].map(PathBuf::from).into(),
    }
}

/// Starts the first clang that exists, and gives its name too.
fn spawn(args: &[OsString], options: &Options) -> Result<(String, Child)> {
    let mut tried = Vec::new();
    for candidate in candidates(options) {
        let program = candidate.display().to_string();
        let mut command = Command::new(candidate);
        command.args(args).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        match command.spawn() {
            Ok(child) => return Ok((program, child)),
            Err(error) if error.kind() == ErrorKind::NotFound => tried.push(program),
            Err(error) => return Err(Error::clang_failed(&program, error)),
        }
    }
    Err(Error::clang_missing(&tried))
}
