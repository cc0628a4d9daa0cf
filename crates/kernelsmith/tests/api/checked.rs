//! The safe launch: what it reports, and that it touches nothing that it should not.

use kernelsmith::ir::internal::{LaunchArg, Prover};
use kernelsmith::{Arg, CompiledKernel, Device, Kernel, NdRange, args, opencl};

fn kernel(source: &str) -> Kernel {
    let options = "-cl-std=CL2.0".parse().unwrap();
    opencl::compile("k.cl", source, &options).unwrap().sole_kernel().unwrap()
}

pub(crate) fn compile(kernel: &Kernel) -> CompiledKernel {
    Device::open("cpu").unwrap().compile(kernel).unwrap()
}

/// The launch's error without its column, or "ok".
pub(crate) fn outcome(
    kernel: &CompiledKernel,
    range: impl Into<NdRange>,
    args: &mut [Arg<'_>],
) -> String {
    let Err(error) = kernel.launch(range, args).and_then(|event| Ok(event.wait()?)) else {
        return "ok".to_owned();
    };
    let message = error.to_string();
    match message.splitn(4, ':').collect::<Vec<_>>()[..] {
        [_, line, _, rest] => format!("{line}:{rest}"),
        _ => message,
    }
}

/// Runs `body`, from line 2, on 8 work-items. `a` and `b` hold 0 to 7 and lie between guards.
fn run(body: &str, n: i32) -> (String, [i32; 8]) {
    let source = format!(
        "kernel void k(global int *a, global int *b, int n) {{ int i = get_global_id(0);\n{body}\n}}"
    );
    let mut memory =
        [[-7; 8], [0, 1, 2, 3, 4, 5, 6, 7], [-7; 8], [0, 1, 2, 3, 4, 5, 6, 7], [-7; 8]];
    let [_, a, _, b, _] = &mut memory;
    let range = NdRange::from(8).with_local([8]);
    let result = outcome(&compile(&kernel(&source)), range, args![a, b, n]);
    assert_eq!([memory[0], memory[2], memory[4]], [[-7; 8]; 3], "{body}");
    (result, memory[1])
}

/// `body` is right with `n` = 0, and with `n` = `bad` reports `message`.
#[track_caller]
fn catches(body: &str, bad: i32, message: &str) {
    assert_eq!(run(body, 0).0, "ok");
    assert_eq!(run(body, bad).0, message);
}

#[test]
fn a_fault_is_skipped_and_the_work_item_goes_on() {
    let (result, a) = run("int next = b[i + n];\n a[i] = next + 100;", 1);
    assert_eq!(result, "2: out-of-bounds read at index 8 of `b`, which has 8 elements");
    assert_eq!(a, [101, 102, 103, 104, 105, 106, 107, 100]);
}

#[test]
fn every_address_space_has_bounds() {
    let eight = |what, index, name| {
        format!("3: out-of-bounds {what} at index {index} of `{name}`, which has 8 elements")
    };
    catches("\na[i - n] = 1;", 1, &eight("write", -1, "a"));
    catches("local int tile[8];\n tile[i + n] = i;", 1, &eight("write", 8, "tile"));
    catches("int own[8] = {0};\n own[i + n] = i; a[i] = own[b[i]];", 1, &eight("write", 8, "own"));
    catches("constant int t[8] = {1, 2};\n a[i] = t[i + n];", 1, &eight("read", 8, "t"));
    catches("static global int seen[8];\n seen[i + n] = 1;", 1, &eight("write", 8, "seen"));
    catches("\natomic_inc(a + i + n);", 1, &eight("write", 8, "a"));
    catches("int own[8] = {0};\n if (n) own[8] = 1; a[i] = own[1];", 1, &eight("write", 8, "own"));
}

#[test]
fn bounds_follow_pointers() {
    let past_b = "3: out-of-bounds write at index 8 of `b`, which has 8 elements";
    catches("global int *p = i == 7 ? b : a;\n p[i + n] = 1;", 1, past_b);
    catches("global int *p = b; for (int k = 0; k < i + n; k++) p++;\n *p = 1;", 1, past_b);
    catches("global int *rows[2] = {a - 9, b - 9};\n rows[i & 1][i + n + 9] = 1;", 1, past_b);
    catches("int x[9]; int *any = i == 7 ? (int *)b : x;\n any[i + n] = 1;", 1, past_b);
    catches(
        "struct { int k; global int *p; } s[2] = {{0, a}, {1, b}}, t = s[i & 1];\n t.p[i + n] = 1;",
        1,
        past_b,
    );
    catches(
        "global int *local shared[8]; shared[i] = b + i; barrier(1);\n shared[7 - i][n] = 1;",
        1,
        past_b,
    );
    let null = "3: access through a null or invalid pointer";
    catches("global int *p = i < n ? 0 : a;\n p[i] = 1;", 1, null);
}

#[test]
fn pointers_keep_their_meaning_in_memory() {
    let body = "constant char *names[2] = {\"ab\", \"cd\"}; global int *rows[2] = {0, b + 2};
        a[i] = names[i & 1][1] + (rows[i & 1] ? 1000 * (rows[i & 1] - b) : 0);";
    assert_eq!(run(body, 0), ("ok".into(), [98, 2100, 98, 2100, 98, 2100, 98, 2100]));
}

#[test]
fn wide_accesses_must_fit_whole() {
    let message = "2: out-of-bounds write at index 8 of `a`, which has 8 elements";
    catches("if (!i) { global int *p = a + 5 + n; p[0] = p[1] = p[2] = 1; }", 1, message);
    let message = "2: out-of-bounds read at index 5 of `b`, which has 8 elements";
    catches("a[i] = ((global int4 *)(b + 4 + n))->w;", 1, message);
    let copy = "typedef struct { int x[4]; } S; if (!i) *(global S *)a = *(global S *)(b + 4 + n);";
    catches(copy, 1, message);
}

#[test]
fn only_atomics_need_alignment() {
    let body = "if (!i) *(global int4 *)((global char *)a + n) = 0x01010101;";
    assert_eq!(run(body, 1).1[..5], [0x01010100, 0x01010101, 0x01010101, 0x01010101, 1]);
    let message = "2: misaligned atomic access at index 0 of `a`, which has 8 elements";
    catches("atomic_inc((global int *)((global char *)a + n));", 2, message);
}

#[test]
fn overflow_cannot_argue_a_check_away() {
    let message = "2: out-of-bounds write at index -2147483648 of `a`, which has 8 elements";
    catches("if (i == 1 && n >= 0 && i + n < 8) a[i + n] = 1;", i32::MAX, message);
    let body = "a[(int)(1e30f * n) & 7] = b[(i / n + (1 << n)) & 7]; int unset; b[unset & 7] = 1;";
    assert_eq!(run(body, 0).0, "ok");
    assert_eq!(run(body, 77).0, "ok");
}

#[test]
fn a_search_that_runs_off_the_end_stops() {
    let message = "2: out-of-bounds read at index 8 of `b`, which has 8 elements";
    catches("int k = i; while (b[k] != 7 + n) k++; a[i] = k;", 1, message);
    catches(
        "int k = i; for (bool found = 0; !found; k++) if (b[k] == 7 + n) found = 1;",
        1,
        message,
    );
}

#[test]
fn unreachable_code_and_divergent_barriers_are_faults() {
    catches("if (i < n) __builtin_unreachable();", 3, "2: unreachable code was reached");
    let message = "3: only some of the work-group take this branch, which decides whether a barrier is reached";
    catches(
        "local int t[8]; t[i] = i;\n if (i + n >= 8) return;\n barrier(1); a[i + n] = t[7 - i];",
        3,
        message,
    );
}

#[test]
fn a_borrowed_slice_is_never_written() {
    let source = "kernel void k(global const int *a, int n) { if (n) ((global int *)a)[1] = 5; }";
    let (kernel, mut a) = (compile(&kernel(source)), [0; 2]);
    assert_eq!(outcome(&kernel, 1, args![&a, 0]), "ok");
    let message = "1: write to read-only memory at index 1 of `a`, which has 2 elements";
    assert_eq!(outcome(&kernel, 1, args![&a, 1]), message);
    assert_eq!((outcome(&kernel, 1, args![&mut a, 1]), a), ("ok".into(), [0, 5]));
    let message = "1: out-of-bounds write at index 1 of `a`, which has 0 elements";
    assert_eq!(outcome(&kernel, 1, args![Arg::Null, 1]), message);
}

#[test]
fn code_for_one_launch_is_not_trusted_with_the_next() {
    let source = "kernel void k(global int *a, int s) { a[get_global_id(0) * s] = 1; }";
    let (kernel, mut a) = (compile(&kernel(source)), [0; 16]);
    assert_eq!(outcome(&kernel, 4, args![&mut a[..7], 2]), "ok");
    for (items, len, step) in [(5, 7, 2), (4, 6, 2), (4, 7, 3), (2, 7, -1)] {
        let result = outcome(&kernel, items, args![&mut a[..len], step]);
        assert!(result.contains("out-of-bounds write"), "{result}");
    }
    assert_eq!(a[7..], [0; 9]);
}

/// The checks that are left for a 16 by 16 launch in groups of 4 by 4, with `n` = 16.
fn unproved(body: &str, elements: u64) -> usize {
    let kernel = kernel(&format!(
        "kernel void k(global int *a, int n) {{
            int x = get_global_id(0), y = get_global_id(1), lane = get_local_id(0); {body} }}"
    ));
    let range = NdRange::from([16, 16]).with_local([4, 4]);
    let geometry = range.resolve(kernel.signature(), &Default::default()).unwrap();
    let (buffer, n) =
        (LaunchArg::Memory { bytes: 4 * elements, is_writable: true }, 16_i32.to_le_bytes());
    Prover::new(&kernel).unwrap().prove(&geometry, &[buffer, LaunchArg::Value(&n)]).remaining()
}

