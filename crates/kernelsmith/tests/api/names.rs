//! Users' names never become syntax, and never meet a back end's own symbols.

use std::io::Write;
use std::process::{Command, Stdio};

use kernelsmith::abi::LaunchDescription;
use kernelsmith::amdgpu::CodeObject;
use kernelsmith::intel::ZeInfo;
use kernelsmith::ir::Module;
use kernelsmith::ptx::Ptxas;
use kernelsmith::{Binary, CompileOptions, Device, Kernel, Target, args};

const AWKWARD: &str = "-o \"a\\b\"\n: é %s $1 /* ; }";

/// A kernel that looks up its buffer's first word in a table of 10, 20 and 30, by way of local
/// memory. The kernel, the buffer, the table and the local variable have these names.
fn look_up(names: [&str; 4]) -> Kernel {
    let quote = |name: &str| name.bytes().map(|byte| format!("\\{byte:02X}")).collect::<String>();
    let [kernel, buffer, table, cell] = names.map(|name| format!("\"{}\"", quote(name)));
    let text = format!(
        "source_filename = {kernel}
        @{table} = addrspace(2) constant [3 x i32] [i32 10, i32 20, i32 30]
        @{cell} = addrspace(3) global i32 undef
        define spir_kernel void @{kernel}(ptr addrspace(1) %{buffer}) {{
            %index = load i32, ptr addrspace(1) %{buffer}
            %at = getelementptr i32, ptr addrspace(2) @{table}, i32 %index
            %found = load i32, ptr addrspace(2) %at
            store volatile i32 %found, ptr addrspace(3) @{cell}
            %kept = load volatile i32, ptr addrspace(3) @{cell}
            store i32 %kept, ptr addrspace(1) %{buffer}
            ret void
        }}"
    );
    Kernel::new(Module::parse(AWKWARD, text).unwrap()).unwrap()
}

fn awkward() -> Kernel {
    look_up([AWKWARD, AWKWARD, &format!("{AWKWARD}\"1"), &format!("{AWKWARD}\"2")])
}

fn named(kernel: &str) -> Kernel {
    look_up([kernel, "buffer", "table", "cell"])
}

/// Compiles, and checks that the description keeps the names and has a plain entry.
fn build(target: &Target, kernel: &Kernel) -> Binary {
    let binary = target.compile(kernel, &CompileOptions::unchecked()).unwrap();
    let stored = LaunchDescription::from_json(&binary.description.to_json()).unwrap();
    assert_eq!(&stored.signature, kernel.signature());
    assert!(stored.entry.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_'));
    binary
}

#[track_caller]
fn assert_accepts(command: &str, input: &[u8]) {
    let mut words = command.split(' ');
    let mut judge = Command::new(words.next().unwrap());
    judge.args(words).stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::piped());
    let mut judge = judge.spawn().expect("`cargo xtask setup` installs the validators");
    judge.stdin.take().unwrap().write_all(input).unwrap();
    let verdict = judge.wait_with_output().unwrap();
    assert!(verdict.status.success(), "{}", String::from_utf8_lossy(&verdict.stderr));
}

#[test]
fn ptx_holds_no_name_as_it_was_written() {
    let target = Target::new("ptx", None).unwrap();
    let keywords = ["WARP_SZ", "function_name", "inlined_at", "A7", "_", "7up"];
    for kernel in keywords.map(named).into_iter().chain([awkward()]) {
        let binary = build(&target, &kernel);
        let text = String::from_utf8(binary.code).unwrap();
        assert_ne!(binary.description.entry, kernel.name());
        assert!(text.contains(&format!(".entry {}(", binary.description.entry)), "{text}");
        assert!(text.is_ascii() && !text.contains('"'), "{text}");
        if std::env::var_os("KERNELSMITH_FULL_TESTS").is_some() {
            Ptxas::find().unwrap().assemble(text.as_bytes(), Default::default()).unwrap();
        }
    }
}

#[test]
fn amd_code_links_and_its_assembly_assembles() {
    let target = Target::new("amdgpu", Some("gfx1100")).unwrap();
    for kernel in ["_GLOBAL_OFFSET_TABLE_", "vcc", "null"].map(named).into_iter().chain([awkward()])
    {
        let binary = build(&target, &kernel);
        let object = CodeObject::parse(&binary.code).unwrap();
        assert_eq!(object.kernels[0].name, binary.description.entry);
        let assembly = target.assembly(&kernel, &CompileOptions::unchecked()).unwrap();
        assert_accepts("llvm-mc-22 -triple=amdgcn-amd-amdhsa -mcpu=gfx1100", assembly.as_bytes());
    }
}

#[test]
fn spirv_is_valid() {
    let own = ["vk.buffer.0", "spirv.ballot.0.i1", &"long".repeat(70_000)];
    for kernel in own.map(named).into_iter().chain([awkward()]) {
        for target in ["vulkan", "intel"] {
            assert_accepts(
                "spirv-val -",
                &build(&Target::new(target, None).unwrap(), &kernel).code,
            );
        }
    }
}

#[test]
fn ocloc_compiles_the_entry() {
    let target = Target::new("intel", Some("tgllp")).unwrap();
    for kernel in [named("Intel_Symbol_Table_Void_Program"), awkward()] {
        let binary = build(&target, &kernel);
        let kernels = ZeInfo::parse(&binary.code).unwrap().kernels;
        assert!(kernels.iter().any(|kernel| kernel.name == binary.description.entry));
    }
}

#[test]
fn names_change_no_result() {
    let like_vulkans = look_up(["vk.global_id", "buffer", "vk.constants", "vk.buffer.0"]);
    for name in ["cpu", "sim", "sim:ptx", "sim:amdgpu", "vulkan"] {
        let device = Device::open(name).unwrap();
        for kernel in [&awkward(), &like_vulkans] {
            let mut word = [2];
            device.compile(kernel).unwrap().launch(1, args![&mut word]).unwrap().wait().unwrap();
            assert_eq!(word, [30], "{name}");
        }
    }
}
