//! Devices, contexts, modules, streams, events and graphs.
//!
//! [`Gpu`] is the way in for Rust programs. The module `cuda` has CUDA's whole behaviour, for the C interface.

#[doc(hidden)]
pub mod cuda;
mod gpu;

pub use gpu::{Argument, Buffer, Gpu, GpuError, LaunchShape, Module};
