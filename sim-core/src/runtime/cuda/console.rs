//! How the runtime speaks: kernels' output, and explanations of errors.

use rustc_hash::FxHashSet;

use super::{Api, Error};
use crate::stats::KernelStats;

/// After this many different messages the rest are dropped, so that a failing loop cannot flood the terminal.
const MAX_MESSAGES: usize = 100;

/// Where text goes.
pub trait Console: Send {
    /// What kernels printed, for standard output.
    fn output(&mut self, bytes: &[u8]);
    /// The text of failed device assertions, for standard error.
    fn assertions(&mut self, bytes: &[u8]);
    /// A message from the simulator, without a final line break.
    fn message(&mut self, text: &str);
    /// Hears of each launch that has ended.
    fn launched(&mut self, _stats: &KernelStats) {}
    /// Whether a message is still of use when it has been given before.
    fn wants_repeats(&self) -> bool {
        false
    }
}

pub(super) struct Speaker {
    pub sink: Box<dyn Console>,
    said: FxHashSet<String>,
}

impl Speaker {
    pub fn new(sink: Box<dyn Console>) -> Speaker {
        Speaker { sink, said: FxHashSet::default() }
    }

    pub fn say(&mut self, text: String) {
        if self.sink.wants_repeats() {
            self.sink.message(&text);
        } else if self.said.len() < MAX_MESSAGES && !self.said.contains(&text) {
            self.sink.message(&text);
            self.said.insert(text);
            if self.said.len() == MAX_MESSAGES {
                self.sink.message("note: further messages about failed calls are left out");
            }
        }
    }
}

impl Api<'_> {
    pub(super) fn note(&mut self, text: impl std::fmt::Display) {
        self.state.console.say(format!("note: {text}"));
    }

    /// Explains an error that hardware would return too.
    pub fn explain(&mut self, error: Error, text: impl std::fmt::Display) -> Error {
        self.state.console.say(format!("error: {text}"));
        error
    }

    /// Explains something that hardware can do and warpsim cannot, and makes the run fail.
    pub fn give_up(&mut self, error: Error, text: impl std::fmt::Display) -> Error {
        self.runtime.session.fail();
        self.explain(error, text)
    }

    /// Passes on what kernels have printed. Hardware does so when the host waits.
    pub(super) fn flush_output(&mut self) {
        let state = &mut *self.state;
        for device in std::mem::take(&mut state.queue.unflushed) {
            let (printed, assertions) = (device.services.printed.take(), device.services.assertions.take());
            if !printed.is_empty() {
                state.console.sink.output(&printed);
            }
            if !assertions.is_empty() {
                state.console.sink.assertions(&assertions);
            }
        }
    }
}
