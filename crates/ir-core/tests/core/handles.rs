use ir_core::{Builder, Error, Flags, InstKind, Module, transform};

const SAMPLE: &str = r#"
@table = internal constant [2 x i32] [i32 7, i32 9]
declare void @sink(i32)
define i32 @f(ptr %p, i32 %n, <2 x float> %v, {i32, {i8, i8}} %s) {
entry:
  %slot = alloca i64, align 16
  %sum = add nsw i32 %n, 1
  %at = getelementptr inbounds i32, ptr %p, i32 %sum
  %old = atomicrmw add ptr %at, i32 1 syncscope("workgroup") acquire, align 4
  %pair = cmpxchg weak ptr %at, i32 1, i32 2 acq_rel monotonic, align 4
  %seen = load volatile i32, ptr getelementptr (i8, ptr @table, i64 4), align 4
  store atomic i32 %seen, ptr %p release, align 4
  fence seq_cst
  %neg = fneg nnan <2 x float> %v
  %swap = shufflevector <2 x float> %neg, <2 x float> %v, <2 x i32> <i32 3, i32 poison>
  %field = extractvalue { i32, { i8, i8 } } %s, 0
  call void @sink(i32 %field)
  switch i32 %n, label %exit [ i32 4, label %four ]
four:
  br label %exit
exit:
  %result = phi i32 [ %old, %entry ], [ 4, %four ]
  ret i32 %result
}"#;

#[test]
fn decoding_and_emitting_every_instruction_changes_nothing() {
    let module = Module::parse("sample.ll", SAMPLE).unwrap();
    let before = module.to_string();
    for inst in module.function("f").unwrap().insts() {
        let (twin, name) =
            (Builder::before(inst).emit_flagged(&inst.kind(), inst.flags()), inst.name());
        inst.replace_with(twin);
        twin.set_name(&name);
    }
    module.verify().unwrap();
    let without_comments = |text: &str| -> Vec<String> {
        text.lines().map(|line| line.split(';').next().unwrap().to_owned()).collect()
    };
    assert_eq!(without_comments(&module.to_string()), without_comments(&before));
}

#[test]
fn erased_things_stay_safe_to_touch() {
    let mut module = Module::parse("sample.ll", SAMPLE).unwrap();
    let f = module.function("f").unwrap();
    let (insts, blocks) = (f.insts(), f.blocks());
    f.erase();
    module.global("table").unwrap().erase();
    for inst in insts {
        assert_eq!(inst.kind(), InstKind::Other { name: "erased" });
        assert!(inst.operands().is_empty() && inst.successors().is_empty());
        assert_eq!(inst.to_string(), "<erased>");
    }
    assert!(blocks.iter().all(|block| block.is_erased()));
    assert!(module.function("f").is_none());
    module.run_passes("instcombine").unwrap();
    assert_eq!(module.functions().len(), 1);
}

#[test]
fn a_handle_of_another_module_is_a_mistake_at_the_callers_line() {
    let (ours, theirs) = (Module::parse("a.ll", SAMPLE).unwrap(), Module::new("b"));
    let b = Builder::at_start(ours.function("f").unwrap().entry().unwrap());
    let line = line!() + 1;
    b.add(theirs.i32().zero(), 1);
    let Err(Error::Build { loc, message, .. }) = b.finish() else { panic!("no mistake") };
    assert_eq!((loc.line, message.as_str()), (line, "an operand belongs to another module"));
}

