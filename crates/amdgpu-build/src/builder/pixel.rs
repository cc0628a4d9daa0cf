//! Interpolation, derivatives and discarding.
//!
//! Pixels run in quads of four lanes: top left, top right, bottom left, bottom right.

use ir_core::Value;

use super::{AmdBuilder, Stage};
use crate::Generation;

/// One channel of a pixel shader's input.
#[derive(Clone, Copy, Debug)]
pub struct Varying<'m> {
    /// The input's number, below 32.
    pub attribute: u32,
    /// The channel, below 4.
    pub channel: u32,
    /// The scalar `i32` in which the hardware tells the shader where its primitives' data is.
    pub primitive_mask: Value<'m>,
}

/// One of the three values that the hardware keeps of each channel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Parameter {
    /// The first vertex's value, which is the one for flat shading.
    P0,
    /// The second vertex's, less the first's.
    P10,
    /// The third vertex's, less the first's.
    P20,
}

/// A difference between the pixels of a quad.
#[doc(alias("AC_TID_MASK_TOP_LEFT", "AC_TID_MASK_TOP", "AC_TID_MASK_LEFT"))]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Derivative {
    /// Right less left in the top row, for the whole quad.
    CoarseX,
    /// Bottom less top in the left column, for the whole quad.
    CoarseY,
    /// Right less left in the pixel's own row.
    FineX,
    /// Bottom less top in the pixel's own column.
    FineY,
}

impl<'m> AmdBuilder<'m> {
    /// `P0 + i P10 + j P20`: an input's value at the barycentric coordinates `i` and `j`.
    #[doc(alias = "ac_build_fs_interp")]
    #[track_caller]
    pub fn interpolate(&self, varying: Varying<'m>, i: Value<'m>, j: Value<'m>) -> Value<'m> {
        let float = self.module().f32();
        let [channel, attribute, mask] = self.varying_operands(varying);
        self.require_type(&[i, j], float, "barycentric coordinates");
        if self.chip.generation() < Generation::Rdna3 {
            let partial = self.amdgcn("interp.p1", &[], float, &[i, channel, attribute, mask]);
            return self.amdgcn("interp.p2", &[], float, &[partial, j, channel, attribute, mask]);
        }
        let parameters = self.amdgcn("lds.param.load", &[], float, &[channel, attribute, mask]);
        let partial = self.amdgcn("interp.inreg.p10", &[], float, &[parameters, i, parameters]);
        self.amdgcn("interp.inreg.p2", &[], float, &[parameters, j, partial])
    }

    /// One of an input's parameters, without interpolation.
    #[doc(alias = "ac_build_fs_interp_mov")]
    #[track_caller]
    pub fn interpolate_flat(&self, varying: Varying<'m>, parameter: Parameter) -> Value<'m> {
        let float = self.module().f32();
        let [channel, attribute, mask] = self.varying_operands(varying);
        if self.chip.generation() < Generation::Rdna3 {
            let select = self.word(match parameter {
                Parameter::P10 => 0,
                Parameter::P20 => 1,
                Parameter::P0 => 2,
            });
            return self.amdgcn("interp.mov", &[], float, &[select, channel, attribute, mask]);
        }
        // The load spreads the parameters over the first three lanes of each quad.
        let parameters = self.amdgcn("lds.param.load", &[], float, &[channel, attribute, mask]);
        self.in_whole_quads(self.quad_swizzle(parameters, [parameter as u32; 4]))
    }

    /// How a float, or each in a vector, changes from one pixel to the next. In a compute shader,
    /// each four lanes count as a quad, and all four must be active.
    #[doc(alias = "ac_emit_ddxy")]
    #[track_caller]
    pub fn derivative(&self, which: Derivative, value: Value<'m>) -> Value<'m> {
        if !self.require(value.ty().is_float(), "only floats have derivatives") {
            return value;
        }
        let (to, from) = match which {
            Derivative::CoarseX => ([1; 4], [0; 4]),
            Derivative::CoarseY => ([2; 4], [0; 4]),
            Derivative::FineX => ([1, 1, 3, 3], [0, 0, 2, 2]),
            Derivative::FineY => ([2, 3, 2, 3], [0, 1, 0, 1]),
        };
        self.in_whole_quads(self.sub(self.quad_swizzle(value, to), self.quad_swizzle(value, from)))
    }

    /// Ends the pixels for which `condition` holds. Their neighbours' derivatives are undefined
    /// from then on.
    #[track_caller]
    pub fn kill_if(&self, condition: Value<'m>) {
        self.discard("kill", condition);
    }

    /// Ends the pixels for which a float is below zero.
    #[doc(alias = "ac_emit_kill")]
    #[track_caller]
    pub fn kill_if_negative(&self, value: Value<'m>) {
        if self.require(value.ty().is_float(), "the value that decides a kill must be a float") {
            self.kill_if(self.any(self.lt(value, 0.0)));
        }
    }

    /// Discards the pixels for which `condition` holds, but keeps them running as helpers, so that
    /// derivatives stay defined.
    #[track_caller]
    pub fn demote_if(&self, condition: Value<'m>) {
        self.discard("wqm.demote", condition);
    }

    #[track_caller]
    fn discard(&self, name: &str, condition: Value<'m>) {
        if self.require_type(&[condition], self.module().i1(), "a condition") {
            self.amdgcn(name, &[], self.module().void(), &[self.not(condition)]);
            self.require_stage(&[Stage::Pixel], "discard");
        }
    }

    #[track_caller]
    fn varying_operands(&self, varying: Varying<'m>) -> [Value<'m>; 3] {
        let Varying { attribute, channel, primitive_mask } = varying;
        self.chip_has(self.chip.has_graphics(), "interpolation");
        self.require_stage(&[Stage::Pixel], "interpolate");
        self.require(attribute < 32 && channel < 4, "there are 32 inputs of 4 channels");
        self.require_type(&[primitive_mask], self.module().i32(), "the primitive mask");
        [self.word(channel), self.word(attribute), primitive_mask]
    }

    /// Has a pixel shader compute `value` in the lanes of uncovered pixels too.
    fn in_whole_quads(&self, value: Value<'m>) -> Value<'m> {
        if self.stage().is_some_and(|stage| stage != Stage::Pixel) {
            return value;
        }
        let lane = |lane: Value<'m>| self.amdgcn("wqm", &[lane.ty()], lane.ty(), &[lane]);
        self.compose(value.ty(), &self.decompose(value).into_iter().map(lane).collect::<Vec<_>>())
    }
}
