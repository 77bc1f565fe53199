//! `warpsim report`: a run or a sweep as one HTML file, with no script and nothing to fetch.

mod chart;
mod kernel;
mod lines;
mod run;
mod sweep;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use maud::{DOCTYPE, Markup, PreEscaped, html};
use serde::Deserialize;
use serde::de::IgnoredAny;
use sim_core::session::terminal;
use sim_core::stats::{FORMAT, write_atomically};

use crate::sweep::results::SPEEDUPS;

pub const HELP: &str = "\
Examples:
  warpsim run --stats out.json -- ./a.out && warpsim report out.json
  warpsim report study.results -o study.html";

#[derive(clap::Args)]
pub struct Options {
    /// A JSON file from `run --stats`, or the results folder of a sweep
    input: PathBuf,
    /// The page to write [default: beside the input]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

pub fn report(options: &Options) -> Result<ExitCode> {
    let input = &options.input;
    let (source, beside) = match input.is_dir() {
        true => (input.join(SPEEDUPS), input.join("report.html")),
        false => (input.clone(), input.with_extension("html")),
    };
    let output = options.output.clone().unwrap_or(beside);
    ensure!(output != source, "the report would replace {}; name another file with -o", source.display());
    let title = input.file_stem().unwrap_or(input.as_os_str()).to_string_lossy();
    let content = render(&source).with_context(|| format!("cannot make a report of {}", source.display()))?;
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) " - warpsim" }
                style { (PreEscaped(include_str!("style.css"))) }
            }
            body { h1 { (title) } (content) }
        }
    };
    write_atomically(&output, |out| out.write_all(page.0.as_bytes()))
        .with_context(|| format!("cannot write {}", output.display()))?;
    terminal::say(&format!("the report is in {}", output.display()));
    Ok(ExitCode::SUCCESS)
}

fn render(source: &Path) -> Result<Markup> {
    #[derive(Deserialize)]
    struct Kind {
        format: u32,
        variants: Option<IgnoredAny>,
    }
    let text = std::fs::read_to_string(source)?;
    let text = text.trim_start_matches('\u{feff}');
    let kind: Kind = serde_json::from_str(text).context("it is neither JSON statistics nor a sweep's results")?;
    ensure!(kind.format == FORMAT, "it has format {}, and this warpsim reads format {FORMAT}", kind.format);
    match kind.variants {
        Some(_) => sweep::render(&serde_json::from_str(text)?),
        None => run::render(serde_json::from_str(text)?),
    }
}

/// A table whose first column names each row.
fn table<Title: AsRef<str>>(header: &[Title], rows: impl IntoIterator<Item = Vec<String>>) -> Markup {
    html! {
        div.scrolls { table {
            tr { @for title in header { th { (title.as_ref()) } } }
            @for row in rows { tr { @for cell in row { td { (cell) } } } }
        } }
    }
}

fn percent(share: f64) -> String {
    format!("{:.0}%", 100.0 * share)
}
