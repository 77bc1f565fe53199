//! Files that exist only in memory, for bytes that are mapped twice or by two processes.

use std::ffi::CString;
use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::fd::{AsRawFd, FromRawFd};

/// A file of zeros, whose `label` any holder of a descriptor can read with [`label_of`].
pub(crate) fn anonymous_file(label: &str, bytes: u64) -> io::Result<File> {
    let name = CString::new(format!("warpsim-{label}"))?;
    // SAFETY: the name is a C string.
    let fd = unsafe { libc::memfd_create(name.as_ptr(), libc::MFD_CLOEXEC) };
    if fd < 0 {
        return Err(io::Error::last_os_error());
    }
    // SAFETY: the descriptor is new, and nothing else owns it.
    let file = unsafe { File::from_raw_fd(fd) };
    file.set_len(bytes)?;
    Ok(file)
}

/// The label of the file behind a link in `/proc`, if [`anonymous_file`] made it.
pub(crate) fn label_of(link: &str) -> Option<String> {
    let target = std::fs::read_link(link).ok()?;
    Some(target.to_str()?.strip_prefix("/memfd:warpsim-")?.split(' ').next()?.to_owned())
}

/// Returns the memory behind a part of a file to the host. A failure only wastes it.
pub(crate) fn discard_part(file: &File, part: Range<u64>) {
    let mode = libc::FALLOC_FL_PUNCH_HOLE | libc::FALLOC_FL_KEEP_SIZE;
    // SAFETY: the descriptor is open, and the call touches no memory of the caller's.
    unsafe { libc::fallocate(file.as_raw_fd(), mode, part.start as i64, (part.end - part.start) as i64) };
}
