//! What a kernel and its caller agree on: signatures, arguments, ranges and devices.
//!
//! This crate does not link LLVM, so a program can launch prebuilt kernels with it alone.
//!
//! ```
//! use kernel_abi::{Param, Signature, args};
//!
//! let params = vec![Param::value::<f32>("factor"), Param::buffer_mut::<f32>("xs")];
//! let scale = Signature::new("scale", params);
//! assert_eq!(scale.to_string(), "scale(float factor, global float* xs)");
//! assert!(scale.check_args(args![2.0f32, &mut [1.0f32; 8]]).is_ok());
//! assert!(scale.check_args(args![2.0f64, &mut [1.0f32; 8]]).is_err());
//! ```
//!
//! A program that drives a GPU by itself reads the [`LaunchDescription`]. [`Hidden`], [`Piece`],
//! [`printf`], [`vulkan`] and [`amdgpu`] are for such a program.

pub mod amdgpu;
mod arg;
mod binary;
mod buffer;
mod consistency;
mod count;
mod description;
mod device;
mod device_info;
mod dispatch;
mod error;
mod event;
mod fault;
mod hidden;
mod host;
mod image;
mod image_arg;
#[doc(hidden)]
pub mod internal;
mod options;
mod piece;
mod printer;
pub mod printf;
mod range;
mod sampler;
mod signature;
mod source_loc;
mod types;
mod variables;
pub mod vulkan;

// Their types and traits appear in this crate's API.
pub use {bytemuck, half, serde_json};

pub use arg::Arg;
pub use binary::Binary;
pub use buffer::{Buffer, Element, RawBuffer};
pub use description::LaunchDescription;
pub use device::{Device, Executable};
pub use device_info::{DeviceInfo, Features, Limits};
pub use error::DeviceError;
pub use event::Event;
pub use fault::{Fault, FaultKind, FaultSite};
pub use hidden::{Hidden, ScratchSize, Slot};
pub use image::{ChannelOrder, ChannelType, ImageDescriptor, ImageError, ImageFormat, ImageLayout};
pub use image_arg::{ImageSettings, Texels};
pub use options::CompileOptions;
pub use piece::{Piece, RangeValue};
pub use printer::Printer;
pub use range::{Geometry, NdRange, PerAxis};
pub use sampler::{Addressing, Filter, Sampler};
pub use signature::{Param, ParamKind, Signature};
pub use source_loc::SourceLoc;
pub use types::{AddressSpace, Axis, DataType, ImageAccess, ImageDim, ImageType, ScalarType};
pub use variables::ProgramVariables;
