//! What `expand_math` leaves in a module.

use cpu_jit::Isa;
use ir_core::kernel::MathFn;
use ir_core::{Builder, Flags, Module, Op};
use kernel_lib::{Capabilities, expand_math};

use crate::full;

/// A function for each of `functions`, on `lanes` floats of so many bits.
fn calling(functions: &[MathFn], bits: u32, lanes: u32) -> Module {
    let module = Module::new("calls");
    let (floats, ints) = (module.float(bits).vector(lanes), module.i32().vector(lanes));
    for &function in functions {
        let params = [floats, if function.takes_int() { ints } else { floats }];
        let result = if function.gives_int() { ints } else { floats };
        let caller = module.add_function(
            &format!("call_{}", function.name()),
            result.function(&params[..function.arity()]),
        );
        let b = Builder::at_end(caller.append_block("entry"));
        b.ret(b.op(Op::Math(function), &caller.params()));
    }
    module
}

fn expanded(mut module: Module, capabilities: &Capabilities) -> String {
    expand_math(&mut module, capabilities).unwrap();
    module.to_string()
}

#[test]
fn the_basic_variant_needs_no_double_long_fma_or_rounding() {
    let text = expanded(calling(MathFn::ALL, 32, 4), &Capabilities::default());
    for word in ["double", " i64", "llvm.fma", "llvm.floor", "llvm.round", "llvm.trunc", "ks."] {
        let line = text.lines().find(|line| line.contains(word) && !line.contains("lifetime"));
        assert_eq!(line, None);
    }
}

#[test]
fn only_what_is_used_is_built() {
    let names = |function| {
        let mut module = calling(&[function], 32, 16);
        expand_math(&mut module, &Isa::Avx2.math_capabilities()).unwrap();
        let defined = module.functions().into_iter().filter(|f| f.is_defined());
        defined.map(|f| f.name()).collect::<Vec<_>>()
    };
    assert_eq!(names(MathFn::Exp), ["call_exp"]);
    assert_eq!(names(MathFn::Sin), ["call_sin", "math.sin_huge.v16f32"]);
}

#[test]
fn double_functions_are_refused_without_double() {
    let error = expand_math(&mut calling(&[MathFn::Log], 64, 2), &Capabilities::default());
    let message = error.unwrap_err().to_string();
    assert!(message.contains("`log` of <2 x double> on this target"), "{message}");
}

/// Expands one operation on constants for a target that has nothing, and lets LLVM evaluate it.
fn evaluate(ty: &str, body: &str) -> String {
    let text = format!("define {ty} @f() {{\n{body}\nret {ty} %r\n}}");
    let mut module = Module::parse("case.ll", text.as_str()).unwrap();
    expand_math(&mut module, &Isa::X64.math_capabilities()).unwrap();
    module.run_passes("default<O1>").unwrap();
    let result = module.function("f").unwrap().insts().pop().unwrap().to_string();
    result.trim().strip_prefix(&format!("ret {ty} ")).unwrap_or(&result).to_owned()
}

#[test]
fn llvms_own_operations_keep_their_meaning() {
    let cases = [
        ("float", "frem float -7.0, 2.0", "-1.000000e+00"),
        ("float", "call float @llvm.powi.f32.i32(float 2.0, i32 -3)", "1.250000e-01"),
        ("float", "call float @llvm.ldexp.f32.i64(float 1.0, i64 -4294967296)", "0.000000e+00"),
        ("i64", "call i64 @llvm.lround.i64.f32(float -2.5)", "-3"),
        ("i64", "call i64 @llvm.lrint.i64.f64(double 2.5)", "2"),
        (
            "{ float, i32 }",
            "call { float, i32 } @llvm.frexp.f32.i32(float 24.0)",
            "{ float 7.500000e-01, i32 5 }",
        ),
        (
            "{ half, half }",
            "call { half, half } @llvm.modf.f16(half -2.5)",
            "{ half 0xHB800, half 0xHC000 }",
        ),
        (
            "{ half, half }",
            "call { half, half } @llvm.sincos.f16(half 0.0)",
            "{ half 0xH0000, half 0xH3C00 }",
        ),
        ("half", "call half @llvm.minnum.f16(half 0xH7E00, half 2.0)", "0xH4000"),
        ("half", "call half @llvm.maxnum.f16(half 1.0, half 2.0)", "0xH4000"),
        (
            "half",
            "call half @llvm.vector.reduce.fadd.v2f16(half 1.0, <2 x half> <half 1.0, half 2.0>)",
            "0xH4400",
        ),
        ("half", "sitofp i32 2049 to half", "0xH6800"),
        ("i32", "fptosi half -2.5 to i32", "-2"),
        ("i8", "call i8 @llvm.fptoui.sat.i8.f16(half 300.0)", "-1"),
        ("i1", "fcmp ult half 0xH7E00, 1.0", "true"),
    ];
    for (ty, operation, expected) in cases {
        assert_eq!(evaluate(ty, &format!("%r = {operation}")), expected, "{operation}");
    }
}

