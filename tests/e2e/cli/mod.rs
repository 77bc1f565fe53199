//! The `warpsim` command.

mod doctor;
mod experiments;
mod install;
mod launcher;
mod machine;
mod manual;
mod report;
mod sweep;

use std::path::PathBuf;

use crate::support::{Finish, build, read_json, simulate, warpsim};

/// A program that does what its arguments say.
fn steps() -> PathBuf {
    build("cli/steps.cu", &[])
}

#[test]
fn a_shown_model_is_a_file_that_runs() {
    let listed = warpsim(&["config", "list"]).finish().succeeds().stdout;
    assert!(["gtx480 ", "gtx480-gpgpusim ", "h100 "].iter().all(|name| listed.contains(name)), "{listed}");
    let shown = warpsim(&["config", "show", "h100", "--set", "sm.count=3", "--set", "name=tiny"]).finish().succeeds();
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, &shown.stdout).unwrap();
    let path = file.path().to_str().unwrap();
    warpsim(&["config", "show", path]).finish().prints(&shown.stdout);
    simulate(&["--gpu", path], steps()).arg("first").finish().succeeds().says("1 launch on tiny");
}

#[test]
fn a_bad_setting_stops_the_run_before_it_starts() {
    let refusal = |options: &[&str]| simulate(options, "echo").arg("started").finish().fails().prints("");
    refusal(&["--set", "sm.cuont=8"]).says("did you mean `sm.count`");
    refusal(&["--gpu", "gtx48O"]).says("gtx480");
    refusal(&["--devices", "0"]).says("--devices 0: expected a whole number from 1 to 16");
    refusal(&["--stats", "/no/such/folder/out.json"]).says("cannot write in /no/such/folder");
    simulate(&[], "true").env("WARPSIM_THREADS", "many").finish().fails().says("WARPSIM_THREADS=many");
}

#[test]
fn a_flag_overrides_its_variable() {
    let run = |options: &[&str]| simulate(options, steps()).arg("first").env("WARPSIM_FUNCTIONAL", "1").finish();
    run(&[]).says("on gtx480, functional");
    run(&["--functional=off"]).says("of kernel time");
}

#[test]
fn the_summary_folds_launches_and_is_all_that_a_run_adds() {
    let folder = tempfile::tempdir().unwrap();
    let run = |options: &[&str]| {
        let mut command = simulate(options, steps());
        command.args(["first", "second", "first"]).current_dir(&folder).env("TMPDIR", folder.path());
        command.finish().succeeds().prints("").stderr
    };
    let summary = run(&[]);
    let rows: Vec<Vec<&str>> = summary.lines().skip(1).map(|line| line.split_whitespace().take(2).collect()).collect();
    assert_eq!(rows, [["kernel", "launches"], ["first", "2"], ["second", "1"]], "{summary}");
    assert!(!summary.contains('\x1b'));
    assert_eq!(run(&["--quiet"]), "");
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);
}

#[test]
fn limits_end_a_runaway_kernel() {
    for options in [&["--functional", "--max-instructions", "1e4"][..], &["--max-cycles", "1e4"]] {
        let flag = options[options.len() - 2];
        simulate(options, steps()).arg("endless").finish().fails().prints("ended\n").says("endless").says(flag);
    }
}

#[test]
fn statistics_can_be_csv() {
    let file = tempfile::Builder::new().suffix(".csv").tempfile().unwrap();
    simulate(&["--stats", file.path().to_str().unwrap()], steps()).args(["first", "second"]).finish().succeeds();
    let text = std::fs::read_to_string(&file).unwrap();
    let rows: Vec<Vec<&str>> = text.lines().map(|line| line.split(',').collect()).collect();
    let column = |title| {
        rows[1..].iter().map(|row| row[rows[0].iter().position(|found| *found == title).unwrap()]).collect::<Vec<_>>()
    };
    assert_eq!(
        [column("name"), column("block.x"), column("dram.reads")],
        [["first()", "second()"], ["48", "32"], ["0", "0"]]
    );
}

#[test]
fn completions_know_the_flags() {
    assert!(warpsim(&["completions", "bash"]).finish().succeeds().stdout.contains("--max-cycles"));
}

#[test]
fn the_demo_shows_what_padding_gains() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let shown =
        warpsim(&["demo", "--stats"]).arg(file.path()).env("PATH", "").finish().succeeds().says("3 launches on gtx480");
    assert!(shown.stdout.contains("results are right"));
    let [direct, tiled, padded] = [0, 1, 2].map(|launch| read_json(file.path())["kernels"][launch].take());
    // Each of the 512 * 512 / 32 reads of a column takes 31 extra passes.
    assert_eq!([&tiled, &padded].map(|launch| &launch["shared"]["bank_conflicts"]), [8192 * 31, 0]);
    assert!(padded["cycles"].as_u64() < tiled["cycles"].as_u64().min(direct["cycles"].as_u64()));
}
