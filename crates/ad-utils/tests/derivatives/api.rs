//! The Rust interface: callable derivatives, the kernel form's operations, and the analyses.
#![expect(unsafe_code, reason = "these tests call compiled code")]

use ad_utils::analysis::{Analysis, Kind};
use ad_utils::internal::OpRule;
use ad_utils::{Activity, Error, ErrorKind, Mode, Options, Request, Rule};
use cpu_jit::{Code, Engine};
use ir_core::kernel::MathFn;
use ir_core::{Builder, Module, Op};

use crate::toolchain::compile_text;

fn load(module: Module) -> Code {
    // SAFETY: the modules here call only the C library, with the right types.
    unsafe { Engine::new().with_process_symbols() }.compile(module).unwrap()
}

#[test]
fn a_jit_user_gets_a_callable_gradient() {
    let text = "double f(const double *x, int n, double by) { double y = by; while (n--) y *= x[n]; return y; }";
    let mut module = compile_text("product.c", text, 2).unwrap();
    let mut request = Request::new("f", Mode::Reverse);
    request.primal_result = true;
    let derived = ad_utils::derive(&mut module, &[request], &Options::default()).unwrap();
    let code = load(module);
    let gradient =
        code.function::<fn(*const f64, *mut f64, i32, f64, f64, *mut f64)>(&derived[0].derivative);
    let (x, mut dx, mut results) = ([2.0, 3.0, 4.0], [0.0; 3], [0.0; 2]);
    // SAFETY: each array is as long as the call says, and there are two results.
    unsafe {
        gradient.unwrap().call(x.as_ptr(), dx.as_mut_ptr(), 3, 0.5, 10.0, results.as_mut_ptr())
    };
    assert_eq!((dx, results), ([60.0, 40.0, 30.0], [12.0, 240.0]));
}

#[test]
fn every_float_operation_has_a_right_rule_or_is_inactive() {
    let mut module = Engine::new().new_module("operations").unwrap();
    let (mut requests, mut names) = (Vec::new(), Vec::new());
    for op in Op::all() {
        let Op::Math(function) = op else {
            assert_ne!(OpRule::of(op), OpRule::Formula);
            continue;
        };
        assert_eq!(OpRule::of(op) == OpRule::Inactive, function.gives_int(), "{op:?}");
        let (double, name) = (module.f64(), format!("of_{}", function.name()));
        let f = module.add_function(&name, double.function(&[double, double]));
        let b = Builder::at_end(f.append_block("entry"));
        let second = if function.takes_int() { module.i32().const_int(3) } else { f.param(1) };
        b.ret(b.convert_signed(b.op(op, &[f.param(0), second][..function.arity()]), double));
        requests.extend([Mode::Forward, Mode::Reverse].map(|mode| Request::new(&name, mode)));
        names.push((function, name));
    }
    let derived = ad_utils::derive(&mut module, &requests, &Options::default()).unwrap();
    let code = load(module);
    for ((function, name), derived) in names.into_iter().zip(derived.chunks(2)) {
        let primal = code.function::<fn(f64, f64) -> f64>(&name).unwrap();
        let forward =
            code.function::<fn(f64, f64, f64, f64, *mut f64)>(&derived[0].derivative).unwrap();
        let reverse = code.function::<fn(f64, f64, f64, *mut f64)>(&derived[1].derivative).unwrap();
        let (x, y, step) = (if function == MathFn::Acosh { 1.4 } else { 0.37 }, 0.11, 1e-6);
        let (mut tangent, mut adjoints) = (0.0, [0.0; 2]);
        // SAFETY: the functions touch only their results, for which there is room.
        let slope = unsafe {
            forward.call(x, 1.0, y, 0.5, &raw mut tangent);
            reverse.call(x, y, 1.0, adjoints.as_mut_ptr());
            (primal.call(x + step, y + step / 2.0) - primal.call(x - step, y - step / 2.0))
                / (2.0 * step)
        };
        for found in [tangent, adjoints[0] + adjoints[1] / 2.0] {
            assert!(
                (found - slope).abs() < 1e-7 * (1.0 + slope.abs()),
                "{name}: {found}, not {slope}"
            );
        }
    }
}

#[test]
fn an_operation_among_work_items_is_refused_in_a_plain_function() {
    let mut module = Module::new("shuffle");
    let f = module.add_function("f", module.f32().function(&[module.f32()]));
    let b = Builder::at_end(f.append_block("entry"));
    b.ret(b.op(Op::Shuffle, &[f.param(0), module.i32().zero()]));
    assert_eq!(OpRule::of(Op::Shuffle), OpRule::Refused);
    let outcome =
        ad_utils::derive(&mut module, &[Request::new("f", Mode::Forward)], &Options::default());
    assert!(
        matches!(outcome, Err(Error::At(diagnostic)) if diagnostic.kind == ErrorKind::NoDerivative)
    );
}

