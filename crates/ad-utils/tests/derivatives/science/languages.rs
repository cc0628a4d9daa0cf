//! IR from Flang and Julia, and the attributes that other front ends add.
#![expect(unsafe_code, reason = "these tests call compiled code")]

use std::process::Command;
use std::sync::{Arc, Mutex};

use ad_utils::analysis::Analysis;
use ad_utils::julia::{self, Move, Space, TrackedPointers};
use ad_utils::{Mode, Options, Request, WarningHandler, WarningKind};
use anyhow::{Context, Result};
use cpu_jit::Engine;
use ir_core::{Builder, Module};
use tempfile::TempDir;

use super::{Executable, compile, differentiated, source};
use crate::toolchain::{check_all, clang, is_full, succeed, test_file};

#[test]
fn flang_array_code_matches_finite_differences() {
    if !is_full() {
        return println!("only the full tests install Flang");
    }
    check_all(&[0, 1, 2], |&level| {
        let mut module = compile("foreign.c", 1, &["-DFORTRAN"])?;
        module.link(&compile("arrays.f90", level, &[])?)?;
        let folder = TempDir::new()?;
        succeed(clang().current_dir(&folder).arg("-c").arg(test_file("judge.c")))?;
        let mut linker = Command::new("flang-22");
        linker.arg(folder.path().join("judge.o"));
        Executable::new(&differentiated(module)?, linker, 0, &["-lopenblas"])?.run()
    });
}

#[test]
fn a_value_that_goes_through_a_fortran_unit_is_refused() {
    let outcome = |unit: u32| {
        let text = format!(
            "declare ptr @_FortranAioBeginExternalListOutput(i32, ptr, i32)
            declare ptr @_FortranAioBeginExternalListInput(i32, ptr, i32)
            declare i1 @_FortranAioOutputReal64(ptr, double)
            declare i1 @_FortranAioInputReal64(ptr, ptr)
            define double @f(double %x) {{
                %place = alloca double
                %out = call ptr @_FortranAioBeginExternalListOutput(i32 {unit}, ptr null, i32 0)
                call i1 @_FortranAioOutputReal64(ptr %out, double %x)
                %in = call ptr @_FortranAioBeginExternalListInput(i32 10, ptr null, i32 0)
                call i1 @_FortranAioInputReal64(ptr %in, ptr %place)
                %y = load double, ptr %place
                %z = fmul double %x, %y
                ret double %z }}"
        );
        gradient(&text, &Options::default())
    };
    assert!(outcome(10).unwrap_err().to_string().contains("a stream or a file"));
    outcome(6).unwrap();
}

/// Julia's IR, with the function `name` under that name and a way in from C, and nothing else.
fn julia_function(text: &[u8], name: &str) -> Result<Module> {
    let mut module = ir_core::Module::parse(name, text)?;
    let found =
        module.functions().into_iter().find(|f| f.name().starts_with(&format!("julia_{name}")));
    let function = found.context("the function is missing")?;
    let plain = |ty: ir_core::Type<'_>| ty.is_pointer().then(|| module.ptr());
    let params: Vec<_> =
        function.params().iter().map(|p| plain(p.ty()).unwrap_or(p.ty())).collect();
    let wrapper = module.add_function(name, function.result_type().function(&params));
    let b = Builder::at_end(wrapper.append_block("entry"));
    let pairs = wrapper.params().into_iter().zip(function.params());
    let result =
        b.call(function, &pairs.map(|(own, p)| b.convert_signed(own, p.ty())).collect::<Vec<_>>());
    let call = result.as_inst().context("a call is an instruction")?;
    (0..params.len()).for_each(|at| {
        call.attributes().of_param(at).copy_from(function.attributes().of_param(at))
    });
    if name == "pair" && julia::holds_objects(function.param(3).ty()) {
        assert_eq!(julia::returned_roots(call, 1), Some(2));
        assert_eq!(julia::result_pointers(call), wrapper.params()[..2]);
    }
    if result.ty().is_void() {
        b.ret_void()
    } else {
        b.ret(result)
    }
    ir_core::transform::prune(&mut module, &[name])?;
    Ok(module)
}

/// Does what Julia's last passes and its runtime would do with the calls that are left.
fn stand_in_for_julia(module: &Module) {
    for function in module.functions() {
        let name = function.name();
        for call in function.callers() {
            let b = Builder::before(call);
            match name.as_str() {
                "julia.get_pgcstack" => {
                    call.replace_with(b.call(module.function("stack").unwrap(), &[]))
                }
                "julia.gc_loaded" => call.replace_with(b.convert_signed(call.args()[1], call.ty())),
                "julia.pointer_from_objref" => {
                    call.replace_with(b.convert_signed(call.args()[0], call.ty()))
                }
                "llvm.julia.gc_preserve_begin" => {
                    call.inst_users().into_iter().for_each(|end| end.erase());
                    call.erase();
                }
                _ if name == "julia.safepoint" || name.starts_with("j_throw") => call.erase(),
                _ => {}
            }
        }
    }
}

