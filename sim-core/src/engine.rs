//! What the runtime asks of the thing that runs a device's kernels, with or without a timing model.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use crate::exec::{Counts, Fault, Launch};
use crate::stats::Timed;

/// Runs the launches of one device. It does nothing between calls, and counts time in core cycles.
pub(crate) trait Engine: Send {
    fn now(&self) -> u64;

    /// Adds a launch that may begin now, beside those that are running.
    fn start(&mut self, launch: Arc<Launch>);

    /// Works until a launch ends or queues work, the clock reaches `until`, or one quantum is spent. A quantum is a
    /// fixed amount of simulated work that takes the host some milliseconds. With nothing to run, the clock moves to
    /// `until`.
    fn advance(&mut self, until: Option<u64>, finished: &mut Vec<Finished>) -> Progress;

    /// Ends every running launch with a report of who waits where.
    fn abort(&mut self, finished: &mut Vec<Finished>);

    /// Tells the caches that a copy or a memset has touched these physical addresses.
    fn copied(&mut self, _physical: Range<u64>) {}

    /// The oldest running launch, and how many of its blocks have ended.
    fn oldest(&self) -> Option<(&Launch, u64)>;
}

/// The state in which [`Engine::advance`] left the running launches.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Progress {
    Idle,
    Busy,
    /// No thread can get further until something outside this engine writes to memory.
    Stalled {
        /// Whether a thread polls memory that the host can write without a CUDA call.
        on_host: bool,
    },
}

/// A launch that has ended.
pub(crate) struct Finished {
    pub launch: Arc<Launch>,
    pub end: u64,
    pub counts: Counts,
    pub timed: Option<Timed>,
    /// The wall time spent on it inside the engine.
    pub host_time: Duration,
    pub fault: Option<Fault>,
}
