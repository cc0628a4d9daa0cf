//! Program-scope variables: memory that a program's kernels share and that outlives a launch.
//!
//! Each kernel is compiled on its own, so such variables cannot live in a kernel's code. They are
//! laid out once for the whole program, and each device keeps one block with that layout for as
//! long as the program or any of its kernels exists.

use std::fmt;
use std::sync::{Arc, Mutex, PoisonError, Weak};

use serde::{Deserialize, Serialize};

use crate::DeviceError;

/// The layout and first contents of a program's block of variables.
///
/// Kernels belong to one program if they hold the same `Arc` of this.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ProgramVariables {
    /// The variables, by rising offset.
    #[doc(hidden)]
    pub variables: Vec<Variable>,
    /// Offsets in the block, and the bytes that are there at first. The rest are zero.
    #[doc(hidden)]
    pub data: Vec<(u64, Vec<u8>)>,
    /// The 8-byte pointers in the block that at first point into it.
    #[doc(hidden)]
    pub pointers: Vec<VariablePointer>,
}

/// One of [`ProgramVariables`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Variable {
    /// Its symbol in the kernel form.
    pub name: String,
    /// Where it starts in the block.
    pub offset: u64,
    /// Its size in bytes.
    pub size: u64,
    /// The power of two that its address is a multiple of.
    pub align: u32,
    /// Whether it is a constant, which is in the block because pointers join it to the others.
    pub read_only: bool,
}

/// A pointer to one of [`ProgramVariables`] in the first value of another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct VariablePointer {
    /// Where the pointer is in the block.
    pub offset: u64,
    /// The index of the variable that it points into.
    pub target: usize,
    /// How many bytes after that variable's start it points.
    pub addend: i64,
}

impl ProgramVariables {
    /// The block's size in bytes.
    pub fn bytes(&self) -> u64 {
        self.variables.last().map_or(0, |last| last.offset.saturating_add(last.size))
    }

    /// The power of two that the block's address must be a multiple of.
    pub fn align(&self) -> u32 {
        self.variables.iter().map(|variable| variable.align).max().unwrap_or(1)
    }

    /// Where in the block the variable of some index starts.
    pub fn offset_of(&self, index: usize) -> Option<u64> {
        Some(self.variables.get(index)?.offset)
    }

    /// The variable with this symbol.
    #[doc(hidden)]
    pub fn find(&self, name: &str) -> Option<&Variable> {
        self.variables.iter().find(|variable| variable.name == name)
    }

    /// Writes the first values into `block`, which is zeroed. `address_of` says where kernels will
    /// see the variable of some index.
    ///
    /// # Panics
    ///
    /// If `block` is shorter than [`bytes`](Self::bytes).
    pub fn initialize(&self, block: &mut [u8], address_of: impl Fn(usize) -> u64) {
        let mut write = |offset: u64, bytes: &[u8]| {
            block[offset as usize..][..bytes.len()].copy_from_slice(bytes);
        };
        self.data.iter().for_each(|(offset, bytes)| write(*offset, bytes));
        for pointer in &self.pointers {
            let address = address_of(pointer.target).wrapping_add_signed(pointer.addend);
            write(pointer.offset, &address.to_le_bytes());
        }
    }
}

/// A device's blocks of variables, one for each program, in whatever form `B` it keeps them.
pub struct VariableBlocks<B> {
    blocks: Mutex<Vec<(Weak<ProgramVariables>, Arc<B>)>>,
}

impl<B> Default for VariableBlocks<B> {
    fn default() -> Self {
        Self { blocks: Mutex::default() }
    }
}

impl<B> fmt::Debug for VariableBlocks<B> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("VariableBlocks").finish_non_exhaustive()
    }
}

impl<B> VariableBlocks<B> {
    /// The block of `program`, which `create` makes on first use. The blocks of programs that no
    /// longer exist are let go.
    pub fn get_or_create(
        &self,
        program: &Arc<ProgramVariables>,
        create: impl FnOnce() -> Result<B, DeviceError>,
    ) -> Result<Arc<B>, DeviceError> {
        let mut blocks = self.blocks.lock().unwrap_or_else(PoisonError::into_inner);
        blocks.retain(|(owner, _)| owner.strong_count() > 0);
        let key = Arc::downgrade(program);
        if let Some((_, block)) = blocks.iter().find(|(owner, _)| owner.ptr_eq(&key)) {
            return Ok(Arc::clone(block));
        }
        let block = Arc::new(create()?);
        blocks.push((key, Arc::clone(&block)));
        Ok(block)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_block_belongs_to_one_program_and_goes_with_it() {
        let blocks = VariableBlocks::default();
        let (first, twin) = (Arc::default(), Arc::default());
        let block = Arc::downgrade(&blocks.get_or_create(&first, || Ok(1)).unwrap());
        assert_eq!(*blocks.get_or_create(&twin, || Ok(2)).unwrap(), 2);
        assert_eq!(*blocks.get_or_create(&first, || Ok(3)).unwrap(), 1);
        drop(first);
        blocks.get_or_create(&twin, || Ok(4)).unwrap();
        assert!(block.upgrade().is_none());
    }
}
