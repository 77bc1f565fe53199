//! What fences and flags have made known: the part of happens-before that barriers and streams do not cover.
//!
//! A [`Witness`] stands for a set of accesses. Witnesses form a graph in which each adds to two older ones, so that
//! passing knowledge on costs the same however much there is. Only a conflict has to search it.

use rustc_hash::FxHashSet;

use super::Record;
use crate::exec::{LaneMask, WARP_SIZE};

/// A node of the graph. The default knows nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Witness(u32);

/// The accesses of one block that some of its lanes can vouch for.
#[derive(Clone, Copy)]
pub(crate) struct Release {
    /// Names the launch and the block, and has the time of the release.
    pub record: Record,
    pub warp: usize,
    pub lanes: LaneMask,
    pub reads_only: bool,
    /// Since when the launch's slot has stood for this launch.
    pub since: u32,
    /// The whole block's accesses before this time are included, and the whole warp's before the second.
    pub barrier: u32,
    pub warp_barrier: u32,
}

struct Node {
    /// No access of this time or later is known here.
    time: u32,
    release: Option<Release>,
    parents: [Witness; 2],
}

#[derive(Default)]
pub(crate) struct Knowledge {
    nodes: Vec<Node>,
    /// The last search, which the next one takes up if it starts from the same witness.
    search: Search,
}

#[derive(Default)]
struct Search {
    from: Witness,
    /// The newest comes out first.
    frontier: std::collections::BinaryHeap<u32>,
    seen: FxHashSet<u32>,
    /// The releases that have been reached, by block.
    releases: rustc_hash::FxHashMap<u32, Vec<Release>>,
}

impl Witness {
    pub fn is_empty(self) -> bool {
        self.0 == 0
    }
}

impl Knowledge {
    pub fn release(&mut self, release: Release, known: Witness) -> Witness {
        self.push(Node { time: release.record.time, release: Some(release), parents: [known, Witness::default()] })
    }

    pub fn join(&mut self, a: Witness, b: Witness, time: u32) -> Witness {
        let includes = |outer: Witness, inner: Witness| {
            inner.is_empty() || outer == inner || self.node(outer).is_some_and(|node| node.parents.contains(&inner))
        };
        match (includes(a, b), includes(b, a)) {
            (true, _) => a,
            (_, true) => b,
            _ => self.push(Node { time, release: None, parents: [a, b] }),
        }
    }

    /// Whether a witness knows of an access.
    pub fn knows(&mut self, witness: Witness, access: Record, is_read: bool) -> bool {
        if witness.is_empty() {
            return false;
        }
        if self.search.from != witness {
            self.search = Search { from: witness, frontier: [witness.0].into(), ..Search::default() };
        }
        let Search { frontier, seen, releases, .. } = &mut self.search;
        if releases
            .get(&access.block())
            .is_some_and(|found| found.iter().any(|release| release.covers(access, is_read)))
        {
            return true;
        }
        while let Some(node) =
            frontier.peek().map(|&id| &self.nodes[id as usize - 1]).filter(|node| node.time > access.time)
        {
            frontier.pop();
            frontier.extend(
                node.parents.iter().filter(|parent| !parent.is_empty() && seen.insert(parent.0)).map(|parent| parent.0),
            );
            if let Some(release) = node.release {
                releases.entry(release.record.block()).or_default().push(release);
                if release.covers(access, is_read) {
                    return true;
                }
            }
        }
        false
    }

    fn node(&self, witness: Witness) -> Option<&Node> {
        self.nodes.get(witness.0.checked_sub(1)? as usize)
    }

    fn push(&mut self, node: Node) -> Witness {
        self.nodes.push(node);
        Witness(self.nodes.len() as u32)
    }
}

impl Release {
    fn covers(&self, access: Record, is_read: bool) -> bool {
        let (warp, lane) = (access.thread_in_block() / WARP_SIZE, access.thread_in_block() % WARP_SIZE);
        let until = match (warp == self.warp, self.lanes.has(lane)) {
            (true, true) => self.record.time,
            (true, false) => self.barrier.max(self.warp_barrier),
            (false, _) => self.barrier,
        };
        (is_read || !self.reads_only) && access.in_block_of(self.record) && (self.since..until).contains(&access.time)
    }
}
