//! Pointers, effects, walks, recurrences and overwrites.

use ir_core::analysis::*;
use ir_core::{Builder, Function, Inst, Module};

fn named<'m>(function: Function<'m>, name: &str) -> Inst<'m> {
    function.insts().into_iter().find(|inst| inst.name() == name).unwrap()
}

#[test]
fn bases_captures_and_aliasing() {
    let text = "declare void @look(ptr readonly captures(none))
        declare void @keep(ptr)
        define void @f(ptr noalias %own, ptr %a, ptr %b, i1 %c) {
          %slot = alloca [4 x double]
          %kept = alloca double
          %second = getelementptr double, ptr %slot, i64 1
          %either = select i1 %c, ptr %second, ptr %a
          %loaded = load ptr, ptr %b
          call void @look(ptr %second)
          call void @keep(ptr %kept)
          ret void }";
    let module = Module::parse("f.ll", text).unwrap();
    let f = module.function("f").unwrap();
    let [slot, kept, second, either, loaded] =
        ["slot", "kept", "second", "either", "loaded"].map(|name| *named(f, name));
    assert_eq!(base_objects(either), [slot, f.param(1)]);
    assert!(is_no_alias(f.param(0)) && !is_no_alias(f.param(1)));
    assert_eq!((captures(slot).len(), captures(kept).len()), (0, 1));
    assert!(!may_share_object(slot, loaded) && may_share_object(kept, loaded));
    assert!(!may_share_object(f.param(0), f.param(1)) && may_share_object(f.param(1), f.param(2)));
    assert!(!may_alias((slot, Some(8)), (second, None)));
    assert!(may_alias((slot, Some(9)), (second, None)));
    let (look, address) = pointer_users(slot)[0];
    assert_eq!(address, second);
    assert_eq!(MemoryEffects::of_argument(look, 0), MemoryEffects { reads: true, writes: false });
}

#[test]
fn a_loop_overwrites_what_lies_ahead_of_it() {
    for (step, read_at, overwritten) in
        [(1, -1, false), (1, 0, true), (1, 1, true), (-1, 1, false), (-1, -1, true)]
    {
        let text = format!(
            "define void @f(ptr %a, i64 %from, i64 %to) {{
             entry: br label %body
             body: %i = phi i64 [ %from, %entry ], [ %next, %body ]
               %j = add i64 %i, {read_at}
               %source = getelementptr double, ptr %a, i64 %j
               %x = load double, ptr %source
               %dest = getelementptr double, ptr %a, i64 %i
               store double %x, ptr %dest
               %next = add i64 %i, {step}
               %done = icmp eq i64 %next, %to
               br i1 %done, label %end, label %body
             end: ret void }}"
        );
        let module = Module::parse("f.ll", text).unwrap();
        let f = module.function("f").unwrap();
        let cfg = Cfg::new(f);
        let (loops, order) = (Loops::new(&cfg, &Dominators::new(&cfg)), ExecutionOrder::new(&cfg));
        let (load, store) = (named(f, "x"), named(f, "dest").next().unwrap());
        assert_eq!(may_overwrite(&cfg, &loops, &order, load, store), overwritten);
        assert!(
            order.followers(store).contains(&load) && order.predecessors(load).contains(&store)
        );
    }
}

#[test]
fn trip_counts_match_a_run_of_the_loop() {
    type Test = fn(i32, i32) -> bool;
    let tests: [(&str, i32, Test); 6] = [
        ("slt", 3, |a, b| a < b),
        ("sle", 2, |a, b| a <= b),
        ("sgt", -3, |a, b| a > b),
        ("sge", -1, |a, b| a >= b),
        ("slt", 1, |a, b| a < b),
        ("ne", 2, |a, b| a != b),
    ];
    for (pred, step, test) in tests {
        for (start, bound, tested) in [(0, 10, "i"), (-4, 8, "next"), (9, 2, "next"), (4, 4, "i")] {
            let first = if tested == "next" { start + step } else { start };
            let Some(expected) = (0..100).find(|k| !test(first + k * step, bound)) else {
                continue;
            };
            let text = format!(
                "define void @f() {{
                 entry: br label %body
                 body: %i = phi i32 [ {start}, %entry ], [ %next, %body ]
                   %next = add nsw i32 %i, {step}
                   %more = icmp {pred} i32 %{tested}, {bound}
                   br i1 %more, label %body, label %end
                 end: ret void }}"
            );
            let module = Module::parse("f.ll", text).unwrap();
            let cfg = Cfg::new(module.function("f").unwrap());
            let loops = Loops::new(&cfg, &Dominators::new(&cfg));
            let cycle = &loops[loops.ids().next().unwrap()];
            let b = Builder::at_start(cfg.blocks()[0]);
            let last = TripCount::of(&cfg, cycle).unwrap().last_iteration(&b);
            assert_eq!(last.const_i64(), Some(expected.into()), "{pred} {start} {bound}");
            let value = Recurrence::all(&cfg, cycle)[0].at_iteration(&b, last);
            assert_eq!(value.const_i64(), Some((start + expected * step).into()));
        }
    }
}

#[test]
fn what_has_run_for_certain_and_since_a_barrier() {
    let text = "declare i32 @barrier()
        define void @f(i1 %c) {
        entry:
          %first = add i32 1, 1
          br label %outer
        outer:
          %top = add i32 2, 2
          br label %left
        left:
          %wait = call i32 @barrier()
          %after = add i32 3, 3
          br i1 %c, label %left, label %right
        right:
          %last = add i32 4, 4
          br i1 %c, label %right, label %latch
        latch:
          br i1 %c, label %outer, label %exit
        exit:
          ret void }";
    let module = Module::parse("f.ll", text).unwrap();
    let f = module.function("f").unwrap();
    let cfg = Cfg::new(f);
    let (dominators, order) = (Dominators::new(&cfg), ExecutionOrder::new(&cfg));
    let names = |insts: Vec<Inst<'_>>| {
        insts
            .iter()
            .map(|inst| inst.name())
            .filter(|name| !name.is_empty())
            .collect::<Vec<_>>()
            .join(" ")
    };
    assert_eq!(names(order.certain_predecessors(&dominators, named(f, "after"))), "first top wait");
    let since = |name| {
        let (insts, from_start) = order.since_barrier(named(f, name), Inst::is_call);
        (names(insts), from_start)
    };
    assert_eq!(since("last"), ("after last".to_owned(), false));
    assert_eq!(since("top"), ("first after last".to_owned(), true));

    let loops = Loops::new(&cfg, &dominators);
    let around =
        |name| loops.innermost(cfg.number(named(f, name).block().unwrap()).unwrap()).unwrap();
    assert_eq!(loops.common(around("after"), around("last")), Some(around("top")));
    assert_eq!(loops.common(around("last"), around("last")), Some(around("last")));
}
