//! C programs link kernels that were compiled ahead of time, and run them without LLVM.

use std::process::Command;

use cpu_jit::Isa;
use cpu_jit::aot::{self, Arch, Binary, CompileOptions};
use ir_core::abi::{LaunchDescription, Slot};
use object::{Object, ObjectSymbol};

use crate::child;

const KERNELS: &str = "
typedef struct { char tag; long bias; } Extra;
kernel void paint(global float *out, float3 class, Extra extra, short unix) {
    int x = get_global_id(0) - get_global_offset(0), y = get_global_id(1);
    out[y * get_global_size(0) + x] = exp(class.z) * get_global_id(0) + extra.bias + unix * y;
}
kernel void reverse(global const int *in, global int *out, local int *tile) {
    int id = get_local_id(0), mine[40];
    for (int i = 0; i < 40; i++) mine[i] = in[get_global_id(0)] + i;
    tile[id] = mine[0];
    barrier(CLK_LOCAL_MEM_FENCE);
    out[get_global_id(0)] = tile[get_local_size(0) - 1 - id] + mine[id % 40] - mine[0];
}
kernel void poke(global int *out) { out[get_global_id(0)] = 1; }
kernel void greet() { printf(\"hello\"); }";

fn build(name: &str, arch: &str, shared: CompileOptions) -> Binary {
    let program = opencl_front::compile("kernels.cl", KERNELS, &Default::default()).unwrap();
    let mut options = aot::Options::new(arch.parse().unwrap());
    options.assume.small_ids = true;
    // The launcher could not hold a range to this, so the code must not rely on it.
    options.assume.axes = 1;
    aot::compile(&program.kernel(name).unwrap(), &options, &shared).unwrap()
}

/// What a program with `body` as its `main` prints, after each of these compilers has built it.
fn run(kernels: &[&Binary], body: &str, compilers: &[&str]) -> Vec<String> {
    let folder = tempfile::tempdir().unwrap();
    let write = |name: &str, bytes: &[u8]| std::fs::write(folder.path().join(name), bytes).unwrap();
    let mut source = "#include <assert.h>\n#include <stdio.h>\n".to_owned();
    for (index, built) in kernels.iter().enumerate() {
        write(&format!("{index}.o"), &built.code);
        let saved = LaunchDescription::from_json(&built.description.to_json()).unwrap();
        write(&format!("{index}.h"), aot::header(&saved).unwrap().text.as_bytes());
        source += &format!("#include \"{index}.h\"\n#include \"{index}.h\"\n");
    }
    source += &format!("int main(void) {{ ks_launch l; memset(&l, 0, sizeof l); {body} }}\n");
    write("main.c", source.as_bytes());
    let run = |compiler: &&str| {
        let mut words = compiler.split(' ');
        let mut cc = Command::new(words.next().unwrap());
        cc.args(words).args("-Wall -Wextra -Wpedantic -Werror main.c -x none".split(' '));
        child::succeed(cc.args((0..kernels.len()).map(|i| format!("{i}.o"))).current_dir(&folder));
        child::succeed(&mut Command::new(folder.path().join("a.out")))
    };
    compilers.iter().map(run).collect()
}

#[test]
fn a_c_program_runs_the_best_isa_that_the_machine_has() {
    let paint = build("paint", "all", CompileOptions::unchecked());
    let object = object::read::elf::ElfFile64::<object::LittleEndian>::parse(&*paint.code).unwrap();
    assert!(object.symbols().all(|symbol| !symbol.is_undefined()));
    assert_eq!(paint.description.entry, "paint_x64");
    let body = r#"
        static float out[3][1501];
        struct { char tag; int64_t bias; } extra = {1, 7};
        const float color[3] = {9, 9, 0};
        const char *used, *isas[] = {NULL, "AVX512", "AVX2", "AVX", "SSE4.2", "x64"};
        l.global[0] = 1501, l.global[1] = 3, l.offset[0] = 10, l.isa_used = &used;
        for (int i = 0; i < 6; i++) {
            memset(out, 0, sizeof out);
            l.isa = isas[i];
            if (paint_launch(&l, out[0], color, &extra, -2) == KS_NO_ISA) continue;
            for (int y = 0; y < 3; y++)
                for (int x = 0; x < 1501; x++) assert(out[y][x] == x + 10 + 7 - 2 * y);
            printf("%s ", used);
        }"#;
    let compilers = ["cc -std=c99", "c++ -x c++ -O2", "cc -DKS_MAX_LEVEL=1"];
    let printed = run(&[&paint], body, &compilers);
    assert_eq!(printed[2], "SSE4.2 SSE4.2 x64 ");
    if std::env::var_os("KERNELSMITH_MAX_ISA").is_none() {
        let every_level = Arch::every_level();
        let levels: Vec<_> = every_level.isas().iter().filter(|isa| isa.is_supported()).collect();
        let expected: String =
            levels[..1].iter().chain(&levels).map(|isa| format!("{isa} ")).collect();
        assert_eq!(printed[..2], [&*expected; 2]);
    }
}

#[test]
fn barriers_and_local_memory_work_in_parts_and_on_threads() {
    let reverse = build("reverse", "host", CompileOptions::unchecked());
    let body = r#"
        static int in[3000], out[3000];
        for (int i = 0; i < 3000; i++) in[i] = i * i;
        l.global[0] = 3000, l.local[0] = 300, l.parts = 3;
        for (l.part = 0; l.part < 3; l.part++) {
            assert(out[2999] == 0);
            assert(reverse_launch(&l, in, out, 300 * sizeof(int)) == KS_OK);
        }
        for (int i = 0; i < 3000; i++) assert(out[i] == in[i / 300 * 300 + 299 - i % 300] + i % 300 % 40);

        assert(reverse_launch(&l, in, out, 4) == KS_BAD_RANGE);
        l.part = 0, l.local[0] = 7;
        assert(reverse_launch(&l, in, out, 4) == KS_BAD_RANGE);
        l.local[0] = 0, l.offset[0] = INT32_MAX;
        assert(reverse_launch(&l, in, out, 4) == KS_BAD_RANGE);
        l.offset[0] = 0;
        assert(reverse_launch(&l, in, out, UINT64_MAX) == KS_OUT_OF_MEMORY);
        l.global[0] = 0;
        assert(reverse_launch(&l, in, out, 4) == KS_BAD_RANGE);
        printf("done");"#;
    assert_eq!(run(&[&reverse], body, &["cc", "cc -fopenmp"]), ["done"; 2]);
}

#[test]
fn checked_code_reports_its_fault_and_headers_go_together() {
    let poke = build("poke", "x64", CompileOptions::default());
    let greet = build("greet", "x64", CompileOptions::unchecked());
    let obstacles = [&poke, &greet].map(|it| aot::header(&it.description).unwrap().no_launcher);
    assert_eq!(obstacles, [None, Some("printf")]);
    let body = r#"
        int out[8] = {0};
        const char *fault = "";
        l.global[0] = 8, l.fault = &fault;
        assert(poke_launch(&l, out, 5 * sizeof(int)) == KS_FAULT && out[4] == 1 && out[5] == 0);
        assert(poke_launch(&l, out, sizeof out) == KS_OK);
        printf("%s", fault);"#;
    assert!(run(&[&poke, &greet], body, &["cc"])[0].starts_with("kernels.cl:14:"));
}

#[test]
fn each_arch_parses_from_its_name() {
    for arch in Arch::all() {
        assert_eq!(arch.to_string().parse(), Ok(arch));
    }
    assert_eq!("x64,AVX2,x64".parse::<Arch>().unwrap().isas(), [Isa::Avx2, Isa::X64]);
    let error = "AVX2,neon".parse::<Arch>().unwrap_err().to_string();
    assert!(error.starts_with("there is no architecture `neon` for the target `cpu`"), "{error}");
}

#[test]
fn a_damaged_description_gives_no_header() {
    let sound = build("poke", "x64", CompileOptions::default()).description;
    let damages: [fn(&mut LaunchDescription); 3] = [
        |it| it.properties.clear(),
        |it| it.hidden.slots.push(Slot::BufferBytes(7)),
        |it| it.properties.get_mut("variants").unwrap()[0]["entry"] = "x; int y".into(),
    ];
    for damage in damages {
        let mut description = sound.clone();
        damage(&mut description);
        assert!(aot::header(&description).is_err());
    }
}
