//! What a run measures, and the files that it is written to.
//!
//! Everything outside [`HostStats`] depends on the program and the model alone.

pub mod csv;
mod file;
pub(crate) mod gpgpusim_log;
mod timed;

use std::ops::Range;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub(crate) use file::{Entry, write_json};
pub use file::{FORMAT, json_schema, write_atomically};
pub use timed::*;

/// One finished launch.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct KernelStats {
    /// The kernel's demangled name.
    pub name: String,
    /// The launch's position among those of its process, from 0. Launches may finish in another order.
    pub launch: u64,
    pub device: u32,
    /// The stream's number in order of creation. The legacy default stream is 0.
    pub stream: u64,
    /// The launch whose device code made this one. It is absent from the host's launches.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub parent: Option<u64>,
    pub grid: [u32; 3],
    pub block: [u32; 3],
    /// PTX instructions issued to a warp, whether or not any lane's predicate was true.
    pub warp_instructions: u64,
    /// PTX instructions run by a lane that was active and whose predicate was true.
    pub thread_instructions: u64,
    /// The share of lanes that did work, from 0 to 1: see [`simt_efficiency`].
    pub simt_efficiency: f64,
    /// 32-bit registers of one thread.
    pub registers: u32,
    /// Static and dynamic shared memory of one block.
    pub shared_bytes: u64,
    /// Absent from a functional launch.
    #[serde(flatten)]
    pub timed: Option<Timed>,
    pub host: HostStats,
}

/// The figures of a launch that depend on the machine that simulated it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct HostStats {
    /// The wall time that the launch took, lowering included.
    pub seconds: f64,
    /// False if the timing of the host's threads may have changed the simulated figures.
    pub reproducible: bool,
}

impl Default for HostStats {
    fn default() -> Self {
        HostStats { seconds: 0.0, reproducible: true }
    }
}

impl Timed {
    /// The stretches between samples, in cycles from the launch's start, each with its thread instructions per cycle.
    pub fn intervals(&self) -> impl Iterator<Item = (Range<u64>, f64)> {
        let starts = [Sample::default()].into_iter().chain(self.samples.iter().copied());
        starts.zip(&self.samples).filter(|(from, to)| from.cycle < to.cycle).map(|(from, to)| {
            let instructions = to.thread_instructions.saturating_sub(from.thread_instructions);
            (from.cycle..to.cycle, instructions as f64 / (to.cycle - from.cycle) as f64)
        })
    }
}

/// Thread instructions as a share of what full warps would have run.
pub fn simt_efficiency(warp_instructions: u64, thread_instructions: u64) -> f64 {
    thread_instructions as f64 / (32.0 * warp_instructions.max(1) as f64)
}
