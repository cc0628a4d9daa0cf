//! What a call may do to memory, by the attributes of the call and of its callee.

use crate::{Attributes, Inst};

/// Whether something may read and may write.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[doc(alias("isReadOnly", "isWriteOnly", "isReadNone"))]
pub struct MemoryEffects {
    /// It may read.
    pub reads: bool,
    /// It may write.
    pub writes: bool,
}

/// LLVM packs `memory(...)` as a read bit and a write bit for each kind of memory.
const ARGUMENTS: u64 = 0b11;
const INACCESSIBLE: u64 = 0b11 << 2;
const ERRNO: u64 = 0b11 << 4;
const READ_BITS: u64 = 0x5555;

impl MemoryEffects {
    /// What `call` may do to any memory.
    ///
    /// ```
    /// use ir_core::{Module, analysis::MemoryEffects};
    ///
    /// let module = Module::parse("f.ll", "declare i64 @length(ptr) memory(argmem: read)
    ///     define void @f(ptr %text) { call i64 @length(ptr %text) ret void }")?;
    /// let call = module.function("f").unwrap().insts()[0];
    /// assert_eq!(MemoryEffects::of_call(call), MemoryEffects { reads: true, writes: false });
    /// assert!(!MemoryEffects::beyond_arguments(call).reads);
    /// # Ok::<(), ir_core::Error>(())
    /// ```
    pub fn of_call(call: Inst<'_>) -> Self {
        Self::within(call, u64::MAX)
    }

    /// What `call` may do to the module's memory other than through its arguments, `errno` aside.
    pub fn beyond_arguments(call: Inst<'_>) -> Self {
        Self::within(call, !(ARGUMENTS | INACCESSIBLE | ERRNO))
    }

    /// What `call` may do through its argument at `index`.
    pub fn of_argument(call: Inst<'_>, index: usize) -> Self {
        let has = |name| attribute_sets(call).any(|set| set.of_param(index).has(name));
        let (all, unused) = (Self::within(call, ARGUMENTS), has("readnone"));
        Self {
            reads: all.reads && !unused && !has("writeonly"),
            writes: all.writes && !unused && !has("readonly") && !has("byval"),
        }
    }

    fn within(call: Inst<'_>, kinds: u64) -> Self {
        let limits = attribute_sets(call).filter_map(|set| set.int("memory"));
        let bits = limits.fold(kinds, |bits, limit| bits & limit);
        Self { reads: bits & READ_BITS != 0, writes: bits & (READ_BITS << 1) != 0 }
    }
}

/// Whether `call` keeps no copy of its argument at `index`.
#[doc(alias = "isNoCapture")]
pub fn is_no_capture(call: Inst<'_>, index: usize) -> bool {
    let promises = |set: Attributes<'_>| set.int("captures") == Some(0) || set.has("byval");
    attribute_sets(call).any(|set| promises(set.of_param(index)))
}

fn attribute_sets(call: Inst<'_>) -> impl Iterator<Item = Attributes<'_>> {
    [call.attributes()].into_iter().chain(call.callee().map(|callee| callee.attributes()))
}
