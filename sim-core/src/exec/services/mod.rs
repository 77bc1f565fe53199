//! What the driver provides to kernels: `printf`, `assert` and the device heap.

mod heap;
mod output;

pub(crate) use heap::Heap;
pub(crate) use output::Output;

/// The state behind one device's services.
#[derive(Default)]
pub(crate) struct Services {
    /// What kernels have printed, bound for the program's standard output.
    pub printed: Output,
    /// The messages of failed assertions, bound for its standard error.
    pub assertions: Output,
    pub heap: Heap,
}
