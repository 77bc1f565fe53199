//! The CUDA runtime and driver behave as on hardware.
