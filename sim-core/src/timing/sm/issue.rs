//! Issuing an operation: what it costs, who is charged for the wait, and what its completion sets off.

use super::load_store::{Event, Load};
use super::tally::Reason;
use super::trace::Action;
use super::warp::{COPY_GROUPS, Score, State};
use super::{LOAD_STORE_PIPE, Sm, View};
use crate::config::Unit;
use crate::timing::line::SECTOR_BYTES;
use crate::timing::machine::{Op, Role};
use crate::timing::time::{Cycle, NEVER, Tick};

impl Sm {
    /// Gives a scheduler its turn in this cycle.
    #[inline]
    pub(super) fn issue(&mut self, index: usize, view: &View) {
        let (now, schedulers) = (self.now, self.schedulers.len());
        let scheduler = &mut self.schedulers[index];
        let Some(position) = scheduler.pick(now, &self.open_at) else { return };
        let slot = position * schedulers + index;
        let op = self.warps[slot].op;
        scheduler.issued(position, op.unit, now);
        if op.unit == Unit::Fp64 {
            scheduler.busy_until = now + self.fp64_issue;
        }
        let pipe = usize::from(scheduler.pipes[op.unit as usize]) % 64;
        self.charge(slot, pipe);
        if op.role == Role::Access {
            self.access(slot, &op, pipe);
            // Whoever got the shared unit asks last next time.
            self.first_scheduler = if index + 1 == schedulers { 0 } else { index + 1 };
        } else {
            let done = self.occupy(slot, op.unit, pipe, op.interval).cycle() + Cycle::from(op.latency);
            self.warps[slot].scores[usize::from(op.result)] = Score::new(done, Reason::Dependency);
            if op.role != Role::Compute && !self.steer(slot, op.role, done) {
                return;
            }
        }
        self.prepare(slot, view);
    }

    /// Shares out the cycles since a warp last issued among the things that it waited for, in turn.
    #[inline]
    fn charge(&mut self, slot: usize, pipe: usize) {
        let (warp, now) = (&mut self.warps[slot], self.now);
        let tally = &mut self.tallies[usize::from(warp.launch)];
        let fetched = warp.front.max(warp.since);
        let ready = warp.operands.cycle().max(fetched);
        let open = self.open_at[pipe].max(ready);
        tally.cycles[warp.front_reason as usize] += fetched - warp.since;
        tally.cycles[warp.operands.reason()] += ready - fetched;
        tally.cycles[if pipe == LOAD_STORE_PIPE { Reason::LoadStoreBusy } else { Reason::UnitBusy } as usize] +=
            open - ready;
        tally.cycles[Reason::NotSelected as usize] += now - open;
        tally.cycles[Reason::Issued as usize] += 1;
        if let Some(place) = tally.places.get_mut(warp.op.place as usize) {
            place.operations += 1;
            place.lanes += u64::from(warp.lanes);
            place.stall_cycles += open - warp.since;
        }
        warp.since = now + 1;
        warp.buffered = warp.buffered.saturating_sub(1);
        self.work += 1;
    }

    /// Books a pipe, and gives the time at which the operation enters it.
    #[inline]
    fn occupy(&mut self, slot: usize, unit: Unit, pipe: usize, duration: Tick) -> Tick {
        let start = self.pipes[pipe].book(Tick::of(self.now), duration);
        // Those ahead in the queue are taken to be like this one.
        self.open_at[pipe] =
            Tick((start + duration).0.saturating_sub((duration * self.queues[unit as usize]).0)).cycle();
        self.tallies[usize::from(self.warps[slot].launch)].busy[unit as usize] += duration;
        start
    }

    /// Carries out an operation that decides when its warp goes on. Gives `false` if it has parked the warp.
    fn steer(&mut self, slot: usize, role: Role, done: Cycle) -> bool {
        let warp = &mut self.warps[slot];
        let state = match role {
            Role::Fence if warp.stores > 0 => State::Fence,
            Role::AwaitCopies if !warp.copies_are_done(warp.op.site as u8) => State::Copies(warp.op.site as u8),
            _ => State::Queued,
        };
        match role {
            Role::Branch => warp.hold(done, Reason::Fetch),
            Role::Barrier | Role::Fence => warp.hold(done, Reason::Barrier),
            Role::CommitCopies => warp.copy_group = (warp.copy_group + 1) % COPY_GROUPS as u8,
            _ => {}
        }
        if state != State::Queued {
            self.park(slot, state);
        }
        state == State::Queued
    }

