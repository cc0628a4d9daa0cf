//! What the user may want to know of a derivative that was made.

use std::fmt;
use std::sync::Arc;

use ir_core::SourceLoc;

/// A note on a derivative.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Warning {
    /// What is at stake.
    pub kind: WarningKind,
    /// What was found.
    pub message: String,
    /// Its place in the source, if it has one.
    pub loc: Option<SourceLoc>,
}

/// The sorts of [`Warning`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum WarningKind {
    /// The derivative takes time or memory that a change of the source could save.
    #[doc(alias = "EmitWarning")]
    Cost,
    /// The derivative is right only if it is used in a certain way.
    #[doc(alias = "EmitWarningAlways")]
    Correctness,
}

/// A function that is told of each [`Warning`].
///
/// ```
/// let mut options = ad_utils::Options::default();
/// options.on_warning = Some(ad_utils::WarningHandler::new(|warning| eprintln!("{warning}")));
/// ```
#[derive(Clone)]
pub struct WarningHandler(pub(crate) Arc<dyn Fn(&Warning) + Send + Sync>);

impl WarningHandler {
    /// Wraps a closure.
    pub fn new(handler: impl Fn(&Warning) + Send + Sync + 'static) -> Self {
        Self(Arc::new(handler))
    }
}

impl fmt::Debug for WarningHandler {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("WarningHandler")
    }
}

impl fmt::Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.loc.iter().try_for_each(|loc| write!(f, "{loc}: "))?;
        f.write_str(&self.message)
    }
}
