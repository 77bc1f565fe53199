//! The keys that describe the caches, the crossbar and DRAM. Lines are 128 bytes and sectors 32.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::config::Bytes;

choices! {
    /// How a line finds its set.
    SetIndex {
        /// The line's number modulo the sets.
        Linear,
        /// Fermi's XOR of address bits, after Nugteren et al. (HPCA 2014).
        Fermi,
        /// A multiplicative hash.
        Hashed,
    }

    /// What a store does to L1 on its way to L2.
    WritePolicy {
        /// A global store evicts its line, and a local store that hits stays in L1.
        Evict,
        /// A store of whole sectors makes them valid in L1, and any other store invalid.
        Through,
    }
}

tables! {
    /// Each SM's data cache.
    L1 {
        /// Capacity, or 0 for no L1. With `carve_outs`, it includes shared memory.
        size: Bytes,
        /// Lines in a set.
        ways: u32 [1..=1024],
        /// If not empty, the amounts that shared memory can take out of `size`. A kernel gets the least that is enough.
        carve_outs: Vec<Bytes>,
        /// What a miss fetches: 32, 64 or 128 bytes.
        fetch: Bytes,
        /// Cycles for each line that an access touches.
        line_interval: f64 [0.0..=1000.0],
        /// Whether data passes through 32 banks as in shared memory, and reaches a lane a word at a time.
        banked: bool,
        /// Lines that can wait for the tags before the load/store unit blocks.
        queue: u32 [1..=4096],
        /// Lines that can have a miss in flight.
        mshrs: u32 [1..=4096],
        /// Accesses that can wait on one such line.
        merges: u32 [1..=4096],
        write_policy: WritePolicy,
        set_index: SetIndex,
        /// The policy that chooses a line to evict.
        replacement: String,
        /// The policy that sends loads past L1.
        bypass: String,
    }

    /// Each SM's instruction cache.
    InstructionCache {
        /// Capacity in operations, or 0 for one that always hits.
        operations: u32 [0..=1048576],
        /// Lines in a set.
        ways: u32 [1..=1024],
        /// Operations that one miss brings, prefetching included.
        line_operations: u32 [1..=1024],
        /// Whether a kernel's code is in L2 before its first launch.
        preloaded: bool,
    }

    /// A read-only cache in each SM.
    SmallCache {
        /// Capacity. With 0, constant loads always hit and texture fetches use L1.
        size: Bytes,
        /// Lines in a set.
        ways: u32 [1..=1024],
        /// What a miss fetches: 32, 64 or 128 bytes.
        fetch: Bytes,
        /// Whether a new launch finds it empty.
        invalidate_at_launch: bool,
    }

    /// The two crossbars between SMs and L2 slices, one for each direction. A port moves a flit a cycle.
    Crossbar {
        /// A flit on the way to L2.
        request_flit: Bytes,
        /// A flit on the way back.
        reply_flit: Bytes,
        /// The header of a request, and of each sector of a reply.
        header: Bytes,
        /// Whether a write to part of a sector, or an atomic on several, needs one more flit for its mask.
        mask_flit: bool,
        /// Crossbar cycles that a port loses to arbitration for each flit.
        arbitration: f64 [0.0..=100.0],
        /// Whether a packet that waits for its output holds up those behind it.
        head_of_line_blocking: bool,
    }

    /// The L2 cache. It writes back, and allocates on a write without fetching.
    L2 {
        /// Capacity of all slices together, or 0 for no L2.
        size: Bytes,
        /// Lines in a set.
        ways: u32 [1..=1024],
        /// Slices for each DRAM channel.
        slices_per_channel: u32 [1..=16],
        /// What a miss fetches: 32, 64 or 128 bytes.
        fetch: Bytes,
        /// Cycles that a hit adds to an L1 miss, apart from the time in ports and queues.
        latency: u32 [2..=100000],
        /// The least L2 cycles that a request holds its slice.
        request_interval: f64 [0.0..=1000.0],
        /// L2 cycles for each sector read.
        read_interval: f64 [0.0..=1000.0],
        /// L2 cycles for each sector written.
        write_interval: f64 [0.0..=1000.0],
        /// L2 cycles for each sector of an atomic.
        atomic_interval: f64 [0.0..=1000.0],
        /// Sectors that a slice can have on their way to or from DRAM.
        pending_sectors: u32 [1..=4096],
        set_index: SetIndex,
        /// The policy that chooses a line to evict.
        replacement: String,
        /// Whether a sector that is only partly written must be read from DRAM before it goes there, as with ECC.
        read_modify_write: bool,
        /// Whether copies and fills leave their data in L2.
        filled_by_copies: bool,
        /// With 2, half the SMs reach half the slices, which also keep copies of the other half's lines.
        partitions: u32 [1..=2],
        /// Cycles that a trip to the other partition and back adds.
        link_latency: u32 [2..=100000],
        /// L2 cycles for each sector from a slice to its twin in the other partition.
        link_interval: f64 [0.0..=1000.0],
    }

    /// DRAM channels.
    Dram {
        /// Independent channels.
        channels: u32 [1..=256],
        /// The width of a channel's data bus.
        bus_bytes: u32 [1..=128],
        /// Transfers on the data bus in each DRAM cycle.
        transfers_per_cycle: u32 [1..=16],
        /// Transfers in a burst.
        burst_length: u32 [1..=64],
        /// Whether neighbouring sectors of a read share a burst.
        shared_bursts: bool,
        /// Banks in a channel.
        banks: u32 [1..=64],
        /// Bank groups in a channel.
        bank_groups: u32 [1..=64],
        /// A bank's row.
        row_size: Bytes,
        /// Consecutive bytes that go to one slice.
        interleave: Bytes,
        /// The policy that spreads addresses over slices and banks.
        mapping: String,
        /// The policy that orders each bank's requests.
        scheduler: String,
        /// Sectors that a channel's scheduler can choose among.
        queue: u32 [1..=4096],
        /// Core cycles that a miss adds to an L2 hit, apart from the commands and the queues.
        latency: u32 [1..=100000],
        timing: DramTiming,
    }

    /// Delays between DRAM commands, in DRAM cycles.
    DramTiming {
        /// Burst to burst, in different bank groups.
        ccd: u32 [0..=1000],
        /// Burst to burst, in one bank group.
        ccd_long: u32 [0..=1000],
        /// Activate to activate, in different banks.
        rrd: u32 [0..=1000],
        /// Activate to activate, in one bank.
        rc: u32 [0..=1000],
        /// Activate to burst.
        rcd: u32 [0..=1000],
        /// Activate to precharge.
        ras: u32 [0..=1000],
        /// Precharge to activate.
        rp: u32 [0..=1000],
        /// Read to its data.
        cl: u32 [0..=1000],
        /// Write to its data.
        wl: u32 [0..=1000],
        /// The end of a write's data to a read.
        wtr: u32 [0..=1000],
        /// The end of a write's data to precharge.
        wr: u32 [0..=1000],
        /// Refresh to refresh, or 0 for none.
        refi: u32 [0..=1000000],
        /// The time for which a refresh blocks the channel.
        rfc: u32 [0..=10000],
    }
}
