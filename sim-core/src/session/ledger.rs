//! The counters that all processes of a run map from one file.
//!
//! A process owns a seat for as long as it holds the record lock on that seat's byte of the file. The kernel drops
//! the lock when the process ends in any way, and does not pass it to a forked child.

use std::fs::File;
use std::io;
use std::ops::Deref;
use std::os::fd::AsRawFd;
use std::ptr::NonNull;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU32, AtomicU64, AtomicUsize};

use parking_lot::Mutex;

use super::MAX_DEVICES;
use super::summary::Kernels;

/// The most processes that use CUDA at one time.
const SEATS: usize = 1024;

/// The file's layout. Everything in it must be an atomic for which zero is the initial value.
#[repr(C)]
pub(super) struct Counters {
    pub failed: AtomicBool,
    /// Whether launches may be missing from the statistics.
    pub partial: AtomicBool,
    /// How many processes have joined.
    pub processes: AtomicU32,
    seats_used: AtomicUsize,
    seats: [Seat; SEATS],
    pub kernels: Kernels,
}

/// What one process holds.
#[repr(C)]
pub(super) struct Seat {
    /// 0 while the seat is free.
    pub pid: AtomicU32,
    /// A bit for each device on which the process has a context.
    pub attached: AtomicU32,
    pub bytes: [AtomicU64; MAX_DEVICES as usize],
}

/// A text of at most `N` bytes that processes can share.
#[repr(C)]
pub(super) struct Text<const N: usize>([AtomicU8; N]);

impl<const N: usize> Text<N> {
    pub fn set(&self, text: &str) {
        let bytes = text.bytes().chain(std::iter::repeat(0));
        self.0.iter().zip(bytes).for_each(|(place, byte)| place.store(byte, Relaxed));
    }

    pub fn get(&self) -> String {
        let bytes: Vec<u8> = self.0.iter().map(|byte| byte.load(Relaxed)).take_while(|&byte| byte != 0).collect();
        String::from_utf8_lossy(&bytes).into_owned()
    }
}

pub(super) struct Ledger {
    counters: Storage,
    seat: Option<usize>,
}

enum Storage {
    Private(Box<Counters>),
    /// Record locks belong to a whole process, so its threads take turns with the file.
    Mapped(NonNull<Counters>, Mutex<File>),
}

// SAFETY: the pointer leads to atomics alone, and stays mapped until the value is dropped.
unsafe impl Send for Storage {}
// SAFETY: as above.
unsafe impl Sync for Storage {}

impl Ledger {
    /// A ledger for this process alone, which holds the first seat.
    pub fn private() -> Ledger {
        let layout = std::alloc::Layout::new::<Counters>();
        // SAFETY: the layout is not empty, zero is a valid value of every atomic, and `Box` uses this allocator.
        let counters = unsafe {
            let memory = NonNull::new(std::alloc::alloc_zeroed(layout));
            Box::from_raw(memory.unwrap_or_else(|| std::alloc::handle_alloc_error(layout)).cast().as_ptr())
        };
        let mut ledger = Ledger { counters: Storage::Private(counters), seat: None };
        ledger.sit(0);
        ledger
    }

    /// Maps a run's file, which may be empty so far.
    pub fn map(file: File) -> io::Result<Ledger> {
        let size = size_of::<Counters>();
        // Writing to a hole of a mapped file on a full disk would kill the program, so the space is taken now.
        if file.metadata()?.len() < size as u64 {
            // SAFETY: the descriptor is open, and the call touches no memory.
            match unsafe { libc::posix_fallocate(file.as_raw_fd(), 0, size as libc::off_t) } {
                0 => {}
                error => return Err(io::Error::from_raw_os_error(error)),
            }
        }
        let protection = libc::PROT_READ | libc::PROT_WRITE;
        // SAFETY: a new mapping at an address of the kernel's choice disturbs nothing.
        let address =
            unsafe { libc::mmap(std::ptr::null_mut(), size, protection, libc::MAP_SHARED, file.as_raw_fd(), 0) };
        let address =
            NonNull::new(address).filter(|_| address != libc::MAP_FAILED).ok_or_else(io::Error::last_os_error)?;
        Ok(Ledger { counters: Storage::Mapped(address.cast(), Mutex::new(file)), seat: None })
    }

    pub fn claim_seat(&mut self) -> io::Result<()> {
        let Storage::Mapped(_, file) = &mut self.counters else { return Ok(()) };
        for seat in 0..SEATS {
            if lock(file.get_mut(), seat, libc::F_WRLCK)? {
                self.sit(seat);
                return Ok(());
            }
        }
        Err(io::Error::other(format!("{SEATS} processes use CUDA already, which is the limit")))
    }

    fn sit(&mut self, seat: usize) {
        self.seat = Some(seat);
        self.seats[seat].reset(std::process::id());
        self.seats_used.fetch_max(seat + 1, SeqCst);
    }

    /// This process's seat. An onlooker has none.
    pub fn own_seat(&self) -> Option<&Seat> {
        self.seat.map(|seat| &self.seats[seat])
    }

    /// Every seat that has ever been taken.
    pub fn seats(&self) -> &[Seat] {
        &self.seats[..self.seats_used.load(SeqCst).min(SEATS)]
    }

    /// Frees the seats of processes that have ended. Returns whether there was one.
    pub fn reap(&self) -> bool {
        let Storage::Mapped(_, file) = &self.counters else { return false };
        let (file, mut found) = (file.lock(), false);
        for (index, seat) in self.seats().iter().enumerate().filter(|&(index, _)| Some(index) != self.seat) {
            if seat.pid.load(SeqCst) != 0 && lock(&file, index, libc::F_WRLCK).unwrap_or(false) {
                seat.reset(0);
                found = true;
                // If this fails, the seat merely stays out of use.
                let _ = lock(&file, index, libc::F_UNLCK);
            }
        }
        found
    }
}

impl Seat {
    fn reset(&self, pid: u32) {
        self.bytes.iter().for_each(|bytes| bytes.store(0, SeqCst));
        self.attached.store(0, SeqCst);
        self.pid.store(pid, SeqCst);
    }
}

/// Takes or drops the lock on one byte without waiting. Returns false if another process holds it.
fn lock(file: &File, byte: usize, kind: libc::c_int) -> io::Result<bool> {
    let request =
        libc::flock { l_type: kind as _, l_whence: libc::SEEK_SET as _, l_start: byte as _, l_len: 1, l_pid: 0 };
    // SAFETY: the descriptor is open, and the request outlives the call.
    if unsafe { libc::fcntl(file.as_raw_fd(), libc::F_SETLK, &request) } == 0 {
        return Ok(true);
    }
    let error = io::Error::last_os_error();
    if matches!(error.raw_os_error(), Some(libc::EAGAIN | libc::EACCES)) { Ok(false) } else { Err(error) }
}

impl Deref for Ledger {
    type Target = Counters;

    fn deref(&self) -> &Counters {
        match &self.counters {
            Storage::Private(counters) => counters,
            // SAFETY: the mapping covers a whole `Counters`, which only this program's atomic operations change.
            Storage::Mapped(address, _) => unsafe { address.as_ref() },
        }
    }
}

impl Drop for Storage {
    fn drop(&mut self) {
        if let Storage::Mapped(address, _) = self {
            // SAFETY: this is the mapping that `map` made, and no reference into it outlives `self`.
            unsafe { libc::munmap(address.as_ptr().cast(), size_of::<Counters>()) };
        }
    }
}
