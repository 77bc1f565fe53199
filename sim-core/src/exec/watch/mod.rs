//! Follows one block for the checks: its accesses, its synchronisation, and the undefined values in its registers.

mod access;
mod notes;
mod race;
mod report;
mod sync;
mod taint;

use std::sync::Arc;

use rustc_hash::FxHashMap;

pub(super) use access::Manner;
pub(super) use notes::{Notes, RED_ZONE};

use super::lanes::Row;
use super::op::NEVER;
use super::{Context, LaneMask, Launch, WARP_SIZE};
use crate::tools::Kind;
use crate::tools::check::{Area, Checker, Witness};
use access::Hint;
use sync::Meetings;
use taint::Taint;

pub(super) struct Watch {
    checker: Arc<Checker>,
    launch: Arc<Launch>,
    /// The launch's slot in the checker, and the block's index in the grid.
    slot: u8,
    index: u64,
    /// The time of the block's start or of the last barrier that all its threads met at.
    barrier: u32,
    shared: Area,
    /// What a thread learns by reading each shared address that was released, or by passing each named barrier.
    released: FxHashMap<u64, Witness>,
    gathered: FxHashMap<usize, Witness>,
    warps: Vec<WarpWatch>,
    hints: Vec<Hint>,
    /// The `pc` of each hint that is settled.
    settled: Vec<u32>,
    /// Whether one operation can lead to another.
    reaches: FxHashMap<(u32, u32), bool>,
}

#[derive(Clone, Default)]
struct WarpWatch {
    /// When lanes met in `__syncwarp`, and until when they merely ran together.
    synced: Meetings,
    together: Meetings,
    running: LaneMask,
    /// What the warp has acquired, and what its next flag or atomic passes on.
    known: Witness,
    releases: Witness,
    /// The lanes of its last fence, unless it has done or learnt anything since.
    fenced: LaneMask,
    /// The time of the barrier before which the block's reads are part of `releases`.
    reads_released: u32,
    /// The `pc` of each lane's latest write.
    last_write: Row<u32>,
    taint: Taint,
}

impl Watch {
    pub fn new(launch: &Arc<Launch>) -> Option<Box<Watch>> {
        let checker = launch.device.tools.checker.clone()?;
        let mut state = checker.lock();
        let time = state.tick();
        let slot = state.launches.slot(launch, time);
        state.launches.blocks += 1;
        drop(state);
        let shared = Area::new(0..launch.shared_storage().into(), false, true);
        let (released, gathered, warps, reaches, settled) = Default::default();
        let (launch, hints) = (launch.clone(), vec![Hint::default(); launch.kernel.info.len()]);
        Some(Box::new(Watch {
            checker,
            launch,
            slot,
            index: 0,
            barrier: 0,
            shared,
            released,
            gathered,
            warps,
            hints,
            settled,
            reaches,
        }))
    }

    /// Turns to the next block.
    pub fn start(&mut self, index: u64) {
        (self.index, self.barrier) = (index, self.checker.lock().tick());
        if self.checker.kinds.has(Kind::Uninitialized) {
            self.shared.undefine_all();
            // Only the reserved bytes have no red zone before them.
            let reserved = self.launch.kernel.notes.shared_variables.first().filter(|(bounds, _)| bounds.start == 0);
            reserved.into_iter().for_each(|(bounds, _)| self.shared.define(0, bounds.end));
            self.unsettle();
        }
        self.released.clear();
        self.gathered.clear();
        self.warps.clear();
        self.warps.resize(
            self.launch.warps_per_block(),
            WarpWatch { last_write: [NEVER; WARP_SIZE], ..WarpWatch::default() },
        );
    }

    /// Looks at a path that is about to run, and gives whether it must go one operation at a time.
    pub fn before_running(&mut self, cx: &Context) -> bool {
        let (warp, lanes) = (&mut self.warps[cx.warp], cx.paths.current.lanes);
        if warp.running != lanes && self.checker.kinds.orders_accesses() {
            let before = std::mem::replace(&mut warp.running, lanes);
            if !before.is_empty() {
                warp.together.add(self.checker.lock().tick(), before, true);
            }
        }
        let is_tainted = self.is_tainted(cx.warp);
        if is_tainted {
            self.follow_taint(cx);
        }
        is_tainted
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        let mut state = self.checker.lock();
        state.launches.blocks -= 1;
        if state.launches.blocks == 0 {
            state.rest();
        }
    }
}

/// The same checker as a watch's own, without borrowing the watch.
fn checker<'a>(cx: &Context<'a>) -> &'a Checker {
    cx.device().tools.checker.as_deref().expect("a watch has a checker")
}
