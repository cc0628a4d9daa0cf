//! Tests of the AMD back end that need no GPU. Those that run code are under the workspace's tests/.

mod examples;
mod images;
mod kernels;
mod miscompiles;
mod mistakes;
mod operations;

use std::collections::BTreeMap;
use std::process::Command;

use amdgpu_build::{AmdBuilder, Arch, BufferAddress, Input, Stage, Varying};
use ir_core::{Access, Module, Value};

/// One chip of each generation in each wave size, and in the full tests every chip.
fn chips() -> Vec<Arch> {
    let usual = ["gfx900", "gfx90a", "gfx942", "gfx1030", "gfx1100", "gfx1201"];
    let is_full = std::env::var_os("KERNELSMITH_FULL_TESTS").is_some();
    let chips = Arch::all().filter(|chip| is_full || usual.contains(&chip.name()));
    let each_size =
        |chip: Arch| chip.wave_sizes().iter().map(move |&size| chip.with_wave_size(size));
    chips.flat_map(each_size).map(Result::unwrap).collect()
}

/// What one of LLVM's tools prints for `input`.
fn run_llvm(tool: &str, chip: Arch, args: &[&str], input: &str) -> String {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, input).unwrap();
    let machine =
        [format!("-mcpu={}", chip.name()), format!("-mattr={}", chip.kernel_target().features)];
    let run =
        |program: &str| Command::new(program).args(&machine).args(args).arg(file.path()).output();
    let done =
        run(&format!("{tool}-22")).or_else(|_| run(tool)).expect("LLVM's tools are installed");
    assert!(done.status.success(), "on {chip}: {}", String::from_utf8_lossy(&done.stderr));
    String::from_utf8(done.stdout).unwrap()
}

/// Has LLVM's assembler, which unlike its compiler checks what the chip has, read the text. Gives
/// the instructions of each function.
fn reassemble(chip: Arch, assembly: &str) -> BTreeMap<String, String> {
    let system = if assembly.contains(".amdhsa_kernel") { "amdhsa" } else { "amdpal" };
    let text = run_llvm(
        "llvm-mc",
        chip,
        &[&format!("-triple=amdgcn-amd-{system}"), "-show-encoding"],
        assembly,
    );

    let (mut functions, mut name) = (BTreeMap::<_, String>::new(), String::new());
    for line in text.lines() {
        if let Some((inst, _)) = line.split_once("; encoding:") {
            *functions.entry(name.clone()).or_default() += &format!("{}\n", inst.trim());
        } else if let Some(label) = line.strip_suffix(':').filter(|it| !it.starts_with('.')) {
            name = label.to_owned();
        }
    }
    functions
}

/// A shader with an input of each kind.
struct Shader<'m> {
    b: AmdBuilder<'m>,
    out: Value<'m>,
    table: Value<'m>,
    /// A descriptor of a buffer or of a sampler.
    four: Value<'m>,
    /// A descriptor of an image.
    eight: Value<'m>,
    scalar: Value<'m>,
    x: Value<'m>,
    y: Value<'m>,
    z: Value<'m>,
    n: Value<'m>,
}

impl<'m> Shader<'m> {
    /// Adds a shader that runs `body`. On a chip without graphics it is a compute shader.
    fn add(module: &'m Module, chip: Arch, stage: Stage, name: &str, body: impl FnOnce(&Self)) {
        let (int, float) = (module.i32(), module.f32());
        let scalars = [module.ptr_in(1u32), module.ptr_in(4u32), int.vector(4), int.vector(8), int];
        let vectors = [float, float, float, int];
        let inputs = [&scalars.map(Input::Scalar)[..], &vectors.map(Input::Vector)].concat();
        let stage = if matches!(chip.name(), "gfx90a" | "gfx942") { Stage::Compute } else { stage };
        let b = AmdBuilder::shader(module, chip, stage, name, &inputs);
        let [out, table, four, eight, scalar, x, y, z, n] =
            std::array::from_fn(|at| b.function().param(at));
        let shader = Self { b, out, table, four, eight, scalar, x, y, z, n };
        body(&shader);
        shader.b.ret_void();
    }

    /// The builder's complaint about such a shader, if it has one.
    fn refusal(chip: Arch, stage: Stage, body: impl FnOnce(&Shader<'_>)) -> Option<String> {
        let module = Module::new("probe");
        Shader::add(&module, chip, stage, "probe", body);
        module.verify().err().map(|error| error.to_string())
    }

    /// Stops the optimiser from dropping a value.
    fn keep(&self, value: Value<'m>) {
        self.b.store_with(self.out, value, Access { volatile: true, ..Access::aligned(4) });
    }

    fn buffer(&self) -> BufferAddress<'m> {
        BufferAddress::new(self.four)
    }

    fn varying(&self) -> Varying<'m> {
        Varying { attribute: 3, channel: 1, primitive_mask: self.scalar }
    }
}
