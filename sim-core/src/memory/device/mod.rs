//! One device's slice of addresses: its allocations, its page table and the mirror that holds its bytes.

mod backed;

use std::collections::{BTreeMap, VecDeque};
use std::fs::File;
use std::io;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use parking_lot::Mutex;
use rustc_hash::{FxHashMap, FxHashSet};

use super::mapping::Mapping;
use super::ranges::FreeRanges;
use super::{Allocation, DEVICE_BASE, Kind, SLICE_BYTES};

pub(crate) const PAGE: u64 = 2 << 20;
/// The addresses that a program can reserve, to map memory into.
const RESERVABLE_BYTES: u64 = 256 << 30;
/// What hardware aligns allocations to, and enough for a texture.
const ALIGN: u64 = 512;
const CONSTANT_BYTES: u64 = 62 << 20;
/// One page before the first allocation stays mapped. Programs that read a little before a buffer get away with it
/// on hardware, where the driver's own data comes first.
const HEAP_OFFSET: u64 = CONSTANT_BYTES + PAGE;
/// Freed addresses are not given out again until this many later blocks, or bytes, have been freed.
const QUARANTINE: (usize, u64) = (256, 256 << 20);

pub(crate) struct DeviceMemory {
    index: usize,
    base: u64,
    /// For each page, the end of a run of mapped pages that starts at it or before. 0 if it is not mapped.
    run_ends: Box<[AtomicU64]>,
    mirror: Mapping,
    /// Added to a device address, gives its place in the mirror.
    to_host: u64,
    red_zone: u64,
    book: Mutex<Book>,
}

struct Book {
    constants: FreeRanges,
    heap: FreeRanges,
    reservable: FreeRanges,
    live: BTreeMap<u64, Block>,
    quarantine: VecDeque<Block>,
    quarantined_bytes: u64,
    /// How many live blocks touch each page.
    users: FxHashMap<u64, u32>,
    /// The pages that a file backs, because another process shares them.
    shared: FxHashSet<u64>,
    export_file: Option<File>,
}

#[derive(Clone, Copy)]
struct Block {
    allocation: Allocation,
    /// The end of the addresses set aside, padding included.
    limit: u64,
}

impl Block {
    fn pages(&self) -> Range<u64> {
        self.allocation.start / PAGE..self.limit.div_ceil(PAGE)
    }
}

impl DeviceMemory {
    pub(super) fn new(index: usize, bytes: u64, red_zone: u64) -> io::Result<DeviceMemory> {
        let base = DEVICE_BASE + index as u64 * SLICE_BYTES;
        // The slack absorbs fragmentation and the quarantine, so that only the budget refuses a request.
        let span = bytes.saturating_mul(2).saturating_add(1 << 30).min(SLICE_BYTES).next_multiple_of(PAGE);
        // Under a limit on the host's addresses, there may be none to reserve.
        let mirror = Mapping::lazy((span + RESERVABLE_BYTES).min(SLICE_BYTES) + PAGE);
        let mirror = mirror.or_else(|_| Mapping::lazy(span + PAGE))?;
        let end = mirror.len() - PAGE;
        // A forked child may not use the device, and would make every later write here copy its page. A core dump
        // would hold every untouched byte.
        for advice in [libc::MADV_DONTFORK, libc::MADV_DONTDUMP] {
            mirror.advise(mirror.start()..mirror.start() + mirror.len(), advice);
        }
        // Built this way, the table comes zeroed from the allocator and costs nothing until it is used.
        let run_ends: Box<[_]> = vec![0; (end / PAGE) as usize].into_iter().map(AtomicU64::new).collect();
        run_ends[(CONSTANT_BYTES / PAGE) as usize].store(base + HEAP_OFFSET, Relaxed);
        let book = Book {
            constants: FreeRanges::new(base + ALIGN..base + CONSTANT_BYTES),
            heap: FreeRanges::new(base + HEAP_OFFSET..base + span),
            reservable: FreeRanges::new(base + span..base + end),
            live: BTreeMap::new(),
            quarantine: VecDeque::new(),
            quarantined_bytes: 0,
            users: FxHashMap::default(),
            shared: FxHashSet::default(),
            export_file: None,
        };
        let to_host = mirror.start().next_multiple_of(PAGE).wrapping_sub(base);
        Ok(DeviceMemory { index, base, run_ends, mirror, to_host, red_zone, book: Mutex::new(book) })
    }

    pub(crate) fn index(&self) -> usize {
        self.index
    }

    pub(super) fn constant_window(&self) -> Range<u64> {
        self.base..self.base + CONSTANT_BYTES
    }

    /// The end of the mapped run that holds `address`, or 0.
    #[inline]
    pub(super) fn run_end(&self, address: u64) -> u64 {
        self.run_ends.get((address.wrapping_sub(self.base) / PAGE) as usize).map_or(0, |end| end.load(Relaxed))
    }

