//! The decisions that an experiment is likely to change.
//!
//! Each kind of policy is a trait beside a folder of small files, with one line for each in the folder's registry.
//! A configuration chooses them by name, and sets their parameters as `policies.NAME.PARAMETER`. A policy sees the
//! model through a read-only view, and must depend on nothing else if runs are to repeat.

pub(crate) mod block_scheduler;
pub(crate) mod bypass;
#[cfg(test)]
mod conformance;
pub(crate) mod dram_scheduler;
pub(crate) mod mapping;
pub(crate) mod replacement;
pub(crate) mod warp_scheduler;

use std::ops::RangeInclusive;

use crate::config::Config;

/// What all policies have in common.
pub(crate) trait Policy: Send {
    /// Running totals to show in the statistics, under names such as `two_level.swaps`.
    fn counters(&self) -> Counters {
        Vec::new()
    }
}

pub(crate) type Counters = Vec<(&'static str, u64)>;

/// A policy as the configuration knows it.
#[derive(Clone, Copy)]
pub(crate) struct About {
    pub name: &'static str,
    pub summary: &'static str,
    pub parameters: &'static [Parameter],
}

/// A number that tunes a policy.
pub(crate) struct Parameter {
    pub name: &'static str,
    pub summary: &'static str,
    pub default: u32,
    pub range: RangeInclusive<u32>,
}

/// One line of a registry. `build` receives the value of each parameter, in order.
pub(crate) struct Registered<P: ?Sized> {
    pub about: About,
    pub build: fn(&[u32]) -> Box<P>,
}

/// Makes the policy with this name, which the configuration's rules have checked.
pub(crate) fn build<P: ?Sized>(registry: &[Registered<P>], name: &str, config: &Config) -> Box<P> {
    let policy = registry.iter().find(|policy| policy.about.name == name).expect("the rules check policy names");
    let chosen = config.policies.get(name);
    let value =
        |parameter: &Parameter| chosen.and_then(|values| values.get(parameter.name)).map_or(parameter.default, |v| *v);
    (policy.build)(&policy.about.parameters.iter().map(value).collect::<Vec<_>>())
}

/// A key that chooses a policy.
pub(crate) struct Choice {
    pub key: &'static str,
    pub chosen: fn(&Config) -> &str,
    pub options: Vec<About>,
}

pub(crate) fn choices() -> [Choice; 7] {
    fn choice<P: ?Sized>(key: &'static str, chosen: fn(&Config) -> &str, registry: &[Registered<P>]) -> Choice {
        Choice { key, chosen, options: registry.iter().map(|policy| policy.about).collect() }
    }
    [
        choice("sm.scheduler", |config| &config.sm.scheduler, warp_scheduler::REGISTRY),
        choice("launch.scheduler", |config| &config.launch.scheduler, block_scheduler::REGISTRY),
        choice("l1.bypass", |config| &config.l1.bypass, bypass::REGISTRY),
        choice("l1.replacement", |config| &config.l1.replacement, replacement::REGISTRY),
        choice("l2.replacement", |config| &config.l2.replacement, replacement::REGISTRY),
        choice("dram.mapping", |config| &config.dram.mapping, mapping::REGISTRY),
        choice("dram.scheduler", |config| &config.dram.scheduler, dram_scheduler::REGISTRY),
    ]
}
