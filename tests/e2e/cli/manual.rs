//! The commands that the manual shows work as they stand.

use std::fs;
use std::path::Path;

use crate::support::{Finish, Outcome, command, repository, toolkit};

/// Runs a page's `sh` blocks in a folder that looks like a checkout, with warpsim and nvcc on the path.
fn follow(page: &str) -> Outcome {
    let text = fs::read_to_string(repository(page)).unwrap();
    let script: String = text.split("```").filter_map(|block| block.strip_prefix("sh\n")).collect();
    let folder = tempfile::tempdir().unwrap();
    std::os::unix::fs::symlink(repository("tests"), folder.path().join("tests")).unwrap();
    let example = folder.path().join("examples/schedulers");
    fs::create_dir_all(&example).unwrap();
    for file in ["run", "study.toml"] {
        fs::copy(repository("examples/schedulers").join(file), example.join(file)).unwrap();
    }
    let tools = [Path::new(env!("CARGO_BIN_EXE_warpsim")), &toolkit().nvcc].map(|tool| tool.with_file_name(""));
    let path = std::env::join_paths(tools.into_iter().chain(std::env::split_paths(&std::env::var_os("PATH").unwrap())));
    command("bash").args(["-exc", &script]).current_dir(&folder).env("PATH", path.unwrap()).finish().succeeds()
}

#[test]
fn getting_started() {
    let outcome = follow("docs/getting-started.md").says("on h100").says("half.html");
    assert_eq!(outcome.stdout.lines().filter(|line| *line == "ok").count(), 4, "{}", outcome.stdout);
}

#[test]
fn the_example_study() {
    follow("docs/experiments.md").says("36 of 36 runs").says("report.html");
}
