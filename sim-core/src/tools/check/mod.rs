//! What the checks know of a whole process: its allocations, the order of its work, and what has been found.
//!
//! The runtime tells of the host's doings here. `exec::watch` follows the kernels, one block at a time.

mod area;
mod history;
mod host_site;
mod knowledge;
mod launches;

use std::collections::BTreeMap;
use std::sync::Arc;

use indexmap::IndexMap;
use parking_lot::{Mutex, MutexGuard};
use rustc_hash::FxHashMap;

pub(crate) use area::Area;
pub(crate) use history::{Class, History, Record};
pub(crate) use knowledge::{Knowledge, Release, Witness};
pub(crate) use launches::Launches;

use super::{Finding, Kind, Kinds, Place};
use crate::memory::{self, Allocation};
use host_site::HostSite;

/// How many freed allocations are remembered with their places in the host's code.
const FREED_KEPT: usize = 4096;

pub(crate) struct Checker {
    pub kinds: Kinds,
    state: Mutex<State>,
}

#[derive(Default)]
pub(crate) struct State {
    /// Advances at every synchronisation, so that accesses before and after it differ.
    pub time: u32,
    pub launches: Launches,
    pub knowledge: Knowledge,
    /// What a thread learns by reading each global address that was released.
    pub released: FxHashMap<u64, Witness>,
    /// Indexed by the values of `by_address`. Those of freed allocations are empty.
    pub areas: Vec<Area>,
    vacant: Vec<usize>,
    by_address: BTreeMap<u64, Live>,
    freed: IndexMap<u64, (Arc<HostSite>, Arc<HostSite>)>,
    /// By kind, launch and the operations involved, since they were last taken.
    found: IndexMap<(Kind, u64, [u32; 2]), Finding>,
}

struct Live {
    allocation: Allocation,
    area: usize,
    site: Option<Arc<HostSite>>,
    /// The call that has queued its freeing.
    doomed_at: Option<Arc<HostSite>>,
}

impl Checker {
    pub fn new(kinds: Kinds) -> Checker {
        Checker { kinds, state: Mutex::new(State { time: 1, ..State::default() }) }
    }

    #[inline]
    pub fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }

    pub fn allocated(&self, allocation: Allocation) {
        let site = is_programs(allocation).then(HostSite::capture);
        // The host writes to all other kinds unseen.
        let undefined = allocation.kind == memory::Kind::Device && self.kinds.has(Kind::Uninitialized);
        self.lock().add(allocation, undefined, site);
    }

    pub fn will_free(&self, start: u64) {
        self.lock().by_address.entry(start).and_modify(|live| live.doomed_at = Some(HostSite::capture()));
    }

    pub fn freed(&self, start: u64) {
        let mut state = self.lock();
        let Some(live) = state.by_address.remove(&start) else { return };
        state.areas[live.area] = Area::default();
        state.vacant.push(live.area);
        if state.freed.len() == FREED_KEPT {
            state.freed.drain(..FREED_KEPT / 2);
        }
        state.freed.shift_remove(&start);
        state.freed.extend(live.site.map(|site| (start, (site, live.doomed_at.unwrap_or_else(HostSite::capture)))));
    }

    /// Notes a copy or, without a source, a fill.
    pub fn written(&self, to: u64, from: Option<u64>, bytes: u64) {
        let mut state = self.lock();
        let holes = from.and_then(|from| Some(state.areas[state.find(from)?].holes(from, bytes))).unwrap_or_default();
        if let Some(area) = state.find(to) {
            state.areas[area].define(to, bytes);
            holes.into_iter().for_each(|hole| state.areas[area].undefine(to + hole.start, hole.end - hole.start));
        }
    }

    /// Reports those of these allocations that the program made itself.
    pub fn leaked(&self, starts: &[u64], occasion: &str) {
        let mut state = self.lock();
        for start in starts.iter().filter(|_| self.kinds.has(Kind::Leak)) {
            let Some(Live { allocation, site: Some(site), .. }) = state.by_address.get(start) else { continue };
            let (headline, site) = (format!("{allocation} is not freed before {occasion}"), site.clone());
            let (kernel, note) = Default::default();
            let finding = || Finding {
                kind: Kind::Leak,
                headline,
                kernel,
                places: vec![site.place("allocated here")],
                note,
                count: 0,
            };
            state.report((Kind::Leak, site.key(), [0; 2]), 1, finding);
        }
    }

    pub fn take_findings(&self) -> Vec<Finding> {
        std::mem::take(&mut self.lock().found).into_values().collect()
    }
}

fn is_programs(allocation: Allocation) -> bool {
    use memory::Kind::{Array, Device, Managed, Pinned};
    matches!(allocation.kind, Device | Managed | Pinned | Array)
}

impl State {
    fn add(&mut self, allocation: Allocation, undefined: bool, site: Option<Arc<HostSite>>) -> usize {
        let index = self.vacant.pop().unwrap_or_else(|| {
            self.areas.push(Area::default());
            self.areas.len() - 1
        });
        // The device heap hands the same bytes to one thread after another, and arrays are reached through caches.
        let can_race = !matches!(allocation.kind, memory::Kind::Internal | memory::Kind::Array);
        self.areas[index] = Area::new(allocation.start..allocation.end(), undefined, can_race);
        self.by_address.insert(allocation.start, Live { allocation, area: index, site, doomed_at: None });
        index
    }

    fn find(&self, address: u64) -> Option<usize> {
        let (_, live) = self.by_address.range(..=address).next_back()?;
        (address < live.allocation.end()).then_some(live.area)
    }

    /// The area that holds an address. The runtime's own allocations get theirs when they are first touched.
    pub fn area_at(&mut self, memory: &memory::Memory, address: u64) -> Option<usize> {
        self.find(address).or_else(|| Some(self.add(memory.allocation(address)?, false, None)))
    }

    /// Where the host made an allocation, and where it freed it.
    pub fn host_places(&self, allocation: Allocation, is_freed: bool) -> Vec<Place> {
        match (self.by_address.get(&allocation.start), self.freed.get(&allocation.start)) {
            (_, Some((made, freed))) if is_freed => vec![freed.place("freed here"), made.place("allocated here")],
            (Some(Live { site: Some(site), .. }), _) if !is_freed => vec![site.place("allocated here")],
            _ => Vec::new(),
        }
    }

    /// Counts a finding, if it has been made before, and says whether it has.
    pub fn repeat(&mut self, key: (Kind, u64, [u32; 2]), times: u32) -> bool {
        self.found.get_mut(&key).map(|finding| finding.count += u64::from(times)).is_some()
    }

    pub fn report(&mut self, key: (Kind, u64, [u32; 2]), times: u32, first: impl FnOnce() -> Finding) {
        self.found.entry(key).or_insert_with(first).count += u64::from(times);
    }

    /// Begins a new period, and gives its time.
    #[inline]
    pub fn tick(&mut self) -> u32 {
        self.time = self.time.saturating_add(1);
        self.time
    }

    /// Drops what no later access can need. No kernel may be running.
    pub fn rest(&mut self) {
        self.knowledge = Knowledge::default();
        self.released.clear();
        if self.time > u32::MAX / 2 {
            self.time = 1;
            self.launches.forget_started();
            self.areas.iter_mut().for_each(Area::forget_accesses);
        }
    }
}
