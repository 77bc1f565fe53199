//! The timing model: an [`Engine`] that counts cycles.
//!
//! Time goes in epochs of at most half the shortest trip from an SM to L2 and back. Within an epoch the SMs are
//! independent of each other, and of the memory system, which meanwhile works through the epoch before. Stores,
//! atomics and the dispatch of blocks take effect between epochs in a fixed order, so the results are the same on any
//! number of threads. `docs/timing-model.md` says what is modelled.

mod cache;
mod dispatch;
mod epoch;
mod line;
mod machine;
mod memory;
mod report;
mod sm;
#[cfg(test)]
pub(crate) mod tests;
mod time;

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use dispatch::Dispatcher;
use epoch::Workers;
use line::{LINE_BYTES, Line};
use machine::Program;
use memory::{MemorySystem, Traffic};
use report::Sampler;
use rustc_hash::FxHashMap;
use sm::{Sm, Tally};
use time::{Cycle, NEVER};

use crate::config::{Config, Occupancy};
use crate::engine::{Engine, Finished, Progress};
use crate::exec::{Block, Counts, Fault, FaultKind, Kernel, Launch, Stall, Watchdog};
use crate::stats::{BlockSpan, Timed};

/// The work of one call of [`Engine::advance`], in operations and lines.
const QUANTUM: u64 = 1 << 18;

/// What the SMs need to know of a launch.
struct Code {
    launch: Arc<Launch>,
    program: Arc<Program>,
    /// Where its instructions lie.
    first_line: Line,
    /// The distance between two warps' local memory. It is odd, so that they spread over the sets.
    local_lines: u32,
    occupancy: Occupancy,
}

/// A launch between its start and its end.
struct Running {
    /// Its index in [`Gpu::codes`] and in every list of counts.
    slot: u16,
    start: Cycle,
    dispatched: u64,
    ended: u64,
    blocks: Vec<BlockSpan>,
    sampler: Sampler,
    host_time: Duration,
}

pub(crate) struct Gpu {
    config: Arc<Config>,
    now: Cycle,
    epoch: Cycle,
    /// The memory system has run up to here, and has the requests up to `now`.
    memory_now: Cycle,
    sms: Vec<Sm>,
    memory: MemorySystem,
    dispatcher: Dispatcher,
    workers: Workers,
    codes: Vec<Code>,
    /// In the order in which they get SMs.
    running: Vec<Running>,
    programs: FxHashMap<usize, (Weak<Kernel>, Arc<Program>, Line)>,
    next_code_line: u32,
    /// The policies' counters when the last launch ended.
    counted: BTreeMap<&'static str, u64>,
    watchdog: Watchdog,
    fault: Option<Fault>,
    every_cycle: bool,
    /// Whether [`Timed::blocks`] is filled.
    pub lists_blocks: bool,
}

impl Gpu {
    pub fn new(config: Arc<Config>, threads: usize) -> Gpu {
        Gpu {
            now: 0,
            epoch: MemorySystem::longest_window(&config),
            memory_now: 0,
            sms: (0..config.sm.count).map(|index| Sm::new(&config, index as u16)).collect(),
            memory: MemorySystem::new(&config),
            dispatcher: Dispatcher::new(&config),
            workers: Workers::new(threads),
            codes: Vec::new(),
            running: Vec::new(),
            programs: FxHashMap::default(),
            next_code_line: 0,
            counted: BTreeMap::new(),
            watchdog: Watchdog::default(),
            fault: None,
            every_cycle: false,
            lists_blocks: false,
            config,
        }
    }

    fn program(&mut self, kernel: &Arc<Kernel>) -> (Arc<Program>, Line) {
        // The weak reference keeps the address from being used again while it is a key.
        let key = Arc::as_ptr(kernel) as usize;
        if !self.programs.contains_key(&key) {
            self.programs.retain(|_, (kernel, ..)| kernel.strong_count() > 0);
            let (program, first_line) = (Program::new(kernel, &self.config), Line::CODE.plus(self.next_code_line));
            let lines = program.ops.last().map_or(0, |op| op.code_line + 1);
            self.next_code_line = (self.next_code_line + lines) % (1 << 27);
            if self.config.instruction_cache.preloaded {
                let start = u64::from(first_line.0) * LINE_BYTES;
                self.memory.copied(start..start + u64::from(lines) * LINE_BYTES);
            }
            self.programs.insert(key, (Arc::downgrade(kernel), Arc::new(program), first_line));
        }
        let (_, program, first_line) = &self.programs[&key];
        (program.clone(), *first_line)
    }

    fn code(&self, running: &Running) -> &Code {
        &self.codes[usize::from(running.slot)]
    }

    fn tallies(&self, slot: u16) -> impl Iterator<Item = &Tally> {
        self.sms.iter().map(move |sm| &sm.tallies[usize::from(slot)])
    }

    fn counts(&self, slot: u16) -> Counts {
        let mut counts = Counts::default();
        self.tallies(slot).for_each(|tally| counts += tally.counts);
        counts
    }

    fn blocks(&self, slot: u16) -> impl Iterator<Item = &Block> {
        self.sms.iter().flat_map(Sm::residents).filter(move |&(owner, _)| owner == slot).map(|(_, block)| block)
    }

    fn is_done(&self, running: &Running) -> bool {
        running.ended == self.code(running).launch.blocks() && self.tallies(running.slot).all(|tally| tally.stores == 0)
    }

    fn has_queued(&self, running: &Running) -> bool {
        self.code(running).launch.device.services.take_queued()
    }

