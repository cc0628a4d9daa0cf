//! Typed functions, host symbols, options, and the lifetime of code.

use std::sync::{Arc, Mutex};

use cpu_jit::{Code, Engine, EngineOptions, Error, Isa, Result};
use ir_core::{Builder, Module, OptLevel};

use crate::child;

const ADD: &str = "define i32 @add(i32 %a, i32 %b) { %sum = add i32 %a, %b\n ret i32 %sum }";

fn compile(engine: &Engine, ir: &str) -> Result<Code> {
    engine.compile(Module::parse("test.ll", ir)?)
}

fn engine_with(change: impl FnOnce(&mut EngineOptions)) -> Engine {
    let mut options = EngineOptions::default();
    change(&mut options);
    Engine::new().with_options(options)
}

#[test]
fn a_function_is_only_given_out_with_its_own_type() {
    let others = "@variable = global i32 0
        define fastcc void @fast() { ret void }
        define void @variadic(...) { ret void }
        define void @copied(ptr byval(i32) %p) { ret void }
        define void @signed(i8 signext %x) { ret void }";
    let code = compile(&Engine::new(), &format!("{ADD}\n{others}")).unwrap();
    assert!(code.function::<fn(u32, i32) -> i32>("add").is_ok());
    assert!(code.function::<fn(i8)>("signed").is_ok());
    assert_eq!(
        code.function::<fn(i32, f32) -> i32>("add").unwrap_err().to_string(),
        "`add` has the type i32 (i32, i32) in IR, which does not match fn(i32, f32) -> i32"
    );
    for error in [
        code.function::<fn(i32) -> i32>("add").err(),
        code.function::<fn(i32, i32) -> i64>("add").err(),
        code.function::<fn(i32, i32)>("add").err(),
        code.function::<fn()>("fast").err(),
        code.function::<fn()>("variadic").err(),
        code.function::<fn(*const i32)>("copied").err(),
        code.function::<fn(u8)>("signed").err(),
    ] {
        assert!(matches!(error, Some(Error::Signature { .. })), "{error:?}");
    }
    assert_eq!(code.function::<fn()>("variable").err(), Some(Error::Untyped("variable".into())));
    assert_eq!(code.function::<fn()>("sub").err(), Some(Error::UnknownSymbol("sub".into())));
}

#[test]
fn small_integers_cross_in_both_directions_with_clean_upper_bits() {
    // It reads whole registers, as optimised Rust may.
    extern "C" fn registers(signed: i32, unsigned: u32) -> i32 {
        signed + unsigned as i32
    }
    let registers = registers as extern "C" fn(i32, u32) -> i32;
    // SAFETY: both types use the same registers.
    let engine = unsafe {
        let narrow: extern "C" fn(i8, u16) -> i32 = std::mem::transmute(registers);
        Engine::new().with_function("host", narrow)
    };
    let ir = "declare i32 @host(i8, i16)
        define i32 @f(i32 %x) {
          %byte = trunc i32 %x to i8
          %short = trunc i32 %x to i16
          %sum = call i32 @host(i8 %byte, i16 %short)
          ret i32 %sum
        }
        define i1 @odd(i32 %x) { %bit = trunc i32 %x to i1\n ret i1 %bit }";
    let code = compile(&engine, ir).unwrap();
    assert!(code.function::<fn(i32) -> bool>("odd").is_ok());
    // SAFETY: the functions only do arithmetic, and a `bool` is a byte.
    unsafe {
        assert_eq!(code.function::<fn(i32) -> i32>("f").unwrap().call(0x7777_80ff), 0x80ff - 1);
        let odd: extern "C" fn(i32) -> u8 = std::mem::transmute(code.address("odd").unwrap());
        assert_eq!([odd(0xfe), odd(0xff)], [0, 1]);
    }
}

#[test]
fn a_host_function_is_checked_and_is_not_taken_for_the_c_librarys() {
    extern "C" fn sin(_: f64) -> f64 {
        7.0
    }
    // SAFETY: the function takes any number.
    let engine = unsafe { Engine::new().with_function("sin", sin as extern "C" fn(_) -> _) };
    let ir = "declare double @sin(double)
        define double @f() { %y = call double @sin(double 0.0)\n ret double %y }";
    let f = compile(&engine, ir).unwrap().function::<fn() -> f64>("f").unwrap();
    // SAFETY: the function only calls `sin`.
    assert_eq!(unsafe { f.call() }, 7.0);
    let error = compile(&engine, "declare float @sin(float)").unwrap_err();
    assert!(matches!(error, Error::Signature { name, .. } if name == "sin"));
}

