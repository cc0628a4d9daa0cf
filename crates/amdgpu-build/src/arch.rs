//! AMD's chips, and what each of them lacks.

use std::fmt;
use std::str::FromStr;

use ir_core::internal::MAKE_REDUCIBLE;
use ir_core::{Error, Module, OptLevel, Result, TargetMachine};
use kernel_lib::internal::pipeline::gpu;

use Generation::*;

/// A family of chips with one instruction set.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Generation {
    /// Vega, such as gfx900.
    Gcn5,
    /// gfx90a, which has no graphics pipeline.
    Cdna2,
    /// gfx942, which has no images either.
    Cdna3,
    /// Such as gfx1030.
    Rdna2,
    /// Such as gfx1100.
    Rdna3,
    /// Such as gfx1201.
    Rdna4,
}

/// Each chip's name and generation, and the vector registers of one SIMD for waves of 64 lanes.
const CHIPS: &[(&str, Generation, u32)] = &[
    ("gfx900", Gcn5, 256),
    ("gfx906", Gcn5, 256),
    ("gfx90a", Cdna2, 512),
    ("gfx942", Cdna3, 512),
    ("gfx1030", Rdna2, 512),
    ("gfx1031", Rdna2, 512),
    ("gfx1032", Rdna2, 512),
    ("gfx1100", Rdna3, 768),
    ("gfx1101", Rdna3, 768),
    ("gfx1102", Rdna3, 512),
    ("gfx1200", Rdna4, 768),
    ("gfx1201", Rdna4, 768),
];

/// AMD's names for the scopes that the general builder spells otherwise.
pub(crate) const SCOPES: &[(&str, &str)] = &[("subgroup", "wavefront"), ("device", "agent")];

/// A chip and a wave size, parsed from a name such as `gfx90a` or `gfx1100:wave64`.
///
/// RDNA has waves of 32 lanes unless 64 are asked for, and the others only have 64. The default is
/// `gfx1100`.
///
/// ```
/// use amdgpu_build::Arch;
///
/// assert_eq!("gfx1030".parse::<Arch>()?.wave_size(), 32);
/// let refusal = "gfx900:wave32".parse::<Arch>().unwrap_err().to_string();
/// assert_eq!(refusal, "a wave of 32 lanes on gfx900 is not supported");
/// # Ok::<(), ir_core::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Arch {
    name: &'static str,
    generation: Generation,
    wave64_registers: u32,
    wave_size: u32,
}

impl Arch {
    /// Every chip, oldest first, with its usual wave size.
    pub fn all() -> impl Iterator<Item = Self> {
        CHIPS.iter().map(|&(name, generation, wave64_registers)| {
            let wave_size = if generation >= Rdna2 { 32 } else { 64 };
            Self { name, generation, wave64_registers, wave_size }
        })
    }

