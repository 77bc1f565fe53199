//! The commands that the manual shows work as they stand. Those about coverage are among the tests of that.

use crate::support::manual::{blocks, follow};
use crate::support::repository;

#[test]
fn the_readme_shows_real_output() {
    let outcome = follow("README.md").0.says("on h100").says("found nothing");
    let printed: Vec<_> = outcome.stdout.lines().chain(outcome.stderr.lines()).collect();
    // Cycles differ a little between compilers.
    let words = |line: &str| line.replace(|it: char| it.is_ascii_digit() || " ,.".contains(it), "");
    for line in blocks("README.md", "console").concat().lines().filter(|line| !line.starts_with("$ ")) {
        assert!(printed.iter().any(|found| words(found) == words(line)), "{line:?} is not in {printed:#?}");
    }
}

#[test]
fn getting_started() {
    let outcome = follow("docs/getting-started.md").0.says("on h100").says("half.html");
    assert_eq!(outcome.stdout.lines().filter(|line| *line == "ok").count(), 4, "{}", outcome.stdout);
}

#[test]
fn the_example_study() {
    follow("docs/experiments.md").0.says("36 of 36 runs").says("report.html");
}

#[test]
fn changing_a_model() {
    assert!(follow("docs/configuration.md").0.says("on h100").stdout.contains("scheduler = \"two_level\""));
}

#[test]
fn every_link_leads_to_a_file() {
    let pages = std::fs::read_dir(repository("docs")).unwrap().map(|entry| entry.unwrap().path());
    for page in pages.filter(|path| path.extension().is_some_and(|it| it == "md")).chain([repository("README.md")]) {
        let text = std::fs::read_to_string(&page).unwrap();
        let targets = text.split("](").skip(1).map(|rest| rest.split([')', '#']).next().unwrap());
        for target in targets.filter(|target| !target.is_empty() && !target.contains("://")) {
            assert!(page.with_file_name(target).exists(), "{} links to {target}", page.display());
        }
    }
}
