//! Tests of the drivers that need hardware, against doubles of their libraries.

#[cfg(feature = "cuda")]
mod cuda;
#[cfg(feature = "cuda")]
mod double;
