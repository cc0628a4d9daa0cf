use std::fmt::Write;

use ir_core::analysis::{Cfg, Dominators, Loops};
use ir_core::internal::{Shape, Uniformity};
use ir_core::{Module, transform};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

/// A function whose block `i` goes to two blocks after the entry, or returns.
fn graph(edges: &[Option<(usize, usize)>]) -> Module {
    let mut text = "define void @f(i1 %c) {\nentry:\n br label %b0\n".to_owned();
    for (block, edge) in edges.iter().enumerate() {
        match edge.map(|(a, b)| (a % edges.len(), b % edges.len())) {
            Some((a, b)) => {
                writeln!(text, "b{block}:\n br i1 %c, label %b{a}, label %b{b}").unwrap()
            }
            None => writeln!(text, "b{block}:\n ret void").unwrap(),
        }
    }
    Module::parse("graph.ll", text + "}").unwrap()
}

/// The blocks that a search from `start` finds without entering `avoided`.
fn reached(cfg: &Cfg<'_>, start: usize, avoided: Option<usize>) -> Vec<usize> {
    let (mut found, mut pending) = (Vec::new(), vec![start]);
    while let Some(block) = pending.pop() {
        if Some(block) != avoided && !found.contains(&block) {
            found.push(block);
            pending.extend(cfg.successors(block));
        }
    }
    found
}

proptest! {
    #![proptest_config(Config { cases: 200, rng_seed: RngSeed::Fixed(22), failure_persistence: None, ..Config::default() })]

    #[test]
    fn trees_and_loops_match_their_definitions(
        edges in prop::collection::vec(prop::option::weighted(0.8, (0..12_usize, 0..12_usize)), 1..12)
    ) {
        let module = graph(&edges);
        let cfg = Cfg::new(module.function("f").unwrap());
        let (dominators, post, count) = (Dominators::new(&cfg), Dominators::post(&cfg), cfg.blocks().len());
        let returns = |from, avoided| reached(&cfg, from, avoided).iter().any(|&block| cfg.successors(block).is_empty());
        let all_return = (0..count).all(|block| returns(block, None));
        for (a, b) in (0..count).flat_map(|a| (0..count).map(move |b| (a, b))) {
            prop_assert_eq!(dominators.dominates(a, b), !reached(&cfg, 0, Some(a)).contains(&b));
            prop_assert!(!all_return || post.dominates(a, b) != returns(b, Some(a)));
        }
        let loops = Loops::new(&cfg, &dominators);
        for id in loops.ids() {
            let header = loops[id].header;
            let inside = |&block: &usize| {
                block == header || loops[id].latches.iter().any(|latch| reached(&cfg, block, Some(header)).contains(latch))
            };
            prop_assert_eq!(&loops[id].blocks, &(0..count).filter(inside).collect::<Vec<_>>());
        }
    }
}

#[test]
fn shapes_follow_data_and_control() {
    let text = "define void @k(ptr %p, i32 %n, i1 %flag) {
    entry:
      %id = call i64 @ks.global_id.x()
      %int = trunc nsw i64 %id to i32
      %sum = add nsw i32 %int, %n
      %exact = sext i32 %sum to i64
      %wraps = zext i32 %sum to i64
      %square = mul i32 %int, %int
      %odd = trunc i64 %id to i1
      br i1 %odd, label %inner, label %join
    inner:
      br i1 %flag, label %left, label %agreed
    left:
      br label %agreed
    agreed:
      %nested = phi i32 [ 1, %inner ], [ 2, %left ]
      br label %join
    join:
      %met = phi i32 [ 0, %entry ], [ %nested, %agreed ]
      br label %loop
    loop:
      %count = phi i32 [ 0, %join ], [ %next, %loop ]
      %next = add i32 %count, 1
      %more = icmp slt i32 %next, %int
      br i1 %more, label %loop, label %exit
    exit:
      %after = add i32 %next, 1
      ret void
    }
    declare i64 @ks.global_id.x()";
    let module = Module::parse("k.ll", text).unwrap();
    let k = module.function("k").unwrap();
    let uniformity = Uniformity::new(k, Uniformity::along_x);
    let shape = |name: &str| {
        uniformity.shape(*k.insts().into_iter().find(|inst| inst.name() == name).unwrap())
    };
    let stride = |name| shape(name).stride().map(|stride| (stride.step, stride.certain));
    assert_eq!((stride("exact"), stride("wraps")), (Some((1, true)), Some((1, false))));
    assert_eq!(["nested", "count", "next"].map(shape), [Shape::Uniform; 3]);
    assert_eq!(["square", "met", "after"].map(shape), [Shape::Varying; 3]);
}

#[test]
fn guarded_division_folds_to_a_value_where_it_would_trap() {
    for (op, lhs, rhs, result) in
        [("sdiv", -128, -1, -128), ("srem", -128, -1, 0), ("udiv", 7, 0, 7), ("sdiv", -7, 2, -3)]
    {
        let text = format!("define i8 @f() {{ %q = {op} i8 {lhs}, {rhs}\n ret i8 %q }}");
        let mut module = Module::parse("f.ll", text).unwrap();
        transform::guard_division(module.function("f").unwrap());
        module.run_passes("instsimplify").unwrap();
        assert!(module.to_string().contains(&format!("ret i8 {result}\n")), "{module}");
    }
}
