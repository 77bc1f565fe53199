//! The keys of a model. The comments here become the reference page.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Bytes, BytesPerSecond, Capability, Hertz, Nanoseconds};

/// Declares tables of the model. `in LOW..=HIGH` after a type bounds a number.
macro_rules! tables {
    ($($(#[$doc:meta])* $name:ident { $($(#[$meta:meta])* $key:ident: $kind:ty $([$low:literal..=$high:literal])?,)* })*) => {$(
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
        #[serde(deny_unknown_fields)]
        #[non_exhaustive]
        pub struct $name {
            $($(#[$meta])* $(#[schemars(range(min = $low, max = $high))])? pub $key: $kind,)*
        }
    )*};
}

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
        sm: Sm,
        l2: L2,
        dram: Dram,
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

    /// A streaming multiprocessor's resources and its warp schedulers.
    Sm {
        /// SMs in the GPU.
        count: u32 [1..=1024],
        /// Resident warps.
        max_warps: u32 [1..=256],
        /// Resident blocks.
        max_blocks: u32 [1..=64],
        /// 32-bit registers.
        registers: u32 [1024..=16777216],
        /// Equal parts of the register file. A warp's registers lie in one of them.
        register_files: u32 [1..=8],
        /// A warp's registers are rounded up to a multiple of this.
        register_unit: u32 [32..=1024],
        /// Shared memory for all resident blocks.
        shared_memory: Bytes,
        /// A block's shared memory is rounded up to a multiple of this.
        shared_unit: Bytes,
        /// Shared memory that the system adds to each block.
        shared_reserve: Bytes,
    }

    /// The L2 cache.
    L2 {
        /// Capacity of all slices together, or 0 for no L2.
        size: Bytes,
    }

    /// DRAM channels.
    Dram {
        /// Independent channels.
        channels: u32 [1..=256],
        /// The width of a channel's data bus.
        bus_bytes: u32 [1..=128],
        /// Transfers on the data bus in each DRAM cycle.
        transfers_per_cycle: u32 [1..=16],
    }
}
