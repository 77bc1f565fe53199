//! Reads PTX out of the containers that compilers put it in, and analyses it.

pub mod ast;
