//! The simulator as an ordinary library, with no process-wide state.

mod bits;
pub mod config;
mod engine;
mod exec;
mod functional;
#[doc(hidden)]
pub mod inspect;
mod memory;
mod policy;
pub mod runtime;
mod selective;
pub mod session;
pub mod stats;
mod timing;
mod tools;
