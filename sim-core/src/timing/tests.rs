//! The engine on small kernels: worked examples, and what must hold for any configuration.

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

use super::*;
use crate::exec::testing::{Fixture, finish};
use crate::stats::{Bound, Timed};

pub(crate) fn config(gpu: &str, sets: &[&str]) -> Arc<Config> {
    Arc::new(Config::load(gpu, &sets.iter().map(|set| set.to_string()).collect::<Vec<_>>()).unwrap())
}

/// Launches with as many blocks on an SM as fit, on a buffer of zeros. Gives the launch and the buffer.
fn prepare(config: &Config, fixture: &Fixture, blocks: u32, threads: u32) -> (Launch, u64) {
    let buffer = fixture.upload(&[0u32; WORDS]);
    let blocks_per_sm = config.occupancy(threads, 32, fixture.kernel.static_shared.into()).blocks_per_sm;
    (Launch { blocks_per_sm, ..fixture.launch(blocks, threads, buffer) }, buffer)
}

fn time(config: Arc<Config>, body: &str, blocks: u32, threads: u32) -> Timed {
    let fixture = Fixture::new(".shared .align 16 .b8 tile[8192];", body);
    let (launch, _) = prepare(&config, &fixture, blocks, threads);
    let finished = finish(&mut Gpu::new(config, 1), launch);
    assert_eq!(finished.fault, None);
    finished.timed.unwrap()
}

/// The cycles that each further copy of `step` takes when every PTX instruction issues and fetch is ideal.
fn each(sets: &[&str], setup: &str, step: &str, threads: u32) -> f64 {
    let sets = [&["sm.fetch_width=0", "instruction_cache.operations=0"], sets].concat();
    let cycles =
        |copies| time(config("gtx480-gpgpusim", &sets), &format!("{setup}{}", step.repeat(copies)), 1, threads).cycles;
    ((cycles(128) - cycles(64)) as f64 / 64.0).round()
}

const WORDS: usize = 1 << 14;

/// Divergent loops, barriers, shuffles, local memory, scattered loads, atomics with results, fences and a lock.
/// Only its scratch words from 8192 on depend on the order of the threads.
const MIXED: &str = "
    .local .align 4 .b8 own[16];
    mov.u32 %r0, %ctaid.x; mov.u32 %r1, %ntid.x; mad.lo.u32 %r0, %r0, %r1, %t;
    mov.u32 %r2, 0; and.b32 %r3, %t, 3;
TURN: mad.lo.u32 %r4, %r0, 97, %r3; and.b32 %r4, %r4, 4095; mul.wide.u32 %d0, %r4, 4; add.u64 %d0, %d0, %buffer;
    ld.global.u32 %r5, [%d0+16384]; add.u32 %r2, %r2, %r5; add.u32 %r2, %r2, %r4;
    setp.ne.u32 %p0, %r3, 0; sub.u32 %r3, %r3, 1; @%p0 bra TURN;
    st.local.u32 [own+4], %r2; shl.b32 %r6, %t, 3; mov.u32 %r7, tile; add.u32 %r6, %r6, %r7;
    st.shared.u32 [%r6], %r2;
    bar.sync 0;
    ld.shared.u32 %r8, [tile+8]; ld.local.u32 %r9, [own+4];
    shfl.sync.bfly.b32 %r9, %r9, 1, 31, -1; div.u32 %r8, %r8, %r1;
    mul.wide.u32 %d1, %r0, 4; add.u64 %d1, %d1, %buffer; st.global.u32 [%d1+64], %r9; ld.global.u32 %r9, [%d1+64];
    atom.global.add.u32 %r10, [%buffer], 1; st.global.u32 [%d1+32768], %r10; red.global.add.u32 [%buffer+4], %r10;
    add.u32 %r9, %r9, %r8; st.global.u32 [%d1+64], %r9;
    setp.ne.u32 %p1, %t, 0; @%p1 bra DONE;
LOCK: atom.global.cas.b32 %r11, [%buffer+8], 0, 1; setp.ne.u32 %p2, %r11, 0; @%p2 bra LOCK;
    ld.volatile.global.u32 %r12, [%buffer+12]; add.u32 %r12, %r12, 1; st.global.u32 [%buffer+12], %r12;
    membar.gl; atom.global.exch.b32 %r13, [%buffer+8], 0;
DONE:";

/// Runs [`MIXED`] and checks its results against a functional run. Gives its statistics and all that it wrote.
pub(crate) fn run_mixed(mut gpu: Gpu) -> (Timed, Vec<u32>) {
    let fixture = Fixture::new(".shared .align 16 .b8 tile[1024];", MIXED);
    let (launch, buffer) = prepare(&gpu.config, &fixture, 12, 96);
    let finished = finish(&mut gpu, Launch { max_cycles: Some(50_000_000), ..launch });
    assert_eq!(finished.fault, None);
    let words = fixture.download::<u32>(buffer, WORDS);
    assert!(words[..8192] == fixture.run(12, 96, &[0u32; WORDS]).unwrap()[..8192], "the results differ");
    (finished.timed.unwrap(), words)
}

