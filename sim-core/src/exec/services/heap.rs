//! The heap behind device-side `malloc` and `free`: best fit, with its books on the host, out of kernels' reach.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use parking_lot::Mutex;
use rustc_hash::FxHashMap;

const GRANULE: u64 = 16;

type Source = Box<dyn FnOnce() -> Option<Range<u64>> + Send>;

#[derive(Default)]
pub(crate) struct Heap(Mutex<Books>);

#[derive(Default)]
struct Books {
    source: Option<Source>,
    range: Option<Range<u64>>,
    /// Free runs: their length by their start, and as (length, start) for the search.
    free: BTreeMap<u64, u64>,
    by_length: BTreeSet<(u64, u64)>,
    live: FxHashMap<u64, u64>,
}

impl Books {
    fn add_free(&mut self, run: Range<u64>) {
        if !run.is_empty() {
            self.free.insert(run.start, run.end - run.start);
            self.by_length.insert((run.end - run.start, run.start));
        }
    }

    /// Takes the free run that begins at `start`, if there is one, and returns its length.
    fn take_free(&mut self, start: u64) -> u64 {
        let length = self.free.remove(&start).unwrap_or(0);
        self.by_length.remove(&(length, start));
        length
    }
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

    pub(super) fn allocate(&self, size: u64, align: u64) -> Option<u64> {
        let mut books = self.0.lock();
        if let Some(range) = books.source.take().and_then(|source| source()) {
            books.add_free(range.clone());
            books.range = Some(range);
        }
        let align = align.max(GRANULE);
        let size = size.max(1).checked_next_multiple_of(GRANULE)?;
        let &(length, start) = books.by_length.range((size.checked_add(align - GRANULE)?, 0)..).next()?;
        let address = start.next_multiple_of(align);
        books.take_free(start);
        books.add_free(start..address);
        books.add_free(address + size..start + length);
        books.live.insert(address, size);
        Some(address)
    }

    /// Returns whether `address` was a live block.
    pub(super) fn release(&self, address: u64) -> bool {
        let mut books = self.0.lock();
        let Some(size) = books.live.remove(&address) else { return false };
        let end = address + size + books.take_free(address + size);
        let before = books.free.range(..address).next_back().filter(|&(start, length)| start + length == address);
        let start = before.map_or(address, |(&start, _)| start);
        books.take_free(start);
        books.add_free(start..end);
        true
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
