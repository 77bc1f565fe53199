//! The things that a stream or a graph can do, and the one path by which they are submitted.

use std::sync::Arc;

use super::queue::Work;
use super::stream::Stream;
use super::{Api, Copy, Error, Fill, Handle, KernelCall, Result};

#[derive(Clone)]
pub enum Operation {
    Kernel(KernelCall),
    Copy(Copy),
    Fill(Fill),
    Host(HostCall),
    /// A graph within a graph.
    Child(Handle),
    Empty,
    Wait(Handle),
    Record(Handle),
    /// Makes memory that a graph owns usable. The flag says whether it is in use.
    Allocate {
        address: u64,
        size: u64,
        live: Arc<std::sync::atomic::AtomicBool>,
    },
    Free(u64),
}

/// A function of the program, to be called on a thread of the runtime.
#[derive(Clone)]
pub struct HostCall {
    /// Receives the context's state.
    pub run: Arc<dyn Fn(Result) + Send + Sync>,
    /// Whether it is called even after a fault. Such a callback cannot be part of a graph.
    pub despite_faults: bool,
    /// The C function and its argument, for a program that reads a graph's node back.
    pub raw: [u64; 2],
}

impl Api<'_> {
    /// Queues an operation in a stream, or adds it to the graph that the stream is capturing.
    ///
    /// # Safety
    /// The host memory that a copy names must stay valid until the copy has run.
    pub unsafe fn submit(&mut self, stream: Handle, operation: Operation) -> Result {
        let stream = self.stream_for_work(stream)?;
        self.submit_resolved(stream, operation)
    }

    pub fn launch(&mut self, stream: Handle, call: KernelCall) -> Result {
        let stream = self.stream_for_work(stream)?;
        let (here, there) = (self.current_device()?, self.stream_device(stream)?);
        if here != there {
            let why = format!(
                "a kernel is launched on device {here} in a stream of device {there}; call cudaSetDevice({there}) first"
            );
            return Err(self.explain(Error::InvalidHandle, why));
        }
        self.submit_resolved(stream, Operation::Kernel(call))
    }

    pub(super) fn submit_resolved(&mut self, stream: Handle, operation: Operation) -> Result {
        let &Stream { context, ref capture, .. } = self.state.streams.get(stream)?;
        if capture.is_some() {
            return self.capture(stream, operation);
        }
        let work = self.prepare(stream, context, operation)?;
        self.enqueue(stream, work, &[]).map(drop)
    }

    /// Checks an operation that will be part of a graph.
    pub(super) fn check(&mut self, context: Handle, operation: &Operation) -> Result {
        match operation {
            Operation::Kernel(call) => self.check_call(context, call).map(drop),
            Operation::Copy(copy) => self.resolve_copy(copy).map(drop),
            Operation::Fill(fill) => self.check_fill(fill),
            Operation::Wait(event) | Operation::Record(event) => self.state.events.get(*event).map(drop),
            Operation::Free(address) => Error::InvalidValue.unless(self.state.graphs.owns(*address)),
            Operation::Host(_) | Operation::Child(_) | Operation::Empty | Operation::Allocate { .. } => Ok(()),
        }
    }

    /// The work that an operation stands for. Events and child graphs also order tasks, which is their caller's part.
    pub(super) fn prepare(&mut self, stream: Handle, context: Handle, operation: Operation) -> Result<Work> {
        Ok(match operation {
            Operation::Kernel(call) => Work::Launch(self.prepare_launch(stream, context, call)?),
            Operation::Copy(copy) => Work::Transfer(Box::new(self.resolve_copy(&copy)?)),
            Operation::Fill(fill) => self.check_fill(&fill).map(|()| Work::Transfer(Box::new(fill.into())))?,
            Operation::Host(call) => Work::Host(call),
            Operation::Allocate { address, .. } => self.state.graphs.set_live(address, true),
            Operation::Free(address) => self.state.graphs.set_live(address, false),
            Operation::Child(_) | Operation::Empty | Operation::Wait(_) | Operation::Record(_) => Work::Nothing,
        })
    }
}
