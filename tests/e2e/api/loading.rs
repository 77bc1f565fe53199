//! The ways in which the runtime gets into a process.

use crate::support::{Finish, build, command, programs, simulate, toolkit, warpsim};

#[test]
fn a_library_with_a_static_runtime_can_be_opened_twice() {
    let libraries = ["lib", "lib64"].map(|folder| std::fs::read_dir(toolkit().root.join(folder)));
    let mut libraries = libraries.into_iter().flatten().flatten().map(|entry| entry.unwrap().path());
    let real = libraries.find(|path| path.to_string_lossy().contains("/libcudart.so.")).unwrap();
    let mut python = simulate(&["--devices", "3"], "python3");
    python.args([programs("runtime/plugin.py"), build("runtime/plugin.cu", &[]), real]);
    python.finish().succeeds().prints("42\n43\n0 3\n");
}

#[test]
fn separately_compiled_code_is_linked() {
    simulate(&[], build("runtime/linked.cu", &[])).finish().succeeds().prints("ok\n");
}

#[test]
fn a_program_at_a_fixed_address_needs_only_the_preload() {
    let preload = warpsim(&["preload"]).finish().succeeds().stdout;
    let mut program = command(build("runtime/linked.cu", &["-Xcompiler", "-no-pie"]));
    program.env("LD_PRELOAD", preload.trim_end()).finish().succeeds().prints("ok\n").says("1 launch");
}

#[test]
fn a_stripped_program_is_told_how_to_link() {
    simulate(&[], build("runtime/linked.cu", &["-Xlinker", "-s"])).finish().fails().says("-cudart shared");
}

#[test]
fn code_without_ptx_is_told_how_to_build() {
    let program = build("runtime/linked.cu", &["-gencode", "arch=compute_75,code=sm_75"]);
    simulate(&[], program).finish().fails().says("holds no PTX");
}

#[test]
fn machine_code_from_nvrtc_keeps_its_ptx() {
    let mut program = simulate(&[], build("runtime/compiled.cpp", &[]));
    let folders = std::env::join_paths(["lib", "lib64"].map(|folder| toolkit().root.join(folder))).unwrap();
    program.env("LD_LIBRARY_PATH", folders).finish().succeeds().prints("42\n");
}

#[test]
fn a_cache_that_cannot_be_preloaded_from_is_passed_over() {
    let home = tempfile::tempdir().unwrap();
    let mut command = simulate(&[], build("runtime/linked.cu", &[]));
    command
        .env("XDG_CACHE_HOME", home.path().join("My Cache"))
        .env("TMPDIR", home.path())
        .finish()
        .succeeds()
        .prints("ok\n");
}
