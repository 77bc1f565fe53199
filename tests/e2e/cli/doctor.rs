//! `warpsim doctor`.

use std::path::Path;

use super::steps;
use crate::support::{Finish, build, command, warpsim};

#[track_caller]
fn diagnoses(program: &Path, status: i32, texts: &[&str]) {
    let outcome = warpsim(&["doctor"]).arg(program).finish();
    let said = outcome.stdout + &outcome.stderr;
    assert!(texts.iter().all(|text| said.contains(text)), "{texts:?} are not all in:\n{said}");
    assert_eq!(outcome.status.code(), Some(status), "{said}");
}

#[test]
fn healthy_programs_pass() {
    diagnoses(
        &steps(),
        0,
        &["static CUDA runtime", "without line information", "3, of which 3 can run", "Nothing here stops"],
    );
    diagnoses(&build("isa/build_rdc.cu", &[]), 0, &["sm_75", "Nothing here stops"]);
    diagnoses("sh".as_ref(), 0, &["hold no CUDA"]);
}

#[test]
fn refused_kernels_and_imports_are_named() {
    let texts =
        ["libcudart.so.1", "2, of which 1 can run", "clustered: ", "barrier.cluster", "cudaGraphicsUnregisterResource"];
    diagnoses(&build("cli/refused.cu", &[]), 0, &texts);
}

#[test]
fn each_obstacle_comes_with_its_fix() {
    let folder = tempfile::tempdir().unwrap();
    let stripped = folder.path().join("stripped");
    command("strip").arg(steps()).arg("-o").arg(&stripped).finish().succeeds();
    diagnoses(&stripped, 1, &["stripped", "-cudart shared", "cannot run"]);
    diagnoses(&build("cli/steps.cu", &["-gencode=arch=compute_80,code=sm_80"]), 1, &["no PTX", "code=compute_NN"]);
    std::fs::write(&stripped, "#!/bin/sh\n").unwrap();
    diagnoses(&stripped, 2, &["it is a script"]);
    std::fs::write(&stripped, &std::fs::read(steps()).unwrap()[..1000]).unwrap();
    diagnoses(&stripped, 2, &["cannot examine"]);
}

#[test]
fn a_program_s_libraries_are_followed() {
    let folder = tempfile::tempdir().unwrap();
    let (program, library) = (folder.path().join("program"), folder.path().join("libsteps.so"));
    std::fs::copy(build("cli/steps.cu", &["-shared", "-Xcompiler=-fPIC"]), &library).unwrap();
    command("cc")
        .current_dir(&folder)
        .args(["-o", "program", "-L.", "-lsteps", "-Wl,-rpath,$ORIGIN"])
        .finish()
        .succeeds();
    diagnoses(&program, 0, &["libsteps.so\n", "3, of which 3 can run"]);
    std::fs::remove_file(library).unwrap();
    diagnoses(&program, 1, &["needs libsteps.so", "LD_LIBRARY_PATH"]);
}