#[test]
fn a_resolver_is_asked_only_for_what_is_used_and_lives_as_long_as_the_code() {
    static MAPPED: i32 = 40;
    let (asked, owned) = (Arc::new(Mutex::new(Vec::new())), Box::new(2));
    let log = Arc::clone(&asked);
    let resolver = move |name: &str| {
        log.lock().unwrap().push(name.to_owned());
        (name == "lazy").then(|| std::ptr::from_ref::<i32>(&owned).cast())
    };
    // SAFETY: both symbols are integers that outlive the code.
    let engine = unsafe {
        Engine::new().with_symbol("mapped", (&raw const MAPPED).cast()).with_resolver(resolver)
    };
    let ir = "@mapped = external global i32\n @lazy = external global i32\n declare void @dead()
        define i32 @f() {
          %a = load i32, ptr @mapped
          %b = load i32, ptr @lazy
          %sum = add i32 %a, %b
          br i1 false, label %never, label %always
        never:
          call void @dead()
          br label %always
        always:
          ret i32 %sum
        }";
    let f = compile(&engine, ir).unwrap().function::<fn() -> i32>("f").unwrap();
    let missing = compile(&engine, &ir.replace("false", "true")).unwrap_err();
    assert_eq!(missing.to_string(), "nothing defines the symbol `dead`");
    assert_eq!(asked.lock().unwrap()[0], "lazy");
    drop(engine);
    assert_eq!(Arc::strong_count(&asked), 2);
    // SAFETY: the function reads the two integers.
    assert_eq!(unsafe { f.call() }, 42);
    drop(f);
    assert_eq!(Arc::strong_count(&asked), 1);
}

#[test]
fn a_host_functions_panic_passes_through_compiled_code() {
    extern "C-unwind" fn fail() {
        std::panic::resume_unwind(Box::new(5));
    }
    // SAFETY: the function takes nothing.
    let engine = unsafe { Engine::new().with_function("fail", fail as extern "C-unwind" fn()) };
    let ir = "declare void @fail()\n define i32 @f() { call void @fail()\n ret i32 1 }";
    let f = compile(&engine, ir).unwrap().function::<fn() -> i32>("f").unwrap();
    // SAFETY: the function only calls `fail`.
    let panic = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| unsafe { f.call() }));
    assert_eq!(panic.unwrap_err().downcast_ref(), Some(&5));
}

#[test]
fn a_vectorized_loop_reads_before_it_clears() {
    let ir = "define void @take(ptr noalias %wanted, ptr noalias %slots, ptr noalias %taken) {
        entry:
          br label %next
        next:
          %i = phi i64 [0, %entry], [%after, %join]
          %flag = getelementptr i32, ptr %wanted, i64 %i
          %is_wanted = load i32, ptr %flag
          %skips = icmp eq i32 %is_wanted, 0
          br i1 %skips, label %join, label %clear
        clear:
          %slot = getelementptr i32, ptr %slots, i64 %i
          %old = load i32, ptr %slot
          store i32 0, ptr %slot
          br label %join
        join:
          %value = phi i32 [-1, %next], [%old, %clear]
          %out = getelementptr i32, ptr %taken, i64 %i
          store i32 %value, ptr %out
          %after = add i64 %i, 1
          %is_done = icmp eq i64 %after, 512
          br i1 %is_done, label %exit, label %next
        exit:
          ret void
        }";
    for level in [OptLevel::O2, OptLevel::O3] {
        let wide = engine_with(|o| (o.opt_level, o.isa) = (level, Isa::Avx2));
        assert!(wide.assembly(Module::parse("test.ll", ir).unwrap()).unwrap().contains("maskmov"));
        let code = compile(&engine_with(|o| o.opt_level = level), ir).unwrap();
        let take = code.function::<fn(*const i32, *mut i32, *mut i32)>("take").unwrap();
        let (wanted, mut slots, mut taken) = ([0, 1].repeat(256), [5; 512], [0; 512]);
        // SAFETY: the function touches 512 elements of each.
        unsafe { take.call(wanted.as_ptr(), slots.as_mut_ptr(), taken.as_mut_ptr()) };
        assert_eq!(taken[..], [-1, 5].repeat(256));
    }
}

