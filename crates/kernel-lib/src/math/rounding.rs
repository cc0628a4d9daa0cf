//! Rounding to whole numbers, with or without instructions for it.

use super::lanes::{Float, two_to};

impl Float<'_> {
    pub(super) fn round_even(self) -> Self {
        self.native_or("llvm.roundeven", || {
            // From here on every float is whole, so adding it rounds.
            let (size, whole) = (self.abs(), two_to(self.fraction_bits()));
            size.lt(whole).select(((size + whole) - whole).copysign(self), self)
        })
    }

    pub(super) fn floor(self) -> Self {
        self.native_or("llvm.floor", || {
            let nearest = self.round_even();
            nearest - nearest.gt(self).select(self.constant(1.0), 0.0)
        })
    }

    pub(super) fn ceil(self) -> Self {
        self.native_or("llvm.ceil", || -(-self).floor())
    }

    pub(super) fn trunc(self) -> Self {
        self.native_or("llvm.trunc", || self.abs().floor().copysign(self))
    }

    /// Halves go away from zero.
    pub(super) fn round(self) -> Self {
        let below_half = 0.5 - two_to(-self.fraction_bits() - 2);
        (self + self.constant(below_half).copysign(self)).trunc()
    }

    fn native_or(self, intrinsic: &str, expand: impl FnOnce() -> Self) -> Self {
        if self.emitter.capabilities.rounding { self.intrinsic(intrinsic) } else { expand() }
    }
}
