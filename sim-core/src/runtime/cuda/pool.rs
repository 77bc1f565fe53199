//! Stream-ordered allocation. Memory is taken at the call and given back when the stream reaches the free.

use std::fs::File;
use std::os::fd::{OwnedFd, RawFd};
use std::os::unix::fs::MetadataExt;

use super::queue::Work;
use super::{Api, Error, Handle, IpcHandle, Result};
use crate::memory::{Allocation, Kind};

/// Pools on hardware grow in steps of this size.
const STEP: u64 = 32 << 20;
/// The numbers of `cudaMemPoolAttr`. Those below are the three switches for reuse.
const THRESHOLD: usize = 4;
const RESERVED: usize = 5;
const RESERVED_HIGH: usize = 6;
const USED: usize = 7;
const USED_HIGH: usize = 8;

/// A shared pool has an empty file, which tells it from others. Each pointer's own handle leads to its memory.
enum Sharing {
    Private,
    Exportable(File),
    /// It stands for another process's pool, and allocates nothing itself.
    Imported(File),
}

fn inode(file: &File) -> Result<u64> {
    file.metadata().map(|it| it.ino()).map_err(|_| Error::OperatingSystem)
}

pub(super) struct Pool {
    device: usize,
    sharing: Sharing,
    /// By attribute number.
    values: [u64; 9],
    /// One bit for each device that has been given access.
    access: u64,
}

impl Pool {
    fn new(device: usize, sharing: Sharing) -> Pool {
        Pool { device, sharing, values: [0, 1, 1, 1, 0, 0, 0, 0, 0], access: 1 << device }
    }

    fn set_used(&mut self, used: u64) {
        let values = &mut self.values;
        values[USED] = used;
        values[RESERVED] = used.next_multiple_of(STEP).max(values[RESERVED].min(values[THRESHOLD]));
        values[USED_HIGH] = values[USED_HIGH].max(used);
        values[RESERVED_HIGH] = values[RESERVED_HIGH].max(values[RESERVED]);
    }
}

