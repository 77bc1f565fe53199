//! The processes of one run share one machine.

use super::steps;
use crate::support::{Finish, Outcome, launches, simulate};

/// Runs the steps on two devices. Those of a `shell` step can call the program again as `$STEPS`.
fn run(words: &[&str]) -> Outcome {
    simulate(&["--functional", "--devices", "2"], steps()).env("STEPS", steps()).args(words).finish().succeeds()
}

#[test]
fn processes_share_each_device_s_memory() {
    run(&["device", "1", "mebibytes", "1400", "shell", "$STEPS mebibytes 200 device 1 mebibytes 200"])
        .prints("cudaSuccess\ncudaSuccess\ncudaErrorMemoryAllocation\n")
        .says("209715200 bytes")
        .says("device 1")
        .says("1400 MiB by pid")
        .says("(steps)")
        .says("--set memory.size=3GiB");
}

#[test]
fn a_killed_process_s_share_comes_back() {
    run(&["first", "shell", "$STEPS mebibytes 1400 kill", "mebibytes", "1400"]).prints("cudaSuccess\ncudaSuccess\n");
}

#[test]
fn the_chosen_allocation_fails() {
    let outcome = simulate(&["--fail-alloc", "2"], steps()).args(["mebibytes", "1"].repeat(3)).finish().succeeds();
    outcome.prints("cudaSuccess\ncudaErrorMemoryAllocation\ncudaSuccess\n").says("--fail-alloc");
}

#[test]
fn the_statistics_hold_every_process_s_launches_in_order() {
    let child = format!("'{}' second _exit", steps().display());
    let found = launches(&[], &steps(), &["first", "shell", &child, "first"]);
    let found: Vec<_> = found.iter().map(|launch| format!("{} {}", launch["process"], launch["name"])).collect();
    assert_eq!(found, ["0 \"first()\"", "1 \"second()\"", "0 \"first()\""]);
}

#[test]
fn nvidia_smi_shows_who_uses_which_device() {
    let smi = |options: &str| {
        let shown = run(&["device", "1", "mebibytes", "100", "shell", &format!("nvidia-smi {options}")]).stdout;
        shown.lines().skip(1).map(str::to_owned).collect::<Vec<_>>()
    };
    assert_eq!(
        smi("--query-gpu=index,memory.used,memory.total --format=csv"),
        ["index, memory.used [MiB], memory.total [MiB]", "0, 0 MiB, 1536 MiB", "1, 100 MiB, 1536 MiB"]
    );
    assert_eq!(smi("--query-compute-apps=name,used_memory --format=csv,noheader,nounits -i 1"), ["steps, 100"]);
    let list = smi("-L");
    assert!(list.len() == 2 && list[1].starts_with("GPU 1: "), "{list:?}");
    let table = smi("");
    assert!(table.iter().all(|line| matches!(line.len(), 0 | 91)), "{table:#?}");
    assert!(table.iter().any(|line| line.starts_with("|    1 ") && line.contains("steps") && line.contains("100MiB")));
}

#[test]
fn a_uuid_from_nvidia_smi_selects_its_device() {
    let script = format!(
        "CUDA_VISIBLE_DEVICES=$(nvidia-smi -i 1 --query-gpu=uuid --format=csv,noheader) '{}' first",
        steps().display()
    );
    assert_eq!(launches(&["--devices", "2"], "sh".as_ref(), &["-c", &script])[0]["device"], 1);
}