#[test]
fn a_mistake_names_the_callers_line_and_the_languages() {
    use ir_core::kernel::{MathFn, Op};

    type Misuse = for<'m> fn(&Builder<'m>, [ir_core::Value<'m>; 3]);
    let misuses: [(Misuse, &str); 10] = [
        (|b, [x, n, _]| _ = b.add(x, n), "(operands: float, i32)"),
        (|b, [x, ..]| b.when(x, || ()), "needs an i1"),
        (|b, [x, ..]| b.if_else(x, || (), || ()), "needs an i1"),
        (|b, [x, ..]| b.if_likely(x, || (), || ()), "needs an i1"),
        (|b, [x, ..]| b.while_loop(|| x, |_| ()), "needs an i1"),
        (|b, [x, n, c]| _ = b.if_else(c, || x, || n), "one arm gives float, and the other i32"),
        (|b, [x, ..]| b.for_range(x, x, |_| ()), "a range needs integers, not float"),
        (|b, [_, n, _]| _ = b.sqrt(n), "needs a float, not i32"),
        (|b, [x, ..]| _ = b.call(b.function(), &[x]), "(operands: float)"),
        (
            |b, [x, ..]| _ = b.op(Op::Math(MathFn::Pow), &[x]),
            "takes (a float, another of that type), not (float)",
        ),
    ];
    for (misuse, words) in misuses {
        let module = Module::new("m");
        let params = [module.f32(), module.i32(), module.i1()];
        let f = module.add_function("f", module.void().function(&params));
        let scope = module.add_debug_unit("a.sl").function("f", "a.sl", 1);
        let b = Builder::at_end(f.append_block("entry"));
        b.set_debug_loc(Some(scope.at(7, 2)));
        misuse(&b, [0, 1, 2].map(|index| f.param(index)));
        // A later mistake changes neither line.
        b.set_debug_loc(Some(scope.at(8, 2)));
        b.add(f.param(0), f.param(1));
        let error = b.finish().unwrap_err().to_string();
        assert!(error.starts_with(file!()) && error.contains(words), "{error}");
        assert!(error.ends_with(", while emitting a.sl:7:2"), "{error}");
    }
}

#[test]
fn structured_control_flow_works_in_the_middle_of_a_block() {
    let module = Module::parse("sample.ll", SAMPLE).unwrap();
    let f = module.function("f").unwrap();
    let b = Builder::before(f.entry().unwrap().terminator().unwrap());
    let n = f.param(1);
    let picked = b.if_else(b.lt(n, 0), || vec![b.neg(n)], || vec![n]);
    b.for_range(0, picked[0], |i| b.store(f.param(0), i));
    assert_eq!(f.blocks().last().unwrap().phis()[0].incoming()[0].1, b.block());
    b.finish().unwrap();
}

#[test]
fn constants_read_back() {
    let module = Module::new("constants");
    assert_eq!(module.i8().const_int(-2).const_u64(), Some(254));
    assert_eq!(module.i8().const_int(254).const_i64(), Some(-2));
    assert_eq!(module.int(100).const_int(-1).const_bits(), Some((1 << 100) - 1));
    assert_eq!(module.f32().const_from_bits(0x7f80_0001).const_bits(), Some(0x7f80_0001));
    let halves = module.f16().vector(3).const_float(0.5);
    assert_eq!(halves.const_splat().unwrap().const_f64(), Some(0.5));
    assert_eq!(module.const_bytes(b"a\0").const_bytes().unwrap(), b"a\0");
}

#[test]
fn constant_expressions_become_instructions() {
    let module = Module::parse("sample.ll", SAMPLE).unwrap();
    let f = module.function("f").unwrap();
    transform::expand_constant_exprs(f);
    module.verify().unwrap();
    assert!(f.insts()[0].to_string().ends_with("getelementptr i8, ptr @table, i64 4"));
}

#[test]
fn flags_that_do_not_apply_are_ignored() {
    let module = Module::parse("sample.ll", SAMPLE).unwrap();
    let sum = module.function("f").unwrap().insts()[1];
    sum.set_flags(Flags::all() - Flags::NSW);
    assert_eq!(sum.flags(), Flags::NUW);
}

#[test]
fn an_intrinsic_is_named_without_its_types() {
    let module = Module::new("m");
    let f = module.add_function("f", module.void().function(&[module.f32().vector(4)]));
    let b = Builder::at_end(f.append_block(""));
    assert_eq!(b.abs(f.param(0)).as_inst().unwrap().intrinsic(), Some("llvm.fabs"));
}

#[test]
fn a_fatal_error_in_llvm_is_returned() {
    let text = "define float @f(float %x) { %y = call float @llvm.nvvm.ex2.approx.f32(float %x)\n ret float %y }";
    let target = ir_core::TargetMachine::new("x86_64-unknown-linux-gnu", "x86-64");
    let error = Module::parse("f.ll", text).unwrap().into_object(&target).unwrap_err();
    assert!(error.to_string().contains("Cannot select"), "{error}");
}

#[test]
fn a_syntax_error_names_its_line() {
    let error = Module::parse("bad.ll", "\n\ndefine nonsense").unwrap_err();
    assert!(error.to_string().starts_with("bad.ll:3:"), "{error}");
}

#[test]
fn a_tuple_of_one_constant_reads_back() {
    let text = "declare !size !0 void @f()\n!sizes = !{!0}\n!0 = !{i32 16}";
    let module = Module::parse("sizes.ll", text).unwrap();
    let attached = module.function("f").unwrap().metadata("size").unwrap();
    for tuple in [&attached, &module.named_metadata("sizes")[0]] {
        assert_eq!(tuple[0].as_constant(), Some(module.i32().const_int(16)));
    }
}

#[test]
fn a_symbol_is_replaced_within_constants_too() {
    let text = "@old = global i32 0\n @new = global i32 1\n @list = global [1 x ptr] [ptr @old]";
    let mut module = Module::parse("symbols.ll", text).unwrap();
    module.replace_symbol(|module| Some((*module.global("old")?, *module.global("new")?)));
    assert!(module.to_string().contains("[ptr @new]") && !module.global("old").unwrap().is_used());
    module.verify().unwrap();

    module.replace_symbol(|module| Some((*module.global("new")?, module.i32().zero())));
    assert!(module.verify().unwrap_err().to_string().contains("does not fit"));
}
