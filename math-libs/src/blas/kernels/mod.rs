//! The few kernels that all routines come down to.

mod elementwise;
mod product;
mod reduce;
mod solve;

pub(super) use elementwise::Elementwise;
pub(super) use product::Product;
pub(super) use reduce::Reduction;
pub(super) use solve::Solve;
