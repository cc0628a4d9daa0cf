//! The feature macros tell the truth: every builtin that they declare can be compiled.
//!
//! The list of builtins is clang's `opencl-c.h`, preprocessed with our macros.

use std::collections::BTreeMap;
use std::process::{Command, Stdio};

use opencl_front::{EXTENSIONS, FEATURES, Options, compile};

use crate::harness::full_tests;

#[test]
fn each_listed_macro_is_defined_and_no_other() {
    let absent = ["__opencl_c_pipes", "__opencl_c_device_enqueue", "cl_khr_depth_images"];
    let mut source = String::new();
    for name in EXTENSIONS.iter().chain(FEATURES) {
        source += &format!("#ifndef {name}\n#error {name} is missing\n#endif\n");
    }
    for name in absent.into_iter().chain(["cl_intel_subgroups", "cl_amd_media_ops"]) {
        source += &format!("#ifdef {name}\n#error {name} is defined\n#endif\n");
    }
    compile("macros.cl", source, &"-cl-std=CL3.0".parse().unwrap()).unwrap();
}

#[test]
fn every_builtin_of_1_2_compiles() {
    compile_builtins("1.2");
}

#[test]
fn every_builtin_of_3_0_compiles() {
    compile_builtins("3.0");
}

fn compile_builtins(version: &str) {
    let header = preprocessed_header(version);
    let mut overloads = BTreeMap::<_, Vec<_>>::new();
    // The header declares depth images whether or not their macro is defined.
    for (name, params) in header.lines().filter(|it| !it.contains("_depth_t")).filter_map(prototype)
    {
        overloads.entry(name).or_default().push(params);
    }
    assert!(overloads.len() > 800, "only {} builtins were found", overloads.len());

    let mut source = "#pragma OPENCL EXTENSION cl_khr_fp16 : enable\n".to_owned();
    for (turn, (name, overloads)) in overloads.iter().enumerate() {
        for (index, params) in overloads.iter().enumerate() {
            if full_tests() || index == turn % overloads.len() {
                let args: Vec<_> = (0..params.len()).map(|at| format!("a{at}")).collect();
                let params: Vec<_> =
                    params.iter().zip(&args).map(|(t, a)| format!("{t} {a}")).collect();
                let (params, args) = (params.join(", "), args.join(", "));
                // The size of a cluster must be a constant.
                let args = match args.rsplit_once(", ").filter(|_| name.contains("_clustered_")) {
                    Some((others, _)) => format!("{others}, 4"),
                    None => args,
                };
                source += &format!("void call_{turn}_{index}({params}) {{ {name}({args}); }}\n");
            }
        }
    }
    let options: Options = format!("-cl-std=CL{version} -w").parse().unwrap();
    let program =
        compile("builtins.cl", source, &options).unwrap_or_else(|error| panic!("{error}"));
    let module = program.to_module().unwrap();
    let mut undefined = module.functions();
    undefined.retain(|f| !f.is_defined() && !f.is_intrinsic() && f.op().is_none());
    let undefined: Vec<_> = undefined.iter().map(|function| function.name()).collect();
    assert!(undefined.is_empty(), "{undefined:#?}");
}

fn preprocessed_header(version: &str) -> String {
    let features = FEATURES.iter().filter(|_| version == "3.0");
    let enabled: String = EXTENSIONS.iter().chain(features).map(|it| format!(",+{it}")).collect();
    let clang = std::env::var_os("KERNELSMITH_CLANG").unwrap_or("clang-22".into());
    let output = Command::new(clang)
        .args(["-cc1", "-triple=spir64", "-finclude-default-header", "-E", "-P", "-x", "cl", "-"])
        .args([format!("-cl-std=CL{version}"), format!("-cl-ext=-all{enabled}")])
        .stdin(Stdio::null())
        .output()
        .expect("clang is needed");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    // One declaration to a line.
    let text = String::from_utf8(output.stdout).unwrap();
    let code: Vec<_> = text.lines().filter(|line| !line.starts_with('#')).collect();
    code.join(" ").replace(';', "\n")
}

/// The name and the parameters' types in the declaration of an overloaded function.
fn prototype(declaration: &str) -> Option<(&str, Vec<&str>)> {
    let is_word = |c: char| c.is_alphanumeric() || c == '_';
    let (head, params) = declaration.trim().strip_suffix(')')?.rsplit_once('(')?;
    let name = head.trim_end().rsplit(|c| !is_word(c)).next()?;
    let params = params.split(',').map(str::trim).filter(|it| !["", "void"].contains(it));
    head.contains("overloadable").then(|| (name, params.map(without_name).collect()))
}

fn without_name(param: &str) -> &str {
    const QUALIFIERS: [&str; 6] =
        ["const", "unsigned", "read_only", "write_only", "read_write", "signed"];
    let ty = param.trim_end_matches(|c: char| c.is_alphanumeric() || c == '_').trim_end();
    let named = ty.split_whitespace().any(|word| !QUALIFIERS.contains(&word.trim_matches('_')));
    if named { ty } else { param }
}
