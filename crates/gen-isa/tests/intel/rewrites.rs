//! Each rewrite keeps a kernel's results on `sim`, where GenISA's intrinsics are given bodies.

use gen_isa::{Intrinsic, rewrite};
use ir_core::abi::{Executable, args};
use ir_core::internal::scalarize;
use ir_core::transform::{clone_access, schedule_up};
use ir_core::{Atomic, Builder, CastOp, InstKind, Kernel, Linkage, Module, Ordering, RmwOp, Scope};
use ir_sim::Sim;
use kernel_lib::builtins::Sign;

use crate::{inst, named, parse};

/// A kernel where `%own` points to 16 words of the buffer `%p` that are the work-item's.
fn kernel(body: &str, declarations: &str) -> Module {
    parse(&format!(
        "define spir_kernel void @k(ptr addrspace(1) \"ks.type\"=\"uint\" %p) {{
        entry:
            %id = call i64 @ks.global_id.x()
            %start = mul i64 %id, 64
            %own = getelementptr i8, ptr addrspace(1) %p, i64 %start
            {body}
            ret void
        }}
        declare i64 @ks.global_id.x()
        {declarations}"
    ))
}

fn define_intrinsics(module: &Module) {
    for function in module.functions() {
        let Some(call) = function.callers().first().copied().and_then(Intrinsic::of) else {
            continue;
        };
        let (b, x, result) = (
            Builder::at_end(function.append_block("entry")),
            function.params(),
            function.result_type(),
        );
        let high = |op| {
            let [x, y] = [x[0], x[1]].map(|it| b.cast(op, it, module.i64()));
            b.trunc(b.lshr(b.mul(x, y), 32), result)
        };
        let relaxed = Atomic { ordering: Ordering::Relaxed, scope: Scope::Device };
        match call.name() {
            "ldraw.indexed" | "ldrawvector.indexed" => {
                b.ret(b.load(result, b.offset_ptr(x[0], x[1])))
            }
            "storeraw.indexed" | "storerawvector.indexed" => {
                b.store(b.offset_ptr(x[0], x[1]), x[2]);
                b.ret_void();
            }
            "intatomicrawA64" => b.ret(b.atomic_rmw(RmwOp::Add, x[1], x[2], relaxed)),
            "intatomicraw" => b.ret(b.atomic_rmw(RmwOp::Add, x[0], x[2], relaxed)),
            "imulH" => b.ret(high(CastOp::SExt)),
            "umulH" => b.ret(high(CastOp::ZExt)),
            "DCL.SystemValue" => b.ret(b.bitcast(result.as_int().const_int(300), result)),
            other => panic!("no model of {other}"),
        }
        function.set_name(&format!("model.{}", function.name()));
        function.set_linkage(Linkage::Internal);
    }
}

fn results(module: &Module) -> Vec<u32> {
    let module = module.try_clone().unwrap();
    define_intrinsics(&module);
    let compiled = Sim::new().compile(&Kernel::new(module).unwrap()).unwrap();
    let mut words: Vec<_> = (1..=128u32).map(|i| i.wrapping_mul(0x9e37_79b9)).collect();
    compiled.launch(8, args![&mut words]).unwrap().wait().unwrap();
    words
}

/// Rewrites the module, which must change its text and not its results. Gives the new text.
#[track_caller]
fn keeps_results(module: &Module, rewrite: impl FnOnce()) -> String {
    let (text, before) = (module.to_string(), results(module));
    rewrite();
    assert_eq!(results(module), before);
    assert_ne!(module.to_string(), text);
    module.to_string()
}

const COPY: &str = "%pair = load <2 x i32>, ptr addrspace(1) %own, align 8, !nontemporal !{i32 1}
    %at = getelementptr i8, ptr addrspace(1) %own, i64 18
    %short = load volatile i16, ptr addrspace(1) %at
    %to = getelementptr i8, ptr addrspace(1) %own, i64 32
    store <2 x i32> %pair, ptr addrspace(1) %to
    store i16 %short, ptr addrspace(1) %own";

#[test]
fn raw_loads_and_stores() {
    let module = kernel(COPY, "");
    keeps_results(&module, || {
        let mut made = Vec::new();
        for access in module.kernel().unwrap().insts() {
            let Some(pointer) = gen_isa::buffer_operand(access) else { continue };
            let within = gen_isa::constant_offset(pointer, Some(named(&module, "own"))).unwrap();
            let offset = Builder::before(access).add(named(&module, "start"), within);
            let raw = rewrite::make_raw(access, named(&module, "p"), offset).unwrap();
            made.extend(raw.raw_access().map(|it| (raw.name(), it.align, it.volatile)));
        }
        let expected = [
            ("ldrawvector.indexed", 8, false),
            ("ldraw.indexed", 2, true),
            ("storerawvector.indexed", 8, false),
            ("storeraw.indexed", 2, false),
        ];
        assert_eq!(made, expected);
    });
}

