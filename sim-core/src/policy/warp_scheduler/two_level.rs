//! Two levels: a few active warps take turns, and one that waits long gives up its place (Gebhart et al., ISCA 2011).

use super::{WarpScheduler, Warps};
use crate::bits::Bits;
use crate::policy::{About, Counters, Parameter, Policy, Registered};

pub(super) const POLICY: Registered<dyn WarpScheduler> = Registered {
    about: About {
        name: "two_level",
        summary: "A few active warps in turn; one that waits for memory or a barrier gives up its place.",
        parameters: &[Parameter {
            name: "active",
            summary: "Active warps for each scheduler.",
            default: 6,
            range: 1..=64,
        }],
    },
    build: |values| Box::new(TwoLevel { places: values[0], ..TwoLevel::default() }),
};

/// A warp that polls shared memory never waits long, so places are also given up after this many picks.
const TERM: u32 = 4096;

#[derive(Default)]
struct TwoLevel {
    places: u32,
    active: Bits,
    last_issued: usize,
    last_promoted: usize,
    picks: u32,
    promotions: u64,
}

impl Policy for TwoLevel {
    fn counters(&self) -> Counters {
        vec![("two_level.promotions", self.promotions)]
    }
}

impl WarpScheduler for TwoLevel {
    fn pick(&mut self, warps: &Warps) -> Option<usize> {
        let able = warps.running - warps.waiting;
        self.picks = (self.picks + 1) % TERM;
        self.active = if self.picks == 0 { Bits::NONE } else { self.active & able };
        while self.active.len() < self.places
            && let Some(warp) = (able - self.active).next_after(self.last_promoted)
        {
            self.active.insert(warp);
            self.last_promoted = warp;
            self.promotions += 1;
        }
        self.last_issued = (warps.ready & self.active).next_after(self.last_issued)?;
        Some(self.last_issued)
    }
}
