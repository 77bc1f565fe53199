//! One launch of a kernel, and the device that it runs on.

use std::sync::Arc;

use super::image::Images;
use super::services::Services;
use super::{Kernel, Simd, WARP_SIZE};
use crate::memory::AddressSpace;
use crate::tools::Tools;

/// Hardware gives out shared memory in units, and an access that stays within the last one does not fault.
const SHARED_UNIT: u32 = 256;

/// What all kernels of a device share.
pub(crate) struct DeviceEnv {
    pub memory: Arc<AddressSpace>,
    pub images: Images,
    pub services: Services,
    pub sm_count: u32,
    pub warps_per_sm: u32,
    pub clock_hz: u64,
    pub simd: Simd,
    pub tools: Tools,
}

/// A launch whose shape the runtime has accepted.
pub(crate) struct Launch {
    /// The launch's number in its process.
    pub id: u64,
    pub kernel: Arc<Kernel>,
    pub device: Arc<DeviceEnv>,
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub dynamic_shared: u32,
    /// The arguments, laid out as [`Kernel::params`] says.
    pub params: Vec<u8>,
    /// The registers that each thread is given, and how many blocks then fit on an SM.
    pub registers: u32,
    pub blocks_per_sm: u32,
    /// Lower numbers go first.
    pub priority: i32,
    /// The address of a cooperative launch's zeroed workspace, or 0.
    pub workspace: u64,
    /// Limits on warp instructions and on cycles.
    pub max_instructions: Option<u64>,
    pub max_cycles: Option<u64>,
}

impl Launch {
    pub fn blocks(&self) -> u64 {
        self.grid.iter().map(|&n| u64::from(n)).product()
    }

    pub fn threads_per_block(&self) -> u32 {
        self.block.iter().product()
    }

    pub fn warps_per_block(&self) -> usize {
        (self.threads_per_block() as usize).div_ceil(WARP_SIZE)
    }

    /// A block's static and dynamic shared memory together.
    pub fn shared_bytes(&self) -> u32 {
        match self.dynamic_shared {
            0 => self.kernel.static_shared,
            dynamic => self.kernel.dynamic_shared_offset + dynamic,
        }
    }

    /// The shared addresses that a block can use without a fault.
    pub(super) fn shared_storage(&self) -> u32 {
        (self.shared_bytes() + self.kernel.shared_padding).next_multiple_of(SHARED_UNIT)
    }
}

/// The coordinates of the element at `index` of a box whose x varies fastest.
pub(crate) fn coordinates(index: u64, size: [u32; 3]) -> [u32; 3] {
    let [x, y, _] = size.map(u64::from);
    if index < x {
        return [index as u32, 0, 0];
    }
    if let (Ok(index), [x, y, _]) = (u32::try_from(index), size) {
        return [index % x, index / x % y, index / x / y];
    }
    [index % x, index / x % y, index / x / y].map(|n| n as u32)
}
