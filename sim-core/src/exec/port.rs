//! How a block reaches global memory: at once, or through a log that the timing model applies at an epoch's end.
//!
//! Behind a deferring port, stores and atomics wait in the log. So does a load that overlaps them, and with it its
//! warp. All other loads see memory as it was when the epoch began, whichever thread simulates their SM.

use std::collections::VecDeque;
use std::fmt;
use std::ops::Range;

use ptx_frontend::ast::Space;
use rustc_hash::FxHashSet;

use super::lanes::Row;
use super::ops::atomic::Update;
use super::registers::Frame;
use super::{Block, Dst, Fault, LaneMask, WARP_SIZE};
use crate::memory::{AddressSpace, Region};

/// The grain at which loads are compared with the log.
const SECTOR_BYTES: u64 = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum AccessKind {
    Read,
    Write,
    Atomic,
}

impl fmt::Display for AccessKind {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            AccessKind::Read => "read",
            AccessKind::Write => "write",
            AccessKind::Atomic => "atomic update",
        })
    }
}

/// What some lanes of an operation did in one state space.
#[derive(Clone, Debug)]
pub(crate) struct Access {
    pub space: Space,
    pub kind: AccessKind,
    /// The bytes at each address.
    pub bytes: u32,
    pub lanes: LaneMask,
    /// Generic addresses for global and constant memory, and offsets for the other spaces. Other lanes hold junk.
    pub addresses: Row<u64>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Mode {
    #[default]
    Direct,
    Deferring,
    /// Changes nothing outside the block, and notes whether the block would have.
    Probing,
}

/// One SM's or one worker's way to memory.
#[derive(Default)]
pub(crate) struct Port {
    /// The value of `%clock64` and the time of logged effects. The engine sets it.
    pub cycle: u64,
    /// The engine's number for the block that runs, which [`Port::commit`] hands back.
    pub owner: u32,
    /// What the last step accessed, if the port traces.
    pub accesses: Vec<Access>,
    /// Whether a kernel has read memory that the host can write behind the simulator's back.
    pub read_host_memory: bool,
    /// Whether an atomic has been logged whose result is yet to reach a register. The engine clears it.
    pub results_pending: bool,
    /// The nanoseconds that a `nanosleep` has asked for. The engine clears it.
    pub sleep: u64,
    pub(super) mode: Mode,
    pub(super) traces: bool,
    /// Whether the current operation has read something that the log is yet to change.
    pub(super) stale: bool,
    pub(super) would_change: bool,
    recent: Option<Region>,
    log: VecDeque<Entry>,
    data: Vec<u8>,
    /// What the log will change. Ranges move into the set of sectors only once a load falls within the bounds.
    marked: Vec<Range<u64>>,
    dirty: FxHashSet<u64>,
    dirty_bounds: Range<u64>,
}

// SAFETY: the pointers that a port keeps lead to simulated memory, which any thread may use.
unsafe impl Send for Port {}

struct Entry {
    cycle: u64,
    owner: u32,
    effect: Effect,
}

pub(super) enum Effect {
    Write { to: *mut u8, data: Range<usize> },
    Atomic { update: Update, at: *mut u8, operands: [[u64; 2]; 2], result: Option<Pending> },
    Replay { warp: usize, pc: u32, lanes: LaneMask, frame: Frame },
}

/// The register that an atomic's old value goes to.
#[derive(Clone, Copy)]
pub(super) struct Pending {
    pub warp: usize,
    pub lane: usize,
    pub frame: Frame,
    pub dst: Dst,
}

impl Port {
    /// A port through which memory changes at once.
    pub fn direct() -> Port {
        Port::default()
    }

    /// A port that traces accesses and logs their effects.
    pub fn deferring() -> Port {
        Port { mode: Mode::Deferring, traces: true, ..Port::default() }
    }

    pub(super) fn probing() -> Port {
        Port { mode: Mode::Probing, traces: true, ..Port::default() }
    }

    /// The cycle of the oldest logged effect.
    pub fn next_effect(&self) -> Option<u64> {
        self.log.front().map(|entry| entry.cycle)
    }

    /// The owner of the oldest logged effect, if that effect needs its block.
    pub fn next_owner(&self) -> Option<u32> {
        let entry = self.log.front()?;
        matches!(entry.effect, Effect::Replay { .. } | Effect::Atomic { result: Some(_), .. }).then_some(entry.owner)
    }