#[test]
fn julia_array_code_matches_finite_differences() -> Result<()> {
    if !is_full() {
        println!("only the full tests install Julia");
        return Ok(());
    }
    let (folder, program) = (TempDir::new()?, std::env::var_os("KERNELSMITH_JULIA"));
    let mut command = Command::new(program.unwrap_or("julia".into()));
    succeed(command.current_dir(&folder).arg("--startup-file=no").arg(source("arrays.jl")))?;
    for optimised in [false, true] {
        let mut module = compile("foreign.c", 0, &[])?;
        for name in ["recurrence", "pair"] {
            let text = std::fs::read(folder.path().join(format!("{name}.{optimised}.ll")))?;
            module.link(&julia_function(&text, name)?)?;
        }
        let mut module = differentiated(module)?;
        stand_in_for_julia(&module);
        module.strip_debug_info();
        let mut linker = clang();
        linker.arg(test_file("judge.c"));
        Executable::new(&module, linker, 1, &[])?
            .run()
            .with_context(|| format!("optimised: {optimised}"))?;
    }
    Ok(())
}

#[test]
fn roots_move_between_a_struct_and_their_array() -> Result<()> {
    let mut module = Engine::new().new_module("roots")?;
    let object = Space::Tracked.pointer(&module);
    let ty = module.struct_type(&[object, module.i64(), object.array(2)]);
    let TrackedPointers { count, all, derived, .. } = TrackedPointers::of(ty);
    assert_eq!((count, all, derived), (3, false, false));
    let TrackedPointers { count, all, derived, .. } =
        TrackedPointers::of(Space::Loaded.pointer(&module).vector(4));
    assert_eq!((count, all, derived), (4, true, true));
    assert!(
        !julia::holds_objects(module.ptr().array(2))
            && julia::placeholder(module.i64()).is_undefined()
    );

    let f = module.add_function("f", module.void().function(&[module.ptr()]));
    let b = Builder::at_end(f.append_block("entry"));
    let row = |index: i32| b.element_ptr(ty, f.param(0), index);
    let value = b.load(ty, row(0));
    assert_eq!(julia::objects(&b, value).len(), 3);
    julia::move_roots(&b, Move::MemoryToRoots, ty, row(0), row(1));
    julia::move_roots(&b, Move::RootsToMemory, ty, row(2), row(1));
    let cleared = julia::move_roots(&b, Move::Clear, ty, value, row(1));
    b.store(row(3), cleared);
    julia::move_roots(
        &b,
        Move::ValueToRoots,
        ty,
        julia::move_roots(&b, Move::RootsToValue, ty, cleared, row(0)),
        row(4),
    );
    julia::copy_untracked(&b, ty, row(5), row(0), julia::TrackedPlaces::Keep);
    julia::copy_untracked(&b, ty, row(6), row(0), julia::TrackedPlaces::Clear);
    b.ret_void();
    module.verify()?;
    module.sweep();
    let mut rows = [[9u64; 4]; 7];
    rows[0] = [1, 2, 3, 4];
    let code = Engine::new().compile(module)?;
    // SAFETY: the function touches only the seven rows.
    unsafe { code.function::<fn(*mut u64)>("f")?.call(rows.as_mut_ptr().cast()) };
    assert_eq!(
        rows[1..],
        [[1, 3, 4, 9], [1, 9, 3, 4], [0, 2, 0, 0], [1, 2, 3, 9], [9, 2, 9, 9], [0, 2, 0, 0]]
    );
    Ok(())
}

/// The gradient of `f` in `text`, as text.
fn gradient(text: &str, options: &Options) -> Result<String> {
    let mut module = Module::parse("f.ll", text)?;
    let derived = ad_utils::derive(&mut module, &[Request::new("f", Mode::Reverse)], options)?;
    Ok(module.function(&derived[0].derivative).context("it is missing")?.to_string())
}

