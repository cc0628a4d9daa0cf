//! Hidden arguments, from operations to slots and from a fault record to an error.

use ir_core::abi::internal::{Extent, FaultObject};
use ir_core::abi::{FaultKind, FaultSite, ScratchSize, Slot};
use ir_core::internal::lower_hidden_args;
use ir_core::{Builder, Module, SourceLoc};

const TEXT: &str = "
define spir_kernel void @k(i32 %site, ptr addrspace(1) %out) {
  %bytes = call i64 @ks.buffer_bytes(i32 1)
  call void @helper(i64 %bytes)
  call void @ks.fault(i32 %site, i64 -3)
  ret void
}
define internal void @helper(i64 %detail) {
  call void @ks.fault(i32 0, i64 %detail)
  ret void
}
declare i64 @ks.buffer_bytes(i32)
declare void @ks.fault(i32, i64)";

#[test]
fn operations_become_parameters() {
    let mut module = Module::parse("k.ll", TEXT).unwrap();
    let loc = SourceLoc { file: "k.cl".into(), line: 3, column: 9 };
    let object = FaultObject { name: "out".into(), element_bytes: 4, extent: Extent::Param(1) };
    let sites = [
        FaultSite::accessing(FaultKind::WriteOutOfBounds, Some(loc), object),
        FaultSite::new(FaultKind::Failed("too hot".into()), None),
    ];
    assert_eq!(module.add_fault_sites(&sites), 0);
    let hidden = lower_hidden_args(&mut module).unwrap();
    module.verify().unwrap();
    assert_eq!(hidden.slots, [Slot::BufferBytes(1), Slot::FaultRecord]);
    assert_eq!(hidden.fault_sites, sites);
    assert!(module.ops().is_empty());
    assert!(module.to_string().contains("@llvm.umin.i32(i32 %site, i32 2)"), "{module}");

    let message = |record: [i64; 3]| {
        hidden.fault(&record.map(i64::cast_unsigned), |_| 40).map(|fault| fault.to_string())
    };
    assert_eq!(message([0, 0, 0]), None);
    assert_eq!(
        message([-4 << 1 | 1, 1, 0]).unwrap(),
        "k.cl:3:9: out-of-bounds write at index -1 of `out`, which has 10 elements"
    );
    assert_eq!(message([0, 1, 0]).unwrap(), "too hot");
    assert_eq!(message([0, 0, 1]).unwrap(), "the kernel reported a fault");
}

#[test]
fn only_buffers_have_a_size() {
    let mut module = Module::parse("k.ll", TEXT.replace("bytes(i32 1)", "bytes(i32 0)")).unwrap();
    let error = lower_hidden_args(&mut module).unwrap_err().to_string();
    assert_eq!(error, "invalid IR: `ks.buffer_bytes` takes the constant position of a buffer");
}

#[test]
fn scratch_reservations_add_up() {
    let mut module = Module::parse("k.ll", "define spir_kernel void @k() { ret void }").unwrap();
    let b = Builder::at_start(module.kernel().unwrap().entry().unwrap());
    b.reserve_scratch(ScratchSize { fixed: 8, per_group: 0, per_work_item: 4 });
    b.reserve_scratch(ScratchSize { fixed: 0, per_group: 16, per_work_item: 0 });
    let hidden = lower_hidden_args(&mut module).unwrap();
    module.verify().unwrap();
    assert_eq!(hidden.slots, [Slot::Scratch]);
    assert_eq!(hidden.scratch.bytes(2, 10), Some(8 + 40 + 32 + 2 * 128));
    assert_eq!(hidden.scratch.bytes(u64::MAX, 1), None);
}
