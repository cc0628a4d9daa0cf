//! Loaded code, and its lifetime.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use crate::loader::Image;
use crate::{Error, Result};

/// A handle on loaded code. Its memory is freed when the last clone is dropped.
#[derive(Clone)]
pub struct Code(Arc<Image>);

impl Code {
    pub(super) fn new(image: Image) -> Self {
        Self(Arc::new(image))
    }

    /// The address of an exported function or variable. It is valid while a handle lives.
    pub fn address(&self, name: &str) -> Result<*const u8> {
        let address = self.0.exports.get(name).ok_or_else(|| Error::NoSuchSymbol(name.into()))?;
        Ok(std::ptr::with_exposed_provenance(*address))
    }

    /// The addresses of the code and its data.
    pub fn range(&self) -> Range<usize> {
        self.0.range()
    }
}

impl fmt::Debug for Code {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Code").field(&format_args!("{:#x?}", self.range())).finish()
    }
}
