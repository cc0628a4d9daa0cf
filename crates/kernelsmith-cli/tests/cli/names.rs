//! A user's names are only ever text: in C headers, in JSON, in paths and for clang.

use serde_json::Value;

use crate::sandbox::{SCALE, Sandbox};

/// Each would end a comment, a string or a line of C, PTX or JSON.
const NAMES: [&str; 5] =
    ["a*/ oops /*b", "a*\\\n/ oops", "a*??/\n/ oops", "a\"; oops \\", "../up\u{e9}\n#error"];

fn sandbox(name: &str) -> Sandbox {
    let name: String = name.bytes().map(|byte| format!("\\{byte:02X}")).collect();
    let sandbox = Sandbox::new("");
    sandbox.write(
        "k.ll",
        format!(
            "define spir_kernel void @\"{name}\"(ptr addrspace(1) %\"{name}\") {{
                store i32 7, ptr addrspace(1) %\"{name}\"
                ret void
            }}"
        ),
    );
    sandbox
}

#[test]
fn in_a_c_header_and_its_description() {
    for name in NAMES {
        let sandbox = sandbox(name);
        sandbox.succeeds("build k.ll --target cpu --arch x64 -o k.o");
        let description: Value = serde_json::from_slice(&sandbox.read("k.o.json")).unwrap();
        let signature = &description["signature"];
        assert_eq!([&signature["name"], &signature["params"][0]["name"]], [name; 2]);

        let stem = description["entry"].as_str().unwrap().strip_suffix("_x64").unwrap();
        sandbox.write(
            "main.c",
            format!(
                "#include \"k.o.h\"
                int main(void) {{
                    int x = 0;
                    ks_launch launch = {{.global = {{1}}}};
                    {stem}_launch(&launch, &x);
                    return x != 7;
                }}"
            ),
        );
        let (status, _, stderr) =
            sandbox.shell("cc -trigraphs -Wcomment -Werror main.c k.o -pthread && ./a.out");
        assert_eq!(status, Some(0), "{name:?}\n{stderr}");
    }
}

#[test]
fn in_json_and_gpu_code() {
    for name in NAMES {
        let sandbox = sandbox(name);
        let json = |words| serde_json::from_str::<Value>(&sandbox.succeeds(words)).unwrap();
        assert_eq!(json("inspect k.ll --json")[0]["name"], name);
        assert_eq!(json("run k.ll --global 1 --arg 0=zeros:1:int --json")["kernel"], name);
        let ptx = sandbox.succeeds("build k.ll --target ptx -o -");
        assert!(!ptx.contains(" oops") && !ptx.contains("\n#error"), "{ptx}");
    }
}

#[test]
fn in_the_name_of_an_output() {
    sandbox("../up").refuses("build k.ll --target ptx -o {kernel}", &["`../up`", "--kernel"]);
}

#[test]
fn on_the_command_line_of_clang() {
    let sandbox = Sandbox::new(SCALE);
    let source = "#include <h.h>\nkernel void k(global int *x) { *x = sizeof TEXT + EXTRA; }";
    for name in ["-o", "@words", "a;b", "$(touch x) 'y'", "-Xclang -load"] {
        std::fs::create_dir(sandbox.path(name)).unwrap();
        sandbox.write(&format!("{name}/h.h"), "#define EXTRA 100");
        sandbox.write(&format!("{name}.cl"), source);
        let mut command = sandbox.command("run --global 1 --arg x=zeros:1 --print x");
        command.args([format!("-I={name}"), format!("-DTEXT=\"{name}\"")]);
        let output = command.args(["--", &format!("{name}.cl")]).output().unwrap();
        let printed = String::from_utf8_lossy(&output.stdout);
        assert_eq!(printed, format!("x = [{}]\n", name.len() + 101), "{output:?}");
    }
    assert_eq!(sandbox.files().len(), 12);
}
