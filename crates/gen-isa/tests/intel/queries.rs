//! The opcode table, typed views, and questions about instructions and functions.

use gen_isa::{
    BufferType, CallControl, Class, Intrinsic, Opcode, Phase, Properties, Settings, Shader, Simd,
    UrbOffset, VectorVariant,
};
use ir_core::IntPredicate;
use ir_core::analysis::{Cfg, Dominators, is_non_negative, post_dominates};

use crate::{inst, named, parse};

#[test]
fn the_longest_name_wins() {
    let name = |function| Opcode::from_name(function).map(Opcode::name);
    assert_eq!(
        name("llvm.genx.GenISA.threadgroupbarrier.signal"),
        Some("GenISA.threadgroupbarrier.signal")
    );
    assert_eq!(name("llvm.genx.GenISA.pair.to.ptr.p1v2i32"), Some("GenISA.pair.to.ptr"));
    assert_eq!(name("llvm.genx.GenISA.novel.i32"), None);
    for opcode in Opcode::all() {
        assert_eq!(Opcode::from_name(opcode.name()), Some(opcode));
        let is_atomic = opcode.properties().contains(Properties::ATOMIC);
        assert_eq!(
            is_atomic,
            opcode.name().starts_with("GenISA") && opcode.name().contains("atomic")
        );
    }
}

#[test]
fn properties_depend_on_the_instruction() {
    use Properties as P;
    let module = parse(
        "define void @f(i32 %i, i64 %l, float %x) {
            %add = add i32 %i, 1
            %narrow = mul i32 %i, 3
            %wide = mul i64 %l, 3
            %signed = icmp slt i32 %i, 3
            %unsigned = icmp ult i32 %i, 3
            %rest = urem i32 %i, 3
            %root = call float @llvm.sqrt.f32(float %x)
            %slope = call float @llvm.genx.GenISA.GradientX.f32(float %x)
            %sum = call i32 @llvm.genx.GenISA.WaveAll.i32(i32 %i, i8 0)
            ret void
        }
        declare float @llvm.genx.GenISA.GradientX.f32(float)
        declare i32 @llvm.genx.GenISA.WaveAll.i32(i32, i8)",
    );
    let of = |name| P::of(inst(&module, name));
    assert_eq!(
        of("add"),
        P::MODIFIERS | P::SATURATION | P::PREDICATION | P::CONDITION | P::REGIONING
    );
    let modifiers =
        ["narrow", "wide", "signed", "unsigned", "rest"].map(|it| of(it).contains(P::MODIFIERS));
    assert_eq!(modifiers, [true, false, true, false, false]);
    assert!(of("root").contains(P::MATH | P::EXTENDED_MATH) && !of("root").contains(P::CONDITION));
    assert!(of("slope").contains(P::GRADIENT | P::USES_NEIGHBOURS));
    assert_eq!((of("sum"), Class::of(inst(&module, "sum"))), (P::WHOLE_AT_SIMD32, Class::WAVE));
    assert!(
        IntPredicate::Slt.is_signed()
            && !IntPredicate::Eq.is_signed()
            && !IntPredicate::Eq.is_unsigned()
    );
}