#[test]
fn cloned_accesses_and_retyped_pointers() {
    let module = kernel(COPY, "");
    let text = keeps_results(&module, || {
        for access in module.kernel().unwrap().insts() {
            let Some(pointer) = gen_isa::buffer_operand(access) else { continue };
            let generic =
                Builder::before(access).cast(CastOp::AddrSpaceCast, pointer, module.ptr_in(4u32));
            let copy = clone_access(access, generic, None).unwrap();
            if copy.ty().is_void() { access.erase() } else { access.replace_with(copy) }
        }
    });
    assert!(
        text.contains("load volatile i16, ptr addrspace(4)")
            && text.contains("align 8, !nontemporal"),
        "{text}"
    );

    let (b, surface) = (Builder::before(inst(&module, "at")), module.ptr_in(131_072u32));
    let offset = b.cast(CastOp::IntToPtr, module.i32().const_int(48), module.ptr_in(65_536u32));
    let moved = b.retype_pointer(offset, surface);
    assert_eq!((moved.ty(), gen_isa::constant_offset(moved, None)), (surface, Some(48)));
    assert_eq!(b.retype_pointer(module.ptr().zero(), surface), surface.zero());
}

#[test]
fn an_address_space_changes_through_loops_selects_and_intrinsics() {
    let module = kernel(
        "%any = addrspacecast ptr addrspace(1) %own to ptr addrspace(4)
        %slot = alloca i32
        store i32 5, ptr %slot
        %other = addrspacecast ptr %slot to ptr addrspace(4)
        br label %loop
    loop:
        %at = phi ptr addrspace(4) [ %any, %entry ], [ %next, %loop ]
        %n = phi i32 [ 0, %entry ], [ %more, %loop ]
        %next = getelementptr i32, ptr addrspace(4) %at, i64 1
        %odd = trunc i32 %n to i1
        %same = select i1 %odd, ptr addrspace(4) %at, ptr addrspace(4) %any
        %mixed = select i1 %odd, ptr addrspace(4) %at, ptr addrspace(4) %other
        %x = load i32, ptr addrspace(4) %mixed
        %y = call i32 @llvm.genx.GenISA.intatomicrawA64.i32.p4i32.p4i32(
            ptr addrspace(4) %same, ptr addrspace(4) %same, i32 %x, i32 0)
        store i32 %y, ptr addrspace(4) %next
        %more = add i32 %n, 1
        %again = icmp ult i32 %more, 9
        br i1 %again, label %loop, label %end
    end:",
        "declare i32 @llvm.genx.GenISA.intatomicrawA64.i32.p4i32.p4i32(ptr addrspace(4), ptr addrspace(4), i32, i32)",
    );
    let text = keeps_results(&module, || {
        rewrite::change_address_space(
            module.kernel().unwrap(),
            named(&module, "any"),
            named(&module, "own"),
        );
    });
    assert!(text.contains("call i32 @llvm.genx.GenISA.intatomicrawA64.i32.p1.p1("), "{text}");
    assert!(
        text.contains("load i32, ptr addrspace(4) %mixed") && !text.contains("%same"),
        "{text}"
    );
    assert!(
        !text.lines().any(|line| line.contains("store") && line.contains("addrspace(4)")),
        "{text}"
    );
}

#[test]
fn an_atomic_on_local_memory_takes_the_narrow_form() {
    let module = kernel(
        "%slot = getelementptr i32, ptr addrspace(3) @tile, i64 %id
        store i32 7, ptr addrspace(3) %slot
        %any = addrspacecast ptr addrspace(3) %slot to ptr addrspace(4)
        %old = call i32 @llvm.genx.GenISA.intatomicrawA64.i32.p4.p4(ptr addrspace(4) %any, ptr addrspace(4) %any, i32 3, i32 0)
        %new = load i32, ptr addrspace(3) %slot
        %both = mul i32 %old, %new
        store i32 %both, ptr addrspace(1) %own",
        "@tile = internal addrspace(3) global [8 x i32] undef
        declare i32 @llvm.genx.GenISA.intatomicrawA64.i32.p4.p4(ptr addrspace(4), ptr addrspace(4), i32, i32)",
    );
    let text = keeps_results(&module, || {
        let atomic = Intrinsic::of(inst(&module, "old")).unwrap();
        rewrite::change_pointer(atomic, named(&module, "any"), named(&module, "slot")).unwrap();
    });
    assert!(
        text.contains("GenISA.intatomicraw.i32.p3.i32(ptr addrspace(3) %slot, i32 %"),
        "{text}"
    );
}

