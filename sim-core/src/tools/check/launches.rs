//! Which launches streams, events and the host's waits have put in order.
//!
//! The answer follows from the calls that the program made, and not from what happened to run first.

use std::collections::BTreeMap;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::Record;
use crate::exec::{Kernel, Launch};

/// Work that lies more than so many submissions back counts as ordered.
const WINDOW: usize = 256;

#[derive(Default)]
pub(crate) struct Launches {
    /// The tasks that the host has not waited for: what each waits for, and its launch if it is one.
    unseen: BTreeMap<u64, (SmallVec<[u64; 4]>, Option<u64>)>,
    /// For each launch that has not begun, the earlier ones that nothing orders it after.
    unordered: FxHashMap<u64, Vec<u64>>,
    /// The latest launches to begin. A record names one by its slot here.
    started: Vec<Started>,
    count: usize,
    /// How many blocks are being watched.
    pub blocks: usize,
}

pub(crate) struct Started {
    pub kernel: Arc<Kernel>,
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub time: u32,
    /// Every access before this time is ordered before the launch.
    pub horizon: u32,
    id: u64,
    unordered: Vec<u64>,
}

impl Launches {
    pub fn submitted(&mut self, task: u64, after: impl Iterator<Item = u64>, launch: Option<u64>) {
        let after: SmallVec<_> = after.collect();
        if let Some(launch) = launch {
            let ancestors = self.ancestors(after.iter().copied());
            let others = self.unseen.iter().filter(|(task, _)| !ancestors.contains(task));
            self.unordered.insert(launch, others.filter_map(|(_, (_, launch))| *launch).collect());
        }
        self.unseen.insert(task, (after, launch));
        if self.unseen.len() > WINDOW {
            self.unseen.pop_first();
        }
    }

    /// Notes that the host knows some tasks to have ended.
    pub fn seen(&mut self, tasks: impl Iterator<Item = u64>) {
        for task in self.ancestors(tasks) {
            self.unseen.remove(&task);
        }
    }

    fn ancestors(&self, tasks: impl Iterator<Item = u64>) -> FxHashSet<u64> {
        let (mut found, mut pending): (FxHashSet<_>, Vec<_>) = (FxHashSet::default(), tasks.collect());
        while let Some(task) = pending.pop() {
            if let Some((after, _)) = self.unseen.get(&task).filter(|_| found.insert(task)) {
                pending.extend(after);
            }
        }
        found
    }

    /// The slot of a launch, which it is given when its first block begins.
    pub fn slot(&mut self, launch: &Launch, time: u32) -> u8 {
        let newest_first = (0..self.started.len()).map(|age| (self.count - 1 - age) % WINDOW);
        if let Some(slot) = newest_first.into_iter().find(|&slot| self.started[slot].id == launch.id) {
            return slot as u8;
        }
        let Launch { id, grid, block, .. } = *launch;
        let unordered = self.unordered.remove(&id).unwrap_or_default();
        let mut new = Started { kernel: launch.kernel.clone(), grid, block, time, horizon: time, id, unordered };
        new.horizon = self.started.iter().filter(|old| old.overlaps(&new)).map(|old| old.time).fold(time, u32::min);
        let slot = self.count % WINDOW;
        self.count += 1;
        match self.started.get_mut(slot) {
            Some(old) => *old = new,
            None => self.started.push(new),
        }
        slot as u8
    }

    pub fn get(&self, slot: u8) -> &Started {
        &self.started[usize::from(slot)]
    }

    /// The launch of an access, unless it has been forgotten.
    pub fn of(&self, access: Record) -> Option<&Started> {
        self.started.get(usize::from(access.launch())).filter(|started| started.time <= access.time)
    }

    pub(super) fn forget_started(&mut self) {
        (self.started, self.count) = (Vec::new(), 0);
    }
}

impl Started {
    /// Whether two launches may run at the same time.
    pub fn overlaps(&self, other: &Started) -> bool {
        self.unordered.contains(&other.id) || other.unordered.contains(&self.id)
    }
}