    /// LLVM's name for it, such as `gfx1100`.
    pub fn name(self) -> &'static str {
        self.name
    }

    /// Its instruction set.
    pub fn generation(self) -> Generation {
        self.generation
    }

    /// The lanes in a wave.
    pub fn wave_size(self) -> u32 {
        self.wave_size
    }

    /// The wave sizes that it has, the usual one first.
    pub fn wave_sizes(self) -> &'static [u32] {
        if self.is_rdna() { &[32, 64] } else { &[64] }
    }

    /// The same chip with waves of this many lanes, if it has them.
    pub fn with_wave_size(self, wave_size: u32) -> Result<Self> {
        if self.wave_sizes().contains(&wave_size) {
            return Ok(Self { wave_size, ..self });
        }
        Err(Error::unsupported(format!("a wave of {wave_size} lanes on {}", self.name), None))
    }

    /// An empty module for shaders, with the chip's data layout.
    pub fn shader_module(self, name: &str) -> Result<Module> {
        let mut module = Module::new(name);
        module.set_target(&self.shader_target())?;
        Ok(module)
    }

    /// Optimises a module of shaders, and compiles it to assembly text.
    pub fn shader_assembly(self, module: Module) -> Result<String> {
        self.optimize_shaders(module)?.into_assembly(&self.shader_target())
    }

    /// Optimises a module of shaders, and compiles it to a relocatable ELF file for AMD's PAL.
    pub fn shader_object(self, module: Module) -> Result<Vec<u8>> {
        self.optimize_shaders(module)?.into_object(&self.shader_target())
    }

    /// What LLVM needs to know to compile shaders for it.
    pub fn shader_target(self) -> TargetMachine {
        self.target("amdgcn-amd-amdpal")
    }

    /// What LLVM needs to know to compile kernels for it.
    #[doc(hidden)]
    pub fn kernel_target(self) -> TargetMachine {
        self.target("amdgcn-amd-amdhsa")
    }

    fn target(self, triple: &str) -> TargetMachine {
        let mut target = TargetMachine::new(triple, self.name);
        target.features = format!("+wavefrontsize{}", self.wave_size);
        target.opt_level = OptLevel::O3;
        target
    }

    fn optimize_shaders(self, module: Module) -> Result<Module> {
        let mut module = gpu::respell(&module, &[], SCOPES)?;
        self.check_intrinsics(&module)?;
        self.optimize(&mut module, &self.shader_target())?;
        Ok(module)
    }

    pub(crate) fn optimize(self, module: &mut Module, target: &TargetMachine) -> Result<()> {
        // The default pipeline ends by making tables of pointers relative, which gives invalid IR
        // outside address space 0. The pre-link one does not, but leaves the attributor out too.
        //
        // The code generator makes loops reducible by itself, but can lose the value of a phi.
        let passes =
            format!("lto-pre-link<O3>,amdgpu-attributor,function(lower-switch,{MAKE_REDUCIBLE})");
        module.set_target(target)?;
        module.run_passes_for(target, &passes)
    }

    /// Refuses the intrinsics of other targets, and those whose instructions the chip lacks. LLVM
    /// would emit some of the latter without complaint.
    pub(crate) fn check_intrinsics(self, module: &Module) -> Result<()> {
        const OTHER_TARGETS: &[&str] =
            &["aarch64", "arm", "dx", "nvvm", "ppc", "r600", "riscv", "spv", "wasm", "x86"];
        for function in module.functions() {
            let Some(name) = function.intrinsic_name() else { continue };
            let is_foreign = name.split('.').nth(1).is_some_and(|it| OTHER_TARGETS.contains(&it));
            let is_lacking = name.strip_prefix("llvm.amdgcn.").and_then(|it| self.lacks(it));
            if (is_foreign || is_lacking.is_some())
                && let Some(call) = function.callers().last()
            {
                let construct = format!("`{name}` on {}", self.name);
                return Err(Error::unsupported(construct, call.source_loc()));
            }
        }
        Ok(())
    }

    /// What the chip lacks for `llvm.amdgcn.NAME`, if anything.
    pub(crate) fn lacks(self, name: &str) -> Option<&'static str> {
        let (generation, parts) = (self.generation, Vec::from_iter(name.split('.')));
        Some(match parts[..] {
            ["exp", ..] if !self.has_graphics() => "exports",
            ["exp", "compr", ..] if generation >= Rdna3 => "compressed exports",
            ["kill"] | ["wqm", "demote"] if !self.has_graphics() => "pixels to kill",
            ["interp", ..] | ["lds", "param", ..] if !self.has_graphics() => "interpolation",
            ["interp", "inreg", ..] | ["lds", "param", ..] if generation < Rdna3 => {
                "interpolation in registers"
            }
            ["interp", "p1" | "p2" | "mov", ..] if generation >= Rdna3 => "interpolation from LDS",
            ["image", ..] if generation == Cdna3 => "image instructions",
            ["image", "gather4", ..] if generation == Cdna2 => "image gathers",
            ["image", "getlod", ..] if generation == Cdna2 => "level-of-detail queries",
            ["image", "sample", _, _, ..] if generation == Cdna2 => "sampling with modifiers",
            ["image", "gather4", ref modifiers @ .., "o", _]
                if generation >= Rdna3 && !matches!(modifiers, [] | ["lz"] | ["c", "lz"]) =>
            {
                "gathers with an offset and these modifiers"
            }
            _ => return None,
        })
    }

    pub(crate) fn has_graphics(self) -> bool {
        !matches!(self.generation, Cdna2 | Cdna3)
    }

    pub(crate) fn is_rdna(self) -> bool {
        self.generation >= Rdna2
    }

    /// The vector registers that the waves of one SIMD share, and how many are given out at a time.
    pub(crate) fn vector_registers(self) -> (u32, u32) {
        let registers = self.wave64_registers * 64 / self.wave_size;
        (registers, registers / 64)
    }

    /// The lanes that `ds_bpermute` reaches: the whole wave, except for half of a wave of 64 on
    /// RDNA 2 and 3.
    #[doc(hidden)]
    pub fn permute_width(self) -> u32 {
        if matches!(self.generation, Rdna2 | Rdna3) { 32 } else { self.wave_size }
    }

    /// The most waves that a SIMD can hold.
    pub fn max_waves(self) -> u32 {
        match self.generation {
            Gcn5 => 10,
            Cdna2 | Cdna3 => 8,
            Rdna2 | Rdna3 | Rdna4 => 16,
        }
    }
}

impl Default for Arch {
    fn default() -> Self {
        Self { name: "gfx1100", generation: Rdna3, wave64_registers: 768, wave_size: 32 }
    }
}

impl FromStr for Arch {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let unknown = || {
            let known = CHIPS.iter().map(|chip| chip.0).collect::<Vec<_>>().join(", ");
            let hint = format!("choose one of {known}, with `:wave32` or `:wave64` if need be");
            Error::UnknownArch { target: "amdgpu", name: text.to_owned(), hint }
        };
        let lower_case = text.to_ascii_lowercase();
        let mut parts = lower_case.split(':');
        let name = parts.next().unwrap_or_default();
        let chip = Self::all().find(|chip| chip.name == name).ok_or_else(unknown)?;
        parts.try_fold(chip, |chip, setting| match setting {
            "wave32" => chip.with_wave_size(32),
            "wave64" => chip.with_wave_size(64),
            // ROCm's tools add these to a name. The code runs with either setting.
            "xnack+" | "xnack-" | "sramecc+" | "sramecc-" => Ok(chip),
            _ => Err(unknown()),
        })
    }
}

impl fmt::Display for Arch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let is_usual = self.wave_size == self.wave_sizes()[0];
        write!(f, "{}{}", self.name, if is_usual { "" } else { ":wave64" })
    }
}
