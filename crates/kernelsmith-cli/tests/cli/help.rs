//! The help is the record of the command line, and its examples work.

use crate::sandbox::{Sandbox, npy};

const FILES: [(&str, &str); 5] = [
    (
        "saxpy.cl",
        "kernel void saxpy(float a, global const float *x, global float *y) {
            y[get_global_id(0)] += a * x[get_global_id(0)];
        }",
    ),
    (
        "shader.cl",
        "kernel void shade(global uchar *pixels) {
            size_t x = get_global_id(0), y = get_global_id(1);
            pixels[y * get_global_size(0) + x] = x ^ y;
        }",
    ),
    ("include/edges.h", "#define INSIDE(i) clamp((int)(i), 0, (int)get_global_size(0) - 1)"),
    (
        "filters.cl",
        "#include <edges.h>
        kernel void blur(global const float *in, global float *out) {
            int i = get_global_id(0);
            out[i] = (in[INSIDE(i - RADIUS)] + in[INSIDE(i + RADIUS)]) / 2;
        }
        kernel void invert(global float *x) { x[get_global_id(0)] *= -1; }",
    ),
    (
        "model.c",
        "double __enzyme_autodiff(void *, ...);
        double cube(double x) { return x * x * x; }
        int main(void) { return __enzyme_autodiff(cube, 2.0) != 12.0; }",
    ),
];

/// Each command's words and its help, with the program's own first.
fn pages() -> Vec<(String, String)> {
    let mut sandbox = Sandbox::new("");
    sandbox.env.push(("COLUMNS", "100"));
    let page = |words: String| (format!("kernelsmith {words}"), sandbox.succeeds(&words));
    let first = page("--help".to_owned());
    let listed = section(&first.1, "Commands:").filter(|line| !line.starts_with("   "));
    let names = listed.filter_map(|line| line.split_whitespace().next());
    let others: Vec<_> =
        names.filter(|&name| name != "help").map(|name| page(format!("{name} --help"))).collect();
    [vec![first], others].concat()
}

fn section<'a>(help: &'a str, heading: &'a str) -> impl Iterator<Item = &'a str> {
    let rest = help.lines().skip_while(move |&line| line != heading).skip(1);
    rest.take_while(|line| line.is_empty() || line.starts_with(' '))
}

#[test]
fn the_help_is_as_recorded() {
    let pages = pages().into_iter().map(|(command, help)| format!("$ {command}\n{help}\n"));
    let text: String = pages.collect();
    let lines: Vec<_> = text.lines().map(str::trim_end).collect();
    insta::assert_snapshot!("all", lines.join("\n"));
}

#[test]
fn each_command_has_examples_that_work() {
    let sandbox = Sandbox::new("kernel void k() {}");
    std::fs::create_dir(sandbox.path("include")).unwrap();
    FILES.iter().for_each(|(name, text)| sandbox.write(name, text));
    for name in ["x.npy", "y.npy"] {
        sandbox.write(name, npy("<f4", "(1000,)", &[1.0f32; 1000]));
    }
    // On a machine that names its clang otherwise, this stands in for it.
    let clang =
        r#"clang-22() { command "${KERNELSMITH_CLANG:-$(type -P clang-22 || echo clang)}" "$@"; }"#;

    let mut printed = String::new();
    for (command, help) in pages() {
        let examples = Vec::from_iter(section(&help, "Examples:")).join("\n");
        assert!(examples.contains("kernelsmith "), "`{command}` has no example");
        let (status, stdout, stderr) = sandbox.shell(&format!("{clang}\n{examples}"));
        assert_eq!(status, Some(0), "{examples}\n{stderr}");
        printed += &stdout;
    }
    for line in ["x = [1.0, 4.0, 9.0, 16.0]", "y = [2.0, 5.0, 8.0, 11.0]", "d_a = [6.0]"] {
        assert!(printed.contains(line), "{line}");
    }
    assert_eq!(sandbox.read("result.npy"), npy("<f4", "(1000,)", &[3.0f32; 1000]));
    assert_eq!(sandbox.shell("./model; test -s blur.ptx -a -s invert.ptx").0, Some(0));
}

#[test]
fn bash_completes_commands_options_and_values() {
    let sandbox = Sandbox::new("");
    for (typed, offered) in
        [("che", "check-gradient"), ("run --glo", "--global"), ("run --device vu", "vulkan")]
    {
        let (_, stdout, stderr) = sandbox.shell(&format!(
            "set +e; source <(kernelsmith completions bash)
            COMP_WORDS=(kernelsmith {typed}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
            _kernelsmith kernelsmith ${{COMP_WORDS[-1]}} ${{COMP_WORDS[-2]}}
            echo ${{COMPREPLY[@]}}"
        ));
        assert_eq!(stdout.trim_end(), offered, "{stderr}");
    }
}