#[test]
fn launch_sizes_prove_exactly_what_fits() {
    for (body, needed) in [
        ("a[y * n + x] = 1;", 256),
        ("int at = y * n + x; if (y > 0 && y < n - 1) a[at + n] = a[at - n];", 256),
        ("for (int base = 0; base < n; base += 4) a[base + lane] = 1;", 16),
        ("for (int d = -2; d <= 2; d++) a[clamp(x + d, 0, n - 1)] = 1;", 16),
        (
            "for (uint half_n = n / 2; half_n > 0; half_n /= 2) if (x < half_n) a[x + half_n] = 1;",
            16,
        ),
        ("for (int reach = 1; reach < n; reach *= 2) if (x >= reach) a[x - reach] = 1;", 15),
        ("int k = 0; while (k < n && a[k]) a[k++] = 0;", 16),
        (
            "int best = -1; for (int k = 0; k < n; k++) if (a[k]) best = k; if (best >= 0) a[best] = 0;",
            16,
        ),
        ("a[(uchar)a[0]] = 1;", 256),
        ("a[x / (n / 4) + y % 3] = 1;", 6),
    ] {
        assert_eq!(unproved(body, needed), 0, "{body}");
        assert_ne!(unproved(body, needed - 1), 0, "{body}");
    }
}

