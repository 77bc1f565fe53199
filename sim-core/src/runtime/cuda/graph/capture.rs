//! Stream capture: turning what is submitted into a graph, and the calls that spoil that.

use super::super::{Api, Error, Handle, Operation, Result};
use super::Graphs;

/// Whose unsafe calls a capture forbids, with the numbers of `cudaStreamCaptureMode`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum CaptureMode {
    #[default]
    Global,
    ThreadLocal,
    Relaxed,
}

pub(super) struct Capture {
    graph: Handle,
    /// Whether the graph was made for this capture.
    owns_graph: bool,
    context: Handle,
    /// The first began the capture.
    streams: Vec<Handle>,
    thread: u64,
    mode: CaptureMode,
    invalidated: bool,
}

/// A point in a capture: the nodes that the next operation will follow.
#[derive(Clone)]
pub(in super::super) struct Position {
    pub capture: Handle,
    nodes: Vec<Handle>,
}

pub struct CaptureInfo<'a> {
    pub invalidated: bool,
    pub id: u64,
    pub graph: Handle,
    /// Stays where it is until the stream is next used.
    pub dependencies: &'a [Handle],
}

impl Graphs {
    pub fn forget_captures_of(&mut self, context: Handle) {
        self.captures.0.retain(|_, capture| capture.context != context);
    }
}

