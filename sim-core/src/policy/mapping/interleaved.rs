//! Every round in the same order. A stride of a whole round keeps hitting one slice or bank.

use super::Mapping;
use crate::policy::{About, Policy, Registered};

pub(super) const POLICY: Registered<dyn Mapping> = Registered {
    about: About { name: "interleaved", summary: "Consecutive pieces go to consecutive channels.", parameters: &[] },
    build: |_| Box::new(Interleaved),
};

struct Interleaved;

impl Policy for Interleaved {}

impl Mapping for Interleaved {
    fn deal(&self, _: u32, position: u32, _: u32) -> u32 {
        position
    }
}
