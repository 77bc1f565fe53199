//! The launches of one kernel, added up.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use sim_core::session::terminal::short_name;
use sim_core::stats::{Bound, KernelStats, Timed};

pub struct Kernel<'a> {
    /// A short name that no other kernel of the run has.
    pub label: String,
    pub launches: Vec<&'a KernelStats>,
}

/// Groups launches by kernel, those with the most work first.
pub fn fold(launches: &[KernelStats]) -> Vec<Kernel<'_>> {
    let mut by_name: IndexMap<&str, Vec<&KernelStats>> = IndexMap::new();
    launches.iter().for_each(|launch| by_name.entry(&launch.name).or_default().push(launch));
    let mut seen: BTreeMap<String, u32> = BTreeMap::new();
    let kernel = |(name, launches)| {
        let short = short_name(name);
        let number = *seen.entry(short.clone()).and_modify(|count| *count += 1).or_insert(1);
        Kernel { label: if number == 1 { short } else { format!("{short} ({number})") }, launches }
    };
    let mut kernels: Vec<_> = by_name.into_iter().map(kernel).collect();
    kernels.sort_by_cached_key(|kernel| {
        std::cmp::Reverse((kernel.cycles() as u64, kernel.sum(|launch| launch.thread_instructions)))
    });
    kernels
}

impl Kernel<'_> {
    pub fn sum(&self, count: impl Fn(&KernelStats) -> u64) -> u64 {
        self.launches.iter().fold(0, |sum, launch| sum.saturating_add(count(launch)))
    }

    pub fn timed(&self) -> impl Iterator<Item = &Timed> {
        self.launches.iter().filter_map(|launch| launch.timed.as_ref())
    }

    /// A count's sum over the timed launches.
    pub fn total(&self, count: impl Fn(&Timed) -> u64) -> f64 {
        self.timed().fold(0.0, |sum, timed| sum + count(timed) as f64)
    }

    pub fn cycles(&self) -> f64 {
        self.total(|timed| timed.cycles)
    }

    /// A rate's mean over the timed launches, by their length.
    pub fn mean(&self, rate: impl Fn(&Timed) -> f64) -> f64 {
        self.timed().map(|timed| rate(timed) * timed.cycles as f64).sum::<f64>() / self.cycles().max(1.0)
    }

    /// What bounds the longest launch.
    pub fn bound(&self) -> Option<Bound> {
        self.timed().max_by_key(|timed| timed.cycles).map(|timed| timed.bound)
    }
}
