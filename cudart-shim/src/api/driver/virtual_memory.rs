//! Reserving addresses, and mapping blocks of memory into them.

use std::os::fd::{IntoRawFd, RawFd};

use sim_core::runtime::cuda::GRANULARITY;

use crate::api::prelude::*;
use crate::api::runtime::{Access, DESCRIPTOR, Location, PINNED, pool_device};

/// `CUmemAllocationProp`
#[derive(Clone, Copy)]
#[repr(C)]
pub struct BlockProperties {
    allocation_type: u32,
    handle_types: u32,
    location: Location,
    windows_only: u64,
    /// Wishes for compression and RDMA, which a device may decline, and the use for sparse arrays.
    hints: u64,
}

/// The address that a program would like is a hint, which is not taken.
pub extern "C" fn cuMemAddressReserve(start: Ptr<u64>, size: u64, align: u64, _wish: u64, flags: u64) -> Status {
    call(|api| Error::InvalidValue.unless(flags == 0).and_then(|()| start.fill(|| api.reserve_addresses(size, align))))
}

pub extern "C" fn cuMemAddressFree(start: u64, size: u64) -> Status {
    call(|api| api.free_addresses(start, size))
}

pub extern "C" fn cuMemGetAllocationGranularity(size: Ptr<u64>, properties: Ptr<BlockProperties>, kind: u32) -> Status {
    call(|_| properties.get().and(Error::InvalidValue.unless(kind <= 1)).and_then(|()| size.set(GRANULARITY)))
}

pub extern "C" fn cuMemCreate(block: Ptr<Handle>, size: u64, properties: Ptr<BlockProperties>, flags: u64) -> Status {
    call(|api| {
        let BlockProperties { allocation_type, handle_types, location, .. } = properties.get()?;
        Error::InvalidValue.unless(flags == 0)?;
        Error::NotSupported.unless(handle_types <= DESCRIPTOR)?;
        let device = pool_device(api, location, allocation_type)?;
        block.fill(|| api.create_block(size, device, handle_types == DESCRIPTOR))
    })
}

pub extern "C" fn cuMemRelease(block: Handle) -> Status {
    call(|api| api.release_block(block))
}

pub extern "C" fn cuMemRetainAllocationHandle(block: Ptr<Handle>, address: u64) -> Status {
    call(|api| block.fill(|| api.retain_block(address)))
}

pub extern "C" fn cuMemGetAllocationPropertiesFromHandle(properties: Ptr<BlockProperties>, block: Handle) -> Status {
    call(|api| {
        let (device, is_shareable) = api.block_properties(block)?;
        let (location, handle_types) = (Location::of_device(device as i32), if is_shareable { DESCRIPTOR } else { 0 });
        properties.set(BlockProperties { allocation_type: PINNED, handle_types, location, windows_only: 0, hints: 0 })
    })
}

pub extern "C" fn cuMemExportToShareableHandle(out: Ptr<RawFd>, block: Handle, kind: u32, flags: u64) -> Status {
    call(|api| {
        Error::InvalidValue.unless(kind == DESCRIPTOR && flags == 0)?;
        out.fill(|| api.export_block(block).map(IntoRawFd::into_raw_fd))
    })
}

pub extern "C" fn cuMemImportFromShareableHandle(block: Ptr<Handle>, descriptor: RawFd, kind: u32) -> Status {
    call(|api| {
        Error::NotSupported.unless(kind == DESCRIPTOR).and_then(|()| block.fill(|| api.import_block(descriptor)))
    })
}

pub extern "C" fn cuMemMap(start: u64, size: u64, offset: u64, block: Handle, flags: u64) -> Status {
    call(|api| Error::InvalidValue.unless(flags == 0).and_then(|()| api.map_block(start, size, block, offset)))
}

pub extern "C" fn cuMemUnmap(start: u64, size: u64) -> Status {
    call(|api| api.unmap(start, size))
}

pub extern "C" fn cuMemSetAccess(start: u64, size: u64, list: Ptr<Access>, count: usize) -> Status {
    call(|api| {
        list.read(count)?.into_iter().try_for_each(|Access { location, flags }| {
            Error::InvalidValue.unless(matches!(flags, 0 | 1 | 3))?;
            api.set_access(start, size, api.device(location.ordinal()?)?, flags)
        })
    })
}

pub extern "C" fn cuMemGetAccess(flags: Ptr<u64>, location: Ptr<Location>, address: u64) -> Status {
    call(|api| flags.set(api.access(address, api.device(location.get()?.ordinal()?)?)?.into()))
}
