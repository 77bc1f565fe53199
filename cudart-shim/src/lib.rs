//! The C interface of the CUDA runtime and driver, over the simulator.
//!
//! This is the core that all the small per-version libraries jump to. It translates between each version's structs
//! and numbers and those of `sim_core::runtime`, and holds the process's one runtime.

mod api;
mod dispatch;
mod errors;
mod ffi;
mod floats;
mod image;
mod loader;
mod nvrtc;
mod process;
mod stand_ins;
#[cfg(test)]
mod support_page;
#[path = "../build/table.rs"]
#[expect(dead_code, reason = "the build scripts use the rest")]
mod table;
mod takeover;
