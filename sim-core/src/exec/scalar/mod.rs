//! What each arithmetic instruction does to one lane.
