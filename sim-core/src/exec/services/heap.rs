//! The heap behind device-side `malloc` and `free`: best fit, with its books on the host, out of kernels' reach.

use std::ops::Range;

use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use crate::memory::FreeRanges;

const GRANULE: u64 = 16;

type Source = Box<dyn FnOnce() -> Option<Range<u64>> + Send>;

#[derive(Default)]
pub(crate) struct Heap(Mutex<Books>);

#[derive(Default)]
struct Books {
    source: Option<Source>,
    range: Option<Range<u64>>,
    free: FreeRanges,
    /// The size of each block, by its address.
    live: FxHashMap<u64, u64>,
}

impl Heap {
    /// Empties the heap and says where its memory comes from. `source` is called at the first `malloc`, on the
    /// thread that runs the kernel. Without memory, `malloc` returns null.
    pub fn supply(&self, source: impl FnOnce() -> Option<Range<u64>> + Send + 'static) {
        *self.0.lock() = Books { source: Some(Box::new(source)), ..Books::default() };
    }

    /// The heap's memory, once a kernel has called `malloc`.
    pub fn range(&self) -> Option<Range<u64>> {
        self.0.lock().range.clone()
    }

    pub fn allocate(&self, size: u64, align: u64) -> Option<u64> {
        let mut books = self.0.lock();
        if let Some(range) = books.source.take().and_then(|source| source()) {
            books.free = FreeRanges::new(range.clone());
            books.range = Some(range);
        }
        let size = size.max(1).checked_next_multiple_of(GRANULE)?;
        let address = books.free.take(size, align.max(GRANULE))?;
        books.live.insert(address, size);
        Some(address)
    }

    /// Returns whether `address` was a live block.
    pub fn release(&self, address: u64) -> bool {
        let mut books = self.0.lock();
        books.live.remove(&address).map(|size| books.free.give_back(address..address + size)).is_some()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn freed_blocks_merge_and_are_freed_once() {
        let heap = Heap::default();
        assert_eq!(heap.allocate(1, 1), None);
        heap.supply(|| Some(0x1000..0x1100));
        assert_eq!(heap.range(), None);
        let blocks = [1, 1, 64, 1].map(|align| heap.allocate(40, align).unwrap());
        assert_eq!(blocks, [0x1000, 0x1030, 0x1080, 0x10b0]);
        assert_eq!(heap.allocate(48, 1), None);
        assert_eq!(heap.allocate(u64::MAX, 1), None);
        for index in [1, 3, 0, 2] {
            assert!(heap.release(blocks[index]));
            assert!(!heap.release(blocks[index]));
        }
        assert_eq!(heap.allocate(0x100, 1), Some(0x1000));
    }
}
