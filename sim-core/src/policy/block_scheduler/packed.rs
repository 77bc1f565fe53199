//! Runs of consecutive blocks on one SM, so that neighbours share its L1 (Lee et al., HPCA 2014).

use super::{BlockScheduler, Room};
use crate::policy::{About, Counters, Parameter, Policy, Registered};

pub(super) const POLICY: Registered<dyn BlockScheduler> = Registered {
    about: About {
        name: "packed",
        summary: "Several consecutive blocks on one SM while it has room, then the next SM.",
        parameters: &[Parameter { name: "blocks", summary: "The longest run on one SM.", default: 2, range: 1..=64 }],
    },
    build: |values| Box::new(Packed { longest: values[0], ..Packed::default() }),
};

#[derive(Default)]
struct Packed {
    longest: u32,
    sm: usize,
    run: u32,
    neighbours: u64,
}

impl Policy for Packed {
    fn counters(&self) -> Counters {
        vec![("packed.blocks_beside_neighbour", self.neighbours)]
    }
}

impl BlockScheduler for Packed {
    fn place(&mut self, rooms: &[Room]) -> usize {
        let first = self.sm + usize::from(self.run >= self.longest);
        let choice = rooms.partition_point(|room| room.sm < first) % rooms.len();
        let goes_on = rooms[choice].sm == self.sm && (1..self.longest).contains(&self.run);
        self.neighbours += u64::from(goes_on);
        (self.sm, self.run) = (rooms[choice].sm, if goes_on { self.run + 1 } else { 1 });
        choice
    }
}
