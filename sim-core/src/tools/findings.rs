//! Carries findings from the processes of a run to its end, folding repeats.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use indexmap::IndexMap;
use parking_lot::Mutex;
use rustc_hash::FxHashSet;

use super::{Finding, Kind, Options, sarif, write_output};
use crate::session::terminal;

/// One finding to a line, as JSON.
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
            let line = serde_json::to_string(finding)? + "\n";
            File::options().create(true).append(true).open(folder.join(FILE))?.write_all(line.as_bytes())
        };
        folder.map_or(Ok(()), append).map_err(|cause| say(&format!("error: cannot record a finding: {cause}"))).is_err()
            || counts
    }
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
    let mut folded = IndexMap::<_, Finding>::new();
    // A process that was killed may have left half a line.
    for finding in text.lines().filter_map(|line| serde_json::from_str::<Finding>(line).ok()) {
        folded.entry(finding.identity()).and_modify(|first| first.count += finding.count).or_insert(finding);
    }
    let (hidden, found): (Vec<_>, Vec<_>) =
        folded.into_values().partition(|finding| options.suppressions.hide(finding));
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
