//! Graphs as a program builds and inspects them: nodes, edges, clones and the memory that they own.

mod capture;
mod executable;
mod user_object;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use rustc_hash::{FxHashMap, FxHashSet};

pub(super) use capture::Position;
pub use capture::{CaptureInfo, CaptureMode};
pub use executable::UpdateFailure;

use super::handle::Table;
use super::queue::Work;
use super::{Api, Error, Handle, Operation, Result};
use crate::memory::Kind;

/// How deeply graphs may be children of graphs.
const MAX_NESTING: usize = 64;

#[derive(Default)]
pub(super) struct Graphs {
    graphs: Table<Graph>,
    nodes: Table<Node>,
    executables: Table<executable::Executable>,
    captures: Table<capture::Capture>,
    user_objects: user_object::UserObjects,
    /// The memory of allocation nodes. Each node holds the flag too, which says whether the memory is in use.
    memory: FxHashMap<u64, Arc<AtomicBool>>,
}

#[derive(Default)]
struct Graph {
    /// In order of creation.
    nodes: Vec<Handle>,
    holdings: user_object::Holdings,
}

#[derive(Clone)]
struct Node {
    graph: Handle,
    /// The context that was current when the node was made.
    context: Handle,
    operation: Operation,
    dependencies: Vec<Handle>,
    /// The node that this is a clone of.
    original: Handle,
}

impl Graphs {
    pub fn owns(&self, address: u64) -> bool {
        self.memory.contains_key(&address)
    }

    pub fn set_live(&mut self, address: u64, live: bool) -> Work {
        self.memory.get(&address).inspect(|flag| flag.store(live, Relaxed));
        Work::Nothing
    }

    // Unlike streams and events, unknown graphs and nodes are invalid values.
    fn graph(&self, graph: Handle) -> Result<&Graph> {
        self.graphs.get(graph).map_err(|_| Error::InvalidValue)
    }

    fn node(&self, node: Handle) -> Result<&Node> {
        self.nodes.get(node).map_err(|_| Error::InvalidValue)
    }

    fn check_members(&self, graph: Handle, nodes: &[Handle]) -> Result {
        self.graph(graph)?;
        nodes.iter().try_for_each(|&node| Error::InvalidValue.unless(self.node(node)?.graph == graph))
    }

    fn destroy(&mut self, graph: Handle) {
        for node in self.graphs.remove(graph).into_iter().flat_map(|graph| graph.nodes) {
            self.remove_node(node);
        }
    }

    fn remove_node(&mut self, node: Handle) {
        if let Ok(Node { operation: Operation::Child(child), .. }) = self.nodes.remove(node) {
            self.destroy(child);
        }
    }
}

