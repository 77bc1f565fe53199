//! The same answer for every load.

use super::Bypass;
use crate::policy::{About, Policy, Registered};

pub(super) const NEVER: Registered<dyn Bypass> = Registered {
    about: About { name: "never", summary: "Loads use L1.", parameters: &[] },
    build: |_| Box::new(Fixed(false)),
};

pub(super) const ALWAYS: Registered<dyn Bypass> = Registered {
    about: About { name: "always", summary: "Only local memory uses L1.", parameters: &[] },
    build: |_| Box::new(Fixed(true)),
};

struct Fixed(bool);

impl Policy for Fixed {}

impl Bypass for Fixed {
    fn bypasses(&mut self, _: usize) -> bool {
        self.0
    }
}
