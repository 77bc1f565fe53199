//! Carries findings from the processes of a run to its end, folding repeats.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use indexmap::IndexMap;
use parking_lot::Mutex;
use rustc_hash::FxHashSet;

use super::{Finding, Kind, Options, sarif, write_output};
use crate::session::terminal;

/// One finding to a line, as JSON, after whether the user has seen it.
const FILE: &str = "findings";

/// One process's findings.
#[derive(Default)]
pub(crate) struct Findings {
    shown: Mutex<FxHashSet<(Kind, String, Vec<String>)>>,
}

impl Findings {
    /// Records a finding, and shows it unless it is a repeat. Gives whether it counts, which a suppressed one does not.
    pub fn add(&self, finding: &Finding, options: &Options, folder: Option<&Path>, say: &dyn Fn(&str)) -> bool {
        let counts = !options.suppressions.hide(finding);
        if counts && self.shown.lock().insert(finding.identity()) {
            say(&finding.to_string());
        }
        let append = |folder: &Path| -> io::Result<()> {
            let line = serde_json::to_string(&(options.stderr == stderr_identity(), finding))? + "\n";
            File::options().create(true).append(true).open(folder.join(FILE))?.write_all(line.as_bytes())
        };
        folder.map_or(Ok(()), append).map_err(|cause| say(&format!("error: cannot record a finding: {cause}"))).is_err()
            || counts
    }
}

/// Tells one standard error from another. A test runner gives its tests their own, and may hide what they print.
pub(super) fn stderr_identity() -> Option<(u64, u64)> {
    let file = File::from(io::stderr().as_fd().try_clone_to_owned().ok()?);
    file.metadata().ok().map(|found| (found.dev(), found.ino()))
}

pub(super) fn report(options: &Options, folder: &Path, say: &dyn Fn(&str)) -> Result<(), String> {
    if !options.checks.any() {
        return Ok(());
    }
    let text = match fs::read_to_string(folder.join(FILE)) {
        Err(cause) if cause.kind() != io::ErrorKind::NotFound => {
            return Err(format!("cannot read the findings: {cause}"));
        }
        text => text.unwrap_or_default(),
    };
    let mut folded = IndexMap::<_, (bool, Finding)>::new();
    // A process that was killed may have left half a line.
    for (seen, finding) in text.lines().filter_map(|line| serde_json::from_str::<(bool, Finding)>(line).ok()) {
        let entry =
            folded.entry(finding.identity()).or_insert_with(|| (false, Finding { count: 0, ..finding.clone() }));
        (entry.0, entry.1.count) = (entry.0 | seen, entry.1.count + finding.count);
    }
    let (hidden, found): (Vec<_>, Vec<_>) =
        folded.into_values().partition(|(_, finding)| options.suppressions.hide(finding));
    found.iter().filter(|(seen, _)| !seen).for_each(|(_, finding)| say(&finding.to_string()));
    let found: Vec<_> = found.into_iter().map(|(_, finding)| finding).collect();
    let suppressed = if hidden.is_empty() { String::new() } else { format!(" ({} suppressed)", hidden.len()) };
    let row = |finding: &Finding| {
        let place = finding.places.first().map(super::Place::position).unwrap_or_default();
        vec![format!("{} at {place}", finding.kind), terminal::count(finding.count)]
    };
    say(&match found.len() {
        0 => format!("note: the checks found nothing{suppressed}"),
        count => {
            format!("findings: {count}{suppressed}\n{}", terminal::table(&["finding", "times"], found.iter().map(row)))
        }
    });
    options.sarif.as_ref().map_or(Ok(()), |path| write_output(path, &sarif::render(&found)))
}
