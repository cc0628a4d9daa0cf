//! Tests of the drivers without a compiler. Those that need hardware get doubles of their libraries.

#[cfg(feature = "cuda")]
mod cuda;
#[cfg(feature = "cuda")]
mod double;
#[cfg(feature = "vulkan")]
mod stored;
