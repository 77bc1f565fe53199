//! Coverage and bug checks. Each process gathers into a folder of the run, from which [`report`] makes the results.

pub(crate) mod check;
pub(crate) mod coverage;
mod finding;
mod findings;
mod options;
mod sarif;
pub(crate) mod source;
mod suppress;

use std::path::Path;
use std::sync::Arc;

pub(crate) use finding::{Finding, Place};
pub(crate) use findings::Findings;
pub(crate) use options::{Kind, Kinds, Options};

use check::Checker;
use coverage::Recorder;

/// The tools that are at work in one process.
#[derive(Clone, Default)]
pub(crate) struct Tools {
    pub checker: Option<Arc<Checker>>,
    pub recorder: Option<Arc<Recorder>>,
    /// The seed from which a functional run varies the order of warps and blocks.
    pub shuffle: Option<u64>,
}

impl Tools {
    pub fn new(options: &Options, folder: Option<&Path>) -> Tools {
        Tools {
            checker: options.checks.any().then(|| Arc::new(Checker::new(options.checks))),
            recorder: folder.filter(|_| options.wants_coverage()).map(|folder| Arc::new(Recorder::new(folder))),
            shuffle: options.shuffle,
        }
    }
}

/// Merges what all processes of a run have gathered, and writes the files asked for. `say` gets the text for the user.
/// Gives whether all went well and the coverage is high enough.
pub(crate) fn report(options: &Options, folder: &Path, say: &dyn Fn(&str)) -> bool {
    let outcomes = [findings::report(options, folder, say), coverage::report(options, folder, say)];
    outcomes.into_iter().filter_map(Result::err).map(|why| say(&format!("error: {why}"))).count() == 0
}

/// Writes one of the files that the user asked for.
fn write_output(path: &Path, text: &str) -> Result<(), String> {
    let written = crate::stats::write_atomically(path, |file| file.write_all(text.as_bytes()));
    written.map_err(|cause| format!("cannot write {}: {cause}", path.display()))
}
