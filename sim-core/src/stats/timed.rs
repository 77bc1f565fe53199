//! What the timing model measures of one launch.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::AddAssign;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::config::OccupancyLimit;

/// The figures of a timed launch. Cycles are those of `clock.core`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Timed {
    /// From the launch's start to the end of its last block, with the model's fixed cost of a launch.
    pub cycles: u64,
    /// The device's clock at the launch's start.
    pub start_cycle: u64,
    /// The cycles as simulated time.
    pub microseconds: f64,
    /// Thread instructions per cycle, over the whole GPU.
    pub ipc: f64,
    /// Operations that the schedulers issued, after the mapping from PTX to machine operations.
    pub machine_instructions: u64,
    pub occupancy: OccupancyStats,
    /// What holds the kernel back most.
    pub bound: Bound,
    /// The share of its peak rate at which each resource ran, from 0 to 1.
    pub utilization: BTreeMap<Bound, f64>,
    pub stalls: Stalls,
    pub shared: SharedStats,
    /// Coalesced requests for one line each, stores included.
    pub l1: CacheStats,
    pub constant_cache: CacheStats,
    /// Requests for one sector each.
    pub l2: CacheStats,
    pub dram: DramStats,
    /// A rough estimate of dynamic energy, from the model's `energy` table. Nothing has validated it.
    pub microjoules: f64,
    /// What the policies have counted since the device's last launch ended.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub policy_counters: BTreeMap<String, u64>,
    /// Progress over time, at most 48 points. The last is the launch's end.
    #[serde(default)]
    pub samples: Vec<Sample>,
    /// The source lines that ran, if the program was built with `-lineinfo`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub lines: Vec<LineStats>,
    /// Where and when each block ran. Only a trace asks for it.
    #[serde(skip)]
    pub blocks: Vec<BlockSpan>,
}

/// A block's stay on an SM.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BlockSpan {
    pub sm: u32,
    /// The block's number in its grid, with x varying fastest.
    pub index: u64,
    /// By the device's clock.
    pub cycles: std::ops::Range<u64>,
}

/// How far a launch had come.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Sample {
    /// From the launch's start.
    pub cycle: u64,
    pub thread_instructions: u64,
}

/// What one line of the source did.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct LineStats {
    pub file: String,
    pub line: u32,
    /// Operations issued, after the mapping from PTX to machine operations.
    pub warp_instructions: u64,
    /// The same, times the mean of the lanes at work in the straight run of code around each.
    pub thread_instructions: u64,
    /// Cycles in which a warp could not issue its next operation, which belonged to this line.
    pub stall_cycles: u64,
    /// Sectors of global memory beyond those that the accesses would fill if they were packed.
    pub uncoalesced: u64,
    pub bank_conflicts: u64,
}

/// How full the SMs were.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct OccupancyStats {
    /// The most blocks that fit on an SM.
    pub blocks_per_sm: u32,
    pub limit: OccupancyLimit,
    /// The share of warp slots that those blocks fill, from 0 to 1.
    pub theoretical: f64,
    /// The mean share of warp slots in use while an SM had work.
    pub achieved: f64,
}

/// A resource or a kind of delay that can decide a kernel's time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Bound {
    #[default]
    Launch,
    Issue,
    Alu,
    Fp64,
    Sfu,
    Tensor,
    SharedMemory,
    L1,
    Crossbar,
    L2,
    Dram,
    MemoryLatency,
    InstructionLatency,
    Barriers,
}

impl fmt::Display for Bound {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(match self {
            Bound::Launch => "launch cost",
            Bound::Issue => "instruction issue",
            Bound::Alu => "arithmetic",
            Bound::Fp64 => "double precision",
            Bound::Sfu => "special functions",
            Bound::Tensor => "tensor cores",
            Bound::SharedMemory => "shared memory",
            Bound::L1 => "L1 throughput",
            Bound::Crossbar => "crossbar bandwidth",
            Bound::L2 => "L2 bandwidth",
            Bound::Dram => "DRAM bandwidth",
            Bound::MemoryLatency => "memory latency",
            Bound::InstructionLatency => "instruction latency",
            Bound::Barriers => "barriers",
        })
    }
}

/// Declares structs of counts that add up field by field.
macro_rules! counts {
    ($($(#[$doc:meta])* $name:ident { $($(#[$meta:meta])* $field:ident,)* })*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
        pub struct $name {
            $($(#[$meta])* pub $field: u64,)*
        }

        impl $name {
            /// Each count with its name.
            pub fn named(&self) -> Vec<(&'static str, u64)> {
                vec![$((stringify!($field), self.$field)),*]
            }
        }

        impl AddAssign for $name {
            fn add_assign(&mut self, other: Self) {
                $(self.$field += other.$field;)*
            }
        }
    )*};
}

counts! {
    /// Where resident warps spent their cycles. Each warp's cycle counts once.
    Stalls {
        /// Issuing an operation.
        issued,
        /// Ready, while the scheduler chose another warp.
        not_selected,
        /// Waiting for an arithmetic result.
        dependency,
        /// Waiting for data from global, local, constant or texture memory.
        memory,
        /// Waiting for data from shared memory.
        shared_memory,
        /// Ready, while the arithmetic unit was busy.
        unit_busy,
        /// Ready, while the load/store unit was busy or blocked.
        load_store_busy,
        /// Waiting for other warps at a barrier, for a fence, or asleep.
        barrier,
        /// Waiting for the next instruction: after a branch, a start or an instruction-cache miss.
        fetch,
    }

    /// Accesses to shared memory.
    SharedStats {
        /// Warp instructions.
        accesses,
        /// Passes through the banks beyond the fewest that the access's size needs.
        bank_conflicts,
    }

    /// Accesses to a cache. One that finds its data already on the way is no miss.
    CacheStats {
        accesses,
        misses,
    }

    /// DRAM commands. A read or a write is one burst.
    DramStats {
        reads,
        writes,
        /// Rows opened.
        activations,
        /// Bytes on the data buses.
        bytes,
    }
}

impl CacheStats {
    /// Misses as a share of accesses, from 0 to 1.
    pub(crate) fn miss_rate(&self) -> f64 {
        self.misses as f64 / self.accesses.max(1) as f64
    }
}
