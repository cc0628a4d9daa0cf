//! The disk cache saves work, and never changes a result.

use std::fs::{self, File};
use std::os::unix::fs::PermissionsExt;
use std::time::{Duration, SystemTime};

use crate::sandbox::Sandbox;

const SOURCE: &str = "#include \"value.h\"\nkernel void k() { printf(\"%d\\n\", VALUE + EXTRA); }";
const RUN: &str = "run k.cl --global 1 -I first -I second -D EXTRA=0";

/// A sandbox whose clang counts its runs.
fn sandbox() -> Sandbox {
    let mut sandbox = Sandbox::new(SOURCE);
    let clang = std::env::var("KERNELSMITH_CLANG").unwrap_or("clang-22".to_owned());
    sandbox.write("clang", format!("#!/bin/sh\nprintf . >> runs\nexec {clang} \"$@\"\n"));
    fs::set_permissions(sandbox.path("clang"), fs::Permissions::from_mode(0o755)).unwrap();
    sandbox.env = vec![("KERNELSMITH_CACHE", "cache"), ("KERNELSMITH_CLANG", "./clang")];
    ["first", "second"].iter().for_each(|name| fs::create_dir(sandbox.path(name)).unwrap());
    define(&sandbox, "second/value.h", 1);
    sandbox
}

/// Writes a header that is old enough to be cached, and always has the same time stamp.
fn define(sandbox: &Sandbox, header: &str, value: u32) {
    write_old(sandbox, header, &format!("#define VALUE {value}\n"));
}

fn write_old(sandbox: &Sandbox, header: &str, text: &str) {
    sandbox.write(header, text);
    let long_ago = SystemTime::UNIX_EPOCH + Duration::from_secs(1 << 30);
    File::open(sandbox.path(header)).unwrap().set_modified(long_ago).unwrap();
}

fn entries(sandbox: &Sandbox) -> Vec<std::path::PathBuf> {
    let list = |folder: std::path::PathBuf| folder.read_dir().unwrap().map(|f| f.unwrap().path());
    list(sandbox.path("cache")).flat_map(list).collect()
}

#[test]
fn a_second_run_compiles_nothing_unless_the_entries_are_damaged() {
    use std::os::unix::fs::MetadataExt;
    let sandbox = sandbox();
    let inodes = || Vec::from_iter(entries(&sandbox).iter().map(|f| f.metadata().unwrap().ino()));
    assert_eq!(sandbox.succeeds(RUN), "1\n");
    let written = inodes();
    assert_eq!(sandbox.succeeds(RUN), "1\n");
    assert_eq!((sandbox.read("runs").len(), written.len(), inodes()), (1, 2, written));

    entries(&sandbox).iter().for_each(|entry| fs::write(entry, [7; 100]).unwrap());
    assert_eq!(sandbox.succeeds(RUN), "1\n");
    assert_eq!(sandbox.read("runs").len(), 2);
}

#[test]
fn headers_and_options_are_part_of_the_key() {
    let sandbox = sandbox();
    assert_eq!(sandbox.succeeds(RUN), "1\n");
    define(&sandbox, "second/value.h", 2);
    assert_eq!(sandbox.succeeds(RUN), "2\n");
    define(&sandbox, "first/value.h", 3);
    assert_eq!(sandbox.succeeds(RUN), "3\n");
    define(&sandbox, "value.h", 4);
    assert_eq!(sandbox.succeeds(RUN), "4\n");
    assert_eq!(sandbox.succeeds(&RUN.replace("EXTRA=0", "EXTRA=1")), "5\n");
}

#[test]
fn a_header_counts_though_a_system_header_includes_it() {
    let sandbox = sandbox();
    write_old(&sandbox, "value.h", "#pragma clang system_header\n#include \"inner.h\"\n");
    for value in [1, 2] {
        define(&sandbox, "inner.h", value);
        assert_eq!(sandbox.succeeds(RUN), format!("{value}\n"));
    }
}

#[test]
fn a_cache_that_is_off_or_unusable_is_no_obstacle() {
    let mut sandbox = sandbox();
    for place in ["off", "k.cl"] {
        sandbox.env[0].1 = place;
        assert_eq!(sandbox.succeeds(RUN), "1\n");
    }
    assert!(!sandbox.path("off").exists());
    assert_eq!(sandbox.read("k.cl"), SOURCE.as_bytes());
}

#[test]
fn a_gpus_code_is_kept_for_each_architecture() {
    let sandbox = sandbox();
    let build = |arch: &str| {
        let sources = "k.cl -I second -D EXTRA=0";
        sandbox.succeeds(&format!("build {sources} --target ptx --arch {arch} -o k.ptx"));
        (sandbox.read("k.ptx"), sandbox.read("k.ptx.json"))
    };
    let first = build("sm_70");
    assert_ne!(build("sm_80"), first);
    assert_eq!(build("sm_70"), first);
    assert_eq!(entries(&sandbox).len(), 3);
}
