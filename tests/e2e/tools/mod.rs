//! Coverage and bug checks.

mod checks;
mod coverage;

use crate::support::programs;

/// The lines of a source file that carry a comment `// MARK: WORD`, with the word.
fn marked_lines(source: &str, mark: &str) -> Vec<(u32, String)> {
    let text = std::fs::read_to_string(programs(source)).unwrap();
    let word = |line: &str| Some(line.split_once(&format!("// {mark}: "))?.1.trim().to_owned());
    let marked: Vec<_> = (1..).zip(text.lines()).filter_map(|(number, line)| Some((number, word(line)?))).collect();
    assert!(!marked.is_empty(), "{source} has no line marked {mark}");
    marked
}
