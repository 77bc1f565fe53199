//! The CUDA runtime and driver behave as on hardware.

mod clients;
mod loading;
mod packages;
mod versions;

use crate::support::{Finish, Outcome, build, recorded, simulate};

mod as_recorded {
    fn check(name: &str) {
        super::recorded(&format!("api/{name}"), &["--functional"]);
        super::recorded(&format!("api/{name}"), &[]);
    }

    cases!(check: cooperative device_heap device_printf driver edges err_calls err_launch err_sticky events fork graphs
        many_launches mem_copy mem_host mem_pitched mem_pressure mem_virtual nested shared_dynamic stream_per_thread
        streams surfaces tex_linear tex_point threads thrust_cub);
}

/// Runs one case of a program under `tests/programs/runtime`, which must pass its own checks.
#[track_caller]
fn case(program: &str, name: &str, options: &[&str]) -> Outcome {
    simulate(options, build(&format!("runtime/{program}.cu"), &[])).arg(name).finish().prints("ok\n")
}

fn in_both_modes(program: &str, name: &str) {
    case(program, name, &["--devices", "4"]).succeeds();
    case(program, name, &["--devices", "4", "--functional"]).succeeds();
}

mod objects {
    fn check(name: &str) {
        super::in_both_modes("objects", name);
    }

    cases!(check: graph_editing graph_memory unjoined_capture mipmaps user_object rarer_copies advice);

    #[test]
    fn of_the_driver() {
        super::in_both_modes("driver_more", "");
    }
}

mod children {
    use super::*;

    fn check(name: &str) {
        in_both_modes("children", name);
        case("children", name, &["--functional", "--check"]).succeeds().says("found nothing");
    }

    cases!(check: memsets chain);

    #[test]
    fn each_has_statistics_that_name_its_parent() {
        let launches = crate::support::launches(&[], &build("runtime/children.cu", &[]), &["chain"]);
        let mut family: Vec<_> =
            launches.iter().map(|it| (it["launch"].as_u64().unwrap(), it["parent"].as_u64())).collect();
        family.sort();
        assert_eq!(family, [(0, None), (1, Some(0)), (2, Some(0)), (3, Some(1))]);
        assert!(launches.iter().all(|launch| launch["cycles"].as_u64() > Some(0)));
    }

    #[test]
    fn a_graph_launch_from_a_kernel_is_refused_by_name() {
        case("children", "graph_launch", &[]).fails().says("`cudaGraphLaunch` is not implemented");
    }
}

mod machine {
    use super::*;

    fn check(name: &str) {
        in_both_modes("machine", name);
    }

    cases!(check: many_threads peers bad_handles ipc);

    #[test]
    fn visible_devices_are_renumbered() {
        let mut command = simulate(&["--devices", "4"], build("runtime/machine.cu", &[]));
        command.arg("visible").env("CUDA_VISIBLE_DEVICES", "3,1").finish().prints("0000:04:00.0\n0000:02:00.0\nok\n");
    }

    #[test]
    fn another_devices_pointer_faults_and_both_are_named() {
        let outcome = case("machine", "foreign_pointer", &["--devices", "2"]).succeeds();
        outcome.says("the 4-byte allocation at 0x").says("on device 0, but the kernel runs on device 1");
    }

    #[test]
    fn out_of_memory_says_who_holds_it() {
        let outcome = case("machine", "out_of_memory", &["--devices", "2", "--set", "memory.size=64MiB"]).succeeds();
        let outcome = outcome.says("cudaMalloc of 20000000 bytes failed on device 1 (gtx480): 48");
        outcome.says("of 64 MiB in use").says("(machine, this process)").says("--set memory.size=");
    }

    #[test]
    fn a_chosen_allocation_fails() {
        case("machine", "third_allocation_fails", &["--fail-alloc", "3"]).succeeds().says("--fail-alloc 3");
    }

    #[test]
    fn a_late_fork_gets_an_error_and_a_hint() {
        case("machine", "late_fork", &[]).succeeds().says("multiprocessing");
    }
}

mod lifetime {
    use super::*;

    fn check(name: &str) {
        in_both_modes("lifetime", name);
    }

    cases!(check: silent_host blocked_callback released_by_a_copy host_float_settings);

    #[test]
    fn a_million_calls_take_no_more_memory_than_a_few() {
        case("lifetime", "million_launches", &["--functional"]).succeeds().says("1,000,000");
        case("lifetime", "million_allocations", &[]).succeeds();
    }

    #[test]
    fn streams_and_copies_overlap_in_simulated_time() {
        case("lifetime", "streams_overlap", &[]).succeeds();
    }

    #[test]
    fn exit_runs_what_is_queued_and_what_destructors_launch() {
        let mut command = simulate(&[], build("runtime/lifetime.cu", &[]));
        command
            .arg("exit_from_a_thread")
            .finish()
            .succeeds()
            .prints("kernel 1\ndestructor 12\nkernel 2\n")
            .says("3 launches");
    }

    #[test]
    fn a_wait_that_nothing_can_end_is_reported() {
        case("lifetime", "deadlock", &["--functional"]).fails().says("echo");
        case("lifetime", "deadlock", &[]).fails().says("echo");
    }

    #[test]
    fn a_refusal_is_explained_once() {
        let outcome = case("lifetime", "refusals", &[]).succeeds();
        for name in ["cudaGraphicsUnregisterResource", "cudaDestroyExternalMemory", "cudaGetExportTable"] {
            assert_eq!(outcome.stderr.matches(&format!("{name} is not supported")).count(), 1, "{}", outcome.stderr);
        }
    }
}
