//! Barriers, fences and warp operations: the order that they make, and whether the right threads came.

use super::Watch;
use crate::exec::collective::{self, Collective};
use crate::exec::op::NEVER;
use crate::exec::paths::State as PathState;
use crate::exec::warp::Warp;
use crate::exec::{Context, LaneMask, WARP_SIZE};
use crate::tools::Kind;
use crate::tools::check::{Class, Record, Release, State, Witness};

/// Sets of a warp's lanes, each with a time, oldest first.
#[derive(Clone, Default)]
pub(super) struct Meetings(Vec<(u32, LaneMask)>);

impl Meetings {
    /// With more, the oldest two become one, which can only hide a finding.
    const MOST: usize = 64;

    /// An earlier meeting of fewer lanes adds nothing, unless knowledge may have passed on from it in between.
    pub fn add(&mut self, time: u32, lanes: LaneMask, drops_all_lesser: bool) {
        if drops_all_lesser {
            self.0.retain(|&(_, earlier)| !lanes.covers(earlier));
        }
        self.0.pop_if(|(_, last)| lanes.covers(*last));
        if self.0.len() == Meetings::MOST {
            let (_, oldest) = self.0.remove(0);
            self.0[0].1 |= oldest;
        }
        self.0.push((time, lanes));
    }

    fn after(&self, time: u32) -> impl Iterator<Item = LaneMask> {
        self.0.iter().filter(move |meeting| meeting.0 > time).map(|meeting| meeting.1)
    }

    /// Whether a chain of meetings after a time leads from one lane to another.
    pub fn lead(&self, time: u32, from: LaneMask, to: LaneMask) -> bool {
        self.after(time)
            .fold(from, |reached, lanes| if (reached & lanes).is_empty() { reached } else { reached | lanes })
            .covers(to)
    }

    /// Whether one meeting after a time held all of these lanes.
    pub fn held(&self, time: u32, lanes: LaneMask) -> bool {
        self.after(time).any(|meeting| meeting.covers(lanes))
    }
}

impl Watch {
    pub fn fence(&mut self, cx: &Context) {
        if self.checker.kinds.orders_accesses() {
            self.fence_with(&mut super::checker(cx).lock(), cx.warp, cx.lanes);
        }
    }

    /// Makes what these lanes have done and learnt part of what the warp's next flag passes on.
    pub(super) fn fence_with(&mut self, state: &mut State, index: usize, lanes: LaneMask) {
        if !self.warps[index].fenced.covers(lanes) {
            let witness = self.vouch(state, index, lanes, false);
            let warp = &mut self.warps[index];
            warp.releases = state.knowledge.join(witness, warp.releases, state.time);
            warp.fenced |= lanes;
        }
    }

    /// Reads have their values by the time of a barrier, so a flag that follows one needs no fence to order them.
    pub(super) fn release_reads(&mut self, state: &mut State, index: usize) {
        if std::mem::replace(&mut self.warps[index].reads_released, self.barrier) != self.barrier {
            let witness = self.vouch(state, index, LaneMask::NONE, true);
            self.warps[index].releases = state.knowledge.join(witness, self.warps[index].releases, state.time);
        }
    }

    fn vouch(&self, state: &mut State, index: usize, lanes: LaneMask, reads_only: bool) -> Witness {
        let warp = &self.warps[index];
        let release = Release {
            record: Record::new(state.tick(), self.slot, self.index, 0, Class::Plain),
            warp: index,
            reads_only,
            lanes,
            since: state.launches.get(self.slot).time,
            barrier: self.barrier,
            warp_barrier: warp.synced.0.last().map_or(0, |&(time, _)| time),
        };
        state.knowledge.release(release, warp.known)
    }

    /// A warp arrives at a barrier that counts only some of the block's threads.
    pub fn arrived(&mut self, warp: usize, barrier: usize) {
        if self.checker.kinds.orders_accesses() {
            let state = &mut *self.checker.lock();
            let witness = self.vouch(state, warp, LaneMask::ALL, false);
            let gathered = self.gathered.entry(barrier).or_default();
            *gathered = state.knowledge.join(*gathered, witness, state.time);
        }
    }

    /// A barrier releases some warps, which are all that are left if `is_full`.
    pub fn passed(&mut self, barrier: usize, waiting: u32, is_full: bool) {
        let state = &mut *self.checker.lock();
        let (time, mut releases) = (state.tick(), Witness::default());
        let mut known = self.gathered.remove(&barrier).unwrap_or_default();
        if is_full {
            self.barrier = time;
            for warp in &self.warps {
                known = state.knowledge.join(known, warp.known, time);
                releases = state.knowledge.join(releases, warp.releases, time);
            }
        }
        for index in LaneMask(waiting) {
            let warp = &mut self.warps[index];
            warp.known = if is_full { known } else { state.knowledge.join(known, warp.known, time) };
            warp.releases = if is_full { releases } else { warp.releases };
            warp.fenced = LaneMask::NONE;
        }
    }

