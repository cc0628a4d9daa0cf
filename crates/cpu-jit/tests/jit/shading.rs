//! The emitter's types, constants, arithmetic, memory accesses and calls, as they run.

use std::ffi::CStr;
use std::sync::Mutex;

use cpu_jit::{Engine, Isa};
use ir_core::shading::{Aggregate, BaseType, Emitter, InternedStr, TypeDesc, Width};
use ir_core::{Builder, CallConv, FloatPredicate, Linkage, Module, Value, layout_of};

/// Runs what `body` emits, with the address of `data` as the function's parameter.
fn run_in<T>(engine: &Engine, width: Width, data: &mut T, body: impl FnOnce(&mut Emitter<'_>)) {
    let module = engine.new_module("test").unwrap();
    let mut e =
        Emitter::new(module.add_function("f", module.void().function(&[module.ptr()])), width);
    body(&mut e);
    e.finish().unwrap();
    let f = engine.compile(module).unwrap().function::<fn(*mut T)>("f").unwrap();
    // SAFETY: each test keeps within its data.
    unsafe { f.call(data) };
}

fn run<T>(lanes: u32, data: &mut T, body: impl FnOnce(&mut Emitter<'_>)) {
    run_in(&Engine::new(), Width::new(lanes), data, body);
}

/// What `op` makes of wide operands, converted to integers.
fn apply<T: Copy>(
    base: BaseType,
    operands: [[T; 4]; 2],
    op: impl for<'m> Fn(&Emitter<'m>, Value<'m>, Value<'m>) -> Value<'m>,
) -> [i64; 4] {
    let mut result = [0_i64; 4];
    run(4, &mut result, |e| {
        let ty = e.wide_type(base.to_type(e.module()));
        let [a, b] = [0, 1].map(|i| e.load_active(ty, e.constant(&raw const operands[i])));
        e.store_active(e.param(0), e.convert(op(e, a, b), BaseType::Long));
    });
    result
}

#[test]
fn types_have_their_uniform_and_wide_forms() {
    let module = Engine::new().new_module("types").unwrap();
    let e = Emitter::new(module.add_function("f", module.void().function(&[])), Width::new(8));
    use BaseType as B;
    for (desc, uniform, wide) in [
        (B::Void.into(), "void", "void"),
        (B::Bool.into(), "i1", "<8 x i1>"),
        (B::Char.into(), "i8", "<8 x i8>"),
        (B::Short.into(), "i16", "<8 x i16>"),
        (B::Int.into(), "i32", "<8 x i32>"),
        (B::Long.into(), "i64", "<8 x i64>"),
        (B::Address.into(), "i64", "<8 x i64>"),
        (B::TypeDesc.into(), "i64", "<8 x i64>"),
        (B::Float.into(), "float", "<8 x float>"),
        (B::Double.into(), "double", "<8 x double>"),
        (B::String.into(), "ptr", "<8 x ptr>"),
        (B::Pointer.into(), "ptr", "<8 x ptr>"),
        (TypeDesc::TRIPLE, "[3 x float]", "[3 x <8 x float>]"),
        (TypeDesc::MATRIX, "[16 x float]", "[16 x <8 x float>]"),
        (
            TypeDesc::new(B::Int, Aggregate::Pair).array(5),
            "[5 x [2 x i32]]",
            "[5 x [2 x <8 x i32>]]",
        ),
    ] {
        let ty = desc.to_type(&module);
        assert_eq!((&*ty.to_string(), &*e.wide_type(ty).to_string()), (uniform, wide));
        assert_eq!(TypeDesc::unpack(desc.pack()), Some(desc));
    }
    assert_eq!(TypeDesc::unpack(u64::MAX), None);
}

#[test]
fn a_union_in_a_struct_lies_as_in_c() {
    #[repr(C)]
    union Payload {
        number: f64,
        bytes: [u8; 13],
    }
    #[repr(C)]
    struct Tagged {
        tag: u8,
        payload: Payload,
    }
    let mut tagged = Tagged { tag: 0, payload: Payload { bytes: [0; 13] } };
    run(1, &mut tagged, |e| {
        let m = e.module();
        let ty = m.struct_type(&[m.i8(), m.union_type(&[m.i8().array(13), m.f64()])]);
        ty.validate_layout(&layout_of!(Tagged { tag, payload })).unwrap();
        e.store(e.field_ptr(ty, e.param(0), 1), e.constant(2.5));
    });
    // SAFETY: the code has written this member.
    assert_eq!(unsafe { tagged.payload.number }, 2.5);
}

#[test]
fn constants_arrive_as_their_rust_values() {
    #[derive(Debug, PartialEq)]
    #[repr(C)]
    struct All(u128, u64, *const u8, *const u8, InternedStr, u64, f64, f32, u16, i8, bool);
    let (name, desc, null) = (InternedStr::new("Cs"), TypeDesc::MATRIX.array(2), std::ptr::null());
    let expected = All(3 << 100, u64::MAX, &7, null, name, desc.pack(), 0.1, -0.5, 65535, -3, true);
    let mut all = All(0, 0, null, &7, InternedStr::new(""), 0, 0.0, 0.0, 0, 0, false);
    run(1, &mut all, |e| {
        let All(a, b, c, d, _, _, g, h, i, j, k) = expected;
        let wide = [e.constant(a), e.constant(b), e.constant(c), e.constant(d), e.constant("Cs")];
        let narrow = [e.constant(g), e.constant(h), e.constant(i), e.constant(j), e.constant(k)];
        let mut place = e.param(0);
        for value in wide.into_iter().chain([e.constant(desc)]).chain(narrow) {
            e.store(place, value);
            place = e.offset_ptr(place, value.ty().size());
        }
    });
    assert_eq!(all, expected);
    // SAFETY: an interned string is a C string.
    assert_eq!(unsafe { CStr::from_ptr(all.4.as_ptr()) }, c"Cs");
}

#[test]
fn arithmetic_and_comparisons_pick_integers_or_floats() {
    macro_rules! check {
        ($($op:ident: $ints:expr, $floats:expr;)*) => {$(
            let ints = apply(BaseType::Int, [[7, -7, 2, 1], [2, 2, 2, 3]], |e, a, b| e.$op(a, b));
            let floats = [[7.5_f32, -7.5, 2.0, f32::NAN], [2.5, 2.0, 2.0, 3.0]];
            let floats = $floats.map(|_: [i64; 4]| apply(BaseType::Float, floats, |e, a, b| e.$op(a, b)));
            assert_eq!((ints, floats), ($ints, $floats), stringify!($op));
        )*};
    }
    check! {
        add: [9, -5, 4, 4], Some([10, -5, 4, 0]);
        sub: [5, -9, 0, -2], Some([5, -9, 0, 0]);
        mul: [14, -14, 4, 3], Some([18, -15, 4, 0]);
        div: [3, -3, 1, 0], Some([3, -3, 1, 0]);
        eq: [0, 0, 1, 0], Some([0, 0, 1, 0]);
        ne: [1, 1, 0, 1], Some([1, 1, 0, 1]);
        lt: [0, 1, 0, 1], Some([0, 1, 0, 0]);
        le: [0, 1, 1, 1], Some([0, 1, 1, 0]);
        gt: [1, 0, 0, 0], Some([1, 0, 0, 0]);
        ge: [1, 0, 1, 0], Some([1, 0, 1, 0]);
        rem: [1, -1, 0, 1], None;
        and: [2, 0, 2, 1], None;
        or: [7, -5, 2, 3], None;
        xor: [5, -5, 0, 2], None;
        shl: [28, -28, 8, 8], None;
        ashr: [1, -2, 0, 0], None;
    }
    let (int, ints) = (BaseType::Int, [[7, -7, i32::MIN, 5], [0, -1, -1, 2]]);
    assert_eq!(apply(int, ints, |e, a, b| e.div(a, b)), [0, 7, i32::MIN.into(), 2]);
    assert_eq!(apply(int, ints, |e, a, b| e.rem(a, b)), [0, 0, 0, 1]);
    assert_eq!(apply(int, ints, |e, _, b| e.not(e.neg(b))), [-1, -2, -2, 1]);
    assert_eq!(
        apply(int, ints, |e, a, b| e.select(e.convert(b, BaseType::Bool), b, a)),
        [7, -1, -1, 2]
    );
    assert_eq!(apply(int, ints, |e, a, b| e.insert(b, 1, e.extract(a, 3))), [0, 5, -1, 2]);

    let floats = [[-2.5, f32::NEG_INFINITY, f32::NAN, f32::MAX], [0.0; 4]];
    let float = BaseType::Float;
    assert_eq!(apply(float, floats, |e, a, _| e.is_not_finite(a)), [0, 1, 1, 0]);
    assert_eq!(apply(float, floats, |e, a, _| e.abs(a)), [2, i64::MAX, 0, i64::MAX]);
    assert_eq!(apply(float, floats, |e, a, b| e.fcmp(FloatPredicate::Ueq, a, b)), [0, 0, 1, 0]);
}

#[test]
fn conversions_keep_shape_and_width() {
    let mut result = [[0.0_f64; 2]; 3];
    run(2, &mut result, |e| {
        let truth = e.convert(e.lane_indices(), BaseType::Bool);
        let [whole, real] = [BaseType::Int, BaseType::Float].map(|to| e.convert(truth, to));
        let triple =
            e.aggregate(&[e.convert(e.neg(whole), BaseType::Float), real, e.constant(0.1_f32)]);
        let address = e.convert(e.convert(e.param(0), BaseType::Address), BaseType::Pointer);
        e.store_active(e.convert(address, BaseType::Pointer), e.convert(triple, BaseType::Double));
    });
    assert_eq!(result, [[0.0, -1.0], [0.0, 1.0], [0.1_f32.into(); 2]]);
}

#[test]
fn inactive_lanes_touch_no_memory() {
    let mut points = [[1.0_f32, 2.0, 3.0], [4.0, 5.0, 6.0], [7.0, 8.0, 9.0]];
    let mut flags = [7_u8; 4];
    run(4, &mut points, |e| {
        let (triple, lane) = (TypeDesc::TRIPLE.to_type(e.module()), e.lane_indices());
        let active = e.eq(e.and(lane, 1), 0);
        // The other lanes point far outside the process's memory.
        let index = e.select(active, e.convert(lane, BaseType::Long), 1_i64 << 58);
        let address = e.element_ptr(triple, e.param(0), index);
        e.push_if(active);
        let scaled =
            e.map([e.load_active(triple, address), e.constant(10.0_f32)], |[p, s]| e.mul(p, s));
        e.store_active(address, scaled);
        e.store_active(e.constant(flags.as_mut_ptr()), e.eq(lane, 2));
        e.pop_if();
    });
    assert_eq!(points, [[10.0, 20.0, 30.0], [4.0, 5.0, 6.0], [70.0, 80.0, 90.0]]);
    assert_eq!(flags, [0, 7, 1, 7]);
}

#[test]
fn a_native_mask_has_the_isas_form_and_converts_back() {
    for (isa, expected) in [(Isa::Sse42, [0, 0, -1, 0, 1]), (Isa::Avx512, [4, 0, 0, 0, 1])] {
        let mut options = cpu_jit::EngineOptions::default();
        options.isa = isa;
        let mut result = [0; 5];
        run_in(&Engine::new(), Engine::new().with_options(options).width(), &mut result, |e| {
            let mask = e.eq(e.lane_indices(), 2);
            e.store_with(e.param(0), e.to_native_mask(mask), ir_core::Access::aligned(4));
            let stored = e.load_with(e.native_mask_type(), e.param(0), ir_core::Access::aligned(4));
            let same = e.all(e.eq(e.native_to_mask(stored), mask));
            e.store(e.offset_ptr(e.param(0), 16), e.convert(same, BaseType::Int));
        });
        assert_eq!(result, expected);
    }
}

#[test]
fn a_host_function_is_called_once_for_each_active_lane() {
    static CALLS: Mutex<Vec<String>> = Mutex::new(Vec::new());
    extern "C" fn note(name: InternedStr, lane: i32) -> i32 {
        CALLS.lock().unwrap().push(format!("{name}{lane}"));
        lane + 100
    }
    // SAFETY: the function takes any arguments.
    let engine = unsafe { Engine::new().with_function("note", note as extern "C" fn(_, _) -> _) };
    let mut results = [-1; 4];
    run_in(&engine, Width::new(4), &mut results, |e| {
        let (note, lane) = (engine.declare(e.module(), "note").unwrap(), e.lane_indices());
        let name = e.select(e.eq(lane, 3), e.wide_constant("last"), e.wide_constant("lane"));
        e.push_if(e.ne(lane, 1));
        e.store_active(e.param(0), e.call_each_lane(note, &[name, lane]));
        e.push_if(e.eq(lane, 1));
        // No lane gets here, so not even a uniform call happens.
        e.call(note, &[e.constant("never"), e.constant(0)]);
        e.pop_if();
        e.pop_if();
    });
    assert_eq!(results, [100, -1, 102, 103]);
    assert_eq!(*CALLS.lock().unwrap(), ["lane0", "lane2", "last3"]);
}

#[test]
fn fast_variadic_and_indirect_calls_work_with_stack_memory() {
    let mut text = [0_u8; 16];
    // SAFETY: the code calls `snprintf` rightly.
    let engine = unsafe { Engine::new().with_process_symbols() };
    run_in(&engine, Width::SCALAR, &mut text, |e| {
        let m = e.module();
        let square = m.add_function("square", m.i32().function(&[m.i32()]));
        square.set_linkage(Linkage::Internal);
        let b = Builder::at_end(square.append_block("entry"));
        b.ret(b.mul(square.param(0), square.param(0)));
        let number = e.call_named("square", &[e.constant(12)]);
        square.set_call_conv(CallConv::FAST);

        let buffer = e.alloca_aligned(m.i8().array(16), 64);
        e.memset(buffer, 33, 16, 64);
        let ty = m.i32().variadic_function(&[m.ptr(), m.i64(), m.ptr()]);
        let snprintf = e.variable(*m.add_function("snprintf", ty));
        let format = [buffer, e.constant(16_usize), e.constant("%s %d %.1f")];
        let args = [format, [e.constant("at"), number, e.constant(2.5)]].concat();
        e.call_indirect(ty, e.get(snprintf), &args);
        e.memcpy(e.param(0), buffer, 12, 1);
    });
    assert_eq!(&text, b"at 144 2.5\0!\0\0\0\0");
}

#[test]
fn scalar_code_can_branch_to_its_exits_by_hand() {
    let mut count = 0;
    run(1, &mut count, |e| {
        e.push_function();
        e.push_loop();
        let next = e.add(e.load(e.module().i32(), e.param(0)), 1);
        e.store(e.param(0), next);
        let rest = e.new_block("rest");
        e.branch(e.lt(next, 5), e.loop_step_block().unwrap(), rest);
        e.move_to_end(rest);
        e.branch(e.eq(next, 5), e.return_block().unwrap(), e.loop_after_block().unwrap());
        e.move_to_end(e.new_block("unreachable"));
        e.pop_loop();
        e.store(e.param(0), e.constant(-1));
        e.pop_function();
    });
    assert_eq!(count, 5);
}

#[test]
fn misuse_is_an_error_at_the_callers_line() {
    type Misuse = fn(&mut Emitter<'_>);
    let misuses: [(Misuse, &str); 6] = [
        (|e| e.break_loop(), "`break` is outside any loop"),
        (|e| e.return_from_function(), "`return` is outside any inlined function"),
        (|e| e.pop_if(), "the innermost region is not an `if`"),
        (|e| e.push_loop(), "was not popped"),
        (|e| e.set(e.variable(e.constant(0)), e.lane_indices()), "i32 cannot hold <4 x i32>"),
        (|e| _ = e.call_named("absent", &[]), "no function named `absent`"),
    ];
    for (misuse, message) in misuses {
        let module = Module::new("misuse");
        let mut e =
            Emitter::new(module.add_function("f", module.void().function(&[])), Width::new(4));
        misuse(&mut e);
        let error = e.finish().unwrap_err().to_string();
        assert!(error.contains(message) && error.contains("tests/jit/shading.rs"), "{error}");
    }
}