#[test]
fn a_dependent_operation_waits_for_the_latency() {
    assert_eq!(each(&["ops.int_add.latency=13"], "", "add.u32 %t, %t, 1;", 32), 13.0);
}

#[test]
fn many_warps_are_limited_by_the_unit() {
    assert_eq!(each(&["sm.scheduler=lrr"], "", "add.u32 %t, %t, 1;", 1024), 32.0 / 2.0);
    assert_eq!(each(&[], "", "sin.approx.f32 %t, %t;", 1024), 32.0 * 8.0);
    assert_eq!(each(&["units.sfu=2"], "", "sin.approx.f32 %t, %t;", 1024), 32.0 * 4.0);
    assert_eq!(each(&["units.sfu=2", "sm.sub_cores=true"], "", "sin.approx.f32 %t, %t;", 96), 2.0 * 8.0);
}

#[test]
fn a_load_takes_the_latency_of_the_level_that_has_it() {
    let chase = |cache| format!("ld.global{cache}.u64 %d0, [%buffer]; add.u64 %buffer, %buffer, %d0;");
    assert_eq!(each(&[], "", &chase(""), 1), 40.0 + 10.0);
    // One cycle in each crossbar and one in the slice.
    assert_eq!(each(&["l2.latency=100"], "", &chase(".cg"), 1), 40.0 + 100.0 + 3.0 + 10.0);
    assert!(each(&["l2.latency=100", "l2.size=0"], "", &chase(".cg"), 1) > 153.0 + 100.0);
}

#[test]
fn a_stride_of_32_words_costs_31_more_passes_and_one_of_33_none() {
    for (stride, conflicts) in [(32, 31), (33, 0)] {
        let setup = format!("mov.u32 %r0, tile; and.b32 %t, %t, 31; mad.lo.u32 %r0, %t, {}, %r0;", stride * 4);
        let step = "ld.shared.u32 %r1, [%r0];";
        assert_eq!(time(config("gtx480", &[]), &format!("{setup}{step}"), 1, 32).shared.bank_conflicts, conflicts);
        assert_eq!(each(&[], &setup, step, 256), 8.0 * (conflicts + 1) as f64);
    }
}

#[test]
fn an_atomic_without_a_result_holds_its_warp_only_if_the_model_says_so() {
    let step = "red.shared.add.u32 [tile], 1;";
    assert_eq!(each(&["ops.shared.latency=30"], "", step, 32), 30.0);
    assert_eq!(each(&["sm.atomics_block_warp=false", "constant_cache.size=0"], "", step, 32), 1.0);
}

#[test]
fn what_bounds_a_kernel_is_named() {
    let bound = |step: &str| time(config("gtx480", &["sm.count=1"]), &step.repeat(64), 2, 768).bound;
    assert_eq!(bound("sin.approx.f32 %t, %t;"), Bound::Sfu);
    assert_eq!(bound("ld.global.cg.u64 %d0, [%buffer]; add.u64 %buffer, %buffer, %d0;"), Bound::MemoryLatency);
    assert_eq!(bound(""), Bound::Launch);
}

#[test]
fn sleeping_takes_time() {
    assert!(
        (7000..7100).contains(
            &time(
                config("gtx480", &["launch.latency=0", "instruction_cache.operations=0"]),
                "nanosleep.u32 10000;",
                1,
                32
            )
            .cycles
        )
    );
}

#[test]
fn launches_share_the_gpu_and_priority_goes_first() {
    let config = config("gtx480", &["sm.count=2"]);
    let fixture = Fixture::new("", &"sin.approx.f32 %t, %t;".repeat(64));
    let ends = |blocks: u32, priority: i32| {
        let (mut gpu, mut finished) = (Gpu::new(config.clone(), 1), Vec::new());
        gpu.start(Arc::new(prepare(&config, &fixture, blocks, 1024).0));
        gpu.start(Arc::new(Launch { id: 1, priority, ..prepare(&config, &fixture, blocks, 1024).0 }));
        while gpu.advance(None, &mut finished) != Progress::Idle {}
        finished.sort_by_key(|launch| launch.launch.id);
        finished[1].end as f64 / finished[0].end as f64
    };
    assert!((0.95..1.05).contains(&ends(1, 0)));
    assert!(ends(8, 0) > 1.8);
    assert!(ends(8, -1) < 0.55);
}

