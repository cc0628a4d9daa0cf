//! The interpreter's results and findings.

mod correct_kernels;
mod findings;
mod folding;
mod groups;
mod lowered;
mod math;

use ir_core::{Kernel, Module};
use ir_sim::{Options, Report, Sim};
use kernel_abi::{Arg, CompileOptions, Executable, NdRange, args};

/// The line of the source that a [`run`]'s `body` starts on.
const FIRST_LINE: u32 = 6;

/// Runs `body` on two groups of eight work-items, in sub-groups of four. `in` holds 0 to 15.
fn run(declarations: &str, body: &str) -> Result<Vec<i32>, Report> {
    run_with(&Options::default(), declarations, body)
}

fn run_with(options: &Options, declarations: &str, body: &str) -> Result<Vec<i32>, Report> {
    let source = format!(
        "{}
        kernel void test(global int *out, global const int *in, constant int *table,
                         local int *shared) {{
            int i = get_global_id(0), me = get_local_id(0);
            int lane = get_sub_group_local_id();
            {body}
        }}",
        declarations.replace('\n', " ")
    );
    let program = opencl_front::compile("test.cl", source, &"-cl-std=CL3.0".parse().unwrap());
    let kernel = program.unwrap_or_else(|error| panic!("{error}")).sole_kernel().unwrap();
    let mut compile = CompileOptions::default();
    compile.sub_group_size = Some(4);
    let kernel = Sim::new().with_options(options.clone()).compile_with(&kernel, &compile).unwrap();
    let (mut out, input) = (vec![0; 16], Vec::from_iter(0..16_i32));
    let range = NdRange::from(16).with_local([8]);
    match kernel.launch(range, args![&mut out, &input, &[5, 6, 7, 8], Arg::Local(32)]) {
        Ok(_) => Ok(out),
        Err(error) => Err(Report::of(&error).unwrap_or_else(|| panic!("{error}")).clone()),
    }
}

/// Runs one work-item of a kernel whose only parameter is a buffer of `bytes`.
fn run_module(module: Module, bytes: usize) -> Vec<u8> {
    let kernel = Sim::new().compile(&Kernel::new(module).unwrap());
    let mut out = vec![0_u8; bytes];
    kernel.unwrap().launch(1, args![&mut out]).unwrap().wait().unwrap();
    out
}