    pub(super) fn mapped_run(&self, address: u64) -> Option<Range<u64>> {
        Some(address / PAGE * PAGE..self.run_end(address)).filter(|run| !run.is_empty())
    }

    #[inline]
    pub(super) fn host_pointer(&self, address: u64) -> *mut u8 {
        address.wrapping_add(self.to_host) as *mut u8
    }

    pub(crate) fn physical(&self, address: u64) -> u64 {
        address - DEVICE_BASE
    }

    fn mirrored(&self, pages: Range<u64>) -> Range<u64> {
        self.host_pointer(pages.start * PAGE) as u64..self.host_pointer(pages.end * PAGE) as u64
    }

    fn entry(&self, page: u64) -> &AtomicU64 {
        &self.run_ends[(page - self.base / PAGE) as usize]
    }

    /// Sets addresses aside and maps them. The caller keeps the budget. Reused bytes keep their old values.
    pub(crate) fn allocate(&self, size: u64, align: u64, kind: Kind) -> Option<u64> {
        let least_align = if size >= PAGE { PAGE } else { ALIGN };
        let (align, red_zone) = (align.max(if kind == Kind::Constant { 16 } else { least_align }), self.red_zone);
        let bytes = size.max(1).checked_add(red_zone)?.checked_next_multiple_of(align.min(ALIGN))?;
        let book = &mut *self.book.lock();
        let start = loop {
            match book.ranges(kind).take(bytes, align) {
                Some(start) => break start,
                None => book.release_oldest()?,
            }
        };
        let block = Block { allocation: Allocation { start, size, kind, device: self.index }, limit: start + bytes };
        for page in block.pages() {
            *book.users.entry(page).or_default() += 1;
            self.entry(page).fetch_max(block.pages().end * PAGE, Relaxed);
        }
        if size >= PAGE {
            self.mirror.advise(self.mirrored(start / PAGE..(start + size) / PAGE), libc::MADV_HUGEPAGE);
        }
        book.live.insert(start, block);
        Some(start)
    }

    pub(crate) fn free(&self, start: u64) -> Option<Allocation> {
        let book = &mut *self.book.lock();
        let block = book.live.remove(&start)?;
        let pages = block.pages();
        // Only the first and the last page can have other users, so the unused ones are adjacent.
        let mut unused = pages.clone();
        for page in pages.clone() {
            let users = book.users.entry(page).or_default();
            *users -= 1;
            if *users == 0 {
                book.users.remove(&page);
                self.entry(page).store(0, Relaxed);
            } else if page == pages.start {
                unused.start += 1;
                if pages.end > page + 1 {
                    self.entry(page).store((page + 1) * PAGE, Relaxed);
                }
            } else {
                unused.end -= 1;
            }
        }
        self.discard(book, unused);
        book.quarantined_bytes += block.limit - start;
        book.quarantine.push_back(block);
        while book.quarantine.len() > QUARANTINE.0
            || (book.quarantine.len() > 1 && book.quarantined_bytes > QUARANTINE.1)
        {
            book.release_oldest();
        }
        Some(block.allocation)
    }

    /// Returns the memory behind unused pages to the host.
    fn discard(&self, book: &mut Book, pages: Range<u64>) {
        if pages.is_empty() {
            return;
        }
        let shared = pages.clone().filter(|page| book.shared.remove(page)).count();
        if shared == 0 || self.mirror.back(self.mirrored(pages.clone()), None).is_err() {
            self.mirror.advise(self.mirrored(pages), libc::MADV_DONTNEED);
        }
    }

    pub(crate) fn allocation(&self, address: u64) -> Option<Allocation> {
        let book = self.book.lock();
        let found = book.live.range(..=address).next_back()?.1.allocation;
        (address < found.end().max(found.start + 1)).then_some(found)
    }

    /// The most recently freed allocation that held `address`, while it is in quarantine.
    pub(crate) fn freed(&self, address: u64) -> Option<Allocation> {
        self.book.lock().quarantine.iter().rev().map(|block| block.allocation).find(|it| it.contains(address, 1))
    }

    /// The live allocation that is closest to `address`.
    pub(crate) fn nearest(&self, address: u64) -> Option<Allocation> {
        let book = self.book.lock();
        let around = book.live.range(..=address).next_back().into_iter().chain(book.live.range(address..).next());
        let distance = |it: &Allocation| it.start.saturating_sub(address) + address.saturating_sub(it.end());
        around.map(|(_, block)| block.allocation).min_by_key(distance)
    }
}

impl Book {
    fn ranges(&mut self, kind: Kind) -> &mut FreeRanges {
        if kind == Kind::Constant { &mut self.constants } else { &mut self.heap }
    }

    fn release_oldest(&mut self) -> Option<()> {
        let Block { allocation, limit } = self.quarantine.pop_front()?;
        self.quarantined_bytes -= limit - allocation.start;
        // A mapping's addresses belong to its reservation.
        if allocation.kind != Kind::Mapped {
            self.ranges(allocation.kind).give_back(allocation.start..limit);
        }
        Some(())
    }
}
