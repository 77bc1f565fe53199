//! The examples for clients of the driver API run through their published packages.

use std::path::Path;
use std::process::Command;

use super::packages::{conda, pip};
use crate::support::{Finish, cache, repository, simulate, toolkit};

const JIT_COMPILERS: &[&str] = &["numba-cuda[cu12]==0.30.*", "triton==3.9.*", "numpy"];

/// Runs an example with empty caches, so that the client compiles its kernels.
fn example(environment: &Path, options: &[&str], script: &str, wanted: &str) {
    let scratch = tempfile::tempdir().unwrap();
    let inherited = std::env::var_os("PATH").unwrap_or_default();
    let path = std::env::join_paths([toolkit().root.join("bin")].into_iter().chain(std::env::split_paths(&inherited)));
    let mut python = simulate(options, environment.join("bin/python"));
    python.arg(repository("examples").join(script)).env("PATH", path.unwrap());
    python.envs(["TRITON_CACHE_DIR", "PYCUDA_CACHE_DIR"].map(|name| (name, scratch.path())));
    python.finish().succeeds().prints(wanted);
}

#[test]
#[ignore = "downloads PyCUDA"]
fn pycuda() {
    let wanted = "device 0: sum 1047552\ndevice 1: sum 1571328\n";
    example(&conda(&["python=3.11", "pycuda=2025.1"]), &["--devices", "2"], "pycuda_workers.py", wanted);
}

#[test]
#[ignore = "downloads Numba"]
fn numba() {
    example(&pip(JIT_COMPILERS), &[], "numba_histogram.py", "histogram ok\n");
}

#[test]
#[ignore = "downloads Triton"]
fn triton() {
    let options = ["--gpu", "h100", "--set", "device.capability=8.0"];
    example(&pip(JIT_COMPILERS), &options, "triton_kernels.py", "add ok\nsoftmax ok\nmatmul ok\n");
}

#[test]
#[ignore = "downloads cudarc"]
fn cudarc() {
    let target = cache().join("cudarc");
    let mut cargo = Command::new(env!("CARGO"));
    cargo
        .current_dir(repository("examples/cudarc"))
        .args(["build", "--locked", "--target-dir"])
        .arg(&target)
        .finish()
        .succeeds();
    simulate(&[], target.join("debug/cudarc-example")).finish().succeeds().prints("squares ok\n");
}
