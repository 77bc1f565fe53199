//! The lowered form of instructions.

use ptx_frontend::ast::Space;

use super::WarpOp;
use super::call::{CallSite, Callee};
use super::collective::Collective;
use super::ops::arithmetic::Arithmetic;
use super::ops::transfer::Transfer;
use super::registers::{Aligned, Slot};
use super::special::Special;
use super::vector::VectorOp;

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
    pub fallbacks: Vec<Arithmetic>,
    pub transfers: Vec<Transfer>,
    pub extensions: Vec<Box<dyn WarpOp>>,
    /// The kernel comes first.
    pub functions: Vec<Callee>,
}

/// One operation. Its [`Code`] says what the fields mean; `d` is the result and `a` to `c` are sources unless it says
/// otherwise.
#[derive(Clone, Copy, Debug)]
pub(super) struct Op {
    pub code: Code,
    pub guard: Slot,
    pub d: u32,
    pub a: u32,
    pub b: u32,
    pub c: u32,
    /// For a vector operation that can decline: an index into the fallbacks.
    pub fallback: u32,
    /// The space of a load or a store, or `None` for a generic address.
    pub space: Option<Space>,
    /// Whether the address counts from the start of the function's stack frame.
    pub in_frame: bool,
}

impl Op {
    pub fn new(code: Code, [d, a, b, c]: [u32; 4]) -> Op {
        Op { code, guard: Slot::TRUE, d, a, b, c, fallback: 0, space: None, in_frame: false }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Code {
    Vector(VectorOp),
    /// Predicate logic. `c` is XORed into the result, and negated sources give the other forms.
    PredAnd,
    PredXor,
    /// `a` is the dimension.
    ThreadId,
    BlockId,
    BlockSize,
    GridSize,
    /// `a` is the offset among the kernel's arguments.
    Param32,
    Param64,
    /// Loads and stores by the width of the data and of the address in `a`. `d` is the data, `b` indexes the
    /// transfers and `c` is the offset.
    Load32Narrow,
    Load32Wide,
    Load64Narrow,
    Load64Wide,
    LoadAnyNarrow,
    LoadAnyWide,
    Store32Narrow,
    Store32Wide,
    Store64Narrow,
    Store64Wide,
    StoreAnyNarrow,
    StoreAnyWide,
    /// A load or a store with no fast path.
    Transfer,
    /// Jumps to `d` if all lanes agree, and otherwise does as `Control`.
    Branch,
    /// `a` indexes the controls.
    Control,
    /// Orders memory among SMs.
    Fence,
    /// `b` indexes the extensions.
    Extension,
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

/// `[base + offset]`
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Address {
    pub(super) base: Src,
    pub(super) offset: i64,
    /// Whether the sum has 32 bits.
    pub(super) wraps: bool,
}
