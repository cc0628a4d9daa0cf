//! Places in a user's source.

use std::fmt;

use serde::{Deserialize, Serialize};

/// A place in a source file. It prints as `file:line:column`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct SourceLoc {
    /// The file's name, as the front end was given it.
    pub file: String,
    /// The line, counted from 1.
    pub line: u32,
    /// The column, counted from 1, or 0 when it is not known.
    pub column: u32,
}

impl fmt::Display for SourceLoc {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file, self.line)?;
        if self.column == 0 { Ok(()) } else { write!(f, ":{}", self.column) }
    }
}

impl From<&std::panic::Location<'_>> for SourceLoc {
    fn from(caller: &std::panic::Location<'_>) -> Self {
        Self { file: caller.file().to_owned(), line: caller.line(), column: caller.column() }
    }
}