#[test]
fn every_level_computes_the_same_and_only_level_0_keeps_the_stack_slot() {
    let ir = "define i32 @f(i32 %x) {
          %slot = alloca i32
          store i32 %x, ptr %slot
          %y = load i32, ptr %slot
          %z = mul i32 %y, 3
          ret i32 %z
        }";
    for level in [OptLevel::O0, OptLevel::O1, OptLevel::O2, OptLevel::O3] {
        for aggressive in [false, true] {
            let engine = engine_with(|o| (o.opt_level, o.aggressive) = (level, aggressive));
            assert_eq!(engine.target_machine().opt_level == OptLevel::O3, aggressive);
            let mut module = Module::parse("test.ll", ir).unwrap();
            engine.optimize(&mut module).unwrap();
            assert_eq!(module.to_string().contains("alloca"), level == OptLevel::O0);
            let f = engine.compile(module).unwrap().function::<fn(i32) -> i32>("f").unwrap();
            // SAFETY: the function only does arithmetic.
            assert_eq!(unsafe { f.call(14) }, 42);
        }
    }
}

#[test]
fn products_and_sums_fuse_only_with_the_switch_and_an_isa_that_can() {
    let ir = "define float @f(float %x, float %y) {
        %square = fmul float %x, %x\n %sum = fadd float %square, %y\n ret float %sum }";
    let (x, y) = (1.0 + f32::EPSILON, -1.0 - 2.0 * f32::EPSILON);
    for (&isa, fma) in Isa::ALL.iter().flat_map(|isa| [(isa, false), (isa, true)]) {
        let (engine, fused) = (engine_with(|o| (o.isa, o.fma) = (isa, fma)), fma && isa.has_fma());
        let assembly = engine.assembly(Module::parse("test.ll", ir).unwrap()).unwrap();
        assert_eq!((engine.isa(), assembly.contains("vfmadd")), (isa, fused));
        if isa.is_supported() {
            let f = compile(&engine, ir).unwrap().function::<fn(f32, f32) -> f32>("f").unwrap();
            // SAFETY: the function only does arithmetic.
            assert_eq!(unsafe { f.call(x, y) }, if fused { x.mul_add(x, y) } else { 0.0 });
        }
    }
}

#[test]
fn an_isa_that_the_machine_lacks_builds_but_does_not_load() {
    if child::role().is_none() {
        child::succeed(child::command("older", &[]).env("KERNELSMITH_MAX_ISA", "x64"));
        return;
    }
    let engine = engine_with(|options| options.isa = Isa::Avx512);
    assert!(engine.assembly(Module::parse("add.ll", ADD).unwrap()).is_ok());
    assert_eq!(
        compile(&engine, ADD).unwrap_err().to_string(),
        "this machine cannot run AVX512 code; the best ISA that it supports is x64"
    );
    assert_eq!(Isa::Host.target_machine(), Isa::X64.target_machine());
}

#[test]
fn a_function_keeps_its_code_alive() {
    let engine = Engine::new();
    let add = compile(&engine, ADD).unwrap().function::<fn(i32, i32) -> i32>("add").unwrap();
    let (copy, address) = (add.clone(), add.address().addr());
    drop(add);
    assert_eq!(engine.bytes_held(), copy.code().range().len());
    assert_eq!(cpu_jit::locate(address)[0].function, "add");
    // SAFETY: the function only adds.
    assert_eq!(std::thread::spawn(move || unsafe { copy.call(2, 3) }).join().unwrap(), 5);
    assert_eq!(engine.bytes_held(), 0);
}

#[test]
fn code_lives_until_the_last_scope_ends() {
    let engine = Engine::new();
    let first = engine.scope();
    let bytes = compile(&engine, ADD).unwrap().range().len();
    let second = engine.clone().scope();
    drop(first);
    assert_eq!(engine.bytes_held(), bytes);
    drop(second);
    compile(&engine, ADD).unwrap();
    assert_eq!(engine.bytes_held(), 0);
}

#[test]
fn no_page_is_both_writable_and_executable() {
    let ir = format!("{ADD}\n @fixed = constant i32 1\n @variable = global i32 1");
    let code = compile(&Engine::new(), &ir).unwrap();
    let maps = std::fs::read_to_string("/proc/self/maps").unwrap();
    let access = |name| {
        let (address, hex) = (code.address(name).unwrap().addr(), |n| usize::from_str_radix(n, 16));
        maps.lines().find_map(|line| {
            let (range, rest) = line.split_once(' ')?;
            let (start, end) = range.split_once('-')?;
            (hex(start).ok()?..hex(end).ok()?).contains(&address).then(|| &rest[..3])
        })
    };
    assert_eq!(["add", "fixed", "variable"].map(access), ["r-x", "r--", "rw-"].map(Some));
}

