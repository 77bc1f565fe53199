//! First ready, first come, first served: the open row's requests go before older ones (Rixner et al., ISCA 2000).

use super::{DramScheduler, Waiting};
use crate::policy::{About, Parameter, Policy, Registered};

pub(super) const POLICY: Registered<dyn DramScheduler> = Registered {
    about: About {
        name: "fr_fcfs",
        summary: "The oldest request for the open row, or else the oldest.",
        parameters: &[Parameter {
            name: "cap",
            summary: "The requests that a row serves before older ones go first.",
            default: 256,
            range: 1..=65536,
        }],
    },
    build: |values| Box::new(FrFcfs { cap: values[0] }),
};

struct FrFcfs {
    cap: u32,
}

impl Policy for FrFcfs {}

impl DramScheduler for FrFcfs {
    fn pick(&mut self, bank: &Waiting) -> usize {
        let favoured = bank.open_row.filter(|_| bank.served < self.cap);
        bank.rows.iter().position(|&row| Some(row) == favoured).unwrap_or(0)
    }
}
