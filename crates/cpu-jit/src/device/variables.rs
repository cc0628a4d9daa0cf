//! The blocks that hold programs' variables between launches.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use ir_core::abi::internal::VariableBlocks;
use ir_core::abi::{DeviceError, ProgramVariables};

use super::memory::Block;

/// One block for each program. A device's clones share them.
#[derive(Clone, Debug, Default)]
pub(super) struct Blocks(Arc<VariableBlocks<SharedVariables>>);

impl Blocks {
    pub(super) fn get(
        &self,
        program: &Arc<ProgramVariables>,
    ) -> Result<Arc<SharedVariables>, DeviceError> {
        self.0.get_or_create(program, || {
            let align = u64::from(program.align());
            let mut block = Block::guarded(program.bytes() + align)?;
            let address = block.address().next_multiple_of(align);
            let start = (address - block.address()) as usize;
            program
                .initialize(&mut block[start..], |index| address + program.variables[index].offset);
            Ok(SharedVariables(Mutex::new(Variables { _block: block, address })))
        })
    }
}

pub(super) struct SharedVariables(Mutex<Variables>);

impl SharedVariables {
    /// Waits until no other launch uses them.
    pub(super) fn lock(&self) -> MutexGuard<'_, Variables> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub(super) struct Variables {
    _block: Block,
    address: u64,
}

impl Variables {
    pub(super) fn address(&self) -> u64 {
        self.address
    }
}
