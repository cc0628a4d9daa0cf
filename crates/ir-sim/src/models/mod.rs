//! The table that gives a meaning to functions without a body.

mod amdgcn;
mod exchange;
mod gpu;
mod llvm;
mod nvvm;

use std::fmt;

use ir_core::kernel::Effects;
use ir_core::{Function, Inst, Op, Result};
use rustc_hash::FxHashMap;

pub(crate) use self::exchange::{Exchange, Meeting};
use crate::arithmetic::float;
use crate::decode::Decoder;

pub(crate) const MAX_OPERANDS: usize = 4;

/// Computes the bits of one lane of a result. Bits beyond the result's width are dropped.
pub type LaneFn = fn(&Operands) -> u128;

/// What intrinsics and other declared functions do, by name.
///
/// The default table has LLVM's target-independent intrinsics, and those that the back ends for
/// NVPTX and AMDGPU use. A name also covers those that add a suffix after a dot, such as `.f32`.
///
/// ```
/// let mut options = ir_sim::Options::default();
/// options.models.define("llvm.amdgcn.fract", |x| x.round(x.float(0) - x.float(0).floor()));
/// ```
#[derive(Clone)]
pub struct Models(FxHashMap<String, Model>);

#[derive(Clone, Copy)]
pub(crate) enum Model {
    /// A hint. Its result, if it has one, is zero.
    Nothing,
    /// It gives its first argument.
    Identity,
    Lanes(LaneFn),
    /// It gives a struct of two fields, each computed lane by lane.
    Pair([LaneFn; 2]),
    /// It combines all lanes of its arguments, from the first to the last.
    Fold(LaneFn),
    Op(Op),
    Exchange(Exchange),
    /// It is decoded in a way of its own.
    Expand(for<'m> fn(&mut Decoder<'m>, Inst<'m>) -> Result<()>),
}

impl Model {
    /// Whether it waits for other work-items.
    pub(crate) fn meets(self) -> bool {
        match self {
            Self::Op(op) => matches!(op.effects(), Effects::Exchanges | Effects::Synchronizes),
            other => matches!(other, Self::Exchange(_)),
        }
    }
}

impl Models {
    /// Models the function `name`, of up to four numbers or vectors, lane by lane. A scalar
    /// argument stands for all lanes.
    pub fn define(&mut self, name: &str, function: LaneFn) {
        self.insert(name, Model::Lanes(function));
    }

    /// Models the function `name` as an operation of the kernel form.
    pub fn alias(&mut self, name: &str, op: Op) {
        self.insert(name, Model::Op(op));
    }

    fn insert(&mut self, name: &str, model: Model) {
        self.0.insert(name.to_owned(), model);
    }

    pub(crate) fn find(&self, function: Function<'_>) -> Option<Model> {
        // LLVM knows where an intrinsic's name ends, so `llvm.fptrunc.round` is no `llvm.fptrunc`.
        if let Some(name) = function.intrinsic_name() {
            return self.0.get(&function.name()).or(self.0.get(name)).copied();
        }
        let name = function.name();
        std::iter::successors(Some(&name[..]), |name| Some(name.rsplit_once('.')?.0))
            .find_map(|stem| self.0.get(stem).copied())
            .or(function.op().map(Model::Op))
    }
}

impl Default for Models {
    fn default() -> Self {
        let mut models = Self(FxHashMap::default());
        llvm::register(&mut models);
        gpu::register(&mut models);
        nvvm::register(&mut models);
        amdgcn::register(&mut models);
        models
    }
}

impl fmt::Debug for Models {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Models({} names)", self.0.len())
    }
}

/// One lane of a call's arguments. An argument that the call lacks reads as zero.
#[derive(Clone, Copy, Debug)]
pub struct Operands {
    pub(crate) values: [(u128, u8); MAX_OPERANDS],
    pub(crate) result_width: u8,
}

impl Operands {
    pub(crate) fn new(result_width: u8) -> Self {
        Self { values: [(0, 64); MAX_OPERANDS], result_width }
    }

    fn get(&self, index: usize) -> (u128, u8) {
        self.values.get(index).copied().unwrap_or((0, 64))
    }

    /// An argument's bits, zero-extended.
    pub fn unsigned(&self, index: usize) -> u128 {
        self.get(index).0
    }

    /// An argument's bits, sign-extended.
    pub fn signed(&self, index: usize) -> i128 {
        let spare = 128 - self.width(index);
        ((self.unsigned(index) << spare) as i128) >> spare
    }

    /// A float argument's value.
    pub fn float(&self, index: usize) -> f64 {
        let (bits, width) = self.get(index);
        float::value(bits as u64, width)
    }

    /// The number of bits in an argument.
    pub fn width(&self, index: usize) -> u32 {
        self.get(index).1.into()
    }

    /// The bits of the float of the result's type that is nearest to `value`.
    pub fn round(&self, value: f64) -> u128 {
        float::round(value, self.result_width).into()
    }

    /// The greatest unsigned result.
    pub(crate) fn unsigned_max(&self) -> u128 {
        u128::MAX >> (128 - self.result_width)
    }

    /// The signed result that is nearest to `value`.
    pub(crate) fn saturate(&self, value: i128) -> u128 {
        let max = (self.unsigned_max() >> 1) as i128;
        value.clamp(-max - 1, max) as u128
    }
}
