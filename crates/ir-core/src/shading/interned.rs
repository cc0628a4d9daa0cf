//! Strings that are equal exactly when their addresses are.

use std::fmt;
use std::sync::{LazyLock, PoisonError, RwLock};

use rustc_hash::FxHashMap;

/// A string that is stored once and kept for the life of the process.
///
/// It is the address of a C string, and has that ABI. Compiled code compares two by comparing the
/// addresses, and a host function can take one as a parameter. Code that holds one is good only
/// in the process that made it.
///
/// ```
/// use ir_core::shading::InternedStr;
///
/// let name = InternedStr::new("diffuse");
/// assert_eq!(name, InternedStr::new(&"DIFFUSE".to_lowercase()));
/// assert_eq!(name.as_str(), "diffuse");
/// ```
#[doc(alias = "ustring")]
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct InternedStr(usize);

#[derive(Default)]
struct Table {
    by_text: FxHashMap<&'static str, InternedStr>,
    by_address: FxHashMap<InternedStr, &'static str>,
}

static TABLE: LazyLock<RwLock<Table>> = LazyLock::new(RwLock::default);

impl InternedStr {
    /// The one copy of `text`.
    pub fn new(text: &str) -> Self {
        if let Some(&known) = TABLE.read().unwrap_or_else(PoisonError::into_inner).by_text.get(text)
        {
            return known;
        }
        let mut table = TABLE.write().unwrap_or_else(PoisonError::into_inner);
        // Another thread may have added it between the two locks.
        table.by_text.get(text).copied().unwrap_or_else(|| {
            let stored: &'static str = format!("{text}\0").leak();
            let (interned, text) =
                (Self(stored.as_ptr().expose_provenance()), &stored[..text.len()]);
            table.by_text.insert(text, interned);
            table.by_address.insert(interned, text);
            interned
        })
    }

    /// The text. If compiled code made up the address, such as by zeroing a variable, it is empty.
    pub fn as_str(self) -> &'static str {
        let table = TABLE.read().unwrap_or_else(PoisonError::into_inner);
        table.by_address.get(&self).copied().unwrap_or_default()
    }

    /// The address of the text, which ends with a NUL.
    pub fn as_ptr(self) -> *const std::ffi::c_char {
        std::ptr::with_exposed_provenance(self.0)
    }
}

impl fmt::Display for InternedStr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

impl fmt::Debug for InternedStr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self.as_str(), f)
    }
}
