//! Reads PTX out of the containers that compilers put it in, and analyses it.
//!
//! [`container::extract`] finds the text, [`Module::parse`] reads its declarations, [`Linked`] joins modules, and
//! [`Module::body`] parses one function when it is needed, for [`flow`] to analyse.
//!
//! ```
//! let module = ptx_frontend::Module::parse(".version 8.0 .target sm_52 .entry nothing() { ret; }")?;
//! assert_eq!(module.body(&module.functions[0])?.instructions[0].opcode(), "ret");
//! # Ok::<(), ptx_frontend::ParseError>(())
//! ```
#![forbid(unsafe_code)]

pub mod ast;
pub mod container;
mod error;
pub mod flow;
pub mod limits;
mod link;
mod module;
mod parse;

pub use error::ParseError;
pub use link::{Item, LinkError, Linked};
pub use module::Module;
