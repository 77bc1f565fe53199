//! Graphs as a whole: their making, their edges, and capture from streams.

use std::fmt::Write;

use sim_core::runtime::cuda::CaptureMode;

use crate::api::prelude::*;

/// `cudaGraphEdgeData`. Every edge is a full dependency, which also satisfies the weaker kinds.
type EdgeData = Ptr<u64>;

pub extern "C" fn cudaGraphCreate(graph: Ptr<Handle>, flags: u32) -> Status {
    call(|api| Error::InvalidValue.unless(flags == 0).and_then(|()| graph.fill(|| Ok(api.create_graph()))))
}

pub extern "C" fn cudaGraphDestroy(graph: Handle) -> Status {
    call(|api| api.destroy_graph(graph))
}

pub extern "C" fn cudaGraphClone(clone: Ptr<Handle>, graph: Handle) -> Status {
    call(|api| clone.fill(|| api.clone_graph(graph)))
}

pub extern "C" fn cudaGraphNodeFindInClone(node: Ptr<Handle>, original: Handle, clone: Handle) -> Status {
    call(|api| node.set(api.find_in_clone(original, clone)?))
}

pub extern "C" fn cudaGraphDestroyNode(node: Handle) -> Status {
    call(|api| api.destroy_node(node))
}

pub extern "C" fn cudaGraphNodeGetType(node: Handle, kind: Ptr<u32>) -> Status {
    call(|api| kind.set(api.node_operation(node)?.node_type()))
}

/// Gives the length of a list, or fills the program's arrays with as much of it as fits and nulls after that.
fn list(columns: &[(Ptr<Handle>, Vec<Handle>)], data: EdgeData, count: Ptr<usize>) -> Result {
    let length = columns[0].1.len();
    if columns[0].0.is_null() {
        return count.set(length);
    }
    for at in 0..count.get()? {
        columns.iter().try_for_each(|(array, values)| array.at(at).set(values.get(at).copied().unwrap_or_default()))?;
        data.at(at).offer(0);
    }
    count.set(count.get()?.min(length))
}

pub extern "C" fn cudaGraphGetNodes(graph: Handle, nodes: Ptr<Handle>, count: Ptr<usize>) -> Status {
    call(|api| list(&[(nodes, api.graph_nodes(graph)?)], Ptr::NULL, count))
}

pub extern "C" fn cudaGraphGetRootNodes(graph: Handle, nodes: Ptr<Handle>, count: Ptr<usize>) -> Status {
    call(|api| {
        let mut roots = api.graph_nodes(graph)?;
        roots.retain(|&node| api.dependencies(node).is_ok_and(<[_]>::is_empty));
        list(&[(nodes, roots)], Ptr::NULL, count)
    })
}

pub extern "C" fn cudaGraphGetEdges(graph: Handle, from: Ptr<Handle>, to: Ptr<Handle>, count: Ptr<usize>) -> Status {
    cudaGraphGetEdges_v2(graph, from, to, Ptr::NULL, count)
}

pub extern "C" fn cudaGraphGetEdges_v2(
    graph: Handle,
    from: Ptr<Handle>,
    to: Ptr<Handle>,
    data: EdgeData,
    count: Ptr<usize>,
) -> Status {
    call(|api| {
        let (sources, targets) = api.edges(graph)?.into_iter().unzip();
        list(&[(from, sources), (to, targets)], data, count)
    })
}

pub extern "C" fn cudaGraphNodeGetDependencies(node: Handle, nodes: Ptr<Handle>, count: Ptr<usize>) -> Status {
    cudaGraphNodeGetDependencies_v2(node, nodes, Ptr::NULL, count)
}

pub extern "C" fn cudaGraphNodeGetDependencies_v2(
    node: Handle,
    nodes: Ptr<Handle>,
    data: EdgeData,
    count: Ptr<usize>,
) -> Status {
    call(|api| list(&[(nodes, api.dependencies(node)?.to_vec())], data, count))
}

pub extern "C" fn cudaGraphNodeGetDependentNodes(node: Handle, nodes: Ptr<Handle>, count: Ptr<usize>) -> Status {
    cudaGraphNodeGetDependentNodes_v2(node, nodes, Ptr::NULL, count)
}

pub extern "C" fn cudaGraphNodeGetDependentNodes_v2(
    node: Handle,
    nodes: Ptr<Handle>,
    data: EdgeData,
    count: Ptr<usize>,
) -> Status {
    call(|api| list(&[(nodes, api.dependents(node)?)], data, count))
}

fn set_edges(graph: Handle, from: Ptr<Handle>, to: Ptr<Handle>, count: usize, present: bool) -> Status {
    call(|api| (0..count).try_for_each(|at| api.set_edge(graph, from.at(at).get()?, to.at(at).get()?, present)))
}

pub extern "C" fn cudaGraphAddDependencies(graph: Handle, from: Ptr<Handle>, to: Ptr<Handle>, count: usize) -> Status {
    set_edges(graph, from, to, count, true)
}

pub extern "C" fn cudaGraphAddDependencies_v2(
    graph: Handle,
    from: Ptr<Handle>,
    to: Ptr<Handle>,
    _: EdgeData,
    count: usize,
) -> Status {
    set_edges(graph, from, to, count, true)
}

pub extern "C" fn cudaGraphRemoveDependencies(
    graph: Handle,
    from: Ptr<Handle>,
    to: Ptr<Handle>,
    count: usize,
) -> Status {
    set_edges(graph, from, to, count, false)
}

pub extern "C" fn cudaGraphRemoveDependencies_v2(
    graph: Handle,
    from: Ptr<Handle>,
    to: Ptr<Handle>,
    _: EdgeData,
    count: usize,
) -> Status {
    set_edges(graph, from, to, count, false)
}

pub extern "C" fn cudaGraphDebugDotPrint(graph: Handle, path: Ptr<u8>) -> Status {
    const KINDS: [&str; 12] =
        ["kernel", "memcpy", "memset", "host", "graph", "empty", "wait", "record", "", "", "alloc", "free"];
    call(|api| {
        let mut text = String::from("digraph {\n");
        for node in api.graph_nodes(graph)? {
            _ = writeln!(
                text,
                "  n{:x} [label={}];",
                node.0,
                format_args!("{:?}", KINDS[api.node_operation(node)?.node_type() as usize])
            );
        }
        for (from, to) in api.edges(graph)? {
            _ = writeln!(text, "  n{:x} -> n{:x};", from.0, to.0);
        }
        std::fs::write(path.name()?, text + "}\n").map_err(|_| Error::OperatingSystem)
    })
}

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
