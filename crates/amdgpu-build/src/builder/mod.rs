//! The builder of AMD's intrinsics. Each file here adds the operations of one topic.

mod arithmetic;
mod buffer;
mod compute;
mod cube;
mod export;
mod format;
mod image;
mod indexed;
mod message;
mod pixel;
mod reduce;
mod wave;

use std::ops::Deref;

use ir_core::{Builder, CallConv, Module, Result, Type, Value};

pub use self::arithmetic::Signedness;
pub use self::buffer::{BufferAddress, BufferLoad, CachePolicy};
pub use self::compute::Fenced;
pub use self::cube::CubeCoords;
pub use self::export::{Export, ExportTarget, ExportValues};
pub use self::format::{BufferFormat, DataFormat, NumberFormat};
pub use self::image::{Gradients, Image, ImageDim, ImageOp, Lod, Sampling};
pub use self::indexed::Uniformity;
pub use self::message::{GsOp, Message};
pub use self::pixel::{Derivative, Parameter, Varying};
pub use self::reduce::Scan;
use crate::{Arch, Generation};

/// Emits the operations of an AMD GPU, each in the form that its chip has.
///
/// It dereferences to the general [`Builder`], and treats mistakes as that does: asking for what
/// the chip lacks gives a poison value, and [`finish`](Self::finish) then names it and the caller's
/// line.
///
/// ```
/// use amdgpu_build::{AmdBuilder, Arch, Export, ExportTarget, Input, Stage};
///
/// let chip: Arch = "gfx1030".parse()?;
/// let module = chip.shader_module("grey")?;
/// let b = AmdBuilder::shader(&module, chip, Stage::Pixel, "main", &[Input::Vector(module.f32())]);
/// let grey = b.clamp(b.function().param(0));
/// b.export(&Export::new(ExportTarget::Color(0), &[grey; 4]).done().with_valid_mask());
/// b.ret_void();
/// b.finish()?;
/// assert!(chip.shader_assembly(module)?.contains("exp mrt0"));
/// # Ok::<(), ir_core::Error>(())
/// ```
#[doc(alias = "ac_llvm_context")]
#[derive(Clone, Debug)]
pub struct AmdBuilder<'m> {
    general: Builder<'m>,
    chip: Arch,
}

/// A stage of the hardware's pipeline.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Stage {
    /// The vertex stage, which RDNA 3 dropped. There, vertices go through [`Stage::Geometry`].
    Vertex,
    /// Tessellation control.
    Hull,
    /// Geometry shaders, and on RDNA primitive shaders.
    Geometry,
    /// Pixel shaders.
    Pixel,
    /// Compute shaders.
    Compute,
}

