//! Each pass alone: what a small kernel has before it, and what it has afterwards.

use ir_core::Module;
use ir_core::abi::vulkan::{Content, Input, Reflection};
use ir_core::analysis::{Cfg, Dominators, Loops};
use ir_core::kernel::{LAYOUT, TRIPLE};
use spirv_passes::{Options, Pass};

/// A kernel with these instructions, and any other `items` after it.
fn kernel(body: &str, items: &str) -> Module {
    let text = format!(
        "target datalayout = \"{LAYOUT}\"\ntarget triple = \"{TRIPLE}\"
        define spir_kernel void @k(ptr addrspace(1) %p, ptr addrspace(1) %q, i32 %n, float %x) {{
            {body}
            ret void
        }}\n{items}"
    );
    Module::parse("k.ll", text).unwrap()
}

/// Runs the passes. The last must remove the text `gone`, if there is any, and add the text `made`.
#[track_caller]
fn check(passes: &[Pass], module: &mut Module, gone: &str, made: &str) -> Reflection {
    let (mut options, mut reflection) = (Options::default(), Reflection::default());
    options.features.sub_group_size = 8;
    options.native_math = passes == [Pass::NativeMath];
    let mut before = String::new();
    for pass in passes {
        before = module.to_string();
        pass.run(module, &options, &mut reflection).unwrap();
    }
    let code = |text: &str| text.lines().filter(|l| !l.starts_with("declare")).collect::<String>();
    let (before, after) = (code(&before), code(&module.to_string()));
    assert!(before.contains(gone) && !before.contains(made), "before: {before}");
    assert!((gone.is_empty() || !after.contains(gone)) && after.contains(made), "after: {module}");
    reflection
}

/// Makes a test of each row: the passes, the kernel's body and other items, and the change.
macro_rules! changes {
    ($($name:ident: $($pass:ident)+, $body:literal $items:literal, $gone:literal => $made:literal;)*) => {$(
        #[test]
        fn $name() {
            check(&[$(Pass::$pass),+], &mut kernel($body, $items), $gone, $made);
        }
    )*};
}

changes! {
    internalize: Internalize, "call void @used()"
        "define void @used() { ret void } @idle = addrspace(3) global i32 undef",
        "@idle" => "define internal";
    inline: Inline, "call void @set(ptr addrspace(1) %p)"
        "define internal void @set(ptr addrspace(1) %to) { store i32 7, ptr addrspace(1) %to ret void }",
        "call void" => "store i32 7, ptr addrspace(1) %p";
    zero_private_memory: ZeroPrivateMemory, "%a = alloca [9 x i32]" "", "" => "i8 0, i64 36";
    lower_arguments: LowerArguments, "store float %x, ptr addrspace(1) %p" "",
        "store float %x" => "@vk.input.argument(i32 3, i32 0, i32 4)";
    lower_work_items: LowerWorkItems, "%i = call i64 @ks.global_id.y()"
        "declare i64 @ks.global_id.y()", "@ks.global_id" => "@vk.global_id(i32 1)";
    optimize: Optimize,
        "%a = alloca i32 store i32 %n, ptr %a %v = load i32, ptr %a store i32 %v, ptr addrspace(1) %p" "",
        "alloca" => "store i32 %n, ptr addrspace(1) %p";
    lower_sub_groups: LowerSubGroups, "%v = call i64 @ks.sub_group.shuffle.i64(i64 5, i32 %n)"
        "declare i64 @ks.sub_group.shuffle.i64(i64, i32)", "shuffle.i64" => "shuffle.i32(i32 5, i32 %n)";
    native_math: NativeMath, "%v = call float @ks.sin.f32(float %x)"
        "declare float @ks.sin.f32(float)", "@ks.sin" => "(i32 13, float %x)";
    expand_math: ExpandMath, "%v = call float @ks.exp.f32(float %x) store float %v, ptr addrspace(1) %p"
        "declare float @ks.exp.f32(float)", "@ks.exp" => "fmul";
    refine_arithmetic: RefineArithmetic, "%v = fdiv float 1.0, %x" "",
        "fdiv float 1.000000e+00, %x" => "float 2.500000e-01";
    lower_intrinsics: LowerIntrinsics, "%v = call i32 @llvm.smax.i32(i32 %n, i32 3)" "",
        "@llvm.smax" => "icmp sgt i32 %n, 3";
    lower_memory_operations: LowerMemoryOperations,
        "call void @llvm.memset.p1.i32(ptr addrspace(1) align 4 %p, i8 1, i32 9, i1 false)" "",
        "@llvm.memset" => "store i32 16843009";
    cluster_constants: ClusterConstants, "%v = load i8, ptr addrspace(2) @bytes"
        "@bytes = internal addrspace(2) constant [2 x i8] [i8 1, i8 2]", "@bytes" => "[1 x i32] [i32 513]";
    expand_constant_expressions: ExpandConstantExpressions,
        "store i8 0, ptr addrspace(3) getelementptr (i8, ptr addrspace(3) @tile, i64 2)"
        "@tile = addrspace(3) global i32 undef", "getelementptr (i8" => "= getelementptr i8";
    lower_vectors: LowerVectors, "%v = load <16 x float>, ptr addrspace(1) %p" "",
        "<16 x float>" => "load float";
    lower_pointers: LowerPointers,
        "%c = icmp eq i32 %n, 0 %r = select i1 %c, ptr addrspace(1) %p, ptr addrspace(1) %q
         store i8 1, ptr addrspace(1) %r" "",
        "select i1 %c, ptr" => "atomicrmw and";
    legalize_integers: LegalizeIntegers, "%v = trunc i32 %n to i17 %w = mul i17 %v, %v" "",
        "i17" => "and i32 %n, 131071";
    clean_up: CleanUp, "%v = or i32 %n, 0 store i32 %v, ptr addrspace(1) %p" "",
        "or i32" => "store i32 %n";
    avoid_signed_compares: AvoidSignedCompares, "%c = icmp slt i32 %n, 3" "", "slt" => "icmp ult";
    watch_loops: WatchLoops,
        "br label %a a: %c = load i1, ptr addrspace(1) %p br i1 %c, label %a, label %b b:" "",
        "" => "store i32 1, ptr addrspace(1) @vk.loop_flag";
    strip_freeze: StripFreeze, "%v = freeze i32 poison store i32 %v, ptr addrspace(1) %p" "",
        "freeze" => "store i32 0";
}

