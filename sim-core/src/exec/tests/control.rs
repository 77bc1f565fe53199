//! Divergence, calls and synchronisation.

use std::sync::Arc;

use super::OWN_WORD;
use crate::exec::testing::{Fixture, finish};
use crate::functional::Functional;

fn per_thread(threads: u32, declarations: &str, body: &str) -> Vec<u32> {
    let body = format!("{body} {OWN_WORD} st.u32 [%d0], %r0;");
    Fixture::new(declarations, &body).run(1, threads, &vec![0; threads as usize]).unwrap()
}

#[test]
fn lanes_reconverge_after_a_loop_of_uneven_length() {
    let body = "mov.u32 %r1, 0; L: add.u32 %r1, %r1, 1; setp.lt.u32 %p0, %r1, %t; @%p0 bra L; activemask.b32 %r0;";
    assert_eq!(per_thread(32, "", body), [u32::MAX; 32]);
}

#[test]
fn a_reduction_through_volatile_shared_memory_can_rely_on_lockstep() {
    let body = ".shared .u32 s[32]; mov.u32 %r1, s; mad.lo.u32 %r1, %t, 4, %r1; st.volatile.shared.u32 [%r1], %t; mov.u32 %r2, 16;
        L: setp.ge.u32 %p0, %t, %r2; @%p0 bra SKIP;
           mad.lo.u32 %r3, %r2, 4, %r1; ld.volatile.shared.u32 %r4, [%r3]; ld.volatile.shared.u32 %r5, [%r1];
           add.u32 %r4, %r4, %r5; st.volatile.shared.u32 [%r1], %r4;
        SKIP: shr.u32 %r2, %r2, 1; setp.ne.u32 %p1, %r2, 0; @%p1 bra L;
        ld.volatile.shared.u32 %r0, [s];";
    assert_eq!(per_thread(32, "", body), [496; 32]);
}

#[test]
fn a_wait_on_the_clock_takes_about_as_many_turns_as_it_has_cycles_for() {
    for clock in ["%clock", "%globaltimer_lo"] {
        let body = format!(
            "mov.u32 %r0, 0; mov.u32 %r1, {clock};
             L: add.u32 %r0, %r0, 1; mov.u32 %r2, {clock}; sub.u32 %r2, %r2, %r1; setp.lt.u32 %p0, %r2, 10000; @%p0 bra L;"
        );
        let turns = per_thread(128, "", &body);
        assert!(turns.iter().all(|turns| (10..100).contains(turns)), "{clock}: {turns:?}");
    }
}

const LOCKED_INCREMENT: &str = "SPIN: atom.global.cas.b32 %r1, [%buffer], 0, 1; setp.ne.u32 %p0, %r1, 0; @%p0 bra SPIN;
    ld.volatile.u32 %r2, [%buffer+4]; add.u32 %r2, %r2, 1; st.volatile.u32 [%buffer+4], %r2; membar.gl;
    atom.global.exch.b32 %r1, [%buffer], 0;";

#[test]
fn a_spin_lock_works_between_lanes_warps_blocks_and_workers() {
    let fixture = Fixture::new("", LOCKED_INCREMENT);
    for workers in [1, 3] {
        let buffer = fixture.upload(&[0u32; 2]);
        assert_eq!(finish(&mut Functional::new(workers), fixture.launch(20, 70, buffer)).fault, None);
        assert_eq!(fixture.download::<u32>(buffer, 2), [0, 1400]);
    }
}

#[test]
fn the_first_block_can_wait_for_the_last_resident_one() {
    let body = "mov.u32 %r1, %ctaid.x; sub.u32 %r1, 7, %r1;
        L: ld.volatile.u32 %r2, [%buffer]; setp.ne.u32 %p0, %r2, %r1; @%p0 bra L; red.add.u32 [%buffer], 1;";
    assert_eq!(Fixture::new("", body).run(8, 1, &[0u32]).unwrap(), [8]);
}

#[test]
fn shuffles_on_both_sides_of_a_branch_meet() {
    let body = "and.b32 %r1, %t, 1; setp.eq.u32 %p0, %r1, 0; @%p0 bra EVEN;
        add.u32 %r2, %t, 100; shfl.sync.bfly.b32 %r0, %r2, 1, 31, -1; bra END;
        EVEN: shfl.sync.bfly.b32 %r0, %t, 1, 31, -1; END:";
    let want: Vec<u32> = (0..32).map(|t| if t % 2 == 0 { t + 101 } else { t - 1 }).collect();
    assert_eq!(per_thread(32, "", body), want);
}

#[test]
fn recursion_of_uneven_depth_keeps_frames_apart() {
    let function = ".func (.reg .u64 %sum) triangle(.reg .u32 %n) { .reg .pred %p; .reg .u32 %m; .reg .u64 %w;
        cvt.u64.u32 %sum, %n; setp.eq.u32 %p, %n, 0; @%p ret;
        sub.u32 %m, %n, 1; call (%w), triangle, (%m); add.u64 %sum, %sum, %w; ret; }";
    let want: Vec<u32> = (0..96).map(|t| t * (t + 1) / 2).collect();
    assert_eq!(per_thread(96, function, "call (%d1), triangle, (%t); cvt.u32.u64 %r0, %d1;"), want);
}

#[test]
fn an_mbarrier_holds_its_waiters_until_the_bytes_arrive() {
    let body = ".shared .align 16 .u32 s[4]; .shared .u64 bar; setp.eq.u32 %p0, %t, 63;
        @%p0 mbarrier.init.shared.b64 [bar], 64; bar.sync 0;
        @%p0 mbarrier.expect_tx.shared.b64 [bar], 16; mbarrier.arrive.shared.b64 %d1, [bar];
        @%p0 cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [s], [data], 16, [bar];
        L: mbarrier.try_wait.shared.b64 %p1, [bar], %d1; @!%p1 bra L; ld.shared.u32 %r0, [s+12];";
    assert_eq!(per_thread(64, ".global .align 16 .u32 data[4] = {1, 2, 3, 4};", body), [4; 64]);
}

#[test]
fn a_guard_that_is_false_counts_for_the_warp_and_not_for_the_thread() {
    let fixture = Fixture::new("", "setp.lt.u32 %p0, %t, 5; @%p0 add.u32 %r0, %t, 1;");
    let counts = finish(&mut Functional::new(1), fixture.launch(3, 40, 0)).counts;
    assert_eq!((counts.warp_instructions, counts.thread_instructions), (3 * 2 * 5, 3 * (40 * 4 + 5)));
}

#[test]
fn launches_take_turns_so_that_one_can_wait_for_another() {
    use crate::engine::Engine;
    let body = "mov.u32 %r1, %nctaid.x; setp.eq.u32 %p0, %r1, 2; @%p0 st.volatile.u32 [%buffer], 1;
        L: ld.volatile.u32 %r2, [%buffer]; setp.eq.u32 %p1, %r2, 0; @%p1 bra L;";
    let fixture = Fixture::new("", body);
    let (buffer, mut engine, mut finished) = (fixture.upload(&[0u32]), Functional::new(1), Vec::new());
    (1..=2).for_each(|blocks| engine.start(Arc::new(fixture.launch(blocks, 1, buffer))));
    (0..3).for_each(|_| _ = engine.advance(None, &mut finished));
    assert_eq!(
        finished.iter().map(|end| (end.launch.grid[0], end.fault.is_none())).collect::<Vec<_>>(),
        [(2, true), (1, true)]
    );
}
