//! Contexts, and each thread's stack of them.

use crate::api::prelude::*;

/// What every context has reported since 64-bit addresses came.
const API_VERSION: u32 = 3020;

pub extern "C" fn cuCtxCreate_v2(context: Ptr<Handle>, flags: u32, device: i32) -> Status {
    call(|api| context.fill(|| api.create_context(api.device(device)?, flags)))
}

pub extern "C" fn cuCtxCreate_v3(
    context: Ptr<Handle>,
    _affinities: u64,
    count: i32,
    flags: u32,
    device: i32,
) -> Status {
    if count == 0 {
        return cuCtxCreate_v2(context, flags, device);
    }
    call(|api| Err(api.give_up(Error::NotSupported, "a context cannot be confined to some of the SMs")))
}

/// The parameters start with the same two arguments that the third version takes.
pub extern "C" fn cuCtxCreate_v4(context: Ptr<Handle>, parameters: Ptr<u64>, flags: u32, device: i32) -> Status {
    cuCtxCreate_v3(context, 0, parameters.at(1).cast().get().unwrap_or(0), flags, device)
}

pub extern "C" fn cuCtxDestroy_v2(context: Handle) -> Status {
    call(|api| api.destroy_context(context))
}

pub extern "C" fn cuCtxAttach(context: Ptr<Handle>) -> Status {
    call(|api| context.fill(|| api.attach_context()))
}

pub extern "C" fn cuCtxDetach(context: Handle) -> Status {
    call(|api| api.detach_context(context))
}

pub extern "C" fn cuCtxPushCurrent_v2(context: Handle) -> Status {
    call(|api| api.push_context(context))
}

pub extern "C" fn cuCtxPopCurrent_v2(context: Ptr<Handle>) -> Status {
    call(|api| api.pop_context().map(|popped| context.offer(popped)))
}

pub extern "C" fn cuCtxSetCurrent(context: Handle) -> Status {
    call(|api| api.set_context(context))
}

pub extern "C" fn cuCtxGetCurrent(context: Ptr<Handle>) -> Status {
    call(|api| context.set(api.current_context()))
}

/// Null stands for the current context.
fn named(api: &Api, context: Handle) -> Result<Handle> {
    let context = if context.is_null() { api.current_context() } else { context };
    api.device_of(context).map(|_| context)
}

pub extern "C" fn cuCtxGetDevice_v2(device: Ptr<i32>, context: Handle) -> Status {
    call(|api| device.set(api.device_of(named(api, context)?)? as i32))
}

pub extern "C" fn cuCtxSynchronize_v2(context: Handle) -> Status {
    call(|api| api.synchronize_context(named(api, context)?))
}

pub extern "C" fn cuCtxGetId(context: Handle, id: Ptr<u64>) -> Status {
    call(|api| id.set(named(api, context)?.0))
}

pub extern "C" fn cuCtxGetApiVersion(context: Handle, version: Ptr<u32>) -> Status {
    call(|api| named(api, context).and_then(|_| version.set(API_VERSION)))
}

pub extern "C" fn cuCtxGetFlags(flags: Ptr<u32>) -> Status {
    call(|api| flags.set(api.context_flags()?))
}

pub extern "C" fn cuCtxSetFlags(flags: u32) -> Status {
    call(|api| api.set_context_flags(flags))
}

pub extern "C" fn cuCtxEnablePeerAccess(peer: Handle, flags: u32) -> Status {
    call(|api| Error::InvalidValue.unless(flags == 0).and_then(|()| api.set_peer_access(api.device_of(peer)?, true)))
}

pub extern "C" fn cuCtxDisablePeerAccess(peer: Handle) -> Status {
    call(|api| api.set_peer_access(api.device_of(peer)?, false))
}

pub extern "C" fn cuStreamGetCtx(stream: Handle, context: Ptr<Handle>) -> Status {
    call(|api| context.set(api.stream_context(stream)?))
}

pub extern "C" fn cuStreamGetCtx_v2(stream: Handle, context: Ptr<Handle>, green: Ptr<Handle>) -> Status {
    green.offer(Handle::NULL);
    cuStreamGetCtx(stream, context)
}

pub extern "C" fn cuDevicePrimaryCtxRetain(context: Ptr<Handle>, device: i32) -> Status {
    call(|api| context.fill(|| Ok(api.retain_primary(api.device(device)?))))
}

pub extern "C" fn cuDevicePrimaryCtxRelease_v2(device: i32) -> Status {
    call(|api| api.release_primary(api.device(device)?))
}

pub extern "C" fn cuDevicePrimaryCtxReset_v2(device: i32) -> Status {
    call(|api| api.device(device).map(|device| api.reset_primary(device)))
}

pub extern "C" fn cuDevicePrimaryCtxSetFlags_v2(device: i32, flags: u32) -> Status {
    call(|api| api.set_primary_flags(api.device(device)?, flags))
}

pub extern "C" fn cuDevicePrimaryCtxGetState(device: i32, flags: Ptr<u32>, active: Ptr<i32>) -> Status {
    call(|api| {
        let (bits, is_active) = api.primary_state(api.device(device)?);
        flags.set(bits).and(active.set(is_active.into()))
    })
}
