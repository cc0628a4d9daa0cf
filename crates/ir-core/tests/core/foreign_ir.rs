//! IR that is damaged, or that a newer LLVM wrote.

use ir_core::{Builder, Error, Module};

/// A module with types, constants, metadata and debug information for damage to land in.
fn bitcode() -> Vec<u8> {
    let module = Module::parse(
        "sample.ll",
        "@table = constant {i32, [2 x float]} {i32 7, [2 x float] [float 1.0, float 2.0]}
        define float @sum(ptr %p, i32 %n) {
        entry:
          br label %loop
        loop:
          %i = phi i32 [0, %entry], [%next, %loop]
          %at = getelementptr <4 x float>, ptr %p, i32 %i, i32 2
          %x = load float, ptr %at, !nontemporal !{i32 1}
          %next = add nsw i32 %i, 1
          switch i32 %next, label %loop [i32 9, label %done]
        done:
          %root = call fast float @llvm.sqrt(float %x)
          ret float %root
        }",
    )
    .unwrap();
    let traced = module.add_function("traced", module.void().function(&[]));
    let scope = module.add_debug_unit("a.sl").function("traced", "a.sl", 1);
    traced.set_debug_scope(Some(scope));
    let b = Builder::at_end(traced.append_block("entry"));
    b.set_debug_loc(Some(scope.at(2, 3)));
    b.ret_void();
    module.to_bitcode().unwrap()
}

#[test]
fn sound_bitcode_survives_the_child_process() {
    let module = Module::parse("sample.bc", bitcode()).unwrap();
    let loc = module.function("traced").unwrap().insts()[0].source_loc().unwrap();
    assert_eq!(loc.to_string(), "a.sl:2:3");
}

#[test]
fn a_flipped_bit_gives_an_error_or_a_valid_module() {
    let sound = bitcode();
    let rounds = if std::env::var_os("KERNELSMITH_FULL_TESTS").is_some() { 2000 } else { 150 };
    let mut refused = 0;
    for round in 0..rounds {
        let bit = 32 + round * 7919 % (sound.len() * 8 - 32);
        let mut damaged = sound.clone();
        damaged[bit / 8] ^= 1 << (bit % 8);
        match Module::parse("damaged.bc", damaged) {
            Ok(module) => assert!(module.verify().is_ok() && !module.to_string().is_empty()),
            Err(Error::Parse(_) | Error::Invalid(_)) => refused += 1,
            Err(other) => panic!("bit {bit}: {other}"),
        }
    }
    assert!(refused > rounds / 10, "{refused}");
}

#[test]
fn truncated_bitcode_is_an_error_that_names_the_file() {
    let sound = bitcode();
    for len in [4, 8, 100, sound.len() / 2] {
        let error = Module::parse("cut.bc", &sound[..len]).unwrap_err().to_string();
        assert!(error.starts_with("cut.bc: "), "{error}");
    }
}

#[test]
fn ir_from_a_newer_llvm_is_called_that() {
    let text = |version: u32| {
        format!("declare void @f(ptr novel)\n!0 = !{{!\"clang version {version}.1.0\"}}")
    };
    let error = |version| Module::parse("new.ll", text(version)).unwrap_err().to_string();
    assert!(error(25).contains("comes from LLVM 25, but only IR up to LLVM 22"), "{}", error(25));
    assert!(error(19).starts_with("new.ll:1:"), "{}", error(19));

    let from_rustc = Module::parse("new.ll", "novelty\n!0 = !{!\"rustc version 1.99.0\"}");
    assert!(from_rustc.unwrap_err().to_string().contains("comes from LLVM 23"));
}
