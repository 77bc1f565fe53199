//! The keys that describe an SM's pipeline.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::config::Bytes;

choices! {
    /// A kind of execution unit.
    Unit {
        /// Integer units.
        Int,
        /// Single-precision units.
        Fp32,
        /// Double-precision units.
        Fp64,
        /// Special-function units.
        Sfu,
        /// Tensor cores.
        Tensor,
        /// A branch unit for each scheduler.
        Control,
        /// The SM's one constant unit.
        Constant,
        /// The SM's one load/store unit.
        LoadStore,
    }
}

tables! {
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
        /// Warp schedulers. Each issues one operation a cycle.
        schedulers: u32 [1..=8],
        /// The policy that chooses among ready warps.
        scheduler: String,
        /// Whether each scheduler has its own share of `units`, or all draw on one pool.
        sub_cores: bool,
        /// Cycles for which a double-precision operation keeps its scheduler from issuing.
        fp64_issue_cycles: u32 [1..=64],
        /// Operations that can issue ahead and wait for an arithmetic unit.
        unit_queue: u32 [0..=1000],
        /// The same for the special-function units.
        sfu_queue: u32 [0..=1000],
        /// The same for the load/store unit.
        load_store_queue: u32 [0..=1000],
        /// Operations in a warp's instruction buffer, which one fetch a cycle refills. 0 makes fetch ideal.
        fetch_width: u32 [0..=64],
        /// Cycles that a warp loses when it jumps.
        jump_penalty: u32 [0..=1000],
        /// Cycles that a warp loses when its lanes part, meet again or change places with others.
        divergence_penalty: u32 [0..=1000],
        /// Whether a warp issues nothing more until its atomic has returned, even if it never reads the result.
        atomics_block_warp: bool,
        /// Whether a warp keeps its slot until its stores are acknowledged.
        exit_waits_for_stores: bool,
        /// Requests that an SM can have in the memory system. This is what holds stores back.
        max_requests: u32 [1..=4096],
    }

    /// Execution units in an SM.
    Units {
        /// Integer units.
        int: u32 [1..=64],
        /// Single-precision units.
        fp32: u32 [1..=64],
        /// Double-precision units.
        fp64: u32 [1..=64],
        /// Special-function units.
        sfu: u32 [1..=64],
        /// Tensor cores.
        tensor: u32 [1..=64],
    }

    /// The cost of one class of operation.
    Cost {
        /// The unit that runs it.
        unit: Unit,
        /// Cycles from its issue to that of an operation which depends on it.
        latency: u32 [1..=10000],
        /// Cycles for which it holds one unit.
        interval: f64 [0.0..=1000.0],
    }

    /// The cost of each class of operation, as `{ unit, latency, interval }`. `latency` is the cycles from its issue to
    /// that of an operation which depends on it, and `interval` the cycles for which it holds one unit.
    Ops {
        /// Moves, logic, shifts, comparisons and selections.
        simple: Cost,
        /// Comparisons that guard an instruction or decide a branch.
        compare: Cost,
        /// Integer addition.
        int_add: Cost,
        /// Integer minimum and maximum.
        int_max: Cost,
        /// Integer multiplication.
        int_mul: Cost,
        /// Integer multiply-add.
        int_mad: Cost,
        /// Integer division, unless `machine.enabled` expands it.
        int_div: Cost,
        /// Addition in single or half precision.
        fp32_add: Cost,
        /// Minimum and maximum in single or half precision.
        fp32_max: Cost,
        /// Multiplication in single or half precision.
        fp32_mul: Cost,
        /// Multiply-add in single or half precision.
        fp32_mad: Cost,
        /// Single-precision division, unless `machine.enabled` expands it.
        fp32_div: Cost,
        /// Double-precision addition.
        fp64_add: Cost,
        /// Double-precision minimum and maximum.
        fp64_max: Cost,
        /// Double-precision multiplication.
        fp64_mul: Cost,
        /// Double-precision multiply-add.
        fp64_mad: Cost,
        /// Double-precision division, unless `machine.enabled` expands it.
        fp64_div: Cost,
        /// Reciprocals, roots, sines, logarithms and exponentials.
        special_function: Cost,
        /// Conversions to or from floating point.
        convert: Cost,
        /// Counting, finding and reversing bits.
        bit_count: Cost,
        /// Reading a special register such as `%tid`.
        special_register: Cost,
        /// Exchanges between lanes.
        shuffle: Cost,
        /// A matrix product of 16 x 8 x 16 in half precision. Other shapes and types scale the interval.
        tensor: Cost,
        /// Branches, calls and returns. The latency is until the warp's next operation.
        branch: Cost,
        /// Barriers. The latency is from the last warp's arrival.
        barrier: Cost,
        /// Fences beyond the block. The latency is from the last store's acknowledgement.
        fence: Cost,
        /// Shared-memory accesses. The interval is the least; each pass through the banks takes a cycle.
        shared: Cost,
        /// Global and local accesses. The latency is of an L1 hit, and the interval is the least.
        global: Cost,
        /// Constant loads that hit. The interval is for each distinct address.
        constant: Cost,
        /// Texture and surface accesses that hit.
        texture: Cost,
    }

    /// The mapping from PTX to the operations that a card runs.
    Machine {
        /// Whether to fold, fuse, expand and reorder as a compiler does. If not, each PTX instruction issues in order.
        enabled: bool,
        /// The most registers that loads may fill ahead of their first use, when they are moved up.
        hoisted_registers: u32 [0..=256],
        /// A branch round no more than this many operations is replaced by guards on them.
        predicated_operations: u32 [0..=64],
    }

    /// Shared memory's banks. Its size is `sm.shared_memory`.
    Shared {
        /// Banks of 4 bytes. A power of two.
        banks: u32 [1..=64],
        /// Cycles for each pass of an atomic. Lanes that update one word need a pass each. 0 makes it cost as a load.
        atomic_cycles: u32 [0..=1000],
        /// The same for floating-point and 64-bit atomics, which cards run as a loop.
        looped_atomic_cycles: u32 [0..=1000],
    }
}
