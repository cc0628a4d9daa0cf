//! For each kind of finding, a faulty kernel and its repaired twin.

use ir_core::{Kernel, Module};
use ir_sim::FindingKind::{self, *};
use ir_sim::{Finding, Options, Report, Sim};
use kernel_abi::{Arg, Buffer, Executable, args};

use crate::{FIRST_LINE, run, run_with};

/// `body` has `$` where the twins differ. The faulty one must have just one finding, at the line
/// marked `// here`, with any other party at `// there`. The repaired one must have none.
#[track_caller]
fn twins(kind: FindingKind, variable: &str, [faulty, repaired]: [&str; 2], body: &str) -> Finding {
    let mut options = Options::default();
    options.step_limit = 100_000;
    let declarations = "constant int primes[4] = {2, 3, 5, 7};
        typedef struct { char tag; int a, b; } Record;
        void meet(void) { barrier(CLK_LOCAL_MEM_FENCE); }";
    let outcome = |part| run_with(&options, declarations, &body.replace('$', part));
    outcome(repaired).unwrap_or_else(|report| panic!("the repaired twin has {report}"));

    let report = outcome(faulty).expect_err("the fault was missed");
    let [finding] = &report.findings[..] else { panic!("{report}") };
    assert_eq!(
        (finding.kind, finding.variable.as_deref().unwrap_or("")),
        (kind, variable),
        "{report}"
    );
    for (marker, witness) in [("// here", Some(&finding.at)), ("// there", finding.other.as_ref())]
    {
        let Some((line, text)) = (FIRST_LINE..).zip(body.lines()).find(|it| it.1.contains(marker))
        else {
            continue;
        };
        let (witness, text) = (witness.unwrap(), text.trim().replace('$', faulty));
        let loc = witness.loc.as_ref().unwrap();
        assert_eq!((&loc.file[..], loc.line), ("test.cl", line), "{report}");
        assert_eq!(witness.source_line, Some(text));
    }
    finding.clone()
}

#[test]
fn out_of_bounds_in_every_address_space() {
    let finding = twins(OutOfBounds, "out", ["1", "0"], "out[i + $] = 1; // here");
    assert_eq!((finding.at.work_item.global[0], finding.at.work_item.local[0]), (15, 7));
    twins(OutOfBounds, "in", ["1", "0"], "out[i] = in[i - $]; // here");
    twins(OutOfBounds, "table", ["5", "4"], "out[i] = table[i % $]; // here");
    twins(OutOfBounds, "primes", ["5", "4"], "out[i] = primes[i % $]; // here");
    twins(OutOfBounds, "shared", ["i", "me"], "shared[$] = 1; // here");
    twins(OutOfBounds, "tile", ["7", "8"], "local int tile[$];\ntile[me] = 1; // here");
    twins(OutOfBounds, "own", ["4", "3"], "int own[3], next[3];\nown[i % $] = 1; // here");
}

#[test]
fn out_of_bounds_however_the_pointer_got_there() {
    twins(OutOfBounds, "out", ["1L << 38", "0"], "out[i + ($)] = 1; // here");
    twins(OutOfBounds, "in", ["13", "12"], "out[i] = vload4(0, in + $).x; // here");
    let stored = "const int *both[2] = {in, out};\nout[i] = both[i / 16][i + $]; // here";
    twins(OutOfBounds, "in", ["1", "0"], stored);
    twins(OutOfBounds, "", ["0", "out"], "global int *p = $;\np[i] = 1; // here");
    twins(OutOfBounds, "out", ["16", "15"], "atomic_inc(out + $); // here");
    let copy = "Record r = {1, 2, 3};\nif (i == 0) ((global Record *)out)[$] = r; // here";
    twins(OutOfBounds, "out", ["5", "4"], copy);
}

#[test]
fn misaligned_in_every_address_space() {
    let twin = ["2", "4"];
    twins(Misaligned, "in", twin, "out[i] = *(global int *)((global char *)in + $); // here");
    twins(
        Misaligned,
        "table",
        twin,
        "out[i] = *(constant int *)((constant char *)table + $); // here",
    );
    twins(Misaligned, "shared", twin, "if (me == 0) *(local int4 *)(shared + $) = 1; // here");
    twins(
        Misaligned,
        "own",
        twin,
        "int own[4];\nchar *p = (char *)own;\n*(int *)(p + $) = 1; // here",
    );
}

