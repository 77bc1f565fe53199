//! One epoch after another, on as many threads as they are worth.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::sync::Arc;

use parking_lot::Mutex;
use rayon_core::{ThreadPool, ThreadPoolBuilder};

use super::sm::View;
use super::time::{Cycle, NEVER};
use super::{Gpu, QUANTUM};

/// An epoch with less work than this is over before another thread could help.
const WORTH_SHARING: u64 = 1500;
/// What an epoch costs even if nothing happens in it, in the units of `Sm::work`.
const IDLE_WORK: u64 = 16;

pub(super) struct Workers {
    pub threads: usize,
    /// Started by the first epoch that is worth sharing. Its threads sleep between calls.
    pool: Option<Arc<ThreadPool>>,
    pub threshold: u64,
    /// A running mean of the epochs' work.
    recent: u64,
}

impl Workers {
    pub fn new(threads: usize) -> Workers {
        Workers { threads, pool: None, threshold: WORTH_SHARING, recent: 0 }
    }

    fn wanted(&self) -> bool {
        self.threads > 1 && self.recent >= self.threshold
    }

    fn pool(&mut self) -> Option<Arc<ThreadPool>> {
        if self.pool.is_none() {
            self.pool = ThreadPoolBuilder::new()
                .thread_name(|index| format!("warpsim-sm-{index}"))
                .num_threads(self.threads)
                .build()
                .ok()
                .map(Arc::new);
            // Without threads the results are the same, only later.
            self.threads = if self.pool.is_some() { self.threads } else { 1 };
        }
        self.pool.clone()
    }
}

impl Gpu {
    /// Runs until a launch ends, fails or queues work, the clock reaches `until` or a quantum is spent. Gives the work
    /// done.
    pub(super) fn run_epochs(&mut self, until: Cycle) -> u64 {
        let mut work = 0;
        let mut run_while = |gpu: &mut Gpu, shared: bool| {
            while gpu.now < until
                && work < QUANTUM
                && gpu.fault.is_none()
                && !gpu.running.iter().any(|running| gpu.is_done(running) || gpu.has_queued(running))
            {
                if gpu.workers.wanted() != shared {
                    return true;
                }
                let done = gpu.run_epoch(until.min(gpu.now + gpu.epoch), shared);
                gpu.workers.recent = (3 * gpu.workers.recent + done) / 4;
                work += done + IDLE_WORK;
            }
            false
        };
        while run_while(self, false) && self.workers.pool().is_none_or(|pool| pool.install(|| run_while(self, true))) {}
        work
    }

    fn run_epoch(&mut self, end: Cycle, shared: bool) -> u64 {
        self.dispatch(end);
        let view =
            View { config: &self.config, launches: &self.codes, start: self.now, end, every_cycle: self.every_cycle };
        let (memory, window) = (&mut self.memory, self.memory_now..self.now);
        let due = self.sms.iter_mut().filter(|sm| sm.is_due(&view));
        if shared {
            // Threads take SMs from opposite ends, so that most stay in one core's cache from epoch to epoch.
            let due = Mutex::new(due);
            let take = |from_end: bool| if from_end { due.lock().next_back() } else { due.lock().next() };
            let work = |from_end: bool| std::iter::from_fn(|| take(from_end)).for_each(|sm| sm.run(&view));
            rayon_core::scope(|scope| {
                (1..self.workers.threads).for_each(|helper| scope.spawn(move |_| work(helper % 2 == 1)));
                memory.run(window);
                work(false);
            });
        } else {
            memory.run(window);
            due.for_each(|sm| sm.run(&view));
        }
        (self.memory_now, self.now) = (self.now, end);
        self.close_epoch()
    }

    /// Does what needs all SMs to stand still, and gives the work that they have done.
    fn close_epoch(&mut self) -> u64 {
        let (mut work, mut effects) = (0, Vec::new());
        for (index, (sm, mailbox)) in self.sms.iter_mut().zip(&mut self.memory.mailboxes).enumerate() {
            sm.exchange(mailbox);
            work += std::mem::take(&mut sm.work);
            effects.extend(sm.next_effect().map(|cycle| Reverse((cycle, index))));
        }
        let mut effects = BinaryHeap::from(effects);
        while let Some(Reverse((cycle, index))) = effects.pop() {
            let sm = &mut self.sms[index];
            match sm.commit(if effects.is_empty() { NEVER } else { cycle }) {
                Ok(()) => effects.extend(sm.next_effect().map(|cycle| Reverse((cycle, index)))),
                Err(fault) => _ = self.fault.get_or_insert(fault),
            }
        }
        for sm in &mut self.sms {
            if self.fault.is_none() && sm.fault.is_some() {
                self.fault = sm.fault.take();
            }
            sm.retire(|slot, block| {
                if let Some(running) = self.running.iter_mut().find(|running| running.slot == slot) {
                    running.ended += 1;
                    running.blocks.extend(self.lists_blocks.then_some(block));
                }
                self.watchdog.reset();
            });
        }
        for index in 0..self.running.len() {
            let running = &self.running[index];
            self.fault = self.fault.take().or_else(|| self.past_limit(running));
            let elapsed = self.now - running.start;
            if running.sampler.is_due(elapsed) {
                let counts = self.counts(running.slot);
                self.running[index].sampler.add(elapsed, counts.thread_instructions);
            }
        }
        work
    }
}
