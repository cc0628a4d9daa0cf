//! What the loader accepts and what it refuses.

use cpu_jit::{Code, Engine, Error, Isa, Result};
use ir_core::Module;

fn object(ir: &str) -> Vec<u8> {
    Module::parse("test.ll", ir).unwrap().into_object(&Isa::X64.target_machine()).unwrap()
}

fn load(ir: &str) -> Result<Code> {
    // SAFETY: LLVM made the object.
    unsafe { Engine::new().load(&object(ir)) }
}

fn call(code: &Code, argument: i64) -> i64 {
    let address = code.address("f").unwrap();
    // SAFETY: each test's `f` has this type.
    unsafe { std::mem::transmute::<*const u8, extern "C" fn(i64) -> i64>(address)(argument) }
}

#[test]
fn code_reaches_constants_variables_and_other_functions() {
    let code = load(
        "@table = constant [3 x i64] [i64 10, i64 20, i64 30]
        @pointer = internal global ptr @table
        @total = global i64 0, align 65536
        @shared = common global i64 0
        @absent = extern_weak global i64
        define i64 @get(i64 %i) {
          %table = load ptr, ptr @pointer
          %p = getelementptr i64, ptr %table, i64 %i
          %v = load i64, ptr %p
          ret i64 %v
        }
        define i64 @f(i64 %i) {
          %v = call i64 @get(i64 %i)
          %old = atomicrmw add ptr @total, i64 %v monotonic
          %calls = atomicrmw add ptr @shared, i64 1 monotonic
          %sum = add i64 %old, %calls
          %result = add i64 %sum, ptrtoint (ptr @absent to i64)
          ret i64 %result
        }",
    )
    .unwrap();
    assert_eq!([call(&code, 2), call(&code, 0), call(&code, 0)], [0, 31, 42]);
    assert_eq!(code.address("total").unwrap().addr() % 65536, 0);
    assert_eq!(code.address("pointer"), Err(Error::UnknownSymbol("pointer".into())));
}

#[test]
fn the_code_generators_own_helpers_resolve() {
    let code = load(
        "define i64 @f(i64 %n) {
          %bytes = alloca [4096 x i8]
          call void @llvm.memset(ptr %bytes, i8 3, i64 %n, i1 true)
          %byte = load i8, ptr %bytes
          %three = zext i8 %byte to i128
          %quotient = udiv i128 55340232221128654848, %three
          %double = uitofp i128 %quotient to double
          %small = fmul double %double, 0x3C20000000000000
          %half = fptrunc double %small to half
          %sum = fadd half %half, 1.0
          %result = fptosi half %sum to i64
          ret i64 %result
        }",
    );
    // 3 * 2^64 / 3 * 2^-61 + 1
    assert_eq!(call(&code.unwrap(), 100), 9);
}

#[test]
fn process_symbols_do_not_resolve_and_the_error_names_them() {
    let error = load(
        "declare i32 @getpid()
        define float @f(float %x) {
          call i32 @getpid()
          %y = call float @llvm.sin(float %x)
          ret float %y
        }",
    );
    assert_eq!(error.unwrap_err().to_string(), "nothing defines the symbols `getpid`, `sinf`");
}

#[test]
fn what_the_loader_cannot_do_is_an_error() {
    let constructor = "define void @f() { ret void }
        @llvm.global_ctors = appending global [1 x {i32, ptr, ptr}]
            [{i32, ptr, ptr} {i32 1, ptr @f, ptr null}]";
    for (ir, reason) in [
        ("@mine = thread_local global i32 1", "`mine` is thread-local"),
        (constructor, "global constructors"),
        ("@huge = global [3000000000 x i8] zeroinitializer", "do not fit in 2 GiB"),
    ] {
        let error = load(ir).unwrap_err().to_string();
        assert!(error.contains(reason), "{error}");
    }
}

#[test]
fn a_truncated_object_is_an_error() {
    let object = object("define void @f() { ret void }");
    for len in 0..object.len() {
        // SAFETY: the section headers come last, so no prefix gets as far as the unwinder.
        let result = unsafe { Engine::new().load(&object[..len]) };
        assert!(matches!(result, Err(Error::Object(_))), "{len}");
    }
}
