//! A sectored, set-associative cache of tags, with its miss status holding registers. Every level is one of these.
//!
//! A miss reserves its way at once, and the way cannot be evicted until the data has come. The cache knows nothing of
//! time: it says what an access needs, and its owner says when.

use bytemuck::Zeroable;

use super::line::{Line, Sectors, Words};
use crate::bits::{GOLDEN, scale};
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

#[derive(Clone, Copy, Zeroable)]
struct Way {
    written: Words,
    valid: Sectors,
    pending: Sectors,
    /// Meaningful while sectors are pending.
    mshr: u32,
}

struct Mshr<W> {
    /// The reserved way, or none if the data passes the cache by.
    way: Option<u32>,
    waiters: Vec<(Sectors, W)>,
}

/// `W` is whatever the owner needs to know of an access that waits.
pub(super) struct Cache<W> {
    shape: Shape,
    sets: u32,
    usable_ways: usize,
    /// Each way's line plus one, so that memory from the system starts out empty without being touched.
    tags: Vec<u32>,
    ways: Vec<Way>,
    ranks: Vec<u32>,
    replacement: Box<dyn Replacement>,
    candidates: Vec<u16>,
    mshrs: Vec<Mshr<W>>,
    free_mshrs: Vec<u32>,
    reserved_ways: u32,
    is_empty: bool,
}