    fn past_limit(&self, running: &Running) -> Option<Fault> {
        let launch = &self.code(running).launch;
        let headline = match (launch.max_instructions, launch.max_cycles) {
            (Some(limit), _) if self.counts(running.slot).warp_instructions > limit => {
                format!("stopped after {limit} warp instructions; raise the limit with --max-instructions")
            }
            (_, Some(limit)) if self.now - running.start > limit && !self.is_done(running) => {
                format!("stopped after {limit} cycles; raise the limit with --max-cycles")
            }
            _ => return None,
        };
        Some(Block::report(FaultKind::Limit, &headline, self.blocks(running.slot)))
    }

    fn finish(&mut self, running: Running, fault: Option<Fault>) -> Finished {
        let last_cycle = self.tallies(running.slot).map(|tally| tally.last_cycle).max().filter(|_| fault.is_none());
        let end = last_cycle.unwrap_or(self.now).max(running.start + 1);
        let (launch, counts) = (self.code(&running).launch.clone(), self.counts(running.slot));
        let report = self.report(&running, end);
        let timed = Some(Timed { blocks: running.blocks, ..report });
        self.sms.iter_mut().for_each(Sm::drop_idle_executors);
        Finished { launch, end, counts, timed, host_time: running.host_time, fault }
    }

    /// Ends every launch, as a fault does on a card, and starts afresh.
    fn fail(&mut self, fault: impl Fn(&Gpu, u16) -> Fault, finished: &mut Vec<Finished>) {
        for running in std::mem::take(&mut self.running) {
            let fault = fault(self, running.slot);
            finished.push(self.finish(running, Some(fault)));
        }
        *self = Gpu {
            lists_blocks: self.lists_blocks,
            now: self.now,
            memory_now: self.now,
            ..Gpu::new(self.config.clone(), self.workers.threads)
        };
    }

    /// Lets the memory system catch up, so that the clock can jump.
    fn idle_until(&mut self, cycle: Cycle) {
        if cycle > self.now {
            self.memory.run(self.memory_now..self.now);
            (self.memory_now, self.now) = (cycle, cycle);
        }
    }
}

impl Engine for Gpu {
    fn now(&self) -> u64 {
        self.now
    }

    fn start(&mut self, launch: Arc<Launch>) {
        let began = Instant::now();
        let (program, first_line) = self.program(&launch.kernel);
        let occupancy =
            self.config.occupancy(launch.threads_per_block(), launch.registers, launch.shared_bytes().into());
        let priority = launch.priority;
        let code =
            Code { local_lines: (launch.kernel.local_bytes / 4 + 64) | 1, launch, program, first_line, occupancy };
        let slot = (0..).find(|&slot| self.running.iter().all(|running| running.slot != slot)).unwrap_or(0);
        put(&mut self.codes, slot, code);
        put(&mut self.memory.traffic, slot, Traffic::default());
        self.sms.iter_mut().for_each(|sm| put(&mut sm.tallies, slot, Tally::default()));
        // A cooperative launch that has begun needs all its blocks resident, so nothing may overtake it.
        let stays_ahead = |other: &Running| {
            let launch = &self.code(other).launch;
            launch.priority <= priority || launch.workspace != 0 && other.dispatched > 0
        };
        let position = self.running.iter().rposition(stays_ahead).map_or(0, |last| last + 1);
        let running = Running {
            slot,
            start: self.now,
            dispatched: 0,
            ended: 0,
            blocks: Vec::new(),
            sampler: Sampler::default(),
            host_time: began.elapsed(),
        };
        self.running.insert(position, running);
        self.watchdog.reset();
    }

    fn advance(&mut self, until: Option<u64>, finished: &mut Vec<Finished>) -> Progress {
        if self.running.is_empty() {
            self.idle_until(until.unwrap_or(0));
            return Progress::Idle;
        }
        let began = Instant::now();
        let work = self.run_epochs(until.unwrap_or(NEVER));
        let share = began.elapsed() / self.running.len() as u32;
        self.running.iter_mut().for_each(|running| running.host_time += share);

        if let Some(fault) = self.fault.take() {
            self.fail(|_, _| fault.clone(), finished);
        }
        let first = finished.len();
        while let Some(position) = self.running.iter().position(|running| self.is_done(running)) {
            let running = self.running.remove(position);
            finished.push(self.finish(running, None));
        }
        finished[first..].sort_by_key(|launch| launch.end);
        if self.running.is_empty() {
            return Progress::Idle;
        }
        if self.dispatcher.is_busy {
            self.watchdog.reset();
        }
        // Host time is what the watchdog rations, and an operation takes about eight times as long here as untimed.
        match self.watchdog.check(8 * work, self.sms.iter().flat_map(Sm::residents).map(|(_, block)| block)) {
            Some(Stall { on_host }) => Progress::Stalled { on_host },
            None => Progress::Busy,
        }
    }

    fn abort(&mut self, finished: &mut Vec<Finished>) {
        self.fail(|gpu, slot| Block::report(FaultKind::Deadlock, Stall::HEADLINE, gpu.blocks(slot)), finished);
    }

    fn copied(&mut self, physical: Range<u64>) {
        self.memory.copied(physical);
    }

    fn oldest(&self) -> Option<(&Launch, u64)> {
        self.running
            .iter()
            .map(|running| (&*self.code(running).launch, running.ended))
            .min_by_key(|(launch, _)| launch.id)
    }
}

/// Fills a slot that is at most one past the list's end.
fn put<T>(list: &mut Vec<T>, slot: u16, value: T) {
    match list.get_mut(usize::from(slot)) {
        Some(old) => *old = value,
        None => list.push(value),
    }
}
