//! Varies the order of blocks and warps from a seed, to shake out results that depend on it.

use fastrand::Rng;

use crate::exec::{LaneMask, Launch};

pub(super) struct Shuffler {
    rng: Rng,
    /// Blocks trade places only with those that a GPU would hold at the same time, since a program may rely on all
    /// earlier ones having begun. The last group may be smaller.
    orders: [Vec<u32>; 2],
    whole_groups_end: u64,
}

impl Shuffler {
    /// `None` unless the user has asked for shuffling.
    pub fn new(launch: &Launch, group: usize, now: u64) -> Option<Shuffler> {
        let mut rng = Rng::with_seed(launch.device.tools.shuffle?);
        rng = Rng::with_seed(rng.u64(..) ^ launch.id);
        let rest = launch.blocks() % group as u64;
        let orders = [group as u64, rest].map(|length| {
            let mut order: Vec<_> = (0..length.min(launch.blocks()) as u32).collect();
            rng.shuffle(&mut order);
            order
        });
        Some(Shuffler { rng: Rng::with_seed(rng.u64(..) ^ now), orders, whole_groups_end: launch.blocks() - rest })
    }

    /// The block that begins in place of the one with this index.
    pub fn block(&self, index: u64) -> u64 {
        let (start, order) = match index >= self.whole_groups_end {
            true => (self.whole_groups_end, &self.orders[1]),
            false => (index - index % self.orders[0].len() as u64, &self.orders[0]),
        };
        start + u64::from(order[(index - start) as usize])
    }

    /// One of the warps, and how many operations it may run: often few, so that warps interleave finely.
    pub fn turn(&mut self, runnable: LaneMask) -> (LaneMask, u32) {
        let warp = runnable.into_iter().nth(self.rng.usize(..runnable.len().max(1) as usize));
        (warp.map_or(LaneMask::NONE, LaneMask::only), 1 << self.rng.u32(0..10))
    }
}
