//! Each way of installing gives a command that needs neither the checkout nor what was built in it.

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::support::manual::commands;
use crate::support::{Finish, build, command, repository};

/// A compiler may take longer than any program should, so these have no time limit.
fn shell(script: &str, work: &Path) -> String {
    let mut bash = Command::new("bash");
    bash.args(["-eo", "pipefail", "-c", script]).current_dir(work.join("checkout"));
    bash.env("CARGO_HOME", work.join("cargo")).env("CARGO_TARGET_DIR", work.join("target"));
    // Optimising takes most of a build's time, and has no part in where files go.
    let output = bash.env("CARGO_PROFILE_RELEASE_OPT_LEVEL", "0").output().unwrap();
    assert!(output.status.success(), "{script}\n{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// Makes a repository of the working tree, and a home for cargo that shares only its settings and downloads.
fn prepare(work: &Path) {
    ["checkout", "cargo"].iter().for_each(|folder| fs::create_dir(work.join(folder)).unwrap());
    let home = std::env::var_os("CARGO_HOME").map_or_else(|| std::env::home_dir().unwrap().join(".cargo"), Into::into);
    for shared in ["registry", "config.toml"].into_iter().filter(|name| home.join(name).exists()) {
        std::os::unix::fs::symlink(home.join(shared), work.join("cargo").join(shared)).unwrap();
    }
    let mut copy = command("bash");
    let script = "tar --create --exclude=target --exclude='./.*' . | tar --extract --directory \"$0\"";
    copy.args(["-eo", "pipefail", "-c", script]).arg(work.join("checkout")).current_dir(repository(""));
    copy.finish().succeeds();
    shell("git init && git add . && git -c user.name=test -c user.email=test@localhost commit -m all", work);
}

#[test]
#[ignore = "builds warpsim anew, and needs git"]
fn from_git_from_a_path_and_from_a_tarball() {
    let (work, installed) = (tempfile::tempdir().unwrap(), tempfile::Builder::new().suffix(" apps").tempdir().unwrap());
    prepare(work.path());
    let run = |script: &str| shell(&format!("to='{}'; {script}", installed.path().display()), work.path());
    let in_readme = |start: &str| commands("README.md").into_iter().find(|line| line.starts_with(start)).unwrap();
    run("cargo install --locked --git \"file://$PWD\" warpsim --root \"$to/git\"");
    assert!(run(&in_readme("cargo run")).contains("results are right"));
    run(&format!("{} --root \"$to/path\"", in_readme("cargo install")));
    run("mkdir \"$to/tarball\"; tar --extract --file \"$(scripts/release)\" --strip-components 1 -C \"$to/tarball\"");
    work.close().unwrap();

    for way in ["git", "path", "tarball"] {
        let home = tempfile::tempdir().unwrap();
        let mut warpsim = command(installed.path().join(way).join("bin/warpsim"));
        warpsim.env_clear().env("HOME", home.path()).current_dir(&home).args(["run", "--"]);
        warpsim.arg(build("runtime/linked.cu", &[])).finish().succeeds().prints("ok\n").says("1 launch on gtx480");
    }
}
