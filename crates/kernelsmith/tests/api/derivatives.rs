//! Derivatives of whole kernels, against finite differences. `sim` also finds any race in them.

use kernelsmith::abi::{ChannelOrder, ChannelType, ImageDim, ImageFormat, ImageLayout};
use kernelsmith::ad::kernel::{self, Options};
use kernelsmith::{Arg, Device, Kernel, NdRange, args, check_gradient, opencl};

fn compile(source: &str) -> Kernel {
    opencl::compile("k.cl", source, &"-cl-std=CL2.0".parse().unwrap())
        .unwrap()
        .sole_kernel()
        .unwrap()
}

/// A kernel with `body` from line 2 on.
fn with_body(body: &str) -> Kernel {
    compile(&format!(
        "kernel void k(global const double *x, double a, global double *y) {{ \
            int i = get_global_id(0), me = get_local_id(0);\n{body}\n}}"
    ))
}

fn ramp(len: usize, phase: f64) -> Vec<f64> {
    (0..len).map(|i| (1.7 * i as f64 + phase).sin()).collect()
}

fn groups() -> NdRange {
    NdRange::from(24).with_local([12])
}

#[track_caller]
fn agrees(body: &str) {
    let kernel = with_body(body);
    for device in ["sim", "cpu"] {
        let (x, mut y) = (ramp(24, 0.3), ramp(24, 1.1));
        let args = args![&x[..], 0.7, &mut y[..]];
        let check = check_gradient(
            &Device::open(device).unwrap(),
            &kernel,
            groups(),
            args,
            &["x", "a", "y"],
        )
        .unwrap();
        assert!(check.passes(), "on {device}:\n{check}");
    }
}

/// The kernels of `idioms.cl`. The CPU compiles for much longer than `sim` runs, so by default it
/// gets only some.
#[test]
fn common_idioms_have_right_derivatives() {
    let options = "-cl-std=CL2.0".parse().unwrap();
    let program = opencl::compile("idioms.cl", include_str!("idioms.cl"), &options).unwrap();
    for (index, name) in program.kernel_names().iter().enumerate() {
        let (kernel, active) = (program.kernel(name).unwrap(), ["x", "a", "y"]);
        for device in
            ["sim", "cpu"].into_iter().take(if is_full() || index % 8 == 3 { 2 } else { 1 })
        {
            let (x, mut y) = (ramp(24, 0.3), ramp(24, 1.1));
            let args = args![&x[..], 0.7, &mut y[..], 3000];
            let check =
                check_gradient(&Device::open(device).unwrap(), &kernel, groups(), args, &active);
            let check = check.unwrap_or_else(|error| panic!("{name} on {device}: {error}"));
            assert!(check.passes(), "{name} on {device}:\n{check}");
        }
        if name.starts_with("untaped") {
            let gradient = kernel::reverse(&kernel, &active).unwrap().to_module().unwrap();
            let sites = gradient.fault_sites().unwrap();
            assert!(
                !sites.iter().any(|site| site.kind.to_string().contains("tape")),
                "{name} has a tape"
            );
        }
    }
}

fn is_full() -> bool {
    std::env::var_os("KERNELSMITH_FULL_TESTS").is_some()
}

/// The first two of these devices, or all in the full tests.
fn devices(names: &[&str]) -> Vec<Device> {
    let count = if is_full() { names.len() } else { 2 };
    names[..count].iter().map(|name| Device::open(name).unwrap()).collect()
}

