//! The functions that the runtime offers to device code.
