//! Host memory that devices reach at its own address: pinned, registered and managed.

use std::collections::BTreeMap;

use parking_lot::RwLock;

use super::mapping::Mapping;
use super::{Allocation, Kind, Region};

const PAGE: u64 = 4096;
/// Simulated physical addresses of host memory start above those of every device.
const PHYSICAL_BASE: u64 = 1 << 47;

#[derive(Default)]
pub(crate) struct HostMemory(RwLock<Book>);

#[derive(Default)]
struct Book {
    blocks: BTreeMap<u64, Block>,
    physical_used: u64,
}

struct Block {
    allocation: Allocation,
    physical: u64,
    /// Registered memory is the program's own.
    _owned: Option<Mapping>,
}

impl HostMemory {
    /// Zeroed memory of the kind `Pinned` or `Managed`.
    pub(crate) fn allocate(&self, size: u64, kind: Kind, device: usize) -> Option<u64> {
        let mapping = Mapping::lazy(size.max(1)).ok()?;
        let start = mapping.start();
        self.0.write().insert(Allocation { start, size, kind, device }, Some(mapping));
        Some(start)
    }

    /// Returns false if a part of the range is known already.
    ///
    /// # Safety
    /// The range must stay readable and writable until it is freed here.
    pub(crate) unsafe fn register(&self, start: u64, size: u64, device: usize) -> bool {
        let mut book = self.0.write();
        let last = book.blocks.range(..start + size).next_back();
        let vacant = last.is_none_or(|(_, block)| block.allocation.end() <= start);
        if vacant {
            book.insert(Allocation { start, size, kind: Kind::Registered, device }, None);
        }
        vacant
    }

    pub(crate) fn free(&self, start: u64) -> Option<Allocation> {
        self.0.write().blocks.remove(&start).map(|block| block.allocation)
    }

    pub(crate) fn allocation(&self, address: u64) -> Option<Allocation> {
        let found = self.0.read().blocks.range(..=address).next_back()?.1.allocation;
        found.contains(address, 1).then_some(found)
    }

    /// A block reaches to the end of its last page, as on hardware.
    pub(super) fn region(&self, address: u64) -> Option<Region> {
        let book = self.0.read();
        let (&start, block) = book.blocks.range(..=address).next_back()?;
        let next = book.blocks.range(start + 1..).next().map_or(u64::MAX, |(&next, _)| next);
        let end = block.allocation.end().next_multiple_of(PAGE).min(next);
        (address < end).then_some(Region { start, end, host: start as _, physical: block.physical, on_host: true })
    }
}

impl Book {
    fn insert(&mut self, allocation: Allocation, owned: Option<Mapping>) {
        let physical = PHYSICAL_BASE + self.physical_used;
        self.physical_used += allocation.size.next_multiple_of(PAGE) + PAGE;
        self.blocks.insert(allocation.start, Block { allocation, physical, _owned: owned });
    }
}
