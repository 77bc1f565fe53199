//! Compares an access with the earlier ones to the same words, by happens-before.

use super::access::Shadow;
use super::{Manner, WarpWatch, Watch};
use crate::exec::{Access, AccessKind, Context, LaneMask, WARP_SIZE};
use crate::tools::Kind;
use crate::tools::check::{Class, Knowledge, Launches, Record, State};

/// The first and last lane of each half. They stand for all when a half reads one address.
const CORNERS: LaneMask = LaneMask(0x8001_8001);

/// An earlier access that nothing orders before the present one.
pub(super) struct Conflict {
    pub kind: Kind,
    pub earlier: Record,
    pub earlier_kind: AccessKind,
}

/// What is known to come before one operation of a warp.
struct Judge<'a> {
    launches: &'a Launches,
    knowledge: &'a mut Knowledge,
    warp: &'a WarpWatch,
    kind: AccessKind,
    /// Two writes of the same value give the same result in either order.
    rewrites: bool,
    /// Everything before this time is ordered, and so is what the block did before the second.
    horizon: u32,
    barrier: u32,
    is_shared: bool,
}

impl Watch {
    /// Checks and records an access. Gives `false` if a whole warp's has a conflict.
    pub(super) fn order(
        &mut self,
        cx: &Context,
        state: &mut State,
        pc: u32,
        access: &Access,
        shadow: Shadow,
        manner: Manner,
    ) -> bool {
        let note = cx.launch.kernel.notes.operations[pc as usize];
        if note.releases {
            self.fence_with(state, cx.warp, access.lanes);
        }
        if !self.compare(cx, state, pc, access, shadow, manner) {
            return false;
        }
        let is_shared = matches!(shadow, Shadow::Shared);
        if note.class == Class::Plain {
            self.warps[cx.warp].fenced = LaneMask::NONE;
        } else {
            if access.kind == AccessKind::Write && !is_shared {
                self.release_reads(state, cx.warp);
            }
            self.synchronise(state, cx.warp, access, is_shared);
        }
        true
    }

    fn compare(
        &mut self,
        cx: &Context,
        state: &mut State,
        pc: u32,
        access: &Access,
        shadow: Shadow,
        manner: Manner,
    ) -> bool {
        let note = cx.launch.kernel.notes.operations[pc as usize];
        let base = Record::new(state.time, self.slot, self.index, cx.blame(pc), note.class);
        let State { launches, knowledge, areas, .. } = state;
        let (area, horizon, is_shared) = match shadow {
            Shadow::Shared => (&mut self.shared, self.barrier, true),
            Shadow::Allocation(index) => (&mut areas[index], launches.get(self.slot).horizon, false),
        };
        let Some(history) = area.history() else { return true };
        let (kind, bytes, barrier) = (access.kind, u64::from(access.bytes), self.barrier);
        let rewrites = manner == Manner::Lane { changes_nothing: true };
        let mut judge =
            Judge { launches, knowledge, warp: &self.warps[cx.warp], kind, rewrites, horizon, barrier, is_shared };
        let is_corners =
            kind == AccessKind::Read && access.lanes == LaneMask::ALL && manner == Manner::Warp { uniform: true };
        if kind != AccessKind::Read {
            history.last_change = base.time;
        }
        let looks_back = history.last_change >= horizon;
        let (mut found, hands_back) = (None, matches!(manner, Manner::Warp { .. }));
        let (start, writes, all_others) = (history.start, &mut history.writes[..], &mut history.others[..]);
        let lanes = if is_corners { CORNERS } else { access.lanes };
        let remember = |others: &mut [Record; 2], new: Record| {
            let is_past = others[0].time < horizon || (others[0].time < barrier && others[0].in_block_of(new));
            if is_past {
                others[0] = new;
            } else if !new.in_warp_of(others[0]) || others[1].time < horizon || new.in_warp_of(others[1]) {
                // The two should be of different warps, so that no warp's write can miss both.
                others[1] = new;
            }
        };
        // By far the commonest case is aligned words that nothing has changed.
        if !looks_back && bytes == 4 && hands_back {
            for lane in lanes {
                remember(
                    &mut all_others[((access.addresses[lane] - start) / 4) as usize],
                    base.by(cx.warp * WARP_SIZE + lane, 0xf),
                );
            }
        } else {
            for lane in lanes {
                let mut offset = access.addresses[lane] - start;
                let end = offset + bytes;
                while offset < end {
                    let (word, taken) = ((offset / 4) as usize, (end - offset).min(4 - offset % 4));
                    let new = base.by(cx.warp * WARP_SIZE + lane, ((1 << taken) - 1) << (offset % 4));
                    offset += taken;
                    if looks_back && let Some(conflict) = judge.word(&writes[word], &all_others[word], new) {
                        if hands_back {
                            return false;
                        }
                        found.get_or_insert(conflict);
                    }
                    if kind == AccessKind::Write { writes[word] = new } else { remember(&mut all_others[word], new) }
                }
            }
        }
        if let Some(conflict) = found {
            self.report_conflict(cx, state, pc, access, conflict);
        }
        true
    }

