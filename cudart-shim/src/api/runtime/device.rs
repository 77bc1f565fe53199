//! Choosing a device, its limits and flags, and access between devices.

use crate::api::prelude::*;

/// With unified addressing, host memory is always mapped.
const MAP_HOST: u32 = 0x8;

pub extern "C" fn cudaGetDeviceCount(count: Ptr<i32>) -> Status {
    count.offer(0);
    call(|api| count.set(api.device_count() as i32))
}

pub extern "C" fn cudaGetDevice(device: Ptr<i32>) -> Status {
    call(|api| device.fill(|| Ok(api.current_device()? as i32)))
}

pub extern "C" fn cudaSetDevice(device: i32) -> Status {
    call(|api| api.device(device).map(|device| api.set_device(device)))
}

pub extern "C" fn cudaInitDevice(device: i32, device_flags: u32, flags: u32) -> Status {
    call(|api| {
        let device = api.device(device)?;
        Error::InvalidValue.unless(flags <= 1)?;
        api.hold_primary(device);
        if flags == 1 { api.set_primary_flags(device, device_flags) } else { Ok(()) }
    })
}

pub extern "C" fn cudaSetValidDevices(devices: Ptr<i32>, count: i32) -> Status {
    call(|api| {
        let devices = devices.read(usize::try_from(count).map_err(|_| Error::InvalidValue)?)?;
        let devices = devices.into_iter().map(|device| api.device(device)).collect::<Result<Vec<_>>>()?;
        api.prefer_device(devices.first().copied().unwrap_or(0));
        Ok(())
    })
}

/// All devices are alike, so the first is as good as any.
pub extern "C" fn cudaChooseDevice(device: Ptr<i32>, wanted: Ptr<u8>) -> Status {
    call(|_| wanted.get().and_then(|_| device.set(0)))
}

pub extern "C" fn cudaSetDeviceFlags(flags: u32) -> Status {
    call(|api| api.set_primary_flags(api.current_device()?, flags))
}

pub extern "C" fn cudaGetDeviceFlags(flags: Ptr<u32>) -> Status {
    call(|api| flags.set(api.primary_state(api.current_device()?).0 | MAP_HOST))
}

pub extern "C" fn cudaDeviceSynchronize() -> Status {
    call(|api| api.synchronize())
}

pub extern "C" fn cudaDeviceReset() -> Status {
    call(|api| api.current_device().map(|device| api.reset_device(device)))
}

pub extern "C" fn cudaDeviceGetAttribute(value: Ptr<i32>, attribute: u32, device: i32) -> Status {
    call(|api| value.fill(|| api.attribute(api.device(device)?, attribute)))
}

pub extern "C" fn cudaDeviceGetLimit(value: Ptr<u64>, limit: u32) -> Status {
    call(|api| value.fill(|| api.limit(limit)))
}

pub extern "C" fn cudaDeviceSetLimit(limit: u32, value: u64) -> Status {
    call(|api| api.set_limit(limit, value))
}

pub extern "C" fn cudaDeviceGetCacheConfig(config: Ptr<u32>) -> Status {
    call(|api| config.set(*api.preference(0)?))
}

pub extern "C" fn cudaDeviceSetCacheConfig(config: u32) -> Status {
    call(|api| Error::InvalidValue.unless(config <= 3).and(api.preference(0)).map(|kept| *kept = config))
}

pub extern "C" fn cudaDeviceGetSharedMemConfig(config: Ptr<u32>) -> Status {
    call(|api| config.set(*api.preference(1)?))
}

/// Banks are four bytes wide whatever is asked, as on all GPUs but Kepler.
pub extern "C" fn cudaDeviceSetSharedMemConfig(config: u32) -> Status {
    call(|_| Error::InvalidValue.unless(config <= 2))
}

pub extern "C" fn cudaDeviceGetStreamPriorityRange(least: Ptr<i32>, greatest: Ptr<i32>) -> Status {
    call(|api| {
        least.offer(api.priority_range().0);
        greatest.offer(api.priority_range().1);
        Ok(())
    })
}

pub extern "C" fn cudaDeviceGetPCIBusId(text: Ptr<u8>, capacity: i32, device: i32) -> Status {
    call(|api| {
        let id = format!("0000:{:02X}:00.0", api.identity(api.device(device)?).pci_bus);
        text.write_text(&id, capacity.max(0) as usize).map(drop)
    })
}

/// Takes `domain:bus:device.function`, where the domain and the function are optional.
pub extern "C" fn cudaDeviceGetByPCIBusId(device: Ptr<i32>, id: Ptr<u8>) -> Status {
    call(|api| {
        let numbers =
            id.name()?.split('.').next().unwrap_or_default().split(':').map(|part| u32::from_str_radix(part, 16));
        let numbers = numbers.collect::<std::result::Result<Vec<_>, _>>().map_err(|_| Error::InvalidValue)?;
        let (&[0, bus, 0] | &[bus, 0]) = &numbers[..] else { return Err(Error::InvalidDevice) };
        device.set((0..api.device_count()).find(|&at| api.identity(at).pci_bus == bus).ok_or(Error::InvalidDevice)? as i32)
    })
}

pub extern "C" fn cudaDeviceGetTexture1DLinearMaxWidth(width: Ptr<u64>, _format: u64, device: i32) -> Status {
    call(|api| width.set(api.attribute(api.device(device)?, 69)? as u64))
}

pub extern "C" fn cudaDeviceCanAccessPeer(can: Ptr<i32>, device: i32, peer: i32) -> Status {
    call(|api| can.set((api.device(device)? != api.device(peer)?).into()))
}

/// Of the attributes 1 to 4, only the rank is 0: access, atomics and arrays all work between any two devices.
pub extern "C" fn cudaDeviceGetP2PAttribute(value: Ptr<i32>, attribute: u32, device: i32, peer: i32) -> Status {
    call(|api| {
        Error::InvalidDevice.unless(api.device(device)? != api.device(peer)?)?;
        Error::InvalidValue.unless((1..=5).contains(&attribute))?;
        value.set((2..=4).contains(&attribute).into())
    })
}

pub extern "C" fn cudaDeviceEnablePeerAccess(peer: i32, flags: u32) -> Status {
    call(|api| Error::InvalidValue.unless(flags == 0).and_then(|()| api.set_peer_access(api.device(peer)?, true)))
}

pub extern "C" fn cudaDeviceDisablePeerAccess(peer: i32) -> Status {
    call(|api| api.set_peer_access(api.device(peer)?, false))
}