#[test]
fn views_find_textures_samplers_and_render_targets() {
    let (texture, sampler) = ("ptr addrspace(196612)", "ptr addrspace(589825)");
    let colours = "float 0.0, float 0.0, float 0.0, float 0.0, float 0.0, float 0.0";
    let write = |alpha, masked| {
        format!(
            "float {alpha}, i32 %mask, i1 true, {colours}, i32 2, i32 0, i1 {masked}, i1 false, i1 false, i1 false, i32 0"
        )
    };
    let calls = [
        (
            "gather4ptr",
            format!(
                "float 0.0, float 0.0, float 0.0, float 0.0, {texture} %t, {sampler} %s, i32 0, i32 0, i32 0, i32 1"
            ),
        ),
        (
            "lodptr",
            format!("float 0.0, float 0.0, float 0.0, float 0.0, {texture} %t, {sampler} %s"),
        ),
        ("resinfoptr", format!("{texture} %t, i32 0")),
        ("RTWrite.a", write("1.0", false)),
        ("RTWrite.b", write("1.0", true)),
        ("RTWrite.c", write("undef", false)),
        ("sampleptr", String::new()),
        ("DCL.GSinputVec", "i32 0, i32 1".to_owned()),
    ];
    let mut text = format!("define void @f({texture} %t, {sampler} %s, i32 %mask) {{\n");
    text.extend(
        calls
            .iter()
            .map(|(name, args)| format!("call void (...) @llvm.genx.GenISA.{name}({args})\n")),
    );
    text += "ret void }\n";
    text.extend(
        calls.iter().map(|(name, _)| format!("declare void @llvm.genx.GenISA.{name}(...)\n")),
    );
    let module = parse(&text);
    let calls: Vec<_> =
        module.function("f").unwrap().insts().into_iter().filter_map(Intrinsic::of).collect();

    let (t, s) = (Some(named(&module, "t")), Some(named(&module, "s")));
    let operands = [0, 1, 2, 6]
        .map(|at| (calls[at].texture(), calls[at].sampler(), calls[at].texture_index()));
    assert_eq!(operands, [(t, s, Some(4)), (t, s, Some(4)), (t, None, None), (None, None, None)]);
    assert!(calls[..3].iter().all(|call| Class::SAMPLER_UNIT.contains(call.opcode().class())));
    let writes = [3, 4, 5].map(|at| calls[at].render_target_write().unwrap());
    assert_eq!(
        writes.map(|it| (it.source0_alpha.is_some(), it.alpha_joins_colours())),
        [(true, true), (true, false), (false, false)]
    );
    assert_eq!(
        (writes[0].target.const_u64(), calls[4].flag(11), calls[4].flag(9)),
        (Some(2), Some(true), None)
    );
    assert_eq!(calls[7].opcode().class(), Class::VECTOR_INPUT);
}

#[test]
fn urb_offsets_and_signs_come_from_known_bits() {
    let module = parse(
        "define void @f(i32 %n, i16 %small) {
        entry:
            %even = shl i32 %n, 1
            %wide = zext i16 %small to i32
            br label %loop
        loop:
            %at = phi i32 [ %even, %entry ], [ %next, %loop ]
            %count = phi i32 [ %wide, %entry ], [ %more, %loop ]
            %wrapping = phi i32 [ %wide, %entry ], [ %again, %loop ]
            %odd = or i32 %at, 1
            %overlap = or i32 %at, 2
            %far = add i32 8, %odd
            call void @llvm.genx.GenISA.URBWrite(i32 %far, i32 15)
            %next = add i32 %at, 2
            %more = add nsw i32 %count, 1
            %again = add i32 %wrapping, 1
            br label %loop
        }
        declare void @llvm.genx.GenISA.URBWrite(i32, i32)",
    );
    let value = |name| named(&module, name);
    let write = Intrinsic::of(inst(&module, "far").next().unwrap()).unwrap();
    assert_eq!(write.urb_offset(), Some(UrbOffset { base: Some(value("at")), offset: 9 }));
    assert_eq!(
        UrbOffset::of(value("overlap")),
        UrbOffset { base: Some(value("overlap")), offset: 0 }
    );
    assert_eq!(UrbOffset::of(module.i32().const_int(5)), UrbOffset { base: None, offset: 5 });
    let signs = ["wide", "count", "wrapping", "even"].map(|name| is_non_negative(value(name)));
    assert_eq!(signs, [true, true, false, false]);
}

