//! Device memory whose bytes lie in a file: what processes share, and what a program maps into reserved addresses.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::fd::{AsFd, AsRawFd, RawFd};
use std::os::unix::fs::FileExt;
use std::sync::atomic::Ordering::Relaxed;

use super::{Block, DeviceMemory, PAGE};
use crate::memory::{Allocation, Kind, anonymous_file};

/// Where another process finds an allocation: a file of this process, and an offset in it.
pub(crate) struct Export {
    pub fd: RawFd,
    pub offset: u64,
}

impl DeviceMemory {
    /// Moves the pages of an allocation to a file that other processes can map. No kernel may be running.
    pub(crate) fn export(&self, start: u64) -> io::Result<Export> {
        let book = &mut *self.book.lock();
        let pages = book.live.get(&start).ok_or(io::ErrorKind::NotFound)?.pages();
        let file = match &mut book.export_file {
            Some(file) => file,
            empty => empty.insert(anonymous_file("ipc", self.mirror.len())?),
        };
        for page in pages {
            if !book.shared.contains(&page) {
                let offset = page * PAGE - self.base;
                // SAFETY: the page lies in the mirror, and nothing writes to it meanwhile.
                let bytes = unsafe { std::slice::from_raw_parts(self.host_pointer(page * PAGE), PAGE as usize) };
                file.write_all_at(bytes, offset)?;
                self.mirror.back(self.mirrored(page..page + 1), Some((file.as_fd(), offset)))?;
                book.shared.insert(page);
            }
        }
        Ok(Export { fd: file.as_raw_fd(), offset: start - self.base })
    }

    /// Maps `size` bytes that another process exported. Returns the allocation, of whole pages, and their address in it.
    pub(crate) fn import(&self, file: &File, offset: u64, size: u64) -> io::Result<(u64, u64)> {
        let end = offset.checked_add(size).and_then(|end| end.checked_next_multiple_of(PAGE));
        let end = end.filter(|&end| file.metadata().is_ok_and(|it| end <= it.len()));
        let first = offset / PAGE * PAGE;
        let bytes = end.ok_or(io::ErrorKind::InvalidInput)? - first;
        let start = self.allocate(bytes, PAGE, Kind::Imported).ok_or(io::ErrorKind::OutOfMemory)?;
        let pages = start / PAGE..(start + bytes) / PAGE;
        self.book.lock().shared.extend(pages.clone());
        self.mirror.back(self.mirrored(pages), Some((file.as_fd(), first))).inspect_err(|_| _ = self.free(start))?;
        Ok((start, start + offset - first))
    }

    /// Sets whole pages aside, with no memory behind them.
    pub(crate) fn reserve_addresses(&self, size: u64, align: u64) -> Option<u64> {
        self.book.lock().reservable.take(size, align.max(PAGE))
    }

    pub(crate) fn free_addresses(&self, addresses: Range<u64>) {
        self.book.lock().reservable.give_back(addresses);
    }

    /// Puts a part of a file behind reserved pages, until they are freed. Kernels cannot reach them yet.
    pub(crate) fn map(&self, allocation: Allocation, file: &File, offset: u64) -> io::Result<()> {
        let (book, block) = (&mut *self.book.lock(), Block { allocation, limit: allocation.end() });
        self.mirror.back(self.mirrored(block.pages()), Some((file.as_fd(), offset)))?;
        book.shared.extend(block.pages());
        book.users.extend(block.pages().map(|page| (page, 1)));
        book.live.insert(allocation.start, block);
        Ok(())
    }

    /// Lets kernels reach the whole of a mapping, or stops them.
    pub(crate) fn set_reachable(&self, mapping: Range<u64>, reachable: bool) {
        for page in mapping.start / PAGE..mapping.end / PAGE {
            self.entry(page).store(if reachable { mapping.end } else { 0 }, Relaxed);
        }
    }
}
