//! Memory and events that are shared between processes.
//!
//! Both live in an anonymous file of the process that made them. A handle names that file by process and descriptor,
//! which the kernel lets only the same user open.

use std::fs::File;
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::sync::Arc;
use std::time::Duration;

use super::{Api, Error, Handle, HostCall, Result};
use crate::memory::{Kind, anonymous_file, label_of};

const MEMORY_TAG: u64 = u64::from_le_bytes(*b"warp-mem");
const EVENT_TAG: u64 = u64::from_le_bytes(*b"warp-evt");
/// The words of an event's file: recordings made, recordings reached, and the process that made the last.
const ANNOUNCED: u64 = 0;
const REACHED: u64 = 8;
const RECORDER: u64 = 16;

/// The 64 bytes of `cudaIpcMemHandle_t` and `cudaIpcEventHandle_t`.
#[derive(Clone, Copy)]
#[repr(C, packed)]
pub struct IpcHandle {
    tag: u64,
    process: u64,
    descriptor: u64,
    /// Tells the file from a later one with the same descriptor.
    inode: u64,
    offset: u64,
    size: u64,
    device: u64,
    /// The inode of the file that stands for the memory's pool, or 0.
    pub(super) pool: u64,
}

impl IpcHandle {
    pub(super) fn in_pool(self, pool: u64) -> IpcHandle {
        IpcHandle { pool, ..self }
    }

    fn new(tag: u64, descriptor: RawFd) -> Result<IpcHandle> {
        let inode = std::fs::metadata(format!("/proc/self/fd/{descriptor}")).map_err(|_| Error::OperatingSystem)?.ino();
        let (process, descriptor) = (std::process::id().into(), descriptor as u64);
        Ok(IpcHandle { tag, process, descriptor, inode, offset: 0, size: 0, device: 0, pool: 0 })
    }

    fn open(self, expected_tag: u64) -> Result<File> {
        let IpcHandle { tag, process, descriptor, inode, .. } = self;
        Error::InvalidValue.unless(tag == expected_tag)?;
        Error::InvalidContext.unless(process != u64::from(std::process::id()))?;
        let path = format!("/proc/{process}/fd/{descriptor}");
        let file = label_of(&path).and_then(|_| File::options().read(true).write(true).open(path).ok());
        file.filter(|file| file.metadata().is_ok_and(|it| it.ino() == inode)).ok_or(Error::InvalidHandle)
    }
}

pub(super) struct SharedEvent(File);

/// Tells other processes, when dropped, that a recording has been reached.
pub(super) struct Signal(Arc<SharedEvent>, u64);

impl Drop for Signal {
    fn drop(&mut self) {
        self.0.set(REACHED, self.0.get(REACHED).max(self.1));
    }
}

impl SharedEvent {
    fn get(&self, word: u64) -> u64 {
        let mut bytes = [0; 8];
        self.0.read_exact_at(&mut bytes, word).map_or(0, |()| u64::from_le_bytes(bytes))
    }

    fn set(&self, word: u64, value: u64) {
        // The file is memory that has been written before, so this cannot fail.
        _ = self.0.write_all_at(&value.to_le_bytes(), word);
    }

    pub fn announce(self: &Arc<Self>) -> Signal {
        let number = self.get(ANNOUNCED) + 1;
        self.set(RECORDER, std::process::id().into());
        self.set(ANNOUNCED, number);
        Signal(self.clone(), number)
    }

    /// Whether another process made the latest recording.
    pub fn is_foreign(&self) -> bool {
        self.get(RECORDER) != u64::from(std::process::id())
    }

    /// A function that returns once the latest recording has been reached or its process is gone, if that is not yet.
    pub fn waiter(self: &Arc<Self>) -> Option<HostCall> {
        let (event, number, recorder) =
            (self.clone(), self.get(ANNOUNCED), format!("/proc/{}/exe", self.get(RECORDER)));
        let pending = move || event.get(REACHED) < number && std::fs::read_link(&recorder).is_ok();
        pending().then(|| {
            let run = move |_| {
                while pending() {
                    std::thread::sleep(Duration::from_micros(500));
                }
            };
            HostCall { run: Arc::new(run), despite_faults: false, raw: [0; 2] }
        })
    }
}

