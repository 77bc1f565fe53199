//! First in, first out: a line's rank is the time when it came.

use super::{Replacement, earliest};
use crate::policy::{About, Policy, Registered};

pub(super) const POLICY: Registered<dyn Replacement> = Registered {
    about: About { name: "fifo", summary: "The line that came first.", parameters: &[] },
    build: |_| Box::new(Fifo { clock: 0 }),
};

struct Fifo {
    clock: u32,
}

impl Policy for Fifo {}

impl Replacement for Fifo {
    fn inserted(&mut self) -> u32 {
        self.clock = self.clock.wrapping_add(1);
        self.clock
    }

    fn reused(&mut self, rank: u32) -> u32 {
        rank
    }

    fn victim(&mut self, ranks: &mut [u32], candidates: &[u16]) -> u16 {
        earliest(self.clock, ranks, candidates)
    }
}
