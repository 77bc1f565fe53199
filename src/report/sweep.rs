//! The report of a sweep: speed-ups over the baseline.

use anyhow::{Result, ensure};
use maud::{Markup, html};

use super::{chart, table};
use crate::sweep::results::{Series, Speedups, figure};

const PROGRAMS_IN_A_CHART: usize = 8;
const RANKED: usize = 40;

pub fn render(study: &Speedups) -> Result<Markup> {
    let is_whole = |series: &Series| series.speedups.len() == study.programs.len();
    ensure!(study.variants.iter().all(is_whole), "a variant does not have one speed-up for each program");
    let mut ranked: Vec<&Series> = study.variants.iter().collect();
    ranked.sort_by(|a, b| b.geometric_mean.unwrap_or(0.0).total_cmp(&a.geometric_mean.unwrap_or(0.0)));
    let is_crowded = ranked.len() > chart::COLOURS.len();
    let drawn = if is_crowded { ranked[..chart::COLOURS.len()].to_vec() } else { study.variants.iter().collect() };
    let axis = "speed-up";

    let columns: Vec<String> = study.programs.iter().cloned().chain(["geomean".into()]).collect();
    let values = |series: &Series| series.speedups.iter().copied().chain([series.geometric_mean]).collect::<Vec<_>>();
    let charts = columns.len().div_ceil(PROGRAMS_IN_A_CHART);
    let width = columns.len().div_ceil(charts);
    let by_program = columns.chunks(width).enumerate().map(|(part, names)| {
        let slice = |series: &&Series| (series.label.clone(), values(series)[part * width..][..names.len()].to_vec());
        chart::ratios(&format!("speedup-{}", part + 1), axis, names, &drawn.iter().map(slice).collect::<Vec<_>>())
    });
    let (labels, means): (Vec<_>, Vec<_>) =
        ranked.iter().take(RANKED).map(|series| (series.label.clone(), series.geometric_mean)).unzip();
    let header: Vec<&str> = ["variant"].into_iter().chain(columns.iter().map(String::as_str)).collect();
    let row =
        |series: &Series| [series.label.clone()].into_iter().chain(values(series).into_iter().map(figure)).collect();

    Ok(html! {
        p { "Speed-up in simulated kernel time over " strong { (study.baseline) } "." }
        @for failure in &study.failures { p.warning { (failure) } }
        h2 { "By program" }
        @if is_crowded { p { "The " (drawn.len()) " fastest of " (ranked.len()) " variants." } }
        @for chart in by_program { (chart?) }
        h2 { "Geometric means, fastest first" }
        (chart::stacked_bars("geomean", axis, &labels, &[(String::new(), means)])?)
        h2 { "All speed-ups" }
        (table(&header, study.variants.iter().map(row)))
    })
}
