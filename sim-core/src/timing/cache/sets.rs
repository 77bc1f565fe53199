//! A cache's storage. A set's tags, ranks and ways lie together, since the host's cache misses are most of the cost.

use bytemuck::{Pod, Zeroable};

use super::{Key, Shape};
use crate::bits::{GOLDEN, prefetch, scale};
use crate::config::SetIndex;
use crate::timing::line::{Line, Sectors, Words};

/// The tag of no line. It is zero so that fresh memory from the system is an empty cache without being touched.
pub(super) const EMPTY: u32 = 0;

/// The cells of one way: its tag, its rank and two for its [`Way`].
const WAY_CELLS: usize = 4;
/// The cells in a line of the host's cache.
const HOST_LINE: usize = 16;

pub(super) fn tag(line: Line) -> u32 {
    line.0 + 1
}

pub(super) fn line(tag: u32) -> Option<Line> {
    tag.checked_sub(1).map(Line)
}

#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Way {
    pub written: Words,
    pub valid: Sectors,
    pub pending: Sectors,
    /// Meaningful while sectors are pending.
    pub mshr: u16,
}

/// A set's first cell.
#[derive(Clone, Copy)]
pub(super) struct Set(u32);

pub(super) struct Sets {
    cells: Vec<u32>,
    /// The first cell that starts a line of the host's cache.
    origin: usize,
    count: u32,
    ways: usize,
    usable_ways: usize,
    index: SetIndex,
}

impl Sets {
    pub fn new(shape: &Shape) -> Sets {
        let ways = u64::from(shape.ways).min(shape.lines) as usize;
        let count = (shape.lines as usize).checked_div(ways).unwrap_or(1);
        let cells = vec![EMPTY; count * ways * WAY_CELLS + HOST_LINE];
        let origin = cells.as_ptr().align_offset(HOST_LINE * size_of::<u32>()).min(HOST_LINE);
        Sets { cells, origin, count: count as u32, ways, usable_ways: ways, index: shape.set_index }
    }

    #[inline]
    pub fn of(&self, Key { index, .. }: Key) -> Set {
        let wrap = |index| if self.count.is_power_of_two() { index & (self.count - 1) } else { index % self.count };
        let set = match self.index {
            SetIndex::Linear => wrap(index),
            // Address bits 13, 14, 15, 17 and 19 flip the lowest five of the index.
            SetIndex::Fermi => wrap(index ^ (index >> 6 & 7 | index >> 7 & 8 | index >> 8 & 16)),
            SetIndex::Hashed => scale(index.wrapping_mul(GOLDEN), self.count),
        };
        Set((self.origin + set as usize * self.ways * WAY_CELLS) as u32)
    }

    #[inline]
    pub fn prefetch(&self, Set(first): Set) {
        let cells = &self.cells[first as usize..][..(self.ways * WAY_CELLS).min(4 * HOST_LINE)];
        cells.iter().step_by(HOST_LINE).for_each(prefetch);
    }

    #[inline]
    pub fn find(&self, Set(first): Set, line: Line) -> Option<usize> {
        // At most one tag matches. Without an early exit the loop has no branch to mispredict.
        let tags = self.cells[first as usize..][..self.usable_ways].iter().zip(1u32..);
        let found = tags.fold(0, |found, (&other, position)| found | if other == tag(line) { position } else { 0 });
        (found as usize).checked_sub(1)
    }

    #[inline]
    pub fn ways(&self, Set(first): Set) -> &[Way] {
        bytemuck::cast_slice(&self.cells[first as usize + 2 * self.ways..][..2 * self.usable_ways])
    }

    /// A set's tags, ranks and ways.
    #[inline]
    pub fn parts(&mut self, Set(first): Set) -> (&mut [u32], &mut [u32], &mut [Way]) {
        let (tags, rest) = self.cells[first as usize..].split_at_mut(self.ways);
        let ((ranks, ways), usable) = (rest.split_at_mut(self.ways), self.usable_ways);
        (&mut tags[..usable], &mut ranks[..usable], bytemuck::cast_slice_mut(&mut ways[..2 * usable]))
    }

    pub fn clear(&mut self) {
        let sets = self.cells[self.origin..].chunks_exact_mut(self.ways * WAY_CELLS);
        sets.for_each(|set| set[..self.ways].fill(EMPTY));
    }

    /// Uses only the ways that hold about this many lines. The cache must be empty.
    pub fn limit(&mut self, lines: u32) {
        self.usable_ways = (((lines + self.count / 2) / self.count).max(1) as usize).min(self.ways);
    }
}
