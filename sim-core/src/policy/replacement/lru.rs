//! Least recently used: a line's rank is the time of its last use.

use super::{Replacement, earliest};
use crate::policy::{About, Policy, Registered};

pub(super) const POLICY: Registered<dyn Replacement> = Registered {
    about: About { name: "lru", summary: "The line used least recently.", parameters: &[] },
    build: |_| Box::new(Lru { clock: 0 }),
};

struct Lru {
    clock: u32,
}

impl Policy for Lru {}

impl Replacement for Lru {
    fn inserted(&mut self) -> u32 {
        self.clock = self.clock.wrapping_add(1);
        self.clock
    }

    fn reused(&mut self, _: u32) -> u32 {
        self.inserted()
    }

    fn victim(&mut self, ranks: &mut [u32], candidates: &[u16]) -> u16 {
        earliest(self.clock, ranks, candidates)
    }
}
