//! Scattered loads go past L1, since they evict much and use little of each line.

use super::Bypass;
use crate::policy::{About, Counters, Parameter, Policy, Registered};

pub(super) const POLICY: Registered<dyn Bypass> = Registered {
    about: About {
        name: "divergent",
        summary: "Loads that touch many lines go past L1.",
        parameters: &[Parameter {
            name: "lines",
            summary: "The most lines of a load that uses L1.",
            default: 4,
            range: 1..=32,
        }],
    },
    build: |values| Box::new(Divergent { most: values[0] as usize, bypassed: 0 }),
};

struct Divergent {
    most: usize,
    bypassed: u64,
}

impl Policy for Divergent {
    fn counters(&self) -> Counters {
        vec![("divergent.loads_bypassed", self.bypassed)]
    }
}

impl Bypass for Divergent {
    fn bypasses(&mut self, lines: usize) -> bool {
        self.bypassed += u64::from(lines > self.most);
        lines > self.most
    }
}
