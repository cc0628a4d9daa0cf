//! Buffers and arguments for the devices that run in the caller's process.

use std::fmt;
use std::ops::{DerefMut, Range};
use std::sync::{Mutex, MutexGuard, PoisonError};

use smallvec::SmallVec;

use crate::buffer::check_copy;
use crate::internal::Memory;
use crate::{Arg, DeviceError, ImageLayout, Sampler, Signature};

/// An item for each argument. Most launches are too quick to afford an allocation for it.
type PerArg<T> = SmallVec<[T; 8]>;

/// A launch's arguments, checked and resolved to host memory. Its buffers stay locked while it
/// lives.
#[derive(Debug)]
#[non_exhaustive]
pub struct HostArgs<'a> {
    /// One entry for each parameter.
    pub args: PerArg<HostArg<'a>>,
    /// Each distinct allocation or slice. Arguments that share an allocation share a region.
    pub regions: PerArg<Region<'a>>,
}

/// What one parameter receives.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum HostArg<'a> {
    /// A value's bytes. A vector of three may lack its padding lane.
    Value(&'a [u8]),
    /// A pointer to the start of `bytes` in a region.
    Memory {
        /// An index into [`HostArgs::regions`].
        region: usize,
        /// The part of the region that the kernel may touch.
        bytes: Range<usize>,
    },
    /// A null pointer.
    Null,
    /// This many bytes of local memory.
    Local(u64),
    /// An image.
    Image {
        /// Its size and format.
        layout: ImageLayout,
        /// An index into [`HostArgs::regions`].
        region: usize,
        /// The part of the region that holds its texels, and is just as large.
        bytes: Range<usize>,
    },
    /// A sampler.
    Sampler(Sampler),
}

impl<'a> HostArgs<'a> {
    /// The bytes of the argument at this position, if it is a value.
    pub fn value(&self, position: u32) -> Option<&'a [u8]> {
        if let HostArg::Value(bytes) = self.args.get(position as usize)? {
            Some(bytes)
        } else {
            None
        }
    }

    /// Checks `args` against `signature`, and waits until no one else uses their buffers.
    pub fn bind(signature: &Signature, args: &'a mut [Arg<'_>]) -> Result<Self, DeviceError> {
        signature.check_args(args)?;
        let mut memories = PerArg::new();
        for (param, arg) in signature.params.iter().zip(&*args) {
            if let Arg::Buffer { buffer, .. } = *arg.memory() {
                let foreign = || param.mismatch("a buffer of another device");
                memories.push(buffer.memory::<HostMemory>().ok_or_else(foreign)?);
            }
        }
        // Locking in one order everywhere rules out deadlock between concurrent launches.
        memories.sort_by_key(|&memory| std::ptr::from_ref(memory));
        memories.dedup_by_key(|memory| std::ptr::from_ref(*memory));
        let mut regions: PerArg<_> =
            memories.iter().map(|memory| Region(Access::Locked(memory.lock()))).collect();
        let args = args.iter_mut().map(|arg| resolve(arg, &memories, &mut regions)).collect();
        Ok(Self { args, regions })
    }
}

/// What `arg` gives its parameter. The first `regions` are those of `memories`, and a slice adds one.
fn resolve<'a>(
    arg: &'a mut Arg<'_>,
    memories: &[&HostMemory],
    regions: &mut PerArg<Region<'a>>,
) -> HostArg<'a> {
    let mut borrow = |access| {
        regions.push(Region(access));
        let region = regions.len() - 1;
        HostArg::Memory { region, bytes: 0..regions[region].bytes().len() }
    };
    match arg {
        Arg::Value { bytes, .. } => HostArg::Value(bytes),
        Arg::Buffer { buffer, .. } => {
            let own = buffer.memory::<HostMemory>().map(std::ptr::from_ref);
            let region = memories.partition_point(|&other| Some(std::ptr::from_ref(other)) < own);
            let start = buffer.offset() as usize;
            HostArg::Memory { region, bytes: start..start + buffer.size() as usize }
        }
        Arg::Slice { bytes, .. } => borrow(Access::Shared(bytes)),
        Arg::SliceMut { bytes, .. } => borrow(Access::Exclusive(bytes)),
        Arg::Null => HostArg::Null,
        Arg::Local(bytes) => HostArg::Local(*bytes),
        Arg::Image { layout, texels } => match resolve(texels, memories, regions) {
            HostArg::Memory { region, bytes } => HostArg::Image { layout: *layout, region, bytes },
            _ => unreachable!("an image's texels were checked to be memory"),
        },
        Arg::Sampler(sampler) => HostArg::Sampler(*sampler),
    }
}

/// Memory that a launch holds.
pub struct Region<'a>(Access<'a>);

enum Access<'a> {
    Shared(&'a [u8]),
    Exclusive(&'a mut [u8]),
    Locked(MutexGuard<'a, Storage>),
}

impl Region<'_> {
    /// Its bytes.
    pub fn bytes(&self) -> &[u8] {
        match &self.0 {
            Access::Shared(bytes) => bytes,
            Access::Exclusive(bytes) => bytes,
            Access::Locked(storage) => storage,
        }
    }

    /// Its bytes, unless it is a read-only slice.
    pub fn bytes_mut(&mut self) -> Option<&mut [u8]> {
        match &mut self.0 {
            Access::Shared(_) => None,
            Access::Exclusive(bytes) => Some(bytes),
            Access::Locked(storage) => Some(storage),
        }
    }
}

impl fmt::Debug for Region<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Region({} bytes)", self.bytes().len())
    }
}

type Storage = Box<dyn DerefMut<Target = [u8]> + Send>;

/// An allocation in the caller's process. Every device that runs there can use it.
pub struct HostMemory {
    storage: Mutex<Storage>,
    size: u64,
}

impl HostMemory {
    /// Zeroed memory from the global allocator, with no particular alignment.
    pub fn zeroed(bytes: u64) -> Result<Self, DeviceError> {
        let storage = usize::try_from(bytes).ok().and_then(|n| bytemuck::try_zeroed_vec(n).ok());
        Ok(Self::new(storage.ok_or(DeviceError::OutOfMemory { bytes })?))
    }

    /// Takes over a `Vec<u8>`, a mapping or any other owner of bytes.
    pub fn new(storage: impl DerefMut<Target = [u8]> + Send + 'static) -> Self {
        Self { size: storage.len() as u64, storage: Mutex::new(Box::new(storage)) }
    }

    fn lock(&self) -> MutexGuard<'_, Storage> {
        // Plain bytes have no invariant that a panic could have broken.
        self.storage.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Memory for HostMemory {
    fn size(&self) -> u64 {
        self.size
    }

    fn read(&self, offset: u64, bytes: &mut [u8]) -> Result<(), DeviceError> {
        check_copy(offset, bytes, self.size)?;
        bytes.copy_from_slice(&self.lock()[offset as usize..][..bytes.len()]);
        Ok(())
    }

    fn write(&self, offset: u64, bytes: &[u8]) -> Result<(), DeviceError> {
        check_copy(offset, bytes, self.size)?;
        self.lock()[offset as usize..][..bytes.len()].copy_from_slice(bytes);
        Ok(())
    }
}

impl fmt::Debug for HostMemory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "HostMemory({} bytes)", self.size)
    }
}
