//! The rules that tie keys together. Any configuration that passes them runs.

use super::{Bytes, Config};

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

impl Config {
    pub(super) fn check(&self) -> Result<(), Broken> {
        use super::{BytesPerSecond, Hertz, Nanoseconds};
        let clock = &self.clock;
        for (key, value) in [("core", clock.core), ("crossbar", clock.crossbar), ("l2", clock.l2), ("dram", clock.dram)]
        {
            within(&format!("clock.{key}"), value, Hertz(10_000_000), Hertz(20_000_000_000))?;
        }
        within("memory.size", self.memory.size, Bytes(1 << 20), Bytes(256 << 30))?;
        within("device.constant_memory", self.device.constant_memory, Bytes(0), Bytes(16 << 20))?;
        within("sm.shared_memory", self.sm.shared_memory, Bytes(0), Bytes(16 << 20))?;
        within("sm.shared_unit", self.sm.shared_unit, Bytes(1), Bytes(1 << 20))?;
        within("sm.shared_reserve", self.sm.shared_reserve, Bytes(0), self.sm.shared_memory)?;
        within("copy.latency", self.copy.latency, Nanoseconds(0), Nanoseconds(100_000_000))?;
        within(
            "copy.host_bandwidth",
            self.copy.host_bandwidth,
            BytesPerSecond(1_000_000),
            BytesPerSecond(10u64.pow(14)),
        )
    }
}
