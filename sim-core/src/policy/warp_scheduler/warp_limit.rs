//! A static warp limit: only the oldest few warps may issue, to spare L1 (Rogers et al., MICRO 2012).

use super::{WarpScheduler, Warps};
use crate::policy::{About, Counters, Parameter, Policy, Registered};

pub(super) const POLICY: Registered<dyn WarpScheduler> = Registered {
    about: About {
        name: "warp_limit",
        summary: "Like `gto`, among the oldest few warps that are not at a barrier.",
        parameters: &[Parameter { name: "warps", summary: "The limit for each scheduler.", default: 4, range: 1..=64 }],
    },
    build: |values| Box::new(WarpLimit { limit: values[0] as usize, last: 0, held_back: 0 }),
};

struct WarpLimit {
    limit: usize,
    last: usize,
    held_back: u64,
}

impl Policy for WarpLimit {
    fn counters(&self) -> Counters {
        vec![("warp_limit.cycles_held_back", self.held_back)]
    }
}

impl WarpScheduler for WarpLimit {
    fn pick(&mut self, warps: &Warps) -> Option<usize> {
        let older_than =
            |warp: usize| warps.running.into_iter().filter(move |&other| warps.arrival[other] < warps.arrival[warp]);
        let greedy = warps.ready.has(self.last).then_some(self.last);
        let choice =
            greedy.into_iter().chain(warps.oldest(warps.ready)).find(|&warp| older_than(warp).count() < self.limit);
        self.held_back += u64::from(choice.is_none());
        self.last = choice?;
        choice
    }
}