    /// Looks for threads that have skipped a barrier which all the others now wait at.
    pub fn check_attendance(&mut self, warps: &[Warp]) {
        if !self.checker.kinds.has(Kind::Barrier) {
            return;
        }
        let waiting =
            || warps.iter().flat_map(|warp| warp.paths.positions().map(|(pc, _, lanes)| (warp.index, pc - 1, lanes)));
        let Some(first) = waiting().map(|(_, pc, _)| pc).min() else { return };
        for (warp, pc, lanes) in waiting().filter(|&(_, pc, _)| pc != first) {
            let are_aligned = [first, pc].iter().all(|&pc| self.launch.kernel.info[pc as usize].is_aligned_barrier());
            let splits_warp = waiting().any(|(other, at, _)| other == warp && at != pc);
            if are_aligned && (splits_warp || self.reaches(first, pc) || self.reaches(pc, first)) {
                self.report_absence(Kind::Barrier, first, (warp, lanes), pc, "waits at this other barrier");
            }
        }
        for warp in warps.iter().filter(|warp| warp.paths.live != LaneMask::ALL) {
            self.check_exited(Kind::Barrier, first, warp.index, LaneMask::ALL - warp.paths.live);
        }
    }

    /// Lanes that have exited skipped an operation, and did not just return, if they wrote in code that follows it.
    fn check_exited(&mut self, kind: Kind, pc: u32, warp: usize, exited: LaneMask) {
        let last_write = self.warps[warp].last_write;
        for (write, lanes) in exited.group_by(|lane| last_write[lane]).filter(|&(write, _)| write != NEVER) {
            if self.reaches(pc, write) && !self.reaches(write, pc) {
                self.report_absence(kind, pc, (warp, lanes), write, "went on to this write");
            }
        }
    }

    /// Sees one path's part in a warp operation that `present` lanes carry out.
    pub fn met(&mut self, cx: &Context, operation: &Collective, pc: u32, present: LaneMask) {
        let Some(members) = operation.members else { return };
        let mask = |lane| LaneMask(cx.get(members, lane) as u32);
        if operation.kind == collective::Kind::SyncWarp && self.checker.kinds.orders_accesses() {
            let (time, warp) = (self.checker.lock().tick(), &mut self.warps[cx.warp]);
            for (named, _) in cx.lanes.group_by(mask) {
                // Lanes that have exited count as having come.
                let lanes = named & (present | (LaneMask::ALL - cx.paths.live));
                warp.synced.add(time, lanes, lanes == LaneMask::ALL);
            }
            warp.fenced = LaneMask::NONE;
        }
        if self.checker.kinds.has(Kind::WarpSync) {
            let strangers = cx.lanes.select(|lane| !mask(lane).has(lane));
            if !strangers.is_empty() {
                self.report_mask(cx, pc, strangers, mask(strangers.first()));
            }
            let named = cx.lanes.into_iter().fold(LaneMask::NONE, |named, lane| named | mask(lane));
            self.check_exited(Kind::WarpSync, cx.blame(pc), cx.warp, named - cx.paths.live);
        }
    }

    /// Reports the operation that a deadlocked block's threads wait in.
    pub fn deadlocked(&self, warps: &[Warp]) {
        let held = warps.iter().flat_map(|warp| warp.paths.positions().map(|position| (warp.index, position)));
        let waits =
            held.filter(|(_, (_, state, _))| matches!(state, Some(PathState::Gathering | PathState::AtBarrier)));
        let kind_at = |pc| match Collective::before(&self.launch.kernel.program, pc).kind {
            collective::Kind::Barrier(_) => Kind::Barrier,
            _ => Kind::WarpSync,
        };
        if let Some((warp, (pc, _, lanes))) = waits.min_by_key(|&(_, (pc, ..))| kind_at(pc) == Kind::Barrier) {
            self.report_deadlock(kind_at(pc), pc - 1, warp * WARP_SIZE + lanes.first());
        }
    }

    /// Whether control can flow from one operation to another within a function.
    fn reaches(&mut self, from: u32, to: u32) -> bool {
        let kernel = &self.launch.kernel;
        *self.reaches.entry((from, to)).or_insert_with(|| {
            let (mut seen, mut pending) = (vec![false; kernel.info.len()], kernel.successors(from));
            while let Some(pc) = pending.pop() {
                if !std::mem::replace(&mut seen[pc as usize], true) {
                    pending.extend(kernel.successors(pc));
                }
            }
            seen[to as usize]
        })
    }
}
