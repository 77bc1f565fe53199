//! Starting the driver, finding its functions, and describing devices. A `CUdevice` is its ordinal.

use std::ffi::{CStr, c_char};

use crate::api::prelude::*;
use crate::api::runtime::entry_point;
use crate::{errors, process};

pub extern "C" fn cuInit(flags: u32) -> Status {
    plain(|| {
        Error::InvalidValue.unless(flags == 0)?;
        process::runtime().and_then(|_| process::with_api(|_| Ok(())))
    })
}

fn error_text(text: Ptr<*const c_char>, found: Option<&CStr>) -> Status {
    plain(|| text.set(found.map_or(std::ptr::null(), CStr::as_ptr)).and(Error::InvalidValue.unless(found.is_some())))
}

pub extern "C" fn cuGetErrorName(status: Status, name: Ptr<*const c_char>) -> Status {
    error_text(name, errors::describe(status).map(|(name, _)| name))
}

pub extern "C" fn cuGetErrorString(status: Status, description: Ptr<*const c_char>) -> Status {
    error_text(description, errors::describe(status).map(|(_, description)| description))
}

/// Without a place for the outcome of the search, a function that is missing is an error.
pub extern "C" fn cuGetProcAddress(name: Ptr<u8>, function: Ptr<u64>, version: u32, flags: u64) -> Status {
    plain(|| {
        entry_point(name, function, version, flags, Ptr::NULL)
            .and_then(|()| Error::NotFound.unless(function.get()? != 0))
    })
}

pub extern "C" fn cuGetProcAddress_v2(
    name: Ptr<u8>,
    function: Ptr<u64>,
    version: u32,
    flags: u64,
    found: Ptr<u32>,
) -> Status {
    plain(|| entry_point(name, function, version, flags, found))
}

pub extern "C" fn cuDeviceGet(device: Ptr<i32>, ordinal: i32) -> Status {
    call(|api| api.device(ordinal).and_then(|_| device.set(ordinal)))
}

pub extern "C" fn cuDeviceGetName(name: Ptr<u8>, capacity: i32, device: i32) -> Status {
    call(|api| name.write_text(&api.identity(api.device(device)?).name, capacity.max(0) as usize).map(drop))
}

pub extern "C" fn cuDeviceGetUuid_v2(uuid: Ptr<[u8; 16]>, device: i32) -> Status {
    call(|api| uuid.set(api.identity(api.device(device)?).uuid))
}

pub extern "C" fn cuDeviceTotalMem_v2(bytes: Ptr<u64>, device: i32) -> Status {
    call(|api| bytes.set(api.identity(api.device(device)?).memory))
}

pub extern "C" fn cuDeviceComputeCapability(major: Ptr<i32>, minor: Ptr<i32>, device: i32) -> Status {
    call(|api| {
        let device = api.device(device)?;
        major.set(api.attribute(device, 75)?).and(minor.set(api.attribute(device, 76)?))
    })
}

/// `CUdevprop` is the first 14 attributes, in order.
pub extern "C" fn cuDeviceGetProperties(properties: Ptr<i32>, device: i32) -> Status {
    call(|api| (0..14).try_for_each(|at| properties.at(at).set(api.attribute(api.device(device)?, at as u32 + 1)?)))
}

pub extern "C" fn cuDeviceGetTexture1DLinearMaxWidth(
    width: Ptr<u64>,
    _format: u32,
    _channels: u32,
    device: i32,
) -> Status {
    crate::api::cudaDeviceGetTexture1DLinearMaxWidth(width, 0, device)
}
