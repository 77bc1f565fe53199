//! Device memory, and the host memory that devices can reach.