#[test]
fn compiling_and_dropping_on_four_threads_leaks_nothing() {
    if child::role().is_none() {
        // Each further arena of the allocator would keep some free memory, more or less by chance.
        let mut alone = child::command("alone", &[]);
        return print!("{}", child::succeed(alone.env("MALLOC_ARENA_MAX", "1")));
    }
    let modules = if std::env::var_os("KERNELSMITH_FULL_TESTS").is_some() { 10_000 } else { 200 };
    let engine =
        engine_with(|options| (options.opt_level, options.debugger) = (OptLevel::O1, true));
    let resident_after = |count: i32| {
        let work = || {
            for number in 0..count / 4 {
                let code = compile(&engine, &format!("define i32 @f() {{ ret i32 {number} }}"));
                let f = code.unwrap().function::<fn() -> i32>("f").unwrap();
                // SAFETY: the function only returns.
                assert_eq!(unsafe { f.call() }, number);
                assert!(cpu_jit::total_bytes_held() >= f.code().range().len());
            }
        };
        std::thread::scope(|scope| (0..4).for_each(|_| drop(scope.spawn(work))));
        assert_eq!((cpu_jit::total_bytes_held(), engine.bytes_held()), (0, 0));
        // SAFETY: this only gives free memory back.
        unsafe { libc::malloc_trim(0) };
        let sizes = std::fs::read_to_string("/proc/self/statm").unwrap();
        sizes.split(' ').nth(1).unwrap().parse::<u64>().unwrap() * 4
    };
    let (warm, last) = (resident_after(200), resident_after(modules));
    println!("resident: {warm} KiB after warming up, {last} KiB after {modules} more modules");
    assert!(last < warm + 4096);
}

#[test]
fn math_operations_need_no_library() {
    let ir = "declare double @ks.tanh.f64(double)
        define double @f(double %x) { %y = call double @ks.tanh.f64(double %x) ret double %y }";
    let f = compile(&Engine::new(), ir).unwrap().function::<fn(f64) -> f64>("f").unwrap();
    for x in [-3.0, 0.25, 40.0] {
        // SAFETY: the function only computes.
        assert!((unsafe { f.call(x) } - x.tanh()).abs() < 1e-15);
    }
}

#[test]
fn a_module_cannot_hand_the_unwinder_a_table_of_its_own() {
    for ir in [
        r#"@table = constant [8 x i8] c"nonsense", section ".eh_frame""#,
        r#"module asm ".section .eh_frame; .long 99""#,
        r#"define void @f() { call void asm sideeffect ".CFI_escape 99", ""() ret void }"#,
    ] {
        let error = compile(&Engine::new(), ir).unwrap_err().to_string();
        assert!(error.contains("unwind tables of its own"), "{error}");
    }
    let harmless = r#"@x = global i8 1, section ".mine"
        define void @f() { call void asm sideeffect "", ""() ret void }"#;
    compile(&Engine::new(), harmless).unwrap();
}

#[test]
fn a_misaligned_atomic_is_refused_as_such() {
    let ir = "define spir_kernel void @k(ptr addrspace(1) %p) {
        atomicrmw add ptr addrspace(1) %p, i32 1 monotonic, align 2
        ret void }";
    let (cpu, kernel) =
        (cpu_jit::Cpu::new(Isa::Host).unwrap(), ir_core::Kernel::parse("k.ll", ir).unwrap());
    let error = cpu.compile_with(&kernel, &ir_core::abi::CompileOptions::unchecked()).unwrap_err();
    assert_eq!(
        error.to_string(),
        "an atomic access to 4 bytes that are aligned to 2 is not supported"
    );
}

