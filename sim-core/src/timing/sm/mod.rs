//! A streaming multiprocessor: warp schedulers with scoreboards, execution pipes, shared memory and the L1 caches.
//!
//! An SM runs an epoch on its own, and visits only the cycles in which something happens. Register banks, result buses
//! and dual issue are left out.

mod banks;
mod coalesce;
mod issue;
mod load_store;
mod residents;
mod scheduler;
mod tally;
mod trace;
mod warp;

use std::collections::VecDeque;

use load_store::LoadStore;
use residents::{Arrival, Resident, Usage};
use scheduler::Scheduler;
pub(super) use scheduler::UNITS;
use tally::Reason;
pub(super) use tally::Tally;
use warp::{State, Warp};

use super::Code;
use super::machine::pipes_and_units;
use super::memory::Mailbox;
use super::time::{Cycle, NEVER, Server};
use crate::bits::prefetch;
use crate::config::{Config, Unit};
use crate::exec::{Fault, Port};
use crate::policy::Counters;

/// Each kind of unit has eight places among the pipes, one for each scheduler that there can be.
const LOAD_STORE_PIPE: usize = Unit::LoadStore as usize * 8;

/// About as many warps as a host core keeps in its own cache from one epoch to the next.
const CACHED_WARPS: u32 = 1024;

/// What all SMs read during an epoch.
pub(super) struct View<'a> {
    pub config: &'a Config,
    /// By slot.
    pub launches: &'a [Code],
    pub start: Cycle,
    pub end: Cycle,
    /// Visits every cycle and every scheduler, to test that skipping them changes nothing.
    pub every_cycle: bool,
}

pub(super) struct Sm {
    /// Nothing happens before this cycle, unless a reply or a block comes.
    next: Cycle,
    /// A measure of the host's time spent on it.
    pub work: u64,
    pub fault: Option<Fault>,
    /// By the launch's slot.
    pub tallies: Vec<Tally>,
    index: u16,
    first_warp: u32,
    now: Cycle,
    warps: Vec<Warp>,
    schedulers: Vec<Scheduler>,
    first_scheduler: usize,
    pipes: [Server; 64],
    /// The cycle from which each pipe takes another operation.
    open_at: [Cycle; 64],
    fetch: Server,
    load_store: LoadStore,
    port: Port,

    blocks: Vec<Resident>,
    usage: Usage,
    last_launch: Option<u64>,
    arrivals_due: Vec<Arrival>,
    warp_starts: Server,
    /// Counts the warps that have arrived, to give them their age.
    arrivals: u64,
    /// Warps that start in a later cycle, that a barrier has just released, and that wait for the epoch's end.
    starting: VecDeque<(Cycle, u8)>,
    released: Vec<u8>,
    uncommitted: Vec<u8>,
    /// The places of blocks that have ended in this epoch.
    ended: Vec<u8>,

    /// How many operations can wait for each kind of unit.
    queues: [u32; UNITS.len()],
    /// When the load/store pipe would open if the queue in front of the tags had room.
    load_store_open_at: Cycle,
    /// Whether the last epoch was busy enough to be worth [`Sm::prefetch`].
    was_busy: bool,
    /// The cycles for which a double-precision operation holds its scheduler.
    fp64_issue: Cycle,
    jump_penalty: Cycle,
    divergence_penalty: Cycle,
    shared_latency: u16,
    fetch_width: u8,
    exit_waits_for_stores: bool,
}