/// A shader's parameter, by the registers that the hardware puts it in.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Input<'m> {
    /// One value for the whole wave.
    Scalar(Type<'m>),
    /// A value for each lane.
    Vector(Type<'m>),
}

impl Stage {
    const ALL: [Self; 5] = [Self::Vertex, Self::Hull, Self::Geometry, Self::Pixel, Self::Compute];

    fn call_conv(self) -> CallConv {
        CallConv(match self {
            Self::Vertex => 87,
            Self::Geometry => 88,
            Self::Pixel => 89,
            Self::Compute => 90,
            Self::Hull => 93,
        })
    }
}

pub(crate) const AMDGPU_KERNEL: CallConv = CallConv(91);

impl<'m> AmdBuilder<'m> {
    /// Goes on from where `general` stands.
    #[doc(alias = "ac_llvm_context_init")]
    pub fn new(general: Builder<'m>, chip: Arch) -> Self {
        Self { general, chip }
    }

    /// Adds an entry point to a module from [`Arch::shader_module`], and stands at its start.
    #[track_caller]
    pub fn shader(
        module: &'m Module,
        chip: Arch,
        stage: Stage,
        name: &str,
        inputs: &[Input<'m>],
    ) -> Self {
        let types = inputs.iter().map(|&(Input::Scalar(ty) | Input::Vector(ty))| ty);
        let function = module.add_function(name, module.void().function(&Vec::from_iter(types)));
        function.set_call_conv(stage.call_conv());
        for (index, input) in inputs.iter().enumerate() {
            if matches!(input, Input::Scalar(_)) {
                function.attributes().of_param(index).add("inreg");
            }
        }
        let this = Self::new(Builder::at_end(function.append_block("entry")), chip);
        let is_dropped = stage == Stage::Vertex && chip.generation() >= Generation::Rdna3;
        let exists = stage == Stage::Compute || chip.has_graphics() && !is_dropped;
        this.chip_has(exists, &format!("{stage:?} stage").to_lowercase());
        this
    }

    /// The chip that it builds for.
    pub fn arch(&self) -> Arch {
        self.chip
    }

    /// Returns the first mistake made in the module, or else what LLVM's verifier finds in it.
    pub fn finish(self) -> Result<()> {
        self.general.finish()
    }

    /// Calls `llvm.amdgcn.NAME` for the types in `overloads`, unless the chip lacks it. LLVM gives
    /// the declaration its attributes.
    #[doc(alias = "ac_emit_llvm_intrinsic")]
    #[track_caller]
    pub fn amdgcn(
        &self,
        name: &str,
        overloads: &[Type<'m>],
        result: Type<'m>,
        args: &[Value<'m>],
    ) -> Value<'m> {
        let full_name = Self::intrinsic_name(name, overloads);
        if let Some(what) = self.chip.lacks(name) {
            self.chip_has(false, &format!("{what} (`llvm.amdgcn.{name}`)"));
            return if result.is_void() { self.module().i32() } else { result }.poison();
        }
        let call = self.intrinsic(&full_name, &[], result, args);
        if call.as_inst().is_some_and(|call| call.intrinsic().is_none()) {
            self.module().report_mistake(format!("`{full_name}` is not an LLVM intrinsic"));
        }
        call
    }

    /// The full name of `llvm.amdgcn.NAME` for these types, such as `llvm.amdgcn.wqm.v4f32`.
    #[doc(alias = "ac_build_type_name_for_intr")]
    pub fn intrinsic_name(name: &str, overloads: &[Type<'_>]) -> String {
        let types: String = overloads.iter().map(|ty| format!(".{}", ty.mangled())).collect();
        format!("llvm.amdgcn.{name}{types}")
    }

    /// An `i32` constant.
    fn word(&self, value: u32) -> Value<'m> {
        self.module().i32().const_int(value)
    }

    /// The vector of `lanes` floats, or one float.
    fn floats(&self, lanes: u32) -> Type<'m> {
        if lanes > 1 { self.module().f32().vector(lanes) } else { self.module().f32() }
    }

    /// Reports `message` as a mistake unless `condition` holds, and returns `condition`.
    #[track_caller]
    fn require(&self, condition: bool, message: &str) -> bool {
        if !condition {
            self.module().report_mistake(message);
        }
        condition
    }

    #[track_caller]
    fn require_type(&self, values: &[Value<'m>], ty: Type<'m>, what: &str) -> bool {
        let wrong = values.iter().find(|value| value.ty() != ty);
        if let Some(wrong) = wrong {
            self.module().report_mistake(format!("{what} must be {ty}, not {}", wrong.ty()));
        }
        wrong.is_none()
    }

    #[track_caller]
    fn chip_has(&self, condition: bool, what: &str) -> bool {
        self.require(condition, &format!("{} has no {what}", self.chip.name()))
    }

    /// The stage of the function that is being built, unless it is not an entry point.
    fn stage(&self) -> Option<Stage> {
        match self.function().call_conv() {
            AMDGPU_KERNEL | CallConv::SPIR_KERNEL => Some(Stage::Compute),
            conv => Stage::ALL.into_iter().find(|stage| stage.call_conv() == conv),
        }
    }

    #[track_caller]
    fn require_stage(&self, stages: &[Stage], what: &str) {
        if let Some(stage) = self.stage().filter(|stage| !stages.contains(stage)) {
            let stage = format!("{stage:?}").to_lowercase();
            self.module().report_mistake(format!("a {stage} shader cannot {what}"));
        }
    }
}

impl<'m> Deref for AmdBuilder<'m> {
    type Target = Builder<'m>;

    fn deref(&self) -> &Builder<'m> {
        &self.general
    }
}
