//! What the kernels of one device can reach, and how to say why they cannot reach the rest.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::{Allocation, DEVICE_BASE, DeviceMemory, Kind, Memory};

pub(crate) struct AddressSpace {
    own: Arc<DeviceMemory>,
    memory: Arc<Memory>,
    /// One bit for each device whose memory this one may reach.
    peers: AtomicU64,
}

/// Addresses that are contiguous for the kernel, for the host and for the timing model.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Region {
    pub start: u64,
    pub end: u64,
    /// Where the host finds the byte at `start`.
    pub host: *mut u8,
    /// The simulated physical address of `start`.
    pub physical: u64,
    pub on_host: bool,
}

// SAFETY: a region only describes memory. Whoever dereferences `host` answers for that.
unsafe impl Send for Region {}
// SAFETY: as above.
unsafe impl Sync for Region {}

impl AddressSpace {
    pub(crate) fn new(memory: &Arc<Memory>, device: usize) -> AddressSpace {
        AddressSpace { own: memory.devices[device].clone(), memory: memory.clone(), peers: AtomicU64::new(1 << device) }
    }

    pub(crate) fn memory(&self) -> &Memory {
        &self.memory
    }

    pub(crate) fn set_peer(&self, device: usize, reachable: bool) {
        match reachable {
            true => self.peers.fetch_or(1 << device, Relaxed),
            false => self.peers.fetch_and(!(1 << device), Relaxed),
        };
    }

    pub(crate) fn reaches(&self, device: usize) -> bool {
        self.peers.load(Relaxed) >> device & 1 == 1
    }

    /// The host pointer of `low`, if `low..end` is one mapped run of this device's own memory. `low < end`.
    #[inline]
    pub(crate) fn device_range(&self, low: u64, end: u64) -> Option<*mut u8> {
        (low < end && end <= self.own.run_end(low)).then(|| self.own.host_pointer(low))
    }

    /// The reachable memory around any address.
    pub(crate) fn region(&self, address: u64) -> Option<Region> {
        let Some(device) = self.memory.device_at(address) else {
            return self.memory.host.region(address);
        };
        let Range { start, end } = device.mapped_run(address).filter(|_| self.reaches(device.index()))?;
        Some(Region { start, end, host: device.host_pointer(start), physical: start - DEVICE_BASE, on_host: false })
    }

    /// The simulated physical address, which depends only on the order of allocations. It is not bounded by the
    /// size of the device's memory. What cannot be reached gives 0.
    #[inline]
    pub(crate) fn physical(&self, address: u64) -> u64 {
        if self.memory.device_at(address).is_some() {
            return address - DEVICE_BASE;
        }
        self.region(address).map_or(0, |region| region.physical + (address - region.start))
    }

    /// The generic addresses of constant memory. An address in the constant space is an offset from their start.
    pub(crate) fn constant_window(&self) -> Range<u64> {
        self.own.constant_window()
    }

    /// Describes an address that faulted, as a phrase that can follow "the address is".
    pub(crate) fn explain(&self, address: u64) -> String {
        let Some(device) = self.memory.device_at(address) else {
            return match self.memory.allocation(address) {
                Some(allocation) => relative(address, allocation),
                None if address < 1 << 16 => "a null pointer, or a small offset from one".into(),
                None => "not device memory; a host pointer must be pinned, registered or managed".into(),
            };
        };
        let (here, there) = (self.own.index(), device.index());
        match (device.allocation(address), device.freed(address), device.nearest(address)) {
            (Some(allocation), ..) if allocation.kind == Kind::Mapped => {
                format!("{}, to which cuMemSetAccess has given device {here} no access", relative(address, allocation))
            }
            (Some(allocation), ..) if !self.reaches(there) => format!(
                "{}, but the kernel runs on device {here}, which has no peer access to device {there}; call \
                 cudaSetDevice({there}) before the launch, or cudaDeviceEnablePeerAccess({there}, 0) on device {here}",
                relative(address, allocation)
            ),
            (None, Some(freed), _) => format!("{}, which has been freed", relative(address, freed)),
            (.., Some(nearest)) => relative(address, nearest),
            _ => format!("in the range of device {there}, where nothing is allocated"),
        }
    }
}

fn relative(address: u64, allocation: Allocation) -> String {
    relative_to(address, &(allocation.start..allocation.end()), &allocation.to_string())
}

/// Says where an address lies from a range that `what` names.
pub(crate) fn relative_to(address: u64, bounds: &Range<u64>, what: &str) -> String {
    if address < bounds.start {
        format!("{} bytes before {what}", bounds.start - address)
    } else if address < bounds.end {
        format!("{} bytes inside {what}", address - bounds.start)
    } else {
        format!("{} bytes past the end of {what}", address - bounds.end)
    }
}

#[cfg(test)]
impl AddressSpace {
    /// The space of a lone device with 1 GiB.
    pub(crate) fn for_tests() -> Arc<AddressSpace> {
        Arc::new(AddressSpace::new(&Memory::new(1, 1 << 30, 0).unwrap(), 0))
    }

    /// Allocates a copy of `bytes`.
    pub(crate) fn upload(&self, bytes: &[u8], kind: Kind) -> u64 {
        let start = self.own.allocate(bytes.len() as u64, 1, kind).unwrap();
        // SAFETY: the allocation is as long as the slice.
        unsafe { self.own.host_pointer(start).copy_from(bytes.as_ptr(), bytes.len()) };
        start
    }

    pub(crate) fn download(&self, start: u64, bytes: usize) -> Vec<u8> {
        // SAFETY: the range is mapped.
        unsafe { std::slice::from_raw_parts(self.device_range(start, start + bytes as u64).unwrap(), bytes) }.to_vec()
    }
}