#[test]
fn a_launch_sizes_its_own_tape() {
    let primal = compile(
        "kernel void k(global const double *x, global double *y, int n) {
            int i = get_global_id(0);
            for (int s = 0; s < n - i; s++) y[i] += 0.001 * sin(y[i] * x[s % 3]);
        }",
    );
    let (x, mut y) = (ramp(3, 0.3), ramp(3, 1.1));
    for device in devices(&["sim", "vulkan", "cpu", "sim:ptx"]) {
        let check =
            check_gradient(&device, &primal, 3, args![&x[..], &mut y[..], 1040], &["x", "y"]);
        let check = check.unwrap();
        assert!(check.passes(), "on {device:?}:\n{check}");
    }

    let (cpu, gradient) =
        (Device::open("cpu").unwrap(), kernel::reverse(&primal, &["x", "y"]).unwrap());
    let hidden = cpu.compile(&gradient).unwrap().description().hidden.clone();
    let bytes = |n: i32| {
        let n = n.to_ne_bytes();
        hidden.scratch_size([3, 1, 1], |_| Some(&n)).per_work_item
    };
    assert_eq!((bytes(1000), bytes(101_022)), (0, 800_000));

    // The tape then holds active values, and has a shadow of its own.
    let (mut d_x, mut seed) = ([0.0; 3], [1.0; 3]);
    let args = args![&x[..], &mut d_x, &mut y[..], &mut seed, 1100];
    let check = check_gradient(&cpu, &gradient, 3, args, &["x", "d_x", "y", "d_y"]).unwrap();
    assert!(check.passes(), "{check}");

    let split = kernel::split(&primal, &["x", "y"]).unwrap();
    let len = split.tape_len(3, args![Arg::Null, Arg::Null, 500]).unwrap();
    assert_eq!((split.tape_words, len), (None, 3 * 502));
    let mut tape = vec![0_u64; len];
    let args = args![&x[..], &mut y[..], 500, &mut tape[..]];
    cpu.compile(&split.forward).unwrap().launch(3, args).unwrap().wait().unwrap();
}

#[test]
fn checkpoints_reach_every_digit() {
    let kernel = with_body(
        "int rounds[] = {0, 1, 31, 32, 33, 64, 511, 512, 513, 1056, 8192, 8193, 140000};
        double p = x[i], v = 0;
        for (int s = 0; s < rounds[i % 13]; s++) v -= 1e-4 * a * sin(p), p += 1e-4 * v;
        for (int s = 0; true; s++) { p += 1e-5 * sin(p + v); if (s == rounds[i % 13]) break; }
        y[i] = p;",
    );
    let (x, mut y) = (ramp(24, 0.3), ramp(24, 1.1));
    let args = args![&x[..], 0.7, &mut y[..]];
    let check = check_gradient(&Device::open("cpu").unwrap(), &kernel, 24, args, &["x", "a", "y"]);
    assert!(check.unwrap().passes());
}

/// Sums that the vectorizer joins, in full and partial vectors, and that a sub-group spans rows of.
#[test]
fn neighbours_and_shared_values_add_up_in_two_dimensions() {
    let kernel = compile(
        "kernel void k(global const double *x, global const double4 *w, global const double *own,
                       int width, global double *y) {
            int column = get_global_id(0), row = get_global_id(1), at = row * width + column;
            if (column >= width) return;
            double sum = own[at] * dot(w[row], w[column / 20]) + dot(w[column], w[0]);
            for (int k = -2; k <= 2; k++) sum += w[1 + abs(k)].y * x[row * width + clamp(column + k, 0, width - 1)];
            y[at] = sin(sum) * x[width - column] * x[width - column - 1];
        }",
    );
    let (x, w, own) = (ramp(280, 0.3), ramp(280, 0.5), ramp(280, 0.9));
    let w: &[[f64; 4]] = w.as_chunks().0;
    for device in devices(&["cpu", "sim:ptx", "cpu:x64", "sim", "vulkan"]) {
        let ranges = [(70, NdRange::new([72, 4]).with_local([4, 4])), (64, [64, 4].into())];
        for (width, range) in ranges.into_iter().take(if is_full() { 2 } else { 1 }) {
            let mut y = ramp(280, 1.1);
            let args = args![&x[..], w, &own[..], width, &mut y[..]];
            let check =
                check_gradient(&device, &kernel, range, args, &["x", "w", "own", "y"]).unwrap();
            assert!(check.passes(), "on {device:?}:\n{check}");
        }
    }
}

