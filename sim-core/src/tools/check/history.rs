//! The latest accesses to each word of an area.
//!
//! A word keeps its last write, and two other accesses: the oldest that may still race, and the newest. So a race is
//! found whichever of its sides ran first, but one may hide another on the same word.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};

use crate::exec::WARP_SIZE;

/// How an access takes part in synchronisation.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Class {
    #[default]
    Plain,
    Volatile,
    /// A load or a store that is meant to meet others: relaxed or stronger, a polled flag, or the start of a CAS loop.
    Strong,
    /// A read-modify-write.
    Atomic,
}

/// One access to a word. All zeros is no access.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Record {
    pub time: u32,
    /// The thread's index in its block, and above it the low bits of the block's index.
    pub thread: u32,
    /// From the low end: the word's bytes (4 bits), the class (2), the `pc` (18) and the launch's slot (8).
    site: u32,
}

impl Record {
    pub const THREAD_BITS: u32 = 10;
    const PC_LIMIT: u32 = (1 << 18) - 1;

    /// A record for thread 0 and no bytes.
    #[inline]
    pub fn new(time: u32, launch: u8, block: u64, pc: u32, class: Class) -> Record {
        let site = u32::from(launch) << 24 | pc.min(Record::PC_LIMIT) << 6 | (class as u32) << 4;
        Record { time, thread: (block as u32) << Record::THREAD_BITS, site }
    }

    #[inline]
    pub fn by(self, thread: usize, bytes: u32) -> Record {
        Record { thread: self.thread | thread as u32, site: self.site | bytes, ..self }
    }

    #[inline]
    pub fn overlaps(self, other: Record) -> bool {
        self.site & other.site & 0xf != 0
    }

    #[inline]
    pub fn by_thread_of(self, other: Record) -> bool {
        self.thread == other.thread && self.launch() == other.launch()
    }

    #[inline]
    pub fn in_block_of(self, other: Record) -> bool {
        self.block() == other.block() && self.launch() == other.launch()
    }

    #[inline]
    pub fn in_warp_of(self, other: Record) -> bool {
        self.thread / WARP_SIZE as u32 == other.thread / WARP_SIZE as u32 && self.launch() == other.launch()
    }

    pub fn class(self) -> Class {
        [Class::Plain, Class::Volatile, Class::Strong, Class::Atomic][self.site as usize >> 4 & 3]
    }

    pub fn pc(self) -> u32 {
        self.site >> 6 & Record::PC_LIMIT
    }

    pub fn launch(self) -> u8 {
        (self.site >> 24) as u8
    }

    pub fn block(self) -> u32 {
        self.thread >> Record::THREAD_BITS
    }

    pub fn thread_in_block(self) -> usize {
        self.thread as usize % (1 << Record::THREAD_BITS)
    }
}

#[derive(Clone)]
pub(crate) struct History {
    /// The address of the first word.
    pub start: u64,
    pub writes: Vec<Record>,
    /// Reads and atomics.
    pub others: Vec<[Record; 2]>,
    /// The time of the latest write or atomic. Reads need not look at anything older.
    pub last_change: u32,
}

impl History {
    pub(super) fn new(bounds: &Range<u64>) -> History {
        let start = bounds.start / 4 * 4;
        let words = (bounds.end - start).div_ceil(4) as usize;
        History { start, writes: lazily_zeroed(words), others: lazily_zeroed(words), last_change: 0 }
    }
}

fn lazily_zeroed<T: Pod>(length: usize) -> Vec<T> {
    const HUGE_PAGE: usize = 2 << 20;
    let mut records = bytemuck::zeroed_vec::<T>(length);
    let Range { start, end } = records.as_mut_ptr_range();
    let skipped = start.cast::<u8>().align_offset(HUGE_PAGE);
    if let Some(bytes) = (end.addr() - start.addr()).checked_sub(skipped).filter(|&bytes| bytes >= HUGE_PAGE) {
        // SAFETY: the range lies in the vector, and the advice changes none of its contents.
        unsafe {
            libc::madvise(start.cast::<u8>().add(skipped).cast(), bytes / HUGE_PAGE * HUGE_PAGE, libc::MADV_HUGEPAGE)
        };
    }
    records
}
