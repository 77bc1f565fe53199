//! Text that kernels have written and the host has not yet collected.

use std::collections::VecDeque;

use parking_lot::Mutex;

/// As on hardware, a full buffer loses its oldest messages. It is far larger than a GPU's, so that nothing is lost
/// here that a GPU would have kept.
const CAPACITY: usize = 256 << 20;

#[derive(Default)]
pub(crate) struct Output(Mutex<VecDeque<u8>>);

impl Output {
    pub(super) fn push(&self, message: &[u8]) {
        let mut text = self.0.lock();
        text.extend(message);
        let excess = text.len().saturating_sub(CAPACITY);
        text.drain(..excess);
    }

    /// Empties the buffer.
    pub fn take(&self) -> Vec<u8> {
        std::mem::take(&mut *self.0.lock()).into()
    }
}
