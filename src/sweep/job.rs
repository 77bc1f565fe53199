//! One run of a study, and the files in which it leaves its result.
//!
//! A run is done when its result file exists, which is written last and atomically. Its log doubles as a lock, so
//! that sweeps and Slurm tasks which overlap never do one run twice.

use std::fs::{self, File};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sim_core::session::FLAGS;
use sim_core::stats::{csv, write_atomically};

use crate::supervise;

/// The columns of a launch that add up over a run, beside the counts in its nested tables.
const SUMMED: [&str; 6] =
    ["cycles", "microseconds", "microjoules", "warp_instructions", "thread_instructions", "machine_instructions"];
const NOT_COUNTS: [&str; 4] = ["grid", "block", "occupancy", "host"];

#[derive(Serialize, Deserialize)]
pub struct Job {
    /// The stem of its files. It changes with anything that the result depends on.
    pub name: String,
    /// Relative to the results folder.
    pub config: String,
    pub command: Vec<String>,
    pub directory: PathBuf,
    pub time_limit: Option<f64>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    /// The totals of all launches.
    Finished(csv::Row),
    Failed(String),
    /// The limit in seconds that it passed.
    TimedOut(f64),
    /// By a signal from outside, which says nothing about the run.
    Stopped,
}

impl Job {
    /// One of the run's files, relative to the results folder.
    pub fn file(&self, ending: &str) -> String {
        format!("runs/{}.{ending}", self.name)
    }

    pub fn outcome(&self, folder: &Path) -> Option<Outcome> {
        serde_json::from_slice(&fs::read(folder.join(self.file("result"))).ok()?).ok()
    }

    pub fn is_done(&self, folder: &Path) -> bool {
        match self.outcome(folder) {
            None | Some(Outcome::Stopped) => false,
            Some(Outcome::TimedOut(passed)) => self.time_limit.is_some_and(|limit| limit <= passed),
            Some(_) => true,
        }
    }

    /// Does the run unless it is done. An error is the sweep's own, such as a full disk.
    pub fn run(&self, folder: &Path) -> Result<()> {
        let (path, stats) = (folder.join(self.file("log")), folder.join(self.file("json")));
        let open = || {
            File::options()
                .append(true)
                .create(true)
                .open(&path)
                .with_context(|| format!("cannot write {}", path.display()))
        };
        let lock = open()?;
        // On a file system without locks, overlapping sweeps merely repeat work.
        let _ = lock.lock();
        if self.is_done(folder) {
            return Ok(());
        }
        lock.set_len(0)?;
        let mut command = Command::new(std::env::current_exe()?);
        command.args(["run", "--threads", "1", "--gpu"]).arg(folder.join(&self.config)).arg("--stats").arg(&stats);
        command.arg("--").args(&self.command).current_dir(&self.directory);
        // In a group of its own, a run can be ended as a whole, and Ctrl-C is not mistaken for its failure.
        command.stdin(Stdio::null()).stdout(open()?).stderr(open()?).process_group(0);
        for flag in FLAGS {
            command.env_remove(flag.variable());
        }
        let child = supervise::tie(&mut command, libc::SIGKILL).spawn().context("cannot start warpsim")?;
        let outcome = match wait(child, self.time_limit)? {
            None => Outcome::TimedOut(self.time_limit.unwrap_or_default()),
            Some(status)
                if matches!(status.signal(), Some(libc::SIGINT | libc::SIGTERM | libc::SIGHUP | libc::SIGKILL)) =>
            {
                Outcome::Stopped
            }
            Some(status) if !status.success() => Outcome::Failed(status.to_string().replace("status: ", "status ")),
            Some(_) => totals(&stats)?.map_or(Outcome::Failed("no kernel was timed".into()), Outcome::Finished),
        };
        let result = folder.join(self.file("result"));
        write_atomically(&result, |out| Ok(serde_json::to_writer(out, &outcome)?))
            .with_context(|| format!("cannot write {}", result.display()))
    }
}

/// The child's status, or `None` if it had to be ended.
fn wait(mut child: Child, limit: Option<f64>) -> Result<Option<ExitStatus>> {
    let Some(limit) = limit else { return Ok(Some(child.wait()?)) };
    let started = Instant::now();
    while started.elapsed().as_secs_f64() < limit {
        if let Some(status) = child.try_wait()? {
            return Ok(Some(status));
        }
        std::thread::sleep((started.elapsed() / 16).min(Duration::from_millis(200)));
    }
    supervise::kill_group(&child);
    child.wait()?;
    Ok(None)
}

fn totals(stats: &Path) -> Result<Option<csv::Row>> {
    #[derive(Deserialize)]
    struct Statistics {
        kernels: Vec<Box<serde_json::value::RawValue>>,
    }
    let Statistics { kernels } = serde_json::from_slice(&fs::read(stats)?)?;
    let mut totals = csv::Row::from([("launches".into(), kernels.len().into())]);
    totals.extend(SUMMED.map(|column| (column.into(), 0.into())));
    for launch in kernels {
        for (column, value) in csv::flatten(serde_json::from_str(launch.get())?) {
            let is_count =
                value.is_u64() && column.split_once('.').is_some_and(|(table, _)| !NOT_COUNTS.contains(&table));
            if is_count || SUMMED.contains(&&*column) {
                let total = totals.entry(column).or_insert(0.into());
                let real = Value::from(total.as_f64().unwrap_or(0.0) + value.as_f64().unwrap_or(0.0));
                *total = total.as_u64().zip(value.as_u64()).map_or(real, |(sum, more)| (sum + more).into());
            }
        }
    }
    Ok((totals["cycles"] != 0).then_some(totals))
}
