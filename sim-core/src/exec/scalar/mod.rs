//! The meaning, for one lane, of every instruction that only computes on registers.
//!
//! Decoding folds an instruction's modifiers into a closure. Results follow an H100 to the bit, also where the PTX
//! manual leaves them open; only the approximate instructions differ, within their documented bounds.

mod approximate;
mod arithmetic;
mod atomic;
mod bits;
mod compare;
mod convert;
mod double;
pub(super) mod float;
mod integer;
mod modifiers;
mod video;

use std::sync::Arc;

use ptx_frontend::ast::{Instruction, Type};
use smallvec::SmallVec;

pub(crate) use atomic::Atomic;
pub(super) use double::fused as fused_f64;
pub(super) use modifiers::Modifiers;

/// Sources arrive extended to 64 bits as their types say. The flags are the carry in, and the carry out or `q`.
type Meaning = dyn Fn([u64; 4], bool) -> (u64, bool) + Send + Sync;

/// A decoded instruction, or the reason for refusing it.
type Decoded = Result<Scalar, String>;

#[derive(Clone)]
pub(crate) struct Scalar {
    inputs: SmallVec<[Type; 4]>,
    result: Type,
    reads_carry: bool,
    writes_carry: bool,
    widths: [Width; 4],
    result_mask: u64,
    meaning: Arc<Meaning>,
}

impl Scalar {
    /// Gives `None` for the opcodes of other families.
    pub fn decode(instruction: &Instruction) -> Option<Decoded> {
        let opcode = instruction.opcode();
        let mut words = Modifiers::of(instruction);
        let m = &mut words;
        let on_floats = m.has_type(|ty| float::Packed::of(ty).is_some());
        let scalar = match opcode {
            "sin" | "cos" | "lg2" | "ex2" | "tanh" | "rsqrt" => approximate::decode(opcode, m),
            "rcp" | "sqrt" | "div" if m.has("approx") || m.has("full") => approximate::decode(opcode, m),
            "fma" | "rcp" | "sqrt" => arithmetic::rounded(opcode, m),
            "add" | "sub" | "mul" | "mad" | "div" if on_floats => arithmetic::rounded(opcode, m),
            "min" | "max" if on_floats => arithmetic::extremum(opcode == "max", m),
            "abs" | "neg" | "copysign" if on_floats => arithmetic::sign(opcode, m),
            "add" | "sub" | "mad" if m.has("cc") => integer::carrying(opcode, m),
            "addc" | "subc" | "madc" => integer::carrying(opcode, m),
            "add" | "sub" | "min" | "max" | "div" | "rem" | "abs" | "neg" | "sad" => integer::simple(opcode, m),
            "mul" | "mad" | "mul24" | "mad24" => integer::product(opcode, m),
            "dp4a" | "dp2a" => integer::dot(opcode, m),
            "and" | "or" | "xor" | "not" | "cnot" | "shl" | "shr" | "popc" | "clz" | "brev" | "bfind" | "bfe"
            | "bfi" | "shf" | "prmt" | "lop3" | "fns" | "bmsk" | "szext" => bits::decode(opcode, m),
            "setp" | "set" => compare::set(opcode, m),
            "selp" | "slct" => compare::select(opcode, m),
            "testp" => compare::classify(m),
            "cvt" => convert::decode(m),
            _ => video::decode(instruction, m)?,
        };
        Some(scalar.and_then(|scalar| words.finish().map(|()| scalar)))
    }

    /// The type of each source operand, in order.
    pub fn inputs(&self) -> &[Type] {
        &self.inputs
    }

    pub fn result(&self) -> Type {
        self.result
    }

    pub fn reads_carry(&self) -> bool {
        self.reads_carry
    }

    pub fn writes_carry(&self) -> bool {
        self.writes_carry
    }

    /// Inputs may have junk above their width; the result has none. The flag is the `q` of `p|q`, or the carry out.
    #[inline]
    pub fn eval(&self, inputs: [u64; 4], carry: bool) -> (u64, bool) {
        let (value, flag) = (self.meaning)(std::array::from_fn(|i| self.widths[i].extend(inputs[i])), carry);
        (value & self.result_mask, flag)
    }

    fn new(result: Type, inputs: &[Type], meaning: impl Fn([u64; 4]) -> u64 + Send + Sync + 'static) -> Scalar {
        Scalar::flagged(result, inputs, move |values, _| (meaning(values), false))
    }

    fn flagged(
        result: Type,
        inputs: &[Type],
        meaning: impl Fn([u64; 4], bool) -> (u64, bool) + Send + Sync + 'static,
    ) -> Scalar {
        Scalar {
            inputs: inputs.into(),
            result,
            reads_carry: false,
            writes_carry: false,
            widths: std::array::from_fn(|i| inputs.get(i).map_or(Width::new(0, false), |&ty| Width::of(ty))),
            result_mask: ones(Width::of(result).bits),
            meaning: Arc::new(meaning),
        }
    }
}

/// The size and signedness of an integer of up to 64 bits.
#[derive(Clone, Copy)]
pub(super) struct Width {
    pub bits: u32,
    mask: u64,
    /// The sign bit, or 0 if there is none.
    sign: u64,
}

impl Width {
    pub fn new(bits: u32, signed: bool) -> Width {
        Width { bits, mask: ones(bits), sign: if signed { 1 << (bits - 1) } else { 0 } }
    }

    pub fn of(ty: Type) -> Width {
        Width::new(if ty == Type::Pred { 1 } else { ty.bytes() * 8 }, ty.is_signed())
    }

    #[inline(always)]
    pub fn extend(self, value: u64) -> u64 {
        ((value & self.mask) ^ self.sign).wrapping_sub(self.sign)
    }

    /// The number that the low bits of `value` stand for.
    #[inline(always)]
    pub fn number(self, value: u64) -> i128 {
        i128::from((value & self.mask) ^ self.sign) - i128::from(self.sign)
    }

    /// The nearest number that fits, extended to 64 bits.
    #[inline(always)]
    pub fn saturate(self, number: i128) -> u64 {
        number.clamp(-i128::from(self.sign), i128::from(self.mask - self.sign)) as u64
    }
}

/// A mask of the low `count` bits, at most all 64.
#[inline(always)]
pub(super) const fn ones(count: u32) -> u64 {
    if count >= 64 { u64::MAX } else { (1 << count) - 1 }
}

/// Applies `operation` to both 16-bit halves of the inputs.
#[inline(always)]
fn on_halves(inputs: [u64; 4], operation: impl Fn([u64; 4]) -> u64) -> u64 {
    let half = |shift: u32| (operation(inputs.map(|x| x >> shift & 0xffff)) & 0xffff) << shift;
    half(0) | half(16)
}
