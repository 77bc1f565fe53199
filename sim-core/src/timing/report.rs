//! Sums the counts of a launch into its statistics, and says what bounds it.

use std::collections::BTreeMap;

use super::machine::pipes_and_units;
use super::sm::{Tally, UNITS};
use super::time::{Cycle, Tick};
use super::{Gpu, Running};
use crate::config::{Config, Unit};
use crate::stats::{Bound, LineStats, OccupancyStats, Sample, Timed};

/// A resource that is this busy is taken to be the limit.
const SATURATED: f64 = 0.6;

/// Keeps a launch's progress at even intervals, which double whenever there are too many.
pub(super) struct Sampler {
    samples: Vec<Sample>,
    interval: Cycle,
}

impl Default for Sampler {
    fn default() -> Sampler {
        Sampler { samples: Vec::new(), interval: 1024 }
    }
}

impl Sampler {
    const MOST: usize = 48;

    pub fn is_due(&self, cycle: Cycle) -> bool {
        cycle >= (self.samples.len() as Cycle + 1) * self.interval
    }

    pub fn add(&mut self, cycle: Cycle, thread_instructions: u64) {
        self.samples.push(Sample { cycle, thread_instructions });
        if self.samples.len() == Sampler::MOST {
            self.samples = self.samples.iter().skip(1).step_by(2).copied().collect();
            self.interval *= 2;
        }
    }
}

impl Gpu {
    pub(super) fn report(&mut self, running: &Running, end: Cycle) -> Timed {
        let policy_counters = self.take_policy_counters();
        let (config, code, traffic) =
            (&*self.config, self.code(running), self.memory.traffic[usize::from(running.slot)]);
        let (cycles, thread_instructions) = (end - running.start, self.counts(running.slot).thread_instructions);
        let mut timed = Timed {
            cycles,
            start_cycle: running.start,
            microseconds: config.clock.core.seconds(cycles) * 1e6,
            ipc: thread_instructions as f64 / cycles as f64,
            l2: traffic.l2,
            dram: traffic.dram,
            samples: running.sampler.samples.iter().copied().filter(|sample| sample.cycle < cycles).collect(),
            lines: self.lines(running),
            policy_counters,
            ..Timed::default()
        };
        timed.samples.push(Sample { cycle: cycles, thread_instructions });
        for tally in self.tallies(running.slot) {
            timed.stalls += tally.stalls();
            timed.shared += tally.shared;
            timed.l1 += tally.l1;
            timed.constant_cache += tally.constant;
        }
        let sum = |count: fn(&Tally) -> u64| self.tallies(running.slot).map(count).sum::<u64>() as f64;
        let (warp_cycles, slots) =
            (timed.stalls.named().iter().map(|&(_, cycles)| cycles).sum::<u64>(), f64::from(config.sm.max_warps));
        timed.machine_instructions = timed.stalls.issued;
        timed.occupancy = OccupancyStats {
            blocks_per_sm: code.launch.blocks_per_sm,
            limit: code.occupancy.limit,
            theoretical: f64::from(code.launch.blocks_per_sm * code.occupancy.warps_per_block) / slots,
            achieved: (warp_cycles as f64 / (sum(|tally| tally.active_cycles).max(1.0) * slots)).min(1.0),
        };
        let (energy, shared_cycles) = (&config.energy, sum(|tally| tally.shared_cycles));
        let picojoules = energy.thread_instruction * thread_instructions as f64
            + energy.l1_access * (shared_cycles + (timed.l1.accesses + timed.constant_cache.accesses) as f64)
            + energy.l2_sector * timed.l2.accesses as f64
            + energy.dram_byte * timed.dram.bytes as f64;
        timed.microjoules = picojoules / 1e6;
        timed.utilization = self.utilization(running.slot, &timed, shared_cycles);
        timed.bound = bound(&timed, config);
        timed
    }

