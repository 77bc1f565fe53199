//! A warp's way through its kernel: executing a stretch, fetching each operation, and waiting for its operands.

use super::tally::Reason;
use super::trace::{Geometry, Trace};
use super::{Sm, View};
use crate::config::{Nanoseconds, Unit};
use crate::exec::{Fault, LaneMask, Peek, Stop};
use crate::timing::line::Line;
use crate::timing::machine::{Op, Role, Stretch};
use crate::timing::time::{Cycle, Tick};

/// A scoreboard entry: when a result is ready, and what kind of wait that is. The later of two is the greater.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Score(u64);

impl Score {
    /// The time is not known yet.
    pub const PENDING: Score = Score(u64::MAX);

    pub fn new(cycle: Cycle, reason: Reason) -> Score {
        Score(cycle << 2 | reason as u64)
    }

    pub fn cycle(self) -> Cycle {
        self.0 >> 2
    }

    /// The index of its [`Reason`].
    pub fn reason(self) -> usize {
        (self.0 & 3) as usize
    }
}

/// What a warp waits for. Whoever ends the wait calls [`Sm::resume`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum State {
    #[default]
    Vacant,
    /// Its scheduler.
    Queued,
    Load,
    Instructions,
    Barrier,
    /// The end of the epoch.
    Commit,
    /// Its stores, at a fence.
    Fence,
    /// All but this many groups of its asynchronous copies.
    Copies(u8),
    /// Its last loads and stores, after its exit.
    Drain,
}

/// The groups of asynchronous copies that are told apart.
pub(super) const COPY_GROUPS: usize = 8;

pub(super) struct Warp {
    /// The operation that issues next.
    pub op: Op,
    /// The first cycle that has not been charged to a reason.
    pub since: Cycle,
    /// When the next operation is in the instruction buffer, and why not sooner.
    pub front: Cycle,
    pub operands: Score,
    pub scores: Vec<Score>,
    /// The operations of its stretch that are still to come.
    pub next: u32,
    pub end: u32,
    pub code_line: u32,
    pub launch: u16,
    pub front_reason: Reason,
    pub state: State,
    pub scheduler: u8,
    pub position: u8,
    pub block: u8,
    pub index: u8,
    /// Operations left in the instruction buffer.
    pub buffered: u8,
    /// The mean of the lanes at work in its stretch, and those that entered it.
    pub lanes: u8,
    pub active: LaneMask,
    pub goes_straight: bool,
    /// The `pc` that follows its stretch.
    pub fall_through: u32,
    /// The stretch, by a `pc` in it, whose execution the end of the epoch has to finish.
    pub unfinished: Option<u32>,
    /// It must not execute before this cycle, the start of the epoch in which its atomics have their results.
    pub results_at: Cycle,
    pub loads: u32,
    pub stores: u32,
    pub copies: [u32; COPY_GROUPS],
    pub copy_group: u8,
    pub trace: Trace,
}

impl Warp {
    pub fn vacant(slot: u32, schedulers: u32) -> Warp {
        let (waits, role) = Default::default();
        Warp {
            op: Op {
                interval: Tick(0),
                waits,
                result: 0,
                latency: 0,
                site: 0,
                unit: Unit::Int,
                role,
                code_line: 0,
                place: 0,
            },
            since: 0,
            front: 0,
            operands: Score(0),
            scores: Vec::new(),
            next: 0,
            end: 0,
            code_line: 0,
            launch: 0,
            front_reason: Reason::Fetch,
            state: State::Vacant,
            scheduler: (slot % schedulers) as u8,
            position: (slot / schedulers) as u8,
            block: 0,
            index: 0,
            buffered: 0,
            lanes: 0,
            active: LaneMask::NONE,
            goes_straight: false,
            fall_through: 0,
            unfinished: None,
            results_at: 0,
            loads: 0,
            stores: 0,
            copies: [0; COPY_GROUPS],
            copy_group: 0,
            trace: Trace::default(),
        }
    }

    /// Keeps the next operation from issuing before a cycle.
    #[inline]
    pub fn hold(&mut self, until: Cycle, reason: Reason) {
        if until > self.front {
            (self.front, self.front_reason) = (until, reason);
        }
    }

