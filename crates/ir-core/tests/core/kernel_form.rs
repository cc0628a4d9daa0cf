use ir_core::abi::{
    DataType, ImageAccess, ImageDim, ImageType, Param, ParamKind, ScalarType, Signature,
};
use ir_core::kernel::{Group, ImageOp, MathFn, Texel};
use ir_core::{AddressSpace, Builder, Kernel, Module, Op, Program};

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

#[test]
fn a_kernel_has_the_signature_that_it_was_added_with() {
    let (float3, space) = (DataType::Vector(ScalarType::F32, 3), AddressSpace::Constant);
    let kinds = [
        ParamKind::Value(DataType::Scalar(ScalarType::U16)),
        ParamKind::Value(float3.clone()),
        ParamKind::Value(DataType::Opaque { name: "Ray".to_owned(), size: Some(12) }),
        ParamKind::Buffer { element: float3.clone(), space, read_only: true },
        ParamKind::Local(float3),
        ParamKind::Image(ImageType { dim: ImageDim::D3, access: ImageAccess::WriteOnly }),
        ParamKind::Sampler,
    ];
    let params = (0..).zip(kinds).map(|(index, kind)| Param::new(format!("p{index}"), kind));
    let mut signature = Signature::new("k", params.collect());
    signature.required_group_size = Some([2, 3, 4]);
    let build = |signatures: &[&Signature]| {
        let module = Module::for_kernels("m");
        for signature in signatures {
            Builder::at_end(module.add_kernel(signature).append_block("")).ret_void();
        }
        Kernel::new(module)
    };
    assert_eq!(build(&[&signature]).unwrap().signature(), &signature);
    assert!(build(&[&signature; 2]).unwrap_err().to_string().contains("is taken"));

    signature.params[0].kind = ParamKind::Value(DataType::Vector(ScalarType::F32, 5));
    assert!(build(&[&signature]).unwrap_err().to_string().contains("`p0` cannot be a `float5`"));
}
