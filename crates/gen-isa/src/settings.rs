//! The choices that IGC leaves to the graphics driver and to its own flags.

use crate::BufferType;

/// What a driver asks of the compiler. The default asks for nothing.
///
/// ```
/// use gen_isa::{BufferType, Settings};
///
/// let mut settings = Settings::default();
/// settings.typed_compute_constants = true;
/// assert!(settings.reads_constants_typed(BufferType::ConstantBuffer, true));
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Settings {
    /// Constant buffers of graphics shaders are typed surfaces.
    pub typed_graphics_constants: bool,
    /// Those of compute shaders are.
    pub typed_compute_constants: bool,
    /// Bindless ones are not, whatever the above say.
    pub untyped_bindless_constants: bool,
    /// How calls are compiled: IGC's flag `FunctionControl`.
    pub calls: CallControl,
    /// How calls of chosen functions are: IGC's flag `SelectiveFunctionControl`.
    pub selected_calls: CallControl,
    /// The API, a flag or a hardware workaround forbids a domain shader two patches in a thread.
    pub single_patch_only: bool,
}

/// How a call is compiled. The numbers are IGC's.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum CallControl {
    /// As the compiler sees fit.
    #[default]
    Default,
    /// By inlining.
    Inline,
    /// As a subroutine, which shares the caller's registers.
    Subroutine,
    /// With a stack.
    Stack,
    /// With a stack, through a pointer.
    Indirect,
}

impl Settings {
    /// Whether a constant buffer of this type is read through the sampler, and not the data port.
    #[doc(alias = "UsesTypedConstantBuffer")]
    pub fn reads_constants_typed(&self, buffer_type: BufferType, is_compute: bool) -> bool {
        let is_exempt =
            self.untyped_bindless_constants && buffer_type == BufferType::BindlessConstantBuffer;
        !is_exempt
            && if is_compute { self.typed_compute_constants } else { self.typed_graphics_constants }
    }

    /// Whether every call is inlined.
    #[doc(alias = "ForceAlwaysInline")]
    pub fn inlines_everything(&self) -> bool {
        self.calls == CallControl::Inline
            && matches!(self.selected_calls, CallControl::Default | CallControl::Inline)
    }

    /// Whether a domain shader's thread may take two patches, which Gen9 and later can.
    #[doc(alias = "DSDualPatchEnabled")]
    pub fn dispatches_two_patches(&self) -> bool {
        !self.single_patch_only
    }
}
