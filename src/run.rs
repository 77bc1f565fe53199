//! `warpsim run`: starts a program with the libraries preloaded, waits for it, and reports.

use std::ffi::OsString;
use std::io::ErrorKind;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Command, ExitCode};

use anyhow::{Context, Result};
use sim_core::session::{RUN_VARIABLE, Run, Settings, terminal};

use crate::{libraries, smi, supervise};

pub const HELP: &str = "\
Each flag has a variable, which the flag overrides: WARPSIM_GPU, WARPSIM_MAX_CYCLES and so on. WARPSIM_SET takes \
several settings with `;` between them.

Standard output is the program's alone. The exit status is the program's too, unless that is 0 and warpsim could \
not do what was asked.

Examples:
  warpsim run -- ./a.out input.dat
  warpsim run --gpu h100 --set sm.count=66 --stats half.json -- ./a.out
  warpsim run --functional --devices 2 -- python train.py
  warpsim run --functional -- gdb ./a.out";

/// What a shell exits with when a program is missing, or cannot be started.
const NOT_FOUND: u8 = 127;
const NOT_EXECUTABLE: u8 = 126;

pub fn run(settings: &Settings, words: &[OsString]) -> Result<ExitCode> {
    let (program, arguments) = words.split_first().context("no program is named")?;
    let libraries = libraries::unpack()?;
    let signals = supervise::Signals::hold();
    let run = Run::start(settings)?;
    let mut command = Command::new(program);
    command.args(arguments).envs(libraries.environment(settings.own_libs)).env(RUN_VARIABLE, run.folder());
    command.env("PATH", path_with_smi(run.folder()).context("cannot put nvidia-smi on the path")?);
    let status = match signals.supervise(&mut command) {
        Ok(status) => status,
        Err(cause) => return Ok(explain(Path::new(program), &cause)),
    };
    if !run.was_joined() && status.success() && settings.stats.is_some() && !settings.quiet {
        terminal::say("note: the program made no CUDA call that warpsim saw, so the statistics are empty");
    }
    let complete = run.finish(status.signal().is_some());
    drop(libraries);
    Ok(match (status.code(), status.signal()) {
        (Some(0), _) if !complete => ExitCode::FAILURE,
        (Some(code), _) => ExitCode::from(code as u8),
        (None, signal) => supervise::die_of(signal.unwrap_or(libc::SIGKILL)),
    })
}

/// The user's `PATH` after a folder in which `nvidia-smi` leads to this program.
fn path_with_smi(run: &Path) -> Result<OsString> {
    let folder = run.join("bin");
    std::fs::create_dir(&folder)?;
    std::os::unix::fs::symlink(std::env::current_exe()?, folder.join(smi::NAME))?;
    let path = std::env::var_os("PATH").unwrap_or("/usr/local/bin:/usr/bin:/bin".into());
    Ok(std::env::join_paths([folder].into_iter().chain(std::env::split_paths(&path)))?)
}

fn explain(program: &Path, cause: &std::io::Error) -> ExitCode {
    let (name, is_bare) = (program.display(), program.components().count() == 1);
    let (status, reason) = match cause.kind() {
        ErrorKind::NotFound if is_bare && program.is_file() => {
            (NOT_FOUND, format!("it is not on the path; write ./{name}"))
        }
        ErrorKind::NotFound if !program.exists() => (NOT_FOUND, "there is no such program".into()),
        _ if program.extension().is_some_and(|ending| ending == "cu") => {
            (NOT_EXECUTABLE, format!("it is a source file; build it first with `nvcc -O2 {name}`"))
        }
        _ => (NOT_EXECUTABLE, cause.to_string()),
    };
    terminal::say(&format!("error: cannot run {name}: {reason}"));
    ExitCode::from(status)
}
