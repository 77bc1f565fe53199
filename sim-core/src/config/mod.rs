//! The model of a GPU: every number that the simulator uses.
//!
//! A model is a TOML file that may extend another. The structs in `model` are the only list of its keys: parsing,
//! range checks, the JSON Schema and the reference page all come from them.

mod gpgpusim;
mod load;
mod model;
mod occupancy;
mod rules;
mod schema;
#[cfg(test)]
mod tests;
mod units;

use std::fmt::Display;
use std::path::Path;

pub use model::*;
pub use occupancy::{Occupancy, OccupancyLimit};
pub use schema::{json_schema, reference};
pub use units::{Bytes, BytesPerSecond, Capability, Hertz, Nanoseconds};

/// The built-in models: each one's name and commented TOML.
pub const PRESETS: &[(&str, &str)] = &[
    ("gtx480", include_str!("../../../configs/gtx480.toml")),
    ("gtx480-gpgpusim", include_str!("../../../configs/gtx480-gpgpusim.toml")),
    ("h100", include_str!("../../../configs/h100.toml")),
];

/// Why a configuration was refused.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{place}: {message}")]
pub struct ConfigError {
    /// A file with its line, or a `--set` flag.
    pub place: String,
    pub message: String,
}

impl ConfigError {
    fn new(place: impl Display, message: impl Into<String>) -> Self {
        ConfigError { place: place.to_string(), message: message.into() }
    }
}

impl Config {
    /// Loads a built-in model or a file, and applies `KEY=VALUE` settings to it.
    pub fn load(gpu: &str, sets: &[String]) -> Result<Config, ConfigError> {
        let mut settings = load::Settings::default();
        settings.add_model(gpu, Path::new(""), 0)?;
        for assignment in sets {
            settings.add_assignment(assignment)?;
        }
        settings.build()
    }

    /// Every key, as a file that loads to an equal configuration. Any notes come first, as comments.
    pub fn to_toml(&self) -> String {
        let comment = |note: &String| format!("# {}\n", note.replace(char::is_control, " ").replace(", -", ",\n#   -"));
        let notes: String = self.notes.iter().map(comment).collect();
        notes + &toml::to_string(self).expect("a configuration holds only tables, text and small numbers")
    }

    /// The peak rate of all DRAM channels together, in bytes per second.
    pub fn dram_bandwidth(&self) -> f64 {
        let dram = &self.dram;
        self.clock.dram.0 as f64 * f64::from(dram.transfers_per_cycle) * f64::from(self.dram_bus_bits() / 8)
    }

    /// The width of all DRAM channels together.
    pub(crate) fn dram_bus_bits(&self) -> u32 {
        self.dram.channels * self.dram.bus_bytes * 8
    }

    /// The core cycles that a copy between host and device takes.
    pub(crate) fn host_copy_cycles(&self, bytes: u64) -> u64 {
        self.transfer_cycles(bytes as f64 / self.copy.host_bandwidth.0 as f64)
    }

    /// The core cycles that a copy or fill within the device takes. A copy moves each byte twice, a fill once.
    pub(crate) fn device_copy_cycles(&self, bytes_moved: u64) -> u64 {
        self.transfer_cycles(bytes_moved as f64 / (self.dram_bandwidth() * self.copy.dram_efficiency))
    }

    fn transfer_cycles(&self, seconds: f64) -> u64 {
        self.clock.core.cycles(self.copy.latency) + (seconds * self.clock.core.0 as f64).ceil() as u64
    }
}
