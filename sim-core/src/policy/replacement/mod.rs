//! Which line a full set gives up.

mod fifo;
mod lru;
mod random;
mod srrip;

use super::{Policy, Registered};

pub(crate) const REGISTRY: &[Registered<dyn Replacement>] = &[lru::POLICY, fifo::POLICY, random::POLICY, srrip::POLICY];

/// The cache keeps one number for each line, its rank, which means whatever the policy likes.
pub(crate) trait Replacement: Policy {
    /// The rank of a new line.
    fn inserted(&mut self) -> u32;

    /// The new rank of a line that is used again.
    fn reused(&mut self, rank: u32) -> u32;

    /// Chooses one of `candidates`, the ways that wait for no data. There is at least one.
    fn victim(&mut self, ranks: &mut [u32], candidates: &[u16]) -> u16;
}

/// The candidate whose rank is the earliest reading of a clock that wraps round.
fn earliest(clock: u32, ranks: &[u32], candidates: &[u16]) -> u16 {
    let age_and_way = |&way: &u16| u64::from(clock.wrapping_sub(ranks[usize::from(way)])) << 16 | u64::from(way);
    candidates.iter().map(age_and_way).max().unwrap_or(0) as u16
}
