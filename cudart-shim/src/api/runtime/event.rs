//! Events.

use sim_core::runtime::cuda::IpcHandle;

use crate::api::prelude::*;

pub extern "C" fn cudaEventCreate(event: Ptr<Handle>) -> Status {
    cudaEventCreateWithFlags(event, 0)
}

pub extern "C" fn cudaEventCreateWithFlags(event: Ptr<Handle>, flags: u32) -> Status {
    call(|api| event.fill(|| api.create_event(flags)))
}

pub extern "C" fn cudaEventDestroy(event: Handle) -> Status {
    call(|api| api.destroy_event(event))
}

pub extern "C" fn cudaEventRecord(event: Handle, stream: Handle) -> Status {
    cudaEventRecordWithFlags(event, stream, 0)
}

pub extern "C" fn cudaEventRecordWithFlags(event: Handle, stream: Handle, flags: u32) -> Status {
    call(|api| Error::InvalidValue.unless(flags <= 1).and_then(|()| api.record_event(event, stream, flags == 1)))
}

pub extern "C" fn cudaEventSynchronize(event: Handle) -> Status {
    call(|api| api.await_event(event, true))
}

pub extern "C" fn cudaEventQuery(event: Handle) -> Status {
    call(|api| api.await_event(event, false))
}

pub extern "C" fn cudaEventElapsedTime(milliseconds: Ptr<f32>, start: Handle, end: Handle) -> Status {
    call(|api| milliseconds.fill(|| api.elapsed(start, end)))
}

pub extern "C" fn cudaIpcGetEventHandle(handle: Ptr<IpcHandle>, event: Handle) -> Status {
    call(|api| handle.fill(|| api.export_event(event)))
}

pub extern "C" fn cudaIpcOpenEventHandle(event: Ptr<Handle>, handle: IpcHandle) -> Status {
    call(|api| event.fill(|| api.import_event(handle)))
}
