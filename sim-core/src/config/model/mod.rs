//! The keys of a model. The comments in this folder become the reference page.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Bytes, BytesPerSecond, Capability, Hertz, Nanoseconds};

/// Declares tables of the model. `[LOW..=HIGH]` after a type bounds a number.
macro_rules! tables {
    ($(
        $(#[$doc:meta])* $name:ident {
            $($(#[$meta:meta])* $key:ident: $kind:ty $([$low:literal..=$high:literal])?,)*
        }
    )*) => {$(
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
        #[serde(deny_unknown_fields)]
        #[non_exhaustive]
        pub struct $name {
            $($(#[$meta])* $(#[schemars(range(min = $low, max = $high))])? pub $key: $kind,)*
        }
    )*};
}

/// Declares keys that take one of a few words.
macro_rules! choices {
    ($($(#[$doc:meta])* $name:ident { $($(#[$meta:meta])* $word:ident,)* })*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
        #[serde(rename_all = "snake_case")]
        pub enum $name {
            $($(#[$meta])* $word,)*
        }
    )*};
}

mod memory;
mod sm;

pub use memory::*;
pub use sm::*;

tables! {
    /// A model of a GPU.
    Config {
        /// The model's name in statistics and messages. It defaults to the file's name.
        name: String,
        /// One line for `warpsim config list`.
        description: String,
        device: Device,
        clock: Clocks,
        memory: Memory,
        copy: Copies,
        launch: Launches,
        sm: Sm,
        units: Units,
        ops: Ops,
        machine: Machine,
        shared: Shared,
        l1: L1,
        instruction_cache: InstructionCache,
        constant_cache: SmallCache,
        texture_cache: SmallCache,
        crossbar: Crossbar,
        l2: L2,
        dram: Dram,
        energy: Energy,
        /// What the user should know of how an imported model was read.
        #[serde(skip)]
        notes: Vec<String>,
        /// Parameters of policies, as `policies.NAME.PARAMETER`.
        #[serde(default)]
        policies: BTreeMap<String, BTreeMap<String, u32>>,
    }

    /// What the runtime reports about the device, and the limits that it puts on a launch.
    Device {
        /// The name in `cudaDeviceProp`.
        name: String,
        /// The card's own compute capability. A program built for a newer GPU is told a higher one.
        architecture: Capability,
        /// If set, the compute capability to report, whatever the program was built for.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        capability: Option<Capability>,
        /// The most threads in a block.
        threads_per_block: u32 [32..=1024],
        /// The most 32-bit registers of a block.
        registers_per_block: u32 [1024..=16777216],
        /// The most 32-bit registers of a thread.
        registers_per_thread: u32 [16..=1024],
        /// The most shared memory of a block, unless its kernel opts in to more.
        shared_per_block: Bytes,
        /// The most shared memory that a kernel can opt in to. `sm.shared_memory` also limits it.
        shared_per_block_opt_in: Bytes,
        /// Constant memory for a program's variables.
        constant_memory: Bytes,
        /// Kernels that can run at once.
        concurrent_kernels: u32 [1..=1024],
        /// Levels of stream priority.
        stream_priorities: u32 [1..=64],
    }

    /// Clock frequencies. Statistics count core cycles, and so does every latency outside `dram.timing`.
    Clocks {
        /// The SMs' clock.
        core: Hertz,
        /// The crossbar's clock.
        crossbar: Hertz,
        /// The L2 slices' clock.
        l2: Hertz,
        /// The DRAM command clock.
        dram: Hertz,
    }

    /// Device memory.
    Memory {
        /// Capacity. Only the pages that a program touches take host memory.
        size: Bytes,
    }

    /// Copies and fills. They take time by these rates and do not compete with kernels.
    Copies {
        /// Copies between host and device that can run at once.
        engines: u32 [1..=16],
        /// The fixed time of any copy.
        latency: Nanoseconds,
        /// The rate between host and device.
        host_bandwidth: BytesPerSecond,
        /// The share of the peak DRAM bandwidth that a copy within the device reaches.
        dram_efficiency: f64 [0.01..=1.0],
    }

    /// How kernels and their blocks start.
    Launches {
        /// The fixed cycles of a launch, before its first block.
        latency: u32 [0..=1000000],
        /// The policy that chooses an SM for each block.
        scheduler: String,
        /// Cycles from one block's start to the next, anywhere in the GPU.
        block_interval: f64 [0.0..=10000.0],
        /// Cycles from one warp's start to the next on an SM.
        warp_interval: f64 [0.0..=10000.0],
        /// The least cycles from a block's end to the start of the one that takes its place.
        block_gap: u32 [0..=100000],
    }

    /// Picojoules for each event. They give a rough estimate of dynamic energy, which nothing has validated.
    Energy {
        /// One lane of an instruction, with its register accesses.
        thread_instruction: f64 [0.0..=1000000.0],
        /// One pass through shared memory, or one access to a first-level cache.
        l1_access: f64 [0.0..=1000000.0],
        /// One sector through the crossbar and L2.
        l2_sector: f64 [0.0..=1000000.0],
        /// One byte to or from DRAM.
        dram_byte: f64 [0.0..=1000000.0],
    }
}
