//! How many blocks of a kernel fit on one SM, and which resource runs out first.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Config;

/// The resource that keeps more blocks off an SM.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum OccupancyLimit {
    #[default]
    Warps,
    Blocks,
    Registers,
    SharedMemory,
}

impl std::fmt::Display for OccupancyLimit {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str(match self {
            OccupancyLimit::Warps => "warp slots",
            OccupancyLimit::Blocks => "block slots",
            OccupancyLimit::Registers => "registers",
            OccupancyLimit::SharedMemory => "shared memory",
        })
    }
}

/// What one block takes from an SM, and how many fit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Occupancy {
    /// 0 if not even one block fits.
    pub blocks_per_sm: u32,
    pub limit: OccupancyLimit,
    pub warps_per_block: u32,
    /// Rounded up to the allocation unit.
    pub registers_per_block: u32,
    /// Rounded up to the allocation unit, with the system's reserve.
    pub shared_per_block: u64,
}

impl Config {
    /// The occupancy of blocks of `threads` threads with `registers` each and `shared_bytes` in all.
    pub fn occupancy(&self, threads: u32, registers: u32, shared_bytes: u64) -> Occupancy {
        let sm = &self.sm;
        let warps = threads.div_ceil(32).max(1);
        let warp_registers = (registers.clamp(1, 1 << 16) * 32).next_multiple_of(sm.register_unit);
        // A warp's registers all lie in one part of the file.
        let register_warps = sm.registers / sm.register_files / warp_registers * sm.register_files;
        let shared = (shared_bytes.min(1 << 40) + sm.shared_reserve.0).next_multiple_of(sm.shared_unit.0);
        let limits = [
            (sm.max_warps / warps, OccupancyLimit::Warps),
            (sm.max_blocks, OccupancyLimit::Blocks),
            (register_warps / warps, OccupancyLimit::Registers),
            (sm.shared_memory.0.checked_div(shared).map_or(u32::MAX, |fit| fit as u32), OccupancyLimit::SharedMemory),
        ];
        let (blocks_per_sm, limit) = limits.into_iter().min_by_key(|(blocks, _)| *blocks).unwrap_or_default();
        Occupancy {
            blocks_per_sm,
            limit,
            warps_per_block: warps,
            registers_per_block: warp_registers.saturating_mul(warps),
            shared_per_block: shared,
        }
    }

    /// The most registers that each thread can have if a block of `threads` is to fit.
    pub fn max_registers(&self, threads: u32) -> u32 {
        let sm = &self.sm;
        let warps = threads.div_ceil(32).max(1).next_multiple_of(sm.register_files);
        let per_warp = sm.registers.min(self.device.registers_per_block) / warps / sm.register_unit * sm.register_unit;
        (per_warp / 32).min(self.device.registers_per_thread)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fit(gpu: &str, threads: u32, registers: u32, shared: u64) -> (u32, OccupancyLimit) {
        let occupancy = Config::load(gpu, &[]).unwrap().occupancy(threads, registers, shared);
        (occupancy.blocks_per_sm, occupancy.limit)
    }

    #[test]
    fn each_resource_can_be_the_limit() {
        assert_eq!(fit("gtx480", 256, 12, 0), (6, OccupancyLimit::Warps));
        assert_eq!(fit("gtx480", 128, 11, 0), (8, OccupancyLimit::Blocks));
        assert_eq!(fit("gtx480", 256, 32, 0), (4, OccupancyLimit::Registers));
        assert_eq!(fit("gtx480", 64, 16, 20 << 10), (2, OccupancyLimit::SharedMemory));
        assert_eq!(fit("gtx480", 64, 16, 49 << 10), (0, OccupancyLimit::SharedMemory));
        assert_eq!(fit("h100", 128, 72, 0), (7, OccupancyLimit::Registers));
        assert_eq!(fit("h100", 128, 32, 227 << 10), (1, OccupancyLimit::SharedMemory));
    }

    #[test]
    fn the_most_registers_that_fit_do_fit() {
        for gpu in ["gtx480", "h100"] {
            let config = Config::load(gpu, &[]).unwrap();
            for threads in (32..=1024).step_by(32) {
                assert!(config.occupancy(threads, config.max_registers(threads), 0).blocks_per_sm > 0);
            }
        }
    }
}
