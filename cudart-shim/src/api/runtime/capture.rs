//! Capturing a graph from streams.

use sim_core::runtime::cuda::CaptureMode;

use super::EdgeData;
use crate::api::prelude::*;

fn capture_mode(number: u32) -> Result<CaptureMode> {
    [CaptureMode::Global, CaptureMode::ThreadLocal, CaptureMode::Relaxed]
        .get(number as usize)
        .copied()
        .ok_or(Error::InvalidValue)
}

pub extern "C" fn cudaStreamBeginCapture(stream: Handle, mode: u32) -> Status {
    call(|api| api.begin_capture(stream, capture_mode(mode)?, None))
}

/// Before CUDA 10.1 there were no modes.
pub extern "C" fn begin_capture_10(stream: Handle) -> Status {
    cudaStreamBeginCapture(stream, CaptureMode::Relaxed as u32)
}

pub extern "C" fn cudaStreamBeginCaptureToGraph(
    stream: Handle,
    graph: Handle,
    after: Ptr<Handle>,
    _: EdgeData,
    count: usize,
    mode: u32,
) -> Status {
    call(|api| api.begin_capture(stream, capture_mode(mode)?, Some((graph, &after.read(count)?))))
}

pub extern "C" fn cudaStreamEndCapture(stream: Handle, graph: Ptr<Handle>) -> Status {
    graph.offer(Handle::NULL);
    call(|api| api.end_capture(stream).map(|captured| graph.offer(captured)))
}

pub extern "C" fn cudaThreadExchangeStreamCaptureMode(mode: Ptr<u32>) -> Status {
    call(|api| mode.set(api.exchange_capture_mode(capture_mode(mode.get()?)?) as u32))
}

pub extern "C" fn cudaStreamIsCapturing(stream: Handle, status: Ptr<u32>) -> Status {
    cudaStreamGetCaptureInfo(stream, status, Ptr::NULL)
}

pub extern "C" fn cudaStreamGetCaptureInfo(stream: Handle, status: Ptr<u32>, id: Ptr<u64>) -> Status {
    cudaStreamGetCaptureInfo_v2(stream, status, id, Ptr::NULL, Ptr::NULL, Ptr::NULL)
}

pub extern "C" fn cudaStreamGetCaptureInfo_v2(
    stream: Handle,
    status: Ptr<u32>,
    id: Ptr<u64>,
    graph: Ptr<Handle>,
    nodes: Ptr<*const Handle>,
    count: Ptr<usize>,
) -> Status {
    cudaStreamGetCaptureInfo_v3(stream, status, id, graph, nodes, Ptr::NULL, count)
}

pub extern "C" fn cudaStreamGetCaptureInfo_v3(
    stream: Handle,
    status: Ptr<u32>,
    id: Ptr<u64>,
    graph: Ptr<Handle>,
    nodes: Ptr<*const Handle>,
    data: Ptr<*const u64>,
    count: Ptr<usize>,
) -> Status {
    call(|api| {
        let Some(info) = api.capture_info(stream)? else { return status.set(0) };
        id.offer(info.id);
        graph.offer(info.graph);
        nodes.offer(info.dependencies.as_ptr());
        // The calls that take edge data accept null for the default kind.
        data.offer(std::ptr::null());
        count.offer(info.dependencies.len());
        status.set(1 + u32::from(info.invalidated))
    })
}

pub extern "C" fn cudaStreamUpdateCaptureDependencies(
    stream: Handle,
    nodes: Ptr<Handle>,
    count: usize,
    flags: u32,
) -> Status {
    call(|api| {
        Error::InvalidValue
            .unless(flags <= 1)
            .and_then(|()| api.set_capture_dependencies(stream, &nodes.read(count)?, flags == 1))
    })
}

pub extern "C" fn cudaStreamUpdateCaptureDependencies_v2(
    stream: Handle,
    nodes: Ptr<Handle>,
    _: EdgeData,
    count: usize,
    flags: u32,
) -> Status {
    cudaStreamUpdateCaptureDependencies(stream, nodes, count, flags)
}
