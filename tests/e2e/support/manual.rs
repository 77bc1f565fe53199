//! Runs the commands that a page of the manual shows.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use tempfile::TempDir;

use super::{Finish, Outcome, build, command, repository, toolkit};

/// The text of each of a page's fenced blocks in a language.
pub fn blocks(page: &str, language: &str) -> Vec<String> {
    let text = fs::read_to_string(repository(page)).unwrap();
    let fenced = text.split("```").skip(1).step_by(2);
    fenced.filter_map(|block| Some(block.strip_prefix(language)?.strip_prefix('\n')?.to_owned())).collect()
}

/// The lines of a page's `console` blocks after the prompt, and then those of its `sh` blocks.
pub fn commands(page: &str) -> Vec<String> {
    let (sessions, scripts) = (blocks(page, "console").concat(), blocks(page, "sh").concat());
    sessions.lines().filter_map(|line| line.strip_prefix("$ ")).chain(scripts.lines()).map(str::to_owned).collect()
}

/// Runs a page's commands, but for those of `cargo`, and gives the folder that they ran in.
///
/// That looks like a checkout. It also has an `a.out`, and the page's TOML blocks that open with their file's name.
pub fn follow(page: &str) -> (Outcome, TempDir) {
    let folder = tempfile::tempdir().unwrap();
    let place = |path: &str| folder.path().join(path);
    fs::create_dir_all(place("examples/schedulers")).unwrap();
    for path in ["tests", "examples/ctest"] {
        symlink(repository(path), place(path)).unwrap();
    }
    for path in ["examples/schedulers/run", "examples/schedulers/study.toml"] {
        fs::copy(repository(path), place(path)).unwrap();
    }
    symlink(build("workloads/transpose.cu", &[]), place("a.out")).unwrap();
    for block in blocks(page, "toml") {
        let name = block.lines().next().and_then(|line| line.strip_prefix("# ")).filter(|name| name.ends_with(".toml"));
        name.into_iter().for_each(|name| fs::write(place(name), &block).unwrap());
    }
    let script: Vec<_> = commands(page).into_iter().filter(|line| !line.starts_with("cargo ")).collect();
    let tools = [Path::new(env!("CARGO_BIN_EXE_warpsim")), &toolkit().nvcc].map(|tool| tool.with_file_name(""));
    let path = std::env::join_paths(tools.into_iter().chain(std::env::split_paths(&std::env::var_os("PATH").unwrap())));
    let mut bash = command("bash");
    bash.args(["-exc", &script.join("\n")]).current_dir(&folder).env("PATH", path.unwrap());
    (bash.finish().succeeds(), folder)
}