impl Api<'_> {
    /// A device's default pool, or its current one.
    pub fn device_pool(&mut self, device: usize, current: bool) -> Handle {
        let super::context::Device { default_pool, current_pool, .. } = self.state.devices[device];
        self.state.pools.0.entry(default_pool).or_insert_with(|| Pool::new(device, Sharing::Private));
        if current { current_pool } else { default_pool }
    }

    fn pool(&mut self, pool: Handle) -> Result<&mut Pool> {
        self.state.pools.get_mut(pool).map_err(|_| Error::InvalidValue)
    }

    pub fn set_device_pool(&mut self, device: usize, pool: Handle) -> Result {
        Error::InvalidValue.unless(self.pool(pool)?.device == device)?;
        self.state.devices[device].current_pool = pool;
        Ok(())
    }

    pub fn create_pool(&mut self, device: usize, is_exportable: bool) -> Result<Handle> {
        let file = is_exportable.then(|| self.shareable_file("pool", device, 0)).transpose()?;
        let (handle, sharing) = (self.new_handle(), file.map_or(Sharing::Private, Sharing::Exportable));
        Ok(self.state.pools.insert(handle, Pool::new(device, sharing)))
    }

    pub fn export_pool(&mut self, pool: Handle) -> Result<OwnedFd> {
        let Sharing::Exportable(file) = &self.pool(pool)?.sharing else { return Err(Error::InvalidValue) };
        file.try_clone().map(OwnedFd::from).map_err(|_| Error::OperatingSystem)
    }

    pub fn import_pool(&mut self, descriptor: RawFd) -> Result<Handle> {
        let (handle, (file, device)) = (self.new_handle(), self.open_shareable("pool", descriptor)?);
        Ok(self.state.pools.insert(handle, Pool::new(device, Sharing::Imported(file))))
    }

    pub fn export_from_pool(&mut self, address: u64) -> Result<IpcHandle> {
        let pool = self.pointer_info(address).ok_or(Error::InvalidValue)?.pool;
        let Sharing::Exportable(file) = &self.pool(pool)?.sharing else { return Err(Error::InvalidValue) };
        let inode = inode(file)?;
        self.export_memory(address).map(|handle| handle.in_pool(inode))
    }

    /// Programs find a pointer's pool by trying each.
    pub fn import_into_pool(&mut self, pool: Handle, handle: IpcHandle) -> Result<u64> {
        let Sharing::Imported(file) = &self.pool(pool)?.sharing else { return Err(Error::InvalidValue) };
        Error::InvalidValue.unless(inode(file)? == { handle.pool })?;
        let address = self.import_memory(handle)?;
        let Allocation { start, size, .. } = self.runtime.memory.allocation(address).ok_or(Error::MapFailed)?;
        self.count_in_pool(pool, start, size).map(|()| address)
    }

    fn count_in_pool(&mut self, pool: Handle, start: u64, size: u64) -> Result {
        self.state.owners.entry(start).and_modify(|owner| owner.pool = Some(pool));
        self.pool(pool).map(|pool| pool.set_used(pool.values[USED] + size))
    }

    /// What was allocated from the pool stays until it is freed.
    pub fn destroy_pool(&mut self, pool: Handle) -> Result {
        let device = self.pool(pool)?.device;
        let device = &mut self.state.devices[device];
        Error::InvalidValue.unless(pool != device.default_pool)?;
        if device.current_pool == pool {
            device.current_pool = device.default_pool;
        }
        self.state.pools.remove(pool).map(drop)
    }

    pub fn pool_attribute(&mut self, pool: Handle, attribute: u32) -> Result<u64> {
        self.pool(pool)?.values.get(attribute as usize).copied().filter(|_| attribute > 0).ok_or(Error::InvalidValue)
    }

    pub fn set_pool_attribute(&mut self, pool: Handle, attribute: u32, value: u64) -> Result {
        let values = &mut self.pool(pool)?.values;
        values[attribute as usize % values.len()] = match attribute as usize {
            1..=THRESHOLD => value,
            RESERVED_HIGH | USED_HIGH if value == 0 => values[attribute as usize - 1],
            _ => return Err(Error::InvalidValue),
        };
        Ok(())
    }

    pub fn trim_pool(&mut self, pool: Handle, keep: u64) -> Result {
        let values = &mut self.pool(pool)?.values;
        values[RESERVED] = values[RESERVED].min(keep).max(values[USED]).next_multiple_of(STEP);
        Ok(())
    }

    pub fn pool_access(&mut self, pool: Handle, device: usize) -> Result<bool> {
        Ok(self.pool(pool)?.access >> device & 1 == 1)
    }

    pub fn set_pool_access(&mut self, pool: Handle, device: usize, allowed: bool) -> Result {
        let pool = self.pool(pool)?;
        Error::InvalidDevice.unless(allowed || device != pool.device)?;
        pool.access = pool.access & !(1 << device) | u64::from(allowed) << device;
        let home = pool.device;
        if allowed {
            self.grant_reach(device, home);
        }
        Ok(())
    }

    pub(super) fn return_to_pool(&mut self, pool: Handle, size: u64) {
        if let Ok(pool) = self.pool(pool) {
            pool.set_used(pool.values[USED] - size);
        }
    }

    /// Without a pool, that of the stream's device is used.
    pub fn allocate_in_stream(&mut self, size: u64, pool: Option<Handle>, stream: Handle) -> Result<u64> {
        let stream = self.stream_for_work(stream)?;
        let stream_device = self.stream_device(stream)?;
        let pool = pool.unwrap_or_else(|| self.device_pool(stream_device, true));
        let &mut Pool { device, ref sharing, .. } = self.pool(pool)?;
        Error::InvalidValue.unless(!matches!(sharing, Sharing::Imported(_)))?;
        if size == 0 {
            return Ok(0);
        }
        if self.capture_position(stream)?.is_some() {
            let (address, operation) = self.allocate_for_graph(device, size)?;
            return self.capture(stream, operation).map(|()| address);
        }
        let context = if device == stream_device { self.stream_context(stream)? } else { self.hold_primary(device) };
        self.count_request(size, "cudaMallocAsync")?;
        let address = self.reserve(context, size, 1, Kind::Device, "cudaMallocAsync")?;
        self.count_in_pool(pool, address, size).map(|()| address)
    }

    pub fn free_in_stream(&mut self, address: u64, stream: Handle) -> Result {
        let stream = self.stream_for_work(stream)?;
        if address == 0 {
            return Ok(());
        }
        let Allocation { start: address, size, kind, .. } = self.freeable_on_device(address)?;
        Error::NotSupported.unless(kind != Kind::Managed)?;
        if self.state.graphs.owns(address) || self.capture_position(stream)?.is_some() {
            return self.submit_resolved(stream, super::Operation::Free(address));
        }
        let owner = self.state.owners.get_mut(&address).ok_or(Error::InvalidValue)?;
        owner.freed = true;
        if let Some(pool) = owner.pool {
            self.return_to_pool(pool, size);
        }
        self.enqueue(stream, Work::Free(address), &[]).map(drop)
    }
}
