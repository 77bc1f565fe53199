//! Executable graphs: a snapshot of a graph in an order that respects its edges, its updates and its launch.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::super::queue::{TaskId, Tasks, Work};
use super::super::{Api, Error, Handle, Operation, Result};
use super::user_object::Holdings;

pub(super) struct Executable {
    steps: Arc<Vec<Step>>,
    flags: u64,
    /// Launches of one executable graph do not overlap.
    last_launch: Option<TaskId>,
    /// The user objects of the graph, and of its children.
    holdings: Holdings,
}

#[derive(Clone)]
struct Step {
    node: Handle,
    context: Handle,
    operation: Operation,
    /// Indices of earlier steps.
    after: Vec<usize>,
    /// The steps of a child graph.
    inner: Vec<Step>,
    enabled: bool,
}

/// Why an executable graph cannot take another's parameters, with the numbers of `cudaGraphExecUpdateResult`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UpdateFailure {
    Topology = 2,
    NodeType = 3,
}

fn compare(old: &[Step], new: &[Step]) -> std::result::Result<(), (UpdateFailure, Handle)> {
    if old.len() != new.len() {
        return Err((UpdateFailure::Topology, Handle::NULL));
    }
    old.iter().zip(new).try_for_each(|(old, new)| match () {
        () if old.after != new.after => Err((UpdateFailure::Topology, new.node)),
        () if old.operation.node_type() != new.operation.node_type() => Err((UpdateFailure::NodeType, new.node)),
        () => compare(&old.inner, &new.inner),
    })
}

