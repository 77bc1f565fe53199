//! Static re-reference interval prediction: a line's rank is how far off its next use seems (Jaleel et al., ISCA 2010).

use super::Replacement;
use crate::policy::{About, Parameter, Policy, Registered};

pub(super) const POLICY: Registered<dyn Replacement> = Registered {
    about: About {
        name: "srrip",
        summary: "The line whose next use seems furthest off; lines that were used again outlast a scan.",
        parameters: &[Parameter { name: "bits", summary: "The width of a prediction.", default: 2, range: 1..=8 }],
    },
    build: |values| Box::new(Srrip { distant: (1 << values[0]) - 1 }),
};

struct Srrip {
    distant: u32,
}

impl Policy for Srrip {}

impl Replacement for Srrip {
    fn inserted(&mut self) -> u32 {
        self.distant - 1
    }

    fn reused(&mut self, _: u32) -> u32 {
        0
    }

    fn victim(&mut self, ranks: &mut [u32], candidates: &[u16]) -> u16 {
        let victim = candidates.iter().rev().copied().max_by_key(|&way| ranks[usize::from(way)]).unwrap_or(0);
        let ageing = self.distant - ranks[usize::from(victim)];
        for rank in ranks {
            *rank = (*rank + ageing).min(self.distant);
        }
        victim
    }
}
