//! Stream-ordered allocation and its pools.

use std::os::fd::{IntoRawFd, RawFd};

use sim_core::runtime::cuda::IpcHandle;

use super::Location;
use crate::api::prelude::*;

pub const PINNED: u32 = 1;
/// The one `cudaMemAllocationHandleType` that Linux has without a fabric.
pub const DESCRIPTOR: u32 = 1;
const READ_WRITE: u32 = 3;
/// The attributes up to this one are `int`, and the rest have 64 bits.
const LAST_SWITCH: u32 = 3;

/// `cudaMemPoolProps`
#[derive(Clone, Copy)]
#[repr(C)]
pub struct PoolProperties {
    pub allocation_type: u32,
    pub handle_types: u32,
    pub location: Location,
    pub rest: [u64; 9],
}

/// `cudaMemAccessDesc`
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Access {
    pub location: Location,
    pub flags: u32,
}

/// The device of a pool or a block. Those of host or managed memory are refused.
pub fn pool_device(api: &mut Api, location: Location, allocation_type: u32) -> Result<usize> {
    match (location.ordinal()?, allocation_type) {
        (device @ 0.., PINNED) => api.device(device),
        (_, 0) => Err(Error::InvalidValue),
        _ => Err(api.give_up(Error::NotSupported, "only pools and blocks of device memory are simulated")),
    }
}

pub extern "C" fn cudaMallocAsync(pointer: Ptr<u64>, size: u64, stream: Handle) -> Status {
    call(|api| pointer.fill_or_clear(|| api.allocate_in_stream(size, None, stream)))
}

pub extern "C" fn cudaMallocFromPoolAsync(pointer: Ptr<u64>, size: u64, pool: Handle, stream: Handle) -> Status {
    call(|api| pointer.fill_or_clear(|| api.allocate_in_stream(size, Some(pool), stream)))
}

pub extern "C" fn cudaFreeAsync(address: u64, stream: Handle) -> Status {
    call(|api| api.free_in_stream(address, stream))
}

pub extern "C" fn cudaDeviceGetDefaultMemPool(pool: Ptr<Handle>, device: i32) -> Status {
    call(|api| pool.set(api.device_pool(api.device(device)?, false)))
}

pub extern "C" fn cudaDeviceGetMemPool(pool: Ptr<Handle>, device: i32) -> Status {
    call(|api| pool.set(api.device_pool(api.device(device)?, true)))
}

pub extern "C" fn cudaDeviceSetMemPool(device: i32, pool: Handle) -> Status {
    call(|api| api.set_device_pool(api.device(device)?, pool))
}

pub extern "C" fn cudaMemGetDefaultMemPool(pool: Ptr<Handle>, location: Ptr<Location>, kind: u32) -> Status {
    call(|api| pool_device(api, location.get()?, kind).and_then(|device| pool.set(api.device_pool(device, false))))
}

pub extern "C" fn cudaMemGetMemPool(pool: Ptr<Handle>, location: Ptr<Location>, kind: u32) -> Status {
    call(|api| pool_device(api, location.get()?, kind).and_then(|device| pool.set(api.device_pool(device, true))))
}

pub extern "C" fn cudaMemSetMemPool(location: Ptr<Location>, kind: u32, pool: Handle) -> Status {
    call(|api| pool_device(api, location.get()?, kind).and_then(|device| api.set_device_pool(device, pool)))
}

pub extern "C" fn cudaMemPoolCreate(pool: Ptr<Handle>, properties: Ptr<PoolProperties>) -> Status {
    call(|api| {
        let PoolProperties { allocation_type, handle_types, location, .. } = properties.get()?;
        Error::InvalidValue.unless(handle_types <= DESCRIPTOR)?;
        let device = pool_device(api, location, allocation_type)?;
        pool.fill(|| api.create_pool(device, handle_types == DESCRIPTOR))
    })
}

pub extern "C" fn cudaMemPoolExportToShareableHandle(out: Ptr<RawFd>, pool: Handle, kind: u32, flags: u32) -> Status {
    call(|api| {
        Error::InvalidValue.unless(kind == DESCRIPTOR && flags == 0)?;
        out.fill(|| api.export_pool(pool).map(IntoRawFd::into_raw_fd))
    })
}

pub extern "C" fn cudaMemPoolImportFromShareableHandle(pool: Ptr<Handle>, fd: RawFd, kind: u32, flags: u32) -> Status {
    call(|api| {
        Error::InvalidValue.unless(kind == DESCRIPTOR && flags == 0).and_then(|()| pool.fill(|| api.import_pool(fd)))
    })
}

pub extern "C" fn cudaMemPoolExportPointer(data: Ptr<IpcHandle>, address: u64) -> Status {
    call(|api| data.fill(|| api.export_from_pool(address)))
}

pub extern "C" fn cudaMemPoolImportPointer(pointer: Ptr<u64>, pool: Handle, data: Ptr<IpcHandle>) -> Status {
    call(|api| pointer.fill(|| api.import_into_pool(pool, data.get()?)))
}

pub extern "C" fn cudaMemPoolDestroy(pool: Handle) -> Status {
    call(|api| api.destroy_pool(pool))
}

pub extern "C" fn cudaMemPoolTrimTo(pool: Handle, keep: u64) -> Status {
    call(|api| api.trim_pool(pool, keep))
}

pub extern "C" fn cudaMemPoolGetAttribute(pool: Handle, attribute: u32, value: Ptr<u64>) -> Status {
    call(|api| {
        let number = api.pool_attribute(pool, attribute)?;
        if attribute <= LAST_SWITCH { value.cast().set(number as u32) } else { value.set(number) }
    })
}

pub extern "C" fn cudaMemPoolSetAttribute(pool: Handle, attribute: u32, value: Ptr<u64>) -> Status {
    call(|api| {
        let number = if attribute <= LAST_SWITCH { value.cast::<u32>().get()?.into() } else { value.get()? };
        api.set_pool_attribute(pool, attribute, number)
    })
}

pub extern "C" fn cudaMemPoolSetAccess(pool: Handle, list: Ptr<Access>, count: usize) -> Status {
    call(|api| {
        let set = |Access { location, flags }| api.set_pool_access(pool, api.device(location.ordinal()?)?, flags != 0);
        list.read(count)?.into_iter().try_for_each(set)
    })
}

pub extern "C" fn cudaMemPoolGetAccess(flags: Ptr<u32>, pool: Handle, location: Ptr<Location>) -> Status {
    call(|api| flags.set(if api.pool_access(pool, api.device(location.get()?.ordinal()?)?)? { READ_WRITE } else { 0 }))
}
