//! The lowered form of instructions.

use ptx_frontend::ast::Space;

use super::WarpOp;
use super::call::{CallSite, Callee};
use super::collective::Collective;
use super::ops::transfer::Transfer;
use super::registers::{Aligned, Slot};
use super::simd::Handler;
use super::special::Special;

/// A `pc` that no path ever reaches.
pub(super) const NEVER: u32 = u32::MAX;

/// The operations of a kernel and its callees, with the tables that they index.
#[derive(Default)]
pub(super) struct Program {
    pub ops: Vec<Op>,
    /// Immediates, repeated in every lane.
    pub narrow_constants: Vec<Aligned<u32>>,
    pub wide_constants: Vec<Aligned<u64>>,
    pub controls: Vec<Control>,
    pub transfers: Vec<Transfer>,
    pub extensions: Vec<Box<dyn WarpOp>>,
    /// The kernel comes first.
    pub functions: Vec<Callee>,
}

/// One operation. `d` is its result and `a` to `c` are its sources, unless its handler or its code says otherwise.
#[derive(Clone, Copy)]
pub(super) struct Op {
    pub handler: Option<&'static Handler>,
    /// What happens if there is no handler, or it declines.
    pub code: Code,
    /// An index into the table that the code names.
    pub index: u32,
    pub guard: Slot,
    pub d: u32,
    pub a: u32,
    pub b: u32,
    pub c: u32,
    /// The space of a load or a store, or `None` for a generic address.
    pub space: Option<Space>,
    /// Whether the address counts from the start of the function's stack frame.
    pub in_frame: bool,
}

impl Op {
    pub const NO_RESULT: u32 = u32::MAX;

    pub fn new(code: Code, index: usize) -> Op {
        let index = index as u32;
        Op { handler: None, code, index, guard: Slot::TRUE, d: 0, a: 0, b: 0, c: 0, space: None, in_frame: false }
    }

    pub fn with(self, handler: &'static Handler, [d, a, b, c]: [u32; 4]) -> Op {
        Op { handler: Some(handler), d, a, b, c, ..self }
    }

    /// An operation whose handler never declines.
    pub fn total(handler: &'static Handler, fields: [u32; 4]) -> Op {
        Op::new(Code::Extension, usize::MAX).with(handler, fields)
    }

    #[inline(always)]
    pub fn is_guarded(&self) -> bool {
        self.guard != Slot::TRUE
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Code {
    Extension,
    Transfer,
    /// Orders memory within the block or, if `a` is 1, among SMs.
    Fence,
    /// Jumps to `d` if all lanes agree, and otherwise does as `Control`.
    Branch,
    /// `a` indexes the controls. `index` is for the extension of an operation that needs its whole warp.
    Control,
}

/// An operation that can change which lanes run next.
pub(super) enum Control {
    /// `polls` marks a loop that reads memory which other threads may be about to write.
    Branch {
        target: u32,
        reconverge: u32,
        polls: bool,
    },
    Table {
        index: Src,
        targets: Vec<u32>,
        reconverge: u32,
    },
    Call(CallSite),
    /// Leaves the function with this index.
    Return(usize),
    Exit,
    Collective(Collective),
}

/// A source operand of an operation that works lane by lane.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Src {
    Narrow(Slot),
    Wide(Slot),
    Pred(Slot),
    Immediate(u64),
    Special(Special),
    /// The local address of this offset in the function's stack frame.
    Frame(u32),
}

/// The result operand of an operation that works lane by lane.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Dst {
    Narrow(Slot),
    Wide(Slot),
    /// A 128-bit register, which takes this wide slot and the next.
    Double(Slot),
    Pred(Slot),
    Sink,
}

impl Dst {
    /// The same register as a source. A 128-bit one gives its low half.
    pub(super) fn as_source(self) -> Src {
        match self {
            Dst::Narrow(slot) => Src::Narrow(slot),
            Dst::Wide(slot) | Dst::Double(slot) => Src::Wide(slot),
            Dst::Pred(slot) => Src::Pred(slot),
            Dst::Sink => Src::Immediate(0),
        }
    }
}

/// `[base + offset]`
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Address {
    pub(super) base: Src,
    pub(super) offset: i64,
    /// Whether the sum has 32 bits.
    pub(super) wraps: bool,
}
