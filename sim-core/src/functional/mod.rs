//! Runs kernels for their results alone, as fast as the host can.
//!
//! Launches take turns. Within one, workers take blocks from the grid and run each to its end, unless it spins: then
//! it is set aside so that the block which it may be waiting for can run.

mod grid;
mod shuffle;

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Instant;

use grid::Grid;

use crate::engine::{Engine, Finished, Progress};
use crate::exec::{Block, Fault, FaultKind, Launch, Stall, Watchdog};

/// The warp instructions that each worker runs in one launch's turn.
const QUANTUM: u64 = 1 << 20;
/// A launch runs on the calling thread for this many, so that a small one never pays for starting workers.
const SOLO: u64 = 1 << 14;

pub(crate) struct Functional {
    threads: usize,
    /// A stand-in for time, which events need: one cycle for each warp instruction.
    now: u64,
    running: VecDeque<Running>,
}

struct Running {
    grid: Grid,
    summary: Finished,
    watchdog: Watchdog,
    stall: Option<Stall>,
}

impl Functional {
    pub fn new(threads: usize) -> Functional {
        Functional { threads: threads.max(1), now: 0, running: VecDeque::new() }
    }
}

impl Running {
    /// Takes a turn, and gives the warp instructions that it ran.
    fn turn(&mut self, threads: usize, now: u64) -> u64 {
        let began = Instant::now();
        let (before, ended) = (self.summary.counts.warp_instructions, self.grid.ended());
        let allowed = self.summary.launch.max_instructions.map_or(u64::MAX, |limit| (limit - before).saturating_add(1));
        let (threads, quantum) = if before == 0 { (1, SOLO) } else { (threads, QUANTUM) };
        let (counts, fault) = self.grid.run(threads, quantum.min(allowed), now);
        self.summary.counts += counts;
        self.summary.fault = fault.or_else(|| self.past_limit());
        if self.grid.ended() != ended || self.grid.can_admit() {
            self.watchdog.reset();
        }
        self.stall = self.watchdog.check(counts.warp_instructions, self.grid.resident());
        self.summary.host_time += began.elapsed();
        counts.warp_instructions
    }

    fn past_limit(&mut self) -> Option<Fault> {
        let limit =
            self.summary.launch.max_instructions.filter(|&limit| self.summary.counts.warp_instructions > limit)?;
        let headline = format!("stopped after {limit} warp instructions; raise the limit with --max-instructions");
        Some(Block::report(FaultKind::Limit, &headline, self.grid.resident()))
    }
}

impl Engine for Functional {
    fn now(&self) -> u64 {
        self.now
    }

    fn start(&mut self, launch: Arc<Launch>) {
        let (counts, host_time) = Default::default();
        let grid = Grid::new(launch.clone());
        let summary = Finished { launch, end: self.now, counts, timed: None, host_time, fault: None };
        self.running.push_back(Running { grid, summary, watchdog: Watchdog::default(), stall: None });
    }

    fn advance(&mut self, until: Option<u64>, finished: &mut Vec<Finished>) -> Progress {
        let Some(mut running) = self.running.pop_front() else {
            self.now = self.now.max(until.unwrap_or(0));
            return Progress::Idle;
        };
        self.now += running.turn(self.threads, self.now);
        if running.stall.is_none() {
            // It may have written what the others wait for.
            self.running.iter_mut().for_each(|other| other.stall = None);
        }
        if running.summary.fault.is_some() || running.grid.is_done() {
            finished.push(Finished { end: self.now, ..running.summary });
        } else {
            self.running.push_back(running);
        }
        match self.running.iter().try_fold(false, |on_host, running| Some(on_host | running.stall?.on_host)) {
            _ if self.running.is_empty() => Progress::Idle,
            Some(on_host) => Progress::Stalled { on_host },
            None => Progress::Busy,
        }
    }

    fn abort(&mut self, finished: &mut Vec<Finished>) {
        for mut running in self.running.drain(..) {
            let fault = Block::report(FaultKind::Deadlock, Stall::HEADLINE, running.grid.resident());
            finished.push(Finished { end: self.now, fault: Some(fault), ..running.summary });
        }
    }

    fn oldest(&self) -> Option<(&Launch, u64)> {
        let running = self.running.iter().min_by_key(|running| running.summary.launch.id)?;
        Some((&running.summary.launch, running.grid.ended()))
    }
}
