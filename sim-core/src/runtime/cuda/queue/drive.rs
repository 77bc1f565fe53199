//! How a host thread waits: by running the devices itself, and by noticing when they will never finish.

use std::time::{Duration, Instant};

use super::super::{Api, Error, Result};
use super::step::Step;
use super::{CAPACITY, TaskId};
use crate::engine::Progress;

/// How long a thread rests before it looks again at kernels that wait for the host.
const POLL_INTERVAL: Duration = Duration::from_micros(200);
/// How long the program's other threads get to unblock stalled kernels with a call.
const GRACE: Duration = Duration::from_secs(5);
/// A query ends after one quantum of kernel time, or after this many shorter steps.
const QUERY_STEPS: usize = 64;

/// What became of an attempt to run the devices.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Turn {
    Took(Step),
    /// Other threads have the devices that have work, or a host function is running.
    Elsewhere,
    /// Every device with work is stalled. Says whether any polls the host's memory.
    Stalled {
        on_host: bool,
    },
}

impl Api<'_> {
    /// Steps the next device that has work.
    pub(super) fn take_turn(&mut self) -> Turn {
        if self.host_function_holds_time() {
            return Turn::Elsewhere;
        }
        let queue = &mut self.state.queue;
        let available = |&device: &usize| {
            let lane = &queue.lanes[device];
            !(lane.taken || lane.is_idle())
        };
        let count = queue.lanes.len();
        let Some(device) = (0..count).map(|offset| (queue.turn + offset) % count).find(available) else {
            return Turn::Elsewhere;
        };
        queue.turn = device + 1;
        let step = self.step(device);
        let mut any_on_host = false;
        for lane in self.state.queue.lanes.iter().filter(|lane| !lane.is_idle()) {
            match lane.progress {
                Progress::Stalled { on_host } if step == Step::Ran && lane.due.is_empty() && !lane.taken => {
                    any_on_host |= on_host;
                }
                _ => return Turn::Took(step),
            }
        }
        if step == Step::Ran { Turn::Stalled { on_host: any_on_host } } else { Turn::Took(step) }
    }

    fn host_turn(&mut self) -> Turn {
        self.state.queue.host_steps += 1;
        self.take_turn()
    }

    pub(super) fn rest(&mut self, turn: Turn) {
        match turn {
            Turn::Took(_) => {}
            Turn::Elsewhere => _ = self.runtime.changed.wait_for(&mut self.state, 50 * POLL_INTERVAL),
            Turn::Stalled { .. } => _ = self.runtime.changed.wait_for(&mut self.state, POLL_INTERVAL),
        }
    }

    /// Blocks until some tasks have ended.
    pub(in super::super) fn wait(&mut self, tasks: &[TaskId]) -> Result {
        self.wait_unless(tasks, false).inspect(|()| self.state.queue.seen(tasks))
    }

    /// Runs all that was submitted before the process ends. Kernels that wait for the host will wait in vain.
    pub fn finish(&mut self) -> Result {
        let tasks = self.state.queue.all_tails();
        self.state.queue.helpers.exiting = true;
        self.wait_unless(&tasks, true).map(|()| self.cover_all_code())
    }

    fn wait_unless(&mut self, mut tasks: &[TaskId], exiting: bool) -> Result {
        // The host functions behind this one could never run.
        Error::NotPermitted.unless(tasks.is_empty() || !self.inside_host_function())?;
        let devices = self.devices_of(tasks);
        let mut stalled_since = None;
        self.state.queue.waiting_threads += 1;
        while let [first, rest @ ..] = tasks {
            if self.state.queue.is_done(*first) {
                tasks = rest;
                continue;
            }
            let turn = self.host_turn();
            match turn {
                Turn::Stalled { on_host } => {
                    let waited = stalled_since.get_or_insert_with(Instant::now).elapsed();
                    self.judge_stall(on_host, waited, exiting);
                }
                Turn::Took(_) => stalled_since = None,
                Turn::Elsewhere => {}
            }
            self.rest(turn);
        }
        self.state.queue.waiting_threads -= 1;
        self.catch_up(devices);
        Ok(())
    }

    /// Lets a fixed amount of simulated time pass, unless the tasks end sooner.
    pub(in super::super) fn poll(&mut self, tasks: &[TaskId]) -> Result {
        let devices = self.devices_of(tasks);
        let done = |api: &Self| tasks.iter().all(|&task| api.state.queue.is_done(task));
        let mut steps = 0;
        while !done(self) && steps < QUERY_STEPS && !self.inside_host_function() {
            match self.host_turn() {
                Turn::Took(Step::Moved) => steps += 1,
                Turn::Elsewhere if self.host_function_holds_time() => self.rest(Turn::Elsewhere),
                _ => break,
            }
        }
        self.catch_up(devices);
        Error::NotReady.unless(done(self)).inspect(|()| self.state.queue.seen(tasks))
    }

    /// Keeps the queue's memory bounded. It gives way to a stall, which later work or the host may resolve.
    pub(in super::super) fn make_room(&mut self) {
        if self.state.queue.tasks.len() < CAPACITY || self.inside_host_function() {
            return;
        }
        while self.state.queue.tasks.len() > CAPACITY / 2 {
            match self.host_turn() {
                Turn::Stalled { .. } => break,
                turn => self.rest(turn),
            }
        }
        self.flush_output();
    }

    /// One bit for each device that has one of these tasks.
    fn devices_of(&self, tasks: &[TaskId]) -> u64 {
        tasks.iter().filter_map(|task| self.state.queue.tasks.get(task)).fold(0, |bits, task| bits | 1 << task.device)
    }

    /// The host has now seen these devices as they are.
    fn catch_up(&mut self, devices: u64) {
        let queue = &mut self.state.queue;
        let seen = queue.lanes.iter().enumerate().filter(|(device, _)| devices >> device & 1 == 1);
        queue.host_time = seen.map(|(_, lane)| lane.now).fold(queue.host_time, u64::max);
        self.flush_output();
    }

    /// Aborts stalled kernels if nothing is left that could unblock them.
    fn judge_stall(&mut self, on_host: bool, waited: Duration, exiting: bool) {
        let (queue, foreign_writers) = (&self.state.queue, self.state.counts.shared > 0);
        let others = queue.helpers.calls_pending() || program_threads() > queue.waiting_threads;
        let hopeless = match (others || foreign_writers, on_host || foreign_writers) {
            (false, _) => true,
            (true, needs_no_call) => waited > GRACE && (exiting || !needs_no_call),
        };
        if hopeless {
            for device in 0..queue.lanes.len() {
                if !self.state.queue.lanes[device].running.is_empty() {
                    self.abort(device);
                }
            }
        } else if waited > GRACE {
            self.note("kernels are waiting for another thread or process to write to memory that they poll");
        }
    }
}

/// How many threads the process has, but for the simulator's own. If that cannot be told, more than any count.
fn program_threads() -> usize {
    let is_ours = |thread: &std::fs::DirEntry| {
        std::fs::read(thread.path().join("comm")).is_ok_and(|name| name.starts_with(b"warpsim-"))
    };
    std::fs::read_dir("/proc/self/task")
        .map_or(usize::MAX, |threads| threads.flatten().filter(|thread| !is_ours(thread)).count())
}
