//! The table at the end of a run: a line for each kernel, with its launches folded together.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::Settings;
use super::ledger::Text;
use super::terminal::{self, count, short_name};
use crate::stats::{KernelStats, simt_efficiency};

/// Kernels beyond this many share the last row.
const ROWS: usize = 2048;
/// The most kernels that get a line.
const SHOWN: usize = 12;
/// Occupancy is summed in whole parts of this.
const PARTS: f64 = 10_000.0;

/// The totals of each kernel over all processes, in order of first launch.
#[repr(C)]
pub(super) struct Kernels {
    /// The hash of each row's name, or 0 for a free row.
    keys: [AtomicU64; ROWS],
    rows: [Row; ROWS],
}

#[repr(C)]
struct Row {
    name: Text<96>,
    launches: AtomicU64,
    warp_instructions: AtomicU64,
    thread_instructions: AtomicU64,
    /// The rest covers timed launches only.
    timed_instructions: AtomicU64,
    cycles: AtomicU64,
    occupied_cycles: AtomicU64,
    longest: AtomicU64,
    /// What bounds the longest launch.
    bound: Text<32>,
}

/// One process's memory of which row is whose.
#[derive(Default)]
pub(super) struct Tally(Mutex<FxHashMap<u64, usize>>);

impl Tally {
    pub fn add(&self, kernels: &Kernels, stats: &KernelStats) {
        let mut hasher = DefaultHasher::new();
        stats.name.hash(&mut hasher);
        let key = hasher.finish() | 1;
        let index = *self.0.lock().entry(key).or_insert_with(|| {
            let claims =
                |slot: &AtomicU64| slot.compare_exchange(0, key, Relaxed, Relaxed).err().is_none_or(|held| held == key);
            let index = kernels.keys[..ROWS - 1].iter().position(claims);
            let name = index.map_or("(other kernels)".into(), |_| short_name(&stats.name));
            kernels.rows[index.unwrap_or(ROWS - 1)].name.set(&name);
            index.unwrap_or(ROWS - 1)
        });
        let row = &kernels.rows[index];
        row.launches.fetch_add(1, Relaxed);
        row.warp_instructions.fetch_add(stats.warp_instructions, Relaxed);
        row.thread_instructions.fetch_add(stats.thread_instructions, Relaxed);
        if let Some(timed) = &stats.timed {
            row.timed_instructions.fetch_add(stats.thread_instructions, Relaxed);
            row.cycles.fetch_add(timed.cycles, Relaxed);
            row.occupied_cycles.fetch_add((timed.cycles as f64 * timed.occupancy.achieved * PARTS) as u64, Relaxed);
            if row.longest.fetch_max(timed.cycles, Relaxed) < timed.cycles {
                row.bound.set(&timed.bound.to_string());
            }
        }
    }
}

impl Row {
    fn cells(&self, settings: &Settings) -> Vec<String> {
        let (threads, cycles) = (self.thread_instructions.load(Relaxed), self.cycles.load(Relaxed));
        let percent = |share: f64| format!("{:.0}%", 100.0 * share);
        let per_cycle = |total: &AtomicU64| total.load(Relaxed) as f64 / cycles as f64;
        let mut cells = vec![
            self.name.get(),
            count(self.launches.load(Relaxed)),
            count(threads),
            percent(simt_efficiency(self.warp_instructions.load(Relaxed), threads)),
        ];
        if cycles > 0 {
            cells.extend([
                count(cycles),
                terminal::duration(settings.config.clock.core.seconds(cycles)),
                format!("{:.1}", per_cycle(&self.timed_instructions)),
                percent(per_cycle(&self.occupied_cycles) / PARTS),
                self.bound.get(),
            ]);
        }
        cells
    }
}

/// The summary's text, unless nothing was launched.
pub(super) fn render(kernels: &Kernels, settings: &Settings, partial: bool) -> Option<String> {
    let taken = kernels.keys.iter().take_while(|key| key.load(Relaxed) != 0).count();
    let mut rows: Vec<&Row> = kernels.rows[..=taken].iter().filter(|row| row.launches.load(Relaxed) > 0).collect();
    let total = |field: fn(&Row) -> &AtomicU64| rows.iter().map(|row| field(row).load(Relaxed)).sum::<u64>();
    let (launches, cycles) = (total(|row| &row.launches), total(|row| &row.cycles));
    let launches = match launches {
        0 => return None,
        1 => "1 launch".into(),
        many => format!("{} launches", count(many)),
    };
    let mut header = vec!["kernel", "launches", "instructions", "SIMT"];
    let mut extent = "functional".into();
    if cycles > 0 {
        header.extend(["cycles", "time", "IPC", "occupancy", "bound by"]);
        extent = format!("{} of kernel time", terminal::duration(settings.config.clock.core.seconds(cycles)));
    }
    let hidden = rows.len().saturating_sub(SHOWN);
    if hidden > 0 {
        rows.sort_by_key(|row| std::cmp::Reverse((row.cycles.load(Relaxed), row.thread_instructions.load(Relaxed))));
    }
    let table = terminal::table(&header, rows.iter().take(SHOWN).map(|row| row.cells(settings)));
    let cut = if partial { " (partial: the run was cut short)" } else { "" };
    let rest = if hidden > 0 {
        format!("\n  and {hidden} more with less work; --stats FILE lists all")
    } else {
        String::new()
    };
    Some(format!("{launches} on {}, {extent}{cut}\n{table}{rest}", settings.config.name))
}

#[cfg(test)]
mod tests {
    use super::super::Ledger;
    use super::*;
    use crate::config::Config;
    use crate::stats::{Bound, OccupancyStats, Timed};

    fn launch(name: &str, cycles: u64, bound: Bound) -> KernelStats {
        let occupancy = OccupancyStats { achieved: 0.5, ..OccupancyStats::default() };
        let timed = Some(Timed { cycles, bound, occupancy, ..Timed::default() });
        KernelStats {
            name: name.into(),
            warp_instructions: 1000,
            thread_instructions: 24_000,
            timed,
            ..Default::default()
        }
    }

    fn summary(launches: impl IntoIterator<Item = KernelStats>) -> Option<String> {
        let ledger = Ledger::private();
        // Each launch comes as if from another process.
        launches.into_iter().for_each(|stats| Tally::default().add(&ledger.kernels, &stats));
        render(&ledger.kernels, &Settings::new(Config::load("gtx480", &[]).unwrap()), false)
    }

    #[test]
    fn repeated_launches_fold_into_one_line() {
        let scale = "void scale<float>(float*, int)";
        let text = summary([
            launch(scale, 6300, Bound::Dram),
            launch("sum", 70, Bound::Alu),
            launch(scale, 700, Bound::Launch),
        ]);
        let lines: Vec<String> =
            text.unwrap().lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect();
        assert_eq!(lines[0], "3 launches on gtx480, 10.1 us of kernel time");
        assert_eq!(lines[2], "scale<float> 2 48,000 75% 7,000 10.0 us 6.9 50% DRAM bandwidth");
        assert_eq!((lines.len(), summary([])), (4, None));
    }

    #[test]
    fn many_kernels_leave_the_longest_few() {
        let text = summary((1..=ROWS as u64 + 9).map(|n| launch(&format!("k{n}"), n, Bound::Alu))).unwrap();
        assert!(
            text.starts_with("2,057 launches") && text.contains("(other kernels)") && text.contains("k2047 "),
            "{text}"
        );
        assert_eq!(text.lines().count(), SHOWN + 3);
    }
}