    pub fn copies_are_done(&self, but_for_groups: u8) -> bool {
        let group = |age: usize| (usize::from(self.copy_group) + COPY_GROUPS - age) % COPY_GROUPS;
        let open = usize::from(but_for_groups > 0);
        (usize::from(but_for_groups) + open..COPY_GROUPS).all(|age| self.copies[group(age)] == 0)
    }
}

impl Sm {
    /// Lets a warp go on that has waited until a cycle.
    pub(super) fn resume(&mut self, slot: usize, until: Cycle, reason: Reason, view: &View) {
        let warp = &mut self.warps[slot];
        warp.hold(until, reason);
        let scheduler = &mut self.schedulers[usize::from(warp.scheduler)];
        scheduler.running.insert(warp.position.into());
        scheduler.waiting.remove(warp.position.into());
        self.prepare(slot, view);
    }

    pub(super) fn park(&mut self, slot: usize, state: State) {
        let warp = &mut self.warps[slot];
        warp.state = state;
        let scheduler = &mut self.schedulers[usize::from(warp.scheduler)];
        match state {
            State::Barrier | State::Drain => scheduler.running.remove(warp.position.into()),
            _ => scheduler.waiting.insert(warp.position.into()),
        }
    }

    /// Finds a warp's next operation and hands the warp to its scheduler, or else parks it.
    #[inline]
    pub(super) fn prepare(&mut self, slot: usize, view: &View) {
        loop {
            let warp = &mut self.warps[slot];
            if warp.next == warp.end {
                if self.execute_stretch(slot, view) {
                    continue;
                }
                return;
            }
            let code = &view.launches[usize::from(warp.launch)];
            let op = &code.program.ops[warp.next as usize];
            if op.code_line != warp.code_line {
                warp.code_line = op.code_line;
                if !self.load_store.fetch_instructions(code.first_line.plus(op.code_line), slot, warp.launch, self.now)
                {
                    return self.park(slot, State::Instructions);
                }
            }
            if self.fetch_width > 0 && warp.buffered == 0 {
                // One cycle fetches and one decodes.
                warp.hold(self.fetch.book(Tick::of(self.now), Tick::of(1)).cycle() + 2, Reason::Fetch);
                warp.buffered = self.fetch_width;
            }
            let [a, b, c, d] = op.waits.map(|entry| warp.scores[usize::from(entry)]);
            let operands = a.max(b).max(c.max(d)).max(warp.operands);
            if operands == Score::PENDING {
                return self.park(slot, State::Load);
            }
            warp.operands = operands;
            warp.next += 1;
            if op.role == Role::Wait {
                continue;
            }
            warp.op = *op;
            warp.state = State::Queued;
            let ready = warp.front.max(operands.cycle()).max(self.now + 1);
            return self.schedulers[usize::from(warp.scheduler)].wake(warp.position.into(), op.unit, ready, self.now);
        }
    }

