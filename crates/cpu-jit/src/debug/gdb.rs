//! GDB's JIT interface, which lldb speaks too.
//!
//! The process keeps a list of object files under a well-known name, and calls an empty function
//! after each change. The debugger has a breakpoint on it. libLLVM exports both, so they are found
//! even in a stripped program.
#![allow(unsafe_code)]

use std::ptr;
use std::sync::{Arc, Mutex, PoisonError};

const REGISTER: u32 = 1;
const UNREGISTER: u32 = 2;

#[repr(C)]
struct Entry {
    next: *mut Entry,
    previous: *mut Entry,
    object: *const u8,
    len: u64,
}

#[repr(C)]
struct Descriptor {
    version: u32,
    action: u32,
    relevant: *mut Entry,
    first: *mut Entry,
}

unsafe extern "C" {
    static mut __jit_debug_descriptor: Descriptor;
    fn __jit_debug_register_code();
}

static LIST: Mutex<()> = Mutex::new(());

/// An object file that is on the debugger's list until this is dropped.
pub(crate) struct DebuggerEntry {
    entry: *mut Entry,
    _object: Arc<[u8]>,
}

// SAFETY: the entry is only touched under `LIST`.
unsafe impl Send for DebuggerEntry {}
// SAFETY: a shared reference gives no access to anything.
unsafe impl Sync for DebuggerEntry {}

impl DebuggerEntry {
    pub(crate) fn new(object: Arc<[u8]>) -> Self {
        let _list = LIST.lock().unwrap_or_else(PoisonError::into_inner);
        let (start, len) = (object.as_ptr(), object.len() as u64);
        // SAFETY: the list is locked, and each entry on it is live.
        unsafe {
            let next = __jit_debug_descriptor.first;
            let entry = Entry { next, previous: ptr::null_mut(), object: start, len };
            let entry = Box::into_raw(Box::new(entry));
            if !next.is_null() {
                (*next).previous = entry;
            }
            __jit_debug_descriptor.first = entry;
            notify(REGISTER, entry);
            Self { entry, _object: object }
        }
    }
}

impl Drop for DebuggerEntry {
    fn drop(&mut self) {
        let _list = LIST.lock().unwrap_or_else(PoisonError::into_inner);
        // SAFETY: the list is locked, each entry on it is live, and this one came from a box.
        unsafe {
            let Entry { next, previous, .. } = *self.entry;
            if !next.is_null() {
                (*next).previous = previous;
            }
            if previous.is_null() {
                __jit_debug_descriptor.first = next;
            } else {
                (*previous).next = next;
            }
            notify(UNREGISTER, self.entry);
            drop(Box::from_raw(self.entry));
        }
    }
}

/// # Safety
/// The list is locked.
unsafe fn notify(action: u32, entry: *mut Entry) {
    // SAFETY: the caller holds the lock, and the function does nothing.
    unsafe {
        (__jit_debug_descriptor.action, __jit_debug_descriptor.relevant) = (action, entry);
        __jit_debug_register_code();
    }
}
