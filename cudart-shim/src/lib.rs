//! The C interface of the CUDA runtime, over the simulator.