#[test]
fn lower_images() {
    let source = "kernel void k(write_only image1d_t row) { write_imagef(row, 3, 1.0f); }";
    let program = opencl_front::compile("k.cl", source, &Default::default()).unwrap();
    let mut module = program.sole_kernel().unwrap().to_module().unwrap();
    let passes = [Pass::Internalize, Pass::Inline, Pass::Optimize, Pass::LowerImages];
    let reflection = check(&passes, &mut module, "@ks.image.write", "@vk.image_write");
    assert_eq!(reflection.bindings[0].content, Content::Param(0));
}

#[test]
fn cluster_inputs() {
    let mut module = kernel("store float %x, ptr addrspace(1) %p", "");
    let passes = [Pass::LowerArguments, Pass::ClusterInputs];
    let reflection = check(&passes, &mut module, "@vk.input", "@vk.push_constant(i32 0)");
    assert_eq!(reflection.push_constants.fields[0].input, Input::Argument(3));
}

#[test]
fn allocate_descriptors() {
    let mut module = kernel("store i32 %n, ptr addrspace(1) %q", "");
    let passes = [Pass::LowerPointers, Pass::AllocateDescriptors];
    let reflection = check(&passes, &mut module, "@vk.buffer.1", "@vk.binding.0");
    assert_eq!(
        Vec::from_iter(reflection.bindings.iter().map(|it| &it.content)),
        [&Content::Param(1)]
    );
}

#[test]
fn structurize_copies_no_block_of_an_irreducible_graph() {
    const BLOCKS: usize = 24;
    let mut body = "%c = icmp eq i32 %n, 0 br i1 %c, label %b0, label %b7\n".to_owned();
    for at in 0..BLOCKS {
        let (next, far) = (at + 1, (7 * at + 3) % BLOCKS);
        body += &format!(
            "b{at}: %c{at} = load volatile i1, ptr addrspace(1) %p
            br i1 %c{at}, label %b{next}, label %b{far}\n"
        );
    }
    let mut module = kernel(&format!("{body} b{BLOCKS}:"), "");
    let shape = |module: &Module| {
        let cfg = Cfg::new(module.kernel().unwrap());
        (Loops::new(&cfg, &Dominators::new(&cfg)).is_reducible(), cfg.blocks().len())
    };
    assert!(!shape(&module).0);
    check(&[Pass::Structurize], &mut module, "", "phi i32");
    let (is_reducible, blocks) = shape(&module);
    assert!(is_reducible && blocks < 40 * BLOCKS, "{blocks} blocks");
    assert_eq!(module.to_string().matches("load volatile").count(), BLOCKS);
}

#[test]
fn passes_are_found_by_name() {
    assert!(Pass::ALL.iter().all(|&pass| Pass::from_name(pass.name()) == Some(pass)));
}

#[test]
fn huge_values_are_refused() {
    for (pass, ty) in
        [(Pass::LowerVectors, "[4000000000 x {}]"), (Pass::LegalizeIntegers, "i80000")]
    {
        let mut module = kernel(&format!("%v = load {ty}, ptr addrspace(1) %p"), "");
        let error =
            pass.run(&mut module, &Default::default(), &mut Default::default()).unwrap_err();
        assert!(error.to_string().contains(ty), "{error}");
    }
}
