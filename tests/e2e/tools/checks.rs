use std::process::Command;

use super::marked_lines;
use crate::support::{Finish, build, command, programs, read_json, simulate, warpsim};

const CHECK: [&str; 5] = ["--gpu", "h100", "--functional", "--check", "--quiet"];

fn planted(options: &[&str], bug: &str) -> Command {
    let mut command = simulate(options, build("checks/planted.cu", &[]));
    command.arg(bug).current_dir(programs("checks"));
    command
}

mod marked {
    use super::*;

    fn is_found(name: &str) {
        let source = format!("bugs/{name}.cu");
        let (line, kind) = marked_lines(&source, "BUG").remove(0);
        for flags in [&[][..], &["-G"]] {
            let program = build(&source, flags);
            simulate(&CHECK, &program).arg("clean").finish().succeeds().prints("ok\n");
            simulate(&CHECK, &program)
                .finish()
                .fails()
                .says(&format!("error[{kind}]"))
                .says(&format!("{name}.cu:{line}:"));
        }
    }

    cases!(is_found: divergent_barrier global_race global_read_past_end global_write_past_end leak shared_past_end
        shared_race shuffle_mask uninitialized_global use_after_free);
}

mod report {
    use super::*;

    fn matches_snapshot(name: &str) {
        let check = if name == "leak_at_exit" { "--check=leak" } else { "--check" };
        let outcome = planted(&["--functional", check, "--quiet"], name).finish().fails();
        // The host chooses where managed memory lies.
        let is_host_address = |word: &str| word.starts_with("0x7");
        let words: Vec<_> =
            outcome.stderr.split(' ').map(|word| if is_host_address(word) { "ADDRESS" } else { word }).collect();
        // After a fault comes the instruction, which differs between compilers.
        let findings = words.join(" ").split("warpsim: error: ").next().unwrap().to_owned();
        insta::with_settings!({ omit_expression => true, prepend_module_to_snapshot => false }, {
            insta::assert_snapshot!(name, findings);
        });
    }

    cases!(matches_snapshot: one_byte_past straddle before_start between_variables past_dynamic past_local past_constant
        freed_in_stream misaligned half_filled copied_hole uncleared_counter write_after_read same_address no_fence
        two_streams in_step uneven_loop skipped_shuffle absent_lanes leak_at_exit);
}

mod nothing_in {
    use super::*;

    fn workload(name: &str) {
        simulate(&CHECK, build(&format!("workloads/{name}.cu"), &[])).finish().succeeds().prints("ok\n");
    }

    cases!(workload: chase collatz conv gemm_naive gemm_tiled histogram nbody reduce spmv stencil transpose triad);

    fn library_user(name: &str) {
        simulate(&CHECK, build(&format!("api/{name}.cu"), &[])).finish().succeeds();
    }

    cases!(library_user: thrust_cub cooperative);

    #[test]
    fn sound_synchronisation_in_any_order() {
        let program = build("checks/sound.cu", &[]);
        for options in
            [&["--functional"][..], &["--functional", "--shuffle", "1"], &["--functional", "--shuffle", "2"], &[]]
        {
            simulate(&[&["--gpu", "h100", "--check"], options].concat(), &program)
                .finish()
                .succeeds()
                .prints("cudaSuccess\n");
        }
    }
}

/// Threads read the depth of a vertex while others set it. Either value gives the same result.
#[test]
fn the_search_workload_really_races_and_that_can_be_suppressed() {
    let (program, folder) = (build("workloads/bfs.cu", &[]), tempfile::tempdir().unwrap());
    simulate(&CHECK, &program).finish().fails().says("error[race]").prints("ok\n");
    let file = folder.path().join("known.txt");
    std::fs::write(&file, "\u{feff}# benign\r\nRace  bfs_level\r\nlockstep bfs_level\r\n").unwrap();
    simulate(&["--functional", "--check", "--suppress", file.to_str().unwrap()], &program)
        .finish()
        .succeeds()
        .says("suppressed)");
}

#[test]
fn a_race_is_found_under_every_schedule() {
    for bug in ["write_after_read", "no_fence", "two_streams"] {
        planted(&["--check"], bug).finish().fails().says("error[race]");
        for seed in ["1", "2", "3"] {
            planted(&["--functional", "--check=race", "--shuffle", seed], bug).finish().fails().says("error[race]");
        }
    }
}

#[test]
fn only_the_kinds_asked_for_are_reported() {
    planted(&["--functional", "--check=race,barrier"], "one_byte_past").finish().succeeds().says("found nothing");
    planted(&["--functional", "--check"], "leak_at_exit").finish().succeeds();
    planted(&["--functional", "--check=races"], "").finish().fails().says("`races` is not a kind of check");
}

#[test]
fn sarif_holds_both_sides_and_folds_the_repeats_of_all_processes() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let mut twice = simulate(&["--functional", "--check", "--sarif", file.path().to_str().unwrap()], "sh");
    twice.args(["-c", "\"$0\" no_fence; \"$0\" no_fence"]).arg(build("checks/planted.cu", &[]));
    twice.current_dir(programs("")).finish().fails().says("findings: 1");
    let log = read_json(file.path());
    let [result] = &log["runs"][0]["results"].as_array().unwrap()[..] else { panic!("{log:#}") };
    assert_eq!((&result["ruleId"], &result["occurrenceCount"]), (&"race".into(), &2.into()));
    let sides = [&result["locations"][0], &result["relatedLocations"][0]].map(|side| &side["physicalLocation"]);
    assert!(sides.iter().all(|side| side["artifactLocation"]["uri"] == "checks/planted.cu"), "{log:#}");
    assert_eq!(sides.map(|side| side["region"]["startLine"].as_u64().unwrap()), [50, 46]);
}

#[test]
fn a_finding_that_a_test_runner_hides_is_shown_at_the_end() {
    for script in ["\"$0\" straddle", "\"$0\" straddle 2>/dev/null"] {
        let mut run = simulate(&["--functional", "--check"], "sh");
        let outcome = run.args(["-c", script]).arg(build("checks/planted.cu", &[])).finish().fails();
        assert_eq!(outcome.stderr.matches("error[out-of-bounds]").count(), 1, "{}", outcome.stderr);
    }
}

#[test]
fn checks_work_without_the_launcher() {
    let preload = warpsim(&["preload"]).finish().succeeds().stdout;
    let mut alone = command(build("checks/planted.cu", &[]));
    alone.arg("straddle").env("LD_PRELOAD", preload.trim()).env("WARPSIM_CHECK", "out-of-bounds");
    alone.finish().says("error[out-of-bounds]").says("findings: 1");
}

#[test]
fn a_seed_gives_its_own_order_every_time() {
    let program = build("checks/order.cu", &[]);
    let order = |seed| -> Vec<u32> {
        let printed = simulate(&["--functional", "--shuffle", seed], &program).finish().succeeds().stdout;
        printed.lines().map(|line| line.parse().unwrap()).collect()
    };
    let (first, mut second) = (order("1"), order("2"));
    assert_eq!(first, order("1"));
    assert_ne!(first, second);
    assert!(!first.is_sorted_by_key(|warp| warp / 4) && !first.chunks(4).all(<[u32]>::is_sorted), "{first:?}");
    second.sort_unstable();
    assert_eq!(second, (0..32).collect::<Vec<_>>());
}
