//! The timing model on whole programs. Their references are for the PTX of nvcc 12.4.

use std::collections::HashMap;

use crate::support::{Finish, build, launches, programs, read_json, simulate, toolkit, warpsim};

fn cycles(options: &[&str], workload: &str, size: &str) -> Vec<f64> {
    let found = launches(options, &build(&format!("workloads/{workload}.cu"), &[]), &[size]);
    found.iter().map(|launch| launch["cycles"].as_f64().unwrap()).collect()
}

/// The mean error of a workload's launches against a table of references.
fn error(table: &str, gpu: &str, workload: &str, size: &str) -> f64 {
    let table = std::fs::read_to_string(programs(&format!("workloads/{table}.tsv"))).unwrap();
    let rows = table.lines().map(|line| line.split('\t').collect::<Vec<_>>()).filter(|row| row[0] == workload);
    let wanted: Vec<f64> = rows.map(|row| row[3].parse().unwrap()).collect();
    let found = cycles(&["--gpu", gpu], workload, size);
    assert_eq!(found.len(), wanted.len());
    found.iter().zip(&wanted).map(|(found, wanted)| (found / wanted - 1.0).abs()).sum::<f64>() / found.len() as f64
}

#[track_caller]
fn assert_close(table: &str, gpu: &str, size: &str, workloads: &str, (mean, worst): (f64, f64)) {
    let errors: Vec<_> = workloads.split(' ').map(|workload| (workload, error(table, gpu, workload, size))).collect();
    assert!(errors.iter().all(|&(_, error)| error <= worst), "{errors:?}");
    assert!(errors.iter().map(|(_, error)| error).sum::<f64>() <= mean * errors.len() as f64, "{errors:?}");
}

/// The lines of a microbenchmark whose names start with `prefix`.
fn micro(gpu: &str, program: &str, prefix: &str) -> HashMap<String, f64> {
    let program = build(&format!("../../benches/micro/{program}.cu"), &[]);
    let output = simulate(&["--gpu", gpu], program).arg(prefix).finish().succeeds().stdout;
    let line = |line: &str| line.split('\t').next().map(str::to_owned).zip(line.split('\t').nth(1)?.parse().ok());
    output.lines().filter_map(line).collect()
}

#[test]
#[ignore = "needs NVCC to be that of CUDA 12.4, whose register counts the references have"]
fn the_gpgpusim_model_follows_gpgpusim() {
    assert!(toolkit().version.contains("release 12.4"), "set NVCC=$(scripts/fetch-cuda 12.4)");
    let all = "bfs chase collatz conv gemm_naive gemm_tiled histogram nbody reduce spmv stencil transpose triad";
    assert_close("gtx480", "gtx480-gpgpusim", "small", all, (0.10, 0.25));
}

#[test]
fn the_h100_model_follows_the_card() {
    assert_close("h100", "h100", "large", "bfs conv histogram reduce spmv stencil transpose", (0.15, 0.40));
}

#[test]
fn the_gtx480_model_has_the_cards_rates() {
    let share = 12.0 * f64::from(1 << 24) / (cycles(&[], "triad", "large")[0] / 700e6) / 177.4e9;
    assert!((0.78..0.92).contains(&share), "{share} of the peak bandwidth");
    let figures = micro("gtx480", "arithmetic", "");
    for (name, wanted) in
        [("fp32_mad.latency", 9.0), ("fp32_mad.interval", 0.5), ("int_mad.interval", 1.0), ("fp64_mad.interval", 4.0)]
    {
        assert!((figures[name] / wanted - 1.0).abs() < 0.12, "{name} is {}", figures[name]);
    }
}

#[test]
fn a_kernel_that_reads_the_clock_sees_the_h100s_latencies() {
    let figures = micro("h100", "latency", "");
    for (name, measured) in
        [("shared", 23.0), ("l1", 32.05), ("l2", 276.35), ("l2_first_touch", 364.02), ("dram", 685.2)]
    {
        assert!((figures[name] / measured - 1.0).abs() < 0.1, "{name} is {}", figures[name]);
    }
}

#[test]
fn a_better_machine_is_faster() {
    for (workload, change) in [("spmv", "l1.size=64KiB"), ("triad", "clock.dram=1500MHz"), ("nbody", "sm.count=30")] {
        let gpu = ["--gpu", "gtx480-gpgpusim"];
        let [before, after] =
            [&[][..], &["--set", change]].map(|set| cycles(&[&gpu, set].concat(), workload, "small")[0]);
        assert!(after < 0.85 * before, "{change} takes {workload} from {before} to {after} cycles");
    }
}

#[test]
fn a_gpgpusim_configuration_runs_imports_and_logs() {
    let folder = tempfile::tempdir().unwrap();
    let [config, model, log, stats] =
        ["gpgpusim.config", "model.toml", "run.log", "stats.json"].map(|name| folder.path().join(name));
    let [config, model, log, stats] = [&config, &model, &log, &stats].map(|path| path.to_str().unwrap());
    std::fs::write(config, "# Two SMs\n-gpgpu_n_clusters 2\n-gpgpu_n_cores_per_cluster 1\n-gpgpu_num_reg_banks 16\n")
        .unwrap();
    let options = ["--gpu", config, "--gpgpusim-log", log, "--stats", stats];
    let run = simulate(&options, build("workloads/stencil.cu", &[])).finish().succeeds().prints("ok\n");
    assert_eq!(run.stderr.matches("does not model -gpgpu_num_reg_banks").count(), 1, "{}", run.stderr);

    std::fs::write(model, warpsim(&["config", "import", config]).finish().succeeds().stdout).unwrap();
    let cycles = cycles(&["--gpu", model], "stencil", "small");
    assert_eq!(read_json(stats.as_ref())["kernels"][3]["cycles"].as_f64(), Some(cycles[3]));
    let log = std::fs::read_to_string(log).unwrap();
    let last = &log[log.find("kernel_launch_uid = 4").unwrap()..];
    assert!(last.contains(&format!("\ngpu_sim_cycle = {}\n", cycles[3])), "{last}");
    assert!(last.contains(&format!("\ngpu_tot_sim_cycle = {}\n", cycles.iter().sum::<f64>())), "{last}");
}

#[test]
fn conflicts_and_scattered_accesses_are_traced_to_their_lines() {
    let source = std::fs::read_to_string(programs("workloads/transpose.cu")).unwrap();
    let found = launches(&[], &build("workloads/transpose.cu", &["-lineinfo"]), &[]);
    for (launch, count, text) in [(0, "uncoalesced", "out[x * n + y + j]"), (1, "bank_conflicts", "= tile[x][y + j]")] {
        let worst = found[launch]["lines"].as_array().unwrap().iter().max_by_key(|line| line[count].as_u64()).unwrap();
        assert!(source.lines().nth(worst["line"].as_u64().unwrap() as usize - 1).unwrap().contains(text), "{worst}");
    }
}
