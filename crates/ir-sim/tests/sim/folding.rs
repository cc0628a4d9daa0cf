//! Instructions and intrinsics on edge values, judged by LLVM's constant folder.

use std::fmt::Write;

use ir_core::{InstKind, Module};

use crate::run_module;

/// The room for one result.
const SLOT: usize = 32;

fn ints(bits: u32) -> Vec<String> {
    let least = format!("u0x{}{}", 1 << ((bits - 1) % 4), "0".repeat((bits as usize - 1) / 4));
    let mixed = 0x5a5a_1234_9876_abcd_0f1e_2d3c_4b5a_6979_u128 >> (128 - bits.min(128));
    ["0", "1", "5", "-1", "-6", &least, &mixed.to_string()].map(str::to_owned).into()
}

/// Each is exact as a half.
fn floats() -> Vec<String> {
    let values =
        [0.0, -0.0, 1.0, -2.5, 0.333_251_953_125, 1001.5, 2_f64.powi(-24), f64::INFINITY, f64::NAN];
    values.iter().map(|value| format!("0x{:016X}", value.to_bits())).collect()
}

/// Runs `template`, of type `result`, with all pairs of `values` for `$a` and `$b`.
fn check(result: &str, template: &str, values: &[String]) {
    let seconds = if template.contains("$b") { values } else { &values[..1] };
    let pairs = values.iter().flat_map(|a| seconds.iter().map(move |b| (a, b)));
    let insts: Vec<_> = pairs.map(|(a, b)| template.replace("$a", a).replace("$b", b)).collect();
    let mut text = "define spir_kernel void @k(ptr addrspace(1) %out) {\n".to_owned();
    for (n, inst) in insts.iter().enumerate() {
        writeln!(
            text,
            "%v{n} = {inst}\n%p{n} = getelementptr i8, ptr addrspace(1) %out, i64 {}",
            n * SLOT
        )
        .unwrap();
        writeln!(text, "store {result} %v{n}, ptr addrspace(1) %p{n}, align 1").unwrap();
    }
    let parse = || {
        let layout = ir_core::kernel::DATA_LAYOUT;
        Module::parse("k.ll", format!("target datalayout = \"{layout}\"\n{text}ret void }}"))
            .unwrap()
    };
    let mut folded = parse();
    folded.run_passes("function(instsimplify)").unwrap();
    // Poison allows any result, and a NaN any payload.
    let is_settled = |inst: ir_core::Inst<'_>| match inst.kind() {
        InstKind::Store { value, .. } => {
            let is_nan = value.const_f64().is_some_and(f64::is_nan);
            Some(value.is_constant() && !value.is_undefined() && !is_nan)
        }
        _ => None,
    };
    let settled: Vec<_> =
        folded.kernel().unwrap().insts().into_iter().filter_map(is_settled).collect();
    assert!(
        settled.iter().filter(|&&it| it).count() * 4 > insts.len(),
        "LLVM does not fold {template}"
    );

    let [actual, expected] = [parse(), folded].map(|module| run_module(module, insts.len() * SLOT));
    for (n, inst) in insts.iter().enumerate().filter(|&(n, _)| settled[n]) {
        assert_eq!(actual[n * SLOT..][..SLOT], expected[n * SLOT..][..SLOT], "{inst}");
    }
}

#[test]
fn integer_instructions() {
    for bits in [7, 32, 64, 96, 200] {
        let (ty, values) = (format!("i{bits}"), ints(bits));
        for op in "add sub mul udiv sdiv urem srem shl lshr ashr and or xor".split(' ') {
            check(&ty, &format!("{op} {ty} $a, $b"), &values);
        }
        for pred in "eq ne ugt uge ult ule sgt sge slt sle".split(' ') {
            check("i1", &format!("icmp {pred} {ty} $a, $b"), &values);
        }
        for (op, to) in
            [("trunc", bits - 3), ("trunc", 3), ("zext", bits + 40), ("sext", bits + 40)]
        {
            check(&format!("i{to}"), &format!("{op} {ty} $a to i{to}"), &values);
        }
    }
}