#[test]
fn an_address_that_a_call_computes_has_a_shadow() -> Result<()> {
    let calls = [
        (
            "@llvm.intel.subscript.p0",
            "(i8, i64, i64, ptr, i64)",
            "(i8 0, i64 1, i64 8, ptr %x, i64 2)",
        ),
        ("@julia.pointer_from_objref", "(ptr)", "(ptr %x)"),
        ("@near", r#"(i64, ptr) "enzyme_pointermath"="1""#, "(i64 2, ptr %x)"),
    ];
    for (name, params, args) in calls {
        let text = format!(
            "declare ptr {name}{params}
            define double @f(ptr %x) {{ %p = call ptr {name}{args}  %y = load double, ptr %p  ret double %y }}"
        );
        let derived = gradient(&text, &Options::default())?;
        assert!(
            derived.matches(name).count() == 2 && derived.contains("store double"),
            "{derived}"
        );
    }
    Ok(())
}

#[test]
fn a_true_type_says_what_a_copy_holds() -> Result<()> {
    let text = |len: u32, metadata: &str| {
        format!(
            r#"define void @f(ptr %to, ptr %from) {{
                call void @llvm.memcpy.p0.p0.i64(ptr %to, ptr %from, i64 {len}, i1 false){metadata}
                ret void }}
            !0 = !{{!"Float@double", i64 0, !"Integer", i64 16, !"Float@float", i64 20, !"Pointer", i64 9000}}
            !1 = !{{!"Float@float", i64 0}}"#
        )
    };
    assert!(gradient(&text(24, ""), &Options::default()).is_err());
    assert!(gradient(&text(80000, ", !enzyme_truetype !1"), &Options::default())?.contains("fadd"));
    let module = Module::parse("f.ll", text(24, ", !enzyme_truetype !0"))?;
    let analysis = Analysis::new(&module, &Request::new("f", Mode::Reverse), &Options::default())?;
    let layout = analysis.pointee(module.function("f").context("it is missing")?.param(1), 24);
    assert_eq!(layout.to_string(), "{0..16: f64, 16..20: int, 20..24: f32}");
    Ok(())
}

#[test]
fn a_call_that_only_reads_or_throws_overwrites_only_its_results() -> Result<()> {
    let cases = [
        ("", "ptr", true),
        (r#""enzyme_ReadOnlyOrThrow""#, "ptr", false),
        (r#""enzyme_LocalReadOnlyOrThrow""#, "ptr", false),
        (r#""enzyme_LocalReadOnlyOrThrow""#, r#"ptr "enzymejl_returnRoots"="1""#, true),
    ];
    for (promise, param, overwritten) in cases {
        let text = format!(
            r#"declare void @check({param}) "enzyme_inactive" {promise}
            define double @f(ptr %x) {{ %y = load double, ptr %x  call void @check(ptr %x)  ret double %y }}"#
        );
        let module = Module::parse("f.ll", text)?;
        let analysis =
            Analysis::new(&module, &Request::new("f", Mode::Reverse), &Options::default())?;
        let load = module.function("f").context("it is missing")?.insts()[0];
        assert_eq!(analysis.is_overwritten(load), overwritten, "{promise} {param}");
    }
    Ok(())
}

#[test]
fn a_value_that_must_not_be_kept_is_recomputed() -> Result<()> {
    let exponentials = |attribute: &str| {
        let text = format!(
            "declare double @exp(double) memory(none) {attribute}
            define double @f(ptr %x, i64 %n) {{
            entry: br label %loop
            loop:
                %i = phi i64 [0, %entry], [%next, %loop]
                %sum = phi double [0.0, %entry], [%more, %loop]
                %p = getelementptr double, ptr %x, i64 %i
                %v = load double, ptr %p
                %e = call double @exp(double %v)
                %more = fadd double %sum, %e
                %next = add i64 %i, 1
                %done = icmp eq i64 %next, %n
                br i1 %done, label %exit, label %loop
            exit: ret double %more }}"
        );
        gradient(&text, &Options::default()).map(|derived| derived.contains("@malloc"))
    };
    assert_eq!((exponentials("")?, exponentials(r#""enzyme_nocache""#)?), (true, false));
    Ok(())
}

#[test]
fn device_code_gets_a_warning_and_its_shared_memory_no_shadow() -> Result<()> {
    let text = |body: &str| {
        format!(
            r#"target triple = "nvptx64-nvidia-cuda"
            @tile = addrspace(3) global [4 x double] undef
            define double @f(ptr %x, i64 %i) {{
                %y = call double @llvm.nvvm.ldu.global.f.f64.p0(ptr %x, i32 8)
                {body} }}"#
        )
    };
    let (kinds, mut options) = (Arc::new(Mutex::new(Vec::new())), Options::default());
    let heard = kinds.clone();
    options.on_warning =
        Some(WarningHandler::new(move |warning| heard.lock().unwrap().push(warning.kind)));
    assert!(gradient(&text("ret double %y"), &options)?.contains("store double"));
    assert_eq!(*kinds.lock().unwrap(), [WarningKind::Correctness]);
    let shares = "store double %y, ptr addrspace(3) @tile
        %p = getelementptr double, ptr addrspace(3) @tile, i64 %i
        %z = load double, ptr addrspace(3) %p
        ret double %z";
    assert!(
        gradient(&text(shares), &options)
            .unwrap_err()
            .to_string()
            .contains("`tile` is in shared memory")
    );
    Ok(())
}