#[test]
fn races_in_local_memory() {
    let fences = ["CLK_GLOBAL_MEM_FENCE", "CLK_LOCAL_MEM_FENCE"];
    let reverse = "shared[me] = 0;
        barrier(CLK_LOCAL_MEM_FENCE);
        shared[me] = i; // there
        barrier($);
        out[i] = shared[7 - me]; // here";
    let finding = twins(DataRace, "shared", fences, reverse);
    assert_eq!([finding.at.work_item.local[0], finding.other.unwrap().work_item.local[0]], [0, 7]);

    let overwrite = "shared[me] = i;
        barrier(CLK_LOCAL_MEM_FENCE);
        out[i] = shared[0]; // there
        barrier($);
        if (me == 0) shared[0] = 1; // here";
    twins(DataRace, "shared", fences, overwrite);

    let count = "if (me == 0) shared[0] = 0; // there
        $;
        atomic_inc(shared); // here";
    twins(DataRace, "shared", ["mem_fence(CLK_LOCAL_MEM_FENCE)", "meet()"], count);

    let neighbours = "shared[me] = 0; meet();
        shared[me] = i; // there
        sub_group_barrier(CLK_LOCAL_MEM_FENCE);
        if (me >= 4) out[i] = shared[me ^ $]; // here";
    twins(DataRace, "shared", ["4", "3"], neighbours);
}

#[test]
fn races_in_global_memory() {
    let finding = twins(DataRace, "out", ["me", "i"], "out[$] = i; // here // there");
    assert_eq!([finding.at.work_item.group[0], finding.other.unwrap().work_item.group[0]], [1, 0]);
    twins(DataRace, "out", ["i / 2", "i"], "((global char *)out)[$] = i; // here // there");

    let across_groups = "out[i] = 1; // there
        barrier(CLK_GLOBAL_MEM_FENCE);
        if (i == 8) shared[0] = out[$]; // here";
    twins(DataRace, "out", ["7", "9"], across_groups);

    let total = "atomic_inc(out); // there\n$;\nif (i == 15) shared[0] = out[0]; // here";
    let in_one_group = total.replace("atomic_inc(out)", "if (i >= 8) atomic_inc(out)");
    twins(DataRace, "out", ["", "barrier(CLK_GLOBAL_MEM_FENCE)"], &in_one_group);

    let message = "global atomic_int *flag = (global atomic_int *)out;
        if (i == 0) {
            out[1] = 42; // there
            atomic_store_explicit(flag, 1, $);
        }
        if (i == 8 && atomic_load_explicit(flag, memory_order_acquire))
            out[2] = out[1]; // here";
    twins(DataRace, "out", ["memory_order_relaxed", "memory_order_release"], message);
}

#[test]
fn a_volatile_read_races_only_with_plain_writes() {
    let add = "$ global int *sum = out;
        int old;
        do old = *sum;
        while (atomic_cmpxchg(sum, old, old + i) != old);";
    twins(DataRace, "out", ["", "volatile"], add);
    let poll = "if (i == 0) $; // there
        if (i == 1) shared[0] = *(volatile global int *)out; // here";
    twins(DataRace, "out", ["*out = 1", "atomic_xchg(out, 1)"], poll);
}

#[test]
fn equal_writes_race_only_on_request() {
    let mut options = Options::default();
    assert_eq!(run_with(&options, "", "out[0] = 7;").unwrap()[0], 7);
    options.report_uniform_writes = true;
    assert_eq!(run_with(&options, "", "out[0] = 7;").unwrap_err().findings[0].kind, DataRace);
}

#[test]
fn barrier_divergence() {
    let (twin, kind) = (["me", "get_group_id(0)"], DivergentBarrier);
    twins(kind, "", twin, "if ($ < 1)\nbarrier(CLK_LOCAL_MEM_FENCE); // here");
    let two_barriers = "if ($ < 1)
            barrier(CLK_LOCAL_MEM_FENCE); // here
        else
            barrier(CLK_LOCAL_MEM_FENCE); // there";
    twins(kind, "", twin, two_barriers);
    let out_of_step = "for (int k = 0; k < 2; k++)
        if (k == $ % 2) barrier(CLK_LOCAL_MEM_FENCE); // here // there";
    twins(kind, "", twin, out_of_step);
    twins(kind, "", twin, "if ($ < 1) meet(); else meet();");
    twins(kind, "", twin, "if ($ < 1)\nout[i] = work_group_reduce_add(i); // here");
}

