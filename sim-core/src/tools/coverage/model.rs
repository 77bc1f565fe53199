//! Coverage by source file.

use std::collections::BTreeMap;
use std::fmt;

#[derive(Default)]
pub(super) struct Coverage {
    pub files: BTreeMap<String, File>,
}

#[derive(Default)]
pub(super) struct File {
    /// How often a thread ran each line.
    pub lines: BTreeMap<u32, u64>,
    /// By line, column, and position among the branches there.
    pub branches: BTreeMap<(u32, u32, u32), Branch>,
    /// The first line of each function and the threads that entered it, by its symbol.
    pub functions: BTreeMap<String, (u32, u64)>,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Branch {
    /// The threads that jumped, and those that fell through.
    pub ways: [u64; 2],
    pub diverged: bool,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Ratio {
    pub hit: usize,
    pub all: usize,
}

impl Ratio {
    pub fn of(counts: impl IntoIterator<Item = u64>) -> Ratio {
        counts.into_iter().fold(Ratio::default(), |Ratio { hit, all }, count| Ratio {
            hit: hit + usize::from(count > 0),
            all: all + 1,
        })
    }

    pub fn fraction(self) -> f64 {
        if self.all == 0 { 1.0 } else { self.hit as f64 / self.all as f64 }
    }
}

impl fmt::Display for Ratio {
    /// Rounded down, so that only full coverage shows as 100%.
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match (self.hit * 1000).checked_div(self.all) {
            Some(tenths) => write!(f, "{}.{}% ({}/{})", tenths / 10, tenths % 10, self.hit, self.all),
            None => write!(f, "-"),
        }
    }
}

impl File {
    pub fn line_ratio(&self) -> Ratio {
        Ratio::of(self.lines.values().copied())
    }

    pub fn branch_ratio(&self) -> Ratio {
        Ratio::of(self.branches.values().flat_map(|branch| branch.ways))
    }

    pub fn function_ratio(&self) -> Ratio {
        Ratio::of(self.functions.values().map(|&(_, count)| count))
    }

    pub fn branches_on(&self, line: u32) -> impl Iterator<Item = &Branch> {
        self.branches.range((line, 0, 0)..=(line, u32::MAX, u32::MAX)).map(|(_, branch)| branch)
    }
}

impl Coverage {
    pub fn total(&self, ratio: fn(&File) -> Ratio) -> Ratio {
        self.files.values().map(ratio).fold(Ratio::default(), |a, b| Ratio { hit: a.hit + b.hit, all: a.all + b.all })
    }
}
