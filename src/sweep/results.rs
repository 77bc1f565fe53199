//! A study's table, and its speed-ups over the baseline.

use std::path::Path;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use serde_json::json;
use sim_core::session::terminal;
use sim_core::stats::{csv, write_atomically};

use super::job::{Job, Outcome};
use super::plan::{Plan, Program, Variant};

/// The file in the results folder from which `warpsim report` draws.
pub const SPEEDUPS: &str = "speedups.json";
pub const TABLE: &str = "results.csv";
const FORMAT: u32 = 1;

/// Ratios of simulated kernel time, which stay meaningful when a study varies the clock.
#[derive(Serialize, Deserialize)]
pub struct Speedups {
    pub format: u32,
    pub baseline: String,
    pub programs: Vec<String>,
    pub variants: Vec<Series>,
    /// A line for each run that gave no figures.
    pub failures: Vec<String>,
}

#[derive(Serialize, Deserialize)]
pub struct Series {
    pub label: String,
    /// By program. There is none if this run or the baseline's failed.
    pub speedups: Vec<Option<f64>>,
    /// There is none unless every program has a speed-up, since means over different programs do not compare.
    pub geometric_mean: Option<f64>,
}

/// Gathers the runs' results, and writes the table and the speed-ups.
pub fn write(plan: &Plan, folder: &Path) -> Result<Speedups> {
    let mut failures = Vec::new();
    let mut gather = |(program, variant): (&Program, &Variant)| {
        let job = plan.job(program, variant);
        let (status, totals) = read(&job, folder);
        if totals.is_empty() {
            failures.push(format!("{} on {}: {status}; see {}", program.name, variant.label, job.file("log")));
        }
        let mut row = csv::flatten(
            json!({"program": program.name, "variant": variant.label, "configuration": variant.configuration}),
        );
        // A prefix keeps a key such as `l2.size` apart from a count such as `l2.misses`.
        row.extend(variant.choices.iter().map(|(key, value)| (format!("set.{key}"), json!(value))));
        row.extend([("status".into(), status.into()), ("speedup".into(), json!(null))]);
        row.extend(totals);
        row
    };
    let mut rows: Vec<csv::Row> = plan.runs().map(&mut gather).collect();
    let time = |row: &csv::Row| row.get("microseconds")?.as_f64();
    for of_program in rows.chunks_mut(plan.variants.len()) {
        let baseline = time(&of_program[plan.baseline]);
        of_program
            .iter_mut()
            .for_each(|row| row["speedup"] = json!(baseline.zip(time(row)).map(|(base, own)| base / own)));
    }
    let series = |(index, variant): (usize, &Variant)| {
        let speedups: Vec<_> =
            rows.chunks(plan.variants.len()).map(|of_program| of_program[index]["speedup"].as_f64()).collect();
        let logarithms: Option<f64> = speedups.iter().map(|speedup| speedup.map(f64::ln)).sum();
        Series {
            label: variant.label.clone(),
            geometric_mean: logarithms.map(|sum| (sum / speedups.len() as f64).exp()),
            speedups,
        }
    };
    let speedups = Speedups {
        format: FORMAT,
        baseline: plan.variants[plan.baseline].label.clone(),
        programs: plan.programs.iter().map(|program| program.name.clone()).collect(),
        variants: plan.variants.iter().enumerate().map(series).collect(),
        failures,
    };
    write_atomically(&folder.join(TABLE), |out| csv::write(out, &[], || rows.iter().cloned().map(Ok)))
        .and_then(|()| {
            write_atomically(&folder.join(SPEEDUPS), |out| Ok(serde_json::to_writer_pretty(out, &speedups)?))
        })
        .with_context(|| format!("cannot write the results in {}", folder.display()))?;
    Ok(speedups)
}

fn read(job: &Job, folder: &Path) -> (String, csv::Row) {
    let status = match job.outcome(folder) {
        Some(Outcome::Finished(totals)) => return ("ok".into(), totals),
        Some(Outcome::Failed(cause)) => format!("failed ({cause})"),
        Some(Outcome::TimedOut(seconds)) => format!("passed the time limit of {seconds} s"),
        Some(Outcome::Stopped) => "stopped by a signal".into(),
        None => "not run".into(),
    };
    (status, csv::Row::new())
}

impl Speedups {
    /// A line for each variant. The programs get columns of their own while those fit a terminal.
    pub fn table(&self) -> String {
        let shown = if self.programs.iter().map(|name| name.len().max(5) + 2).sum::<usize>() <= 72 {
            self.programs.len()
        } else {
            0
        };
        let header: Vec<&str> =
            ["variant", "geomean"].into_iter().chain(self.programs[..shown].iter().map(String::as_str)).collect();
        let row = |series: &Series| {
            let figures =
                [&series.geometric_mean].into_iter().chain(&series.speedups[..shown]).map(|&speedup| figure(speedup));
            [series.label.clone()].into_iter().chain(figures).collect()
        };
        format!("Speed-up over {}:\n{}\n", self.baseline, terminal::table(&header, self.variants.iter().map(row)))
    }
}

pub fn figure(speedup: Option<f64>) -> String {
    speedup.map_or("-".into(), |speedup| format!("{speedup:.3}"))
}
