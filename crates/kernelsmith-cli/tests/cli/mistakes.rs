//! Mistakes in commands, files and kernels.

use crate::sandbox::{SCALE, Sandbox};

#[test]
fn mistakes_name_their_cause() {
    let sandbox = Sandbox::new(SCALE);
    sandbox.write("broken.cl", "kernel void k() {\n  int x = ;\n}");
    sandbox.write("empty.cl", "");
    sandbox.write("k.txt", SCALE);
    sandbox.write("includes.cl", "#include \"outer.h\"");
    sandbox.write("outer.h", "# include <inner.h>");
    sandbox.write("inner.h", "kernel void k() {}");
    let wipe = "run k.cl --kernel wipe --global 4";
    for (command, phrases) in [
        ("inspect broken.cl", &["broken.cl:2:11: error: expected expression"][..]),
        ("inspect empty.cl", &["empty.cl has no kernel"]),
        ("inspect absent.cl", &["cannot read absent.cl", "No such file"]),
        ("inspect k.txt", &["k.txt", ".cl"]),
        ("inspect k.cl --kernel wipe --emit ptx", &["`ptx`", "vectorized"]),
        ("run k.cl --global 4", &["--kernel", "scale, wipe"]),
        ("run k.cl --global 4 --kernel scal", &["`scal`", "scale, wipe"]),
        (wipe, &["`global int* out`", "--arg out=zeros:COUNT"]),
        ("diff k.cl --kernel scale --active in,out -o k.cl", &["k.cl", "use .ll or .bc"]),
        ("build k.cl --kernel wipe --target ptx -o ./k.cl", &["k.cl", "it is the source"]),
        ("build includes.cl -I . --target cpu -o k.o --header inner.h", &["one of its headers"]),
        (&format!("{wipe} --arg out=ones:4"), &["`ones:4`", "zeros:, ramp:"]),
        ("build k.cl --kernel wipe --target ptx -o k --lanes 4", &["--target cpu"]),
        ("build k.cl --kernel wipe --target ptx -o k --large-ids", &["--target cpu"]),
        ("build k.cl --kernel wipe --target ptx -o new/", &["folder"]),
        (&format!("{wipe} --arg out=zeros:4 --out out=a --out 0=./a"), &["two outputs"]),
        (&format!("{wipe} --arg out=null --arg 0=null"), &["`out` is given twice"]),
        (&format!("{wipe} --arg 1=null"), &["no parameter `1`", "wipe(global int* out)"]),
        (&format!("{wipe} --arg out=null --out out=x.npy"), &["`out`", "null"]),
        (&format!("{wipe} --arg out=k.cl"), &["k.cl", "not a .npy file"]),
        (&format!("{wipe} --arg out=zeros:999999999999999999"), &["`out`", "memory"]),
        (&format!("{wipe} --local 3"), &["3 does not divide the global size 4"]),
        (&format!("{wipe} --device gpu"), &["`gpu`", "sim"]),
        (&format!("{wipe} --arg out=zeros:4 --sub-group-size 3"), &["sub-group size of 3"]),
    ] {
        sandbox.refuses(command, phrases);
    }
}

#[test]
fn wrong_usage_has_status_two() {
    let sandbox = Sandbox::new(SCALE);
    for command in ["", "run k.cl", "run k.cl --global 1,2,3,4", "run k.cl --global 1 --arg x"] {
        assert_eq!(sandbox.run(command).0, Some(2), "{command}");
    }
}

#[test]
fn a_wild_access_in_unchecked_code_names_its_line() {
    let sandbox =
        Sandbox::new("kernel void k(global int *out) {\n  out[get_global_id(0) + 10000] = 1;\n}");
    sandbox.refuses("run k.cl --global 64 --arg out=zeros:4", &["k.cl:2:", "invalid write"]);
}

#[test]
fn a_wild_access_is_an_error_in_every_mode() {
    let sandbox = Sandbox::new("kernel void k(global int *out, long at) {\n  out[at] = 1;\n}");
    sandbox.write("old.npy", "old");
    let run = "run k.cl --global 1 --arg out=zeros:4 --out out=old.npy";
    // The first of these ends in the guard pages just after the buffer.
    sandbox.refuses(&format!("{run} --arg at=10000"), &["invalid write", "--device sim"]);
    sandbox.refuses(&format!("{run} --arg at=1000000000000000"), &["--device sim"]);
    sandbox.refuses(&format!("{run} --arg at=4 --checked"), &["k.cl:2:", "index 4 of `out`"]);
    sandbox.refuses(&format!("{run} --arg at=4 --device sim"), &["k.cl:2:", "`out`"]);
    assert_eq!(sandbox.read("old.npy"), b"old");
}

#[test]
fn a_missing_or_wrong_clang_says_what_to_install() {
    for clang in ["no-such-clang", "true", "cc"] {
        let mut sandbox = Sandbox::new(SCALE);
        sandbox.env.push(("KERNELSMITH_CLANG", clang));
        // Where `cc` is clang, it may well do.
        if clang != "cc" || !sandbox.shell("cc --version").1.contains("clang") {
            sandbox.refuses("inspect k.cl", &[clang, "apt install clang-22"]);
        }
    }
}
