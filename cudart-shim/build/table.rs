//! Reads the tables in `exports/`, from which the dispatch table, the libraries and the support page are all made.
//!
//! A line is a function's name, its versions (`10.1-` or `4-12`), then optionally the suffix of its per-thread twin
//! (`+ptsz`) and the Rust function that implements it, if that has another name (`=other`). A line in brackets says
//! how well the functions below it are supported.

/// Each runtime's soname after `libcudart.so.`, and the last version that had it. Unversioned imports bind to the first.
pub const RUNTIMES: [(&str, u32); 17] = [
    ("4", 4000),
    ("5.0", 5000),
    ("5.5", 5050),
    ("6.0", 6000),
    ("6.5", 6050),
    ("7.0", 7000),
    ("7.5", 7050),
    ("8.0", 8000),
    ("9.0", 9000),
    ("9.1", 9010),
    ("9.2", 9020),
    ("10.0", 10000),
    ("10.1", 10010),
    ("10.2", 10020),
    ("11.0", 11080),
    ("12", 12090),
    ("13", 13000),
];

pub struct Row {
    pub name: &'static str,
    pub driver: bool,
    /// For the driver, which exports every name, the start is when `cuGetProcAddress` began to choose this one.
    pub versions: std::ops::RangeInclusive<u32>,
    pub twin: Option<&'static str>,
    /// Absent for a function that is refused.
    pub function: Option<&'static str>,
    /// The heading that the line stands under: `works`, or a status and a reason, as in `refused: WHY`.
    pub support: &'static str,
}

/// The runtime's functions, then the driver's.
pub fn rows() -> Vec<Row> {
    let mut rows = Vec::new();
    for (text, driver) in
        [(include_str!("../exports/runtime.txt"), false), (include_str!("../exports/driver.txt"), true)]
    {
        let mut support = "";
        for line in text.lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
            match line.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
                Some(heading) => support = heading,
                None => {
                    rows.push(row(line, driver, support).unwrap_or_else(|| panic!("cannot read the export `{line}`")))
                }
            }
        }
    }
    rows
}

fn row(line: &'static str, driver: bool, support: &'static str) -> Option<Row> {
    let mut words = line.split_whitespace();
    let (name, (first, last)) = (words.next()?, words.next()?.split_once('-')?);
    let option = |mark| words.clone().find_map(|word| word.strip_prefix(mark));
    let version = |text: &str, default_minor| {
        let (major, minor) = text.split_once('.').unwrap_or((text, default_minor));
        Some(major.parse::<u32>().ok()? * 1000 + minor.parse::<u32>().ok()? * 10)
    };
    let versions = version(first, "0")?..=if last.is_empty() { u32::MAX } else { version(last, "99")? };
    let function = (!support.starts_with("refused:")).then(|| option('=').unwrap_or(name));
    Some(Row { name, driver, versions, twin: option('+'), function, support })
}

/// What an export tells the core in `eax`: its row, its runtime's place in [`RUNTIMES`], and whether it is a twin.
pub const fn code(row: usize, runtime: usize, twin: bool) -> u32 {
    (row as u32) << 8 | (runtime as u32) << 1 | twin as u32
}
