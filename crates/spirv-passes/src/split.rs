//! [`ir_core::internal::split`], with errors that name Vulkan.

use ir_core::internal::split;
pub(crate) use ir_core::internal::split::{Split, reslice, word_widths};
use ir_core::{Error, Function, Inst, Result, Type};

pub(crate) const TARGET: &str = "Vulkan";

pub(crate) fn split_values<'m>(function: Function<'m>, pass: &impl Split<'m>) -> Result<()> {
    split::split_values(function, pass, TARGET)
}

pub(crate) fn refusal(inst: Inst<'_>) -> Error {
    split::refusal(inst, TARGET)
}

pub(crate) fn refuse_types(function: Function<'_>, too_large: fn(Type<'_>) -> bool) -> Result<()> {
    split::refuse_types(function, TARGET, too_large)
}
