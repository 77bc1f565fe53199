//! The blocks on an SM: what they take from it, how they start, and when they are gone.

use std::sync::Arc;

use super::tally::Reason;
use super::warp::{Score, State};
use super::{Sm, View};
use crate::config::{Config, Occupancy};
use crate::exec::{Block, Fault};
use crate::stats::BlockSpan;
use crate::timing::Code;
use crate::timing::time::{Cycle, Tick};

/// A place for one block.
#[derive(Default)]
pub(super) struct Resident {
    /// It outlives its block, to serve the launch's next one.
    executor: Option<Block>,
    /// The launch's slot and the block's needs, while the place is taken.
    tenant: Option<(u16, Occupancy)>,
    /// The SM's slot for each of the block's warps.
    pub slots: [u8; 32],
    running_warps: u32,
    /// The block's number in its grid.
    index: u64,
    began: Cycle,
    ended: Cycle,
}

impl Resident {
    #[inline]
    pub fn executor(&mut self) -> &mut Block {
        self.executor.as_mut().expect("a block has its executor from its start")
    }
}

/// What the resident blocks take together.
#[derive(Default)]
pub(super) struct Usage {
    blocks: u32,
    warps: u32,
    registers: u64,
    shared: u64,
}

/// A block that has been given a place and is yet to start.
pub(super) struct Arrival {
    place: usize,
    index: u64,
    cycle: Cycle,
}

impl Sm {
    pub fn resident_warps(&self) -> u32 {
        self.usage.warps
    }

    pub fn has_room(&self, launch: u16, code: &Code, config: &Config) -> bool {
        let (usage, needs, sm) = (&self.usage, &code.occupancy, &config.sm);
        usage.blocks == 0
            || usage.blocks < sm.max_blocks
                && usage.warps + needs.warps_per_block <= sm.max_warps
                && usage.registers + u64::from(needs.registers_per_block) <= sm.registers.into()
                && usage.shared + needs.shared_per_block <= sm.shared_memory.0
                && self.tallies[usize::from(launch)].blocks < code.launch.blocks_per_sm
    }

    /// Takes a block that is to start in the next epoch, at `cycle` or later.
    pub fn admit(&mut self, launch: u16, code: &Code, index: u64, cycle: Cycle, config: &Config) {
        let needs = code.occupancy;
        if self.usage.blocks == 0 && self.last_launch.replace(code.launch.id) != Some(code.launch.id) {
            self.load_store.reset(needs.shared_per_block * u64::from(code.launch.blocks_per_sm), config);
        }
        let place = self.blocks.iter().position(|resident| resident.tenant.is_none()).unwrap_or_else(|| {
            self.blocks.push(Resident::default());
            self.blocks.len() - 1
        });
        let resident = &mut self.blocks[place];
        let cycle =
            if resident.ended == 0 { cycle } else { cycle.max(resident.ended + Cycle::from(config.launch.block_gap)) };
        (resident.tenant, resident.index, resident.began) = (Some((launch, needs)), index, cycle);
        self.usage.blocks += 1;
        self.usage.warps += needs.warps_per_block;
        self.usage.registers += u64::from(needs.registers_per_block);
        self.usage.shared += needs.shared_per_block;
        let tally = &mut self.tallies[usize::from(launch)];
        tally.active_since = if tally.blocks == 0 { cycle } else { tally.active_since.min(cycle) };
        tally.blocks += 1;
        self.arrivals_due.push(Arrival { place, index, cycle });
        self.next = 0;
    }

