//! The source lines at which each kernel waits most.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use maud::{Markup, html};
use sim_core::session::terminal::count;
use sim_core::stats::{LineStats, simt_efficiency};

use super::kernel::Kernel;
use super::{percent, table};

const SHOWN: usize = 15;
const MAX_SOURCE_BYTES: u64 = 16 << 20;
const QUOTED_CHARACTERS: usize = 56;

/// The statistics name the files, and a report is passed around, so only what looks like source is quoted.
const SOURCE_ENDINGS: [&str; 12] = ["cu", "cuh", "c", "cc", "cpp", "cxx", "h", "hh", "hpp", "inl", "py", "ptx"];

pub fn render(kernels: &[&Kernel]) -> Markup {
    let mut sources = HashMap::new();
    let header = ["source", "line", "stalls", "warp instr.", "SIMT", "uncoalesced", "conflicts"];
    let mut rows = |kernel: &Kernel| {
        let mut by_place: BTreeMap<(&str, u32), Vec<&LineStats>> = BTreeMap::new();
        for line in kernel.timed().flat_map(|timed| &timed.lines) {
            by_place.entry((&line.file, line.line)).or_default().push(line);
        }
        let sum = |launches: &[&LineStats], field: fn(&LineStats) -> u64| {
            launches.iter().fold(0, |sum: u64, line| sum.saturating_add(field(line)))
        };
        let all_stalls: f64 = by_place.values().map(|launches| sum(launches, |line| line.stall_cycles) as f64).sum();
        let mut places: Vec<_> = by_place.into_iter().collect();
        places.sort_by_cached_key(|(_, launches)| std::cmp::Reverse(sum(launches, |line| line.stall_cycles)));
        places.truncate(SHOWN);
        places.sort_by_key(|&(place, _)| place);
        let row = |((file, number), launches): ((&str, u32), Vec<&LineStats>)| {
            let source: &String =
                sources.entry(file.to_owned()).or_insert_with(|| read(Path::new(file)).unwrap_or_default());
            let text = source.lines().nth((number as usize).wrapping_sub(1)).unwrap_or_default();
            let warps = sum(&launches, |line| line.warp_instructions);
            vec![
                text.trim().chars().take(QUOTED_CHARACTERS).collect(),
                format!("{}:{number}", file.rsplit('/').next().unwrap_or(file)),
                percent(sum(&launches, |line| line.stall_cycles) as f64 / all_stalls.max(1.0)),
                count(warps),
                percent(simt_efficiency(warps, sum(&launches, |line| line.thread_instructions))),
                count(sum(&launches, |line| line.uncoalesced)),
                count(sum(&launches, |line| line.bank_conflicts)),
            ]
        };
        places.into_iter().map(row).collect::<Vec<_>>()
    };
    let tables: Vec<_> =
        kernels.iter().map(|kernel| (&kernel.label, rows(kernel))).filter(|(_, rows)| !rows.is_empty()).collect();
    html! {
        @if tables.is_empty() {
            p { "Build the program with -lineinfo to see its source lines here." }
        } @else {
            p { "Low SIMT means divergence. Uncoalesced counts the sectors that packed accesses would not have needed, and conflicts the extra passes through the shared-memory banks." }
        }
        @for (label, rows) in tables { h3 { (label) } div.source { (table(&header, rows)) } }
    }
}

fn read(path: &Path) -> Option<String> {
    let is_source = SOURCE_ENDINGS.contains(&path.extension()?.to_str()?);
    path.metadata().ok().filter(|found| is_source && found.is_file() && found.len() <= MAX_SOURCE_BYTES)?;
    Some(String::from_utf8_lossy(&std::fs::read(path).ok()?).into_owned())
}
