//! Simulated time: whole core cycles, and a finer unit for rates and for other clocks.

use std::ops::{Add, AddAssign, Mul};

use crate::config::{Config, Hertz};

/// A time or a duration in cycles of the core clock.
pub(super) type Cycle = u64;

pub(super) const NEVER: Cycle = Cycle::MAX;

/// A time or a duration in 1024ths of a core cycle.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Tick(pub u64);

const PER_CYCLE: u64 = 1024;

impl Tick {
    pub const NEVER: Tick = Tick(u64::MAX);

    pub fn of(cycles: Cycle) -> Tick {
        Tick(cycles * PER_CYCLE)
    }

    pub fn of_fraction(cycles: f64) -> Tick {
        Tick((cycles * PER_CYCLE as f64).round() as u64)
    }

    /// Cycles of another clock.
    pub fn of_clock(cycles: f64, clock: Hertz, config: &Config) -> Tick {
        Tick::of_fraction(cycles * config.clock.core.0 as f64 / clock.0 as f64)
    }

    /// The cycle in which this time falls.
    pub fn cycle(self) -> Cycle {
        self.0 / PER_CYCLE
    }

    pub fn as_cycles(self) -> f64 {
        self.0 as f64 / PER_CYCLE as f64
    }
}

impl Add for Tick {
    type Output = Tick;

    fn add(self, other: Tick) -> Tick {
        Tick(self.0 + other.0)
    }
}

impl AddAssign for Tick {
    fn add_assign(&mut self, other: Tick) {
        self.0 += other.0;
    }
}

impl Mul<u32> for Tick {
    type Output = Tick;

    fn mul(self, times: u32) -> Tick {
        Tick(self.0 * u64::from(times))
    }
}

/// Something that serves one user at a time, in the order in which they ask.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Server {
    pub free_at: Tick,
}

impl Server {
    /// Books the first `duration` from `earliest` on, and gives its start.
    pub fn book(&mut self, earliest: Tick, duration: Tick) -> Tick {
        let start = self.free_at.max(earliest);
        self.free_at = start + duration;
        start
    }
}