impl Api<'_> {
    /// A file that stands for an object of a `kind` on a device, for the program to hand to another process.
    pub(super) fn shareable_file(&mut self, kind: &str, device: usize, bytes: u64) -> Result<File> {
        anonymous_file(&format!("{kind}-{}", self.state.devices[device].index), bytes)
            .map_err(|why| self.explain(Error::OutOfMemory, format!("cannot make a file to share a {kind}: {why}")))
    }

    /// A copy of the descriptor of a [`Api::shareable_file`], and its device.
    pub(super) fn open_shareable(&self, kind: &str, descriptor: RawFd) -> Result<(File, usize)> {
        let link = format!("/proc/self/fd/{descriptor}");
        let label = label_of(&link).ok_or(Error::InvalidValue)?;
        let device = self.state.devices.iter().position(|device| label == format!("{kind}-{}", device.index));
        let file = File::options().read(true).write(true).open(link).map_err(|_| Error::OperatingSystem)?;
        Ok((file, device.ok_or(Error::InvalidValue)?))
    }

    pub fn export_memory(&mut self, address: u64) -> Result<IpcHandle> {
        let context = self.context()?;
        let found =
            self.runtime.memory.allocation(address).filter(|it| it.kind == Kind::Device).ok_or(Error::InvalidValue)?;
        self.quiesce(context, address)?;
        // The other process writes unseen.
        self.runtime.tools.checker.iter().for_each(|checker| checker.written(found.start, None, found.size));
        let export = self.runtime.memory.device(found.device).export(found.start);
        let export = export.map_err(|why| self.give_up(Error::MapFailed, format!("cannot share {found}: {why}")))?;
        self.mark_exported(found.start);
        let device = self.state.devices[found.device].index.into();
        Ok(IpcHandle { offset: export.offset, size: found.size, device, ..IpcHandle::new(MEMORY_TAG, export.fd)? })
    }

    /// The memory appears on the current device, whichever holds it for its owner.
    pub fn import_memory(&mut self, handle: IpcHandle) -> Result<u64> {
        let context = self.context()?;
        let (file, device) = (handle.open(MEMORY_TAG)?, self.runtime.memory.device(self.device_of(context)?));
        let (start, address) = device.import(&file, handle.offset, handle.size).map_err(|_| Error::MapFailed)?;
        self.own(start, context, 0);
        self.state.counts.exposed += 1;
        self.state.counts.shared += 1;
        Ok(address)
    }

    pub fn close_imported(&mut self, address: u64) -> Result {
        let context = self.context()?;
        let found = self
            .runtime
            .memory
            .allocation(address)
            .filter(|it| it.kind == Kind::Imported)
            .ok_or(Error::InvalidValue)?;
        self.quiesce(context, address).map(|()| self.release(found.start))
    }

    pub fn export_event(&mut self, handle: Handle) -> Result<IpcHandle> {
        Error::InvalidHandle.unless(self.state.events.get(handle)?.is_interprocess())?;
        if self.state.events.get(handle)?.shared.is_none() {
            // A recording from before now would be unknown to the other process.
            self.await_event(handle, true)?;
            self.share_event(handle, anonymous_file("event", RECORDER + 8).map_err(|_| Error::OperatingSystem)?)?;
        }
        let shared = self.state.events.get(handle)?.shared.as_ref().ok_or(Error::InvalidHandle)?;
        IpcHandle::new(EVENT_TAG, shared.0.as_raw_fd())
    }

    pub fn import_event(&mut self, handle: IpcHandle) -> Result<Handle> {
        let (file, event) = (handle.open(EVENT_TAG)?, self.create_interprocess_event()?);
        self.share_event(event, file).map(|()| event)
    }

    fn share_event(&mut self, event: Handle, file: File) -> Result {
        self.state.counts.exposed += 1;
        self.state.events.get_mut(event).map(|event| event.shared = Some(Arc::new(SharedEvent(file))))
    }
}
