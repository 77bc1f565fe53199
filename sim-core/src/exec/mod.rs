//! The PTX interpreter.

pub(crate) mod image;
pub(crate) mod scalar;
pub(crate) mod services;
pub(crate) mod tensor;