#[test]
fn uninitialised_values() {
    let twin = ["", "= 0"];
    twins(
        UninitializedBranch,
        "x",
        twin,
        "int x $;\nint y = x + 1;\nif (y > 0) out[i] = 1; // here",
    );
    twins(UninitializedBranch, "x", twin, "int x $;\nswitch (x) { case 1: out[i] = 1; } // here");
    twins(UninitializedAddress, "x", twin, "int x $;\nout[i] = in[x & 3]; // here");
    twins(UninitializedOutput, "sum", twin, "float sum $;\nsum += i;\nout[i] = sum; // here");

    let twin = ["3", "4"];
    let partly =
        "int own[4];\nfor (int k = 0; k < $; k++) own[k] = k;\nout[i] = own[i % 4]; // here";
    twins(UninitializedOutput, "own", twin, partly);
    let local = "if (me < $) shared[me] = 1;\nmeet();\nint x = shared[me % 4];\n";
    twins(UninitializedOutput, "shared", twin, &format!("{local}out[i] = x; // here"));
    twins(UninitializedBranch, "shared", twin, &format!("{local}if (x) out[i] = 1; // here"));
    twins(UninitializedAddress, "shared", twin, &format!("{local}out[i] = in[x]; // here"));

    let field = "Record r; r.tag = r.a = 1; $;\nif (i == 0) *(global Record *)out = r; // here";
    twins(UninitializedOutput, "r", ["", "r.b = 2"], field);
    let stale = "if (get_group_id(0) < $) shared[me] = 1;\nout[i] = shared[me]; // here";
    twins(UninitializedOutput, "shared", ["1", "2"], stale);
}

#[test]
fn a_new_lifetime_starts_uninitialised() {
    let fails = |ty: &str, between: &str| {
        let text = format!(
            "define spir_kernel void @k(ptr addrspace(1) \"ks.type\"=\"int\" %out) {{
                %x = alloca {ty}
                store i32 1, ptr %x
                {between}
                %value = load i32, ptr %x
                store i32 %value, ptr addrspace(1) %out
                ret void
            }}"
        );
        let kernel = Kernel::new(Module::parse("k.ll", text).unwrap()).unwrap();
        let kernel = Sim::new().compile(&kernel).unwrap();
        let error = kernel.launch(1, args![&mut [0]]).err()?;
        Some(Report::of(&error).unwrap().findings[0].kind)
    };
    for ty in ["i32", "[2 x i32]"] {
        assert_eq!(fails(ty, "call void @llvm.lifetime.start(ptr %x)"), Some(UninitializedOutput));
        assert_eq!(fails(ty, ""), None);
    }
}

#[test]
fn writes_to_constant_memory() {
    let write = "if (i == 0) *(global int *)(size_t)$ = 1; // here";
    twins(WriteToReadOnly, "table", ["table", "out"], write);
    twins(WriteToReadOnly, "primes", ["primes", "out"], write);
    twins(WriteToReadOnly, "in", ["in", "out"], write);
}

#[test]
fn step_limit() {
    twins(StepLimit, "", ["2", "1"], "for (int k = 0; k != 5; k += $) {} // here");
    twins(StepLimit, "", ["2", "1"], "for (int k = 0; k != 5; k += $) meet();");
    twins(StepLimit, "", ["1", "0"], "while (atomic_or(out, 0) != $) {} // here");
}

#[test]
fn unreachable_code() {
    twins(Unreachable, "", ["15", "16"], "if (i == $)\n__builtin_unreachable(); // here");
}

#[test]
fn a_report_reads_well() {
    let body = "shared[me] = in[i + 1];\nout[i] = shared[me / 2];\nint x;\nif (x) meet();";
    let report = run("void meet(void) {}", body).unwrap_err();
    insta::assert_snapshot!(report);
}

#[test]
fn arguments_that_overlap_race_and_null_is_named() {
    let source = "kernel void shift(global int *to, global const int *from) {
        to[get_global_id(0)] = from[get_global_id(0)] + 1;
    }";
    let kernel = opencl_front::compile("shift.cl", source, &Default::default()).unwrap();
    let sim = Sim::new();
    let shift = sim.compile(&kernel.sole_kernel().unwrap()).unwrap();
    let whole = Buffer::<i32>::zeros(&sim, 8).unwrap();
    let first = |args: &mut [Arg<'_>]| {
        let error = shift.launch(4, args).err()?;
        Some(Report::of(&error).unwrap().findings[0].message.clone())
    };
    assert_eq!(first(args![&whole, &whole.slice(4..).unwrap()]), None);
    assert_eq!(first(args![&whole, &whole]), None);
    let raced = first(args![&whole, &whole.slice(1..).unwrap()]);
    assert_eq!(raced.unwrap(), "data race on global `to` at byte 4");
    let null = first(args![&whole, Arg::Null]);
    assert_eq!(null.unwrap(), "out-of-bounds read of 4 bytes in global `from`, which is null");
}
