//! The report of a run: where each kernel's cycles went, and what it asked of the machine.

use std::collections::{BTreeSet, HashMap};

use anyhow::Result;
use maud::{Markup, html};
use serde::Deserialize;
use sim_core::config::Config;
use sim_core::session::terminal::{count, duration};
use sim_core::stats::{CacheStats, KernelStats, Stalls, Timed, simt_efficiency};

use super::chart::{self, Series, Span};
use super::kernel::{Kernel, fold};
use super::{lines, percent, table};

/// The most steps in the chart over time.
const MAX_SPANS: usize = 1000;

#[derive(Deserialize)]
pub struct Run {
    #[serde(default)]
    partial: bool,
    config: Config,
    kernels: Vec<KernelStats>,
}

pub fn render(run: Run) -> Result<Markup> {
    let kernels = fold(&run.kernels);
    let timed: Vec<&Kernel> = kernels.iter().filter(|kernel| kernel.cycles() > 0.0).collect();
    // One colour stays free for all the others.
    let drawn = &timed[..timed.len().min(chart::COLOURS.len() - 1)];
    let seconds = |kernel: &Kernel| run.config.clock.core.seconds(kernel.cycles() as u64);
    let overview = |kernel: &Kernel| {
        let threads = kernel.sum(|launch| launch.thread_instructions);
        let simt = percent(simt_efficiency(kernel.sum(|launch| launch.warp_instructions), threads));
        let mut row = vec![kernel.label.clone(), count(kernel.launches.len() as u64), count(threads), simt];
        if let Some(bound) = kernel.bound() {
            let (ipc, occupancy) = (kernel.mean(|timed| timed.ipc), kernel.mean(|timed| timed.occupancy.achieved));
            row.extend([
                count(kernel.cycles() as u64),
                duration(seconds(kernel)),
                format!("{ipc:.1}"),
                percent(occupancy),
                bound.to_string(),
            ]);
        }
        row
    };
    let header =
        ["kernel", "launches", "thread instructions", "SIMT", "cycles", "time", "IPC", "occupancy", "bound by"];
    Ok(html! {
        p { (run.config.device.name) " (model " (run.config.name) "). Launches: " (count(run.kernels.len() as u64)) "." }
        @if run.partial { p.warning { "The run was cut short, so launches may be missing." } }
        h2 { "Kernels" }
        (table(&header[..if timed.is_empty() { 4 } else { header.len() }], kernels.iter().map(overview)))
        @if timed.is_empty() {
            p { "No launch was timed. Run without --functional to see where the cycles go." }
        } @else {
            @if drawn.len() < timed.len() { p { "The charts show the " (drawn.len()) " longest kernels." } }
            h2 { "Where the cycles went" }
            p { "What resident warps were doing, counted once for each warp and cycle." }
            (stalls(drawn)?)
            h2 { "Roofline" }
            p { "A kernel near the slope is held back by DRAM, one near the flat part by instruction issue, and one far below both by something else. Kernels without DRAM traffic stand at the right edge." }
            (roofline(drawn, &run.config)?)
            h2 { "IPC over time" }
            p { "Thread instructions per cycle, with the launches end to end." }
            (over_time(&run.kernels, drawn)?)
            h2 { "Memory traffic" }
            (traffic(&timed, seconds))
            h2 { "Use of each resource" }
            p { "The share of its peak rate." }
            (utilization(&timed))
            h2 { "Source lines" }
            (lines::render(drawn))
        }
    })
}

fn stalls(kernels: &[&Kernel]) -> Result<Markup> {
    let reasons = Stalls::default().named();
    let by_reason = |kernel: &&Kernel| {
        (0..reasons.len()).map(|reason| kernel.total(|timed| timed.stalls.named()[reason].1)).collect()
    };
    let totals: Vec<Vec<f64>> = kernels.iter().map(by_reason).collect();
    let series = reasons.iter().enumerate().map(|(reason, (name, _))| -> Series {
        (
            name.replace('_', " "),
            totals.iter().map(|all| Some(100.0 * all[reason] / all.iter().sum::<f64>().max(1.0))).collect(),
        )
    });
    let labels: Vec<_> = kernels.iter().map(|kernel| kernel.label.clone()).collect();
    chart::stacked_bars("stalls", "% of warp cycles", &labels, &series.collect::<Vec<_>>())
}

