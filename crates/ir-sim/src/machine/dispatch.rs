//! One dispatch of lowered code, whose pointers come as plain addresses.

use std::mem::take;

use ir_core::AddressSpace;
use kernel_abi::internal::{Dispatch, HostArg};
use kernel_abi::{DeviceError, Geometry};

use super::Machine;
use crate::SimKernel;
use crate::lowered::Locked;
use crate::object::{Content, Object, ObjectId, Role, address_of};

/// Runs a grid on the allocations' own bytes.
pub(crate) fn dispatch(
    kernel: &SimKernel,
    geometry: Geometry,
    dispatch: &Dispatch,
    allocations: &mut [Locked<'_>],
) -> Result<(), DeviceError> {
    let mut machine = Machine::bare(kernel, geometry, Vec::new());
    machine.allocate_variables(&Vec::new());
    for (slot, bytes) in kernel.code.params.iter().zip(&dispatch.params) {
        machine.bind(slot, &HostArg::Value(bytes));
    }
    for object in &mut machine.objects {
        if object.space == AddressSpace::Local && object.size == 0 {
            object.size = dispatch.local_bytes;
        }
    }
    machine.allocate_local_memory()?;
    machine.check_group_state()?;

    let first = machine.storages.len();
    allocations.iter_mut().for_each(|allocation| machine.map(allocation));
    machine.run_groups();
    for (allocation, storage) in allocations.iter_mut().zip(&mut machine.storages[first..]) {
        *allocation.bytes = take(&mut storage.bytes);
    }
    machine.report_findings()
}

impl Machine<'_> {
    /// Takes an allocation's bytes, as an object at the allocation's address.
    fn map(&mut self, allocation: &mut Locked<'_>) {
        let (id, content) = (self.objects.len() as ObjectId, Content::All(Role::Padding));
        let object = Object::new(allocation.name.to_owned(), AddressSpace::Global, 0, content);
        let address = address_of(allocation.window, 64).unwrap_or(0);
        self.objects.push(Object { address, ..object });
        self.allocations.insert(allocation.window, id);
        self.give_storage(id, take(&mut allocation.bytes));
    }
}
