//! The launcher's side of a run: the private folder, and the report at the end.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use tempfile::TempDir;

use super::{Budget, Journal, Journals, Ledger, SessionError, Settings, failed_to, summary, terminal, trace};
use crate::tools;

/// The variable that names the run's folder to its processes.
pub const RUN_VARIABLE: &str = "WARPSIM_RUN";

const PREFIX: &str = "warpsim-run-";
const SETTINGS: &str = "settings.json";

/// A run in progress. Dropping it removes its folder.
pub struct Run {
    folder: TempDir,
    /// The folder, locked for as long as its launcher lives.
    _lock: File,
    settings: Settings,
    ledger: Ledger,
    journals: Journals,
}

impl Run {
    pub fn start(settings: &Settings) -> Result<Run, SessionError> {
        let create = || -> io::Result<(TempDir, File)> {
            let folder = private_folder()?;
            let lock = File::open(folder.path())?;
            // Where the file system has no such locks, no run can take this one for abandoned either.
            let _ = lock.lock();
            fs::write(folder.path().join(SETTINGS), serde_json::to_vec(settings)?)?;
            remove_abandoned(lock.metadata()?.uid());
            Ok((folder, lock))
        };
        let place = format!("create the run's folder in {} (TMPDIR chooses another)", std::env::temp_dir().display());
        let (folder, _lock) = create().map_err(failed_to(place))?;
        let (settings, ledger, journals) = open(folder.path())?;
        Ok(Run { folder, _lock, settings, ledger, journals })
    }

    /// The settings and the memory of the run that this process is in, if any. Looking does not join it.
    pub fn observe() -> Option<Result<(Settings, Budget), SessionError>> {
        Some(open(&folder_from_env()?).map(|(settings, ledger, _)| {
            let budget = Budget::new(Arc::new(ledger), settings.config.memory.size.0);
            (settings, budget)
        }))
    }

    /// The value for [`RUN_VARIABLE`].
    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// Whether any process has made a CUDA call.
    pub fn was_joined(&self) -> bool {
        self.ledger.processes.load(Relaxed) > 0
    }

    /// Writes the statistics and prints the summary. Returns whether warpsim did all that was asked and found no bug.
    pub fn finish(self, cut_short: bool) -> bool {
        self.ledger.partial.fetch_or(cut_short, Relaxed);
        report(&self.settings, &self.ledger, &self.journals, Some(self.folder.path()))
    }
}

pub(super) fn private_folder() -> io::Result<TempDir> {
    tempfile::Builder::new().prefix(PREFIX).permissions(Permissions::from_mode(0o700)).tempdir()
}

pub(super) fn folder_from_env() -> Option<PathBuf> {
    std::env::var_os(RUN_VARIABLE).filter(|folder| !folder.is_empty()).map(PathBuf::from)
}

pub(super) fn open(folder: &Path) -> Result<(Settings, Ledger, Journals), SessionError> {
    let open = || -> io::Result<_> {
        let settings: Settings = serde_json::from_slice(&fs::read(folder.join(SETTINGS))?)?;
        let file = File::options().read(true).write(true).create(true).truncate(false).open(folder.join("ledger"))?;
        let journals = Journals::new(&settings, |name| Journal::open(&folder.join(name)))?;
        Ok((settings, Ledger::map(file)?, journals))
    };
    open().map_err(failed_to(format!(
        "use the run's folder {}, which lasts only as long as `warpsim run`",
        folder.display()
    )))
}

pub(super) fn report(settings: &Settings, ledger: &Ledger, journals: &Journals, folder: Option<&Path>) -> bool {
    let partial = ledger.partial.load(Relaxed);
    if let Some(text) = summary::render(&ledger.kernels, settings, partial).filter(|_| !settings.quiet) {
        terminal::say(&text);
    }
    let say = |text: &str| {
        if !settings.quiet || text.starts_with("error") {
            terminal::say(text);
        }
    };
    ledger.failed.fetch_or(!folder.is_none_or(|folder| tools::report(&settings.tools, folder, &say)), Relaxed);
    let written = |path: &Path, outcome: io::Result<()>| {
        if let Err(cause) = outcome {
            terminal::say(&format!("error: cannot write {}: {cause}", path.display()));
            ledger.failed.store(true, Relaxed);
        }
    };
    if let (Some(path), Some(journal)) = (&settings.stats, &journals.stats) {
        written(path, journal.export(path, &settings.config, partial));
    }
    if let (Some(path), Some(journal)) = (&settings.trace, &journals.trace) {
        written(path, trace::export(journal, path));
    }
    if let (Some(path), Some(journal)) = (&settings.gpgpusim_log, &journals.stats) {
        written(path, journal.export_gpgpusim_log(path));
    }
    !ledger.failed.load(Relaxed)
}

/// Removes this user's folders whose launcher was killed. A folder is locked before its settings are written.
fn remove_abandoned(user: u32) {
    let entries = fs::read_dir(std::env::temp_dir()).into_iter().flatten().flatten();
    for entry in entries.filter(|entry| entry.file_name().as_encoded_bytes().starts_with(PREFIX.as_bytes())) {
        let path = entry.path();
        let is_ours = entry.metadata().is_ok_and(|found| found.is_dir() && found.uid() == user);
        if is_ours && path.join(SETTINGS).exists() && File::open(&path).is_ok_and(|folder| folder.try_lock().is_ok()) {
            // Another launcher may be removing it too.
            let _ = fs::remove_dir_all(path);
        }
    }
}
