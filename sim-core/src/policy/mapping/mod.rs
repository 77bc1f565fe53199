//! How addresses spread over L2 slices and DRAM banks.

mod hashed;
mod interleaved;

use super::{Policy, Registered};

pub(crate) const REGISTRY: &[Registered<dyn Mapping>] = &[interleaved::POLICY, hashed::POLICY];

/// Memory is dealt out in rounds, twice over: pieces of `dram.interleave` bytes to the slices, and then each slice's
/// rows to its banks. A mapping orders each round.
pub(crate) trait Mapping: Policy {
    /// Which of `count` slices or banks gets the piece at `position` in a round. Each must get one.
    fn deal(&self, round: u32, position: u32, count: u32) -> u32;
}
