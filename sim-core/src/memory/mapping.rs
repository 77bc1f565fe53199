//! Owned ranges of the host's virtual memory.

use std::io;
use std::ops::Range;
use std::os::fd::{AsRawFd, BorrowedFd};

const LAZY: i32 = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
const READ_WRITE: i32 = libc::PROT_READ | libc::PROT_WRITE;

pub(super) struct Mapping {
    start: usize,
    bytes: usize,
}

impl Mapping {
    /// Zeroed memory that costs nothing until it is touched.
    pub(super) fn lazy(bytes: u64) -> io::Result<Mapping> {
        Mapping::new(0, bytes, READ_WRITE, LAZY)
    }

    /// Claims addresses that must never be readable.
    pub(super) fn reserve(start: u64, bytes: u64) -> Option<Mapping> {
        Mapping::new(start, bytes, libc::PROT_NONE, LAZY | libc::MAP_FIXED_NOREPLACE).ok()
    }

    fn new(hint: u64, bytes: u64, protection: i32, flags: i32) -> io::Result<Mapping> {
        // SAFETY: without MAP_FIXED, a new anonymous mapping replaces nothing.
        let start = mapped(unsafe { libc::mmap(hint as _, bytes as usize, protection, flags, -1, 0) })?;
        Ok(Mapping { start, bytes: bytes as usize })
    }

    pub(super) fn start(&self) -> u64 {
        self.start as u64
    }

    pub(super) fn len(&self) -> u64 {
        self.bytes as u64
    }

    fn part(&self, addresses: &Range<u64>) -> (*mut libc::c_void, usize) {
        assert!(self.start() <= addresses.start && addresses.end <= self.start() + self.len());
        (addresses.start as _, (addresses.end - addresses.start) as usize)
    }

    /// Gives the kernel advice on some addresses. Advice that it declines only costs speed.
    pub(super) fn advise(&self, addresses: Range<u64>, advice: i32) {
        let (start, bytes) = self.part(&addresses);
        // SAFETY: the part lies inside this mapping, whose bytes are only reached through raw pointers.
        unsafe { libc::madvise(start, bytes, advice) };
    }

    /// Puts a file's pages, or else fresh zeroed ones, behind some addresses.
    pub(super) fn back(&self, addresses: Range<u64>, file: Option<(BorrowedFd, u64)>) -> io::Result<()> {
        let (start, bytes) = self.part(&addresses);
        let (flags, fd, offset) = file.map_or((LAZY, -1, 0), |(fd, at)| (libc::MAP_SHARED, fd.as_raw_fd(), at));
        // SAFETY: only a part of this mapping is replaced, and it stays readable and writable.
        mapped(unsafe { libc::mmap(start, bytes, READ_WRITE, flags | libc::MAP_FIXED, fd, offset as i64) }).map(drop)
    }
}

fn mapped(start: *mut libc::c_void) -> io::Result<usize> {
    if start == libc::MAP_FAILED { Err(io::Error::last_os_error()) } else { Ok(start as usize) }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: the range is this value's own.
        unsafe { libc::munmap(self.start as _, self.bytes) };
    }
}