    pub(super) fn start_blocks(&mut self, view: &View) {
        for Arrival { place, index, cycle } in std::mem::take(&mut self.arrivals_due) {
            let resident = &mut self.blocks[place];
            let Some((launch, _)) = resident.tenant else { continue };
            let code = &view.launches[usize::from(launch)];
            resident.executor.take_if(|executor| !Arc::ptr_eq(executor.launch(), &code.launch));
            let executor = resident.executor.get_or_insert_with(|| Block::new(code.launch.clone()));
            executor.start(index, self.index.into());
            let (warps, mut slots) = (executor.warps(), [0; 32]);
            let vacant = (0..self.warps.len()).filter(|&slot| self.warps[slot].state == State::Vacant);
            slots.iter_mut().zip(vacant).take(warps).for_each(|(chosen, slot)| *chosen = slot as u8);
            (resident.slots, resident.running_warps) = (slots, warps as u32);
            let tally = &mut self.tallies[usize::from(launch)];
            tally.places.resize(code.program.places.len(), Default::default());
            let interval = Tick::of_fraction(view.config.launch.warp_interval);
            for (index, slot) in slots[..warps].iter().map(|&slot| usize::from(slot)).enumerate() {
                let start = self.warp_starts.book(Tick::of(cycle), interval).cycle();
                let warp = &mut self.warps[slot];
                warp.scores.resize(warp.scores.len().max(code.program.entries.min(1 << 16)), Score::default());
                (warp.launch, warp.block, warp.index, warp.since) = (launch, place as u8, index as u8, start);
                (warp.next, warp.end, warp.fall_through, warp.code_line, warp.buffered) = (0, 0, 0, u32::MAX, 0);
                self.arrivals += 1;
                self.schedulers[usize::from(warp.scheduler)].arrival[usize::from(warp.position)] = self.arrivals;
                (warp.state, warp.goes_straight) = (State::Queued, false);
                self.starting.push_back((start, slot as u8));
            }
        }
    }

    /// Ends a warp that has exited, unless it still waits for memory.
    pub(super) fn finish_if_drained(&mut self, slot: usize) {
        let warp = &mut self.warps[slot];
        if warp.loads > 0 || warp.stores > 0 && self.exit_waits_for_stores {
            return;
        }
        let end = warp.since.max(self.now);
        self.tallies[usize::from(warp.launch)].cycles[Reason::Memory as usize] += end - warp.since;
        // The slot is free only when the whole block is.
        warp.state = State::Queued;
        let resident = &mut self.blocks[usize::from(warp.block)];
        resident.running_warps -= 1;
        resident.ended = resident.ended.max(end);
        if resident.running_warps == 0 {
            self.ended.push(warp.block);
        }
    }

    /// Frees the places of the blocks that have ended, and names each one's launch. The log must have been committed.
    #[inline]
    pub fn retire(&mut self, mut ended: impl FnMut(u16, BlockSpan)) {
        for place in self.ended.drain(..) {
            let resident = &mut self.blocks[usize::from(place)];
            let Some((launch, needs)) = resident.tenant.take() else { continue };
            for &slot in &resident.slots[..needs.warps_per_block as usize] {
                self.warps[usize::from(slot)].state = State::Vacant;
            }
            self.usage.blocks -= 1;
            self.usage.warps -= needs.warps_per_block;
            self.usage.registers -= u64::from(needs.registers_per_block);
            self.usage.shared -= needs.shared_per_block;
            let tally = &mut self.tallies[usize::from(launch)];
            tally.last_cycle = tally.last_cycle.max(resident.ended);
            tally.blocks -= 1;
            if tally.blocks == 0 {
                tally.active_cycles += resident.ended.saturating_sub(tally.active_since);
            }
            ended(
                launch,
                BlockSpan { sm: self.index.into(), index: resident.index, cycles: resident.began..resident.ended },
            );
        }
    }

    /// Drops the executors that no block uses, and with them their launches.
    pub fn drop_idle_executors(&mut self) {
        self.blocks
            .iter_mut()
            .filter(|resident| resident.tenant.is_none())
            .for_each(|resident| resident.executor = None);
    }

    /// The resident blocks, each with its launch's slot.
    pub fn residents(&self) -> impl Iterator<Item = (u16, &Block)> {
        self.blocks.iter().filter_map(|resident| Some((resident.tenant?.0, resident.executor.as_ref()?)))
    }

    /// The cycle of the oldest effect on global memory that waits for the end of the epoch.
    #[inline]
    pub fn next_effect(&self) -> Option<Cycle> {
        self.port.next_effect()
    }

    /// Applies the effects of the cycles up to `last`.
    pub fn commit(&mut self, last: Cycle) -> Result<(), Fault> {
        while self.port.next_effect().is_some_and(|cycle| cycle <= last) {
            let block = self.port.next_owner().and_then(|place| self.blocks[place as usize].executor.as_mut());
            self.port.commit(block)?;
        }
        Ok(())
    }
}
