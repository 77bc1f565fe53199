//! All unfinished work, as tasks that wait for each other.
//!
//! A stream is only its last task; events, the legacy stream's barriers and graphs add further edges. Nothing runs
//! when it is submitted. A host thread that waits does the running (`drive`), which keeps the host's speed out of
//! simulated time. All devices share one clock rate, so cycles compare across them.

mod drive;
mod family;
mod helpers;
mod step;

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};
use std::sync::{Arc, OnceLock};

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

pub(super) use family::DeviceStream;

use super::launch::Queued;
use super::stream::Stream;
use super::transfer::Transfer;
use super::{Api, Handle, HostCall, Result};
use crate::engine::{Engine, Progress};
use crate::exec::DeviceEnv;
use crate::tools::check::Checker;

/// With this many tasks unfinished, a submitting thread runs some first.
const CAPACITY: usize = 2048;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) struct TaskId(u64);

pub(super) type Tasks = SmallVec<[TaskId; 4]>;

pub(super) enum Work {
    Nothing,
    Launch(Queued),
    Transfer(Box<Transfer>),
    /// A transfer that has its place on a copy engine, and happens when that time is up.
    Transferring(Box<Transfer>),
    Host(HostCall),
    /// Notes the time for an event, and tells other processes of a shared one.
    Stamp(Arc<OnceLock<u64>>, Option<super::ipc::Signal>),
    Free(u64),
}

struct Task {
    work: Work,
    context: Handle,
    device: usize,
    stream: Handle,
    /// How many tasks must end first, and the cycle by which those that have ended did.
    waits_for: u32,
    ready_at: u64,
    dependents: SmallVec<[TaskId; 2]>,
}

/// The last unfinished task of a stream. It outlives a stream that is destroyed.
struct Tail {
    task: TaskId,
    context: Handle,
    blocking: bool,
}

/// One device's share of the queue.
struct Lane {
    /// Made at the first launch. A thread takes it out while it runs it.
    engine: Option<Box<dyn Engine>>,
    taken: bool,
    now: u64,
    /// Tasks that wait only for their time.
    due: BinaryHeap<Reverse<(u64, TaskId)>>,
    /// The launches in the engine, by their number.
    running: FxHashMap<u64, (TaskId, Queued)>,
    /// Launches by kernels that wait for one of those to end.
    held: VecDeque<TaskId>,
    progress: Progress,
    /// When each copy engine is next free.
    copy_engines: Vec<u64>,
}

impl Lane {
    fn is_idle(&self) -> bool {
        self.due.is_empty() && self.running.is_empty() && self.held.is_empty()
    }

    /// Takes out the next task that can begin now, if at most `room` launches may run at once.
    fn take_due(&mut self, room: usize) -> Option<TaskId> {
        if self.running.len() < room && !self.held.is_empty() {
            return self.held.pop_front();
        }
        self.due.peek().filter(|next| next.0.0 <= self.now)?;
        self.due.pop().map(|Reverse((_, id))| id)
    }
}

pub(super) struct Queue {
    tasks: FxHashMap<TaskId, Task>,
    tails: FxHashMap<Handle, Tail>,
    /// By the task of each running launch that has called the device runtime.
    families: FxHashMap<TaskId, family::Family>,
    lanes: Vec<Lane>,
    submitted: u64,
    /// The cycle up to which the host has seen the devices. New work cannot begin earlier.
    host_time: u64,
    /// The device whose turn it is to run.
    turn: usize,
    /// The first thread that submitted work. Once another does, the order of work is up to the host.
    submitter: u64,
    reproducible: bool,
    /// How many of the program's threads are inside a wait.
    waiting_threads: usize,
    /// Counts the times that the program's threads have run the queue.
    host_steps: u64,
    helpers: helpers::Helpers,
    /// Looks for races. It must know what the program has ordered, and not what happens to have run, so a tail then
    /// stays until the host has waited for it.
    checker: Option<Arc<Checker>>,
    /// The contexts whose kernels may have printed since the last flush.
    pub unflushed: SmallVec<[Arc<DeviceEnv>; 2]>,
}

impl Queue {
    pub fn new(devices: usize, checker: Option<Arc<Checker>>) -> Queue {
        let lane = |_| Lane {
            engine: None,
            taken: false,
            now: 0,
            due: BinaryHeap::new(),
            running: FxHashMap::default(),
            held: VecDeque::new(),
            progress: Progress::Idle,
            copy_engines: Vec::new(),
        };
        Queue {
            tasks: FxHashMap::default(),
            tails: FxHashMap::default(),
            families: FxHashMap::default(),
            lanes: (0..devices).map(lane).collect(),
            submitted: 0,
            host_time: 0,
            turn: 0,
            checker,
            submitter: 0,
            reproducible: true,
            waiting_threads: 0,
            host_steps: 0,
            helpers: helpers::Helpers::default(),
            unflushed: SmallVec::new(),
        }
    }

    pub fn is_done(&self, task: TaskId) -> bool {
        !self.tasks.contains_key(&task)
    }

