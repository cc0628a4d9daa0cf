//! Constants that hold pointers.

use ir_core::{Error, Kernel};
use ptx_gpu::Ptxas;

use crate::{llvm, ptx};

/// A kernel that follows a pointer in `@first`, at an offset that it reads from its buffer.
fn follow(constants: &str) -> Kernel {
    let body = "%offset = load i32, ptr addrspace(1) %p
        %field = getelementptr i8, ptr addrspace(2) @first, i32 %offset
        %next = load ptr addrspace(2), ptr addrspace(2) %field, align 1
        %value = load i32, ptr addrspace(2) %next
        store i32 %value, ptr addrspace(1) %p";
    llvm(body, constants)
}

fn node(name: &str, left: &str, right: &str) -> String {
    let pointer = "ptr addrspace(2)";
    format!(
        "@{name} = addrspace(2) constant [2 x {pointer}] [{pointer} {left}, {pointer} {right}]\n"
    )
}

#[test]
fn a_cycle_is_refused_by_name_and_a_diamond_is_not() {
    let own = node("first", "@first", "null");
    let pair = node("first", "@second", "null") + &node("second", "null", "@first");
    for constants in [own, pair] {
        let error = ptx(&follow(&constants), "sm_75").unwrap_err();
        assert!(matches!(error, Error::Unsupported { .. }), "{error}");
        let text = error.to_string();
        assert!(text.contains("`first`") || text.contains("`second`"), "{text}");
    }
    let diamond = node("first", "@second", "@last")
        + &node("second", "@last", "@last")
        + &node("last", "null", "null");
    ptx(&follow(&diamond), "sm_75").unwrap();
}

#[test]
fn a_packed_pointer_gets_a_version_that_can_spell_it() {
    let kernel = follow(
        "@first = addrspace(2) constant <{i8, ptr addrspace(2)}> <{i8 1, ptr addrspace(2) @last}>
         @last = addrspace(2) constant i32 8",
    );
    for (arch, version) in [("sm_60", "7.1"), ("sm_80", "7.1"), ("sm_90", "7.8")] {
        let text = ptx(&kernel, arch).unwrap();
        assert!(text.contains(&format!(".version {version}")), "{text}");
        if std::env::var_os("KERNELSMITH_FULL_TESTS").is_some() {
            Ptxas::find().unwrap().assemble(text.as_bytes(), arch.parse().unwrap()).unwrap();
        }
    }
}

#[test]
fn vectors_of_three_keep_their_padding() {
    let kernel = crate::opencl(
        "typedef struct { uchar3 colour; uchar weight; } Entry;
         constant Entry table[2] = { { (uchar3)(1, 2, 3), 4 }, { (uchar3)(5, 6, 7), 8 } };
         constant float3 axes[2] = { (float3)(2, 0, 0), (float3)(0, 0, 2) };
         kernel void k(global int *p) { *p = table[*p].weight + axes[*p].z; }",
    );
    let text = ptx(&kernel, "sm_75").unwrap();
    assert!(text.contains("{1, 2, 3, 0, 4, 0, 0, 0, 5, 6, 7, 0, 8"), "{text}");
    assert!(text.contains(&format!("{{0, 0, 0, 64, {}64", "0, ".repeat(23))), "{text}");
}
