//! The math reference, against values that were worked out with far more digits.

use ir_core::kernel::MathFn;
use ir_core::{AddressSpace, Builder, CallConv, Module, Op};

use crate::run_module;

/// A function, its arguments and its result.
type Row = (MathFn, f64, f64, f64);

fn rows(table: &str) -> Vec<Row> {
    let row = |line: &str| {
        let words: Vec<_> = line.split_whitespace().collect();
        let number = |index: usize| words[index].parse().unwrap();
        (
            MathFn::from_name(words[0]).unwrap(),
            number(1),
            number(words.len() - 2),
            number(words.len() - 1),
        )
    };
    table
        .split(['\n', ';'])
        .filter(|line| !line.trim().is_empty() && !line.starts_with('#'))
        .map(row)
        .collect()
}

/// Each row's result in floats of `bits`.
fn evaluate(rows: &[Row], bits: u32) -> Vec<f64> {
    let module = Module::for_kernels("math");
    let kernel =
        module.add_function("k", module.void().function(&[module.ptr_in(AddressSpace::Global)]));
    kernel.set_call_conv(CallConv::SPIR_KERNEL);
    let (b, ty) = (Builder::at_end(kernel.append_block("entry")), module.float(bits));
    for (index, &(function, x, y, _)) in rows.iter().enumerate() {
        let y =
            if function.takes_int() { module.i32().const_int(y as i32) } else { ty.const_float(y) };
        let result = b.op(Op::Math(function), &[ty.const_float(x), y][..function.arity()]);
        b.store(
            b.element_ptr(module.f64(), kernel.param(0), index),
            b.convert_signed(result, module.f64()),
        );
    }
    b.ret_void();
    let bytes = run_module(module, 8 * rows.len());
    bytes.as_chunks().0.iter().map(|&bytes| f64::from_le_bytes(bytes)).collect()
}

#[test]
fn doubles_are_correctly_rounded() {
    let rows = rows(include_str!("math_reference.txt"));
    let results = rows.iter().zip(evaluate(&rows, 64));
    let wrong: Vec<_> = results.filter(|(row, result)| row.3 != *result).collect();
    assert!(rows.len() > 400 && wrong.is_empty(), "{} are wrong: {wrong:?}", wrong.len());
}

#[test]
fn floats_and_halves_are_the_doubles_rounded() {
    let exact_as_halves = [(0.625, 3.0), (-0.09375, -2.0), (5.25, 1.0), (-7.5, 5.0)];
    let smooth = MathFn::ALL.iter().filter(|&&function| function != MathFn::Nextafter);
    let rows: Vec<_> =
        smooth.flat_map(|&it| exact_as_halves.map(|(x, y)| (it, x, y, 0.0))).collect();
    let [halves, floats, doubles] = [16, 32, 64].map(|bits| evaluate(&rows, bits));
    for (index, &double) in doubles.iter().enumerate().filter(|(_, it)| !it.is_nan()) {
        assert_eq!(floats[index], f64::from(double as f32), "{:?}", rows[index]);
        assert_eq!(halves[index], half::f16::from_f64(double).to_f64(), "{:?}", rows[index]);
    }
}

#[test]
fn edge_cases_follow_opencl() {
    let rows = rows(
        "sinpi 3 0; sinpi -2 -0; sinpi inf NaN; cospi 1.5 0; cospi -0.5 0; cospi 1e30 1
        tanpi 2 0; tanpi 1 -0; tanpi -1 0; tanpi 0.5 inf; tanpi 1.5 -inf; tanpi -0.5 -inf
        acospi 1 0; acospi -1 1; asinpi -0 -0; atanpi inf 0.5; atan2pi inf -inf 0.75; atan2pi -0 -1 -1
        pow -1 inf 1; pow NaN 0 1; pow -0 -3 -inf; pow -2 0.5 NaN; pow -2 3 -8; pown NaN 0 1
        powr -1 2 NaN; powr 0 0 NaN; powr inf 0 NaN; powr 1 inf NaN; powr -0 -1 inf; powr 1 NaN NaN
        rootn -8 3 -2; rootn -8 2 NaN; rootn 2 0 NaN; rootn -0 -3 -inf; rootn -0 2 0; rsqrt -0 -inf
        lgamma 1 0; lgamma -3 inf; lgamma -inf inf; lgamma inf inf; lgamma_sign -0.5 -1
        tgamma -0 -inf; tgamma -2 NaN; tgamma 6 120; tgamma 200 inf; tgamma -200.5 -0
        erf -inf -1; erf -0 -0; erf NaN NaN; erfc inf 0; erfc -inf 2; erfc NaN NaN
        exp -inf 0; expm1 -0 -0; log 0 -inf; log1p -1 -inf; atanh 1 inf; acosh 0.5 NaN; asinh -0 -0
        hypot inf NaN inf; fmod -6 3 -0; remainder 5 2 1; remainder 7 2 -1; remainder 3 inf 3
        remainder 1 0 NaN; remquo_quotient -263 2 -4; ilogb 0 -2147483648; ilogb NaN 2147483647
        ilogb 0.75 -1; logb 0 -inf; logb -inf inf; frexp_fraction -12 -0.75; frexp_exponent 12 4
        ldexp 1 2147483647 inf; ldexp -1 -2147483648 -0; nextafter 0 -0 -0; nextafter NaN 1 NaN",
    );
    for bits in [32, 64] {
        for (row, result) in rows.iter().zip(evaluate(&rows, bits)) {
            assert_eq!(format!("{result:?}"), format!("{:?}", row.3), "{row:?} in {bits} bits");
        }
    }
}
