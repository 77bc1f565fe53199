//! Executable graphs.

use crate::api::prelude::*;

/// `cudaGraphInstantiateParams`
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Instantiation {
    flags: u64,
    upload_stream: Handle,
    error_node: Handle,
    result: u32,
}

/// `cudaGraphExecUpdateResultInfo`
#[derive(Clone, Copy)]
#[repr(C)]
pub struct UpdateResult {
    result: u32,
    nodes: [Handle; 2],
}

pub extern "C" fn cudaGraphInstantiateWithFlags(executable: Ptr<Handle>, graph: Handle, flags: u64) -> Status {
    call(|api| Error::InvalidValue.unless(flags < 16).and_then(|()| executable.fill(|| api.instantiate(graph, flags))))
}

/// Before CUDA 12, errors had a node and a log.
pub extern "C" fn instantiate_10(
    executable: Ptr<Handle>,
    graph: Handle,
    error_node: Ptr<Handle>,
    log: Ptr<u8>,
    capacity: usize,
) -> Status {
    error_node.offer(Handle::NULL);
    _ = log.write_text("", capacity);
    cudaGraphInstantiateWithFlags(executable, graph, 0)
}

pub extern "C" fn cudaGraphInstantiateWithParams(
    executable: Ptr<Handle>,
    graph: Handle,
    parameters: Ptr<Instantiation>,
) -> Status {
    call(|api| {
        let asked = parameters.get()?;
        let outcome = executable.fill(|| api.instantiate(graph, asked.flags));
        parameters
            .set(Instantiation { error_node: Handle::NULL, result: outcome.is_err().into(), ..asked })
            .and(outcome)
    })
}

pub extern "C" fn cudaGraphExecGetFlags(executable: Handle, flags: Ptr<u64>) -> Status {
    call(|api| flags.set(api.executable_flags(executable)?))
}

pub extern "C" fn cudaGraphExecDestroy(executable: Handle) -> Status {
    call(|api| api.destroy_executable(executable))
}

pub extern "C" fn cudaGraphLaunch(executable: Handle, stream: Handle) -> Status {
    call(|api| api.launch_graph(executable, stream))
}

/// There is nothing to upload.
pub extern "C" fn cudaGraphUpload(executable: Handle, stream: Handle) -> Status {
    call(|api| api.executable_flags(executable).and(api.stream_flags(stream)).map(drop))
}

fn update(executable: Handle, graph: Handle, report: impl FnOnce(u32, Handle) -> Result) -> Status {
    call(|api| match api.update_executable(executable, graph)? {
        Some((failure, node)) => report(failure as u32, node).and(Err(Error::GraphUpdateFailure)),
        None => report(0, Handle::NULL),
    })
}

pub extern "C" fn cudaGraphExecUpdate(executable: Handle, graph: Handle, info: Ptr<UpdateResult>) -> Status {
    update(executable, graph, |result, node| info.set(UpdateResult { result, nodes: [node, Handle::NULL] }))
}

pub extern "C" fn update_10(executable: Handle, graph: Handle, error_node: Ptr<Handle>, result: Ptr<u32>) -> Status {
    update(executable, graph, |number, node| error_node.set(node).and(result.set(number)))
}

pub extern "C" fn cudaGraphNodeSetEnabled(executable: Handle, node: Handle, enabled: u32) -> Status {
    call(|api| api.node_enabled(executable, node).map(|flag| *flag = enabled != 0))
}

pub extern "C" fn cudaGraphNodeGetEnabled(executable: Handle, node: Handle, enabled: Ptr<u32>) -> Status {
    call(|api| enabled.set((*api.node_enabled(executable, node)?).into()))
}

/// Graphs reserve just what they use, and no high-water mark is kept apart from that.
pub extern "C" fn cudaDeviceGetGraphMemAttribute(device: i32, attribute: u32, value: Ptr<u64>) -> Status {
    call(|api| {
        Error::InvalidValue.unless(attribute <= 3).and_then(|()| value.set(api.graph_memory(api.device(device)?)))
    })
}