#[test]
fn an_empty_access_does_not_vouch_for_its_neighbour() {
    let text = "define spir_kernel void @k(ptr addrspace(1) %out, i64 %n) {
        %at = getelementptr i32, ptr addrspace(1) %out, i64 %n
        store [0 x i8] zeroinitializer, ptr addrspace(1) %at
        store i32 7, ptr addrspace(1) %at
        ret void
    }";
    let kernel = Kernel::new(kernelsmith::ir::Module::parse("k.ll", text).unwrap()).unwrap();
    let mut memory = [0_i32; 8];
    let result = outcome(&compile(&kernel), 1, args![&mut memory[..4], 4_i64]);
    assert!(result.contains("out-of-bounds write"), "{result}");
    assert_eq!(memory, [0; 8]);
}

/// Each would hang if the work-items of one vector waited for each other.
#[test]
fn work_items_can_wait_for_each_other() {
    let lock =
        "while (atomic_cmpxchg(&a[0], 0, 1)) {} atomic_add(&a[1], step); atomic_xchg(&a[0], 0);";
    let queue =
        |read| format!("while ({read} != i) {{}} atomic_add(&a[1], step); atomic_inc(&a[0]);");
    for wait in [lock, &queue("atomic_max(&a[0], 0)"), &queue("*(volatile global int *)a")] {
        for step in ["8", "work_group_reduce_add(1)"] {
            let (result, a) = run(&format!("int step = {step}; {wait}"), 0);
            assert_eq!((result.as_str(), a[1]), ("ok", 65), "{step}: {wait}");
        }
    }
}

#[test]
fn a_work_group_scan_can_take_a_loop_counter() {
    let text = "define spir_kernel void @k(ptr addrspace(1) %out) {
    entry:
      br label %loop
    loop:
      %i = phi i32 [0, %entry], [%next, %loop]
      %sum = call i32 @ks.work_group.scan_inclusive.add.i32(i32 %i)
      %id = call i64 @ks.local_id.x()
      %at = getelementptr i32, ptr addrspace(1) %out, i64 %id
      store i32 %sum, ptr addrspace(1) %at
      %next = add i32 %i, 1
      %more = icmp ult i32 %next, 3
      br i1 %more, label %loop, label %done
    done:
      ret void
    }
    declare i32 @ks.work_group.scan_inclusive.add.i32(i32)
    declare i64 @ks.local_id.x()";
    let kernel = Kernel::new(kernelsmith::ir::Module::parse("k.ll", text).unwrap()).unwrap();
    let unchecked = kernelsmith::cpu::internal::pipeline::Options::new(
        Default::default(),
        kernelsmith::CompileOptions::unchecked(),
    );
    kernelsmith::cpu::internal::pipeline::compile(&kernel, &unchecked, &mut |_, _| {}).unwrap();
    let mut sums = [0_i32; 4];
    assert_eq!(
        outcome(&compile(&kernel), NdRange::from(4).with_local([4]), args![&mut sums]),
        "ok"
    );
    assert_eq!(sums, [2, 4, 6, 8]);
}
