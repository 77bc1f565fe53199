//! A kernel in lowered form, with all the functions that it can call.

use std::ops::Range;
use std::sync::Arc;

use ptx_frontend::Linked;
use ptx_frontend::ast::{RegId, Tuning};
use smallvec::SmallVec;

use super::op::{Code, Control, Program};
use super::special::Special;
use super::watch::Notes;
use crate::tools::coverage::Counters;

pub(crate) struct Kernel {
    /// The demangled name.
    pub name: String,
    pub params: Vec<Param>,
    pub param_bytes: u32,
    pub static_shared: u32,
    pub dynamic_shared_offset: u32,
    /// The local memory of the kernel's own frame.
    pub local_bytes: u32,
    /// The most 32-bit registers that are live at once in any of its functions.
    pub live_registers: u32,
    pub tuning: Tuning,
    /// The PTX target, such as 52.
    pub target: u32,
    /// Whether any of its operations reads a clock.
    pub reads_clock: bool,
    /// One entry for each operation. A `pc` is an index into it, and the kernel starts at 0.
    pub info: Vec<OpInfo>,
    /// The operations of each function, the kernel's first.
    pub functions: Vec<Range<u32>>,
    /// The reserved bytes and the red zones in shared memory, which no figure above includes.
    pub(super) shared_padding: u32,
    pub(super) notes: Notes,
    /// One for each function, if coverage is measured.
    pub(super) counters: Vec<Counters>,
    pub(super) program: Program,
    pub(super) linked: Arc<Linked>,
}

/// Where a kernel's parameter lies among its arguments.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Param {
    pub offset: u32,
    pub size: u32,
}

/// What the timing model and the tools know of an operation.
#[derive(Clone, Debug, Default)]
pub(crate) struct OpInfo {
    /// The opcode with its modifiers.
    pub mnemonic: Box<str>,
    /// Slots for a scoreboard, the guard's included. Every function numbers its own from 0, so a model lets pending
    /// results arrive before a call or a return.
    pub reads: SmallVec<[u32; 4]>,
    pub writes: SmallVec<[u32; 2]>,
    /// The source operands with vectors flattened, and the results, as the function's PTX names them.
    pub sources: SmallVec<[Source; 3]>,
    pub results: SmallVec<[RegId; 2]>,
    pub guard: Option<RegId>,
    /// The `pc` that a `bra` jumps to.
    pub target: Option<u32>,
    pub starts_basic_block: bool,
    pub in_loop: bool,
    /// The number of the source file and the line in it, if the PTX has line records.
    pub line: Option<(u32, u32)>,
    pub(super) in_toolkit: bool,
    pub(super) unit: u32,
    pub(super) span: Range<u32>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Source {
    Reg(RegId),
    Immediate(i64),
    /// A special register's name, such as `tid.x`.
    Special(Box<str>),
    /// The address of a variable or a function.
    Symbol,
    /// `[base + offset]`. An address without a register is a constant.
    Address(Option<RegId>, i64),
}

impl OpInfo {
    pub fn opcode(&self) -> &str {
        self.mnemonic.split('.').next().unwrap_or_default()
    }

    /// Whether it reads `%clock` or `%globaltimer`, in any of their forms.
    pub fn reads_clock(&self) -> bool {
        self.sources.iter().any(|source| {
            let Source::Special(name) = source else { return false };
            matches!(Special::parse(name), Some(Special::Clock(_) | Special::Nanoseconds(_)))
        })
    }

    /// The registers whose values it uses, other than as an address or a guard.
    pub(super) fn source_values(&self) -> impl Iterator<Item = RegId> {
        self.sources.iter().filter_map(|source| if let Source::Reg(reg) = source { Some(*reg) } else { None })
    }

    /// Whether it is a barrier that all threads must reach by the same instruction, as `__syncthreads` is.
    pub(super) fn is_aligned_barrier(&self) -> bool {
        self.opcode() == "bar" || self.mnemonic.contains(".aligned")
    }
}

impl Kernel {
    /// The index in [`Kernel::functions`] of the function that holds an operation.
    pub(super) fn function_at(&self, pc: u32) -> usize {
        self.functions.partition_point(|function| function.end <= pc)
    }

    /// The operations of the same function that can follow one.
    pub(super) fn successors(&self, pc: u32) -> Vec<u32> {
        let op = &self.program.ops[pc as usize];
        let control = matches!(op.code, Code::Branch | Code::Control).then(|| &self.program.controls[op.a as usize]);
        let mut jumps = match control {
            Some(Control::Branch { target, .. }) => vec![*target],
            Some(Control::Table { targets, .. }) => targets.clone(),
            Some(Control::Return(_) | Control::Exit) => Vec::new(),
            _ => return vec![pc + 1],
        };
        jumps.extend(op.is_guarded().then_some(pc + 1));
        jumps
    }

    /// The PTX name of the kernel that a function pointer of this kernel's code points to.
    pub fn kernel_at(&self, pointer: u64) -> Option<&str> {
        let (unit, index) = super::module::function_at(pointer)?;
        self.linked.units().get(unit)?.functions.get(index).filter(|it| it.is_kernel).map(|it| &*it.name)
    }

    /// The source file and line of an operation, if the PTX has line records.
    pub fn source_line(&self, pc: u32) -> Option<(&str, u32)> {
        let info = &self.info[pc as usize];
        let (file, line) = info.line?;
        Some((self.linked.units()[info.unit as usize].files.get(&file)?, line))
    }

    /// An operation's text and where it comes from, for messages.
    pub fn describe(&self, pc: u32) -> String {
        let info = &self.info[pc as usize];
        let unit = &self.linked.units()[info.unit as usize];
        let text = &unit.text()[info.span.start as usize..info.span.end as usize];
        let text = if text.is_empty() { &info.mnemonic } else { text };
        let text = text.split_whitespace().collect::<Vec<_>>().join(" ");
        match self.source_line(pc) {
            Some((file, line)) => format!("`{text}` at {file}:{line}"),
            None => format!("`{text}` at PTX line {}", unit.line_of(info.span.start as usize)),
        }
    }
}

/// The C++ name of a symbol, or the symbol itself if it is not mangled.
pub(crate) fn demangle(symbol: &str) -> String {
    let parsed = symbol.starts_with("_Z").then(|| cpp_demangle::Symbol::new(symbol).ok()).flatten();
    parsed.and_then(|parsed| parsed.demangle().ok()).unwrap_or_else(|| symbol.to_owned())
}
