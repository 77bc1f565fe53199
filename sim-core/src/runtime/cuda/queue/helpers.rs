//! The two threads that the runtime may start: one calls host functions, and one runs the devices for a silent host.

use std::collections::VecDeque;
use std::sync::Arc;
use std::thread::{self, ThreadId};
use std::time::{Duration, Instant};

use parking_lot::MutexGuard;

use super::super::{Api, Dialect, Error, HostCall, Result, Thread};
use super::TaskId;

/// Simulated time stands still while a host function runs, unless it takes this long: it may wait for other work.
const HOST_FUNCTION_PATIENCE: Duration = Duration::from_millis(200);
/// How long a host must make no call before it is taken to be polling memory: at first, and once it has done so.
const SILENCE: [Duration; 2] = [Duration::from_millis(250), Duration::from_millis(2)];

#[derive(Default)]
pub(super) struct Helpers {
    pub exiting: bool,
    caller: Option<ThreadId>,
    /// Each call with its task, the cycle at which it came due and its context's state. The first may be running.
    calls: VecDeque<(TaskId, u64, HostCall, Result)>,
    calling_since: Option<Instant>,
    watching: bool,
}

impl Helpers {
    pub fn calls_pending(&self) -> bool {
        !self.calls.is_empty()
    }
}

impl Api<'_> {
    fn spawn(&mut self, name: &str, body: fn(&mut Api)) -> Option<ThreadId> {
        let runtime = Arc::clone(self.runtime);
        let run = move || {
            leave_signals_to_the_program();
            body(&mut runtime.enter(&mut Thread::default(), Dialect::default()));
        };
        match thread::Builder::new().name(name.into()).stack_size(8 << 20).spawn(run) {
            Ok(started) => Some(started.thread().id()),
            Err(why) => {
                self.give_up(Error::OperatingSystem, format!("cannot start a thread: {why}"));
                None
            }
        }
    }

    pub(in super::super) fn inside_host_function(&self) -> bool {
        self.state.queue.helpers.caller.is_some_and(|caller| caller == thread::current().id())
    }

    pub(super) fn host_function_holds_time(&mut self) -> bool {
        let queue = &mut self.state.queue;
        let Some(since) = queue.helpers.calling_since else { return false };
        let holds = since.elapsed() < HOST_FUNCTION_PATIENCE;
        queue.reproducible &= holds;
        holds
    }

    /// Host functions get a thread of their own, as on hardware, because they may block on the thread that waits.
    pub(super) fn call_on_host(&mut self, task: TaskId, now: u64, call: HostCall, health: Result) {
        if self.state.queue.helpers.caller.is_none() {
            self.state.queue.helpers.caller = self.spawn("warpsim-callback", make_calls);
        }
        let queue = &mut self.state.queue;
        if queue.helpers.caller.is_none() {
            return queue.complete(task, now);
        }
        queue.helpers.calls.push_back((task, now, call, health));
        queue.helpers.calling_since.get_or_insert_with(Instant::now);
        self.flush_output();
        self.runtime.changed.notify_all();
    }

    /// From now on the host may be waiting for the devices without saying so.
    pub(super) fn watch_for_silence(&mut self) {
        if !std::mem::replace(&mut self.state.queue.helpers.watching, true) {
            self.spawn("warpsim-driver", drive_while_silent);
        }
    }
}

/// A program that blocks a signal in its threads, to wait for it in one, must not lose it to ours. Faults stay open.
fn leave_signals_to_the_program() {
    // SAFETY: the set is plain bits, which these calls fill in and read.
    unsafe {
        let mut signals = std::mem::zeroed();
        libc::sigfillset(&mut signals);
        for fault in [libc::SIGSEGV, libc::SIGBUS, libc::SIGFPE, libc::SIGILL] {
            libc::sigdelset(&mut signals, fault);
        }
        libc::pthread_sigmask(libc::SIG_BLOCK, &signals, std::ptr::null_mut());
    }
}

fn make_calls(api: &mut Api) {
    loop {
        let Some((task, now, call, health)) = api.state.queue.helpers.calls.front().cloned() else {
            api.runtime.changed.wait(&mut api.state);
            continue;
        };
        MutexGuard::unlocked(&mut api.state, move || (call.run)(health));
        let queue = &mut api.state.queue;
        queue.helpers.calls.pop_front();
        queue.helpers.calling_since = queue.helpers.calls_pending().then(Instant::now);
        queue.complete(task, now);
        api.runtime.changed.notify_all();
    }
}

fn drive_while_silent(api: &mut Api) {
    let mut needed_before = false;
    loop {
        let activity = |api: &Api| (api.state.queue.host_steps, api.state.queue.submitted);
        let before = activity(api);
        MutexGuard::unlocked(&mut api.state, || thread::sleep(SILENCE[usize::from(needed_before)]));
        while activity(api) == before && api.state.queue.waiting_threads == 0 && !api.state.queue.tasks.is_empty() {
            if api.state.queue.helpers.exiting {
                return;
            }
            (api.state.queue.reproducible, needed_before) = (false, true);
            let turn = api.take_turn();
            api.rest(turn);
        }
    }
}
