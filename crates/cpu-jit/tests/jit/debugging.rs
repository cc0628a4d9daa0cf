//! Source lines for addresses, gdb, crash reports and profilers.

use std::os::unix::process::ExitStatusExt;

use cpu_jit::{Engine, EngineOptions, JitFunction, Profiler};
use ir_core::OptLevel;
use ir_core::shading::{Emitter, Width};

use crate::child;

/// `shade`, at line 3 of main.sl, calls `blend`, which at line 12 of lib.sl calls `poke`. At line 21,
/// that does what `body` emits with `shade`'s parameter.
fn compile(options: EngineOptions, body: impl FnOnce(&Emitter<'_>)) -> JitFunction<fn(*mut i32)> {
    let engine = Engine::new().with_options(options);
    let module = engine.new_module("main.sl").unwrap();
    let function = module.add_function("shade", module.void().function(&[module.ptr()]));
    let mut e = Emitter::new(function, Width::SCALAR);
    e.push_source_function(module.add_debug_unit("main.sl"), "shade", "main.sl", 1);
    e.set_location("main.sl", 3, 5);
    e.push_inlined_source("blend", "lib.sl", 10);
    e.set_location("lib.sl", 12, 0);
    e.push_inlined_source("poke", "lib.sl", 20);
    e.name_variable(e.variable(e.constant([0.5_f32, 1.0, 2.0])), "tint");
    e.set_location("lib.sl", 21, 9);
    body(&e);
    (0..2).for_each(|_| e.pop_source());
    e.set_location("main.sl", 4, 0);
    e.finish().unwrap();
    engine.compile(module).unwrap().function("shade").unwrap()
}

fn store(e: &Emitter<'_>) {
    e.store(e.param(0), e.constant(1));
}

fn profiled(profiler: Profiler) -> JitFunction<fn(*mut i32)> {
    let mut options = EngineOptions::default();
    options.profiler = Some(profiler);
    compile(options, store)
}

#[test]
fn an_address_maps_to_its_line_and_inlined_frames() {
    let shade = compile(EngineOptions::default(), store);
    let frames = cpu_jit::locate(shade.address().addr());
    let frames: Vec<_> = frames.iter().map(ToString::to_string).collect();
    assert_eq!(frames, ["poke at lib.sl:21:9", "blend at lib.sl:12", "shade at main.sl:3:5"]);
    assert_eq!(cpu_jit::locate(shade.code().range().end - 1), []);
    assert_eq!(cpu_jit::locate((store as *const ()).addr()), []);
}

#[test]
fn gdb_stops_at_a_source_line_and_shows_inlined_frames() {
    if child::role().is_some() {
        let mut options = EngineOptions::default();
        options.opt_level = OptLevel::O0;
        // gdb misses a breakpoint in code that takes the addresses of code that had one.
        drop(compile(options.clone(), store));
        // SAFETY: the function writes one integer.
        return unsafe { compile(options, store).call(&mut 0) };
    }
    let script = ["set breakpoint pending on", "break lib.sl:21", "run", "backtrace", "print tint"];
    let mut gdb = vec!["gdb", "-batch", "-nx", "-iex", "set debuginfod enabled off"];
    gdb.extend(script.iter().flat_map(|command| ["-ex", command]).chain(["--args"]));
    let printed = child::succeed(&mut child::command("debugged", &gdb));
    let frames: Vec<_> = printed.lines().filter(|line| line.starts_with('#')).collect();
    let expected = ["poke () at lib.sl:21", "blend () at lib.sl:12", "shade () at main.sl:3"];
    assert!(
        frames.len() > 4 && frames.iter().zip(expected).all(|(f, e)| f.ends_with(e)),
        "{printed}"
    );
    assert!(
        frames[3..].iter().any(|frame| frame.contains("gdb_stops_at_a_source_line")),
        "{printed}"
    );
    assert!(printed.contains("$1 = {0.5, 1, 2}"), "{printed}");
}

#[test]
fn a_crash_is_reported_with_its_source_line() {
    let Some(role) = child::role() else {
        for (role, what) in [
            ("write", "invalid write at address 0x40"),
            ("read", "invalid read at address 0x40"),
            ("wild", "invalid memory access at a wild address"),
            ("memset", "invalid write at address 0x40"),
            ("trap", "a trap, or code that should be unreachable"),
            ("recursion", "a stack overflow"),
        ] {
            let output = child::command(role, &[]).output().unwrap();
            let (printed, expected) =
                (child::printed(&output), format!("error: lib.sl:21:9: {what}"));
            assert_eq!(output.status.code(), Some(1), "{printed}");
            assert!(printed.contains(&expected), "{role}: {printed}");
            assert!(printed.contains("  in shade at main.sl:3:5\nTry harder.\n"), "{printed}");
        }
        let unrelated = child::command("unrelated", &[]).output().unwrap();
        return assert_eq!(unrelated.status.signal(), Some(libc::SIGABRT));
    };
    cpu_jit::report_faults("Try harder.").unwrap();
    if role == "unrelated" {
        // SAFETY: this only keeps the abort from leaving a core file.
        unsafe { libc::prctl(libc::PR_SET_DUMPABLE, 0) };
        std::process::abort();
    }
    let shade = compile(EngineOptions::default(), |e| {
        let (module, address) = (e.module(), e.param(0));
        match &*role {
            "read" => e.store(e.offset_ptr(address, 4), e.load(module.i32(), address)),
            "memset" => e.memset(address, 1, e.convert_unsigned(address, module.i64()), 1),
            "trap" => _ = e.intrinsic("llvm.trap", &[], module.void(), &[]),
            "recursion" => _ = e.call(e.function(), &[address]),
            _ => {}
        }
        store(e);
    });
    // SAFETY: none; the crash is the point.
    unsafe {
        shade.call(std::ptr::without_provenance_mut(if role == "wild" { 1 << 60 } else { 64 }))
    };
}

#[test]
fn perf_gets_a_map_of_names() {
    let shade = profiled(Profiler::Perf);
    let path = format!("/tmp/perf-{}.map", std::process::id());
    let map = std::fs::read_to_string(&path).unwrap();
    std::fs::remove_file(path).unwrap();
    // A store of 6 bytes, and a return.
    assert_eq!(map, format!("{:x} 7 shade\n", shade.address().addr()));
}

#[test]
fn perf_gets_a_dump_of_code_and_lines() {
    if child::role().is_some() {
        return drop(profiled(Profiler::JitDump));
    }
    let folder = tempfile::tempdir().unwrap();
    child::succeed(child::command("dump", &[]).env("JITDUMPDIR", folder.path()));
    let dump =
        std::fs::read(folder.path().read_dir().unwrap().next().unwrap().unwrap().path()).unwrap();
    let word = |bytes: &[u8], at: usize| u32::from_le_bytes(bytes[at..at + 4].try_into().unwrap());
    assert_eq!(&dump[..4], b"DTiJ");
    let records = &dump[word(&dump, 8) as usize..];
    let (lines, code) = records.split_at(word(records, 4) as usize);
    assert_eq!((word(lines, 0), word(lines, 40), &lines[48..55]), (2, 21, &b"lib.sl\0"[..]));
    assert_eq!((word(code, 0), word(code, 4) as usize), (0, code.len()));
    assert_eq!(&code[56..], b"shade\0\xc7\x07\x01\0\0\0\xc3");
}

/// VTune's collector is a library that Intel's code loads by an environment variable.
#[cfg(feature = "vtune")]
#[test]
fn vtunes_collector_is_told_of_each_function() {
    if child::role().is_some() {
        return drop(profiled(Profiler::VTune));
    }
    let collector = r#"#include <stdio.h>
        struct method { unsigned id; char *name; void *at; unsigned size, lines; void *table;
                        unsigned class_id; char *class_file, *source_file; };
        unsigned Initialize(void) { return 1; }
        unsigned NotifyEvent(int event, struct method *m) {
            if (event == 13) printf("loaded %s of %s, %u bytes\n", m->name, m->source_file, m->size);
            return 1;
        }"#;
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("collector.c"), collector).unwrap();
    let mut cc = std::process::Command::new("cc");
    child::succeed(cc.args(["-shared", "-fPIC", "collector.c", "-o", "c.so"]).current_dir(&folder));
    let library = folder.path().join("c.so");
    let printed = child::succeed(child::command("vtune", &[]).env("INTEL_JIT_PROFILER64", library));
    assert!(printed.contains("loaded shade of lib.sl, 7 bytes"), "{printed}");
}