impl Api<'_> {
    /// Captures into a new graph, or into the one given and after some of its nodes.
    pub fn begin_capture(&mut self, stream: Handle, mode: CaptureMode, into: Option<(Handle, &[Handle])>) -> Result {
        let (handle, capture) = (self.stream(stream)?, self.new_handle());
        let stream = self.state.streams.get(handle)?;
        Error::CaptureUnsupported.unless(!stream.is_legacy())?;
        Error::IllegalState.unless(stream.capture.is_none())?;
        let (context, thread, streams) = (stream.context, self.thread.id, vec![handle]);
        let (graph, nodes) = into.unwrap_or_else(|| (self.create_graph(), &[]));
        self.state.graphs.check_members(graph, nodes)?;
        let entry = Capture { graph, owns_graph: into.is_none(), context, streams, thread, mode, invalidated: false };
        self.state.graphs.captures.insert(capture, entry);
        self.state
            .streams
            .get_mut(handle)
            .map(|stream| stream.capture = Some(Position { capture, nodes: nodes.to_vec() }))
    }

    pub fn end_capture(&mut self, stream: Handle) -> Result<Handle> {
        let stream = self.stream(stream)?;
        let position = self.state.streams.get(stream)?.capture.clone().ok_or(Error::IllegalState)?;
        let capture = self.state.graphs.captures.get(position.capture)?;
        if capture.streams[0] != stream {
            return Err(self.invalidate(position.capture, Error::CaptureUnmatched));
        }
        let outcome = if capture.mode != CaptureMode::Relaxed && capture.thread != self.thread.id {
            Err(Error::CaptureWrongThread)
        } else if capture.invalidated {
            Err(Error::CaptureInvalidated)
        } else {
            Error::CaptureUnjoined.unless(self.all_joined(capture, &position)).map(|()| capture.graph)
        };
        self.close_capture(position.capture, outcome.is_ok());
        outcome
    }

    /// Whether the origin's position follows everything that the other streams have captured.
    fn all_joined(&self, capture: &Capture, origin: &Position) -> bool {
        let (mut seen, mut open) = (rustc_hash::FxHashSet::default(), origin.nodes.clone());
        while let Some(node) = open.pop() {
            if seen.insert(node) {
                open.extend(self.dependencies(node).unwrap_or_default());
            }
        }
        let positions =
            capture.streams.iter().filter_map(|&stream| self.state.streams.get(stream).ok()?.capture.as_ref());
        positions.flat_map(|position| &position.nodes).all(|node| seen.contains(node))
    }

    fn close_capture(&mut self, capture: Handle, keep_graph: bool) {
        let Ok(capture) = self.state.graphs.captures.remove(capture) else { return };
        for stream in capture.streams {
            self.state.streams.0.entry(stream).and_modify(|stream| stream.capture = None);
        }
        if capture.owns_graph && !keep_graph {
            self.state.graphs.destroy(capture.graph);
        }
    }

    /// Ends the capture that a stream began, because the stream is going away.
    pub(in super::super) fn abandon_capture(&mut self, stream: Handle) {
        for capture in self.state.graphs.captures.select(|capture| capture.streams[0] == stream) {
            self.close_capture(capture, false);
        }
    }

    pub fn capture_info(&mut self, stream: Handle) -> Result<Option<CaptureInfo<'_>>> {
        let handle = self.stream(stream)?;
        Error::CaptureImplicit.unless(self.implicit_victims(handle).is_empty())?;
        let Some(position) = &self.state.streams.get(handle)?.capture else { return Ok(None) };
        let Capture { graph, invalidated, .. } = *self.state.graphs.captures.get(position.capture)?;
        Ok(Some(CaptureInfo { invalidated, id: position.capture.0, graph, dependencies: &position.nodes }))
    }

    /// Adds to the nodes that a capturing stream follows, or replaces them.
    pub fn set_capture_dependencies(&mut self, stream: Handle, nodes: &[Handle], replace: bool) -> Result {
        let stream = self.stream(stream)?;
        let mut position = self.capture_position(stream)?.ok_or(Error::IllegalState)?;
        self.state.graphs.check_members(self.state.graphs.captures.get(position.capture)?.graph, nodes)?;
        position.nodes.retain(|node| !replace && !nodes.contains(node));
        position.nodes.extend(nodes);
        self.state.streams.get_mut(stream).map(|stream| stream.capture = Some(position))
    }

    pub fn exchange_capture_mode(&mut self, mode: CaptureMode) -> CaptureMode {
        std::mem::replace(&mut self.thread.capture_mode, mode)
    }

    /// Where a resolved stream stands in a capture that is still sound.
    pub(in super::super) fn capture_position(&self, stream: Handle) -> Result<Option<Position>> {
        let Some(position) = &self.state.streams.get(stream)?.capture else { return Ok(None) };
        Error::CaptureInvalidated.unless(!self.state.graphs.captures.get(position.capture)?.invalidated)?;
        Ok(Some(position.clone()))
    }

    pub(in super::super) fn capture(&mut self, stream: Handle, operation: Operation) -> Result {
        let Position { capture, nodes } = self.capture_position(stream)?.ok_or(Error::IllegalState)?;
        let (graph, context) =
            (self.state.graphs.captures.get(capture)?.graph, self.state.streams.get(stream)?.context);
        if matches!(&operation, Operation::Host(call) if call.despite_faults) {
            return Err(self.invalidate(capture, Error::CaptureUnsupported));
        }
        let node = self.add_node_in(context, graph, &nodes, operation)?;
        self.state.streams.get_mut(stream).map(|stream| stream.capture = Some(Position { capture, nodes: vec![node] }))
    }

    /// Makes a stream wait for an event that was recorded in a capture.
    pub(in super::super) fn join_capture(&mut self, stream: Handle, event: Position) -> Result {
        let capture = self.state.graphs.captures.get(event.capture).map_err(|_| Error::InvalidValue)?;
        Error::CaptureInvalidated.unless(!capture.invalidated)?;
        match self.capture_position(stream)? {
            Some(own) if own.capture == event.capture => self.set_capture_dependencies(stream, &event.nodes, false),
            Some(own) => {
                self.invalidate(own.capture, Error::CaptureMerge);
                Err(self.invalidate(event.capture, Error::CaptureMerge))
            }
            None if self.state.streams.get(stream)?.is_legacy() => {
                Err(self.invalidate(event.capture, Error::CaptureImplicit))
            }
            None => {
                self.state.graphs.captures.get_mut(event.capture)?.streams.push(stream);
                self.state.streams.get_mut(stream).map(|stream| stream.capture = Some(event))
            }
        }
    }

    /// Returns the error to report. A capture that has ended makes the value at fault invalid.
    pub(in super::super) fn invalidate(&mut self, capture: Handle, error: Error) -> Error {
        let marked = self.state.graphs.captures.get_mut(capture).map(|capture| capture.invalidated = true);
        marked.map_or(Error::InvalidValue, |()| error)
    }

    fn spoil(&mut self, captures: Vec<Handle>, error: Error) -> Result {
        captures.into_iter().map(|capture| self.invalidate(capture, error)).last().map_or(Ok(()), Err)
    }

    /// The captures that the use of a stream would draw in: for the legacy stream, those with a blocking stream.
    fn implicit_victims(&self, stream: Handle) -> Vec<Handle> {
        let streams = &self.state.streams;
        let Some(legacy) = streams.get(stream).ok().filter(|stream| stream.is_legacy()) else { return Vec::new() };
        let blocks =
            |&other: &Handle| streams.get(other).is_ok_and(|it| it.context == legacy.context && it.is_blocking());
        self.state.graphs.captures.select(|capture| capture.streams.iter().any(blocks))
    }

    pub(in super::super) fn check_implicit_capture(&mut self, stream: Handle) -> Result {
        self.spoil(self.implicit_victims(stream), Error::CaptureImplicit)
    }

    pub(in super::super) fn forbid_if_capturing(&mut self, stream: Handle) -> Result {
        let capture = self.state.streams.get(stream)?.capture.as_ref().map(|position| position.capture);
        self.spoil(capture.into_iter().collect(), Error::CaptureUnsupported)
    }

    pub(in super::super) fn forbid_captures_in(&mut self, context: Handle) -> Result {
        self.spoil(self.state.graphs.captures.select(|capture| capture.context == context), Error::CaptureUnsupported)
    }

    /// For calls such as `cudaMalloc`, which a graph would not repeat.
    pub(in super::super) fn forbid_during_capture(&mut self) -> Result {
        let (thread, mode) = (self.thread.id, self.thread.capture_mode);
        let forbids = |capture: &Capture| match (mode, capture.mode) {
            (CaptureMode::Relaxed, _) | (_, CaptureMode::Relaxed) => false,
            (CaptureMode::Global, CaptureMode::Global) => true,
            _ => capture.thread == thread,
        };
        self.spoil(self.state.graphs.captures.select(forbids), Error::CaptureUnsupported)
    }
}