impl Api<'_> {
    pub fn create_graph(&mut self) -> Handle {
        let handle = self.new_handle();
        self.state.graphs.graphs.insert(handle, Graph::default())
    }

    pub fn destroy_graph(&mut self, graph: Handle) -> Result {
        self.state.graphs.graph(graph)?;
        self.state.graphs.destroy(graph);
        self.sweep_graph_memory();
        Ok(())
    }

    pub fn clone_graph(&mut self, graph: Handle) -> Result<Handle> {
        self.clone_nested(graph, 0)
    }

    fn clone_nested(&mut self, graph: Handle, depth: usize) -> Result<Handle> {
        Error::InvalidValue.unless(depth < MAX_NESTING)?;
        let originals = self.graph_nodes(graph)?;
        let clones: FxHashMap<_, _> = originals.iter().map(|&node| (node, self.new_handle())).collect();
        let clone = self.create_graph();
        self.state.graphs.graphs.get_mut(clone)?.holdings = self.state.graphs.graph(graph)?.holdings.clone();
        for original in originals {
            let mut node = Node { graph: clone, original, ..self.state.graphs.node(original)?.clone() };
            node.dependencies.iter_mut().for_each(|dependency| *dependency = clones[dependency]);
            if let Operation::Child(child) = &mut node.operation {
                *child = self.clone_nested(*child, depth + 1)?;
            }
            self.insert_node(clones[&original], node)?;
        }
        Ok(clone)
    }

    fn insert_node(&mut self, handle: Handle, node: Node) -> Result<Handle> {
        self.state.graphs.graphs.get_mut(node.graph)?.nodes.push(handle);
        Ok(self.state.graphs.nodes.insert(handle, node))
    }

    /// Checks an operation for a node, and gives the node its own clone of a child graph.
    fn adopt_operation(&mut self, context: Handle, operation: Operation) -> Result<Operation> {
        self.check(context, &operation)?;
        Ok(if let Operation::Child(child) = operation {
            Operation::Child(self.clone_nested(child, 1)?)
        } else {
            operation
        })
    }

    /// # Safety
    /// The host memory that a copy names must be valid whenever the node runs.
    pub unsafe fn add_node(&mut self, graph: Handle, dependencies: &[Handle], operation: Operation) -> Result<Handle> {
        let context = self.context()?;
        Error::InvalidValue.unless(!matches!(&operation, Operation::Copy(copy) if copy.extent.contains(&0)))?;
        self.add_node_in(context, graph, dependencies, operation)
    }

    fn add_node_in(
        &mut self,
        context: Handle,
        graph: Handle,
        dependencies: &[Handle],
        operation: Operation,
    ) -> Result<Handle> {
        self.state.graphs.check_members(graph, dependencies)?;
        Error::InvalidValue.unless(dependencies.iter().collect::<FxHashSet<_>>().len() == dependencies.len())?;
        let (operation, dependencies) = (self.adopt_operation(context, operation)?, dependencies.to_vec());
        self.insert_node(self.new_handle(), Node { graph, context, operation, dependencies, original: Handle::NULL })
    }

    pub fn destroy_node(&mut self, node: Handle) -> Result {
        let graphs = &mut self.state.graphs;
        let graph = graphs.graphs.get_mut(graphs.node(node)?.graph)?;
        graph.nodes.retain(|&other| other != node);
        for &other in &graph.nodes {
            graphs.nodes.get_mut(other)?.dependencies.retain(|&dependency| dependency != node);
        }
        graphs.remove_node(node);
        Ok(())
    }

    pub fn node_operation(&self, node: Handle) -> Result<&Operation> {
        Ok(&self.state.graphs.node(node)?.operation)
    }

    /// The new operation must be of the old one's kind.
    ///
    /// # Safety
    /// As for [`Api::add_node`].
    pub unsafe fn set_node_operation(&mut self, node: Handle, operation: Operation) -> Result {
        let old = self.state.graphs.node(node)?.clone();
        Error::InvalidValue.unless(old.operation.node_type() == operation.node_type())?;
        self.state.graphs.nodes.get_mut(node)?.operation = self.adopt_operation(old.context, operation)?;
        if let Operation::Child(child) = old.operation {
            self.state.graphs.destroy(child);
        }
        Ok(())
    }

    pub fn graph_nodes(&self, graph: Handle) -> Result<Vec<Handle>> {
        Ok(self.state.graphs.graph(graph)?.nodes.clone())
    }

    pub fn dependencies(&self, node: Handle) -> Result<&[Handle]> {
        Ok(&self.state.graphs.node(node)?.dependencies)
    }

    pub fn dependents(&self, node: Handle) -> Result<Vec<Handle>> {
        let edges = self.edges(self.state.graphs.node(node)?.graph)?;
        Ok(edges.into_iter().filter(|&(from, _)| from == node).map(|(_, to)| to).collect())
    }

    pub fn edges(&self, graph: Handle) -> Result<Vec<(Handle, Handle)>> {
        let into = |&to: &Handle| self.dependencies(to).unwrap_or_default().iter().map(move |&from| (from, to));
        Ok(self.state.graphs.graph(graph)?.nodes.iter().flat_map(into).collect())
    }

    /// Adds an edge that is absent, or removes one that is present.
    pub fn set_edge(&mut self, graph: Handle, from: Handle, to: Handle, present: bool) -> Result {
        self.state.graphs.check_members(graph, &[from, to])?;
        let dependencies = &mut self.state.graphs.nodes.get_mut(to)?.dependencies;
        Error::InvalidValue.unless(from != to && dependencies.contains(&from) != present)?;
        dependencies.retain(|&dependency| dependency != from);
        dependencies.extend(present.then_some(from));
        Ok(())
    }

    pub fn find_in_clone(&self, original: Handle, clone: Handle) -> Result<Handle> {
        let graphs = &self.state.graphs;
        let is_twin = |&&node: &&Handle| graphs.node(node).is_ok_and(|node| node.original == original);
        graphs
            .graph(clone)?
            .nodes
            .iter()
            .find(is_twin)
            .copied()
            .filter(|_| !original.is_null())
            .ok_or(Error::InvalidValue)
    }

    /// The memory of an allocation node is set aside at once, and stays while a graph has the node or it is in use.
    pub fn allocate_for_graph(&mut self, device: usize, size: u64) -> Result<(u64, Operation)> {
        let context = self.hold_primary(device);
        self.count_request(size, "a graph's allocation")?;
        let (address, live) = (self.reserve(context, size, 1, Kind::Device, "a graph's allocation")?, Arc::default());
        self.state.graphs.memory.insert(address, Arc::clone(&live));
        Ok((address, Operation::Allocate { address, size, live }))
    }

    pub(super) fn sweep_graph_memory(&mut self) {
        let unused = |_: &u64, live: &mut Arc<AtomicBool>| Arc::strong_count(live) == 1 && !live.load(Relaxed);
        let mut addresses: Vec<u64> = self.state.graphs.memory.extract_if(unused).map(|(address, _)| address).collect();
        addresses.sort_unstable();
        for address in addresses {
            _ = self.quiesce(Handle::NULL, address);
            self.release(address);
        }
    }

    /// The bytes that graphs hold on a device.
    pub fn graph_memory(&self, device: usize) -> u64 {
        let held = self.state.graphs.memory.keys().filter_map(|&address| self.runtime.memory.allocation(address));
        held.filter(|allocation| allocation.device == device).map(|allocation| allocation.size).sum()
    }
}

impl Operation {
    /// The number in `cudaGraphNodeType`.
    pub fn node_type(&self) -> u32 {
        match self {
            Operation::Kernel(_) => 0,
            Operation::Copy(_) => 1,
            Operation::Fill(_) => 2,
            Operation::Host(_) => 3,
            Operation::Child(_) => 4,
            Operation::Empty => 5,
            Operation::Wait(_) => 6,
            Operation::Record(_) => 7,
            Operation::Allocate { .. } => 10,
            Operation::Free(_) => 11,
        }
    }
}
