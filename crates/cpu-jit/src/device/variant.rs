//! A kernel's machine code for one set of assumptions, from LLVM or from the disk cache.
#![allow(unsafe_code)]

use std::hash::Hash;

use ir_core::abi::LaunchDescription;
use ir_core::internal::cache::{Cache, Key};
use spmd_vectorize::WorkerMemory;

use crate::pipeline::Compiled;
use crate::{Code, Engine, Isa, Result};

pub(super) struct Variant {
    /// Keeps the entry mapped.
    _code: Code,
    entry: usize,
    pub(super) memory: WorkerMemory,
    /// Its hidden arguments depend on the checks that it has.
    pub(super) description: LaunchDescription,
}

impl Variant {
    /// `inputs` must be all that `compile` depends on.
    pub(super) fn new(
        isa: Isa,
        inputs: impl Hash,
        compile: impl FnOnce() -> Result<Compiled>,
    ) -> Result<Self> {
        let target = isa.target_machine();
        let entry = Cache::from_env().map(|cache| (cache, Key::of(("cpu", &target, inputs))));
        if let Some(found) = entry.as_ref().and_then(|(cache, key)| Self::recall(cache, key)) {
            return Ok(found);
        }
        let Compiled { module, description, vectorized } = compile()?;
        let object = module.into_object(&target)?;
        if let Some((cache, key)) = entry {
            let memory = vectorized.memory.to_words();
            let json = description.to_json();
            cache.put(&key, [&object, json.as_bytes(), bytemuck::bytes_of(&memory)]);
        }
        // SAFETY: the object comes straight from LLVM.
        unsafe { Self::load(&object, vectorized.memory, description) }
    }

    fn recall(cache: &Cache, key: &Key) -> Option<Self> {
        let [object, json, memory] = cache.get(key)?;
        let description = LaunchDescription::from_json(str::from_utf8(&json).ok()?).ok()?;
        let memory = WorkerMemory::from_words(bytemuck::try_pod_read_unaligned(&memory).ok()?);
        // SAFETY: the entry's checksum shows that this is the object that LLVM made for this key.
        unsafe { Self::load(&object, memory, description) }.ok()
    }

    /// # Safety
    ///
    /// The object is what the pipeline made along with the other two.
    unsafe fn load(
        object: &[u8],
        memory: WorkerMemory,
        description: LaunchDescription,
    ) -> Result<Self> {
        // SAFETY: loading such an object runs none of its code.
        let code = unsafe { Engine::new().load(object) }?;
        let entry = code.address(&description.entry)?.expose_provenance();
        Ok(Self { _code: code, entry, memory, description })
    }

    /// The address of the entry function, which is valid while the variant lives.
    pub(super) fn entry(&self) -> *const u8 {
        std::ptr::with_exposed_provenance(self.entry)
    }
}
