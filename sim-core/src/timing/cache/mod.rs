//! A sectored, set-associative cache of tags, with its miss status holding registers. Every level is one of these.
//!
//! A miss reserves its way at once, and the way cannot be evicted until the data has come. The cache knows nothing of
//! time: it says what an access needs, and its owner says when.

mod sets;
#[cfg(test)]
mod tests;

use sets::{Set, Sets, Way};

use super::line::{Line, Sectors, Words};
use crate::bits::prefetch;
use crate::config::{Bytes, SetIndex};
use crate::policy::Counters;
use crate::policy::replacement::Replacement;

#[derive(Clone, Copy, Debug)]
pub(super) struct Shape {
    pub lines: u64,
    pub ways: u32,
    pub fetch: Bytes,
    pub set_index: SetIndex,
    pub mshrs: u32,
    pub merges: u32,
}

/// A line, and the number that chooses its set. They differ in a slice of L2, which holds only some lines.
#[derive(Clone, Copy, Debug)]
pub(super) struct Key {
    pub line: Line,
    pub index: u32,
}

impl From<Line> for Key {
    fn from(line: Line) -> Key {
        Key { line, index: line.0 }
    }
}

/// A line that was evicted with written words, which must go to the next level.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Dirty {
    pub line: Line,
    pub words: Words,
    /// The written sectors whose other words the cache never had.
    pub unknown: Sectors,
}

