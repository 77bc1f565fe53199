//! One step of one device: begin what is due, run the engine for a quantum, and account for what has ended.

use std::cmp::Reverse;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use parking_lot::MutexGuard;

use super::super::launch::Queued;
use super::super::{Api, Error};
use super::{TaskId, Work};
use crate::engine::{Engine, Finished, Progress};
use crate::functional::Functional;
use crate::selective::Selective;
use crate::stats::{HostStats, KernelStats, simt_efficiency};

/// What a step achieved.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Step {
    /// A task began or ended, or idle time passed.
    Moved,
    /// Kernels ran for a whole quantum, or cannot get further.
    Ran,
}

impl Api<'_> {
    fn new_engine(&self) -> Box<dyn Engine> {
        let settings = &self.runtime.session.settings;
        let untimed = Box::new(Functional::new(settings.threads));
        if settings.functional {
            return untimed;
        }
        let mut timed = Box::new(crate::timing::Gpu::new(self.runtime.config.clone(), settings.threads));
        timed.lists_blocks = settings.trace.is_some();
        match &settings.time_only {
            Some(selection) => Box::new(Selective::new(selection.clone(), untimed, timed)),
            None => timed,
        }
    }

    /// The device must have work, and no other thread may have taken it.
    pub(super) fn step(&mut self, device: usize) -> Step {
        if self.begin_due(device) {
            return Step::Moved;
        }
        let lane = &mut self.state.queue.lanes[device];
        let until = lane.due.peek().map(|&Reverse((time, _))| time);
        if lane.running.is_empty() {
            lane.now = until.unwrap_or(lane.now);
            return Step::Moved;
        }
        let ended = self.with_engine(device, |engine, finished| engine.advance(until, finished));
        let lane = &mut self.state.queue.lanes[device];
        if let (Progress::Stalled { .. }, Some(until)) = (lane.progress, until) {
            // Only the next task can change anything, so its time comes at once.
            lane.now = lane.now.max(until);
        }
        if ended || until.is_some_and(|until| until <= lane.now) { Step::Moved } else { Step::Ran }
    }

    /// Ends a device's running launches with a report of where they are.
    pub(super) fn abort(&mut self, device: usize) {
        self.with_engine(device, |engine, finished| {
            engine.abort(finished);
            Progress::Idle
        });
    }

    /// Runs the engine without holding the state. Returns whether a launch ended.
    fn with_engine(
        &mut self,
        device: usize,
        run: impl FnOnce(&mut dyn Engine, &mut Vec<Finished>) -> Progress,
    ) -> bool {
        let (lane, session) = (&mut self.state.queue.lanes[device], &self.runtime.session);
        let Some(mut engine) = lane.engine.take() else { return false };
        lane.taken = true;
        let mut finished = Vec::new();
        let outcome = MutexGuard::unlocked(&mut self.state, || {
            let outcome = catch_unwind(AssertUnwindSafe(|| run(&mut *engine, &mut finished)));
            if let Some((launch, done)) = engine.oldest().filter(|_| outcome.is_ok()) {
                session.progress(&launch.kernel.name, done, launch.blocks());
            }
            outcome
        });
        let lane = &mut self.state.queue.lanes[device];
        lane.taken = false;
        self.runtime.changed.notify_all();
        let Ok(progress) = outcome else { return self.lose_engine(device) };
        (lane.now, lane.progress, lane.engine) = (lane.now.max(engine.now()), progress, Some(engine));
        let (ended, faulted) = (!finished.is_empty(), finished.iter().any(|launch| launch.fault.is_some()));
        finished.into_iter().for_each(|launch| self.account(device, launch));
        // A fault ends the other kernels of its context too.
        let (state, running) = (&*self.state, &self.state.queue.lanes[device].running);
        let doomed = |(id, _): &(TaskId, Queued)| self.healthy(state.queue.tasks[id].context).is_err();
        if faulted && !running.is_empty() && running.values().all(doomed) {
            self.abort(device);
        }
        ended
    }

    /// After a panic inside an engine, fails the launches that it held.
    fn lose_engine(&mut self, device: usize) -> bool {
        let lane = &mut self.state.queue.lanes[device];
        let (now, lost) = (lane.now, std::mem::take(&mut lane.running));
        lane.progress = Progress::Idle;
        for (id, Queued { launch, .. }) in lost.into_values() {
            self.give_up(Error::Unknown, format!("{} was lost to a bug in warpsim", launch.kernel.name));
            self.poison(id, Error::Unknown);
            self.state.queue.end_launch(id, now);
        }
        true
    }

    /// Leaves an error in a task's context. Returns whether it is the first.
    fn poison(&mut self, task: TaskId, error: Error) -> bool {
        let context = self.state.queue.tasks[&task].context;
        let fresh = self.state.contexts.get_mut(context).ok().filter(|context| context.sticky.is_none());
        fresh.map(|context| context.sticky = Some(error)).is_some()
    }

    fn account(&mut self, device: usize, finished: Finished) {
        let lane = &mut self.state.queue.lanes[device];
        let Some((task, Queued { launch, stream, parent, preparation, .. })) = lane.running.remove(&finished.launch.id)
        else {
            return;
        };
        let unflushed = &mut self.state.queue.unflushed;
        if !unflushed.iter().any(|env| Arc::ptr_eq(env, &launch.device)) {
            unflushed.push(launch.device.clone());
        }
        self.show_findings();
        if let Some(fault) = &finished.fault {
            let (error, as_on_hardware) = Error::of_fault(fault.kind);
            if self.poison(task, error) {
                self.flush_output();
                self.state.console.sink.message(&format!("error: {}", fault.message));
                if !as_on_hardware {
                    self.runtime.session.fail();
                }
            }
        }
        let counts = finished.counts;
        let stats = KernelStats {
            name: launch.kernel.name.clone(),
            launch: launch.id,
            device: self.state.devices[device].index,
            stream,
            parent,
            grid: launch.grid,
            block: launch.block,
            warp_instructions: counts.warp_instructions,
            thread_instructions: counts.thread_instructions,
            simt_efficiency: simt_efficiency(counts.warp_instructions, counts.thread_instructions),
            registers: launch.registers,
            shared_bytes: launch.shared_bytes().into(),
            timed: finished.timed,
            host: HostStats {
                seconds: (finished.host_time + preparation).as_secs_f64(),
                reproducible: self.state.queue.reproducible,
            },
        };
        self.state.console.sink.launched(&stats);
        self.runtime.session.record(stats);
        if launch.workspace != 0 {
            self.release(launch.workspace);
        }
        self.forget_caller(self.state.queue.tasks[&task].context, launch.id);
        self.state.queue.end_launch(task, finished.end);
    }

    /// Begins the tasks whose time has come. Returns whether any of them has also ended, or went to the host.
    fn begin_due(&mut self, device: usize) -> bool {
        let (mut moved, room) = (false, self.config().device.concurrent_kernels as usize);
        loop {
            let queue = &mut self.state.queue;
            let lane = &mut queue.lanes[device];
            let now = lane.now;
            let Some(id) = lane.take_due(room) else { return moved };
            let Some(task) = queue.tasks.get_mut(&id) else { continue };
            if lane.running.len() >= room && matches!(task.work, Work::Launch(Queued { parent: Some(_), .. })) {
                lane.held.push_back(id);
                continue;
            }
            let (work, context) = (std::mem::replace(&mut task.work, Work::Nothing), task.context);
            match (work, self.healthy(context)) {
                (Work::Launch(queued), Ok(())) => {
                    self.start_launch(device, id, queued);
                    continue;
                }
                (Work::Transfer(transfer), Ok(())) => {
                    let (config, index) = (&self.runtime.config, self.state.devices[device].index);
                    let queue = &mut self.state.queue;
                    let lane = &mut queue.lanes[device];
                    lane.copy_engines.resize(config.copy.engines as usize, 0);
                    let free_at = &mut lane.copy_engines[transfer.route as usize % config.copy.engines as usize];
                    let start = now.max(*free_at);
                    *free_at = start + transfer.cycles(config);
                    self.runtime.session.record_copy(index, transfer.kind(), transfer.bytes(), start..*free_at);
                    lane.due.push(Reverse((*free_at, id)));
                    queue.tasks.entry(id).and_modify(|task| task.work = Work::Transferring(transfer));
                    continue;
                }
                (Work::Host(call), health) if health.is_ok() || call.despite_faults => {
                    self.call_on_host(id, now, call, health);
                    return true;
                }
                (Work::Transferring(transfer), Ok(())) => {
                    transfer.perform(&self.runtime.memory, self.runtime.tools.checker.as_deref());
                    self.tell_caches(&transfer);
                }
                (Work::Stamp(stamp, _signal), _) => _ = stamp.set(now),
                (Work::Free(address), _) => self.release(address),
                _ => {}
            }
            self.state.queue.complete(id, now);
            self.runtime.changed.notify_all();
            moved = true;
        }
    }

    /// The engine of a device that no thread has taken, with its clock brought up to date.
    fn engine(&mut self, device: usize) -> Option<&mut dyn Engine> {
        let lane = &self.state.queue.lanes[device];
        if lane.engine.is_none() && !lane.taken {
            self.state.queue.lanes[device].engine = Some(self.new_engine());
        }
        let lane = &mut self.state.queue.lanes[device];
        let engine = lane.engine.as_deref_mut()?;
        while lane.running.is_empty() && engine.now() < lane.now {
            engine.advance(Some(lane.now), &mut Vec::new());
        }
        Some(engine)
    }

    fn start_launch(&mut self, device: usize, task: TaskId, queued: Queued) {
        if let Some(engine) = self.engine(device) {
            engine.start(queued.launch.clone());
        }
        let lane = &mut self.state.queue.lanes[device];
        lane.running.insert(queued.launch.id, (task, queued));
        lane.progress = Progress::Busy;
    }

    fn tell_caches(&mut self, transfer: &super::Transfer) {
        for addresses in transfer.touched() {
            let Some(memory) = self.runtime.memory.device_at(addresses.start) else { continue };
            let start = memory.physical(addresses.start);
            if let Some(engine) = self.engine(memory.index()) {
                engine.copied(start..start + (addresses.end - addresses.start));
            }
        }
        // A kernel may have been waiting for these bytes.
        for lane in self.state.queue.lanes.iter_mut().filter(|lane| !lane.running.is_empty()) {
            lane.progress = Progress::Busy;
        }
    }
}