#[test]
fn shapes_of_instructions_blocks_and_types() {
    let module = parse(
        "define void @f(float %x, <2 x float> %v, <2 x float> %w, ptr addrspace(3) %l, ptr addrspace(1) %g) {
        entry:
            %slot = alloca { [2 x { i16 }] }
            %same = bitcast ptr %slot to ptr
            %nan = fcmp une float %x, %x
            %unordered = fcmp uno float %x, 0.0
            %nonzero = fcmp une float %x, 0.0
            %y = extractelement <2 x float> %v, i32 1
            %relaid = bitcast <2 x float> %w to i64
            %bits = bitcast float %x to i32
            %short = ptrtoint ptr addrspace(3) %l to i32
            %cut = ptrtoint ptr addrspace(1) %g to i32
            br i1 %nan, label %through, label %end
        through:
            br label %end
        end:
            %last = call i32 asm \"mov\", \"=r\"()
            ret void
        }",
    );
    let (f, at) = (module.function("f").unwrap(), |name| inst(&module, name));
    let x = Some(named(&module, "x"));
    assert_eq!(["nan", "unordered", "nonzero"].map(|name| at(name).nan_check()), [x, x, None]);
    assert_eq!(named(&module, "v").extracted_lanes(), Some(vec![vec![], vec![at("y")]]));
    assert_eq!(named(&module, "w").extracted_lanes(), None);
    assert!(
        at("same").is_lifetime_cast() && !at("short").is_lifetime_cast() && f.has_inline_assembly()
    );
    assert_eq!(
        Vec::from_iter(f.blocks().iter().map(|it| it.only_forwards())),
        [false, true, false]
    );
    let shader = Shader::new(&module);
    assert_eq!(
        ["relaid", "bits", "short", "cut"].map(|it| shader.is_no_op(at(it))),
        [false, true, true, false]
    );

    let nested = module.struct_type(&[module.int(16).array(2)]).array(3);
    assert_eq!(nested.base_type(), Some(module.int(16)));
    assert_eq!(module.struct_type(&[nested, nested]).base_type(), None);
    let cfg = Cfg::new(f);
    let after = |later, earlier| post_dominates(&cfg, &Dominators::post(&cfg), later, earlier);
    assert!(
        after(at("last"), at("nan")) && after(at("y"), at("nan")) && !after(at("nan"), at("y"))
    );
    assert!(!after(f.blocks()[1].insts()[0], at("nan")));
}

#[test]
fn entries_phases_and_numbered_strings() {
    let module = parse(
        "define void @helper() { ret void }
        define void @coarse() { ret void }
        define void @pixel() { ret void }
        !igc.functions = !{!0, !1}
        !coarse_phase = !{!2}
        !pixel_phase = !{!3}
        !printf.strings = !{!4}
        !0 = !{ptr @helper, !{!{!\"function_type\", i32 2}}}
        !1 = !{ptr @coarse, !{!{!\"function_type\", i32 0}}}
        !2 = !{ptr @coarse}
        !3 = !{ptr @pixel}
        !4 = !{i32 3, !\"%d\"}",
    );
    let (shader, functions) = (Shader::new(&module), module.functions());
    assert_eq!(shader.entries(), [functions[1]]);
    let facts: Vec<_> =
        functions.iter().map(|&it| (shader.phase_of(it), shader.is_later_phase(it))).collect();
    assert_eq!(facts, [(None, false), (Some(Phase::Coarse), false), (Some(Phase::Pixel), true)]);
    assert_eq!(shader.printf_strings(), [(3, "%d".to_owned())]);
}

#[test]
fn vector_variants_and_driver_settings() {
    let variant = VectorVariant::parse("_ZGVZN32ls1Rn2_do_it").unwrap();
    assert_eq!(
        (&*variant.prefix, &*variant.function, variant.simd),
        ("_ZGVZN32vv_", "do_it", Simd::X32)
    );
    for bad in ["", "_ZGV_f", "_ZGVéN8v_f", "_ZGVxN3v_f", "_ZGVxN64v_f", "_ZGVxN8q_f", "_ZGVxN8v_"]
    {
        assert_eq!(VectorVariant::parse(bad), None, "{bad}");
    }

    let mut settings = Settings::default();
    assert!(!settings.inlines_everything() && settings.dispatches_two_patches());
    (settings.calls, settings.typed_graphics_constants) = (CallControl::Inline, true);
    assert!(
        settings.inlines_everything()
            && settings.reads_constants_typed(BufferType::BindlessConstantBuffer, false)
    );
    (settings.selected_calls, settings.untyped_bindless_constants) = (CallControl::Stack, true);
    assert!(
        !settings.inlines_everything()
            && !settings.reads_constants_typed(BufferType::BindlessConstantBuffer, false)
    );
    assert!(!settings.reads_constants_typed(BufferType::ConstantBuffer, true));
}
