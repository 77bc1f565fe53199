//! What shuffles, votes, matches and reductions compute from their lanes' values.

use crate::exec::lanes::Row;
use crate::exec::{LaneMask, WARP_SIZE};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::exec) enum Exchange {
    ShuffleUp,
    ShuffleDown,
    ShuffleXor,
    ShuffleIndex,
    VoteAll,
    VoteAny,
    VoteUniform,
    Ballot,
    MatchAny,
    MatchAll,
    Elect,
    Reduce(Reduction),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::exec) enum Reduction {
    Add,
    And,
    Or,
    Xor,
    Min { signed: bool },
    Max { signed: bool },
}

pub(in crate::exec) struct Inputs {
    pub lanes: LaneMask,
    pub members: Row<u64>,
    pub values: [Row<u64>; 3],
}

impl Exchange {
    /// Each lane's result, and the predicate that follows it after a `|`.
    pub fn apply(self, inputs: &Inputs) -> (Row<u32>, LaneMask) {
        let mut results = [0; WARP_SIZE];
        if self.is_shuffle() {
            let in_range = inputs.lanes.select(|lane| {
                let source = self.source_lane(inputs, lane);
                results[lane] = inputs.values[0][source.unwrap_or(lane) % WARP_SIZE] as u32;
                source.is_some()
            });
            return (results, in_range);
        }
        let values = &inputs.values[0];
        let mut flags = LaneMask::NONE;
        for (members, lanes) in inputs.lanes.group_by(|lane| inputs.members[lane] as u32) {
            let group = (LaneMask(members) & inputs.lanes) | lanes;
            let ayes = || group.select(|lane| values[lane] != 0);
            let result = match self {
                Exchange::VoteAll => (ayes() == group).into(),
                Exchange::VoteAny => (!ayes().is_empty()).into(),
                Exchange::VoteUniform => [LaneMask::NONE, group].contains(&ayes()).into(),
                Exchange::MatchAny => {
                    for (_, equal) in group.group_by(|lane| values[lane]) {
                        (equal & lanes).into_iter().for_each(|lane| results[lane] = equal.0);
                    }
                    continue;
                }
                Exchange::MatchAll if group.into_iter().all(|lane| values[lane] == values[group.first()]) => {
                    flags |= lanes;
                    group.0
                }
                Exchange::MatchAll => 0,
                Exchange::Elect => {
                    flags |= LaneMask::only(group.first());
                    group.first() as u32
                }
                Exchange::Reduce(reduction) => {
                    group.into_iter().map(|lane| values[lane] as u32).reduce(|a, b| reduction.apply(a, b)).unwrap_or(0)
                }
                _ => ayes().0,
            };
            lanes.into_iter().for_each(|lane| results[lane] = result);
        }
        (results, flags)
    }

    pub fn is_shuffle(self) -> bool {
        matches!(self, Exchange::ShuffleUp | Exchange::ShuffleDown | Exchange::ShuffleXor | Exchange::ShuffleIndex)
    }

    /// The lane that a shuffle reads, if that is in range.
    #[inline(always)]
    pub fn source_lane(self, inputs: &Inputs, lane: usize) -> Option<usize> {
        let (source, is_valid) = self.source(lane as i32, inputs.values[1][lane] as i32, inputs.values[2][lane] as i32);
        is_valid.then_some(source as usize)
    }

    /// `c` packs the bits that select a segment of the warp above the last lane that may be read within it.
    #[inline(always)]
    pub fn source(self, lane: i32, b: i32, c: i32) -> (i32, bool) {
        let (b, segment) = (b & 31, (c >> 8) & 31);
        let limit = (lane & segment) | (c & 31 & !segment);
        let source = match self {
            Exchange::ShuffleUp => lane - b,
            Exchange::ShuffleDown => lane + b,
            Exchange::ShuffleXor => lane ^ b,
            _ => (lane & segment) | (b & !segment),
        };
        (source, if self == Exchange::ShuffleUp { source >= limit } else { source <= limit })
    }
}

impl Reduction {
    fn apply(self, a: u32, b: u32) -> u32 {
        match self {
            Reduction::Add => a.wrapping_add(b),
            Reduction::And => a & b,
            Reduction::Or => a | b,
            Reduction::Xor => a ^ b,
            Reduction::Min { signed: true } => (a as i32).min(b as i32) as u32,
            Reduction::Max { signed: true } => (a as i32).max(b as i32) as u32,
            Reduction::Min { signed: false } => a.min(b),
            Reduction::Max { signed: false } => a.max(b),
        }
    }
}
