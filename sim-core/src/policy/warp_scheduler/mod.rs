//! Which warp a scheduler issues from.

mod burst;
mod gto;
mod lrr;
mod two_level;
mod warp_limit;

use super::{Policy, Registered};
use crate::bits::Bits;

pub(crate) const REGISTRY: &[Registered<dyn WarpScheduler>] =
    &[gto::POLICY, lrr::POLICY, two_level::POLICY, warp_limit::POLICY, burst::POLICY];

pub(crate) trait WarpScheduler: Policy {
    /// Chooses one of `warps.ready`, or leaves the cycle empty. It is asked only when some warp is ready.
    fn pick(&mut self, warps: &Warps) -> Option<usize>;
}

/// One scheduler's warps, by slot.
pub(crate) struct Warps<'a> {
    /// Those that can issue in this cycle.
    pub ready: Bits,
    /// Those that have neither ended nor wait at a barrier.
    pub running: Bits,
    /// Those of `running` that wait for memory.
    pub waiting: Bits,
    /// When each arrived: the lowest is the oldest. A warp that polls memory arrives anew on every turn of its loop,
    /// so that a policy which favours old warps cannot starve the warp that it waits for.
    pub arrival: &'a [u64],
}

impl Warps<'_> {
    pub fn oldest(&self, among: Bits) -> Option<usize> {
        among.into_iter().min_by_key(|&warp| self.arrival[warp])
    }
}