#[test]
fn the_threads_copies_of_a_large_shadow_add_up() {
    const LEN: usize = 100_000;
    let gradient = kernel::reverse(&with_body("y[i] = x[i] + a * x[i + 1];"), &["x", "y"]).unwrap();
    let gradient = Device::open("cpu").unwrap().compile(&gradient).unwrap();
    let (x, mut d_x, mut y) = (vec![0.0; LEN + 1], vec![0.0; LEN + 1], vec![0.0; LEN]);
    for launches in [1.0, 2.0] {
        let mut seed = vec![1.0; LEN];
        let args = args![&x[..], &mut d_x[..], 2.0, &mut y[..], &mut seed[..]];
        gradient.launch(LEN, args).unwrap().wait().unwrap();
        assert_eq!([d_x[0], d_x[LEN]], [launches, 2.0 * launches]);
        assert!(d_x[1..LEN].iter().all(|&sum| sum == 3.0 * launches));
    }
}

#[test]
fn a_store_by_unknown_work_items_has_second_derivatives() {
    let primal = with_body("i = min(i, 17); y[i / 2 * 2] = sin(a * x[i / 2]);");
    let gradient = kernel::reverse(&primal, &["x", "y"]).unwrap();
    let (x, mut d_x, mut y, mut seed) = (ramp(24, 0.3), [0.0; 24], [0.0; 24], ramp(24, 1.1));
    let args = args![&x[..], &mut d_x, 0.7, &mut y, &mut seed[..]];
    let check = check_gradient(
        &Device::open("sim").unwrap(),
        &gradient,
        groups(),
        args,
        &["x", "d_x", "d_y"],
    );
    let check = check.unwrap();
    assert!(check.passes(), "{check}");
}

#[test]
fn the_adjoint_of_a_scan_keeps_small_sums() {
    for group in ["sub_group", "work_group"] {
        let primal = with_body(&format!("y[i] = exp(-{group}_scan_inclusive_add(x[i]));"));
        let gradient =
            Device::open("sim").unwrap().compile(&kernel::reverse(&primal, &["x", "y"]).unwrap());
        let (mut d_x, mut y, mut seed) = ([0.0; 2], [0.0; 2], [1.0; 2]);
        let args = args![&[1.0, 99.0], &mut d_x, 0.0, &mut y, &mut seed];
        gradient.unwrap().launch(NdRange::from(2).with_local([2]), args).unwrap().wait().unwrap();
        assert_close(d_x[1], -(-100.0_f64).exp());
    }
}

#[test]
fn a_struct_that_is_passed_by_value_has_a_shadow() {
    let kernel = compile(
        "typedef struct { double scale, knots[3]; } Curve;
        kernel void k(Curve curve, global double *y) {
            y[get_global_id(0)] *= curve.scale * sin(curve.knots[get_global_id(0) % 3]);
        }",
    );
    for device in ["sim", "cpu"] {
        let mut y = ramp(24, 1.1);
        let args = args![[0.7, 0.1, 0.2, 0.3], &mut y[..]];
        let check =
            check_gradient(&Device::open(device).unwrap(), &kernel, 24, args, &["curve", "y"]);
        assert!(check.unwrap().passes());
    }
}

#[test]
fn colliding_reads_add_up() {
    agrees("y[i] = y[i] * x[i] + a * tanh(x[max(i - 1, 0)] - x[i * i % 5] * x[0]);");
}

#[test]
fn loops_of_any_length_need_no_bound() {
    agrees(
        "double p = x[i], v = 0;
        for (int s = 0; s < i * i / 3; s++) {
            for (int t = 0; t < s % 3; t++) v -= 0.01 * a * sin(p);
            if (s == 150 + i) break;
            p += 0.05 * v;
        }
        y[i] = p;",
    );
}