fn roofline(kernels: &[&Kernel], config: &Config) -> Result<Markup> {
    let (slope, peak) = (
        config.dram_bandwidth() / config.clock.core.0 as f64,
        f64::from(config.sm.count) * f64::from(config.sm.schedulers),
    );
    anyhow::ensure!(slope.is_normal() && peak.is_normal(), "its model has no DRAM bandwidth or no schedulers");
    let instructions = |kernel: &Kernel| kernel.total(|timed| timed.machine_instructions).max(1.0);
    let intensity = |kernel: &Kernel| instructions(kernel) / kernel.total(|timed| timed.dram.bytes);
    let edge = kernels
        .iter()
        .map(|kernel| 2.0 * intensity(kernel))
        .filter(|x| x.is_finite())
        .fold(10.0 * peak / slope, f64::max);
    let points = kernels
        .iter()
        .map(|kernel| (&*kernel.label, intensity(kernel).min(edge), instructions(kernel) / kernel.cycles()));
    chart::roofline(
        ["warp instructions per DRAM byte", "warp instructions per cycle"],
        slope,
        peak,
        &points.collect::<Vec<_>>(),
    )
}

fn over_time(launches: &[KernelStats], kernels: &[&Kernel]) -> Result<Markup> {
    let series: HashMap<&str, usize> =
        kernels.iter().enumerate().map(|(index, kernel)| (&*kernel.launches[0].name, index)).collect();
    let timed =
        || launches.iter().filter_map(|launch| Some((launch, launch.timed.as_ref().filter(|timed| timed.cycles > 0)?)));
    let narrowest = timed().map(|(_, timed)| timed.cycles as f64).sum::<f64>() / MAX_SPANS as f64;
    let mut spans: Vec<Span> = Vec::new();
    let steps = timed().flat_map(|(launch, timed)| {
        let series = series.get(&*launch.name).copied().unwrap_or(kernels.len());
        timed.intervals().map(move |(cycles, ipc)| ((cycles.end - cycles.start) as f64, ipc, series))
    });
    for (cycles, ipc, series) in steps {
        match spans.last_mut() {
            // Steps too short to see are merged.
            Some(last) if (last.to - last.from).max(cycles) < narrowest => {
                last.to += cycles;
                last.value += (ipc - last.value) * cycles / (last.to - last.from);
            }
            last => {
                let from = last.map_or(0.0, |last| last.to);
                spans.push(Span { from, to: from + cycles, value: ipc, series });
            }
        }
    }
    let others = spans.iter().any(|span| span.series == kernels.len()).then_some("others");
    let legend: Vec<&str> = kernels.iter().map(|kernel| &*kernel.label).chain(others).collect();
    chart::steps("ipc", ["cycles", "IPC"], &legend, &spans)
}

fn traffic(kernels: &[&Kernel], seconds: impl Fn(&Kernel) -> f64) -> Markup {
    let row = |kernel: &&Kernel| {
        let total = |field: fn(&Timed) -> u64| count(kernel.total(field) as u64);
        let cache = |level: fn(&Timed) -> CacheStats| {
            let (accesses, misses) =
                (kernel.total(|timed| level(timed).accesses), kernel.total(|timed| level(timed).misses));
            [count(accesses as u64), if accesses > 0.0 { percent(1.0 - misses / accesses) } else { "-".into() }]
        };
        let rate = kernel.total(|timed| timed.dram.bytes) / seconds(kernel);
        let shared =
            [kernel.label.clone(), total(|timed| timed.shared.accesses), total(|timed| timed.shared.bank_conflicts)];
        let dram = [total(|timed| timed.dram.bytes), format!("{:.1}", rate / 1e9)];
        [&shared[..], &cache(|timed| timed.l1), &cache(|timed| timed.l2), &dram].concat()
    };
    let header =
        ["kernel", "shared", "bank conflicts", "L1 requests", "hits", "L2 sectors", "hits", "DRAM bytes", "GB/s"];
    table(&header, kernels.iter().map(row))
}

fn utilization(kernels: &[&Kernel]) -> Markup {
    let shares = kernels.iter().flat_map(|kernel| kernel.timed()).flat_map(|timed| &timed.utilization);
    let used: BTreeSet<_> = shares.filter(|(_, share)| **share > 0.0).map(|(resource, _)| resource).collect();
    let header: Vec<String> = ["kernel".into()].into_iter().chain(used.iter().map(ToString::to_string)).collect();
    let row = |kernel: &&Kernel| {
        let share = |resource| percent(kernel.mean(|timed| timed.utilization.get(resource).copied().unwrap_or(0.0)));
        [kernel.label.clone()].into_iter().chain(used.iter().copied().map(share)).collect()
    };
    table(&header, kernels.iter().map(row))
}