    /// Passes knowledge through the flags or atomics that an access touches.
    fn synchronise(&mut self, state: &mut State, warp: usize, access: &Access, is_shared: bool) {
        let (warp, State { knowledge, released, time, .. }) = (&mut self.warps[warp], state);
        let released = if is_shared { &mut self.released } else { released };
        if released.is_empty() && warp.releases.is_empty() {
            return;
        }
        for address in access.lanes.into_iter().map(|lane| access.addresses[lane]) {
            let there = released.get(&address).copied().unwrap_or_default();
            if access.kind != AccessKind::Write {
                let known = knowledge.join(warp.known, there, *time);
                if std::mem::replace(&mut warp.known, known) != known {
                    warp.fenced = LaneMask::NONE;
                }
            }
            if access.kind != AccessKind::Read && !warp.releases.is_empty() {
                released.insert(address, knowledge.join(there, warp.releases, *time));
            }
        }
    }
}

impl Judge<'_> {
    #[inline(always)]
    fn word(&mut self, write: &Record, others: &[Record; 2], new: Record) -> Option<Conflict> {
        let horizon = self.horizon;
        let matters = |old: &Record| old.time >= horizon && !old.by_thread_of(new);
        let mut found = None;
        // A word that is polled is a flag, whose writers take turns.
        let is_flag = || {
            (write.class(), new.class()) == (Class::Volatile, Class::Volatile)
                && others.iter().any(|old| old.class() == Class::Strong)
        };
        if matters(write) && !self.rewrites && !is_flag() {
            found = self.conflict(*write, AccessKind::Write, new);
        }
        let are_atomics = |old: &Record| (old.class(), new.class()) == (Class::Atomic, Class::Atomic);
        for old in others.iter().filter(|old| !are_atomics(old) && matters(old)) {
            let old_kind = if old.class() == Class::Atomic { AccessKind::Atomic } else { AccessKind::Read };
            // A race is the graver finding.
            if old_kind != self.kind && found.as_ref().is_none_or(|found| found.kind == Kind::Lockstep) {
                found = self.conflict(*old, old_kind, new).or(found);
            }
        }
        found
    }

    #[inline(never)]
    fn conflict(&mut self, old: Record, old_kind: AccessKind, new: Record) -> Option<Conflict> {
        let theirs = self.launches.of(old).filter(|_| old.overlaps(new))?;
        let same_warp = old.in_warp_of(new);
        let [from, to] = [old, new].map(|record| LaneMask::only(record.thread_in_block() % WARP_SIZE));
        let may_meet = match (old.class(), new.class()) {
            (Class::Plain, _) | (_, Class::Plain) => false,
            // In shared memory `volatile` only keeps the compiler from hiding a missing barrier.
            (Class::Volatile, Class::Volatile) => !self.is_shared,
            _ => true,
        };
        let is_ordered = (old.launch() != new.launch() && !theirs.overlaps(self.launches.get(new.launch())))
            || (old.in_block_of(new) && old.time < self.barrier)
            || (same_warp && self.warp.synced.lead(old.time, from, to));
        if may_meet || is_ordered || self.knowledge.knows(self.warp.known, old, old_kind == AccessKind::Read) {
            return None;
        }
        let one_store = (old_kind, old.pc(), old.time) == (self.kind, new.pc(), new.time);
        let in_step = self.warp.running.covers(from | to) || self.warp.together.held(old.time, from | to);
        let kind = if same_warp && in_step && !one_store { Kind::Lockstep } else { Kind::Race };
        Some(Conflict { kind, earlier: old, earlier_kind: old_kind })
    }
}
