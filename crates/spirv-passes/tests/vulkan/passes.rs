//! Each pass alone: what a small kernel has before it, and what it has afterwards.

use ir_core::Module;
use ir_core::abi::vulkan::{Content, Input, Reflection};
use ir_core::analysis::{Cfg, Dominators, Loops};
use ir_core::kernel::{DATA_LAYOUT, TRIPLE};
use spirv_passes::{Options, Pass};

/// A kernel with these instructions, and any other `items` after it.
fn kernel(body: &str, items: &str) -> Module {
    let text = format!(
        "target datalayout = \"{DATA_LAYOUT}\"\ntarget triple = \"{TRIPLE}\"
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
    let (mut options, mut reflection) =
        (Options::new("minimal".parse().unwrap()), Reflection::default());
    options.arch.features.sub_group_size = 8;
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
    refine_arithmetic: RefineArithmetic, "%v = fdiv float 1.0, %x, !fpmath !{float 2.5}" "",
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
    keep_locks_in_loops: KeepLocksInLoops,
        "br label %a a: %v = atomicrmw xchg ptr addrspace(1) %p, i32 1 monotonic
         %c = icmp eq i32 %v, 0 br i1 %c, label %b, label %a b: store i32 0, ptr addrspace(1) %p" "",
        "" => "label %a, label %released";
    suit_web_gpu: SuitWebGpu, "%v = atomicrmw min ptr addrspace(1) %p, i32 %n monotonic" "",
        "atomicrmw min" => "@vk.compare_exchange";
    suit_old_lavapipe: SuitOldLavapipe, "%v = fmul float %x, 0.0" "", "0.000000e+00" => "@vk.group_id";
    widen_accesses: LowerVectors LowerPointers WidenAccesses,
        "%v = load <4 x i32>, ptr addrspace(1) %p store <4 x i32> %v, ptr addrspace(1) %q" "",
        "store i32" => "store <4 x i32>";
}

// The further jobs that these passes do for those of clspv's whose names they carry.
changes! {
    other_kernels_local_memory_is_dropped: Internalize, "store i32 1, ptr addrspace(3) @own"
        "@own = addrspace(3) global i32 undef @other = addrspace(3) global i32 undef
         define void @g() { store i32 2, ptr addrspace(3) @other ret void }",
        "@other" => "@own = internal";
    struct_results_become_values: Inline Optimize,
        "%r = alloca { i32, float } call void @make(ptr sret({ i32, float }) %r, i32 %n, i32 0)
         %v = load i32, ptr %r store i32 %v, ptr addrspace(1) %p"
        "define internal void @make(ptr sret({ i32, float }) %to, i32 %v, i32 %unused) {
            store i32 %v, ptr %to ret void }",
        "alloca" => "store i32 %n, ptr addrspace(1) %p";
    helpers_reach_buffers_directly: Inline LowerPointers,
        "call void @set(ptr addrspace(1) %p) call void @set(ptr addrspace(1) %q)"
        "define internal void @set(ptr addrspace(1) %to) { store i32 7, ptr addrspace(1) %to ret void }",
        "i32 7, ptr addrspace(1) %q" => "getelementptr i32, ptr addrspace(1) @vk.buffer.1";
    casts_of_pointers_vanish: LowerPointers,
        "%b = getelementptr i8, ptr addrspace(1) %p, i32 %n %v = load float, ptr addrspace(1) %b" "",
        "load float" => "load i32";
    whole_words_are_counted_in_words: LowerPointers CleanUp,
        "%b = getelementptr [3 x i32], ptr addrspace(1) %p, i32 %n store i32 1, ptr addrspace(1) %b" "",
        "mul i32 %n, 12" => "ptr addrspace(1) @vk.buffer.0, i32 %3";
    a_choice_of_constants_is_one_of_offsets: ClusterConstants LowerPointers,
        "%c = icmp eq i32 %n, 0 %r = select i1 %c, ptr addrspace(2) @a, ptr addrspace(2) @b
         %v = load i32, ptr addrspace(2) %r"
        "@a = internal addrspace(2) constant i32 1 @b = internal addrspace(2) constant i32 2",
        "select i1 %c, ptr" => "select i1 %c, i32 0, i32 1";
    scalar_conditions_serve_each_lane: LowerVectors,
        "%c = icmp eq i32 %n, 0 %v = select i1 %c, <2 x i32> <i32 1, i32 2>, <2 x i32> <i32 3, i32 4>" "",
        "<2 x i32>" => "select i1 %c, i32 2, i32 4";
    inserts_into_structs_vanish: LowerVectors,
        "%a = insertvalue { i32, float } poison, i32 %n, 0 %b = insertvalue { i32, float } %a, float %x, 1
         store { i32, float } %b, ptr addrspace(1) %p" "",
        "insertvalue" => "store float %x";
    phis_of_structs_are_split: LowerVectors,
        "br label %a a: %s = phi { i32, float } [ zeroinitializer, %0 ], [ %s, %a ]
         %c = icmp eq i32 %n, 0 br i1 %c, label %a, label %b b:" "",
        "phi {" => "phi float";
    stored_bools_are_words: LowerPointers LegalizeIntegers,
        "%b = load i8, ptr addrspace(1) %p %c = trunc i8 %b to i1" "", " i8 " => ", 255";
    odd_switches_are_widened: LegalizeIntegers,
        "%v = trunc i32 %n to i2 switch i2 %v, label %a [ i2 1, label %b ] a: br label %b b:" "",
        " i2 " => "and i32 %n, 3";
    bit_casts_of_narrow_vectors_are_shifts: LowerVectors,
        "%v = bitcast i32 %n to <4 x i8> %e = extractelement <4 x i8> %v, i32 2" "",
        "<4 x i8>" => "lshr i32 %n, 16";
}

