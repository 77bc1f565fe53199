//! The PTX instructions that a card runs as several operations, and how many of which class.
//!
//! The counts are those of the usual path through the compiler's sequences: a first guess from the special-function
//! unit, Newton steps, and a branch round the code for rare operands.

use ptx_frontend::ast::Type;

use super::form::Class::{self, *};
use super::form::Form;
use crate::exec::Source;

/// Runs of operations. Each of `chain` needs the one before, and those of `beside` need only the instruction's sources.
pub(super) struct Expansion {
    pub chain: &'static [(Class, u8)],
    pub beside: &'static [(Class, u8)],
}

pub(super) fn expand(form: &Form, class: Class, knows_reciprocal: impl Fn() -> bool) -> Option<Expansion> {
    let by_constant = matches!(form.info.sources.get(1), Some(Source::Immediate(_)));
    let (is_double, is_exact) = (form.operand == Type::F64, !form.has_any(&["approx", "full"]));
    let (chain, beside): (&[_], &[_]) = match (class, form.opcode) {
        (IntDiv, _) if by_constant && form.is_wide() => (&[(IntMad, 3), (Simple, 2)], &[(IntMad, 3), (Simple, 3)]),
        (IntDiv, _) if by_constant => (&[(IntMad, 1), (Simple, 2)], &[]),
        (IntDiv, _) if form.is_wide() => (
            &[(Convert, 1), (Sfu, 1), (Convert, 1), (IntMad, 26), (Simple, 22), (Compare, 2), (Branch, 2)],
            &[(IntMad, 22), (Simple, 26)],
        ),
        (IntDiv, _) if knows_reciprocal() => (&[(IntMad, 2), (Compare, 2), (Simple, 3)], &[(Simple, 1)]),
        (IntDiv, _) if form.operand.is_signed() => (
            &[(Simple, 1), (Convert, 1), (Sfu, 1), (Convert, 1), (IntMad, 6), (Compare, 2), (Simple, 4)],
            &[(Simple, 5), (IntMad, 3)],
        ),
        (IntDiv, _) => (
            &[(Convert, 1), (Sfu, 1), (Convert, 1), (IntMad, 5), (Compare, 2), (Simple, 3)],
            &[(Simple, 2), (IntMad, 2)],
        ),
        (Fp32Div, _) if is_exact => (&[(Sfu, 1), (Fp32Mad, 5), (Branch, 2)], &[(Sfu, 1), (Simple, 2)]),
        (Fp32Div, _) if form.has("ftz") => (&[(Sfu, 1), (Fp32Mul, 1)], &[]),
        (Fp32Div, _) => (&[(Compare, 1), (Fp32Mul, 1), (Sfu, 1), (Fp32Mul, 1)], &[(Fp32Mul, 1)]),
        (Fp64Div, _) => {
            (&[(Sfu, 1), (Fp64Mad, 8), (Simple, 1), (Compare, 1), (Branch, 2)], &[(Simple, 4), (Fp32Add, 4)])
        }
        (Sfu, "rcp") if is_double && is_exact => (&[(Sfu, 1), (Fp64Mad, 5), (Branch, 1)], &[(Simple, 4)]),
        (Sfu, _) if is_double && !form.has("ftz") => {
            (&[(Sfu, 1), (Fp64Mad, 7), (Branch, 2)], &[(Fp64Mad, 1), (Simple, 5), (Fp32Add, 3)])
        }
        (Sfu, _) if is_exact => {
            (&[(Simple, 1), (Compare, 1), (Branch, 1), (Sfu, 1), (Fp32Mad, 3)], &[(Simple, 3), (Fp32Mul, 1)])
        }
        (Sfu, "sin" | "cos") => (&[(Fp32Mul, 1), (Sfu, 1)], &[]),
        // Subnormal operands are scaled up first, and the result is scaled back.
        (Sfu, _) if form.operand == Type::F32 && !form.has("ftz") && form.opcode != "tanh" => {
            (&[(Compare, 1), (Fp32Mul, 1), (Sfu, 1), (Fp32Mul, 1)], &[])
        }
        (Convert, _) if form.has("sat") && form.result == form.operand => (&[(Fp32Add, 1)], &[]),
        (Convert, _) if form.operand == Type::F16 && form.result == Type::F32 => (&[(Fp32Add, 1)], &[]),
        (Convert, _) if form.has("rn") && form.result == Type::F32 && matches!(form.operand, Type::S32 | Type::U32) => {
            (&[(Simple, 1)], &[])
        }
        (Simple, "setp" | "set" | "neg" | "abs") if is_double => (&[(Fp64Add, 1)], &[]),
        (Fp64Max, _) => (&[(Fp64Add, 1), (Simple, 1)], &[(Simple, 2)]),
        (IntMul | IntMad, _) if form.is_wide() && form.has("hi") => (&[(IntMad, 4)], &[(IntMad, 2), (Simple, 2)]),
        (IntMul | IntMad, _) if form.is_wide() && !by_constant => (&[(IntMad, 2), (IntAdd, 1)], &[(IntMad, 1)]),
        (IntMul | IntMad, _) if form.is_wide() => (&[(IntMad, 1), (IntAdd, 1)], &[(IntMad, 1)]),
        (IntMax, _) if form.is_wide() => (&[(Simple, 3)], &[(Simple, 1)]),
        (IntAdd, _) if form.is_wide() => (&[(IntAdd, 2)], &[]),
        (Simple, "setp") if form.is_wide() => (&[(Simple, 2)], &[]),
        (Constant, _) if form.has("param") => (&[(SpecialRegister, 1)], &[]),
        (Simple, "cvt" | "cvta" | "ld") => return None,
        (Simple, _) if form.is_wide() => (&[(Simple, 1)], &[(Simple, 1)]),
        (Simple, "bfe" | "bfi") => (&[(Simple, 2)], &[]),
        _ => return None,
    };
    Some(Expansion { chain, beside })
}
