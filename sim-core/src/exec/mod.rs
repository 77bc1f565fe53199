//! The PTX interpreter, which the functional and the timing engine share.
//!
//! A [`Module`] lowers each [`Kernel`] on first use into a flat array of operations, one for each PTX instruction.
//! A [`Block`] holds the state of one thread block of a [`Launch`] and runs it a warp at a time, through a [`Port`]
//! that decides when global memory changes.

mod access;
mod barrier;
mod block;
mod call;
mod collective;
mod context;
mod converged;
mod extension;
mod fault;
pub(crate) mod image;
mod interpret;
mod kernel;
mod lanes;
mod launch;
mod lower;
mod module;
mod op;
mod ops;
mod paths;
mod port;
mod probes;
mod registers;
pub(crate) mod scalar;
pub(crate) mod services;
mod simd;
mod special;
mod stall;
mod tally;
pub(crate) mod tensor;
#[cfg(test)]
pub(crate) mod testing;
#[cfg(test)]
mod tests;
mod uniform;
mod vector;
mod warp;
mod watch;

pub(crate) use block::{Block, Counts, Peek, Stop};
pub(crate) use context::Context;
pub(crate) use extension::{Decoded, External, WarpOp};
pub(crate) use fault::{Fault, FaultKind, Trap};
pub(crate) use kernel::{Kernel, OpInfo, Param, Source, demangle};
pub(crate) use lanes::{LaneMask, WARP_SIZE};
pub(crate) use launch::{DeviceEnv, Launch};
pub(crate) use lower::Operands;
pub(crate) use module::Module;
pub(crate) use op::{Address, Dst, Src};
pub(crate) use port::{Access, AccessKind, Port};
pub(crate) use simd::Simd;
pub(crate) use stall::{Stall, Watchdog};
