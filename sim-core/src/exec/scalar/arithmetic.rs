//! IEEE arithmetic, signs and extremes of floats.
//!
//! Formats up to `f32` compute in `f64`. Products are exact there, sums are rounded to odd, and a quotient or a root
//! lands on a rounding boundary of the narrow format only if it is exact, so the second rounding does no harm.

use ptx_frontend::ast::Type;

use super::float::{Format, Packed, Rounding, sticky_sum};
use super::{Decoded, Modifiers, double};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Operation {
    Add,
    Sub,
    Mul,
    Fma,
    Div,
    Rcp,
    Sqrt,
}

/// The NaN that out-of-bounds tensor loads fill in, which `fma.oob` turns into zero.
const OUT_OF_BOUNDS_NAN: u64 = 0x7ff7;

#[inline(always)]
pub(super) fn narrow(operation: Operation, format: Format, inputs: [u64; 4], rounding: Rounding, ftz: bool) -> u64 {
    let input = |index: usize| format.value(format.flush(inputs[index], ftz));
    let value = match operation {
        Operation::Add => sticky_sum(input(0), input(1), rounding),
        Operation::Sub => sticky_sum(input(0), -input(1), rounding),
        Operation::Mul => input(0) * input(1),
        Operation::Fma => sticky_sum(input(0) * input(1), input(2), rounding),
        Operation::Div => input(0) / input(1),
        Operation::Rcp => 1.0 / input(0),
        Operation::Sqrt => input(0).sqrt(),
    };
    format.round(value, rounding, ftz)
}

pub(super) fn rounded(opcode: &str, m: &mut Modifiers) -> Decoded {
    let (operation, arity) = match opcode {
        "add" => (Operation::Add, 2),
        "sub" => (Operation::Sub, 2),
        "mul" => (Operation::Mul, 2),
        "div" => (Operation::Div, 2),
        "rcp" => (Operation::Rcp, 1),
        "sqrt" => (Operation::Sqrt, 1),
        _ => (Operation::Fma, 3),
    };
    let packed = Packed::take(m)?;
    let rounding = m.find(Rounding::from_name).unwrap_or_default();
    // These two are not PTX. Lowering makes them of a multiplication and a subtraction.
    let negated = ["negproduct", "negaddend"].map(|word| operation == Operation::Fma && m.flag(word));
    let signed = move |format: Format, [a, b, c, d]: [u64; 4]| {
        let flip = |x: u64, flips: bool| if flips && !format.is_nan(x) { x ^ format.sign } else { x };
        [flip(a, negated[0]), b, flip(c, negated[1]), d]
    };
    if packed.ty == Type::F64 {
        return Ok(packed.map(arity, move |x| double::compute(operation, signed(Format::F64, x), rounding)));
    }
    let (ftz, sat) = (m.flag("ftz"), m.flag("sat"));
    let is_half_fma = operation == Operation::Fma && packed.ty != Type::F32;
    let (relu, oob) = (is_half_fma && m.flag("relu"), is_half_fma && m.flag("oob"));

    // Each common case gets code of its own, with the format and the rounding as constants.
    Ok(match (packed.format, rounding, ftz || sat || relu || oob) {
        (Format::F16, Rounding::Nearest, false) => {
            packed.map(arity, move |x| narrow(operation, Format::F16, signed(Format::F16, x), Rounding::Nearest, false))
        }
        (Format::BF16, Rounding::Nearest, false) => packed
            .map(arity, move |x| narrow(operation, Format::BF16, signed(Format::BF16, x), Rounding::Nearest, false)),
        (Format::F32, ..) if !sat => {
            packed.map(arity, move |x| narrow(operation, Format::F32, signed(Format::F32, x), rounding, ftz))
        }
        (format, ..) => packed.map(arity, move |x| match narrow(operation, format, signed(format, x), rounding, ftz) {
            _ if oob && x[..2].iter().any(|&x| format.magnitude(x) == OUT_OF_BOUNDS_NAN) => 0,
            result if sat => format.saturate(result),
            result if relu => format.relu(result),
            result => result,
        }),
    })
}

pub(super) fn sign(opcode: &str, m: &mut Modifiers) -> Decoded {
    let packed = Packed::take(m)?;
    let format = packed.format;
    if opcode == "copysign" {
        return Ok(packed.map(2, move |[a, b, ..]| a & format.sign | format.magnitude(b)));
    }
    let (ftz, negates) = (m.flag("ftz"), opcode == "neg");
    Ok(packed.map(1, move |[a, ..]| match format.flush(a, ftz) {
        a if format.is_nan(a) => nan_result(format, a, a),
        a if negates => a ^ format.sign,
        a => format.magnitude(a),
    }))
}

fn nan_result(format: Format, a: u64, b: u64) -> u64 {
    if format == Format::F64 { double::first_nan(&[b, a]) } else { format.nan() }
}

/// The greater or the lesser number, with -0 below +0. A NaN loses to a number.
#[inline(always)]
pub(super) fn pick(format: Format, greater: bool, a: u64, b: u64) -> u64 {
    let rank = |x: u64| if x & format.sign == 0 { x as i64 } else { !(format.magnitude(x) as i64) };
    match (format.is_nan(a), format.is_nan(b)) {
        (true, true) => nan_result(format, a, b),
        (true, false) => b,
        (false, false) if (rank(b) > rank(a)) == greater => b,
        _ => a,
    }
}

pub(super) fn extremum(greater: bool, m: &mut Modifiers) -> Decoded {
    let packed = Packed::take(m)?;
    let format = packed.format;
    let (ftz, nan_wins, xorsign) = (m.flag("ftz"), m.flag("NaN"), m.flag("xorsign") && m.flag("abs"));
    Ok(packed.map(2, move |[a, b, ..]| {
        let (a, b) = (format.flush(a, ftz), format.flush(b, ftz));
        if nan_wins && (format.is_nan(a) || format.is_nan(b)) {
            format.nan()
        } else if xorsign {
            let result = pick(format, greater, format.magnitude(a), format.magnitude(b));
            if format.is_nan(result) { result } else { result | (a ^ b) & format.sign }
        } else {
            pick(format, greater, a, b)
        }
    }))
}
