//! Which global loads go past L1. Those that the program marks, as with `ld.cg` or `volatile`, always do.

mod divergent;
mod fixed;

use super::{Policy, Registered};

pub(crate) const REGISTRY: &[Registered<dyn Bypass>] = &[fixed::NEVER, fixed::ALWAYS, divergent::POLICY];

pub(crate) trait Bypass: Policy {
    /// Whether a warp's load of this many lines should leave L1 as it is.
    fn bypasses(&mut self, lines: usize) -> bool;
}
