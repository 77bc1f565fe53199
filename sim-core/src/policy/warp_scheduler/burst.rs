//! Bursts: a warp issues a few operations in a row, and then the next ready warp has its turn.

use super::{WarpScheduler, Warps};
use crate::policy::{About, Counters, Parameter, Policy, Registered};

pub(super) const POLICY: Registered<dyn WarpScheduler> = Registered {
    about: About {
        name: "burst",
        summary: "The ready warps in turn, a few operations each.",
        parameters: &[Parameter { name: "length", summary: "The most in a row.", default: 4, range: 1..=1024 }],
    },
    build: |values| Box::new(Burst { length: values[0], ..Burst::default() }),
};

#[derive(Default)]
struct Burst {
    length: u32,
    warp: usize,
    left: u32,
    switches: u64,
}

impl Policy for Burst {
    fn counters(&self) -> Counters {
        vec![("burst.switches", self.switches)]
    }
}

impl WarpScheduler for Burst {
    fn pick(&mut self, warps: &Warps) -> Option<usize> {
        if self.left == 0 || !warps.ready.has(self.warp) {
            self.warp = warps.ready.next_after(self.warp)?;
            self.left = self.length;
            self.switches += 1;
        }
        self.left -= 1;
        Some(self.warp)
    }
}
