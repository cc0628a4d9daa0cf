//! IGC names a resource in a pointer's address space.
//!
//! ```text
//! bits 0-15: the buffer's number    bits 16-20: its type, plus one    bit 21: indirect
//! ```

use serde::Serialize;

/// How a resource is reached. The numbers are IGC's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum BufferType {
    /// A bound constant buffer.
    ConstantBuffer,
    /// A bound buffer or image that can be written: an unordered-access view.
    Uav,
    /// A bound read-only texture.
    Resource,
    /// Shared local memory.
    Slm,
    /// A pointer.
    Pointer,
    /// A writable resource that a handle names.
    Bindless,
    /// A constant buffer that a handle names.
    BindlessConstantBuffer,
    /// A texture that a handle names.
    BindlessTexture,
    /// A bound sampler.
    Sampler,
    /// A sampler that a handle names.
    BindlessSampler,
    /// A render target.
    RenderTarget,
    /// Memory at a plain address.
    Stateless,
    /// Read-only memory at a plain address.
    StatelessReadOnly,
    /// Memory at a plain address of 32 bits.
    StatelessA32,
    /// A writable resource at an offset into the surface-state heap.
    SshBindless,
    /// A constant buffer at such an offset.
    SshBindlessConstantBuffer,
    /// A texture at such an offset.
    SshBindlessTexture,
}

/// What a shader may do with a resource. The numbers are IGC's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum AccessType {
    /// Read it.
    Read,
    /// Write it.
    Write,
    /// Both.
    ReadWrite,
    /// Sample it.
    Sample,
}

/// The types that have one of OpenCL's plain address spaces, or IGC's own space 5.
const PLAIN: [(BufferType, u32); 4] = [
    (BufferType::Stateless, 1),
    (BufferType::StatelessReadOnly, 2),
    (BufferType::Slm, 3),
    (BufferType::StatelessA32, 5),
];

/// IGC's `ADDRESS_SPACE_NUM_ADDRESSES`.
const LAST_PLAIN_SPACE: u32 = 21;
const TYPE_SHIFT: u32 = 16;
const TYPE_MASK: u32 = 0x1f;
const INDIRECT: u32 = 1 << 21;

impl BufferType {
    /// Every type, by its number.
    pub const ALL: [Self; 17] = {
        use BufferType::*;
        [
            ConstantBuffer,
            Uav,
            Resource,
            Slm,
            Pointer,
            Bindless,
            BindlessConstantBuffer,
            BindlessTexture,
            Sampler,
            BindlessSampler,
            RenderTarget,
            Stateless,
            StatelessReadOnly,
            StatelessA32,
            SshBindless,
            SshBindlessConstantBuffer,
            SshBindlessTexture,
        ]
    };

    /// The type of this number.
    pub fn from_number(number: u64) -> Option<Self> {
        Self::ALL.get(usize::try_from(number).ok()?).copied()
    }

    /// The type of what pointers of an address space point to. Private and generic ones have none.
    #[doc(alias("DecodeBufferType", "GetBufferType"))]
    pub fn of_space(space: u32) -> Option<Self> {
        ResourceSpace::decode(space).map(|space| space.buffer_type)
    }

    /// Whether it is a buffer or a texture that a handle names. A sampler does not count.
    #[doc(alias = "IsBindless")]
    pub fn is_bindless(self) -> bool {
        matches!(self, Self::Bindless | Self::BindlessConstantBuffer | Self::BindlessTexture)
    }

    /// Whether an offset into the surface-state heap names it.
    #[doc(alias = "IsSSHbindless")]
    pub fn is_ssh_bindless(self) -> bool {
        matches!(
            self,
            Self::SshBindless | Self::SshBindlessConstantBuffer | Self::SshBindlessTexture
        )
    }

    /// What a shader may do with it, unless it is told otherwise.
    #[doc(alias = "getDefaultAccessType")]
    pub fn default_access(self) -> AccessType {
        use BufferType::*;
        match self {
            ConstantBuffer
            | Resource
            | BindlessTexture
            | BindlessConstantBuffer
            | StatelessReadOnly
            | Sampler
            | BindlessSampler
            | SshBindlessConstantBuffer
            | SshBindlessTexture => AccessType::Read,
            RenderTarget => AccessType::Write,
            Uav | Slm | Pointer | Bindless | Stateless | StatelessA32 | SshBindless => {
                AccessType::ReadWrite
            }
        }
    }
}

/// What an address space says about a resource.
///
/// ```
/// use gen_isa::{BufferType, ResourceSpace};
///
/// let second_sampler = ResourceSpace::direct(BufferType::Sampler, 1);
/// assert_eq!(second_sampler.encode(), 589825);
/// assert_eq!(ResourceSpace::decode(589825), Some(second_sampler));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ResourceSpace {
    /// How the resource is reached.
    pub buffer_type: BufferType,
    /// Its number among those of its type. For an indirect one, a tag that the front end chose.
    pub id: u16,
    /// Whether the number is known, and not a value of the program.
    #[doc(alias = "IsDirectIdx")]
    pub direct: bool,
}

impl ResourceSpace {
    /// The resource of a known number.
    pub fn direct(buffer_type: BufferType, id: u16) -> Self {
        Self { buffer_type, id, direct: true }
    }

    /// The resource that `index` selects. If that is no constant, `tag` tells it from others.
    pub fn indexed(buffer_type: BufferType, index: ir_core::Value<'_>, tag: u16) -> Self {
        match index.const_u64() {
            Some(id) => Self::direct(buffer_type, id as u16),
            None => Self { buffer_type, id: tag, direct: false },
        }
    }

    /// The address space. Local and stateless memory have plain ones, which keep no number.
    #[doc(alias = "EncodeAS4GFXResource")]
    pub fn encode(self) -> u32 {
        let indirect = if self.direct { 0 } else { INDIRECT };
        let encoded = u32::from(self.id) | (self.buffer_type as u32 + 1) << TYPE_SHIFT | indirect;
        PLAIN.iter().find(|plain| plain.0 == self.buffer_type).map_or(encoded, |plain| plain.1)
    }

    /// What the address space names, if anything. A plain one has the number 0.
    #[doc(alias = "DecodeAS4GFXResource")]
    pub fn decode(space: u32) -> Option<Self> {
        if let Some(&(buffer_type, _)) = PLAIN.iter().find(|plain| plain.1 == space) {
            return Some(Self::direct(buffer_type, 0));
        }
        let buffer_type =
            BufferType::from_number((space >> TYPE_SHIFT & TYPE_MASK).checked_sub(1)?.into())?;
        Some(Self { buffer_type, id: space as u16, direct: space & INDIRECT == 0 })
    }

    /// Whether pointers of this address space are offsets into a surface.
    #[doc(alias = "isStatefulAddrSpace")]
    pub fn is_stateful(space: u32) -> bool {
        space > LAST_PLAIN_SPACE
    }

    /// The same resource, named by a handle, if its type has such a form.
    #[doc(alias = "SetBufferAsBindless")]
    pub fn to_bindless(self) -> Option<Self> {
        let buffer_type = match self.buffer_type {
            BufferType::Resource => BufferType::BindlessTexture,
            BufferType::ConstantBuffer => BufferType::BindlessConstantBuffer,
            BufferType::Uav => BufferType::Bindless,
            BufferType::Sampler => BufferType::BindlessSampler,
            _ => return None,
        };
        Some(Self { buffer_type, ..self })
    }
}
