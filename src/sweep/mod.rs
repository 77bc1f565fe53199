//! `warpsim sweep`: runs programs on many configurations, and gathers one table.
//!
//! All state is in the results folder, a few files for each run, so a sweep can be killed at any moment and resumed.

mod job;
mod plan;
pub mod results;
pub mod slurm;
mod study;

use std::ffi::OsString;
use std::fs;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use anyhow::{Context, Result};
use sim_core::session::terminal::{self, ProgressLine, count};
use sim_core::stats::write_atomically;

pub use study::Study;

use crate::print;
use job::{Job, Outcome};
use plan::Plan;

pub const HELP: &str = "\
Running it again does only the runs that are missing, or whose program, configuration or simulator has changed. The \
exit status is 1 if a run failed.

A study file:
  format = 1
  [programs]
  gemm = [\"./gemm\", \"512\"]
  [vary]
  sm.count = [8, 15, 30]

Examples:
  warpsim sweep study.toml && warpsim report study.results
  warpsim sweep study.toml --slurm -- --partition=short --time=30";

/// The most failed runs that are listed on the terminal.
const LISTED_FAILURES: usize = 10;

#[derive(clap::Args)]
pub struct Options {
    /// The study file
    study: PathBuf,
    /// The folder for the results [default: the study's path, ending in .results]
    #[arg(short, long, value_name = "FOLDER")]
    output: Option<PathBuf>,
    /// Runs at a time [default: one for each core, or as Slurm decides]
    #[arg(short, long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    /// Check the study and count its runs, but start none
    #[arg(long)]
    dry_run: bool,
    /// Also redo the runs that failed or passed the time limit
    #[arg(long)]
    retry_failed: bool,
    /// Run as a Slurm job array, and wait for it
    #[arg(long)]
    slurm: bool,
    /// Options for sbatch
    #[arg(last = true, requires = "slurm", value_name = "SBATCH_OPTION")]
    sbatch: Vec<OsString>,
}

pub fn sweep(options: &Options) -> Result<ExitCode> {
    let plan = Plan::new(&options.study).with_context(|| options.study.display().to_string())?;
    let shown = options.output.clone().unwrap_or_else(|| options.study.with_extension("results"));
    let folder = std::path::absolute(&shown)?;
    let is_retried = |job: &Job| options.retry_failed && !matches!(job.outcome(&folder), Some(Outcome::Finished(_)));
    let jobs = plan.runs().map(|(program, variant)| plan.job(program, variant));
    let pending: Vec<Job> = jobs.filter(|job| is_retried(job) || !job.is_done(&folder)).collect();
    let [programs, variants, pending_count] =
        [plan.programs.len(), plan.variants.len(), pending.len()].map(|n| n as u64);
    terminal::say(&format!(
        "{} of {} runs to do (programs: {programs}, variants: {variants})",
        count(pending_count),
        count(programs * variants)
    ));
    if options.dry_run {
        return Ok(ExitCode::SUCCESS);
    }
    prepare(&plan, &pending, &folder).with_context(|| format!("cannot write in {}", shown.display()))?;
    let at_once = options.jobs.map(NonZeroUsize::get);
    if options.slurm && !pending.is_empty() {
        slurm::run(&pending, &folder, at_once, &options.sbatch)?;
    } else {
        run_here(&pending, &folder, at_once.unwrap_or_else(cores))?;
    }
    let speedups = results::write(&plan, &folder)?;
    print(speedups.table())?;
    speedups.failures.iter().take(LISTED_FAILURES).for_each(|failure| terminal::say(&format!("error: {failure}")));
    terminal::say(&format!("the table is in {}", shown.join(results::TABLE).display()));
    Ok(if speedups.failures.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, NonZeroUsize::get)
}

/// Writes the resolved configurations, and forgets the results that are to be redone.
fn prepare(plan: &Plan, pending: &[Job], folder: &Path) -> std::io::Result<()> {
    ["configs", "runs"].iter().try_for_each(|part| fs::create_dir_all(folder.join(part)))?;
    for variant in plan.variants.iter().filter(|variant| !folder.join(variant.file()).exists()) {
        write_atomically(&folder.join(variant.file()), |out| out.write_all(variant.config.to_toml().as_bytes()))?;
    }
    let mut stale =
        pending.iter().filter(|job| matches!(job.outcome(folder), Some(Outcome::Failed(_) | Outcome::TimedOut(_))));
    stale.try_for_each(|job| fs::remove_file(folder.join(job.file("result"))))
}

fn run_here(jobs: &[Job], folder: &Path, at_once: usize) -> Result<()> {
    let (next, (sender, receiver)) = (&AtomicUsize::new(0), mpsc::channel());
    std::thread::scope(|scope| {
        for sender in vec![sender; at_once.min(jobs.len())] {
            // A worker stops when nobody listens any more.
            scope.spawn(move || {
                while jobs.get(next.fetch_add(1, Relaxed)).is_some_and(|job| sender.send(job.run(folder)).is_ok()) {}
            });
        }
        let (receiver, progress, mut done) = (receiver, ProgressLine::new(true), 0);
        loop {
            progress.show("runs", done, jobs.len() as u64);
            match receiver.recv_timeout(Duration::from_millis(250)) {
                Ok(result) => done += result.map(|()| 1)?,
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => break,
            }
        }
        progress.clear();
        Ok(())
    })
}
