//! Each bank serves its requests as they came.

use super::{DramScheduler, Waiting};
use crate::policy::{About, Policy, Registered};

pub(super) const POLICY: Registered<dyn DramScheduler> = Registered {
    about: About { name: "fifo", summary: "Each bank's oldest request.", parameters: &[] },
    build: |_| Box::new(Fifo),
};

struct Fifo;

impl Policy for Fifo {}

impl DramScheduler for Fifo {
    fn pick(&mut self, _: &Waiting) -> usize {
        0
    }
}
