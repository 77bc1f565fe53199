//! A best-fit allocator of address ranges. Its answers depend only on the order of the requests.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

#[derive(Default)]
pub(crate) struct FreeRanges {
    end_by_start: BTreeMap<u64, u64>,
    by_length: BTreeSet<(u64, u64)>,
}

impl FreeRanges {
    pub(crate) fn new(all: Range<u64>) -> FreeRanges {
        let mut free = FreeRanges::default();
        free.insert(all);
        free
    }

    pub(crate) fn take(&mut self, bytes: u64, align: u64) -> Option<u64> {
        let fits = |&&(length, start): &&(u64, u64)| start.next_multiple_of(align) - start + bytes <= length;
        // The tightest few may be misaligned; one with room for any padding always fits.
        let tight = self.by_length.range((bytes, 0)..).take(4).find(fits);
        let &(length, start) = tight.or_else(|| self.by_length.range((bytes.checked_add(align)?, 0)..).next())?;
        let taken = start.next_multiple_of(align);
        self.remove(start..start + length);
        self.insert(start..taken);
        self.insert(taken + bytes..start + length);
        Some(taken)
    }

    pub(crate) fn give_back(&mut self, mut range: Range<u64>) {
        if let Some((&start, &end)) = self.end_by_start.range(..range.start).next_back()
            && end == range.start
        {
            self.remove(start..end);
            range.start = start;
        }
        if let Some(&end) = self.end_by_start.get(&range.end) {
            self.remove(range.end..end);
            range.end = end;
        }
        self.insert(range);
    }

    fn insert(&mut self, range: Range<u64>) {
        if !range.is_empty() {
            self.end_by_start.insert(range.start, range.end);
            self.by_length.insert((range.end - range.start, range.start));
        }
    }

    fn remove(&mut self, range: Range<u64>) {
        self.end_by_start.remove(&range.start);
        self.by_length.remove(&(range.end - range.start, range.start));
    }
}
