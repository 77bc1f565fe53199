//! Counts for coverage, which a block keeps to itself until it is dropped.
//!
//! Counting every operation would be slow. A straight run of operations adds its threads at its start and takes them
//! off after its end, and a running sum gives each operation's count.

use std::sync::Arc;

use super::op::Code;
use super::simd::{Handler, handler};
use super::{Kernel, LaneMask};
use crate::tools::coverage::Counts;

pub(super) struct Tally {
    kernel: Arc<Kernel>,
    /// By `pc`. Until the end, `threads` holds the change from the operation before, wrapping.
    counts: Vec<Counts>,
}

/// The probe on a branch, whose own `pc` is in `b`. It leaves the jump to the interpreter.
pub(super) static BRANCH: &Handler = handler!(|cx, op, lanes| {
    if let Some(tally) = &mut cx.probes.tally {
        let splits = lanes != cx.paths.current.lanes;
        let counts = &mut tally.counts[op.b as usize];
        counts.taken += u64::from(lanes.len());
        counts.splits += u64::from(splits);
        if !splits && op.code == Code::Branch {
            tally.ran(op.d, op.b + 1, lanes);
        }
    }
    false
});

impl Tally {
    pub fn new(kernel: &Arc<Kernel>) -> Option<Box<Tally>> {
        let tally =
            || Box::new(Tally { kernel: kernel.clone(), counts: vec![Counts::default(); kernel.info.len() + 1] });
        (!kernel.counters.is_empty()).then(tally)
    }

    /// Notes that lanes began to run at `start`, and stopped before `end`. Any jump between does the reverse.
    #[inline(always)]
    pub fn ran(&mut self, start: u32, end: u32, lanes: LaneMask) {
        for (pc, change) in [(start, u64::from(lanes.len())), (end, u64::from(lanes.len()).wrapping_neg())] {
            let threads = &mut self.counts[pc as usize].threads;
            *threads = threads.wrapping_add(change);
        }
    }

    /// Counts threads that enter the function which holds a `pc`, at that function's last operation.
    pub fn entered(&mut self, pc: u32, threads: u32) {
        let last = self.kernel.functions[self.kernel.function_at(pc)].end - 1;
        self.counts[last as usize].taken += u64::from(threads);
    }
}

impl Drop for Tally {
    fn drop(&mut self) {
        let mut sum = 0u64;
        for counts in &mut self.counts {
            sum = sum.wrapping_add(counts.threads);
            counts.threads = sum;
        }
        for (counters, function) in self.kernel.counters.iter().zip(&self.kernel.functions) {
            counters.add(&self.counts[function.start as usize..function.end as usize]);
        }
    }
}
