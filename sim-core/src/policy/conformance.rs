//! What every registered policy must do. A new line in a registry is tested here without further work.

use super::*;
use crate::bits::{Bits, scramble};
use crate::timing::Gpu;
use crate::timing::tests::{config, run_mixed};

/// Each policy of a registry with its parameters at their defaults, at their least and at their most.
fn variants<P: ?Sized>(registry: &[Registered<P>]) -> Vec<(&'static str, Box<P>)> {
    let picks: [fn(&Parameter) -> u32; 3] = [|p| p.default, |p| *p.range.start(), |p| *p.range.end()];
    let build =
        |policy: &Registered<P>, pick| (policy.build)(&policy.about.parameters.iter().map(pick).collect::<Vec<_>>());
    registry.iter().flat_map(|policy| picks.map(|pick| (policy.about.name, build(policy, pick)))).collect()
}

/// A set of up to 32 members that is never empty.
fn some(seed: u32) -> Bits {
    Bits(u64::from(scramble(seed) & scramble(!seed) | 1 << (seed % 32)))
}

#[test]
fn every_policy_runs_a_kernel_correctly_and_the_same_way_twice() {
    for choice in choices() {
        for (position, About { name, parameters, .. }) in choice.options.iter().enumerate() {
            assert!(choice.options[..position].iter().all(|other| other.name != *name), "{name} is registered twice");
            assert!(parameters.iter().all(|parameter| parameter.range.contains(&parameter.default)), "{name}");
            let config =
                config("gtx480", &["sm.count=2", "l1.size=2KiB", "l2.size=12KiB", &format!("{}={name}", choice.key)]);
            let [first, second] = [0, 1].map(|_| run_mixed(Gpu::new(config.clone(), 1)));
            assert!(first == second, "{name} does not repeat");
            assert!(first.0.policy_counters.keys().all(|counter| counter.starts_with(&format!("{name}."))), "{name}");
        }
    }
}

#[test]
fn a_warp_scheduler_picks_a_ready_warp_and_does_so_when_all_are_ready() {
    let arrival: Vec<u64> = (0..64).map(|warp| scramble(warp).into()).collect();
    for (name, mut policy) in variants(warp_scheduler::REGISTRY) {
        for seed in 0..500 {
            let (ready, waiting) = (some(seed), if seed % 2 == 0 { Bits::NONE } else { some(seed + 999) - some(seed) });
            let pick =
                policy.pick(&warp_scheduler::Warps { ready, running: ready | waiting, waiting, arrival: &arrival });
            assert!(pick.map_or(!waiting.is_empty(), |warp| ready.has(warp)), "{name} picks {pick:?} of {ready:?}");
        }
    }
}

#[test]
fn the_other_policies_choose_among_what_they_are_offered() {
    for seed in 0..20 {
        let offered: Vec<u16> = some(seed).into_iter().map(|member| member as u16).collect();
        for (name, mut policy) in variants(replacement::REGISTRY) {
            let mut ranks: Vec<u32> = (0..32).map(|_| policy.inserted()).collect();
            ranks[3] = policy.reused(ranks[3]);
            assert!(offered.contains(&policy.victim(&mut ranks, &offered)), "{name}");
        }
        let rooms: Vec<_> =
            offered.iter().map(|&sm| block_scheduler::Room { sm: sm.into(), warps: u32::from(sm) % 5 }).collect();
        for (name, mut policy) in variants(block_scheduler::REGISTRY) {
            assert!((0..70).all(|_| policy.place(&rooms) < rooms.len()), "{name}");
        }
        let rows: Vec<u32> = offered.iter().map(|&row| u32::from(row) % 3).collect();
        for (name, mut policy) in variants(dram_scheduler::REGISTRY) {
            assert!(
                policy.pick(&dram_scheduler::Waiting { rows: &rows, open_row: Some(1), served: seed }) < rows.len(),
                "{name}"
            );
        }
        for (name, policy) in variants(mapping::REGISTRY) {
            let mut dealt: Vec<u32> =
                (0..=seed).map(|position| policy.deal(scramble(seed), position, seed + 1)).collect();
            dealt.sort_unstable();
            assert!(dealt.into_iter().eq(0..=seed), "{name}");
        }
    }
}

#[test]
fn the_tutorial_shows_the_scheduler_that_is_compiled() {
    assert!(include_str!("../../../docs/policies.md").contains(include_str!("warp_scheduler/burst.rs")));
}
