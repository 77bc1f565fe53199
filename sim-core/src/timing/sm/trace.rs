//! What a warp's stretch accessed when it was executed, kept until each access issues.

use ptx_frontend::ast::Space;

use super::{banks, coalesce};
use crate::config::Shared;
use crate::exec::{Access, AccessKind, LaneMask};
use crate::memory::AddressSpace;
use crate::timing::line::{Line, Words};
use crate::timing::machine::{Path, Site};

/// What is to be done with a line.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Action {
    GlobalLoad,
    LocalLoad,
    UncachedLoad,
    TextureLoad,
    ConstantLoad,
    Atomic,
    /// An atomic whose result nothing reads.
    Reduction,
    GlobalStore,
    LocalStore,
}

impl Action {
    pub fn brings_data(self) -> bool {
        !matches!(self, Action::Reduction | Action::GlobalStore | Action::LocalStore)
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Touch {
    pub line: Line,
    pub words: Words,
    pub action: Action,
}

/// One site's accesses.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Record {
    /// Its lines, among the trace's touches.
    pub first: u32,
    pub count: u32,
    /// Cycles in shared memory's banks, and the passes lost to conflicts there.
    pub shared_cycles: u32,
    pub conflicts: u32,
    /// Cycles in L1's banks.
    pub l1_cycles: u32,
    /// The bytes that its lanes move in global memory.
    pub bytes: u32,
    pub is_async_copy: bool,
}

#[derive(Default)]
pub(super) struct Trace {
    pub records: Vec<Record>,
    pub touches: Vec<Touch>,
}

/// What turns addresses into lines and banks.
pub(super) struct Geometry<'a> {
    pub memory: &'a AddressSpace,
    pub local_base: Line,
    pub shared: &'a Shared,
    pub is_l1_banked: bool,
}

impl Trace {
    pub fn clear(&mut self) {
        self.records.clear();
        self.touches.clear();
    }

    #[inline]
    pub fn add(&mut self, site: &Site, accesses: &mut [Access], geometry: &Geometry) {
        let first = self.touches.len() as u32;
        let mut record = Record { first, is_async_copy: site.is_async_copy, ..Record::default() };
        match site.path {
            Path::Folded => {}
            Path::Parameter => {
                self.touches.push(Touch { line: Line::PARAMETERS, words: Words(1), action: Action::ConstantLoad })
            }
            _ => {
                let parts = accesses.len();
                if parts > 1 {
                    return self.add_parts(site, accesses, geometry, record);
                }
                accesses.iter_mut().for_each(|access| self.add_access(site, access, geometry, &mut record));
            }
        }
        self.records.push(Record { count: self.touches.len() as u32 - first, ..record });
    }

    /// An instruction such as a matrix load is traced an element at a time, but moves each line only once.
    #[cold]
    fn add_parts(&mut self, site: &Site, accesses: &mut [Access], geometry: &Geometry, mut record: Record) {
        let mut parts = join_neighbours(accesses);
        parts.iter_mut().for_each(|access| self.add_access(site, access, geometry, &mut record));
        let mut merged: Vec<Touch> = Vec::new();
        for touch in self.touches.drain(record.first as usize..) {
            let may_merge = !matches!(touch.action, Action::Atomic | Action::Reduction);
            match merged.iter_mut().rfind(|other| may_merge && (other.line, other.action) == (touch.line, touch.action))
            {
                Some(other) => other.words.0 |= touch.words.0,
                None => merged.push(touch),
            }
        }
        self.records.push(Record { count: merged.len() as u32, ..record });
        self.touches.extend(merged);
    }

    #[inline]
    fn add_access(&mut self, site: &Site, access: &mut Access, geometry: &Geometry, record: &mut Record) {
        let is_atomic = access.kind == AccessKind::Atomic;
        if is_atomic && site.aggregates && banks::deviation(access, 0) == 0 {
            access.lanes = LaneMask::only(access.lanes.first());
        }
        let action = match (access.space, access.kind, site.path) {
            (Space::Shared, ..) => {
                let shared = geometry.shared;
                let atomic_cycles =
                    if site.is_looped_atomic { shared.looped_atomic_cycles } else { shared.atomic_cycles };
                if atomic_cycles == 0 || site.counts_lanes && atomic_cycles == 1 {
                    access.kind = AccessKind::Read;
                }
                let (passes, least) = banks::passes(access, access.bytes.max(site.width.into()), shared.banks);
                record.shared_cycles += passes * if is_atomic { atomic_cycles.max(1) } else { 1 };
                record.conflicts += passes - least;
                return;
            }
            (Space::Param | Space::Reg, ..) => return,
            (Space::Local, kind, _) => {
                let action = if kind == AccessKind::Read { Action::LocalLoad } else { Action::LocalStore };
                let touch = |word: u64, words| Touch { line: geometry.local_base.plus(word as u32), words, action };
                return coalesce::local(access, |word, words| self.touches.push(touch(word, words)));
            }
            (Space::Const, ..) => Action::ConstantLoad,
            (_, AccessKind::Write, _) => Action::GlobalStore,
            (_, AccessKind::Atomic, _) if site.returns => Action::Atomic,
            (_, AccessKind::Atomic, _) => Action::Reduction,
            (.., Path::Texture) => Action::TextureLoad,
            (.., Path::Coherent) => Action::UncachedLoad,
            _ => Action::GlobalLoad,
        };
        record.bytes += access.bytes * access.lanes.len();
        let first = self.touches.len();
        coalesce::global(access, |address, words| {
            self.touches.push(Touch { line: Line::of(geometry.memory.physical(address)), words, action });
        });
        if geometry.is_l1_banked && !is_atomic {
            record.l1_cycles +=
                banks::line_passes(self.touches[first..].iter().map(|touch| touch.words)).max(access.bytes / 4);
        }
    }
}

/// Joins accesses in which every lane goes on where it left off, up to 16 bytes a lane.
fn join_neighbours(accesses: &[Access]) -> Vec<Access> {
    let mut joined: Vec<Access> = Vec::new();
    for access in accesses {
        let continues = |last: &&mut Access| {
            (last.space, last.kind, last.lanes) == (access.space, access.kind, access.lanes)
                && last.bytes + access.bytes <= 16
                && access
                    .lanes
                    .into_iter()
                    .all(|lane| last.addresses[lane] + u64::from(last.bytes) == access.addresses[lane])
        };
        match joined.last_mut().filter(continues) {
            Some(last) => last.bytes += access.bytes,
            None => joined.push(access.clone()),
        }
    }
    joined
}
