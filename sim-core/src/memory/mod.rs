//! Device memory, and the host memory that devices can reach.
//!
//! Device addresses sit at a fixed base, one slice for each device, in a range that the host cannot read. The bytes
//! live in a lazily backed mirror. Like hardware, a kernel faults only outside the 2 MiB pages that hold live
//! allocations; exact bounds are for the copy calls and the checker.

mod device;
mod file;
mod host;
mod mapping;
mod ranges;
mod space;
#[cfg(test)]
mod tests;

use std::sync::Arc;

pub(crate) use device::{DeviceMemory, PAGE};
pub(crate) use file::{anonymous_file, discard_part, label_of};
pub(crate) use host::HostMemory;
use mapping::Mapping;
pub(crate) use ranges::FreeRanges;
pub(crate) use space::{AddressSpace, Region, relative_to};

const DEVICE_BASE: u64 = 0x2000_0000_0000;
const SLICE_BYTES: u64 = 1 << 40;
const WINDOW_BYTES: u64 = 1 << 32;

/// Where each state space appears among generic addresses.
pub(crate) const SHARED_WINDOW: u64 = DEVICE_BASE - 4 * WINDOW_BYTES;
pub(crate) const LOCAL_WINDOW: u64 = DEVICE_BASE - 3 * WINDOW_BYTES;
pub(crate) const PARAM_WINDOW: u64 = DEVICE_BASE - 2 * WINDOW_BYTES;

/// What an allocation was made for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    /// `cudaMalloc` and its relatives.
    Device,
    /// A module's `.global` variable.
    Variable,
    /// A module's `.const` variable.
    Constant,
    /// The texels of a CUDA array.
    Array,
    /// The runtime's own, such as the heap of device `malloc`. Host calls cannot name it.
    Internal,
    /// Another process's memory, opened through an IPC handle.
    Imported,
    /// What `cuMemMap` has put into a reserved range.
    Mapped,
    Pinned,
    Registered,
    Managed,
}

impl Kind {
    pub(crate) fn on_host(self) -> bool {
        matches!(self, Kind::Pinned | Kind::Registered | Kind::Managed)
    }

    fn noun(self) -> &'static str {
        match self {
            Kind::Device => "allocation",
            Kind::Variable => "global variable",
            Kind::Constant => "constant variable",
            Kind::Array => "array",
            Kind::Internal => "runtime buffer",
            Kind::Imported => "IPC mapping",
            Kind::Mapped => "mapping",
            Kind::Pinned => "pinned allocation",
            Kind::Registered => "registered host range",
            Kind::Managed => "managed allocation",
        }
    }
}

/// A block of memory with its exact bounds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Allocation {
    pub start: u64,
    pub size: u64,
    pub kind: Kind,
    /// The device that holds it, or that was current when host memory was allocated.
    pub device: usize,
}

impl Allocation {
    pub(crate) fn end(&self) -> u64 {
        self.start + self.size
    }

    pub(crate) fn contains(&self, address: u64, bytes: u64) -> bool {
        address >= self.start && address.checked_add(bytes).is_some_and(|end| end <= self.end())
    }
}

impl std::fmt::Display for Allocation {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "the {}-byte {} at {:#x}", self.size, self.kind.noun(), self.start)?;
        if self.kind.on_host() { Ok(()) } else { write!(f, " on device {}", self.device) }
    }
}

/// All the memory of one machine.
pub(crate) struct Memory {
    devices: Vec<Arc<DeviceMemory>>,
    pub host: HostMemory,
    /// Keeps the host's allocator out of device addresses. Absent if the range was taken, as by another instance.
    _reserved: Option<Mapping>,
}

impl Memory {
    /// `red_zone` bytes are left unused after each allocation, so that a checker can tell an overrun from a neighbour.
    pub(crate) fn new(devices: usize, bytes_each: u64, red_zone: u64) -> std::io::Result<Arc<Memory>> {
        let reserved = Mapping::reserve(SHARED_WINDOW, DEVICE_BASE - SHARED_WINDOW + devices as u64 * SLICE_BYTES);
        let devices = (0..devices).map(|index| DeviceMemory::new(index, bytes_each, red_zone).map(Arc::new));
        Ok(Arc::new(Memory {
            devices: devices.collect::<Result<_, _>>()?,
            host: HostMemory::default(),
            _reserved: reserved,
        }))
    }

    pub(crate) fn device(&self, index: usize) -> &DeviceMemory {
        &self.devices[index]
    }

    /// The device in whose slice `address` lies, whether or not anything is allocated there.
    pub(crate) fn device_at(&self, address: u64) -> Option<&DeviceMemory> {
        self.devices.get((address.wrapping_sub(DEVICE_BASE) / SLICE_BYTES) as usize).map(|device| &**device)
    }

    /// The live allocation that holds `address`.
    pub(crate) fn allocation(&self, address: u64) -> Option<Allocation> {
        match self.device_at(address) {
            Some(device) => device.allocation(address),
            None => self.host.allocation(address),
        }
    }

    /// Whether a range lies in one allocation, or in mappings that follow each other without a gap.
    pub(crate) fn is_allocated(&self, address: u64, bytes: u64) -> bool {
        let adjacent =
            |last: &Allocation| self.allocation(last.end()).filter(|next| [last.kind, next.kind] == [Kind::Mapped; 2]);
        std::iter::successors(self.allocation(address), adjacent).any(|it| it.end() - address >= bytes)
    }

    /// Where the host finds the byte at `address`. A host address is its own answer.
    pub(crate) fn host_pointer(&self, address: u64) -> *mut u8 {
        self.device_at(address).map_or(address as *mut u8, |device| device.host_pointer(address))
    }
}
