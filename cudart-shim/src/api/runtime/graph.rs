//! Graphs as a whole: their making, their edges, and the objects that they keep alive.

use std::fmt::Write;

use crate::api::prelude::*;

/// `cudaGraphEdgeData`. Every edge is a full dependency, which also satisfies the weaker kinds.
pub type EdgeData = Ptr<u64>;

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

pub extern "C" fn cudaUserObjectCreate(
    object: Ptr<Handle>,
    data: u64,
    destroy: super::HostFunction,
    references: u32,
    flags: u32,
) -> Status {
    call(|api| {
        Error::InvalidValue
            .unless(flags == 1)
            .and_then(|()| object.fill(|| api.create_user_object(super::host_call(destroy, data)?, references)))
    })
}

pub extern "C" fn cudaUserObjectRetain(object: Handle, count: u32) -> Status {
    call(|api| api.change_references(None, object, count.into()))
}

pub extern "C" fn cudaUserObjectRelease(object: Handle, count: u32) -> Status {
    call(|api| api.change_references(None, object, -i64::from(count)))
}

/// With the flag 1, the references move from the program to the graph.
pub extern "C" fn cudaGraphRetainUserObject(graph: Handle, object: Handle, count: u32, flags: u32) -> Status {
    call(|api| {
        Error::InvalidValue.unless(flags <= 1)?;
        api.change_references(Some(graph), object, count.into())?;
        if flags == 1 { api.change_references(None, object, -i64::from(count)) } else { Ok(()) }
    })
}

pub extern "C" fn cudaGraphReleaseUserObject(graph: Handle, object: Handle, count: u32) -> Status {
    call(|api| api.change_references(Some(graph), object, -i64::from(count)))
}
