//! Any line, from a seeded sequence so that runs repeat.

use super::Replacement;
use crate::bits::scramble;
use crate::policy::{About, Parameter, Policy, Registered};

pub(super) const POLICY: Registered<dyn Replacement> = Registered {
    about: About {
        name: "random",
        summary: "Any line.",
        parameters: &[Parameter { name: "seed", summary: "Chooses the sequence.", default: 1, range: 0..=u32::MAX }],
    },
    build: |values| Box::new(Random { draws: scramble(values[0]) }),
};

struct Random {
    draws: u32,
}

impl Policy for Random {}

impl Replacement for Random {
    fn inserted(&mut self) -> u32 {
        0
    }

    fn reused(&mut self, _: u32) -> u32 {
        0
    }

    fn victim(&mut self, _: &mut [u32], candidates: &[u16]) -> u16 {
        self.draws = self.draws.wrapping_add(1);
        candidates[scramble(self.draws) as usize % candidates.len()]
    }
}