#[test]
fn a_merged_sampler_is_told_apart_again() {
    let source = "kernel void k(read_only image1d_t row, global float4 *out, int n) {
        const sampler_t edge = CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_NEAREST;
        const sampler_t border = CLK_ADDRESS_CLAMP | CLK_FILTER_NEAREST;
        *out = n ? read_imagef(row, edge, 3) : read_imagef(row, border, 3);
    }";
    let program = opencl_front::compile("k.cl", source, &Default::default()).unwrap();
    let mut module = program.sole_kernel().unwrap().to_module().unwrap();
    [Pass::Internalize, Pass::Inline, Pass::Optimize].iter().for_each(|pass| {
        pass.run(&mut module, &Default::default(), &mut Default::default()).unwrap();
    });
    module.run_passes("function(simplifycfg<sink-common-insts>)").unwrap();
    let bindings =
        check(&[Pass::LowerImages], &mut module, "@ks.sampler", "@vk.image_sample").bindings;
    assert_eq!(
        bindings.iter().filter(|it| matches!(it.content, Content::LiteralSampler(_))).count(),
        2
    );
}

#[test]
fn structurize_flattens_a_long_chain_of_exits() {
    let link = |at: usize| {
        format!(
            "b{at}: %c{at} = load volatile i1, ptr addrspace(1) %p br i1 %c{at}, label %b{}, label %b2000\n",
            at + 1
        )
    };
    let body: String = (0..2000).map(link).collect();
    let mut module = kernel(&format!("br label %b0 {body} b2000:"), "");
    check(&[Pass::Structurize], &mut module, "", "phi i32");
    assert_eq!(module.to_string().matches("load volatile").count(), 2000);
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
fn integers_are_clamped_to_their_channels() {
    let source = "kernel void k(write_only image1d_t row, uint4 v) { write_imageui(row, 3, v); }";
    let program = opencl_front::compile("k.cl", source, &Default::default()).unwrap();
    let mut module = program.sole_kernel().unwrap().to_module().unwrap();
    let passes = [Pass::Internalize, Pass::Inline, Pass::Optimize, Pass::LowerImages];
    check(&passes, &mut module, "@ks.image.write", "@llvm.umin");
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
