//! Each round starts somewhere else, so that no stride favours a slice or a bank.

use super::Mapping;
use crate::bits::{scale, scramble};
use crate::policy::{About, Policy, Registered};

pub(super) const POLICY: Registered<dyn Mapping> = Registered {
    about: About { name: "hashed", summary: "Interleaved, rotated by a hash of the upper bits.", parameters: &[] },
    build: |_| Box::new(Hashed),
};

struct Hashed;

impl Policy for Hashed {}

impl Mapping for Hashed {
    fn deal(&self, round: u32, position: u32, count: u32) -> u32 {
        let rotated = position + scale(scramble(round), count);
        if rotated < count { rotated } else { rotated - count }
    }
}
