//! `warpsim config`: the GPU models.

use std::process::ExitCode;

use anyhow::Result;
use sim_core::config::{Config, PRESETS};
use sim_core::session::terminal;

use crate::print;

#[derive(clap::Subcommand)]
pub enum Command {
    /// List the built-in models
    List,
    /// Print every key of a model, as a file that --gpu accepts
    #[command(after_help = "Example:\n  warpsim config show h100 --set sm.count=16 > small.toml")]
    Show {
        /// A built-in model or a file
        #[arg(default_value = "gtx480", value_name = "NAME|FILE")]
        gpu: String,
        /// Change one key; may be repeated
        #[arg(long, value_name = "KEY=VALUE")]
        set: Vec<String>,
    },
    /// Print a GPGPU-Sim configuration as a model
    #[command(after_help = "Example:\n  warpsim config import SM7_QV100/gpgpusim.config > qv100.toml")]
    Import {
        /// A gpgpusim.config
        file: String,
    },
}

impl Command {
    pub fn execute(self) -> Result<ExitCode> {
        match self {
            Command::List => print(list()? + "\n"),
            Command::Show { gpu, set } => print(Config::load(&gpu, &set)?.to_toml()),
            Command::Import { file } => print(Config::load(&file, &[])?.to_toml()),
        }
    }
}

fn list() -> Result<String> {
    let row = |&(name, _): &(&str, &str)| {
        let Config { name, sm, clock, memory, description, .. } = Config::load(name, &[])?;
        Ok(vec![name, sm.count.to_string(), clock.core.to_string(), memory.size.to_string(), description])
    };
    let rows = PRESETS.iter().map(row).collect::<Result<Vec<_>>>()?;
    Ok(terminal::table(&["model", "SMs", "clock", "memory", "description"], rows))
}
