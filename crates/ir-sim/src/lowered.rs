//! Runs what a GPU's back end has lowered, as that GPU would: from a grid and the bytes of its
//! parameters, on memory whose addresses stay the same from one dispatch to the next.

use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use ir_core::Function;
use kernel_abi::internal::{Dispatch, Memory};
use kernel_abi::{DeviceError, NdRange};

use crate::object::{ALLOCATION_WINDOWS, ObjectId, address_of};
use crate::{SimKernel, machine};

/// An entry point that [`Sim::compile_lowered`](crate::Sim::compile_lowered) has decoded.
///
/// It reports what a GPU would fault or hang on. It does not look for races or for uninitialised
/// output, since an optimiser may add harmless ones.
#[derive(Debug)]
pub struct LoweredKernel {
    kernel: SimKernel,
    /// The size of each parameter.
    param_bytes: Vec<u64>,
}

impl LoweredKernel {
    pub(crate) fn new(kernel: SimKernel, entry: Function<'_>) -> Self {
        let size = |(index, param): (usize, ir_core::Value<'_>)| {
            crate::decode::passed_in_memory(entry, index).unwrap_or(param.ty()).size()
        };
        Self { kernel, param_bytes: entry.params().into_iter().enumerate().map(size).collect() }
    }

    /// The bytes of local memory that the module's own variables take, without padding.
    pub fn local_bytes(&self) -> u64 {
        let objects = self.kernel.code.objects.iter();
        objects.filter(|it| it.space == ir_core::AddressSpace::Local).map(|it| it.size).sum()
    }

    /// Runs a grid. The kernel can reach the `allocations`, each with the name that findings give
    /// it. A local variable of no size stands for the dispatch's local memory.
    pub fn dispatch(
        &self,
        dispatch: &Dispatch,
        allocations: &[(&str, &Allocation)],
    ) -> Result<(), DeviceError> {
        let (kernel, signature) = (&self.kernel, &self.kernel.description.signature);
        let given: Vec<_> = dispatch.params.iter().map(|bytes| bytes.len() as u64).collect();
        if given != self.param_bytes {
            return Err(DeviceError::Description(format!(
                "the parameters of `{}` have {:?} bytes, but the launch gives {given:?}",
                signature.name, self.param_bytes
            )));
        }
        let local = dispatch.local.map(|size| size as usize);
        let global = [0, 1, 2].map(|axis| dispatch.groups[axis] as usize * local[axis]);
        let dims = global.iter().rposition(|&size| size != 1).unwrap_or(0) + 1;
        let range = NdRange::new(&global[..dims]).with_local(&local[..dims]);
        let geometry = range.resolve(signature, &kernel.limits)?;

        // Locking in one order everywhere rules out deadlock between concurrent dispatches.
        let mut allocations = allocations.to_vec();
        allocations.sort_by_key(|&(_, it)| (it.window, std::ptr::from_ref(it)));
        allocations.dedup_by_key(|&mut (_, it)| std::ptr::from_ref(it));
        let mut locked: Vec<_> = allocations
            .into_iter()
            .map(|(name, it)| Locked { name, window: it.window, bytes: it.lock() })
            .collect();
        machine::dispatch(kernel, geometry, dispatch, &mut locked)
    }
}

/// An allocation that a dispatch holds.
pub(crate) struct Locked<'a> {
    pub(crate) name: &'a str,
    pub(crate) window: ObjectId,
    pub(crate) bytes: MutexGuard<'a, Vec<u8>>,
}

/// Memory of a simulated GPU, with an address of its own.
pub struct Allocation {
    window: ObjectId,
    size: u64,
    bytes: Mutex<Vec<u8>>,
}

impl Allocation {
    /// Zeroed memory, at a multiple of any alignment.
    pub fn zeroed(size: u64) -> Result<Self, DeviceError> {
        static COUNT: AtomicU32 = AtomicU32::new(0);
        let mut bytes = Vec::new();
        let len = usize::try_from(size).unwrap_or(usize::MAX);
        bytes.try_reserve_exact(len).map_err(|_| DeviceError::OutOfMemory { bytes: size })?;
        bytes.resize(len, 0);
        let number = COUNT.fetch_add(1, Ordering::Relaxed) % ALLOCATION_WINDOWS.len() as u32;
        Ok(Self { window: ALLOCATION_WINDOWS.start + number, size, bytes: Mutex::new(bytes) })
    }

    /// Where kernels see its first byte.
    pub fn address(&self) -> u64 {
        address_of(self.window, 64).unwrap_or(0)
    }

    fn lock(&self) -> MutexGuard<'_, Vec<u8>> {
        self.bytes.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn with_range(
        &self,
        start: u64,
        len: usize,
        copy: impl FnOnce(&mut [u8]),
    ) -> Result<(), DeviceError> {
        let end = start.saturating_add(len as u64);
        let refusal = DeviceError::BufferRange { start, end, len: self.size };
        self.lock().get_mut(start as usize..end as usize).map(copy).ok_or(refusal)
    }
}

impl Memory for Allocation {
    fn size(&self) -> u64 {
        self.size
    }

    fn read(&self, offset: u64, bytes: &mut [u8]) -> Result<(), DeviceError> {
        self.with_range(offset, bytes.len(), |own| bytes.copy_from_slice(own))
    }

    fn write(&self, offset: u64, bytes: &[u8]) -> Result<(), DeviceError> {
        self.with_range(offset, bytes.len(), |own| own.copy_from_slice(bytes))
    }
}

impl std::fmt::Debug for Allocation {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Allocation({} bytes at {:#x})", self.size, self.address())
    }
}
