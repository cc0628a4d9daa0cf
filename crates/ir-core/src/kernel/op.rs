//! The operations that the kernel form adds to LLVM's.

use super::MathFn;
use crate::{AddressSpace, Axis};

/// An operation of the kernel form: a call to a function named `ks.NAME`, followed by its
/// arguments' types where those can vary. [`Builder::op`](crate::Builder::op) emits one, and
/// [`Inst::op`](crate::Inst::op) recognises it.
///
/// Below, `T` is any integer or float, or a vector of them. Sub-group operations involve the
/// work-items that reach them together; work-group operations must be reached by the whole group.
/// Sub-groups are runs of consecutive linear local ids, and the last may be short.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Op {
    /// `i64 ()`: an id or a size along an axis.
    WorkItem(WorkItem, Axis),
    /// `i32 ()`: the number of dimensions of the launch.
    WorkDim,
    /// `i32 ()`: an id or a size of sub-groups.
    SubGroup(SubGroupQuery),
    /// `void (i32 fences)`: waits for the group, and orders its accesses to local memory (bit 0 of
    /// `fences`), global memory (bit 1) and images (bit 2).
    Barrier(Group),
    /// `T (T)`: the group's values, combined.
    Reduce(Group, Combine),
    /// `T (T)`: the values up to and including this work-item's, combined.
    ScanInclusive(Group, Combine),
    /// `T (T)`: the values before this work-item's, combined; the identity for the first.
    ScanExclusive(Group, Combine),
    /// `T (T, i32 size)`: combines each run of `size` lanes of the sub-group, a constant power of two.
    ClusteredReduce(Combine),
    /// `T (T, i32 id)`: the value of the work-item with this linear id in the group, which all name.
    Broadcast(Group),
    /// `T (T, i32 lane)`: the value of a lane of the sub-group, which each chooses for itself.
    Shuffle,
    /// `<4 x i32> (i1)`: a bit for each lane of the sub-group that is here and passes true.
    Ballot,
    /// `i1 (generic ptr)`: whether the pointer, which is not null, points into this space.
    InSpace(AddressSpace),
    /// A math function.
    Math(MathFn),
    /// An access to an image, or a question about one.
    Image(ImageOp),
    /// `sampler (i32 bits)`: the sampler that OpenCL's `CLK_` constants describe.
    Sampler,
    /// `void (ptr, float)`: adds a scalar to the aligned one in memory. Several work-items may do
    /// so at once, in any order, and none may look at the sum before a barrier.
    Accumulate,
    /// `i64 (i32 param)`: the bytes in the buffer or local memory of this kernel parameter.
    BufferBytes,
    /// `i64 (i32 param)`: the same, but 0 if the caller lent the buffer only for reading.
    WritableBytes,
    /// `void (i32 site, i64 detail)`: makes the launch fail, and goes on. `site` is a place in
    /// `!ks.fault_sites`, and for an access `detail` is the byte offset.
    /// [`Builder::assert`](crate::Builder::assert) emits it.
    Fault,
    /// `global ptr ()`: the launch's scratch memory.
    Scratch,
    /// `i32 (constant ptr format, ...)`: OpenCL's `printf`.
    Printf,
    /// `global ptr ()`: the buffer that lowered calls of `printf` write to.
    PrintfBuffer,
    /// `global ptr ()`: the block that holds the lowered program-scope variables.
    Variables,
}

/// Gives a fieldless enum a list of its variants and their names in `ks.` functions.
macro_rules! named {
    ($(#[$meta:meta])* $name:ident { $($(#[$doc:meta])* $variant:ident = $text:literal,)* }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum $name {
            $($(#[$doc])* $variant,)*
        }

        impl $name {
            /// Every variant.
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            /// Its part of an operation's name.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $text,)*
                }
            }
        }
    };
}

named! {
    /// What a work-item can ask about its place along an axis.
    WorkItem {
        /// Its id in the launch, offset included.
        GlobalId = "global_id",
        /// Its id in its work-group.
        LocalId = "local_id",
        /// Its work-group's id.
        GroupId = "group_id",
        /// The launch's size.
        GlobalSize = "global_size",
        /// Its work-group's size, which is smaller in the last group if sizes do not divide.
        LocalSize = "local_size",
        /// The work-group size that the launch asked for.
        EnqueuedLocalSize = "enqueued_local_size",
        /// The number of work-groups.
        GroupCount = "group_count",
        /// The first global id.
        GlobalOffset = "global_offset",
    }
}

named! {
    /// What a work-item can ask about sub-groups.
    SubGroupQuery {
        /// Its place in its sub-group.
        Lane = "lane",
        /// Its sub-group's id in the work-group.
        Id = "id",
        /// The number of work-items in its sub-group.
        Size = "size",
        /// The size of a full sub-group.
        MaxSize = "max_size",
        /// The number of sub-groups in its work-group.
        Count = "count",
    }
}

named! {
    /// The work-items that act together.
    Group {
        /// A sub-group.
        Sub = "sub_group",
        /// A work-group.
        Work = "work_group",
    }
}

named! {
    /// How a reduction or a scan combines values. Floats may be combined in any order.
    Combine {
        /// The sum.
        Add = "add",
        /// The product.
        Mul = "mul",
        /// The least of signed integers or floats, ignoring NaN.
        Min = "min",
        /// The greatest of signed integers or floats, ignoring NaN.
        Max = "max",
        /// The least of unsigned integers.
        UMin = "umin",
        /// The greatest of unsigned integers.
        UMax = "umax",
        /// Bitwise and.
        And = "and",
        /// Bitwise or.
        Or = "or",
        /// Bitwise exclusive or.
        Xor = "xor",
    }
}

named! {
    /// How a kernel sees an image's texels.
    Texel {
        /// As `<4 x float>`.
        Float = "float",
        /// As signed `<4 x i32>`.
        Int = "int",
        /// As unsigned `<4 x i32>`.
        Uint = "uint",
    }
}

/// An operation on an image. Coordinates have 1, 2 or 4 lanes, as in OpenCL.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ImageOp {
    /// `texel (image, integer coordinates)`
    Read(Texel),
    /// `texel (image, sampler, integer or float coordinates)`
    Sample(Texel),
    /// `void (image, integer coordinates, texel)`
    Write(Texel),
    /// `<4 x i32> (image)`: width, height, depth and array length, with 1 for what it lacks.
    Size,
    /// `<2 x i32> (image)`: the channel order and the channel type, as OpenCL's `CLK_` constants.
    Format,
}

/// What an operation does besides giving a result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Effects {
    /// Nothing: it can be moved, repeated or dropped.
    Pure,
    /// It reads memory.
    Reads,
    /// It writes memory, or reports to the host.
    Writes,
    /// It exchanges values with other work-items, so its place in the control flow matters.
    Exchanges,
    /// It waits for other work-items and orders memory.
    Synchronizes,
}

/// Among which work-items an operation's result can differ.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Variance {
    /// Only among those whose arguments differ.
    FollowsArguments,
    /// Not within this kind of group, whatever the arguments.
    UniformIn(Group),
    /// Among any.
    PerWorkItem,
}
