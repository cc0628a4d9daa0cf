use ir_core::abi::{ImageAccess, ImageDim, ImageType};
use ir_core::kernel::{Group, ImageOp, MathFn, Texel};
use ir_core::{Builder, Kernel, Module, Op, Program};

fn refusal(text: &str) -> String {
    Kernel::new(Module::parse("k.ll", text).unwrap()).unwrap_err().to_string()
}

#[test]
fn every_operation_is_found_by_its_name() {
    for op in Op::all() {
        assert_eq!(Op::from_name(&op.name()), Some(op));
        assert_eq!(Op::from_name(&format!("{}.v4f32", op.name())), Some(op));
    }
}

#[test]
fn operations_tell_llvm_their_effects() {
    let module = Module::for_kernels("m");
    let image = module.image_type(ImageType { dim: ImageDim::D1, access: ImageAccess::ReadOnly });
    let f = module.add_function("f", module.void().function(&[module.f32(), image]));
    let b = Builder::at_end(f.append_block(""));
    let zero = module.i32().zero();
    let declared = |call: ir_core::Value<'_>| call.as_inst().unwrap().callee().unwrap().to_string();
    assert!(declared(b.op(Op::Math(MathFn::Exp), &[f.param(0)])).contains("memory(none)"));
    assert!(
        declared(b.op(Op::Image(ImageOp::Read(Texel::Int)), &[f.param(1), zero]))
            .contains("memory(read)")
    );
    assert!(
        declared(b.op(Op::Shuffle, &[zero, zero])).contains("memory(inaccessiblemem: readwrite)")
    );
    assert!(declared(b.op(Op::Barrier(Group::Work), &[zero])).contains("convergent"));
    b.ret_void();
    b.finish().unwrap();
}

#[test]
fn what_no_target_can_compile_is_refused_by_name() {
    let kernel = |body: &str, rest: &str| {
        refusal(&format!("define spir_kernel void @k(i32 %n) {{ {body}\n ret void }}\n{rest}"))
    };
    assert!(
        kernel("call void @f()", "define void @f() { call void @f()\n ret void }")
            .contains("recursion through `f`")
    );
    assert!(kernel("call void @f()", "declare void @f()").contains("undefined function `f`"));
    assert!(kernel("%a = alloca i8, i32 %n", "").contains("variable length"));
    assert!(kernel("call void asm \"nop\", \"\"()", "").contains("inline assembly"));
    assert!(kernel("", "declare i32 @ks.global_id.x()").contains("must have type i64 ()"));
    assert!(kernel("", "declare i32 @ks.nope()").contains("not a kernel operation"));
}

#[test]
fn a_faulty_kernel_does_not_spoil_its_neighbour() {
    let text = "declare void @missing()
        define spir_kernel void @bad() { call void @missing()\n ret void }
        define spir_kernel void @good(<3 x float> %v) { ret void }";
    let program = Program::new(Module::parse("two.ll", text).unwrap()).unwrap();
    assert_eq!(program.kernel("good").unwrap().signature().to_string(), "good(float3 v)");
    assert!(program.kernel("bad").is_err());
    let unknown = program.kernel("ugly").unwrap_err().to_string();
    assert_eq!(unknown, "there is no kernel named `ugly`; the program has: bad, good");
}
