//! The SM with the most room, as recent cards choose (Gilman et al., Performance Evaluation Review 2020).

use super::{BlockScheduler, Room};
use crate::policy::{About, Policy, Registered};

pub(super) const POLICY: Registered<dyn BlockScheduler> = Registered {
    about: About { name: "least_loaded", summary: "The SM that holds the fewest warps.", parameters: &[] },
    build: |_| Box::new(LeastLoaded),
};

struct LeastLoaded;

impl Policy for LeastLoaded {}

impl BlockScheduler for LeastLoaded {
    fn place(&mut self, rooms: &[Room]) -> usize {
        (0..rooms.len()).min_by_key(|&room| rooms[room].warps).unwrap_or(0)
    }
}
