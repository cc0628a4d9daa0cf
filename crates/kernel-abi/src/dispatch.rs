//! One grid of work-groups with its arguments, as a GPU with plain addresses takes it.

/// All that CUDA's or HIP's launch function is told, besides the kernel.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Dispatch {
    /// The number of groups along each axis.
    pub groups: [u32; 3],
    /// The size of each group.
    pub local: [u32; 3],
    /// The local memory that each group gets besides the kernel's own variables, in bytes.
    pub local_bytes: u64,
    /// The bytes of each of the entry's parameters. A buffer is its 8-byte address, and a `local`
    /// pointer is an 8-byte offset into the `local_bytes`.
    pub params: Vec<Vec<u8>>,
}

impl Dispatch {
    /// The offset of each `local` pointer is a multiple of this.
    pub const LOCAL_ALIGN: u64 = 128;
}
