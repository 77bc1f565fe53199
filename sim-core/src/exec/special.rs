//! The special registers.

use super::{Context, WARP_SIZE};

/// The zeroed bytes before the shared variables of a kernel that asks where they are. Cooperative groups keep their
/// scratch space there.
pub(super) const RESERVED_SHARED: u32 = 1024;
pub(super) const RESERVED_PREFIX: &str = "reserved_smem_offset_";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Special {
    ThreadId(u8),
    BlockSize(u8),
    BlockId(u8),
    GridSize(u8),
    Lane,
    /// `%lanemask_*`: whether it holds the lower lanes, this one, and the higher ones.
    LaneMask([bool; 3]),
    Warp,
    WarpsPerSm,
    Sm,
    SmCount,
    Grid,
    /// A 64-bit value, shifted right by so many bits.
    Clock(u8),
    Nanoseconds(u8),
    Workspace(u8),
    DynamicShared,
    TotalShared,
    Constant(u32),
}

impl Special {
    /// The register with this name, which has no percent sign.
    pub(super) fn parse(name: &str) -> Option<Special> {
        if let Some((vector, element)) = name.split_once('.') {
            let dimension = ["x", "y", "z", "w"].iter().position(|&e| e == element)? as u8;
            let special = match vector {
                "tid" => Special::ThreadId(dimension),
                "ntid" => Special::BlockSize(dimension),
                "ctaid" => Special::BlockId(dimension),
                "nctaid" => Special::GridSize(dimension),
                _ => return None,
            };
            return Some(if dimension < 3 { special } else { Special::Constant(0) });
        }
        let numbered =
            |prefix| name.strip_prefix(prefix).is_some_and(|n: &str| n.trim_end_matches("_64").parse::<u8>().is_ok());
        Some(match name {
            "laneid" => Special::Lane,
            "lanemask_lt" => Special::LaneMask([true, false, false]),
            "lanemask_le" => Special::LaneMask([true, true, false]),
            "lanemask_eq" => Special::LaneMask([false, true, false]),
            "lanemask_ge" => Special::LaneMask([false, true, true]),
            "lanemask_gt" => Special::LaneMask([false, false, true]),
            "warpid" => Special::Warp,
            "nwarpid" => Special::WarpsPerSm,
            "smid" => Special::Sm,
            "nsmid" => Special::SmCount,
            "gridid" => Special::Grid,
            "clock" | "clock64" => Special::Clock(0),
            "clock_hi" => Special::Clock(32),
            "globaltimer" | "globaltimer_lo" => Special::Nanoseconds(0),
            "globaltimer_hi" => Special::Nanoseconds(32),
            "envreg1" => Special::Workspace(32),
            "envreg2" => Special::Workspace(0),
            "dynamic_smem_size" => Special::DynamicShared,
            "total_smem_size" | "aggr_smem_size" => Special::TotalShared,
            "reserved_smem_offset_end" | "reserved_smem_offset_cap" => Special::Constant(RESERVED_SHARED),
            // Reserved shared memory comes first, no launch is a cluster launch and no performance counter is set up.
            "is_explicit_cluster" => Special::Constant(0),
            _ if numbered("envreg") || numbered("pm") || name.starts_with(RESERVED_PREFIX) => Special::Constant(0),
            _ => return None,
        })
    }

    pub(super) fn value(self, cx: &Context, lane: usize) -> u64 {
        let launch = cx.launch;
        match self {
            Special::ThreadId(dimension) => cx.thread_ids[usize::from(dimension)][lane].into(),
            Special::BlockSize(dimension) => launch.block[usize::from(dimension)].into(),
            Special::BlockId(dimension) => cx.place.id[usize::from(dimension)].into(),
            Special::GridSize(dimension) => launch.grid[usize::from(dimension)].into(),
            Special::Lane => lane as u64,
            Special::LaneMask(chosen) => {
                let own = 1u64 << lane;
                let parts = [own - 1, own, (1 << WARP_SIZE) - 2 * own];
                parts.into_iter().zip(chosen).map(|(part, chosen)| part * u64::from(chosen)).sum()
            }
            Special::Warp => cx.warp as u64,
            Special::WarpsPerSm => launch.device.warps_per_sm.into(),
            Special::Sm => cx.place.sm.into(),
            Special::SmCount => launch.device.sm_count.into(),
            Special::Grid => launch.id,
            Special::Clock(shift) => cx.port.cycle >> shift,
            Special::Nanoseconds(shift) => {
                (u128::from(cx.port.cycle) * 1_000_000_000 / u128::from(launch.device.clock_hz.max(1))) as u64 >> shift
            }
            Special::Workspace(shift) => launch.workspace >> shift,
            Special::DynamicShared => launch.dynamic_shared.into(),
            Special::TotalShared => launch.shared_bytes().into(),
            Special::Constant(value) => value.into(),
        }
    }
}
