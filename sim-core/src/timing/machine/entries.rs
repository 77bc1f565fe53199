//! Gives values their entries in a warp's scoreboard.
//!
//! A value that lives within one stretch borrows an entry until its last reader, so that the scoreboard stays small.
//! The results of one operation arrive together and share an entry.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{Node, Value};

/// An index into a warp's scoreboard.
pub(in crate::timing) type Entry = u16;

/// The entry that is always ready, and the one that takes results which nothing reads.
pub(super) const READY: Entry = 0;
pub(super) const UNREAD: Entry = 1;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Scope {
    Unwritten,
    Stretch(usize),
    Function(Option<Entry>),
}

pub(super) struct Entries {
    pub count: usize,
    spare: Vec<Entry>,
    scopes: Vec<Scope>,
    leaders: Vec<Value>,
}

impl Entries {
    pub fn new() -> Entries {
        Entries { count: usize::from(UNREAD) + 1, spare: Vec::new(), scopes: Vec::new(), leaders: Vec::new() }
    }

    fn leader(&self, mut value: Value) -> usize {
        while self.leaders[value as usize] != value {
            value = self.leaders[value as usize];
        }
        value as usize
    }

    /// Studies the stretches of the next function.
    pub fn enter(&mut self, stretches: &[Vec<Node>], values: u32) {
        self.leaders = (0..values).collect();
        for node in stretches.iter().flatten() {
            let leaders: SmallVec<[usize; 4]> = node.writes.iter().map(|&value| self.leader(value)).collect();
            let lowest = leaders.iter().copied().min().unwrap_or(0);
            leaders.into_iter().for_each(|leader| self.leaders[leader] = lowest as Value);
        }
        self.scopes = vec![Scope::Unwritten; values as usize];
        for (stretch, nodes) in stretches.iter().enumerate() {
            for node in nodes {
                for (value, is_write) in
                    node.reads.iter().map(|&v| (v, false)).chain(node.writes.iter().map(|&v| (v, true)))
                {
                    let leader = self.leader(value);
                    let scope = &mut self.scopes[leader];
                    let stays = *scope == Scope::Stretch(stretch) || *scope == Scope::Unwritten && is_write;
                    *scope = if stays { Scope::Stretch(stretch) } else { Scope::Function(None) };
                }
            }
        }
    }

    /// Past the range of an [`Entry`] values share entries, which only makes them wait for each other.
    fn fresh(&mut self) -> Entry {
        const FIRST: usize = UNREAD as usize + 1;
        self.count += 1;
        (FIRST + (self.count - 1 - FIRST) % (usize::from(Entry::MAX) - FIRST)) as Entry
    }

    /// For each node of a stretch, the entries that it must wait for and the one that takes its results.
    pub fn assign(&mut self, nodes: &[Node]) -> Vec<(SmallVec<[Entry; 4]>, Entry)> {
        let mut last_use = FxHashMap::default();
        for (at, node) in nodes.iter().enumerate() {
            last_use.extend(node.reads.iter().chain(&node.writes).map(|&value| (self.leader(value), at)));
        }
        let mut borrowed = FxHashMap::<usize, Entry>::default();
        // Entries that an earlier node has waited for, and that have not been written since.
        let mut arrived: Vec<Entry> = Vec::new();
        let mut assigned = Vec::new();
        for (at, node) in nodes.iter().enumerate() {
            let (mut waits, mut result) = (SmallVec::new(), UNREAD);
            for (position, &value) in node.reads.iter().chain(node.writes.first()).enumerate() {
                let (value, is_write) = (self.leader(value), position == node.reads.len());
                let entry = match self.scopes[value] {
                    Scope::Function(known) => {
                        let entry = known.unwrap_or_else(|| self.fresh());
                        self.scopes[value] = Scope::Function(Some(entry));
                        entry
                    }
                    _ if is_write && last_use[&value] == at => continue,
                    _ => match borrowed.get(&value) {
                        Some(&entry) => entry,
                        None if is_write => {
                            result = self.spare.pop().unwrap_or_else(|| self.fresh());
                            borrowed.insert(value, result);
                            continue;
                        }
                        None => continue,
                    },
                };
                if !arrived.contains(&entry) {
                    arrived.push(entry);
                    waits.push(entry);
                }
                if is_write {
                    result = entry;
                } else if last_use[&value] == at {
                    self.spare.extend(borrowed.remove(&value));
                }
            }
            arrived.retain(|&entry| entry != result);
            assigned.push((waits, result));
        }
        assigned
    }
}
