//! The `warpsim` command.

mod config;
mod demo;
mod doctor;
mod flags;
mod libraries;
mod report;
mod run;
mod smi;
mod supervise;
mod sweep;

use std::ffi::OsString;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, Parser};
use sim_core::session::terminal;

use flags::Flags;

/// The exit status when warpsim itself cannot start or go on. Usage errors have it too.
const TROUBLE: u8 = 2;

const EXAMPLES: &str = "\
Examples:
  warpsim demo
  nvcc -O2 prog.cu && warpsim run -- ./a.out
  warpsim run --gpu h100 --set l2.size=25MiB --stats out.json -- ./a.out
  warpsim run --functional --devices 4 -- ctest
  LD_PRELOAD=$(warpsim preload) WARPSIM_GPU=h100 ./a.out";

/// Runs unmodified CUDA programs on a simulated GPU
#[derive(Parser)]
#[command(name = "warpsim", version, after_help = EXAMPLES, max_term_width = 110)]
enum Command {
    /// Run a program, and all that it starts, on simulated GPUs
    #[command(after_help = run::HELP)]
    Run {
        #[command(flatten)]
        flags: Flags,
        /// The program and its arguments
        #[arg(required = true, trailing_var_arg = true, value_name = "PROGRAM", value_hint = clap::ValueHint::CommandWithArguments)]
        program: Vec<OsString>,
    },
    /// Simulate a built-in kernel; this needs no CUDA toolkit
    Demo(Flags<true>),
    /// Say whether a program will run, and if not, why and what to do
    #[command(after_help = doctor::HELP)]
    Doctor {
        /// A program or a shared library. It is read, not run
        program: PathBuf,
    },
    /// Print the value of LD_PRELOAD that simulates one process without `warpsim run`
    Preload,
    /// Run programs on many configurations, and gather one table
    #[command(after_help = sweep::HELP)]
    Sweep(sweep::Options),
    /// What a task of `sweep --slurm` runs
    #[command(hide = true)]
    SweepTask { folder: PathBuf, submission: PathBuf, index: usize },
    /// Turn a run's statistics or a sweep's results into one HTML page
    #[command(after_help = report::HELP)]
    Report(report::Options),
    /// List and show GPU models
    #[command(subcommand)]
    Config(config::Command),
    /// Print the JSON Schema of a kind of file
    Schema { file: FileKind },
    /// Print a script that completes warpsim's arguments in a shell
    #[command(after_help = "Example:\n  source <(warpsim completions bash)")]
    Completions { shell: clap_complete::Shell },
}

#[derive(Clone, clap::ValueEnum)]
enum FileKind {
    Config,
    Stats,
    Study,
}

fn main() -> ExitCode {
    let mut arguments = std::env::args_os();
    let is_smi =
        arguments.next().is_some_and(|name| Path::new(&name).file_name().is_some_and(|name| name == smi::NAME));
    let outcome = if is_smi { smi::main() } else { Command::parse().execute() };
    outcome.unwrap_or_else(|error| {
        terminal::say(&format!("error: {error:#}"));
        ExitCode::from(TROUBLE)
    })
}

impl Command {
    fn execute(self) -> Result<ExitCode> {
        match self {
            Command::Run { flags, program } => run::run(&flags.settings()?, &program),
            Command::Demo(flags) => demo::demo(flags.settings()?),
            Command::Doctor { program } => doctor::doctor(&program),
            Command::Preload => print([libraries::unpack()?.preload().as_encoded_bytes(), b"\n"].concat()),
            Command::Sweep(options) => sweep::sweep(&options),
            Command::SweepTask { folder, submission, index } => {
                sweep::slurm::task(&folder, &submission, index).map(|()| ExitCode::SUCCESS)
            }
            Command::Report(options) => report::report(&options),
            Command::Schema { file } => print(format!("{:#}\n", file.schema())),
            Command::Config(command) => command.execute(),
            Command::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Command::command(), "warpsim", &mut script);
                print(script)
            }
        }
    }
}

impl FileKind {
    fn schema(&self) -> serde_json::Value {
        match self {
            FileKind::Config => sim_core::config::json_schema().clone(),
            FileKind::Stats => sim_core::stats::json_schema(),
            FileKind::Study => schemars::schema_for!(sweep::Study).into(),
        }
    }
}

/// Writes a command's result to standard output. A reader that stops early, as `head` does, is no error.
fn print(text: impl AsRef<[u8]>) -> Result<ExitCode> {
    let mut out = std::io::stdout();
    match out.write_all(text.as_ref()).and_then(|()| out.flush()) {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => {
            anyhow::bail!("cannot write the output: {error}")
        }
        _ => Ok(ExitCode::SUCCESS),
    }
}
