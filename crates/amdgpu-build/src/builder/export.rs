//! Hands a shader's results to the fixed-function hardware.

use ir_core::Value;

use super::{AmdBuilder, Stage};
use crate::Generation;

/// One export, for [`AmdBuilder::export`].
#[doc(alias = "ac_export_args")]
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Export<'m> {
    /// Where it goes.
    pub target: ExportTarget,
    /// What goes there.
    pub values: ExportValues<'m>,
    /// Whether it is the shader's last colour, last position, or its primitive.
    pub done: bool,
    /// Whether it tells which pixels are still alive. A pixel shader's last export must.
    pub valid_mask: bool,
}

/// The channels of an export. Those that are `None` or beyond the end are not written.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum ExportValues<'m> {
    /// Up to four floats or `i32`s.
    Words(Vec<Option<Value<'m>>>),
    /// Two pairs of 16-bit channels, each in any type of 32 bits, such as
    /// [`AmdBuilder::pack_halves`] gives.
    Packed([Option<Value<'m>>; 2]),
}

/// Where an export goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ExportTarget {
    /// A render target, below 8.
    Color(u32),
    /// Depth, stencil and the sample mask.
    Depth,
    /// Nowhere, for a pixel shader that has no other export to end with.
    Null,
    /// The position (0) or a further vector such as clip distances: below 4, or on RDNA below 5.
    Position(u32),
    /// A primitive shader's vertex indices, on RDNA.
    Primitive,
    /// An input of the pixel shader, below 32. From RDNA 3 on, those go through memory instead.
    Parameter(u32),
}

impl<'m> Export<'m> {
    /// An export of up to four floats or `i32`s, from the first channel on.
    pub fn new(target: ExportTarget, values: &[Value<'m>]) -> Self {
        let values = ExportValues::Words(values.iter().copied().map(Some).collect());
        Self { target, values, done: false, valid_mask: false }
    }

    /// An export of four 16-bit channels.
    pub fn packed(target: ExportTarget, pairs: [Value<'m>; 2]) -> Self {
        Self { values: ExportValues::Packed(pairs.map(Some)), ..Self::new(target, &[]) }
    }

    /// Marks it as the last of its kind.
    pub fn done(self) -> Self {
        Self { done: true, ..self }
    }

    /// Makes it tell which pixels are still alive.
    pub fn with_valid_mask(self) -> Self {
        Self { valid_mask: true, ..self }
    }
}

impl<'m> AmdBuilder<'m> {
    /// Exports values.
    #[doc(alias = "ac_emit_export")]
    #[track_caller]
    pub fn export(&self, export: &Export<'m>) {
        let module = self.module();
        let Some(target) = self.export_target(export.target) else { return };
        let (given, is_packed) = match &export.values {
            _ if export.target == ExportTarget::Null => (&[][..], false),
            ExportValues::Words(words) => (&words[..], false),
            ExportValues::Packed(pairs) => (&pairs[..], true),
        };
        let fits = |value: &Value<'m>| {
            let ty = value.ty();
            let is_pair = (ty.is_int() || ty.is_float()) && ty.scalar_bits() * ty.lanes() == 32;
            self.is_word(ty) || is_packed && is_pair
        };
        let fit = given.len() <= 4 && given.iter().flatten().all(fits);
        if !self.require(fit, "an export takes up to four values of 32 bits") {
            return;
        }

        // From RDNA 3 on, the target's format alone says that the two words hold pairs.
        let (name, ty, slots, channels) = if is_packed && self.chip.generation() < Generation::Rdna3
        {
            ("exp.compr", module.float(16).vector(2), 2, 2)
        } else {
            ("exp", module.f32(), 4, 1)
        };
        let value = |slot: usize| given.get(slot).copied().flatten();
        let enabled = (0..slots).filter(|&slot| value(slot).is_some());
        let mask = enabled.map(|slot| ((1 << channels) - 1) << (slot * channels)).sum();
        let mut args = vec![self.word(target), self.word(mask)];
        args.extend(
            (0..slots).map(|slot| value(slot).map_or(ty.poison(), |it| self.bitcast(it, ty))),
        );
        args.extend([export.done, export.valid_mask].map(|flag| module.const_bool(flag)));
        self.amdgcn(name, &[ty], module.void(), &args);
    }

    /// The target's number, if the chip has it.
    #[track_caller]
    fn export_target(&self, target: ExportTarget) -> Option<u32> {
        let (is_rdna, is_late) = (self.chip.is_rdna(), self.chip.generation() >= Generation::Rdna3);
        let number = match target {
            ExportTarget::Color(index @ 0..8) => Some(index),
            ExportTarget::Depth => Some(8),
            // RDNA 3 has no null target. A colour with no channels does its job.
            ExportTarget::Null => Some(if is_late { 0 } else { 9 }),
            ExportTarget::Position(index) if index < 4 + u32::from(is_rdna) => Some(12 + index),
            ExportTarget::Primitive if is_rdna => Some(20),
            ExportTarget::Parameter(index @ 0..32) if !is_late => Some(32 + index),
            _ => None,
        };
        self.chip_has(self.chip.has_graphics(), "exports");
        self.chip_has(number.is_some(), &format!("export target {target:?}"));
        let stages: &[_] = match target {
            ExportTarget::Color(_) | ExportTarget::Depth | ExportTarget::Null => &[Stage::Pixel],
            ExportTarget::Primitive => &[Stage::Geometry],
            _ => &[Stage::Vertex, Stage::Geometry],
        };
        self.require_stage(stages, &format!("export to {target:?}"));
        number
    }
}