impl<W: Copy> Cache<W> {
    pub fn new(shape: Shape, replacement: Box<dyn Replacement>) -> Self {
        let ways = u64::from(shape.ways).min(shape.lines);
        let sets = shape.lines.checked_div(ways).unwrap_or(1);
        let lines = (sets * ways) as usize;
        Cache {
            shape: Shape { ways: ways as u32, lines: lines as u64, ..shape },
            sets: sets as u32,
            usable_ways: ways as usize,
            tags: vec![0; lines],
            ways: bytemuck::zeroed_vec(lines),
            ranks: vec![0; lines],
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

    /// The first way of a key's set.
    #[inline]
    fn set(&self, Key { index, .. }: Key) -> usize {
        let wrap = |index| if self.sets.is_power_of_two() { index & (self.sets - 1) } else { index % self.sets };
        let set = match self.shape.set_index {
            SetIndex::Linear => wrap(index),
            // Address bits 13, 14, 15, 17 and 19 flip the lowest five of the index.
            SetIndex::Fermi => wrap(index ^ (index >> 6 & 7 | index >> 7 & 8 | index >> 8 & 16)),
            SetIndex::Hashed => scale(index.wrapping_mul(GOLDEN), self.sets),
        };
        set as usize * self.shape.ways as usize
    }

    #[inline]
    fn find(&self, set: usize, line: Line) -> Option<usize> {
        // At most one tag matches. Without an early exit the loop has no branch to mispredict.
        let tags = self.tags[set..set + self.usable_ways].iter().zip(1u32..);
        let found = tags.fold(0, |found, (&tag, position)| found | if tag == line.0 + 1 { position } else { 0 });
        Some(set + (found as usize).checked_sub(1)?)
    }

    /// Reads what [`Cache::fill`] will, to bring it into the host's cache.
    pub fn warm_up_fill(&self, mshr: u32) -> u64 {
        let Mshr { way, waiters } = &self.mshrs[mshr as usize];
        way.map_or(0, |way| self.ways[way as usize].valid.0 ^ waiters.first().map_or(0, |(needs, _)| needs.0)).into()
    }

    /// Reads what an access to a key will, to bring it into the host's cache.
    #[inline]
    pub fn warm_up(&self, key: Key) -> u32 {
        let set = self.set(key);
        let ways = self.ways[set..set + self.usable_ways.min(16)].iter().step_by(5);
        ways.fold(self.tags.get(set).zip(self.ranks.get(set)).map_or(0, |(tag, rank)| tag ^ rank), |sum, way| {
            sum ^ way.mshr
        })
    }

    /// Finds a line and notes its use, or makes room for it.
    #[inline]
    fn claim(&mut self, set: usize, found: Option<usize>, line: Line) -> Option<(usize, Option<Dirty>)> {
        if let Some(way) = found {
            self.ranks[way] = self.replacement.reused(self.ranks[way]);
            return Some((way, None));
        }
        let range = set..set + self.usable_ways;
        let way = set
            + self.tags[range.clone()].iter().position(|&tag| tag == 0).or_else(|| {
                self.candidates.resize(self.usable_ways, 0);
                let mut count = 0;
                for (way, number) in self.ways[range.clone()].iter().zip(0..) {
                    self.candidates[count] = number;
                    count += usize::from(way.pending.is_empty());
                }
                (count > 0).then(|| self.replacement.victim(&mut self.ranks[range], &self.candidates[..count]).into())
            })?;
        let (tag, Way { written: words, valid, .. }) = (self.tags[way], self.ways[way]);
        (self.tags[way], self.ways[way], self.ranks[way]) = (line.0 + 1, Way::zeroed(), self.replacement.inserted());
        self.is_empty = false;
        Some((
            way,
            (tag != 0 && words.0 != 0).then(|| Dirty { line: Line(tag - 1), words, unknown: words.touched() - valid }),
        ))
    }

    fn new_mshr(&mut self, way: Option<u32>) -> u32 {
        let mshr = self.free_mshrs.pop().unwrap_or_else(|| {
            self.mshrs.push(Mshr { way, waiters: Vec::new() });
            self.mshrs.len() as u32 - 1
        });
        self.mshrs[mshr as usize].way = way;
        mshr
    }

    /// Reads some sectors of a line. A miss blocks unless `may_fetch`.
    #[inline]
    pub fn read(&mut self, key: Key, sectors: Sectors, waiter: W, may_fetch: bool) -> Read {
        let set = self.set(key);
        let found = self.find(set, key.line);
        let Way { valid, pending, mshr, .. } = found.map_or(Way::zeroed(), |way| self.ways[way]);
        let missing = sectors - valid;
        if missing.is_empty() {
            self.claim(set, found, key.line);
            return Read::Hit;
        }
        let wanted = (missing - pending).widened(self.shape.fetch) - valid - pending;
        let is_full = match pending.is_empty() {
            true => self.reserved_ways >= self.shape.mshrs,
            false => self.mshrs[mshr as usize].waiters.len() >= self.shape.merges as usize,
        };
        if is_full || !(may_fetch || wanted.is_empty()) {
            return Read::Blocked;
        }
        if !self.exists() {
            return Read::Miss(self.pass_by(sectors, waiter));
        }
        let Some((way, evicted)) = self.claim(set, found, key.line) else { return Read::Blocked };
        if pending.is_empty() {
            self.ways[way].mshr = self.new_mshr(Some(way as u32));
            self.reserved_ways += 1;
        }
        self.ways[way].pending = pending | wanted;
        let mshr = self.ways[way].mshr;
        self.mshrs[mshr as usize].waiters.push((missing, waiter));
        if wanted.is_empty() { Read::Merged } else { Read::Miss(Fetch { mshr, sectors: wanted, evicted }) }
    }

    /// Waits for an answer from the next level without keeping it.
    pub fn pass_by(&mut self, sectors: Sectors, waiter: W) -> Fetch {
        let mshr = self.new_mshr(None);
        self.mshrs[mshr as usize].waiters.push((sectors, waiter));
        Fetch { mshr, sectors, evicted: None }
    }

    /// Takes the answer to a [`Fetch`], and adds the accesses that now have all their data to `served`.
    #[inline]
    pub fn fill(&mut self, mshr: u32, sectors: Sectors, served: &mut Vec<W>) {
        let entry = &mut self.mshrs[mshr as usize];
        let mut pending = Sectors::NONE;
        if let Some(way) = entry.way {
            let way = &mut self.ways[way as usize];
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
        let set = self.set(key);
        let Some((way, evicted)) = self.claim(set, self.find(set, key.line), key.line) else { return Write::Refused };
        let way = &mut self.ways[way];
        let missed = words.touched() - way.valid - way.written.touched();
        let known = Words(way.written.0 | words.0);
        way.valid = way.valid | known.filled();
        if dirty {
            way.written = known;
        }
        Write::Kept { missed, evicted }
    }

    pub fn holds(&self, key: Key, sectors: Sectors) -> bool {
        self.find(self.set(key), key.line).is_some_and(|way| (sectors - self.ways[way].valid).is_empty())
    }

    /// Forgets some sectors of a line, and gives whether it had the line.
    #[inline]
    pub fn invalidate(&mut self, key: Key, sectors: Sectors) -> bool {
        let found = if self.is_empty { None } else { self.find(self.set(key), key.line) };
        let Some(index) = found else { return false };
        let way = &mut self.ways[index];
        way.valid = way.valid - sectors;
        if (way.valid | way.pending).is_empty() && way.written.0 == 0 {
            self.tags[index] = 0;
        }
        true
    }

    /// Forgets everything, unless data is on its way, and from now on uses only about `lines` of the cache.
    pub fn clear(&mut self, lines: u64) {
        if self.reserved_ways == 0 {
            if !std::mem::replace(&mut self.is_empty, true) {
                self.tags.fill(0);
            }
            let ways = (lines.min(self.shape.lines) as u32 + self.sets / 2) / self.sets;
            self.usable_ways = ways.max(1).min(self.shape.ways) as usize;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::Config;
    use crate::policy::{self, replacement};

    /// Two sets of two ways, with three registers of two waiters each.
    fn cache(fetch: u64, policy: &str) -> Cache<char> {
        let shape = Shape { lines: 4, ways: 2, fetch: Bytes(fetch), set_index: SetIndex::Linear, mshrs: 3, merges: 2 };
        Cache::new(shape, policy::build(replacement::REGISTRY, policy, &Config::load("gtx480", &[]).unwrap()))
    }

    fn read(cache: &mut Cache<char>, line: u32, sectors: u8, waiter: char) -> Read {
        cache.read(Line(line).into(), Sectors(sectors), waiter, true)
    }

    fn answer(cache: &mut Cache<char>, miss: Read) -> String {
        let Read::Miss(fetch) = miss else { panic!("{miss:?} is no miss") };
        let mut served = Vec::new();
        cache.fill(fetch.mshr, fetch.sectors, &mut served);
        served.into_iter().collect()
    }

    /// `H` or `M` for each line, with every miss answered at once.
    fn pattern(policy: &str, lines: &[u32]) -> String {
        let mut cache = cache(128, policy);
        let outcome = |&line| match read(&mut cache, line, 1, 'M') {
            Read::Hit => "H".into(),
            miss => answer(&mut cache, miss),
        };
        lines.iter().map(outcome).collect()
    }

    #[test]
    fn each_policy_gives_up_its_own_line() {
        assert_eq!(pattern("lru", &[0, 2, 0, 4, 0, 2]), "MMHMHM");
        assert_eq!(pattern("fifo", &[0, 2, 0, 4, 2, 0]), "MMHMHM");
        assert_eq!(pattern("lru", &[0, 0, 2, 4, 6, 0]), "MHMMMM");
        assert_eq!(pattern("srrip", &[0, 0, 2, 4, 6, 0]), "MHMMMH");
    }

    #[test]
    fn accesses_merge_until_the_register_is_full() {
        let mut cache = cache(128, "lru");
        let miss = read(&mut cache, 0, 0b0001, 'a');
        assert_eq!(read(&mut cache, 0, 0b1000, 'b'), Read::Merged);
        assert_eq!(read(&mut cache, 0, 0b0001, 'c'), Read::Blocked);
        assert_eq!(answer(&mut cache, miss), "ab");
        assert_eq!(read(&mut cache, 0, 0b1111, 'c'), Read::Hit);
    }

    #[test]
    fn misses_block_when_ways_or_registers_run_out() {
        let mut cache = cache(128, "lru");
        let first = read(&mut cache, 0, 1, 'a');
        read(&mut cache, 2, 1, 'b');
        assert_eq!(read(&mut cache, 4, 1, 'c'), Read::Blocked);
        assert!(matches!(read(&mut cache, 1, 1, 'd'), Read::Miss(_)));
        assert_eq!(read(&mut cache, 3, 1, 'e'), Read::Blocked);
        answer(&mut cache, first);
        assert!(matches!(read(&mut cache, 4, 1, 'c'), Read::Miss(_)));
    }

    #[test]
    fn an_access_waits_for_all_its_sectors() {
        let mut cache = cache(32, "lru");
        let (first, second) = (read(&mut cache, 0, 0b0001, 'a'), read(&mut cache, 0, 0b0011, 'b'));
        assert!(matches!(second, Read::Miss(Fetch { sectors: Sectors(0b0010), .. })));
        assert_eq!(answer(&mut cache, second), "");
        assert_eq!(answer(&mut cache, first), "ab");
    }

    #[test]
    fn written_words_add_up_to_a_sector_and_leave_with_their_line() {
        let mut cache = cache(32, "lru");
        let key = Line(0).into();
        assert_eq!(cache.write(key, Words(0x0f), true), Write::Kept { missed: Sectors(1), evicted: None });
        assert!(!cache.holds(key, Sectors(1)));
        cache.write(key, Words(0xf0), true);
        assert!(cache.holds(key, Sectors(1)));
        read(&mut cache, 2, 1, 'a');
        let evicted = Some(Dirty { line: Line(0), words: Words(0xff), unknown: Sectors::NONE });
        assert!(matches!(read(&mut cache, 4, 1, 'b'), Read::Miss(fetch) if fetch.evicted == evicted));
    }
}
