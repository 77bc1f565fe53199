//! The summary of coverage for a terminal.

use super::model::{Coverage, File, Ratio};
use crate::session::terminal;
use crate::tools::source;

/// The most runs of lines that a list shows. The files have them all.
const SHOWN: usize = 24;

pub(super) fn render(coverage: &Coverage) -> String {
    if coverage.files.is_empty() {
        return "warning: there is no coverage to report, since no process that used CUDA had device code of its own"
            .to_owned();
    }
    let ratios: [fn(&File) -> Ratio; 3] = [File::line_ratio, File::branch_ratio, File::function_ratio];
    let row = |name: &str, ratios: [Ratio; 3]| {
        [name.to_owned()].into_iter().chain(ratios.map(|ratio| ratio.to_string())).collect()
    };
    let mut rows: Vec<_> = coverage
        .files
        .iter()
        .map(|(path, file)| row(source::relative(path), ratios.map(|ratio| ratio(file))))
        .collect();
    rows.extend((rows.len() > 1).then(|| row("total", ratios.map(|ratio| coverage.total(ratio)))));
    let mut text =
        format!("coverage of device code\n{}", terminal::table(&["file", "lines", "branches", "functions"], rows));
    for (path, file) in &coverage.files {
        let missed = runs(file, |line| file.lines[&line] == 0);
        let diverged = runs(file, |line| file.branches_on(line).any(|branch| branch.diverged));
        for (what, list) in [("never ran", missed), ("diverged within a warp", diverged)] {
            if !list.is_empty() {
                text = format!("{}\n  {}: {what}: {list}", text.trim_end(), source::relative(path));
            }
        }
    }
    text
}

/// The lines that pass a test, as `3, 7-9`. A run may span lines that have no code.
fn runs(file: &File, test: impl Fn(u32) -> bool) -> String {
    let lines: Vec<_> = file.lines.keys().map(|&line| (line, test(line))).collect();
    let runs = lines.chunk_by(|a, b| a.1 == b.1).filter(|run| run[0].1);
    let mut names: Vec<_> = runs
        .map(|run| if let [(first, _), .., (last, _)] = run { format!("{first}-{last}") } else { run[0].0.to_string() })
        .collect();
    if names.len() > SHOWN {
        names.splice(SHOWN.., ["...".to_owned()]);
    }
    names.join(", ")
}
