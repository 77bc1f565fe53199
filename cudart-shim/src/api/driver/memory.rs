//! Allocating, and asking about pointers.

use sim_core::runtime::cuda::{MemoryType, PointerInfo};

use crate::api::prelude::*;

/// Unlike the runtime, the driver refuses a request for nothing.
fn allocate(pointer: Ptr<u64>, size: u64, allocate: impl FnOnce(&mut Api) -> Result<u64>) -> Status {
    call(|api| api.context().and(Error::InvalidValue.unless(size > 0)).and_then(|()| pointer.fill(|| allocate(api))))
}

pub extern "C" fn cuMemAlloc_v2(pointer: Ptr<u64>, size: u64) -> Status {
    allocate(pointer, size, |api| api.allocate(size))
}

pub extern "C" fn cuMemAllocManaged(pointer: Ptr<u64>, size: u64, flags: u32) -> Status {
    allocate(pointer, size, |api| api.allocate_managed(size, flags))
}

pub extern "C" fn cuMemAllocPitch_v2(
    pointer: Ptr<u64>,
    pitch: Ptr<u64>,
    width: u64,
    height: u64,
    element: u32,
) -> Status {
    allocate(pointer, width.min(height), |api| {
        Error::InvalidValue.unless(matches!(element, 4 | 8 | 16) && !pitch.is_null())?;
        api.allocate_rows(width, height).and_then(|(address, step)| pitch.set(step).map(|()| address))
    })
}

pub extern "C" fn cuMemGetAddressRange_v2(start: Ptr<u64>, size: Ptr<u64>, address: u64) -> Status {
    call(|api| {
        let info = api.context().and(api.pointer_info(address).ok_or(Error::NotFound))?;
        start.offer(info.start);
        size.offer(info.size);
        Ok(())
    })
}

/// Writes an attribute by its number in `CUpointer_attribute`. Those of unknown memory are zero.
fn pointer_attribute(data: Ptr<u64>, attribute: u32, address: u64, info: Option<&PointerInfo>) -> Result {
    let wide = |value: fn(&PointerInfo) -> u64| data.set(info.map_or(0, value));
    let narrow = |value: fn(&PointerInfo) -> u32| data.cast().set(info.map_or(0, value));
    match attribute {
        1 => wide(|info| info.context.0),
        // Managed memory counts as the device's.
        2 => narrow(|info| (info.memory_type as u32).min(2)),
        3 => data.set(if info.is_some() { address } else { 0 }),
        4 => data.set(if info.is_some_and(|info| info.memory_type == MemoryType::Device) { 0 } else { address }),
        6 | 13 => narrow(|_| 1),
        7 | 20 => wide(|info| info.id),
        8 => narrow(|info| (info.memory_type == MemoryType::Managed).into()),
        9 => data.cast().set(info.map_or(-2, |info| info.device as i32)),
        10 => narrow(|info| (info.memory_type == MemoryType::Device).into()),
        11 | 19 => wide(|info| info.start),
        12 | 18 => wide(|info| info.size),
        14 | 15 | 21 => narrow(|_| 0),
        16 => narrow(|_| 3),
        17 => wide(|info| info.pool.0),
        _ => Err(Error::InvalidValue),
    }
}

pub extern "C" fn cuPointerGetAttribute(data: Ptr<u64>, attribute: u32, address: u64) -> Status {
    call(|api| {
        let info = api.pointer_info(address).filter(|info| attribute != 4 || info.memory_type != MemoryType::Device);
        pointer_attribute(data, attribute, address, Some(&info.ok_or(Error::InvalidValue)?))
    })
}

pub extern "C" fn cuPointerGetAttributes(
    count: u32,
    attributes: Ptr<u32>,
    data: Ptr<Ptr<u64>>,
    address: u64,
) -> Status {
    call(|api| {
        let info = api.pointer_info(address);
        (0..count as usize)
            .try_for_each(|at| pointer_attribute(data.at(at).get()?, attributes.at(at).get()?, address, info.as_ref()))
    })
}