#[test]
fn an_atomic_that_is_too_wide_for_the_isa_is_refused_as_such() {
    let ir = "define spir_kernel void @k(ptr addrspace(1) %p) {
        atomicrmw add ptr addrspace(1) %p, i128 1 monotonic, align 16
        ret void }";
    let kernel = ir_core::Kernel::parse("k.ll", ir).unwrap();
    for isa in [Isa::None, Isa::X64, Isa::Sse42] {
        let (cpu, options) = (cpu_jit::Cpu::new(isa), ir_core::abi::CompileOptions::unchecked());
        let function = ir.replace("spir_kernel", "").replace("addrspace(1)", "");
        let refusal = (isa != Isa::Sse42)
            .then(|| format!("an atomic access to 16 bytes, on the ISA `{isa}`, is not supported"));
        for error in [
            cpu.unwrap().compile_with(&kernel, &options).err(),
            compile(&engine_with(|options| options.isa = isa), &function).err(),
        ] {
            assert_eq!(error.map(|error| error.to_string()), refusal);
        }
    }
}

#[test]
fn the_builders_float_arithmetic_needs_no_library_on_any_isa() {
    for isa in [Isa::X64, Isa::Host] {
        let engine = engine_with(|options| options.isa = isa);
        let module = engine.new_module("m").unwrap();
        let double = module.f64();
        let f = module.add_function("f", module.void().function(&[double, module.ptr()]));
        let (b, x) = (Builder::at_end(f.append_block("entry")), f.param(0));
        let results = [b.sqrt(b.abs(x)), b.floor(x), b.ceil(x), b.rem(x, 0.7), b.fma(x, 0.1, -1.0)];
        for (index, result) in results.into_iter().enumerate() {
            b.store(b.element_ptr(double, f.param(1), index), result);
        }
        b.ret_void();
        let f = engine.compile(module).unwrap().function::<fn(f64, *mut f64)>("f").unwrap();
        for x in [-2.5f64, 0.3, 10.0, 1e17] {
            let mut got = [0.0; 5];
            // SAFETY: the function writes five numbers.
            unsafe { f.call(x, got.as_mut_ptr()) };
            assert_eq!(got, [x.abs().sqrt(), x.floor(), x.ceil(), x % 0.7, x.mul_add(0.1, -1.0)]);
        }
    }
}

#[test]
fn what_only_kernels_can_do_is_refused_with_its_line() {
    type Emit = for<'m> fn(&Builder<'m>, ir_core::Value<'m>);
    let uses: [(Emit, &str); 2] = [
        (|b, bit| b.assert(bit, "no"), "an assertion"),
        (|b, bit| _ = b.op(ir_core::Op::Ballot, &[bit]), "`ks.sub_group.ballot`"),
    ];
    for (emit, what) in uses {
        let engine = engine_with(|options| options.opt_level = OptLevel::O0);
        let module = engine.new_module("m").unwrap();
        let f = module.add_function("f", module.void().function(&[module.i1()]));
        let scope = module.add_debug_unit("a.sl").function("f", "a.sl", 1);
        f.set_debug_scope(Some(scope));
        let b = Builder::at_end(f.append_block("entry"));
        b.set_debug_loc(Some(scope.at(3, 5)));
        emit(&b, f.param(0));
        b.ret_void();
        let error = engine.compile(module).unwrap_err().to_string();
        assert_eq!(error, format!("a.sl:3:5: {what} outside a kernel is not supported"));
    }
}

#[test]
fn a_poison_lane_index_stays_within_the_vector() {
    let ir = "define void @swap(ptr %lanes, ptr %old, i32 %from, i32 %back) {
        %loaded = load <32 x i64>, ptr %lanes, align 8
        %doubled = add <32 x i64> %loaded, %loaded
        %start = and i32 %from, 31
        %index = sub nuw i32 %start, %back
        %lane = extractelement <32 x i64> %doubled, i32 %index
        store i64 %lane, ptr %old
        %changed = insertelement <32 x i64> %doubled, i64 -1, i32 %index
        store <32 x i64> %changed, ptr %lanes, align 8
        ret void
    }";
    let code = compile(&Engine::new(), ir).unwrap();
    let swap = code.function::<fn(*mut i64, *mut i64, u32, u32)>("swap").unwrap();
    let (mut lanes, mut old) = (std::array::from_fn::<_, 32, _>(|lane| lane as i64), 0);
    // SAFETY: both pointers have room for what is stored.
    unsafe { swap.call(lanes.as_mut_ptr(), &raw mut old, 7, 2) };
    assert_eq!((old, &lanes[4..7]), (10, &[8, -1, 12][..]));

    let mut unread = std::mem::MaybeUninit::<[i64; 33]>::zeroed();
    let unread = unread.as_mut_ptr().cast::<i64>();
    // SAFETY: as above. What is stored is poison, and nothing reads it.
    unsafe { swap.call(unread, unread.add(32), 7, 1 << 28) };
}
