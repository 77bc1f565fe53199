//! `warpsim report`.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::sweep::{STUDY, Study};
use crate::support::{Finish, command, warpsim};

const AWKWARD: &str = "</text></svg><img src=x onerror=1>&'";

/// Appended to a page, it decodes each chart that a reader could save, and notes what it found in the title.
const PROBE: &str = "<script>
const links = [...document.querySelectorAll('a[download]')];
const load = link => new Promise(done => Object.assign(new Image(), {onload: () => done(1), onerror: () => done(0), src: link.href}));
Promise.all(links.map(load)).then(loaded => {
  const drawn = [...document.querySelectorAll('figure > svg')].filter(svg => svg.getBBox().height > 50);
  document.title = `drawn ${drawn.length} saved ${loaded.filter(Boolean).length} foreign ${document.querySelectorAll('img, b, script').length - 1}`;
});
</script>";

fn report(input: &Path, page: PathBuf) -> PathBuf {
    warpsim(&["report"]).arg(input).finish().succeeds().says("the report is in");
    page
}

/// The reports of a run and of a sweep, with names that look like markup.
fn pages(study: &Study) -> [PathBuf; 2] {
    let stats = study.path("run.json");
    warpsim(&["demo", "--stats"]).arg(&stats).finish().succeeds();
    fs::write(&stats, fs::read_to_string(&stats).unwrap().replace("padded", AWKWARD)).unwrap();
    study.sweep().finish().succeeds();
    [
        report(&stats, study.path("run.html")),
        report(&study.path("study.results"), study.path("study.results/report.html")),
    ]
}

#[test]
fn pages_stand_alone_and_names_stay_text() {
    let [run, sweep] = pages(&Study::new(STUDY)).map(|page| fs::read_to_string(page).unwrap());
    assert!(["Roofline", "bank conflicts", "&lt;img src=x"].iter().all(|text| run.contains(text)));
    assert!(["geomean", "1.000", "&lt;script&gt;small"].iter().all(|text| sweep.contains(text)));
    assert!(
        ["<img", "<script", "<link", "href=\"http"].iter().all(|text| !run.contains(text) && !sweep.contains(text))
    );
}

#[test]
fn a_functional_run_has_a_report_and_other_files_are_refused() {
    let folder = tempfile::tempdir().unwrap();
    let stats = folder.path().join("run.json");
    warpsim(&["demo", "--functional", "--stats"]).arg(&stats).finish().succeeds();
    assert!(fs::read_to_string(report(&stats, stats.with_extension("html"))).unwrap().contains("No launch was timed"));
    for (text, message) in [("name,cycles", "neither JSON statistics"), ("{\"format\": 2}", "reads format 1")] {
        fs::write(&stats, text).unwrap();
        warpsim(&["report"]).arg(&stats).finish().fails().says(message);
    }
}

#[test]
#[ignore = "needs Chromium"]
fn a_browser_draws_every_chart_and_can_save_it() {
    let study = Study::new(STUDY);
    for (page, charts) in pages(&study).into_iter().zip([3, 2]) {
        fs::write(&page, fs::read_to_string(&page).unwrap() + PROBE).unwrap();
        let mut browser = command("chromium");
        browser.args(["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"]);
        browser.args(["--disable-background-networking", "--disable-component-update", "--virtual-time-budget=5000"]);
        // Chromium does not start as root with its sandbox on.
        browser.args((page.metadata().unwrap().uid() == 0).then_some("--no-sandbox"));
        let profile = tempfile::tempdir().unwrap();
        let plain = profile.path().join("page.html");
        fs::copy(&page, &plain).unwrap();
        let shown = browser
            .arg(format!("--user-data-dir={}", profile.path().display()))
            .arg("--dump-dom")
            .arg(plain)
            .finish()
            .succeeds();
        assert!(
            shown.stdout.contains(&format!("<title>drawn {charts} saved {charts} foreign 0</title>")),
            "{:.400}",
            shown.stdout
        );
    }
}