/// A request for the next level. Its answer goes to [`Cache::fill`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Fetch {
    pub mshr: u32,
    pub sectors: Sectors,
    pub evicted: Option<Dirty>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Read {
    Hit,
    /// The data is already on its way.
    Merged,
    Miss(Fetch),
    /// No way or register is free until some data comes.
    Blocked,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Write {
    /// The words are in the cache. `missed` are the sectors that were not there before.
    Kept { missed: Sectors, evicted: Option<Dirty> },
    /// No way is free for the line.
    Refused,
}

struct Mshr<W> {
    /// The reserved way and its set, or none if the data passes the cache by.
    way: Option<(Set, u16)>,
    waiters: Vec<(Sectors, W)>,
}

/// `W` is whatever the owner needs to know of an access that waits.
pub(super) struct Cache<W> {
    shape: Shape,
    sets: Sets,
    replacement: Box<dyn Replacement>,
    candidates: Vec<u16>,
    mshrs: Vec<Mshr<W>>,
    free_mshrs: Vec<u32>,
    reserved_ways: u32,
    is_empty: bool,
}

impl<W: Copy> Cache<W> {
    pub fn new(shape: Shape, replacement: Box<dyn Replacement>) -> Self {
        Cache {
            shape,
            sets: Sets::new(&shape),
            replacement,
            candidates: Vec::new(),
            mshrs: Vec::new(),
            free_mshrs: Vec::new(),
            reserved_ways: 0,
            is_empty: true,
        }
    }

    pub fn exists(&self) -> bool {
        self.shape.lines > 0
    }

    pub fn counters(&self) -> Counters {
        self.replacement.counters()
    }

    /// Starts to bring a key's set into the host's cache.
    #[inline]
    pub fn prefetch(&self, key: Key) {
        self.sets.prefetch(self.sets.of(key));
    }

    /// The same for what [`Cache::fill`] will need.
    #[inline]
    pub fn prefetch_fill(&self, mshr: u32) {
        let Mshr { way, waiters } = &self.mshrs[mshr as usize];
        way.inspect(|&(set, way)| prefetch(&self.sets.ways(set)[usize::from(way)]));
        waiters.first().inspect(|waiter| prefetch(*waiter));
    }

    /// Notes a use of a line that was found, or makes room for one that was not.
    #[inline]
    fn claim(&mut self, set: Set, found: Option<usize>, line: Line) -> Option<(usize, Option<Dirty>)> {
        let (tags, ranks, ways) = self.sets.parts(set);
        if let Some(way) = found {
            ranks[way] = self.replacement.reused(ranks[way]);
            return Some((way, None));
        }
        let way = tags.iter().position(|&tag| tag == sets::EMPTY).or_else(|| {
            self.candidates.resize(ways.len(), 0);
            let (candidates, mut count) = (&mut self.candidates[..], 0);
            for (way, number) in ways.iter().zip(0..) {
                candidates[count] = number;
                count += usize::from(way.pending.is_empty());
            }
            (count > 0).then(|| self.replacement.victim(ranks, &candidates[..count]).into())
        })?;
        let (tag, Way { written: words, valid, .. }) = (tags[way], ways[way]);
        (tags[way], ranks[way], ways[way]) = (sets::tag(line), self.replacement.inserted(), Way::default());
        self.is_empty = false;
        let dirty = |line| Dirty { line, words, unknown: words.touched() - valid };
        Some((way, sets::line(tag).filter(|_| words.0 != 0).map(dirty)))
    }

    fn next_mshr(&self) -> u32 {
        self.free_mshrs.last().copied().unwrap_or(self.mshrs.len() as u32)
    }

    fn take_mshr(&mut self, way: Option<(Set, u16)>) -> u32 {
        let mshr = self.next_mshr();
        match self.free_mshrs.pop() {
            Some(_) => self.mshrs[mshr as usize].way = way,
            None => self.mshrs.push(Mshr { way, waiters: Vec::new() }),
        }
        mshr
    }

    /// Reads some sectors of a line. A miss blocks unless `may_fetch`.
    #[inline]
    pub fn read(&mut self, key: Key, sectors: Sectors, waiter: W, may_fetch: bool) -> Read {
        let set = self.sets.of(key);
        let found = self.sets.find(set, key.line);
        let Way { valid, pending, mshr, .. } = found.map_or(Way::default(), |way| self.sets.ways(set)[way]);
        let missing = sectors - valid;
        if missing.is_empty() {
            self.claim(set, found, key.line);
            return Read::Hit;
        }
        let wanted = (missing - pending).widened(self.shape.fetch) - valid - pending;
        let is_full = match pending.is_empty() {
            true => self.reserved_ways >= self.shape.mshrs,
            false => self.mshrs[usize::from(mshr)].waiters.len() >= self.shape.merges as usize,
        };
        if is_full || !(may_fetch || wanted.is_empty()) {
            return Read::Blocked;
        }
        // A way has room for only 16 bits of its register's number.
        if !self.exists() || pending.is_empty() && self.next_mshr() > u16::MAX.into() {
            return Read::Miss(self.pass_by(sectors, waiter));
        }
        let Some((way, evicted)) = self.claim(set, found, key.line) else { return Read::Blocked };
        let mshr = if pending.is_empty() { self.take_mshr(Some((set, way as u16))) } else { mshr.into() };
        self.reserved_ways += u32::from(pending.is_empty());
        let way = &mut self.sets.parts(set).2[way];
        (way.pending, way.mshr) = (pending | wanted, mshr as u16);
        self.mshrs[mshr as usize].waiters.push((missing, waiter));
        if wanted.is_empty() { Read::Merged } else { Read::Miss(Fetch { mshr, sectors: wanted, evicted }) }
    }

    /// Waits for an answer from the next level without keeping it.
    pub fn pass_by(&mut self, sectors: Sectors, waiter: W) -> Fetch {
        let mshr = self.take_mshr(None);
        self.mshrs[mshr as usize].waiters.push((sectors, waiter));
        Fetch { mshr, sectors, evicted: None }
    }

    /// Takes the answer to a [`Fetch`], and adds the accesses that now have all their data to `served`.
    #[inline]
    pub fn fill(&mut self, mshr: u32, sectors: Sectors, served: &mut Vec<W>) {
        let entry = &mut self.mshrs[mshr as usize];
        let mut pending = Sectors::NONE;
        if let Some((set, way)) = entry.way {
            let way = &mut self.sets.parts(set).2[usize::from(way)];
            pending = way.pending - sectors;
            (way.valid, way.pending) = (way.valid | sectors, pending);
            self.reserved_ways -= u32::from(pending.is_empty());
        }
        if pending.is_empty() {
            served.extend(entry.waiters.iter().map(|&(_, waiter)| waiter));
            entry.waiters.clear();
            self.free_mshrs.push(mshr);
        } else {
            let complete = entry.waiters.extract_if(.., |(needs, _)| (*needs & pending).is_empty());
            served.extend(complete.map(|(_, waiter)| waiter));
        }
    }

    /// Writes some words of a line without fetching the rest. They must be written back later if `dirty`.
    #[inline]
    pub fn write(&mut self, key: Key, words: Words, dirty: bool) -> Write {
        let set = self.sets.of(key);
        let Some((way, evicted)) = self.claim(set, self.sets.find(set, key.line), key.line) else {
            return Write::Refused;
        };
        let way = &mut self.sets.parts(set).2[way];
        let missed = words.touched() - way.valid - way.written.touched();
        let known = Words(way.written.0 | words.0);
        way.valid = way.valid | known.filled();
        if dirty {
            way.written = known;
        }
        Write::Kept { missed, evicted }
    }

    pub fn holds(&self, key: Key, sectors: Sectors) -> bool {
        let set = self.sets.of(key);
        self.sets.find(set, key.line).is_some_and(|way| (sectors - self.sets.ways(set)[way].valid).is_empty())
    }

    /// Forgets some sectors of a line, and gives whether it had the line.
    #[inline]
    pub fn invalidate(&mut self, key: Key, sectors: Sectors) -> bool {
        let set = self.sets.of(key);
        let Some(index) = (!self.is_empty).then(|| self.sets.find(set, key.line)).flatten() else { return false };
        let (tags, _, ways) = self.sets.parts(set);
        let way = &mut ways[index];
        way.valid = way.valid - sectors;
        if (way.valid | way.pending).is_empty() && way.written.0 == 0 {
            tags[index] = sets::EMPTY;
        }
        true
    }

    /// Forgets everything, unless data is on its way, and from now on uses only about `lines` of the cache.
    pub fn clear(&mut self, lines: u64) {
        if self.reserved_ways == 0 {
            if !std::mem::replace(&mut self.is_empty, true) {
                self.sets.clear();
            }
            self.sets.limit(lines.min(self.shape.lines) as u32);
        }
    }
}
