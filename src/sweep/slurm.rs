//! Runs a study's jobs as one Slurm job array. The results folder and warpsim must be visible on the nodes.

use std::ffi::OsString;
use std::fs;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use sim_core::session::terminal::{self, ProgressLine};

use super::job::Job;

/// Slurm's default `MaxArraySize` allows this many. A task of a larger study does several runs.
const MAX_TASKS: usize = 1000;
const JOBS: &str = "jobs.json";

/// Submits the jobs and waits for them. `at_once` limits the tasks that run together.
pub fn run(jobs: &[Job], folder: &Path, at_once: Option<usize>, options: &[OsString]) -> Result<()> {
    // Tasks of an interrupted sweep may still be queued, so each submission has a folder of its own.
    let submission = (1..).map(|number| folder.join(format!("slurm/{number}"))).find(|path| !path.exists());
    let submission = submission.context("too many submissions")?;
    fs::create_dir_all(&submission)?;
    fs::write(submission.join(JOBS), serde_json::to_vec(jobs)?)?;
    let tasks = jobs.len().min(MAX_TASKS);
    let words = [&std::env::current_exe()?, Path::new("sweep-task"), folder, &submission].map(quote).join(" ");
    fs::write(submission.join("job.sh"), format!("#!/bin/sh\nexec {words} \"$SLURM_ARRAY_TASK_ID\"\n"))?;

    let array = format!("--array=0-{}{}", tasks - 1, at_once.map(|count| format!("%{count}")).unwrap_or_default());
    let mut sbatch = Command::new("sbatch");
    // The site's options may replace the name and the log, but not the array.
    sbatch
        .arg("--job-name=warpsim")
        .arg(format!("--output={}/%a.log", submission.to_string_lossy().replace('%', "%%")));
    sbatch.args(options).args([&array, "--wait", "--parsable"]).arg(submission.join("job.sh"));
    let mut sbatch = sbatch
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .spawn()
        .context("cannot start sbatch; is Slurm installed?")?;
    let mut answer = String::new();
    BufReader::new(sbatch.stdout.as_mut().context("sbatch has no output")?).read_line(&mut answer)?;
    let id = answer.trim().split(';').next().unwrap_or_default();
    if !id.is_empty() {
        terminal::say(&format!(
            "submitted job {id}, which goes on if this command is interrupted; `scancel {id}` ends it"
        ));
    }
    let (progress, mut pending) = (ProgressLine::new(true), jobs.iter().collect::<Vec<_>>());
    let status = loop {
        if let Some(status) = sbatch.try_wait()? {
            break status;
        }
        // A shared file system is slow to ask, so large studies ask less often.
        std::thread::sleep(Duration::from_millis(250 + 2 * pending.len() as u64));
        pending.retain(|job| !job.is_done(folder));
        progress.show("runs", (jobs.len() - pending.len()) as u64, jobs.len() as u64);
    };
    progress.clear();
    ensure!(!id.is_empty(), "sbatch did not accept the job ({status})");
    if !status.success() {
        terminal::say(&format!("warning: a task of job {id} failed; its log is in {}", submission.display()));
    }
    Ok(())
}

/// Does one task's share of a submission.
pub fn task(folder: &Path, submission: &Path, index: usize) -> Result<()> {
    let jobs =
        fs::read(submission.join(JOBS)).with_context(|| format!("this node cannot read {}", submission.display()))?;
    serde_json::from_slice::<Vec<Job>>(&jobs)?.iter().skip(index).step_by(MAX_TASKS).try_for_each(|job| job.run(folder))
}

fn quote(word: &Path) -> String {
    format!("'{}'", word.to_string_lossy().replace('\'', r"'\''"))
}
