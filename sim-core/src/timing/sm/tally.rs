//! What an SM counts for one launch.

use super::scheduler::UNITS;
use crate::exec::Counts;
use crate::stats::{CacheStats, SharedStats, Stalls};
use crate::timing::time::{Cycle, Tick};

/// What a warp spends a cycle on: a field of [`Stalls`]. The first three also fit in a scoreboard entry.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Reason {
    Dependency,
    SharedMemory,
    Memory,
    Issued,
    NotSelected,
    UnitBusy,
    LoadStoreBusy,
    Barrier,
    #[default]
    Fetch,
}

#[derive(Clone, Copy, Debug, Default)]
pub(in crate::timing) struct Place {
    pub operations: u64,
    pub lanes: u64,
    pub stall_cycles: u64,
    pub wasted_sectors: u64,
    pub bank_conflicts: u64,
}

#[derive(Clone, Debug, Default)]
pub(in crate::timing) struct Tally {
    pub(super) cycles: [u64; 9],
    pub counts: Counts,
    /// Time on each kind of unit's pipes.
    pub busy: [Tick; UNITS.len()],
    pub shared: SharedStats,
    pub shared_cycles: u64,
    pub l1: CacheStats,
    pub constant: CacheStats,
    /// Cycles with a block of the launch on the SM.
    pub active_cycles: Cycle,
    pub(super) active_since: Cycle,
    pub(super) blocks: u32,
    /// Stores that are yet to be acknowledged.
    pub stores: u32,
    /// When the last block ended or store was acknowledged.
    pub last_cycle: Cycle,
    /// By source line, if the kernel has line records.
    pub places: Vec<Place>,
}

impl Tally {
    pub fn stalls(&self) -> Stalls {
        let [dependency, shared_memory, memory, issued, not_selected, unit_busy, load_store_busy, barrier, fetch] =
            self.cycles;
        Stalls { issued, not_selected, dependency, memory, shared_memory, unit_busy, load_store_busy, barrier, fetch }
    }
}
