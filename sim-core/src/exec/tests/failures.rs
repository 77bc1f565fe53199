//! What the user is told when a kernel cannot run or cannot end.

use crate::exec::testing::{Fixture, finish};
use crate::exec::{FaultKind, Launch, Simd};
use crate::functional::Functional;
use crate::memory::AddressSpace;

#[track_caller]
fn assert_fails(declarations: &str, body: &str, kind: FaultKind, phrases: &[&str]) {
    let fault = Fixture::new(declarations, body).run(2, 64, &[0u32; 64]).unwrap_err();
    assert_eq!(fault.kind, kind, "{}", fault.message);
    for phrase in phrases {
        assert!(fault.message.contains(phrase), "no `{phrase}` in: {}", fault.message);
    }
}

#[test]
fn a_bad_address_names_the_thread_the_instruction_and_the_address() {
    let body = "setp.eq.u32 %p0, %t, 37; selp.u64 %d1, 8, %buffer, %p0; st.global.u32 [%d1], 1;";
    let phrases = [
        "write of 4 bytes at global address 0x8",
        "kernel k",
        "block (0,0,0), thread (37,0,0)",
        "`st.global.u32 [%d1], 1`",
    ];
    assert_fails("", body, FaultKind::IllegalAddress, &phrases);
}

#[test]
fn every_space_has_bounds_and_alignment() {
    let past_shared = ".shared .u32 s[16]; shl.b32 %r1, %t, 4; ld.shared.u32 %r0, [%r1];";
    assert_fails("", past_shared, FaultKind::IllegalAddress, &["thread (16,0,0)", "64 bytes of shared memory"]);
    assert_fails("", ".local .u32 l[4]; st.local.u32 [l+64], 1;", FaultKind::IllegalAddress, &["local address 0x40"]);
    assert_fails("", "ld.param.u64 %d1, [buffer+8];", FaultKind::IllegalAddress, &["8 bytes of parameters"]);
    assert_fails("", "ld.v4.u32 {%r0, %r1, %r2, %r3}, [%buffer+8];", FaultKind::Misaligned, &["16 bytes"]);
    assert_fails("", "atom.add.u32 %r0, [%buffer+2], 1;", FaultKind::Misaligned, &["4 bytes"]);
}

#[test]
fn endless_recursion_overflows_the_stack() {
    assert_fails(".func f() { call f; ret; }", "call f;", FaultKind::StackOverflow, &["nested calls"]);
}

#[test]
fn warps_at_different_barriers_are_a_deadlock() {
    let body = "setp.lt.u32 %p0, %t, 32; @%p0 bra A; bar.sync 1; ret; A: bar.sync 2;";
    let phrases =
        ["threads 0-31 wait for other warps in `bar.sync 2`", "threads 32-63 wait for other warps in `bar.sync 1`"];
    assert_fails("", body, FaultKind::Deadlock, &phrases);
}

#[test]
fn lanes_at_different_collectives_are_a_deadlock() {
    let body = "setp.lt.u32 %p0, %t, 8; @%p0 bra A; bar.sync 0; ret; A: bar.warp.sync -1;";
    assert_fails("", body, FaultKind::Deadlock, &["threads 0-7 wait for the rest of their warp in `bar.warp.sync -1`"]);
}

#[test]
fn a_lock_that_is_never_released_is_a_deadlock() {
    let body = "L: atom.cas.b32 %r1, [%buffer], 0, 1; setp.ne.u32 %p0, %r1, 0; @%p0 bra L;";
    assert_fails("", body, FaultKind::Deadlock, &["block (0,0,0): threads 1-", "block (1,0,0)"]);
}

#[test]
fn the_instruction_limit_ends_a_loop_that_counts_for_ever() {
    let fixture = Fixture::new("", "L: red.add.u32 [%buffer], 1; bra L;");
    let launch = Launch { max_instructions: Some(1000), ..fixture.launch(1, 1, fixture.upload(&[0u32])) };
    let end = finish(&mut Functional::new(1), launch);
    let fault = end.fault.unwrap();
    assert_eq!((fault.kind, end.counts.warp_instructions), (FaultKind::Limit, 1001));
    assert!(
        fault.message.contains("--max-instructions") && fault.message.contains("threads 0 run `bra L`"),
        "{}",
        fault.message
    );
}

#[test]
fn what_is_not_built_is_refused_by_name_and_only_where_it_is_used() {
    let load = |declarations, body| {
        Fixture::load(&Fixture::source(declarations, body), AddressSpace::for_tests(), Simd::detect())
    };
    for (body, name) in [
        ("wgmma.fence.sync.aligned;", "`wgmma.fence.sync.aligned`"),
        ("barrier.cluster.arrive;", "clusters"),
        ("mov.u32 %r0, %cluster_ctarank;", "`%cluster_ctarank`"),
        ("call nowhere;", "`nowhere` is not defined"),
    ] {
        let refusal = load(".extern .func nowhere();", body).err().unwrap();
        assert!(refusal.contains(name), "{refusal}");
    }
    assert!(load(".entry other() { wgmma.fence.sync.aligned; ret; }", "").is_ok());
}
