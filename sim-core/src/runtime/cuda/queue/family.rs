//! The order of the work that a running kernel queues: dynamic parallelism.
//!
//! A grid's streams and events are its own. Its tail launches begin once it and all its other work have ended, and its
//! task ends only after them.

use rustc_hash::FxHashMap;

use super::super::launch::Queued;
use super::super::{Error, Handle, Result};
use super::{Queue, TaskId, Tasks, Work};

/// A stream as device code names it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(in super::super) enum DeviceStream {
    OfBlock(u64),
    OfThread(u64, usize),
    Created(Handle),
    Tail,
    FireAndForget,
}

/// What a launch has queued.
pub(super) struct Family {
    /// Tasks without work, which end with the grid's last block, and with the last of its work but for tail launches.
    ended: TaskId,
    drained: TaskId,
    /// The last task of each stream that has one, or that was created. An event is a stream that takes no work.
    last: FxHashMap<DeviceStream, Option<TaskId>>,
}

impl Queue {
    pub fn running(&self, device: usize, launch: u64) -> Result<&Queued> {
        self.lanes[device].running.get(&launch).map(|(_, queued)| queued).ok_or(Error::InvalidHandle)
    }

    /// How many tasks have not ended.
    pub fn len(&self) -> usize {
        self.tasks.len()
    }

    /// Runs `body` on the family of a running launch, with the launch's own task.
    fn with_family<T>(
        &mut self,
        (device, launch): (usize, u64),
        body: impl FnOnce(&mut Queue, &mut Family, TaskId) -> Result<T>,
    ) -> Result<T> {
        let &(parent, _) = self.lanes[device].running.get(&launch).ok_or(Error::InvalidHandle)?;
        let mut family = self.families.remove(&parent).unwrap_or_else(|| {
            // The parent's task cannot end first, so this one waits until `end_launch` completes it.
            let ended = self.insert_beside(parent, Work::Nothing, &[parent]);
            let drained = self.insert_beside(parent, Work::Nothing, &[ended]);
            Family { ended, drained, last: [(DeviceStream::Tail, Some(drained))].into_iter().collect() }
        });
        let outcome = body(self, &mut family, parent);
        self.families.insert(parent, family);
        outcome
    }

    fn insert_beside(&mut self, parent: TaskId, work: Work, after: &[TaskId]) -> TaskId {
        let (context, device) = (self.tasks[&parent].context, self.tasks[&parent].device);
        self.insert(work, (context, device, Handle::NULL), self.lanes[device].now, after)
    }

    /// Adds work at the end of one of a launch's streams, and after an event if one is given.
    pub fn add_child(&mut self, of: (usize, u64), stream: DeviceStream, work: Work, event: Option<Handle>) -> Result {
        self.with_family(of, |queue, family, parent| {
            let mut after: Tasks = family.last(stream)?.into_iter().collect();
            after.extend(event.map_or(Ok(None), |event| family.last(DeviceStream::Created(event)))?);
            // The checks take a child to come after all of its parent.
            after.extend(queue.checker.as_ref().map(|_| family.ended));
            let task = queue.insert_beside(parent, work, &after);
            if stream != DeviceStream::Tail {
                queue.link(task, family.drained);
            }
            if stream != DeviceStream::FireAndForget {
                family.last.insert(stream, Some(task));
            }
            Ok(())
        })
    }

    /// Gives a launch a new stream or event.
    pub fn create_for(&mut self, of: (usize, u64), handle: Handle) -> Result {
        self.with_family(of, |_, family, _| Ok(_ = family.last.insert(DeviceStream::Created(handle), None)))
    }

    pub fn destroy_for(&mut self, of: (usize, u64), handle: Handle) -> Result {
        self.with_family(of, |_, family, _| {
            family.last.remove(&DeviceStream::Created(handle)).map(drop).ok_or(Error::InvalidHandle)
        })
    }

    pub fn record_for(&mut self, of: (usize, u64), event: Handle, stream: DeviceStream) -> Result {
        self.with_family(of, |_, family, _| {
            // Work that waited for a tail launch would wait for itself.
            Error::InvalidValue.unless(!matches!(stream, DeviceStream::Tail | DeviceStream::FireAndForget))?;
            let position = family.last(stream)?;
            *family.last.get_mut(&DeviceStream::Created(event)).ok_or(Error::InvalidHandle)? = position;
            Ok(())
        })
    }

    /// Completes the task of a launch whose last block has ended, or leaves it to wait for what the launch queued.
    pub(super) fn end_launch(&mut self, task: TaskId, at: u64) {
        let Some(Family { ended, drained, last }) = self.families.remove(&task) else { return self.complete(task, at) };
        self.link(last[&DeviceStream::Tail].unwrap_or(drained), task);
        self.complete(ended, at);
    }
}

impl Family {
    fn last(&self, stream: DeviceStream) -> Result<Option<TaskId>> {
        match (self.last.get(&stream), stream) {
            (None, DeviceStream::Created(_)) => Err(Error::InvalidHandle),
            (last, _) => Ok(last.copied().flatten()),
        }
    }
}
