//! `--trace` and `--time-only`.

use std::collections::BTreeMap;

use serde_json::Value;

use super::steps;
use crate::support::{Finish, build, launches, read_json, recorded, simulate};

#[test]
fn only_the_chosen_launches_are_timed() {
    let found = launches(&["--time-only", "second,2"], &steps(), &["first", "second", "first", "first"]);
    assert_eq!(found.iter().map(|launch| launch["cycles"].is_u64()).collect::<Vec<_>>(), [false, true, true, false]);
    simulate(&["--functional", "--time-only", "2"], "true").finish().fails().says("needs the timing model");
}

#[test]
fn timed_and_untimed_launches_keep_the_order_of_their_streams() {
    recorded("api/streams", &["--time-only", "1,3,5,7,9,11,13,15,17,19,21"]);
}

#[test]
fn a_trace_shows_every_kernel_copy_and_block_and_no_row_overlaps() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let found = launches(&["--trace", file.path().to_str().unwrap()], &build("workloads/transpose.cu", &[]), &[]);
    let trace = read_json(file.path());
    let of_kind =
        |kind: &'static str| trace["traceEvents"].as_array().unwrap().iter().filter(move |event| event["ph"] == kind);
    let nanoseconds = |time: &Value| (time.as_f64().unwrap() * 1e3).round() as u64;
    let mut slices: BTreeMap<&str, u64> = BTreeMap::new();
    for row in of_kind("M").filter(|event| event["name"] == "thread_name") {
        let mut free = 0;
        for slice in of_kind("X").filter(|slice| slice["tid"] == row["tid"]) {
            assert!(nanoseconds(&slice["ts"]) >= free, "{slice}");
            free = nanoseconds(&slice["ts"]) + nanoseconds(&slice["dur"]);
            *slices.entry(row["args"]["name"].as_str().unwrap().split(' ').next().unwrap()).or_default() += 1;
        }
    }
    let blocks = found.iter().map(|launch| (0..3).map(|axis| launch["grid"][axis].as_u64().unwrap()).product::<u64>());
    assert_eq!((slices["stream"], slices["SM"]), (found.len() as u64, blocks.sum()));
    assert!(slices["copies"] >= 2 && of_kind("C").any(|counter| counter["name"] == "IPC of stream 0"));
}
