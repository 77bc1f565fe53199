//! End-to-end tests: real CUDA programs from `tests/programs`, built by nvcc and run under the `warpsim` command.

#[macro_use]
mod support;

mod api;
mod cli;
mod isa;
mod libs;
mod timing;
mod tools;
mod workloads;
