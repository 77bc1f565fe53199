//! The timeline of a run in the Trace Event format, which Perfetto opens.
//!
//! Each device of each process is one "process" of the trace, with tracks for its streams, its copies and its SMs.
//! Times are simulated, and each process's start at 0.

use std::io::{self, Write};
use std::ops::Range;
use std::path::Path;

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use serde_json::{Value, json};

use super::terminal::short_name;
use super::{Journal, MAX_DEVICES};
use crate::config::Hertz;
use crate::stats::{KernelStats, write_atomically};

/// The events of one record in the journal.
const BATCH: usize = 4096;

/// In the order in which they are shown.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Track {
    Stream(u64),
    Copies,
    Sm(u32),
}

/// One process's part of the trace.
pub(super) struct Trace {
    process: u32,
    clock: Hertz,
    rows: Mutex<Rows>,
}

/// Slices in one row may not overlap, so a track has as many rows as it ever had slices at once.
#[derive(Default)]
struct Rows {
    /// By device and track: each row's id, and the cycle from which it is free.
    by_track: FxHashMap<(u32, Track), Vec<(u32, u64)>>,
    made: u32,
}

impl Trace {
    pub fn new(process: u32, clock: Hertz) -> Trace {
        Trace { process, clock, rows: Mutex::default() }
    }

    pub fn launch(&self, journal: &Journal, stats: &KernelStats) -> io::Result<()> {
        let Some(timed) = &stats.timed else { return Ok(()) };
        let (name, start, mut events) = (short_name(&stats.name), timed.start_cycle, Vec::new());
        let details = json!({
            "kernel": stats.name, "launch": stats.launch, "grid": stats.grid, "block": stats.block,
            "cycles": timed.cycles, "ipc": timed.ipc, "bound": timed.bound,
        });
        self.slice(
            &mut events,
            (stats.device, Track::Stream(stats.stream)),
            &name,
            start..start + timed.cycles,
            details,
        );

        let mut count = |what: &str, cycle: u64, value: f64| {
            let (name, time) = (format!("{what} of stream {}", stats.stream), self.microseconds(start + cycle));
            events
                .push(json!({"ph": "C", "pid": self.pid(stats.device), "name": name, "ts": time, "args": {"": value}}));
        };
        count("DRAM GB/s", 0, timed.dram.bytes as f64 / self.clock.seconds(timed.cycles.max(1)) / 1e9);
        timed.intervals().for_each(|(cycles, ipc)| count("IPC", cycles.start, ipc));
        ["DRAM GB/s", "IPC"].into_iter().for_each(|what| count(what, timed.cycles, 0.0));

        for block in &timed.blocks {
            if events.len() >= BATCH {
                journal.append(self.process, 0, &std::mem::take(&mut events))?;
            }
            let details = json!({"launch": stats.launch, "block": block.index});
            self.slice(&mut events, (stats.device, Track::Sm(block.sm)), &name, block.cycles.clone(), details);
        }
        journal.append(self.process, 0, &events)
    }

    pub fn copy(&self, journal: &Journal, device: u32, what: &str, bytes: u64, cycles: Range<u64>) -> io::Result<()> {
        let mut events = Vec::new();
        self.slice(&mut events, (device, Track::Copies), what, cycles, json!({"bytes": bytes}));
        journal.append(self.process, 0, &events)
    }

    fn pid(&self, device: u32) -> u32 {
        1 + self.process * MAX_DEVICES + device
    }

    /// In whole nanoseconds, as viewers keep them, so that rounding cannot make neighbours overlap.
    fn nanoseconds(&self, cycle: u64) -> u64 {
        (self.clock.seconds(cycle) * 1e9).round() as u64
    }

    fn microseconds(&self, cycle: u64) -> f64 {
        self.nanoseconds(cycle) as f64 / 1e3
    }

    fn slice(
        &self,
        events: &mut Vec<Value>,
        (device, track): (u32, Track),
        name: &str,
        cycles: Range<u64>,
        details: Value,
    ) {
        let (Rows { by_track, made }, pid) = (&mut *self.rows.lock(), self.pid(device));
        let rows = by_track.entry((device, track)).or_default();
        let row = rows.iter().position(|&(_, free)| free <= cycles.start).unwrap_or_else(|| {
            *made += 1;
            let (title, order) = match track {
                Track::Stream(number) => (format!("stream {number}"), 0),
                Track::Copies => ("copies".into(), 1),
                Track::Sm(number) => (format!("SM {number}"), 2 + number),
            };
            // Viewers sort rows by id. A row's id must also differ from every process's.
            let tid = (1 + order) << 20 | *made & 0xf_ffff;
            let process = format!("GPU {device} of process {}", self.process);
            for (kind, name) in [("process_name", process), ("thread_name", title)] {
                events.push(json!({"ph": "M", "pid": pid, "tid": tid, "name": kind, "args": {"name": name}}));
            }
            rows.push((tid, 0));
            rows.len() - 1
        });
        rows[row].1 = cycles.end;
        let length = self.nanoseconds(cycles.end).saturating_sub(self.nanoseconds(cycles.start)) as f64 / 1e3;
        let (tid, time) = (rows[row].0, self.microseconds(cycles.start));
        events
            .push(json!({"ph": "X", "pid": pid, "tid": tid, "name": name, "ts": time, "dur": length, "args": details}));
    }
}

/// Joins the lists of events that all processes have left.
pub(super) fn export(journal: &Journal, path: &Path) -> io::Result<()> {
    let records = journal.read()?;
    write_atomically(path, |out: &mut dyn Write| {
        write!(out, "{{\"displayTimeUnit\": \"ns\", \"traceEvents\": [")?;
        for (index, list) in records.iter().enumerate() {
            let list = list?;
            writeln!(out, "{}", if index == 0 { "" } else { "," })?;
            out.write_all(&list[1..list.len() - 1])?;
        }
        writeln!(out, "\n]}}")
    })
}
