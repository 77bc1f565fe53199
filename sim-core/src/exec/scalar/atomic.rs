//! What `atom` and `red` make of one element in memory.

use ptx_frontend::ast::{Instruction, Type};

use super::arithmetic::{Operation, narrow, pick};
use super::bits::is_bits;
use super::float::{Packed, Rounding};
use super::integer::is_integer;
use super::{Modifiers, Width, double, on_halves, ones};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Update {
    Add,
    Min,
    Max,
    Increment,
    Decrement,
    And,
    Or,
    Xor,
    Exchange,
    CompareAndSwap,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Atomic {
    update: Update,
    element: Type,
}

impl Atomic {
    /// Reads the operation and the type. Spaces, scopes, orderings and vector sizes are the caller's to check.
    pub fn decode(instruction: &Instruction) -> Result<Atomic, String> {
        let mut m = Modifiers::of(instruction);
        let update = m.require("operation", |word| {
            Some(match word {
                "add" => Update::Add,
                "min" => Update::Min,
                "max" => Update::Max,
                "inc" => Update::Increment,
                "dec" => Update::Decrement,
                "and" => Update::And,
                "or" => Update::Or,
                "xor" => Update::Xor,
                "exch" => Update::Exchange,
                "cas" => Update::CompareAndSwap,
                _ => return None,
            })
        })?;
        let takes_floats = matches!(update, Update::Add | Update::Min | Update::Max);
        let element = m.ty(|ty| is_bits(ty) || is_integer(ty) || takes_floats && Packed::of(ty).is_some())?;
        Ok(Atomic { update, element })
    }

    pub fn element(self) -> Type {
        self.element
    }

    /// The element's new value. Operands may have junk above their width; the result has none.
    #[inline]
    pub fn apply(self, old: u64, b: u64, c: u64, in_shared: bool) -> u64 {
        let w = Width::of(self.element);
        let mask = ones(w.bits);
        let (old, b) = (old & mask, b & mask);
        if let Some(packed) = Packed::of(self.element) {
            return self.on_floats(packed, [old, b, 0, 0], in_shared);
        }
        mask & match self.update {
            Update::Add => old.wrapping_add(b),
            Update::Min => w.number(old).min(w.number(b)) as u64,
            Update::Max => w.number(old).max(w.number(b)) as u64,
            Update::Increment if old >= b => 0,
            Update::Increment => old + 1,
            Update::Decrement if old == 0 || old > b => b,
            Update::Decrement => old - 1,
            Update::And => old & b,
            Update::Or => old | b,
            Update::Xor => old ^ b,
            Update::Exchange => b,
            Update::CompareAndSwap if old == b => c,
            Update::CompareAndSwap => old,
        }
    }

    fn on_floats(self, Packed { ty, format, paired }: Packed, inputs: [u64; 4], in_shared: bool) -> u64 {
        let update = |x: [u64; 4]| match (self.update, ty) {
            (Update::Add, Type::F64) if in_shared => {
                double::compute(Operation::Add, [x[1], x[0], 0, 0], Rounding::Nearest)
            }
            // At global memory, a NaN passes through without being made quiet.
            (Update::Add, Type::F64) => [x[1], x[0]]
                .into_iter()
                .find(|&x| format.is_nan(x))
                .unwrap_or_else(|| double::compute(Operation::Add, x, Rounding::Nearest)),
            // The adder at global memory flushes `f32` subnormals. Shared memory uses the SM's, which keeps them.
            (Update::Add, _) => narrow(Operation::Add, format, x, Rounding::Nearest, ty == Type::F32 && !in_shared),
            (update, _) => pick(format, update == Update::Max, x[0], x[1]),
        };
        if paired { on_halves(inputs, update) } else { update(inputs) }
    }
}