    fn utilization(&self, slot: u16, timed: &Timed, shared_cycles: f64) -> BTreeMap<Bound, f64> {
        let (config, traffic) = (&*self.config, self.memory.traffic[usize::from(slot)]);
        let (sms, slices) = (config.sm.count, config.dram.channels * config.l2.slices_per_channel);
        let share = |busy: f64, servers: u32| (busy / (timed.cycles as f64 * f64::from(servers))).min(1.0);
        let busy = |unit: Unit| Tick(self.tallies(slot).map(|tally| tally.busy[unit as usize].0).sum()).as_cycles();
        let [int, fp32, fp64, sfu, tensor, _, constant, load_store] =
            UNITS.map(|unit| share(busy(unit), sms * pipes_and_units(unit, config).0));
        // Shared memory and L1 are one unit, whose load goes to whichever takes more of it.
        let is_shared = 2.0 * shared_cycles > busy(Unit::LoadStore);
        let shared = share(shared_cycles, sms);
        let crossbar = traffic.requests_busy.max(traffic.replies_busy).as_cycles();
        BTreeMap::from([
            (Bound::Issue, share(timed.machine_instructions as f64, sms * config.sm.schedulers)),
            (Bound::Alu, int.max(fp32)),
            (Bound::Fp64, fp64),
            (Bound::Sfu, sfu),
            (Bound::Tensor, tensor),
            (Bound::SharedMemory, if is_shared { load_store } else { shared }),
            (Bound::L1, constant.max(if is_shared { load_store - shared } else { load_store })),
            (Bound::Crossbar, share(crossbar, sms.min(slices))),
            (Bound::L2, share(traffic.slices_busy.as_cycles(), slices)),
            (
                Bound::Dram,
                (timed.dram.bytes as f64 / config.dram_bandwidth() / config.clock.core.seconds(timed.cycles)).min(1.0),
            ),
        ])
    }

    fn lines(&self, running: &Running) -> Vec<LineStats> {
        let code = self.code(running);
        let mut lines = Vec::new();
        for (place, &pc) in code.program.places.iter().enumerate() {
            let Some((file, line)) = code.launch.kernel.source_line(pc) else { continue };
            let mut stats = LineStats { file: file.into(), line, ..LineStats::default() };
            for counts in self.tallies(running.slot).filter_map(|tally| tally.places.get(place)) {
                stats.warp_instructions += counts.operations;
                stats.thread_instructions += counts.lanes;
                stats.stall_cycles += counts.stall_cycles;
                stats.uncoalesced += counts.wasted_sectors;
                stats.bank_conflicts += counts.bank_conflicts;
            }
            lines.extend((stats.warp_instructions > 0).then_some(stats));
        }
        lines.sort_by(|a, b| (&a.file, a.line).cmp(&(&b.file, b.line)));
        lines
    }

    /// What the policies have counted since the last launch ended.
    fn take_policy_counters(&mut self) -> BTreeMap<String, u64> {
        let mut totals = BTreeMap::new();
        let all = self
            .sms
            .iter()
            .flat_map(|sm| sm.counters())
            .chain(self.memory.counters())
            .chain([self.dispatcher.counters()]);
        for (name, count) in all.flatten() {
            *totals.entry(name).or_default() += count;
        }
        let before = std::mem::replace(&mut self.counted, totals);
        self.counted
            .iter()
            .map(|(&name, total)| (name.into(), total.saturating_sub(before.get(name).copied().unwrap_or(0))))
            .collect()
    }
}

fn bound(timed: &Timed, config: &Config) -> Bound {
    let launch_cycles = config.launch.latency.into();
    let working = timed.cycles.saturating_sub(launch_cycles);
    if working < launch_cycles {
        return Bound::Launch;
    }
    // A crossbar that blocks at the head of its queues is full at about 60% of its ports' rate.
    let crossbar = if config.crossbar.head_of_line_blocking { 1.4 } else { 1.0 };
    let pressure =
        |(&bound, &share): (&Bound, &f64)| (bound, share * if bound == Bound::Crossbar { crossbar } else { 1.0 });
    let busiest = timed.utilization.iter().map(pressure).max_by(|a, b| a.1.total_cmp(&b.1));
    if let Some((bound, _)) = busiest.filter(|(_, share)| share * timed.cycles as f64 >= SATURATED * working as f64) {
        return bound;
    }
    let stalls = &timed.stalls;
    let waits = [
        (Bound::MemoryLatency, stalls.memory + stalls.load_store_busy),
        (Bound::InstructionLatency, stalls.dependency + stalls.shared_memory + stalls.unit_busy + stalls.fetch),
        (Bound::Barriers, stalls.barrier),
    ];
    waits.into_iter().max_by_key(|&(_, cycles)| cycles).map_or(Bound::Launch, |(bound, _)| bound)
}
