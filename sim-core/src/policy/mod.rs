//! Replaceable decisions of the timing model.