    fn access(&mut self, slot: usize, op: &Op, pipe: usize) {
        let warp = &self.warps[slot];
        let record = warp.trace.records[usize::from(op.site)];
        let lines = record.first as usize..(record.first + record.count) as usize;
        let touches = &warp.trace.touches[lines.clone()];
        let duration = match touches.first() {
            Some(first) if first.action == Action::ConstantLoad => {
                let words: u32 = touches.iter().map(|touch| touch.words.0.count_ones()).sum();
                op.interval * words
            }
            _ => {
                let in_banks = Tick::of((record.shared_cycles + record.l1_cycles).into());
                in_banks.max(self.load_store.line_interval * record.count).max(op.interval)
            }
        };
        let start = self.occupy(slot, op.unit, pipe, duration);

        let warp = &mut self.warps[slot];
        let (tally, touches) = (&mut self.tallies[usize::from(warp.launch)], &warp.trace.touches[lines]);
        // A generic access takes as long as a shared one if that is all it turns out to be.
        let latency = if touches.is_empty() { self.shared_latency.min(op.latency) } else { op.latency };
        let ready = start.cycle()
            + Cycle::from(latency)
            + Cycle::from((record.shared_cycles + record.l1_cycles).saturating_sub(1));
        tally.shared.accesses += u64::from(record.shared_cycles > 0);
        tally.shared.bank_conflicts += u64::from(record.conflicts);
        tally.shared_cycles += u64::from(record.shared_cycles);
        if let Some(place) = tally.places.get_mut(op.place as usize) {
            let sectors: u32 = touches.iter().map(|touch| touch.words.touched().len()).sum();
            let needed = if record.bytes == 0 { sectors } else { record.bytes.div_ceil(SECTOR_BYTES as u32) };
            place.wasted_sectors += u64::from(sectors.saturating_sub(needed));
            place.bank_conflicts += u64::from(record.conflicts);
        }
        warp.scores[usize::from(op.result)] = Score::new(ready, Reason::SharedMemory);
        if touches.is_empty() {
            return;
        }

        let lines_left = touches.iter().filter(|touch| touch.action.brings_data()).count() as u32;
        let copy_group = record.is_async_copy.then_some(warp.copy_group);
        warp.stores += record.count - lines_left;
        tally.stores += record.count - lines_left;
        if lines_left > 0 {
            warp.loads += 1;
            warp.scores[usize::from(op.result)] = Score::PENDING;
            warp.copies[usize::from(warp.copy_group)] += u32::from(record.is_async_copy);
        }
        let load = Load { warp: slot as u8, result: op.result, copy_group, latency, lines_left, ready };
        self.load_store.start(touches, load, warp.launch, start, self.now, tally);
        self.work += u64::from(record.count);
        if self.load_store.is_full() && self.open_at[LOAD_STORE_PIPE] != NEVER {
            self.load_store_open_at = std::mem::replace(&mut self.open_at[LOAD_STORE_PIPE], NEVER);
        }
    }

    /// Lets accesses issue again once the queue in front of the tags has room.
    pub(super) fn reopen_load_store(&mut self) {
        let open_at = self.load_store_open_at.max(self.now + 1);
        self.open_at[LOAD_STORE_PIPE] = open_at;
        self.schedulers.iter_mut().for_each(|scheduler| scheduler.next = scheduler.next.min(open_at));
    }

    /// Tells warps of the data, acknowledgements and instructions that have come, and of barriers that have opened.
    pub(super) fn deliver(&mut self, view: &View) {
        let now = self.now;
        loop {
            if let Some(slot) = self.released.pop() {
                if self.warps[usize::from(slot)].state == State::Barrier {
                    self.resume(slot.into(), now + Cycle::from(view.config.ops.barrier.latency), Reason::Barrier, view);
                }
                continue;
            }
            match self.load_store.events.pop() {
                None => return,
                Some(Event::Fetched { warp }) => self.resume(warp.into(), now + 1, Reason::Fetch, view),
                Some(Event::Loaded(load)) => {
                    let (slot, warp) = (load.warp.into(), &mut self.warps[usize::from(load.warp)]);
                    warp.scores[usize::from(load.result)] = Score::new(load.ready, Reason::Memory);
                    warp.loads -= 1;
                    load.copy_group.inspect(|&group| warp.copies[usize::from(group)] -= 1);
                    match warp.state {
                        State::Load => self.prepare(slot, view),
                        State::Copies(groups) if warp.copies_are_done(groups) => {
                            self.resume(slot, load.ready, Reason::Memory, view)
                        }
                        State::Drain => self.finish_if_drained(slot),
                        _ => {}
                    }
                }
                Some(Event::Stored { warp: slot, launch }) => {
                    let (warp, tally) = (&mut self.warps[usize::from(slot)], &mut self.tallies[usize::from(launch)]);
                    warp.stores -= 1;
                    tally.stores -= 1;
                    tally.last_cycle = tally.last_cycle.max(now);
                    match warp.state {
                        State::Fence if warp.stores == 0 => {
                            self.resume(
                                slot.into(),
                                now + Cycle::from(view.config.ops.fence.latency),
                                Reason::Barrier,
                                view,
                            );
                        }
                        State::Drain => self.finish_if_drained(slot.into()),
                        _ => {}
                    }
                }
            }
        }
    }
}
