//! Input past a limit of `docs/limits.md` is refused, and input at it is not.

use std::fs::File;

use crate::sandbox::Sandbox;

const RUN: &str = "run k.cl --global 1 --arg o=zeros:2000";

fn kernel(before: &str, body: &str) -> Sandbox {
    Sandbox::new(&format!(
        "{before}\nkernel void k(global int *o) {{ int x = o[0];\n{body}\no[0] = x; }}"
    ))
}

/// The pattern for each of the levels 1 to `count`, with `@` as the level and `^` as the one below.
fn levels(count: usize, pattern: &str) -> String {
    let line = |n: usize| pattern.replace('@', &n.to_string()).replace('^', &(n - 1).to_string());
    (1..=count).map(line).collect()
}

#[test]
fn the_size_of_a_file() {
    let sandbox = Sandbox::new("");
    let sparse = |name, bytes| File::create(sandbox.path(name)).unwrap().set_len(bytes).unwrap();
    sparse("big.cl", (64 << 20) + 1);
    sandbox.refuses("inspect big.cl", &["big.cl", "64 MiB"]);
    sparse("big.ll", (1 << 30) + 1);
    for command in ["inspect big.ll", "diff big.ll -o out.ll", "run big.ll --global 1"] {
        sandbox.refuses(command, &["big.ll", "1 GiB"]);
    }
    kernel("", "").refuses("run k.cl --global 1 --arg o=bytes:/dev/zero", &["no end"]);
}

#[test]
fn macros_that_expand_without_end() {
    let doubling = levels(60, "#define M@ M^ M^\n");
    let mut sandbox = kernel(&format!("#define M0 x,\n{doubling}"), "int all[] = { M60 };");
    sandbox.env.push(("KERNELSMITH_CLANG_LIMIT_SCALE", "0.1"));
    sandbox.refuses(RUN, &["a macro that expands", "KERNELSMITH_CLANG_LIMIT_SCALE"]);

    // A real clang could meet either limit first.
    sandbox.write_program("spin", "cat > /dev/null; while :; do :; done");
    sandbox.env.push(("KERNELSMITH_CLANG", "./spin"));
    sandbox.refuses(RUN, &["1 s of CPU time"]);
}

#[test]
fn headers_that_include_themselves() {
    let sandbox = kernel("#include \"twice.h\"", "");
    sandbox.write("twice.h", "#include \"twice.h\"\n#include \"twice.h\"\n");
    sandbox.refuses(RUN, &["twice.h:1", "nested too deeply"]);
}

#[test]
fn nesting_in_source() {
    let bracketed =
        |depth| kernel("", &format!("x = {}x{};", "(".repeat(depth), ")".repeat(depth)));
    bracketed(1000).succeeds(RUN);
    bracketed(1025).refuses(RUN, &["k.cl:3:", "1024"]);

    let (status, _, stderr) = kernel("", &format!("x = {}x;", "~".repeat(500_000))).run(RUN);
    assert!(status == Some(1) && stderr.contains("nest") && stderr.len() < 500, "{stderr}");

    let nest = |depth| kernel("", &(levels(depth, "for (int i = 0; i < o[@]; i++) ") + "x++;"));
    nest(128).succeeds("inspect k.cl");
    nest(129).refuses(RUN, &["k.cl:3:", "128 loops"]);
}

#[test]
fn nesting_in_types() {
    let structs = |count, fields: &str| {
        let types = levels(count, &format!("typedef struct {{ S^ {fields}; }} S@;\n"));
        kernel(
            &format!("typedef int S0;\n{types}"),
            &format!("x = *(global int *)((global S{count} *)o + x);"),
        )
    };
    structs(1024, "a").succeeds(RUN);
    structs(1025, "a").refuses(RUN, &["k.cl:", "1024 deep"]);
    structs(40, "a, b").refuses(RUN, &["k.cl:", "1048576 fields"]);
}

