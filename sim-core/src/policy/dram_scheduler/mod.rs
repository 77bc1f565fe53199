//! Which request a DRAM bank serves next. Banks work side by side, and the first that is ready gets the bus.

mod fifo;
mod fr_fcfs;

use super::{Policy, Registered};

pub(crate) const REGISTRY: &[Registered<dyn DramScheduler>] = &[fr_fcfs::POLICY, fifo::POLICY];

pub(crate) trait DramScheduler: Policy {
    /// Chooses one of `bank.rows` by its index.
    fn pick(&mut self, bank: &Waiting) -> usize;
}

/// What waits for one bank.
pub(crate) struct Waiting<'a> {
    /// The row of each request, the oldest first. There is at least one.
    pub rows: &'a [u32],
    pub open_row: Option<u32>,
    /// The requests that the open row has served.
    pub served: u32,
}
