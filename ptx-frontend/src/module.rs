//! One PTX text: its declarations, and its function bodies on demand.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use rustc_hash::FxHashMap;

use crate::ast::{Body, Function, Variable};
use crate::{ParseError, limits, parse};

/// A parsed PTX text.
#[derive(Clone, Debug, Default)]
pub struct Module {
    /// The PTX ISA's major and minor version.
    pub version: (u32, u32),
    /// The number in `.target`, such as 52 or 90.
    pub target: u32,
    /// Whether `.target` says `debug`, as it does under `nvcc -G`, which turns optimisation off.
    pub is_debug: bool,
    /// The bits of an address.
    pub address_size: u32,
    /// One entry for each name, which is the definition if there is one.
    pub variables: Vec<Variable>,
    /// One entry for each name, which is the definition if there is one.
    pub functions: Vec<Function>,
    /// The source files, by the number that `.file` gives them.
    pub files: BTreeMap<u32, String>,
    pub(crate) names: FxHashMap<String, Declared>,
    /// The function that each `.alias` stands for, by index into `functions`.
    pub(crate) aliases: FxHashMap<usize, usize>,
    text: Box<str>,
    line_ends: OnceLock<Vec<u32>>,
}

/// What a name means at module scope.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Declared {
    Function(usize),
    Variable(usize),
}

impl Module {
    /// Reads the declarations and skips the function bodies.
    pub fn parse(text: impl Into<Box<str>>) -> Result<Module, ParseError> {
        let text = text.into();
        if text.len() > limits::IMAGE_BYTES {
            let message = format!("the text is larger than the limit of {} MiB", limits::IMAGE_BYTES >> 20);
            return Err(ParseError::new(&text, 0, message));
        }
        let declarations = parse::module(&text)?;
        Ok(Module { text, ..declarations })
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    /// Whether it is the library behind `<<<>>>` in device code.
    pub fn is_device_runtime(&self) -> bool {
        ["__cudaCDP2LaunchDeviceV2", "cudaLaunchDeviceV2"].iter().any(|&name| {
            matches!(self.names.get(name), Some(&Declared::Function(index)) if self.functions[index].body.is_some())
        })
    }

    /// Parses the body of one of this module's functions. Every name that it uses must be declared.
    pub fn body(&self, function: &Function) -> Result<Body<'_>, ParseError> {
        parse::body(self, function)
    }

    /// The line, from 1, that holds a byte of the text.
    pub fn line_of(&self, offset: usize) -> u32 {
        let ends = self.line_ends.get_or_init(|| self.text.match_indices('\n').map(|(at, _)| at as u32).collect());
        1 + ends.partition_point(|&end| (end as usize) < offset) as u32
    }

    /// Checks every body for bad syntax, undeclared names and opcodes that PTX does not have.
    pub fn validate(&self) -> Result<(), ParseError> {
        for function in self.functions.iter().filter(|function| function.body.is_some()) {
            let body = self.body(function)?;
            if let Some(unknown) = body.instructions.iter().find(|found| !parse::is_opcode(found.opcode())) {
                let message = format!("`{}` is not a PTX instruction", unknown.opcode());
                return Err(ParseError::new(&self.text, unknown.span.start, message));
            }
        }
        Ok(())
    }
}