#[test]
fn tiles_in_local_memory_are_restored() {
    agrees(
        "local double tile[12]; double sum = 0;
        for (int base = 0; base < get_global_size(0); base += 12) {
            tile[me] = a * x[base + me];
            barrier(CLK_LOCAL_MEM_FENCE);
            for (int k = 0; k < 12; k++) sum += sin(tile[k] * x[i]);
            barrier(CLK_LOCAL_MEM_FENCE);
        }
        y[i] = sum;",
    );
}

#[test]
fn overwritten_operands_are_remembered() {
    agrees(
        "local double part[12]; double bins[3] = {1, 2, 3};
        for (int k = 0; k < i % 5; k++) bins[(i + k * k) % 3] *= cos(x[k] * bins[k % 3]);
        part[me] = bins[0] * bins[1] + bins[2];
        for (int reach = 8; reach > 0; reach /= 2) {
            barrier(CLK_LOCAL_MEM_FENCE);
            if (me < reach && me + reach < 12) part[me] = sin(part[me] * part[me + reach] + a);
        }
        y[i] = part[me];",
    );
}

#[test]
fn structs_vectors_and_gotos_carry_derivatives() {
    agrees(
        "typedef struct { double2 at; double mass; } Body;
        Body body = ((global const Body *)x)[i % 6]; double r = length((double3)(body.at, a));
        if (i & 1) goto second;
        first: r = r * body.mass + 1;
        second: r = sqrt(r * r + 0.1) - 0.2;
        if (++me < 9) goto first;
        y[i] = r + fmax(0.0, log(x[i]) * a);",
    );
}

#[test]
fn atomic_additions_have_a_rule() {
    agrees("atomic_fetch_add((volatile global atomic_double *)y + i % 3, a * x[i] * x[i]);");
}

#[test]
fn collectives_have_rules() {
    agrees(
        "double v = a * x[i];
        y[i] = work_group_reduce_add(v) * work_group_scan_inclusive_add(v * v) + work_group_reduce_max(v)
            + sin(work_group_broadcast(v, 3) * work_group_scan_exclusive_add(v));",
    );
    agrees(
        "double v = a * x[i];
        y[i] = v * sub_group_shuffle(v, me * 3 % 4) + sub_group_scan_inclusive_min(v) + sub_group_non_uniform_reduce_mul(v);
        for (int s = 0; s < me % 4; s++) y[i] += sin(sub_group_non_uniform_reduce_add(v * (s + 1)));",
    );
}

#[test]
fn a_sample_has_a_slope_in_its_coordinates() {
    let kernel = compile(
        "constant sampler_t smooth = CLK_NORMALIZED_COORDS_TRUE | CLK_ADDRESS_REPEAT | CLK_FILTER_LINEAR;
        kernel void k(read_only image2d_t picture, global const float2 *at, global float *y) {
            y[get_global_id(0)] = read_imagef(picture, smooth, at[get_global_id(0)]).x;
        }",
    );
    let texels = [1.0_f32, 4.0, 2.0, 8.0, 5.0, 7.0];
    let layout = ImageLayout::new(
        ImageDim::D2,
        &[3, 2],
        ImageFormat::new(ChannelOrder::R, ChannelType::F32),
    )
    .unwrap();
    let (at, mut y) = ([0.3_f32, 0.4, 0.95, 0.1], [0.0_f32; 2]);
    let args = args![layout.view(&texels), &at, &mut y];
    let check =
        check_gradient(&Device::open("cpu").unwrap(), &kernel, 2, args, &["at", "y"]).unwrap();
    assert!(check.passes(), "{check}");
}

#[test]
fn the_check_notices_a_jump() {
    let kernel = with_body("y[i] = floor(a * 10) + a;");
    let mut y = [0.0; 24];
    let args = args![Arg::Null, 0.7, &mut y];
    assert!(
        !check_gradient(&Device::open("sim").unwrap(), &kernel, groups(), args, &["a", "y"])
            .unwrap()
            .passes()
    );
}

