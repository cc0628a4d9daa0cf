//! `diff --kernel` and `check-gradient`.

use crate::sandbox::{Sandbox, npy};

const SQUARE: &str = "kernel void square(global const double *x, global double *y) {
    y[get_global_id(0)] = x[get_global_id(0)] * x[get_global_id(0)];
}";

fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new(SQUARE);
    sandbox.write("x.npy", npy("<f8", "(2,)", &[3.0, 5.0]));
    sandbox
}

#[test]
fn a_derivative_runs_like_any_kernel() {
    let sandbox = sandbox();
    sandbox.succeeds("diff k.cl --kernel square --active x,y -o d.ll");
    let args = "--arg x=x.npy --arg d_x=zeros:2 --arg y=zeros:2 --arg d_y=x.npy";
    sandbox.succeeds(&format!("run d.ll --kernel d_square --global 2 {args} --out d_x=out.npy"));
    assert_eq!(sandbox.read("out.npy"), npy("<f8", "(2,)", &[18.0, 50.0]));
}

#[test]
fn the_check_prints_each_parameter() {
    let command = "check-gradient k.cl --active x,y --global 2 --arg x=x.npy --arg y=zeros:2";
    let table = sandbox().succeeds(&format!("{command} --device sim"));
    assert_eq!(table.lines().filter(|line| line.ends_with("ok")).count(), 2, "{table}");
}

#[test]
fn the_active_parameters_must_be_named() {
    sandbox().refuses("diff k.cl --kernel square -o d.ll", &["--active"]);
    sandbox().refuses("diff k.cl -o d.ll", &["--active"]);
    sandbox().refuses("diff k.cl --active z -o d.ll", &["no parameter `z`"]);
}