impl Sm {
    pub fn new(config: &Config, index: u16) -> Sm {
        let sm = &config.sm;
        let pipes =
            |scheduler: u32| UNITS.map(|unit| unit as u8 * 8 + (scheduler % pipes_and_units(unit, config).0) as u8);
        Sm {
            next: NEVER,
            work: 0,
            fault: None,
            tallies: Vec::new(),
            index,
            first_warp: u32::from(index) * sm.max_warps,
            now: 0,
            warps: (0..sm.max_warps).map(|slot| Warp::vacant(slot, sm.schedulers)).collect(),
            schedulers: (0..sm.schedulers).map(|scheduler| Scheduler::new(config, pipes(scheduler))).collect(),
            first_scheduler: 0,
            pipes: [Server::default(); 64],
            open_at: [0; 64],
            fetch: Server::default(),
            load_store: LoadStore::new(config, index),
            port: Port::deferring(),
            blocks: Vec::new(),
            usage: Usage::default(),
            last_launch: None,
            arrivals_due: Vec::new(),
            warp_starts: Server::default(),
            arrivals: 0,
            starting: VecDeque::new(),
            released: Vec::new(),
            uncommitted: Vec::new(),
            ended: Vec::new(),
            queues: UNITS.map(|unit| match unit {
                Unit::Sfu => sm.sfu_queue,
                Unit::LoadStore => sm.load_store_queue,
                _ => sm.unit_queue,
            }),
            load_store_open_at: 0,
            was_busy: false,
            fp64_issue: sm.fp64_issue_cycles.into(),
            jump_penalty: sm.jump_penalty.into(),
            divergence_penalty: sm.divergence_penalty.into(),
            shared_latency: config.ops.shared.latency as u16,
            fetch_width: sm.fetch_width as u8,
            exit_waits_for_stores: sm.exit_waits_for_stores,
        }
    }

    pub fn counters(&self) -> impl Iterator<Item = Counters> {
        self.schedulers.iter().map(Scheduler::counters).chain(self.load_store.counters())
    }

    /// Hands over the last epoch's requests, and takes the replies that are on their way.
    #[inline]
    pub fn exchange(&mut self, mailbox: &mut Mailbox) {
        self.load_store.exchange(mailbox);
        self.next = self.next.min(self.load_store.next_reply);
    }

    #[inline]
    pub fn is_due(&self, view: &View) -> bool {
        self.next < view.end || view.every_cycle
    }

    /// Runs one epoch.
    pub fn run(&mut self, view: &View) {
        if self.was_busy && view.config.sm.count * view.config.sm.max_warps > CACHED_WARPS {
            self.prefetch();
        }
        self.now = view.start;
        self.start_blocks(view);
        for slot in std::mem::take(&mut self.uncommitted) {
            self.resume(slot.into(), view.start, Reason::Memory, view);
        }
        while self.now < view.end {
            self.cycle(view);
            let starting = self.starting.front().map_or(NEVER, |&(cycle, _)| cycle);
            let memory = self.load_store.next_lookup.min(self.load_store.next_reply);
            self.next = self.schedulers.iter().fold(starting.min(memory), |next, scheduler| next.min(scheduler.next));
            self.now = if view.every_cycle { self.now + 1 } else { self.next.max(self.now + 1) };
        }
        if !self.uncommitted.is_empty() {
            self.next = view.end;
        }
        self.was_busy = self.work >= 24;
    }

    /// Asks for what the epoch will need in one sweep, so that the host's cache misses overlap.
    fn prefetch(&self) {
        self.schedulers.iter().for_each(Scheduler::prefetch);
        for warp in self.warps.iter().filter(|warp| warp.state != State::Vacant) {
            prefetch(&warp.op);
            prefetch(&warp.loads);
            warp.scores.iter().step_by(8).take(4).for_each(prefetch);
            warp.trace.records.iter().step_by(2).take(3).for_each(prefetch);
            warp.trace.touches.iter().step_by(5).take(2).for_each(prefetch);
        }
        self.load_store.prefetch();
    }

    #[inline]
    fn cycle(&mut self, view: &View) {
        let now = self.now;
        if self.load_store.next_reply <= now {
            self.load_store.receive(now);
        }
        while let Some(&(_, slot)) = self.starting.front().filter(|&&(cycle, _)| cycle <= now) {
            self.starting.pop_front();
            self.resume(slot.into(), now + 1, Reason::Fetch, view);
        }
        let (count, mut index) = (self.schedulers.len(), self.first_scheduler);
        for _ in 0..count {
            if self.schedulers[index].next <= now || view.every_cycle {
                self.issue(index, view);
            }
            index = if index + 1 == count { 0 } else { index + 1 };
        }
        if self.load_store.next_lookup <= now {
            self.load_store.look_up(now, &mut self.tallies);
            if self.open_at[LOAD_STORE_PIPE] == NEVER && !self.load_store.is_full() {
                self.reopen_load_store();
            }
        }
        if !(self.load_store.events.is_empty() && self.released.is_empty()) {
            self.deliver(view);
        }
    }
}
