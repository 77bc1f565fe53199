//! Loose round robin: the first ready warp after the one that issued last.

use super::{WarpScheduler, Warps};
use crate::policy::{About, Policy, Registered};

pub(super) const POLICY: Registered<dyn WarpScheduler> = Registered {
    about: About { name: "lrr", summary: "The ready warps in turn.", parameters: &[] },
    build: |_| Box::new(Lrr { last: 0 }),
};

struct Lrr {
    last: usize,
}

impl Policy for Lrr {}

impl WarpScheduler for Lrr {
    fn pick(&mut self, warps: &Warps) -> Option<usize> {
        self.last = warps.ready.next_after(self.last)?;
        Some(self.last)
    }
}