    /// Executes a warp's next stretch, and gives `false` if it had to park the warp instead.
    #[inline(never)]
    fn execute_stretch(&mut self, slot: usize, view: &View) -> bool {
        let warp = &mut self.warps[slot];
        let program = &view.launches[usize::from(warp.launch)].program;
        let pc = match self.blocks[usize::from(warp.block)].executor().peek(warp.index.into()) {
            _ if self.fault.is_some() => return false,
            _ if warp.unfinished.is_some() => warp.unfinished.unwrap_or(0),
            Peek::Exited => {
                self.park(slot, State::Drain);
                self.finish_if_drained(slot);
                return false;
            }
            Peek::Barrier => {
                self.park(slot, State::Barrier);
                return false;
            }
            Peek::Ready(pc)
                if warp.goes_straight && pc > warp.fall_through && program.stretch(warp.fall_through).has_no_branch =>
            {
                // Guarded operations issue even if every lane skips them.
                let skipped = program.stretch(warp.fall_through);
                (warp.next, warp.end, warp.fall_through, warp.lanes) =
                    (skipped.ops.start, skipped.ops.end, skipped.end, 0);
                warp.trace.clear();
                warp.trace.records.resize(skipped.sites.len(), Default::default());
                return true;
            }
            Peek::Ready(pc) if warp.results_at <= self.now => {
                let active = self.blocks[usize::from(warp.block)].executor().active_lanes(warp.index.into());
                let lanes_changed = std::mem::replace(&mut warp.active, active) != active && pc != 0;
                if (pc != warp.fall_through || lanes_changed) && !warp.goes_straight {
                    let penalty = if lanes_changed { self.divergence_penalty } else { self.jump_penalty };
                    warp.hold(warp.front.max(self.now + 1) + penalty, Reason::Fetch);
                    warp.buffered = 0;
                }
                warp.trace.clear();
                pc
            }
            Peek::Ready(_) | Peek::Deferred => return self.await_commit(slot),
        };
        let stretch = program.stretch(pc);
        let outcome = self.execute(slot, stretch, view);
        let warp = &mut self.warps[slot];
        let resident = &mut self.blocks[usize::from(warp.block)];
        let counts = resident.executor().take_counts();
        let tally = &mut self.tallies[usize::from(warp.launch)];
        tally.counts += counts;
        if !tally.places.is_empty() {
            warp.lanes = counts.thread_instructions.div_ceil(counts.warp_instructions.max(1)) as u8;
        }
        let woken = resident.executor().take_woken();
        self.released.extend(LaneMask(woken).into_iter().map(|index| resident.slots[index]));
        if std::mem::take(&mut self.port.results_pending) {
            warp.results_at = view.end;
        }
        match outcome {
            Err(fault) => {
                self.fault = Some(fault);
                false
            }
            Ok(false) => {
                warp.unfinished = Some(pc);
                self.await_commit(slot)
            }
            Ok(true) => {
                (warp.next, warp.end, warp.fall_through, warp.unfinished) =
                    (stretch.ops.start, stretch.ops.end, stretch.end, None);
                warp.goes_straight = stretch.has_no_branch;
                if self.port.sleep > 0 {
                    warp.hold(
                        self.now + view.config.clock.core.cycles(Nanoseconds(std::mem::take(&mut self.port.sleep))),
                        Reason::Barrier,
                    );
                }
                true
            }
        }
    }

    fn await_commit(&mut self, slot: usize) -> bool {
        self.park(slot, State::Commit);
        self.uncommitted.push(slot as u8);
        false
    }

    /// Runs what is left of a stretch, stopping after each access to trace it. Gives `false` if one was deferred.
    #[inline]
    fn execute(&mut self, slot: usize, stretch: &Stretch, view: &View) -> Result<bool, Fault> {
        let warp = &mut self.warps[slot];
        let (code, index) = (&view.launches[usize::from(warp.launch)], usize::from(warp.index));
        let block = self.blocks[usize::from(warp.block)].executor();
        let geometry = Geometry {
            memory: &code.launch.device.memory,
            local_base: Line::LOCAL.plus((self.first_warp + slot as u32).wrapping_mul(code.local_lines) % (1 << 30)),
            shared: &view.config.shared,
            is_l1_banked: view.config.l1.banked,
        };
        (self.port.cycle, self.port.owner) = (self.now, warp.block.into());
        let sites = &code.program.sites[stretch.sites.start as usize..stretch.sites.end as usize];
        if warp.unfinished.is_none() {
            let Peek::Ready(pc) = block.peek(index) else { return Ok(false) };
            warp.fall_through = pc;
        }
        // While a stretch runs, `fall_through` is how far it has come.
        while warp.fall_through < stretch.end {
            let site = sites.get(warp.trace.records.len());
            let mut budget = site.map_or(stretch.end, |site| site.pc + 1).saturating_sub(warp.fall_through);
            warp.fall_through += budget;
            self.port.accesses.clear();
            if block.run(index, &mut self.port, &mut budget)? == Stop::Spinning {
                self.arrivals += 1;
                self.schedulers[usize::from(warp.scheduler)].arrival[usize::from(warp.position)] = self.arrivals;
            }
            warp.fall_through -= budget;
            if let Some(site) = site.filter(|_| budget == 0) {
                warp.trace.add(site, &mut self.port.accesses, &geometry);
            }
            match block.peek(index) {
                Peek::Deferred => return Ok(false),
                _ if budget > 0 => break,
                _ => {}
            }
        }
        warp.trace.records.resize(sites.len(), Default::default());
        Ok(true)
    }
}