#[test]
fn high_products() {
    for (bits, extend, sign) in [
        (32, "sext", Sign::Signed),
        (32, "zext", Sign::Unsigned),
        (64, "sext", Sign::Signed),
        (64, "zext", Sign::Unsigned),
    ] {
        let body = format!(
            "%x = load i{bits}, ptr addrspace(1) %own
            %at = getelementptr i8, ptr addrspace(1) %own, i64 24
            %y = load i{bits}, ptr addrspace(1) %at
            %wide_x = {extend} i{bits} %x to i128
            %wide_y = {extend} i{bits} %y to i128
            %product = mul i128 %wide_x, %wide_y
            %shifted = lshr i128 %product, {bits}
            %high = trunc i128 %shifted to i{bits}
            store i{bits} %high, ptr addrspace(1) %own"
        );
        let module = kernel(&body, "");
        let text = keeps_results(&module, || {
            let (high, [x, y]) = (inst(&module, "high"), ["x", "y"].map(|it| named(&module, it)));
            high.replace_with(rewrite::multiply_high(&Builder::before(high), sign, x, y));
        });
        assert_eq!(text.contains("mulH.i32"), bits == 32);
    }
}

const RECORD: &str = "%record = load { float, <2 x i32>, [1 x double] }, ptr addrspace(1) %own
    %to = getelementptr i8, ptr addrspace(1) %own, i64 32
    store { float, <2 x i32>, [1 x double] } %record, ptr addrspace(1) %to";

#[test]
fn aggregates_and_vectors_come_apart() {
    let module = kernel(RECORD, "");
    keeps_results(&module, || {
        let store = inst(&module, "to").next().unwrap();
        let (b, record) = (Builder::before(store), named(&module, "record"));
        let places = b.flatten_addresses(record.ty(), named(&module, "to"));
        places
            .into_iter()
            .zip(b.flatten(record))
            .for_each(|((place, _), part)| b.store(place, part));
        store.erase();
    });
    let module = kernel(COPY, "");
    let text = keeps_results(&module, || {
        scalarize(module.kernel().unwrap(), "sim", &|_, _, _| None).unwrap()
    });
    assert!(!text.contains("<2 x"), "{text}");
}

#[test]
fn a_payload_of_floats_has_the_same_bits() {
    let module = kernel(&RECORD.replace("float,", "float, i32,"), "");
    keeps_results(&module, || {
        let store = inst(&module, "to").next().unwrap();
        let b = Builder::before(store);
        for (index, float) in
            rewrite::to_floats(&b, named(&module, "record")).unwrap().into_iter().enumerate()
        {
            b.store(b.element_ptr(module.f32(), named(&module, "to"), index), float);
        }
        store.erase();
    });
    let b = Builder::before(inst(&module, "to"));
    let one = rewrite::to_floats(&b, module.int(16).const_int(0x3c00)).unwrap();
    assert_eq!((one[0].const_f64(), rewrite::to_floats(&b, module.i8().zero())), (Some(1.0), None));
}

#[test]
fn a_local_id_is_read_as_16_bits() {
    let module = kernel(
        "%x = call float @llvm.genx.GenISA.DCL.SystemValue.f32(i32 17)
        %position = call float @llvm.genx.GenISA.DCL.SystemValue.f32(i32 0)
        store float %x, ptr addrspace(1) %own",
        "declare float @llvm.genx.GenISA.DCL.SystemValue.f32(i32)",
    );
    let text = keeps_results(&module, || {
        for name in ["x", "position"] {
            rewrite::narrow_system_value(Intrinsic::of(inst(&module, name)).unwrap());
        }
    });
    assert!(
        text.contains("SystemValue.i16(i32 17)") && text.contains("SystemValue.f32(i32 0)"),
        "{text}"
    );
}

#[test]
fn a_load_moves_up_but_never_past_a_store_to_its_buffer() {
    let module = kernel(
        "%slot = alloca i32
        %first = load i32, ptr addrspace(1) %own
        %square = mul i32 %first, %first
        store i32 %square, ptr %slot
        %at = getelementptr i32, ptr addrspace(1) %own, i64 1
        %second = load i32, ptr addrspace(1) %at
        store i32 %square, ptr addrspace(1) %at
        %third = load i32, ptr addrspace(1) %at
        %sum = add i32 %second, %third
        store i32 %sum, ptr addrspace(1) %own",
        "",
    );
    let at = |name| inst(&module, name);
    keeps_results(&module, || {
        assert!(schedule_up(at("second"), at("first")));
        assert!(!schedule_up(at("third"), at("first")) && !schedule_up(at("first"), at("sum")));
    });
    assert_eq!((at("first").next(), at("second").next()), (Some(at("at")), Some(at("square"))));
    assert!(matches!(at("third").previous().unwrap().kind(), InstKind::Store { .. }));
}

#[test]
fn the_used_list_grows_without_repeats() {
    let mut module = kernel(
        COPY,
        "@a = internal addrspace(2) constant i8 1\n@0 = internal addrspace(2) constant i8 2",
    );
    let (before, [a, unnamed]) = (results(&module), [0, 1].map(|at| *module.globals()[at]));
    module.append_to_used(&[a]);
    module.append_to_used(&[unnamed, a]);
    module.run_passes("globaldce").unwrap();
    assert_eq!(module.global("llvm.used").unwrap().value_type().member_count(), 2);
    assert_eq!((module.globals().len(), results(&module)), (3, before));
}
