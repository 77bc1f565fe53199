use std::path::Path;

use super::marked_lines;
use crate::support::manual::follow;
use crate::support::{Finish, Outcome, build, command, simulate};

/// Runs a program in a folder, where it leaves `lcov.info`.
fn cover(folder: &Path, options: &[&str], program: &Path) -> Outcome {
    simulate(&[&["--coverage", "lcov.info"], options].concat(), program).current_dir(folder).finish()
}

/// The lines of the tracefile's record for the source file whose name ends so.
fn record(tracefile: &Path, ending: &str) -> Vec<String> {
    let text = std::fs::read_to_string(tracefile).unwrap();
    let mut records = text
        .split("end_of_record")
        .filter(|record| record.lines().any(|line| line.starts_with("SF:") && line.ends_with(ending)));
    records.next().unwrap_or_else(|| panic!("no {ending} in:\n{text}")).lines().map(str::to_owned).collect()
}

#[test]
fn a_line_counts_the_threads_that_ran_it() {
    let folder = tempfile::tempdir().unwrap();
    for (program, sources) in
        [("classify.cu", &["classify.cu"][..]), ("instances.cu", &["instances.cu", "helpers.cuh"])]
    {
        for (flag, mode) in [("-lineinfo", "--functional"), ("-G", "--functional"), ("-lineinfo", "--functional=off")] {
            cover(folder.path(), &[mode], &build(&format!("coverage/{program}"), &[flag])).succeeds();
            for source in sources {
                let lines = record(&folder.path().join("lcov.info"), source);
                for (line, threads) in marked_lines(&format!("coverage/{source}"), "THREADS") {
                    assert!(
                        lines.contains(&format!("DA:{line},{threads}")),
                        "{source}:{line} with {flag} {mode}: {lines:#?}"
                    );
                }
            }
        }
    }
}

#[test]
fn branches_functions_and_divergence_are_reported_without_the_toolkit() {
    let (folder, program) = (tempfile::tempdir().unwrap(), build("coverage/classify.cu", &["-lineinfo"]));
    let tracefile = folder.path().join("lcov.info");
    cover(folder.path(), &["--functional"], &program)
        .succeeds()
        .says("never ran: 13, 20-22")
        .says("diverged within a warp: 10, 14, 16");
    let lines = record(&tracefile, "classify.cu");
    for wanted in [
        "FNDA:256,_Z8classifyPKiiPi.device",
        "FNDA:0,_Z14never_launchedPi.device",
        "BRDA:10,1000,0,56",
        "BRDA:10,1000,1,200",
        "BRH:7",
    ] {
        assert!(lines.iter().any(|line| line == wanted), "no {wanted} in {lines:#?}");
    }
    assert_eq!(std::fs::read_to_string(&tracefile).unwrap().matches("SF:").count(), 1);
    cover(folder.path(), &["--functional", "--cover-toolkit"], &program).succeeds();
    assert!(record(&tracefile, "device_atomic_functions.hpp").iter().any(|line| line.ends_with(",20")));
}

#[test]
fn too_little_coverage_fails_the_run_and_still_writes_the_file() {
    let (folder, program) = (tempfile::tempdir().unwrap(), build("coverage/classify.cu", &["-lineinfo"]));
    cover(folder.path(), &["--functional", "--fail-under", "90%"], &program).fails().says("--fail-under asks for 90%");
    assert!(folder.path().join("lcov.info").exists());
    cover(folder.path(), &["--functional", "--fail-under", "70"], &program).succeeds();
    cover(folder.path(), &["--fail-under", "1"], Path::new("true")).fails().says("no device code");
}

#[test]
fn without_line_information_the_ptx_is_covered() {
    let folder = tempfile::tempdir().unwrap();
    cover(folder.path(), &["--functional"], &build("coverage/classify.cu", &[])).succeeds().says("-lineinfo");
    let lines = record(&folder.path().join("lcov.info"), ".ptx");
    let ptx = std::fs::read_to_string(lines.iter().find_map(|line| line.strip_prefix("SF:")).unwrap()).unwrap();
    let atomic = ptx.lines().position(|line| line.contains("global.add")).unwrap() + 1;
    assert!(lines.contains(&format!("DA:{atomic},20")), "{lines:#?}");
}

#[test]
fn cobertura_is_well_formed_and_agrees() {
    let folder = tempfile::tempdir().unwrap();
    cover(folder.path(), &["--functional", "--cobertura", "c.xml"], &build("coverage/instances.cu", &["-lineinfo"]))
        .succeeds();
    let script = "import xml.etree.ElementTree as t; c = [c for c in t.parse('c.xml').iter('class') if 'instances' in c.get('filename')][0]
print(c.find('lines/line[@number=\"10\"]').get('hits'), *sorted(m.get('name') for m in c.iter('method')), sep='\\n')";
    let wanted = "192\nvoid scale<double>(double*, int*)\nvoid scale<float>(float*, int*)\n";
    command("python3").args(["-c", script]).current_dir(&folder).finish().succeeds().prints(wanted);
}

#[test]
#[ignore = "second tier: needs lcov"]
fn lcov_merges_it_with_the_hosts_data_and_genhtml_draws_it() {
    let (_, folder) = follow("docs/coverage.md");
    let lines = record(&folder.path().join("all.info"), "classify.cu");
    assert!(
        ["DA:17,60", "DA:26,101", "BRDA:10,1000,0,56"].iter().all(|line| lines.contains(&(*line).to_owned())),
        "{lines:#?}"
    );
    let mut genhtml = command("genhtml");
    genhtml
        .args(["--branch-coverage", "--demangle-cpp", "all.info", "-o", "html"])
        .current_dir(&folder)
        .finish()
        .succeeds();
    assert!(folder.path().join("html/index.html").exists());
}

#[test]
#[ignore = "second tier: needs CMake and lcov"]
fn the_example_project_runs_under_ctest() {
    let (outcome, folder) = follow("docs/testing-kernels.md");
    assert!(outcome.says("found nothing").says("never ran: 10-11").stdout.contains("0 tests failed out of 2"));
    assert!(record(&folder.path().join("lcov.info"), "clamp.cuh").contains(&"DA:6,64".to_owned()));
    assert!(folder.path().join("coverage/index.html").exists());
}
