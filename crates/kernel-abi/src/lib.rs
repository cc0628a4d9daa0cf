//! What a kernel and its caller agree on: signatures, arguments, ranges and devices.
//!
//! This crate does not link LLVM, so a program can launch prebuilt kernels with it alone.

pub mod amdgpu;
mod arg;
mod binary;
mod buffer;
mod count;
mod description;
mod device;
mod device_info;
mod dispatch;
mod error;
mod fault;
mod hidden;
mod host;
mod image;
mod image_arg;
mod piece;
pub mod printf;
mod range;
mod signature;
mod source_loc;
mod types;
mod variables;
pub mod vulkan;

pub use arg::Arg;
pub use binary::Binary;
pub use buffer::{Buffer, Element, Memory, RawBuffer};
pub use count::{Count, CountInput, CountOp};
pub use description::LaunchDescription;
pub use device::{CompileOptions, Device, Event, Executable, Printer};
pub use device_info::{DeviceInfo, Features, Limits};
pub use dispatch::Dispatch;
pub use error::DeviceError;
pub use fault::{Extent, Fault, FaultKind, FaultObject, FaultSite};
pub use hidden::{Hidden, ScratchSize, Slot, Tile};
pub use host::{HostArg, HostArgs, HostMemory, Region};
pub use image::{
    Addressing, ChannelOrder, ChannelType, Filter, ImageDescriptor, ImageError, ImageFormat,
    ImageLayout, Sampler,
};
pub use image_arg::{ImageSettings, Texels};
pub use piece::{Piece, RangeValue};
pub use range::{Geometry, NdRange};
pub use signature::{Param, ParamKind, Signature};
pub use source_loc::SourceLoc;
pub use types::{AddressSpace, Axis, DataType, ImageAccess, ImageDim, ImageType, ScalarType};
pub use variables::{ProgramVariables, Variable, VariableBlocks, VariablePointer};
