//! Round robin: the next SM with room after the one that got the last block.

use super::{BlockScheduler, Room};
use crate::policy::{About, Policy, Registered};

pub(super) const POLICY: Registered<dyn BlockScheduler> = Registered {
    about: About { name: "round_robin", summary: "The SMs with room in turn.", parameters: &[] },
    build: |_| Box::new(RoundRobin { next: 0 }),
};

struct RoundRobin {
    next: usize,
}

impl Policy for RoundRobin {}

impl BlockScheduler for RoundRobin {
    fn place(&mut self, rooms: &[Room]) -> usize {
        let choice = rooms.partition_point(|room| room.sm < self.next) % rooms.len();
        self.next = rooms[choice].sm + 1;
        choice
    }
}