#[test]
fn nesting_in_ir() {
    let sandbox = Sandbox::new("");
    let using =
        |ty: &str| format!("define spir_kernel void @k() {{\n%a = alloca {ty}\nret void\n}}");
    let arrays = format!("{}i8{}", "[1 x ".repeat(200_000), "]".repeat(200_000));
    sandbox.write("arrays.ll", using(&arrays));
    sandbox.write(
        "named.ll",
        levels(2000, "%s@ = type { %s^ }\n").replace("%s0 ", "i8 ") + &using("%s2000"),
    );
    for command in ["run --global 1", "diff -o out.ll"] {
        sandbox.refuses(&format!("{command} arrays.ll"), &["arrays.ll:2", "1024 deep"]);
        sandbox.refuses(&format!("{command} named.ll"), &["1024 deep"]);
    }
    let brackets = "(".repeat(2000);
    sandbox.write("text.ll", format!("; {brackets}\n!0 = !{{!\"{brackets}\"}}\n{}", using("i8")));
    sandbox.succeeds("run text.ll --global 1");
}

#[test]
fn code_that_multiplies() {
    let calls = levels(60, "int f@(int x) { return f^(f^(x)); }\n");
    let sandbox = kernel(&format!("int f0(int x) {{ return x + 1; }}\n{calls}"), "x = f60(x);");
    sandbox.refuses(RUN, &["4000000 instructions"]);

    let sandbox =
        kernel("", "#pragma unroll 10000000\nfor (int i = 0; i < o[1]; i++) x = 2 * x + i;");
    let printed = sandbox.succeeds("run k.cl --global 1 --arg o=list:1,3 --print o");
    assert_eq!(printed, "o = [12, 3]\n");
}

#[test]
fn memory_on_every_target() {
    let array = |space: &str, mebibytes: u32| {
        let declaration = format!("{space} int a[{}] ", mebibytes << 18);
        match space {
            "constant" => kernel(&format!("{declaration} = {{1}};"), "x = a[x];"),
            _ => kernel("", &format!("{declaration}; a[x] = 1; a[o[1]] = 2; x = a[o[2]];")),
        }
    };
    let (checked, sim) = (format!("{RUN} --checked"), format!("{RUN} --device sim"));
    let gpus = ["ptx", "amdgpu", "vulkan", "intel --arch dg2"]
        .map(|target| format!("build k.cl --target {target} -o k.out"));
    for (space, mebibytes, commands, phrase) in [
        ("private", 17, &[RUN.to_owned()][..], "16 MiB"),
        ("private", 1, &[checked], "524288 bytes"),
        ("private", 65, std::slice::from_ref(&sim), "64 MiB"),
        ("private", 4, &gpus, "2 MiB"),
        ("local", 65, &[RUN.to_owned(), sim.clone()], "local memory"),
        ("local", 1, &gpus, "1048576 bytes"),
        ("constant", 129, &[RUN.to_owned()], "128 MiB"),
    ] {
        let sandbox = array(space, mebibytes);
        commands.iter().for_each(|command| sandbox.refuses(command, &[phrase]));
    }
    array("private", 15).succeeds(RUN);
    array("local", 64).succeeds(RUN);
}

#[test]
fn ranges_and_arguments() {
    let sandbox = Sandbox::new("kernel void k(local int *t, global int *o) {}");
    let run = |range, local, count| {
        format!("run k.cl {range} --arg t=local:{local} --arg o=zeros:{count}")
    };
    sandbox.succeeds(&run("--global 8192 --local 8192", 64 << 20, 1u64));
    sandbox.refuses(&run("--global 8193 --local 8193", 4, 1), &["8192 work-items"]);
    sandbox.refuses(&run("--global 16777216,16777217", 4, 1), &["281474976710656 work-items"]);
    sandbox.refuses(&run("--global 1", (64 << 20) + 1, 1), &["local"]);
    sandbox.refuses(&run("--global 1", 4, 1 << 50), &["`o`", "memory"]);
}
