//! The rules that tie keys together. Any configuration that passes them runs.

use super::load::nearest;
use super::{Bytes, BytesPerSecond, Config, Hertz, Nanoseconds};
use crate::policy;

const LINE: u64 = 128;

/// A rule that a configuration breaks, and the keys that it involves.
pub(super) struct Broken {
    pub keys: Vec<String>,
    pub rule: String,
}

/// Fails with `rule` unless `holds`. The words between backticks in the rule are its keys.
fn require(holds: bool, rule: impl FnOnce() -> String) -> Result<(), Broken> {
    if holds {
        return Ok(());
    }
    let rule = rule();
    Err(Broken { keys: rule.split('`').skip(1).step_by(2).map(str::to_owned).collect(), rule })
}

fn within<T: PartialOrd + std::fmt::Display>(key: &str, value: T, low: T, high: T) -> Result<(), Broken> {
    require(low <= value && value <= high, || format!("`{key}` is {value}, but must be from {low} to {high}"))
}

fn did_you_mean<'a>(word: &str, names: impl Iterator<Item = &'a str> + Clone) -> String {
    match nearest(word, names.clone()) {
        Some(name) => format!("did you mean {name}?"),
        None => format!("the choices are {}", names.collect::<Vec<_>>().join(", ")),
    }
}

impl Config {
    pub(super) fn check(&self) -> Result<(), Broken> {
        self.check_quantities()?;
        self.check_shapes()?;
        self.check_policies()
    }

    fn check_quantities(&self) -> Result<(), Broken> {
        let Config { clock, sm, crossbar, dram, .. } = self;
        let clocks = [("core", clock.core), ("crossbar", clock.crossbar), ("l2", clock.l2), ("dram", clock.dram)];
        for (key, value) in clocks {
            within(&format!("clock.{key}"), value, Hertz(10_000_000), Hertz(20_000_000_000))?;
        }
        for (key, value, low, high) in [
            ("memory.size", self.memory.size, 1 << 20, 256 << 30),
            ("device.constant_memory", self.device.constant_memory, 0, 16 << 20),
            ("device.shared_per_block", self.device.shared_per_block, 0, 16 << 20),
            ("device.shared_per_block_opt_in", self.device.shared_per_block_opt_in, 0, 16 << 20),
            ("sm.shared_memory", sm.shared_memory, 0, 16 << 20),
            ("sm.shared_unit", sm.shared_unit, 1, 1 << 20),
            ("sm.shared_reserve", sm.shared_reserve, 0, sm.shared_memory.0),
            ("l1.size", self.l1.size, 0, 16 << 20),
            ("constant_cache.size", self.constant_cache.size, 0, 16 << 20),
            ("texture_cache.size", self.texture_cache.size, 0, 16 << 20),
            ("l2.size", self.l2.size, 0, 4 << 30),
            ("crossbar.request_flit", crossbar.request_flit, 1, 1024),
            ("crossbar.reply_flit", crossbar.reply_flit, 1, 1024),
            ("crossbar.header", crossbar.header, 0, 1024),
            ("dram.interleave", dram.interleave, LINE, 1 << 20),
            ("dram.row_size", dram.row_size, LINE, 1 << 20),
        ] {
            within(key, value, Bytes(low), Bytes(high))?;
        }
        within("copy.latency", self.copy.latency, Nanoseconds(0), Nanoseconds(100_000_000))?;
        within(
            "copy.host_bandwidth",
            self.copy.host_bandwidth,
            BytesPerSecond(1_000_000),
            BytesPerSecond(10u64.pow(14)),
        )
    }

    fn check_shapes(&self) -> Result<(), Broken> {
        let Config { sm, l1, l2, dram, constant_cache: constant, texture_cache: texture, .. } = self;
        let slices = u64::from(dram.channels * l2.slices_per_channel);
        for (cache, size, fetch, parts) in [
            ("l1", l1.size, l1.fetch, 1),
            ("constant_cache", constant.size, constant.fetch, 1),
            ("texture_cache", texture.size, texture.fetch, 1),
            ("l2", l2.size, l2.fetch, slices),
        ] {
            require([32, 64, LINE].contains(&fetch.0), || {
                format!("`{cache}.fetch` is {fetch}, but must be 32B, 64B or 128B")
            })?;
            let least = Bytes(LINE * parts);
            require(size.0 == 0 || size >= least, || {
                format!("`{cache}.size` is {size}, but must be 0 or at least {least}")
            })?;
        }
        for (key, value) in [("shared.banks", self.shared.banks.into()), ("dram.interleave", dram.interleave.0)] {
            require(value.is_power_of_two(), || format!("`{key}` is {value}, but must be a power of two"))?;
        }
        require(sm.max_warps <= 64 * sm.schedulers, || {
            "`sm.max_warps` must be at most 64 for each of `sm.schedulers`".into()
        })?;
        require(dram.banks >= l2.slices_per_channel, || {
            "`dram.banks` must be at least `l2.slices_per_channel`".into()
        })?;
        require(l2.partitions == 1 || slices % 2 == 0, || {
            "with two `l2.partitions`, `dram.channels` times `l2.slices_per_channel` must be even".into()
        })?;
        let timing = &dram.timing;
        require(timing.refi == 0 || timing.rfc < timing.refi, || {
            "`dram.timing.rfc` must be below `dram.timing.refi`".into()
        })
    }

    fn check_policies(&self) -> Result<(), Broken> {
        let choices = policy::choices();
        for choice in &choices {
            let (name, names) = ((choice.chosen)(self), choice.options.iter().map(|policy| policy.name));
            require(names.clone().any(|known| known == name), || {
                format!("`{}` is {name:?}, which is no such policy; {}", choice.key, did_you_mean(name, names))
            })?;
        }
        let parameters = || {
            let policies = choices.iter().flat_map(|choice| &choice.options);
            policies.flat_map(|policy| policy.parameters.iter().map(move |parameter| (policy.name, parameter)))
        };
        for (policy, values) in &self.policies {
            for (name, &value) in values {
                let key = format!("policies.{policy}.{name}");
                let found = parameters().find(|(owner, parameter)| owner == policy && parameter.name == name);
                require(found.is_some(), || {
                    let keys: Vec<_> =
                        parameters().map(|(owner, known)| format!("policies.{owner}.{}", known.name)).collect();
                    format!("unknown key `{key}`; {}", did_you_mean(&key, keys.iter().map(String::as_str)))
                })?;
                found.map_or(Ok(()), |(_, parameter)| {
                    within(&key, value, *parameter.range.start(), *parameter.range.end())
                })?;
            }
        }
        Ok(())
    }
}