#[track_caller]
fn assert_close(left: f64, right: f64) {
    assert!((left - right).abs() < 1e-6 * right.abs(), "{left} is not {right}");
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// The slope of `f` at `x` along `v`.
fn slope(x: &[f64], v: &[f64], f: impl Fn(&[f64]) -> f64) -> f64 {
    let moved = |step: f64| f(&Vec::from_iter(x.iter().zip(v).map(|(x, v)| x + step * v)));
    (moved(1e-5) - moved(-1e-5)) / 2e-5
}

#[test]
fn split_kernels_compose_into_a_chain() {
    let cpu = Device::open("cpu").unwrap();
    let stages = [
        "y[i] = sin(a * x[i]) * x[(i + 1) % 24];",
        "for (int k = 0; k < 3; k++) y[i] = cos(y[i] * x[(i + k) % 24]);",
        "double loss = work_group_reduce_add(x[i] * x[i]); if (!me) y[i] = loss;",
    ];
    let stages = stages.map(|body| kernel::split(&with_body(body), &["x", "y"]).unwrap());
    assert_eq!(stages.each_ref().map(|stage| stage.tape_words), [Some(0), Some(4), Some(0)]);
    let stages = stages
        .map(|stage| [stage.forward, stage.reverse].map(|kernel| cpu.compile(&kernel).unwrap()));
    let record = |x: &[f64]| {
        let (mut values, mut tapes) = (vec![x.to_vec()], Vec::new());
        for [forward, _] in &stages {
            let (mut y, mut tape) = (ramp(24, 1.1), [0_u64; 4 * 24]);
            forward
                .launch(groups(), args![&values[tapes.len()][..], 0.7, &mut y[..], &mut tape])
                .unwrap()
                .wait()
                .unwrap();
            values.push(y);
            tapes.push(tape);
        }
        (values, tapes)
    };
    let (x, v) = (ramp(24, 0.3), ramp(24, 2.0));
    let (mut values, tapes) = record(&x);
    let mut adjoint = vec![1.0; 24];
    for (stage, [_, reverse]) in stages.iter().enumerate().rev() {
        let (mut earlier, mut y) = (vec![0.0; 24], values.pop().unwrap());
        let args = args![
            &values[stage][..],
            &mut earlier[..],
            0.7,
            &mut y[..],
            &mut adjoint[..],
            &tapes[stage]
        ];
        reverse.launch(groups(), args).unwrap().wait().unwrap();
        adjoint = earlier;
    }
    assert_close(dot(&adjoint, &v), slope(&x, &v, |x| record(x).0[3].iter().sum()));

    let error = stages[1][0]
        .launch(groups(), args![&x[..], 0.7, &mut [0.0; 24], &mut [0_u64; 24]])
        .unwrap_err();
    assert!(error.to_string().contains("the tape is too short"), "{error}");
}

#[test]
fn a_gradient_has_derivatives_too() {
    let primal = with_body(
        "local double t[12]; t[me] = x[i] * x[i]; barrier(CLK_LOCAL_MEM_FENCE); double p = t[11 - me];
        for (int s = 0; s < 3 * i; s++) p += 0.02 * sin(p * x[s % 24]);
        y[i] = p * p;",
    );
    let gradient = kernel::reverse(&primal, &["x", "y"]).unwrap();
    let hessian = kernel::forward(&gradient, &["x", "d_x"]).unwrap();
    let cpu = Device::open("cpu").unwrap();
    let [first, second] = [&gradient, &hessian].map(|kernel| cpu.compile(kernel).unwrap());
    let (x, v, w) = (ramp(24, 0.3), ramp(24, 2.0), ramp(24, 2.5));
    let (mut d_x, mut product) = ([0.0; 24], [0.0; 24]);
    let (mut y, mut seed) = ([0.0; 24], [1.0; 24]);
    second
        .launch(groups(), args![&x[..], &v[..], &mut d_x, &mut product, 0.7, &mut y, &mut seed])
        .unwrap()
        .wait()
        .unwrap();
    let along_w = |x: &[f64]| {
        let mut d_x = [0.0; 24];
        first
            .launch(groups(), args![x, &mut d_x, 0.7, &mut [0.0; 24], &mut [1.0; 24]])
            .unwrap()
            .wait()
            .unwrap();
        dot(&d_x, &w)
    };
    assert_close(dot(&product, &w), slope(&x, &v, along_w));
}

#[test]
fn a_tape_that_does_not_fit_is_an_error() {
    let primal = with_body(
        "double t[2] = {x[i], 1};\n for (int s = 0; s < a; s++) t[s & 1] *= t[~s & 1];\n y[i] = t[0];",
    );
    let mut options = Options::default();
    options.tape_entries = Some(8);
    let gradient = kernel::reverse_with(&primal, &["x", "y"], &options).unwrap();
    let gradient = Device::open("cpu").unwrap().compile(&gradient).unwrap();
    let launch = |rounds: f64, d_x: &mut [f64]| {
        gradient.launch(1, args![&[2.0], d_x, rounds, &mut [0.0], &mut [1.0]])
    };
    let mut d_x = [0.0];
    let error = launch(5.0, &mut d_x).unwrap_err().to_string();
    assert!(error.starts_with("k.cl:3:") && error.contains("more tape entries"), "{error}");
    assert_eq!(d_x, [0.0]);
    launch(4.0, &mut d_x).unwrap().wait().unwrap();
    assert_eq!(d_x, [4.0]);
}

#[test]
fn an_input_that_is_also_the_output_is_an_error() {
    let gradient =
        kernel::reverse(&with_body("for (int s = 0; s < a; s++) y[i] = x[i] * x[i];"), &["x", "y"])
            .unwrap();
    let cpu = Device::open("cpu").unwrap();
    let both = cpu.buffer(&[2.0]).unwrap();
    let error = cpu
        .compile(&gradient)
        .unwrap()
        .launch(1, args![&both, &mut [0.0], 2.0, &both, &mut [1.0]])
        .unwrap_err();
    assert!(error.to_string().contains("also passed as one that its adjoint reads"), "{error}");
}

#[test]
fn what_would_be_silently_wrong_is_refused() {
    for (body, active, message) in [
        ("y[i] = as_double(as_long(x[i]) + 1);", &["x", "y"][..], "gets here as plain bits"),
        ("y[i] = as_long(x[i]) * 1e-16;", &["x", "y"], "gets here as plain bits"),
        ("y[i] = x[i]; barrier(3); y[i] += y[0];", &["x"], "make `y` active too"),
        (
            "y[i] = atomic_fetch_add((volatile global atomic_double *)y, x[i]);",
            &["x", "y"],
            "order of the work-items",
        ),
        (
            "global const double *rows[2] = {x, y}; y[i] = rows[me][i];",
            &["x", "y"],
            "cannot be traced",
        ),
    ] {
        let error = kernel::reverse(&with_body(body), active).unwrap_err().to_string();
        assert!(error.starts_with("k.cl:2:") && error.contains(message), "{error}");
    }
    let error = kernel::forward(&with_body(""), &["z"]).unwrap_err().to_string();
    assert!(error.starts_with("there is no parameter `z` in `k("), "{error}");
}

#[test]
fn a_derivative_without_an_active_output_is_refused_rather_than_zero() {
    let primal = with_body("y[i] = a * x[i];");
    for error in [
        kernel::forward(&primal, &["x"]).unwrap_err(),
        kernel::reverse(&primal, &["x", "a"]).unwrap_err(),
        kernel::split(&primal, &[]).unwrap_err(),
    ] {
        assert!(error.to_string().ends_with("make its output active: it writes `y`"), "{error}");
    }
}
