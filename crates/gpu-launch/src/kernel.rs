//! A loaded kernel, and all of a launch that does not depend on the driver.
#![allow(unsafe_code)]

use std::fmt;
use std::sync::{Arc, Mutex};

use kernel_abi::{
    Arg, Device, DeviceError, Event, Executable, Geometry, LaunchDescription, Limits, NdRange,
    ProgramVariables, RawBuffer, Slot,
};

use crate::Gpu;
use crate::driver::{Launch, Loaded, RawArg};
use crate::staging::Staged;

/// A kernel that [`Gpu::load`] made. [`Executable`] launches it.
///
/// A launch returns before the kernel ends, unless it prints or borrows a slice for writing.
pub struct GpuKernel {
    gpu: Gpu,
    code: Box<dyn Loaded>,
    description: Arc<LaunchDescription>,
    limits: Limits,
    variables: Option<Arc<ProgramVariables>>,
    /// Fault records that are known to be zero, since allocating one costs more than a launch.
    clean_records: Arc<Mutex<Vec<RawBuffer>>>,
}

impl GpuKernel {
    pub(crate) fn new(gpu: Gpu, code: Box<dyn Loaded>, description: LaunchDescription) -> Self {
        let mut limits = gpu.info().limits.clone();
        limits.max_group_items = limits.max_group_items.min(code.max_group_items().unwrap_or(!0));
        limits.preferred_group_items = limits.preferred_group_items.min(limits.max_group_items);
        let variables = description.variables.clone().map(Arc::new);
        let description = Arc::new(description);
        Self { gpu, code, description, limits, variables, clean_records: Arc::default() }
    }

    /// Makes the kernel share its program-scope variables with the others that are given this very
    /// `Arc`. Otherwise it has its own.
    pub fn sharing_variables(self, program: &Arc<ProgramVariables>) -> Result<Self, DeviceError> {
        match &self.variables {
            None => Ok(self),
            Some(own) if own == program => {
                Ok(Self { variables: Some(Arc::clone(program)), ..self })
            }
            Some(_) => {
                let name = &self.description.signature.name;
                Err(DeviceError::Description(format!("`{name}` has another program's variables")))
            }
        }
    }

    fn fill(
        &self,
        slot: Slot,
        staged: &Staged,
        geometry: &Geometry,
    ) -> Result<RawArg, DeviceError> {
        let (gpu, hidden) = (&self.gpu, &self.description.hidden);
        let number = |value: u64| Ok(RawArg::Value(value.to_le_bytes().to_vec()));
        let buffer = match slot {
            Slot::BufferBytes(param) => return number(staged.size_of(param)),
            Slot::WritableBytes(param) => return number(staged.writable_size_of(param)),
            Slot::FaultRecord => match self.clean_records.lock().ok().and_then(|mut all| all.pop())
            {
                Some(record) => record,
                None => gpu.allocate(8 * hidden.fault_record_words() as u64)?,
            },
            Slot::Scratch => {
                let groups: u64 = geometry.group_counts().iter().product();
                let items = groups.saturating_mul(geometry.local.map(u64::from).iter().product());
                let value = |position: u32| match staged.args.get(position as usize)? {
                    RawArg::Value(bytes) => Some(&bytes[..]),
                    _ => None,
                };
                let size = hidden.scratch_size(geometry.global, value);
                gpu.allocate(size.bytes(groups, items).unwrap_or(u64::MAX))?
            }
            Slot::PrintfBuffer => {
                let table = self.description.printf.clone().unwrap_or_default();
                let buffer = gpu.allocate(table.buffer_bytes())?;
                buffer.write(bytemuck::cast_slice(&table.header()))?;
                buffer
            }
            Slot::Variables => {
                let Some(program) = &self.variables else { return Ok(RawArg::Null) };
                (*gpu.variables.get_or_create(program, || new_variables(gpu, program))?).clone()
            }
            other => unreachable!("{other:?} is new in kernel-abi, and has no case here"),
        };
        Ok(RawArg::Buffer(buffer))
    }
}