    /// Applies the oldest logged effect, given the block that [`Port::next_owner`] names. No SM may run meanwhile.
    ///
    /// Gives the warp that the effect wakes from [`super::Peek::Deferred`], if any.
    pub fn commit(&mut self, block: Option<&mut Block>) -> Result<Option<usize>, Fault> {
        let Some(entry) = self.log.pop_front() else { return Ok(None) };
        let mut woken = None;
        match entry.effect {
            // SAFETY: the range was mapped when it was logged, and the runtime unmaps nothing under a running kernel.
            Effect::Write { to, data } => unsafe { to.copy_from(self.data[data.clone()].as_ptr(), data.len()) },
            Effect::Atomic { update, at, operands, result } => {
                // SAFETY: as above, and the address was found to be aligned.
                let old = unsafe { update.apply(at, operands) };
                if let Some((pending, block)) = result.zip(block) {
                    block.deliver(pending, old);
                }
            }
            Effect::Replay { warp, pc, lanes, frame } => {
                if let Some(block) = block {
                    let mut direct = Port { cycle: entry.cycle, ..Port::direct() };
                    block.replay(warp, pc, lanes, frame, &mut direct)?;
                    woken = Some(warp);
                }
            }
        }
        if self.log.is_empty() {
            self.discard();
        }
        Ok(woken)
    }

    /// Drops the log, as after a fault.
    pub fn discard(&mut self) {
        self.log.clear();
        self.data.clear();
        self.marked.clear();
        self.dirty.clear();
        self.dirty_bounds = 0..0;
    }

    /// Forgets what was looked up, since the host may have changed the mappings.
    pub(super) fn refresh(&mut self) {
        self.recent = None;
    }

    /// The host pointer for `low`, if all of `low..end` is global memory.
    #[inline(always)]
    pub(super) fn translate(&mut self, memory: &AddressSpace, low: u64, end: u64) -> Option<*mut u8> {
        memory.device_range(low, end).or_else(|| self.translate_elsewhere(memory, low, end))
    }

    #[inline(never)]
    fn translate_elsewhere(&mut self, memory: &AddressSpace, low: u64, end: u64) -> Option<*mut u8> {
        if !self.recent.as_ref().is_some_and(|region| (region.start..region.end).contains(&low)) {
            self.recent = memory.region(low);
        }
        let region = self.recent.as_ref().filter(|region| end <= region.end)?;
        self.read_host_memory |= region.on_host;
        Some(region.host.wrapping_add((low - region.start) as usize))
    }

    /// Adds one lane's access to the trace, beside the like accesses of other lanes.
    pub(super) fn trace_lane(&mut self, space: Space, kind: AccessKind, lane: usize, address: u64, bytes: u32) {
        if self.mode == Mode::Probing {
            return;
        }
        let fits = |a: &Access| (a.space, a.kind, a.bytes) == (space, kind, bytes) && !a.lanes.has(lane);
        let index = self.accesses.iter().position(fits).unwrap_or_else(|| {
            self.accesses.push(Access { space, kind, bytes, lanes: LaneMask::NONE, addresses: [0; WARP_SIZE] });
            self.accesses.len() - 1
        });
        self.accesses[index].lanes |= LaneMask::only(lane);
        self.accesses[index].addresses[lane] = address;
    }

    /// Whether the log may change any of these addresses. A `true` needs confirming by [`Port::is_dirty`].
    #[inline(always)]
    pub(super) fn may_be_dirty(&self, low: u64, end: u64) -> bool {
        low < self.dirty_bounds.end && self.dirty_bounds.start < end
    }

    pub(super) fn is_dirty(&mut self, address: u64, bytes: usize) -> bool {
        if !self.may_be_dirty(address, address + bytes as u64) {
            return false;
        }
        self.dirty.extend(self.marked.drain(..).flatten());
        sectors(address, bytes).any(|sector| self.dirty.contains(&sector))
    }

    pub(super) fn log_write(&mut self, address: u64, to: *mut u8, bytes: &[u8]) {
        self.mark(address, bytes.len());
        let start = self.data.len();
        self.data.extend_from_slice(bytes);
        if let Some(Entry { cycle, effect: Effect::Write { to: last, data }, .. }) = self.log.back_mut()
            && *cycle == self.cycle
            && last.wrapping_add(data.len()) == to
        {
            data.end = self.data.len();
        } else {
            self.log(Effect::Write { to, data: start..self.data.len() });
        }
    }

    pub(super) fn log(&mut self, effect: Effect) {
        self.results_pending |= matches!(effect, Effect::Atomic { result: Some(_), .. });
        self.log.push_back(Entry { cycle: self.cycle, owner: self.owner, effect });
    }

    pub(super) fn mark(&mut self, address: u64, bytes: usize) {
        let Range { start, end } = self.dirty_bounds;
        let start = if start == end { address } else { start.min(address) };
        self.dirty_bounds = start..end.max(address + bytes as u64);
        self.marked.push(sectors(address, bytes));
    }
}

fn sectors(address: u64, bytes: usize) -> Range<u64> {
    address / SECTOR_BYTES..(address + bytes as u64).div_ceil(SECTOR_BYTES)
}
