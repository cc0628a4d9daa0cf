//! The safe launch with IR that lies.

use kernelsmith::ir::Module;
use kernelsmith::{Device, Kernel, args};

use crate::checked::{compile, outcome};

/// A kernel whose `body` has a buffer `%a` with these `attributes`, and an index `%n`.
fn kernel(attributes: &str, body: &str, rest: &str) -> Kernel {
    let text = format!(
        "define spir_kernel void @k(ptr addrspace(1) {attributes} %a, i64 %n) mustprogress willreturn {{
            {body}
            ret void
        }}
        {rest}"
    );
    Kernel::new(Module::parse("k.ll", text).unwrap()).unwrap()
}

/// Runs `body` with 16 bytes between guards, and `%n` = 40.
fn run(attributes: &str, body: &str, rest: &str) -> (String, [u8; 16]) {
    let mut memory = [0_u8; 256];
    memory[65..81].fill(40);
    let kernel = compile(&kernel(attributes, body, rest));
    let result = outcome(&kernel, 3, args![&mut memory[65..81], 40_i64]);
    assert!(memory[..65].iter().chain(&memory[81..]).all(|&byte| byte == 0), "{body}");
    (result, memory[65..81].try_into().unwrap())
}

const STORE_AT_I: &str = "%p = getelementptr inbounds nuw i8, ptr addrspace(1) %a, i64 %i
    store i8 1, ptr addrspace(1) %p";

#[test]
fn false_promises_remove_no_check() {
    let assume = "declare void @llvm.assume(i1)";
    for (attributes, lie, rest) in [
        ("dereferenceable(99) noalias", "%i = add i64 %n, 0", ""),
        (
            "",
            "%c = icmp ult i64 %n, 1\n call void @llvm.assume(i1 %c)\n %i = add i64 %n, 0",
            assume,
        ),
        (
            "",
            "%b = load i8, ptr addrspace(1) %a, !range !{i8 0, i8 1}\n %i = zext i8 %b to i64",
            "",
        ),
        ("", "%i = call range(i64 0, 1) i64 @llvm.umax.i64(i64 %n, i64 0)", ""),
        (
            "",
            "%b = trunc nuw i64 %n to i1\n %z = zext i1 %b to i64\n %i = add nuw nsw i64 %z, %n",
            "",
        ),
        (
            "",
            "%g = call i64 @ks.group_id.y()\n %i = or disjoint i64 %n, %g",
            "declare range(i64 7, 8) i64 @ks.group_id.y()",
        ),
        ("", "%i = call i64 @f(i64 %n)", "define i64 @f(i64 range(i64 0, 1) %x) { ret i64 %x }"),
    ] {
        let result = run(attributes, &format!("{lie}\n{STORE_AT_I}"), rest).0;
        assert_eq!(
            result, "out-of-bounds write at index 40 of `a`, which has 16 elements",
            "{lie}"
        );
    }
}

#[test]
fn poison_is_some_number() {
    for poison in [
        "%i = add i64 poison, %n",
        "%i = shl i64 77, %n",
        "%z = sub i64 %n, 40\n %i = sdiv i64 -9223372036854775808, %z",
        "%i = extractelement <2 x i64> <i64 99, i64 undef>, i64 %n",
        "%f = uitofp i64 %n to float\n %h = fdiv nnan ninf float %f, 0.0\n %i = fptosi float %h to i64",
        "%m = alloca [4 x i64]\n %k = and i64 %n, 3\n %q = getelementptr i64, ptr %m, i64 %k\n %i = load i64, ptr %q",
    ] {
        let result = run("", &format!("{poison}\n{STORE_AT_I}"), "").0;
        assert!(result == "ok" || result.starts_with("out-of-bounds write"), "{poison}: {result}");
    }
}

#[test]
fn false_alignment_and_overlap_do_no_harm() {
    let body = "store <16 x i8> splat (i8 3), ptr addrspace(1) %a, align 64";
    assert_eq!(run("align 64", body, ""), ("ok".into(), [3; 16]));
    let body = "store i8 0, ptr addrspace(1) %a
        %p = getelementptr i8, ptr addrspace(1) %a, i64 1
        %len = sub i64 %n, 26
        call void @llvm.memcpy.p1.p1.i64(ptr addrspace(1) align 32 %a, ptr addrspace(1) %p, i64 %len, i1 0)";
    assert_eq!(run("", body, ""), ("ok".into(), [40; 16]));
}

#[test]
fn bulk_and_masked_accesses_are_checked() {
    let body = "call void @llvm.memset.p1.i64(ptr addrspace(1) %a, i8 1, i64 %n, i1 0)";
    let message = "out-of-bounds write at index 0 of `a`, which has 16 elements";
    assert_eq!(run("", body, ""), (message.into(), [40; 16]));
    let body = "%at = insertelement <2 x i64> zeroinitializer, i64 %n, i32 1
        %ps = getelementptr i8, ptr addrspace(1) %a, <2 x i64> %at
        call void @llvm.masked.scatter.v2i8.v2p1(<2 x i8> splat (i8 1), <2 x ptr addrspace(1)> align 1 %ps, <2 x i1> splat (i1 1))";
    let (result, a) = run("", body, "");
    assert_eq!(
        (&result[..], a[0]),
        ("out-of-bounds write at index 40 of `a`, which has 16 elements", 1)
    );
}

#[test]
fn constants_and_forged_pointers_cannot_be_written() {
    let table = "@memcpy = addrspace(2) constant [4 x i8] zeroinitializer, section \".init_array\"";
    let body =
        "store i8 1, ptr addrspace(1) addrspacecast (ptr addrspace(2) @memcpy to ptr addrspace(1))";
    let message = "write to read-only memory at index 0 of `memcpy`, which has 4 elements";
    assert_eq!(run("", body, table).0, message);

    let body = "%m = alloca [2 x i64]\n %k = and i64 %n, 1\n %q = getelementptr i64, ptr %m, i64 %k
        %address = ptrtoint ptr addrspace(1) %a to i64\n store i64 %address, ptr %q
        %p = load ptr addrspace(1), ptr %m\n store i8 1, ptr addrspace(1) %p";
    assert_eq!(run("", body, ""), ("access through a null or invalid pointer".into(), [40; 16]));
}

#[test]
fn what_cannot_be_checked_is_refused_by_name() {
    for (body, construct) in [
        ("%p = inttoptr i64 %n to ptr\n store i8 1, ptr %p", "a pointer made from an integer"),
        ("store i8 1, ptr inttoptr (i64 4096 to ptr)", "a pointer made from an integer"),
        (
            "%p = load ptr addrspace(1), ptr addrspace(1) %a\n store i8 1, ptr addrspace(1) %p",
            "a pointer that is kept in a buffer or a program-scope variable",
        ),
        (
            "%m = alloca i8, i64 600000\n store volatile i8 1, ptr %m",
            "private memory of more than 524288 bytes",
        ),
        ("%m = alloca [2305843009213693952 x i64]", "a type of more than 1099511627776 bytes"),
        ("%v = load [9999 x i8], ptr addrspace(1) %a", "a value of more than 4096 bytes"),
        ("%t = call i64 @llvm.readcyclecounter()", "a call to `llvm.readcyclecounter`"),
        ("%x = atomicrmw add ptr addrspace(1) %a, i128 1 monotonic", "an atomic access to a i128"),
    ] {
        let error = Device::open("cpu").unwrap().compile(&kernel("", body, "")).unwrap_err();
        assert_eq!(error.to_string(), format!("in checked code, {construct} is not supported"));
    }
}