const COPIES: &str = "
    @scale = global double 1.0, !enzyme_shadow !0
    @d_scale = global double 0.0
    !0 = !{ptr @d_scale}
    declare void @llvm.memcpy.p0.p0.i64(ptr, ptr, i64, i1)
    declare double @opaque(double)
    define double @f(ptr %in, ptr %table, double %c) {
      %copy = alloca [24 x i8]
      call void @llvm.memcpy.p0.p0.i64(ptr %copy, ptr %in, i64 24, i1 false)
      %x = load double, ptr %copy
      %at = getelementptr i8, ptr %copy, i64 8
      %bits = load i64, ptr %at
      %p = inttoptr i64 %bits to ptr
      %y = load float, ptr %p
      store float 0.0, ptr %p
      %wide = fpext float %y to double
      %k = load double, ptr %table
      %unused = fmul double %x, %c
      %scale = load double, ptr @scale
      %a = fmul double %wide, %k
      %b = call double @opaque(double %a)
      %sum = fadd double %x, %b
      %result = fmul double %sum, %scale
      ret double %result
    }";

#[test]
fn types_and_activity_flow_through_copies_and_casts() {
    let module = Module::parse("copies.ll", COPIES).unwrap();
    let mut request = Request::new("f", Mode::Reverse);
    request.params = vec![Activity::Duplicated, Activity::Constant];
    let mut options = Options::default();
    assert_eq!(Analysis::new(&module, &request, &options).unwrap().problems().len(), 1);
    options.rules.push(Rule::Like { function: "opaque".into(), like: "sin".into() });
    let (analysis, f) =
        (Analysis::new(&module, &request, &options).unwrap(), module.function("f").unwrap());
    let named = |name: &str| f.insts().into_iter().find(|inst| inst.name() == name).unwrap();
    assert!(analysis.problems().is_empty());
    assert_eq!(analysis.pointee(f.param(0), 24).to_string(), "{0..8: f64, 8..16: ptr, 16..24: ?}");
    assert_eq!(analysis.layout(*named("bits")).bytes(), [Kind::Pointer; 8]);
    let active = ["x", "y", "scale", "k", "unused"].map(|name| analysis.is_active(*named(name)));
    assert_eq!(active, [true, true, true, false, false]);
    assert!(analysis.has_shadow(*named("p")) && !analysis.has_shadow(f.param(1)));
    assert!(analysis.is_overwritten(named("y")) && !analysis.is_overwritten(named("x")));
    assert!(analysis.to_string().contains("%bits = load i64, ptr %at, align 4  ; {0..8: ptr}"));
}

#[test]
fn requests_that_do_not_fit_are_refused() {
    let mut module = Module::parse("copies.ll", COPIES).unwrap();
    type Change = fn(&mut Request);
    let changes: [(Change, &str); 4] = [
        (|request| request.function.push('g'), "there is no function `fg`"),
        (|request| request.width = 0, "needs a width"),
        (
            |request| request.params = vec![Activity::Active],
            "parameter 1 active: it holds no float",
        ),
        (|request| request.params = vec![Activity::Constant; 4], "has 3 parameters"),
    ];
    for (change, words) in changes {
        let mut request = Request::new("f", Mode::Reverse);
        change(&mut request);
        let error = ad_utils::derive(&mut module, &[request], &Options::default()).unwrap_err();
        assert!(error.to_string().contains(words), "{error}");
    }
}

#[test]
fn only_what_is_overwritten_goes_on_a_tape() {
    let allocations = |body: &str| {
        let text = format!(
            "double f(double *x, int n) {{ double y = 0; for (int i = 0; i < n; i++) for (int j = 0; j < i; j++) {body}; return y; }}"
        );
        let mut module = compile_text("pairs.c", &text, 1).unwrap();
        let before = module.function("f").unwrap().insts().len();
        ad_utils::derive(&mut module, &[Request::new("f", Mode::Reverse)], &Options::default())
            .unwrap();
        assert_eq!(module.function("f").unwrap().insts().len(), before);
        module.function("malloc").map_or(0, |malloc| malloc.callers().len())
    };
    assert_eq!(allocations("y += x[i] * x[j]"), 0);
    assert!(allocations("y += x[j] *= x[i]") > 0);
}

#[test]
fn calls_that_double_at_each_level_are_not_all_inlined() {
    let mut text = "static double f0(double x) { return __builtin_sin(x) * 1.01; }\n".to_owned();
    for level in 1..=30 {
        text += &format!("double f{level}(double x) {{ return f{0}(f{0}(x)); }}\n", level - 1);
    }
    let mut module = compile_text("tower.c", &text, 0).unwrap();
    let derived =
        ad_utils::derive(&mut module, &[Request::new("f30", Mode::Reverse)], &Options::default())
            .unwrap();
    assert!(module.functions().iter().map(|f| f.insts().len()).sum::<usize>() < 200_000);
    assert!(module.function(&derived[0].derivative).unwrap().is_defined());
}

#[test]
fn a_rule_can_be_given_by_metadata() {
    let text = "declare !enzyme_derivative !0 double @outside(double)
        !0 = !{ptr @tangent}
        define double @tangent(double %x, double %dx) { ret double %dx }
        define double @f(double %x) {
          %y = call double @outside(double %x)
          ret double %y }";
    let derive = |text: &str| {
        let mut module = Module::parse("rule.ll", text).unwrap();
        ad_utils::derive(&mut module, &[Request::new("f", Mode::Forward)], &Options::default())
    };
    derive(text).unwrap();
    derive(&text.replace("!enzyme_derivative !0", "")).unwrap_err();
    let split = derive(&text.replace("enzyme_derivative", "enzyme_splitderivative"));
    assert!(matches!(split, Err(Error::BadRequest(_))));
}