impl Api<'_> {
    /// Fails if the edges form a cycle.
    fn snapshot(&self, graph: Handle) -> Result<Vec<Step>> {
        let graphs = &self.state.graphs;
        let nodes = &graphs.graph(graph)?.nodes;
        let (mut dependents, mut waiting) = (FxHashMap::<_, Vec<_>>::default(), FxHashMap::<_, usize>::default());
        for (from, to) in self.edges(graph)? {
            dependents.entry(from).or_default().push(to);
            *waiting.entry(to).or_default() += 1;
        }
        let mut order: Vec<Handle> = nodes.iter().copied().filter(|node| !waiting.contains_key(node)).collect();
        let (mut steps, mut index_of) = (Vec::new(), FxHashMap::default());
        while let Some(&node) = order.get(steps.len()) {
            let super::Node { context, operation, dependencies, .. } = graphs.node(node)?.clone();
            let inner = if let Operation::Child(child) = operation { self.snapshot(child)? } else { Vec::new() };
            let after = dependencies.iter().map(|dependency| index_of[dependency]).collect();
            index_of.insert(node, steps.len());
            steps.push(Step { node, context, operation, after, inner, enabled: true });
            for next in dependents.remove(&node).unwrap_or_default() {
                order.extend((*waiting.entry(next).and_modify(|count| *count -= 1).or_default() == 0).then_some(next));
            }
        }
        Error::InvalidValue.unless(steps.len() == nodes.len()).map(|()| steps)
    }

    fn holdings_within(&self, graph: Handle) -> Holdings {
        let Ok(graph) = self.state.graphs.graph(graph) else { return Holdings::default() };
        let children = graph.nodes.iter().filter_map(|&node| match self.node_operation(node) {
            Ok(&Operation::Child(child)) => Some(child),
            _ => None,
        });
        children.flat_map(|child| self.holdings_within(child)).chain(graph.holdings.clone()).collect()
    }

    pub fn instantiate(&mut self, graph: Handle, flags: u64) -> Result<Handle> {
        self.context()?;
        let (steps, handle) = (Arc::new(self.snapshot(graph)?), self.new_handle());
        let holdings = self.holdings_within(graph);
        Ok(self.state.graphs.executables.insert(handle, Executable { steps, flags, last_launch: None, holdings }))
    }

    fn executable(&mut self, handle: Handle) -> Result<&mut Executable> {
        self.state.graphs.executables.get_mut(handle).map_err(|_| Error::InvalidValue)
    }

    pub fn executable_flags(&mut self, executable: Handle) -> Result<u64> {
        Ok(self.executable(executable)?.flags)
    }

    pub fn destroy_executable(&mut self, executable: Handle) -> Result {
        let removed = self.state.graphs.executables.remove(executable).map_err(|_| Error::InvalidValue)?;
        if !removed.holdings.is_empty() {
            _ = self.wait(removed.last_launch.as_slice());
        }
        drop(removed);
        self.sweep_graph_memory();
        Ok(())
    }

    /// Takes the parameters of a graph of the same shape, or says why not and at which node.
    pub fn update_executable(&mut self, executable: Handle, graph: Handle) -> Result<Option<(UpdateFailure, Handle)>> {
        let new = self.snapshot(graph)?;
        let steps = &mut self.executable(executable)?.steps;
        let failure = compare(steps, &new).err();
        if failure.is_none() {
            for (old, new) in Arc::make_mut(steps).iter_mut().zip(new) {
                *old = Step { node: old.node, enabled: old.enabled, ..new };
            }
            let holdings = self.holdings_within(graph);
            self.executable(executable)?.holdings.extend(holdings);
        }
        Ok(failure)
    }

    fn step_of(&mut self, executable: Handle, node: Handle) -> Result<&mut Step> {
        let steps = Arc::make_mut(&mut self.executable(executable)?.steps);
        steps.iter_mut().find(|step| step.node == node).ok_or(Error::InvalidValue)
    }

    /// # Safety
    /// As for [`Api::add_node`].
    pub unsafe fn set_executable_operation(
        &mut self,
        executable: Handle,
        node: Handle,
        operation: Operation,
    ) -> Result {
        let context = self.step_of(executable, node)?.context;
        self.check(context, &operation)?;
        let inner = if let Operation::Child(child) = operation { self.snapshot(child)? } else { Vec::new() };
        let step = self.step_of(executable, node)?;
        Error::InvalidValue
            .unless(step.operation.node_type() == operation.node_type() && compare(&step.inner, &inner).is_ok())?;
        (step.operation, step.inner) = (operation, inner);
        Ok(())
    }

    /// Only kernels, copies and memsets can be switched off.
    pub fn node_enabled(&mut self, executable: Handle, node: Handle) -> Result<&mut bool> {
        let step = self.step_of(executable, node)?;
        Error::InvalidValue
            .unless(matches!(step.operation, Operation::Kernel(_) | Operation::Copy(_) | Operation::Fill(_)))?;
        Ok(&mut step.enabled)
    }

    pub fn launch_graph(&mut self, executable: Handle, stream: Handle) -> Result {
        let stream = self.stream_for_work(stream)?;
        self.forbid_if_capturing(stream)?;
        let Executable { ref steps, last_launch, .. } = *self.executable(executable)?;
        let steps = steps.clone();
        let begin = self.append(stream, Work::Nothing, last_launch.as_slice())?;
        let mut tasks = Tasks::new();
        let outcome = self.expand(stream, &steps, &[begin], &mut tasks);
        self.executable(executable)?.last_launch = Some(self.append(stream, Work::Nothing, &tasks)?);
        self.make_room();
        outcome
    }

    /// Makes a task of each step, and adds it to `tasks`.
    fn expand(&mut self, stream: Handle, steps: &[Step], roots_after: &[TaskId], tasks: &mut Tasks) -> Result {
        let mut own = Vec::with_capacity(steps.len());
        for step in steps {
            let mut after: Tasks = step.after.iter().map(|&index| own[index]).collect();
            if after.is_empty() {
                after.extend_from_slice(roots_after);
            }
            let task = match step.operation {
                Operation::Record(event) => {
                    self.mark(event, |api, work| api.add_task(stream, step.context, work, &after))?
                }
                Operation::Wait(event) => {
                    let (recorded, work) = self.event_dependency(event)?;
                    after.extend(recorded);
                    self.add_task(stream, step.context, work, &after)?
                }
                ref operation => {
                    let first_inner = tasks.len();
                    self.expand(stream, &step.inner, &after, tasks)?;
                    after.extend_from_slice(&tasks[first_inner..]);
                    let work = if step.enabled {
                        self.prepare(stream, step.context, operation.clone())?
                    } else {
                        Work::Nothing
                    };
                    self.add_task(stream, step.context, work, &after)?
                }
            };
            own.push(task);
            tasks.push(task);
        }
        Ok(())
    }
}
