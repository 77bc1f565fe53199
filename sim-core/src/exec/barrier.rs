//! The named barriers of a block. They count whole warps, as hardware does.

use super::collective::{Collective, Kind};
use super::op::Program;
use super::paths::State;
use super::{Block, FaultKind, LaneMask, Trap, WARP_SIZE};

const BARRIERS: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum BarrierMode {
    Arrive,
    Sync,
    Count,
    All,
    Any,
}

#[derive(Clone, Copy, Default, Hash)]
struct Barrier {
    arrived: u8,
    /// In warps. Zero stands for all that have not exited.
    expected: u8,
    /// The threads whose predicate was true, and whether any had a false one.
    ayes: u16,
    any_no: bool,
    /// One bit for each warp.
    waiting: u32,
}

#[derive(Clone, Default, Hash)]
pub(super) struct Barriers {
    barriers: [Barrier; BARRIERS],
    /// One bit for each barrier at which a warp has arrived.
    in_use: u32,
}

/// A whole warp's arrival.
pub(super) struct Arrival {
    pub barrier: u64,
    pub threads: u64,
    pub waits: bool,
    pub ayes: LaneMask,
}

impl Block {
    /// Counts a warp in. If it waits, its paths must be held at the barrier already.
    #[inline]
    pub(super) fn arrive(&mut self, program: &Program, warp: usize, arrival: Arrival) -> Result<(), Trap> {
        let live = self.warps[warp].paths.live;
        let Arrival { barrier: id, threads, waits, ayes } = arrival;
        if id >= BARRIERS as u64 || !threads.is_multiple_of(WARP_SIZE as u64) {
            let rule = "barriers are numbered 0 to 15 and count threads in multiples of 32";
            let detail = format!("barrier {id} is asked to wait for {threads} threads: {rule}");
            return Err(Trap::new(FaultKind::IllegalInstruction, live.first(), detail));
        }
        if let Some(watch) = self.probes.watch.as_mut().filter(|_| threads != 0) {
            watch.arrived(warp, id as usize);
        }
        self.barriers.in_use |= 1 << id;
        let barrier = &mut self.barriers.barriers[id as usize];
        barrier.arrived = barrier.arrived.saturating_add(1);
        barrier.expected = u8::try_from(threads / WARP_SIZE as u64).unwrap_or(u8::MAX);
        if !ayes.is_empty() {
            barrier.ayes = barrier.ayes.wrapping_add(ayes.len() as u16);
        }
        barrier.any_no |= ayes != live;
        barrier.waiting |= u32::from(waits) << warp;
        self.release_if_full(program, id as usize);
        Ok(())
    }

    /// Releases the barriers that only waited for a warp that has now exited.
    pub(super) fn release_full_barriers(&mut self, program: &Program) {
        for id in LaneMask(self.barriers.in_use) {
            self.release_if_full(program, id);
        }
    }

    #[inline]
    fn release_if_full(&mut self, program: &Program, id: usize) {
        let barrier = &self.barriers.barriers[id];
        let expected = if barrier.expected == 0 { self.live.count_ones() } else { barrier.expected.into() };
        if u32::from(barrier.arrived) >= expected {
            self.release(program, id);
        }
    }

    fn release(&mut self, program: &Program, id: usize) {
        let barrier = std::mem::take(&mut self.barriers.barriers[id]);
        self.barriers.in_use &= !(1 << id);
        if let Some(watch) = &mut self.probes.watch {
            if barrier.expected == 0 {
                watch.check_attendance(&self.warps);
            }
            watch.passed(id, barrier.waiting, barrier.waiting == self.live);
        }
        self.blocked &= !barrier.waiting;
        self.woken |= barrier.waiting;
        for index in LaneMask(barrier.waiting) {
            let warp = &mut self.warps[index];
            for path in warp.paths.held(State::AtBarrier) {
                let operation = Collective::before(program, path.pc);
                let result = match operation.kind {
                    Kind::Barrier(BarrierMode::Count) => barrier.ayes.into(),
                    Kind::Barrier(BarrierMode::All) => (!barrier.any_no).into(),
                    Kind::Barrier(BarrierMode::Any) => (barrier.ayes != 0).into(),
                    _ => continue,
                };
                let window = warp.registers.window(program, path.frame);
                path.lanes.into_iter().for_each(|lane| window.set(operation.results[0], lane, result));
            }
            warp.paths.pass_barrier();
        }
    }
}
