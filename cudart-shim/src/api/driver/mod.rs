//! The functions of the driver API that the runtime API has no equal of.

mod array;
mod context;
mod copy;
mod device;
mod launch;
mod memory;
mod module;
mod texture;
mod virtual_memory;

pub use array::*;
pub use context::*;
pub use copy::*;
pub use device::*;
pub use launch::*;
pub use memory::*;
pub use module::*;
pub use texture::*;
pub use virtual_memory::*;
