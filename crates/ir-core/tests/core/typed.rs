//! What the typed builder records, and the mistakes that it reports. The umbrella crate's tests
//! run its kernels.

use ir_core::kernel::Combine;
use ir_core::typed::Val;
use ir_core::{Axis, Error, InstKind, KernelBuilder, Ordering};

/// The message of the first mistake, which must be on `line` of this file.
#[track_caller]
fn mistake(k: KernelBuilder, line: u32) -> String {
    let Err(Error::Build { message, loc, .. }) = k.finish() else { panic!("there was no mistake") };
    assert_eq!((loc.file.as_str(), loc.line), (file!(), line), "{message}");
    message
}

#[test]
fn a_kernel_reads_like_its_formula() {
    let k = KernelBuilder::new("scale");
    let factor = k.scalar::<f32>("factor");
    let xs = k.buffer_mut::<f32>("xs");
    let i = k.global_id(Axis::X);
    k.when(i.lt(xs.len()), || xs.store(i, 2.0 * factor * xs.load(i))).otherwise(|| k.return_now());
    let mut module = k.finish().unwrap().to_module().unwrap();
    module.strip_debug_info();
    insta::assert_snapshot!(module.kernel().unwrap().to_string());
}

#[test]
fn parameters_may_be_declared_anywhere() {
    let k = KernelBuilder::new("k");
    let table = k.constant_buffer::<[i16; 3]>("table");
    k.when(table.is_empty(), || k.local_buffer::<f64>("tile").store(0, k.scalar::<f64>("x")));
    k.require_group_size([8, 2, 1]);
    let kernel = k.finish().unwrap();
    let signature = kernel.signature();
    assert_eq!(signature.to_string(), "k(constant short3* table, local double* tile, double x)");
    assert_eq!(signature.required_group_size, Some([8, 2, 1]));
}

#[test]
fn instructions_carry_the_callers_line() {
    let k = KernelBuilder::new("k");
    let xs = k.buffer_mut::<[f32; 2]>("xs");
    let mut sum = k.var([0.0, 1.0]);
    let line = line!() + 1;
    sum += (1.0 - xs.load(0)).swizzle([1, 0]).clamp(0.0, sum).reduce_max().sin_cos().0;
    let module = k.finish().unwrap().to_module().unwrap();
    for inst in module.kernel().unwrap().insts() {
        let loc = inst.source_loc().unwrap();
        assert_eq!(loc.file, file!(), "{inst}");
        let is_arithmetic = matches!(inst.kind(), InstKind::Binary { .. } | InstKind::Call { .. });
        assert!(!is_arithmetic || loc.line == line, "{inst} is at {loc}");
    }
}

#[test]
fn a_value_cannot_leave_its_branch() {
    let k = KernelBuilder::new("k");
    let xs = k.buffer_mut::<i32>("xs");
    let mut x: Val<i32> = k.val(0);
    k.when(xs.is_empty(), || x = xs.load(0));
    xs.store(0, x);
    let message = mistake(k, line!() - 1);
    assert!(message.contains("outside the branch or loop") && message.contains("`var`"));
}

#[test]
fn mistakes_name_their_line() {
    assert_eq!(mistake(KernelBuilder::new(""), line!()), "\"\" cannot be a kernel's name");

    let k = KernelBuilder::new("k");
    let _ = (k.buffer::<u8>("x"), k.scalar::<u8>("x"));
    assert_eq!(mistake(k, line!() - 1), "there is already a parameter named `x`");

    let k = KernelBuilder::new("k");
    k.scalar::<[u8; 2]>("v").swizzle([0, 2]);
    assert_eq!(mistake(k, line!() - 1), "the vector has no such lane");

    let k = KernelBuilder::new("k");
    k.for_loop(0, 8, -1, |_, _| {});
    assert_eq!(mistake(k, line!() - 1), "a step must be positive");

    let k = KernelBuilder::new("k");
    let mut escaped = None;
    k.repeat(|endless| escaped = Some(endless));
    escaped.unwrap().break_now();
    assert_eq!(mistake(k, line!() - 1), "this is outside the loop");

    let k = KernelBuilder::new("k");
    k.sub_group().reduce(Combine::Xor, 1.0_f32);
    assert_eq!(mistake(k, line!() - 1), "floats can only be added, multiplied or compared");

    let k = KernelBuilder::new("k");
    k.buffer_mut::<u32>("xs").atomic(0).ordering(Ordering::Release).load();
    assert_eq!(mistake(k, line!() - 1), "a load cannot release");

    let (k, other) = (KernelBuilder::new("k"), KernelBuilder::new("other"));
    let _ = k.scalar::<f32>("x") + other.scalar::<f32>("y");
    assert_eq!(mistake(k, line!() - 1), "the value belongs to another kernel");
}
