//! Loaded code, and its lifetime.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError, Weak};

use super::prototype::{Prototypes, RustSignature};
use super::scope::Charge;
use super::{Engine, FnSignature, JitFunction};
use crate::debug::{DebuggerEntry, Symbolizer};
use crate::loader::Image;
use crate::{Error, Frame, Result};

/// All code that is in memory, by its first address.
static LOADED: Mutex<BTreeMap<usize, Weak<Loaded>>> = Mutex::new(BTreeMap::new());
static ANY_LOADED: AtomicBool = AtomicBool::new(false);

/// A handle on loaded code. Its memory is freed when the last clone, and the last
/// [`JitFunction`] in it, is dropped.
#[derive(Clone)]
pub struct Code(Arc<Loaded>);

/// The fields are dropped in this order, so the debugger forgets the code before it goes.
struct Loaded {
    _debugger: Option<DebuggerEntry>,
    image: Image,
    symbolizer: Symbolizer,
    prototypes: Prototypes,
    _resolvers: Box<dyn Send + Sync>,
    _charge: Charge,
}

impl Code {
    pub(super) fn new(image: Image, prototypes: Prototypes, engine: &Engine) -> Self {
        let range = image.range();
        let loaded = Arc::new(Loaded {
            _debugger: engine.options.debugger.then(|| DebuggerEntry::new(image.object.clone())),
            symbolizer: Symbolizer::new(image.object.clone()),
            image,
            prototypes,
            _resolvers: Box::new(engine.symbols.keep_alive()),
            _charge: engine.account.charge(range.len()),
        });
        let mut all = LOADED.lock().unwrap_or_else(PoisonError::into_inner);
        all.insert(range.start, Arc::downgrade(&loaded));
        ANY_LOADED.store(true, Ordering::Relaxed);
        Self(loaded)
    }

    /// The exported function `name`, if its type in IR matches `F`.
    ///
    /// `F` is written as a plain function pointer, such as `fn(*const f32, i32) -> bool`. The
    /// call uses C's convention all the same.
    #[doc(alias = "getPointerToFunction")]
    pub fn function<F: FnSignature>(&self, name: &str) -> Result<JitFunction<F>> {
        let address = self.address(name)?.expose_provenance();
        let prototype = self.0.prototypes.get(name).ok_or_else(|| Error::Untyped(name.into()))?;
        prototype.check(name, RustSignature::of::<F>())?;
        Ok(JitFunction::new(self.clone(), address))
    }

    /// The address of an exported function or variable. It is valid while a handle lives.
    pub fn address(&self, name: &str) -> Result<*const u8> {
        let address = self.0.image.exports.get(name);
        let address = address.ok_or_else(|| Error::UnknownSymbol(name.into()))?;
        Ok(std::ptr::with_exposed_provenance(*address))
    }

    /// The addresses of the code and its data.
    pub fn range(&self) -> Range<usize> {
        self.0.image.range()
    }

    /// The function that the instruction at `address` belongs to, and then each that it was inlined
    /// into. There are none if no function of this code is there. See also [`locate`](crate::locate).
    pub fn frames(&self, address: usize) -> Vec<Frame> {
        self.0.symbolizer.frames(address)
    }

    pub(super) fn symbolizer(&self) -> &Symbolizer {
        &self.0.symbolizer
    }
}

/// The code that takes up `address`.
pub(crate) fn code_at(address: usize) -> Option<Code> {
    let all = LOADED.lock().unwrap_or_else(PoisonError::into_inner);
    let candidate = all.range(..=address).next_back()?.1.clone();
    // Dropping the last handle takes the lock too.
    drop(all);
    candidate.upgrade().map(Code).filter(|code| code.range().contains(&address))
}

/// Whether this process has ever loaded code. A signal handler may ask.
pub(crate) fn any_code_was_loaded() -> bool {
    ANY_LOADED.load(Ordering::Relaxed)
}

impl Drop for Loaded {
    fn drop(&mut self) {
        LOADED.lock().unwrap_or_else(PoisonError::into_inner).remove(&self.image.range().start);
    }
}

impl fmt::Debug for Code {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Code({:#x}..{:#x})", self.range().start, self.range().end)
    }
}
