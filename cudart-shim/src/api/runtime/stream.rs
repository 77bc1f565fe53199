//! Streams, and host functions in them.

use std::sync::Arc;

use sim_core::runtime::cuda::{HostCall, Operation};

use crate::api::prelude::*;
use crate::errors;

pub(super) const PRIORITY_ATTRIBUTE: u32 = 8;

pub type HostFunction = Option<extern "C" fn(u64)>;

pub fn submit(api: &mut Api, stream: Handle, operation: Operation) -> Result {
    // SAFETY: CUDA asks the same of the program.
    unsafe { api.submit(stream, operation) }
}

pub(super) fn host_call(function: HostFunction, data: u64) -> Result<HostCall> {
    let function = function.ok_or(Error::InvalidValue)?;
    let raw = [function as usize as u64, data];
    Ok(HostCall { run: Arc::new(move |_| function(data)), despite_faults: false, raw })
}

pub extern "C" fn cudaStreamCreate(stream: Ptr<Handle>) -> Status {
    cudaStreamCreateWithPriority(stream, 0, 0)
}

pub extern "C" fn cudaStreamCreateWithFlags(stream: Ptr<Handle>, flags: u32) -> Status {
    cudaStreamCreateWithPriority(stream, flags, 0)
}

pub extern "C" fn cudaStreamCreateWithPriority(stream: Ptr<Handle>, flags: u32, priority: i32) -> Status {
    call(|api| stream.fill(|| api.create_stream(flags, priority)))
}

pub extern "C" fn cudaStreamDestroy(stream: Handle) -> Status {
    call(|api| api.destroy_stream(stream))
}

pub extern "C" fn cudaStreamSynchronize(stream: Handle) -> Status {
    call(|api| api.await_stream(stream, true))
}

pub extern "C" fn cudaStreamQuery(stream: Handle) -> Status {
    call(|api| api.await_stream(stream, false))
}

pub extern "C" fn cudaStreamWaitEvent(stream: Handle, event: Handle, flags: u32) -> Status {
    call(|api| Error::InvalidValue.unless(flags <= 1).and_then(|()| api.wait_for_event(stream, event, flags == 1)))
}

pub extern "C" fn cudaStreamGetFlags(stream: Handle, flags: Ptr<u32>) -> Status {
    call(|api| flags.set(api.stream_flags(stream)?))
}

pub extern "C" fn cudaStreamGetPriority(stream: Handle, priority: Ptr<i32>) -> Status {
    call(|api| priority.set(api.stream_priority(stream)?))
}

pub extern "C" fn cudaStreamGetId(stream: Handle, id: Ptr<u64>) -> Status {
    call(|api| id.set(api.stream_id(stream)?))
}

pub extern "C" fn cudaStreamGetDevice(stream: Handle, device: Ptr<i32>) -> Status {
    call(|api| device.set(api.stream_device(stream)? as i32))
}

/// How much of an attribute's value counts: the access window, or one number. CUDA 11's values are no longer.
pub(super) fn attribute_bytes(attribute: u32) -> usize {
    if attribute == 1 { 28 } else { 4 }
}

pub extern "C" fn cudaStreamSetAttribute(stream: Handle, attribute: u32, value: Ptr<u8>) -> Status {
    call(|api| match attribute {
        PRIORITY_ATTRIBUTE => api.set_stream_priority(stream, value.cast().get()?),
        1 | 3 | 9 | 10 => {
            let value = value.read(attribute_bytes(attribute))?;
            api.stream_attributes(stream).map(|all| _ = all.insert(attribute, value))
        }
        _ => Err(Error::InvalidValue),
    })
}

pub extern "C" fn cudaStreamGetAttribute(stream: Handle, attribute: u32, value: Ptr<u8>) -> Status {
    call(|api| match attribute {
        PRIORITY_ATTRIBUTE => value.cast().set(api.stream_priority(stream)?),
        1 | 3 | 9 | 10 => {
            value.write(api.stream_attributes(stream)?.entry(attribute).or_insert(vec![0; attribute_bytes(attribute)]))
        }
        _ => Err(Error::InvalidValue),
    })
}

pub extern "C" fn cudaStreamCopyAttributes(to: Handle, from: Handle) -> Status {
    call(|api| {
        let (attributes, priority) = (api.stream_attributes(from)?.clone(), api.stream_priority(from)?);
        *api.stream_attributes(to)? = attributes;
        api.set_stream_priority(to, priority)
    })
}

pub extern "C" fn cudaLaunchHostFunc(stream: Handle, function: HostFunction, data: u64) -> Status {
    call(|api| submit(api, stream, Operation::Host(host_call(function, data)?)))
}

pub extern "C" fn cudaStreamAddCallback(
    stream: Handle,
    callback: Option<extern "C" fn(Handle, Status, u64)>,
    data: u64,
    flags: u32,
) -> Status {
    let export = Export::current();
    call(|api| {
        let callback = callback.filter(|_| flags == 0).ok_or(Error::InvalidValue)?;
        let run = Arc::new(move |health| callback(stream, errors::number(health, export), data));
        submit(api, stream, Operation::Host(HostCall { run, despite_faults: true, raw: [0; 2] }))
    })
}
