//! The cycle-level model.