#[test]
fn a_poison_lane_leaves_the_others_alone() {
    let body = "%v = call <2 x float> @llvm.log2.v2f32(<2 x float> <float 8.0, float poison>)
        %r = extractelement <2 x float> %v, i32 0";
    assert_eq!(evaluate("float", body), "3.000000e+00");
}

#[test]
fn approximate_powers_are_shorter_and_keep_signs() {
    let length = |flags| {
        let module = calling(&[MathFn::Pow], 32, 8);
        module.function("call_pow").unwrap().insts()[0].set_flags(flags);
        expanded(module, &Isa::Avx2.math_capabilities()).lines().count()
    };
    assert!(length(Flags::APPROX) + 10 < length(Flags::empty()));
    let cube = "%r = call afn float @llvm.pow.f32(float -2.0, float 3.0)";
    assert_eq!(evaluate("float", cube), "-8.000000e+00");
}

/// A function for each float operation that LLVM might turn into a library call.
fn every_operation(scalar: &str, lanes: u32) -> String {
    let shaped =
        |lane: &str| if lanes == 1 { lane.to_owned() } else { format!("<{lanes} x {lane}>") };
    let (t, truth) = (shaped(scalar), shaped("i1"));
    let mut operations = Vec::new();
    let mut call = |names: &str, result: &str, args: &str| {
        operations.extend(
            names
                .split(' ')
                .map(|name| (result.to_owned(), format!("call {result} @llvm.{name}({args})"))),
        );
    };
    call(
        "fabs sqrt floor ceil trunc rint nearbyint round roundeven canonicalize exp",
        &t,
        &format!("{t} %x"),
    );
    call(
        "copysign minnum maxnum minimum maximum minimumnum maximumnum",
        &t,
        &format!("{t} %x, {t} %y"),
    );
    call("fma fmuladd", &t, &format!("{t} %x, {t} %y, {t} %x"));
    call("lround lrint fptosi.sat fptoui.sat", &shaped("i32"), &format!("{t} %x"));
    call("is.fpclass", &truth, &format!("{t} %x, i32 516"));
    if lanes == 1 {
        let atomic = |op| (t.clone(), format!("atomicrmw {op} ptr %p, {t} %x monotonic"));
        operations.extend(["fadd", "fsub", "fmin", "fmax", "xchg"].map(atomic));
    } else {
        call("vector.reduce.fmin vector.reduce.fmaximum", scalar, &format!("{t} %x"));
        call("vector.reduce.fadd", scalar, &format!("{scalar} 1.0, {t} %x"));
    }
    operations.extend(["fadd", "fdiv", "frem"].map(|op| (t.clone(), format!("{op} {t} %x, %y"))));
    operations.push((t.clone(), format!("fneg {t} %x")));
    operations.push((truth.clone(), format!("fcmp olt {t} %x, %y")));
    operations.push((t.clone(), format!("select {truth} %c, {t} %x, {t} %y")));
    operations.push((t.clone(), format!("uitofp {} %n to {t}", shaped("i64"))));
    operations.push((shaped("i64"), format!("fptosi {t} %x to {}", shaped("i64"))));
    let casts: &[_] = if scalar == "half" {
        &[("fpext", "float"), ("fpext", "double")]
    } else {
        &[("fptrunc", "half")]
    };
    operations.extend(
        casts.iter().map(|(op, to)| (shaped(to), format!("{op} {t} %x to {}", shaped(to)))),
    );
    let params = format!("{t} %x, {t} %y, {truth} %c, {} %n, ptr %p", shaped("i64"));
    let define = |(k, (result, operation))| {
        format!(
            "define {result} @{scalar}{lanes}.{k}({params}) {{\n%r = {operation}\nret {result} %r\n}}\n"
        )
    };
    operations.into_iter().enumerate().map(define).collect()
}

#[test]
fn no_isa_needs_the_c_library() {
    let isas = if full() { Isa::ALL } else { &[Isa::X64, Isa::Avx2, Isa::Host] };
    for &isa in isas {
        for (scalar, lanes) in
            ["half", "float", "double"].into_iter().flat_map(|s| [(s, 1), (s, 4)])
        {
            let mut module =
                Module::parse("all.ll", every_operation(scalar, lanes).as_str()).unwrap();
            expand_math(&mut module, &isa.math_capabilities()).unwrap();
            isa.prepare(&mut module).unwrap();
            module.run_passes_for(&isa.target_machine(), "default<O1>").unwrap();
            let assembly = module.into_assembly(&isa.target_machine()).unwrap();
            let outside = |line: &&str| line.contains("@PLT") || line.contains("@GOTPCREL");
            let calls: Vec<_> = assembly.lines().filter(outside).collect();
            assert!(calls.is_empty(), "{lanes} of {scalar} on {isa}: {calls:?}");
        }
    }
}