#[test]
fn integer_intrinsics() {
    for bits in [16, 48, 128] {
        let (ty, values) = (format!("i{bits}"), ints(bits));
        let call = |result: &str, names: &str, args: &str| {
            for name in names.split(' ') {
                check(
                    result,
                    &format!("call {result} @llvm.{name}({})", args.replace('T', &ty)),
                    &values,
                );
            }
        };
        call(&ty, "ctpop bswap bitreverse", "T $a");
        call(&ty, "abs ctlz cttz", "T $a, i1 false");
        call(&ty, "smin smax umin umax sadd.sat ssub.sat uadd.sat usub.sat", "T $a, T $b");
        call(&ty, "fshl fshr", "T $a, T 12345, T $b");
        call("i8", "scmp ucmp", "T $a, T $b");
        for op in "sadd uadd ssub usub smul umul".split(' ') {
            call(&format!("{{ {ty}, i1 }}"), &format!("{op}.with.overflow"), "T $a, T $b");
        }
        for op in "add mul and or xor smin smax umin umax".split(' ') {
            call(&ty, &format!("vector.reduce.{op}"), "<3 x T> <T $a, T 3, T $b>");
        }
    }
}

#[test]
fn floats_of_every_width() {
    for ty in ["half", "float", "double"] {
        let values = floats();
        for op in "fadd fsub fmul fdiv frem".split(' ') {
            check(ty, &format!("{op} {ty} $a, $b"), &values);
        }
        for pred in "oeq ogt oge olt ole one ord uno ueq ugt uge ult ule une".split(' ') {
            check("i1", &format!("fcmp {pred} {ty} $a, $b"), &values);
        }
        let call = |result: &str, names: &str, args: &str| {
            for name in names.split(' ') {
                check(
                    result,
                    &format!("call {result} @llvm.{name}({})", args.replace('T', ty)),
                    &values,
                );
            }
        };
        call(ty, "fabs floor ceil trunc round rint roundeven sqrt", "T $a");
        call(ty, "copysign minnum maxnum minimum maximum", "T $a, T $b");
        call(ty, "fma", "T $a, T $b, T -1.0");
        call("i8", "fptosi.sat fptoui.sat", "T $a");
        for classes in [0b11, 0b10_0000_0100, 0b01_0000_1000, 0b00_1001_0000, 0b10_0000] {
            call("i1", "is.fpclass", &format!("T $a, i32 {classes}"));
        }
        for op in ["sitofp", "uitofp"] {
            check(ty, &format!("{op} i64 $a to {ty}"), &ints(64));
        }
        check("i32", &format!("fptosi {ty} $a to i32"), &values);
    }
    // Rounding through a float would take these down to the even half.
    let just_above_ties =
        [1.0 + 2_f64.powi(-11) + 2_f64.powi(-40), 2_f64.powi(-25) * (1.0 + f64::EPSILON)];
    check(
        "half",
        "fptrunc double $a to half",
        &just_above_ties.map(|it| format!("0x{:016X}", it.to_bits())),
    );
}

#[test]
fn vectors_and_aggregates() {
    let values = ints(32);
    let vector = "<3 x i32> <i32 $a, i32 77, i32 $b>";
    check("i96", &format!("bitcast {vector} to i96"), &values);
    check("<12 x i8>", &format!("bitcast {vector} to <12 x i8>"), &values);
    check("<3 x i1>", &format!("icmp slt {vector}, zeroinitializer"), &values);
    check(
        "<2 x i32>",
        &format!("shufflevector {vector}, {vector}, <2 x i32> <i32 5, i32 0>"),
        &values,
    );
    check("i32", &format!("extractelement {vector}, i32 $a"), &values);
    check("<3 x i32>", &format!("insertelement {vector}, i32 9, i32 $b"), &values);
    let nested = "{ i8, [2 x i32] }";
    check(nested, &format!("insertvalue {nested} zeroinitializer, i32 $a, 1, 1"), &values);
    check("i64", "add i64 bitcast (<2 x i32> <i32 $a, i32 $b> to i64), 1", &values);
}

#[test]
fn masked_lanes_touch_nothing() {
    let text = "define spir_kernel void @k(ptr addrspace(1) %out) {
        call void @llvm.masked.store(<4 x i8> <i8 1, i8 2, i8 3, i8 4>, ptr addrspace(1) %out,
            <4 x i1> <i1 1, i1 1, i1 0, i1 0>)
        %at = getelementptr i8, ptr addrspace(1) %out, <3 x i32> <i32 1, i32 900, i32 0>
        %got = call <3 x i8> @llvm.masked.gather(<3 x ptr addrspace(1)> %at,
            <3 x i1> <i1 1, i1 0, i1 1>, <3 x i8> <i8 7, i8 8, i8 9>)
        store <3 x i8> %got, ptr addrspace(1) %out
        ret void
    }";
    assert_eq!(run_module(Module::parse("k.ll", text).unwrap(), 3), [2, 8, 1]);
}
