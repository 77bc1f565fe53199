//! A kernel's attributes and its occupancy.

use std::ffi::c_char;

use super::kernel_of;
use crate::api::prelude::*;

pub extern "C" fn cudaFuncGetAttributes(attributes: Ptr<i32>, function: Ptr<u8>) -> Status {
    call(|api| {
        let mut words = api.function_info(kernel_of(function)?)?.as_struct().to_vec();
        let count = match super::linked_version() {
            ..6000 => 10,
            6000..9000 => 11,
            9000..12000 => 13,
            12000.. => 35,
        };
        words.resize(count, 0);
        attributes.write(&words)
    })
}

pub fn set_function_attribute(api: &mut Api, function: Ptr<u8>, attribute: u32, value: i32) -> Result {
    let kernel = kernel_of(function)?;
    match attribute {
        8 => api.set_max_dynamic_shared(kernel, value.try_into().map_err(|_| Error::InvalidValue)?),
        9 => api.set_carveout(kernel, value),
        11..=13 if value > 1 => {
            Err(api.give_up(Error::NotSupported, "a kernel asks for thread block clusters, which are not simulated"))
        }
        11..=15 => Ok(()),
        _ => Err(Error::InvalidValue),
    }
}

pub extern "C" fn cudaFuncSetAttribute(function: Ptr<u8>, attribute: u32, value: i32) -> Status {
    call(|api| set_function_attribute(api, function, attribute, value))
}

pub extern "C" fn cudaKernelSetAttributeForDevice(kernel: Ptr<u8>, attribute: u32, value: i32, device: i32) -> Status {
    call(|api| api.on_device(api.device(device)?, |api| set_function_attribute(api, kernel, attribute, value)))
}

/// The model fixes the split between cache and shared memory, and the width of a bank.
pub extern "C" fn cudaFuncSetCacheConfig(function: Ptr<u8>, config: u32) -> Status {
    call(|_| kernel_of(function).and(Error::InvalidValue.unless(config <= 3)))
}

pub extern "C" fn cudaFuncGetName(name: Ptr<*const c_char>, function: Ptr<u8>) -> Status {
    call(|_| name.set(programs()?.describe(kernel_of(function)?)?.1))
}

pub extern "C" fn cudaFuncGetParamInfo(function: Ptr<u8>, index: usize, offset: Ptr<u64>, size: Ptr<u64>) -> Status {
    call(|api| {
        let &(start, bytes) = api.parameters(kernel_of(function)?)?.get(index).ok_or(Error::InvalidValue)?;
        size.offer(bytes);
        offset.set(start)
    })
}

pub extern "C" fn cudaOccupancyMaxActiveBlocksPerMultiprocessor(
    blocks: Ptr<u32>,
    function: Ptr<u8>,
    threads: i32,
    shared: u64,
) -> Status {
    call(|api| blocks.fill(|| api.blocks_per_sm(kernel_of(function)?, threads.max(0) as u32, shared)))
}

pub extern "C" fn cudaOccupancyAvailableDynamicSMemPerBlock(
    shared: Ptr<u64>,
    function: Ptr<u8>,
    blocks: i32,
    threads: i32,
) -> Status {
    call(|api| shared.fill(|| api.available_shared(kernel_of(function)?, blocks.max(0) as u32, threads.max(0) as u32)))
}
