//! Other people's packages, which the tests marked `ignore` install into the user's cache at their first run.

use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::support::cache;

/// Runs `install` unless it has succeeded for these packages before. A download has no time limit.
fn once(packages: &[&str], install: impl FnOnce(&Path) -> Vec<Command>) -> PathBuf {
    let mut hasher = DefaultHasher::new();
    packages.hash(&mut hasher);
    let home = cache().join(format!("packages/{:016x}", hasher.finish()));
    fs::create_dir_all(&home).unwrap();
    let (lock, folder) = (File::open(&home).unwrap(), home.join("root"));
    lock.lock().unwrap();
    if !home.join("complete").exists() {
        _ = fs::remove_dir_all(&folder);
        for mut command in install(&folder) {
            let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
            assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
        }
        fs::write(home.join("complete"), "").unwrap();
    }
    folder
}

fn with(program: impl AsRef<std::ffi::OsStr>, arguments: &[&[&str]]) -> Command {
    let mut command = Command::new(program);
    command.args(arguments.concat());
    command
}

/// A Python environment with packages from PyPI.
pub fn pip(packages: &[&str]) -> PathBuf {
    once(packages, |folder| {
        let make = with("python3", &[&["-m", "venv", folder.to_str().unwrap()]]);
        vec![make, with(folder.join("bin/pip"), &[&["install", "--quiet", "--no-compile"], packages])]
    })
}

/// An environment with packages from conda-forge.
pub fn conda(packages: &[&str]) -> PathBuf {
    once(packages, |folder| {
        let options = ["create", "--quiet", "--yes", "--channel", "conda-forge", "--prefix", folder.to_str().unwrap()];
        vec![with("micromamba", &[&options, packages])]
    })
}
