//! Self-checking programs give the right result in every mode, and the same statistics on any number of threads.

use serde_json::Value;

use crate::support::{Finish, build, command, launches, programs, warpsim};

/// The kernel and the thread instructions of each launch, as GPGPU-Sim counted them.
fn reference(workload: &str) -> Vec<(String, f64)> {
    let table = std::fs::read_to_string(programs("workloads/gtx480.tsv")).unwrap();
    let rows = table.lines().map(|line| line.split('\t').collect::<Vec<_>>());
    rows.filter(|row| row[0] == workload).map(|row| (row[2].to_owned(), row[4].parse().unwrap())).collect()
}

fn simulated(mut launches: Vec<Value>) -> Vec<Value> {
    for launch in &mut launches {
        assert!(launch["host"].take()["seconds"].as_f64().unwrap() > 0.0);
    }
    launches
}

fn check(name: &str) {
    let (program, wanted) = (build(&format!("workloads/{name}.cu"), &[]), reference(name));
    let timed = simulated(launches(&["--threads", "1"], &program, &[]));
    assert_eq!(timed, simulated(launches(&["--threads", "2"], &program, &[])));
    let functional = launches(&["--functional"], &program, &[]);
    for (found, has_cycles) in [(timed, true), (functional, false)] {
        assert_eq!(found.len(), wanted.len());
        for (launch, (kernel, _)) in found.iter().zip(&wanted) {
            assert!(launch["name"].as_str().unwrap().contains(kernel), "{launch}");
            assert_eq!(launch["cycles"].as_u64().is_some_and(|cycles| cycles > 0), has_cycles, "{launch}");
        }
        // Compilers differ a little in the PTX that they emit.
        let counted: f64 = found.iter().map(|launch| launch["thread_instructions"].as_f64().unwrap()).sum();
        let ratio = counted / wanted.iter().map(|(_, count)| count).sum::<f64>();
        assert!((0.8..1.25).contains(&ratio), "{ratio} times the reference's instructions");
    }
}

cases!(check: bfs chase collatz conv gemm_naive gemm_tiled histogram nbody reduce spmv stencil transpose triad);

#[test]
fn plain_preloading_takes_its_settings_from_variables() {
    let stats = tempfile::NamedTempFile::new().unwrap();
    let preload = warpsim(&["preload"]).finish().succeeds().stdout;
    let mut program = command(build("workloads/triad.cu", &["-cudart", "shared"]));
    program.env("LD_PRELOAD", preload.trim_end()).env("WARPSIM_STATS", stats.path());
    program.env("WARPSIM_GPU", "h100").env("WARPSIM_SET", "sm.count=4; memory.size=1GiB");
    program.finish().succeeds().prints("ok\n").says("1 launch on h100");
    let stats = crate::support::read_json(stats.path());
    assert_eq!((&stats["config"]["sm"]["count"], stats["kernels"].as_array().unwrap().len()), (&4.into(), 1));
}
