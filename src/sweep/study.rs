//! The study file, as its author writes it. The comments here become its JSON Schema.

use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;
use toml::{Table, Value};

const FORMAT: u32 = 1;
const MAX_FILE_BYTES: u64 = 4 << 20;

/// Programs, times configurations, times every combination of the lists in `vary`.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Study {
    /// The version of this layout.
    #[schemars(range(min = FORMAT, max = FORMAT))]
    pub format: u32,
    /// The variant that speed-ups refer to: its label, or a configuration's name for that configuration with the
    /// first value of each list. The default is the first variant.
    pub baseline: Option<String>,
    /// The seconds of wall time after which a run is ended.
    pub time_limit: Option<f64>,
    /// The programs by name. They run in the study file's folder.
    pub programs: IndexMap<String, Program>,
    /// The configurations by name. The default is the `gtx480` model.
    #[serde(default)]
    pub configurations: IndexMap<String, Configuration>,
    /// Keys of the model, each with a list of values to try.
    #[serde(default)]
    #[schemars(with = "serde_json::Map<String, serde_json::Value>")]
    pub vary: Table,
}

#[derive(Deserialize, JsonSchema)]
#[serde(
    untagged,
    deny_unknown_fields,
    expecting = "expected [\"program\", \"argument\"], or { command = [...], inputs = [...] }"
)]
pub enum Program {
    /// The path of a program that takes no arguments.
    Path(String),
    /// A program and its arguments.
    Command(Vec<String>),
    Detailed {
        /// A program and its arguments.
        command: Vec<String>,
        /// Files such as scripts, libraries and data, whose change makes the program's results stale.
        #[serde(default)]
        inputs: Vec<String>,
    },
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Configuration {
    /// A built-in model, or a file relative to the study file. The default is `gtx480`.
    pub gpu: Option<String>,
    /// Keys of the model to change.
    #[serde(default)]
    #[schemars(with = "serde_json::Map<String, serde_json::Value>")]
    pub set: Table,
}

impl Study {
    pub fn read(path: &Path) -> Result<Study> {
        let mut text = String::new();
        let file = std::fs::File::open(path).context("cannot read it")?;
        file.take(MAX_FILE_BYTES + 1).read_to_string(&mut text).context("cannot read it as UTF-8 text")?;
        ensure!(text.len() as u64 <= MAX_FILE_BYTES, "it is larger than the limit of {} MiB", MAX_FILE_BYTES >> 20);
        let mut study: Study = toml::from_str(text.trim_start_matches('\u{feff}'))?;
        ensure!(study.format == FORMAT, "it has format {}, and this warpsim reads format {FORMAT}", study.format);
        ensure!(!study.programs.is_empty(), "[programs] is empty");
        ensure!(study.time_limit.is_none_or(|seconds| seconds > 0.0), "`time_limit` must be above 0");
        if study.configurations.is_empty() {
            study.configurations.insert("gtx480".into(), Configuration::default());
        }
        Ok(study)
    }
}

impl Program {
    /// The command and the inputs.
    pub fn parts(&self) -> (&[String], &[String]) {
        match self {
            Program::Path(path) => (std::slice::from_ref(path), &[]),
            Program::Command(command) => (command, &[]),
            Program::Detailed { command, inputs } => (command, inputs),
        }
    }
}

/// A table's values by dotted key, so that `l2.size` and `"l2.size"` mean the same.
pub fn dotted(table: &Table) -> Vec<(String, &Value)> {
    let mut values = Vec::new();
    for (key, value) in table {
        match value {
            Value::Table(inner) => {
                values.extend(dotted(inner).into_iter().map(|(rest, value)| (format!("{key}.{rest}"), value)))
            }
            _ => values.push((key.clone(), value)),
        }
    }
    values
}
