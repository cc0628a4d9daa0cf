use ir_core::{Kernel, Module};

/// The instructions of the vectorized kernel that are vectors, in order.
fn vector_code(text: &str) -> String {
    let mut module =
        Kernel::new(Module::parse("k.ll", text).unwrap()).unwrap().to_module().unwrap();
    let mut options = crate::wide();
    options.lanes = Some(4);
    spmd_vectorize::vectorize(&mut module, &options).unwrap();
    let lines = module.functions().into_iter().flat_map(|f| f.insts()).map(|inst| inst.to_string());
    lines.filter(|line| line.contains("<4 x")).collect::<Vec<_>>().join("\n")
}

#[test]
fn a_divergent_loop_becomes_masks() {
    let before = "define spir_kernel void @halve(ptr addrspace(1) %data) {
        entry:
          %id = call i64 @ks.global_id.x()
          %at = getelementptr float, ptr addrspace(1) %data, i64 %id
          %start = load float, ptr addrspace(1) %at
          %big = fcmp ogt float %start, 1.0
          br i1 %big, label %loop, label %exit
        loop:
          %x = phi float [ %start, %entry ], [ %half, %loop ]
          %half = fmul float %x, 0.5
          %again = fcmp ogt float %half, 1.0
          br i1 %again, label %loop, label %save
        save:
          store float %half, ptr addrspace(1) %at
          br label %exit
        exit:
          ret void
        }
        declare i64 @ks.global_id.x()";
    insta::assert_snapshot!(vector_code(before));
}
