//! What the processes of one run share: its settings, the devices' memory, and the record of what happened.
//!
//! The launcher holds a [`Run`], whose private folder the variable [`RUN_VARIABLE`] names. Each process that uses
//! CUDA joins it as a [`Session`]. A process may die at any moment, so nothing that it records waits in a buffer.
//! A process without a launcher keeps the same state to itself, and reports when it ends.

mod budget;
mod journal;
mod ledger;
mod run;
mod settings;
mod summary;
#[doc(hidden)]
pub mod terminal;
mod trace;

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

pub use settings::Settings;
#[doc(hidden)]
pub use {
    budget::{Budget, Holder, OutOfMemory},
    run::{RUN_VARIABLE, Run},
    settings::{FLAGS, Flag},
};

use crate::config::ConfigError;
use crate::stats::{Entry, KernelStats};
use crate::tools::{Finding, Findings};
use journal::{Journal, Journals};
use ledger::Ledger;
use settings::MAX_DEVICES;
use summary::Tally;
use terminal::ProgressLine;
use trace::Trace;

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum SessionError {
    #[error(transparent)]
    Config(#[from] ConfigError),
    #[error("{place}: {message}")]
    Setting { place: String, message: String },
    #[error("cannot {action}: {cause}")]
    Io { action: String, cause: std::io::Error },
}

fn failed_to(action: impl Into<String>) -> impl FnOnce(std::io::Error) -> SessionError {
    |cause| SessionError::Io { action: action.into(), cause }
}

/// One process's part in a run.
#[doc(hidden)]
pub struct Session {
    pub settings: Settings,
    pub budget: Budget,
    ledger: Arc<Ledger>,
    tally: Tally,
    findings: Findings,
    trace: Trace,
    journals: Journals,
    progress: ProgressLine,
    /// The process's number in the run.
    number: u32,
    role: Role,
}

enum Role {
    /// A launcher owns this folder, and reports.
    Member(PathBuf),
    /// The process with this id reports when it ends. Its forked children do not. Tools need a folder even so.
    Alone(u32, Option<PathBuf>),
    /// Nothing is reported.
    Detached,
}

impl Session {
    /// Joins the run that the environment names, or else starts one from the `WARPSIM_*` variables.
    pub fn from_env() -> Result<Session, SessionError> {
        let Some(folder) = run::folder_from_env() else {
            let settings = Settings::from_flags(|_| Vec::new())?;
            let journals =
                Journals::new(&settings, |_| Journal::unnamed()).map_err(failed_to("create a temporary file"))?;
            let folder =
                settings.tools.needs_folder().then(|| run::private_folder().map(tempfile::TempDir::keep)).transpose();
            let role = Role::Alone(std::process::id(), folder.map_err(failed_to("create a temporary folder"))?);
            return Ok(Session::new(settings, Ledger::private(), journals, role));
        };
        Session::join(folder)
    }

    /// Joins the run that owns a folder.
    pub fn join(folder: PathBuf) -> Result<Session, SessionError> {
        let (settings, mut ledger, journals) = run::open(&folder)?;
        ledger.claim_seat().map_err(failed_to("join the run"))?;
        Ok(Session::new(settings, ledger, journals, Role::Member(folder)))
    }

    /// A session that touches no file and prints nothing.
    pub(crate) fn detached(settings: Settings) -> Session {
        Session::new(settings, Ledger::private(), Journals::default(), Role::Detached)
    }

    fn new(settings: Settings, ledger: Ledger, journals: Journals, role: Role) -> Session {
        let (number, ledger) = (ledger.processes.fetch_add(1, Relaxed), Arc::new(ledger));
        Session {
            budget: Budget::new(ledger.clone(), settings.config.memory.size.0),
            tally: Tally::default(),
            findings: Findings::default(),
            progress: ProgressLine::new(!settings.quiet && !matches!(role, Role::Detached)),
            trace: Trace::new(number, settings.config.clock.core),
            number,
            settings,
            ledger,
            journals,
            role,
        }
    }

    /// The private folder in which tools leave what is merged at the end.
    pub(crate) fn folder(&self) -> Option<&Path> {
        match &self.role {
            Role::Member(folder) | Role::Alone(_, Some(folder)) => Some(folder),
            _ => None,
        }
    }

    /// Adds a finished launch to the summary and the statistics.
    pub fn record(&self, stats: KernelStats) {
        self.progress.clear();
        self.tally.add(&self.ledger.kernels, &stats);
        let entry = Entry { process: self.number, stats: &stats };
        self.write(&self.journals.stats, |journal| journal.append(self.number, stats.launch, &entry));
        self.write(&self.journals.trace, |journal| self.trace.launch(journal, &stats));
    }

    /// Adds a copy or a memset to the trace.
    pub(crate) fn record_copy(&self, device: u32, what: &str, bytes: u64, cycles: Range<u64>) {
        self.write(&self.journals.trace, |journal| self.trace.copy(journal, device, what, bytes, cycles));
    }

    fn write(&self, journal: &Option<Journal>, append: impl FnOnce(&Journal) -> std::io::Result<()>) {
        if let Some(Err(cause)) = journal.as_ref().map(append)
            && !self.ledger.partial.swap(true, Relaxed)
        {
            self.fail();
            self.say(&format!("error: cannot keep the run's record: {cause}; TMPDIR chooses the folder"));
        }
    }

    /// Shows and records what a check has found.
    pub(crate) fn found(&self, finding: &Finding) {
        if self.findings.add(finding, &self.settings.tools, self.folder(), &|text| self.say(text)) {
            self.fail();
        }
    }

    /// Tells how many of the running kernel's blocks have ended. A long kernel gets a progress bar on a terminal.
    pub fn progress(&self, name: &str, done: u64, total: u64) {
        self.progress.show(name, done, total);
    }

    /// Prints a message, which may start with `error:`, `warning:` or `note:`, on standard error.
    pub fn say(&self, message: &str) {
        self.progress.clear();
        if !(self.settings.quiet && message.starts_with("note:")) {
            terminal::say(message);
        }
    }

    /// Notes that warpsim could not do what was asked, or found a bug, so that the run ends with a non-zero status.
    pub fn fail(&self) {
        self.ledger.failed.store(true, Relaxed);
    }

    /// [`Session::fail`] for a process that has no session.
    pub fn fail_from_env() {
        if let Some(Ok((_, ledger, _))) = run::folder_from_env().map(|folder| run::open(&folder)) {
            ledger.failed.store(true, Relaxed);
        }
    }

    /// Called as the process ends. Without a launcher, it writes the statistics and prints the summary.
    pub fn finish(&self) {
        if matches!(self.role, Role::Alone(id, _) if id == std::process::id()) {
            run::report(&self.settings, &self.ledger, &self.journals, self.folder());
            self.folder().map(std::fs::remove_dir_all);
        }
    }
}
