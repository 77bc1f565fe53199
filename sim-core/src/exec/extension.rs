//! How operations outside the interpreter's inner loop plug into it.
//!
//! A family of instructions exports `fn decode(&Instruction, &mut Operands) -> Option<Decoded>`, which gives `None`
//! for the opcodes of other families.

use super::{Context, Trap};

/// A lowered operation, or the reason for refusing its instruction.
pub(crate) type Decoded = Result<Box<dyn WarpOp>, String>;

/// An instruction that runs on all active lanes of a warp at once.
pub(crate) trait WarpOp: Send + Sync {
    /// Reads all its operands and all global memory before it sets a register: a result may share its register with a
    /// source, and a read that overlaps a deferred store makes the operation run again at the epoch's end.
    fn execute(&self, cx: &mut Context) -> Result<(), Trap>;

    /// Whether all live lanes of the warp must run it together, as `.sync.aligned` demands.
    fn is_aligned(&self) -> bool {
        false
    }

    /// Whether it touches state that SMs share other than through [`Context::read`] and [`Context::write`]. The timing
    /// model then runs it at the epoch's end, in order.
    fn is_ordered(&self) -> bool {
        false
    }
}

/// A function that the runtime offers to device code, such as `vprintf`. It is called for one lane at a time, in
/// order, and gives the return value. Each argument takes one word, or as many as a structure needs.
pub(crate) type External = Box<dyn Fn(&mut Context, usize, &[u64]) -> Result<u64, Trap> + Send + Sync>;
