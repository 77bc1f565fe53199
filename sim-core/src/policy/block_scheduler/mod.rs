//! Which SM a block goes to. Blocks start in the order of their launch's priority and their index.

mod least_loaded;
mod packed;
mod round_robin;

use super::{Policy, Registered};

pub(crate) const REGISTRY: &[Registered<dyn BlockScheduler>] =
    &[round_robin::POLICY, least_loaded::POLICY, packed::POLICY];

pub(crate) trait BlockScheduler: Policy {
    /// Chooses one of `rooms` by its index. There is at least one, and they are in the order of their SMs.
    fn place(&mut self, rooms: &[Room]) -> usize;
}

/// An SM that the next block fits on.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Room {
    pub sm: usize,
    /// The warps that it already holds, of any launch.
    pub warps: u32,
}
