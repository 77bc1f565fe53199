//! Events: marks in a stream that can be waited for, and that carry simulated time.

use std::sync::{Arc, OnceLock};

use super::graph::Position;
use super::queue::{TaskId, Work};
use super::{Api, Error, Handle, Operation, Result};

const DISABLE_TIMING: u32 = 2;
const INTERPROCESS: u32 = 4;
const ALL_FLAGS: u32 = 7;

pub(super) struct Event {
    pub context: Handle,
    flags: u32,
    pub mark: Mark,
    /// The counters that an interprocess event shares.
    pub shared: Option<Arc<super::ipc::SharedEvent>>,
}

/// The latest recording of an event.
#[derive(Clone)]
pub(super) enum Mark {
    Never,
    /// The cell receives the cycle at which the task ends.
    Queued(TaskId, Arc<OnceLock<u64>>),
    Captured(Position),
}

impl Event {
    pub fn is_interprocess(&self) -> bool {
        self.flags & INTERPROCESS != 0
    }
}

impl Api<'_> {
    pub fn create_event(&mut self, flags: u32) -> Result<Handle> {
        let (context, handle) = (self.context()?, self.new_handle());
        Error::InvalidValue.unless(flags <= ALL_FLAGS && flags & (INTERPROCESS | DISABLE_TIMING) != INTERPROCESS)?;
        Ok(self.state.events.insert(handle, Event { context, flags, mark: Mark::Never, shared: None }))
    }

    pub(super) fn create_interprocess_event(&mut self) -> Result<Handle> {
        self.create_event(INTERPROCESS | DISABLE_TIMING)
    }

    pub fn destroy_event(&mut self, event: Handle) -> Result {
        self.healthy(self.state.events.get(event)?.context)?;
        self.state.events.remove(event).map(drop)
    }

    /// In a capture, an `external` event becomes a node of the graph, and any other only orders the captured work.
    pub fn record_event(&mut self, event: Handle, stream: Handle, external: bool) -> Result {
        let stream = self.stream_for_work(stream)?;
        let (here, there) = (self.device_of(self.state.events.get(event)?.context)?, self.stream_device(stream)?);
        if here != there {
            let why = format!("an event of device {here} cannot be recorded in a stream of device {there}");
            return Err(self.explain(Error::InvalidHandle, why));
        }
        match self.capture_position(stream)? {
            Some(_) if external => self.capture(stream, Operation::Record(event)),
            Some(position) => self.state.events.get_mut(event).map(|event| event.mark = Mark::Captured(position)),
            None => self.mark(event, |api, work| api.enqueue(stream, work, &[])).map(drop),
        }
    }

    /// Records an event with the task that `enqueue` makes of the work it is given.
    pub(super) fn mark(
        &mut self,
        event: Handle,
        enqueue: impl FnOnce(&mut Self, Work) -> Result<TaskId>,
    ) -> Result<TaskId> {
        let stamp = Arc::new(OnceLock::new());
        let signal = self.state.events.get(event)?.shared.as_ref().map(|shared| shared.announce());
        let task = enqueue(self, Work::Stamp(stamp.clone(), signal))?;
        self.state.events.get_mut(event)?.mark = Mark::Queued(task, stamp);
        Ok(task)
    }

    /// The task that a wait for the event must follow, or the work that waits for another process's recording.
    pub(super) fn event_dependency(&self, event: Handle) -> Result<(Option<TaskId>, Work)> {
        let event = self.state.events.get(event)?;
        Ok(match (&event.shared, &event.mark) {
            (Some(shared), mark) if shared.is_foreign() || !matches!(mark, Mark::Queued(..)) => {
                (None, shared.waiter().map_or(Work::Nothing, Work::Host))
            }
            (_, &Mark::Queued(task, _)) => (Some(task), Work::Nothing),
            _ => (None, Work::Nothing),
        })
    }

    pub fn wait_for_event(&mut self, stream: Handle, event: Handle, external: bool) -> Result {
        let stream = self.stream_for_work(stream)?;
        match (self.state.events.get(event)?.mark.clone(), self.capture_position(stream)?) {
            (_, Some(_)) if external => self.capture(stream, Operation::Wait(event)),
            (Mark::Captured(position), _) => self.join_capture(stream, position),
            (Mark::Queued(..), Some(position)) => Err(self.invalidate(position.capture, Error::CaptureIsolation)),
            (Mark::Never, Some(_)) => Ok(()),
            (_, None) => {
                let (task, work) = self.event_dependency(event)?;
                self.enqueue(stream, work, task.as_slice()).map(drop)
            }
        }
    }

    /// Waits for an event, or with `block` false only lets time pass a little and says whether it has happened.
    pub fn await_event(&mut self, handle: Handle, block: bool) -> Result {
        let event = self.state.events.get(handle)?;
        let (context, shared) = (event.context, event.shared.clone());
        self.healthy(context)?;
        let task = match event.mark {
            Mark::Never => None,
            Mark::Captured(ref position) => return Err(self.invalidate(position.capture, Error::CapturedEvent)),
            Mark::Queued(task, _) => Some(task),
        };
        self.forbid_during_capture()?;
        let outcome = if block { self.wait(task.as_slice()) } else { self.poll(task.as_slice()) };
        self.healthy(context).and(outcome)?;
        if let Some(waiter) = shared.and_then(|shared| shared.waiter()) {
            Error::NotReady.unless(block)?;
            parking_lot::MutexGuard::unlocked(&mut self.state, || (waiter.run)(Ok(())));
        }
        Ok(())
    }

    /// The simulated milliseconds between two events.
    pub fn elapsed(&mut self, start: Handle, end: Handle) -> Result<f32> {
        let stamp = |event| match self.state.events.get(event)? {
            Event { mark: Mark::Queued(_, stamp), flags, context, .. } if flags & DISABLE_TIMING == 0 => {
                Ok((stamp.clone(), self.device_of(*context)?))
            }
            _ => Err(Error::InvalidHandle),
        };
        let ((first, here), (last, there)) = (stamp(start)?, stamp(end)?);
        Error::InvalidHandle.unless(here == there)?;
        self.await_event(end, false)?;
        self.await_event(start, false)?;
        let (first, last) = first.get().zip(last.get()).ok_or(Error::NotReady)?;
        Ok((last.wrapping_sub(*first) as i64 as f64 * 1e3 / self.config().clock.core.0 as f64) as f32)
    }
}
