//! The tracefile that `lcov` and `genhtml` read, as `geninfo(1)` defines it.

use super::model::{Coverage, File};

/// Branches are numbered from here within their line, so that they never merge with those that gcov found in the same
/// line of a `__host__ __device__` function.
const FIRST_BLOCK: usize = 1000;

pub(super) fn render(coverage: &Coverage) -> String {
    coverage.files.iter().flat_map(|(path, file)| record(path, file)).map(|line| line + "\n").collect()
}

fn record(path: &str, file: &File) -> Vec<String> {
    let mut lines = vec!["TN:".to_owned(), format!("SF:{}", path.replace(['\n', '\r'], " "))];
    // A kernel has the same symbol as its launch stub in the host's data, which the suffix keeps apart. Demanglers
    // show it as a clone.
    lines.extend(file.functions.iter().map(|(name, (line, _))| format!("FN:{line},{name}.device")));
    lines.extend(file.functions.iter().map(|(name, (_, count))| format!("FNDA:{count},{name}.device")));
    lines.extend([format!("FNF:{}", file.function_ratio().all), format!("FNH:{}", file.function_ratio().hit)]);
    for &line in file.lines.keys() {
        for (block, branch) in (FIRST_BLOCK..).zip(file.branches_on(line)) {
            let count = |way: usize| if branch.ways == [0, 0] { "-".to_owned() } else { branch.ways[way].to_string() };
            lines.extend([0, 1].map(|way| format!("BRDA:{line},{block},{way},{}", count(way))));
        }
    }
    lines.extend([format!("BRF:{}", file.branch_ratio().all), format!("BRH:{}", file.branch_ratio().hit)]);
    lines.extend(file.lines.iter().map(|(line, count)| format!("DA:{line},{count}")));
    lines.extend([
        format!("LF:{}", file.line_ratio().all),
        format!("LH:{}", file.line_ratio().hit),
        "end_of_record".to_owned(),
    ]);
    lines
}
