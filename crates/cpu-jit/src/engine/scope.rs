//! An engine's share of JIT memory: how much it is, and scopes that hold on to it.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, PoisonError, Weak};

use super::{Code, Engine};

/// Keeps all that an engine compiles in memory, for programs that pass raw addresses around.
///
/// Scopes of one engine may overlap. What was compiled during any of them is released when the
/// last ends, and is freed then unless it has other handles.
///
/// ```
/// let engine = cpu_jit::Engine::new();
/// let scope = engine.scope();
/// let module = ir_core::Module::parse("f.ll", "define void @f() { ret void }")?;
/// let address = engine.compile(module)?.address("f")?;
/// assert!(engine.bytes_held() > 0);
/// drop(scope);
/// assert_eq!(engine.bytes_held(), 0);
/// # Ok::<(), cpu_jit::Error>(())
/// ```
#[doc(alias = "ScopedJitMemoryUser")]
#[derive(Clone, Debug)]
#[must_use = "the scope ends when it is dropped"]
pub struct MemoryScope {
    _retained: Arc<Retained>,
}

type Retained = Mutex<Vec<Code>>;

/// What an engine and its clones share.
#[derive(Debug, Default)]
pub(super) struct Account {
    bytes: AtomicUsize,
    retained: Mutex<Weak<Retained>>,
}

/// Bytes that count against an account until this is dropped.
pub(super) struct Charge(Arc<Account>, usize);

impl Engine {
    /// The bytes of code and data that this engine and its clones have loaded and that are still
    /// in memory, in whole pages. See also [`total_bytes_held`](crate::total_bytes_held).
    pub fn bytes_held(&self) -> usize {
        self.account.bytes.load(Ordering::Relaxed)
    }

    /// Starts a scope that keeps what this engine and its clones compile from now on.
    pub fn scope(&self) -> MemoryScope {
        let mut current = self.account.retained.lock().unwrap_or_else(PoisonError::into_inner);
        let retained = current.upgrade().unwrap_or_default();
        *current = Arc::downgrade(&retained);
        MemoryScope { _retained: retained }
    }
}

impl Account {
    pub(super) fn retain(&self, code: &Code) {
        let retained = self.retained.lock().unwrap_or_else(PoisonError::into_inner).upgrade();
        if let Some(retained) = retained {
            retained.lock().unwrap_or_else(PoisonError::into_inner).push(code.clone());
        }
    }

    pub(super) fn charge(self: &Arc<Self>, bytes: usize) -> Charge {
        self.bytes.fetch_add(bytes, Ordering::Relaxed);
        Charge(Arc::clone(self), bytes)
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        self.0.bytes.fetch_sub(self.1, Ordering::Relaxed);
    }
}
