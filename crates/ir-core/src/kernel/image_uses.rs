//! Finds the types in which a kernel reads and writes an image parameter.

use kernel_abi::ScalarType;
use rustc_hash::FxHashSet;

use super::{ImageOp, Op, Texel};
use crate::{InstKind, Value};

/// The texel types that `image` may be used with. It is empty if any will do: the kernel touches
/// no texel, or asks for the format and so may choose by it.
pub(super) fn texel_types(image: Value<'_>) -> Vec<ScalarType> {
    let (mut types, mut seen, mut pending) = (Vec::new(), FxHashSet::default(), vec![image]);
    while let Some(value) = pending.pop() {
        if !seen.insert(value) {
            continue;
        }
        for user in value.inst_users() {
            match (user.op(), user.kind()) {
                (Some(Op::Image(ImageOp::Format)), _) => return Vec::new(),
                (Some(Op::Image(ImageOp::Read(t) | ImageOp::Sample(t) | ImageOp::Write(t))), _) => {
                    types.push(t);
                }
                (_, InstKind::Call { args, .. }) => {
                    let params = user.callee().map(|callee| callee.params()).unwrap_or_default();
                    let passed = params.into_iter().zip(args).filter(|&(_, arg)| arg == value);
                    pending.extend(passed.map(|(param, _)| param));
                }
                (_, InstKind::Store { ptr, .. }) => pending.push(ptr),
                (_, InstKind::Load { .. } | InstKind::Phi { .. } | InstKind::Select { .. }) => {
                    pending.push(*user);
                }
                _ => return Vec::new(),
            }
        }
    }
    Texel::ALL.iter().filter(|texel| types.contains(texel)).map(|texel| texel.scalar()).collect()
}

impl Texel {
    /// The type of each of its four lanes.
    pub fn scalar(self) -> ScalarType {
        match self {
            Self::Float => ScalarType::F32,
            Self::Int => ScalarType::I32,
            Self::Uint => ScalarType::U32,
        }
    }
}