    fn tails_where(&self, test: impl Fn(&Tail) -> bool) -> Tasks {
        self.tails.values().filter(|tail| test(tail)).map(|tail| tail.task).collect()
    }

    pub fn tails_of(&self, context: Handle) -> Tasks {
        self.tails_where(|tail| tail.context == context)
    }

    pub fn all_tails(&self) -> Tasks {
        self.tails_where(|_| true)
    }

    /// What a wait for a stream waits for. That of the legacy stream includes all blocking streams.
    pub fn outstanding(&self, handle: Handle, stream: &Stream) -> Tasks {
        match stream.is_legacy() {
            true => self.tails_where(|tail| tail.context == stream.context && tail.blocking),
            false => self.tails.get(&handle).map(|tail| tail.task).into_iter().collect(),
        }
    }

    /// Notes that the host knows these tasks to have ended.
    fn seen(&mut self, tasks: &[TaskId]) {
        if let Some(checker) = &self.checker {
            checker.lock().launches.seen(tasks.iter().map(|task| task.0));
            self.tails.retain(|_, tail| !tasks.contains(&tail.task));
        }
    }

    /// Adds a task to a context, a device and a stream.
    fn insert(&mut self, work: Work, place: (Handle, usize, Handle), ready_at: u64, after: &[TaskId]) -> TaskId {
        let (id, (context, device, stream)) = (TaskId(super::next(&mut self.submitted)), place);
        let mut waits_for = 0;
        for earlier in after {
            if let Some(earlier) = self.tasks.get_mut(earlier) {
                earlier.dependents.push(id);
                waits_for += 1;
            }
        }
        if waits_for == 0 {
            self.lanes[device].due.push(Reverse((ready_at, id)));
        }
        self.tasks.insert(id, Task { work, context, device, stream, waits_for, ready_at, dependents: SmallVec::new() });
        id
    }

    /// Makes a task that is not due wait for one more, which has not ended.
    fn link(&mut self, earlier: TaskId, later: TaskId) {
        self.tasks.entry(earlier).and_modify(|task| task.dependents.push(later));
        self.tasks.entry(later).and_modify(|task| task.waits_for += 1);
    }

    /// Takes a task out of the queue, and frees those that waited for it.
    fn complete(&mut self, id: TaskId, at: u64) {
        let Some(task) = self.tasks.remove(&id) else { return };
        if self.checker.is_none() && self.tails.get(&task.stream).is_some_and(|tail| tail.task == id) {
            self.tails.remove(&task.stream);
        }
        for id in task.dependents {
            let Some(dependent) = self.tasks.get_mut(&id) else { continue };
            dependent.ready_at = dependent.ready_at.max(at);
            dependent.waits_for -= 1;
            if dependent.waits_for == 0 {
                self.lanes[dependent.device].due.push(Reverse((dependent.ready_at, id)));
            }
        }
    }
}

impl Api<'_> {
    /// Adds work at the end of a stream, and after some further tasks.
    pub(super) fn enqueue(&mut self, stream: Handle, work: Work, after: &[TaskId]) -> Result<TaskId> {
        let task = self.append(stream, work, after)?;
        self.make_room();
        Ok(task)
    }

    /// Like `enqueue`, but never lets go of the state.
    pub(super) fn append(&mut self, handle: Handle, work: Work, after: &[TaskId]) -> Result<TaskId> {
        let (stream, queue) = (self.state.streams.get(handle)?, &self.state.queue);
        let (context, blocking) = (stream.context, stream.is_blocking());
        let mut before = queue.outstanding(handle, stream);
        if blocking && !stream.is_legacy() {
            before.extend(queue.tails.get(&self.state.contexts.get(context)?.legacy_stream).map(|tail| tail.task));
        }
        before.extend_from_slice(after);
        let task = self.add_task(handle, context, work, &before)?;
        self.state.queue.tails.insert(handle, Tail { task, context, blocking });
        Ok(task)
    }

    /// Adds work that only its edges order. A later task of a stream must come to wait for it.
    pub(super) fn add_task(&mut self, stream: Handle, context: Handle, work: Work, after: &[TaskId]) -> Result<TaskId> {
        let (device, thread) = (self.state.contexts.get(context)?.device, self.thread.id);
        if let (Work::Free(address), Some(checker)) = (&work, &self.runtime.tools.checker) {
            checker.will_free(*address);
        }
        let watched = self.state.counts.exposed > 0 || matches!(work, Work::Host(_));
        let queue = &mut self.state.queue;
        queue.reproducible &= queue.submitter == 0 || queue.submitter == thread;
        queue.submitter = thread;
        let launch = if let Work::Launch(queued) = &work { Some(queued.launch.id) } else { None };
        let id = queue.insert(work, (context, device, stream), queue.host_time, after);
        if let Some(checker) = &queue.checker {
            checker.lock().launches.submitted(id.0, after.iter().map(|task| task.0), launch);
        }
        if watched {
            self.watch_for_silence();
        }
        Ok(id)
    }
}
