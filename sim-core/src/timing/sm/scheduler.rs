//! One warp scheduler: which of its warps are ready, without ever looking at one that is not.
//!
//! A warp is told when its operands will be ready and sleeps on a timing wheel until then. It also says which unit it
//! wants, so that a busy unit takes all its warps out of the choice in one step.

use crate::bits::{Bits, prefetch};
use crate::config::{Config, Unit};
use crate::policy::warp_scheduler::{self, WarpScheduler, Warps};
use crate::policy::{self, Counters};
use crate::timing::time::{Cycle, NEVER};

pub(in crate::timing) const UNITS: [Unit; 8] =
    [Unit::Int, Unit::Fp32, Unit::Fp64, Unit::Sfu, Unit::Tensor, Unit::Control, Unit::Constant, Unit::LoadStore];

/// The cycles that the wheel spans. Longer sleeps are kept in a list.
const WHEEL: usize = 64;

pub(super) struct Scheduler {
    /// No warp can issue before this cycle.
    pub next: Cycle,
    /// The last operation holds the scheduler until this cycle.
    pub busy_until: Cycle,
    ready: Bits,
    pub running: Bits,
    pub waiting: Bits,
    occupied: Bits,
    far: Bits,
    first_far: Cycle,
    /// The SM's pipe for each kind of unit.
    pub pipes: [u8; UNITS.len()],
    wants: [Bits; UNITS.len()],
    policy: Box<dyn WarpScheduler>,
    pub arrival: [u64; 64],
    wheel: [Bits; WHEEL],
    far_until: [Cycle; 64],
}

impl Scheduler {
    pub fn new(config: &Config, pipes: [u8; UNITS.len()]) -> Scheduler {
        Scheduler {
            next: NEVER,
            busy_until: 0,
            ready: Bits::NONE,
            running: Bits::NONE,
            waiting: Bits::NONE,
            occupied: Bits::NONE,
            far: Bits::NONE,
            first_far: NEVER,
            pipes,
            wants: Default::default(),
            policy: policy::build(warp_scheduler::REGISTRY, &config.sm.scheduler, config),
            arrival: [0; 64],
            wheel: [Bits::NONE; WHEEL],
            far_until: [0; 64],
        }
    }

    pub fn counters(&self) -> Counters {
        self.policy.counters()
    }

    pub fn prefetch(&self) {
        self.wheel.iter().chain(&self.wants).step_by(8).for_each(prefetch);
        self.arrival.iter().chain(&self.far_until).step_by(64).for_each(prefetch);
    }

    /// Makes a warp ready for a unit in a cycle after `now`.
    #[inline]
    pub fn wake(&mut self, warp: usize, unit: Unit, cycle: Cycle, now: Cycle) {
        self.wants[unit as usize].insert(warp);
        self.next = self.next.min(cycle);
        if cycle - now < WHEEL as Cycle {
            self.wheel[cycle as usize % WHEEL].insert(warp);
            self.occupied.insert(cycle as usize % WHEEL);
        } else {
            self.far.insert(warp);
            self.far_until[warp] = cycle;
            self.first_far = self.first_far.min(cycle);
        }
    }

    /// Chooses the warp that issues in this cycle. `open_at` tells when each pipe takes operations again.
    #[inline]
    pub fn pick(&mut self, now: Cycle, open_at: &[Cycle; 64]) -> Option<usize> {
        let mut woken = std::mem::take(&mut self.wheel[now as usize % WHEEL]);
        self.occupied.remove(now as usize % WHEEL);
        if self.first_far <= now {
            woken = woken | self.take_far(now);
        }
        (self.ready, self.waiting) = (self.ready | woken, self.waiting - woken);
        let open_at = |unit: usize| open_at[usize::from(self.pipes[unit]) % 64];
        let held =
            (0..UNITS.len()).fold(0, |held, unit| held | if open_at(unit) > now { self.wants[unit].0 } else { 0 });
        let ready = self.ready - Bits(held);
        if ready.is_empty() {
            let wanted = (0..UNITS.len()).filter(|&unit| !(self.wants[unit] & self.ready).is_empty());
            self.next = wanted.map(open_at).fold(self.next_wake(now), Cycle::min);
            return None;
        }
        self.next = now + 1;
        if now < self.busy_until {
            return None;
        }
        let warps = Warps { ready, running: self.running, waiting: self.waiting, arrival: &self.arrival };
        self.policy.pick(&warps).filter(|&warp| ready.has(warp))
    }

    /// Notes that the warp that was picked has issued.
    #[inline]
    pub fn issued(&mut self, warp: usize, unit: Unit, now: Cycle) {
        self.ready.remove(warp);
        self.wants[unit as usize].remove(warp);
        if self.ready.is_empty() {
            self.next = self.next_wake(now);
        }
    }

    #[inline]
    fn next_wake(&self, now: Cycle) -> Cycle {
        let ahead = self.occupied.0.rotate_right((now % WHEEL as Cycle) as u32);
        self.first_far.min(if ahead == 0 { NEVER } else { now + Cycle::from(ahead.trailing_zeros()) })
    }

    fn take_far(&mut self, now: Cycle) -> Bits {
        let mut woken = Bits::NONE;
        self.first_far = NEVER;
        for warp in self.far {
            if self.far_until[warp] <= now {
                woken.insert(warp);
            } else {
                self.first_far = self.first_far.min(self.far_until[warp]);
            }
        }
        self.far = self.far - woken;
        woken
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The warps that issue in eight cycles. All are ready at first, the higher the older, and each then needs
    /// `latency` cycles. The special-function pipe, which warp 3 wants, opens in cycle 6.
    fn order(sets: &[&str], latency: Cycle) -> String {
        let sets: Vec<String> = sets.iter().map(|set| set.to_string()).collect();
        let mut scheduler = Scheduler::new(&Config::load("gtx480", &sets).unwrap(), [0, 1, 2, 3, 4, 5, 6, 7]);
        let unit = |warp| if warp == 3 { Unit::Sfu } else { Unit::Int };
        for warp in 0..4 {
            scheduler.arrival[warp] = if warp == 3 { 9 } else { 3 - warp as u64 };
            scheduler.running.insert(warp);
            scheduler.wake(warp, unit(warp), 1, 0);
        }
        let open_at = std::array::from_fn(|pipe| if pipe == Unit::Sfu as usize { 6 } else { 0 });
        let cycle = |now| {
            let Some(warp) = scheduler.pick(now, &open_at) else { return '-' };
            scheduler.issued(warp, unit(warp), now);
            scheduler.wake(warp, unit(warp), now + latency, now);
            char::from(b'0' + warp as u8)
        };
        (1..=8).map(cycle).collect()
    }

    #[test]
    fn gto_stays_with_a_warp_and_then_takes_the_oldest() {
        assert_eq!(order(&[], 1), "00000000");
        assert_eq!(order(&[], 2), "02121212");
        assert_eq!(order(&[], 100), "021--3--");
    }

    #[test]
    fn lrr_takes_turns_and_passes_over_a_busy_unit() {
        assert_eq!(order(&["sm.scheduler=lrr"], 1), "12012301");
    }

    #[test]
    fn limits_leave_cycles_empty() {
        assert_eq!(order(&["sm.scheduler=warp_limit", "policies.warp_limit.warps=2"], 3), "21-21-21");
        assert_eq!(order(&["sm.scheduler=two_level", "policies.two_level.active=2"], 3), "12-12-12");
    }
}
