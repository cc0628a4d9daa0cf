//! Between a launch's arguments and the machine's own memory.

use ir_core::AddressSpace;
use kernel_abi::internal::{HostArg, HostArgs};
use kernel_abi::{DeviceError, Geometry};

use super::storage::Storage;
use super::{Clock, Findings, Machine, SavedVariables, WorkGroup};
use crate::SimKernel;
use crate::code::{Cell, ParamSlot};
use crate::object::ObjectId;

/// The most memory that the waiting work-items of a group may take, with their shadows.
const MAX_GROUP_STATE_BYTES: u64 = 4 << 30;

impl<'k> Machine<'k> {
    pub(super) fn new(
        kernel: &'k SimKernel,
        geometry: Geometry,
        args: &mut HostArgs<'_>,
        variables: &SavedVariables,
    ) -> Result<Self, DeviceError> {
        let regions = args.regions.iter().map(|region| Storage::holding(region.bytes().to_vec()));
        let mut machine = Self::bare(kernel, geometry, regions.collect());
        machine.allocate_variables(variables);
        for (slot, arg) in kernel.code.params.iter().zip(&args.args) {
            let is_lent_for_reading = match *arg {
                HostArg::Memory { region, .. } => args.regions[region].bytes_mut().is_none(),
                _ => false,
            };
            machine.bind(slot, arg);
            machine.objects[slot.object as usize].writable &= !is_lent_for_reading;
        }
        machine.allocate_scratch(args)?;
        machine.allocate_local_memory()?;
        machine.check_group_state()?;
        for object in machine.objects.iter().filter(|it| it.writable && it.size > 0) {
            if object.space != AddressSpace::Private {
                machine.storages[object.storage].history.is_kept = true;
            }
        }
        Ok(machine)
    }

    /// A machine with no argument bound and no variable allocated.
    pub(super) fn bare(kernel: &'k SimKernel, geometry: Geometry, storages: Vec<Storage>) -> Self {
        let code = &kernel.code;
        Self {
            kernel,
            code,
            geometry,
            objects: code.objects.clone(),
            storages,
            registers: code.registers.clone(),
            group: WorkGroup::default(),
            clock: Clock::new(kernel.description.sub_group_size),
            steps_left: 0,
            findings: Findings::default(),
            fault_record: vec![0; kernel.description.hidden.fault_record_words()],
            printed: Default::default(),
            images: Default::default(),
            allocations: Default::default(),
        }
    }

    pub(super) fn bind(&mut self, slot: &ParamSlot, arg: &HostArg<'_>) {
        let object = &mut self.objects[slot.object as usize];
        match *arg {
            HostArg::Value(bytes) if slot.object == 0 => {
                let value = Storage::holding(bytes.iter().copied().chain([0; 8]).collect());
                for (reg, part) in (slot.reg as usize..).zip(&slot.parts) {
                    if part.offset as usize <= bytes.len() {
                        self.registers[reg] = value.read(0, *part);
                    }
                }
                return;
            }
            HostArg::Sampler(sampler) => {
                self.registers[slot.reg as usize] = Cell::new(sampler.bits().into());
                return;
            }
            _ if slot.object == 0 => return,
            HostArg::Value(bytes) => self.give_storage(slot.object, bytes.to_vec()),
            HostArg::Memory { region, ref bytes } => {
                (object.storage, object.start) = (region, bytes.start);
                object.size = bytes.len() as u64;
                // A sub-range is only as aligned as its place in the buffer.
                object.address += bytes.start as u64 % 128;
            }
            HostArg::Image { layout, region, ref bytes } => {
                (object.storage, object.start, object.size) = (region, bytes.start, layout.bytes());
                self.images.insert(slot.object, layout);
            }
            HostArg::Null => object.address = 0,
            HostArg::Local(bytes) => object.size = bytes,
        }
        self.registers[slot.reg as usize] = self.pointer_to(slot.object);
    }

    pub(super) fn pointer_to(&self, origin: ObjectId) -> Cell {
        Cell { bits: self.objects[origin as usize].address, undefined: 0, origin }
    }

    pub(super) fn give_storage(&mut self, id: ObjectId, bytes: Vec<u8>) {
        let object = &mut self.objects[id as usize];
        (object.storage, object.size) = (self.storages.len(), bytes.len() as u64);
        self.storages.push(Storage::holding(bytes));
    }

    fn allocate_scratch(&mut self, args: &HostArgs<'_>) -> Result<(), DeviceError> {
        let groups = self.geometry.group_counts().iter().product();
        let hidden = &self.kernel.description.hidden;
        let size = hidden.scratch_size(self.geometry.global, |position| args.value(position));
        let bytes = size.bytes(groups, self.geometry.items()).unwrap_or(u64::MAX);
        let mut zeros = Vec::new();
        zeros.try_reserve_exact(bytes as usize).map_err(|_| DeviceError::OutOfMemory { bytes })?;
        zeros.resize(bytes as usize, 0);
        self.give_storage(self.code.scratch, zeros);
        Ok(())
    }

    pub(super) fn allocate_local_memory(&mut self) -> Result<(), DeviceError> {
        let locals = (0..).zip(&self.objects).filter(|(_, it)| it.space == AddressSpace::Local);
        let sizes: Vec<_> = locals.map(|(id, object)| (id, object.size)).collect();
        let needed = sizes.iter().map(|&(_, size)| size).fold(0, u64::saturating_add);
        check_limit("local memory", needed, self.kernel.limits.max_local_bytes)?;
        sizes.into_iter().for_each(|(id, size)| self.give_storage(id, vec![0; size as usize]));
        Ok(())
    }

    pub(super) fn check_group_state(&self) -> Result<(), DeviceError> {
        let each = self.code.private_bytes * Storage::SHADOW_FACTOR
            + size_of_val(&self.registers[..]) as u64;
        let waiting: u32 = if self.code.meets { self.geometry.local.iter().product() } else { 1 };
        let what = "simulating the private memory of a work-group";
        check_limit(what, each * u64::from(waiting), MAX_GROUP_STATE_BYTES)
    }

    pub(super) fn write_back(&self, args: &mut HostArgs<'_>) {
        for (region, storage) in args.regions.iter_mut().zip(&self.storages) {
            if let Some(bytes) = region.bytes_mut() {
                bytes.copy_from_slice(&storage.bytes);
            }
        }
    }
}

fn check_limit(what: &str, needed: u64, limit: u64) -> Result<(), DeviceError> {
    if needed <= limit {
        Ok(())
    } else {
        Err(DeviceError::Limit { what: what.into(), needed, limit })
    }
}
