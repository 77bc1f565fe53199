//! Finds out whether threads that keep running are getting anywhere.
//!
//! A block is stalled if it returns to an earlier state without changing anything outside itself. That is tried on a
//! copy, so that asking has no effect on the run. A loop that counts its turns is never taken for stalled.

use std::hash::{Hash, Hasher};

use rustc_hash::FxHasher;

use super::{Block, Port};

/// How far the copy is run: rounds over its warps, and operations for each warp in a round.
const ROUNDS: u32 = 256;
const SLICE: u32 = 256;

/// Warp instructions without a block ending before the first check. Each further one waits for twice as many.
const FIRST_CHECK: u64 = 1 << 19;
/// A copy runs for at most one in so many of the warp instructions that led to its check.
const SHARE: u64 = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Stall {
    /// Whether a thread polls memory that the host can write.
    pub on_host: bool,
}

impl Stall {
    pub const HEADLINE: &str = "deadlock: every thread waits, or repeats a loop that changes nothing";
}

/// Decides when to check, so that checks take a vanishing share of a long kernel's time.
#[derive(Default)]
pub(crate) struct Watchdog {
    quiet: u64,
    checked_at: u64,
    stalled: bool,
}

impl Watchdog {
    /// Notes that a block has ended or a launch has begun.
    pub fn reset(&mut self) {
        (self.quiet, self.stalled) = (0, false);
    }

    /// Notes more warp instructions, and says whether all the blocks that can run are now known to be stalled.
    /// Deferring ports must have been committed.
    pub fn check<'a>(&mut self, instructions: u64, blocks: impl IntoIterator<Item = &'a Block>) -> Option<Stall> {
        self.quiet += instructions;
        if !self.stalled && self.quiet < FIRST_CHECK.max(2 * self.checked_at) {
            return None;
        }
        if !self.stalled {
            self.checked_at = self.quiet;
        }
        let mut blocks = blocks.into_iter().filter(|block| !block.is_done()).peekable();
        blocks.peek()?;
        let on_host =
            blocks.try_fold(false, |on_host, block| Some(on_host | probe(block, self.quiet / SHARE)?.on_host));
        self.stalled = on_host.is_some();
        on_host.map(|on_host| Stall { on_host })
    }
}

fn probe(block: &Block, most_instructions: u64) -> Option<Stall> {
    let mut copy = block.clone();
    let mut port = Port::probing();
    let (mut seen, mut instructions) = (Vec::new(), 0);
    for _ in 0..ROUNDS {
        for warp in 0..copy.warps() {
            port.cycle += u64::from(SLICE);
            port.accesses.clear();
            copy.run(warp, &mut port, &mut { SLICE }).ok()?;
            instructions += copy.take_counts().warp_instructions;
            if port.would_change || copy.is_done() || instructions > most_instructions {
                return None;
            }
        }
        let mut hasher = FxHasher::default();
        (&copy.warps, &copy.shared, &copy.barriers).hash(&mut hasher);
        let state = hasher.finish();
        if seen.contains(&state) {
            return Some(Stall { on_host: port.read_host_memory });
        }
        seen.push(state);
    }
    None
}
