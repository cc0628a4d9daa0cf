//! What to compile for.

use crate::Arch;

/// The options of this back end. Those that all back ends share are
/// [`CompileOptions`](crate::CompileOptions).
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Options {
    /// The chip and its wave size.
    pub arch: Arch,
}

impl Options {
    /// The default options for this architecture.
    pub fn new(arch: Arch) -> Self {
        Self { arch }
    }
}