#[test]
fn faults_limits_and_endless_waits_end_the_launch() {
    let mut gpu = Gpu::new(config("gtx480", &["sm.count=1"]), 1);
    let wait = "WAIT: ld.volatile.global.u32 %r0, [%buffer]; setp.eq.u32 %p0, %r0, 0; @%p0 bra WAIT;";
    for (body, max_cycles, kind) in [
        ("st.global.u32 [8], %t;", None, Some(FaultKind::IllegalAddress)),
        (wait, Some(10_000), Some(FaultKind::Limit)),
        (wait, None, Some(FaultKind::Deadlock)),
        ("", None, None),
    ] {
        let (launch, _) = prepare(&gpu.config, &Fixture::new("", body), 1, 32);
        assert_eq!(finish(&mut gpu, Launch { max_cycles, ..launch }).fault.map(|fault| fault.kind), kind);
    }
}

const CHANGES: &[&[&str]] = &[
    &["sm.count=1", "sm.count=3", "sm.count=200"],
    &["sm.schedulers=1", "sm.schedulers=3", "sm.schedulers=8"],
    &["sm.max_warps=3", "sm.max_warps=64", "sm.max_blocks=1", "sm.shared_memory=2KiB"],
    &["sm.sub_cores=true", "sm.sub_cores=false", "sm.fetch_width=1", "sm.unit_queue=100"],
    &["sm.scheduler=lrr", "sm.scheduler=two_level", "sm.scheduler=warp_limit"],
    &["policies.two_level.active=1", "policies.warp_limit.warps=1", "policies.fr_fcfs.cap=1"],
    &["sm.atomics_block_warp=true", "sm.max_requests=1", "sm.exit_waits_for_stores=false", "sm.load_store_queue=0"],
    &["launch.scheduler=packed", "launch.scheduler=least_loaded", "launch.block_interval=500", "launch.block_gap=900"],
    &["machine.enabled=true", "machine.enabled=false", "machine.hoisted_registers=0"],
    &[
        "ops.simple.interval=0",
        "ops.global.unit=sfu",
        "ops.int_add.unit=load_store",
        "ops.global.latency=1",
        "shared.banks=1",
    ],
    &["l1.size=0", "l1.size=128", "l1.size=1000", "l1.ways=1", "l1.fetch=64"],
    &["l1.mshrs=1", "l1.merges=1", "l1.queue=1", "l1.line_interval=0"],
    &["l1.write_policy=through", "l1.write_policy=evict", "l1.bypass=always", "l1.bypass=divergent"],
    &["l1.replacement=random", "l1.replacement=srrip", "l2.replacement=fifo", "l2.replacement=srrip"],
    &["instruction_cache.operations=1", "instruction_cache.line_operations=1", "constant_cache.size=0"],
    &["crossbar.head_of_line_blocking=true", "crossbar.reply_flit=4", "clock.crossbar=20GHz"],
    &["l2.size=0", "l2.size=10KiB", "l2.ways=1", "l2.fetch=128"],
    &["l2.latency=2", "l2.latency=999", "l2.link_latency=2", "dram.latency=1"],
    &["l2.partitions=2", "l2.pending_sectors=1", "l2.read_modify_write=true"],
    &["dram.channels=2", "dram.banks=2", "dram.queue=1", "dram.scheduler=fifo", "clock.dram=100MHz"],
];

fn any_config() -> impl Strategy<Value = (&'static str, Vec<&'static str>)> {
    let changes: Vec<_> = CHANGES.iter().map(|&options| proptest::option::weighted(0.4, select(options))).collect();
    (
        select(&["gtx480", "gtx480-gpgpusim", "h100"][..]),
        changes.prop_map(|chosen| chosen.into_iter().flatten().collect()),
    )
}

pub(super) fn seeded(cases: u32) -> ProptestConfig {
    ProptestConfig {
        cases,
        rng_seed: RngSeed::Fixed(480),
        failure_persistence: None,
        max_shrink_iters: 64,
        ..Default::default()
    }
}

proptest! {
    #![proptest_config(seeded(48))]

    #[test]
    fn any_configuration_gives_the_same_results((gpu, sets) in any_config()) {
        run_mixed(Gpu::new(config(gpu, &sets), 1));
    }
}

proptest! {
    #![proptest_config(seeded(12))]

    #[test]
    fn ticking_every_cycle_and_sharing_among_threads_change_nothing((gpu, mut sets) in any_config()) {
        sets.extend(["sm.count=4", "launch.latency=100"]);
        let config = config(gpu, &sets);
        let plain = run_mixed(Gpu::new(config.clone(), 1));
        let ticking = Gpu { every_cycle: true, ..Gpu::new(config.clone(), 1) };
        prop_assert!(plain == run_mixed(ticking));
        let mut shared = Gpu::new(config, 3);
        shared.workers.threshold = 8;
        prop_assert!(plain == run_mixed(shared));
    }
}
