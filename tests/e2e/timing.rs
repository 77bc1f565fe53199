//! The timing model on whole programs.