impl kernel_abi::internal::Sealed for GpuKernel {}

impl Executable for GpuKernel {
    fn description(&self) -> &LaunchDescription {
        &self.description
    }

    fn start(&self, range: &NdRange, args: &mut [Arg<'_>]) -> Result<Event, DeviceError> {
        if !self.description.checked {
            return Err(DeviceError::Unchecked { kernel: self.description.signature.name.clone() });
        }
        // SAFETY: checked code has no undefined behaviour, whatever its range and arguments.
        unsafe { self.start_unchecked(range, args) }
    }

    unsafe fn start_unchecked(
        &self,
        range: &NdRange,
        args: &mut [Arg<'_>],
    ) -> Result<Event, DeviceError> {
        let (description, hidden) = (Arc::clone(&self.description), &self.description.hidden);
        let geometry = range.resolve(&description.signature, &self.limits)?;
        let mut staged = Staged::new(&self.gpu, &description, args)?;
        let slots = hidden.slots.iter().map(|&slot| self.fill(slot, &staged, &geometry));
        let slots = slots.collect::<Result<Vec<_>, _>>()?;
        let buffer_of = |wanted| match &slots[hidden.slots.iter().position(|&s| s == wanted)?] {
            RawArg::Buffer(buffer) => Some(buffer.clone()),
            _ => None,
        };
        let (record, printed) = (buffer_of(Slot::FaultRecord), buffer_of(Slot::PrintfBuffer));

        let mut launch =
            Launch { geometry, args: std::mem::take(&mut staged.args), indirect: Vec::new() };
        launch.indirect.clone_from(&staged.indirect);
        launch
            .args
            .extend(slots.into_iter().chain(hidden.range.iter().copied().map(RawArg::Range)));
        // SAFETY: staging has checked the arguments, and the caller vouches for the kernel.
        let mut event = unsafe { self.code.dispatch(launch) }?;

        if staged.has_results() || printed.is_some() {
            event = Event::finished(event.wait()?);
            staged.copy_back(args)?;
            if let Some((table, buffer)) = description.printf.as_ref().zip(printed) {
                table.decode(&buffer.typed().to_vec()?).print(&self.gpu.printer);
            }
        }
        let Some(record) = record else { return Ok(event) };
        let clean_records = Arc::clone(&self.clean_records);
        Ok(Event::pending(move || {
            let elapsed = event.wait()?;
            let words = record.clone().typed().to_vec()?;
            if let Some(fault) = description.hidden.fault(&words, |param| staged.size_of(param)) {
                return Err(Box::new(fault).into());
            }
            if let Ok(mut all) = clean_records.lock() {
                all.push(record);
            }
            Ok(elapsed)
        }))
    }
}

fn new_variables(gpu: &Gpu, program: &ProgramVariables) -> Result<RawBuffer, DeviceError> {
    let align = u64::from(program.align().max(1));
    let block = gpu.allocate(program.bytes().saturating_add(align))?;
    let address = gpu.driver.variables_address(&block);
    if address.is_none() && !program.pointers.is_empty() {
        let name = &gpu.info().name;
        let why = format!("on `{name}`, a program-scope variable cannot start as a pointer");
        return Err(DeviceError::Unsupported(why));
    }
    let address = address.unwrap_or(0);
    let aligned = address.next_multiple_of(align);
    let block = block.slice(aligned - address, program.bytes())?;
    let mut bytes = vec![0; program.bytes() as usize];
    program.initialize(&mut bytes, |index| aligned + program.variables[index].offset);
    block.write(&bytes)?;
    Ok(block)
}

impl fmt::Debug for GpuKernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "GpuKernel({} on {})", self.description.signature, self.gpu.info().name)
    }
}

#[cfg(test)]
mod tests;
