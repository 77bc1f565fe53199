//! Greedy then oldest: stay with one warp until it stalls, then take the oldest (Rogers et al., MICRO 2012).

use super::{WarpScheduler, Warps};
use crate::policy::{About, Policy, Registered};

pub(super) const POLICY: Registered<dyn WarpScheduler> = Registered {
    about: About { name: "gto", summary: "One warp until it stalls, then the oldest.", parameters: &[] },
    build: |_| Box::new(Gto { last: 0 }),
};

struct Gto {
    last: usize,
}

impl Policy for Gto {}

impl WarpScheduler for Gto {
    fn pick(&mut self, warps: &Warps) -> Option<usize> {
        if !warps.ready.has(self.last) {
            self.last = warps.oldest(warps.ready)?;
        }
        Some(self.last)
    }
}
